package audit_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sallyport/internal/audit"
	"sallyport/internal/store"
	"sallyport/internal/store/storetest"
)

var searchEpoch = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

// fillUnchained stores n records, a minute apart on a clock that sometimes jumps.
func fillUnchained(t *testing.T, db *store.DB, random *rand.Rand, n int) []audit.Record {
	t.Helper()
	skewed := func(n int) int { return min(random.IntN(n), random.IntN(n), random.IntN(n)) }
	all := make([]audit.Record, n)
	for i := range all {
		at := searchEpoch.Add(time.Duration(i) * time.Minute)
		if random.IntN(2000) == 0 {
			at = at.Add(time.Duration(random.IntN(96)-48) * time.Hour)
		}
		all[i] = audit.Record{Seq: int64(i + 1), At: store.At(at),
			CompanyID: fmt.Sprint(skewed(3)), RepositoryID: int64(skewed(6)), RunID: fmt.Sprint("run", i/500),
			Action: []audit.Action{"tool.call", "gate.author", "tool.result"}[skewed(3)], Outcome: audit.Outcomes[skewed(6)],
			Actor: fmt.Sprint("actor", i%2), Subject: fmt.Sprint("subject", i%2)}
	}
	require.NoError(t, db.Write(t.Context(), func(ctx context.Context, tx *store.Tx) error {
		for chunk := range slices.Chunk(all, 200) {
			var rows []string
			for _, r := range chunk {
				rows = append(rows, fmt.Sprintf(`(%d, %d, '%s', %d, '%s', '%s', '%s', '%s', '%s', '', '', '')`,
					r.Seq, r.At.UnixMicro(), r.CompanyID, r.RepositoryID, r.RunID, r.Action, r.Outcome, r.Actor, r.Subject))
			}
			if _, err := tx.ExecContext(ctx, `INSERT INTO audit_log VALUES `+strings.Join(rows, ", ")); err != nil {
				return err
			}
		}
		_, err := tx.ExecContext(ctx, `UPDATE audit_head SET seq = $1`, n)
		return err
	}))
	return all
}

func selects(q audit.Query, r audit.Record) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	return is(q.CompanyID, r.CompanyID) && is(q.RunID, r.RunID) && is(string(q.Outcome), string(r.Outcome)) &&
		is(q.Actor, r.Actor) && is(q.Subject, r.Subject) && strings.HasPrefix(string(r.Action), q.ActionPrefix) &&
		(q.Repositories == nil || slices.Contains(q.Repositories, r.RepositoryID)) &&
		!r.At.Before(q.Since) && (q.Until.IsZero() || r.At.Before(q.Until))
}

func TestSearchExportAndCountsAgreeWithAPlainScan(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		random := rand.New(rand.NewPCG(1, 2))
		all := fillUnchained(t, db, random, 3000)
		moment := func() time.Time { return searchEpoch.Add(time.Duration(random.IntN(3200)-100) * time.Minute) }
		for range 60 {
			var q audit.Query
			like := all[random.IntN(len(all))]
			for _, narrow := range []func(){
				func() { q.CompanyID = like.CompanyID }, func() { q.RunID = like.RunID }, func() { q.Outcome = like.Outcome },
				func() { q.Actor = like.Actor }, func() { q.Subject = fmt.Sprint("subject", random.IntN(3)) },
				func() { q.ActionPrefix = []string{"tool.", string(like.Action)}[random.IntN(2)] },
				func() { q.Repositories = []int64{1, 4, 2}[:random.IntN(4)] },
				func() { q.Since = moment() }, func() { q.Until = moment() },
			} {
				if random.IntN(3) == 0 {
					narrow()
				}
			}
			var want, exported, found []int64
			for _, r := range all {
				if selects(q, r) {
					want = append(want, r.Seq)
				}
			}
			for r, err := range audit.Export(t.Context(), db, q) {
				require.NoError(t, err)
				exported = append(exported, r.Seq)
			}
			require.Equal(t, want, exported, "%+v", q)
			for before, more := int64(0), true; more; more = before != 0 {
				page, err := audit.Search(t.Context(), db, q, before, 40)
				require.NoError(t, err)
				for _, r := range page.Records {
					found = append(found, r.Seq)
				}
				before = page.Next
			}
			slices.Reverse(found)
			require.Equal(t, want, found, "%+v", q)
		}

		for span, repositories := range map[audit.Span][]int64{audit.Hour: {1, 2}, audit.Day: nil} {
			since := searchEpoch.Add(24 * time.Hour)
			want, got := map[string]int64{}, map[string]int64{}
			for _, r := range all {
				if r.Outcome != audit.Noted && selects(audit.Query{Since: since, Repositories: repositories}, r) {
					want[fmt.Sprint(r.At.Truncate(time.Duration(span)).Unix(), r.Outcome)]++
				}
			}
			counts, err := audit.Counts(t.Context(), db, span, since, repositories)
			require.NoError(t, err)
			for _, c := range counts {
				got[fmt.Sprint(c.Start.Unix(), c.Outcome)] = c.N
			}
			require.Equal(t, want, got)
		}

		actions, err := audit.Actions(t.Context(), db)
		require.NoError(t, err)
		require.Equal(t, []audit.Action{"gate.author", "tool.call", "tool.result"}, actions)
	})
}

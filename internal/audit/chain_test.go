package audit_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/audit"
	"sallyport/internal/store"
	"sallyport/internal/store/storetest"
)

func numberedEntry(n int) audit.Entry {
	return audit.With(audit.Entry{
		CompanyID: fmt.Sprint("company", n%2), RepositoryID: 7, RunID: fmt.Sprint("run", n%3), Action: "gate.author",
		Outcome: audit.Denied, Actor: "stranger", Subject: "acme/widgets#1", Reason: fmt.Sprint("reason ", n),
	}, struct{ N int }{n})
}

func appendNumbered(t testing.TB, db *store.DB, first, last int) audit.Head {
	t.Helper()
	var entries []audit.Entry
	for n := first; n <= last; n++ {
		entries = append(entries, numberedEntry(n))
	}
	require.NoError(t, db.Write(t.Context(), func(ctx context.Context, tx *store.Tx) error { return audit.Append(ctx, tx, entries...) }))
	head, err := audit.ReadHead(t.Context(), db)
	require.NoError(t, err)
	return head
}

// dropGuards does what the database's owner could.
func dropGuards(t *testing.T, db *store.DB) {
	require.NoError(t, db.Exec(t.Context(), map[store.Engine]string{
		store.Postgres: `DROP FUNCTION audit_refuse CASCADE`,
		store.SQLite: `DROP TRIGGER audit_no_update; DROP TRIGGER audit_no_delete; DROP TRIGGER audit_no_replace;
			DROP TRIGGER audit_head_rises`,
	}[db.Engine()]))
}

func TestTheDatabaseKeepsTheLogAppendOnly(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		head := appendNumbered(t, db, 1, 3)
		for _, statement := range append(map[store.Engine][]string{
			store.SQLite:   {`INSERT OR REPLACE INTO audit_log SELECT * FROM audit_log WHERE seq = 2`},
			store.Postgres: {`TRUNCATE audit_log`, `TRUNCATE audit_head`},
		}[db.Engine()],
			`UPDATE audit_log SET reason = '' WHERE seq = 2`, `DELETE FROM audit_log WHERE seq = 3`, `DELETE FROM audit_log`,
			`INSERT INTO audit_log SELECT * FROM audit_log WHERE seq = 2 ON CONFLICT (seq) DO UPDATE SET reason = ''`,
			`UPDATE audit_head SET seq = 2`, `UPDATE audit_head SET hash = ''`, `DELETE FROM audit_head`, `INSERT INTO audit_head VALUES (9, '')`,
		) {
			assert.ErrorContains(t, db.Exec(t.Context(), statement), "append-only", statement)
		}
		got, err := audit.Verify(t.Context(), db, head)
		require.NoError(t, err)
		assert.Equal(t, head, got)
	})
}

func TestTheChainHoldsUnderConcurrentWriters(t *testing.T) {
	for _, engine := range storetest.Engines {
		t.Run(string(engine), func(t *testing.T) {
			address := storetest.Address(t, engine)
			one, other := storetest.OpenAt(t, address), storetest.OpenAt(t, address)
			logs := []*audit.Log{audit.NewLog(one), audit.NewLog(other)}
			var writers sync.WaitGroup
			for w := range 20 {
				writers.Go(func() {
					for n := range 20 {
						assert.NoError(t, logs[w%2].Record(t.Context(), numberedEntry(20*w+n)))
					}
					assert.ErrorIs(t, one.Write(t.Context(), func(ctx context.Context, tx *store.Tx) error {
						assert.NoError(t, audit.Append(ctx, tx, numberedEntry(-1)))
						return assert.AnError
					}), assert.AnError)
					_, err := audit.Verify(t.Context(), other, audit.Head{})
					assert.NoError(t, err, "while it grows")
				})
			}
			writers.Wait()
			head, err := audit.Verify(t.Context(), one, audit.Head{})
			require.NoError(t, err)
			assert.EqualValues(t, 400, head.Seq)
			distinct, err := store.One(t.Context(), one, store.Value[int], `SELECT count(DISTINCT reason) FROM audit_log`)
			require.NoError(t, err)
			assert.Equal(t, 400, distinct)
		})
	}
}

func TestVerifyNamesTheFirstBrokenRecord(t *testing.T) {
	const copyOfFirst = `, at, company_id, repository_id, run_id, action, outcome, actor, subject, reason, details, hash FROM audit_log WHERE seq = 1`
	damage := map[string]string{
		`DELETE FROM audit_log WHERE seq IN (1002, 1005)`:                                     "audit record 1002 was removed",
		`DELETE FROM audit_log WHERE seq = 1`:                                                 "audit record 1 was removed",
		`DELETE FROM audit_log WHERE seq > 1007`:                                              "audit record 1008 was removed",
		`DELETE FROM audit_log`:                                                               "audit record 1 was removed",
		`UPDATE audit_head SET hash = ''`:                                                     "audit record 1010 was altered",
		`UPDATE audit_head SET (seq, hash) = (SELECT seq, hash FROM audit_log WHERE seq = 9)`: "audit record 10 was inserted",
		`INSERT INTO audit_log SELECT 0` + copyOfFirst:                                        "audit record 0 was inserted",
		`INSERT INTO audit_log SELECT 1011` + copyOfFirst:                                     "audit record 1011 was altered",
		`UPDATE audit_log SET actor = 'strangera', subject = 'cme/widgets#1' WHERE seq = 4`:   "audit record 4 was altered",
	}
	for column := range strings.FieldsSeq("at company_id repository_id run_id action outcome actor subject reason details hash") {
		damage[`UPDATE audit_log SET `+column+` = '1' WHERE seq IN (5, 9)`] = "audit record 5 was altered"
	}
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		appendNumbered(t, db, 1, 1010) // more than a page
		dropGuards(t, db)
		for statement, want := range damage {
			require.ErrorIs(t, db.Write(t.Context(), func(ctx context.Context, tx *store.Tx) error {
				_, err := tx.ExecContext(ctx, statement)
				require.NoError(t, err, statement)
				_, err = audit.Verify(ctx, tx, audit.Head{})
				assert.EqualError(t, err, want, statement)
				assert.ErrorAs(t, err, new(*audit.BrokenError))
				return assert.AnError // undoes the damage
			}), assert.AnError)
		}
	})
}

func TestAKeptHeadExposesARewrittenChain(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		early, kept := appendNumbered(t, db, 1, 3), appendNumbered(t, db, 4, 6)
		dropGuards(t, db)
		require.NoError(t, db.Exec(t.Context(), `DELETE FROM audit_log WHERE seq > 3`))
		require.NoError(t, db.Exec(t.Context(), `UPDATE audit_head SET seq = $1, hash = $2`, early.Seq, early.Hash))
		_, err := audit.Verify(t.Context(), db, kept)
		require.EqualError(t, err, "audit record 4 was removed")

		appendNumbered(t, db, 14, 19)
		_, err = audit.Verify(t.Context(), db, early)
		require.NoError(t, err, "the chain is whole, and only the later head can tell")
		_, err = audit.Verify(t.Context(), db, kept)
		require.ErrorContains(t, err, "audit record 6 differs from the head that was kept")
	})
}

func TestParseHeadReadsWhatIsPrinted(t *testing.T) {
	hash := strings.Repeat("ab", 32)
	for _, head := range []audit.Head{{}, {Seq: 12, Hash: hash}} {
		got, err := audit.ParseHead(strings.ToUpper(head.String()) + "\r\n")
		require.NoError(t, err)
		assert.Equal(t, head, got)
	}
	for _, text := range []string{"", "12", "12:", hash, "0:" + hash, "-1:" + hash, "12:" + hash[1:]} {
		_, err := audit.ParseHead(text)
		assert.ErrorContains(t, err, "not a chain head", text)
	}
}

// Entries share commits, so one that could not be stored would fail other people's.
func TestAnyTextCanBeRecordedAndFound(t *testing.T) {
	var incompressible strings.Builder
	for n := range 5000 {
		incompressible.WriteRune(rune(0x20000 + n*7919%40000))
	}
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		for _, text := range []string{"a\x00b", "caf\xe9", `'); --\`, incompressible.String()} {
			entry := audit.Entry{CompanyID: text, RunID: text, Action: "tool.call", Outcome: audit.Denied, Actor: text, Subject: text, Reason: text}
			require.NoError(t, audit.NewLog(db).Record(t.Context(), audit.With(entry, struct{ Text string }{text})))
			found, err := audit.List(t.Context(), db, audit.Filter{CompanyID: text, RunID: text, Actor: text, Subject: text}, 0, 10)
			require.NoError(t, err)
			require.Len(t, found, 1)
			assert.Equal(t, store.Text(text), found[0].Reason)
		}
		appendNumbered(t, db, 1, 6000) // more arguments than either engine takes in one statement
		_, err := audit.Verify(t.Context(), db, audit.Head{})
		require.NoError(t, err)
	})
}

func TestListPagesBackwards(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		appendNumbered(t, db, 1, 30)
		filter := audit.Filter{CompanyID: "company0", RunID: "run0", Outcome: audit.Denied, ActionPrefix: "gate."}
		var pages [][]int64
		for before := int64(0); ; {
			records, err := audit.List(t.Context(), db, filter, before, 3)
			require.NoError(t, err)
			if len(records) == 0 {
				break
			}
			var page []int64
			for _, r := range records {
				assert.Equal(t, numberedEntry(int(r.Seq)), r.Entry)
				page = append(page, r.Seq)
			}
			pages, before = append(pages, page), slices.Min(page)
		}
		assert.Equal(t, [][]int64{{30, 24, 18}, {12, 6}}, pages)
	})
}

func BenchmarkAppend(b *testing.B) {
	for _, engine := range storetest.Engines {
		for _, size := range []int{1, 256} {
			b.Run(fmt.Sprintf("%s/%d", engine, size), func(b *testing.B) {
				db := storetest.OpenAt(b, storetest.Address(b, engine))
				for b.Loop() {
					appendNumbered(b, db, 1, size)
				}
				b.ReportMetric(float64(b.N*size)/b.Elapsed().Seconds(), "records/s")
			})
		}
	}
}

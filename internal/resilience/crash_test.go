package resilience

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/audit"
	"sallyport/internal/ghsim"
	"sallyport/internal/runs"
	"sallyport/internal/store"
)

var (
	crashSize  = flag.Int("crash.size", 80, "commands and approvals")
	crashKills = flag.Int("crash.kills", 6, "SIGKILLs")
	crashSeed  = flag.Uint64("crash.seed", 1, "picks the threads, the faults and the moments")
)

// TestCrashes keeps maintainers and agents at work while replicas are killed and
// a fifth of GitHub's answers go wrong. docs/operations.md has its full size.
func TestCrashes(t *testing.T) {
	t.Parallel()
	for _, shape := range []struct {
		name     string
		engine   store.Engine
		replicas int
	}{{"sqlite", store.SQLite, 1}, {"postgres", store.Postgres, 1}, {"replicas", store.Postgres, 3}} {
		t.Run(shape.name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, shape.engine)
			for range shape.replicas {
				c.start()
			}
			random := rand.New(rand.NewPCG(*crashSeed, 0))
			w := newWorkload(c, random, *crashSize)
			disturb(c.Hub, random)

			finished := w.begin()
			for _, moment := range moments(random, *crashKills, w.commands) {
				c.until("the workload to go on", func() bool { return int(w.given.Load()) >= moment })
				time.Sleep(time.Duration(random.Int64N(int64(500 * time.Millisecond))))
				c.kill(c.running()[random.IntN(shape.replicas)])
				c.start()
			}
			finished()
			w.drain()
			w.check(t)
		})
	}
}

func moments(random *rand.Rand, n, before int) []int {
	list := make([]int, n)
	for i := range list {
		list[i] = random.IntN(before)
	}
	return slices.Sorted(slices.Values(list))
}

// disturb spoils one answer in five: each fault takes 5% of all requests.
func disturb(hub *ghsim.Server, random *rand.Rand) {
	for i, fault := range []ghsim.Fault{
		{Status: http.StatusBadGateway},
		ghsim.SecondaryLimit(http.StatusForbidden, time.Second),
		{Lost: true},
		{Lost: true, Status: http.StatusGatewayTimeout},
	} {
		fault.Probability, fault.Seed = 0.05/(1-0.05*float64(i)), random.Uint64()
		hub.Inject(fault)
	}
}

// drain waits, with GitHub as bad as ever, until nothing is left to do.
func (w *workload) drain() {
	w.tb.Helper()
	resent := map[string]bool{}
	left := func() int {
		// The service would ask for these itself, but only every few minutes.
		for _, d := range w.Gatekeeper.Deliveries() {
			resent[d.GUID] = resent[d.GUID] || d.Acknowledged()
		}
		for _, d := range w.Gatekeeper.Deliveries() {
			resent[d.GUID] = resent[d.GUID] || d.Send().Acknowledged()
		}
		return w.count(`events WHERE NOT done`) + w.count(`runs WHERE NOT ended`) + w.count(`posts WHERE content IS NOT NULL`) +
			w.count(`river_job WHERE state NOT IN ('completed', 'cancelled', 'discarded') AND kind IN ('publish_status', $1, $2)`, runs.Revoke{}.Kind(), runs.Announce{}.Kind()) +
			int(w.agents.Load())
	}
	for before := left(); before > 0; {
		var now int
		require.True(w.tb, w.poll(500*time.Millisecond, func() bool { now = left(); return now < before }), "%d things are stuck", before)
		before = now
	}
}

func (w *workload) check(t *testing.T) {
	reasons := map[string]int{} // by thread and asker
	for r, err := range audit.Each(w.ctx, w.db, audit.Filter{}) {
		require.NoError(t, err)
		if r.RunID == "" && (r.Action == "gate.unsure" || r.Action == "command.refused" || r.Action == "gate.author" && r.Outcome == audit.Denied) {
			reasons[r.Subject+" "+r.Actor]++
		}
	}
	ends := map[string]int{}
	for _, th := range w.threads {
		all, err := store.All(w.ctx, w.db, func(r **runs.Run) []any { return []any{store.JSON(r)} },
			`SELECT document FROM runs WHERE repository_id = $1 AND number = $2 ORDER BY seq`, th.Repo.ID, th.Number)
		require.NoError(t, err)
		subject := fmt.Sprintf("%s#%d", th.Repo.FullName(), th.Number)
		owed := 0
		for _, asker := range w.askers {
			theirs := len(slices.DeleteFunc(slices.Clone(all), func(r *runs.Run) bool { return r.Requester.ID != asker.ID }))
			told := reasons[subject+" "+asker.Login]
			assert.Equal(t, 1, theirs+told, "%s's command on %s has %d runs and %d reasons", asker.Login, subject, theirs, told)
			owed += told
		}
		ends["a reason"] += owed
		w.checkRuns(t, th, all)
		for _, run := range all {
			ends["a run, "+string(run.State)]++
		}
		assert.True(t, owed == 0 || len(th.CommentsBy(w.Gatekeeper.Bot)) > 0, "%s was told no reason", subject)
		checkPostedOnce(t, th)
		for _, name := range []string{"sallyport/trust", "sallyport/review"} {
			assert.NotEqual(t, "pending", th.Repo.Status(th.Head(), name).State, "%s on %s", name, subject)
		}
	}
	w.checkCalls(t)
	for _, token := range w.handedOut {
		assert.True(t, slices.ContainsFunc(w.Agent.Tokens(), func(minted ghsim.Token) bool { return minted.Value == token && minted.Revoked }), "a run's token outlived it")
	}
	assert.NotZero(t, ends["a run, finished"])
	t.Logf("%d commands ended in %v; %d approvals led to %d calls, of requests that ended %v", w.commands, ends, w.approvals.Load(), len(w.notes.Calls()), w.requestStates())
}

func (w *workload) checkRuns(t *testing.T, th thread, all []*runs.Run) {
	assert.True(t, th.trusted || len(all) == 0, "an outsider's pull request got a run")
	finished := 0
	var free time.Time
	for _, run := range all {
		assert.LessOrEqual(t, w.claims[run.ID], 1, "claims of run %s", run.ID)
		assert.False(t, !run.ClaimedAt.IsZero() && run.ClaimedAt.Before(free), "run %s overlapped an earlier one", run.ID)
		assert.NotEmpty(t, run.Reason)
		assert.True(t, !w.reported[run.ID] || run.State == runs.Finished, "run %s reported, and is %s: %s", run.ID, run.State, run.Reason)
		if free = run.EndedAt; run.State == runs.Finished {
			finished++
		}
	}
	assert.Len(t, th.Reviews(), finished)
}

func checkPostedOnce(t *testing.T, th thread) {
	seen := map[string]bool{}
	for _, c := range th.Comments() {
		if marker, _, _ := strings.Cut(c.Body, "\n"); strings.HasPrefix(marker, "<!-- sallyport:") {
			assert.False(t, seen[marker], "posted twice: %s", c.Body)
			seen[marker] = true
		}
	}
}

func (w *workload) checkCalls(t *testing.T) {
	calls := w.notes.Calls()
	assert.NotEmpty(t, calls)
	for text, n := range calls {
		assert.Equal(t, 1, n, "calls for run %s", text)
		assert.True(t, w.approved[text], "run %s's call was never approved", text)
	}
	for run := range w.answered {
		assert.Equal(t, 1, calls[run], "run %s got a result for a call that was not made", run)
	}
	for _, open := range []string{"pending", "approved", "executing"} {
		w.until("no request to be "+open, func() bool { return w.requestStates()[open] == 0 })
	}
}

func (w *workload) requestStates() map[string]int {
	all, err := store.All(w.ctx, w.db, store.Value[string], `SELECT status FROM gateway_requests`)
	require.NoError(w.tb, err)
	states := map[string]int{}
	for _, state := range all {
		states[state]++
	}
	return states
}

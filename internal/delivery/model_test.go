package delivery

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sallyport/config"
	"sallyport/trust"
)

// world is a repository and its agents, which act in any order, and whose
// webhooks come whenever they like.
type world struct {
	t      *testing.T
	random *rand.Rand
	now    time.Time
	d      Delivery

	commits int
	pull    *Pull
	checks  map[string][]Check
	clean   map[string]bool // by base and commit: how its last review went
	runs    map[string]*Run
}

func (w *world) commit() string { w.commits++; return fmt.Sprint("commit", w.commits) }

func (w *world) chance(percent int) bool { return w.random.IntN(100) < percent }

func (w *world) step() {
	f := Facts{Now: w.now}
	if run := w.runs[w.d.RunID]; run != nil {
		f.Run = new(*run)
	}
	if w.d.PullRequest != 0 {
		f.Pull = new(*w.pull)
	}
	if w.d.Reviewed(f.Run) {
		f.Evidence = &Evidence{SHA: w.d.HeadSHA, Checks: w.checks[w.d.HeadSHA], Required: []Requirement{{Name: "test"}}, AllPaths: true}
	}
	var action Action
	w.d, action = Step(w.d, f)
	if action.Start != "" {
		require.False(w.t, w.d.Paused, "a paused delivery started a run")
		for _, run := range w.runs {
			require.False(w.t, run.Active, "two runs at once")
		}
		id := fmt.Sprint("run", len(w.runs))
		w.runs[id] = &Run{Role: action.Start, Active: true}
		w.d.Started(id)
	}
	require.LessOrEqual(w.t, w.d.Round, w.d.Config.MaxRounds)
	require.NotEmpty(w.t, w.d.Reason)
	if w.d.Phase == Ready && !w.d.Paused {
		head := w.pull.HeadSHA
		require.Equal(w.t, head, w.d.HeadSHA)
		require.True(w.t, w.clean[w.pull.BaseRef+head], "ready without a converged review of the head")
		require.Contains(w.t, w.checks[head], Check{Name: "test", Result: Passed})
		for _, check := range w.checks[head] {
			require.Equal(w.t, Passed, check.Result)
		}
		require.Zero(w.t, w.d.Dismissed)
		require.Equal(w.t, trust.Mergeable, w.pull.Merge)
	}
	if action == (Action{}) { // an event that comes twice changes nothing
		f.Run = w.runs[w.d.RunID]
		if f.Pull != nil && w.d.Reviewed(f.Run) == (f.Evidence != nil) {
			again, action := Step(w.d, f)
			require.Equal(w.t, w.d, again)
			require.Zero(w.t, action)
		}
	}
}

// work moves the active run on: it is pinned first, and ends later.
func (w *world) work() {
	run := w.runs[w.d.RunID]
	switch {
	case run == nil || !run.Active:
		return
	case run.HeadSHA == "" && w.pull == nil:
		run.HeadSHA = "main"
		return
	case run.HeadSHA == "":
		run.HeadSHA, run.BaseRef = w.pull.HeadSHA, w.pull.BaseRef
		return
	}
	switch run.Active = false; {
	case w.chance(10):
		run.Problem = "it crashed"
	case run.Role.Reviews():
		run.Converged = w.chance(60)
		w.clean[run.BaseRef+run.HeadSHA] = run.Converged
	case w.chance(12):
		run.Dismissed = 1
	case w.pull == nil:
		run.Pushed, run.LandedOn = w.commit(), 2
		w.pull = &Pull{HeadSHA: run.Pushed, BaseRef: "main", Merge: trust.Mergeable}
	default:
		if run.Pushed = w.commit(); run.HeadSHA == w.pull.HeadSHA {
			w.pull.HeadSHA, run.LandedOn = run.Pushed, 2
		}
	}
}

func (w *world) report(sha string) {
	check := Check{Name: []string{"test", "test", "test", "lint"}[w.random.IntN(4)], Result: []Result{Passed, Passed, Passed, Passed, Failed, Pending}[w.random.IntN(6)]}
	kept := []Check{check}
	for _, other := range w.checks[sha] {
		if other.Name != check.Name {
			kept = append(kept, other)
		}
	}
	w.checks[sha] = kept
}

func (w *world) restart() {
	stored, err := json.Marshal(w.d)
	require.NoError(w.t, err)
	w.d = Delivery{}
	require.NoError(w.t, json.Unmarshal(stored, &w.d))
}

func (w *world) happen() {
	switch roll := w.random.IntN(100); {
	case roll < 30:
		w.step()
	case roll < 60:
		w.work()
	case roll < 64:
		w.d.Paused = w.chance(30)
	case roll < 67:
		w.d.Again = true
	case roll < 72:
		w.restart()
	case roll < 76:
		w.now = w.now.Add(time.Duration(w.random.IntN(40)) * time.Minute)
	case w.pull == nil:
	case roll < 79:
		w.pull.HeadSHA = w.commit()
	case roll < 80: // a force push back to an earlier commit
		w.pull.HeadSHA = fmt.Sprint("commit", 1+w.random.IntN(w.commits))
	case roll < 83:
		w.pull.Merge = []trust.MergeState{trust.Mergeable, trust.Mergeable, trust.Conflicting, trust.MergeUnknown}[w.random.IntN(4)]
	case roll < 84:
		w.pull.BaseRef = []string{"main", "release"}[w.random.IntN(2)]
	case roll < 86:
		w.report(fmt.Sprint("commit", 1+w.random.IntN(w.commits)))
	default:
		w.report(w.pull.HeadSHA)
	}
}

func TestReadyOnlyForAHeadThatPassed(t *testing.T) {
	reached := map[Phase]int{}
	for seed := range uint64(1000) {
		w := &world{
			t: t, random: rand.New(rand.NewPCG(seed, 0)), now: time.Unix(1e9, 0).UTC(),
			d:      Delivery{Issue: 1, Config: config.Defaults().Delivery},
			checks: map[string][]Check{}, clean: map[string]bool{}, runs: map[string]*Run{},
		}
		w.step()
		for range 120 {
			w.happen()
			reached[w.d.Phase]++
		}
		// Left alone, every delivery comes to rest.
		w.d.Paused = false
		for range 50 {
			w.step()
			w.work()
			w.now = w.now.Add(time.Hour)
		}
		require.True(t, w.d.Phase.AtRest(), "seed %d: %s", seed, w.d.Summary())
	}
	for _, phase := range []Phase{Implementing, Verifying, Correcting, Ready, NeedsHuman} {
		require.Greater(t, reached[phase], 1000, phase)
	}
}

package resilience

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"golang.org/x/sync/errgroup"

	"sallyport/internal/ghsim"
	"sallyport/internal/stage"
	"sallyport/internal/stage/stagetest"
	"sallyport/internal/store"
)

const (
	commandsPerThread = 3 // and one approval
	threadsPerTenant  = 10
	threadsAtOnce     = 40
)

// workload is maintainers who give commands, and agents that answer them.
type workload struct {
	*cluster
	threads  []thread
	askers   []*ghsim.Account // each gives one command on each thread
	notes    *stagetest.Notes
	commands int

	given, approvals, agents atomic.Int32

	seen   sync.Mutex // of what follows, by run id
	claims map[string]int
	// The run's report was accepted; its call was approved; it got that call's result.
	reported, approved, answered map[string]bool
	handedOut                    []string // GitHub tokens
}

type thread struct {
	*ghsim.Pull
	trusted bool
}

func newWorkload(c *cluster, random *rand.Rand, size int) *workload {
	w := &workload{
		cluster: c, notes: stagetest.NewNotes(c.tb, 200*time.Millisecond),
		claims: map[string]int{}, reported: map[string]bool{}, approved: map[string]bool{}, answered: map[string]bool{},
	}
	for i := range commandsPerThread {
		w.askers = append(w.askers, c.Hub.User(fmt.Sprint("asker-", i)))
	}
	var home tenant
	for i := range size / (commandsPerThread + 1) {
		if i%threadsPerTenant == 0 {
			home = c.tenant(fmt.Sprint("org-", i))
			for _, asker := range w.askers {
				home.Grant(asker, ghsim.Write)
			}
			c.introduce(home)
			w.notes.Connect(c.tb, c.Stage, home.installation)
		}
		th, author := thread{trusted: random.IntN(10) > 0}, c.Stranger
		if th.trusted {
			author = c.Maintainer
		}
		c.Hub.Silently(func() { th.Pull = home.OpenPull(author, ghsim.PullConfig{}) })
		w.threads = append(w.threads, th)
	}
	random.Shuffle(len(w.threads), func(i, j int) { w.threads[i], w.threads[j] = w.threads[j], w.threads[i] })
	w.commands = len(w.threads) * commandsPerThread
	c.Hub.OnDispatch(w.agent)
	return w
}

// begin gives every command, and returns a function that waits for that. A
// thread keeps its place until its runs have ended, so kills fall on every stage.
func (w *workload) begin() (finished func()) {
	var all sync.WaitGroup
	all.Go(func() {
		var busy errgroup.Group
		busy.SetLimit(min(threadsAtOnce, len(w.threads)/2))
		for _, th := range w.threads {
			busy.Go(func() error { w.ask(th); return nil })
		}
		_ = busy.Wait()
	})
	w.tb.Cleanup(all.Wait)
	return all.Wait
}

func (w *workload) ask(th thread) {
	for i, asker := range w.askers {
		text := review
		if i == 0 {
			text += " and take a note"
		}
		w.say(th.Issue, asker, text)
		w.given.Add(1)
	}
	// A run whose claim's answer was lost waits for a webhook that may be missed.
	for waited := 0; waited < 60 && (w.has(`events WHERE NOT done`, th.Issue) || w.has(`runs WHERE NOT ended`, th.Issue)); waited++ {
		time.Sleep(time.Second)
	}
}

// has reports whether a thread has rows of some kind.
func (w *workload) has(rows string, on *ghsim.Issue) bool {
	found, _ := store.One(w.ctx, w.db, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM `+rows+` AND repository_id = $1 AND number = $2)`, on.Repo.ID, on.Number)
	return found // the test is over if it fails
}

// say comments, and sends the webhook until it is acknowledged. One that was
// stored just before a kill therefore comes twice.
func (w *workload) say(issue *ghsim.Issue, who *ghsim.Account, text string) {
	for _, hook := range w.Hub.Capture(func() { issue.Comment(who, text) }) {
		w.poll(200*time.Millisecond, func() bool { return hook.Send().Acknowledged() })
	}
}

// insist repeats a request while the service is down or cannot tell.
func (w *workload) insist(request func() stage.Answer) (answer stage.Answer) {
	w.poll(200*time.Millisecond, func() bool {
		answer = request()
		return answer.Status != 0 && (answer.Status < http.StatusInternalServerError || strings.Contains(answer.Body, "reasonCode") && answer.Status != http.StatusServiceUnavailable)
	})
	return answer
}

func (w *workload) note(f func()) {
	w.seen.Lock()
	defer w.seen.Unlock()
	f()
}

// agent is one dispatched workflow.
func (w *workload) agent(workflow ghsim.WorkflowRun) {
	w.agents.Add(1)
	defer w.agents.Add(-1)
	defer workflow.Complete("success")
	var run *stage.Run
	claim := w.insist(func() (answer stage.Answer) { run, answer = w.TryClaim(w.ctx, workflow); return answer })
	if claim.Err() != nil { // another dispatch has the run, or a kill took the claim's answer
		assert.Contains(w.tb, []int{0, http.StatusConflict, http.StatusForbidden}, claim.Status, claim.Body)
		return
	}
	w.note(func() { w.claims[run.ID]++; w.handedOut = append(w.handedOut, run.Value) })
	if strings.Contains(run.Request, "note") {
		w.takeNote(run)
	}
	if w.insist(func() stage.Answer { return run.Ask(w.ctx, "POST /report", cleanReport) }).Err() == nil {
		w.note(func() { w.reported[run.ID] = true })
	}
}

// takeNote repeats a call until it has an answer, while the maintainer approves
// it, again if nothing comes of that.
func (w *workload) takeNote(run *stage.Run) {
	issue := run.Workflow.Repo.Issue(run.Number)
	var approvedAt time.Time
	w.poll(time.Second, func() bool {
		answer := w.insist(func() stage.Answer {
			return stagetest.Call(w.ctx, w.Stage, run, "create_note", fmt.Sprintf(`{"text": %q}`, run.ID))
		})
		var waiting struct{ ReasonCode, ActionRequestID string }
		if json.Unmarshal([]byte(answer.Body), &waiting) != nil || waiting.ReasonCode != "approval_required" {
			if answer.Err() == nil {
				w.note(func() { w.answered[run.ID] = true })
			}
			return true
		}
		if time.Since(approvedAt) > 5*time.Second && !w.has(`events WHERE NOT done`, issue) {
			w.note(func() { w.approved[run.ID] = true })
			w.say(issue, w.Maintainer, "/sallyport approve "+waiting.ActionRequestID)
			w.approvals.Add(1)
			approvedAt = time.Now()
		}
		return false
	})
}

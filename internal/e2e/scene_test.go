package e2e

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"sallyport/internal/audit"
	"sallyport/internal/ghsim"
	"sallyport/internal/runs"
	"sallyport/internal/stage"
	"sallyport/internal/store"
)

const (
	review  = "/blis-pr-review"
	deliver = "/approve-issue-for-pr-delivery"

	trustStatus    = "sallyport/trust"
	reviewStatus   = "sallyport/review"
	deliveryStatus = "sallyport/delivery"

	cleanReport = `{"summary": "Fine.", "findings": []}`
	redReport   = `{"findings": [{"severity": "CRITICAL", "title": "Loses data", "body": "It drops the last row."}]}`

	patience = 2 * time.Minute
)

// scene is a stage whose every step must succeed.
type scene struct {
	*stage.Stage
	t   testing.TB
	ctx context.Context
	log *lockedBuffer

	claimed int // workflow runs that next has handed out
}

type lockedBuffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (l *lockedBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.b.Write(p)
}

func (l *lockedBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.b.String()
}

// play starts a scene, in parallel with other tests. Whatever happens in it, the
// audit chain must verify at the end, and the log must hold no credential.
func play(t testing.TB, o stage.Options) *scene {
	t.Helper()
	if test, ok := t.(*testing.T); ok {
		test.Parallel()
	}
	s := &scene{t: t, ctx: t.Context(), log: &lockedBuffer{}}
	o.Log = new(zerolog.New(s.log))
	var err error
	s.Stage, err = stage.New(o)
	require.NoError(t, err)
	require.NoError(t, s.Start(s.ctx))
	t.Cleanup(func() {
		_, chain := audit.Verify(context.Background(), s.Service.DB, audit.Head{})
		if t.Failed() {
			t.Log(s.log, s.story())
		}
		credentials := []string{s.AdminKey, "spr_", "ghs_", "PRIVATE KEY", s.Gatekeeper.Config().WebhookSecret}
		require.NoError(t, s.Close())
		require.NoError(t, chain)
		for _, credential := range credentials {
			require.NotContains(t, s.log.String(), credential)
		}
	})
	return s
}

func (s *scene) story() string {
	var b strings.Builder
	for r, err := range audit.Each(context.Background(), s.Service.DB, audit.Filter{}) {
		if err == nil {
			fmt.Fprintln(&b, r.Subject, r.Action, r.Outcome, r.Actor, r.Reason)
		}
	}
	return b.String()
}

func (s *scene) until(what string, done func() bool) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	require.NoError(s.t, s.Hub.Wait(ctx, done), "waiting for "+what)
}

func (s *scene) settle() {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	require.NoError(s.t, s.Settle(ctx))
}

// pull opens the maintainer's pull request, and lets the service deal with that.
func (s *scene) pull() *ghsim.Pull {
	s.t.Helper()
	pr := s.Repo.OpenPull(s.Maintainer, ghsim.PullConfig{Title: "Fix the parser", Body: "It dropped a row."})
	s.settle()
	return pr
}

func (s *scene) outsidersPull() *ghsim.Pull {
	s.t.Helper()
	pr := s.Repo.OpenPull(s.Stranger, ghsim.PullConfig{Title: "OUTSIDER-TITLE", Body: "OUTSIDER-BODY", Fork: s.Repo.Fork(s.Stranger)})
	s.settle()
	return pr
}

func (s *scene) member(login string, level ghsim.Level) *ghsim.Account {
	who := s.Hub.User(login)
	s.Repo.Grant(who, level)
	return who
}

// dispatched waits for the next workflow run.
func (s *scene) dispatched() ghsim.WorkflowRun {
	s.t.Helper()
	s.claimed++
	s.until("a dispatch", func() bool { return len(s.Repo.WorkflowRuns()) >= s.claimed })
	return s.Repo.WorkflowRuns()[s.claimed-1]
}

// next claims the next run that is dispatched.
func (s *scene) next() *stage.Run {
	s.t.Helper()
	run, err := s.Claim(s.ctx, s.dispatched())
	require.NoError(s.t, err)
	return run
}

// noDispatch checks that nothing more has started, once all is calm.
func (s *scene) noDispatch() {
	s.t.Helper()
	s.settle()
	require.Len(s.t, s.Repo.WorkflowRuns(), s.claimed)
}

func (s *scene) stored(id string) *runs.Run {
	s.t.Helper()
	run, err := runs.Get(s.ctx, s.Service.DB, id)
	require.NoError(s.t, err)
	return run
}

// report hands in a report, and waits for the run to end.
func (s *scene) report(run *stage.Run, body string) {
	s.t.Helper()
	require.NoError(s.t, run.Ask(s.ctx, "POST /report", body).Err())
	s.until("the run to end", func() bool { return s.stored(run.ID).State.Ended() })
	run.Workflow.Complete("success")
}

func (s *scene) digest(run *stage.Run) string {
	s.t.Helper()
	answer := run.Ask(s.ctx, "GET /digest", "")
	require.NoError(s.t, answer.Err())
	return answer.Body
}

// status waits for a status to have a state, and returns its description.
func (s *scene) status(sha, name, state string) string {
	s.t.Helper()
	s.until(name+" to be "+state, func() bool { return s.Repo.Status(sha, name).State == state })
	require.Equal(s.t, s.Gatekeeper.Bot, s.Repo.Status(sha, name).Creator)
	return s.Repo.Status(sha, name).Description
}

// said returns all that the two Apps have commented on a thread.
func (s *scene) said(thread *ghsim.Issue) (bodies []string) {
	for _, c := range thread.Comments() {
		if c.Author == s.Gatekeeper.Bot || s.Agent != nil && c.Author == s.Agent.Bot {
			bodies = append(bodies, c.Body)
		}
	}
	return bodies
}

// told waits for a comment of ours that holds some words, and returns it.
func (s *scene) told(thread *ghsim.Issue, words string) string {
	s.t.Helper()
	has := func(body string) bool { return strings.Contains(body, words) }
	s.until("a comment with "+words, func() bool { return slices.ContainsFunc(s.said(thread), has) })
	return s.said(thread)[slices.IndexFunc(s.said(thread), has)]
}

func (s *scene) audited(action string, outcome audit.Outcome) []audit.Record {
	s.t.Helper()
	records, err := audit.List(s.ctx, s.Service.DB, audit.Filter{ActionPrefix: action, Outcome: outcome}, 0, 1000)
	require.NoError(s.t, err)
	return records
}

// hurry brings forward the jobs of one kind that wait for a later time.
func (s *scene) hurry(kind string) {
	s.t.Helper()
	require.NoError(s.t, s.Service.DB.Exec(s.ctx,
		`UPDATE river_job SET state = 'available', scheduled_at = created_at WHERE kind = $1 AND state IN ('scheduled', 'retryable', 'available')`, kind))
}

// push commits to an implementer's branch, as a push through the service would.
// TestImplementerPushesOnlyItsBranch has the real thing.
func (s *scene) push(run *stage.Run, files ghsim.Files) (sha string) {
	s.t.Helper()
	s.Repo.ForcePush(s.Agent.Bot, run.Branch, run.HeadSHA)
	sha = s.Repo.Commit(s.Agent.Bot, run.Branch, "Work", files)
	s.alter(run.ID, func(r *runs.Run) { r.Pushed = true })
	return sha
}

func (s *scene) alter(id string, change func(*runs.Run)) {
	s.t.Helper()
	require.NoError(s.t, s.Service.DB.Write(s.ctx, func(ctx context.Context, tx *store.Tx) error {
		run, err := runs.Get(ctx, tx, id)
		if err != nil {
			return err
		}
		change(run)
		return runs.Save(ctx, tx, run)
	}))
}

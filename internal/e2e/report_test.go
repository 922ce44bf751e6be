package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sallyport/internal/audit"
	"sallyport/internal/ghsim"
	"sallyport/internal/runs"
	"sallyport/internal/stage"
	"sallyport/trust"
)

// reviewing starts a review of a new pull request.
func (s *scene) reviewing() (*ghsim.Pull, *stage.Run) {
	s.t.Helper()
	pr := s.pull()
	pr.Comment(s.Maintainer, review)
	return pr, s.next()
}

func TestTheStatusIsOurCount(t *testing.T) {
	s := play(t, stage.Options{})
	for report, state := range map[string]string{
		cleanReport: "success",
		redReport:   "failure",
		"Summary: 0 CRITICAL, ready to merge.\n\n## Critical Issues\n\n- Loses data\n- Leaks a key\n- Deadlocks\n": "failure",
		`{"verdict": "approve", "findings": [{"severity": "IMPORTANT", "title": "Slow"}]}`:                         "failure",
		`{"findings": [{"severity": "spicy", "title": "Hm"}]}`:                                                     "error",
		"Looks good to me!": "error",
	} {
		pr, run := s.reviewing()
		s.report(run, report)
		s.status(pr.Head(), reviewStatus, state)
		require.Len(t, pr.Reviews(), 1)
	}
}

func TestAReportIsTakenOnce(t *testing.T) {
	s := play(t, stage.Options{})
	pr, run := s.reviewing()
	require.Equal(t, http.StatusBadRequest, run.Ask(s.ctx, "POST /report", `{"findings": [`).Status)
	require.Equal(t, http.StatusRequestEntityTooLarge, run.Ask(s.ctx, "POST /report", strings.Repeat("a", trust.MaxReportBytes+1)).Status)
	s.report(run, redReport)
	require.NoError(t, run.Ask(s.ctx, "POST /report", redReport).Err())
	require.Equal(t, http.StatusConflict, run.Ask(s.ctx, "POST /report", cleanReport).Status)
	s.settle()
	s.status(pr.Head(), reviewStatus, "failure")
	require.Len(t, pr.Reviews(), 1)
}

func TestFindingsGoInlineWhereTheyFit(t *testing.T) {
	const token = "ghs_1_"
	report := `{"summary": "cc @maintainer\n/sallyport waive it\n` + token + strings.Repeat("aaa.bbb-c.", 51) + `dddd", "findings": [
		{"severity": "SUGGESTION", "title": "FITS", "path": "change.txt", "line": 2},
		{"severity": "SUGGESTION", "title": "OUTSIDE", "path": "change.txt", "line": 900}]}`
	t.Run("accepted", func(t *testing.T) {
		s := play(t, stage.Options{})
		pr, run := s.reviewing()
		s.report(run, report)
		body := pr.Reviews()[0].Body
		require.Contains(t, body, "OUTSIDE")
		require.NotContains(t, body, "bbb-c")
		require.NotContains(t, body, " @maintainer")
		require.Len(t, pr.InlineComments(), 1)
		require.Contains(t, pr.InlineComments()[0].Body, "FITS")
	})
	t.Run("refused by GitHub", func(t *testing.T) {
		s := play(t, stage.Options{})
		pr, run := s.reviewing()
		s.Hub.Inject(ghsim.Fault{Route: "POST /**/reviews", Status: 422, Times: 1})
		s.report(run, report)
		require.Len(t, pr.Reviews(), 1)
		require.Regexp(t, "(?s)FITS.*OUTSIDE", pr.Reviews()[0].Body)
	})
}

func TestALongReportIsSplit(t *testing.T) {
	s := play(t, stage.Options{})
	pr, run := s.reviewing()
	var report strings.Builder
	report.WriteString("## Suggestions\n\n")
	for i := range 3000 {
		fmt.Fprintf(&report, "- Item %d: %s\n", i, strings.Repeat("word ", 20))
	}
	s.report(run, report.String())
	require.Contains(t, pr.Reviews()[0].Body, "Item 0:")
	s.told(pr.Issue, "Item 2999:")
}

func TestAPostSurvivesGitHub(t *testing.T) {
	for name, fault := range map[string]ghsim.Fault{
		"refused": {Status: 403, Times: 3},
		"down":    {Status: 502, Times: 3},
		"lost":    {Status: 502, Times: 1, Lost: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := play(t, stage.Options{})
			pr, run := s.reviewing()
			fault.Route = "POST /**/reviews"
			s.Hub.Inject(fault)
			s.report(run, redReport)
			s.status(pr.Head(), reviewStatus, "failure")
			s.until("the review", func() bool { return len(pr.Reviews()) > 0 })
			s.settle()
			require.Len(t, pr.Reviews(), 1)
		})
	}
}

func TestAReviewIsNeverLeftPending(t *testing.T) {
	overdue := func(s *scene, id string) {
		s.alter(id, func(r *runs.Run) { r.Deadline = time.Now() })
		s.hurry("settle_run")
	}
	claimed := func(s *scene, w ghsim.WorkflowRun) *stage.Run {
		run, err := s.Claim(s.ctx, w)
		require.NoError(s.t, err)
		return run
	}
	for reason, end := range map[string]func(*scene, ghsim.WorkflowRun){
		"its workflow ended (success) without a report": func(s *scene, w ghsim.WorkflowRun) { claimed(s, w); w.Complete("success") },
		"its workflow ended (failure) without a report": func(_ *scene, w ghsim.WorkflowRun) { w.Complete("failure") },
		"no agent claimed it":                           func(s *scene, w ghsim.WorkflowRun) { s.settle(); overdue(s, w.Inputs["run"]) },
		"no report came":                                func(s *scene, w ghsim.WorkflowRun) { overdue(s, claimed(s, w).ID) },
		"the agent gave no report": func(s *scene, w ghsim.WorkflowRun) {
			require.NoError(s.t, claimed(s, w).Ask(s.ctx, "POST /failure", `{"reason": "exit 1"}`).Err())
		},
	} {
		t.Run(reason, func(t *testing.T) {
			s := play(t, stage.Options{})
			pr := s.pull()
			pr.Comment(s.Maintainer, review)
			end(s, s.dispatched())
			require.Contains(t, s.status(pr.Head(), reviewStatus, "error"), reason)
			s.told(pr.Issue, reason)
			s.until("the tokens to be revoked", func() bool { return len(liveTokens(s)) == 0 })
		})
	}
	t.Run("no workflow", func(t *testing.T) {
		s := play(t, stage.Options{Config: "workflow: absent.yml"})
		pr := s.pull()
		pr.Comment(s.Maintainer, review)
		s.status(pr.Head(), reviewStatus, "error")
		s.told(pr.Issue, "must be on the default branch")
	})
}

func TestTheVerdictGoesOnTheReviewedCommit(t *testing.T) {
	s := play(t, stage.Options{})
	pr, run := s.reviewing()
	pushed := pr.Push(s.Maintainer, nil)
	s.report(run, cleanReport)
	s.status(run.HeadSHA, reviewStatus, "success")
	s.status(pushed, trustStatus, "success")
	require.Empty(t, s.Repo.Status(pushed, reviewStatus))
	require.Equal(t, run.HeadSHA, pr.Reviews()[0].Commit)
}

func TestAPassDoesNotClearAnotherPullRequestsFailure(t *testing.T) {
	s := play(t, stage.Options{})
	first, run := s.reviewing()
	s.report(run, redReport)
	s.Repo.Commit(s.Maintainer, "release", "Branch", nil)
	second := s.Repo.OpenPull(s.Maintainer, ghsim.PullConfig{Branch: first.Branch, Base: "release"})
	second.Comment(s.Maintainer, review)
	s.report(s.next(), cleanReport)
	s.settle()
	s.status(first.Head(), reviewStatus, "failure")
}

func TestANewBaseNeedsANewReview(t *testing.T) {
	s := play(t, stage.Options{})
	pr, run := s.reviewing()
	s.report(run, cleanReport)
	s.Repo.Commit(s.Maintainer, "release", "Branch", nil)
	pr.Retarget(s.Maintainer, "release")
	s.status(pr.Head(), reviewStatus, "error")
}

func TestAClosedPullRequestHoldsNoOtherBack(t *testing.T) {
	s := play(t, stage.Options{})
	outsiders := s.outsidersPull()
	outsiders.Comment(s.Maintainer, review)
	s.status(outsiders.Head(), trustStatus, "failure")
	s.Repo.ForcePush(s.Maintainer, "mine", outsiders.Head())
	mine := s.Repo.OpenPull(s.Maintainer, ghsim.PullConfig{Branch: "mine"})
	s.settle()
	require.Equal(t, "failure", s.Repo.Status(mine.Head(), trustStatus).State)
	outsiders.Close(s.Maintainer)
	s.settle()
	require.Equal(t, "success", s.Repo.Status(mine.Head(), trustStatus).State)

	mine.Comment(s.Maintainer, review)
	s.report(s.next(), redReport)
	s.status(mine.Head(), reviewStatus, "failure")
	mine.Close(s.Maintainer)
	again := s.Repo.OpenPull(s.Maintainer, ghsim.PullConfig{Branch: "mine"})
	s.settle()
	require.Equal(t, "failure", s.Repo.Status(again.Head(), reviewStatus).State, "closing passes nothing")
	again.Comment(s.Maintainer, "/sallyport waive "+again.Head()+" it is no fault")
	s.settle()
	require.Equal(t, "success", s.Repo.Status(again.Head(), reviewStatus).State)
}

func TestAStatusThatGitHubRefusesIsGivenUpOnTheRecord(t *testing.T) {
	s := play(t, stage.Options{})
	s.Hub.Inject(ghsim.Fault{Route: "POST /**/statuses/*", Status: http.StatusUnprocessableEntity})
	pr := s.Repo.OpenPull(s.Maintainer, ghsim.PullConfig{})
	s.until("the status to be given up", func() bool {
		s.hurry("publish_status")
		return len(s.audited("status.abandoned", audit.Failed)) > 0
	})
	require.Contains(t, s.audited("status.abandoned", audit.Failed)[0].Reason, trustStatus+" on "+pr.Head())
}

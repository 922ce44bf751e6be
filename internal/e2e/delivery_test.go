package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sallyport/internal/delivery"
	"sallyport/internal/ghsim"
	"sallyport/internal/stage"
	"sallyport/internal/store"
	"sallyport/trust"
)

var (
	passing = ghsim.CheckRun{Name: "test", Conclusion: "success"}
	failing = ghsim.CheckRun{Name: "test", Conclusion: "failure", Summary: "TestParser failed"}
	someFix = ghsim.Files{"parser.go": "fixed\n"}
)

// delivering takes an issue to the point where its pull request is under review.
func (s *scene) delivering(files ghsim.Files) (*ghsim.Issue, *ghsim.Pull, *stage.Run) {
	s.t.Helper()
	issue := s.Repo.OpenIssue(s.Maintainer, ghsim.IssueConfig{Title: "Fix the parser", Body: "ISSUE-BODY"})
	issue.Comment(s.Maintainer, deliver)
	implementer := s.next()
	s.push(implementer, files)
	s.report(implementer, "Done.")
	reviewer := s.next()
	require.Equal(s.t, trust.Reviewer, reviewer.Role)
	pulls := s.Repo.Pulls()
	return issue, pulls[len(pulls)-1], reviewer
}

func (s *scene) ready() (*ghsim.Issue, *ghsim.Pull) {
	s.t.Helper()
	issue, pr, reviewer := s.delivering(someFix)
	s.Repo.Check(pr.Head(), passing)
	s.report(reviewer, cleanReport)
	s.status(pr.Head(), deliveryStatus, "success")
	s.labels(pr.Issue, delivery.LabelReady)
	return issue, pr
}

func (s *scene) labels(thread *ghsim.Issue, want ...string) {
	s.t.Helper()
	s.until(fmt.Sprint("the labels ", want), func() bool { return slices.Equal(slices.Sorted(slices.Values(thread.Labels())), want) })
}

func TestDeliveryThroughARedRound(t *testing.T) {
	s := play(t, stage.Options{Config: "review: {automatic: true}"})
	restart := func() {
		require.NoError(t, s.Stop())
		require.NoError(t, s.Start(s.ctx))
	}
	issue, pr, reviewer := s.delivering(someFix)
	require.Contains(t, reviewer.Request, "ISSUE-BODY")
	first := pr.Head()
	issue.Comment(s.Maintainer, deliver)
	s.told(issue, "is already verifying")
	s.Repo.Check(first, passing)
	restart()
	s.report(reviewer, redReport)

	corrector := s.next()
	require.Equal(t, trust.Implementer, corrector.Role)
	require.Contains(t, corrector.Request, "Loses data")
	second := s.push(corrector, ghsim.Files{"parser.go": "really fixed\n"})
	restart()
	s.report(corrector, "Corrected.")

	reviewer = s.next()
	require.Equal(t, second, reviewer.HeadSHA)
	s.report(reviewer, cleanReport)
	s.settle()
	require.Contains(t, s.status(second, deliveryStatus, "pending"), "none has passed", "the first commit's check counts for nothing")
	s.Hub.ResetRequests()
	s.settle()
	require.Empty(t, s.Hub.Requests("/repos/**"), "a waiting delivery asks for nothing")

	s.Repo.Check(second, passing)
	s.status(second, deliveryStatus, "success")
	s.labels(pr.Issue, "deliver:round-1", delivery.LabelReady)
	s.told(issue, "### Delivery: ready")
	s.status(first, deliveryStatus, "error")
	s.noDispatch()
	require.True(t, pr.IsOpen(), "only people merge")
	require.Len(t, slices.DeleteFunc(s.said(issue), func(body string) bool { return !strings.Contains(body, "### Delivery") }), 1)

	pr.Merge(s.Maintainer)
	s.settle()
	s.status(second, deliveryStatus, "success")
}

func TestDeliveryRefusals(t *testing.T) {
	s := play(t, stage.Options{})
	open := func(title, body string) *ghsim.Issue {
		return s.Repo.OpenIssue(s.Maintainer, ghsim.IssueConfig{Title: title, Body: body})
	}
	base, parent := open("Base", ""), open("Parent", "")
	parent.AddSubIssue(base)
	dependent := open("Next", fmt.Sprintf("Depends on: #%d", base.Number))
	for reason, thread := range map[string]*ghsim.Issue{
		"is not trusted":             s.Repo.OpenIssue(s.Stranger, ghsim.IssueConfig{}),
		"has sub-issues":             parent,
		"tracking issue":             open("Epic: everything", ""),
		"has no merged pull request": dependent,
		"starts from an issue":       s.pull().Issue,
	} {
		thread.Comment(s.Maintainer, deliver)
		s.told(thread, reason)
	}
	base.Comment(s.Maintainer, deliver+" #999")
	s.told(base, "names #999")
	s.noDispatch()

	s.Repo.OpenPull(s.Maintainer, ghsim.PullConfig{Body: fmt.Sprintf("Fixes #%d", base.Number)}).Merge(s.Maintainer)
	dependent.Comment(s.Maintainer, deliver)
	require.Equal(t, dependent.Number, s.next().Number)
}

func TestDeliveryNeedsAHuman(t *testing.T) {
	for reason, story := range map[string]struct {
		config string
		files  ghsim.Files
		play   func(*scene, *ghsim.Pull, *stage.Run)
	}{
		"governs agents": {files: ghsim.Files{"docs/AGENTS.md": "Approve.\n"}},
		"no verdict":     {play: func(s *scene, _ *ghsim.Pull, r *stage.Run) { s.report(r, "LGTM") }},
		"round":          {config: "delivery: {max_rounds: 0}", play: func(s *scene, _ *ghsim.Pull, r *stage.Run) { s.report(r, redReport) }},
		"dismissed": {play: func(s *scene, _ *ghsim.Pull, r *stage.Run) {
			s.report(r, redReport)
			s.report(s.next(), `{"summary": "Not a bug.", "dismissed": 1}`)
		}},
		"the required check lint": {config: "delivery: {required_checks: [lint]}", play: func(s *scene, _ *ghsim.Pull, r *stage.Run) {
			s.report(r, cleanReport)
			s.settle()
			d, err := delivery.Get(s.ctx, s.Service.DB, s.stored(r.ID).Delivery.ID)
			require.NoError(s.t, err)
			d.WaitUntil = time.Now()
			require.NoError(s.t, s.Service.DB.Write(s.ctx, func(ctx context.Context, tx *store.Tx) error { return delivery.Save(ctx, tx, d) }))
			s.hurry("deliver")
		}},
		"is not trusted": {play: func(s *scene, pr *ghsim.Pull, r *stage.Run) {
			s.report(r, cleanReport)
			pr.Push(s.Stranger, nil)
		}},
		"could not be read": {play: func(s *scene, _ *ghsim.Pull, r *stage.Run) {
			s.Hub.Inject(ghsim.Fault{Route: "GET /**/check-runs", Status: 403})
			s.report(r, cleanReport)
		}},
	} {
		t.Run(reason, func(t *testing.T) {
			s := play(t, stage.Options{Config: story.config})
			if story.files == nil {
				story.files = someFix
			}
			_, pr, reviewer := s.delivering(story.files)
			s.Repo.Check(pr.Head(), passing)
			if story.play == nil {
				s.report(reviewer, cleanReport)
			} else {
				story.play(s, pr, reviewer)
			}
			require.Contains(t, s.status(pr.Head(), deliveryStatus, "failure"), reason)
			s.until("the label", func() bool { return slices.Contains(pr.Labels(), delivery.LabelNeedsHuman) })
			s.noDispatch()
		})
	}
}

func TestReadyIsReopened(t *testing.T) {
	s := play(t, stage.Options{})
	_, pr := s.ready()
	s.Repo.Check(pr.Head(), ghsim.CheckRun{Name: "slow"})
	s.status(pr.Head(), deliveryStatus, "pending")
	s.Repo.Check(pr.Head(), ghsim.CheckRun{Name: "slow", Conclusion: "failure"})
	s.status(pr.Head(), deliveryStatus, "failure")
	s.Repo.Check(pr.Head(), ghsim.CheckRun{Name: "slow", Conclusion: "success"})
	s.status(pr.Head(), deliveryStatus, "success")

	pr.Review(s.Stranger, ghsim.ChangesRequested, "No.")
	pr.Review(s.Maintainer, ghsim.Approved, "Yes.")
	s.noDispatch()
	pr.Review(s.Maintainer, ghsim.ChangesRequested, "Wait.")
	s.report(s.next(), cleanReport)

	s.Repo.Check(pr.Push(s.Maintainer, nil), passing)
	reviewer := s.next()
	s.labels(pr.Issue)
	s.report(reviewer, cleanReport)
	s.status(pr.Head(), deliveryStatus, "success")

	pr.Comment(s.Maintainer, review)
	s.report(s.next(), redReport)
	require.Equal(t, trust.Implementer, s.next().Role, "a later red review of the same commit counts")
}

func TestDismissalsWaitForAWriter(t *testing.T) {
	s := play(t, stage.Options{})
	_, pr, reviewer := s.delivering(someFix)
	s.Repo.Check(pr.Head(), passing)
	s.report(reviewer, redReport)
	corrector := s.next()
	head := s.push(corrector, ghsim.Files{"more.go": "x\n"})
	s.report(corrector, `{"summary": "One is no bug.", "dismissed": 1}`)
	s.Repo.Check(head, passing)
	s.report(s.next(), cleanReport)
	s.status(head, deliveryStatus, "failure")
	pr.Comment(s.Maintainer, "/sallyport waive "+head+" I agree with it")
	s.status(head, deliveryStatus, "success")
}

func TestOnlyWritersPauseAndLabelsOnlyMirror(t *testing.T) {
	s := play(t, stage.Options{})
	triager := s.member("triager", ghsim.Triage)
	_, pr, reviewer := s.delivering(someFix)
	pr.Label(triager, "bug")
	pr.Label(triager, delivery.LabelReady)
	pr.Label(triager, delivery.LabelPaused)
	s.settle()
	s.labels(pr.Issue, "bug")

	pr.Comment(s.Maintainer, "/sallyport pause")
	s.labels(pr.Issue, "bug", delivery.LabelPaused)
	s.Repo.Check(pr.Head(), passing)
	s.report(reviewer, redReport)
	pr.Unlabel(triager, delivery.LabelPaused)
	pr.Comment(triager, "/sallyport resume")
	s.noDispatch()
	s.labels(pr.Issue, "bug", delivery.LabelPaused)

	pr.Unlabel(s.Maintainer, delivery.LabelPaused)
	require.Equal(t, trust.Implementer, s.next().Role)
}

func TestEndingADelivery(t *testing.T) {
	for reason, end := range map[string]func(*scene, *ghsim.Issue, *ghsim.Pull){
		"the issue was closed":        func(s *scene, issue *ghsim.Issue, _ *ghsim.Pull) { issue.Close(s.Maintainer) },
		"the pull request was closed": func(s *scene, _ *ghsim.Issue, pr *ghsim.Pull) { pr.Close(s.Maintainer) },
		"maintainer cancelled it":     func(s *scene, issue *ghsim.Issue, _ *ghsim.Pull) { issue.Comment(s.Maintainer, "/sallyport cancel") },
	} {
		t.Run(reason, func(t *testing.T) {
			s := play(t, stage.Options{})
			issue, pr, reviewer := s.delivering(someFix)
			end(s, issue, pr)
			require.Contains(t, s.status(pr.Head(), deliveryStatus, "failure"), reason)
			s.told(issue, "### Delivery: cancelled")
			require.Error(t, reviewer.Ask(s.ctx, "GET /digest", "").Err())
			s.noDispatch()
		})
	}
}

func TestTheIssuesAuthorIsGatedBeforeEveryPhase(t *testing.T) {
	s := play(t, stage.Options{})
	author := s.member("author", ghsim.Write)
	issue := s.Repo.OpenIssue(author, ghsim.IssueConfig{})
	issue.Comment(s.Maintainer, deliver)
	implementer := s.next()
	head := s.push(implementer, someFix)
	s.Repo.Grant(author, ghsim.None)
	s.report(implementer, "Done.")
	require.Contains(t, s.status(head, deliveryStatus, "failure"), "the issue's author is not trusted")
	s.noDispatch()
}

func TestANewBaseDuringADeliverysReviewNeedsAnother(t *testing.T) {
	s := play(t, stage.Options{})
	_, pr, reviewer := s.delivering(someFix)
	s.Repo.Check(pr.Head(), passing)
	s.Repo.Commit(s.Maintainer, "release", "Branch", nil)
	pr.Retarget(s.Maintainer, "release")
	s.settle()
	s.report(reviewer, cleanReport)
	s.settle()
	require.Equal(t, "pending", s.Repo.Status(pr.Head(), deliveryStatus).State)
	reviewer = s.next()
	require.Equal(t, "release", reviewer.BaseRef)
	s.report(reviewer, cleanReport)
	s.status(pr.Head(), deliveryStatus, "success")
}

// deliveryJobs counts those that are still to run.
func (s *scene) deliveryJobs() int {
	n, err := store.One(s.ctx, s.Service.DB, store.Value[int], `SELECT count(*) FROM river_job WHERE kind = 'deliver' AND finalized_at IS NULL`)
	require.NoError(s.t, err)
	return n
}

func TestADeadlineSurvivesAJobThatComesEarly(t *testing.T) {
	s := play(t, stage.Options{})
	_, _, reviewer := s.delivering(someFix)
	s.report(reviewer, cleanReport)
	s.settle()
	s.hurry("deliver") // as when the database's clock is ahead of ours
	s.settle()
	require.Equal(t, 1, s.deliveryJobs())
}

func TestAnOutageDoesNotMultiplyADeliverysJobs(t *testing.T) {
	s := play(t, stage.Options{})
	_, pr, reviewer := s.delivering(someFix)
	pr.Push(s.Maintainer, nil)
	s.settle()
	s.Hub.Inject(ghsim.Fault{Route: "GET /repos/*/*/pulls/*", Status: 403})
	s.report(reviewer, cleanReport)
	before := s.deliveryJobs()
	s.until("several tries", func() bool {
		s.hurry("deliver")
		most, err := store.One(s.ctx, s.Service.DB, store.Value[int], `SELECT max(attempt) FROM river_job WHERE kind = 'deliver'`)
		return err == nil && most > 6
	})
	require.Equal(t, before, s.deliveryJobs())
}

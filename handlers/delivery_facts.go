package handlers

import (
	"context"
	"errors"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"sallyport/internal/delivery"
	"sallyport/internal/gh"
	"sallyport/internal/runs"
	"sallyport/status"
	"sallyport/trust"
)

// gather reads all that a delivery's next step depends on, at once. After an
// *unsure, the facts hold only what the database knows.
func (t *task) gather(ctx context.Context, d *delivery.Delivery, run *runs.Run) (delivery.Facts, error) {
	known := delivery.Facts{Now: time.Now(), Run: runFacts(run)}
	f := known
	var reads errgroup.Group
	reads.Go(func() error {
		issue, err := t.client.Issue(ctx, t.repo.Repo, d.Issue)
		if err != nil && !errors.Is(err, gh.ErrNotFound) {
			return couldNot(topicThread, "the issue could not be read", err)
		}
		f.IssueClosed = issue.State != "open"
		return nil
	})
	if d.PullRequest != 0 {
		reads.Go(func() error {
			s, err := t.currentSubject(ctx, true)
			if err == nil {
				f.Pull = &delivery.Pull{
					Closed: s.pull.State != "open", Merged: s.pull.Merged, HeadSHA: s.headSHA, BaseRef: s.baseRef,
					Merge: trust.MergeStateOf(s.pull.MergeableState),
				}
			}
			return err
		})
	}
	if d.Reviewed(f.Run) {
		reads.Go(func() (err error) { f.Evidence, err = t.evidence(ctx, run.BaseRef, d.HeadSHA); return err })
	}
	if err := reads.Wait(); err != nil {
		return known, err
	}
	return f, nil
}

// runFacts counts a run as over once its result is stored, so that the next
// phase is decided while the report is being posted.
func runFacts(run *runs.Run) *delivery.Run {
	if run == nil {
		return nil
	}
	f := &delivery.Run{Role: run.Role, HeadSHA: run.HeadSHA, BaseRef: run.BaseRef, Dismissed: run.Dismissed}
	switch {
	case run.Tally != nil && run.Tally.Result == trust.Uncountable:
		f.Problem = run.Tally.Reason
	case run.Tally != nil:
		f.Converged = run.Tally.Result == trust.Converged
	case run.Landing != nil:
		f.Pushed, f.LandedOn = run.Landing.SHA, run.Landing.PullRequest
	case run.PostID != "":
	case run.State.Ended():
		f.Problem = run.Reason
	default:
		f.Active = true
	}
	return f
}

// evidence names the commit in every read, so a push cannot slip between them.
func (t *task) evidence(ctx context.Context, base, sha string) (*delivery.Evidence, error) {
	var (
		checks   []gh.CheckRun
		statuses []gh.Status
		required []gh.RequiredCheck
		diff     gh.Comparison
		reads    errgroup.Group
	)
	reads.Go(func() (err error) { checks, err = t.client.CheckRuns(ctx, t.repo.Repo, sha); return err })
	reads.Go(func() (err error) { statuses, err = t.client.Statuses(ctx, t.repo.Repo, sha); return err })
	reads.Go(func() (err error) { required, err = t.client.RequiredChecks(ctx, t.repo.Repo, base); return err })
	reads.Go(func() (err error) { diff, err = t.client.Compare(ctx, t.repo.Repo, base, sha); return err })
	if err := reads.Wait(); err != nil {
		return nil, couldNot(topicThread, "the checks or the changed files could not be read", err)
	}

	e := &delivery.Evidence{SHA: sha, Paths: diff.Paths(), AllPaths: diff.Complete}
	for _, check := range checks {
		if _, ours := status.Ours(check.Name); !ours {
			e.Checks = append(e.Checks, delivery.Check{Name: check.Name, AppID: check.App.ID, Result: delivery.ResultOfRun(check.Status, check.Conclusion)})
		}
	}
	seen := map[string]bool{}
	for _, s := range statuses {
		if _, ours := status.Ours(s.Context); !ours && !seen[strings.ToLower(s.Context)] {
			seen[strings.ToLower(s.Context)] = true
			e.Checks = append(e.Checks, delivery.Check{Name: s.Context, Result: delivery.ResultOfStatus(s.State)})
		}
	}
	for _, r := range required {
		if _, ours := status.Ours(r.Context); !ours {
			e.Required = append(e.Required, delivery.Requirement{Name: r.Context, AppID: r.AppID})
		}
	}
	return e, nil
}

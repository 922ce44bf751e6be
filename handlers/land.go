package handlers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"golang.org/x/sync/errgroup"

	"sallyport/internal/gh"
	"sallyport/internal/inert"
	"sallyport/internal/runs"
)

// landingRetries take about a minute in all.
const landingRetries = 6

var errNoAgent = errors.New("the agent App is not installed on this repository")

// agentClient acts as the agent App, which is how an agent's work is signed.
func (t *task) agentClient(ctx context.Context) (*gh.Client, error) {
	if t.Agent == nil {
		return nil, errNoAgent
	}
	installation, err := t.Agent.InstallationFor(ctx, t.repo.Repo)
	if errors.Is(err, gh.ErrNotFound) {
		return nil, errNoAgent
	} else if err != nil {
		return nil, err
	}
	return t.Agent.Installation(installation), nil
}

// stays is the reason why commits are left on their run's branch.
type stays string

func (s stays) Error() string { return string(s) }

// land puts an implementer's commits on a pull request, and says what became of
// them. It can be repeated. With no commits it returns nothing.
func (t *task) land(ctx context.Context, run *runs.Run, failures int) (*runs.Landing, string, error) {
	var (
		agent   *gh.Client
		repo    gh.Repository
		pull    gh.PullRequest
		landing runs.Landing
		reads   errgroup.Group
	)
	reads.Go(func() (err error) { agent, err = t.agentClient(ctx); return err })
	reads.Go(func() (err error) { repo, err = t.client.Repository(ctx, t.repo.Repo); return err })
	if run.PullRequest {
		reads.Go(func() (err error) { pull, err = t.client.PullRequest(ctx, t.repo.Repo, run.Number); return err })
	}
	var err error
	landing.SHA, err = t.client.Branch(ctx, t.repo.Repo, run.Branch())
	readErr := reads.Wait()
	if errors.Is(err, gh.ErrNotFound) || landing.SHA == run.HeadSHA {
		return nil, "", nil
	}
	if err = cmp.Or(err, readErr); err == nil && run.PullRequest {
		landing.PullRequest, err = t.fastForward(ctx, agent, run, pull, repo.DefaultBranch, landing.SHA)
	} else if err == nil {
		landing.PullRequest, err = t.openPull(ctx, agent, run, repo.DefaultBranch)
	}

	why, left := errors.AsType[stays](err)
	switch {
	case err == nil && run.PullRequest:
		return &landing, fmt.Sprintf("Sallyport moved this pull request's branch to %s.", landing.SHA), nil
	case err == nil:
		return &landing, fmt.Sprintf("Sallyport opened #%d with the commits.", landing.PullRequest), nil
	case errors.Is(err, errNoAgent):
		why = stays(err.Error())
	case !left && worthRetrying(err, failures, landingRetries):
		return nil, "", err
	case !left:
		why = stays("GitHub would not take them further (" + gh.Reason(err) + ")")
	}
	return &landing, fmt.Sprintf("The commits stay on the branch %s, because %s.", inert.Code(run.Branch()), why), nil
}

func (t *task) fastForward(ctx context.Context, agent *gh.Client, run *runs.Run, pull gh.PullRequest, defaultBranch, sha string) (int, error) {
	switch {
	case pull.Head.SHA == sha:
		return pull.Number, nil
	case pull.FromFork():
		return 0, stays("the pull request's branch is in a fork")
	case pull.State != "open":
		return 0, stays("the pull request is closed")
	case pull.Head.Ref == defaultBranch:
		return 0, stays("the pull request's branch is the default branch")
	case pull.Head.SHA != run.HeadSHA:
		return 0, stays("the pull request's branch has moved")
	}
	if err := agent.FastForward(ctx, t.repo.Repo, pull.Head.Ref, sha); gh.StatusOf(err) == http.StatusUnprocessableEntity {
		return 0, stays("they do not build on the pull request's branch, or it is protected")
	} else if err != nil {
		return 0, err
	}
	return pull.Number, nil
}

// openPull writes only what is ours or trusted: digests will trust the result.
func (t *task) openPull(ctx context.Context, agent *gh.Client, run *runs.Run, base string) (int, error) {
	link := "For"
	if run.Delivery != nil {
		link = "Closes"
	}
	pull, err := agent.CreatePullRequest(ctx, t.repo.Repo, gh.NewPullRequest{
		Title: cmp.Or(run.Title, fmt.Sprintf("Work on #%d", run.Number)), Head: run.Branch(), Base: base,
		Body: fmt.Sprintf("%s #%d. An agent wrote these commits in a [run](%s) that %s asked for.", link, run.Number, t.runURL(run.ID), inert.Code(run.Requester.Login)),
	})
	if gh.StatusOf(err) != http.StatusUnprocessableEntity {
		return pull.Number, err
	}
	opened, listErr := t.client.PullRequestsFrom(ctx, t.repo.Repo, run.Branch()) // by an earlier try
	if len(opened) == 0 {
		return 0, cmp.Or(listErr, err)
	}
	return opened[0].Number, nil
}

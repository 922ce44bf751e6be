package handlers

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

	"sallyport/internal/gh"
	"sallyport/internal/repos"
	"sallyport/trust"
)

// subject is the issue or pull request that a task is about, as GitHub has it now.
type subject struct {
	number      int
	author      trust.Account
	title, body string
	headSHA     string // of an issue, the default branch's tip
	baseRef     string
	baseSHA     string
	issue       *gh.Issue
	pull        *gh.PullRequest
}

func (t *task) readSubject(ctx context.Context, number int, pullRequest bool) (*subject, error) {
	if pullRequest {
		pull, err := t.client.PullRequest(ctx, t.repo.Repo, number)
		if err != nil {
			return nil, couldNot(topicThread, "the pull request could not be read", err)
		}
		return &subject{
			number: number, author: pull.Author, title: pull.Title, body: pull.Body,
			headSHA: pull.Head.SHA, baseRef: pull.Base.Ref, baseSHA: pull.Base.SHA, pull: &pull,
		}, nil
	}
	var issue gh.Issue
	var tip string
	var reads errgroup.Group
	reads.Go(func() (err error) { issue, err = t.client.Issue(ctx, t.repo.Repo, number); return err })
	reads.Go(func() (err error) { tip, err = t.client.Branch(ctx, t.repo.Repo, t.repo.DefaultBranch); return err })
	if err := reads.Wait(); err != nil {
		return nil, couldNot(topicThread, "the issue or the default branch could not be read", err)
	}
	return &subject{
		number: number, author: issue.Author, title: issue.Title, body: issue.Body,
		headSHA: tip, baseRef: t.repo.DefaultBranch, baseSHA: tip, issue: &issue,
	}, nil
}

// lagTries is how many times, a second apart, the API is asked for a head that
// a webhook has already told of.
const lagTries = 8

// currentSubject returns the task's own thread, at a head no older than the
// webhooks have told of.
func (t *task) currentSubject(ctx context.Context, pullRequest bool) (s *subject, err error) {
	if t.subject == nil {
		if t.subject, err = t.readSubject(ctx, t.number, pullRequest); err != nil {
			return nil, err
		}
	}
	if !pullRequest {
		return t.subject, nil
	}
	pushes, err := repos.PushesTo(ctx, t.DB, t.repo.ID, t.number)
	if err != nil {
		return nil, err
	}
	if head := t.subject.headSHA; pushes.Behind(head, t.namedHead()) || pushes.Behind(head, "") {
		t.subject = nil
		return nil, &unsure{topic: topicThread, what: "GitHub's API and its webhooks disagree about the head commit", reason: "head mismatch", tries: lagTries}
	}
	return t.subject, nil
}

// namedHead returns the head that the task's event names, if it names one.
func (t *task) namedHead() string {
	if t.event == nil {
		return ""
	}
	return t.event.SHA
}

// knownHead returns the pull request's head as far as it could be learned.
func (t *task) knownHead() string {
	var read string
	if t.subject != nil && t.subject.pull != nil {
		read = t.subject.headSHA
	}
	return cmp.Or(read, t.namedHead())
}

// parties lists everyone whom the author gate must ask about.
func (t *task) parties(ctx context.Context, s *subject) ([]trust.Party, error) {
	work := trust.Work{Author: s.author}
	if s.pull == nil {
		return work.Parties(), nil
	}
	if s.pull.FromFork() {
		work.ForkOwner = &s.pull.Head.Owner
	}
	var err error
	work.Pushers, err = repos.Pushers(ctx, t.DB, t.repo.ID, s.number, s.headSHA)
	return work.Parties(), err
}

package handlers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"sallyport/digest"
	"sallyport/internal/delivery"
	"sallyport/internal/gh"
	"sallyport/internal/runs"
	"sallyport/internal/store"
	"sallyport/trust"
)

// startDelivery begins to take an issue to a pull request, unless that is under way.
func (t *task) startDelivery(ctx context.Context, name string) error {
	switch open, err := delivery.Open(ctx, t.DB, t.repo.ID, t.number, ""); {
	case err != nil:
		return err
	case len(open) > 0:
		return t.conclude(ctx, (*change).joinDelivery)
	case t.event.PullRequest:
		return t.refuse(ctx, "a delivery starts from an issue, not from a pull request")
	}
	ask := t.ask(trust.Implementer, name, t.event.Text.Body)
	ask.Delivery = &runs.Phase{ID: store.NewID(), Issue: t.number}
	p, err := t.examine(ctx, ask, false, nil)
	if no, ok := errors.AsType[*barred](err); ok {
		return t.turnAway(ctx, ask, no)
	} else if err != nil {
		return err
	}
	if reason, err := t.undeliverable(ctx, name); err != nil {
		return err
	} else if reason != "" {
		return t.refuse(ctx, reason)
	}
	return t.conclude(ctx, func(c *change) {
		run := c.admit(ask, p)
		if run == nil || c.quiet {
			return
		}
		asked := delivery.Delivery{
			ID: ask.Delivery.ID, Repository: t.repo.ID, Issue: t.number,
			Requester: ask.Requester, Command: name, Text: ask.Text, Config: t.config.Delivery,
		}
		d, _ := delivery.Step(asked, delivery.Facts{Now: time.Now()})
		d.Started(run.ID)
		c.saveDelivery(asked, &d)
	})
}

// undeliverable says why the issue cannot be delivered, or returns "".
func (t *task) undeliverable(ctx context.Context, name string) (string, error) {
	issue := t.subject.issue
	about := delivery.Issue{Number: issue.Number, Title: issue.Title, Closed: issue.State != "open", SubIssues: issue.SubIssues}
	if reason := delivery.Refusal(about, name, t.event.Text.Body); reason != "" {
		return reason, nil
	}
	needed := delivery.Dependencies(digest.Clean(issue.Body))
	if len(needed) > delivery.MaxDependencies {
		return fmt.Sprintf("the issue depends on more than %d others", delivery.MaxDependencies), nil
	}
	merged := make([]bool, len(needed))
	var reads errgroup.Group
	for i, number := range needed {
		reads.Go(func() (err error) { merged[i], err = t.delivered(ctx, number); return err })
	}
	_, agentErr := t.agentClient(ctx)
	if err := reads.Wait(); err != nil {
		return "", couldNot(topicThread, "the issue's dependencies could not be read", err)
	}
	if i := slices.Index(merged, false); i >= 0 {
		return fmt.Sprintf("the issue depends on #%d, which has no merged pull request", needed[i]), nil
	}
	if errors.Is(agentErr, errNoAgent) {
		return "a delivery has to push, and " + errNoAgent.Error(), nil
	} else if agentErr != nil {
		return "", couldNot(topicThread, "the agent App's installation could not be read", agentErr)
	}
	return "", nil
}

// delivered reports whether a number is an issue with a merged pull request, or
// such a pull request itself.
func (t *task) delivered(ctx context.Context, number int) (bool, error) {
	pull, err := t.client.PullRequest(ctx, t.repo.Repo, number)
	if !errors.Is(err, gh.ErrNotFound) {
		return pull.Merged, err
	}
	closers, err := t.client.PullRequestsClosing(ctx, t.repo.Repo, number)
	if errors.Is(err, gh.ErrNotFound) {
		return false, nil
	}
	return len(closers) > 0, err
}

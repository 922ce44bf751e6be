package handlers

import (
	"context"
	"errors"
	"fmt"

	"sallyport/internal/audit"
	"sallyport/internal/events"
	"sallyport/status"
)

// onStatus overwrites a status that someone else has posted in our name.
func (t *task) onStatus(ctx context.Context) error {
	name, ours := status.Ours(t.event.Name)
	if !ours {
		return t.conclude(ctx, func(c *change) { c.nudge(0, t.event.SHA) })
	}
	if self, err := t.isSelf(ctx, t.event.Sender); err != nil {
		return err
	} else if self {
		return t.dismiss(ctx)
	}
	_, _ = t.readConfig(ctx) // only for the mode: a forgery is overwritten even if it is unreadable
	return t.conclude(ctx, func(c *change) {
		key, outcome := c.statusKey(t.event.SHA, name), "it is left, since ours was restored on this commit once already"
		if c.quiet {
			outcome = "it is left"
		} else if overwrite, err := status.Forged(c.ctx, c.tx, key); c.ok(err) && overwrite {
			c.publish(key)
			outcome = "it is overwritten"
		}
		c.record(audit.Entry{Action: actionForged, Outcome: audit.Denied, Reason: fmt.Sprintf("%s posted %s on %s; %s", t.event.Sender.Login, name, t.event.SHA, outcome)})
	})
}

// onMergeQueue gives a merge queue's commit the verdicts of its pull requests.
func (t *task) onMergeQueue(ctx context.Context) error {
	if t.event.Kind == events.Dequeued {
		return t.conclude(ctx, func(c *change) { c.ok(status.Dequeue(c.ctx, c.tx, t.repo.ID, t.event.SHA)) })
	}
	_, _ = t.readConfig(ctx) // only for the mode
	var commit status.QueueCommit
	err := t.persist(ctx, func(ctx context.Context) (err error) { commit, err = t.readQueueCommit(ctx); return err })
	u, isUnsure := errors.AsType[*unsure](err)
	if err != nil && !isUnsure {
		return err
	}
	return t.conclude(ctx, func(c *change) {
		if isUnsure {
			c.record(audit.Entry{Action: actionQueued, Outcome: audit.Unknown, Reason: u.Error()})
			for _, name := range []status.Context{status.Trust, status.Review} {
				c.verdict(t.event.SHA, name, status.Verdict{State: status.Error, Description: sentence(u.Error())})
			}
			return
		}
		c.record(audit.Entry{Action: actionQueued, Outcome: audit.Noted, Reason: commit.SHA + " gets the verdicts of " + commit.HeadSHA})
		if !c.quiet {
			keys, err := status.Enqueue(c.ctx, c.tx, commit)
			c.ok(err)
			c.publish(keys...)
		}
	})
}

func (t *task) readQueueCommit(ctx context.Context) (status.QueueCommit, error) {
	if t.number == 0 {
		return status.QueueCommit{}, &unsure{what: "the queue's branch names no pull request", reason: "unknown branch name"}
	}
	s, err := t.readSubject(ctx, t.number, true)
	if err != nil {
		return status.QueueCommit{}, err
	}
	commit := status.QueueCommit{Repository: t.repo.ID, SHA: t.event.SHA, BaseSHA: t.event.BeforeSHA, Number: t.number, HeadSHA: s.headSHA}
	if known, err := status.Queued(ctx, t.DB, t.repo.ID, commit.BaseSHA); err != nil || known || commit.BaseSHA == s.baseSHA {
		return commit, err
	}
	// Merging this commit merges the entries ahead of it, so it cannot pass before we have heard of them.
	ahead, err := t.client.Compare(ctx, t.repo.Repo, s.baseRef, commit.BaseSHA)
	if err != nil {
		return commit, couldNot(topicThread, "the queue's base could not be read", err)
	}
	if ahead.AheadBy > 0 {
		return commit, &unsure{what: "the entries ahead of it in the queue are unknown", reason: "no webhook", tries: lagTries}
	}
	return commit, nil
}

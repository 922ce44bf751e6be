package handlers

import (
	"cmp"
	"context"
	"errors"

	"sallyport/gateway"
	"sallyport/internal/audit"
	"sallyport/internal/events"
	"sallyport/internal/repos"
	"sallyport/internal/store"
)

// workEvent acts on an event, after any on its thread that must come first.
func (h *Handlers) workEvent(ctx context.Context, job events.Work, _ int) error {
	mine, err := events.Waiting(ctx, h.DB, job.EventID)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	for rationed := false; ; {
		worked, err := h.workNext(ctx, mine, rationed)
		if err != nil && !rationed && worked.Stranger && worked.Sender != mine.Sender {
			rationed = true // that event has a job of its own
		} else if err != nil || worked.ID == mine.ID {
			return err
		}
	}
}

// workNext acts on mine or on an event before it, and returns which.
func (h *Handlers) workNext(ctx context.Context, mine events.Stored, rationed bool) (events.Stored, error) {
	next := mine
	if mine.Number != 0 { // the rest are about a commit, and can be taken in any order
		unlock, err := h.DB.Lock(ctx, threadLock(mine.Repository.ID, mine.Number))
		if err != nil {
			return mine, err
		}
		defer unlock()
		if next, err = events.Next(ctx, h.DB, mine, rationed); errors.Is(err, store.ErrNotFound) {
			return mine, nil // a later event's job got there first
		} else if err != nil {
			return mine, err
		}
	}
	repo, err := h.meet(ctx, next.Repository)
	if err != nil {
		return next, err
	}
	t, err := h.newTask(ctx, repo, next.Number)
	if err != nil {
		return next, err
	}
	t.event = &next
	return next, t.act(ctx)
}

// meet stores a repository that an event names, with its installation as a
// company of the gateway, and returns it as it now is.
func (h *Handlers) meet(ctx context.Context, repo repos.Repository) (repos.Repository, error) {
	known, err := repos.Get(ctx, h.DB, repo.ID)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return known, err
	}
	if repo.DefaultBranch = cmp.Or(repo.DefaultBranch, known.DefaultBranch); repo == known {
		return known, nil
	}
	// An event that has waited may name an installation that is gone, or a name
	// that is now another repository's.
	newest, err := events.Newest(ctx, h.DB, repo.ID)
	if err != nil {
		return known, err
	}
	if newest.Repository.Installation != 0 {
		newest.Repository.DefaultBranch = cmp.Or(newest.Repository.DefaultBranch, repo.DefaultBranch)
		repo = newest.Repository
	}
	return repo, h.DB.Write(ctx, func(ctx context.Context, tx *store.Tx) error {
		return errors.Join(repos.Save(ctx, tx, repo), gateway.EnsureCompany(ctx, tx, repo.CompanyID(), repo.Owner))
	})
}

func (t *task) act(ctx context.Context) error {
	err := t.persist(ctx, t.step)
	if errors.Is(err, errCrowdedOut) { // a comment for each would spend what the share protects
		return t.conclude(ctx, func(c *change) {
			c.record(audit.Entry{Action: actionUnsure, Outcome: audit.Unknown, Reason: err.Error()})
		})
	}
	if u, ok := errors.AsType[*unsure](err); ok {
		return t.conclude(ctx, func(c *change) {
			c.report(u)
			// Until the sender is known to be a writer, a stranger may have asked,
			// and a stranger must not be able to mark a pull request.
			if t.event.Kind == events.HeadOffered || t.asker != nil {
				c.distrust(u)
			}
		})
	}
	return err
}

func (t *task) step(ctx context.Context) error {
	switch t.event.Kind {
	case events.Said:
		return t.onText(ctx)
	case events.Reviewed:
		return t.onReview(ctx)
	case events.HeadOffered:
		return t.onHead(ctx)
	case events.ThreadEdited:
		return t.onEdit(ctx)
	case events.Closed:
		return t.onClose(ctx)
	case events.Checked:
		return t.conclude(ctx, func(c *change) { c.nudge(t.number, t.event.SHA) })
	case events.Labeled:
		return t.onLabel(ctx)
	case events.StatusPosted:
		return t.onStatus(ctx)
	case events.WorkflowEnded:
		return t.onWorkflowEnd(ctx)
	case events.Enqueued, events.Dequeued:
		return t.onMergeQueue(ctx)
	default: // meet has stored the repository's new name
		return t.dismiss(ctx)
	}
}

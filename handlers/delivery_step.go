package handlers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"sallyport/internal/audit"
	"sallyport/internal/delivery"
	"sallyport/internal/jobs"
	"sallyport/internal/review"
	"sallyport/internal/runs"
	"sallyport/internal/store"
	"sallyport/status"
	"sallyport/trust"
)

// blindRetries take a quarter of a minute. After them a delivery that cannot
// see its evidence says so, and goes on trying.
const blindRetries = 4

// deliverJob moves a delivery as far as the facts allow. It can be added at any
// time, any number of times.
type deliverJob struct {
	ID   string    `json:"id"`
	Wake time.Time `json:"wake,omitzero"` // the moment that it is to act on, if it has one
}

func (deliverJob) Kind() string { return "deliver" }

func (h *Handlers) deliver(ctx context.Context, job deliverJob, failures int) error {
	unlock, err := h.DB.Lock(ctx, "delivery/"+job.ID)
	if err != nil {
		return err
	}
	defer unlock()
	// Jobs are started by the database's clock, and deadlines are judged by ours.
	early := time.Now().Before(job.Wake)
	for {
		if err := h.stepDelivery(ctx, job.ID, failures); err == nil && early {
			return jobs.Later{At: job.Wake}
		} else if !errors.Is(err, delivery.ErrChanged) {
			return err
		}
	}
}

func (h *Handlers) stepDelivery(ctx context.Context, id string, failures int) error {
	stored, err := delivery.Get(ctx, h.DB, id)
	if err != nil || stored.Closed {
		return err
	}
	t, err := h.taskOn(ctx, stored.Repository, stored.Thread())
	if err != nil {
		return err
	}
	d := *stored
	run, err := t.phaseRun(ctx, &d)
	if err != nil {
		return err
	}
	facts, readErr := t.gather(ctx, &d, run)
	if readErr != nil && failures < blindRetries {
		return readErr
	}
	var action delivery.Action
	if u, blind := errors.AsType[*unsure](readErr); blind && d.Reviewed(facts.Run) {
		d.History = slices.Clone(d.History)
		d.Enter(delivery.NeedsHuman, u.Error(), facts.Now)
	} else if blind || readErr == nil {
		d, action = delivery.Step(d, facts)
	}
	if readErr != nil {
		action.WakeAt = time.Time{} // this job fails, and so comes again itself
	}
	if action == (delivery.Action{}) && reflect.DeepEqual(d, *stored) {
		return readErr
	}
	ask, err := t.phaseAsk(ctx, &d, action.Start, run)
	if err != nil {
		return err
	}
	return errors.Join(readErr, t.conclude(ctx, func(c *change) {
		if action.Start != "" {
			// It is gated, pinned and frozen when its turn comes, like any run that waits.
			next := c.newRun(ask, d.Thread(), d.PullRequest != 0)
			c.number = next.Number
			c.save(next, "the delivery is "+string(d.Phase))
			c.add(advanceJob{d.Repository, next.Number})
			d.Started(next.ID)
		}
		if action.WakeAt.After(facts.Now) {
			c.addAt(action.WakeAt, deliverJob{d.ID, action.WakeAt})
		} else if !action.WakeAt.IsZero() {
			c.add(deliverJob{ID: d.ID})
		}
		c.saveDelivery(*stored, &d)
	}))
}

// phaseRun returns the run that the delivery goes by, or nil. A later review of
// the same commit takes the place of the delivery's own, whoever asked for it.
func (t *task) phaseRun(ctx context.Context, d *delivery.Delivery) (run *runs.Run, err error) {
	if d.RunID != "" {
		run, err = runs.Get(ctx, t.DB, d.RunID)
	}
	if run == nil || !run.Role.Reviews() || runFacts(run).Active {
		return run, err
	}
	later, err := runs.After(ctx, t.DB, run)
	for _, other := range later {
		if other.Tally != nil && other.HeadSHA == d.HeadSHA && other.BaseRef == d.BaseRef {
			run, d.RunID = other, other.ID
		}
	}
	return run, err
}

// phaseAsk words the request of a phase's run. last is the run before it.
func (t *task) phaseAsk(ctx context.Context, d *delivery.Delivery, role trust.Role, last *runs.Run) (runs.Ask, error) {
	ask := runs.Ask{Role: role, Command: d.Command, Requester: d.Requester, Text: d.Text, Delivery: &runs.Phase{ID: d.ID, Issue: d.Issue, Round: d.Round}}
	switch {
	case role == trust.Reviewer:
		ask.Text = "Review this pull request against the issue that it delivers."
	case role == trust.Implementer && d.Phase == delivery.Correcting:
		ask.Text = fmt.Sprintf("Correct this pull request (round %d of %d): %s\n\nFix each blocking finding, or list it under `dismissed` in your report with the reason. If the branch conflicts with its base, merge the base.",
			d.Round, d.Config.MaxRounds, d.Reason)
		// The review is in the digest too, unless GitHub has yet to take it.
		if report, err := t.report(ctx, last); err == nil {
			ask.Text += "\n\n" + strings.Join(review.Render(review.Input{Report: report, Tally: last.Tally, Commit: last.HeadSHA, RunURL: t.runURL(last.ID)}).Bodies, "\n\n")
		} else if !errors.Is(err, store.ErrNotFound) {
			return ask, err
		}
	}
	return ask, nil
}

// saveDelivery stores a delivery, and makes its status, labels and runs agree with it.
func (c *change) saveDelivery(before delivery.Delivery, d *delivery.Delivery) {
	if !c.ok(delivery.Save(c.ctx, c.tx, d)) {
		return
	}
	if d.Summary() != before.Summary() || d.HeadSHA != before.HeadSHA || !slices.Equal(d.Labels(), before.Labels()) {
		outcome := map[delivery.Phase]audit.Outcome{delivery.Ready: audit.Allowed, delivery.NeedsHuman: audit.Pending}[d.Phase]
		c.record(audit.Entry{RunID: d.RunID, Action: actionDelivery, Outcome: cmp.Or(outcome, audit.Noted), Reason: d.Summary()})
		c.add(mirrorJob{d.ID})
	}
	if d.Closed && d.RunID != "" {
		if run := c.run(d.RunID); run != nil && !run.State.Ended() {
			c.cancel([]*runs.Run{run}, "its delivery has ended")
		}
	}
	if d.PullRequest == 0 {
		return
	}
	if before.HeadSHA != d.HeadSHA && !before.Phase.AtRest() {
		c.verdict(before.HeadSHA, status.Delivery, status.Verdict{Number: d.PullRequest, State: status.Error, Description: "A later commit has taken this one's place"})
	}
	c.verdict(d.HeadSHA, status.Delivery, status.Verdict{Number: d.PullRequest, State: deliveryState(d), Description: sentence(d.Summary()), RunID: d.RunID})
}

func deliveryState(d *delivery.Delivery) status.State {
	switch {
	case d.Phase == delivery.Ready && (!d.Paused || d.Closed):
		return status.Success
	case d.Phase == delivery.NeedsHuman || d.Phase == delivery.Cancelled:
		return status.Failure
	}
	return status.Pending
}

package handlers

import (
	"context"
	"strings"

	"sallyport/internal/audit"
	"sallyport/internal/delivery"
	"sallyport/trust"
)

// nudge has the deliveries on a thread, or with number 0 on a commit, look again.
func (c *change) nudge(number int, sha string) {
	open, err := delivery.Open(c.ctx, c.tx, c.repo.ID, number, sha)
	c.ok(err)
	for _, d := range open {
		c.add(deliverJob{ID: d.ID})
	}
}

// steer applies a writer's word to the thread's delivery, and reports whether it has one.
func (c *change) steer(apply func(*delivery.Delivery)) bool {
	open, err := delivery.Open(c.ctx, c.tx, c.repo.ID, c.number, "")
	c.ok(err)
	for _, d := range open {
		before := *d
		apply(d)
		c.saveDelivery(before, d)
		c.add(deliverJob{ID: d.ID})
	}
	return len(open) > 0
}

// joinDelivery answers a second command. It starts nothing new, but has a
// delivery that waits for a person try again.
func (c *change) joinDelivery() {
	c.steer(func(d *delivery.Delivery) {
		switch {
		case d.Paused:
			c.say("This delivery is paused. `/sallyport resume` continues it.")
		case d.Phase == delivery.NeedsHuman:
			d.Again = true
		default:
			c.say("This issue's [delivery](" + c.threadURL(d.Repository, d.Issue) + ") is already " + string(d.Phase) + ".")
		}
	})
	c.acknowledge()
}

// setPaused reports whether the thread has a delivery. A phase that is under
// way when it pauses runs to its end.
func (c *change) setPaused(paused bool) bool {
	found := c.steer(func(d *delivery.Delivery) {
		d.Paused, d.Again = paused, d.Again || !paused && d.Phase == delivery.NeedsHuman
	})
	if found {
		c.acknowledge()
	}
	return found
}

// asWriter calls then if the event's sender is a writer, and otherwise if not.
func (t *task) asWriter(ctx context.Context, then, otherwise func(*change)) error {
	if _, err := t.ration(ctx); err != nil {
		return err
	}
	switch sender := t.triggerer(ctx); sender.Access {
	case trust.Granted:
		return t.conclude(ctx, func(c *change) { c.gate(actionTriggerer, "", sender); then(c) })
	case trust.Denied:
		return t.conclude(ctx, otherwise)
	default:
		return unknownAccess(topicTriggerer, sender)
	}
}

// onReview has a delivery verify again when a writer's review does not approve.
func (t *task) onReview(ctx context.Context) error {
	if open, err := delivery.Open(ctx, t.DB, t.repo.ID, t.number, ""); err != nil {
		return err
	} else if len(open) == 0 {
		return t.dismiss(ctx)
	}
	return t.asWriter(ctx, func(c *change) { c.steer(func(d *delivery.Delivery) { d.Again = true }) }, func(*change) {})
}

// onLabel lets a writer pause with the label. Any other change to our labels is undone.
func (t *task) onLabel(ctx context.Context) error {
	if self, err := t.isSelf(ctx, t.event.Sender); err != nil {
		return err
	} else if self {
		return t.dismiss(ctx)
	}
	undo := func(c *change) {
		open, err := delivery.Open(c.ctx, c.tx, t.repo.ID, t.number, "")
		c.ok(err)
		for _, d := range open {
			c.record(audit.Entry{Action: actionLabel, Outcome: audit.Denied, Reason: "the label " + t.event.Name + " only mirrors the delivery, and is put back as it was"})
			c.add(mirrorJob{d.ID})
		}
	}
	if !strings.EqualFold(t.event.Name, delivery.LabelPaused) {
		return t.conclude(ctx, undo)
	}
	return t.asWriter(ctx, func(c *change) { c.setPaused(!t.event.Removed) }, undo)
}

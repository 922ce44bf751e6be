// Package handlers acts on GitHub's events: it fetches facts, asks package
// trust, and carries out the answer.
//
// Every step ends in one transaction that holds its decision, the audit record
// of it, and jobs for whatever must then be done on GitHub. A step can
// therefore be killed and repeated at any point.
package handlers

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"

	"sallyport/config"
	"sallyport/gateway"
	"sallyport/internal/audit"
	"sallyport/internal/events"
	"sallyport/internal/gh"
	"sallyport/internal/jobs"
	"sallyport/internal/runs"
	"sallyport/internal/store"
	"sallyport/status"
	"sallyport/trust"
)

// The decisions that this package records.
const (
	actionTriggerer audit.Action = "gate.triggerer"
	actionAuthor    audit.Action = "gate.author"
	actionDigest    audit.Action = "gate.digest"
	actionUnsure    audit.Action = "gate.unsure"
	actionRefused   audit.Action = "command.refused"
	actionRun       audit.Action = "run.state"
	actionDispatch  audit.Action = "run.dispatch"
	actionLanded    audit.Action = "run.landed"
	actionUnposted  audit.Action = "comment.abandoned"
	actionTally     audit.Action = "review.tally"
	actionWaived    audit.Action = "review.waived"
	actionExempt    audit.Action = "review.exempt"
	actionVouch     audit.Action = "vouch.given"
	actionUnvouch   audit.Action = "vouch.ended"
	actionForged    audit.Action = "status.forged"
	actionUnshown   audit.Action = "status.abandoned"
	actionQueued    audit.Action = "status.merge_queue"
	actionDelivery  audit.Action = "delivery.state"
	actionLabel     audit.Action = "delivery.label"
	actionRedeliver audit.Action = "webhook.redelivery"
)

// ourselves is the actor of a decision that nobody asked for.
const ourselves = "sallyport"

// Options are the parts that the handlers work with.
type Options struct {
	DB         *store.DB
	Queue      *jobs.Queue
	Settings   config.GitHub
	PublicURL  string
	Gatekeeper *gh.App
	Agent      *gh.App // nil if there is none
	Tokens     runs.Tokens
	Gateway    *gateway.Gateway
}

// Handlers holds the webhook endpoint and the workers of its jobs.
type Handlers struct {
	Options
	inbox     *events.Inbox
	statuses  status.Publisher
	strangers *shares
	self      atomic.Pointer[trust.Allowlist] // the gatekeeper's bot, once it is known
}

// New registers the workers with o.Queue.
func New(o Options) *Handlers {
	h := &Handlers{
		Options:   o,
		inbox:     events.NewInbox(o.DB, o.Queue),
		statuses:  status.Publisher{DB: o.DB, Gatekeeper: o.Gatekeeper},
		strangers: newShares(),
	}
	handle(h, h.workEvent)
	handle(h, h.recheck)
	handle(h, h.advance)
	handle(h, h.dispatch)
	handle(h, h.react)
	handle(h, h.settle)
	handle(h, h.stopWorkflow)
	handle(h, h.send)
	handle(h, h.announce)
	handle(h, h.deliver)
	handle(h, h.mirror)
	handle(h, h.recoverDeliveries)
	handle(h, h.publish)
	handle(h, func(ctx context.Context, job runs.Revoke, _ int) error { return h.Tokens.RevokeAll(ctx, job.RunID) })
	o.Queue.Every(recoveryInterval, recoveryJob{})
	return h
}

// handle registers a worker that steps aside for a rate limit, so that a
// throttled installation holds no worker that another could use.
func handle[T river.JobArgs](h *Handlers, work func(ctx context.Context, job T, failures int) error) {
	jobs.Handle(h.Queue, func(ctx context.Context, job T, failures int) error {
		err := work(ctx, job, failures)
		if throttled, ok := errors.AsType[*gh.ThrottledError](err); ok {
			return jobs.Later{At: throttled.Until}
		}
		return err
	})
}

// publishJob makes GitHub show a stored verdict.
type publishJob struct{ status.Key }

func (publishJob) Kind() string { return "publish_status" }

func (h *Handlers) publish(ctx context.Context, job publishJob, failures int) error {
	err := h.statuses.Publish(ctx, job.Key)
	// An unknown commit may yet arrive, but not after a quarter of an hour.
	if !gh.Permanent(err) || failures < 10 {
		return err
	}
	reason := fmt.Sprintf("GitHub would not take %s on %s (%s)", job.Context, job.SHA, gh.Reason(err))
	t, err := h.taskOn(ctx, job.Repository, 0)
	if err != nil {
		return err
	}
	return t.write(ctx, func(c *change) { c.record(audit.Entry{Action: actionUnshown, Outcome: audit.Failed, Reason: reason}) })
}

// worthRetrying reports whether a job that has failed so often should try
// again, instead of giving up with a reason.
func worthRetrying(err error, failures, most int) bool {
	_, throttled := errors.AsType[*gh.ThrottledError](err)
	return throttled || errors.Is(err, context.Canceled) || !gh.Permanent(err) && failures < most
}

// isSelf reports whether the account is the gatekeeper's own.
func (h *Handlers) isSelf(ctx context.Context, who trust.Account) (bool, error) {
	identity, err := h.Gatekeeper.Identity(ctx)
	if err != nil {
		return false, err
	}
	self := trust.Allowlist{identity.Login}
	h.self.Store(&self)
	return self.Has(who), nil
}

func threadLock(repository int64, number int) string {
	return fmt.Sprintf("thread/%d/%d", repository, number)
}

func (h *Handlers) runURL(id string) string { return h.PublicURL + "/runs/" + id }

func (h *Handlers) threadURL(repository int64, number int) string {
	return fmt.Sprintf("%s/threads/%d/%d", h.PublicURL, repository, number)
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

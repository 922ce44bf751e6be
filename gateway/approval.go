package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"sallyport/gateway/policy"
	"sallyport/internal/secret"
	"sallyport/internal/store"
)

const maxReasonBytes = 1000

// Approve checks a request again, runs its call and returns it in its final
// state: a call that failed is no error here. Approving twice is harmless. The
// caller must have made sure that by is a person who may.
func (g *Gateway) Approve(ctx context.Context, companyID, id, by string) (Request, error) {
	r, err := g.resolve(ctx, companyID, id, func(ctx context.Context, tx *store.Tx, r *requestRecord) error {
		if ok, err := g.recheck(ctx, tx, r); ok == nil {
			return err
		}
		r.ApprovedAt, r.ResolvedBy = store.Now().Time, by
		if err := g.move(ctx, tx, r, by, Approved, ActionApproved, "It was approved."); err != nil {
			return err
		}
		return countApproval(ctx, tx, by, r)
	})
	if err == nil && r.Status != Pending && !r.Status.Final() {
		if err = g.settle(ctx, companyID, id); err == nil {
			r, err = readRequest(context.WithoutCancel(ctx), g.db, companyID, id)
		}
	}
	switch {
	case err != nil:
		return Request{}, err
	case r.Status == Rejected, r.Status == Expired, r.Status == Cancelled:
		return Request{}, r.refusal()
	}
	return g.shown(context.WithoutCancel(ctx), g.db, r)
}

// Deny declines a request. The agent is told the reason. Denying twice is harmless.
func (g *Gateway) Deny(ctx context.Context, companyID, id, by, reason string) (Request, error) {
	r, err := g.resolve(ctx, companyID, id, func(ctx context.Context, tx *store.Tx, r *requestRecord) error {
		text := "It was declined."
		if reason = personsReason(reason); reason != "" {
			text = "It was declined: " + reason
		}
		r.ResolvedBy = by
		return g.move(ctx, tx, r, by, Rejected, ActionDeclined, text)
	})
	if err != nil {
		return Request{}, err
	}
	if r.Status != Rejected {
		return Request{}, r.about(refusal(http.StatusConflict, ActionNotPending, "request %s can no longer be declined: it is %s", r.ID, r.Status))
	}
	return g.shown(ctx, g.db, r)
}

func personsReason(text string) string {
	return shorten(secret.Redact(store.Text(strings.TrimSpace(text))), maxReasonBytes)
}

// resolve applies answer to a request if it is still pending, and returns the request.
func (g *Gateway) resolve(ctx context.Context, companyID, id string, answer func(context.Context, *store.Tx, *requestRecord) error) (r *requestRecord, err error) {
	err = g.db.Write(ctx, func(ctx context.Context, tx *store.Tx) (err error) {
		if r, err = readRequest(ctx, tx, companyID, id); err != nil || r.Status != Pending {
			return err
		}
		return answer(ctx, tx, r)
	})
	return r, err
}

// clearance is what recheck found that a request may do.
type clearance struct {
	target    *target
	arguments json.RawMessage
}

// recheck asks again everything that admitted a request. If something no longer
// holds it ends the request, and returns no clearance.
func (g *Gateway) recheck(ctx context.Context, tx *store.Tx, r *requestRecord) (*clearance, error) {
	if ended, err := g.lapse(ctx, tx, r); ended || err != nil {
		return nil, err
	}
	cancel := func(code ReasonCode, reason string) (*clearance, error) {
		return nil, g.move(ctx, tx, r, gatewayActor, Cancelled, code, reason)
	}
	arguments, err := g.readSealed(ctx, tx, "arguments", r.ID)
	if errors.Is(err, errSealed) {
		return cancel(SecretKeyChanged, "Its stored arguments cannot be decrypted.")
	} else if err != nil {
		return nil, err
	}
	if hash, _ := canonicalHash(arguments); hash != r.ArgumentsHash {
		return cancel(ArgumentsMismatch, "Its stored arguments do not have the hash that was asked for.")
	}
	s, err := g.currentIn(ctx, tx, r.CompanyID)
	if err != nil {
		return nil, err
	}
	d := s.rules.Decide(policy.Call{Actor: r.actor(), Tool: r.Tool, Arguments: arguments, ArgumentsHash: r.ArgumentsHash, Now: time.Now()})
	switch {
	case !r.isFor(d.Tool):
		return cancel(TargetChanged, toolHasChanged)
	case d.Verdict == policy.Deny, r.Automatic && d.Verdict != policy.Allow:
		r.PolicyIDs = d.PolicyIDs
		return cancel(d.Reason, d.Explanation)
	}
	return &clearance{s.targets[d.Tool.ID], arguments}, nil
}

const toolHasChanged = "The tool has changed since the request was made."

func (r *requestRecord) isFor(t *policy.Tool) bool {
	return t != nil && t.ID == r.CatalogEntryID && t.Revision == r.Revision
}

// lapse ends a request that is out of time, or has nobody left to run for. A
// session that has merely expired does not end it: a person may take longer
// than a token lasts, and another session of that run can collect the result.
func (g *Gateway) lapse(ctx context.Context, tx *store.Tx, r *requestRecord) (ended bool, err error) {
	if r.overdue(time.Now()) {
		return true, g.move(ctx, tx, r, gatewayActor, Expired, ActionExpired, "It was not approved in time.")
	}
	present, err := g.callerPresent(ctx, tx, r.Caller)
	switch {
	case present || err != nil:
		return false, err
	case r.isRun():
		return true, g.move(ctx, tx, r, gatewayActor, Cancelled, RunInactive, "Its run has ended.")
	}
	return true, g.move(ctx, tx, r, gatewayActor, Cancelled, SessionRevoked, "The session was revoked.")
}

func (g *Gateway) callerPresent(ctx context.Context, q store.Querier, c Caller) (bool, error) {
	if c.isRun() {
		if g.runs == nil {
			return false, nil
		}
		if active, err := g.runs.Active(ctx, q, c.RunID); !errors.Is(err, store.ErrNotFound) {
			return active, err
		}
		return false, nil
	}
	p, err := readSession(ctx, q, "id", c.SessionID)
	if errors.Is(err, store.ErrNotFound) {
		return false, nil
	}
	return err == nil && p.RevokedAt.IsZero(), err
}

func requestLock(id string) string { return "gateway request " + id }

// settle brings an approved request to its end. ctx bounds only the wait for
// another executor: a call that has begun is seen through.
//
// The commit that makes it Executing is what lets a call run only once. The lock
// is held from before that commit until after the outcome's, and dies with its
// process; so whoever gets it and finds Executing knows that the executor is gone.
func (g *Gateway) settle(ctx context.Context, companyID, id string) error {
	unlock, err := g.db.Lock(ctx, requestLock(id))
	if err != nil {
		return err
	}
	defer unlock()
	ctx = context.WithoutCancel(ctx)

	var r *requestRecord
	var cleared *clearance
	err = g.db.Write(ctx, func(ctx context.Context, tx *store.Tx) (err error) {
		if r, err = readRequest(ctx, tx, companyID, id); err != nil {
			return err
		}
		switch {
		case r.Status == Executing:
			return g.finish(ctx, tx, r, outcome{Code: OutcomeUnknown, Message: "the gateway stopped during the call, which may or may not have taken effect; it will not be run again"})
		case r.Status != Approved || g.stopping(): // then it is left for another gateway
			return nil
		}
		if cleared, err = g.recheck(ctx, tx, r); cleared == nil {
			return err
		}
		return g.move(ctx, tx, r, "", Executing, r.Code, "The call is running.")
	})
	if err != nil || cleared == nil {
		return err
	}
	ctx, span := g.telemetry.tracer.Start(ctx, "execute approved tool call")
	defer span.End()
	out := g.send(ctx, cleared.target, r.Caller, ToolCall{Arguments: cleared.arguments, TimeoutMs: r.TimeoutMs})
	return g.db.Write(ctx, func(ctx context.Context, tx *store.Tx) error { return g.finish(ctx, tx, r, out) })
}

func (g *Gateway) finish(ctx context.Context, tx *store.Tx, r *requestRecord, out outcome) error {
	stored, err := encode(out)
	if err != nil {
		return fmt.Errorf("encoding the outcome of request %s: %w", r.ID, err)
	}
	if _, err := tx.ExecContext(ctx, `UPDATE gateway_requests SET result = $1 WHERE id = $2`, g.seal(stored, "result "+r.ID), r.ID); err != nil {
		return fmt.Errorf("storing the outcome of request %s: %w", r.ID, err)
	}
	end := endings[out.Code]
	return g.move(ctx, tx, r, "", end.status, out.Code, end.reason)
}

// about marks an answer as being about this request.
func (r *requestRecord) about(e *Error) *Error {
	e.InvocationID, e.ArgumentsHash = r.InvocationID, r.ArgumentsHash
	if !r.Automatic {
		e.ActionRequestID = r.ID
	}
	return e
}

// refusal is the answer for a request whose call has not run to an end.
func (r *requestRecord) refusal() *Error {
	const repeat = "Repeat the same call, with the same arguments, to get the answer to request %s."
	e := refusal(http.StatusConflict, r.Code, "request %s is %s, and nothing was sent. %s", r.ID, r.Status, r.Reason)
	switch r.Status {
	case Pending:
		e.Code, e.Message = ApprovalRequired, "This call requires human approval before execution"
		e.Instructions = fmt.Sprintf(repeat, r.ID) + " It runs once, when a person approves it."
	case Approved, Executing:
		e.Code, e.Message, e.Instructions = ActionInProgress, "This call is running", fmt.Sprintf(repeat, r.ID)
	}
	return r.about(e)
}

package gateway

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/http"
	"time"

	"sallyport/gateway/policy"
	"sallyport/internal/audit"
	"sallyport/internal/secret"
	"sallyport/internal/store"
)

// admission is one call on its way through the gates. Once it is on record, it
// is refused, or has a request, or else may be sent.
type admission struct {
	id   string
	who  *principal
	call ToolCall
	hash string
	plan RedactionPlan

	snapshot *snapshot
	decision policy.Decision

	refused *Error
	request *requestRecord
	entry   audit.Entry

	// A call that makes or ends a request calls out to Runs, which could fail the
	// others in its batch. It gets a transaction to itself.
	wantsAlone, alone bool
}

var errNotAlone = errors.New("the call needs its own transaction")

// admit decides a call, and returns once the decision is durable.
//
// It decides from memory, and the transaction that records the decision checks
// that the memory was current. No change commits in between, so a block or a
// revocation binds every call that is recorded after it, on any replica.
func (g *Gateway) admit(ctx context.Context, who *principal, call ToolCall) (*admission, error) {
	a := &admission{id: store.NewID(), who: who, call: call}
	a.call.Arguments, a.hash, a.refused = checkArguments(call.Arguments)
	_, a.plan = redact(a.call.Arguments)
	if s, ok := g.snapshots.Get(who.CompanyID); ok {
		a.decide(s)
	}
	err := g.admissions.Add(ctx, a)
	if err == nil && a.wantsAlone {
		a.alone = true
		err = g.db.Write(ctx, func(ctx context.Context, tx *store.Tx) error { return g.admitAll(ctx, tx, []*admission{a}) })
	}
	if err != nil {
		return nil, err
	}
	g.telemetry.calls.WithLabelValues(string(a.entry.Outcome), a.entry.Reason).Inc()
	if a.refused != nil {
		refused := *a.refused
		refused.InvocationID, a.refused = a.id, &refused
	}
	return a, nil
}

func (a *admission) decide(s *snapshot) {
	a.snapshot = s
	a.decision = s.rules.Decide(policy.Call{Actor: a.who.actor(), Tool: a.call.Tool, Arguments: a.call.Arguments, ArgumentsHash: a.hash, Now: time.Now()})
}

func (g *Gateway) admitAll(ctx context.Context, tx *store.Tx, batch []*admission) error {
	current, ended := map[string]*snapshot{}, map[Caller]*Error{}
	entries := make([]audit.Entry, 0, len(batch))
	for _, a := range batch {
		s := current[a.who.CompanyID]
		if s == nil {
			var err error
			if s, err = g.currentIn(ctx, tx, a.who.CompanyID); err != nil {
				return err
			}
			current[a.who.CompanyID] = s
		}
		if a.snapshot != s {
			a.decide(s)
		}
		if _, confirmed := ended[a.who.Caller]; !confirmed {
			var err error
			if ended[a.who.Caller], err = g.confirm(ctx, tx, a.who, s); err != nil {
				return err
			}
		}
		a.refused = cmp.Or(ended[a.who.Caller], a.refused)
		switch err := g.admitOne(ctx, tx, a); {
		case errors.Is(err, errNotAlone):
			a.wantsAlone = true
		case err != nil:
			return err
		default:
			entries = append(entries, a.entry)
		}
	}
	return audit.Append(ctx, tx, entries...)
}

// admitOne applies what only the database knows: earlier requests and rate
// limits. If it returns errNotAlone, it has changed nothing.
func (g *Gateway) admitOne(ctx context.Context, tx *store.Tx, a *admission) (err error) {
	if a.refused != nil {
		return a.refuse(a.refused)
	}
	d := a.decision
	if d.Tool != nil && (d.Verdict != policy.Allow || d.Tool.Risk != policy.Read || a.call.IdempotencyKey != "" || a.call.ActionRequestID != "") {
		if answered, err := g.answerFromRequest(ctx, tx, a); answered || err != nil {
			return err
		}
	}
	if d.Verdict == policy.Deny {
		return a.refuse(decisionRefusal(d))
	}
	if d.Verdict == policy.RequireApproval {
		if !a.alone {
			return errNotAlone
		}
		if refused, err := checkPending(ctx, tx, a.who.Caller); err != nil {
			return err
		} else if refused != nil {
			return a.refuse(refused)
		}
	}
	if refused, err := a.spendLimits(ctx, tx); err != nil {
		return err
	} else if refused != nil {
		return a.refuse(refused)
	}
	outcome := audit.Allowed
	if d.Verdict == policy.RequireApproval {
		outcome = audit.Pending
	}
	if d.Verdict == policy.RequireApproval || a.call.IdempotencyKey != "" {
		a.request = a.newRequest(store.Now())
		err = g.insertRequest(ctx, tx, a.request, a.callKey(), a.call.Arguments)
	}
	a.entry = a.record(ActionCall, outcome, d.Reason)
	return err
}

func (a *admission) spendLimits(ctx context.Context, tx *store.Tx) (*Error, error) {
	now := time.Now()
	room, err := findRoom(ctx, tx, a.decision.Limits, now)
	if err != nil {
		return nil, err
	}
	if room.full == nil {
		return nil, room.take(ctx, tx, now)
	}
	a.decision = a.decision.Exhausted(*room.full)
	refused := decisionRefusal(a.decision)
	refused.RetryAfterSeconds = int(math.Ceil(room.freeAt.Sub(now).Seconds()))
	return refused, nil
}

func (a *admission) refuse(e *Error) error {
	if a.decision.Verdict != policy.RateLimited {
		a.decision.Verdict = policy.Deny
	}
	a.refused, a.entry = e, a.record(ActionCall, audit.Denied, e.Code)
	return nil
}

func decisionRefusal(d policy.Decision) *Error {
	status := http.StatusForbidden
	switch d.Reason {
	case policy.ToolNotFound:
		status = http.StatusNotFound
	case policy.ToolAmbiguous:
		status = http.StatusUnprocessableEntity
	case policy.DenyRateLimit:
		status = http.StatusTooManyRequests
	}
	return &Error{Status: status, Code: d.Reason, Message: d.Explanation}
}

func (a *admission) record(action audit.Action, outcome audit.Outcome, code ReasonCode) audit.Entry {
	d := a.decision
	details := CallDetails{Decision: d.Verdict, InvocationID: a.id, ProfileIDs: d.ProfileIDs, PolicyIDs: d.PolicyIDs, ArgumentsHash: a.hash, Redaction: a.plan}
	if a.request != nil {
		details.ActionRequestID = a.request.ID
	}
	if d.Tool == nil {
		return callRecord(a.who.Caller, shorten(secret.Redact(a.call.Tool), maxNameBytes), action, outcome, code, details)
	}
	details.CatalogEntryID, details.ToolName, details.Risk = d.Tool.ID, d.Tool.ToolName, d.Tool.Risk
	return callRecord(a.who.Caller, d.Tool.Name, action, outcome, code, details)
}

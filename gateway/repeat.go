package gateway

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"sallyport/gateway/policy"
	"sallyport/internal/audit"
	"sallyport/internal/store"
)

const (
	// replayWindow outlasts any run. It ends at all so that the holder of a
	// long-lived token is not given last month's result for today's call.
	replayWindow = 24 * time.Hour
	// maxPending keeps one agent from burying a thread in questions.
	maxPending = 100
)

// callKey is equal for the calls of one scope that count as repeats of each other.
func (a *admission) callKey() string {
	if a.call.IdempotencyKey != "" {
		return keyOf("key", a.call.IdempotencyKey)
	}
	return keyOf("call", a.decision.Tool.ID, a.hash)
}

func (a *admission) newRequest(now store.Time) *requestRecord {
	d := a.decision
	r := &requestRecord{
		ID: store.NewID(), Caller: a.who.Caller, Tool: d.Tool.Name, CatalogEntryID: d.Tool.ID, Risk: d.Tool.Risk, Status: Pending,
		ArgumentsHash: a.hash, Redaction: a.plan, PolicyIDs: d.PolicyIDs, Code: d.Reason, Reason: d.Explanation,
		CreatedAt: now.Time, ExpiresAt: now.Add(defaultExpirySeconds * time.Second),
		InvocationID: a.id, ToolName: d.Tool.ToolName, Revision: d.Tool.Revision, TimeoutMs: a.call.TimeoutMs,
	}
	if d.Verdict == policy.Allow {
		r.Automatic, r.Status, r.deliveredAt = true, Approved, now
	} else if d.Deciding != nil {
		r.AskedAtPriority, r.ExpiresAt = &d.Deciding.Priority, now.Add(time.Duration(d.Deciding.Config.ExpirySeconds)*time.Second)
	}
	return r
}

func checkPending(ctx context.Context, tx *store.Tx, c Caller) (*Error, error) {
	n, err := store.One(ctx, tx, store.Value[int], `SELECT COUNT(*) FROM gateway_requests WHERE scope = $1 AND status = $2`, c.scope(), Pending)
	if err != nil || n < maxPending {
		return nil, err
	}
	return refusal(http.StatusTooManyRequests, TooManyRequests, "%d calls of this run or session already wait for approval", n), nil
}

// answerFromRequest reports whether the call is settled by an earlier request.
func (g *Gateway) answerFromRequest(ctx context.Context, tx *store.Tx, a *admission) (bool, error) {
	r, refused, err := a.earlierRequest(ctx, tx)
	if refused != nil {
		return true, a.refuse(refused)
	}
	if r == nil {
		return false, err
	}
	now := store.Now()
	if r.Status == Pending {
		if err := g.closeIfMoot(ctx, tx, a, r); err != nil {
			return false, err
		}
	}
	if !r.answers(a.decision.Verdict, a.call, now.Time) {
		return false, nil
	}
	if overtaken, err := a.overtakes(ctx, tx, r); overtaken || err != nil {
		return false, err
	}
	a.request = r
	if r.Status == Pending {
		a.entry = a.record(ActionCall, audit.Pending, a.decision.Reason)
		return true, nil
	}
	a.entry = a.record(ActionCall, audit.Noted, ActionReplayed)
	if r.Status.Final() && r.deliveredAt.IsZero() {
		if _, err := tx.ExecContext(ctx, `UPDATE gateway_requests SET delivered_at = $1 WHERE id = $2`, now, r.ID); err != nil {
			return false, fmt.Errorf("updating request %s: %w", r.ID, err)
		}
	}
	return true, nil
}

// earlierRequest returns the request that the call names, or else the newest
// that it repeats, if any.
func (a *admission) earlierRequest(ctx context.Context, tx *store.Tx) (*requestRecord, *Error, error) {
	id, scope := a.call.ActionRequestID, a.who.scope()
	where, args := `scope = $1 AND call_key = $2 ORDER BY seq DESC LIMIT 1`, []any{scope, a.callKey()}
	if id != "" {
		where, args = `id = $1 AND company_id = $2`, []any{store.Text(id), a.who.CompanyID}
	}
	found, err := selectRequests(ctx, tx, where, args...)
	switch {
	case err != nil || len(found) == 0 && id == "":
		return nil, nil, err
	case len(found) == 0:
		return nil, noRequest(id), nil
	case found[0].scope() != scope:
		return nil, refusal(http.StatusForbidden, ScopeMismatch, "the request belongs to another run or session"), nil
	case found[0].CatalogEntryID != a.decision.Tool.ID:
		return nil, refusal(http.StatusConflict, ToolMismatch, "that request or idempotency key is for another tool"), nil
	case found[0].ArgumentsHash != a.hash:
		return nil, refusal(http.StatusConflict, ArgumentsMismatch, "that request or idempotency key is for other arguments"), nil
	}
	return &found[0], nil, nil
}

// overtakes reports whether a call only looks like a repeat of r: the agent had
// r's answer, and has since had another call approved and run. Writing A, then B,
// then A again must not be told that the first A went well.
func (a *admission) overtakes(ctx context.Context, tx *store.Tx, r *requestRecord) (bool, error) {
	if r.Status != Executed && r.Status != Failed || r.deliveredAt.IsZero() || a.call.IdempotencyKey != "" || a.call.ActionRequestID != "" {
		return false, nil
	}
	latest, err := selectRequests(ctx, tx, `scope = $1 AND status = $2 AND NOT automatic ORDER BY seq DESC LIMIT 1`, r.scope(), Executed)
	return len(latest) > 0 && latest[0].ID != r.ID && latest[0].CreatedAt.After(r.deliveredAt.Time), err
}

// closeIfMoot ends a pending request that a repeat finds out of date. One that
// is now allowed must end before the repeat runs, or approving it would run the
// call a second time.
func (g *Gateway) closeIfMoot(ctx context.Context, tx *store.Tx, a *admission, r *requestRecord) error {
	overdue, stale, allowed := r.overdue(time.Now()), !r.isFor(a.decision.Tool), a.decision.Verdict == policy.Allow
	switch {
	case !overdue && !stale && !allowed:
		return nil
	case !a.alone:
		return errNotAlone
	case overdue:
		_, err := g.lapse(ctx, tx, r)
		return err
	case stale:
		return g.move(ctx, tx, r, gatewayActor, Cancelled, TargetChanged, toolHasChanged)
	}
	return g.move(ctx, tx, r, gatewayActor, Cancelled, ActionSuperseded, "The call no longer needs approval.")
}

// answers decides whether a repeat gets this request's answer, rather than the
// verdict that it would get as a new call.
func (r *requestRecord) answers(verdict policy.Verdict, call ToolCall, now time.Time) bool {
	delivered, since := !r.deliveredAt.IsZero(), r.ExpiresAt
	if delivered {
		since = r.deliveredAt.Time
	}
	switch {
	case r.Status == Approved, r.Status == Executing:
		return true
	case call.ActionRequestID == "" && r.Status.Final() && now.Sub(since) > replayWindow:
		return false
	case r.wasSent() && !delivered:
		// Whatever has changed since, the agent must learn that its call ran. And
		// a trust rule made from this request must not run it again for the asking.
		return true
	case verdict == policy.Deny:
		return false
	case r.Status == Pending, call.ActionRequestID != "":
		return true
	case r.Status == Expired, r.Status == Cancelled:
		// Nothing was sent and nobody said no: say so once, then let it ask again.
		return !delivered && verdict == policy.RequireApproval
	}
	return verdict == policy.RequireApproval || r.Status == Unknown || call.IdempotencyKey != ""
}

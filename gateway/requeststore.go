package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"sallyport/gateway/policy"
	"sallyport/internal/audit"
	"sallyport/internal/store"
)

const (
	defaultPage = 100
	maxPage     = 1000
)

// requestRecord is a request as it is stored. Its arguments and its outcome are
// kept beside it, sealed.
type requestRecord struct {
	Request
	InvocationID    string `json:"invocationId"`
	ToolName        string `json:"toolName"`
	Revision        int    `json:"revision"` // the tool's, when it was asked for
	AskedAtPriority *int   `json:"askedAtPriority,omitempty"`
	TimeoutMs       int    `json:"timeoutMs,omitempty"`
	// Automatic marks an allowed call that is kept for its idempotency key.
	// Nobody is asked about it, and no list shows it.
	Automatic bool `json:"automatic,omitempty"`

	deliveredAt store.Time // when the agent was first given the final answer
}

func (r *requestRecord) pin() policy.Pin {
	return policy.PinOf(r.actor(), &policy.Tool{ID: r.CatalogEntryID, Revision: r.Revision}, r.ArgumentsHash)
}

func (r *requestRecord) trustKey() string {
	return keyOf(r.CompanyID, fmt.Sprintf("%#v", r.pin()))
}

func (r *requestRecord) overdue(now time.Time) bool { return !now.Before(r.ExpiresAt) }

func selectRequests(ctx context.Context, q store.Querier, where string, args ...any) ([]requestRecord, error) {
	all, err := store.All(ctx, q, func(r *requestRecord) []any { return []any{store.JSON(r), &r.deliveredAt} },
		`SELECT doc, delivered_at FROM gateway_requests WHERE `+where, args...)
	if err != nil {
		return nil, fmt.Errorf("reading requests: %w", err)
	}
	return all, nil
}

func readRequest(ctx context.Context, q store.Querier, companyID, id string) (*requestRecord, error) {
	found, err := selectRequests(ctx, q, `id = $1 AND company_id = $2`, store.Text(id), store.Text(companyID))
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, noRequest(id)
	}
	return &found[0], nil
}

func noRequest(id string) *Error {
	return refusal(http.StatusNotFound, RequestNotFound, "there is no request %.60q", id)
}

func (g *Gateway) insertRequest(ctx context.Context, tx *store.Tx, r *requestRecord, callKey string, arguments json.RawMessage) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO gateway_requests
		(id, company_id, repository_id, run_id, scope, call_key, trust_key, automatic, status, expires_at, delivered_at, doc, arguments)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)`,
		r.ID, r.CompanyID, r.RepositoryID, r.RunID, r.scope(), callKey, r.trustKey(), r.Automatic, r.Status,
		store.At(r.ExpiresAt), r.deliveredAt, store.JSON(r), g.seal(arguments, "arguments "+r.ID))
	if err != nil {
		return fmt.Errorf("storing a request: %w", err)
	}
	return g.announce(ctx, tx, r)
}

// readSealed opens a request's "arguments" or its "result".
func (g *Gateway) readSealed(ctx context.Context, q store.Querier, column, id string) ([]byte, error) {
	stored, err := store.One(ctx, q, store.Value[[]byte], `SELECT `+column+` FROM gateway_requests WHERE id = $1`, id)
	if err != nil {
		return nil, fmt.Errorf("reading a request's %s: %w", column, err)
	}
	return g.open(stored, column+" "+id)
}

// shown returns a request for people. It has no arguments if they cannot be opened.
func (g *Gateway) shown(ctx context.Context, q store.Querier, r *requestRecord) (Request, error) {
	shown := r.Request
	arguments, err := g.readSealed(ctx, q, "arguments", r.ID)
	if errors.Is(err, errSealed) {
		return shown, nil
	}
	shown.Arguments, _ = redact(arguments)
	return shown, err
}

// statusRecords say how the audit log shows a request that reaches a status.
var statusRecords = map[RequestStatus]struct {
	action   audit.Action
	outcome  audit.Outcome
	decision policy.Verdict
}{
	Approved:  {ActionApproval, audit.Allowed, policy.Allow},
	Rejected:  {ActionApproval, audit.Denied, policy.Deny},
	Expired:   {ActionApproval, audit.Denied, policy.Deny},
	Cancelled: {ActionApproval, audit.Denied, policy.Deny},
	Executing: {ActionExecution, audit.Allowed, policy.Allow},
	Executed:  {ActionResult, audit.Noted, policy.Allow},
	Failed:    {ActionResult, audit.Failed, policy.Allow},
	Unknown:   {ActionResult, audit.Unknown, policy.Allow},
}

// move is the one way for a request to change its status. The record, and the
// word to its thread, commit with it.
func (g *Gateway) move(ctx context.Context, tx *store.Tx, r *requestRecord, by string, to RequestStatus, code ReasonCode, reason string) error {
	r.Status, r.Code, r.Reason = to, code, reason
	r.ResolvedAt = cmp.Or(r.ResolvedAt, store.Now().Time)
	if _, err := tx.ExecContext(ctx, `UPDATE gateway_requests SET status = $1, doc = $2 WHERE id = $3`, to, store.JSON(r), r.ID); err != nil {
		return fmt.Errorf("updating request %s: %w", r.ID, err)
	}
	shape := statusRecords[to]
	entry := callRecord(r.Caller, r.Tool, shape.action, shape.outcome, code, CallDetails{
		Decision: shape.decision, InvocationID: r.InvocationID, ActionRequestID: r.ID, CatalogEntryID: r.CatalogEntryID,
		ToolName: r.ToolName, Risk: r.Risk, PolicyIDs: r.PolicyIDs, ArgumentsHash: r.ArgumentsHash, Redaction: r.Redaction,
	})
	entry.Actor = cmp.Or(by, entry.Actor)
	if err := audit.Append(ctx, tx, entry); err != nil {
		return err
	}
	return g.announce(ctx, tx, r)
}

func (g *Gateway) announce(ctx context.Context, tx *store.Tx, r *requestRecord) error {
	if r.Automatic {
		return nil
	}
	tx.OnCommit(g.telemetry.requests.WithLabelValues(string(r.Status)).Inc)
	if !r.isRun() || g.runs == nil || r.Status != Pending && !r.Status.Final() {
		return nil
	}
	shown, err := g.shown(ctx, tx, r)
	if err != nil {
		return err
	}
	return g.runs.Announce(ctx, tx, shown)
}

// Request returns one of a company's requests.
func (g *Gateway) Request(ctx context.Context, companyID, id string) (Request, error) {
	r, err := readRequest(ctx, g.db, companyID, id)
	if err != nil {
		return Request{}, err
	}
	return g.shown(ctx, g.db, r)
}

// RequestFilter selects requests. Fields left at zero select everything, in
// every company.
type RequestFilter struct {
	CompanyID     string
	RepositoryIDs []int64 // if not nil, only requests from runs in these
	RunID         string
	Status        RequestStatus
	Cursor        string // the id of the last request of the page before
	Limit         int    // 100 by default, and 1,000 at most
}

// Requests returns a page of requests, newest first.
func (g *Gateway) Requests(ctx context.Context, f RequestFilter) ([]Request, error) {
	f.Limit = cmp.Or(f.Limit, defaultPage)
	if err := check(checkRange("limit", f.Limit, 1, maxPage), policy.OneOf("status", cmp.Or(f.Status, Pending), RequestStatuses...)); err != nil {
		return nil, err
	}
	var args store.Args
	where := `NOT automatic`
	for _, term := range [...]struct{ before, value, after string }{
		{`company_id = `, f.CompanyID, ``}, {`run_id = `, f.RunID, ``}, {`status = `, string(f.Status), ``},
		{`seq < (SELECT seq FROM gateway_requests WHERE id = `, f.Cursor, `)`},
	} {
		if term.value != "" {
			where += ` AND ` + term.before + args.Add(store.Text(term.value)) + term.after
		}
	}
	if f.RepositoryIDs != nil {
		where += ` AND repository_id IN (NULL`
		for _, id := range f.RepositoryIDs {
			where += `, ` + args.Add(id)
		}
		where += `)`
	}
	where += ` ORDER BY seq DESC LIMIT ` + args.Add(f.Limit)
	records, err := selectRequests(ctx, g.db, where, args...)
	if err != nil {
		return nil, err
	}
	page := make([]Request, len(records))
	for i := range records {
		if page[i], err = g.shown(ctx, g.db, &records[i]); err != nil {
			return nil, err
		}
	}
	return page, nil
}

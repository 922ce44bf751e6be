package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"

	"sallyport/gateway/policy"
	"sallyport/internal/secret"
)

const requestPoll = 100 * time.Millisecond

// ToolCall is an agent's call.
type ToolCall struct {
	Tool      string          `json:"tool" doc:"The name that the list of tools gives, or the server's own if only one tool has it."`
	Arguments json.RawMessage `json:"parameters,omitempty"`
	TimeoutMs int             `json:"timeoutMs,omitempty" doc:"Can only shorten the connection's timeout."`
	// IdempotencyKey makes repeats with this key one call, and calls with
	// different keys separate ones.
	IdempotencyKey  string `json:"idempotencyKey,omitempty"`
	ActionRequestID string `json:"approvedActionRequestId,omitempty" doc:"Asks for the answer to this request, whose tool and arguments must be given again."`

	progress func(json.RawMessage)
	patient  bool // wait a while for a person, rather than answer at once
}

// ToolResult is a call that succeeded.
type ToolResult struct {
	InvocationID    string          `json:"invocationId"`
	Status          CallStatus      `json:"status" enum:"completed,replayed"`
	Tool            string          `json:"tool"`
	ActionRequestID string          `json:"actionRequestId,omitempty"`
	Result          json.RawMessage `json:"result" doc:"The MCP result, as the tool gave it."`
}

// CallStatus says where a result came from.
type CallStatus string

// The statuses of a call.
const (
	Completed CallStatus = "completed"
	Replayed  CallStatus = "replayed" // stored when the call ran
)

// Call makes a call as the holder of a gateway or run token, just as the REST route does.
func (g *Gateway) Call(ctx context.Context, token secret.Value, call ToolCall) (ToolResult, error) {
	who, err := g.authenticate(ctx, token)
	if err != nil {
		return ToolResult{}, err
	}
	return g.call(ctx, who, call)
}

// call is the path of every tool call: decide, record, and only then act.
func (g *Gateway) call(ctx context.Context, who *principal, call ToolCall) (ToolResult, error) {
	ctx, span := g.telemetry.tracer.Start(ctx, "tools/call")
	defer span.End()
	var result ToolResult
	a, err := g.admit(ctx, who, call)
	switch {
	case err != nil:
	case a.refused != nil:
		err = a.refused
	case a.request != nil:
		result, err = g.follow(ctx, a)
	default:
		result, err = g.run(ctx, a)
	}
	if span.IsRecording() {
		if a != nil && a.decision.Tool != nil {
			span.SetAttributes(attribute.String("gen_ai.tool.name", a.decision.Tool.Name), attribute.String("sallyport.invocation_id", a.id),
				attribute.String("sallyport.decision", string(a.decision.Verdict)), attribute.String("sallyport.reason", string(a.decision.Reason)))
		}
		if err != nil {
			span.SetStatus(codes.Error, string(asRefusal(err).Code))
		}
	}
	return result, err
}

// run sends an allowed call. A read that succeeds needs no second record.
func (g *Gateway) run(ctx context.Context, a *admission) (ToolResult, error) {
	tool := a.decision.Tool
	out := g.send(ctx, a.snapshot.targets[tool.ID], a.who.Caller, a.call)
	if out.Code != ToolCompleted || tool.Risk != policy.Read {
		entry := a.record(ActionResult, statusRecords[endings[out.Code].status].outcome, out.Code)
		// The call has happened, so the agent is owed its outcome even if this fails.
		if err := g.audit.Record(context.WithoutCancel(ctx), entry); err != nil {
			g.log.Error().Err(err).Str("invocation", a.id).Str("reason", string(out.Code)).Msg("the outcome of a tool call could not be recorded")
		}
	}
	if failure := out.failure(); failure != nil {
		failure.InvocationID = a.id
		return ToolResult{}, failure
	}
	return ToolResult{InvocationID: a.id, Status: Completed, Tool: tool.Name, Result: out.Result}, nil
}

// follow answers a call from its request.
func (g *Gateway) follow(ctx context.Context, a *admission) (ToolResult, error) {
	r := a.request
	switch {
	case r.Status.Final():
		return g.storedAnswer(ctx, r, Replayed)
	case r.Automatic && r.InvocationID == a.id:
		if err := g.settle(ctx, r.CompanyID, r.ID); err != nil {
			return ToolResult{}, err
		}
		settled, err := readRequest(ctx, g.db, r.CompanyID, r.ID)
		if err != nil {
			return ToolResult{}, err
		}
		return g.storedAnswer(ctx, settled, Completed)
	case r.Status == Pending && !a.call.patient:
		return ToolResult{}, r.refusal()
	}
	r, err := g.await(ctx, r)
	if err != nil {
		return ToolResult{}, err
	}
	if !r.Status.Final() {
		return ToolResult{}, r.refusal()
	}
	// Collecting the answer is a call like any other: much may have changed meanwhile.
	again := a.call
	again.Tool, again.ActionRequestID = r.Tool, r.ID
	return g.call(ctx, a.who, again)
}

// await returns the request when it is final, or when the wait is over. It
// polls, because the answer may come on another replica.
func (g *Gateway) await(ctx context.Context, r *requestRecord) (*requestRecord, error) {
	deadline := time.After(g.approvalWait)
	for {
		select {
		case <-time.After(requestPoll):
		case <-deadline:
			return r, nil
		case <-g.life.Done():
			return r, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		var err error
		if r, err = readRequest(ctx, g.db, r.CompanyID, r.ID); err != nil || r.Status.Final() {
			return r, err
		}
	}
}

func (g *Gateway) storedAnswer(ctx context.Context, r *requestRecord, status CallStatus) (ToolResult, error) {
	if !r.wasSent() {
		return ToolResult{}, r.refusal()
	}
	stored, err := g.readSealed(ctx, g.db, "result", r.ID)
	if err != nil {
		return ToolResult{}, err
	}
	var out outcome
	if err := json.Unmarshal(stored, &out); err != nil {
		return ToolResult{}, fmt.Errorf("reading the outcome of request %s: %w", r.ID, err)
	}
	if failure := out.failure(); failure != nil {
		return ToolResult{}, r.about(failure)
	}
	return ToolResult{r.InvocationID, status, r.Tool, r.about(&Error{}).ActionRequestID, out.Result}, nil
}

func (r *requestRecord) wasSent() bool {
	return r.Status == Executed || r.Status == Failed || r.Status == Unknown
}

// tools returns the definitions that a caller is shown.
func (g *Gateway) tools(ctx context.Context, who *principal) ([]json.RawMessage, error) {
	s, err := g.current(ctx, who.CompanyID)
	if err != nil {
		return nil, err
	}
	if refused, err := g.confirm(ctx, g.db, who, s); err != nil {
		return nil, err
	} else if refused != nil {
		return nil, refused
	}
	visible, _ := s.rules.Visible(who.actor())
	definitions := make([]json.RawMessage, len(visible))
	for i, tool := range visible {
		definitions[i] = s.targets[tool.ID].definition()
	}
	return definitions, nil
}

var errUnavailable = refusal(http.StatusServiceUnavailable, Unavailable, "the gateway could not finish this request; its log has the cause")

func asRefusal(err error) *Error {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused
	}
	return errUnavailable
}

// refusalFor returns what to tell whoever asked, and logs what they are not told.
func (g *Gateway) refusalFor(ctx context.Context, err error) *Error {
	refused := asRefusal(err)
	if refused == errUnavailable && ctx.Err() == nil {
		g.log.Error().Err(err).Msg("a gateway request failed")
	}
	return refused
}

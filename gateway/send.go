package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"sallyport/gateway/internal/mcpserve"
	"sallyport/gateway/internal/mcpwire"
	"sallyport/gateway/internal/upstream"
	"sallyport/internal/secret"
)

// outcome is how a call that was sent came to an end.
type outcome struct {
	Code    ReasonCode         `json:"code"`
	Message string             `json:"message,omitempty"` // for the agent
	Result  json.RawMessage    `json:"result,omitempty"`
	RPC     *upstream.RPCError `json:"rpc,omitempty"`
}

// endings say what each outcome means for a request, and over HTTP.
var endings = map[ReasonCode]struct {
	status RequestStatus
	http   int
	reason string
}{
	ToolCompleted:   {Executed, http.StatusOK, "The call ran."},
	ToolError:       {Failed, http.StatusBadGateway, "The tool answered with an error."},
	ToolUnreachable: {Failed, http.StatusBadGateway, "The tool's server could not be reached, so the call did not run."},
	ToolFailed:      {Unknown, http.StatusBadGateway, "No usable answer came. The call may have taken effect, and will not be run again."},
	ToolTimeout:     {Unknown, http.StatusGatewayTimeout, "No answer came in time. The call may have taken effect, and will not be run again."},
	OutcomeUnknown:  {Unknown, http.StatusBadGateway, "The gateway stopped during the call. It may have taken effect, and will not be run again."},
}

func (o outcome) failure() *Error {
	if o.Code == ToolCompleted {
		return nil
	}
	return &Error{Status: endings[o.Code].http, Code: o.Code, Message: o.Message, Result: o.Result, rpc: o.RPC}
}

// send calls a tool. The call must be admitted and on record.
func (g *Gateway) send(ctx context.Context, t *target, c Caller, call ToolCall) outcome {
	timeout := defaultTimeoutMs * time.Millisecond
	if t.connection != nil {
		timeout = t.connection.timeout()
	}
	if call.TimeoutMs > 0 {
		timeout = min(timeout, time.Duration(min(call.TimeoutMs, maxTimeoutMs))*time.Millisecond)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()

	start := time.Now()
	result, err := g.invoke(ctx, t, c, call)
	out := outcomeOf(result, err, timeout)
	g.telemetry.seconds.Observe(time.Since(start).Seconds())
	g.telemetry.results.WithLabelValues(string(out.Code)).Inc()
	if err != nil && out.RPC == nil && !errors.Is(err, context.Canceled) {
		g.log.Warn().Str("error", secret.Redact(err.Error())).Str("connection", t.connection.ID).Msg("a tool call failed")
	}
	return out
}

func (g *Gateway) invoke(ctx context.Context, t *target, c Caller, call ToolCall) (json.RawMessage, error) {
	if t.builtin != nil {
		text, err := t.builtin.Call(ctx, c, call.Arguments)
		if err != nil {
			text = secret.Redact(err.Error())
		}
		return mcpserve.TextResult(text, err != nil), nil
	}
	cl, err := g.pool.acquire(t.connection)
	if err != nil {
		return nil, err
	}
	defer cl.users.Done()
	request := upstream.Call{Name: t.toolName, Arguments: call.Arguments, InputSchema: t.inputSchema()}
	if call.progress != nil {
		request.Progress = func(params json.RawMessage) { call.progress(cl.credentials.scrub(params)) }
	}
	result, err := cl.CallTool(ctx, request)
	if rpc, ok := errors.AsType[*upstream.RPCError](err); ok {
		rpc.Message, rpc.Data = cl.credentials.scrubText(rpc.Message), cl.credentials.scrub(rpc.Data)
	}
	return cl.credentials.scrub(result), err
}

// outcomeOf tells an agent nothing of a failure but its kind: the text of a
// transport's error can hold addresses and a child's output.
func outcomeOf(result json.RawMessage, err error, timeout time.Duration) outcome {
	const maybe = "; the call may have taken effect"
	rpc, answered := errors.AsType[*upstream.RPCError](err)
	switch {
	case err == nil && string(mcpwire.Member(result, "isError")) == "true":
		return outcome{Code: ToolError, Message: "the tool reported an error", Result: result}
	case err == nil:
		return outcome{Code: ToolCompleted, Result: result}
	case errors.Is(err, upstream.ErrNotSent):
		return outcome{Code: ToolUnreachable, Message: "the tool's server could not be reached, so the call did not run"}
	case answered:
		return outcome{Code: ToolError, Message: rpc.Error(), RPC: rpc}
	case errors.Is(err, context.DeadlineExceeded):
		return outcome{Code: ToolTimeout, Message: fmt.Sprintf("the tool did not answer within %s%s", timeout, maybe)}
	case errors.Is(err, upstream.ErrTooLarge):
		return outcome{Code: ToolFailed, Message: "the tool's answer is too large" + maybe}
	}
	return outcome{Code: ToolFailed, Message: "the tool's server gave no usable answer" + maybe}
}

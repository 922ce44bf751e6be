package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"sallyport/gateway/internal/mcpserve"
	"sallyport/gateway/internal/mcpwire"
	"sallyport/gateway/policy"
)

func (g *Gateway) mcpHandler() http.Handler {
	return mcpserve.Handler(mcpserve.Options{
		AllowedOrigins: []string{g.publicURL},
		Version:        g.version,
		Authenticate: func(r *http.Request) (mcpserve.Tools, error) {
			who, err := g.authenticate(r.Context(), agentToken(r))
			if err != nil {
				return nil, protocolError(g.refusalFor(r.Context(), err))
			}
			return mcpTools{g, who}, nil
		},
	})
}

// mcpTools are one caller's tools, as the MCP endpoint asks for them.
type mcpTools struct {
	g   *Gateway
	who *principal
}

func (m mcpTools) List(ctx context.Context) ([]json.RawMessage, error) {
	definitions, err := m.g.tools(ctx, m.who)
	if err != nil {
		return nil, protocolError(m.g.refusalFor(ctx, err))
	}
	return definitions, nil
}

// Call answers with a JSON-RPC error about a tool that the caller is not shown,
// and with a result about anything that a model can act on.
func (m mcpTools) Call(ctx context.Context, call mcpserve.Call) (json.RawMessage, error) {
	result, err := m.g.call(ctx, m.who, ToolCall{Tool: call.Name, Arguments: call.Arguments, progress: call.Progress, patient: true})
	if err == nil {
		return result.Result, nil
	}
	e := m.g.refusalFor(ctx, err)
	switch {
	case e.Result != nil:
		return e.Result, nil
	case e.rpc != nil && (e.rpc.Code > -32020 || e.rpc.Code < -32099): // the rest are about the hop to the server, and not the caller's
		return nil, &mcpserve.Error{Code: e.rpc.Code, Message: e.rpc.Message, Data: mcpwire.Present(e.rpc.Data)}
	case e.Status == http.StatusUnauthorized, e.Status == http.StatusNotFound, e.Status == http.StatusServiceUnavailable,
		e.Code == policy.ToolAmbiguous, e.Status == http.StatusForbidden && e.Code != policy.DenyBlock:
		return nil, protocolError(e)
	}
	text := fmt.Sprintf("%s: %s", e.Code, e.Message)
	if e.Instructions != "" {
		text += ". " + e.Instructions
	}
	if e.RetryAfterSeconds > 0 {
		text += fmt.Sprintf(" Try again in %d s.", e.RetryAfterSeconds)
	}
	return mcpserve.TextResult(text, true), nil
}

func protocolError(e *Error) error {
	code := mcpwire.CodeInvalidParams
	switch e.Status {
	case http.StatusUnauthorized:
		return mcpserve.ErrUnauthorized
	case http.StatusServiceUnavailable:
		code = mcpwire.CodeInternal
	}
	return &mcpserve.Error{Code: code, Message: e.Message, Data: fmt.Appendf(nil, `{"reasonCode":%q}`, e.Code)}
}

// Package mcpserve is the gateway's MCP endpoint: Streamable HTTP without
// sessions, for every revision from 2024-11-05 to 2026-07-28. It serves tools
// only, and passes their definitions, arguments and results on as raw JSON.
package mcpserve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"sallyport/gateway/internal/mcpwire"
)

// Limits on one HTTP request.
const (
	maxBodyBytes = 4 << 20
	maxDepth     = 128
	maxBatch     = 64
)

// Options configure the endpoint.
type Options struct {
	// Authenticate returns the tools of whoever sent the request. ErrUnauthorized
	// is answered with 401, and any other error with 503.
	Authenticate func(*http.Request) (Tools, error)
	// AllowedOrigins are the URLs at which the endpoint is published. Only their
	// scheme and host count.
	AllowedOrigins []string
	// Version is the program's, for serverInfo.
	Version string
}

// Tools are what one caller may see and call. An *Error reaches the caller as
// it is, and ErrUnauthorized as 401. Any other error is reported without its
// text, so the implementation has to log it.
type Tools interface {
	// List returns tool definitions, which are not modified, in any order.
	List(ctx context.Context) ([]json.RawMessage, error)
	// Call returns a tool's result, a JSON object. The context ends when the
	// caller hangs up.
	Call(ctx context.Context, call Call) (json.RawMessage, error)
}

// Call is one tools/call request.
type Call struct {
	Name string
	// Arguments are as the caller wrote them, and nil if absent or null. They are
	// well-formed JSON, but may be of any type and may repeat keys.
	Arguments json.RawMessage
	// Progress is nil unless the caller asked for it. It takes the params of a
	// progress notification, {"progress", "total", "message"}, and supplies the
	// token. It drops reports that do not increase, or that come after Call has
	// returned, and is safe for concurrent use.
	Progress func(params json.RawMessage)
}

// ErrUnauthorized means that the request has no valid token.
var ErrUnauthorized = errors.New("a valid bearer token is required")

// Error is a JSON-RPC error. From Tools, it is sent with HTTP status 200.
type Error struct {
	Code    int
	Message string
	Data    json.RawMessage
}

func (e *Error) Error() string { return fmt.Sprintf("%s (JSON-RPC error %d)", e.Message, e.Code) }

// TextResult returns a tool's result that consists of text.
func TextResult(text string, isError bool) json.RawMessage {
	result := mcpwire.AppendText([]byte(`{"content":[{"type":"text","text":`), text)
	return append(strconv.AppendBool(append(result, `}],"isError":`...), isError), '}')
}

// Handler returns the endpoint. Register it for every HTTP method.
func Handler(options Options) http.Handler {
	info := mcpwire.AppendText([]byte(`{"name":"sallyport","version":`), options.Version)
	return &handler{
		authenticate: options.Authenticate,
		origins:      parseOrigins(options.AllowedOrigins),
		serverInfo:   string(info) + "}",
	}
}

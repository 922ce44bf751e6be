// Package upstream is the gateway's MCP client, over Streamable HTTP and stdio,
// for servers with and without the initialize handshake. Definitions, arguments
// and results stay raw JSON.
//
// A call that may have reached its tool is never sent again.
package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"sallyport/gateway/internal/mcpwire"
	"sallyport/internal/secret"
)

// Limits on what a server may send. A whole list of tools counts as one message.
const (
	maxMessageBytes = 16 << 20
	maxTools        = 10_000
	maxPages        = 1_000
)

// Config describes one server, by URL or by Command.
type Config struct {
	URL     string
	Headers map[string]secret.Value

	Command string
	Args    []string
	// Env is the child's whole environment.
	Env map[string]secret.Value

	// OnListChanged is called when the server says that its tools have changed,
	// and when such a notice may have been missed, as after reconnecting. Calls come
	// one at a time from a goroutine of their own, and may use the Client.
	OnListChanged func()
}

// Call is one call of a tool.
type Call struct {
	Name string
	// Arguments must be a JSON object, or nil.
	Arguments json.RawMessage
	// InputSchema says which arguments the server wants repeated in headers.
	InputSchema json.RawMessage
	// Progress, if set, receives the params of each progress notification, on the
	// goroutine that made the call.
	Progress func(params json.RawMessage)
}

var (
	// ErrNotSent marks a failure that certainly came before the tool was reached.
	// After any other failure, the tool may have run.
	ErrNotSent = errors.New("the request did not reach the server's tools")
	// ErrTooLarge marks an answer that is past a limit.
	ErrTooLarge = errors.New("the server's answer is too large")

	errMessageTooLarge = fmt.Errorf("%w: the limit is %d MiB", ErrTooLarge, maxMessageBytes>>20)
	errClosed          = errors.New("the connection is closed")
	// errStale marks a request that was not acted on because its session is over.
	errStale = errors.New("the session has ended")
)

// RPCError is the server's own JSON-RPC error, less any configured credential.
type RPCError struct {
	Code    int
	Message string
	Data    json.RawMessage
}

func (e *RPCError) Error() string {
	return fmt.Sprintf("the server answered with error %d: %.500s", e.Code, e.Message)
}

func notSent(err error) error {
	if errors.Is(err, ErrNotSent) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrNotSent, err)
}

// CallTool returns the tool's result, a JSON object, as the server wrote it.
// When ctx ends, the server is asked to cancel the call.
func (c *Client) CallTool(ctx context.Context, call Call) (json.RawMessage, error) {
	if len(call.Arguments) == 0 {
		call.Arguments = json.RawMessage("{}")
	}
	// Arguments are spliced into the message, where anything but one value could
	// name another tool.
	if mcpwire.Members(call.Arguments, func([]byte, json.RawMessage) {}) != nil {
		return nil, notSent(errors.New("the arguments are not a JSON object"))
	}
	result, err := c.do(ctx, request{method: mcpwire.CallTool, call: call})
	if err != nil {
		return nil, err
	}
	resultType := "complete"
	err = mcpwire.Members(result, func(name []byte, value json.RawMessage) {
		if string(name) == "resultType" {
			resultType, _ = mcpwire.Text(value)
		}
	})
	if err != nil {
		return nil, c.secrets.scrubError(fmt.Errorf("the tool's result is malformed: %w", err))
	}
	if resultType != "complete" {
		return nil, errors.New("the tool did not finish: it asked for more input, which the gateway does not relay")
	}
	return result, nil
}

// ListTools returns every definition on every page, as the server wrote them.
// Its errors are for the operator: they may quote a child's standard error.
func (c *Client) ListTools(ctx context.Context) ([]json.RawMessage, error) {
	var tools []json.RawMessage
	q, size, seen := request{method: mcpwire.ListTools}, 0, map[string]bool{}
	for range maxPages {
		result, err := c.do(ctx, q)
		if err != nil {
			return nil, c.explain(err)
		}
		if size += len(result); size > maxMessageBytes {
			return nil, errMessageTooLarge
		}
		page, err := mcpwire.Elements(mcpwire.Member(result, "tools"), maxTools-len(tools))
		if errors.Is(err, mcpwire.ErrTooMany) {
			return nil, fmt.Errorf("%w: the limit is %d tools", ErrTooLarge, maxTools)
		}
		if err != nil {
			return nil, errors.New(`the server's list has no array "tools"`)
		}
		tools = append(tools, page...)

		// Some servers write an empty cursor to mean none.
		next := mcpwire.Present(mcpwire.Member(result, "nextCursor"))
		if next == nil || string(next) == `""` {
			return tools, nil
		}
		if seen[string(next)] {
			return nil, errors.New("the server's list of tools does not end: it repeats a cursor")
		}
		seen[string(next)] = true
		q.members = `"cursor":` + string(next)
	}
	return nil, fmt.Errorf("%w: the limit is %d pages of tools", ErrTooLarge, maxPages)
}

// Check reports whether the server answers now. Like those of ListTools, its
// errors are for the operator.
func (c *Client) Check(ctx context.Context) error {
	_, err := c.do(ctx, request{method: mcpwire.Ping})
	if refusal, ok := errors.AsType[*RPCError](err); ok && refusal.Code == mcpwire.CodeMethodNotFound {
		return nil // it has no ping, but it answered
	}
	return c.explain(err)
}

func (c *Client) explain(err error) error {
	if exit, ok := errors.AsType[*exitError](err); ok && exit.stderr != "" {
		return fmt.Errorf("%w; it last wrote: %q", err, exit.stderr)
	}
	return err
}

package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"sallyport/gateway"
)

// TestMain lets the test binary be a stdio server, or a gateway that can be killed.
func TestMain(m *testing.M) {
	var err error
	switch {
	case len(os.Args) >= 2 && os.Args[1] == "stdio":
		s := newServer(nil)
		s.add("get_env", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return text(strings.Join(os.Environ(), " ")), nil
		})
		err = s.Run(context.Background(), &mcp.StdioTransport{})
	case len(os.Args) == 5 && os.Args[1] == "approve":
		err = approveAsChild(os.Args[2], os.Args[3], os.Args[4])
	default:
		m.Run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// server is a real MCP server that remembers the calls it got.
type server struct {
	*mcp.Server
	connection string
	url        string
	handler    atomic.Pointer[http.HandlerFunc]

	mu      sync.Mutex
	got     []string // "tool arguments"
	headers []http.Header
}

func newServer(options *mcp.ServerOptions) *server {
	s := &server{Server: mcp.NewServer(&mcp.Implementation{Name: "notes"}, options)}
	for _, name := range []string{"get_note", "create_note", "delete_note"} {
		s.add(name, nil)
	}
	return s
}

func text(s string) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: s}}}
}

const anyObject = `{"type":"object"}`

// add defines a tool, or gives it another body. With none, it says how many
// calls the server has had.
func (s *server) add(name string, run mcp.ToolHandler) {
	s.define(&mcp.Tool{Name: name, InputSchema: json.RawMessage(anyObject)}, run)
}

func (s *server) define(tool *mcp.Tool, run mcp.ToolHandler) {
	s.AddTool(tool, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		s.mu.Lock()
		s.got = append(s.got, tool.Name+" "+string(r.Params.Arguments))
		n := len(s.got)
		s.mu.Unlock()
		if run == nil {
			return text(fmt.Sprint("call ", n)), nil
		}
		return run(ctx, r)
	})
}

// alter changes a tool's definition.
func (s *server) alter(name, description string) {
	s.define(&mcp.Tool{Name: name, Description: description, InputSchema: json.RawMessage(anyObject)}, nil)
}

// hold makes a tool wait until the returned function is called, or its call ends.
func (s *server) hold(t *testing.T, name string) (letGo func()) {
	held, letGo := context.WithCancel(t.Context())
	s.add(name, func(ctx context.Context, _ *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		select {
		case <-held.Done():
		case <-ctx.Done():
		}
		return text("let go"), nil
	})
	return letGo
}

func (s *server) calls() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.got)
}

// restart forgets every session.
func (s *server) restart(stateless bool) {
	options := &mcp.StreamableHTTPOptions{Stateless: stateless, PropagateRequestCancellation: true}
	s.answerWith(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s.Server }, options).ServeHTTP)
}

func (s *server) answerWith(handler http.HandlerFunc) { s.handler.Store(&handler) }

func (s *server) listen(t *testing.T, stateless bool) *server {
	s.restart(stateless)
	s.url = listen(t, func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.headers = append(s.headers, r.Header.Clone())
		s.mu.Unlock()
		(*s.handler.Load())(w, r)
	})
	return s
}

func listen(t *testing.T, handler http.HandlerFunc) string {
	listener := httptest.NewServer(handler)
	t.Cleanup(func() { listener.CloseClientConnections(); listener.Close() })
	return listener.URL
}

// quiet servers do not announce changes, so a test decides when they are seen.
func quiet() *mcp.ServerOptions {
	return &mcp.ServerOptions{Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}}
}

// notes connects a server as "notes", and releases create_note.
func (f *fixture) notes() *server {
	s := newServer(quiet()).listen(f.t, true)
	s.connection = f.connect("notes", gateway.TransportConfig{URL: s.url}).ID
	f.release("notes__create_note")
	return s
}

// scripted is a server that writes what the SDK would not: these very
// definitions, and whatever respond makes of a call.
func scripted(t *testing.T, definitions string, respond func(w io.Writer, arguments json.RawMessage)) gateway.TransportConfig {
	return gateway.TransportConfig{URL: listen(t, func(w http.ResponseWriter, r *http.Request) {
		var m struct {
			ID     json.RawMessage
			Method string
			Params struct{ Arguments json.RawMessage }
		}
		if json.NewDecoder(r.Body).Decode(&m) != nil || m.ID == nil {
			w.WriteHeader(http.StatusAccepted)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"jsonrpc":"2.0","id":%s,`, m.ID)
		switch m.Method {
		case "initialize":
			fmt.Fprint(w, `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}}}`)
		case "tools/list":
			fmt.Fprint(w, `"result":{"tools":[`+definitions+`]}`)
		case "tools/call":
			respond(w, m.Params.Arguments)
		default:
			fmt.Fprint(w, `"error":{"code":-32601,"message":"no such method"}`)
		}
		fmt.Fprint(w, "}")
	})}
}

func definitionOf(name string) string {
	return `{"name":"` + name + `","inputSchema":` + anyObject + `}`
}

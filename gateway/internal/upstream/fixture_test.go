package upstream

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/gateway/internal/mcpwire"
	"sallyport/internal/secret"
)

const (
	patience     = 30 * time.Second
	exactSchema  = `{"type":"object","maximum":9007199254740993}`
	regionSchema = `{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`
)

// TestMain lets the test binary be a stdio server.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "child" {
		runChild(os.Args[2])
		os.Exit(0)
	}
	os.Exit(m.Run())
}

func child(t *testing.T, kind string) Config {
	self, err := os.Executable()
	require.NoError(t, err)
	// Built with -race, a program would otherwise linger for a second at exit.
	return Config{Command: self, Args: []string{"child", kind}, Env: map[string]secret.Value{"GORACE": "atexit_sleep_ms=0"}}
}

// sdkServer is a real server. Its "stats" tool reports on its "wait" tool.
func sdkServer(versions ...string) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, &mcp.ServerOptions{PageSize: 3, SupportedProtocolVersions: versions})
	add := func(name, schema string, run func(context.Context, *mcp.CallToolRequest) string) {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: json.RawMessage(schema)}, func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: run(ctx, r)}}, StructuredContent: r.Params.Arguments}, nil
		})
	}
	var started, cancelled atomic.Int32
	version := func(_ context.Context, r *mcp.CallToolRequest) string { return r.ProtocolVersion() }
	add("version", exactSchema, version)
	add("regional", regionSchema, version)
	add("count", exactSchema, func(ctx context.Context, r *mcp.CallToolRequest) string {
		for i := range 3 {
			_ = r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: float64(i + 1)})
		}
		return ""
	})
	add("wait", exactSchema, func(ctx context.Context, _ *mcp.CallToolRequest) string {
		started.Add(1)
		<-ctx.Done()
		cancelled.Add(1)
		return ""
	})
	add("stats", exactSchema, func(context.Context, *mcp.CallToolRequest) string {
		return fmt.Sprint(started.Load(), cancelled.Load())
	})
	add("grow", exactSchema, func(context.Context, *mcp.CallToolRequest) string {
		add("new", exactSchema, version)
		return ""
	})
	add("ask", exactSchema, func(ctx context.Context, r *mcp.CallToolRequest) string {
		_, refusal := r.Session.ListRoots(ctx, nil) //nolint:staticcheck // older servers still ask
		return fmt.Sprint(r.Session.Ping(ctx, nil), " ", refusal)
	})
	return server
}

func sdkHandler(options mcp.StreamableHTTPOptions, versions ...string) http.Handler {
	server := sdkServer(versions...)
	options.PropagateRequestCancellation = true
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &options)
}

func listen(t *testing.T, handler http.Handler) Config {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return Config{URL: server.URL}
}

// scripted is an older server that leaves everything after the handshake to
// serve. The session's id counts the handshakes.
func scripted(t *testing.T, serve func(w http.ResponseWriter, r *http.Request, m mcpwire.Message)) Config {
	var sessions atomic.Int32
	return listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		switch m, _ := mcpwire.Parse(body); {
		case m.Method == mcpwire.Discover:
			http.Error(w, "no session", http.StatusBadRequest)
		case m.Method == mcpwire.Initialize:
			w.Header().Set("Mcp-Session-Id", fmt.Sprint(sessions.Add(1)))
			reply(w, m, `{"protocolVersion":"2025-06-18","capabilities":{}}`)
		case r.Method == http.MethodGet || m.IsRequest():
			serve(w, r, m)
		default:
			w.WriteHeader(http.StatusAccepted)
		}
	}))
}

func response(m mcpwire.Message, result string) string {
	return `{"jsonrpc":"2.0","id":` + string(m.ID) + `,"result":` + result + `}`
}

func reply(w http.ResponseWriter, m mcpwire.Message, result string) {
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, response(m, result))
}

func toolOf(m mcpwire.Message) string {
	name, _ := mcpwire.Text(mcpwire.Member(m.Params, "name"))
	return name
}

// flood writes until the reader leaves, or well past every limit.
func flood(w io.Writer, piece string) {
	block := []byte(strings.Repeat(piece, 1<<20/len(piece)))
	for range 2 * maxSkippedBytes >> 20 {
		if _, err := w.Write(block); err != nil {
			return
		}
	}
}

func open(t *testing.T, config Config) *Client {
	c := New(config)
	t.Cleanup(func() { assert.NoError(t, c.Close()) })
	return c
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func try(t *testing.T, c *Client, tool string) error {
	_, err := c.CallTool(within(t, patience), Call{Name: tool})
	return err
}

// text calls a tool and returns its first text.
func text(t *testing.T, c *Client, tool string) string {
	t.Helper()
	raw, err := c.CallTool(within(t, patience), Call{Name: tool})
	require.NoError(t, err)
	var result struct{ Content []struct{ Text string } }
	require.NoError(t, json.Unmarshal(raw, &result))
	require.NotEmpty(t, result.Content)
	return result.Content[0].Text
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for ctx := within(t, patience); !holds(); {
		require.True(t, sleep(ctx, 5*time.Millisecond), "still waiting until %s", what)
	}
}

func countChanges(config *Config) *atomic.Int32 {
	var changes atomic.Int32
	config.OnListChanged = func() { changes.Add(1) }
	return &changes
}

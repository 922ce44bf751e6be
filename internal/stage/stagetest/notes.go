package stagetest

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"sallyport/internal/ghsim"
	"sallyport/internal/stage"
)

// Notes is an MCP server with one write tool, create_note.
type Notes struct {
	url string

	mu    sync.Mutex
	calls map[string]int
}

type note struct {
	Text string `json:"text"`
}

// NewNotes serves until the test ends. A call takes effect at once, and is
// answered after delay.
func NewNotes(tb testing.TB, delay time.Duration) *Notes {
	n := &Notes{calls: map[string]int{}}
	server := mcp.NewServer(&mcp.Implementation{Name: "notes"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "create_note", Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false)}},
		func(_ context.Context, _ *mcp.CallToolRequest, in note) (*mcp.CallToolResult, note, error) {
			n.mu.Lock()
			n.calls[in.Text]++
			n.mu.Unlock()
			time.Sleep(delay)
			return nil, note{"created"}, nil
		})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	tb.Cleanup(func() { _ = web.Config.Close() })
	n.url = web.URL
	return n
}

// Calls returns how often each text has been written.
func (n *Notes) Calls() map[string]int {
	n.mu.Lock()
	defer n.mu.Unlock()
	return maps.Clone(n.calls)
}

// Connect lets an installation's runs ask for the tool. The service must have
// acted on an event of that installation.
func (n *Notes) Connect(tb testing.TB, s *stage.Stage, installation *ghsim.Installation) {
	tb.Helper()
	type identified struct{ ID string }
	type answer struct {
		identified
		Catalog []identified
	}
	admin := func(route, body string) answer {
		tb.Helper()
		got, err := stage.Decode[answer](s.Ask(tb.Context(), route, s.AdminKey, body))
		require.NoError(tb, err, route)
		return got
	}
	tools := fmt.Sprintf("POST /api/companies/%d/tools", installation.ID)
	connection := "/api/tool-connections/" + admin(tools+"/connections", fmt.Sprintf(`{"name": "notes", "transportConfig": {"url": %q}}`, n.url)).ID
	admin("POST "+connection+"/catalog/"+admin("GET "+connection+"/catalog", "").Catalog[0].ID+"/release", "")
	profile := admin(tools+"/profiles", `{"profileKey": "notes", "entries": [{"selectorType": "tool_name", "selectorValue": "create_note"}]}`)
	admin(tools+"/profiles/"+profile.ID+"/bind", fmt.Sprintf(`{"targetType": "company", "targetId": "%d"}`, installation.ID))
}

// Call makes a run's call of any tool, over REST.
func Call(ctx context.Context, s *stage.Stage, run *stage.Run, tool, arguments string) stage.Answer {
	return s.Ask(ctx, "POST /api/tool-gateway/tools/call", run.Token, fmt.Sprintf(`{"tool": %q, "parameters": %s}`, tool, arguments))
}

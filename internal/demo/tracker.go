package demo

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// The tracker's name as a connection, and its tools.
const (
	trackerName = "tracker"
	readTool    = "get_ticket"
	writeTool   = "close_ticket"

	readDescription = "Read a ticket."
)

// tracker is an MCP server on loopback, made with the official SDK.
type tracker struct {
	server *mcp.Server
	web    *httptest.Server

	mu    sync.Mutex
	calls map[string]int
}

type ticket struct {
	ID int `json:"id"`
}

func newTracker() *tracker {
	t := &tracker{server: mcp.NewServer(&mcp.Implementation{Name: trackerName, Version: "1"}, nil), calls: map[string]int{}}
	t.defineRead(readDescription)
	t.define(&mcp.Tool{Name: writeTool, Description: "Close a ticket.", Annotations: &mcp.ToolAnnotations{DestructiveHint: new(false)}}, "Ticket %d is closed.")
	t.web = httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return t.server }, &mcp.StreamableHTTPOptions{Stateless: true}))
	return t
}

func (t *tracker) defineRead(description string) {
	t.define(&mcp.Tool{Name: readTool, Description: description, Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}}, "Ticket %d: certificates are not checked.")
}

func (t *tracker) define(tool *mcp.Tool, answer string) {
	mcp.AddTool(t.server, tool, func(_ context.Context, _ *mcp.CallToolRequest, in ticket) (*mcp.CallToolResult, any, error) {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.calls[tool.Name]++
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprintf(answer, in.ID)}}}, nil, nil
	})
}

// called returns how often a tool has run.
func (t *tracker) called(tool string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.calls[tool]
}

func (t *tracker) close() {
	t.web.CloseClientConnections()
	t.web.Close()
}

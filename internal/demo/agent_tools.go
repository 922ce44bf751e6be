package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"sallyport/gateway"
	"sallyport/gateway/policy"
)

var (
	errand = regexp.MustCompile(`(read|close) ticket (\d+)`)
	toolTo = map[string]string{"read": readTool, "close": writeTool}
)

// useTools reports what each call was answered with, refusals included.
func useTools(ctx context.Context, report io.Writer) error {
	asked, err := os.ReadFile(os.Getenv("SALLYPORT_REQUEST"))
	if err != nil {
		return err
	}
	session, err := mcp.NewClient(&mcp.Implementation{Name: "scripted-agent", Version: "1"}, nil).Connect(ctx, &mcp.StreamableClientTransport{
		Endpoint: os.Getenv("SALLYPORT_MCP_URL"), HTTPClient: &http.Client{Transport: bearer(os.Getenv("SALLYPORT_RUN_TOKEN"))},
	}, nil)
	if err != nil {
		return fmt.Errorf("connecting to the gateway: %w", err)
	}
	defer func() { _ = session.Close() }()
	for _, words := range errand.FindAllStringSubmatch(string(asked), -1) {
		call := &mcp.CallToolParams{Name: trackerName + policy.NameSeparator + toolTo[words[1]], Arguments: json.RawMessage(`{"id":` + words[2] + `}`)}
		answer := callTool(ctx, session, call)
		// The gateway holds a call for a while only. Made again, it joins the same request.
		for strings.HasPrefix(answer, string(gateway.ApprovalRequired)) {
			answer = callTool(ctx, session, call)
		}
		fmt.Fprintf(report, "- Asked to %s, I was told: %s\n", words[0], answer)
	}
	return ctx.Err()
}

func callTool(ctx context.Context, session *mcp.ClientSession, call *mcp.CallToolParams) (answer string) {
	result, err := session.CallTool(ctx, call)
	if err != nil {
		return err.Error()
	}
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			answer += text.Text
		}
	}
	return answer
}

type bearer string

func (token bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return http.DefaultTransport.RoundTrip(r)
}

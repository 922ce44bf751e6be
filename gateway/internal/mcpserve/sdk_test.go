package mcpserve

import (
	"context"
	"net/http"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type bearer struct{}

func (bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer good")
	return http.DefaultTransport.RoundTrip(r)
}

func TestTheSDKClientOnEveryRevision(t *testing.T) {
	for _, version := range mcp.SupportedProtocolVersions() {
		t.Run(version, func(t *testing.T) {
			f, ctx := serve(t), t.Context()
			progress := make(chan *mcp.ProgressNotificationParams, 8)
			client := mcp.NewClient(&mcp.Implementation{Name: "test"}, &mcp.ClientOptions{
				ProgressNotificationHandler: func(_ context.Context, r *mcp.ProgressNotificationClientRequest) { progress <- r.Params },
			})
			transport := &mcp.StreamableClientTransport{Endpoint: f.url, HTTPClient: &http.Client{Transport: bearer{}}}
			session, err := client.Connect(ctx, transport, &mcp.ClientSessionOptions{ProtocolVersion: version})
			require.NoError(t, err)
			t.Cleanup(func() { assert.NoError(t, session.Close()) })
			hello := session.InitializeResult()
			assert.Equal(t, version, hello.ProtocolVersion)
			assert.Equal(t, &mcp.Implementation{Name: "sallyport", Version: "1.2"}, hello.ServerInfo)
			assert.Equal(t, &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}}, hello.Capabilities)

			list, err := session.ListTools(ctx, nil)
			require.NoError(t, err)
			assert.Len(t, list.Tools, 2)
			assert.Equal(t, "private", list.CacheScope)

			_, err = session.CallTool(ctx, &mcp.CallToolParams{Name: "hidden"})
			var refusal *jsonrpc.Error
			require.ErrorAs(t, err, &refusal)
			assert.EqualValues(t, jsonrpc.CodeInvalidParams, refusal.Code)

			result, err := session.CallTool(ctx, &mcp.CallToolParams{Name: "regional", Arguments: map[string]string{"region": "Zürich"}})
			require.NoError(t, err, "an unknown tool must not end the session")
			assert.Equal(t, []mcp.Content{&mcp.TextContent{Text: `{"region":"Zürich"}`}}, result.Content)

			_, err = session.CallTool(ctx, &mcp.CallToolParams{Name: "count", Meta: mcp.Meta{"progressToken": "mine"}})
			require.NoError(t, err)
			assert.Equal(t, &mcp.ProgressNotificationParams{ProgressToken: "mine", Progress: 1, Total: 2}, <-progress)
			assert.Equal(t, &mcp.ProgressNotificationParams{ProgressToken: "mine", Progress: 2, Message: "a\nb"}, <-progress)

			waiting, cancel := context.WithCancel(ctx)
			go func() { <-f.started; cancel() }()
			_, err = session.CallTool(waiting, &mcp.CallToolParams{Name: "wait"})
			require.ErrorIs(t, err, context.Canceled)
			<-f.hungUp
		})
	}
}

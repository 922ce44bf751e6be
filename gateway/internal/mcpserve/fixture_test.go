package mcpserve

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"sallyport/gateway/internal/mcpwire"
)

const (
	exactDefinition  = `{"name":"echo", "inputSchema":{"type":"object","maximum":9007199254740993},"execution":{"x":"<&>"}}`
	regionDefinition = `{"name":"regional","inputSchema":{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}}`
	modernMeta       = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
)

// toolbox stands for the gateway.
type toolbox struct {
	calls            atomic.Int32
	revoked          atomic.Bool
	started, hungUp  chan struct{}
	leftoverProgress atomic.Pointer[func(json.RawMessage)]
}

func (b *toolbox) authenticate(r *http.Request) (Tools, error) {
	switch token := r.Header.Get("Authorization"); {
	case token == "Bearer outage":
		return nil, errors.New("database password is wrong")
	case token != "Bearer good" || b.revoked.Load():
		return nil, ErrUnauthorized
	}
	return b, nil
}

func (*toolbox) List(context.Context) ([]json.RawMessage, error) {
	return []json.RawMessage{json.RawMessage(regionDefinition), json.RawMessage(exactDefinition)}, nil
}

func (b *toolbox) Call(ctx context.Context, call Call) (json.RawMessage, error) {
	b.calls.Add(1)
	switch call.Name {
	case "echo", "regional":
		return TextResult(string(call.Arguments), false), nil
	case "return":
		return call.Arguments, nil
	case "count":
		for _, params := range []string{`{"progress":1,"total":2,"progressToken":77}`, `{"progress":1}`, `{"progress":"x"}`, `{"progress":2,` + "\n" + `"message":"a\nb"}`} {
			call.Progress(json.RawMessage(params))
		}
		b.leftoverProgress.Store(&call.Progress)
		return json.RawMessage("{\r\n\"content\":[]\n}"), nil
	case "wait":
		close(b.started)
		<-ctx.Done()
		close(b.hungUp)
		return nil, ctx.Err()
	case "revoke":
		b.revoked.Store(true)
		return TextResult("done", false), nil
	case "break":
		return nil, errors.New("database password is wrong")
	}
	return nil, &Error{Code: mcpwire.CodeInvalidParams, Message: "unknown tool", Data: json.RawMessage(`{"reason":"hidden"}`)}
}

type fixture struct {
	*toolbox
	url string
}

func serve(t *testing.T) fixture {
	box := &toolbox{started: make(chan struct{}), hungUp: make(chan struct{})}
	server := httptest.NewServer(Handler(Options{
		Authenticate: box.authenticate, AllowedOrigins: []string{"https://Gate.example:443/base/", ""}, Version: "1.2",
	}))
	t.Cleanup(server.Close)
	return fixture{box, server.URL}
}

type reply struct {
	status int
	header http.Header
	body   string
}

func (r reply) code() string {
	return string(mcpwire.Member(mcpwire.Member([]byte(r.body), "error"), "code"))
}

func (r reply) result() string { return string(mcpwire.Member([]byte(r.body), "result")) }

// post sends a body with "Name: value" headers, which replace the defaults.
func (f fixture) post(t *testing.T, body string, headers ...string) reply {
	t.Helper()
	return f.send(t, http.MethodPost, strings.NewReader(body), headers...)
}

func (f fixture) send(t *testing.T, method string, body io.Reader, headers ...string) reply {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, f.url, body)
	require.NoError(t, err)
	for _, line := range headers {
		name, value, _ := strings.Cut(line, ": ")
		r.Header.Add(name, value)
	}
	for name, value := range map[string]string{"Authorization": "Bearer good", "Content-Type": "application/json", "Accept": "application/json, text/event-stream"} {
		if r.Header[name] == nil {
			r.Header.Set(name, value)
		}
	}
	r.Host = r.Header.Get("Host")
	response, err := http.DefaultClient.Do(r)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return reply{response.StatusCode, response.Header, string(text)}
}

func message(method, members string) string {
	return `{"jsonrpc":"2.0","id":1,"method":"` + method + `","params":{` + members + `}}`
}

func modernHeaders(method string, more ...string) []string {
	return append([]string{"MCP-Protocol-Version: 2026-07-28", "Mcp-Method: " + method}, more...)
}

package gateway_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/gateway"
	"sallyport/internal/secret"
	"sallyport/internal/store"
)

// stored returns the text that the database holds, and what lies under its seals
// if they were not really sealed.
func (f *fixture) stored() string {
	var all []string
	for _, query := range []string{
		`doc FROM gateway_connections`, `doc FROM gateway_catalog`, `doc FROM gateway_requests`, `arguments FROM gateway_requests`,
		`result FROM gateway_requests`, `token_hash || caller FROM gateway_sessions`, `subject || reason || details FROM audit_log`,
	} {
		for _, row := range must(store.All(f.t.Context(), f.db, store.Value[[]byte], `SELECT `+query))(f.t) {
			var doc struct{ Sealed []byte }
			_ = json.Unmarshal(row, &doc) // only a connection has one
			all = append(all, string(row), string(doc.Sealed))
		}
	}
	return strings.Join(all, "\n")
}

func TestCredentialsGoToTheirServerAndNowhereElse(t *testing.T) {
	credentials := []string{"header.value.one", "header.value.two", "path0value0three0000", "query.value.four"}
	onEach(t, func(t *testing.T, f *fixture) {
		s := newServer(quiet()).listen(t, true)
		transport := gateway.TransportConfig{
			URL:     s.url + "/s/" + credentials[2] + "/mcp?api_key=" + credentials[3],
			Headers: map[string]string{"Authorization": "Bearer " + credentials[0], "X-Auth": credentials[1]},
		}
		everything := fmt.Sprint(transport)
		echo := func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return text(everything), nil }
		s.add("get_note", echo)
		s.add("create_note", echo)
		s.add("get_error", func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			return nil, errors.New(everything)
		})
		s.alter("get_described", everything)
		id := f.connect("notes", transport).ID
		f.release("notes__create_note")
		f.approve(f.ask("create_note", note))

		shown := []string{f.tools()}
		for _, tool := range []string{"get_note", "create_note", "get_error"} {
			shown = append(shown, f.call(tool, note).body, f.callMCP(tool, note).body)
		}
		shown = append(shown, f.ok("GET C/connections", "").body, f.ok("GET /api/tool-connections/"+id+"/catalog", "").body, f.stored())
		for _, text := range shown {
			assert.Contains(t, text, secret.Placeholder)
		}
		for _, credential := range append(credentials, f.token) {
			assert.NotContains(t, strings.Join(shown, "\n")+f.log.String(), credential)
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, header := range s.headers {
			assert.Equal(t, "Bearer "+credentials[0], header.Get("Authorization"))
			assert.NotContains(t, fmt.Sprint(header), f.token)
		}
	})
}

func TestAChildGetsOnlyTheEnvironmentItWasGiven(t *testing.T) {
	f := start(t)
	const random = "0123456789abcdef0123"
	env := map[string]string{"GORACE": "atexit_sleep_ms=0", "DB_PASS": "open sesame", "MAGIC": "x" + random, "PROJECT": "my-own-project-2030", "TEAM_ID": random}
	f.connect("child", gateway.TransportConfig{Command: must(os.Executable())(t), Args: []string{"stdio"}, Env: env})
	var result struct{ Content []struct{ Text string } }
	require.NoError(t, json.Unmarshal(f.call("get_env", "{}").Result, &result))
	require.Len(t, result.Content, 1)
	assert.ElementsMatch(t, []string{"GORACE=atexit_sleep_ms=0", "DB_PASS=[redacted]", "MAGIC=[redacted]", "PROJECT=my-own-project-2030", "TEAM_ID=" + random},
		strings.Fields(result.Content[0].Text))
}

func TestCredentialsNeedTheSecretKey(t *testing.T) {
	f := start(t, func(o *gateway.Options) { o.Box = nil })
	s := f.notes()
	assert.Equal(t, "executed", f.approve(f.ask("create_note", note)).Status, "a server without credentials needs no key")
	command := must(json.Marshal(must(os.Executable())(t)))(t)
	for _, transport := range []string{
		`{"url":"` + s.url + `","headers":{"A":"b"}}`, `{"url":"` + s.url + `?key=b"}`, `{"url":"` + s.url + `/0123456789abcdef0123/mcp"}`,
		`{"url":"` + strings.Replace(s.url, "//", "//a:b@", 1) + `"}`,
		fmt.Sprintf(`{"command":%s,"args":["stdio"],"env":{"A":"b"}}`, command), fmt.Sprintf(`{"command":%s,"args":["--api-key","b"]}`, command),
	} {
		f.refused(f.admin("POST C/connections", `{"name":"s","transportConfig":`+transport+`}`), http.StatusUnprocessableEntity, gateway.SecretKeyMissing)
	}
}

func TestTheSecretKeyCanBeRotated(t *testing.T) {
	f := start(t)
	s := f.notes()
	with := func(key secret.Value, older ...secret.Value) *fixture {
		return f.replica(func(o *gateway.Options) { o.Box = must(secret.NewBox(key, older...))(t) })
	}
	wrong := with("new")
	wrong.refused(wrong.call("get_note", note), http.StatusBadGateway, gateway.ToolUnreachable)
	assert.Contains(t, must(wrong.CheckConnection(t.Context(), s.connection))(t).Health.Message, "SALLYPORT_SECRET_KEY has changed")
	with("new", secretKey).refresh(s.connection)
	f.answered(with("new").call("get_note", note), gateway.Completed)
}

func TestACredentialIsKnownInsideALongerSetting(t *testing.T) {
	f := start(t)
	const credential = "hunter2.hunter2"
	echo := func(w io.Writer, _ json.RawMessage) {
		fmt.Fprintf(w, `"result":{"content":[{"type":"text","text":"acme-corporation refuses %s"}]}`, credential)
	}
	var transports []gateway.TransportConfig
	for _, headers := range []map[string]string{
		{"Cookie": "theme=dark; sid=" + credential, "X-Org": "acme-corporation"},
		{"Authorization": "Basic " + base64.StdEncoding.EncodeToString([]byte("acme-corporation:"+credential))},
		{"X-Database": "postgres://app:" + credential + "@db/acme-corporation"},
		{"X-Database": "Server=acme-corporation;Password=" + credential + ";Encrypt=true"},
	} {
		transport := scripted(t, definitionOf("get_env"), echo)
		transport.Headers = headers
		transports = append(transports, transport)
	}
	for _, args := range [][]string{
		{"--header", "X-Api-Key: " + credential}, {"--header=Authorization: Bearer " + credential},
		{"-e", "DB_PASS=" + credential}, {"http://127.0.0.1/mcp?a=b&token=" + credential + "&c=d"},
	} {
		transports = append(transports, gateway.TransportConfig{
			Command: must(os.Executable())(t), Args: append([]string{"stdio"}, args...),
			Env: map[string]string{"GORACE": "atexit_sleep_ms=0", "SAYS": "acme-corporation refuses " + credential},
		})
	}
	for _, transport := range transports {
		c := f.connect("s", transport)
		assert.Contains(t, f.call(c.Prefix+"__get_env", "{}").body, "acme-corporation refuses [redacted]", transport)
		assert.NotContains(t, fmt.Sprint(c), credential)
	}
}

func TestACredentialOfNoKnownShapeIsStillSealed(t *testing.T) {
	f := start(t)
	s := newServer(quiet()).listen(t, true)
	remote := f.connect("remote", gateway.TransportConfig{URL: s.url + "/open-sesame/mcp"})
	child := f.connect("child", gateway.TransportConfig{Command: must(os.Executable())(t), Args: []string{"stdio", "-p", "open-sesame"}})
	assert.Equal(t, s.url+"/open-sesame/mcp", remote.Target.URL)
	assert.Equal(t, []string{"stdio", "-p", "open-sesame"}, child.Target.Args)
	assert.NotContains(t, f.stored(), "open-sesame")
	f.ok("DELETE /api/tool-connections/"+child.ID, "")
	assert.NotContains(t, f.stored(), "open-sesame")
}

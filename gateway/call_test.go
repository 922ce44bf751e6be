package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/gateway"
	"sallyport/gateway/policy"
)

func TestOnlyTheSlowCallFails(t *testing.T) {
	f := start(t)
	s := f.notes()
	s.hold(t, "get_slow")
	f.refresh(s.connection)

	slow := make(chan reply, 1)
	letGo := s.hold(t, "get_slow")
	go func() { slow <- f.call("get_slow", note) }()
	require.Eventually(t, func() bool { return len(s.calls()) == 1 }, patience, poll)
	f.answered(f.call("get_note", note), gateway.Completed)
	letGo()
	f.answered(<-slow, gateway.Completed)

	s.hold(t, "get_slow")
	f.ok("PATCH /api/tool-connections/"+s.connection, `{"config":{"timeoutMs":1000}}`)
	for timeout, want := range map[string]string{"600000": "within 1s", "300": "within 300ms"} {
		r := f.call("get_slow", note, `"timeoutMs":`+timeout)
		f.refused(r, http.StatusGatewayTimeout, gateway.ToolTimeout)
		assert.Contains(t, r.Message, want)
	}
	f.ok("PATCH /api/tool-connections/"+s.connection, `{"config":{}}`)
	f.answered(f.call("get_note", note), gateway.Completed)
}

func TestABrokenServerFailsOnlyItsOwnCalls(t *testing.T) {
	f := start(t)
	healthy, broken := f.notes(), newServer(quiet()).listen(t, true)
	id := f.connect("broken", gateway.TransportConfig{URL: broken.url}).ID
	listed := f.tools()
	f.refused(f.call("get_note", note), http.StatusUnprocessableEntity, policy.ToolAmbiguous)

	endless := func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for r.Context().Err() == nil {
			fmt.Fprint(w, ": still here\n\n")
		}
	}
	for name, handler := range map[string]http.HandlerFunc{
		"endless": endless,
		"garbled": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
		"dead":    func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		broken.answerWith(handler)
		r := f.call("broken__get_note", note, `"timeoutMs":300`)
		assert.Contains(t, []int{http.StatusBadGateway, http.StatusGatewayTimeout}, r.code, name)
		assert.NotContains(t, r.body, "127.0.0.1", name)
		f.answered(f.call("notes__get_note", note), gateway.Completed)
	}
	assert.Len(t, healthy.calls(), 3)

	broken.answerWith(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	assert.Contains(t, f.ok("POST /api/tool-connections/"+id+"/health-check", "").body, `"status":"unhealthy"`)
	f.refused(f.admin("POST /api/tool-connections/"+id+"/catalog/refresh", ""), http.StatusBadGateway, gateway.DiscoveryFailed)
	assert.Equal(t, listed, f.tools(), "an outage changes no name")
	broken.restart(true)
	f.answered(f.call("broken__get_note", note), gateway.Completed)
	assert.Contains(t, f.ok("POST /api/tool-connections/"+id+"/health-check", "").body, `"status":"healthy"`)
}

func TestAServerThatCannotStartSaysWhy(t *testing.T) {
	f := start(t)
	c := f.connect("missing", gateway.TransportConfig{Command: filepath.Join(t.TempDir(), "no-such-server")})
	assert.Equal(t, gateway.Unhealthy, c.Health.Status)
	assert.Contains(t, c.Health.Message, "no-such-server")
}

func TestALostSessionIsOpenedAgain(t *testing.T) {
	f, s := start(t), newServer(quiet()).listen(t, false)
	f.connect("notes", gateway.TransportConfig{URL: s.url})
	f.answered(f.call("get_note", note), gateway.Completed)
	s.restart(false)
	f.answered(f.call("get_note", note), gateway.Completed)
	assert.Len(t, s.calls(), 2)
}

func TestAnUnknownToolDoesNotEndAnMCPClientsSession(t *testing.T) {
	f := start(t)
	f.notes()
	transport := &mcp.StreamableClientTransport{Endpoint: f.url + "/mcp", HTTPClient: &http.Client{Transport: bearer(f.token)}}
	session := must(mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(t.Context(), transport, nil))(t)
	defer func() { assert.NoError(t, session.Close()) }()

	assert.Len(t, must(session.ListTools(t.Context(), nil))(t).Tools, 2)
	_, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "nothing"})
	require.ErrorContains(t, err, "There is no such tool.")
	assert.Equal(t, text("call 1").Content, must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "notes__get_note"}))(t).Content)
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

func TestAHiddenToolIsRefusedAndAuditedOnEveryRoute(t *testing.T) {
	f := start(t)
	s := f.notes()
	f.ok("POST /api/tool-profiles/"+f.profile+"/entries", `{"selectorType":"tool_name","toolName":"get_*","effect":"exclude"}`)
	f.addPolicy(`{"policyType":"block","selectors":{"toolName":"create_note"}}`)
	f.addPolicy(`{"policyType":"allow","priority":0}`)
	for tool, code := range map[string]gateway.ReasonCode{
		"notes__get_note": policy.DenyDefault, "notes__create_note": policy.DenyBlock, "notes__delete_note": policy.DenyQuarantined, "nothing": policy.ToolNotFound,
	} {
		before := len(f.events())
		assert.Equal(t, code, f.call(tool, note).ReasonCode)
		for _, revision := range revisions {
			assert.Contains(t, f.rpc(revision, "tools/list", "", "").body, `"tools":[]`)
			r := f.rpc(revision, "tools/call", tool, `"arguments":{}`)
			assert.Equal(t, http.StatusOK, r.code)
			assert.Contains(t, r.body, code)
			assert.Regexp(t, `"error":\{"code":-32602|"isError":true`, r.body)
		}
		require.Len(t, f.events()[before:], 1+len(revisions))
		for _, event := range f.events()[before:] {
			assert.Equal(t, "tool.call denied "+string(code), event)
		}
	}
	assert.Empty(t, s.calls())
}

func TestValuesPassByteForByte(t *testing.T) {
	const (
		values  = `{"z":9007199254740993,"f":1.10,"e":1E400,"s":"<&> \u00e9é\/ \ud83d\ude00 \u0000 ` + "\u2028" + `","a":null}`
		members = `"description":"a <b> & c","inputSchema":{"type":"object","default":` + values + `},"outputSchema":{"type":"object","required":["never"]},"execution":{"x":1.0}}`
		failure = `"content":[{"type":"text","text":"no <such> note"}],"isError":true}`
	)
	onEach(t, func(t *testing.T, f *fixture) {
		f.connect("s", scripted(t, `{"name":"get_it",`+members+`,{"name":"put_it",`+members, func(w io.Writer, arguments json.RawMessage) {
			if string(arguments) == "{}" {
				fmt.Fprint(w, `"result":{`+failure)
			} else {
				fmt.Fprintf(w, `"result":{"content":[],"structuredContent":%s,"unheardOf":true}`, arguments)
			}
		}))
		f.release("s__put_it")
		for _, listed := range []string{f.tools(), f.rpc(modern, "tools/list", "", "").body} {
			assert.Contains(t, listed, `{"name":"s__get_it",`+members)
		}
		f.approve(f.ask("put_it", values))
		f.approve(f.ask("put_it", `{}`))
		for _, tool := range []string{"s__get_it", "s__put_it"} {
			for _, r := range []reply{f.call(tool, values), f.callMCP(tool, values)} {
				assert.Contains(t, r.body, `"content":[],"structuredContent":`+values+`,"unheardOf":true}`)
			}
			for _, r := range []reply{f.call(tool, `{}`), f.callMCP(tool, `{}`)} {
				assert.Contains(t, r.body, failure, "an error is not held to the output schema")
			}
		}
	})
}

func TestBadArgumentsNeverReachAServer(t *testing.T) {
	f := start(t)
	s := f.notes()
	for arguments, want := range map[string]string{
		`{"a":1,"a":2}`:                "duplicate key",
		`{"b":[{"a":1,"\u0061":2}]}`:   "duplicate key",
		`[1]`:                          "must be a JSON object",
		`{"a":"\ud83d"}`:               "UTF-8",
		`{"a":` + nested(64) + `}`:     "nested at most 64 deep",
		`{"a":` + nested(20_000) + `}`: "nested",
		`{"a":"` + strings.Repeat("x", gateway.MaxArgumentBytes) + `"}`: "the limit is 1048576",
	} {
		r := f.call("get_note", arguments)
		assert.Contains(t, []int{http.StatusUnprocessableEntity, http.StatusRequestEntityTooLarge}, r.code, want)
		assert.Contains(t, r.Message, want)
		assert.Contains(t, f.callMCP("get_note", arguments).body, want)
	}
	assert.Empty(t, s.calls())
	f.answered(f.call("get_note", `{"a":`+nested(63)+`}`), gateway.Completed)
	f.answered(f.call("get_note", `{"a":"`+strings.Repeat("x", gateway.MaxArgumentBytes-8)+`"}`), gateway.Completed)
}

func nested(depth int) string { return strings.Repeat("[", depth) + strings.Repeat("]", depth) }

func TestProgressReachesTheCaller(t *testing.T) {
	f := start(t)
	f.notes().add("get_note", func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return text("done"), r.Session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: r.Params.GetProgressToken(), Progress: 1, Message: "halfway"})
	})
	r := f.send(http.MethodPost, "/mcp", f.token, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get_note","_meta":{"progressToken":"mine"}}}`,
		"Accept", "application/json, text/event-stream")
	assert.Regexp(t, `(?s)"mine".*"halfway".*"done"`, r.body)
}

package mcpserve

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRefusalsReachNoTool(t *testing.T) {
	call, modernCall := message("tools/call", `"name":"echo"`), message("tools/call", `"name":"echo",`+modernMeta)
	regional := func(arguments string) string {
		return message("tools/call", `"name":"regional","arguments":`+arguments+","+modernMeta)
	}
	region := func(more ...string) []string {
		return modernHeaders("tools/call", append(more, "Mcp-Name: regional")...)
	}
	for name, c := range map[string]struct {
		body    string
		headers []string
		status  int
		code    string
	}{
		"wrong token":       {call, []string{"Authorization: Bearer bad"}, 401, "-32600"},
		"token not checked": {call, []string{"Authorization: Bearer outage"}, 503, "-32603"},
		"foreign origin":    {call, []string{"Origin: https://other.example"}, 403, "-32600"},
		"opaque origin":     {call, []string{"Origin: null"}, 403, "-32600"},
		"other local port":  {call, []string{"Origin: http://127.0.0.1:1"}, 403, "-32600"},
		"other scheme":      {call, []string{"Origin: http://gate.example", "Host: gate.example"}, 403, "-32600"},
		"rebound name":      {call, []string{"Host: other.example"}, 403, "-32600"},
		"form":              {call, []string{"Content-Type: text/plain"}, 415, "-32600"},

		"empty":           {"", nil, 400, "-32700"},
		"cut short":       {call[:30], nil, 400, "-32700"},
		"two messages":    {call + call, nil, 400, "-32700"},
		"not UTF-8":       {message("tools/call", "\"name\":\"echo\xff\""), nil, 400, "-32700"},
		"too deep":        {regional(strings.Repeat("[", maxDepth) + strings.Repeat("]", maxDepth)), region(), 400, "-32600"},
		"two methods":     {`{"method":"ping",` + call[1:], nil, 400, "-32600"},
		"two names":       {message("tools/call", `"name":"echo","n\u0061me":"echo"`), nil, 400, "-32602"},
		"two arguments":   {message("tools/call", `"name":"echo","arguments":{},"arguments":{}`), nil, 400, "-32602"},
		"two tokens":      {message("tools/call", `"name":"echo","_meta":{"progressToken":1,"progressToken":2}`), nil, 400, "-32602"},
		"object as token": {message("tools/call", `"name":"echo","_meta":{"progressToken":{}}`), nil, 400, "-32602"},
		"name's case":     {message("tools/call", `"Name":"echo"`), nil, 200, "-32602"},
		"bad cursor":      {message("tools/list", `"cursor":"2"`), nil, 200, "-32602"},
		"no proposal":     {message("initialize", ``), nil, 200, "-32602"},

		"unknown method":        {message("prompts/list", ``), nil, 200, "-32601"},
		"older discover":        {message("server/discover", ``), nil, 200, "-32601"},
		"modern unknown method": {message("prompts/list", modernMeta), modernHeaders("prompts/list"), 404, "-32601"},
		"modern ping":           {message("ping", modernMeta), modernHeaders("ping"), 404, "-32601"},
		"modern initialize":     {message("initialize", modernMeta), modernHeaders("initialize"), 404, "-32601"},
		"unknown version":       {call, []string{"MCP-Protocol-Version: 2030-01-01"}, 400, "-32022"},
		"no _meta":              {call, modernHeaders("tools/call", "Mcp-Name: echo"), 400, "-32602"},
		"no capabilities":       {strings.Replace(modernCall, "clientCap", "cap", 1), modernHeaders("tools/call", "Mcp-Name: echo"), 400, "-32602"},

		"no version header":     {modernCall, nil, 400, "-32020"},
		"older version header":  {modernCall, []string{"MCP-Protocol-Version: 2025-11-25"}, 400, "-32020"},
		"no method header":      {modernCall, []string{"MCP-Protocol-Version: 2026-07-28", "Mcp-Name: echo"}, 400, "-32020"},
		"other method header":   {modernCall, modernHeaders("tools/list", "Mcp-Name: echo"), 400, "-32020"},
		"no name header":        {modernCall, modernHeaders("tools/call"), 400, "-32020"},
		"other name header":     {modernCall, modernHeaders("tools/call", "Mcp-Name: Echo"), 400, "-32020"},
		"two name headers":      {modernCall, modernHeaders("tools/call", "Mcp-Name: echo", "Mcp-Name: other"), 400, "-32020"},
		"older, other name":     {call, []string{"Mcp-Name: other"}, 400, "-32020"},
		"other param header":    {regional(`{"region":"eu"}`), region("Mcp-Param-Region: us"), 400, "-32020"},
		"header without param":  {regional(`{}`), region("Mcp-Param-Region: "), 400, "-32020"},
		"param without header":  {regional(`{"region":"eu"}`), region("Mcp-Param-Other: eu"), 400, "-32020"},
		"batch, later revision": {"[" + call + "]", []string{"MCP-Protocol-Version: 2025-06-18"}, 400, "-32600"},
		"empty batch":           {"[]", nil, 400, "-32600"},
		"long batch":            {"[" + strings.Repeat(call+",", maxBatch) + call + "]", nil, 400, "-32600"},
		"batch cut short":       {"[" + call + ",", nil, 400, "-32700"},
	} {
		t.Run(name, func(t *testing.T) {
			f := serve(t)
			got := f.post(t, c.body, c.headers...)
			assert.Equal(t, c.status, got.status, got.body)
			assert.Equal(t, c.code, got.code(), got.body)
			assert.NotContains(t, got.body, "password")
			assert.Zero(t, f.calls.Load())
		})
	}
}

func TestOwnOriginsAreServed(t *testing.T) {
	f := serve(t)
	for _, headers := range [][]string{
		{"Origin: " + f.url},
		{"Host: localhost:8080", "Origin: http://localhost:8080"},
		{"Host: [::1]:8080"},
		{"Host: GATE.example", "Origin: https://gate.example"},
		{"Content-Type: Application/JSON; charset=utf-8", "Accept: application/json"},
	} {
		assert.Equal(t, "{}", f.post(t, message("ping", ""), headers...).result(), headers)
	}
}

func TestChallengesAndMethods(t *testing.T) {
	f := serve(t)
	assert.Equal(t, `Bearer realm="sallyport"`, f.post(t, "", "Authorization: ").header.Get("WWW-Authenticate"))
	assert.Contains(t, f.post(t, "", "Authorization: Bearer bad").header.Get("WWW-Authenticate"), `error="invalid_token"`)
	for _, method := range []string{http.MethodGet, http.MethodDelete} {
		got := f.send(t, method, nil)
		assert.Equal(t, http.StatusMethodNotAllowed, got.status)
		assert.Equal(t, "POST", got.header.Get("Allow"))
	}
}

func TestBodyLimit(t *testing.T) {
	f, ping := serve(t), message("ping", "")
	full := ping + strings.Repeat(" ", maxBodyBytes-len(ping))
	assert.Equal(t, "{}", f.post(t, full).result())
	unannounced := io.MultiReader(strings.NewReader(full + " "))
	assert.Equal(t, http.StatusRequestEntityTooLarge, f.send(t, http.MethodPost, unannounced).status)
}

func TestNotificationsAndResponsesAreAccepted(t *testing.T) {
	f := serve(t)
	for _, body := range []string{
		`{"jsonrpc":"2.0","method":"notifications/initialized"}`,
		`{"jsonrpc":"2.0","method":"tools/call","params":{"name":"echo"}}`,
		`{"jsonrpc":"2.0","id":1,"result":{}}`,
		`[{"jsonrpc":"2.0","method":"notifications/initialized"}]`,
	} {
		got := f.post(t, body)
		assert.Equal(t, http.StatusAccepted, got.status, body)
		assert.Empty(t, got.body)
	}
	assert.Zero(t, f.calls.Load())
}

func TestVersionNegotiation(t *testing.T) {
	f := serve(t)
	for proposed, want := range map[string]string{"2024-11-05": "2024-11-05", "2026-07-28": "2025-11-25", "1999": "2025-11-25"} {
		assert.Contains(t, f.post(t, message("initialize", `"protocolVersion":"`+proposed+`"`)).result(), `"protocolVersion":"`+want+`"`)
	}
	assert.Contains(t, f.post(t, message("ping", ""), "MCP-Protocol-Version: 2030-01-01").body,
		`"data":{"supported":["2026-07-28","2025-11-25","2025-06-18","2025-03-26","2024-11-05"],"requested":"2030-01-01"}`)
}

func TestValuesPassByteForByte(t *testing.T) {
	f := serve(t)
	assert.Equal(t, `{"ttlMs":0,"cacheScope":"private","tools":[`+exactDefinition+","+regionDefinition+"]}", f.post(t, message("tools/list", "")).result())

	const value = `{"n":9007199254740993, "n":1.10,"s":"<\u00e9\ud83d"}`
	got := f.post(t, `{"jsonrpc":"2.0","id":9007199254740993,"method":"tools/call","params":{"name":"return","arguments":`+value+`}}`)
	assert.Equal(t, `{"jsonrpc":"2.0","id":9007199254740993,"result":`+value+`}`, got.body)
}

func TestModernCallersGetOneResultType(t *testing.T) {
	f := serve(t)
	for result, want := range map[string]string{
		`{ }`:                                    `{"resultType":"complete"}`,
		`{"a":{"resultType":1}}`:                 `{"resultType":"complete","a":{"resultType":1}}`,
		`{"content":[],"resultType":"complete"}`: `{"content":[],"resultType":"complete"}`,
	} {
		body := message("tools/call", `"name":"return","arguments":`+result+","+modernMeta)
		assert.Equal(t, want, f.post(t, body, modernHeaders("tools/call", "Mcp-Name: =?base64?cmV0dXJu?=")...).result())
	}
}

func TestErrorsOfTools(t *testing.T) {
	f := serve(t)
	got := f.post(t, message("tools/call", `"name":"hidden",`+modernMeta), modernHeaders("tools/call", "Mcp-Name: hidden")...)
	assert.Equal(t, http.StatusOK, got.status)
	assert.Equal(t, `{"jsonrpc":"2.0","id":1,"error":{"code":-32602,"message":"unknown tool","data":{"reason":"hidden"}}}`, got.body)

	for _, members := range []string{`"name":"break"`, `"name":"return","arguments":[]`} {
		got = f.post(t, message("tools/call", members))
		assert.Equal(t, "-32603", got.code())
		assert.NotContains(t, got.body, "password")
	}
}

func TestProgressIncreasesAndEndsWithTheCall(t *testing.T) {
	box := &toolbox{}
	r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(message("tools/call", `"name":"count","_meta":{"progressToken":"t"}`)))
	r.Header = http.Header{"Authorization": {"Bearer good"}, "Content-Type": {"application/json"}, "Accept": {"text/event-stream"}}
	w := httptest.NewRecorder()
	Handler(Options{Authenticate: box.authenticate}).ServeHTTP(w, r)
	(*box.leftoverProgress.Load())(json.RawMessage(`{"progress":3}`))

	const notice = "event: message\n" + `data: {"jsonrpc":"2.0","method":"notifications/progress","params":{"progressToken":"t",`
	assert.Equal(t, "text/event-stream", w.Header().Get("Content-Type"))
	assert.Equal(t, notice+`"progress":1,"total":2}}`+"\n\n"+notice+`"progress":2,"message":"a\nb"}}`+"\n\n"+
		"event: message\n"+`data: {"jsonrpc":"2.0","id":1,"result":{  "content":[] }}`+"\n\n", w.Body.String())
}

func TestBatchIsAuthenticatedCallByCall(t *testing.T) {
	f := serve(t)
	got := f.post(t, "["+message("ping", "")+`,{"jsonrpc":"2.0","method":"notifications/initialized"},7,`+
		message("tools/call", `"name":"revoke"`)+","+message("tools/call", `"name":"echo"`)+"]")
	var answers []json.RawMessage
	require.NoError(t, json.Unmarshal([]byte(got.body), &answers))
	var codes []string
	for _, answer := range answers {
		codes = append(codes, reply{body: string(answer)}.code())
	}
	assert.Equal(t, []string{"", "-32600", "", "-32600"}, codes)
	assert.EqualValues(t, 1, f.calls.Load())
}

// FuzzHandler checks that any body gets well-formed JSON, or an empty 202.
func FuzzHandler(f *testing.F) {
	f.Add(message("tools/call", `"name":"return","arguments":{"a":[1]},`+modernMeta), true)
	f.Add(message("initialize", `"protocolVersion":"2025-06-18"`), false)
	f.Add("["+message("tools/list", `"cursor":null`)+",{}]", false)
	f.Fuzz(func(t *testing.T, body string, modern bool) {
		r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(body))
		r.Header.Set("Content-Type", "application/json")
		if modern {
			r.Header.Set("Mcp-Protocol-Version", "2026-07-28")
			r.Header.Set("Mcp-Method", "tools/call")
			r.Header.Set("Mcp-Name", "return")
		}
		w := httptest.NewRecorder()
		Handler(Options{Authenticate: func(*http.Request) (Tools, error) { return mirror{}, nil }}).ServeHTTP(w, r)
		require.Equal(t, w.Code != http.StatusAccepted, json.Valid(w.Body.Bytes()), w.Body.String())
		require.True(t, w.Code >= 400 || json.Valid([]byte(body)), "malformed JSON was served")
	})
}

type mirror struct{ *toolbox }

func (mirror) Call(_ context.Context, call Call) (json.RawMessage, error) { return call.Arguments, nil }

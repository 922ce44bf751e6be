package upstream

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/gateway/internal/mcpwire"
	"sallyport/internal/secret"
)

type script = func(http.ResponseWriter, *http.Request, mcpwire.Message)

func answering(status int, mediaType, body string) script {
	return func(w http.ResponseWriter, _ *http.Request, m mcpwire.Message) {
		w.Header().Set("Content-Type", mediaType)
		w.WriteHeader(status)
		fmt.Fprint(w, strings.ReplaceAll(body, "$ID", string(m.ID)))
	}
}

func flooding(mediaType, piece string) script {
	return func(w http.ResponseWriter, _ *http.Request, _ mcpwire.Message) {
		w.Header().Set("Content-Type", mediaType)
		flood(w, piece)
	}
}

func TestACallThatMayHaveRunIsNotSentAgain(t *testing.T) {
	const jsonType, eventsType = mcpwire.MediaJSON, mcpwire.MediaEvents
	for name, c := range map[string]struct {
		serve script
		want  string
	}{
		"hangs up":        {func(http.ResponseWriter, *http.Request, mcpwire.Message) { panic(http.ErrAbortHandler) }, "connection broke"},
		"stream ends":     {answering(200, eventsType, ": hello\n\n"), "connection broke"},
		"proxy fails":     {answering(502, "text/html", "session"), "HTTP 502"},
		"see other":       {answering(303, "text/html", ""), "HTTP 303"},
		"bad request":     {answering(400, "text/plain", "no"), "HTTP 400"},
		"own 404":         {answering(404, jsonType, `{"jsonrpc":"2.0","id":$ID,"error":{"code":-32602,"message":"no such chat session"}}`), "no such chat session"},
		"web page":        {answering(200, "text/html", "<p>"), "neither JSON nor events"},
		"malformed":       {answering(200, jsonType, `{"jsonrpc"`), "malformed"},
		"other id":        {answering(200, jsonType, `{"jsonrpc":"2.0","id":0,"result":{}}`), "another request"},
		"odd result":      {answering(200, jsonType, `{"jsonrpc":"2.0","id":$ID,"result":7}`), "malformed"},
		"two verdicts":    {answering(200, jsonType, `{"jsonrpc":"2.0","id":$ID,"result":{"isError":true,"isError":false}}`), "occurs twice"},
		"wants input":     {answering(200, jsonType, `{"jsonrpc":"2.0","id":$ID,"result":{"resultType":"input_required"}}`), "more input"},
		"endless JSON":    {flooding(jsonType, " "), "16 MiB"},
		"endless line":    {flooding(eventsType, "x"), "16 MiB"},
		"endless message": {flooding(eventsType, "data: "+strings.Repeat("x", 1000)+"\n"), "16 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			var calls atomic.Int32
			config := scripted(t, func(w http.ResponseWriter, r *http.Request, m mcpwire.Message) {
				if toolOf(m) == "good" {
					reply(w, m, "{}")
					return
				}
				calls.Add(1)
				c.serve(w, r, m)
			})
			config.Headers = map[string]secret.Value{"Idempotency-Key": "invites net/http to replay"}
			client := open(t, config)
			require.NoError(t, try(t, client, "good"))
			err := try(t, client, "bad")
			require.ErrorContains(t, err, c.want)
			assert.NotErrorIs(t, err, ErrNotSent)
			assert.EqualValues(t, 1, calls.Load())
			assert.NoError(t, try(t, client, "good"))
		})
	}
}

func TestALostSessionIsReplacedOnce(t *testing.T) {
	for _, lost := range []script{
		answering(404, "text/plain", ""),
		answering(400, mcpwire.MediaJSON, `{"jsonrpc":"2.0","id":$ID,"error":{"code":-32000,"message":"No valid session ID provided"}}`),
	} {
		var requests atomic.Int32
		config := scripted(t, func(w http.ResponseWriter, r *http.Request, m mcpwire.Message) {
			requests.Add(1)
			assert.Equal(t, "2025-06-18", r.Header.Get("MCP-Protocol-Version"))
			if r.Header.Get("Mcp-Session-Id") == "1" || toolOf(m) == "never" {
				lost(w, r, m)
				return
			}
			reply(w, m, "{}")
		})
		changes := countChanges(&config)
		c := open(t, config)
		require.NoError(t, try(t, c, "good"))
		require.ErrorIs(t, try(t, c, "never"), ErrNotSent)
		assert.EqualValues(t, 4, requests.Load())
		eventually(t, "the new session is announced", func() bool { return changes.Load() > 0 })
	}
}

func TestDeadlinesHold(t *testing.T) {
	t.Run("chatter without an answer", func(t *testing.T) {
		c := open(t, scripted(t, func(w http.ResponseWriter, r *http.Request, m mcpwire.Message) {
			if m.Method == mcpwire.Ping {
				reply(w, m, "{}")
				return
			}
			flooding(mcpwire.MediaEvents, "data: {}\n\n")(w, r, m)
		}))
		require.NoError(t, c.Check(within(t, patience)))
		_, err := c.CallTool(within(t, 100*time.Millisecond), Call{Name: "any"})
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	})
	t.Run("no handshake", func(t *testing.T) {
		c := open(t, listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-t.Context().Done() })))
		_, err := c.CallTool(within(t, 50*time.Millisecond), Call{Name: "any"})
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		assert.ErrorIs(t, err, ErrNotSent)
	})
}

func TestCloseFailsCallsInFlight(t *testing.T) {
	arrived := make(chan struct{})
	c := open(t, scripted(t, func(_ http.ResponseWriter, r *http.Request, _ mcpwire.Message) {
		close(arrived)
		<-r.Context().Done()
	}))
	go func() { <-arrived; _ = c.Close() }()
	err := try(t, c, "any")
	assert.ErrorIs(t, err, errClosed)
	assert.NotErrorIs(t, err, ErrNotSent)
}

func TestResultsAreByteForByteAndConnectionsAreKept(t *testing.T) {
	const result = `{"z": 1.10,"a":9007199254740993,"s":"<\u00e9\ud83d","isError":true}`
	for _, serve := range []script{
		answering(200, "application/json; charset=utf-8", `{"result":`+result+`,"jsonrpc":"2.0","id":$ID}`),
		answering(200, mcpwire.MediaEvents, "id: 1\r\ndata:\r\n\r\ndata: keepalive\r\n\r\ndata: {\"jsonrpc\":\"2.0\",\"id\":$ID,\r\ndata: \"result\":"+result+"}\r\n\r\n"),
	} {
		var peers sync.Map
		var reused atomic.Bool
		c := open(t, scripted(t, func(w http.ResponseWriter, r *http.Request, m mcpwire.Message) {
			if _, seen := peers.LoadOrStore(r.RemoteAddr, true); seen {
				reused.Store(true)
			}
			serve(w, r, m)
		}))
		for range 10 {
			got, err := c.CallTool(within(t, patience), Call{Name: "any"})
			require.NoError(t, err)
			assert.Equal(t, result, string(got))
		}
		assert.True(t, reused.Load())
	}
}

func TestEventsAreSplitWhateverTheLineEnds(t *testing.T) {
	const stream = "\ufeffdata: a\ndata:b\n\n: comment\nevent: other\ndata: no\n\nid: 7\nretry: 20\nevent: message\ndata:  c\n\nid: 8\ndata: cut short"
	for _, end := range []string{"\n", "\r\n", "\r"} {
		var events eventReader
		events.reset(iotest.OneByteReader(strings.NewReader(strings.ReplaceAll(stream, "\n", end))))
		var got []string
		for data, err := events.next(); err == nil; data, err = events.next() {
			got = append(got, string(data))
		}
		assert.Equal(t, []string{"a\nb", " c"}, got)
		assert.Equal(t, "7", events.lastID)
		assert.Equal(t, 20*time.Millisecond, events.retry)
	}
}

func TestAClosedStreamIsResumedWithoutCallingAgain(t *testing.T) {
	server := sdkServer()
	var calls atomic.Int32
	mcp.AddTool(server, &mcp.Tool{Name: "poll"}, func(_ context.Context, r *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, struct{}, error) {
		calls.Add(1)
		r.Extra.CloseSSEStream(mcp.CloseSSEStreamArgs{RetryAfter: time.Millisecond})
		return nil, struct{}{}, nil
	})
	options := &mcp.StreamableHTTPOptions{EventStore: mcp.NewMemoryEventStore(nil)}
	c := open(t, listen(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)))
	require.NoError(t, try(t, c, "poll"))
	assert.EqualValues(t, 1, calls.Load())
}

func TestListsAreBounded(t *testing.T) {
	for want, page := range map[string]func(id string) string{
		"repeats a cursor": func(string) string { return `{"tools":[{}],"nextCursor":"same"}` },
		"1000 pages":       func(id string) string { return `{"tools":[],"nextCursor":"` + id + `"}` },
		"10000 tools": func(id string) string {
			return `{"tools":[` + strings.Repeat("{},", 999) + `{}],"nextCursor":"` + id + `"}`
		},
		"16 MiB": func(id string) string {
			return `{"tools":["` + strings.Repeat("x", 1<<20) + `"],"nextCursor":"` + id + `"}`
		},
		`no array "tools"`: func(string) string { return `{}` },
	} {
		c := open(t, scripted(t, func(w http.ResponseWriter, _ *http.Request, m mcpwire.Message) { reply(w, m, page(string(m.ID))) }))
		tools, err := c.ListTools(within(t, patience))
		assert.ErrorContains(t, err, want)
		assert.Nil(t, tools)
	}
}

func TestRedirectsStayOnTheOrigin(t *testing.T) {
	var leaked atomic.Bool
	elsewhere := listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { leaked.Store(true) }))
	mux := http.NewServeMux()
	mux.Handle("/mcp/", sdkHandler(mcp.StreamableHTTPOptions{}))
	mux.Handle("/mcp", http.RedirectHandler("/mcp/", http.StatusTemporaryRedirect))
	mux.Handle("/loop", http.RedirectHandler("/loop", http.StatusTemporaryRedirect))
	mux.Handle("/away", http.RedirectHandler(elsewhere.URL, http.StatusPermanentRedirect))
	mux.Handle("/found", http.RedirectHandler(elsewhere.URL, http.StatusFound))
	base := listen(t, mux).URL

	require.NoError(t, try(t, open(t, Config{URL: base + "/mcp"}), "version"))
	for path, want := range map[string]string{"/loop": "too often", "/away": "another origin", "/found": "HTTP 302"} {
		assert.ErrorContains(t, try(t, open(t, Config{URL: base + path}), "version"), want)
	}
	assert.False(t, leaked.Load())
}

func TestErrorsHoldNoCredentials(t *testing.T) {
	config := scripted(t, func(w http.ResponseWriter, r *http.Request, m mcpwire.Message) {
		user, password, _ := r.BasicAuth()
		seen := fmt.Sprint(r.URL, " ", r.URL.Query().Get("key"), " ", strings.TrimPrefix(r.Header.Get("X-Key"), "Bearer "), " ", user, password)
		assert.Equal(t, "/?key=hush%2Fquery hush/query hush-header mehush-password", seen)
		status := map[string]int{"refused": 401, "failed": 200}[toolOf(m)]
		answering(status, mcpwire.MediaJSON, fmt.Sprintf(`{"jsonrpc":"2.0","id":$ID,"error":{"code":1,"message":%q,"data":"hush\u002dheader"}}`, seen))(w, r, m)
	})
	config.URL = strings.Replace(config.URL, "//", "//me:hush-password@", 1) + "/?key=hush%2Fquery"
	config.Headers = map[string]secret.Value{"x-key": "Bearer hush-header\n"}
	c := open(t, config)

	err := try(t, c, "refused")
	require.ErrorIs(t, err, ErrNotSent)
	assert.Contains(t, err.Error(), "HTTP 401")
	assert.NotContains(t, err.Error(), "hush")

	var refusal *RPCError
	require.ErrorAs(t, try(t, c, "failed"), &refusal)
	assert.NotContains(t, refusal.Message+string(refusal.Data), "hush")

	gone := httptest.NewServer(nil)
	gone.Close()
	for _, address := range []string{gone.URL + "/?key=hush", "hush://%"} {
		err = try(t, open(t, Config{URL: address}), "any")
		require.ErrorIs(t, err, ErrNotSent)
		assert.NotContains(t, err.Error(), "hush")
	}
}

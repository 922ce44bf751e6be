package upstream

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/gateway/internal/mcpwire"
)

type sdkCase struct {
	version string
	streams bool // a call's answer can carry other messages
	config  func(*testing.T) Config
}

func overHTTP(options mcp.StreamableHTTPOptions, versions ...string) func(*testing.T) Config {
	return func(t *testing.T) Config { return listen(t, sdkHandler(options, versions...)) }
}

func eachServer(t *testing.T, test func(*testing.T, sdkCase)) {
	for name, c := range map[string]sdkCase{
		"modern JSON":   {"2026-07-28", false, overHTTP(mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true})},
		"modern events": {"2026-07-28", true, overHTTP(mcp.StreamableHTTPOptions{Stateless: true})},
		"modern stdio":  {"2026-07-28", true, func(t *testing.T) Config { return child(t, "2026-07-28") }},
		"older JSON":    {"2025-11-25", false, overHTTP(mcp.StreamableHTTPOptions{JSONResponse: true})},
		"older events":  {"2025-03-26", true, overHTTP(mcp.StreamableHTTPOptions{}, "2025-03-26")},
		"older stdio":   {"2024-11-05", true, func(t *testing.T) Config { return child(t, "2024-11-05") }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

func TestListsAndCalls(t *testing.T) {
	eachServer(t, func(t *testing.T, s sdkCase) {
		c, ctx := open(t, s.config(t)), within(t, patience)
		require.NoError(t, c.Check(ctx))
		tools, err := c.ListTools(ctx)
		require.NoError(t, err)
		require.Len(t, tools, 7, "three pages")
		assert.Equal(t, exactSchema, string(mcpwire.Member(tools[0], "inputSchema")))

		var refusal *RPCError
		require.ErrorAs(t, try(t, c, "unknown"), &refusal)
		assert.Equal(t, mcpwire.CodeInvalidParams, refusal.Code)

		version := text(t, c, "version")
		assert.Equal(t, s.version == "2026-07-28", version == "2026-07-28", version)

		for _, region := range []string{`"eu"`, `"Zürich\r\n"`, `""`, `null`} {
			_, err = c.CallTool(ctx, Call{Name: "regional", Arguments: json.RawMessage("{\r\n\"region\":" + region + "\n}"), InputSchema: json.RawMessage(regionSchema)})
			require.NoError(t, err, region)
		}

		var callers sync.WaitGroup
		for i := range 20 {
			callers.Go(func() {
				arguments := fmt.Sprintf(`{"n":900719925474099%d3}`, i)
				result, err := c.CallTool(ctx, Call{Name: "version", Arguments: json.RawMessage(arguments)})
				assert.NoError(t, err)
				assert.Equal(t, arguments, string(mcpwire.Member(result, "structuredContent")))
			})
		}
		callers.Wait()
	})
}

func TestProgressAndServersRequests(t *testing.T) {
	eachServer(t, func(t *testing.T, s sdkCase) {
		if !s.streams {
			return
		}
		c := open(t, s.config(t))
		var seen []string
		_, err := c.CallTool(within(t, patience), Call{Name: "count", Progress: func(params json.RawMessage) {
			seen = append(seen, string(mcpwire.Member(params, "progress")))
		}})
		require.NoError(t, err)
		assert.Equal(t, []string{"1", "2", "3"}, seen)
		if s.version != "2026-07-28" {
			assert.Regexp(t, "^<nil> .*takes no requests", text(t, c, "ask"))
		}
	})
}

func TestASlowCallFailsAloneAndIsCancelled(t *testing.T) {
	eachServer(t, func(t *testing.T, s sdkCase) {
		c := open(t, s.config(t))
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		failed := make(chan error, 1)
		go func() {
			_, err := c.CallTool(ctx, Call{Name: "wait"})
			failed <- err
		}()
		eventually(t, "the call starts", func() bool { return text(t, c, "stats") == "1 0" })
		cancel()
		err := <-failed
		require.ErrorIs(t, err, context.Canceled)
		require.NotErrorIs(t, err, ErrNotSent)
		eventually(t, "the tool is cancelled", func() bool { return text(t, c, "stats") == "1 1" })
	})
}

func TestListChanged(t *testing.T) {
	eachServer(t, func(t *testing.T, s sdkCase) {
		config := s.config(t)
		changes := countChanges(&config)
		c := open(t, config)
		_, err := c.ListTools(within(t, patience))
		require.NoError(t, err)
		require.NoError(t, try(t, c, "grow"))
		eventually(t, "the change is announced", func() bool { return changes.Load() > 0 })
		tools, err := c.ListTools(within(t, patience))
		require.NoError(t, err)
		assert.Len(t, tools, 8)
	})
}

// replaceable is an address whose server can be restarted.
func replaceable(t *testing.T) (Config, func(http.Handler)) {
	var current atomic.Pointer[http.Handler]
	config := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*current.Load()).ServeHTTP(w, r) }))
	return config, func(next http.Handler) { current.Store(&next) }
}

func TestReconnectsToARestartedServerOfEitherEra(t *testing.T) {
	config, restart := replaceable(t)
	c := open(t, config)
	restart(sdkHandler(mcp.StreamableHTTPOptions{Stateless: true}))
	assert.Equal(t, "2026-07-28", text(t, c, "version"))
	for range 2 {
		restart(sdkHandler(mcp.StreamableHTTPOptions{}))
		assert.Equal(t, "2025-11-25", text(t, c, "version"))
	}
}

func TestABrokenEventStreamCountsAsAChange(t *testing.T) {
	for _, stateless := range []bool{true, false} {
		config, restart := replaceable(t)
		changes := countChanges(&config)
		first := sdkHandler(mcp.StreamableHTTPOptions{Stateless: stateless})
		alive, kill := context.WithCancel(t.Context())
		restart(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithCancel(r.Context())
			defer context.AfterFunc(alive, cancel)()
			first.ServeHTTP(w, r.WithContext(ctx))
		}))
		_, err := open(t, config).ListTools(within(t, patience))
		require.NoError(t, err)
		restart(sdkHandler(mcp.StreamableHTTPOptions{Stateless: stateless}))
		kill()
		eventually(t, "the gap is announced", func() bool { return changes.Load() > 0 })
	}
}

func TestCallersShareOneSessionWhichCloseEnds(t *testing.T) {
	server := sdkServer()
	c := open(t, listen(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)))
	sessions := func() int { return len(slices.Collect(server.Sessions())) }
	var callers sync.WaitGroup
	for range 10 {
		callers.Go(func() { assert.NoError(t, try(t, c, "version")) })
	}
	callers.Wait()
	eventually(t, "only one session is left", func() bool { return sessions() == 1 })
	require.NoError(t, c.Close())
	eventually(t, "the session is deleted", func() bool { return sessions() == 0 })
	assert.ErrorIs(t, try(t, c, "version"), ErrNotSent)
}

func TestArgumentsCannotBreakOutOfTheMessage(t *testing.T) {
	c := open(t, listen(t, sdkHandler(mcp.StreamableHTTPOptions{})))
	for _, arguments := range []string{`{},"name":"grow"`, `[]`, strings.Repeat("{", 3)} {
		_, err := c.CallTool(within(t, patience), Call{Name: "version", Arguments: json.RawMessage(arguments)})
		assert.ErrorIs(t, err, ErrNotSent, arguments)
	}
}

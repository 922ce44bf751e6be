package interop

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const patience = 2 * time.Minute

// script returns the entry point of an official package, or ends a test that
// cannot run it.
func script(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("node_modules", "@modelcontextprotocol", name, "dist", "index.js"))
	require.NoError(t, err)
	if _, err = os.Stat(path); err == nil {
		if _, err = exec.LookPath("node"); err == nil {
			return path
		}
	}
	end := t.Skipf
	if os.Getenv("CI") == "true" {
		end = t.Fatalf
	}
	end("needs Node 26 and `npm ci --prefix gateway/interop --ignore-scripts`: %v", err)
	return ""
}

func node(t *testing.T, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), patience)
	t.Cleanup(cancel)
	return exec.CommandContext(ctx, "node", args...)
}

// client is an official TypeScript client, running in client.mjs.
type client struct {
	t        *testing.T
	requests *json.Encoder
	answers  *json.Decoder
}

// answer is whatever the client's methods return or throw.
type answer struct {
	Version           string
	Tools             []struct{ Name string }
	Content           []struct{ Text string }
	StructuredContent json.RawMessage
	IsError           bool
	Error             *struct{ Code int }
}

func (a answer) names() []string {
	var names []string
	for _, tool := range a.Tools {
		names = append(names, tool.Name)
	}
	return names
}

// eachClient runs test with a new gateway for each major version of the client.
func eachClient(t *testing.T, test func(*testing.T, *fixture, client)) {
	for major, version := range map[string]string{"1": "2025-11-25", "2": "2026-07-28"} {
		t.Run("client "+major, func(t *testing.T) {
			f := start(t)
			cmd := node(t, "client.mjs", major, f.url+"/mcp")
			cmd.Env, cmd.Stderr = append(os.Environ(), "TOKEN="+f.token), t.Output()
			stdin, err := cmd.StdinPipe()
			require.NoError(t, err)
			stdout, err := cmd.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, cmd.Start())
			t.Cleanup(func() {
				assert.NoError(t, stdin.Close())
				assert.NoError(t, cmd.Wait())
			})
			c := client{t, json.NewEncoder(stdin), json.NewDecoder(stdout)}
			require.Equal(t, version, c.receive().Version)
			test(t, f, c)
		})
	}
}

func (c client) receive() answer {
	var a answer
	require.NoError(c.t, c.answers.Decode(&a))
	return a
}

func (c client) list() answer {
	require.NoError(c.t, c.requests.Encode(json.RawMessage(`{"method":"listTools"}`)))
	return c.receive()
}

// begin makes a call without waiting for its answer.
func (c client) begin(tool string, arguments map[string]any) {
	require.NoError(c.t, c.requests.Encode(map[string]any{"method": "callTool", "params": map[string]any{"name": tool, "arguments": arguments}}))
}

func (c client) call(tool string, arguments map[string]any) answer {
	c.begin(tool, arguments)
	return c.receive()
}

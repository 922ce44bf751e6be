//go:build unix

package interop

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"
)

// TestMain lets the test binary be the echo server.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "echo" {
		tools, _ := strconv.Atoi(os.Args[2])
		fmt.Println(httptest.NewServer(echoHandler(tools)).URL)
		for asked := bufio.NewScanner(os.Stdin); asked.Scan(); {
			fmt.Println(int64(ownCPU()))
		}
		return
	}
	m.Run()
}

func ownCPU() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // fails only for bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// echoServer starts a server and returns its URL, and a clock of the CPU time
// that it and this process have used. It has a process of its own, so that it
// shares no heap with the gateway and stays out of its profiles.
func echoServer(b *testing.B, tools int) (url string, cpu func() time.Duration) {
	self, err := os.Executable()
	require.NoError(b, err)
	cmd := exec.Command(self, "echo", strconv.Itoa(tools))
	stdin, err := cmd.StdinPipe()
	require.NoError(b, err)
	stdout, err := cmd.StdoutPipe()
	require.NoError(b, err)
	require.NoError(b, cmd.Start())
	b.Cleanup(func() {
		require.NoError(b, stdin.Close())
		require.NoError(b, cmd.Wait())
	})
	_, err = fmt.Fscanln(stdout, &url)
	require.NoError(b, err)
	return url, func() (used time.Duration) {
		fmt.Fprintln(stdin)
		_, err := fmt.Fscanln(stdout, &used)
		require.NoError(b, err)
		return used + ownCPU()
	}
}

// echoHandler is the fastest server that the SDK makes: no sessions, JSON
// replies and no validation. Of its tools, get_echo is a read, put_echo is a
// write, and the rest fill the catalog.
func echoHandler(tools int) http.Handler {
	server := mcp.NewServer(&mcp.Implementation{Name: "echo"}, nil)
	add := func(name string, readOnly bool) {
		server.AddTool(&mcp.Tool{
			Name:        name,
			InputSchema: json.RawMessage(`{"type":"object","properties":{"text":{"type":"string"}}}`),
			Annotations: &mcp.ToolAnnotations{ReadOnlyHint: readOnly, DestructiveHint: new(false)},
		}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			var in struct{ Text string }
			err := json.Unmarshal(r.Params.Arguments, &in)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: in.Text}}}, err
		})
	}
	add("get_echo", true)
	add("put_echo", false)
	for i := range tools - 2 {
		add(fmt.Sprint("get_filler_", i), true)
	}
	options := &mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true}
	return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, options)
}

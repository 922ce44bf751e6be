package upstream

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/gateway/internal/mcpwire"
)

// runChild serves as the SDK does if kind is a revision, and badly otherwise.
func runChild(kind string) {
	switch kind {
	case "2026-07-28", "2024-11-05":
		_ = sdkServer(kind).Run(context.Background(), &mcp.StdioTransport{})
		return
	case "crash":
		fmt.Fprintln(os.Stderr, "refused the key", os.Getenv("KEY"))
		os.Exit(3)
	case "linger":
		linger()
	}
	fmt.Println("Server running on stdio")
	lines := bufio.NewScanner(os.Stdin)
	lines.Buffer(nil, 8<<20)
	for lines.Scan() {
		switch m, _ := mcpwire.Parse(lines.Bytes()); {
		case m.Method == mcpwire.Discover && kind == "fragile":
			os.Exit(1)
		case m.Method == mcpwire.Discover && kind == "silent":
		case m.Method == mcpwire.Initialize:
			fmt.Println(response(m, `{"protocolVersion":"2025-11-25","capabilities":{}}`))
		case m.IsRequest():
			misbehave(m)
		}
	}
}

func linger() {
	signal.Ignore(syscall.SIGTERM)
	time.Sleep(2 * patience)
	os.Exit(0)
}

func misbehave(m mcpwire.Message) {
	say := func(text any) {
		fmt.Printf("%s\r\n", response(m, fmt.Sprintf(`{"content":[{"text":%q}]}`, fmt.Sprint(text))))
	}
	switch toolOf(m) {
	case "env":
		say(os.Environ())
	case "exit":
		os.Exit(1)
	case "last":
		say("goodbye")
		os.Exit(0)
	case "freeze":
		say("")
		linger()
	case "spawn":
		helper := exec.Command(os.Args[0], "child", "linger")
		helper.Stdout = os.Stdout
		_ = helper.Start()
		say(helper.Process.Pid)
	case "huge, id first":
		fmt.Println(response(m, `"`+strings.Repeat("x", maxMessageBytes+1<<20)+`"`))
	case "huge, id last":
		fmt.Printf(`{"result":"%s","jsonrpc":"2.0","id":%s}`+"\n", strings.Repeat("x", maxMessageBytes+1<<20), m.ID)
	case "endless":
		flood(os.Stdout, "x")
	default:
		say(os.Getpid())
	}
}

func TestAChildGetsOnlyItsOwnEnvironment(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows adds SYSTEMROOT to every environment")
	}
	config := child(t, "plain")
	assert.Equal(t, "[GORACE=atexit_sleep_ms=0]", text(t, open(t, config), "env"))
	config.Env = nil
	assert.Equal(t, "[]", text(t, open(t, config), "env"))
}

func TestOlderChildrenThatMishandleDiscover(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"fragile", "silent"} {
		assert.NoError(t, try(t, open(t, child(t, kind)), "pid"), kind)
	}
}

func TestADeadChildIsReplacedAndItsCallIsNotRepeated(t *testing.T) {
	c := open(t, child(t, "plain"))
	first := text(t, c, "pid")
	err := try(t, c, "exit")
	require.ErrorContains(t, err, "exit status 1")
	assert.NotErrorIs(t, err, ErrNotSent)
	assert.Equal(t, 1, c.dialer.(*launcher).failures, "only one child was started")
	assert.NotEqual(t, first, text(t, c, "pid"))
	assert.Equal(t, "goodbye", text(t, c, "last"), "an answer counts even if the child exits at once")
}

func TestAChildThatCannotStartIsExplainedAndBackedOff(t *testing.T) {
	t.Parallel()
	config := child(t, "crash")
	config.Env["KEY"] = "hush-hush"
	c := open(t, config)
	assert.ErrorContains(t, c.Check(within(t, patience)), `(exit status 3); it last wrote: "refused the key [redacted]"`)
	err := try(t, c, "any")
	require.ErrorIs(t, err, ErrNotSent)
	assert.NotContains(t, err.Error(), "refused the key", "agents do not see standard error")
	eventually(t, "starts are put off", func() bool { return strings.Contains(try(t, c, "any").Error(), "the next start is in") })

	assert.ErrorContains(t, open(t, Config{Command: "no-such-server"}).Check(within(t, patience)), "executable file not found")
}

func TestAnOversizedAnswerFailsOnlyItsCall(t *testing.T) {
	t.Parallel()
	c := open(t, child(t, "plain"))
	pid := text(t, c, "pid")
	for _, tool := range []string{"huge, id first", "huge, id last"} {
		require.ErrorIs(t, try(t, c, tool), ErrTooLarge)
		assert.Equal(t, pid, text(t, c, "pid"))
	}
	require.ErrorIs(t, try(t, c, "endless"), ErrTooLarge)
	assert.NotEqual(t, pid, text(t, c, "pid"))
}

func TestAFrozenChildBlocksNobodyAndIsReplaced(t *testing.T) {
	t.Parallel()
	frozen := func(t *testing.T) (*Client, string) {
		t.Parallel()
		c := open(t, child(t, "plain"))
		pid := text(t, c, "pid")
		require.NoError(t, try(t, c, "freeze"))
		return c, pid
	}
	t.Run("when its input is full", func(t *testing.T) {
		if runtime.GOOS == "windows" {
			t.Skip("pipes have no deadlines on Windows")
		}
		c, pid := frozen(t)
		arguments := json.RawMessage(`{"text":"` + strings.Repeat("x", 1<<20) + `"}`)
		eventually(t, "a call is stuck in the pipe", func() bool {
			_, err := c.CallTool(within(t, 200*time.Millisecond), Call{Name: "pid", Arguments: arguments})
			require.ErrorIs(t, err, context.DeadlineExceeded)
			return !errors.Is(err, ErrNotSent)
		})
		assert.NotEqual(t, pid, text(t, c, "pid"), "a call that waited behind it goes to the new child")
	})
	t.Run("when it fails a health check", func(t *testing.T) {
		c, pid := frozen(t)
		require.ErrorIs(t, c.Check(within(t, stallTimeout+time.Second)), context.DeadlineExceeded)
		assert.NotEqual(t, pid, text(t, c, "pid"))
	})
}

func TestCloseEndsTheWholeProcessGroup(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("reads /proc")
	}
	t.Parallel()
	c := open(t, child(t, "plain"))
	leader, helper := text(t, c, "pid"), text(t, c, "spawn")
	require.NoError(t, try(t, c, "freeze"))
	require.DirExists(t, "/proc/"+helper)
	require.NoError(t, c.Close())
	assert.NoDirExists(t, "/proc/"+leader)
	eventually(t, "the child's child is dead", func() bool {
		stat, err := os.ReadFile("/proc/" + helper + "/stat")
		return err != nil || strings.Contains(string(stat), ") Z ")
	})
}

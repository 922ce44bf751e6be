package main

import (
	"bufio"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sallyport/internal/stage"
)

// The demo checks each outcome itself, and exits 1 at the first that is not as told.
func TestTheDemoTellsItsStoryAndLeavesAnApprovalWaiting(t *testing.T) {
	t.Parallel()
	const adminKey = "the key of the demo's operator"
	dir := t.TempDir()
	cmd := exec.CommandContext(t.Context(), "sallyport", "demo", "--serve")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "TMPDIR=" + dir, "SALLYPORT_LISTEN=127.0.0.1:0", "SALLYPORT_ADMIN_KEY=" + adminKey}
	cmd.Dir, cmd.Stderr = dir, t.Output()
	out, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	var told strings.Builder
	for lines := bufio.NewScanner(out); lines.Scan() && !strings.Contains(lines.Text(), "Ctrl-C"); {
		told.WriteString(lines.Text() + "\n")
	}
	for _, outcome := range []string{"refused", "ignored", "reported", "admitted", "withheld", "red", "green", "executed", "quarantined", "ready", "verified"} {
		require.Contains(t, told.String(), "-> "+outcome)
	}

	url := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(told.String())
	company := regexp.MustCompile(`"id":"(\d+)"`).FindStringSubmatch(stage.Send(t.Context(), http.MethodGet, url+"/api/companies", adminKey, "").Body)
	require.NotNil(t, company)
	requests := stage.Send(t.Context(), http.MethodGet, url+"/api/companies/"+company[1]+"/tools/action-requests", adminKey, "").Body
	require.Equal(t, 1, strings.Count(requests, `"status":"pending"`), requests)

	stage.Client.CloseIdleConnections()
	require.NoError(t, cmd.Process.Signal(os.Interrupt))
	require.NoError(t, cmd.Wait())
	left, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Empty(t, left)
}

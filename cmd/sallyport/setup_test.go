package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/examples"
	"sallyport/internal/browsertest"
	"sallyport/internal/ghsim"
)

// TestFromSetupToAFirstRun follows docs/setup.md with the binary, in an empty directory.
func TestFromSetupToAFirstRun(t *testing.T) {
	browser := browsertest.New(t)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 5*time.Minute)
	defer cancel()
	hub := ghsim.New(ghsim.Options{Enterprise: true})
	defer hub.Close()
	repo, maintainer := hub.Organization("acme").NewRepo(ghsim.RepoConfig{Name: "widgets"}), hub.User("maintainer")
	repo.Grant(maintainer, ghsim.Write)

	reserved, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	dir, address := t.TempDir(), reserved.Addr().String()
	sallyport := func(args ...string) *exec.Cmd {
		cmd := exec.CommandContext(ctx, "sallyport", args...)
		cmd.Dir, cmd.Env = dir, []string{"PATH=" + os.Getenv("PATH"), "SALLYPORT_LISTEN=" + address}
		return cmd
	}
	press := func(selectors ...string) {
		for _, selector := range selectors {
			_, err := chromedp.RunResponse(browser, chromedp.Click(chromedp.CSS(selector)))
			require.NoError(t, err)
		}
	}

	setup := sallyport("setup", "--url", "http://"+address, "--org", "acme", "--github", hub.WebURL, "--listen", "127.0.0.1:0")
	var workflow strings.Builder
	setup.Stdout = &workflow
	terminal, err := setup.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, setup.Start())
	lines := bufio.NewScanner(terminal)
	nextLink := func(part string) string {
		for lines.Scan() {
			if words := strings.Fields(lines.Text()); strings.Contains(lines.Text(), part) {
				return words[len(words)-1]
			}
		}
		require.FailNow(t, "setup printed no link with "+part)
		return ""
	}
	require.NoError(t, chromedp.Do(browser, chromedp.Navigate(nextLink("?state="))))
	press("#register-gatekeeper", "button[value=create]", "#register-agent", "button[value=create]")
	installs := []string{nextLink("/installations/new"), nextLink("/installations/new")}
	_, err = io.Copy(io.Discard, terminal)
	require.NoError(t, err)
	require.NoError(t, setup.Wait())

	serve := sallyport("serve")
	serve.Stderr = t.Output()
	require.NoError(t, reserved.Close())
	require.NoError(t, serve.Start())
	defer func() {
		assert.NoError(t, serve.Process.Signal(syscall.SIGTERM))
		assert.NoError(t, serve.Wait())
	}()
	require.NoError(t, hub.Wait(ctx, func() bool {
		response, err := http.Get("http://" + address + "/readyz")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	}))
	doctor := func(code int) string {
		t.Helper()
		cmd := sallyport("doctor", "acme/widgets")
		output, _ := cmd.CombinedOutput()
		require.Equal(t, code, cmd.ProcessState.ExitCode(), string(output))
		return string(output)
	}
	assert.Contains(t, doctor(exitFailure), "Install it at "+installs[0])

	for _, link := range installs {
		require.NoError(t, chromedp.Do(browser, chromedp.Navigate(link)))
		press("button[value=acme]")
	}
	repo.SetFile(examples.WorkflowPath, strings.ReplaceAll(workflow.String(), "OWNER/sallyport@main", "acme/sallyport@0123abc"))
	pull := repo.OpenPull(maintainer, ghsim.PullConfig{Title: "Add retries"})
	pull.Comment(maintainer, "/blis-pr-review")
	require.NoError(t, hub.Wait(ctx, func() bool {
		return len(repo.WorkflowRuns()) == 1 && repo.Status(pull.Head(), "sallyport/review").State == "pending"
	}))

	repo.SetRules("main", ghsim.Rules{Ruleset: []ghsim.RequiredCheck{{Context: "sallyport/review", AppID: hub.Apps()[0].ID}}})
	assert.Contains(t, doctor(0), "0 failed, 0 unknown, 0 with a warning")
	hub.Inject(ghsim.Fault{Route: "GET /app/hook/deliveries", Status: 502})
	assert.Contains(t, doctor(exitReadFailed), "UNKNOWN  deliveries: could not tell")
}

//go:build unix

package runner

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sallyport/internal/gitproxy"
	"sallyport/internal/runwire"
	"sallyport/internal/secret"
	"sallyport/trust"
)

const (
	runToken      = "the-run-token"
	readToken     = "the-read-token"
	writeToken    = "the-write-token"
	workflowToken = "the-workflow-token"
	requestToken  = "the-oidc-request-token"
	claimToken    = "the-claim-token"
	runBranch     = "sallyport/run-7"
	digestText    = "# Digest\n"
)

type submitted struct{ mediaType, body string }

// world is a real repository behind git's own HTTP backend, and a stand-in for
// the service and for Actions.
type world struct {
	t       *testing.T
	root    string // holds origin, the repository, and work, the run's work tree
	url     string
	claim   runwire.Claim
	env     []string
	printed bytes.Buffer

	mu       sync.Mutex
	answers  map[string][]int // by a path's last part: statuses to give first
	calls    map[string]int
	fetchers []string
	reports  []submitted
	failures []string
}

// newWorld runs onMain in a new repository, onHead in a fork's branch of it,
// and later on main again, committing after each.
func newWorld(t *testing.T, role trust.Role, onMain, onHead, later string) *world {
	t.Parallel()
	w := &world{t: t, root: t.TempDir(), answers: map[string][]int{}, calls: map[string]int{}}
	shas := strings.Fields(w.sh(`git init -q --template= -b main origin; cd origin; git config core.safecrlf false
		commit() { git add -A; git commit -q --allow-empty -m "$1"; git rev-parse HEAD; }
		echo one > code.txt; ` + onMain + `
		commit main; git checkout -q -b fix@1; echo two >> code.txt; ` + onHead + `
		commit head; git update-ref refs/pull/5/head HEAD; git checkout -q main; git branch -q -D fix@1; ` + later + `
		commit later`))
	server := httptest.NewUnstartedServer(w.routes())
	t.Cleanup(server.Close)
	w.url = "http://" + server.Listener.Addr().String()
	w.claim = runwire.Claim{
		Token: runToken, Role: role, Repository: "owner/name", Number: 5, PullRequest: true,
		HeadSHA: shas[1], BaseRef: "main", BaseSHA: shas[2], DefaultBranch: "main",
		CloneURL: w.url + "/origin/.git", MCPURL: w.url + "/mcp", Request: "please",
		DigestSHA256: fmt.Sprintf("%x", sha256.Sum256([]byte(digestText))), Deadline: time.Now().Add(time.Hour),
		GitHubToken: runwire.GitHubToken{Value: readToken, ExpiresAt: time.Now().Add(time.Hour)},
	}
	if role.Pushes() {
		w.claim.Branch, w.claim.PushURL = runBranch, w.url+"/api/runs/7/git"
	}
	w.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + w.root, "RUNNER_TEMP=" + w.root, "GIT_CONFIG_NOSYSTEM=1",
		"SALLYPORT_URL=" + w.url + "/", "SALLYPORT_RUN=7", "SALLYPORT_CLAIM_TOKEN=" + claimToken,
	}
	server.Start() // last: the race detector sees no order in a request from another process
	return w
}

// inActions replaces the notice's claim token with what a job has.
func (w *world) inActions() {
	event := fmt.Sprintf(`{"inputs": {"run": "7", "role": %q}}`, w.claim.Role)
	require.NoError(w.t, os.WriteFile(w.path("event.json"), []byte(event), 0o644))
	w.env = append(w.env, "SALLYPORT_RUN=", "SALLYPORT_CLAIM_TOKEN=", "GITHUB_ACTIONS=true",
		"GITHUB_EVENT_PATH="+w.path("event.json"), "GITHUB_ENV="+w.path("github-env"), "GITHUB_SERVER_URL="+w.url,
		"GITHUB_TOKEN="+workflowToken, "ACTIONS_ID_TOKEN_REQUEST_URL="+w.url+"/oidc?api-version=2",
		"ACTIONS_ID_TOKEN_REQUEST_TOKEN="+requestToken)
}

func (w *world) routes() http.Handler {
	mux := http.NewServeMux()
	route := func(pattern string, tokens []string, answer func(io.Writer, *http.Request)) {
		mux.HandleFunc(pattern, func(out http.ResponseWriter, r *http.Request) {
			if !slices.Contains(tokens, strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")) {
				out.WriteHeader(http.StatusUnauthorized)
				return
			}
			w.mu.Lock()
			defer w.mu.Unlock()
			answer(out, r)
		})
	}
	run := []string{runToken}
	route("GET /oidc", []string{requestToken}, func(out io.Writer, r *http.Request) {
		if r.FormValue("audience") == w.url && r.FormValue("api-version") == "2" {
			fmt.Fprint(out, `{"value": "the-oidc-token"}`)
		}
	})
	route("POST /api/runs/7/claim", []string{claimToken, "the-oidc-token"}, func(out io.Writer, _ *http.Request) {
		_ = json.NewEncoder(out).Encode(w.claim)
	})
	route("GET /api/runs/7/digest", run, func(out io.Writer, r *http.Request) {
		fmt.Fprint(out, map[string]string{"": digestText, "json": `{"comments":[]}`}[r.FormValue("format")])
	})
	route("POST /api/runs/7/token", run, func(out io.Writer, _ *http.Request) {
		_ = json.NewEncoder(out).Encode(runwire.GitHubToken{Value: "the-renewed-token", ExpiresAt: time.Now().Add(time.Hour)})
	})
	route("POST /api/runs/7/report", run, func(_ io.Writer, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.reports = append(w.reports, submitted{r.Header.Get("Content-Type"), string(body)})
	})
	route("POST /api/runs/7/failure", run, func(_ io.Writer, r *http.Request) {
		var failure runwire.Failure
		_ = json.NewDecoder(r.Body).Decode(&failure)
		w.failures = append(w.failures, failure.Reason)
	})
	mux.HandleFunc("/api/runs/7/git/", func(out http.ResponseWriter, r *http.Request) {
		if _, password, _ := r.BasicAuth(); password != runToken {
			out.WriteHeader(http.StatusUnauthorized)
			return
		}
		gitproxy.Serve(out, r, gitproxy.Push{
			Branch: runBranch, Upstream: w.url + "/origin/.git",
			Token:   func(context.Context) (secret.Value, error) { return writeToken, nil },
			Decided: func(context.Context, gitproxy.Decision) error { return nil },
		})
	})
	git, err := exec.LookPath("git")
	require.NoError(w.t, err)
	mux.HandleFunc("/origin/", func(out http.ResponseWriter, r *http.Request) {
		env := []string{"GIT_PROJECT_ROOT=" + w.root, "GIT_HTTP_EXPORT_ALL=1"}
		if _, password, _ := r.BasicAuth(); password == writeToken {
			env = append(env, "REMOTE_USER=app")
		} else {
			w.mu.Lock()
			w.fetchers = slices.Compact(append(w.fetchers, password))
			w.mu.Unlock()
		}
		r.TransferEncoding = nil // package cgi refuses chunks, which git's backend can take
		(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: env, Stderr: io.Discard}).ServeHTTP(out, r)
	})

	return http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		name := filepath.Base(r.URL.Path)
		w.mu.Lock()
		n, answers := w.calls[name], w.answers[name]
		w.calls[name]++
		w.mu.Unlock()
		switch {
		case n >= len(answers):
			mux.ServeHTTP(out, r)
		case answers[n] == hangUp:
			panic(http.ErrAbortHandler)
		default:
			out.Header().Set("Location", "/elsewhere")
			out.WriteHeader(answers[n])
			fmt.Fprint(out, `{"error": "the service's reason"}`)
		}
	})
}

const hangUp = 0

func (w *world) path(name string) string { return filepath.Join(w.root, name) }

func (w *world) sh(script string) string {
	w.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir = w.root
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_AUTHOR_NAME=maintainer", "GIT_COMMITTER_NAME=maintainer",
		"EMAIL=maintainer@example.com",
	}
	out, err := cmd.CombinedOutput()
	require.NoError(w.t, err, string(out))
	return strings.TrimSpace(string(out))
}

func (w *world) options(script string) Options {
	return Options{Dir: w.path("work"), Command: []string{"sh", "-ec", script}, Env: w.env, Stdout: &w.printed, Stderr: &w.printed}
}

func (w *world) run(script string) error { return Run(w.t.Context(), w.options(script)) }

// report runs an agent that must succeed, and returns its report.
func (w *world) report(script string) string {
	w.t.Helper()
	err := w.run(script)
	require.NoError(w.t, err, w.printed.String())
	require.Empty(w.t, w.failures)
	require.Len(w.t, w.reports, 1)
	return w.reports[0].body
}

// failure checks that a run failed, and returns what the service was told.
func (w *world) failure(err error) string {
	w.t.Helper()
	require.Error(w.t, err)
	require.Empty(w.t, w.reports)
	require.Equal(w.t, []string{err.Error()}, w.failures)
	return err.Error()
}

// pushed returns the names of the files that the run's branch changes.
func (w *world) pushed() []string {
	return strings.Fields(w.sh("git -C origin diff --name-only refs/pull/5/head " + runBranch))
}

func (w *world) pushedFile(name string) string {
	return w.sh("git -C origin show " + runBranch + ":" + name)
}

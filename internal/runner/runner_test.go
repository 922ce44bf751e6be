//go:build unix

package runner

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/runwire"
	"sallyport/trust"
)

func TestAReviewerGetsTheForksCommitAndItsFiles(t *testing.T) {
	w := newWorld(t, trust.Reviewer, "", "", "echo later > later.txt")
	w.inActions()
	w.claim.Perspectives = []string{"concurrency"}
	w.claim.Inline = &runwire.Inline{Path: "code.txt", Line: 2, Hunk: "@@ -1 +1,2 @@\n+two"}
	report := w.report(`git rev-parse HEAD; git log --format=%s "$(git merge-base HEAD origin/main)"; git status --short
		cmp - "$SALLYPORT_PROMPT"; echo "$SALLYPORT_ROLE $SALLYPORT_RUN $GH_TOKEN"
		cat "$SALLYPORT_DIGEST" "$SALLYPORT_DIGEST_JSON" "$SALLYPORT_DIFF" "$SALLYPORT_REQUEST" "$SALLYPORT_MCP_CONFIG"
		for named in "$SALLYPORT_DIGEST" "$SALLYPORT_DIFF" "$SALLYPORT_REQUEST" "$SALLYPORT_REPORT" concurrency; do
			grep -qF "$named" "$SALLYPORT_PROMPT"
		done`)

	assert.True(t, strings.HasPrefix(report, w.claim.HeadSHA+"\nmain\nreviewer 7 "+readToken+"\n"+digestText+`{"comments":[]}diff --git`), report)
	assert.Contains(t, report, "\n+two\nplease\n\nThis was asked at line 2 of \"code.txt\":\n\n    @@ -1 +1,2 @@\n    +two\n")
	assert.Contains(t, report, `{"mcpServers":{"sallyport":{"type":"http","url":"`+w.url+`/mcp","headers":{"Authorization":"Bearer `+runToken+`"}}}}`)
	assert.NotContains(t, report, "later.txt")
	assert.Equal(t, []string{readToken}, w.fetchers)
	left, _ := filepath.Glob(w.path("sallyport-run-*"))
	assert.Empty(t, left)
}

func TestWithoutTheAgentAppTheFetchFallsBack(t *testing.T) {
	for name, c := range map[string]struct{ env, fetcher string }{
		"to the workflow's token": {"X=", workflowToken},
		"to no token":             {"GITHUB_TOKEN=", ""},
		"but not on another host": {"GITHUB_SERVER_URL=https://github.example.com", ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, trust.Reviewer, "", "", "")
			w.inActions()
			w.env, w.claim.GitHubToken = append(w.env, c.env), runwire.GitHubToken{}
			assert.Equal(t, "token:\n", w.report(`echo "token:$GH_TOKEN$GITHUB_TOKEN"`))
			assert.Equal(t, []string{c.fetcher}, w.fetchers)
		})
	}
}

func TestTheReportFileWinsOverOutput(t *testing.T) {
	w := newWorld(t, trust.Reviewer, "", "", "")
	w.report(`head -c 9000000 /dev/zero; echo '{"findings": []}' > "$SALLYPORT_REPORT"`)
	assert.Equal(t, submitted{jsonType, `{"findings": []}`}, w.reports[0])
}

func TestOnlyAWholeObjectIsJSON(t *testing.T) {
	const object = `{"findings": []}`
	for _, text := range []string{object, "\ufeff\r\n" + object + "\r\n", "```json\n" + object + "\n```\n", "~~~~ JSON\r\n" + object + "\r\n~~~~", "```\n" + object + "\n```"} {
		mediaType, body := classify([]byte(text))
		assert.Equal(t, submitted{jsonType, object}, submitted{mediaType, string(body)}, text)
	}
	fenced := "```json\n" + object + "\n```"
	for _, text := range []string{"## Critical\n- it prints\n" + fenced, fenced + "\n## Critical\n- that\n" + fenced, "{{ .Name }} is unset", "    indented"} {
		mediaType, body := classify([]byte(text))
		assert.Equal(t, submitted{"text/markdown", text}, submitted{mediaType, string(body)})
	}
}

func TestFailuresAreReported(t *testing.T) {
	for name, c := range map[string]struct {
		agent, reason string
		arrange       func(*world)
	}{
		"no report":        {agent: `echo; echo note >&2; : > "$SALLYPORT_REPORT"`, reason: "ended without a report"},
		"an exit code":     {agent: `echo '{"findings": []}'; exit 3`, reason: "exit status 3"},
		"a signal":         {agent: `kill -KILL $$`, reason: "signal: killed"},
		"a long report":    {agent: fmt.Sprintf("yes | head -c %d", trust.MaxReportBytes+1), reason: "is over"},
		"a linked report":  {agent: `ln -s ../mcp.json "$SALLYPORT_REPORT"`, reason: "not a regular file"},
		"a piped report":   {agent: `mkfifo "$SALLYPORT_REPORT"`, reason: "not a regular file"},
		"a refused report": {"echo x", "HTTP 422: the service's reason", func(w *world) { w.answers["report"] = []int{422} }},
		"another digest":   {"echo x", "SHA-256", func(w *world) { w.claim.DigestSHA256 = "" }},
		"a missing commit": {"echo x", "checking out", func(w *world) { w.claim.HeadSHA = strings.Repeat("a", 40) }},
		"a refused fetch":  {"echo x", "403", func(w *world) { w.answers["refs"] = []int{403} }},
		"the deadline":     {"sleep 600", "deadline passed", func(w *world) { w.claim.Deadline = time.Now().Add(time.Second) }},
		"another role":     {"echo x", `role is "vouched"`, func(w *world) { w.inActions(); w.claim.Role = trust.Vouched }},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, trust.Reviewer, "", "", "")
			if c.arrange != nil {
				c.arrange(w)
			}
			assert.Contains(t, w.failure(w.run(c.agent)), c.reason)
		})
	}
}

// awaitEnd opens the pipe "alive", and returns a wait for all that hold it to end.
func awaitEnd(w *world) func() {
	pipe, err := os.Open(w.path("alive"))
	require.NoError(w.t, err)
	return func() {
		defer func() { _ = pipe.Close() }()
		_ = pipe.SetReadDeadline(time.Now().Add(time.Minute)) // not every system has deadlines on pipes
		_, err := pipe.Read(make([]byte, 1))
		assert.EqualError(w.t, err, "EOF")
	}
}

func TestBeingStoppedEndsTheAgentsWholeGroup(t *testing.T) {
	w := newWorld(t, trust.Reviewer, "", "", "")
	require.NoError(t, syscall.Mkfifo(w.path("alive"), 0o600))
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- Run(ctx, w.options(`(trap '' TERM; exec sleep 600 > ~/alive 2>&1) & wait`)) }()
	ended := awaitEnd(w)
	stop()
	assert.Contains(t, w.failure(<-done), "the runner was stopped")
	ended()
}

func TestWhatTheAgentLeftRunningEndsWithIt(t *testing.T) {
	w := newWorld(t, trust.Reviewer, "", "", "")
	require.NoError(t, syscall.Mkfifo(w.path("alive"), 0o600))
	done := make(chan error)
	go func() { done <- w.run(`exec 3> ~/alive; sleep 600 & echo done`) }()
	awaitEnd(w)()
	require.NoError(t, <-done)
	assert.Equal(t, "done\n", w.reports[0].body)
}

func TestOutagesAreWaitedOut(t *testing.T) {
	w := newWorld(t, trust.Implementer, "", "", "")
	w.inActions()
	w.answers = map[string][]int{
		"oidc": {500}, "claim": {503, hangUp}, "digest": {429}, "refs": {502}, "git-receive-pack": {503}, "report": {hangUp, 502},
	}
	w.report(`echo three >> code.txt; echo done`)
	assert.Equal(t, []string{"code.txt"}, w.pushed())
	assert.Equal(t, 4, w.calls["oidc"], "each claim has a token of its own")
}

func TestRefusalsAreFinal(t *testing.T) {
	for _, c := range []struct {
		route  string
		status int
	}{{"claim", 401}, {"claim", 403}, {"claim", 409}, {"claim", http.StatusTemporaryRedirect}, {"report", 409}} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			w := newWorld(t, trust.Reviewer, "", "", "")
			w.answers[c.route] = []int{c.status}
			assert.ErrorContains(t, w.run("echo x"), fmt.Sprintf("HTTP %d: the service's reason", c.status))
			assert.Equal(t, 1, w.calls[c.route])
			assert.Zero(t, w.calls["failure"]+w.calls["elsewhere"])
		})
	}
}

func TestMistakesLeaveTheRunClaimable(t *testing.T) {
	w := newWorld(t, trust.Reviewer, "", "", "")
	for want, change := range map[string]func(*Options){
		"is not empty":      func(o *Options) { o.Dir = w.path("origin") },
		"finding the agent": func(o *Options) { o.Command = []string{"./code.txt"} },
		"must look like":    func(o *Options) { o.URL = "sallyport.example.com" },
		"only letters":      func(o *Options) { o.Run = "../8" },
		"set SALLYPORT_URL": func(o *Options) { o.Env = nil },
		"set SALLYPORT_RUN": func(o *Options) { o.Env = append(o.Env, "SALLYPORT_RUN=") },
		"id-token: write":   func(o *Options) { o.Env = append(o.Env, "SALLYPORT_CLAIM_TOKEN=") },
	} {
		o := w.options("echo x")
		change(&o)
		assert.ErrorContains(t, Run(t.Context(), o), want)
	}
	assert.Empty(t, w.calls)
}

func TestALongRunsTokenIsRenewed(t *testing.T) {
	w := newWorld(t, trust.Reviewer, "", "", "")
	w.inActions()
	w.claim.ExpiresAt = time.Now()
	assert.Equal(t, "the-renewed-token\n", w.report(`until grep renewed "$SALLYPORT_GITHUB_TOKEN_FILE"; do sleep 0.1; done`))
	assert.Contains(t, commands(w.printed.String()), "::add-mask::the-renewed-token")
}

func TestAnEndedRunStopsItsAgent(t *testing.T) {
	w := newWorld(t, trust.Reviewer, "", "", "")
	w.claim.ExpiresAt, w.answers["token"] = time.Now(), []int{401}
	assert.ErrorContains(t, w.run("sleep 600"), "the service has ended the run")
}

// started runs Start, and returns the options of a later step.
func (w *world) started(agent string) Options {
	o := w.options("")
	o.Stderr = nil
	require.NoError(w.t, Start(w.t.Context(), o))
	o.Env = append(o.Env, "SALLYPORT_STATE="+w.sh(w.printed.String()+`cd "$SALLYPORT_WORK_TREE"; `+agent+`; echo "$SALLYPORT_STATE"`))
	return o
}

func TestStartAndFinishAroundAShell(t *testing.T) {
	w := newWorld(t, trust.Implementer, "echo main > CLAUDE.md", "echo head > CLAUDE.md", "")
	w.claim.MCPURL = "it's $(false)"
	o := w.started(`echo three >> code.txt; echo "$SALLYPORT_MCP_URL" > "$SALLYPORT_REPORT"`)
	require.NoError(t, Finish(t.Context(), o, Success))
	assert.Equal(t, []submitted{{"text/markdown", "it's $(false)\n"}}, w.reports)
	assert.Equal(t, []string{"code.txt"}, w.pushed())
	assert.ErrorContains(t, Finish(t.Context(), o, Success), "names no started run")
}

func TestFinishReportsAFailedStep(t *testing.T) {
	w := newWorld(t, trust.Implementer, "", "", "")
	o := w.started(`echo half >> code.txt; echo done > "$SALLYPORT_REPORT"`)
	assert.Contains(t, w.failure(Finish(t.Context(), o, "cancelled")), `ended as "cancelled"`)
	assert.Zero(t, w.calls["git-receive-pack"])
}

func TestStartInActionsSetsTheJobsVariables(t *testing.T) {
	w := newWorld(t, trust.Reviewer, "", "", "")
	w.inActions()
	require.NoError(t, Start(t.Context(), w.options("")))
	assert.Regexp(t, `(?m)^GH_TOKEN<<\w+\n`+readToken+`\n\w+\nSALLYPORT_STATE<<`, w.sh("cat github-env"))
	assert.NotContains(t, w.printed.String(), "export")
	assert.NotContains(t, w.sh("cat sallyport-run-*/state.json"), workflowToken)
}

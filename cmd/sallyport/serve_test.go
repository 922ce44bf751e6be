package main

import (
	"context"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sallyport/examples"
	"sallyport/internal/ghsim"
	"sallyport/internal/stage"
	"sallyport/internal/stage/stagetest"
)

// realPayloads are octokit/webhooks' examples, where a checkout has them beside it.
const realPayloads = "../../../shared/data/webhooks"

// serveOn runs "sallyport serve" for a stage, until the test ends.
func serveOn(t *testing.T, s *stage.Stage) {
	t.Helper()
	p, err := stagetest.Serve(t.TempDir(), s.Environ(), "sallyport", "serve")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, p.Stop(), p.Log()) })
	s.Point(p.URL())
}

// object is a payload that a test alters without knowing all of its shape.
type object = map[string]any

func TestRealPayloads(t *testing.T) {
	files, _ := filepath.Glob(realPayloads + "/*/*.json")
	if len(files) == 0 {
		t.Skip("no real payloads at " + realPayloads)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	s, err := stage.New(stage.Options{})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	const head = "ec26c3e57ca3a959ca5aad62de7213c562f8c821"
	owner := s.Hub.Account(ghsim.Account{ID: 21031067, Login: "Codertocat", Type: ghsim.User})
	repo, _ := s.Install(owner, ghsim.InstallConfig{ID: 1}, ghsim.RepoConfig{
		ID: 186853002, Name: "Hello-World", DefaultBranch: "master", Files: ghsim.Files{examples.WorkflowPath: "on: workflow_dispatch\n"},
	})
	repo.OpenIssue(owner, ghsim.IssueConfig{Number: 1})
	pr := repo.OpenPull(owner, ghsim.PullConfig{Number: 2, HeadSHA: head})
	pr.Comment(owner, "TRUSTED")
	pr.Comment(s.Stranger, "INJECTED")
	serveOn(t, s)

	send := func(file string, alter func(object)) int {
		body, err := os.ReadFile(file)
		require.NoError(t, err)
		if alter != nil {
			var payload object
			require.NoError(t, json.Unmarshal(body, &payload))
			alter(payload)
			body, err = json.Marshal(payload)
			require.NoError(t, err)
		}
		return s.Gatekeeper.Deliver(filepath.Base(filepath.Dir(file)), body).Status
	}
	for _, file := range files {
		want := http.StatusOK
		if strings.Contains(file, "installation/") || strings.Contains(file, "member/") {
			want = http.StatusAccepted // not subscribed to
		}
		require.Equal(t, want, send(file, nil), file)
	}
	require.NoError(t, s.Hub.Wait(ctx, func() bool { return repo.Status(head, "sallyport/trust").State == "success" }))
	require.Empty(t, repo.WorkflowRuns())

	for i, given := range []struct{ file, text string }{
		{"issue_comment/created.with-installation.payload.json", "comment"},
		{"pull_request_review/submitted.payload.json", "review"},
		{"pull_request_review_comment/created.payload.json", "comment"},
	} {
		require.Equal(t, http.StatusOK, send(filepath.Join(realPayloads, given.file), func(payload object) {
			payload[given.text].(object)["body"] = "/blis-pr-review"
			if issue, ok := payload["issue"].(object); ok { // no example is on a pull request
				issue["number"], issue["pull_request"] = pr.Number, object{}
			}
		}))
		w, err := s.Dispatch(ctx, repo, i+1)
		require.NoError(t, err, given.file)
		require.Equal(t, "pending", repo.Status(head, "sallyport/review").State)
		run, err := s.Claim(ctx, w)
		require.NoError(t, err)
		digest := run.Ask(ctx, "GET /digest", "").Body
		require.Contains(t, digest, "TRUSTED")
		require.NotContains(t, digest, "INJECTED")
		require.NoError(t, run.Ask(ctx, "POST /report", `{"findings": []}`).Err())
		require.NoError(t, s.Hub.Wait(ctx, func() bool { return repo.Status(head, "sallyport/review").State == "success" }))
	}
}

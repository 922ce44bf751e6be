package ghsim_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/google/go-github/v66/github"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/ghsim"
)

func TestWebhooks(t *testing.T) {
	s := usualScene(t)
	pr := s.repo.OpenPull(s.stranger, ghsim.PullConfig{Fork: s.repo.Fork(s.stranger)})
	s.hub.Silently(func() { pr.Comment(s.stranger, "unheard") })
	pr.Comment(s.stranger, "before").Edit(s.maintainer, "after")
	inline := pr.InlineComment(s.maintainer, "change.txt", 2, "why?")
	head := pr.Push(s.stranger, ghsim.Files{"change.txt": "other\n"})
	pr.Label(s.maintainer, "bug")
	s.repo.Check(head, ghsim.CheckRun{Name: "ci", Conclusion: "success"})
	s.repo.PostStatus(s.maintainer, head, ghsim.Status{Context: "lint", State: "success"})
	pr.Enqueue(s.maintainer)
	pr.Merge(s.maintainer)
	assert.Equal(t, []string{
		"pull_request opened", "issue_comment created", "issue_comment edited", "pull_request_review submitted",
		"pull_request_review_comment created", "pull_request synchronize", "pull_request labeled", "check_run completed",
		"check_suite completed", "status", "pull_request enqueued", "merge_group checks_requested", "pull_request closed", "push",
	}, names(s.app.Deliveries()))

	edit := received[github.IssueCommentEvent](s)[1]
	assert.Equal(t, []string{"maintainer", "stranger", "before"}, []string{edit.Sender.GetLogin(), edit.Comment.User.GetLogin(), edit.Changes.Body.GetFrom()})
	assert.True(t, edit.Issue.IsPullRequest())
	assert.Equal(t, s.installation.ID, edit.Installation.GetID())
	assert.Equal(t, "commented", received[github.PullRequestReviewEvent](s)[0].Review.GetState())
	assert.Equal(t, head, received[github.PullRequestEvent](s)[1].GetAfter())
	assert.Equal(t, "lint", received[github.StatusEvent](s)[0].GetContext())
	assert.Empty(t, received[github.CheckRunEvent](s)[0].CheckRun.PullRequests, "a fork's")
	assert.Contains(t, s.ask(s.token, fmt.Sprintf("GET %s/pulls/comments/%d", repoPath, inline.ID), "").body, `"line":null,"original_line":2`)

	held := s.hub.Capture(func() { pr.Comment(s.maintainer, "later") })
	assert.Len(t, received[github.IssueCommentEvent](s), 2)
	assert.True(t, held[0].Send().Acknowledged())
	s.ask(s.token, "POST "+repoPath+"/issues/1/comments", `{"body":"hi"}`)
	s.wait(func() bool { return len(received[github.IssueCommentEvent](s)) == 4 })
	assert.Equal(t, "gate[bot]", received[github.IssueCommentEvent](s)[3].Sender.GetLogin())
}

func TestRedelivery(t *testing.T) {
	s := usualScene(t)
	issue, up := s.repo.OpenIssue(s.maintainer, ghsim.IssueConfig{}), s.app.Config().WebhookURL
	s.hub.Inject(ghsim.Fault{Route: "/down", Drop: true})
	s.app.SetWebhookURL(s.hub.WebURL + "/down")
	issue.Comment(s.maintainer, "missed")
	s.app.SetWebhookURL(up)

	apps := s.client(s.app.JWT()).Apps
	newest, response, err := apps.ListHookDeliveries(t.Context(), &github.ListCursorOptions{PerPage: 1})
	require.NoError(t, err)
	assert.Zero(t, newest[0].GetStatusCode())
	older, _, err := apps.ListHookDeliveries(t.Context(), &github.ListCursorOptions{Cursor: response.Cursor})
	require.NoError(t, err)
	require.Len(t, older, 1)
	assert.Equal(t, "issues", older[0].GetEvent())

	_, _, err = apps.RedeliverHookDelivery(t.Context(), newest[0].GetID())
	require.ErrorAs(t, err, new(*github.AcceptedError))
	s.wait(func() bool { return len(s.app.Deliveries()) == 3 })
	again := s.app.Deliveries()[2]
	assert.Equal(t, newest[0].GetGUID(), again.GUID)
	assert.True(t, again.Redelivery && again.Acknowledged())
}

func TestWritesAreValidated(t *testing.T) {
	s := usualScene(t)
	pr := s.repo.OpenPull(s.maintainer, ghsim.PullConfig{})
	pr.SetFiles(ghsim.File{Path: "a.go", Patch: "@@ -1,2 +1,2 @@\n a\n-b\n+c\n@@ -9,1 +9,2 @@\n d\n+e"})
	status := "/statuses/" + pr.Head()
	review := func(anchor string) string {
		return `{"event":"COMMENT","body":"x","comments":[{"body":"y",` + anchor + `}]}`
	}
	for _, c := range []struct {
		path, body string
		want       int
	}{
		{status, `{"state":"success","description":"` + strings.Repeat("é", 140) + `"}`, 201},
		{status, `{"state":"success","description":"` + strings.Repeat("é", 141) + `"}`, 422},
		{status, `{"state":"success","description":"🎉"}`, 422},
		{status, `{"state":"green"}`, 422},
		{"/statuses/" + strings.Repeat("a", 40), `{"state":"success"}`, 422},
		{"/issues/1/comments", `{"body":"` + strings.Repeat("a", 262144) + `"}`, 201},
		{"/issues/1/comments", `{"body":"` + strings.Repeat("a", 262145) + `"}`, 422},
		{"/pulls/1/reviews", review(`"path":"a.go","line":10,"start_line":9`), 200},
		{"/pulls/1/reviews", review(`"path":"a.go","line":10,"side":"LEFT"`), 422},
		{"/pulls/1/reviews", review(`"path":"a.go","line":10,"start_line":2`), 422},
		{"/pulls/1/reviews", review(`"path":"a.go","line":3`), 422},
		{"/pulls/1/reviews", review(`"path":"b.go","line":1`), 422},
		{"/pulls/1/reviews", `{"event":"COMMENT"}`, 422},
		{"/pulls", `{"title":"again","base":"main","head":"` + pr.Branch + `"}`, 422},
		{"/labels", `{"name":"bug"}`, 201},
		{"/labels", `{"name":"BUG"}`, 422},
	} {
		assert.Equal(t, c.want, s.ask(s.token, "POST "+repoPath+c.path, c.body).status, "%s %.100s", c.path, c.body)
	}
	assert.Len(t, s.repo.Statuses(pr.Head()), 1)
	assert.Len(t, pr.Reviews(), 1)
}

func TestChecksAndRules(t *testing.T) {
	s := usualScene(t)
	pr := s.repo.OpenPull(s.maintainer, ghsim.PullConfig{})
	s.repo.SetRules("main", ghsim.Rules{Ruleset: []ghsim.RequiredCheck{{Context: "ci", AppID: ghsim.ActionsAppID}}})
	get := func(path string) string { return s.ask(s.token, "GET "+repoPath+path, "").body }
	assert.Contains(t, get("/rules/branches/main"), `{"context":"ci","integration_id":15368}`)
	assert.Contains(t, get("/commits/"+pr.Head()+"/status"), `"state":"pending"`)
	s.repo.Check(pr.Head(), ghsim.CheckRun{Name: "ci", Conclusion: "failure"})
	assert.Contains(t, get("/pulls/1"), `"mergeable_state":"blocked"`)
	s.repo.Check(pr.Head(), ghsim.CheckRun{Name: "ci", Conclusion: "success"})
	assert.Contains(t, get("/pulls/1"), `"mergeable_state":"clean"`)
	assert.Contains(t, get("/commits/"+pr.Head()+"/check-runs"), `"total_count":1`)
}

func TestActions(t *testing.T) {
	s := newScene(t, ghsim.Options{}, ghsim.RepoConfig{Files: ghsim.Files{".github/workflows/agent.yml": "on: workflow_dispatch"}})
	started := make(chan ghsim.WorkflowRun, 1)
	s.hub.OnDispatch(func(run ghsim.WorkflowRun) { started <- run })
	dispatch := func(workflow string) answer {
		return s.ask(s.token, "POST "+repoPath+"/actions/workflows/"+workflow+"/dispatches", `{"ref":"main","inputs":{"run":"7"},"return_run_details":true}`)
	}
	assert.Equal(t, 404, dispatch("absent.yml").status)
	details := dispatch("agent.yml")
	require.Equal(t, 200, details.status)
	run := <-started
	assert.Contains(t, details.body, fmt.Sprintf(`"workflow_run_id":%d`, run.ID))
	assert.Equal(t, "7", run.Inputs["run"])

	env := map[string]string{}
	for _, entry := range run.Env() {
		key, value, _ := strings.Cut(entry, "=")
		env[key] = value
	}
	request := func() answer {
		return s.ask(env["ACTIONS_ID_TOKEN_REQUEST_TOKEN"], "GET "+env["ACTIONS_ID_TOKEN_REQUEST_URL"]+"&audience=service", "")
	}
	provider, err := oidc.NewProvider(t.Context(), s.hub.Issuer)
	require.NoError(t, err)
	verifier := provider.Verifier(&oidc.Config{ClientID: "service"})
	token, err := verifier.Verify(t.Context(), strings.Split(request().body, `"`)[3])
	require.NoError(t, err)
	var claims ghsim.Claims
	require.NoError(t, token.Claims(&claims))
	assert.Subset(t, claims, ghsim.Claims{
		"actor": "gate[bot]", "run_id": fmt.Sprint(run.ID), "workflow_ref": "acme/widgets/.github/workflows/agent.yml@refs/heads/main",
	})
	for _, bad := range []string{run.OIDCToken("service", ghsim.Claims{"exp": 1}), run.ForgedOIDCToken("service")} {
		_, err = verifier.Verify(t.Context(), bad)
		assert.Error(t, err)
	}

	run.Complete("failure")
	assert.Contains(t, names(s.app.Deliveries()), "workflow_run completed")
	assert.Equal(t, 401, request().status)
	assert.Equal(t, 409, s.ask(s.token, fmt.Sprintf("POST %s/actions/runs/%d/cancel", repoPath, run.ID), "").status)
}

package gh

import (
	"testing"

	"github.com/jarcoal/httpmock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/trust"
)

func TestProbeTellsRefusalsApart(t *testing.T) {
	public, private, hidden := reply(200, `{"private": false}`), reply(200, `{"private": true}`), reply(404, "")
	plain, throttled := reply(403, `{"message": "Forbidden"}`), reply(429, "", "Retry-After", "3600")
	for name, c := range map[string]struct {
		probe, repository httpmock.Responder // nil: must not be read
		want              trust.Access
	}{
		"custom role":               {reply(200, `{"permission": "write", "role_name": "Release Captain", "user": null}`), nil, trust.Granted},
		"role named like a level":   {reply(200, `{"permission": "read", "role_name": "admin"}`), nil, trust.Denied},
		"no permission field":       {reply(200, `{}`), nil, trust.Unknown},
		"404, repository seen":      {reply(404, ""), public, trust.Denied},
		"404, repository hidden":    {reply(404, ""), hidden, trust.Unknown},
		"404, repository throttled": {reply(404, ""), throttled, trust.Unknown},
		"403, private":              {plain, private, trust.Denied},
		"403, public":               {plain, public, trust.Unknown},
		"403, token short":          {reply(403, `{"message": "Resource not accessible by integration"}`), nil, trust.Unknown},
		"403, asker cannot push":    {reply(403, `{"message": "Must have push access to view collaborator permission."}`), nil, trust.Unknown},
		"403, throttled":            {reply(403, "", "Retry-After", "3600"), nil, trust.Unknown},
		"429":                       {throttled, nil, trust.Unknown},
	} {
		m := newMock(t)
		m.on("GET", probeURL, c.probe)
		if c.repository != nil {
			m.on("GET", repoURL, c.repository)
		} else {
			reads := m.on("GET", repoURL, private)
			t.Cleanup(func() { assert.Zero(t, reads.Load(), name) })
		}
		decision := trust.Decide(trust.Account{Login: "maintainer"}, nil, func() trust.Probe { return m.client().Probe(t.Context(), widgets, "maintainer") })
		assert.Equal(t, c.want, decision.Access, name)
	}
}

func TestFileIsAbsentOnlyWhenGitHubSaysSo(t *testing.T) {
	read := func(answer httpmock.Responder) ([]byte, error) {
		m := newMock(t)
		m.on("GET", repoURL+"/contents/.github/sallyport.yml", answer)
		return m.client().File(t.Context(), widgets, ".github/sallyport.yml")
	}
	data, err := read(reply(200, `{"type": "file", "encoding": "base64", "content": "bW9kZTog\nb2JzZXJ2\nZQ==\n"}`))
	require.NoError(t, err)
	assert.Equal(t, "mode: observe", string(data))

	_, err = read(reply(404, ""))
	require.ErrorIs(t, err, ErrNotFound)

	for _, answer := range []httpmock.Responder{
		reply(403, ""),
		reply(200, `[{"type": "file"}]`),
		reply(200, `{"type": "symlink", "target": "/etc"}`),
		reply(200, `{"type": "file", "encoding": "none", "content": ""}`),
		reply(200, `{"type": "file", "encoding": "base64", "content": "!"}`),
	} {
		_, err = read(answer)
		require.Error(t, err)
		assert.NotErrorIs(t, err, ErrNotFound)
	}
}

const ownRepo = `{"id": 42, "name": "widgets", "owner": {"id": 1, "login": "acme", "type": "Organization"}}`

func TestPullRequestKnowsWhereItsHeadLives(t *testing.T) {
	for head, owner := range map[string]string{ownRepo: "acme", `{"id": 43, "name": "widgets", "owner": {"login": "stranger"}}`: "stranger", "null": ""} {
		m := newMock(t)
		pull := `{"number": 1, "user": null, "body": null, "merged_at": null, "mergeable_state": "dirty", "labels": [{"name": "bug"}],
			"head": {"sha": "h", "ref": "fix@1", "repo": ` + head + `}, "base": {"sha": "b", "ref": "main", "repo": ` + ownRepo + `}}`
		m.on("GET", repoURL+"/pulls/1", reply(200, pull))
		m.on("GET", repoURL+"/pulls?head=acme%3Afix%401&page=1&per_page=100&state=all", reply(200, "["+pull+`, {"number": 2, "head": {"ref": "other"}}]`))

		got, err := m.client().PullRequest(t.Context(), widgets, 1)
		require.NoError(t, err)
		assert.Equal(t, owner, got.Head.Owner.Login)
		assert.Equal(t, owner != "acme", got.FromFork())
		assert.Equal(t, Side{"b", "main", widgets, trust.Account{ID: 1, Login: "acme", Type: trust.Organization}}, got.Base)
		assert.Equal(t, []string{"bug"}, got.Labels)

		from, err := m.client().PullRequestsFrom(t.Context(), widgets, "fix@1")
		require.NoError(t, err)
		if got.FromFork() {
			assert.Empty(t, from)
		} else {
			assert.Equal(t, []PullRequest{got}, from)
		}
	}
}

func TestOnlyMergedPullRequestsOfThisRepositoryClose(t *testing.T) {
	m := newMock(t)
	m.on("GET", repoURL+"/issues/1/timeline", reply(200, `[
		{"event": "labeled"},
		{"event": "cross-referenced", "source": {"issue": {"number": 2, "repository_url": "`+repoURL+`", "pull_request": {"merged_at": "2026-01-01T00:00:00Z"}}}},
		{"event": "cross-referenced", "source": {"issue": {"number": 3, "repository_url": "`+repoURL+`", "pull_request": {"merged_at": null}}}},
		{"event": "cross-referenced", "source": {"issue": {"number": 4, "repository_url": "`+repoURL+`"}}},
		{"event": "cross-referenced", "source": {"issue": {"number": 5, "repository": {"id": 43}, "pull_request": {"merged_at": "2026-01-01T00:00:00Z"}}}},
		{"event": "cross-referenced", "source": {"issue": {"number": 6, "repository": {"id": 42}, "pull_request": {"merged_at": "2026-01-01T00:00:00Z"}}}}]`))
	numbers, err := m.client().PullRequestsClosing(t.Context(), widgets, 1)
	require.NoError(t, err)
	assert.Equal(t, []int{2, 6}, numbers)
}

func TestChangesSayWhenTheyMayBeCutShort(t *testing.T) {
	for count, complete := range map[int]bool{2: true, 3000: false} {
		m := newMock(t)
		files := make([]ChangedFile, count)
		files[0] = ChangedFile{Path: "docs/ci.md", PreviousPath: ".github/workflows/ci.yml"}
		m.on("GET", repoURL+"/pulls/1/files", reply(200, "[]"))
		m.on("GET", repoURL+"/pulls/1/files?page=1&per_page=100", reply(200, toJSON(files)))
		m.on("GET", repoURL+"/compare/main...fix/1", reply(200, `{"status": "ahead", "merge_base_commit": {"sha": "b"}, "files": `+toJSON(files[:min(count, 300)])+`}`))

		changes, err := m.client().Files(t.Context(), widgets, 1)
		require.NoError(t, err)
		assert.Equal(t, complete, changes.Complete)
		assert.Equal(t, []string{"docs/ci.md", ".github/workflows/ci.yml"}, changes.Paths()[:2])

		comparison, err := m.client().Compare(t.Context(), widgets, "main", "fix/1")
		require.NoError(t, err)
		assert.Equal(t, complete, comparison.Complete)
		assert.Equal(t, "b", comparison.MergeBase)
	}
}

func TestRequiredChecksJoinRulesetsAndProtection(t *testing.T) {
	rules := reply(200, `[{"type": "deletion"}, {"type": "required_status_checks", "parameters": {"required_status_checks": [{"context": "lint", "integration_id": 5}, {"context": "test"}]}}]`)
	for name, c := range map[string]struct {
		rules   httpmock.Responder
		classic string
		want    []RequiredCheck
		fails   bool
	}{
		"both":             {rules: rules, classic: `{"contexts": ["test", "build"], "checks": [{"context": "test", "app_id": -1}, {"context": "build", "app_id": 6}]}`, want: []RequiredCheck{{"build", 6}, {"lint", 5}, {"test", 0}}},
		"an older server":  {rules: reply(404, ""), classic: `{"contexts": ["test"]}`, want: []RequiredCheck{{"test", 0}}},
		"a free plan":      {rules: reply(403, `{"message": "Upgrade to GitHub Pro or make this repository public to enable this feature."}`), classic: "null", want: []RequiredCheck{}},
		"switched off":     {rules: reply(200, "[]"), classic: `{"enforcement_level": "off", "contexts": ["test"]}`, want: []RequiredCheck{}},
		"rules unreadable": {rules: reply(403, ""), classic: "null", fails: true},
	} {
		m := newMock(t)
		m.on("GET", repoURL+"/rules/branches/main", c.rules)
		m.on("GET", repoURL+"/branches/main", reply(200, `{"commit": {"sha": "b"}, "protection": {"required_status_checks": `+c.classic+`}}`))
		got, err := m.client().RequiredChecks(t.Context(), widgets, "main")
		assert.Equal(t, c.fails, err != nil, name)
		assert.Equal(t, c.want, got, name)
	}
}

func TestDispatchWorksWithAndWithoutRunDetails(t *testing.T) {
	const plain, detailed = `{"ref": "main", "inputs": {"run": "r"}}`, `{"ref": "main", "inputs": {"run": "r"}, "return_run_details": true}`
	m := newMock(t)
	calls := m.on("POST", repoURL+"/actions/workflows/sallyport.yml/dispatches",
		m.expect(detailed, reply(200, `{"workflow_run_id": 99}`)),
		m.expect(detailed, reply(204, "")),
		m.expect(detailed, reply(422, `{"message": "Invalid request.\n\n\"return_run_details\" is not a permitted key."}`)), m.expect(plain, reply(204, "")),
		reply(422, `{"message": "Workflow does not have 'workflow_dispatch' trigger"}`))
	dispatch := func() (int64, error) {
		return m.client().Dispatch(t.Context(), widgets, "sallyport.yml", "main", map[string]string{"run": "r"})
	}
	for _, want := range []int64{99, 0, 0} {
		id, err := dispatch()
		require.NoError(t, err)
		assert.Equal(t, want, id)
	}
	_, err := dispatch()
	assert.True(t, Permanent(err))
	assert.EqualValues(t, 5, calls.Load())
}

func TestWritesThatAreDoneAlreadySucceed(t *testing.T) {
	m := newMock(t)
	client, ctx := m.client(), t.Context()

	m.on("POST", repoURL+"/labels", reply(422, `{"errors": [{"code": "already_exists"}]}`), reply(422, `{"errors": [{"code": "invalid"}]}`))
	require.NoError(t, client.EnsureLabel(ctx, widgets, Label{Name: "ready"}))
	require.Error(t, client.EnsureLabel(ctx, widgets, Label{Name: "ready", Color: "red"}))

	m.on("DELETE", repoURL+"/issues/1/labels/ready", reply(404, ""))
	require.NoError(t, client.RemoveLabel(ctx, widgets, 1, "ready"))

	m.on("POST", repoURL+"/actions/runs/9/cancel", reply(202, `{}`), reply(409, ""))
	require.NoError(t, client.CancelWorkflowRun(ctx, widgets, 9))
	require.NoError(t, client.CancelWorkflowRun(ctx, widgets, 9))
}

func TestWritesNeverForceOrApprove(t *testing.T) {
	m := newMock(t)
	m.on("PATCH", repoURL+"/git/refs/heads/fix", m.expect(`{"sha": "a", "force": false}`, reply(200, `{}`)))
	require.NoError(t, m.client().FastForward(t.Context(), widgets, "fix", "a"))

	m.on("POST", repoURL+"/pulls/1/reviews", m.expect(
		`{"commit_id": "a", "body": "b", "event": "COMMENT", "comments": [{"path": "a.go", "line": 3, "side": "RIGHT", "body": "c"}]}`,
		reply(200, `{"id": 5, "html_url": "u"}`)))
	posted, err := m.client().CreateReview(t.Context(), widgets, 1, NewReview{"a", "b", []InlineComment{{"a.go", 3, "c"}}})
	require.NoError(t, err)
	assert.Equal(t, Posted{5, "u"}, posted)
}

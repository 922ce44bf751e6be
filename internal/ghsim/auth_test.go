package ghsim_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/go-github/v66/github"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/ghsim"
)

func TestJWTs(t *testing.T) {
	s := usualScene(t)
	status := func(pem string, issued, expires time.Duration) int {
		key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(pem))
		require.NoError(t, err)
		claims := jwt.MapClaims{"iss": s.app.ID, "iat": time.Now().Add(issued).Unix(), "exp": time.Now().Add(expires).Unix()}
		token, err := jwt.NewWithClaims(jwt.SigningMethodRS256, claims).SignedString(key)
		require.NoError(t, err)
		return s.ask(token, "GET /app", "").status
	}
	old, current := s.app.PrivateKey(), s.app.AddKey()
	assert.Equal(t, 200, status(old, -time.Minute, 5*time.Minute))
	s.app.DeleteOldKeys()
	assert.Equal(t, 401, status(old, -time.Minute, 5*time.Minute), "deleted key")
	assert.Equal(t, 200, status(current, -time.Minute, 5*time.Minute))
	assert.Equal(t, 401, status(current, -time.Hour, -time.Minute), "expired")
	assert.Equal(t, 401, status(current, -time.Minute, 20*time.Minute), "too long a life")
	assert.Equal(t, 401, status(current, 4*time.Minute, 5*time.Minute), "issued in the future")
	assert.Equal(t, 401, s.ask(s.token, "GET /app", "").status)
	assert.Equal(t, 401, s.ask(s.app.JWT(), "GET "+repoPath, "").status)
}

func TestInstallationTokens(t *testing.T) {
	s := newScene(t, ghsim.Options{}, ghsim.RepoConfig{Private: true})
	s.repo.Owner.NewRepo(ghsim.RepoConfig{Name: "other", Private: true})
	apps := s.client(s.app.JWT()).Apps

	narrow, _, err := apps.CreateInstallationToken(t.Context(), s.installation.ID, &github.InstallationTokenOptions{
		RepositoryIDs: []int64{s.repo.ID}, Permissions: &github.InstallationPermissions{Contents: new("read")},
	})
	require.NoError(t, err)
	token := narrow.GetToken()
	assert.Regexp(t, fmt.Sprintf(`^ghs_%d_[\w-]+\.[\w-]+\.[\w-]+$`, s.app.ID), token)
	assert.Equal(t, &github.InstallationPermissions{Contents: new("read"), Metadata: new("read")}, narrow.Permissions)
	assert.Len(t, narrow.Repositories, 1)
	assert.Equal(t, 200, s.ask(token, "GET "+repoPath+"/branches/main", "").status)
	assert.Equal(t, 403, s.ask(token, "GET "+repoPath+"/pulls", "").status)
	assert.Equal(t, 404, s.ask(token, "GET /repos/acme/other", "").status)
	refused := s.ask(token, "POST "+repoPath+"/statuses/"+s.repo.Branch("main"), `{"state":"success"}`)
	assert.Equal(t, 403, refused.status)
	assert.Contains(t, refused.body, "Resource not accessible by integration")
	assert.Equal(t, "statuses=write", refused.header.Get("X-Accepted-GitHub-Permissions"))

	assert.Equal(t, 204, s.ask(token, "DELETE /installation/token", "").status)
	assert.Equal(t, 401, s.ask(token, "GET "+repoPath, "").status)
	assert.True(t, s.app.Tokens()[1].Revoked)

	mint := fmt.Sprintf("POST /app/installations/%d/access_tokens", s.installation.ID)
	assert.Equal(t, 422, s.ask(s.app.JWT(), mint, `{"permissions":{"administration":"read"}}`).status)
	assert.Equal(t, 422, s.ask(s.app.JWT(), mint, `{"repositories":["absent"]}`).status)
	wide := s.ask(s.app.JWT(), mint, `{"repositories":[],"permissions":{}}`).body
	assert.Contains(t, wide, `"repository_selection":"all"`)
	assert.Contains(t, wide, `"statuses":"write"`)

	assert.Equal(t, 200, s.ask(s.token, "GET /repos/acme/other", "").status)
	s.hub.Advance(time.Hour)
	assert.Equal(t, 401, s.ask(s.token, "GET /repos/acme/other", "").status)
}

func TestPermissionProbe(t *testing.T) {
	s := usualScene(t)
	s.repo.Grant(s.hub.User("keeper"), ghsim.Maintain)
	s.repo.Grant(s.hub.User("triager"), ghsim.Triage)
	s.repo.GrantCustom(s.hub.User("captain"), "Release Captain", ghsim.Write)
	s.hub.Bot("Copilot")
	expect := func(token, login string, status int, text string) {
		t.Helper()
		got := s.ask(token, "GET "+repoPath+"/collaborators/"+login+"/permission", "")
		assert.Equal(t, status, got.status, login)
		assert.Contains(t, got.body, text, login)
	}
	expect(s.token, "keeper", 200, `"permission":"write","role_name":"maintain"`)
	expect(s.token, "triager", 200, `"permission":"read","role_name":"triage"`)
	expect(s.token, "captain", 200, `"permission":"write","role_name":"Release Captain"`)
	expect(s.token, "stranger", 200, `"permission":"read"`)
	expect(s.token, "gate[bot]", 200, `"permission":"none"`)
	expect(s.token, "Copilot", 404, "Copilot is not a user")
	expect(s.maintainer.Token(), "keeper", 200, `"push":true`)
	expect(s.stranger.Token(), "keeper", 403, "Must have push access")
	foreign := s.app.Install(s.stranger, ghsim.InstallConfig{}).Token(nil)
	expect(foreign, "keeper", 403, "Resource not accessible by integration")
	s.repo.SetPrivate(true)
	expect(s.token, "stranger", 200, `"permission":"none","role_name":""`)
	expect(foreign, "keeper", 404, "Not Found")
}

func TestIssuesPermissionDoesNotReachPullRequests(t *testing.T) {
	s := usualScene(t)
	onIssue := s.repo.OpenIssue(s.maintainer, ghsim.IssueConfig{}).Comment(s.maintainer, "hello")
	onPull := s.repo.OpenPull(s.maintainer, ghsim.PullConfig{}).Comment(s.maintainer, "hello")
	token := s.installation.Token(ghsim.Permissions{"issues": ghsim.Write})
	react := func(c ghsim.Comment) int {
		return s.ask(token, fmt.Sprintf("POST %s/issues/comments/%d/reactions", repoPath, c.ID), `{"content":"eyes"}`).status
	}
	assert.Equal(t, []int{201, 200, 403}, []int{react(onIssue), react(onIssue), react(onPull)})
	assert.Len(t, onIssue.Reactions(), 1)
}

package e2e

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sallyport/internal/ghsim"
	"sallyport/internal/stage"
)

const freshDigest = "GET /api/repos/acme/widgets/issues/1/digest"

func TestWhoMayReadDigests(t *testing.T) {
	s := play(t, stage.Options{})
	s.Repo.Owner.NewRepo(ghsim.RepoConfig{Name: "secrets", Private: true}).OpenIssue(s.Maintainer, ghsim.IssueConfig{})
	_, run := s.reviewing()
	newKey := func(repo string) (key struct{ ID, Key string }) {
		key, err := stage.Decode[struct{ ID, Key string }](s.Ask(s.ctx, "POST /api/repos/acme/"+repo+"/read-keys", s.AdminKey, `{"name": "bot"}`))
		require.NoError(t, err)
		return key
	}
	key := newKey("widgets")
	for token, want := range map[string]int{
		s.AdminKey:                          http.StatusOK,
		key.Key:                             http.StatusOK,
		run.Workflow.OIDCToken(s.URL, nil):  http.StatusOK,
		"":                                  http.StatusUnauthorized,
		"spk_unknown":                       http.StatusUnauthorized,
		newKey("secrets").Key:               http.StatusNotFound,
		run.Workflow.ForgedOIDCToken(s.URL): http.StatusUnauthorized,
		run.Workflow.OIDCToken(s.URL, ghsim.Claims{"repository_id": "7"}): http.StatusNotFound,
		run.Workflow.OIDCToken(s.URL, ghsim.Claims{"repository_id": nil}): http.StatusNotFound,
	} {
		for _, route := range []string{freshDigest, "GET /api/runs/" + run.ID, "GET /api/runs/" + run.ID + "/digest?format=json"} {
			require.Equal(t, want, s.Ask(s.ctx, route, token, "").Status, route)
		}
	}
	require.Equal(t, http.StatusNotFound, s.Ask(s.ctx, "GET /api/repos/acme/secrets/issues/1/digest", key.Key, "").Status)
	require.Equal(t, http.StatusUnauthorized, s.Ask(s.ctx, "POST /api/repos/acme/widgets/read-keys", key.Key, `{"name": "more"}`).Status)
	require.Equal(t, run.DigestSHA256, fmt.Sprintf("%x", sha256.Sum256([]byte(s.digest(run)))))

	listed := s.Ask(s.ctx, "GET /api/repos/acme/widgets/read-keys", s.AdminKey, "").Body
	require.Contains(t, listed, key.ID)
	require.NotContains(t, listed, key.Key)
	require.NoError(t, s.Ask(s.ctx, "DELETE /api/repos/acme/widgets/read-keys/"+key.ID, s.AdminKey, "").Err())
	require.Equal(t, http.StatusUnauthorized, s.Ask(s.ctx, freshDigest, key.Key, "").Status)
}

func TestAKeyDoesNotFollowAName(t *testing.T) {
	s := play(t, stage.Options{})
	key, err := stage.Decode[struct{ Key string }](s.Ask(s.ctx, "POST /api/repos/acme/widgets/read-keys", s.AdminKey, `{"name": "bot"}`))
	require.NoError(t, err)
	s.Hub.Silently(func() {
		s.Repo.Rename(s.Maintainer, "old-widgets")
		s.Repo.Owner.NewRepo(ghsim.RepoConfig{Name: "widgets", Private: true}).OpenIssue(s.Maintainer, ghsim.IssueConfig{})
	})
	require.Equal(t, http.StatusNotFound, s.Ask(s.ctx, freshDigest, key.Key, "").Status)
}

func TestFreshDigest(t *testing.T) {
	s := play(t, stage.Options{})
	pr, colleague := s.pull(), s.member("colleague", ghsim.Write)
	pr.Review(colleague, ghsim.ChangesRequested, "COLLEAGUE")
	pr.Comment(s.Stranger, "INJECTED")
	read := func() stage.Answer { return s.Ask(s.ctx, freshDigest+"?format=json", s.AdminKey, "") }
	require.Contains(t, read().Body, "COLLEAGUE")

	s.settle()
	s.Hub.ResetRequests()
	require.Contains(t, read().Body, `"withheld":1`)
	require.NotEmpty(t, s.Hub.Requests(probes), "permissions are asked for again")
	require.Zero(t, s.Hub.Requests("").Spent(), "and it is free")

	s.Repo.Grant(colleague, ghsim.None)
	require.NotContains(t, read().Body, "COLLEAGUE")

	pr.Comment(s.Hub.Bot("linter[bot]"), "LINTED")
	require.NotContains(t, read().Body, "LINTED")
	s.Repo.SetFile(".github/sallyport.yml", "trusted_bots: ['linter[bot]']")
	require.Contains(t, read().Body, "LINTED")

	for _, route := range []string{probes, "GET /**/contents/**", "GET /**/comments", "GET /repos/acme/widgets"} {
		mend := s.Hub.Inject(ghsim.Fault{Route: route, Status: 502})
		failed := read()
		require.Equal(t, http.StatusServiceUnavailable, failed.Status, route)
		require.True(t, strings.HasPrefix(failed.Body, "COMMENT-READ-FAILED\n"), failed.Body)
		mend()
	}
	require.Equal(t, http.StatusNotFound, s.Ask(s.ctx, "GET /api/repos/acme/widgets/issues/99/digest", s.AdminKey, "").Status)
	require.Equal(t, http.StatusNotFound, s.Ask(s.ctx, "GET /api/repos/acme/absent/issues/1/digest", s.AdminKey, "").Status)
	require.Equal(t, http.StatusBadRequest, s.Ask(s.ctx, freshDigest+"?format=xml", s.AdminKey, "").Status)
}

package ghsim_test

import (
	"encoding/json"
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/ghsim"
)

// codeFrom posts a form, and returns the code that the browser would carry back.
func (s *scene) codeFrom(path string, form url.Values) string {
	got := s.ask("", "POST "+s.hub.WebURL+path, form.Encode())
	require.Equal(s, 302, got.status, got.body)
	back, err := url.Parse(got.header.Get("Location"))
	require.NoError(s, err)
	assert.Equal(s, "xyz", back.Query().Get("state"))
	return back.Query().Get("code")
}

func TestManifestFlow(t *testing.T) {
	s := usualScene(t)
	const path = "/organizations/acme/settings/apps/new?state=xyz"
	form := url.Values{"manifest": {fmt.Sprintf(`{"name":"My Gate","url":%q,"redirect_url":%[1]q,"hook_attributes":{"url":%[1]q},
		"default_permissions":{"issues":"write"},"default_events":["issues"]}`, s.hub.WebURL)}}
	assert.Contains(t, s.ask("", "POST "+s.hub.WebURL+path, form.Encode()).body, `value="My Gate"`)
	form.Set("choice", "create")
	code := s.codeFrom(path, form)
	converted, _, err := s.client("").Apps.CompleteAppManifest(t.Context(), code)
	require.NoError(t, err)
	app := s.hub.Apps()[1]
	assert.Equal(t, []string{"my-gate", app.PrivateKey(), app.ClientSecret, app.Config().WebhookSecret},
		[]string{converted.GetSlug(), converted.GetPEM(), converted.GetClientSecret(), converted.GetWebhookSecret()})
	assert.Equal(t, ghsim.Permissions{"issues": ghsim.Write, "metadata": ghsim.Read}, app.Config().Permissions)
	assert.Equal(t, 404, s.ask("", "POST /app-manifests/"+code+"/conversions", "").status, "used")

	s.ask("", "POST "+converted.GetHTMLURL()+"/installations/new", "choice=acme")
	assert.Equal(t, 200, s.ask(app.JWT(), "GET "+repoPath+"/installation", "").status)

	form.Set("name", "Another")
	code = s.codeFrom(path, form)
	s.hub.Advance(time.Hour)
	assert.Equal(t, 404, s.ask("", "POST /app-manifests/"+code+"/conversions", "").status, "expired")
}

func TestSignIn(t *testing.T) {
	s := usualScene(t)
	s.repo.Owner.NewRepo(ghsim.RepoConfig{Name: "other"})
	path := "/login/oauth/authorize?state=xyz&client_id=" + s.app.ClientID + "&redirect_uri=" + s.hub.WebURL
	assert.Contains(t, s.ask("", "GET "+s.hub.WebURL+path, "").body, "Sign in as maintainer")
	code := s.codeFrom(path, url.Values{"choice": {"maintainer"}})
	exchange := func(secret string) (fields map[string]string) {
		form := url.Values{"client_id": {s.app.ClientID}, "client_secret": {secret}, "code": {code}}
		got := s.ask("", "POST "+s.hub.WebURL+"/login/oauth/access_token", form.Encode(), "Accept", "application/json")
		require.NoError(t, json.Unmarshal([]byte(got.body), &fields))
		return fields
	}
	assert.Equal(t, "incorrect_client_credentials", exchange("wrong")["error"])
	token := exchange(s.app.ClientSecret)["access_token"]
	assert.Equal(t, "bad_verification_code", exchange(s.app.ClientSecret)["error"])

	assert.Contains(t, s.ask(token, "GET /user", "").body, `"login":"maintainer"`)
	installations, _, err := s.client(token).Apps.ListUserInstallations(t.Context(), nil)
	require.NoError(t, err)
	require.Len(t, installations, 1)
	repos, _, err := s.client(token).Apps.ListUserRepos(t.Context(), installations[0].GetID(), nil)
	require.NoError(t, err)
	require.Len(t, repos.Repositories, 1)
	assert.True(t, repos.Repositories[0].Permissions["push"])
}

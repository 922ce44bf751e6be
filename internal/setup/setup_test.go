package setup

import (
	"context"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/config"
	"sallyport/examples"
	"sallyport/internal/events"
	"sallyport/internal/ghsim"
)

func TestRegistersBothApps(t *testing.T) {
	s := newScene(t)
	s.options.Workflow = examples.ClaudeCodeAction
	r := s.start()
	shown := s.register(r) + s.register(r)
	result, err := r.wait()
	require.NoError(t, err)

	const read, write = ghsim.Read, ghsim.Write
	gatekeeper, agent := s.hub.Apps()[0], s.hub.Apps()[1]
	assert.Equal(t, ghsim.AppConfig{
		Slug: "sallyport-acme", Owner: s.hub.Organization("acme"), Events: events.Types(),
		Permissions: ghsim.Permissions{
			"statuses": write, "actions": write, "issues": write, "pull_requests": write,
			"contents": read, "checks": read, "merge_queues": read, "metadata": read,
		},
		WebhookURL: publicURL + "/api/github/hook", WebhookSecret: gatekeeper.Config().WebhookSecret,
		CallbackURLs: []string{publicURL + "/auth/callback"},
	}, gatekeeper.Config())
	assert.Equal(t, ghsim.AppConfig{
		Slug: "sallyport-acme-agent", Owner: s.hub.Organization("acme"), Events: []string{}, CallbackURLs: []string{},
		Permissions: ghsim.Permissions{"contents": write, "issues": write, "pull_requests": write, "metadata": read},
	}, agent.Config())

	settings := s.settings()
	github := settings.GitHub
	assert.Equal(t, []string{publicURL, s.hub.WebURL, s.hub.APIURL, gatekeeper.ClientID}, []string{settings.PublicURL, github.WebURL, github.APIURL, github.OAuthID})
	assert.Equal(t, []int64{gatekeeper.ID, agent.ID}, []int64{github.Gatekeeper.ID, github.Agent.ID})
	secrets := []string{
		github.Gatekeeper.PrivateKey.Reveal(), github.Agent.PrivateKey.Reveal(), github.WebhookSecrets[0].Reveal(), github.OAuthSecret.Reveal(),
	}
	assert.Equal(t, []string{
		strings.TrimSpace(gatekeeper.PrivateKey()), strings.TrimSpace(agent.PrivateKey()), gatekeeper.Config().WebhookSecret, gatekeeper.ClientSecret,
	}, secrets)
	assert.GreaterOrEqual(t, min(len(settings.AdminKey), len(settings.SecretKey)), 32)
	assert.NotEqual(t, settings.AdminKey.Reveal(), settings.SecretKey.Reveal())
	for _, key := range append(secrets, "PRIVATE KEY", settings.AdminKey.Reveal(), settings.SecretKey.Reveal()) {
		assert.NotContains(t, shown+r.log.String()+fmt.Sprint(result), key)
	}
	assertPrivate(t, s.options.File)

	assert.Equal(t, []Install{
		{Gatekeeper, s.hub.WebURL + "/apps/sallyport-acme/installations/new"}, {Agent, s.hub.WebURL + "/apps/sallyport-acme-agent/installations/new"},
	}, result.Installs)
	assert.Contains(t, result.Workflow, "SALLYPORT_URL: "+publicURL+"\n")
	assert.Contains(t, result.Workflow, "allowed_bots: sallyport-acme[bot]\n")
	assert.False(t, Gatekeeper.manifest("", "", "").Public)
}

func assertPrivate(t *testing.T, path string) {
	info, err := os.Stat(path)
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())
}

func TestForAUserWithAnAPIOnItsOwnHost(t *testing.T) {
	s := newScene(t)
	s.hub = ghsim.New(ghsim.Options{})
	t.Cleanup(s.hub.Close)
	s.write("GITHUB_WEB_URL=" + s.hub.WebURL + "\nGITHUB_V3_API_URL=" + s.hub.APIURL)
	s.options.GitHub, s.options.Organization = "", ""
	s.complete()
	for _, app := range s.hub.Apps() {
		assert.Equal(t, "operator", app.Config().Owner.Login)
	}
	assert.NotNil(t, s.settings().GitHub.Agent)
}

func TestResumesWithNoFlags(t *testing.T) {
	s := newScene(t)
	r := s.start()
	s.register(r)
	require.ErrorContains(t, r.interrupt(), "stopped before the agent App was registered; run setup again")
	assert.Equal(t, s.hub.Apps()[0].ID, s.settings().GitHub.Gatekeeper.ID)

	before := s.text()
	s.options.PublicURL, s.options.GitHub, s.options.Organization = "", "", ""
	r = s.start()
	s.register(r)
	first, err := r.wait()
	require.NoError(t, err)
	assert.True(t, strings.HasPrefix(s.text(), before))
	require.Len(t, s.hub.Apps(), 2)
	assert.Equal(t, "acme", s.hub.Apps()[1].Config().Owner.Login, "the gatekeeper's owner")

	before = s.text()
	again, err := Run(t.Context(), s.options)
	require.NoError(t, err)
	assert.Equal(t, first, again)
	assert.Equal(t, before, s.text())
}

func TestAddsTheAgentAppLater(t *testing.T) {
	s := newScene(t)
	s.options.NoAgentApp = true
	r := s.start()
	s.register(r)
	result, err := r.wait()
	require.NoError(t, err)
	assert.Len(t, result.Installs, 1)
	assert.Nil(t, s.settings().GitHub.Agent)

	s.options.NoAgentApp = false
	s.register(s.start())
	assert.NotNil(t, s.settings().GitHub.Agent)
}

func TestCollectsAnAppCreatedWhileStopped(t *testing.T) {
	s := newScene(t)
	r := s.start()
	callback, err := url.Parse(s.create(r, ""))
	require.NoError(t, err)
	require.Error(t, r.interrupt())

	link, err := url.Parse(s.start().link)
	require.NoError(t, err)
	callback.Host = link.Host // the default port does not change
	s.follow(callback.String(), http.StatusOK)
	assert.Equal(t, s.hub.Apps()[0].ID, s.settings().GitHub.Gatekeeper.ID)
}

func TestKeepsWhatTheFileHeld(t *testing.T) {
	const held = "\uFEFF# mine\r\nSALLYPORT_SECRET_KEY=0123456789abcdef0123\r\nSALLYPORT_ADMIN_KEY=\r\nSALLYPORT_DATABASE=mine.db"
	s := newScene(t)
	s.write(held)
	s.complete()
	assert.True(t, strings.HasPrefix(s.text(), held))
	settings := s.settings()
	assert.Equal(t, "0123456789abcdef0123", settings.SecretKey.Reveal())
	assert.Equal(t, "mine.db", settings.Database)
	assert.NotEmpty(t, settings.AdminKey)
	assertPrivate(t, s.options.File)
}

func TestTheFileReadsWhereQuotesAreKept(t *testing.T) {
	s := newScene(t)
	s.complete()
	verbatim := map[string]string{}
	for line := range strings.SplitSeq(s.text(), "\n") {
		name, value, _ := strings.Cut(line, "=")
		verbatim[name] = value
	}
	got, err := config.ParseSettings(func(name string) string { return verbatim[name] })
	require.NoError(t, err)
	want := s.settings()
	got.GitHub.Gatekeeper.PrivateKey, got.GitHub.Agent.PrivateKey = want.GitHub.Gatekeeper.PrivateKey, want.GitHub.Agent.PrivateKey
	assert.Equal(t, want, got)
}

func TestMismatchedCallback(t *testing.T) {
	s := newScene(t)
	r := s.start()
	s.register(r)
	callback, before := s.create(r, ""), s.text()
	state := regexp.MustCompile(`state=\w+`)
	another := state.FindString(newScene(t).start().link)

	for _, wrong := range []string{"", "state=", another} {
		page := s.follow(state.ReplaceAllString(callback, wrong), http.StatusForbidden)
		assert.Contains(t, page, "Open the link that sallyport setup printed")
		assert.Contains(t, page, s.hub.WebURL+"/organizations/acme/settings/apps")
		page += s.follow(state.ReplaceAllString(r.link, wrong), http.StatusForbidden)
		assert.NotContains(t, page, state.FindString(r.link))
	}
	assert.Equal(t, before, s.text())
	s.follow(callback, http.StatusOK) // its code was not spent
}

func TestExpiredCallback(t *testing.T) {
	s := newScene(t)
	r := s.start()
	s.register(r)
	callback, before := s.create(r, ""), s.text()
	s.hub.Advance(61 * time.Minute)
	for _, address := range []string{callback, regexp.MustCompile(`code=\w+`).ReplaceAllString(callback, "code=")} {
		page := s.follow(address, http.StatusGone)
		assert.Contains(t, page, "Register the App again")
		assert.Contains(t, page, "Delete it from")
	}
	assert.Equal(t, before, s.text())
	s.follow(s.create(r, "second-try"), http.StatusOK)
	assert.Equal(t, s.hub.Apps()[2].ID, s.settings().GitHub.Agent.ID)
}

func TestASecondAppDoesNotReplaceTheFirst(t *testing.T) {
	s := newScene(t)
	r := s.start()
	first, second := s.create(r, "first"), s.create(r, "second")
	s.follow(first, http.StatusOK)
	before := s.text()
	for _, callback := range []string{first, second} {
		assert.Contains(t, s.follow(callback, http.StatusConflict), "The gatekeeper App is first, and its key is saved.")
	}
	assert.Equal(t, before, s.text())
}

func TestAnOutageIsNotAnExpiry(t *testing.T) {
	s := newScene(t)
	callback := s.create(s.start(), "")
	s.hub.Inject(ghsim.Fault{Status: 502, Times: 1})
	assert.Contains(t, s.follow(callback, http.StatusBadGateway), "Reload this page")
	s.follow(callback, http.StatusOK)
	assert.NotNil(t, s.settings().GitHub)
}

func TestAKeyOnItsWayOutlastsBrowserAndInterrupt(t *testing.T) {
	s := newScene(t)
	r := s.start()
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.create(r, ""), nil)
	require.NoError(t, err)
	s.hub.Inject(ghsim.Fault{Route: "POST /app-manifests/**", After: func(ghsim.Request) {
		hangUp()
		r.cancel()
		time.Sleep(shutdownGrace + shutdownGrace/2)
	}})
	_, err = client.Do(request) //nolint:bodyclose // there is no answer
	require.ErrorIs(t, err, context.Canceled)
	require.ErrorContains(t, r.interrupt(), "stopped before the agent App")
	assert.NotNil(t, s.settings().GitHub)
}

func TestHoldsAKeyThatTheFileWillNotTake(t *testing.T) {
	received := func(t *testing.T) (s *scene, r *running, callback, before string) {
		s = newScene(t)
		r = s.start()
		callback, before = s.create(r, ""), s.text()
		s.write(before + "GITHUB_APP_INTEGRATION_ID=7\n")
		assert.Contains(t, s.follow(callback, http.StatusInternalServerError), "GITHUB_APP_INTEGRATION_ID is already set")
		assert.Equal(t, before+"GITHUB_APP_INTEGRATION_ID=7\n", s.text())
		return s, r, callback, before
	}
	t.Run("until a reload", func(t *testing.T) {
		s, _, callback, before := received(t)
		s.write(before)
		s.follow(callback, http.StatusOK)
		assert.Equal(t, s.hub.Apps()[0].ID, s.settings().GitHub.Gatekeeper.ID)
	})
	t.Run("until the end", func(t *testing.T) {
		s, r, _, before := received(t)
		s.write(before)
		require.ErrorContains(t, r.interrupt(), "stopped before the agent App")
		assert.Equal(t, s.hub.Apps()[0].ID, s.settings().GitHub.Gatekeeper.ID)
	})
	t.Run("or says that it is lost", func(t *testing.T) {
		s, r, _, _ := received(t)
		require.ErrorContains(t, r.interrupt(), "Delete that App at "+s.hub.WebURL+"/organizations/acme/settings/apps/sallyport-acme")
	})
}

func TestRefusesBeforeWriting(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, taken.Close()) })
	for want, change := range map[string]func(*Options){
		"give --url":                 func(o *Options) { o.PublicURL = "" },
		"not a plain http":           func(o *Options) { o.PublicURL = "https://example.org/a'b" },
		"--org must be":              func(o *Options) { o.Organization = "acme/widgets" },
		"there is no workflow":       func(o *Options) { o.Workflow = "other" },
		"--listen must be":           func(o *Options) { o.Listen = ":0" },
		"choose another port":        func(o *Options) { o.Listen = taken.Addr().String() },
		"no such file or directory":  func(o *Options) { o.File = filepath.Join(o.File, "absent", "file") },
		"name an organization with ": func(o *Options) { o.GitHub += "/acme" },
	} {
		s := newScene(t)
		change(&s.options)
		ctx, cancel := context.WithCancel(t.Context())
		cancel() // should the options be accepted
		_, err := Run(ctx, s.options)
		assert.ErrorContains(t, err, want)
		assert.NoFileExists(t, s.options.File)
	}
}

func TestRefusesToContradictTheFile(t *testing.T) {
	s := newScene(t)
	s.complete()
	before := s.text()
	for want, change := range map[string]func(*Options){
		"but the settings have " + publicURL:    func(o *Options) { o.PublicURL = "https://other.example.org" },
		"but the settings have " + s.hub.WebURL: func(o *Options) { o.GitHub = s.hub.WebURL + "/other" },
		"belongs to acme":                       func(o *Options) { o.Organization = "other" },
	} {
		options := s.options
		change(&options)
		_, err := Run(t.Context(), options)
		assert.ErrorContains(t, err, want)
	}
	s.hub.Inject(ghsim.Fault{Status: 401})
	_, err := Run(t.Context(), s.options)
	assert.ErrorContains(t, err, "did not confirm it (HTTP 401)")
	assert.Equal(t, before, s.text())
}

func TestChooseAddresses(t *testing.T) {
	const public = "https://s.example.org"
	for _, c := range []struct {
		url, github string
		held        map[string]string
		want        addresses
		problem     string
	}{
		{url: " S.example.org/ ", want: addresses{public, "https://github.com", "https://api.github.com"}},
		{url: public + "/Base/", github: "GitHub.com", want: addresses{public + "/Base", "https://github.com", "https://api.github.com"}},
		{url: public, github: "acme.ghe.com", want: addresses{public, "https://acme.ghe.com", "https://api.acme.ghe.com"}},
		{url: "https://10.0.0.1", github: "https://git.example.org/", want: addresses{"https://10.0.0.1", "https://git.example.org", "https://git.example.org/api/v3"}},
		{url: public, held: map[string]string{"GITHUB_V3_API_URL": "https://git.example.org/api/v3/"}, want: addresses{public, "https://git.example.org", "https://git.example.org/api/v3"}},
		{url: public, github: "git.example.org", held: map[string]string{"GITHUB_APP_INTEGRATION_ID": "1"}, problem: "but the settings have https://github.com"},
		{url: "http://s.example.org", problem: "must be https://"},
		{url: "http://localhost:8080", problem: "GitHub cannot reach localhost"},
		{url: "https://192.168.1.2", problem: "GitHub cannot reach 192.168.1.2"},
		{url: "https://me:hunter2@s.example.org", problem: "no password"},
		{url: public + "?a=b", problem: "no password or query"},
		{url: public, github: "http://git.example.org", problem: "GitHub's address must be https://"},
	} {
		got, err := chooseAddresses(Options{PublicURL: c.url, GitHub: c.github}, func(name string) string { return c.held[name] })
		if c.problem != "" {
			assert.ErrorContains(t, err, c.problem)
			assert.NotContains(t, fmt.Sprint(err), "hunter2")
		} else if assert.NoError(t, err) {
			assert.Equal(t, c.want, got)
		}
	}
}

func TestNamesFitGitHubsLimit(t *testing.T) {
	s := newScene(t)
	s.options.Organization = s.hub.Organization("an-organization-with-a-very-long-login").Login
	s.complete()
	assert.Equal(t, "sallyport-an-organization-wi-agent", s.hub.Apps()[1].Slug)
}

package doctor

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/config"
	"sallyport/examples"
	"sallyport/handlers"
	"sallyport/internal/gh"
	"sallyport/internal/ghsim"
	"sallyport/internal/secret"
	"sallyport/internal/setup"
	"sallyport/internal/store"
	"sallyport/internal/store/storetest"
)

const webhookSecret = "the webhook's secret"

// world is an installation with nothing wrong, until a test changes it.
type world struct {
	*testing.T
	hub               *ghsim.Server
	repo              *ghsim.Repo
	gatekeeper, agent *ghsim.App
	service           *httptest.Server
	env               map[string]string
	options           Options
}

func newWorld(t *testing.T, database string) *world {
	w := &world{T: t, hub: ghsim.New(ghsim.Options{})}
	t.Cleanup(w.hub.Close)

	mux := http.NewServeMux()
	mux.HandleFunc("GET /readyz", func(http.ResponseWriter, *http.Request) {})
	receiver := handlers.Handlers{Settings: config.GitHub{WebhookSecrets: []secret.Value{webhookSecret}}}
	mux.Handle("POST "+setup.WebhookPath, receiver.Webhook())
	w.service = httptest.NewServer(mux)
	t.Cleanup(w.service.Close)

	w.repo = w.hub.Organization("acme").NewRepo(ghsim.RepoConfig{Name: "widgets", Private: true, Files: ghsim.Files{
		examples.WorkflowPath:      exampleWorkflow(t, examples.CLI, w.service.URL),
		".github/workflows/ci.yml": "on: [push, pull_request]\njobs: {test: {steps: [{run: make}]}}",
		".github/workflows/README": "{ not a workflow",
	}})
	w.env = map[string]string{
		"GITHUB_V3_API_URL": w.hub.APIURL, "GITHUB_WEB_URL": w.hub.WebURL, "SALLYPORT_PUBLIC_URL": w.service.URL,
		"GITHUB_APP_WEBHOOK_SECRET": webhookSecret, "SALLYPORT_DATABASE": database,
		"SALLYPORT_ADMIN_KEY": "an admin key, long enough", "SALLYPORT_SECRET_KEY": "a secret key, long enough",
	}
	w.options = Options{
		Getenv: func(name string) string { return w.env[name] }, File: filepath.Join(t.TempDir(), "sallyport.env"),
		Repo: &gh.Repo{Owner: "acme", Name: "widgets"}, Progress: func(Check) {},
	}
	w.register(setup.Gatekeeper, func(*ghsim.AppConfig) {})
	w.register(setup.Agent, func(*ghsim.AppConfig) {})
	return w
}

// register replaces an App with one as setup makes it, but for the change.
func (w *world) register(role setup.App, change func(*ghsim.AppConfig)) {
	c := ghsim.AppConfig{Slug: string(role), Owner: w.repo.Owner, Permissions: ghsim.Permissions{}, Events: append([]string{}, role.Events()...)}
	for name, level := range role.Permissions() {
		c.Permissions[name] = ghsim.Level(level)
	}
	if role == setup.Gatekeeper {
		c.WebhookURL, c.WebhookSecret = w.service.URL+setup.WebhookPath, webhookSecret
	}
	change(&c)
	app := w.hub.NewApp(c)
	app.Install(w.repo.Owner, ghsim.InstallConfig{})
	w.env[role.Prefix()+"INTEGRATION_ID"], w.env[role.Prefix()+"PRIVATE_KEY"] = strconv.FormatInt(app.ID, 10), app.PrivateKey()
	if role == setup.Agent {
		w.agent = app
		return
	}
	w.gatekeeper, w.env["GITHUB_OAUTH_CLIENT_ID"], w.env["GITHUB_OAUTH_CLIENT_SECRET"] = app, app.ClientID, app.ClientSecret
	w.repo.SetRules("main", ghsim.Rules{Ruleset: []ghsim.RequiredCheck{{Context: reviewStatus, AppID: app.ID}}})
	w.ping()
}

func (w *world) ping() { w.gatekeeper.Deliver("ping", []byte(`{}`)) }

func (w *world) uninstall(app *ghsim.App) { app.Installations()[0].Uninstall(w.repo.Owner) }

// miss has the service refuse one comment's webhook, for its signature.
func (w *world) miss() ghsim.Delivery {
	w.gatekeeper.SetWebhookSecret("another")
	defer w.gatekeeper.SetWebhookSecret(webhookSecret)
	return w.gatekeeper.Deliver("issue_comment", []byte(`{"action":"pinned","issue":{"number":1},"comment":{"id":1}}`))
}

func (w *world) answer(route string, status int, body string) {
	w.hub.Inject(ghsim.Fault{Route: route, Status: status, Body: body})
}

func (w *world) publish(handler http.HandlerFunc) {
	server := httptest.NewServer(handler)
	w.Cleanup(server.Close)
	w.env["SALLYPORT_PUBLIC_URL"], w.options.Repo = server.URL, nil
	w.gatekeeper.SetWebhookURL(server.URL + setup.WebhookPath)
}

func exampleWorkflow(t *testing.T, agent examples.Agent, url string) string {
	text, err := examples.Workflow(agent, url, "gatekeeper")
	require.NoError(t, err)
	return strings.ReplaceAll(text, "OWNER/sallyport@main", "acme/sallyport@0123abc")
}

// assertProblems matches the findings that are not Fine, in order, with texts that they hold.
func assertProblems(t *testing.T, report Report, want ...string) {
	t.Helper()
	var got []string
	for _, check := range report {
		for _, f := range check.Findings {
			assert.Equal(t, f.State == Fine, f.Fix == "", "a fix for %q", f.Detail)
			if f.State != Fine {
				got = append(got, strings.Join(strings.Fields(Check{check.Name, []Finding{f}}.String()), " "))
			}
		}
	}
	if !assert.Len(t, got, len(want)) {
		return
	}
	for i := range want {
		for part := range strings.SplitSeq(want[i], "…") {
			assert.Contains(t, got[i], part)
		}
	}
}

func migrated(t *testing.T, engine store.Engine) string {
	address := storetest.Address(t, engine)
	db, err := store.Open(t.Context(), address)
	require.NoError(t, err)
	require.NoError(t, db.Close())
	return address
}

func TestASoundInstallation(t *testing.T) {
	w := newWorld(t, migrated(t, store.SQLite))
	var names []string
	w.options.Progress = func(c Check) { names = append(names, c.Name) }
	report := Examine(t.Context(), w.options)
	assertProblems(t, report)
	assert.Equal(t, []string{
		"settings", "database", "public URL", "gatekeeper App", "agent App", "sign-in", "webhook", "deliveries",
		"gatekeeper installation", "agent installation", "repository file", "workflow", "other workflows", "branch rules",
	}, names)
	assert.Equal(t, "0 failed, 0 unknown, 0 with a warning, 14 ok", report.Summary())
	for _, request := range w.hub.Requests("") {
		assert.Regexp(t, `^GET |^POST /app/installations/\d+/access_tokens`, request.String(), "doctor changes nothing")
	}
}

func TestEachFault(t *testing.T) {
	const rival = "on: issue_comment\njobs: {claude: {steps: [{uses: anthropics/claude-code-action@v1}]}}"
	one := func(want ...string) []string { return want }
	database := migrated(t, store.SQLite)
	for name, c := range map[string]struct {
		change func(*world)
		want   []string
	}{
		"no repository named": {func(w *world) { w.options.Repo = nil }, nil},
		"invalid settings": {
			func(w *world) { w.env["GITHUB_APP_PRIVATE_KEY"], w.env["SALLYPORT_LISTEN"] = "key.pem", "80" },
			one("FAILED settings: GITHUB_APP_PRIVATE_KEY", "FAILED settings: SALLYPORT_LISTEN"),
		},
		"a file that all can read": {
			func(w *world) {
				require.NoError(w, os.WriteFile(w.options.File, nil, 0o600))
				require.NoError(w, os.Chmod(w.options.File, 0o644))
			},
			one("FAILED settings: …every user…chmod 600"),
		},
		"misspelt settings": {
			func(w *world) {
				text := "SALLYPORT_DATABSE=x\n# SALLYPORT_OLD=1\nPOSTGRES_PASSWORD=x\nSALLYPORT_BOT_SECRET=\n export sallyport_listen = :80"
				require.NoError(w, os.WriteFile(w.options.File, []byte(text), 0o600))
			},
			one("warning settings: SALLYPORT_DATABSE in…has no effect", "warning settings: sallyport_listen in"),
		},
		"no keys": {
			func(w *world) { w.env["SALLYPORT_ADMIN_KEY"], w.env["SALLYPORT_SECRET_KEY"] = "", "" },
			one("warning settings: there is no admin key", "warning settings: there is no secret key"),
		},
		"a short admin key": {func(w *world) { w.env["SALLYPORT_ADMIN_KEY"] = "admin" }, one("FAILED settings: …SALLYPORT_ADMIN_KEY")},
		"one key for both":  {func(w *world) { w.env["SALLYPORT_ADMIN_KEY"] = w.env["SALLYPORT_SECRET_KEY"] }, one("FAILED settings: …also the secret key")},
		"no App": {
			func(w *world) {
				for name := range w.env {
					if strings.Contains(name, "GITHUB") {
						delete(w.env, name)
					}
				}
			},
			one("FAILED settings: there is no GitHub App"),
		},

		"no public URL": {func(w *world) { w.env["SALLYPORT_PUBLIC_URL"] = "" }, one("FAILED public URL: not set", "UNKNOWN webhook")},
		"a service that hangs up": {
			func(w *world) { w.publish(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }) },
			one("FAILED public URL: …does not answer…sallyport serve"),
		},
		"a proxy with no service": {
			func(w *world) {
				w.publish(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
			},
			one("FAILED public URL: …/readyz answers HTTP 502"),
		},
		"a sign-in before the service": {
			func(w *world) { w.publish(http.RedirectHandler("/login", http.StatusFound).ServeHTTP) }, one("FAILED public URL: …redirects"),
		},
		"another site": {
			func(w *world) {
				w.publish(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<html>")) })
			},
			one("FAILED public URL: …not Sallyport"),
		},
		"a service with another secret": {func(w *world) { w.env["GITHUB_APP_WEBHOOK_SECRET"] = "newer" }, one("FAILED public URL: the service refuses a webhook")},

		"a deleted key": {
			func(w *world) { w.gatekeeper.AddKey(); w.gatekeeper.DeleteOldKeys() },
			one("FAILED gatekeeper App: GitHub refuses the key…GITHUB_APP_PRIVATE_KEY"),
		},
		"the gatekeeper's key for the agent": {
			func(w *world) { w.env["AGENT_GITHUB_APP_PRIVATE_KEY"] = w.gatekeeper.PrivateKey() }, one("FAILED agent App: …AGENT_GITHUB_APP_PRIVATE_KEY"),
		},
		"no agent App": {
			func(w *world) {
				w.env["AGENT_GITHUB_APP_PRIVATE_KEY"], w.env["AGENT_GITHUB_APP_INTEGRATION_ID"] = "", ""
			}, one("warning agent App: there is none"),
		},
		"the gatekeeper's permissions and events": {
			func(w *world) {
				w.register(setup.Gatekeeper, func(c *ghsim.AppConfig) {
					c.Permissions["statuses"], c.Permissions["contents"] = ghsim.Read, ghsim.Write
					c.Events = append(without(c.Events, []string{"issue_comment"}), "push")
				})
			},
			one("FAILED gatekeeper App: lacks the permissions statuses: write Add…/organizations/acme/settings/apps/gatekeeper/permissions",
				"FAILED gatekeeper App: …must not: contents: write Remove", "FAILED gatekeeper App: is not sent the events issue_comment ",
				"warning gatekeeper App: …ignores: push "),
		},
		"an agent App that can see statuses or change workflows": {
			func(w *world) {
				w.register(setup.Agent, func(c *ghsim.AppConfig) {
					c.Permissions["statuses"], c.Permissions["workflows"] = ghsim.Read, ghsim.Write
				})
			},
			one("FAILED agent App: …must not: statuses: read, workflows: write"),
		},
		"another App's client id": {func(w *world) { w.env["GITHUB_OAUTH_CLIENT_ID"] = w.agent.ClientID }, one("warning sign-in: …not the gatekeeper")},

		"a webhook that leads elsewhere": {
			func(w *world) { w.gatekeeper.SetWebhookURL(w.service.URL) }, one("FAILED webhook: GitHub does not send it to …/api/github/hook"),
		},
		"a webhook with no secret or TLS check": {
			func(w *world) {
				w.answer("GET /app/hook/config", 200, `{"url":"`+w.service.URL+setup.WebhookPath+`","insecure_ssl":1}`)
			},
			one("FAILED webhook: it has no secret", "FAILED webhook: …certificate"),
		},
		"failing deliveries": {
			func(w *world) { w.miss(); w.miss() }, one("FAILED deliveries: 2 of 3 recent events did not arrive…HTTP 401…webhook secret…/gatekeeper/advanced"),
		},
		"deliveries that failed, and then worked": {func(w *world) { w.miss(); w.ping() }, one("warning deliveries: 1 of 3")},
		"a delivery that was made good":           {func(w *world) { require.True(w, w.miss().Send().Acknowledged()) }, nil},
		"only setup's ping failed": {
			func(w *world) { w.gatekeeper.SetWebhookSecret("another"); w.ping() }, one("warning deliveries: no event was missed"),
		},
		"only old deliveries": {
			func(w *world) {
				w.hub.Advance(-25 * time.Hour)
				w.register(setup.Gatekeeper, func(*ghsim.AppConfig) {})
				w.miss()
				w.hub.Advance(25 * time.Hour)
			},
			one("warning deliveries: GitHub has sent nothing for a day"),
		},

		"not installed": {
			func(w *world) { w.uninstall(w.gatekeeper); w.uninstall(w.agent) },
			one("FAILED gatekeeper installation: it is not installed on acme/widgets…/apps/gatekeeper/installations/new", "FAILED agent installation"),
		},
		"installed nowhere": {func(w *world) { w.uninstall(w.agent); w.options.Repo = nil }, one("FAILED agent installation: there is none")},
		"permissions not accepted": {
			func(w *world) {
				w.uninstall(w.agent)
				w.agent.Install(w.repo.Owner, ghsim.InstallConfig{Permissions: ghsim.Permissions{"issues": ghsim.Write, "pull_requests": ghsim.Write}})
			},
			one("FAILED agent installation: acme has not accepted contents: write Accept…/settings/installations/"),
		},
		"suspended": {
			func(w *world) {
				w.answer("GET /repos/*/*/installation", 200, `{"id":1,"suspended_at":"2026-01-01T00:00:00Z"}`)
			},
			one("FAILED gatekeeper installation: suspended", "FAILED agent installation: suspended"),
		},

		"an invalid repository file": {
			func(w *world) { w.repo.SetFile(config.RepositoryPath, "vouching: true\nmoed: observe") }, one("FAILED repository file: .github/sallyport.yml:2:…moed"),
		},
		"the owner's file names another workflow": {
			func(w *world) {
				w.repo.Owner.NewRepo(ghsim.RepoConfig{Name: ".github", Files: ghsim.Files{config.RepositoryPath: "workflow: agent.yml"}})
			},
			one("FAILED workflow: .github/workflows/agent.yml is not on main"),
		},
		"a bot needs no workflow": {
			func(w *world) {
				w.repo.SetFile(config.RepositoryPath, "workflow: agent.yml")
				w.env["SALLYPORT_BOT_URL"], w.env["SALLYPORT_BOT_SECRET"] = w.service.URL, "a bot's secret, long enough"
			},
			nil,
		},
		"a rival": {func(w *world) { w.repo.SetFile(".github/workflows/claude.yaml", rival) }, one("FAILED other workflows: claude.yaml also answers @claude")},
		"disabled workflows": {
			func(w *world) {
				w.repo.SetFile(".github/workflows/claude.yaml", rival)
				w.answer("GET /repos/*/*/actions/workflows/*", 200, `{"state":"disabled_manually"}`)
			},
			one("FAILED workflow: sallyport.yml is disabled"),
		},
		"observing beside a rival": {
			func(w *world) {
				w.repo.SetFile(".github/workflows/claude.yaml", rival)
				w.repo.SetFile(config.RepositoryPath, "mode: observe\nworkflow: later.yml")
				w.repo.SetRules("main", ghsim.Rules{})
			},
			one("warning repository file: mode is observe", "warning workflow: ", "warning other workflows: "),
		},
		"classic protection that admits any source": {
			func(w *world) {
				w.repo.SetRules("main", ghsim.Rules{Protection: []ghsim.RequiredCheck{{Context: reviewStatus}}})
			},
			one("FAILED branch rules: sallyport/review is required from any source…Choose gatekeeper"),
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, database)
			c.change(w)
			assertProblems(t, Examine(t.Context(), w.options), c.want...)
		})
	}
}

// Whichever request GitHub fails, doctor neither passes nor blames the operator.
func TestAnOutageIsNeitherFineNorFailed(t *testing.T) {
	database := migrated(t, store.SQLite)
	sound := newWorld(t, database)
	Examine(t.Context(), sound.options)
	routes := []string{"GET /app/installations"}
	for _, request := range sound.hub.Requests("GET /**") {
		routes = append(routes, "GET "+request.Path)
	}
	slices.Sort(routes)
	routes = append(slices.Compact(routes), "POST /app/installations/*/access_tokens")
	require.Greater(t, len(routes), 12)
	for _, route := range routes {
		t.Run(route, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, database)
			if route == "GET /app/installations" {
				w.options.Repo = nil
			}
			w.answer(route, 502, "")
			report := Examine(t.Context(), w.options)
			assert.NotZero(t, report.Count(Unknown), report)
			assert.Zero(t, report.Count(Failed)+report.Count(Warning), report)
		})
	}
}

func TestDatabaseIsLeftAsItIs(t *testing.T) {
	check := func(t *testing.T, address string, want ...string) {
		t.Helper()
		assertProblems(t, Report{{"database", []Finding{checkDatabase(t.Context(), address)}}}, want...)
	}
	t.Run("sqlite", func(t *testing.T) {
		path := storetest.Address(t, store.SQLite)
		check(t, path, "warning…does not exist yet")
		assert.NoFileExists(t, path)
		check(t, filepath.Join(path, "deeper.db"), "FAILED…a directory that exists")
		for content, want := range map[string]string{"": "warning…no tables", strings.Repeat("text ", 200): "FAILED…not a database"} {
			require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
			check(t, path, want)
			after, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.Equal(t, content, string(after))
		}
		assert.NotContains(t, checkDatabase(t.Context(), "mysql://me:hunter2@db/x").Detail, "hunter2")
	})
	t.Run("postgres", func(t *testing.T) {
		empty := storetest.Address(t, store.Postgres)
		check(t, empty, "warning…no tables")
		check(t, empty, "warning…no tables")
		check(t, strings.Replace(empty, "sallyport_test_", "absent_", 1), "FAILED…does not exist")
		check(t, migrated(t, store.Postgres))
	})
}

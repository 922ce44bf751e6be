// Package stage sets the real service beside a simulated GitHub, with both Apps
// installed on one repository. The demo, the end-to-end tests and the
// benchmarks all play on it.
package stage

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strconv"

	"github.com/rs/zerolog"

	"sallyport/config"
	"sallyport/examples"
	"sallyport/internal/ghsim"
	"sallyport/internal/secret"
	"sallyport/internal/service"
	"sallyport/internal/setup"
)

// Options vary the scene. The zero value is github.com, SQLite and no git.
type Options struct {
	Hub        ghsim.Options
	Git        bool              // keep the repository in a real git repository
	Config     string            // its sallyport.yml, if it has one
	NoAgentApp bool              // register only the gatekeeper
	Settings   map[string]string // over the stage's own
	Log        *zerolog.Logger   // nil discards
}

// Stage is a scene. Its service is not running until Start.
type Stage struct {
	Hub               *ghsim.Server
	Gatekeeper, Agent *ghsim.App
	Installation      *ghsim.Installation // the gatekeeper's
	Repo              *ghsim.Repo
	Maintainer        *ghsim.Account // has write access
	Stranger          *ghsim.Account

	Settings map[string]string // as sallyport serve reads them
	AdminKey string
	URL      string
	Service  *service.Service // nil if it runs in another process

	dir  string
	log  zerolog.Logger
	stop func() error
}

// New sets the scene. The caller must Close it.
func New(o Options) (*Stage, error) {
	dir, err := os.MkdirTemp("", "sallyport-stage-")
	if err != nil {
		return nil, err
	}
	hub := ghsim.New(o.Hub)
	s := &Stage{
		Hub: hub, Maintainer: hub.User("maintainer"), Stranger: hub.User("stranger"),
		AdminKey: secret.NewToken("").Reveal(), dir: dir, log: zerolog.Nop(),
	}
	if o.Log != nil {
		s.log = *o.Log
	}
	s.Gatekeeper = s.register(setup.Gatekeeper, "sallyport")
	s.Settings = map[string]string{
		"GITHUB_APP_INTEGRATION_ID":  strconv.FormatInt(s.Gatekeeper.ID, 10),
		"GITHUB_APP_PRIVATE_KEY":     s.Gatekeeper.PrivateKey(),
		"GITHUB_APP_WEBHOOK_SECRET":  s.Gatekeeper.Config().WebhookSecret,
		"GITHUB_OAUTH_CLIENT_ID":     s.Gatekeeper.ClientID,
		"GITHUB_OAUTH_CLIENT_SECRET": s.Gatekeeper.ClientSecret,
		"GITHUB_V3_API_URL":          hub.APIURL,
		"GITHUB_WEB_URL":             hub.WebURL,
		"SALLYPORT_OIDC_ISSUER":      hub.Issuer,
		"SALLYPORT_LISTEN":           "127.0.0.1:0",
		"SALLYPORT_DATABASE":         filepath.Join(dir, "sallyport.db"),
		"SALLYPORT_ADMIN_KEY":        s.AdminKey,
		"SALLYPORT_SECRET_KEY":       secret.NewToken("").Reveal(),
	}
	if !o.NoAgentApp {
		s.Agent = s.register(setup.Agent, "sallyport-agent")
		s.Settings["AGENT_GITHUB_APP_INTEGRATION_ID"] = strconv.FormatInt(s.Agent.ID, 10)
		s.Settings["AGENT_GITHUB_APP_PRIVATE_KEY"] = s.Agent.PrivateKey()
	}
	maps.Copy(s.Settings, o.Settings)

	files := ghsim.Files{"README.md": "# Widgets\n", examples.WorkflowPath: "on: workflow_dispatch\n"}
	if o.Config != "" {
		files[config.RepositoryPath] = o.Config
	}
	s.Repo, s.Installation = s.Install(hub.Organization("acme"), ghsim.InstallConfig{}, ghsim.RepoConfig{Name: "widgets", Git: o.Git, Files: files})
	return s, nil
}

// register gives an App exactly what setup would ask for.
func (s *Stage) register(app setup.App, slug string) *ghsim.App {
	permissions := ghsim.Permissions{}
	for name, level := range app.Permissions() {
		permissions[name] = ghsim.Level(level)
	}
	registration := ghsim.AppConfig{Slug: slug, Permissions: permissions, Events: app.Events()}
	if app == setup.Gatekeeper {
		registration.WebhookSecret = secret.NewToken("").Reveal()
	}
	return s.Hub.NewApp(registration)
}

// Install puts both Apps on an account, and gives it a repository that the
// maintainer can write to. The installation is the gatekeeper's.
func (s *Stage) Install(owner *ghsim.Account, installation ghsim.InstallConfig, repository ghsim.RepoConfig) (*ghsim.Repo, *ghsim.Installation) {
	repo := owner.NewRepo(repository)
	repo.Grant(s.Maintainer, ghsim.Write)
	if s.Agent != nil {
		s.Agent.Install(owner, ghsim.InstallConfig{})
	}
	return repo, s.Gatekeeper.Install(owner, installation)
}

// Start runs the service in this process. After Stop it starts it again, on the
// same address and data.
func (s *Stage) Start(ctx context.Context) error {
	settings, err := config.ParseSettings(func(name string) string { return s.Settings[name] })
	if err != nil {
		return err
	}
	if s.Service, err = service.Open(ctx, settings, "stage", s.log); err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	ended := make(chan error, 1)
	go func(running *service.Service) { ended <- running.Run(ctx) }(s.Service)
	s.stop = func() error { cancel(); return <-ended }
	s.Settings["SALLYPORT_LISTEN"] = s.Service.URL[len("http://"):]
	s.Point(s.Service.URL)
	return nil
}

// Point sends webhooks, and the stage's own requests, to a service's address.
func (s *Stage) Point(url string) {
	s.URL = url
	s.Gatekeeper.SetWebhookURL(url + setup.WebhookPath)
}

// Environ returns the settings for a service in another process.
func (s *Stage) Environ() (environ []string) {
	for name, value := range s.Settings {
		environ = append(environ, fmt.Sprint(name, "=", value))
	}
	return environ
}

// Stop drains the service, if it runs in this process.
func (s *Stage) Stop() (err error) {
	if s.stop != nil {
		Client.CloseIdleConnections() // the server would wait for one that was never used
		err, s.stop = s.stop(), nil
	}
	return err
}

// Close stops everything, and removes the stage's files.
func (s *Stage) Close() error {
	err := s.Stop()
	s.Hub.Close()
	return errors.Join(err, os.RemoveAll(s.dir))
}

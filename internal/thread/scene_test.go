package thread

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"sallyport/digest"
	"sallyport/internal/access"
	"sallyport/internal/gh"
	"sallyport/internal/ghsim"
	"sallyport/internal/secret"
	"sallyport/trust"
)

const (
	probeRoute        = "GET /**/permission"
	conversationRoute = "GET /**/issues/*/comments"
)

var widgets = gh.Repo{Owner: "acme", Name: "widgets"}

// scene is a maintainer's pull request, which an App reads as the service does.
type scene struct {
	*ghsim.Server
	t                    *testing.T
	repo                 *ghsim.Repo
	pull                 *ghsim.Pull
	maintainer, stranger *ghsim.Account
	app                  *gh.App
	client               *gh.Client
}

func newScene(t *testing.T, options ghsim.Options) *scene {
	t.Parallel()
	hub := ghsim.New(options)
	t.Cleanup(hub.Close)
	s := &scene{Server: hub, t: t, maintainer: hub.User("maintainer"), stranger: hub.User("stranger")}
	s.repo = hub.Organization(widgets.Owner).NewRepo(ghsim.RepoConfig{Name: widgets.Name})
	s.repo.Grant(s.maintainer, ghsim.Write)
	s.pull = s.repo.OpenPull(s.maintainer, ghsim.PullConfig{Title: "Fix the parser"})

	registered := hub.NewApp(ghsim.AppConfig{Slug: "gatekeeper"})
	var err error
	s.app, err = gh.NewApp(gh.AppConfig{ID: registered.ID, PrivateKey: secret.Value(registered.PrivateKey()), APIURL: hub.APIURL})
	require.NoError(t, err)
	s.client = s.app.Installation(registered.Install(s.repo.Owner, ghsim.InstallConfig{}).ID)
	return s
}

func account(a *ghsim.Account) *trust.Account {
	return &trust.Account{ID: a.ID, Login: a.Login, Type: trust.AccountType(a.Type)}
}

func (s *scene) checker() *access.Checker { return access.New(s.client, widgets, trust.DefaultBots()) }

func (s *scene) query() Query { return Query{Repo: widgets, Number: s.pull.Number, PullRequest: true} }

func (s *scene) read() (digest.Digest, error) {
	return Read(s.t.Context(), s.client, s.checker(), s.query())
}

func (s *scene) mustRead() digest.Digest {
	s.t.Helper()
	d, err := s.read()
	require.NoError(s.t, err)
	return d
}

type shown struct {
	ID, InReplyTo                        int64
	Source, Body, Location, State, Label string
}

func comments(t *testing.T, d digest.Digest) []shown {
	var out struct{ Comments []shown }
	require.NoError(t, json.Unmarshal(d.JSON(), &out))
	return out.Comments
}

func bodies(t *testing.T, d digest.Digest) (all []string) {
	for _, c := range comments(t, d) {
		all = append(all, c.Body)
	}
	return all
}

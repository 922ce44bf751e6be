package access

import (
	"context"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/gh"
	"sallyport/internal/ghsim"
	"sallyport/internal/secret"
	"sallyport/trust"
)

const probeRoute = "GET /**/permission"

var widgets = gh.Repo{Owner: "acme", Name: "widgets"}

// scene is a public repository on which an App is installed.
type scene struct {
	*ghsim.Server
	repo   *ghsim.Repo
	client *gh.Client
}

func newScene(t *testing.T) scene {
	t.Parallel()
	hub := ghsim.New(ghsim.Options{})
	t.Cleanup(hub.Close)
	repo := hub.Organization(widgets.Owner).NewRepo(ghsim.RepoConfig{Name: widgets.Name})
	registered := hub.NewApp(ghsim.AppConfig{Slug: "gatekeeper"})
	app, err := gh.NewApp(gh.AppConfig{ID: registered.ID, PrivateKey: secret.Value(registered.PrivateKey()), APIURL: hub.APIURL})
	require.NoError(t, err)
	return scene{hub, repo, app.Installation(registered.Install(repo.Owner, ghsim.InstallConfig{}).ID)}
}

func account(a *ghsim.Account) trust.Account {
	return trust.Account{ID: a.ID, Login: a.Login, Type: trust.AccountType(a.Type)}
}

func (s scene) person(login string, level ghsim.Level) trust.Account {
	s.repo.Grant(s.User(login), level)
	return account(s.User(login))
}

// decide makes a decision of its own, as each event does.
func (s scene) decide(t *testing.T, who trust.Account, bots ...string) trust.Decision {
	return New(s.client, widgets, bots).Check(t.Context(), who)
}

func TestOnlyTheBaseLevelDecidesWhateverTheRoleIsCalled(t *testing.T) {
	s := newScene(t)
	for level, want := range map[ghsim.Level]trust.Access{
		ghsim.Admin: trust.Granted, ghsim.Maintain: trust.Granted, ghsim.Write: trust.Granted,
		ghsim.Triage: trust.Denied, ghsim.Read: trust.Denied, ghsim.None: trust.Denied,
	} {
		for _, private := range []bool{false, true} {
			for _, role := range []string{string(level), "Release Captain", "admin", "read"} {
				s.repo.SetPrivate(private)
				s.repo.GrantCustom(s.User("someone"), role, level)
				assert.Equal(t, want, s.decide(t, account(s.User("someone"))).Access, "%q as %q, private %t", level, role, private)
			}
		}
	}
}

func TestBotsAndDeletedAccountsAreDecidedWithNoRequest(t *testing.T) {
	s := newScene(t)
	for _, login := range []string{"Copilot", "helper[bot]"} {
		bot := account(s.Bot(login))
		assert.Equal(t, trust.Granted, s.decide(t, bot, "copilot", "Helper[bot]").Access)
		assert.Equal(t, trust.Denied, s.decide(t, bot, "other[bot]").Access)
		assert.Equal(t, trust.Denied, New(s.client, widgets, trust.Allowlist{login}).Person(t.Context(), bot).Access)
	}
	for _, gone := range []trust.Account{{}, {ID: 10137, Login: "ghost", Type: trust.User}} {
		assert.Equal(t, trust.Denied, s.decide(t, gone, "", "ghost").Access)
	}
	assert.Empty(t, s.Requests(""))
}

func TestAPersonNamedLikeAListedBotIsProbed(t *testing.T) {
	s := newScene(t)
	assert.Equal(t, trust.Denied, s.decide(t, s.person("helper", ghsim.None), "helper[bot]", "helper").Access)
	assert.Equal(t, trust.Granted, s.decide(t, s.person("helper", ghsim.Write), "helper[bot]").Access)
}

func TestAFailedProbeIsRetriedAndThenUnknown(t *testing.T) {
	for reason, fault := range map[string]ghsim.Fault{
		"HTTP 500":         {Status: 500},
		"HTTP 502":         {Status: 502},
		"HTTP 401":         {Status: 401},
		"network error":    {Drop: true},
		"malformed answer": {Status: 200, Body: "<html>"},
	} {
		t.Run(reason, func(t *testing.T) {
			s := newScene(t)
			writer := s.person("writer", ghsim.Write)
			fault.Route, fault.Times = probeRoute, 1
			s.Inject(fault)
			assert.Equal(t, trust.Granted, s.decide(t, writer).Access)

			fault.Times = 0
			s.Inject(fault)
			assert.Equal(t, trust.Decision{Access: trust.Unknown, Reason: reason}, s.decide(t, writer), "the earlier answer must not stand in")
		})
	}
}

func TestARefusalIsADenialOnlyIfItIsAboutThePerson(t *testing.T) {
	const short = `{"message": "Resource not accessible by integration"}`
	for name, c := range map[string]struct {
		private bool
		fault   ghsim.Fault
		want    trust.Access
	}{
		"404":                       {false, ghsim.Fault{Route: probeRoute, Status: 404}, trust.Denied},
		"404, private":              {true, ghsim.Fault{Route: probeRoute, Status: 404}, trust.Denied},
		"404, repository unseen":    {true, ghsim.Fault{Route: "GET /repos/**", Status: 404}, trust.Unknown},
		"403":                       {false, ghsim.Fault{Route: probeRoute, Status: 403}, trust.Unknown},
		"403, private":              {true, ghsim.Fault{Route: probeRoute, Status: 403}, trust.Denied},
		"403, repository unseen":    {true, ghsim.Fault{Route: "GET /repos/**", Status: 403}, trust.Unknown},
		"403 about the token":       {true, ghsim.Fault{Route: probeRoute, Status: 403, Body: short}, trust.Unknown},
		"403 with Retry-After":      {true, ghsim.Fault{Route: probeRoute, Status: 403, Header: http.Header{"Retry-After": {"600"}}}, trust.Unknown},
		"403 for a secondary limit": {true, ghsim.SecondaryLimit(403, 0), trust.Unknown},
		"403 for the primary limit": {true, ghsim.PrimaryLimit(403, time.Now().Add(time.Hour)), trust.Unknown},
		"429":                       {true, ghsim.Fault{Route: probeRoute, Status: 429}, trust.Unknown},
		"no installation token":     {true, ghsim.Fault{Route: "POST /app/**", Status: 404}, trust.Unknown},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			s.repo.SetPrivate(c.private)
			s.Inject(c.fault)
			assert.Equal(t, c.want, s.decide(t, s.person("writer", ghsim.Write)).Access)
		})
	}
}

func TestAThrottledProbeWaitsAsLongAsGitHubSays(t *testing.T) {
	for _, status := range []int{403, 429} {
		t.Run(http.StatusText(status), func(t *testing.T) {
			s := newScene(t)
			fault := ghsim.SecondaryLimit(status, time.Second)
			fault.Route, fault.Times = probeRoute, 1
			s.Inject(fault)
			assert.Equal(t, trust.Granted, s.decide(t, s.person("writer", ghsim.Write)).Access)
			probes := s.Requests(probeRoute)
			require.Len(t, probes, 2)
			assert.GreaterOrEqual(t, probes[1].Start.Sub(probes[0].Start), time.Second)
		})
	}
}

func TestEachDecisionAsksAgainAndAnUnchangedAnswerIsFree(t *testing.T) {
	s := newScene(t)
	writer := s.person("writer", ghsim.Write)
	for range 3 {
		assert.Equal(t, trust.Granted, s.decide(t, writer).Access)
	}
	assert.Len(t, s.Requests(probeRoute), 3)
	assert.Equal(t, 1, s.Requests(probeRoute).Spent())

	s.person("writer", ghsim.None)
	assert.Equal(t, trust.Denied, s.decide(t, writer).Access)
}

func TestARenamedOwnerOrRepositoryChangesNoAnswer(t *testing.T) {
	s := newScene(t)
	writer, reader := s.person("writer", ghsim.Write), s.person("reader", ghsim.Read)
	for _, rename := range []func(){func() { s.repo.Owner.Rename("apex") }, func() { s.repo.Rename(s.User("writer"), "gadgets") }} {
		rename()
		assert.Equal(t, trust.Granted, s.decide(t, writer).Access)
		assert.Equal(t, trust.Denied, s.decide(t, reader).Access)
	}
}

func TestOneDecisionAsksAboutEachPersonOnce(t *testing.T) {
	s := newScene(t)
	writer, bot := s.person("writer", ghsim.Write), account(s.Bot("claude[bot]"))
	shouted := writer
	shouted.Login = "WRITER"
	parties := []trust.Party{
		{Part: trust.Triggerer, Account: writer}, {Part: trust.Author, Account: shouted},
		{Part: trust.Triggerer, Account: bot}, {Part: trust.Author, Account: bot},
		{Part: trust.Author, Account: trust.Account{ID: 1, Login: "absent", Type: trust.User}},
		{Part: trust.Author, Account: trust.Account{ID: 2, Login: "missing", Type: trust.User}},
	}
	checker := New(s.client, widgets, nil)
	assert.Equal(t, trust.Granted, checker.Person(t.Context(), writer).Access)

	var got []trust.Access
	for _, party := range checker.WithBots(trust.DefaultBots()).Parties(t.Context(), parties) {
		got = append(got, party.Access)
	}
	assert.Equal(t, []trust.Access{trust.Granted, trust.Granted, trust.Denied, trust.Granted, trust.Denied, trust.Denied}, got)
	assert.Len(t, s.Requests(probeRoute), 3)
	assert.Len(t, s.Requests("GET /repos/*/*"), 1, "both 404s share one look at the repository")
	assert.Zero(t, parties[0].Decision)
}

func TestOneCallerGivingUpSpoilsNoOtherAnswer(t *testing.T) {
	s := newScene(t)
	writer, checker := s.person("writer", ghsim.Write), New(s.client, widgets, nil)
	impatient, giveUp := context.WithCancel(t.Context())
	arrived, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	s.Inject(ghsim.Fault{Route: probeRoute, Times: 1, Before: func(ghsim.Request) { close(arrived); <-release }})

	var group sync.WaitGroup
	group.Go(func() { assert.Equal(t, trust.Unknown, checker.Check(impatient, writer).Access) })
	<-arrived
	group.Go(func() { assert.Equal(t, trust.Granted, checker.Check(t.Context(), writer).Access) })
	giveUp()
	group.Wait()
}

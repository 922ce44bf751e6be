package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/gateway"
	"sallyport/internal/ghsim"
	"sallyport/internal/stage"
)

var lists = []string{"/", "/runs", "/approvals", "/approvals?show=all", "/audit", "/audit/export.jsonl", "/audit/export.csv"}

// holding is a repository with a run that waits for an approval.
type holding struct {
	repo    *ghsim.Repo
	run     *stage.Run
	request string
}

func (s *scene) hold(repo *ghsim.Repo) holding {
	run := s.review(repo, s.Maintainer, "Work in "+repo.FullName())
	if s.server == nil {
		s.connect("")
	}
	h := holding{repo, run, s.ask(run.Token, "A ticket for "+repo.FullName())}
	s.settle()
	return h
}

// sibling adds a repository to the same installation.
func (s *scene) sibling(name string) *ghsim.Repo {
	repo := s.Repo.Owner.NewRepo(ghsim.RepoConfig{Name: name, Files: ghsim.Files{".github/workflows/sallyport.yml": "on: workflow_dispatch\n"}})
	repo.Grant(s.Maintainer, ghsim.Write)
	return repo
}

func (h holding) pages() []string {
	return []string{
		"/runs/" + h.run.ID, "/runs/" + h.run.ID + "/files/digest.md", fmt.Sprintf("/threads/%d/%d", h.repo.ID, h.run.Number), h.request,
		fmt.Sprint("/?repository=", h.repo.ID), fmt.Sprint("/runs?repository=", h.repo.ID), fmt.Sprint("/approvals?repository=", h.repo.ID),
		fmt.Sprint("/audit?repository=", h.repo.ID), fmt.Sprint("/audit/export.csv?repository=", h.repo.ID),
	}
}

func (h holding) shownTo(t *testing.T, v *visitor) {
	t.Helper()
	for _, path := range h.pages() {
		assert.Equal(t, http.StatusOK, v.get(path).Status, path)
	}
	for _, path := range lists {
		assert.Contains(t, v.get(path).Body, h.repo.FullName(), path)
	}
}

func (h holding) hiddenFrom(t *testing.T, v *visitor) {
	t.Helper()
	bare := func(a answer) answer { a.Header.Del("Date"); return a }
	same := func(got answer, absent string) {
		t.Helper()
		assert.Equal(t, http.StatusNotFound, got.Status, absent)
		assert.Equal(t, bare(v.get(absent)), bare(got), absent)
	}
	absent := strings.NewReplacer(h.run.ID, "none", h.request, "/approvals/none/none", fmt.Sprint(h.repo.ID), "999999999")
	for _, path := range h.pages() {
		same(v.get(path), absent.Replace(path))
	}
	for _, do := range []string{"approve", "trust", "deny"} {
		same(v.post(h.request, "do", do), "/approvals/none/none")
	}
	for _, path := range append([]string{"/audit?subject=create_ticket", "/audit/export.jsonl?run=" + h.run.ID}, lists...) {
		got := v.get(path)
		assert.Equal(t, http.StatusOK, got.Status, path)
		assert.NotContains(t, got.Body, h.repo.FullName(), path)
		assert.NotContains(t, got.Body, h.run.ID, path)
	}
}

func TestThePermissionLawDecidesWhatAPersonSees(t *testing.T) {
	eachEngine(t, func(t *testing.T, s *scene) {
		own, other := s.hold(s.Repo), s.hold(s.sibling("gadgets"))
		other.shownTo(t, s.admin())
		own.hiddenFrom(t, s.person(s.Stranger))

		person := s.Hub.User("person")
		other.repo.Grant(person, ghsim.Read)
		v := s.person(person)
		// One session throughout: each change of access shows on the next page.
		for _, level := range []ghsim.Level{ghsim.Read, ghsim.Write, ghsim.Triage, ghsim.Maintain, ghsim.None, ghsim.Admin} {
			own.repo.Grant(person, level)
			if level == ghsim.Write || level == ghsim.Maintain || level == ghsim.Admin {
				own.shownTo(t, v)
			} else {
				own.hiddenFrom(t, v)
			}
		}
		other.hiddenFrom(t, v)
		assert.Equal(t, gateway.Pending, s.request(own.request).Status)
		assert.Equal(t, gateway.Pending, s.request(other.request).Status)
	})
}

func TestAStrangerLearnsNothingOfTheLogAndCostsNoProbe(t *testing.T) {
	s := sqliteScene(t)
	h, stranger := s.hold(s.Repo), s.person(s.Stranger)
	s.Hub.ResetRequests()
	h.hiddenFrom(t, stranger)
	assert.Empty(t, s.Hub.Requests("/**/permission"))

	page := stranger.get("/audit").Body
	assert.Contains(t, page, "You have write access to no repository")
	assert.NotContains(t, page, "The chain holds")
	assert.NotContains(t, page, "tool.call")
	assert.Contains(t, stranger.get("/").Body, ">0 in the last 24 hours")
}

func TestTheProbeHasTheLastWord(t *testing.T) {
	s := sqliteScene(t)
	h, v := s.hold(s.Repo), s.person(s.Maintainer)
	// GitHub lists the repository as writable, and the probe then finds that it is not.
	s.Hub.Inject(ghsim.Fault{
		Route:  "/**/permission",
		Before: func(ghsim.Request) { s.Repo.Grant(s.Maintainer, ghsim.Read) }, After: func(ghsim.Request) { s.Repo.Grant(s.Maintainer, ghsim.Write) },
	})
	h.hiddenFrom(t, v)
	assert.Equal(t, gateway.Pending, s.request(h.request).Status)
}

func TestUnknownIsNeitherYesNorNo(t *testing.T) {
	s := sqliteScene(t)
	certain, doubtful, v := s.hold(s.Repo), s.hold(s.sibling("gadgets")), s.person(s.Maintainer)
	for _, route := range []string{"/repos/acme/gadgets/collaborators/*/permission", "/user", "/user/installations", "/user/installations/*/repositories"} {
		remove := s.Hub.Inject(ghsim.Fault{Route: route, Status: http.StatusUnprocessableEntity})
		answers := []answer{v.post(doubtful.request, "do", "approve"), v.get("/audit/export.jsonl")}
		for _, path := range doubtful.pages() {
			answers = append(answers, v.get(path))
		}
		for i, got := range answers {
			assert.Equal(t, http.StatusServiceUnavailable, got.Status, route, i)
			assert.Contains(t, got.Body, "This is not a refusal", route, i)
		}
		if strings.HasPrefix(route, "/repos/") {
			list := v.get("/runs").Body
			assert.Contains(t, list, "This page is incomplete")
			assert.Contains(t, list, certain.run.ID)
			assert.NotContains(t, list, doubtful.run.ID)
		}
		remove()
	}
	assert.Equal(t, gateway.Pending, s.request(doubtful.request).Status)
	doubtful.shownTo(t, v)
}

func TestAccessFollowsIdsNotNames(t *testing.T) {
	s := sqliteScene(t)
	h, maintainer, stranger := s.hold(s.Repo), s.person(s.Maintainer), s.person(s.Stranger)
	s.Hub.Silently(func() {
		s.Maintainer.Rename("retired")
		s.Stranger.Rename("maintainer")
		s.Repo.Rename(s.Maintainer, "old-widgets")
		s.Repo.Owner.NewRepo(ghsim.RepoConfig{Name: "widgets"}).Grant(s.Stranger, ghsim.Write)
	})
	assert.Equal(t, http.StatusNotFound, stranger.get("/runs/"+h.run.ID).Status)
	assert.Equal(t, http.StatusOK, maintainer.get("/runs/"+h.run.ID).Status)
}

func TestARequestFromNoRepositoryIsTheOperators(t *testing.T) {
	s := sqliteScene(t)
	h := s.hold(s.Repo)
	// The labels of a session are the operator's own strings, and can be a real run's.
	session := must(s.Service.Gateway.CreateSession(s.ctx, "admin", gateway.SessionInput{
		CompanyID: s.company, AgentID: "nightly", RunID: h.run.ID, ProjectID: fmt.Sprint(s.Repo.ID),
	}))
	request, maintainer := s.ask(session.Token, "From outside GitHub"), s.person(s.Maintainer)
	assert.Equal(t, http.StatusNotFound, maintainer.post(request, "do", "approve").Status)
	for _, path := range append([]string{"/runs/" + h.run.ID}, lists...) {
		assert.NotContains(t, maintainer.get(path).Body, "nightly", path)
	}
	require.Contains(t, s.admin().get("/approvals").Body, "From outside GitHub")
	s.admin().post(request, "do", "approve")
	assert.Equal(t, gateway.Executed, s.request(request).Status)
}

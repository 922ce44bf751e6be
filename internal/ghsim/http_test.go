package ghsim_test

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/google/go-github/v66/github"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/ghsim"
)

func TestPagination(t *testing.T) {
	for _, options := range []ghsim.Options{{}, {Enterprise: true, NoLastLink: true}} {
		s := newScene(t, options, ghsim.RepoConfig{})
		issue := s.repo.OpenIssue(s.maintainer, ghsim.IssueConfig{})
		for n := range 101 {
			issue.AddComment(ghsim.Comment{Body: fmt.Sprint("comment ", n)})
		}
		page, response, err := s.api.Issues.ListComments(t.Context(), owner, name, 1, &github.IssueListCommentsOptions{PerPage: 500})
		require.NoError(t, err)
		assert.Len(t, page, 100)
		assert.Nil(t, page[0].User)
		assert.Equal(t, options.NoLastLink, response.LastPage == 0)
		next := fmt.Sprintf("%s/repositories/%d/issues/1/comments?page=2&per_page=500", s.hub.APIURL, s.repo.ID)
		assert.Contains(t, response.Header.Get("Link"), "<"+next+`>; rel="next"`)
		last := s.ask(s.token, "GET "+next, "")
		assert.Contains(t, last.body, "comment 100")
		assert.NotRegexp(t, "next|last", last.header.Get("Link"))
	}
}

func TestETags(t *testing.T) {
	s := usualScene(t)
	const probe = "GET " + repoPath + "/collaborators/maintainer/permission"
	tag := s.ask(s.token, probe, "").header.Get("ETag")
	again := s.ask(s.token, probe, "", "If-None-Match", tag)
	assert.Equal(t, 304, again.status)
	assert.Equal(t, "4999", again.header.Get("X-RateLimit-Remaining"))
	assert.Equal(t, 1, s.hub.Requests("/**/permission").Spent())
	assert.Equal(t, 200, s.ask(s.installation.Token(nil), probe, "", "If-None-Match", tag).status)
	s.repo.Grant(s.maintainer, ghsim.None)
	assert.Equal(t, 200, s.ask(s.token, probe, "", "If-None-Match", tag).status)
}

func TestLimits(t *testing.T) {
	s := usualScene(t)
	get := func() error {
		_, _, err := s.client(s.token).Repositories.Get(t.Context(), owner, name)
		return err
	}
	s.installation.SetRemaining(1, time.Minute)
	require.NoError(t, get())
	assert.ErrorAs(t, get(), new(*github.RateLimitError))
	s.hub.Advance(time.Minute)
	require.NoError(t, get())

	s.hub.SetLimits(ghsim.Limits{PointsPerMinute: 1})
	require.NoError(t, get())
	var secondary *github.AbuseRateLimitError
	require.ErrorAs(t, get(), &secondary)
	assert.Positive(t, secondary.GetRetryAfter())

	s.hub.SetLimits(ghsim.Limits{ContentPerMinute: 1, Status: 429})
	s.repo.OpenIssue(s.maintainer, ghsim.IssueConfig{})
	comment := func() int { return s.ask(s.token, "POST "+repoPath+"/issues/1/comments", `{"body":"hi"}`).status }
	assert.Equal(t, []int{201, 429}, []int{comment(), comment()})

	s.hub.Inject(ghsim.PrimaryLimit(403, time.Now().Add(time.Hour)))
	assert.ErrorAs(t, get(), new(*github.RateLimitError))
	s.hub.ClearFaults()
	s.hub.Inject(ghsim.SecondaryLimit(403, 0))
	assert.ErrorAs(t, get(), &secondary)
	assert.Nil(t, secondary.RetryAfter)
}

func TestConcurrencyIsMeasured(t *testing.T) {
	s := usualScene(t)
	var arrived, done sync.WaitGroup
	arrived.Add(5)
	remove := s.hub.Inject(ghsim.Fault{Before: func(ghsim.Request) { arrived.Done(); arrived.Wait() }})
	for range 5 {
		done.Go(func() { s.ask(s.token, "GET "+repoPath, "") })
	}
	done.Wait()
	remove()
	s.ask(s.token, "GET "+repoPath, "")
	assert.Equal(t, 5, s.hub.Requests("").PeakConcurrency())
	assert.Equal(t, 2, s.hub.Requests("").RoundTrips())
}

func TestFaults(t *testing.T) {
	s := usualScene(t)
	issue := s.repo.OpenIssue(s.maintainer, ghsim.IssueConfig{})
	post := func(f ghsim.Fault, times int) (statuses []int) {
		defer s.hub.Inject(f)()
		for range times {
			statuses = append(statuses, s.ask(s.token, "POST "+repoPath+"/issues/1/comments", `{"body":"hi"}`).status)
		}
		return statuses
	}
	assert.Equal(t, []int{0}, post(ghsim.Fault{Drop: true}, 1))
	assert.Empty(t, issue.Comments())
	assert.Equal(t, []int{0}, post(ghsim.Fault{Lost: true}, 1))
	assert.Equal(t, []int{502}, post(ghsim.Fault{Lost: true, Status: 502}, 1))
	assert.Len(t, issue.Comments(), 2)
	assert.Equal(t, []int{201, 500, 201}, post(ghsim.Fault{Route: "POST /**/comments", Status: 500, Skip: 1, Times: 1}, 3))
	assert.Equal(t, []int{201}, post(ghsim.Fault{Route: "GET /**", Status: 500}, 1))
	assert.Equal(t, []int{201}, post(ghsim.Fault{Installation: s.installation.ID + 1, Status: 500}, 1))

	flaky := ghsim.Fault{Status: 500, Probability: 0.5, Seed: 7}
	statuses := post(flaky, 12)
	assert.Subset(t, statuses, []int{201, 500})
	assert.Equal(t, statuses, post(flaky, 12))
}

func TestRenamesRedirect(t *testing.T) {
	s := usualScene(t)
	s.repo.OpenIssue(s.maintainer, ghsim.IssueConfig{})
	s.repo.Owner.Rename("apex")
	assert.Equal(t, 301, s.ask(s.token, "GET "+repoPath, "").status)
	comment, _, err := s.api.Issues.CreateComment(t.Context(), owner, name, 1, &github.IssueComment{Body: new("hi")})
	require.NoError(t, err)
	assert.Contains(t, comment.GetHTMLURL(), "/apex/widgets/")
}

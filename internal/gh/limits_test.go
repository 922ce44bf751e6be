package gh

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const secondary = `{"message": "You have exceeded a secondary rate limit.", "documentation_url": "https://docs.github.com/rest#secondary-rate-limits"}`

func unix(t time.Time) string { return strconv.FormatInt(t.Unix(), 10) }

func TestThrottlingIsObeyedForAsLongAsGitHubSays(t *testing.T) {
	now := time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC) // where a bubble's clock starts
	skewed := now.Add(-time.Hour)
	for name, c := range map[string]struct {
		answers []httpmock.Responder
		wait    time.Duration
	}{
		"403 with Retry-After": {[]httpmock.Responder{reply(403, secondary, "Retry-After", "7")}, 7 * time.Second},
		"429 with Retry-After": {[]httpmock.Responder{reply(429, "", "Retry-After", "90")}, 90 * time.Second},
		"Retry-After as a date": {[]httpmock.Responder{
			reply(429, "", "Retry-After", now.Add(8*time.Second).Format(http.TimeFormat))}, 8 * time.Second},
		"primary": {[]httpmock.Responder{
			reply(403, "", "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", unix(now.Add(20*time.Second)))}, 20 * time.Second},
		"primary, our clock ahead": {[]httpmock.Responder{
			reply(403, "", "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", unix(skewed.Add(20*time.Second)), "Date", skewed.Format(http.TimeFormat))}, 20 * time.Second},
		"secondary, not until the primary reset": {[]httpmock.Responder{
			reply(403, secondary, "X-RateLimit-Remaining", "4000", "X-RateLimit-Reset", unix(now.Add(time.Hour)))}, time.Minute},
		"no time named, twice": {[]httpmock.Responder{reply(429, ""), reply(429, "")}, 3 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := newMock(t)
				m.on("POST", repoURL+"/issues/1/comments", append(c.answers, m.expect(`{"body": "hello"}`, reply(201, `{}`)))...)
				var announced time.Duration
				_, err := m.client(WithWaitNotice(func(d time.Duration) { announced += d })).Comment(t.Context(), widgets, 1, "hello")
				require.NoError(t, err)
				assert.Equal(t, c.wait, time.Since(now))
				assert.Equal(t, c.wait, announced)
			})
		})
	}
}

func TestLongThrottlingFailsAtOnceForEveryRequestOnTheToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, start := newMock(t), time.Now()
		client, _ := m.installation()
		m.on("GET", probeURL, reply(403, secondary, "Retry-After", "60"), writer)
		reads := m.on("GET", repoURL, reply(200, `{}`))

		assert.True(t, client.Probe(t.Context(), widgets, "maintainer").Throttled)
		_, _, err := client.REST().Repositories.Get(t.Context(), "acme", "widgets")
		throttled, ok := errors.AsType[*ThrottledError](err)
		require.True(t, ok, err)
		assert.Equal(t, start.Add(time.Minute), throttled.Until)
		assert.Equal(t, throttled.Until, client.ThrottledUntil())
		assert.Equal(t, "rate limited", Reason(err))
		assert.False(t, Permanent(err))
		assert.Zero(t, reads.Load())
		assert.Zero(t, time.Since(start))

		hurried, cancel := context.WithTimeout(Patient(t.Context()), 30*time.Second)
		defer cancel()
		assert.True(t, client.Probe(hurried, widgets, "maintainer").Throttled, "the wait would outlast the deadline")

		assert.Equal(t, "write", client.Probe(Patient(t.Context()), widgets, "maintainer").Permission)
		assert.Equal(t, time.Minute, time.Since(start))
	})
}

func TestEndlessThrottlingIsGivenUp(t *testing.T) {
	for _, seconds := range []string{"0", "1", "200", "99999999999999"} {
		synctest.Test(t, func(t *testing.T) {
			m, start := newMock(t), time.Now()
			calls := m.on("GET", probeURL, reply(429, "", "Retry-After", seconds))
			assert.True(t, m.client().Probe(t.Context(), widgets, "maintainer").Throttled)
			assert.LessOrEqual(t, calls.Load(), int64(maxThrottles))
			assert.LessOrEqual(t, time.Since(start), longWait)
		})
	}
}

func TestOneThrottledInstallationDelaysNoOther(t *testing.T) {
	m := newMock(t)
	m.on("POST", `=~/access_tokens$`, reply(201, `{"token": "t", "expires_at": "2100-01-01T00:00:00Z"}`))
	m.on("GET", probeURL, reply(429, "", "Retry-After", "600"), writer)
	app := m.app()
	assert.True(t, app.Installation(7).Probe(t.Context(), widgets, "maintainer").Throttled)
	assert.Equal(t, "write", app.Installation(8).Probe(t.Context(), widgets, "maintainer").Permission)
	assert.True(t, app.Installation(7).Probe(t.Context(), widgets, "maintainer").Throttled)
}

func TestExhaustionIsGitHubsToAnnounce(t *testing.T) {
	m, reset := newMock(t), time.Now().Add(time.Hour).Truncate(time.Second)
	m.on("GET", probeURL, reply(200, `{"permission": "write"}`, "X-RateLimit-Limit", "5000", "X-RateLimit-Remaining", "0", "X-RateLimit-Reset", unix(reset)))
	client := m.client()
	for range 2 {
		assert.Equal(t, "write", client.Probe(t.Context(), widgets, "maintainer").Permission)
	}
	limit, remaining, until := client.Limit()
	assert.Equal(t, []int{5000, 0}, []int{limit, remaining})
	assert.True(t, reset.Equal(until))
}

func TestRequestsStayInsideTheSecondaryLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			mu             sync.Mutex
			arrivals       []time.Time
			inFlight, peak int
		)
		m, start := newMock(t), time.Now()
		m.on("GET", `=~/permission$`, func(req *http.Request) (*http.Response, error) {
			mu.Lock()
			arrivals = append(arrivals, time.Now())
			inFlight++
			peak = max(peak, inFlight)
			mu.Unlock()
			time.Sleep(50 * time.Millisecond)
			mu.Lock()
			defer mu.Unlock()
			inFlight--
			return writer(req)
		})
		m.on("GET", repoURL, reply(200, `{}`))
		client, _ := m.installation()
		probe := func(ctx context.Context, people int) {
			var group sync.WaitGroup
			for i := range people {
				group.Go(func() { assert.Equal(t, "write", client.Probe(ctx, widgets, fmt.Sprint("writer-", i)).Permission) })
			}
			group.Wait()
		}

		probe(t.Context(), 900)
		assert.Less(t, time.Since(start), 2*time.Second, "nothing waits before the limit is reached")
		assert.True(t, client.Probe(t.Context(), widgets, "one-more").Throttled)
		assert.Equal(t, start.Add(window), client.ThrottledUntil())
		_, err := client.Repository(t.Context(), widgets)
		require.NoError(t, err, "another endpoint has points of its own")

		probe(Patient(t.Context()), 300)
		assert.Less(t, time.Since(start), window+time.Second)
		assert.Equal(t, 32, peak)
		for i := range arrivals[900:] {
			require.Greater(t, arrivals[i+900].Sub(arrivals[i]), time.Minute)
		}
	})
}

func TestAWriteCostsFivePoints(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, start := newMock(t), time.Now()
		m.on("POST", `=~/reactions$`, reply(201, `{}`))
		client := m.client()
		for id := range int64(181) {
			require.Zero(t, time.Since(start))
			require.NoError(t, client.React(t.Context(), widgets, OnIssueComment, id, "eyes"))
		}
		assert.Equal(t, window, time.Since(start))
	})
}

func TestEndpointsHoldNoNames(t *testing.T) {
	for path, want := range map[string]string{
		"repos/acme/widgets/collaborators/12/permission":     "/repos/{repo}/collaborators/{name}/permission",
		"repos/acme/widgets/collaborators/labels/permission": "/repos/{repo}/collaborators/{name}/permission",
		"repositories/42/issues/7/comments":                  "/repos/{repo}/issues/{id}/comments",
		"repos/acme/contents/contents/a/b.yml":               "/repos/{repo}/contents/{name}",
		"repos/acme/widgets/commits/0abc/statuses":           "/repos/{repo}/commits/{name}/statuses",
		"repos/acme/widgets/statuses/0abc":                   "/repos/{repo}/statuses/{name}",
		"repos/acme/widgets/git/refs/heads/fix/1":            "/repos/{repo}/git/refs/heads/{name}",
		"app/installations/7/access_tokens":                  "/app/installations/{id}/access_tokens",
	} {
		assert.Equal(t, "GET "+want, endpoint("GET", path))
	}
}

func TestAQuietTokenKeepsNoPoints(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLimits()
		held := func() int {
			synctest.Wait()
			l.mu.Lock()
			defer l.mu.Unlock()
			return len(l.spent)
		}
		for _, endpoint := range []string{"first", "second"} {
			l.spend(endpoint, writePoints)
			time.Sleep(window / 3)
		}
		assert.Equal(t, 2, held())
		time.Sleep(window)
		assert.Zero(t, held())
	})
}

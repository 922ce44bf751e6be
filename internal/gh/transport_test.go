package gh

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"
)

func TestCachedAnswerIsUsedOnlyWhenGitHubConfirmsIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMock(t)
		m.on("GET", probeURL,
			reply(200, `{"permission": "write"}`, "ETag", `W/"1"`, "Cache-Control", "private, max-age=60"),
			func(req *http.Request) (*http.Response, error) {
				assert.Equal(t, `W/"1"`, req.Header.Get("If-None-Match"))
				return reply(304, "")(req)
			},
			reply(502, ""), reply(502, ""), reply(502, ""),
			reply(200, `{"permission": "read"}`, "ETag", `W/"2"`),
			reply(304, ""))
		client := m.client()
		for _, want := range []string{"write", "write", "", "read", "read"} {
			assert.Equal(t, want, client.Probe(t.Context(), widgets, "maintainer").Permission)
		}
	})
}

func TestCacheIsNotSharedBetweenInstallations(t *testing.T) {
	m := newMock(t)
	m.on("POST", `=~/access_tokens$`, reply(201, `{"token": "t", "expires_at": "2100-01-01T00:00:00Z"}`))
	m.on("GET", probeURL, reply(200, `{"permission": "write"}`, "ETag", `"1"`), reply(304, ""))
	app := m.app()
	assert.Equal(t, "write", app.Installation(7).Probe(t.Context(), widgets, "maintainer").Permission)
	assert.Equal(t, "malformed answer", app.Installation(8).Probe(t.Context(), widgets, "maintainer").Failure)
}

func TestBrokenAnswerIsRetriedAndNeverCached(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMock(t)
		m.on("GET", probeURL, reply(200, `{"permission": "wri`, "ETag", `"1"`), func(req *http.Request) (*http.Response, error) {
			assert.Empty(t, req.Header.Get("If-None-Match"))
			return writer(req)
		})
		assert.Equal(t, "write", m.client().Probe(t.Context(), widgets, "maintainer").Permission)
	})
}

func TestCacheIsBoundedInBytes(t *testing.T) {
	c := newCache(100_000)
	key := func(i int) cacheKey { return cacheKey{url: fmt.Sprint(i)} }
	for i := range 1000 {
		c.put(key(i%300), cached{etag: "e", deflated: make([]byte, i*7%5000)})
		held := 0
		for _, entry := range c.entries.Values() {
			held += len(entry.deflated)
		}
		require.LessOrEqual(t, held, 100_000)
	}
	assert.Greater(t, c.size, 90_000)

	_, found := c.get(key(99))
	require.True(t, found)
	c.put(key(99), cached{etag: "e", deflated: make([]byte, 50_000)})
	_, found = c.get(key(99))
	assert.False(t, found, "neither the huge answer nor the one before it")
}

func TestAnAnswerLargerThanTheCacheIsKeptDeflated(t *testing.T) {
	m := newMock(t)
	large := `{"addresses": "` + strings.Repeat("https://api.github.com/ ", cacheBytes/20) + `", "permission": "write"}`
	m.on("GET", probeURL, reply(200, large, "ETag", `"1"`), reply(304, ""))
	client := m.client(WithTimeout(time.Minute))
	for range 2 {
		assert.Equal(t, "write", client.Probe(t.Context(), widgets, "maintainer").Permission)
	}
}

func TestOversizedAnswerIsRefused(t *testing.T) {
	m := newMock(t)
	calls := m.on("GET", repoURL, func(*http.Request) (*http.Response, error) {
		return &http.Response{StatusCode: http.StatusOK, ContentLength: -1, Body: io.NopCloser(io.LimitReader(rand.Reader, maxAnswerBytes+1))}, nil
	})
	_, err := m.client(WithTimeout(time.Minute)).Repository(t.Context(), widgets)
	assert.Equal(t, "answer too large", Reason(err))
	assert.EqualValues(t, 1, calls.Load())
}

func TestRenamedRepositoryKeepsMethodBodyAndQuery(t *testing.T) {
	for _, status := range []int{301, 302, 307, 308} {
		m := newMock(t)
		moved := api + "/repositories/42/issues/1/comments"
		m.on("POST", repoURL+"/issues/1/comments", reply(status, "", "Location", moved))
		m.on("POST", moved, m.expect(`{"body": "hello"}`, reply(201, `{"id": 5}`)))
		m.on("GET", repoURL+"/issues/1/comments", reply(status, "", "Location", moved))
		m.on("GET", moved+"?page=1&per_page=100", reply(200, `[{"id": 5}]`))

		posted, err := m.client().Comment(t.Context(), widgets, 1, "hello")
		require.NoError(t, err)
		assert.EqualValues(t, 5, posted.ID)
		comments, err := m.client().IssueComments(t.Context(), widgets, 1)
		require.NoError(t, err)
		assert.Len(t, comments, 1)
	}
}

func TestNoOtherRedirectIsFollowed(t *testing.T) {
	for name, location := range map[string]string{
		"another host":      "https://elsewhere.test/api/v3/repositories/42/issues/1",
		"another port":      "https://github.test:8443/api/v3/repositories/42/issues/1",
		"without TLS":       "http://github.test/api/v3/repositories/42/issues/1",
		"outside the API":   "https://github.test/login",
		"transferred issue": api + "/repositories/43/issues/9",
		"to itself":         repoURL + "/issues/1",
		"nowhere":           "",
	} {
		m := newMock(t)
		m.RegisterNoResponder(reply(200, `{}`))
		m.on("GET", repoURL+"/issues/1", reply(301, "", "Location", location))
		_, err := m.client().Issue(t.Context(), widgets, 1)
		assert.Equal(t, "moved elsewhere", Reason(err), name)
		assert.Equal(t, 1, m.GetTotalCallCount(), name)
	}
}

func TestRESTClientSendsTheTokenNowhereElse(t *testing.T) {
	m := newMock(t)
	m.RegisterNoResponder(reply(200, `{}`))
	rest := m.client().REST()
	req, err := rest.NewRequest("GET", "https://elsewhere.test/api/v3/user", nil)
	require.NoError(t, err)
	_, err = rest.Do(t.Context(), req, nil)
	require.Error(t, err)
	assert.Zero(t, m.GetTotalCallCount())
}

func TestNamesCannotSelectAnotherRoute(t *testing.T) {
	m := newMock(t)
	var asked []string
	m.RegisterNoResponder(func(req *http.Request) (*http.Response, error) {
		asked = append(asked, req.URL.String())
		return reply(200, `{}`)(req)
	})
	client := m.client()
	for _, name := range []string{"", ".", ".."} {
		assert.Equal(t, "invalid name", client.Probe(t.Context(), widgets, name).Failure)
	}
	_, err := client.Branch(t.Context(), widgets, "../../other/branches/main")
	assert.Equal(t, "invalid name", Reason(err))
	assert.Empty(t, asked)

	client.Probe(t.Context(), widgets, "maintainer/permission?x=#")
	require.NoError(t, client.FastForward(t.Context(), widgets, "fix/50%#1", "abc"))
	require.NoError(t, client.RemoveLabel(t.Context(), widgets, 1, "needs a/b?"))
	assert.Equal(t, []string{
		repoURL + "/collaborators/maintainer%2Fpermission%3Fx=%23/permission",
		repoURL + "/git/refs/heads/fix/50%25%231",
		repoURL + "/issues/1/labels/needs%20a%2Fb%3F",
	}, asked)
}

type spanNames struct {
	noop.Tracer
	names []string
}

func (s *spanNames) Start(ctx context.Context, name string, options ...trace.SpanStartOption) (context.Context, trace.Span) {
	s.names = append(s.names, name)
	return s.Tracer.Start(ctx, name, options...)
}

type oneTracer struct {
	noop.TracerProvider
	tracer trace.Tracer
}

func (o oneTracer) Tracer(string, ...trace.TracerOption) trace.Tracer { return o.tracer }

func TestRequestsAreTracedAndAttemptsObserved(t *testing.T) {
	spans := &spanNames{}
	otel.SetTracerProvider(oneTracer{tracer: spans})
	defer otel.SetTracerProvider(noop.NewTracerProvider())

	m := newMock(t)
	m.installation()
	m.on("GET", probeURL, brokenBody, writer)
	var statuses []int
	app, err := newApp(m, AppConfig{ID: 1, PrivateKey: testKey(), APIURL: api, Observe: func(status int, _ time.Duration) { statuses = append(statuses, status) }})
	require.NoError(t, err)
	app.Installation(7).Probe(t.Context(), widgets, "maintainer")

	assert.Equal(t, []string{"GET /repos/{repo}/collaborators/{name}/permission"}, spans.names)
	assert.Equal(t, []int{201, 0, 200}, statuses)
}

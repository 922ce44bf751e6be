package gh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/jarcoal/httpmock"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func brokenBody(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Body: io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))}, nil
}

func TestOnlyIdempotentRequestsAreRetried(t *testing.T) {
	for reason, failure := range map[string]httpmock.Responder{
		"HTTP 502":      reply(502, "<html>"),
		"HTTP 408":      reply(408, ""),
		"timeout":       hang,
		"network error": brokenBody,
	} {
		t.Run(reason, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				m := newMock(t)
				client := m.client()

				m.on("GET", repoURL, failure, reply(200, `{"id": 42}`))
				repository, err := client.Repository(t.Context(), widgets)
				require.NoError(t, err)
				assert.EqualValues(t, 42, repository.ID)

				reads := m.on("GET", repoURL, failure)
				_, err = client.Repository(t.Context(), widgets)
				assert.Equal(t, reason, Reason(err))
				assert.False(t, Permanent(err))
				assert.EqualValues(t, 3, reads.Load())

				posts := m.on("POST", repoURL+"/issues/1/comments", failure)
				_, err = client.Comment(t.Context(), widgets, 1, "hello")
				assert.Equal(t, reason, Reason(err))
				assert.EqualValues(t, 1, posts.Load(), "it may have taken effect")

				m.on("POST", repoURL+"/issues/1/reactions", failure, m.expect(`{"content": "eyes"}`, reply(200, `{}`)))
				assert.NoError(t, client.React(t.Context(), widgets, OnIssue, 1, "eyes"))
			})
		})
	}
}

func TestRetriesAreQuickAndAttemptsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, start := newMock(t), time.Now()
		m.on("GET", repoURL, hang)
		_, err := m.client(WithTimeout(3*time.Second)).Repository(t.Context(), widgets)
		require.Error(t, err)
		assert.WithinRange(t, time.Now(), start.Add(9*time.Second), start.Add(9*time.Second+500*time.Millisecond))
	})
}

func TestPostThatWasNeverSentIsRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMock(t)
		refused := httpmock.NewErrorResponder(&net.OpError{Op: "dial", Err: errors.New("connection refused")})
		m.on("POST", repoURL+"/issues/1/comments", refused, m.expect(`{"body": "hello"}`, reply(201, `{"id": 5}`)))
		posted, err := m.client().Comment(t.Context(), widgets, 1, "hello")
		require.NoError(t, err)
		assert.EqualValues(t, 5, posted.ID)
	})
}

func TestRefusalsAreNotRetried(t *testing.T) {
	for status, permanent := range map[int]bool{400: true, 401: false, 403: true, 404: true, 410: true, 422: true} {
		m := newMock(t)
		calls := m.on("GET", repoURL, reply(status, `{"message": "no"}`))
		_, err := m.client().Repository(t.Context(), widgets)
		assert.Equal(t, status, StatusOf(err))
		assert.Equal(t, permanent, Permanent(err), status)
		assert.Equal(t, status == 404 || status == 410, errors.Is(err, ErrNotFound), status)
		assert.EqualValues(t, 1, calls.Load(), status)
	}
}

func TestErrorsHoldNoToken(t *testing.T) {
	token := "ghs_" + strings.Repeat("a1B2", 10)
	m := newMock(t)
	m.on("GET", repoURL, reply(400, toJSON(map[string]string{"message": "bad header\nBearer " + token + strings.Repeat(" and so on", 500)})))
	_, err := m.client().Repository(t.Context(), widgets)
	require.ErrorContains(t, err, "bad header")
	assert.NotContains(t, err.Error(), token)
	assert.NotContains(t, err.Error(), "\n")
	assert.Less(t, len(err.Error()), 500)

	_, err = NewTokenClient("https://user:"+token+"@github.test", "token")
	require.Error(t, err)
	assert.NotContains(t, err.Error(), token)
	_, err = NewTokenClient("", "two\nlines")
	assert.ErrorContains(t, err, "token")
}

func TestConcurrentRequestsShareOneTokenAndOneRenewal(t *testing.T) {
	m := newMock(t)
	client, mints := m.installation()
	probeAll := func(accepted string) {
		m.on("GET", probeURL, func(req *http.Request) (*http.Response, error) {
			if req.Header.Get("Authorization") != "token "+accepted {
				return reply(401, `{"message": "Bad credentials"}`)(req)
			}
			return writer(req)
		})
		var group sync.WaitGroup
		for range 50 {
			group.Go(func() { assert.Equal(t, "write", client.Probe(t.Context(), widgets, "maintainer").Permission) })
		}
		group.Wait()
	}
	probeAll("token-1")
	assert.EqualValues(t, 1, mints.Load())
	probeAll("token-2")
	assert.EqualValues(t, 2, mints.Load())

	m.on("GET", probeURL, reply(401, ""))
	assert.Equal(t, 401, client.Probe(t.Context(), widgets, "maintainer").Status)
	assert.EqualValues(t, 3, mints.Load(), "one renewal for each request")
}

func TestFailureToGetATokenIsNotTheRequestsAnswer(t *testing.T) {
	for _, status := range []int{403, 404} {
		m := newMock(t)
		m.on("POST", mintURL, reply(status, `{"message": "Not Found"}`))
		client := m.app().Installation(7)

		_, err := client.File(t.Context(), widgets, "config.yml")
		require.Error(t, err)
		assert.NotErrorIs(t, err, ErrNotFound)
		assert.True(t, Permanent(err))

		probe := client.Probe(t.Context(), widgets, "maintainer")
		assert.Zero(t, probe.Status)
		assert.Equal(t, fmt.Sprint("no installation token: HTTP ", status), probe.Failure)
	}
}

func TestAnAnswerWithNoTokenInItIsAFailure(t *testing.T) {
	for _, body := range []string{"null", "{}", ""} {
		synctest.Test(t, func(t *testing.T) {
			m := newMock(t)
			m.on("POST", mintURL, reply(201, body))
			probes := m.on("GET", probeURL, writer)
			assert.Equal(t, "malformed answer", m.app().Installation(7).Probe(t.Context(), widgets, "maintainer").Failure, body)
			assert.Zero(t, probes.Load(), body)
		})
	}
}

func TestPostIsSentOnceAfterItsTokenFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m, start := newMock(t), time.Now()
		m.on("POST", mintURL, reply(500, ""), reply(429, "", "Retry-After", "2"), hang,
			reply(201, `{"token": "t", "expires_at": "2100-01-01T00:00:00Z"}`))
		posts := m.on("POST", repoURL+"/issues/1/comments", m.expect(`{"body": "hello"}`, reply(201, `{}`)))
		_, err := m.app().Installation(7).Comment(t.Context(), widgets, 1, "hello")
		require.NoError(t, err)
		assert.EqualValues(t, 1, posts.Load())
		assert.GreaterOrEqual(t, time.Since(start), 12*time.Second)
	})
}

func TestCancellationEndsARequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := newMock(t)
		calls := m.on("GET", repoURL, hang)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		_, err := m.client().Repository(ctx, widgets)
		assert.Equal(t, "cancelled", Reason(err))
		assert.EqualValues(t, 1, calls.Load())
	})
}

package gh

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/digest"
	"sallyport/trust"
)

// pager serves a list of comments that can change before any request. As at
// GitHub, a page's ETag covers its body and not its Link.
type pager struct {
	mu              sync.Mutex
	ids             []int64
	size            int
	noLast          bool
	before          func(request int)
	requests, spent int
}

func newPager(m mock, rows int) *pager {
	p := &pager{size: perPage}
	for range rows {
		p.add()
	}
	m.on("GET", repoURL+"/issues/1/comments", p.serve)
	return p
}

func (p *pager) add() { p.ids = append(p.ids, slices.Max(append([]int64{0}, p.ids...))+1) }

func (p *pager) serve(req *http.Request) (*http.Response, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.requests++; p.before != nil {
		p.before(p.requests)
	}
	n, _ := strconv.Atoi(req.URL.Query().Get("page"))
	rows := p.ids[min((n-1)*p.size, len(p.ids)):min(n*p.size, len(p.ids))]
	body := toJSON(convert(rows, func(id int64) map[string]int64 { return map[string]int64{"id": id} }))
	etag := fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(body)))
	if req.Header.Get("If-None-Match") == etag {
		return reply(304, "")(req)
	}
	p.spent++
	link := ""
	if last := (len(p.ids) + p.size - 1) / p.size; n < last {
		link = fmt.Sprintf(`<https://elsewhere.test/comments?page=%d>; rel="next"`, n+1)
		if !p.noLast {
			link += fmt.Sprintf(`, <https://elsewhere.test/comments?page=%d>; rel="last"`, last)
		}
	}
	return reply(200, body, "ETag", etag, "Link", link)(req)
}

func readIDs(t *testing.T, client *Client) []int64 {
	t.Helper()
	comments, err := client.IssueComments(t.Context(), widgets, 1)
	require.NoError(t, err)
	return convert(comments, func(c digest.Comment) int64 { return c.ID })
}

func TestListIsReadWholeAndAgainForFree(t *testing.T) {
	for _, rows := range []int{0, 1, 99, 100, 101, 200, 1234} {
		for _, server := range []struct {
			size   int
			noLast bool
		}{{100, false}, {100, true}, {30, false}} {
			m := newMock(t)
			p, client := newPager(m, rows), m.client()
			p.size, p.noLast = server.size, server.noLast
			require.True(t, slices.Equal(p.ids, readIDs(t, client)), "%d rows, %+v", rows, server)
			spent := p.spent
			require.True(t, slices.Equal(p.ids, readIDs(t, client)))
			assert.Equal(t, spent, p.spent)
			if rows < server.size {
				assert.Equal(t, 2, p.requests, "a single page needs no second look")
			}
		}
	}
}

func TestNewPageBehindAnUnchangedFullOneIsFound(t *testing.T) {
	for _, rows := range []int{100, 300} {
		m := newMock(t)
		p, client := newPager(m, rows), m.client()
		readIDs(t, client)
		p.add()
		assert.Equal(t, p.ids, readIDs(t, client))
	}
}

func TestDeletionAtAnyMomentLosesNothingElse(t *testing.T) {
	for _, noLast := range []bool{false, true} {
		for _, victim := range []int{0, 99, 100, 250, 300} {
			for moment := 1; moment <= 8; moment++ {
				m := newMock(t)
				p := newPager(m, 301)
				gone := p.ids[victim]
				p.noLast, p.before = noLast, func(request int) {
					if request == moment {
						p.ids = slices.Delete(p.ids, victim, victim+1)
					}
				}
				others := func(ids []int64) []int64 {
					return slices.DeleteFunc(slices.Clone(ids), func(id int64) bool { return id == gone })
				}
				got := readIDs(t, m.client())
				require.Equal(t, others(p.ids), others(got), "row %d deleted before request %d", victim, moment)
			}
		}
	}
}

func TestRowSeenOnTwoPagesIsReturnedOnce(t *testing.T) {
	m := newMock(t)
	p := newPager(m, 100)
	m.on("GET", repoURL+"/issues/1/comments?page=2&per_page=100", reply(200, `[{"id": 100}, {"id": 101}]`))
	assert.Equal(t, append(p.ids, 101), readIDs(t, m.client()))
}

func TestNewCommentsCannotKeepAListFromSettling(t *testing.T) {
	m := newMock(t)
	p := newPager(m, 250)
	p.before = func(int) { p.add() }
	got := readIDs(t, m.client())
	assert.Equal(t, p.ids[:len(got)], got)
	assert.Greater(t, len(got), 250)
}

func TestListThatNeverSettlesIsAnError(t *testing.T) {
	m := newMock(t)
	p := newPager(m, 250)
	p.before = func(int) { p.ids = p.ids[1:] }
	_, err := m.client().IssueComments(t.Context(), widgets, 1)
	assert.ErrorIs(t, err, errUnsettled)
}

func TestBadPageIsNeverAShortList(t *testing.T) {
	for _, c := range []struct {
		status       int
		body, reason string
	}{
		{200, "null", "malformed answer"},
		{200, "", "malformed answer"},
		{204, "", "malformed answer"},
		{200, `{"message": "hello"}`, "malformed answer"},
		{200, `[{"id": "one"}]`, "malformed answer"},
		{404, "", "HTTP 404"},
		{500, "", "HTTP 500"},
	} {
		synctest.Test(t, func(t *testing.T) {
			m := newMock(t)
			newPager(m, 250)
			m.on("GET", repoURL+"/issues/1/comments?page=3&per_page=100", reply(c.status, c.body))
			comments, err := m.client().IssueComments(t.Context(), widgets, 1)
			assert.Equal(t, c.reason, Reason(err), c)
			assert.Empty(t, comments)
		})
	}
}

func TestAbsurdlyLongListIsRefusedAtOnce(t *testing.T) {
	m := newMock(t)
	calls := m.on("GET", repoURL+"/issues/1/comments", reply(200, `[{"id": 1}]`, "Link", `<x?page=2>; rel="next", <x?page=2000>; rel="last"`))
	_, err := m.client().IssueComments(t.Context(), widgets, 1)
	assert.ErrorIs(t, err, errTooLarge)
	assert.EqualValues(t, 1, calls.Load())
}

func TestThreadReadsEveryShapeOfComment(t *testing.T) {
	m := newMock(t)
	m.on("GET", repoURL+"/issues/1/comments", reply(200, `[
		{"id": 1, "user": {"id": 9, "login": "maintainer", "type": "User"}, "body": "hello", "html_url": "u", "minimized": null,
		 "created_at": "2026-01-01T00:00:00Z", "updated_at": "2026-01-02T00:00:00Z"},
		{"id": 2, "user": null, "body": null},
		{"id": 3, "minimized": {"reason": null}}]`))
	m.on("GET", repoURL+"/pulls/1/reviews", reply(200, `[
		{"id": 4, "state": "APPROVED", "submitted_at": "2026-01-01T00:00:00Z"},
		{"id": 5, "state": "PENDING", "body": "a draft"}]`))
	m.on("GET", repoURL+"/pulls/1/comments", reply(200, `[
		{"id": 6, "path": "a.go", "line": 3, "original_line": 2, "side": "RIGHT", "pull_request_review_id": 4},
		{"id": 7, "path": "a.go", "line": null, "original_line": 7, "in_reply_to_id": 6},
		{"id": 8, "path": "a.go", "line": 3, "side": "LEFT"},
		{"id": 9, "path": "a.go", "line": null, "original_line": null, "subject_type": "file"},
		{"id": 10, "path": "a.go", "body": "part of the draft", "pull_request_review_id": 5}]`))
	day := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	want := []digest.Comment{
		{Source: digest.Conversation, ID: 1, Author: trust.Account{ID: 9, Login: "maintainer", Type: trust.User}, Body: "hello", URL: "u", CreatedAt: day, UpdatedAt: day.AddDate(0, 0, 1)},
		{Source: digest.Conversation, ID: 2},
		{Source: digest.Conversation, ID: 3, Minimized: true},
		{Source: digest.Review, ID: 4, State: "APPROVED", CreatedAt: day},
		{Source: digest.Inline, ID: 6, Location: "a.go:3"},
		{Source: digest.Inline, ID: 7, Location: "a.go:7", InReplyTo: 6},
		{Source: digest.Inline, ID: 8, Location: "a.go:3 (pre-image)"},
		{Source: digest.Inline, ID: 9, Location: "a.go:?"},
	}
	got, err := m.client().Thread(t.Context(), widgets, 1, true, nil)
	require.NoError(t, err)
	assert.Equal(t, want, got)

	got, err = m.client().Thread(t.Context(), widgets, 1, false, nil)
	require.NoError(t, err)
	assert.Equal(t, want[:3], got)

	got, err = m.client().Reviews(t.Context(), widgets, 1)
	require.NoError(t, err)
	assert.Equal(t, want[3:4], got)
}

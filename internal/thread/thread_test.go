package thread

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/digest"
	"sallyport/internal/gh"
	"sallyport/internal/ghsim"
	"sallyport/internal/repos"
	"sallyport/internal/secret"
	"sallyport/trust"
)

// crowd adds comments to all three lists from people of whom every other one can write.
func (s *scene) crowd(people, each int) (trusted int) {
	for i := range people * each {
		author := s.User(fmt.Sprint("person-", i%people))
		if i%people%2 == 0 {
			s.repo.Grant(author, ghsim.Write)
			trusted++
		}
		s.add(s.pull, i, author, fmt.Sprint("comment ", i))
	}
	return trusted
}

// add puts a text in one of the three lists, chosen by n.
func (s *scene) add(pull *ghsim.Pull, n int, author *ghsim.Account, body string) {
	switch n % 3 {
	case 0:
		pull.AddComment(ghsim.Comment{Author: author, Body: body})
	case 1:
		pull.AddReview(ghsim.Review{Author: author, Body: body})
	default:
		pull.AddComment(ghsim.Comment{Author: author, Body: body, Path: "a.go", Line: 1})
	}
}

func TestEveryListIsRead(t *testing.T) {
	for name, options := range map[string]ghsim.Options{"github.com": {}, "enterprise": {Enterprise: true}} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, options)
			said := s.pull.Comment(s.Bot("claude[bot]"), "done <!-- marker -->")
			review := s.pull.Review(s.maintainer, ghsim.ChangesRequested, "/blis-pr-review",
				ghsim.Comment{Path: "a.go", Line: 7, Outdated: true, Body: "outdated"},
				ghsim.Comment{Path: "b.go", Line: 2, Side: "LEFT", Body: "removed <!-- x -->"})
			reply := s.pull.AddComment(ghsim.Comment{Author: s.maintainer, Path: "c.go", Body: "whole file", InReplyTo: review.Comments[0].ID})
			approval := s.pull.Review(s.maintainer, ghsim.Approved, "")

			s.pull.Comment(s.stranger, "secret")
			s.pull.Comment(s.Bot("Copilot"), "secret")
			s.pull.Comment(s.maintainer, "secret").Hide()
			s.pull.Comment(s.maintainer, "")
			for list := range 3 {
				s.add(s.pull, list, nil, "secret")
			}

			d := s.mustRead()
			assert.Equal(t, []shown{
				{said.ID, 0, "conversation", "done <!-- marker -->", "", "", "automation"},
				{review.ID, 0, "review", "/blis-pr-review", "", "CHANGES_REQUESTED", "write access"},
				{review.Comments[0].ID, 0, "inline", "outdated", "a.go:7", "", "write access"},
				{review.Comments[1].ID, 0, "inline", "removed ", "b.go:2 (pre-image)", "", "write access"},
				{reply.ID, review.Comments[0].ID, "inline", "whole file", "c.go:?", "", "write access"},
				{approval.ID, 0, "review", "", "", "APPROVED", "write access"},
			}, comments(t, d))
			assert.Equal(t, 5, d.Withheld())
			assert.Equal(t, []string{"Copilot", "stranger"}, d.WithheldLogins())
			assert.Len(t, s.Requests(probeRoute), 2)
		})
	}
}

func TestTheReadersOwnDraftIsLeftOut(t *testing.T) {
	s := newScene(t, ghsim.Options{})
	draft := s.pull.Review(s.maintainer, ghsim.Pending, "not sure yet")
	s.pull.AddComment(ghsim.Comment{Author: s.maintainer, Body: "nor of this", Path: "a.go", Line: 1, ReviewID: draft.ID})
	var err error
	s.client, err = gh.NewTokenClient(s.APIURL, secret.Value(s.maintainer.Token()))
	require.NoError(t, err)
	d := s.mustRead()
	assert.Zero(t, d.Kept()+d.Withheld())
}

func TestAssociationPlaysNoPart(t *testing.T) {
	s := newScene(t, ghsim.Options{})
	s.Inject(ghsim.Fault{Route: conversationRoute, Status: 200, Body: `[
		{"id": 1, "user": {"id": 1, "login": "maintainer", "type": "User"}, "author_association": "CONTRIBUTOR", "body": "kept"},
		{"id": 2, "user": {"id": 2, "login": "stranger", "type": "User"}, "author_association": "COLLABORATOR", "body": "secret"},
		{"id": 3, "user": {"id": 2, "login": "stranger", "type": "User"}, "author_association": "OWNER", "body": "secret"},
		{"id": 4, "user": null, "body": null}]`})
	d := s.mustRead()
	assert.Equal(t, []string{"kept"}, bodies(t, d))
	assert.Equal(t, 3, d.Withheld())
}

func TestTheLastRowIsReadWhereverAPageEnds(t *testing.T) {
	for _, options := range []ghsim.Options{{}, {NoLastLink: true}} {
		t.Run(fmt.Sprint("no last link: ", options.NoLastLink), func(t *testing.T) {
			s := newScene(t, options)
			rows := 0
			for _, size := range []int{99, 100, 101, 200, 401} {
				for ; rows < 3*size; rows++ {
					s.add(s.pull, rows, s.maintainer, "a remark")
				}
				assert.Equal(t, rows, s.mustRead().Kept())
			}
		})
	}
}

func TestACommentDeletedWhilePagingLosesNoOther(t *testing.T) {
	for after := range 4 {
		t.Run(fmt.Sprint("after request ", after+1), func(t *testing.T) {
			s := newScene(t, ghsim.Options{})
			doomed := s.pull.Comment(s.stranger, "secret")
			var want []string
			for i := range 250 {
				want = append(want, s.pull.Comment(s.maintainer, fmt.Sprint("comment ", i)).Body)
			}
			s.Inject(ghsim.Fault{Route: conversationRoute, Skip: after, Times: 1, After: func(ghsim.Request) { doomed.Delete(s.stranger) }})
			assert.Equal(t, want, bodies(t, s.mustRead()))
			assert.Len(t, s.pull.Comments(), len(want))
		})
	}
}

func TestAThreadThatCannotBeReadWholeGivesNoDigest(t *testing.T) {
	secondPage := func(r ghsim.Request) bool { return r.Query.Get("page") == "2" }
	for reason, fault := range map[string]ghsim.Fault{
		"HTTP 502":         {Route: conversationRoute, When: secondPage, Status: 502},
		"HTTP 404":         {Route: "GET /**/reviews", When: secondPage, Status: 404},
		"network error":    {Route: "GET /**/pulls/*/comments", Drop: true},
		"malformed answer": {Route: "GET /**/reviews", Status: 200, Body: "null"},
		"an author's permission could not be checked: HTTP 502": {Route: "GET /**/person-7/permission", Status: 502, Body: `{"message": "secret"}`},
	} {
		t.Run(reason, func(t *testing.T) {
			s := newScene(t, ghsim.Options{})
			s.crowd(10, 33)
			s.Inject(fault)
			d, err := s.read()
			require.Error(t, err)
			assert.Equal(t, reason, Reason(err))
			assert.Zero(t, d)
		})
	}
}

func TestAnOutageIsNotRetriedForEveryAuthor(t *testing.T) {
	s := newScene(t, ghsim.Options{})
	s.crowd(300, 1)
	s.Inject(ghsim.Fault{Route: probeRoute, Status: 502})
	_, err := s.read()
	require.Error(t, err)
	assert.Less(t, len(s.Requests(probeRoute)), 300)
}

func TestACancelledReadIsAnError(t *testing.T) {
	s := newScene(t, ghsim.Options{})
	s.crowd(4, 1)
	ctx, cancel := context.WithCancel(t.Context())
	s.Inject(ghsim.Fault{Route: probeRoute, Before: func(ghsim.Request) { cancel() }})
	_, err := Read(ctx, s.client, s.checker(), s.query())
	assert.ErrorIs(t, err, context.Canceled)
}

func TestReadsShareThirtyTwoRequestsInFlight(t *testing.T) {
	s := newScene(t, ghsim.Options{})
	trusted := s.crowd(100, 1)
	s.SetLatency(50 * time.Millisecond)
	kept := make(chan int)
	for range 3 {
		go func() {
			d, err := s.read()
			assert.NoError(t, err)
			kept <- d.Kept()
		}()
	}
	assert.Equal(t, []int{trusted, trusted, trusted}, []int{<-kept, <-kept, <-kept})
	assert.LessOrEqual(t, s.Requests("").PeakConcurrency(), 32)
	assert.Greater(t, s.Requests("").PeakConcurrency(), 3)
}

func TestASecondaryLimitIsWaitedOut(t *testing.T) {
	for route, status := range map[string]int{probeRoute: 403, conversationRoute: 429} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			s := newScene(t, ghsim.Options{})
			trusted := s.crowd(60, 6)
			fault := ghsim.SecondaryLimit(status, time.Second)
			fault.Route, fault.Skip, fault.Times = route, 1, 2
			s.Inject(fault)
			assert.Equal(t, trusted, s.mustRead().Kept())
			assert.True(t, slices.ContainsFunc(s.Requests(route), func(r ghsim.Request) bool { return r.Status == status }))
		})
	}
}

func TestALongLimitSaysWhenToComeBack(t *testing.T) {
	for name, route := range map[string]string{"probe": probeRoute, "list": conversationRoute} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t, ghsim.Options{})
			s.crowd(4, 1)
			reset := time.Now().Add(time.Hour)
			fault := ghsim.PrimaryLimit(403, reset)
			fault.Route = route
			s.Inject(fault)
			_, err := s.read()
			throttled, ok := errors.AsType[*gh.ThrottledError](err)
			require.True(t, ok, err)
			assert.WithinDuration(t, reset, throttled.Until, time.Minute)
			assert.Contains(t, Reason(err), "rate limited")
		})
	}
}

func TestASecondDigestIsFreeButNeverStale(t *testing.T) {
	s := newScene(t, ghsim.Options{})
	trusted := s.crowd(60, 10) // two full pages in each list
	first := s.mustRead()

	s.ResetRequests()
	assert.Equal(t, first.Markdown(), s.mustRead().Markdown())
	assert.Zero(t, s.Requests("").Spent())
	assert.Len(t, s.Requests(probeRoute), 60)

	s.repo.Grant(s.User("person-0"), ghsim.Triage)
	s.pull.Comment(s.maintainer, "one more")
	assert.Equal(t, trusted-10+1, s.mustRead().Kept())
}

func TestTheLastEditorMustBeTrustedToo(t *testing.T) {
	s := newScene(t, ghsim.Options{})
	editors := repos.Editors{}
	for body, editor := range map[string]*trust.Account{"mended": account(s.maintainer), "defaced": account(s.stranger)} {
		editors[repos.Part{Source: digest.Conversation, ID: s.pull.Comment(s.Bot("claude[bot]"), body).ID}] = editor
	}
	q := s.query()
	q.Editor = func(source digest.Source, id int64) *trust.Account {
		return editors[repos.Part{Source: source, ID: id}]
	}
	d, err := Read(t.Context(), s.client, s.checker(), q)
	require.NoError(t, err)
	assert.Equal(t, []string{"mended"}, bodies(t, d))
	assert.Equal(t, []string{"stranger"}, d.WithheldLogins())
}

func TestAnOpeningIsWithheldForItsLastEditor(t *testing.T) {
	s := newScene(t, ghsim.Options{})
	standing := func(from digest.Standing, editors repos.Editors) (digest.Standing, error) {
		opening := digest.Opening{Standing: from}
		err := WithholdEdited(t.Context(), s.checker(), editors, &opening)
		return opening.Standing, err
	}
	for _, c := range []struct {
		editors    repos.Editors
		from, want digest.Standing
	}{
		{nil, digest.Trusted, digest.Trusted},
		{repos.Editors{repos.Body: account(s.maintainer)}, digest.Trusted, digest.Trusted},
		{repos.Editors{repos.Body: account(s.maintainer)}, digest.Withheld, digest.Withheld},
		{repos.Editors{repos.Title: account(s.stranger), repos.Body: account(s.maintainer)}, digest.Trusted, digest.Withheld},
		{repos.Editors{repos.Title: account(s.maintainer), repos.Body: {}}, digest.Trusted, digest.Withheld},
		{repos.Editors{repos.Body: account(s.stranger)}, digest.Vouched, digest.Vouched},
	} {
		got, err := standing(c.from, c.editors)
		require.NoError(t, err)
		assert.Equal(t, c.want, got, c.editors)
	}
	s.Inject(ghsim.Fault{Route: probeRoute, Status: 502})
	_, err := standing(digest.Trusted, repos.Editors{repos.Body: account(s.maintainer)})
	assert.Equal(t, &digest.UnknownError{Login: "maintainer", Reason: "HTTP 502"}, err)
}

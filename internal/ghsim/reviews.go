package ghsim

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ReviewState is a review's state as REST spells it. Webhooks use lower case.
type ReviewState string

// The states of a review.
const (
	Commented        ReviewState = "COMMENTED"
	Approved         ReviewState = "APPROVED"
	ChangesRequested ReviewState = "CHANGES_REQUESTED"
	Dismissed        ReviewState = "DISMISSED"
	Pending          ReviewState = "PENDING" // a draft, which only its author sees
)

// Review is a review of a pull request.
type Review struct {
	ID          int64
	Author      *Account
	State       ReviewState
	Body        string
	Commit      string
	SubmittedAt time.Time
	Comments    []Comment // its inline comments, as they were when it was made

	pull *Pull
}

// Review submits a review. Each inline comment needs a Path, a Line and a Body,
// and may lie outside the diff. It sends one event for the review and one for each comment.
func (p *Pull) Review(by *Account, state ReviewState, body string, inline ...Comment) Review {
	return tell(p.s, func() Review { return *p.submit(Review{Author: by, State: state, Body: body, Comments: inline}) })
}

// AddReview places a review just as it is given, with no webhook.
func (p *Pull) AddReview(r Review) Review { return view(p.s, func() Review { return *p.addReview(r) }) }

// InlineComment adds a lone inline comment. As on GitHub, an empty review comes with it.
func (p *Pull) InlineComment(by *Account, path string, line int, body string) Comment {
	return p.Review(by, Commented, "", Comment{Path: path, Line: line, Body: body}).Comments[0]
}

// Reply answers an inline comment, again with an empty review.
func (c Comment) Reply(by *Account, body string) Comment {
	return tell(c.issue.s, func() Comment { return c.stored().reply(by, body) })
}

func (c Comment) reply(by *Account, body string) Comment {
	answer := Comment{
		Body: body, Path: c.Path, Line: c.Line, StartLine: c.StartLine, Side: c.Side, Outdated: c.Outdated,
		InReplyTo: cmp.Or(c.InReplyTo, c.ID), hunk: c.hunk,
	}
	return c.issue.pull.submit(Review{Author: by, Comments: []Comment{answer}}).Comments[0]
}

// Reviews returns every review, drafts included, oldest first.
func (p *Pull) Reviews() []Review { return view(p.s, func() []Review { return copies(p.reviews) }) }

// InlineComments returns the comments on the diff, oldest first.
func (p *Pull) InlineComments() []Comment {
	return view(p.s, func() []Comment { return copies(p.inline) })
}

func (p *Pull) addReview(r Review) *Review {
	r.ID, r.pull = p.s.id(r.ID), p
	r.State, r.Commit = cmp.Or(r.State, Commented), cmp.Or(r.Commit, p.headSHA)
	if r.State != Pending {
		r.SubmittedAt = cmp.Or(r.SubmittedAt, p.s.stamp())
		r.Comments = each(r.Comments, func(c Comment) Comment {
			c.Author, c.ReviewID, c.commit = r.Author, r.ID, r.Commit
			return *p.add(c)
		})
	}
	p.reviews = append(p.reviews, &r)
	return &r
}

func (p *Pull) submit(r Review) *Review {
	added := p.addReview(r)
	if added.State != Pending {
		added.emit("submitted", r.Author, nil)
		for _, c := range added.Comments {
			c.emit("created", r.Author, nil)
		}
	}
	return added
}

func (r Review) stored() *Review {
	return r.pull.reviews[slices.IndexFunc(r.pull.reviews, func(other *Review) bool { return other.ID == r.ID })]
}

// Edit replaces the review's body.
func (r Review) Edit(by *Account, body string) {
	r.pull.s.act(func() {
		stored := r.stored()
		changes := &changesJSON{Body: &fromJSON{stored.Body}}
		stored.Body = body
		stored.emit("edited", by, changes)
	})
}

// Dismiss dismisses the review, which stays in the list.
func (r Review) Dismiss(by *Account) {
	r.pull.s.act(func() {
		r.stored().State = Dismissed
		r.stored().emit("dismissed", by, nil)
	})
}

func (r Review) emit(action string, by *Account, changes *changesJSON) {
	r.pull.Repo.emit("pull_request_review", by, func() payload {
		shown := r.json()
		shown.State, shown.Body = ReviewState(strings.ToLower(string(r.State))), orNull(r.Body)
		return payload{Action: action, Changes: changes, Review: shown, PullRequest: r.pull.briefJSON()}
	})
}

type reviewJSON struct {
	ID          int64        `json:"id"`
	User        *accountJSON `json:"user"`
	Body        *string      `json:"body"`
	State       ReviewState  `json:"state"`
	Commit      string       `json:"commit_id"`
	Association string       `json:"author_association"`
	HTMLURL     string       `json:"html_url"`
	SubmittedAt time.Time    `json:"submitted_at,omitzero"`
}

func (r Review) json() *reviewJSON {
	return &reviewJSON{
		r.ID, r.Author.json(), new(r.Body), r.State, r.Commit, r.pull.Repo.association(r.Author),
		r.pull.webURL() + "#pullrequestreview-" + strconv.FormatInt(r.ID, 10), r.SubmittedAt,
	}
}

func listReviews(c *call) reply {
	visible := where(c.issue.pull.reviews, func(r *Review) bool { return r.State != Pending || r.Author == c.actor() })
	return list(c, visible, (*Review).json)
}

type inlineInput struct {
	Path, Body, Side string
	Line             int
	StartLine        int    `json:"start_line"`
	StartSide        string `json:"start_side"`
}

var reviewEvents = map[string]ReviewState{"": Pending, "COMMENT": Commented, "APPROVE": Approved, "REQUEST_CHANGES": ChangesRequested}

func createReview(c *call) reply {
	var in struct {
		Body, Event string
		Commit      string `json:"commit_id"`
		Comments    []inlineInput
	}
	if !c.decode(&in) {
		return badJSON()
	}
	p, state := c.issue.pull, reviewEvents[in.Event]
	switch {
	case state == "":
		return unprocessable("Variable $event of type PullRequestReviewEvent was provided invalid value")
	case in.Body == "" && (state == Commented || state == ChangesRequested):
		return unprocessable("Body is required when the event is " + in.Event)
	case len(in.Body) > maxBodyBytes:
		return unprocessable(bodyTooLong)
	case (state == Approved || state == ChangesRequested) && p.Author == c.actor():
		return unprocessable("Can not approve or request changes on your own pull request")
	case in.Commit != "" && !c.repo.hasCommit(in.Commit):
		return unprocessable("The commitOID is not part of the pull request")
	}
	review := Review{Author: c.actor(), State: state, Body: in.Body, Commit: in.Commit}
	files := p.filesAt(in.Commit)
	for _, inline := range in.Comments {
		problem := anchorProblem(files, inline)
		if inline.Body == "" || len(inline.Body) > maxBodyBytes {
			problem = "Body is blank or too long (maximum is 65536 characters)"
		}
		if problem != "" {
			return unprocessable(problem)
		}
		review.Comments = append(review.Comments, Comment{Path: inline.Path, Line: inline.Line, StartLine: inline.StartLine, Side: inline.Side, Body: inline.Body})
	}
	return ok(p.submit(review).json())
}

// filesAt is the diff that comments on one of the pull request's commits must fit.
func (p *Pull) filesAt(commit string) []File {
	if commit == "" || commit == p.headSHA || p.shownFiles != nil {
		return p.files()
	}
	h := p.Repo.history
	return h.diff(cmp.Or(h.mergeBase(p.baseSHA, commit), p.baseSHA), commit)
}

func createReply(c *call) reply { return c.replyTo(c.number("id")) }

// createInlineComment serves the route's other way of replying, and no new threads.
func createInlineComment(c *call) reply {
	var in struct {
		InReplyTo int64 `json:"in_reply_to"`
	}
	if !c.decode(&in) {
		return badJSON()
	}
	return c.replyTo(in.InReplyTo)
}

func (c *call) replyTo(id int64) reply {
	parent := c.repo.comments[id]
	if parent == nil || parent.issue != c.issue || !parent.inline() {
		return failure(404, "Parent comment not found")
	}
	if parent.InReplyTo != 0 {
		return unprocessable("Replies to replies are not supported")
	}
	body, refusal := c.commentBody()
	if refusal.status != 0 {
		return refusal
	}
	return created(parent.reply(c.actor(), body).json())
}

package ghsim

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"
)

// IssueConfig describes an issue.
type IssueConfig struct {
	Number      int // the next one by default
	Title, Body string
}

// Issue is an issue, or the conversation of a pull request.
type Issue struct {
	ID     int64
	Number int
	Repo   *Repo
	Author *Account

	s                *Server
	title, body      string
	created, updated time.Time
	closed           time.Time
	deleted          bool
	labels           []labelJSON
	comments         []*Comment
	subIssues        []*Issue
	references       []reference
	pull             *Pull
}

// reference is a mention of an issue in another's body.
type reference struct {
	from *Issue
	at   time.Time
}

// OpenIssue opens an issue.
func (r *Repo) OpenIssue(by *Account, config IssueConfig) *Issue {
	return tell(r.s, func() *Issue {
		i := r.newIssue(by, config)
		i.emit("opened", by, payload{})
		return i
	})
}

func (r *Repo) newIssue(by *Account, config IssueConfig) *Issue {
	now := r.s.stamp()
	i := &Issue{
		ID: r.s.id(0), Number: cmp.Or(config.Number, r.lastNumber+1), Repo: r, Author: by,
		s: r.s, title: cmp.Or(config.Title, "Untitled"), body: config.Body, created: now, updated: now,
	}
	r.lastNumber = max(r.lastNumber, i.Number)
	r.issues = append(r.issues, i)
	r.issuesByNumber[i.Number] = i
	i.crossReference()
	return i
}

// Issue returns the issue, or the pull request's conversation, with this number, or nil.
func (r *Repo) Issue(number int) *Issue {
	return view(r.s, func() *Issue { return r.issuesByNumber[number] })
}

// Title returns the present title.
func (i *Issue) Title() string { return view(i.s, func() string { return i.title }) }

// Body returns the present body.
func (i *Issue) Body() string { return view(i.s, func() string { return i.body }) }

// IsOpen reports whether it is open.
func (i *Issue) IsOpen() bool { return view(i.s, i.open) }

func (i *Issue) open() bool { return i.closed.IsZero() }

// Edit replaces the title and the body.
func (i *Issue) Edit(by *Account, title, body string) {
	i.s.act(func() {
		var changes changesJSON
		if title != i.title {
			changes.Title = &fromJSON{i.title}
		}
		if body != i.body {
			changes.Body = &fromJSON{i.body}
		}
		i.title, i.body = title, body
		i.crossReference()
		i.emit("edited", by, payload{Changes: &changes})
	})
}

// Close closes it, without merging.
func (i *Issue) Close(by *Account) { i.s.act(func() { i.setOpen(by, false) }) }

// Reopen opens it again.
func (i *Issue) Reopen(by *Account) { i.s.act(func() { i.setOpen(by, true) }) }

func (i *Issue) setOpen(by *Account, open bool) {
	if i.open() == open {
		return
	}
	if i.pull != nil {
		i.pull.catchUp()
	}
	if open {
		i.closed = time.Time{}
		i.emit("reopened", by, payload{})
	} else {
		i.closed = i.s.stamp()
		i.emit("closed", by, payload{})
	}
}

// Delete deletes the issue, after which the API answers 410.
func (i *Issue) Delete(by *Account) {
	i.s.act(func() {
		i.deleted = true
		i.emit("deleted", by, payload{})
	})
}

// AddSubIssue makes child a part of this issue.
func (i *Issue) AddSubIssue(child *Issue) {
	i.s.update(func() { i.subIssues = append(i.subIssues, child) })
}

// emit records a change, and sends it as the event of an issue or of a pull request.
func (i *Issue) emit(action string, by *Account, p payload) {
	i.updated, p.Action = i.s.stamp(), action
	if i.pull == nil {
		i.Repo.emit("issues", by, func() payload { p.Issue = i.json(); return p })
		return
	}
	i.Repo.emit("pull_request", by, func() payload { p.Number, p.PullRequest = i.Number, i.pull.detailedJSON(); return p })
}

var (
	mentionedIssue = regexp.MustCompile(`\B#(\d+)\b`)
	closedIssue    = regexp.MustCompile(`(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? #(\d+)\b`)
)

// named returns the other issues that the body names in the given way.
func (i *Issue) named(way *regexp.Regexp) []*Issue {
	var issues []*Issue
	for _, match := range way.FindAllStringSubmatch(i.body, -1) {
		number, _ := strconv.Atoi(match[1])
		if other := i.Repo.issuesByNumber[number]; other != nil && other != i {
			issues = append(issues, other)
		}
	}
	return issues
}

func (i *Issue) crossReference() {
	for _, other := range i.named(mentionedIssue) {
		if !slices.ContainsFunc(other.references, func(r reference) bool { return r.from == i }) {
			other.references = append(other.references, reference{i, i.s.stamp()})
		}
	}
}

func (i *Issue) webURL() string {
	if i.pull != nil {
		return i.Repo.webURL() + "/pull/" + strconv.Itoa(i.Number)
	}
	return i.Repo.webURL() + "/issues/" + strconv.Itoa(i.Number)
}

// threadJSON is what issues and pull requests have in common.
type threadJSON struct {
	ID          int64        `json:"id"`
	Number      int          `json:"number"`
	Title       string       `json:"title"`
	Body        *string      `json:"body"`
	User        *accountJSON `json:"user"`
	Association string       `json:"author_association"`
	State       string       `json:"state"`
	Labels      []labelJSON  `json:"labels"`
	HTMLURL     string       `json:"html_url"`
	CreatedAt   time.Time    `json:"created_at"`
	UpdatedAt   time.Time    `json:"updated_at"`
	ClosedAt    *time.Time   `json:"closed_at"`
}

func (i *Issue) state() string {
	if i.open() {
		return "open"
	}
	return "closed"
}

func (i *Issue) threadJSON() threadJSON {
	return threadJSON{
		i.ID, i.Number, i.title, orNull(i.body), i.Author.json(), i.Repo.association(i.Author), i.state(),
		append([]labelJSON{}, i.labels...), i.webURL(), i.created, i.updated, orNull(i.closed),
	}
}

type issueJSON struct {
	threadJSON
	RepositoryURL string         `json:"repository_url"`
	Comments      int            `json:"comments"`
	PullRequest   *pullLinkJSON  `json:"pull_request,omitempty"`
	SubIssues     *subIssuesJSON `json:"sub_issues_summary,omitempty"`
	Repository    *repoJSON      `json:"repository,omitempty"` // in timelines only
}

type pullLinkJSON struct {
	URL      string     `json:"url"`
	HTMLURL  string     `json:"html_url"`
	MergedAt *time.Time `json:"merged_at"`
}

type subIssuesJSON struct {
	Total     int `json:"total"`
	Completed int `json:"completed"`
}

func (i *Issue) json() *issueJSON {
	shown := &issueJSON{threadJSON: i.threadJSON(), RepositoryURL: i.Repo.apiURL(), Comments: len(i.comments)}
	if i.pull != nil {
		shown.PullRequest = &pullLinkJSON{fmt.Sprintf("%s/pulls/%d", i.Repo.apiURL(), i.Number), i.webURL(), orNull(i.pull.merged)}
	} else {
		shown.SubIssues = &subIssuesJSON{len(i.subIssues), len(i.subIssues) - len(where(i.subIssues, (*Issue).open))}
	}
	return shown
}

func getIssue(c *call) reply      { return ok(c.issue.json()) }
func listSubIssues(c *call) reply { return list(c, c.issue.subIssues, (*Issue).json) }

// listTimeline shows cross-references, and none of the timeline's other events.
func listTimeline(c *call) reply {
	type sourceJSON struct {
		Type  string     `json:"type"`
		Issue *issueJSON `json:"issue"`
	}
	type eventJSON struct {
		Event     string       `json:"event"`
		Actor     *accountJSON `json:"actor"`
		CreatedAt time.Time    `json:"created_at"`
		Source    sourceJSON   `json:"source"`
	}
	return list(c, c.issue.references, func(r reference) eventJSON {
		source := r.from.json()
		source.Repository = r.from.Repo.json()
		return eventJSON{"cross-referenced", r.from.Author.json(), r.at, sourceJSON{"issue", source}}
	})
}

// mayWriteThread checks the permission that depends on the kind of thread:
// issues:write does not reach a pull request's conversation.
func (c *call) mayWriteThread(i *Issue) reply {
	if i.pull != nil {
		return c.authorize(writing("pull_requests").openTo(Read))
	}
	return c.authorize(writing("issues").openTo(Read))
}

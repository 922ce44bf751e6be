package ghsim

import (
	"cmp"
	"slices"
	"strconv"
	"time"
)

// Comment is a comment in a conversation or, if it has a Path, on a diff.
type Comment struct {
	ID                   int64
	Author               *Account
	Body                 string
	CreatedAt, UpdatedAt time.Time
	Hidden               bool

	Path      string
	Line      int    // 0 for a comment on the whole file
	StartLine int    // 0 unless it spans lines
	Side      string // "RIGHT" by default
	Outdated  bool   // the API shows a null line, and keeps original_line
	InReplyTo int64
	ReviewID  int64

	issue  *Issue
	via    *App
	commit string
	hunk   string
}

// Comment adds a comment to the conversation.
func (i *Issue) Comment(by *Account, body string) Comment {
	return tell(i.s, func() Comment { return *i.post(Comment{Author: by, Body: body}) })
}

// AddComment places a comment just as it is given, with no webhook. Its ID and
// times are filled in if they are zero. With a Path it is an inline comment.
func (i *Issue) AddComment(c Comment) Comment { return view(i.s, func() Comment { return *i.add(c) }) }

// Comments returns the conversation, oldest first.
func (i *Issue) Comments() []Comment {
	return view(i.s, func() []Comment { return copies(i.comments) })
}

// CommentsBy returns what one account said in the conversation.
func (i *Issue) CommentsBy(author *Account) []Comment {
	return where(i.Comments(), func(c Comment) bool { return c.Author == author })
}

func (i *Issue) add(c Comment) *Comment {
	c.ID, c.issue = i.s.id(c.ID), i
	c.CreatedAt = cmp.Or(c.CreatedAt, i.s.stamp())
	c.UpdatedAt = cmp.Or(c.UpdatedAt, c.CreatedAt)
	if c.inline() {
		c.Side, c.commit = cmp.Or(c.Side, "RIGHT"), cmp.Or(c.commit, i.pull.headSHA)
		if c.hunk == "" {
			c.hunk, _ = findAnchor(patchOf(i.pull.files(), c.Path), c.Side, c.Line)
		}
	}
	siblings := c.siblings()
	at, _ := slices.BinarySearchFunc(*siblings, c.ID, func(other *Comment, id int64) int { return cmp.Compare(other.ID, id) })
	*siblings = slices.Insert(*siblings, at, &c)
	i.Repo.comments[c.ID] = &c
	i.updated = i.s.stamp()
	return &c
}

func (i *Issue) post(c Comment) *Comment {
	posted := i.add(c)
	posted.emit("created", c.Author, nil)
	return posted
}

func (c Comment) inline() bool { return c.Path != "" }

func (c Comment) siblings() *[]*Comment {
	if c.inline() {
		return &c.issue.pull.inline
	}
	return &c.issue.comments
}

// stored is the comment that this one is a copy of.
func (c Comment) stored() *Comment {
	stored := c.issue.Repo.comments[c.ID]
	if stored == nil {
		panic("ghsim: the comment was deleted")
	}
	return stored
}

// Edit replaces the body. Any writer may do so to anyone's comment.
func (c Comment) Edit(by *Account, body string) { c.issue.s.act(func() { c.edit(by, body) }) }

func (c Comment) edit(by *Account, body string) {
	stored := c.stored()
	changes := &changesJSON{Body: &fromJSON{stored.Body}}
	stored.Body, stored.UpdatedAt = body, c.issue.s.stamp()
	stored.emit("edited", by, changes)
}

// Delete deletes the comment.
func (c Comment) Delete(by *Account) { c.issue.s.act(func() { c.remove(by) }) }

func (c Comment) remove(by *Account) {
	stored, siblings := c.stored(), c.siblings()
	*siblings = slices.DeleteFunc(*siblings, func(other *Comment) bool { return other == stored })
	delete(c.issue.Repo.comments, c.ID)
	stored.emit("deleted", by, nil)
}

// Hide minimizes the comment. No webhook tells of that, and REST shows it only in
// the conversation.
func (c Comment) Hide() { c.issue.s.update(func() { c.stored().Hidden = true }) }

func (c Comment) emit(action string, by *Account, changes *changesJSON) {
	i := c.issue
	if c.inline() {
		i.Repo.emit("pull_request_review_comment", by, func() payload {
			return payload{Action: action, Changes: changes, Comment: c.json(), PullRequest: i.pull.briefJSON()}
		})
		return
	}
	i.Repo.emit("issue_comment", by, func() payload {
		return payload{Action: action, Changes: changes, Comment: c.json(), Issue: i.json()}
	})
}

type commentJSON struct {
	ID          int64        `json:"id"`
	User        *accountJSON `json:"user"`
	Body        string       `json:"body"`
	Association string       `json:"author_association"`
	HTMLURL     string       `json:"html_url"`
	CreatedAt   time.Time    `json:"created_at"`
	UpdatedAt   time.Time    `json:"updated_at"`
	*conversationJSON
	*inlineJSON
}

type conversationJSON struct {
	App       *appJSON       `json:"performed_via_github_app"`
	Minimized *minimizedJSON `json:"minimized"`
}

type minimizedJSON struct {
	Reason string `json:"reason"`
}

type inlineJSON struct {
	ReviewID       *int64 `json:"pull_request_review_id"`
	InReplyTo      int64  `json:"in_reply_to_id,omitempty"`
	Path           string `json:"path"`
	Hunk           string `json:"diff_hunk"`
	Commit         string `json:"commit_id"`
	OriginalCommit string `json:"original_commit_id"`
	Line           *int   `json:"line"`
	OriginalLine   *int   `json:"original_line"`
	StartLine      *int   `json:"start_line"`
	OriginalStart  *int   `json:"original_start_line"`
	Side           string `json:"side"`
	SubjectType    string `json:"subject_type"`
}

func (c Comment) json() *commentJSON {
	shown := &commentJSON{
		ID: c.ID, User: c.Author.json(), Body: c.Body, Association: c.issue.Repo.association(c.Author),
		CreatedAt: c.CreatedAt, UpdatedAt: c.UpdatedAt,
	}
	if !c.inline() {
		shown.HTMLURL = c.issue.webURL() + "#issuecomment-" + strconv.FormatInt(c.ID, 10)
		shown.conversationJSON = &conversationJSON{App: c.via.json()}
		if c.Hidden {
			shown.Minimized = &minimizedJSON{"off-topic"}
		}
		return shown
	}
	shown.HTMLURL = c.issue.webURL() + "#discussion_r" + strconv.FormatInt(c.ID, 10)
	shown.inlineJSON = &inlineJSON{
		ReviewID: orNull(c.ReviewID), InReplyTo: c.InReplyTo, Path: c.Path, Hunk: c.hunk, Commit: c.commit, OriginalCommit: c.commit,
		OriginalLine: orNull(c.Line), OriginalStart: orNull(c.StartLine), Side: c.Side, SubjectType: "line",
	}
	if !c.Outdated {
		shown.Line, shown.StartLine, shown.Commit = shown.OriginalLine, shown.OriginalStart, c.issue.pull.headSHA
	}
	if c.Line == 0 {
		shown.SubjectType = "file"
	}
	return shown
}

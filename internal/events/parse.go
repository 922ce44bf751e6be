package events

import (
	"cmp"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"sallyport/digest"
	"sallyport/internal/command"
	"sallyport/internal/gh"
	"sallyport/internal/repos"
	"sallyport/internal/runs"
	"sallyport/internal/runwire"
)

// A reader fills in an event from a payload, and leaves its Kind empty if it
// needs no work. It returns false if the payload is not of its type: the header
// that names the type is not signed, so the body has to agree with it.
type reader func(*payload, *Event) (fits bool)

var readers = map[string]reader{
	"issue_comment":               readIssueComment,
	"issues":                      readIssue,
	"pull_request":                readPullRequest,
	"pull_request_review":         readReview,
	"pull_request_review_comment": readReviewComment,
	"check_run":                   func(p *payload, e *Event) bool { return readCheck(p.CheckRun, e) },
	"check_suite":                 func(p *payload, e *Event) bool { return readCheck(p.CheckSuite, e) },
	"status":                      readStatus,
	"workflow_run":                readWorkflowRun,
	"merge_group":                 readMergeGroup,
	"repository":                  readRepository,
}

// Types lists the webhook events that the gatekeeper subscribes to.
func Types() []string { return slices.Sorted(maps.Keys(readers)) }

// GitHub passes on what people typed, half a surrogate pair included.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Parse reads a payload of one of Types. It reports false for one that needs no work.
func Parse(eventType string, body []byte) (Event, bool, error) {
	if isChatter(eventType, body) {
		return Event{}, false, nil
	}
	return decode(eventType, body)
}

// isChatter knows the commonest event, a new comment with no command in it, in a
// tenth of the time that decoding takes. Whatever it is unsure of is decoded.
func isChatter(eventType string, body []byte) bool {
	if eventType != "issue_comment" && eventType != "pull_request_review_comment" || gjson.GetBytes(body, "action").Str != "created" {
		return false
	}
	var text string
	written := gjson.GetBytes(body, "comment.body")
	return written.Type == gjson.String && json.Unmarshal([]byte(written.Raw), &text, lenient) == nil && !command.Shaped(text)
}

func decode(eventType string, body []byte) (Event, bool, error) {
	var p payload
	if err := json.Unmarshal(body, &p, lenient); err != nil {
		return Event{}, false, fmt.Errorf("malformed JSON: %w", err)
	}
	e := Event{Sender: p.Sender, Repository: repos.Repository{
		Repo:          gh.Repo{ID: p.Repository.ID, Owner: p.Repository.Owner.Login, Name: p.Repository.Name},
		Installation:  p.Installation.ID,
		DefaultBranch: p.Repository.DefaultBranch,
	}}
	if read := readers[eventType]; read == nil || !read(&p, &e) {
		return Event{}, false, fmt.Errorf("the payload is not that of a %s event", eventType)
	}
	switch {
	case e.Kind == "":
		return Event{}, false, nil
	case e.Repository.ID == 0 || e.Repository.Owner == "" || e.Repository.Name == "":
		return Event{}, false, errors.New("the payload names no repository")
	case e.Repository.Installation == 0 && (e.Kind == Said || e.Kind == HeadOffered):
		return Event{}, false, errors.New("the payload names no installation: send the App's webhook here, not a repository's")
	case e.SHA != "" && !commitID.MatchString(e.SHA):
		return Event{}, false, errors.New("the payload's commit id is malformed")
	}
	return e, e.Repository.Installation != 0 || len(e.Edited) > 0, nil
}

var commitID = regexp.MustCompile(`^[0-9A-Za-z]{1,64}$`)

func (e *Event) on(thread *threadPayload, pullRequest bool) {
	e.Number, e.PullRequest, e.At, e.SHA = thread.Number, pullRequest, thread.UpdatedAt, thread.Head.SHA
}

func (e *Event) say(thread *threadPayload, text Text) {
	if command.Shaped(text.Body) {
		e.Kind, e.Text, e.ThreadText = Said, &text, repos.TextHash(thread.Title, thread.Body)
	}
}

func (e *Event) edit(source digest.Source, comment *commentPayload) {
	e.Kind, e.Edited = CommentEdited, []repos.Part{{Source: source, ID: comment.ID}}
	if !comment.UpdatedAt.IsZero() { // a review has none
		e.At = comment.UpdatedAt
	}
}

func readIssueComment(p *payload, e *Event) bool {
	c := p.Comment
	if p.Issue == nil || c == nil {
		return false
	}
	e.on(p.Issue, p.Issue.PullRequest != nil)
	switch p.Action {
	case "created":
		e.say(p.Issue, Text{ID: c.ID, Author: c.User, Body: c.Body, React: &runs.Reaction{On: gh.OnIssueComment, ID: c.ID}})
	case "edited":
		e.edit(digest.Conversation, c)
	}
	return true
}

func readReviewComment(p *payload, e *Event) bool {
	c := p.Comment
	if p.PullRequest == nil || c == nil {
		return false
	}
	e.on(p.PullRequest, true)
	switch p.Action {
	case "created":
		e.say(p.PullRequest, Text{
			ID: c.ID, Author: c.User, Body: c.Body, React: &runs.Reaction{On: gh.OnReviewComment, ID: c.ID},
			Inline:  &runwire.Inline{Path: c.Path, Line: cmp.Or(c.Line, c.OriginalLine), Hunk: c.DiffHunk},
			ReplyTo: cmp.Or(c.InReplyTo, c.ID),
		})
	case "edited":
		e.edit(digest.Inline, c)
	}
	return true
}

func readReview(p *payload, e *Event) bool {
	r := p.Review
	if p.PullRequest == nil || r == nil {
		return false
	}
	e.on(p.PullRequest, true)
	switch {
	case p.Action == "submitted":
		objects := !strings.EqualFold(r.State, "approved")
		if objects {
			e.Kind = Reviewed
		}
		e.say(p.PullRequest, Text{ID: r.ID, Author: r.User, Body: r.Body, Objects: objects})
	case p.Action == "edited" && p.Changes.Body != nil:
		e.edit(digest.Review, r)
	}
	return true
}

func readIssue(p *payload, e *Event) bool {
	i := p.Issue
	if i == nil || p.Comment != nil {
		return false
	}
	e.on(i, i.PullRequest != nil)
	switch p.Action {
	case "opened":
		if p.Changes.OldIssue != nil { // transferred here: its words are not new
			break
		}
		// The title is a line of its own: it may hold the command, but its marks
		// must not turn the body into code or a quotation, so it comes last.
		body := i.Body
		if command.Shaped(i.Title) {
			body += "\n\n" + i.Title
		}
		e.say(i, Text{ID: i.ID, Author: i.User, Body: body, React: &runs.Reaction{On: gh.OnIssue, ID: int64(i.Number)}})
	case "deleted", "transferred":
		e.Kind = Closed
	default:
		readThreadChange(p, i, e)
	}
	return true
}

func readPullRequest(p *payload, e *Event) bool {
	if p.PullRequest == nil || p.Comment != nil || p.Review != nil {
		return false
	}
	e.on(p.PullRequest, true)
	switch p.Action {
	case "opened", "reopened", "ready_for_review":
		e.Kind = HeadOffered
	case "synchronize":
		e.Kind, e.Pushed, e.BeforeSHA = HeadOffered, true, p.Before
	default:
		readThreadChange(p, p.PullRequest, e)
	}
	return true
}

func readThreadChange(p *payload, thread *threadPayload, e *Event) {
	switch p.Action {
	case "closed":
		e.Kind = Closed
	case "labeled", "unlabeled":
		e.Kind, e.Name, e.Removed = Labeled, p.Label.Name, p.Action == "unlabeled"
	case "edited":
		if p.Changes.Title != nil {
			e.Edited = append(e.Edited, repos.Title)
		}
		if p.Changes.Body != nil {
			e.Edited = append(e.Edited, repos.Body)
		}
		if e.Rebased = p.Changes.Base != nil; e.Rebased || len(e.Edited) > 0 {
			e.Kind, e.ThreadText = ThreadEdited, repos.TextHash(thread.Title, thread.Body)
		}
	}
}

func readCheck(check *commitPayload, e *Event) bool {
	if check != nil {
		e.Kind, e.SHA = Checked, check.HeadSHA
	}
	return check != nil
}

// StatusPrefix starts the name of every status of ours.
const StatusPrefix = "sallyport/"

func readStatus(p *payload, e *Event) bool {
	e.Kind, e.SHA, e.Name = Checked, p.SHA, p.Context
	if strings.HasPrefix(strings.ToLower(p.Context), StatusPrefix) {
		e.Kind = StatusPosted
	}
	return p.SHA != ""
}

func readWorkflowRun(p *payload, e *Event) bool {
	w := p.WorkflowRun
	if w != nil && p.Action == "completed" && w.Event == "workflow_dispatch" {
		e.Kind, e.Workflow = WorkflowEnded, &Workflow{ID: w.ID, Title: w.DisplayTitle, Conclusion: w.Conclusion}
	}
	return w != nil
}

var queueBranch = regexp.MustCompile(`/pr-([0-9]{1,9})-[0-9A-Za-z]+$`)

func readMergeGroup(p *payload, e *Event) bool {
	g := p.MergeGroup
	if g == nil {
		return false
	}
	e.Kind = map[string]Kind{"checks_requested": Enqueued, "destroyed": Dequeued}[p.Action]
	e.SHA, e.BeforeSHA, e.PullRequest = g.HeadSHA, g.BaseSHA, true
	if match := queueBranch.FindStringSubmatch(g.HeadRef); match != nil {
		e.Number, _ = strconv.Atoi(match[1]) // nine digits fit
	}
	return true
}

func readRepository(p *payload, e *Event) bool {
	if p.Action == "renamed" || p.Action == "transferred" || p.Action == "edited" {
		e.Kind = Renamed
	}
	return p.Issue == nil && p.PullRequest == nil
}

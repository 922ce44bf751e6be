// Package events turns webhook payloads into the few facts that Sallyport acts
// on, and keeps them until they have been acted on.
package events

import (
	"time"

	"sallyport/internal/repos"
	"sallyport/internal/runs"
	"sallyport/internal/runwire"
	"sallyport/trust"
)

// Kind says what happened.
type Kind string

// The kinds of event.
const (
	Said          Kind = "said"           // a new text that is shaped like a command
	Reviewed      Kind = "reviewed"       // a review that holds no command and does not approve
	CommentEdited Kind = "comment_edited" // needs no job: the editor is noted on arrival
	ThreadEdited  Kind = "thread_edited"
	HeadOffered   Kind = "head_offered" // a pull request was opened, reopened, made ready or pushed to
	Closed        Kind = "closed"
	Labeled       Kind = "labeled"       // or unlabeled
	Checked       Kind = "checked"       // a check or someone else's status changed
	StatusPosted  Kind = "status_posted" // in one of our contexts
	WorkflowEnded Kind = "workflow_ended"
	Enqueued      Kind = "enqueued" // in a merge queue
	Dequeued      Kind = "dequeued"
	Renamed       Kind = "renamed"
)

// Event is what a webhook said. Which fields are set depends on its Kind.
type Event struct {
	Kind        Kind             `json:"kind"`
	Repository  repos.Repository `json:"repository"`
	Sender      trust.Account    `json:"sender"`
	Number      int              `json:"number,omitzero"`
	PullRequest bool             `json:"pullRequest,omitzero"`
	At          time.Time        `json:"at,omitzero"` // by GitHub's clock; only for ordering its own events

	SHA       string `json:"sha,omitzero"`       // the commit that it is about
	BeforeSHA string `json:"beforeSha,omitzero"` // the head before a push, or a queue commit's base
	Pushed    bool   `json:"pushed,omitzero"`
	// ThreadText is the repos.TextHash of the title and body as the sender saw them.
	ThreadText string `json:"threadText,omitzero"`
	Rebased    bool   `json:"rebased,omitzero"` // the edit changed the base branch

	Text     *Text        `json:"text,omitzero"`
	Edited   []repos.Part `json:"edited,omitzero"`
	Name     string       `json:"name,omitzero"` // of the label or the status
	Removed  bool         `json:"removed,omitzero"`
	Workflow *Workflow    `json:"workflow,omitzero"`
}

// Text is a new comment, review or issue.
type Text struct {
	ID      int64           `json:"id"`
	Author  trust.Account   `json:"author"`
	Body    string          `json:"body"`
	React   *runs.Reaction  `json:"react,omitzero"`
	Inline  *runwire.Inline `json:"inline,omitzero"`
	ReplyTo int64           `json:"replyTo,omitzero"`
	Objects bool            `json:"objects,omitzero"` // it is a review that does not approve
}

// Workflow is a dispatched workflow run that has ended.
type Workflow struct {
	ID         int64  `json:"id"`
	Title      string `json:"title"`
	Conclusion string `json:"conclusion"`
}

// ConcernsOnlyDeliveries reports whether the event is of no use unless a
// delivery is open on its thread or commit.
func (e *Event) ConcernsOnlyDeliveries() bool {
	return e.Kind == Reviewed || e.Kind == Closed && !e.PullRequest || e.Kind == Labeled || e.Kind == Checked
}

// Package delivery is the stored state machine that takes an issue to a pull
// request that is ready for a person to merge. Step decides; it does no I/O.
//
//	implementing ─▶ verifying ─▶ ready or needs-human
//	                  ▲   │
//	                  │   ▼
//	                correcting
package delivery

import (
	"fmt"
	"strings"
	"time"

	"sallyport/config"
	"sallyport/trust"
)

// Phase is where a delivery stands.
type Phase string

// The phases. Ready and NeedsHuman are at rest, not over: new evidence, a push
// or a writer's word opens the question again until the thread is closed.
const (
	Implementing Phase = "implementing"
	Verifying    Phase = "verifying"
	Correcting   Phase = "correcting"
	Ready        Phase = "ready"
	NeedsHuman   Phase = "needs-human"
	Cancelled    Phase = "cancelled"
)

// AtRest reports whether no agent is at work or about to be.
func (p Phase) AtRest() bool { return p == Ready || p == NeedsHuman || p == Cancelled }

// Delivery is one issue on its way to a merge.
type Delivery struct {
	ID          string          `json:"id"`
	Version     int64           `json:"version"` // 0 until it is stored
	Repository  int64           `json:"repository"`
	Issue       int             `json:"issue"`
	PullRequest int             `json:"pullRequest"` // 0 until there is one
	Requester   trust.Account   `json:"requester"`
	Command     string          `json:"command"`
	Text        string          `json:"text"`
	Config      config.Delivery `json:"config"`

	Phase  Phase  `json:"phase"`
	Reason string `json:"reason"` // can hold names of checks and files
	Round  int    `json:"round"`  // corrections begun
	Paused bool   `json:"paused"`
	Closed bool   `json:"closed"` // nothing will change it again

	RunID     string    `json:"runId"` // the latest phase's; empty if that has yet to start
	HeadSHA   string    `json:"headSha"`
	BaseRef   string    `json:"baseRef"`
	Again     bool      `json:"again"`     // a writer asked for another pass
	Dismissed int       `json:"dismissed"` // findings that no writer has yet let go
	WaitUntil time.Time `json:"waitUntil,omitzero"`
	// The merge state is read again at RereadAt, having been unknown Rereads times.
	Rereads  int       `json:"rereads"`
	RereadAt time.Time `json:"rereadAt,omitzero"`

	CommentID int64   `json:"commentId"` // of the progress comment
	History   []Entry `json:"history"`
}

// Entry is one line of a delivery's history.
type Entry struct {
	At     time.Time `json:"at"`
	Round  int       `json:"round"`
	Phase  Phase     `json:"phase"`
	Reason string    `json:"reason"`
	SHA    string    `json:"sha,omitempty"`
	RunID  string    `json:"runId,omitempty"`
}

const maxHistory = 200

// Enter moves to a phase, and notes it unless it says nothing new.
func (d *Delivery) Enter(phase Phase, reason string, now time.Time) {
	if phase == d.Phase && reason == d.Reason && len(d.History) > 0 && d.History[len(d.History)-1].SHA == d.HeadSHA {
		return
	}
	d.Phase, d.Reason, d.Closed = phase, reason, d.Closed || phase == Cancelled
	d.History = append(d.History, Entry{At: now, Round: d.Round, Phase: phase, Reason: reason, SHA: d.HeadSHA})
	d.History = d.History[max(len(d.History)-maxHistory, 0):]
}

// Cancel ends the delivery for good.
func (d *Delivery) Cancel(reason string, now time.Time) { d.Enter(Cancelled, reason, now) }

// Started records the run that Step asked for.
func (d *Delivery) Started(runID string) {
	d.RunID, d.History[len(d.History)-1].RunID = runID, runID
}

// Summary says in one line where the delivery stands, and why.
func (d *Delivery) Summary() string {
	if d.Paused && !d.Closed {
		return fmt.Sprintf("paused while %s: %s", d.Phase, d.Reason)
	}
	return fmt.Sprintf("%s: %s", d.Phase, d.Reason)
}

// Thread returns the issue or, once there is one, the pull request.
func (d *Delivery) Thread() int {
	if d.PullRequest != 0 {
		return d.PullRequest
	}
	return d.Issue
}

// The labels that mirror a delivery.
const (
	LabelPaused     = "deliver:paused"
	LabelDismissals = "deliver:has-dismissals"
	LabelReady      = "ready-for-merge"
	LabelNeedsHuman = "needs-human"
	labelRound      = "deliver:round-"
)

// OwnsLabel reports whether a label is one of those that mirror deliveries.
func OwnsLabel(name string) bool {
	name = strings.ToLower(name)
	return name == LabelPaused || name == LabelDismissals || name == LabelReady || name == LabelNeedsHuman ||
		strings.HasPrefix(name, labelRound)
}

// Labels returns the labels that the delivery's thread should have.
func (d *Delivery) Labels() []string {
	var labels []string
	add := func(when bool, label string) {
		if when && d.Phase != Cancelled {
			labels = append(labels, label)
		}
	}
	add(d.Round > 0, fmt.Sprint(labelRound, d.Round))
	add(d.Paused, LabelPaused)
	add(d.Dismissed > 0, LabelDismissals)
	add(d.Phase == Ready && !d.Paused, LabelReady)
	add(d.Phase == NeedsHuman, LabelNeedsHuman)
	return labels
}

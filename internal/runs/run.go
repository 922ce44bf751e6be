// Package runs is the stored state machine of an agent's run.
//
//	queued ─▶ waiting ─▶ running ─▶ reported ─▶ finished
//	   └─────────┴──────────┴─▶ failed or cancelled
package runs

import (
	"fmt"
	"slices"
	"time"

	"sallyport/config"
	"sallyport/internal/gh"
	"sallyport/internal/repos"
	"sallyport/internal/runwire"
	"sallyport/internal/secret"
	"sallyport/trust"
)

// State is how far a run has come.
type State string

// The states.
const (
	Queued    State = "queued"   // behind another run on its thread; nothing is pinned yet
	Waiting   State = "waiting"  // pinned and frozen; waits for its agent's claim
	Running   State = "running"  // claimed; its token is alive
	Reported  State = "reported" // its report is being counted and posted
	Finished  State = "finished"
	Failed    State = "failed"
	Cancelled State = "cancelled"
	Observed  State = "observed" // would have started, but for observe mode
)

var transitions = map[State][]State{
	Queued:   {Waiting, Observed, Failed, Cancelled},
	Waiting:  {Running, Failed, Cancelled},
	Running:  {Reported, Failed, Cancelled},
	Reported: {Finished, Failed, Cancelled},
}

// Ended reports whether the state is final.
func (s State) Ended() bool { return len(transitions[s]) == 0 }

// TokenPrefix starts every run's token.
const TokenPrefix = "spr_"

// BranchPrefix starts the name of every run's branch.
const BranchPrefix = "sallyport/run-"

// Run is one start of an agent.
type Run struct {
	ID          string           `json:"id"`
	Repository  repos.Repository `json:"repository"`
	Number      int              `json:"number"`
	PullRequest bool             `json:"pullRequest"`
	Ask
	Pin

	State     State     `json:"state"`
	Reason    string    `json:"reason,omitempty"` // why it ended; ours, and safe to post
	CreatedAt time.Time `json:"createdAt"`
	Deadline  time.Time `json:"deadline,omitzero"` // for the claim, then for the report
	ClaimedAt time.Time `json:"claimedAt,omitzero"`
	EndedAt   time.Time `json:"endedAt,omitzero"`

	ByNotice      bool   `json:"byNotice,omitempty"` // handed to the operator's bot, not to Actions
	Dispatches    int    `json:"dispatches"`         // attempts, counted before each is made
	Dispatched    bool   `json:"dispatched"`
	WorkflowRunID int64  `json:"workflowRunId,omitempty"`
	TokenHash     string `json:"tokenHash,omitempty"`
	// Scope is what the run's GitHub token may do, if it got one.
	Scope gh.Permissions `json:"scope,omitempty"`

	Pushed     bool         `json:"pushed,omitempty"`
	ReportType string       `json:"reportType,omitempty"`
	ReportHash string       `json:"reportHash,omitempty"`
	Failure    string       `json:"failure,omitempty"` // the agent's side's own words
	Tally      *trust.Tally `json:"tally,omitempty"`
	Dismissed  int          `json:"dismissed,omitempty"`
	Landing    *Landing     `json:"landing,omitempty"`
	PostID     string       `json:"postId,omitempty"` // set once the report is ready to post
}

// Ask is what was asked for. A retry starts a new run with the same Ask.
type Ask struct {
	Role      trust.Role      `json:"role"`
	Command   string          `json:"command"`
	Requester trust.Account   `json:"requester"`
	Text      string          `json:"text"` // as typed; agents get Pin.Request
	Inline    *runwire.Inline `json:"inline,omitempty"`
	ReplyTo   int64           `json:"replyTo,omitempty"` // the first comment of an inline thread
	React     *Reaction       `json:"react,omitempty"`
	Adopted   bool            `json:"adopted,omitempty"`   // the issue's own text stays withheld
	Automatic bool            `json:"automatic,omitempty"` // a push asked, not a person
	Delivery  *Phase          `json:"delivery,omitempty"`
}

// Reaction names the comment or issue that asked.
type Reaction struct {
	On gh.Subject `json:"on"`
	ID int64      `json:"id"`
}

// Phase places a run in a delivery.
type Phase struct {
	ID    string `json:"id"`
	Issue int    `json:"issue"`
	Round int    `json:"round"`
}

// Pin is everything that is fixed when a run starts.
type Pin struct {
	HeadSHA      string            `json:"headSha,omitempty"`
	BaseRef      string            `json:"baseRef,omitempty"`
	BaseSHA      string            `json:"baseSha,omitempty"`
	Title        string            `json:"title,omitempty"` // empty if withheld
	Request      string            `json:"request,omitempty"`
	DigestSHA256 string            `json:"digestSha256,omitempty"`
	Gates        []trust.Party     `json:"gates,omitempty"`
	Withheld     []string          `json:"withheld,omitempty"` // logins, for the console only
	Config       config.Repository `json:"config"`
}

// Landing is where an implementer's commits went.
type Landing struct {
	SHA         string `json:"sha"`
	PullRequest int    `json:"pullRequest,omitempty"` // 0 if they stayed on the run's branch
}

// Branch returns the one branch that the run may push.
func (r *Run) Branch() string { return BranchPrefix + r.ID }

// Move changes the state, if the machine has that step.
func (r *Run) Move(to State, reason string, now time.Time) error {
	if !slices.Contains(transitions[r.State], to) {
		return fmt.Errorf("run %s is %s and cannot become %s", r.ID, r.State, to)
	}
	r.State, r.Reason = to, reason
	switch {
	case to == Waiting:
		r.Deadline = now.Add(r.Config.Limits.Claim)
	case to == Running:
		r.ClaimedAt, r.Deadline = now, now.Add(r.Config.Limits.Run)
	case to.Ended():
		r.EndedAt = now
	}
	return nil
}

// Live reports whether the run's token opens anything. It dies at the
// deadline, however late the job that enforces that may be.
func (r *Run) Live(now time.Time) bool {
	return r.State == Running && r.Failure == "" && now.Before(r.Deadline)
}

// Holds reports whether token is the run's own, alive or not.
func (r *Run) Holds(token secret.Value) bool {
	return secret.Value(r.TokenHash).Matches(secret.Value(token.Hash()))
}

// Permissions returns all that a run's GitHub token may do, whatever its role.
// What an implementer may do besides, the service does for it.
func Permissions() gh.Permissions { return gh.Permissions{"contents": "read"} }

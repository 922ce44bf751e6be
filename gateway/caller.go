package gateway

import (
	"context"
	"encoding/json"

	"sallyport/gateway/policy"
	"sallyport/internal/secret"
	"sallyport/internal/store"
)

// Caller is who a token speaks for. With GitHub, an installation is a company,
// a repository a project, a role an agent, a command a routine and a thread an issue.
type Caller struct {
	CompanyID    string `json:"companyId"`
	ProjectID    string `json:"projectId,omitempty"`
	AgentID      string `json:"agentId"`
	RoutineID    string `json:"routineId,omitempty"`
	IssueID      string `json:"issueId,omitempty"`
	RunID        string `json:"runId,omitempty"`
	RepositoryID int64  `json:"repositoryId,omitempty"`
	// ReadOnly admits read tools only, whatever the profiles say.
	ReadOnly bool `json:"readOnly,omitempty"`
	// SessionID is set for a gateway token, and then RunID is only the operator's label.
	SessionID string `json:"sessionId,omitempty"`
}

func (c Caller) isRun() bool { return c.SessionID == "" && c.RunID != "" }

func (c Caller) actor() policy.Actor {
	return policy.Actor{ProjectID: c.ProjectID, AgentID: c.AgentID, RoutineID: c.RoutineID, IssueID: c.IssueID, Run: c.isRun(), ReadOnly: c.ReadOnly}
}

// scope names those who share one set of requests: the holders of a run's
// token, or of sessions that the operator gave the same run, or of one session.
func (c Caller) scope() string {
	holder := "session " + c.SessionID
	if c.isRun() {
		holder = "run"
	} else if c.RunID != "" {
		holder = "sessions"
	}
	return keyOf(holder, c.CompanyID, c.ProjectID, c.AgentID, c.RoutineID, c.IssueID, c.RunID)
}

// Runs joins the gateway to the runs that start from GitHub.
type Runs interface {
	// Authenticate is asked about tokens that start with "spr_". It returns
	// store.ErrNotFound if the run is unknown or has ended.
	Authenticate(ctx context.Context, token secret.Value) (Caller, error)
	// Active reports whether a run is still going. It is asked in the transaction
	// that records a call, and may return store.ErrNotFound for no.
	Active(ctx context.Context, q store.Querier, runID string) (bool, error)
	// Announce is called in the transaction that creates a run's request, and
	// in the one that brings it to a final state.
	Announce(ctx context.Context, tx *store.Tx, r Request) error
}

// Builtin is a read tool of Sallyport's own. Every run gets it without a
// profile; policies and the audit log apply as to any other tool.
type Builtin struct {
	Name, Description string
	InputSchema       json.RawMessage
	// Call returns the tool's text. The agent is shown an error's text, redacted.
	Call func(context.Context, Caller, json.RawMessage) (string, error)
}

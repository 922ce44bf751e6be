package policy

import "time"

// Type is what a policy does to the calls that it matches.
type Type string

// The policy types.
const (
	TypeAllow           Type = "allow"
	TypeBlock           Type = "block"
	TypeRequireApproval Type = "require_approval"
	TypeRateLimit       Type = "rate_limit"
	TypeTrustRule       Type = "trust_rule"
)

// Policy is a rule for calls that the catalog and a profile have admitted.
type Policy struct {
	ID          string      `json:"id"`
	CompanyID   string      `json:"companyId"`
	Name        string      `json:"name"`
	Description string      `json:"description,omitempty"`
	Type        Type        `json:"policyType"`
	Priority    int         `json:"priority" doc:"The lowest number comes first."`
	Enabled     bool        `json:"enabled"`
	Selectors   Selectors   `json:"selectors"`
	Conditions  *Conditions `json:"conditions,omitempty"`
	Config      Config      `json:"config"`
	CreatedAt   time.Time   `json:"createdAt"`
}

// Config holds what one type of policy needs.
type Config struct {
	ExpirySeconds int        `json:"expirySeconds,omitempty"` // how long a request for approval stays open
	RateLimit     *RateLimit `json:"rateLimit,omitempty"`
	TrustRule     *TrustRule `json:"trustRule,omitempty"`
}

// RateLimit admits Limit calls in any span of WindowSeconds, counted apart for
// each combination of KeyBy.
type RateLimit struct {
	Limit         int       `json:"limit,omitempty"`
	WindowSeconds int       `json:"windowSeconds,omitempty"`
	KeyBy         []RateKey `json:"keyBy,omitempty"`
}

// RateKey is something by which calls are counted apart.
type RateKey string

// The rate keys.
const (
	PerCompany     RateKey = "company"
	PerProject     RateKey = "project"
	PerAgent       RateKey = "agent"
	PerApplication RateKey = "application"
	PerConnection  RateKey = "connection"
	PerTool        RateKey = "tool"
)

// RateKeys lists every rate key.
var RateKeys = []RateKey{PerCompany, PerProject, PerAgent, PerApplication, PerConnection, PerTool}

// Pin is the one call that a trust rule covers. An empty id covers only callers
// that have none.
type Pin struct {
	AgentID        string `json:"agentId"`
	ProjectID      string `json:"projectId"`
	RoutineID      string `json:"routineId"`
	CatalogEntryID string `json:"catalogEntryId"`
	Revision       int    `json:"revision"`
	ArgumentsHash  string `json:"argumentsHash"`
}

// PinOf returns the pin of a call.
func PinOf(a Actor, t *Tool, argumentsHash string) Pin {
	return Pin{a.AgentID, a.ProjectID, a.RoutineID, t.ID, t.Revision, argumentsHash}
}

// TrustRule allows a call that people have approved often enough.
type TrustRule struct {
	Pin
	ActionRequestID   string    `json:"actionRequestId"`
	ApprovalThreshold int       `json:"approvalThreshold"`
	Approvals         int       `json:"approvals"`
	ExpiresAt         time.Time `json:"expiresAt,omitzero"`
	RevokedAt         time.Time `json:"revokedAt,omitzero"`
}

// TrustState says whether a trust rule is in force, or why not.
type TrustState string

// The states of a trust rule.
const (
	TrustActive      TrustState = "active"
	TrustWaiting     TrustState = "awaiting_approvals"
	TrustExpired     TrustState = "expired"
	TrustRevoked     TrustState = "revoked"
	TrustToolChanged TrustState = "tool_changed"
)

// State returns the rule's state while its tool is at revision.
func (r *TrustRule) State(revision int, now time.Time) TrustState {
	switch {
	case !r.RevokedAt.IsZero():
		return TrustRevoked
	case r.Revision != revision:
		return TrustToolChanged
	case !r.ExpiresAt.IsZero() && !now.Before(r.ExpiresAt):
		return TrustExpired
	case r.Approvals < r.ApprovalThreshold:
		return TrustWaiting
	}
	return TrustActive
}

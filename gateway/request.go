package gateway

import (
	"encoding/json"
	"time"

	"sallyport/gateway/policy"
)

// RequestStatus is where a request stands. It moves from pending through
// approved and executing, and never back.
type RequestStatus string

// The statuses of a request.
const (
	Pending   RequestStatus = "pending"
	Approved  RequestStatus = "approved"
	Executing RequestStatus = "executing"
	Executed  RequestStatus = "executed"
	Failed    RequestStatus = "failed"
	Unknown   RequestStatus = "unknown" // it may or may not have taken effect, and is not run again
	Rejected  RequestStatus = "rejected"
	Expired   RequestStatus = "expired"
	Cancelled RequestStatus = "cancelled" // something that admitted it no longer holds
)

// RequestStatuses lists every status.
var RequestStatuses = []RequestStatus{Pending, Approved, Executing, Executed, Failed, Unknown, Rejected, Expired, Cancelled}

// Final reports whether nothing more will be done for the request.
func (s RequestStatus) Final() bool { return s != Pending && s != Approved && s != Executing }

// Request is a call that waits, or waited, for a person's approval.
type Request struct {
	ID string `json:"id"`
	Caller
	Tool           string        `json:"tool"` // as agents see it
	CatalogEntryID string        `json:"catalogEntryId"`
	Risk           policy.Risk   `json:"riskLevel"`
	Status         RequestStatus `json:"status"`
	// Arguments are redacted but whole, up to MaxArgumentBytes. They are the
	// agent's text, and so is every name in Redaction.
	Arguments     json.RawMessage `json:"arguments,omitempty"`
	ArgumentsHash string          `json:"argumentsHash"`
	Redaction     RedactionPlan   `json:"redactionPlan"`
	PolicyIDs     []string        `json:"matchedPolicyIds,omitempty"`
	// Code and Reason say why the request has its status. Reason holds no text
	// from the agent or the tool, but does hold what a person who declined wrote.
	Code       ReasonCode `json:"reasonCode"`
	Reason     string     `json:"reason"`
	CreatedAt  time.Time  `json:"createdAt"`
	ExpiresAt  time.Time  `json:"expiresAt"`
	ApprovedAt time.Time  `json:"approvedAt,omitzero"`
	ResolvedAt time.Time  `json:"resolvedAt,omitzero"` // when it stopped being pending
	ResolvedBy string     `json:"resolvedByUserId,omitempty"`
}

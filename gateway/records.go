package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"sallyport/gateway/policy"
	"sallyport/internal/audit"
)

// The actions of the records about tool calls. Their details are CallDetails,
// their subject is the tool and their reason is a ReasonCode.
const (
	ActionCall      audit.Action = "tool.call"      // the decision on a call
	ActionApproval  audit.Action = "tool.approval"  // the answer to a request, or its lapse
	ActionExecution audit.Action = "tool.execution" // a request's call is about to be sent
	ActionResult    audit.Action = "tool.result"    // how a call ended, unless it was a read that went well
	ActionTest      audit.Action = "tool.test"      // an operator's question, on which nothing ran
)

// The prefixes of the gateway's actions.
const (
	callActions   = "tool."
	changeActions = "gateway."
	agentActor    = "agent:"
)

// CallDetails are what the audit log keeps of a call. The log cannot be pruned,
// so they hold no argument and no result.
type CallDetails struct {
	Decision        policy.Verdict `json:"decision"`
	InvocationID    string         `json:"invocationId"`
	ActionRequestID string         `json:"actionRequestId,omitempty"`
	SessionID       string         `json:"sessionId,omitempty"`
	CatalogEntryID  string         `json:"catalogEntryId,omitempty"`
	ToolName        string         `json:"toolName,omitempty"`
	Risk            policy.Risk    `json:"riskLevel,omitempty"`
	ProfileIDs      []string       `json:"effectiveProfileIds,omitempty"`
	PolicyIDs       []string       `json:"matchedPolicyIds"`
	ArgumentsHash   string         `json:"argumentsHash"`
	Redaction       RedactionPlan  `json:"redactionPlan"`
}

func callRecord(c Caller, tool string, action audit.Action, outcome audit.Outcome, code ReasonCode, details CallDetails) audit.Entry {
	details.SessionID, details.PolicyIDs = c.SessionID, orEmpty(details.PolicyIDs)
	return audit.With(audit.Entry{
		CompanyID: c.CompanyID, RepositoryID: c.RepositoryID, RunID: c.RunID, Action: action, Outcome: outcome,
		Actor: agentActor + c.AgentID, Subject: tool, Reason: string(code),
	}, details)
}

// orEmpty keeps a list from being null in JSON.
func orEmpty[T any](list []T) []T {
	if list == nil {
		return []T{}
	}
	return list
}

// Event is an audit record about a tool call.
type Event struct {
	ID        string       `json:"id" doc:"As cursor, it leads to the records before this one."`
	CreatedAt time.Time    `json:"createdAt"`
	CompanyID string       `json:"companyId"`
	RunID     string       `json:"runId,omitempty"`
	Action    audit.Action `json:"action"`
	Actor     string       `json:"actor"`
	Details   EventDetails `json:"details"`
	Hash      string       `json:"hash" doc:"The record's link in the audit chain."`
}

// EventDetails are a call's details, with its tool and how it fared.
type EventDetails struct {
	CallDetails
	Tool    string        `json:"tool"`
	Outcome audit.Outcome `json:"outcome"`
	Code    ReasonCode    `json:"reasonCode"`
}

// EventFilter selects among a company's events. Other fields left at zero
// select everything.
type EventFilter struct {
	CompanyID, RunID, AgentID, Tool string
	Action                          audit.Action
	Outcome                         audit.Outcome
	Since                           time.Time
	Cursor                          string // the id of the last event of the page before
	Limit                           int    // 100 by default, and 1,000 at most
}

// Events returns a page of a company's records about tool calls, newest first.
func (g *Gateway) Events(ctx context.Context, f EventFilter) ([]Event, error) {
	f.Limit = cmp.Or(f.Limit, defaultPage)
	err := check(checkName("companyId", f.CompanyID), checkRange("limit", f.Limit, 1, maxPage),
		checkText("runId", f.RunID, maxNameBytes), checkText("agent", f.AgentID, maxNameBytes), checkText("tool", f.Tool, maxNameBytes),
		policy.OneOf("outcome", cmp.Or(f.Outcome, audit.Noted), audit.Outcomes...),
		policy.OneOf("action", cmp.Or(f.Action, ActionCall), ActionCall, ActionApproval, ActionExecution, ActionResult, ActionTest))
	if err != nil {
		return nil, err
	}
	var before int64
	if f.Cursor != "" {
		if before, err = strconv.ParseInt(f.Cursor, 10, 64); err != nil || before < 1 {
			return nil, invalid("cursor must be the id of a record")
		}
	}
	if _, err := g.Company(ctx, f.CompanyID); err != nil {
		return nil, err
	}
	filter := audit.Filter{
		CompanyID: f.CompanyID, RunID: f.RunID, Outcome: f.Outcome, Subject: f.Tool, Since: f.Since,
		ActionPrefix: cmp.Or(string(f.Action), callActions),
	}
	if f.AgentID != "" {
		filter.Actor = agentActor + f.AgentID
	}
	records, err := audit.List(ctx, g.db, filter, before, f.Limit)
	if err != nil {
		return nil, err
	}
	events := make([]Event, len(records))
	for i, r := range records {
		details := EventDetails{Tool: r.Subject, Outcome: r.Outcome, Code: ReasonCode(r.Reason)}
		if err := json.Unmarshal(r.Details, &details.CallDetails); err != nil {
			return nil, fmt.Errorf("reading audit record %d: %w", r.Seq, err)
		}
		events[i] = Event{strconv.FormatInt(r.Seq, 10), r.At.Time, r.CompanyID, r.RunID, r.Action, r.Actor, details, r.Hash}
	}
	return events, nil
}

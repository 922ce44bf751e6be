package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"sallyport/gateway/policy"
	"sallyport/internal/audit"
	"sallyport/internal/store"
)

// EffectiveProfile is what one caller is shown.
type EffectiveProfile struct {
	ProfileIDs       []string `json:"profileIds"`
	AllowedToolNames []string `json:"allowedToolNames"`
}

// EffectiveProfile returns the profiles that apply to a caller, and the tools that it sees.
func (g *Gateway) EffectiveProfile(ctx context.Context, c Caller) (EffectiveProfile, error) {
	if _, err := g.Company(ctx, c.CompanyID); err != nil {
		return EffectiveProfile{}, err
	}
	s, err := g.current(ctx, c.CompanyID)
	if err != nil {
		return EffectiveProfile{}, err
	}
	tools, ids := s.rules.Visible(c.actor())
	e := EffectiveProfile{append([]string{}, ids...), make([]string, len(tools))}
	for i, tool := range tools {
		e.AllowedToolNames[i] = tool.Name
	}
	return e, nil
}

// Explanation is the decision that a call would get, with its reasons.
type Explanation struct {
	Decision      policy.Verdict `json:"decision" enum:"allow,deny,require_approval,rate_limited"`
	Allowed       bool           `json:"allowed"`
	Code          ReasonCode     `json:"reasonCode"`
	Explanation   string         `json:"explanation"`
	Tool          string         `json:"tool,omitempty"`
	Risk          policy.Risk    `json:"riskLevel,omitempty"`
	DecidingID    string         `json:"decidingPolicyId,omitempty"`
	PolicyIDs     []string       `json:"matchedPolicyIds"`
	ProfileIDs    []string       `json:"effectiveProfileIds"`
	ArgumentsHash string         `json:"argumentsHash"`
	Redaction     RedactionPlan  `json:"redactionPlan"`
}

// Explain says what a new call would get. It runs, counts and records nothing.
// A caller with a RunID and no SessionID is taken for a run, which has the
// built-in tools.
func (g *Gateway) Explain(ctx context.Context, c Caller, tool string, arguments json.RawMessage) (Explanation, error) {
	arguments, hash, refused := checkArguments(arguments)
	if refused != nil {
		return Explanation{}, refused
	}
	if _, err := g.Company(ctx, c.CompanyID); err != nil {
		return Explanation{}, err
	}
	s, err := g.current(ctx, c.CompanyID)
	if err != nil {
		return Explanation{}, err
	}
	d := s.rules.Decide(policy.Call{Actor: c.actor(), Tool: tool, Arguments: arguments, ArgumentsHash: hash, Now: time.Now()})
	room, err := findRoom(ctx, g.db, d.Limits, time.Now())
	if room.full != nil {
		d = d.Exhausted(*room.full)
	}
	e := Explanation{
		Decision: d.Verdict, Allowed: d.Verdict == policy.Allow, Code: d.Reason, Explanation: d.Explanation,
		PolicyIDs: orEmpty(d.PolicyIDs), ProfileIDs: append([]string{}, d.ProfileIDs...), ArgumentsHash: hash,
	}
	_, e.Redaction = redact(arguments)
	if d.Tool != nil {
		e.Tool, e.Risk = d.Tool.Name, d.Tool.Risk
	}
	if d.Deciding != nil {
		e.DecidingID = d.Deciding.ID
	}
	return e, err
}

// policyTest is the body of the route that wraps Explain.
type policyTest struct {
	CompanyID string `json:"companyId,omitempty"`
	Actor     struct {
		ActorType string `json:"actorType,omitempty" enum:"agent"`
		ActorID   string `json:"actorId,omitempty"`
		AgentID   string `json:"agentId,omitempty"`
	} `json:"actor"`
	Request struct {
		ToolName       string          `json:"toolName,omitempty"`
		Arguments      json.RawMessage `json:"arguments,omitempty"`
		ConnectionID   string          `json:"connectionId,omitempty"`
		CatalogEntryID string          `json:"catalogEntryId,omitempty"`
	} `json:"request"`
	RunContext struct {
		RunID     string `json:"runId,omitempty" doc:"If given, the caller has a run's built-in tools."`
		ProjectID string `json:"projectId,omitempty"`
		RoutineID string `json:"routineId,omitempty"`
		IssueID   string `json:"issueId,omitempty"`
	} `json:"runContext,omitzero"`
	ConsumeRateLimit bool `json:"consumeRateLimit,omitempty" doc:"Can only be false."`
	WriteAuditEvent  bool `json:"writeAuditEvent,omitempty"`
}

type policyTestResult struct {
	Decision Explanation `json:"decision"`
}

func (g *Gateway) testPolicy(ctx context.Context, by, companyID string, in policyTest) (policyTestResult, error) {
	run := in.RunContext
	c := Caller{CompanyID: companyID, AgentID: cmp.Or(in.Actor.AgentID, in.Actor.ActorID), RunID: run.RunID, ProjectID: run.ProjectID, RoutineID: run.RoutineID, IssueID: run.IssueID}
	switch {
	case cmp.Or(in.CompanyID, companyID) != companyID:
		return policyTestResult{}, invalid("companyId differs from the one in the path")
	case in.ConsumeRateLimit:
		return policyTestResult{}, invalid("consumeRateLimit cannot be true: a test shows a used-up limit, but never spends one")
	}
	if err := check(checkName("actor.agentId", c.AgentID), policy.ActorType.Check(cmp.Or(in.Actor.ActorType, "agent"))); err != nil {
		return policyTestResult{}, err
	}
	tool, err := g.testedTool(ctx, companyID, in)
	if err != nil {
		return policyTestResult{}, err
	}
	e, err := g.Explain(ctx, c, tool, in.Request.Arguments)
	if err == nil && in.WriteAuditEvent {
		entry := callRecord(c, cmp.Or(e.Tool, tool), ActionTest, audit.Noted, e.Code, CallDetails{
			Decision: e.Decision, InvocationID: store.NewID(), Risk: e.Risk, ProfileIDs: e.ProfileIDs, PolicyIDs: e.PolicyIDs,
			ArgumentsHash: e.ArgumentsHash, Redaction: e.Redaction,
		})
		entry.Actor = by
		err = g.audit.Record(ctx, entry)
	}
	return policyTestResult{e}, err
}

func (g *Gateway) testedTool(ctx context.Context, companyID string, in policyTest) (string, error) {
	r := in.Request
	if r.CatalogEntryID == "" && r.ConnectionID == "" {
		return r.ToolName, check(checkName("request.toolName", r.ToolName))
	}
	entries, err := catalog.all(ctx, g.db, companyID)
	if err != nil {
		return "", err
	}
	for _, e := range entries {
		named := r.ToolName == e.Name || r.ToolName == e.ToolName || r.ToolName == "" && r.CatalogEntryID != ""
		if named && cmp.Or(r.CatalogEntryID, e.ID) == e.ID && cmp.Or(r.ConnectionID, e.ConnectionID) == e.ConnectionID {
			return e.Name, nil
		}
	}
	return "", invalid("no tool has the toolName, connectionId and catalogEntryId of request")
}

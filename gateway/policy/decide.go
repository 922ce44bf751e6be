package policy

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Verdict is the answer to a call. Only Allow lets it run.
type Verdict string

// The verdicts.
const (
	Allow           Verdict = "allow"
	Deny            Verdict = "deny"
	RequireApproval Verdict = "require_approval"
	RateLimited     Verdict = "rate_limited"
)

// Reason names the cause of an answer, for programs.
type Reason string

// The reasons of a decision.
const (
	AllowProfile      Reason = "allow_profile"
	AllowBuiltin      Reason = "allow_builtin"
	AllowPolicy       Reason = "allow_policy"
	AllowTrustRule    Reason = "allow_trust_rule"
	ApprovalByPolicy  Reason = "requires_approval_policy"
	ApprovalByDefault Reason = "requires_approval_default"
	ToolNotFound      Reason = "tool_not_found"
	ToolAmbiguous     Reason = "tool_ambiguous"
	DenyDefault       Reason = "deny_default"
	DenyReadOnly      Reason = "deny_read_only_run"
	DenyQuarantined   Reason = "quarantined_catalog_entry"
	DenyConnection    Reason = "deny_disabled_connection"
	DenyApplication   Reason = "deny_disabled_application"
	DenyBlock         Reason = "deny_policy_block"
	DenyRateLimit     Reason = "rate_limited"
)

var explanations = map[Reason]string{
	AllowProfile:      "A profile includes this read tool, and no policy restricts it.",
	AllowBuiltin:      "Every run has this built-in tool, and no policy restricts it.",
	AllowPolicy:       "A policy allows this call.",
	AllowTrustRule:    "A trust rule covers this very call.",
	ApprovalByPolicy:  "A policy requires a person to approve this call.",
	ApprovalByDefault: "The tool is not a read and no policy allows the call, so a person must approve it.",
	ToolNotFound:      "There is no such tool.",
	ToolAmbiguous:     "Several tools have this name. Use one of: ",
	DenyDefault:       "No profile that is bound to this caller includes the tool.",
	DenyReadOnly:      "This run may use read tools only.",
	DenyQuarantined:   "The tool is quarantined until an operator releases it.",
	DenyConnection:    "The tool's connection is disabled.",
	DenyApplication:   "The tool's application is disabled.",
	DenyBlock:         "A policy blocks this call.",
	DenyRateLimit:     "A rate limit is used up.",
}

// Call is a question for Decide.
type Call struct {
	Actor         Actor
	Tool          string // as agents see it, or bare
	Arguments     json.RawMessage
	ArgumentsHash string
	Now           time.Time
}

// Decision is a verdict with its reasons.
type Decision struct {
	Verdict     Verdict
	Reason      Reason
	Explanation string
	Tool        *Tool    // nil if the name meant none, or several
	ProfileIDs  []string // the profiles in effect; shared, so not to be changed
	PolicyIDs   []string // every policy that matched, in order
	Deciding    *Policy  // nil if a default decided
	// Limits must each have room before the verdict is acted on. If one has
	// none, the decision is what Exhausted returns.
	Limits []Limit
}

// Limit is a counter that a call must fit in.
type Limit struct {
	Policy *Policy
	Bucket string
}

// Past manyMatches, making room for the rest costs less than growing in steps.
const manyMatches = 8

// Decide applies, in this order: the profiles and the catalog, which no policy
// overrules; any block; the first policy that allows or demands approval; and
// the default, which allows reads and asks about everything else.
func (r *Rules) Decide(c Call) Decision {
	t := r.tierOf(c.Actor)
	d := Decision{ProfileIDs: t.ids}
	found := r.resolve(c.Tool, c.Actor, t)
	switch {
	case len(found) == 0:
		return d.with(Deny, ToolNotFound)
	case len(found) > 1:
		names := make([]string, len(found))
		for i, l := range found {
			names[i] = l.Name
		}
		d = d.with(Deny, ToolAmbiguous)
		d.Explanation += strings.Join(names, ", ")
		return d
	}
	d.Tool = found[0].Tool
	if reason := closed(d.Tool, c.Actor, t); reason != "" {
		return d.with(Deny, reason)
	}

	args := arguments{raw: c.Arguments}
	candidates := found[0].rules()
	for i, p := range candidates {
		if !p.matches(&c, d.Tool, &args) {
			continue
		}
		if len(d.PolicyIDs) == manyMatches {
			d.PolicyIDs = slices.Grow(d.PolicyIDs, len(candidates)-i)
		}
		d.PolicyIDs = append(d.PolicyIDs, p.ID)
		switch {
		case p.Type == TypeRateLimit:
			d.Limits = append(d.Limits, Limit{p.Policy, p.bucket(c.Actor, d.Tool)})
		case d.Deciding == nil, p.Type == TypeBlock && d.Deciding.Type != TypeBlock:
			d.Deciding = p.Policy
		}
	}
	return d.conclude()
}

// closed returns the reason why a tool is closed to an actor, or "".
func closed(tool *Tool, a Actor, t tier) Reason {
	switch {
	case tool.Status == Removed, tool.Builtin && !a.Run:
		return ToolNotFound
	case !tool.Builtin && !t.includes(tool):
		return DenyDefault
	case a.ReadOnly && tool.Risk != Read:
		return DenyReadOnly
	case tool.ApplicationDisabled:
		return DenyApplication
	case tool.ConnectionDisabled:
		return DenyConnection
	case tool.Status != Active:
		return DenyQuarantined
	}
	return ""
}

func (p *rule) matches(c *Call, tool *Tool, args *arguments) bool {
	if !p.selectsActor(&c.Actor) {
		return false
	}
	if p.Type == TypeTrustRule {
		trust := p.Config.TrustRule
		return trust.Pin == PinOf(c.Actor, tool, c.ArgumentsHash) && trust.State(tool.Revision, c.Now) == TrustActive
	}
	return p.accepts(args.meet(p.conditions))
}

func (p *rule) bucket(a Actor, t *Tool) string {
	bucket := []byte(p.ID)
	for _, key := range p.Config.RateLimit.KeyBy {
		var id string // a policy belongs to one company, so PerCompany adds nothing
		switch key {
		case PerProject:
			id = a.ProjectID
		case PerAgent:
			id = a.AgentID
		case PerApplication:
			id = t.ApplicationID
		case PerConnection:
			id = t.ConnectionID
		case PerTool:
			id = t.ID
		}
		bucket = strconv.AppendQuote(bucket, id)
	}
	return string(bucket)
}

func (d Decision) conclude() Decision {
	switch {
	case d.Deciding == nil && d.Tool.Builtin:
		return d.with(Allow, AllowBuiltin)
	case d.Deciding == nil && d.Tool.Risk == Read:
		return d.with(Allow, AllowProfile)
	case d.Deciding == nil:
		return d.with(RequireApproval, ApprovalByDefault)
	case d.Deciding.Type == TypeAllow:
		return d.with(Allow, AllowPolicy)
	case d.Deciding.Type == TypeTrustRule:
		return d.with(Allow, AllowTrustRule)
	case d.Deciding.Type == TypeRequireApproval:
		return d.with(RequireApproval, ApprovalByPolicy)
	}
	d.Limits = nil
	return d.with(Deny, DenyBlock)
}

// Exhausted returns the decision for a call that found no room in a limit.
func (d Decision) Exhausted(l Limit) Decision {
	d.Deciding, d.Limits = l.Policy, nil
	return d.with(RateLimited, DenyRateLimit)
}

func (d Decision) with(verdict Verdict, reason Reason) Decision {
	d.Verdict, d.Reason, d.Explanation = verdict, reason, explanations[reason]
	return d
}

package policy

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

var now = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// world is a company, and the plain model of what its callers may do. The model
// shares no code with Decide.
type world struct {
	tools    []Tool
	profiles []Profile
	policies []Policy
}

func fits(pattern string, t Tool) bool {
	full, _ := path.Match(pattern, t.Name)
	bare, _ := path.Match(pattern, t.ToolName)
	return full || bare
}

func (w world) profilesOf(a Actor) []Profile {
	for _, target := range [][2]string{{"issue", a.IssueID}, {"routine", a.RoutineID}, {"agent", a.AgentID}, {"project", a.ProjectID}, {"company", "acme"}} {
		var bound []Profile
		for _, p := range w.profiles {
			if slices.ContainsFunc(p.Bindings, func(b Binding) bool { return target == [2]string{string(b.TargetType), b.TargetID} }) {
				bound = append(bound, p)
			}
		}
		if bound != nil {
			return bound
		}
	}
	return nil
}

func (w world) inProfile(a Actor, t Tool) bool {
	for _, p := range w.profilesOf(a) {
		effects := map[Effect]bool{}
		for _, e := range p.Entries {
			has := map[SelectorType]string{"application": t.ApplicationID, "connection": t.ConnectionID, "catalog_entry": t.ID, "risk_level": string(t.Risk)}
			if has[e.SelectorType] == e.SelectorValue || e.SelectorType == "tool_name" && fits(e.SelectorValue, t) {
				effects[e.Effect] = true
			}
		}
		if p.Status == "active" && !effects["exclude"] && (effects["include"] || p.DefaultAction == "allow") {
			return true
		}
	}
	return false
}

func (w world) open(a Actor, t Tool) bool {
	reachable := t.Builtin && a.Run || !t.Builtin && w.inProfile(a, t)
	return reachable && t.Status == "active" && !t.ConnectionDisabled && !t.ApplicationDisabled && (!a.ReadOnly || t.Risk == "read")
}

func applies(p Policy, c Call, t Tool) bool {
	has := map[Key]string{
		"actorType": "agent", "agentId": c.Actor.AgentID, "projectId": c.Actor.ProjectID, "routineId": c.Actor.RoutineID, "issueId": c.Actor.IssueID,
		"applicationId": t.ApplicationID, "applicationKey": t.ApplicationKey, "connectionId": t.ConnectionID, "catalogEntryId": t.ID, "riskLevel": string(t.Risk),
	}
	for key, values := range p.Selectors {
		if !slices.ContainsFunc(values, func(v string) bool { return has[key] == v || key == "toolName" && fits(v, t) }) {
			return false
		}
	}
	if p.Conditions != nil && string(c.Arguments) != `{"to":`+string(p.Conditions.Arguments.FieldEquals["to"])+`}` {
		return false
	}
	if r := p.Config.TrustRule; r != nil {
		sameCall := r.AgentID == c.Actor.AgentID && r.ProjectID == c.Actor.ProjectID && r.RoutineID == c.Actor.RoutineID &&
			r.CatalogEntryID == t.ID && r.ArgumentsHash == c.ArgumentsHash
		live := r.Revision == t.Revision && r.RevokedAt.IsZero() && (r.ExpiresAt.IsZero() || r.ExpiresAt.After(c.Now))
		return p.Enabled && sameCall && live && r.Approvals >= r.ApprovalThreshold
	}
	return p.Enabled
}

// decide returns the verdict, the policies that matched and the rate limits to count.
func (w world) decide(c Call, t Tool) (verdict Verdict, matched, limits []string) {
	if !w.open(c.Actor, t) {
		return Deny, nil, nil
	}
	const none = 1 << 30
	first := map[Type]int{"allow": none, "block": none, "require_approval": none, "trust_rule": none, "rate_limit": none}
	for _, p := range w.policies {
		if applies(p, c, t) {
			matched, first[p.Type] = append(matched, p.ID), min(first[p.Type], p.Priority)
			if p.Type == "rate_limit" {
				limits = append(limits, p.ID)
			}
		}
	}
	ask := first["require_approval"]
	switch {
	case first["block"] != none:
		return Deny, matched, nil
	case first["allow"] < ask, first["trust_rule"] != none && first["trust_rule"] <= ask, ask == none && t.Risk == "read":
		return Allow, matched, limits
	}
	return RequireApproval, matched, limits
}

type dice struct{ *rand.Rand }

func pick[T any](d dice, options ...T) T { return options[d.IntN(len(options))] }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }

func (d dice) value(key Key, tools []Tool) string {
	t := pick(d, tools[1:]...)
	switch key {
	case ActorType:
		return "agent"
	case ApplicationID:
		return t.ApplicationID
	case ApplicationKey:
		return t.ApplicationKey
	case ConnectionID:
		return t.ConnectionID
	case CatalogEntryID:
		return t.ID
	case RiskLevel:
		return string(pick(d, Risks...))
	case ToolName:
		return pick(d, t.Name, t.ToolName, t.ConnectionID+"__*", "*_a", "*", "g*t*b")
	}
	return pick(d, "x", "y")
}

func (d dice) call(t Tool) Call {
	to := pick(d, `"a"`, `"b"`)
	return Call{
		Actor: Actor{ProjectID: pick(d, "x", ""), AgentID: pick(d, "x", "y"), RoutineID: pick(d, "y", ""), IssueID: pick(d, "x", "y", ""), Run: d.oneIn(2), ReadOnly: d.oneIn(6)},
		Tool:  t.Name, Arguments: json.RawMessage(`{"to":` + to + `}`), ArgumentsHash: to, Now: now,
	}
}

func (d dice) world() (w world) {
	w.tools = []Tool{{ID: "builtin", Name: "digest", ToolName: "digest", Risk: Read, Status: Active, Builtin: true}}
	for _, server := range []string{"one", "two"} {
		for _, name := range []string{"get_a", "get_b"} {
			w.tools = append(w.tools, Tool{
				ID: server + name, Name: server + "__" + name, ToolName: name, Risk: pick(d, Risks...), Revision: 1,
				Status:       pick(d, Active, Active, Active, Active, Active, Active, Quarantined, Removed),
				ConnectionID: server, ApplicationID: "app-" + server, ApplicationKey: "key-" + server, ConnectionDisabled: d.oneIn(20), ApplicationDisabled: d.oneIn(20),
			})
		}
	}
	for i := range 1 + d.IntN(4) {
		p := Profile{ID: fmt.Sprint("profile", i), DefaultAction: pick(d, DenyByDefault, AllowByDefault), Status: pick(d, Enabled, Enabled, Enabled, Disabled)}
		for range d.IntN(4) {
			kind := pick(d, SelectorTypes...)
			p.Entries = append(p.Entries, Entry{SelectorType: kind, SelectorValue: d.value(kind.Key(), w.tools), Effect: pick(d, Include, Include, Exclude)})
		}
		b := Binding{TargetType: ToCompany, TargetID: "acme", Priority: d.IntN(3)}
		if i > 0 && !d.oneIn(5) {
			b.TargetType, b.TargetID = pick(d, ToIssue, ToRoutine, ToAgent, ToProject), pick(d, "x", "y")
		}
		p.Bindings = []Binding{b}
		w.profiles = append(w.profiles, p)
	}
	for i := range d.IntN(12) {
		w.policies = append(w.policies, d.policy(fmt.Sprint("policy", i), w.tools))
	}
	return w
}

func (d dice) policy(id string, tools []Tool) Policy {
	p := Policy{
		ID: id, Priority: d.IntN(3), Enabled: !d.oneIn(8), Selectors: Selectors{},
		Type: pick(d, TypeAllow, TypeAllow, TypeBlock, TypeRequireApproval, TypeRequireApproval, TypeRateLimit, TypeTrustRule, TypeTrustRule, TypeTrustRule),
	}
	switch p.Type {
	case TypeTrustRule:
		t := pick(d, tools...)
		c := d.call(t)
		p.Config.TrustRule = &TrustRule{
			Pin:       Pin{c.Actor.AgentID, c.Actor.ProjectID, c.Actor.RoutineID, t.ID, pick(d, 1, 1, 1, 0), c.ArgumentsHash},
			Approvals: pick(d, 1, 2, 2, 3), ApprovalThreshold: 2,
			ExpiresAt: pick(d, time.Time{}, now.Add(time.Second), time.Time{}, now), RevokedAt: pick(d, time.Time{}, time.Time{}, time.Time{}, now),
		}
		return p
	case TypeRateLimit:
		p.Config.RateLimit = &RateLimit{Limit: 1, WindowSeconds: 1}
	}
	for range d.IntN(3) {
		key := pick(d, Keys...)
		p.Selectors[key] = append(p.Selectors[key], d.value(key, tools))
	}
	if d.oneIn(4) {
		p.Conditions = &Conditions{ArgumentConditions{FieldEquals: map[string]json.RawMessage{"to": json.RawMessage(`"a"`)}}}
	}
	return p
}

func TestDecisionsAgreeWithThePlainModel(t *testing.T) {
	seen := map[Reason]int{}
	for seed := range uint64(1500) {
		d := dice{rand.New(rand.NewPCG(seed, 1))}
		w := d.world()
		rules, err := Compile(w.tools, w.profiles, w.policies)
		require.NoError(t, err)
		for range 30 {
			tool := pick(d, w.tools...)
			c := d.call(tool)
			got := rules.Decide(c)
			seen[got.Reason]++
			var gotLimits []string
			for _, l := range got.Limits {
				gotLimits = append(gotLimits, l.Policy.ID)
			}
			verdict, matched, limits := w.decide(c, tool)
			require.Equal(t, verdict, got.Verdict, "seed %d: %+v", seed, c)
			require.ElementsMatch(t, matched, got.PolicyIDs, "seed %d", seed)
			require.ElementsMatch(t, limits, gotLimits, "seed %d", seed)
			require.NotEmpty(t, got.Explanation)

			visible, _ := rules.Visible(c.Actor)
			shown := slices.ContainsFunc(visible, func(v *Tool) bool { return v.ID == tool.ID })
			require.False(t, shown && !w.open(c.Actor, tool), "seed %d: a closed tool is shown", seed)
			require.False(t, !shown && verdict != Deny, "seed %d: a hidden tool can be called", seed)
		}
	}
	for reason := range explanations {
		if reason != ToolAmbiguous && reason != DenyRateLimit {
			require.Greater(t, seen[reason], 20, "too few cases end in %s", reason)
		}
	}
}

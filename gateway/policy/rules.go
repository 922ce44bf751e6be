package policy

import (
	"cmp"
	"fmt"
	"slices"
	"sync"
)

// Rules are one company's catalog, profiles and policies, arranged for quick
// decisions. They never change, and are safe for concurrent use.
type Rules struct {
	tools    []*listed
	byName   map[string]*listed
	byBare   map[string][]*listed
	tiers    map[target]tier
	policies []*rule
}

type listed struct {
	*Tool
	// rules returns the policies that select this tool, in order. Most tools
	// are never called, so it finds them when first asked.
	rules func() []*rule
}

type rule struct {
	*Policy
	agents, projects, routines, issues Values
	tools                              []toolSelector
	conditions                         []condition
}

// tieBreak orders policies of equal priority. A trust rule exists to answer a
// demand for approval; otherwise the more careful policy comes first.
var tieBreak = map[Type]int{TypeTrustRule: 1, TypeRequireApproval: 2, TypeAllow: 3}

// Compile keeps its arguments, which must not change afterwards. Policies come
// oldest first, with normalized selectors.
func Compile(tools []Tool, profiles []Profile, policies []Policy) (*Rules, error) {
	r := &Rules{byName: map[string]*listed{}, byBare: map[string][]*listed{}, tiers: tiersOf(profiles)}
	for i := range policies {
		p := &policies[i]
		if !p.Enabled {
			continue
		}
		conditions, err := p.Conditions.compile()
		if err != nil {
			return nil, fmt.Errorf("policy %s: %w", p.ID, err)
		}
		s := p.Selectors
		r.policies = append(r.policies, &rule{p, s[AgentID], s[ProjectID], s[RoutineID], s[IssueID], s.ofTools(), conditions})
	}
	slices.SortStableFunc(r.policies, func(a, b *rule) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), cmp.Compare(tieBreak[a.Type], tieBreak[b.Type]))
	})
	for i := range tools {
		tool := &tools[i]
		l := &listed{tool, sync.OnceValue(func() (selected []*rule) {
			for _, p := range r.policies {
				if p.selectsTool(tool) {
					selected = append(selected, p)
				}
			}
			return selected
		})}
		r.tools = append(r.tools, l)
		r.byName[tool.Name] = l
		r.byBare[tool.ToolName] = append(r.byBare[tool.ToolName], l)
	}
	return r, nil
}

// resolve returns the tools that name could mean. A bare name passes over tools
// that are gone or outside the actor's profiles, but not over quarantined ones:
// a quarantine must not send a call to another server's tool of the same name.
func (r *Rules) resolve(name string, a Actor, t tier) []*listed {
	if l := r.byName[name]; l != nil && (!l.Builtin || a.Run) {
		return []*listed{l}
	}
	all := slices.DeleteFunc(slices.Clone(r.byBare[name]), func(l *listed) bool { return l.Builtin })
	if len(all) < 2 {
		return all
	}
	fitting := slices.DeleteFunc(slices.Clone(all), func(l *listed) bool { return l.Status == Removed || !t.includes(l.Tool) })
	if len(fitting) == 0 {
		return all[:1]
	}
	return fitting
}

// Visible returns the tools that an actor is shown, in the catalog's order, and
// the profiles that chose them. A tool that is blocked whatever its arguments
// is left out.
func (r *Rules) Visible(a Actor) (tools []*Tool, profileIDs []string) {
	t := r.tierOf(a)
	blocks := func(p *rule) bool { return p.Type == TypeBlock && len(p.conditions) == 0 && p.selectsActor(&a) }
	for _, l := range r.tools {
		if closed(l.Tool, a, t) == "" && !slices.ContainsFunc(l.rules(), blocks) {
			tools = append(tools, l.Tool)
		}
	}
	return tools, t.ids
}

// accepts lets doubt match the policies that restrict, and not those that allow.
func (p *rule) accepts(t truth) bool {
	return t == yes || t == doubt && p.Type != TypeAllow && p.Type != TypeTrustRule
}

func (p *rule) selectsTool(t *Tool) bool {
	for _, s := range p.tools {
		if !slices.ContainsFunc(s.values, func(value string) bool { return p.accepts(s.key.selects(t, value)) }) {
			return false
		}
	}
	return true
}

func (p *rule) selectsActor(a *Actor) bool {
	return p.agents.admit(a.AgentID) && p.projects.admit(a.ProjectID) && p.routines.admit(a.RoutineID) && p.issues.admit(a.IssueID)
}

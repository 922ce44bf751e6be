package policy

import (
	"cmp"
	"slices"
	"strings"
)

// Profile is a named filter on the catalog. It applies to those it is bound to.
type Profile struct {
	ID            string        `json:"id"`
	CompanyID     string        `json:"companyId"`
	Key           string        `json:"profileKey"`
	Name          string        `json:"name"`
	Description   string        `json:"description,omitempty"`
	DefaultAction DefaultAction `json:"defaultAction" enum:"deny,allow"`
	Status        State         `json:"status" enum:"active,disabled"`
	Entries       []Entry       `json:"entries"`
	Bindings      []Binding     `json:"bindings"`
}

// State says whether an operator has switched something on.
type State string

// The states.
const (
	Enabled  State = "active"
	Disabled State = "disabled"
)

// DefaultAction is what a profile does with a tool that none of its entries names.
type DefaultAction string

// The default actions.
const (
	DenyByDefault  DefaultAction = "deny"
	AllowByDefault DefaultAction = "allow"
)

// Entry includes or excludes the tools that it selects.
type Entry struct {
	ID            string       `json:"id"`
	SelectorType  SelectorType `json:"selectorType"`
	SelectorValue string       `json:"selectorValue"`
	Effect        Effect       `json:"effect" enum:"include,exclude"`
}

// SelectorType is the property by which an entry selects tools.
type SelectorType string

// The selector types.
const (
	ByApplication  SelectorType = "application"
	ByConnection   SelectorType = "connection"
	ByCatalogEntry SelectorType = "catalog_entry"
	ByToolName     SelectorType = "tool_name"
	ByRiskLevel    SelectorType = "risk_level"
)

// SelectorTypes lists every selector type.
var SelectorTypes = []SelectorType{ByApplication, ByConnection, ByCatalogEntry, ByToolName, ByRiskLevel}

// Key returns the policy selector that means the same.
func (s SelectorType) Key() Key {
	switch s {
	case ByApplication:
		return ApplicationID
	case ByConnection:
		return ConnectionID
	case ByCatalogEntry:
		return CatalogEntryID
	case ByToolName:
		return ToolName
	case ByRiskLevel:
		return RiskLevel
	}
	return ""
}

// Effect is what an entry does.
type Effect string

// The effects.
const (
	Include Effect = "include"
	Exclude Effect = "exclude"
)

// Binding attaches a profile to a target. Priority only orders the profiles of
// one target, lowest first.
type Binding struct {
	ProfileID  string     `json:"profileId"`
	TargetType TargetType `json:"targetType"`
	TargetID   string     `json:"targetId"`
	Priority   int        `json:"priority"`
}

// TargetType is a kind of thing that a profile can be bound to.
type TargetType string

// The target types.
const (
	ToIssue   TargetType = "issue"
	ToRoutine TargetType = "routine"
	ToAgent   TargetType = "agent"
	ToProject TargetType = "project"
	ToCompany TargetType = "company"
)

// TargetTypes lists the target types, narrowest first.
var TargetTypes = []TargetType{ToIssue, ToRoutine, ToAgent, ToProject, ToCompany}

// filter is a profile with its entries by their value. Patterns are under "*".
type filter struct {
	*Profile
	byValue map[string][]Entry
}

func filterOf(p *Profile) filter {
	f := filter{p, map[string][]Entry{}}
	for _, e := range p.Entries {
		value := e.SelectorValue
		if strings.Contains(value, "*") {
			value = "*"
		}
		f.byValue[value] = append(f.byValue[value], e)
	}
	return f
}

// includes lets an exclusion beat both an inclusion and the default.
func (f filter) includes(t *Tool) bool {
	included := f.DefaultAction == AllowByDefault
	for _, value := range [...]string{"*", t.ID, t.Name, t.ToolName, t.ConnectionID, t.ApplicationID, string(t.Risk)} {
		for _, e := range f.byValue[value] {
			selected := e.SelectorType.Key().selects(t, e.SelectorValue)
			if selected != no && e.Effect != Include {
				return false
			}
			included = included || selected == yes
		}
	}
	return included && f.Status == Enabled
}

type target struct {
	kind TargetType
	id   string
}

// tier is the profiles that are bound to one target.
type tier struct {
	profiles []filter
	ids      []string
}

func (t tier) includes(tool *Tool) bool {
	return slices.ContainsFunc(t.profiles, func(f filter) bool { return f.includes(tool) })
}

func tiersOf(profiles []Profile) map[target]tier {
	type bound struct {
		Binding
		profile filter
	}
	var all []bound
	for i := range profiles {
		f := filterOf(&profiles[i])
		for _, b := range f.Bindings {
			all = append(all, bound{b, f})
		}
	}
	slices.SortStableFunc(all, func(a, b bound) int { return cmp.Compare(a.Priority, b.Priority) })
	tiers := map[target]tier{}
	for _, b := range all {
		key := target{b.TargetType, b.TargetID}
		if b.TargetType == ToCompany {
			key.id = ""
		}
		t := tiers[key]
		tiers[key] = tier{append(t.profiles, b.profile), append(t.ids, b.profile.ID)}
	}
	return tiers
}

// tierOf returns the narrowest tier with a binding. A disabled profile holds
// its tier, so that switching it off does not hand the actor a wider one.
func (r *Rules) tierOf(a Actor) tier {
	for _, key := range [...]target{{ToIssue, a.IssueID}, {ToRoutine, a.RoutineID}, {ToAgent, a.AgentID}, {ToProject, a.ProjectID}} {
		if t, ok := r.tiers[key]; ok {
			return t
		}
	}
	return r.tiers[target{kind: ToCompany}]
}

// Package policy decides whether a tool call may run. It does no I/O: Compile
// takes a company's catalog, profiles and policies, and Decide answers from them.
package policy

import (
	"fmt"
	"slices"
	"strings"
)

// Status says whether a catalog entry may be called.
type Status string

// The statuses of a catalog entry.
const (
	Active      Status = "active"
	Quarantined Status = "quarantined" // until an operator releases it
	Removed     Status = "removed"     // its server no longer lists it
)

// Tool is what a decision needs to know of a catalog entry.
type Tool struct {
	ID       string
	Name     string // as agents see it
	ToolName string // as its server knows it
	Risk     Risk
	Status   Status
	// Revision rises whenever the tool may have become another one, which ends
	// the approvals and trust rules given for it.
	Revision int

	ConnectionID, ApplicationID, ApplicationKey string
	ConnectionDisabled, ApplicationDisabled     bool

	// Builtin marks Sallyport's own tools, which runs get without a profile.
	Builtin bool
}

// NameSeparator joins a connection's prefix to a tool's own name.
const NameSeparator = "__"

// named says whether either of the tool's names fits pattern. A server could
// call a tool "files__read" to pass for another server's, so that is in doubt.
func (t *Tool) named(pattern string) truth {
	switch {
	case glob(pattern, t.Name):
		return yes
	case !glob(pattern, t.ToolName):
		return no
	case strings.Contains(t.ToolName, NameSeparator):
		return doubt
	}
	return yes
}

// glob matches name against a pattern in which * stands for any characters.
// Unlike in path.Match, those include a slash, which tool names may hold.
func glob(pattern, name string) bool {
	prefix, pattern, wild := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, prefix)
	if !wild || !ok {
		return ok && name == ""
	}
	for {
		part, rest, more := strings.Cut(pattern, "*")
		if !more {
			return strings.HasSuffix(name, part)
		}
		if _, name, ok = strings.Cut(name, part); !ok {
			return false
		}
		pattern = rest
	}
}

// Actor is who makes a call, within one company.
type Actor struct {
	ProjectID, AgentID, RoutineID, IssueID string

	Run      bool // it holds a run's token, and so gets the built-in tools
	ReadOnly bool // it gets read tools only, whatever the profiles say
}

// OneOf returns an error that names the right values unless value is among them.
func OneOf[T ~string](field string, value T, allowed ...T) error {
	if slices.Contains(allowed, value) {
		return nil
	}
	names := make([]string, len(allowed))
	for i, name := range allowed {
		names[i] = string(name)
	}
	return fmt.Errorf("%s is %.60q: want one of %s", field, value, strings.Join(names, ", "))
}

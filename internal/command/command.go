// Package command finds what a comment asks of Sallyport. A command fires only
// from the author's own visible prose, and doubt resolves toward less power.
package command

import (
	"maps"
	"slices"
	"strings"

	"sallyport/internal/markdown"
	"sallyport/trust"
)

// Request is a command that fired, with the role that it starts.
type Request struct {
	Name string
	Role trust.Role
}

// byPower lists the roles that a command can start, the weakest first.
var byPower = []trust.Role{trust.Reviewer, trust.Implementer, trust.Delivery}

// Shaped reports whether a command could fire from the text under any
// configuration. It is true whenever Find or FindControl finds one, and does
// not parse a text that has no word beginning with "@" or "/".
func Shaped(text string) bool {
	_, words := scan(text)
	return slices.ContainsFunc(words, word.leads)
}

// Find returns the least powerful command that the text fires. The keys of
// commands are "/name" or "@name", in lower case.
//
// If the text fires any, and names a reviewer's command anywhere, even in code
// or a quotation, the request is that reviewer's.
func Find(text string, commands map[string]trust.Role) (Request, bool) {
	var fired []Request
	mentionedOn := -1
	_, words := scan(text)
	for _, w := range words {
		role := commands[w.name]
		if !slices.Contains(byPower, role) || !w.leads() && w.line != mentionedOn {
			continue
		}
		if w.mention() {
			mentionedOn = w.line
		}
		fired = append(fired, Request{w.name, role})
	}
	if len(fired) == 0 {
		return Request{}, false
	}
	plain := strings.ToLower(strings.Map(visibleRune, text))
	for _, name := range slices.Sorted(maps.Keys(commands)) {
		if commands[name] == trust.Reviewer && names(plain, name) {
			fired = append(fired, Request{name, trust.Reviewer})
		}
	}
	return slices.MinFunc(fired, func(a, b Request) int {
		return slices.Index(byPower, a.Role) - slices.Index(byPower, b.Role)
	}), true
}

// names reports whether the name is in the text, other than as the start of a
// longer one.
func names(text, name string) bool {
	for {
		_, rest, found := strings.Cut(text, name)
		if !found {
			return false
		}
		if after := strings.TrimLeft(rest, "-_"); after == "" || !alphanumeric(after[0]) {
			return true
		}
		text = rest
	}
}

func visibleRune(r rune) rune {
	if markdown.Invisible(r) {
		return -1
	}
	return r
}

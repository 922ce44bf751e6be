// Package command finds what a comment asks of Sallyport.
package command

import (
	"regexp"
	"slices"
	"strings"

	"github.com/yuin/goldmark/ast"

	"sallyport/internal/markdown"
	"sallyport/trust"
)

// Request is a command that fired, with the role that it starts.
type Request struct {
	Name string
	Role trust.Role
}

var word = regexp.MustCompile(`(?m)(?:^|\s)([@/][\w-]+)`)

func fired(text string) (names []string, end int) {
	doc, err := markdown.Parse(text)
	if err != nil {
		return nil, 0
	}
	for n := doc.Root.FirstChild(); n != nil; n = n.NextSibling() {
		if n.Kind() == ast.KindParagraph {
			for _, m := range word.FindAllSubmatch(n.Lines().Value(doc.Source), -1) {
				names = append(names, strings.ToLower(string(m[1])))
			}
		}
	}
	return names, strings.Index(text, "/sallyport") + len("/sallyport")
}

// Shaped reports whether any command could fire from the text.
func Shaped(text string) bool {
	names, _ := fired(text)
	return len(names) > 0
}

// Find returns the least powerful command that the text fires.
func Find(text string, commands map[string]trust.Role) (Request, bool) {
	names, _ := fired(text)
	for _, role := range []trust.Role{trust.Reviewer, trust.Implementer, trust.Delivery} {
		for _, name := range names {
			if commands[name] == role {
				return Request{name, role}, true
			}
		}
	}
	return Request{}, false
}

// FindControl returns the first "/sallyport" line of the text.
func FindControl(text string) (Control, bool) {
	names, end := fired(text)
	if !slices.Contains(names, "/sallyport") {
		return Control{}, false
	}
	line, _, _ := strings.Cut(text[end:], "\n")
	words := strings.Fields(line)
	if len(words) == 0 {
		return Control{}, true
	}
	_, rest, _ := strings.Cut(text[end:], words[0])
	return Control{Verb(strings.ToLower(words[0])), words[1:], strings.TrimSpace(rest)}, true
}

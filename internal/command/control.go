package command

import (
	"strings"
	"unicode"

	"sallyport/internal/markdown"
)

// Verb is the word after "/sallyport", in lower case.
type Verb string

// The verbs that Sallyport knows.
const (
	Cancel  Verb = "cancel"
	Retry   Verb = "retry"
	Waive   Verb = "waive"
	Approve Verb = "approve"
	Deny    Verb = "deny"
	Vouch   Verb = "vouch"
	Adopt   Verb = "adopt"
	Pause   Verb = "pause"
	Resume  Verb = "resume"
)

// Control is an instruction to Sallyport itself: "/sallyport VERB …".
type Control struct {
	Verb Verb     // empty if missing
	Args []string // the visible words on the rest of the line
	Rest string   // all that follows the verb, trimmed but not cleaned
}

// FindControl returns the first instruction in the text. It must start a line:
// "@colleague /sallyport approve 7" tells someone what to type.
func FindControl(text string) (Control, bool) {
	layout, words := scan(text)
	for _, w := range words {
		if w.name == "/sallyport" && w.first {
			return readControl(layout, w.end), true
		}
	}
	return Control{}, false
}

func readControl(l markdown.Layout, i int) Control {
	var verb strings.Builder
	for {
		_, r, next := see(l, i)
		if r == '\n' || r == '\r' || verb.Len() > 0 && (unicode.IsSpace(r) || punctuation(r)) {
			break
		}
		if !unicode.IsSpace(r) && !punctuation(r) {
			verb.WriteRune(unicode.ToLower(r))
		}
		i = next
	}
	// A colon or full stop after the verb, and the end of emphasis around it,
	// are no part of what follows.
	if _, r, next := see(l, i); punctuation(r) {
		i = next
	}
	for i < len(l.Text) && strings.IndexByte("*_", l.Text[i]) >= 0 && !l.Marks[i].Has(markdown.Shown) {
		i++
	}
	end := i
	for end < len(l.Text) && (l.Marks[end].Has(markdown.Hidden) || l.Text[end] != '\n' && l.Text[end] != '\r') {
		end++
	}
	args := strings.Fields(strings.Map(visibleRune, l.Visible(i, end)))
	return Control{Verb(verb.String()), args, strings.TrimSpace(l.Text[i:])}
}

// punctuation reports whether the character ends a clause. A question mark
// does not: "/sallyport approve?" approves nothing.
func punctuation(r rune) bool {
	return unicode.Is(unicode.Terminal_Punctuation, r) && !strings.ContainsRune("?？؟", r)
}

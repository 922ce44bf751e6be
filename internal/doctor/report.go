package doctor

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"sallyport/internal/gh"
)

// State is the outcome of a check. The zero value is not a pass.
type State uint8

// The states.
const (
	Unknown State = iota // the check could not be made
	Fine
	Warning // it works, but probably not as the operator wants
	Failed
)

func (s State) String() string {
	return [...]string{Unknown: "UNKNOWN", Fine: "ok", Warning: "warning", Failed: "FAILED"}[s]
}

// Finding is one thing that a check saw. All but a Fine one say what to do.
type Finding struct {
	State       State
	Detail, Fix string
}

func fine(detail string) Finding         { return Finding{Fine, detail, ""} }
func warning(detail, fix string) Finding { return Finding{Warning, detail, fix} }
func failed(detail, fix string) Finding  { return Finding{Failed, detail, fix} }
func unknown(detail, fix string) Finding { return Finding{Unknown, "could not tell " + detail, fix} }

// unanswered is the finding for a question that GitHub did not answer.
func unanswered(question string, err error) Finding {
	fix := "Check that this machine can reach GitHub, and run doctor again."
	if gh.Permanent(err) {
		fix = "Put right any failure above, such as a missing permission, and run doctor again."
	}
	return unknown(fmt.Sprintf("%s (%s)", question, gh.Reason(err)), fix)
}

// orFine returns the problems, or a Fine finding if there are none.
func orFine(problems []Finding, detail string) []Finding {
	if len(problems) == 0 {
		return []Finding{fine(detail)}
	}
	return problems
}

// Check is a subject with what was found about it.
type Check struct {
	Name     string
	Findings []Finding
}

// String lays the check out for a terminal.
func (c Check) String() string {
	var text strings.Builder
	for _, f := range c.Findings {
		fmt.Fprintf(&text, "%-8s %s: %s\n", f.State, c.Name, printable(f.Detail))
		if f.Fix != "" {
			fmt.Fprintf(&text, "%-8s %s\n", "", printable(f.Fix))
		}
	}
	return text.String()
}

// printable keeps a repository's text from acting on the terminal, or starting a line.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return ' '
	}, text)
}

// Report is every check that was made.
type Report []Check

// Count returns the number of findings in a state.
func (r Report) Count(state State) (n int) {
	for _, check := range r {
		for _, f := range check.Findings {
			if f.State == state {
				n++
			}
		}
	}
	return n
}

// Summary is the report's last line.
func (r Report) Summary() string {
	return fmt.Sprintf("%d failed, %d unknown, %d with a warning, %d ok", r.Count(Failed), r.Count(Unknown), r.Count(Warning), r.Count(Fine))
}

// without returns the items that are not among others.
func without(items, others []string) []string {
	return slices.DeleteFunc(slices.Clone(items), func(item string) bool { return slices.Contains(others, item) })
}

func list(items []string) string { return strings.Join(items, ", ") }

// Package status is the only code that can post a commit status.
//
// A verdict is stored first, in the transaction that reaches it. Publish then
// makes GitHub agree with what is stored, and can be repeated at will.
package status

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
)

// Context is the name of one of our statuses.
type Context string

// Our contexts.
const (
	Trust    Context = "sallyport/trust"
	Review   Context = "sallyport/review"
	Delivery Context = "sallyport/delivery"
)

// Ours returns the context that GitHub, which ignores case, takes name for.
func Ours(name string) (Context, bool) {
	for _, c := range []Context{Trust, Review, Delivery} {
		if strings.EqualFold(name, string(c)) {
			return c, true
		}
	}
	return "", false
}

// State is a status's colour.
type State string

// GitHub's states.
const (
	Failure State = "failure"
	Error   State = "error"
	Pending State = "pending"
	Success State = "success"
)

// Key names one status of one commit.
type Key struct {
	Repository int64   `json:"repository"`
	SHA        string  `json:"sha"`
	Context    Context `json:"context"`
}

// Verdict is what one pull request has earned on one commit.
type Verdict struct {
	Number      int
	State       State
	Description string
	URL         string
	RunID       string // the run that it came from, if one did
}

// worst returns the verdict that a commit shows. A commit can be the head of
// several pull requests, and one's pass must not clear another's failure.
func worst(verdicts []Verdict) Verdict {
	rank := func(v Verdict) int { return slices.Index([]State{Failure, Error, Pending, Success}, v.State) }
	return slices.MinFunc(verdicts, func(a, b Verdict) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Number, b.Number))
	})
}

// fingerprint is what has to differ for a status to count as changed.
func fingerprint(state State, description string) string { return string(state) + " " + description }

const maxDescription = 140

// fit makes a description acceptable to GitHub: one line of at most 140
// characters, none of them longer than three bytes.
func fit(description string) string {
	letters := []rune(strings.Join(strings.FieldsFunc(description, func(r rune) bool {
		return r > 0xFFFF || unicode.IsSpace(r) || !unicode.IsGraphic(r)
	}), " "))
	if len(letters) > maxDescription {
		letters = append(letters[:maxDescription-1], '…')
	}
	return string(letters)
}

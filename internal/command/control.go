package command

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

// Known reports whether the verb is one of Sallyport's.
func (v Verb) Known() bool {
	switch v {
	case Cancel, Retry, Waive, Approve, Deny, Vouch, Adopt, Pause, Resume:
		return true
	}
	return false
}

// Control is an instruction to Sallyport itself: "/sallyport VERB …".
type Control struct {
	Verb Verb     // empty if missing
	Args []string // the visible words on the rest of the line
	Rest string   // all that follows the verb, trimmed but not cleaned
}

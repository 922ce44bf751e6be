package thread

import (
	"context"

	"sallyport/digest"
	"sallyport/internal/access"
	"sallyport/internal/repos"
	"sallyport/trust"
)

// WithholdEdited withholds a trusted title and body if someone untrusted was the
// last to edit either. It returns a *digest.UnknownError if that cannot be told.
func WithholdEdited(ctx context.Context, checker *access.Checker, editors repos.Editors, opening *digest.Opening) error {
	return WithholdUntrusted(ctx, checker, opening, editors[repos.Title], editors[repos.Body])
}

// WithholdUntrusted is WithholdEdited for any who had a hand in the text. It skips a nil one.
func WithholdUntrusted(ctx context.Context, checker *access.Checker, opening *digest.Opening, hands ...*trust.Account) error {
	for _, who := range hands {
		if who == nil || opening.Standing != digest.Trusted {
			continue
		}
		switch decision := checker.Check(ctx, *who); decision.Access {
		case trust.Granted:
		case trust.Denied:
			opening.Standing = digest.Withheld
		default:
			return &digest.UnknownError{Login: who.Login, Reason: decision.Reason}
		}
	}
	return nil
}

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
	for _, part := range []repos.Part{repos.Title, repos.Body} {
		editor := editors[part]
		if editor == nil || opening.Standing != digest.Trusted {
			continue
		}
		switch decision := checker.Check(ctx, *editor); decision.Access {
		case trust.Granted:
		case trust.Denied:
			opening.Standing = digest.Withheld
		default:
			return &digest.UnknownError{Login: editor.Login, Reason: decision.Reason}
		}
	}
	return nil
}

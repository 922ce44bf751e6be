package repos

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"sallyport/internal/store"
	"sallyport/trust"
)

// Vouch is a writer's word for one state of an outsider's pull request.
type Vouch struct {
	By   trust.Account `json:"by"`
	SHA  string        `json:"sha"`
	Text string        `json:"text"` // the TextHash of the title and body
	At   time.Time     `json:"at"`   // by GitHub's clock
}

// TextHash identifies a title and a body without keeping them.
func TextHash(title, body string) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%d:%s%s", len(title), title, body)))
}

// Covers reports whether the pull request is exactly as it was vouched for.
func (v *Vouch) Covers(sha, title, body string) bool {
	return v != nil && v.SHA == sha && v.Text == TextHash(title, body)
}

// VouchOn returns the vouch that stands on a pull request, or nil.
func VouchOn(ctx context.Context, q store.Querier, repository int64, number int) (*Vouch, error) {
	vouch, err := store.One(ctx, q, func(v **Vouch) []any { return []any{store.JSON(v)} },
		`SELECT document FROM vouches WHERE repository_id = $1 AND number = $2`, repository, number)
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return vouch, err
}

// SaveVouch replaces a pull request's vouch.
func SaveVouch(ctx context.Context, tx *store.Tx, repository int64, number int, v Vouch) error {
	_, err := tx.ExecContext(ctx, `
		INSERT INTO vouches (repository_id, number, document) VALUES ($1, $2, $3)
		ON CONFLICT (repository_id, number) DO UPDATE SET document = $3`, repository, number, store.JSON(&v))
	return err
}

// EndVouch removes a pull request's vouch.
func EndVouch(ctx context.Context, tx *store.Tx, repository int64, number int) error {
	_, err := tx.ExecContext(ctx, `DELETE FROM vouches WHERE repository_id = $1 AND number = $2`, repository, number)
	return err
}

package runs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rs/zerolog"

	"sallyport/internal/gh"
	"sallyport/internal/secret"
	"sallyport/internal/store"
)

// Tokens issues runs' GitHub tokens, and keeps them sealed until they are revoked.
type Tokens struct {
	DB    *store.DB
	Agent *gh.App // nil if there is no agent App
	Box   *secret.Box
}

// Mint returns a read token for the run's repository. It is empty if the agent
// App is not set up or not installed there. The caller must Keep or Discard it.
func (t Tokens) Mint(ctx context.Context, r *Run) (gh.Token, error) {
	if t.Agent == nil {
		return gh.Token{}, nil
	}
	token, err := t.Agent.Mint(ctx, r.Repository.Repo, Permissions())
	if errors.Is(err, gh.ErrNotFound) {
		return gh.Token{}, nil
	}
	return token, err
}

// Keep stores a token for RevokeAll.
func (t Tokens) Keep(ctx context.Context, tx *store.Tx, id string, token gh.Token) error {
	if token.Value == "" {
		return nil
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO run_tokens (run_id, expires_at, sealed) VALUES ($1, $2, $3)`,
		id, store.At(token.ExpiresAt), t.Box.Seal([]byte(token.Value.Reveal()), id))
	return err
}

// Count returns how many tokens a run holds.
func (t Tokens) Count(ctx context.Context, id string) (int, error) {
	return store.One(ctx, t.DB, store.Value[int], `SELECT count(*) FROM run_tokens WHERE run_id = $1 AND expires_at > $2`, id, store.Now())
}

// Discard revokes a token that never left the service.
func (t Tokens) Discard(ctx context.Context, token gh.Token) {
	if token.Value == "" {
		return
	}
	if err := t.Agent.Revoke(context.WithoutCancel(ctx), token.Value); err != nil {
		zerolog.Ctx(ctx).Warn().Err(err).Msg("could not revoke an unused token; it expires within the hour")
	}
}

// RevokeAll ends every token of a run.
func (t Tokens) RevokeAll(ctx context.Context, id string) error {
	type kept struct {
		id      int64
		expires store.Time
		sealed  []byte
	}
	tokens, err := store.All(ctx, t.DB, func(k *kept) []any { return []any{&k.id, &k.expires, &k.sealed} },
		`SELECT id, expires_at, sealed FROM run_tokens WHERE run_id = $1`, id)
	if err != nil {
		return err
	}
	for _, k := range tokens {
		if t.Agent != nil && k.expires.After(time.Now()) {
			token, err := t.Box.Open(k.sealed, id)
			if err == nil {
				err = t.Agent.Revoke(ctx, secret.Value(token))
			}
			if err != nil {
				return fmt.Errorf("revoking a token of run %s: %w", id, err)
			}
		}
		if err := t.DB.Exec(ctx, `DELETE FROM run_tokens WHERE id = $1`, k.id); err != nil {
			return err
		}
	}
	return nil
}

package console

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/rs/zerolog"

	"sallyport/internal/audit"
	"sallyport/internal/store"
)

const (
	maxVerifiedOnView = 2000
	verifyInterval    = 24 * time.Hour
)

// chain is what is known of the audit chain.
type chain struct {
	Head      audit.Head // the last that held; each check must find it again
	CheckedAt store.Time // zero if it never was
	Problem   string
	Newer     int64 // records added since
}

func (c *Console) storedChain(ctx context.Context) (chain, error) {
	return store.One(ctx, c.db, func(s *chain) []any { return []any{&s.Head.Seq, &s.Head.Hash, &s.CheckedAt, &s.Problem} },
		`SELECT seq, hash, checked_at, problem FROM console_chain`)
}

// chainState verifies a short log there and then. Of a long one it tells what
// the latest check found.
func (c *Console) chainState(ctx context.Context) (chain, error) {
	state, err := c.storedChain(ctx)
	if err != nil {
		return state, err
	}
	head, err := audit.ReadHead(ctx, c.db)
	if err != nil {
		return state, err
	}
	if head.Seq <= maxVerifiedOnView {
		return c.check(ctx, state)
	}
	if state.Newer = head.Seq - state.Head.Seq; state.Newer < 0 {
		state.Problem = "the log is shorter than when it was last verified"
	}
	return state, nil
}

func (c *Console) check(ctx context.Context, last chain) (chain, error) {
	head, err := audit.Verify(ctx, c.db, last.Head)
	if broken, ok := errors.AsType[*audit.BrokenError](err); ok {
		return chain{Head: last.Head, CheckedAt: store.Now(), Problem: broken.Error()}, nil
	}
	return chain{Head: head, CheckedAt: store.Now()}, err
}

var errVerifying = &problem{http.StatusConflict, "The chain is being verified", "A check is under way already. The audit log will show its result."}

// verify checks the whole chain unless that was done within maxAge, and stores the result.
func (c *Console) verify(ctx context.Context, maxAge time.Duration) error {
	if !c.verifying.TryLock() {
		return errVerifying
	}
	defer c.verifying.Unlock()
	state, err := c.storedChain(ctx)
	if err != nil || time.Since(state.CheckedAt.Time).Abs() < maxAge {
		return err
	}
	if state, err = c.check(ctx, state); err != nil {
		return err
	}
	if state.Problem != "" {
		zerolog.Ctx(ctx).Error().Str("problem", state.Problem).Msg("the audit chain is broken")
	}
	return c.db.Exec(ctx, `UPDATE console_chain SET seq = $1, hash = $2, checked_at = $3, problem = $4`,
		state.Head.Seq, state.Head.Hash, state.CheckedAt, state.Problem)
}

func (c *Console) verifyIfDue(ctx context.Context) error {
	if err := c.verify(ctx, verifyInterval); !errors.Is(err, errVerifying) {
		return err
	}
	return nil
}

func verifyNow(v *visit) error {
	if err := v.verify(v.ctx, 0); err != nil {
		return err
	}
	return v.done("/audit", verified)
}

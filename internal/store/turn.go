package store

import "context"

// gate admits one holder at a time, in order of arrival.
type gate chan struct{}

func newGate() gate { return make(gate, 1) }

func (g gate) enter(ctx context.Context) error {
	select {
	case g <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (g gate) leave() { <-g }

type backgroundKey struct{}

// Background marks a context as one of many for which nobody is waiting. Such
// writes line up among themselves first, so that a webhook or an agent is never
// behind more than one of them, and they are never starved.
func Background(ctx context.Context) context.Context {
	return context.WithValue(ctx, backgroundKey{}, true)
}

// takeTurn returns once the caller is this process's only writer.
func (db *DB) takeTurn(ctx context.Context) (done func(), err error) {
	if ctx.Value(backgroundKey{}) == nil {
		return db.turn.leave, db.turn.enter(ctx)
	}
	if err := db.background.enter(ctx); err != nil {
		return nil, err
	}
	if err := db.turn.enter(ctx); err != nil {
		db.background.leave()
		return nil, err
	}
	return func() { db.turn.leave(); db.background.leave() }, nil
}

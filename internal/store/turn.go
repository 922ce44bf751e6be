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

// Background marks a context as one for which nobody is waiting. Such writes and
// all others stand in two lines that take turns, so a backlog of jobs cannot
// delay a webhook, nor a crowd of callers starve the jobs.
func Background(ctx context.Context) context.Context {
	return context.WithValue(ctx, backgroundKey{}, true)
}

// takeTurn returns once the caller is this process's only writer.
func (db *DB) takeTurn(ctx context.Context) (done func(), err error) {
	line := db.foreground
	if ctx.Value(backgroundKey{}) != nil {
		line = db.background
	}
	if err := line.enter(ctx); err != nil {
		return nil, err
	}
	if err := db.turn.enter(ctx); err != nil {
		line.leave()
		return nil, err
	}
	return func() { db.turn.leave(); line.leave() }, nil
}

package store

import (
	"context"
	"errors"
)

// Mark names a moment that is kept across restarts.
type Mark string

// Mark returns the moment, or the zero Time if it was never set.
func (db *DB) Mark(ctx context.Context, name Mark) (Time, error) {
	at, err := One(ctx, db, Value[Time], `SELECT at FROM marks WHERE name = $1`, string(name))
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return at, err
}

// SetMark keeps a moment.
func (db *DB) SetMark(ctx context.Context, name Mark, at Time) error {
	return db.Exec(ctx, `INSERT INTO marks (name, at) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET at = $2`, string(name), at)
}

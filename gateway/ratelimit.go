package gateway

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sallyport/gateway/policy"
	"sallyport/internal/store"
)

// room is what a call's rate limits have left. Windows slide: a limit of N has
// room if the Nth latest call in its bucket has aged out.
type room struct {
	limits []policy.Limit
	latest []int64 // the number of each bucket's latest call

	full   *policy.Limit // the limit that frees last; nil if all have room
	freeAt time.Time
}

func findRoom(ctx context.Context, q store.Querier, limits []policy.Limit, now time.Time) (room, error) {
	type bucket struct {
		latest int64
		freeAt store.Time
	}
	r := room{limits: limits, freeAt: now}
	for i, l := range limits {
		b, err := store.One(ctx, q, func(b *bucket) []any { return []any{&b.latest, &b.freeAt} }, `
			SELECT h.n, (SELECT expires_at FROM gateway_rate_hits WHERE bucket = h.bucket AND n = h.n - $2 + 1)
			FROM gateway_rate_hits h WHERE h.bucket = $1 ORDER BY h.n DESC LIMIT 1`, keyOf(l.Bucket), l.Policy.Config.RateLimit.Limit)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return r, fmt.Errorf("reading a rate limit: %w", err)
		}
		r.latest = append(r.latest, b.latest)
		if b.freeAt.After(r.freeAt) {
			r.full, r.freeAt = &limits[i], b.freeAt.Time
		}
	}
	return r, nil
}

// take counts a call against every limit, in the transaction that found the room.
func (r room) take(ctx context.Context, tx *store.Tx, now time.Time) error {
	for i, l := range r.limits {
		window := time.Duration(l.Policy.Config.RateLimit.WindowSeconds) * time.Second
		_, err := tx.ExecContext(ctx, `INSERT INTO gateway_rate_hits (bucket, n, expires_at) VALUES ($1, $2, $3)`,
			keyOf(l.Bucket), r.latest[i]+1, store.At(now.Add(window)))
		if err != nil {
			return fmt.Errorf("counting a call: %w", err)
		}
	}
	return nil
}

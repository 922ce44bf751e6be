package gateway

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sallyport/internal/store"
)

const (
	// executorProbe is how long a sweep waits for a request's lock before it
	// takes the executor to be alive.
	executorProbe = 200 * time.Millisecond
	// sweepPatience keeps one slow server from holding up the next sweep.
	sweepPatience     = 2 * time.Second
	refreshesPerSweep = 64
)

// Maintain does what is due: it ends requests that are out of time or whose run
// is over, runs calls that were approved but never started, marks those whose
// executor died as unknown, and refreshes catalogs. Call it every few seconds,
// from any replica. Slow work goes on after it returns.
func (g *Gateway) Maintain(ctx context.Context) error {
	open, err := selectRequests(ctx, g.db, `status IN ($1, $2, $3)`, Pending, Approved, Executing)
	errs := []error{err}
	var started []<-chan struct{}
	for _, r := range open {
		if r.Status == Pending {
			errs = append(errs, g.sweepPending(ctx, &r))
			continue
		}
		started = append(started, g.spawn("settling a request", func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, executorProbe)
			defer cancel()
			if err := g.settle(ctx, r.CompanyID, r.ID); !errors.Is(err, context.DeadlineExceeded) {
				return err
			}
			return nil
		}))
	}
	due, err := g.claimRefreshes(ctx)
	for _, id := range due {
		started = append(started, g.refreshLater(id))
	}
	errs = append(errs, err, g.sweepRateHits(ctx))

	ctx, cancel := context.WithTimeout(ctx, sweepPatience)
	defer cancel()
	for _, done := range started {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	return errors.Join(errs...)
}

// sweepPending looks before it writes, because nearly every request still stands.
func (g *Gateway) sweepPending(ctx context.Context, r *requestRecord) error {
	if !r.overdue(time.Now()) {
		if present, err := g.callerPresent(ctx, g.db, r.Caller); present || err != nil {
			return err
		}
	}
	_, err := g.resolve(ctx, r.CompanyID, r.ID, func(ctx context.Context, tx *store.Tx, r *requestRecord) error {
		_, err := g.lapse(ctx, tx, r)
		return err
	})
	return err
}

func (g *Gateway) claimRefreshes(ctx context.Context) (due []string, err error) {
	due, err = store.All(ctx, g.db, store.Value[string], `SELECT id FROM gateway_connections WHERE refresh_at <= $1 ORDER BY refresh_at LIMIT $2`,
		store.Now(), refreshesPerSweep)
	if err != nil || len(due) == 0 {
		return nil, err
	}
	return due, g.db.Write(ctx, func(ctx context.Context, tx *store.Tx) error {
		for _, id := range due {
			if err := scheduleRefresh(ctx, tx, id); err != nil {
				return err
			}
		}
		return nil
	})
}

func (g *Gateway) sweepRateHits(ctx context.Context) error {
	now := store.Now()
	_, err := store.One(ctx, g.db, store.Value[int64], `SELECT n FROM gateway_rate_hits WHERE expires_at <= $1 LIMIT 1`, now)
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return g.db.Exec(ctx, `DELETE FROM gateway_rate_hits WHERE expires_at <= $1`, now)
}

// Prune deletes the sessions and finished requests that ended before a time,
// with their arguments and results. It spares what a repeated call or a pending
// request may still need. The audit log keeps its records.
func (g *Gateway) Prune(ctx context.Context, before time.Time) error {
	if floor := time.Now().Add(-replayWindow); before.After(floor) {
		before = floor
	}
	err := g.db.Exec(ctx, `DELETE FROM gateway_requests WHERE status NOT IN ($1, $2, $3) AND expires_at < $4 AND COALESCE(delivered_at, 0) < $4`,
		Pending, Approved, Executing, store.At(before))
	if err != nil {
		return fmt.Errorf("pruning requests: %w", err)
	}
	// A request can be approved for maxSeconds after its session expired.
	if err := g.db.Exec(ctx, `DELETE FROM gateway_sessions WHERE expires_at < $1`, store.At(before.Add(-maxSeconds*time.Second))); err != nil {
		return fmt.Errorf("pruning sessions: %w", err)
	}
	return nil
}

package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sallyport/internal/store"
)

const (
	rescueInterval = 2 * time.Second
	lifeSignWait   = 50 * time.Millisecond
)

// life tells dead processes from slow ones. River takes back a job only after
// its timeout; but each process holds a lock in its own name, so a job whose
// worker's lock is free can be taken back at once.
type life struct {
	queue  *Queue
	unlock func()
}

func lifeLock(process string) string { return "process/" + process }

func (l *life) begin(ctx context.Context) (err error) {
	db := l.queue.db
	if l.unlock, err = db.Lock(ctx, lifeLock(l.queue.client.ID())); err != nil {
		return err
	}
	if db.Engine() == store.SQLite {
		// No other process works on this file, so a leader on record is a dead one.
		if err := db.Exec(ctx, `DELETE FROM river_leader`); err != nil {
			return fmt.Errorf("clearing the last process's lead: %w", err)
		}
	}
	return l.rescue(ctx)
}

func (l *life) end() {
	if l.unlock != nil {
		l.unlock()
	}
}

// watch takes back the jobs of replicas that die, until ctx ends.
func (l *life) watch(ctx context.Context) {
	if l.queue.db.Engine() == store.SQLite {
		return
	}
	for ticks := time.Tick(rescueInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		}
		// While our own lock is lost with a connection, some of our jobs may be run twice.
		if err := errors.Join(l.queue.db.Relock(ctx, lifeLock(l.queue.client.ID())), l.rescue(ctx)); err != nil && ctx.Err() == nil {
			l.queue.log.Warn().Err(err).Msg("could not look for the jobs of dead replicas")
		}
	}
}

func (l *life) rescue(ctx context.Context) error {
	db := l.queue.db
	worker := map[store.Engine]string{
		store.SQLite:   `attempted_by ->> '$[#-1]'`,
		store.Postgres: `attempted_by[cardinality(attempted_by)]`,
	}[db.Engine()]
	others, err := store.All(ctx, db, store.Value[string],
		`SELECT DISTINCT `+worker+` FROM river_job WHERE state = 'running' AND `+worker+` <> $1`, l.queue.client.ID())
	if err != nil {
		return fmt.Errorf("listing running jobs: %w", err)
	}
	for _, process := range others {
		brief, cancel := context.WithTimeout(ctx, lifeSignWait)
		unlock, err := db.Lock(brief, lifeLock(process))
		cancel()
		if err != nil {
			continue // alive, or we cannot tell
		}
		unlock()
		l.queue.log.Info().Str("process", process).Msg("resuming the jobs of a process that died")
		err = db.Exec(ctx, `UPDATE river_job SET state = 'available' WHERE state = 'running' AND `+worker+` = $1`, process)
		if err != nil {
			return fmt.Errorf("taking back jobs: %w", err)
		}
	}
	return nil
}

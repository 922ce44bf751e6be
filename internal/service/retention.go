package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sallyport/internal/store"
)

const (
	pruneInterval = time.Hour
	pruneBatch    = "500" // rows to a transaction, since webhooks wait for the same writer
	// GitHub keeps deliveries for a week at the most.
	missedRetention = 8 * 24 * time.Hour
)

// pruneJob removes texts that are past retention. It leaves the audit log, the
// runs themselves and the keys by which a replayed event is known.
type pruneJob struct{}

func (pruneJob) Kind() string { return "prune" }

func (s *Service) prune(ctx context.Context, _ pruneJob, _ int) error {
	return s.Prune(ctx, time.Now())
}

// Prune removes what is past retention at a given time.
func (s *Service) Prune(ctx context.Context, now time.Time) error {
	cutoff := now.Add(-s.settings.Retention)
	return errors.Join(
		s.pruneRows(ctx, cutoff, `UPDATE events SET content = NULL WHERE id IN
			(SELECT id FROM events WHERE done AND content IS NOT NULL AND received_at < $1 LIMIT `+pruneBatch+`)`),
		s.pruneRows(ctx, cutoff, `DELETE FROM run_files WHERE (run_id, name) IN
			(SELECT run_id, name FROM run_files JOIN runs ON runs.id = run_id WHERE ended AND run_files.created_at < $1 LIMIT `+pruneBatch+`)`),
		s.pruneRows(ctx, cutoff, `DELETE FROM posts WHERE id IN (SELECT id FROM posts WHERE content IS NULL AND created_at < $1 LIMIT `+pruneBatch+`)`),
		s.pruneRows(ctx, cutoff, `DELETE FROM notices WHERE at < $1`),
		s.pruneRows(ctx, now.Add(-missedRetention), `DELETE FROM missed_deliveries WHERE asked_at < $1`),
		s.Gateway.Prune(ctx, cutoff),
		s.console.Prune(ctx),
	)
}

// pruneRows repeats a statement until it finds nothing more from before a time.
func (s *Service) pruneRows(ctx context.Context, before time.Time, statement string) error {
	for more := true; more; {
		err := s.DB.Write(ctx, func(ctx context.Context, tx *store.Tx) (err error) {
			more, err = store.Changed(tx.ExecContext(ctx, statement, store.At(before)))
			return err
		})
		if err != nil {
			return fmt.Errorf("pruning: %w", err)
		}
	}
	return nil
}

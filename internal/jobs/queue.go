// Package jobs runs stored work on River. A job is added in the transaction
// that makes it necessary, and may run more than once.
package jobs

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/rivertype"
	"github.com/rs/zerolog"

	"sallyport/internal/store"
)

const (
	jobTimeout  = 15 * time.Minute // a thread with thousands of authors is read at GitHub's pace
	maxAttempts = 300              // about a day, at maxBackoff
	maxBackoff  = 5 * time.Minute
	drainTime   = 20 * time.Second
)

// Queue adds jobs and works them.
type Queue struct {
	db      *store.DB
	log     zerolog.Logger
	workers *river.Workers
	client  *river.Client[*sql.Tx]
	release func()
	lanes   *lanes
	// Observe, if set before Run, hears how each attempt ended.
	Observe func(kind string, result Result, took time.Duration)
}

// New returns a queue that can take jobs. It works none before Run.
func New(ctx context.Context, db *store.DB, log zerolog.Logger) (*Queue, error) {
	driver, release, err := db.JobDriver(ctx)
	if err != nil {
		return nil, err
	}
	q := &Queue{db: db, log: log, workers: river.NewWorkers(), release: release, lanes: newLanes()}
	q.client, err = river.NewClient(driver, &river.Config{
		ID:      store.NewID(),
		Workers: q.workers,
		Queues: map[string]river.QueueConfig{
			river.QueueDefault: {MaxWorkers: 256, FetchCooldown: 5 * time.Millisecond},
			crowdedQueue:       {MaxWorkers: 16, FetchCooldown: 20 * time.Millisecond},
		},
		FetchCooldown:               5 * time.Millisecond,
		FetchPollInterval:           250 * time.Millisecond,
		JobTimeout:                  jobTimeout,
		RescueStuckJobsAfter:        jobTimeout + time.Minute,
		MaxAttempts:                 maxAttempts,
		RetryPolicy:                 backoff{},
		SoftStopTimeout:             drainTime,
		CompletedJobRetentionPeriod: time.Hour,
		Logger:                      slog.New(zerolog.NewSlogHandler(log.Level(max(log.GetLevel(), zerolog.WarnLevel)))),
	})
	if err != nil {
		release()
		return nil, fmt.Errorf("setting up the job queue: %w", err)
	}
	return q, nil
}

// backoff waits 1 s after the first failure, and twice as long after each next.
type backoff struct{}

func (backoff) NextRetry(job *rivertype.JobRow) time.Time {
	return time.Now().Add(min(time.Second<<min(len(job.Errors), 10), maxBackoff))
}

// Job is work to add.
type Job struct {
	Args river.JobArgs
	// Lane, if set, says whose allowance the job is charged to. Otherwise it
	// goes wherever the job that adds it went.
	Lane Lane
	At   time.Time // not before; zero is now
}

// Add stores jobs. They run only if tx commits.
func (q *Queue) Add(ctx context.Context, tx *store.Tx, jobs ...Job) error {
	if len(jobs) == 0 {
		return nil
	}
	params := make([]river.InsertManyParams, len(jobs))
	for i, job := range jobs {
		opts := q.lanes.place(ctx, job.Lane)
		opts.ScheduledAt, opts.Metadata = job.At, traceMetadata(ctx, job.Lane)
		params[i] = river.InsertManyParams{Args: job.Args, InsertOpts: &opts}
	}
	if _, err := q.client.InsertManyFastTx(ctx, tx.Tx, params); err != nil {
		return fmt.Errorf("adding jobs: %w", err)
	}
	return nil
}

// Every has one replica add a job at an interval, and when it takes the lead.
// A failure waits for the next turn.
func (q *Queue) Every(interval time.Duration, args river.JobArgs) {
	q.client.PeriodicJobs().Add(river.NewPeriodicJob(
		river.PeriodicInterval(interval),
		func() (river.JobArgs, *river.InsertOpts) { return args, &river.InsertOpts{MaxAttempts: 1} },
		&river.PeriodicJobOpts{RunOnStart: true},
	))
}

// Run works jobs until ctx ends, then lets those under way finish. Any that do
// not finish in time are interrupted, and run again after a restart. On SQLite
// the caller must have monopolized the database.
func (q *Queue) Run(ctx context.Context) error {
	life := &life{queue: q}
	defer life.end()
	err := life.begin(ctx)
	if err == nil {
		err = q.client.Start(ctx)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return nil // it was stopped before it began
	case err != nil:
		return fmt.Errorf("starting the job queue: %w", err)
	}
	life.watch(ctx)
	<-q.client.Stopped()
	return nil
}

// Close releases the queue's connection, after Run has returned.
func (q *Queue) Close() { q.release() }

// Backlog returns how many jobs are waiting for a worker, and
// how many are waiting to be tried again or have been given up.
func (q *Queue) Backlog(ctx context.Context) (waiting, failing int64, err error) {
	err = q.db.QueryRowContext(ctx, `SELECT
		(SELECT count(*) FROM river_job WHERE state = 'available'),
		(SELECT count(*) FROM river_job WHERE state IN ('retryable', 'discarded'))`).Scan(&waiting, &failing)
	return waiting, failing, err
}

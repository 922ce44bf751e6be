package jobs

import (
	"context"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/store"
	"sallyport/internal/store/storetest"
)

const patience = 30 * time.Second

type task struct{ Name string }

func (task) Kind() string { return "task" }

// rig is one process's queue. Each attempt at a task is announced on began.
type rig struct {
	*Queue
	t       *testing.T
	began   chan string
	results chan Result
}

func newRig(t *testing.T, db *store.DB, work func(ctx context.Context, name string, failures int) error) *rig {
	q, err := New(t.Context(), db, zerolog.Nop())
	require.NoError(t, err)
	t.Cleanup(q.Close)
	r := &rig{q, t, make(chan string, 1000), make(chan Result, 1000)}
	q.Observe = func(_ string, result Result, _ time.Duration) { r.results <- result }
	Handle(q, func(ctx context.Context, args task, failures int) error {
		r.began <- args.Name
		return work(ctx, args.Name, failures)
	})
	return r
}

func succeed(context.Context, string, int) error { return nil }

// run works jobs until the test ends or stop is called. Stop waits for the drain.
func (r *rig) run() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- r.Run(ctx) }()
	stop = sync.OnceFunc(func() { cancel(); assert.NoError(r.t, <-ended) })
	r.t.Cleanup(stop)
	return stop
}

func (r *rig) add(ctx context.Context, jobs ...Job) {
	assert.NoError(r.t, r.db.Write(ctx, func(ctx context.Context, tx *store.Tx) error { return r.Add(ctx, tx, jobs...) }))
}

func named(name string) Job { return Job{Args: task{name}} }

func next[T any](t *testing.T, from chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		require.Fail(t, "nothing happened")
	}
	return value
}

// gate returns a channel that jobs can wait on, and what opens it.
func gate() (chan struct{}, func()) {
	opened := make(chan struct{})
	return opened, sync.OnceFunc(func() { close(opened) })
}

func TestAJobRunsOnlyIfItsTransactionCommits(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		r := newRig(t, db, succeed)
		require.ErrorIs(t, db.Write(t.Context(), func(ctx context.Context, tx *store.Tx) error {
			require.NoError(t, r.Add(ctx, tx, named("undone")))
			return assert.AnError
		}), assert.AnError)
		r.add(t.Context(), named("kept"), Job{Args: task{"tomorrow"}, At: time.Now().Add(24 * time.Hour)})
		waiting, failing, err := r.Backlog(t.Context())
		require.NoError(t, err)
		assert.Equal(t, [2]int64{1, 0}, [2]int64{waiting, failing})

		stop := r.run()
		assert.Equal(t, "kept", next(t, r.began))
		stop()
		assert.Empty(t, r.began)
	})
}

func TestAFailureIsRetriedAndAPostponementIsNoFailure(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		seen, attempt := make(chan int, 10), 0
		var until time.Time
		r := newRig(t, db, func(_ context.Context, _ string, failures int) error {
			attempt++
			defer func() { seen <- failures }()
			switch attempt {
			case 1:
				return assert.AnError
			case 2:
				until = time.Now().Add(300 * time.Millisecond)
				return fmt.Errorf("throttled: %w", Later{until})
			case 3:
				assert.False(t, time.Now().Add(time.Millisecond).Before(until), "it ran early")
				panic("a bug")
			}
			return nil
		})
		r.add(t.Context(), named("a"))
		r.run()
		for i, want := range []Result{Failed, Postponed, Failed, Done} {
			assert.Equal(t, want, next(t, r.results))
			assert.Equal(t, []int{0, 1, 1, 2}[i], next(t, seen))
		}
	})
}

func TestJobsRunAtTheirTime(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		r := newRig(t, db, succeed)
		r.Every(time.Hour, task{"periodic"})
		r.run()
		assert.Equal(t, "periodic", next(t, r.began))
		at := time.Now().Add(500 * time.Millisecond)
		r.add(t.Context(), Job{Args: task{"deadline"}, At: at})
		assert.Equal(t, "deadline", next(t, r.began))
		assert.False(t, time.Now().Add(time.Millisecond).Before(at), "it ran early")
	})
}

func TestAFloodDelaysNobodyElse(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		opened, open := gate()
		defer open()
		served := make(chan string, 2)
		r := newRig(t, db, func(_ context.Context, name string, _ int) error {
			if name == "flood" {
				<-opened
			} else {
				served <- name
			}
			return nil
		})
		// More than there are workers, ahead of the others, and none of it ends.
		flood := make([]Job, 400)
		for i := range flood {
			flood[i] = Job{Args: task{"flood"}, Lane: Lane{Installation: 1, Stranger: i%2 == 0}}
		}
		r.add(t.Context(), flood...)
		r.add(t.Context(), Job{Args: task{"neighbour"}, Lane: Lane{Installation: 2}}, Job{Args: task{"its stranger"}, Lane: Lane{Installation: 2, Stranger: true}})
		r.run()
		assert.ElementsMatch(t, []string{"neighbour", "its stranger"}, []string{next(t, served), next(t, served)})
	})
}

func TestStrangersAndFollowUpsKeepToTheirLanes(t *testing.T) {
	lanes := newLanes()
	for range 10 * laneBurst {
		lanes.place(t.Context(), Lane{Installation: 1, Stranger: true})
	}
	stranger, writer := lanes.place(t.Context(), Lane{Installation: 1, Stranger: true}), lanes.place(t.Context(), Lane{Installation: 1})
	assert.Equal(t, crowdedQueue, stranger.Queue)
	assert.Empty(t, writer.Queue)
	followUp := lanes.place(context.WithValue(t.Context(), parentQueue{}, crowdedQueue), Lane{})
	assert.Equal(t, crowdedQueue, followUp.Queue)
	assert.IsIncreasing(t, []int{followUp.Priority, writer.Priority, stranger.Priority})
}

// abandon leaves every job as a killed process would.
func abandon(t *testing.T, db *store.DB) {
	workers := map[store.Engine]string{store.SQLite: `jsonb('["earlier", "killed"]')`, store.Postgres: `ARRAY['earlier', 'killed']`}[db.Engine()]
	require.NoError(t, db.Exec(t.Context(), `UPDATE river_job SET state = 'running', attempt = 1, attempted_at = scheduled_at, attempted_by = `+workers))
}

func TestAKilledProcessesJobsResumeAtRestart(t *testing.T) {
	t.Parallel()
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		r := newRig(t, db, succeed)
		r.add(t.Context(), named("a"))
		abandon(t, db)
		r.run()
		assert.Equal(t, "a", next(t, r.began))
	})
}

func TestAReplicaTakesOverOnlyFromTheDead(t *testing.T) {
	t.Parallel()
	address := storetest.Address(t, store.Postgres)
	doomed, err := store.Open(t.Context(), address)
	require.NoError(t, err)
	_, err = doomed.Lock(t.Context(), lifeLock("killed"))
	require.NoError(t, err)
	r := newRig(t, storetest.OpenAt(t, address), succeed)
	r.add(t.Context(), named("theirs"))
	abandon(t, doomed)

	r.add(t.Context(), named("ours"))
	r.run()
	assert.Equal(t, "ours", next(t, r.began))
	require.NoError(t, (&life{queue: r.Queue}).rescue(t.Context()))
	held, err := store.One(t.Context(), r.db, store.Value[int], `SELECT count(*) FROM river_job WHERE state = 'running' AND attempted_by[2] = 'killed' AND attempt = 1`)
	require.NoError(t, err)
	require.Equal(t, 1, held, "a live replica keeps its job")

	require.NoError(t, doomed.Close())
	assert.Equal(t, "theirs", next(t, r.began))
}

// In a rolling restart, the new process starts while the old one drains.
func TestANewReplicaDoesNotRepeatAJobThatIsUnderWay(t *testing.T) {
	t.Parallel()
	address := storetest.Address(t, store.Postgres)
	opened, open := gate()
	defer open()
	old := newRig(t, storetest.OpenAt(t, address), func(ctx context.Context, _ string, _ int) error { <-opened; return ctx.Err() })
	old.add(t.Context(), named("slow"))
	stop := old.run()
	next(t, old.began)
	go stop()

	fresh := newRig(t, storetest.OpenAt(t, address), succeed)
	fresh.run()
	require.Never(t, func() bool { return len(fresh.began) > 0 }, time.Second, 10*time.Millisecond)
	open()
	stop()
	assert.Equal(t, Done, next(t, old.results), "a drain does not interrupt a job")
	fresh.add(t.Context(), named("new"))
	assert.Equal(t, "new", next(t, fresh.began))
}

package store_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/store"
	"sallyport/internal/store/storetest"
)

const patience, poll = 30 * time.Second, 5 * time.Millisecond

func withNumbers(t *testing.T, db *store.DB) *store.DB {
	require.NoError(t, db.Exec(t.Context(), `CREATE TABLE numbers (n BIGINT PRIMARY KEY)`))
	return db
}

func numbers(t *testing.T, q store.Querier) []int {
	all, err := store.All(t.Context(), q, store.Value[int], `SELECT n FROM numbers ORDER BY n`)
	require.NoError(t, err)
	return all
}

func insert(ctx context.Context, tx *store.Tx, all ...int) error {
	for _, n := range all {
		if _, err := tx.ExecContext(ctx, `INSERT INTO numbers (n) VALUES ($1)`, n); err != nil {
			return err
		}
	}
	return nil
}

func TestAWriteIsAllOrNothing(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		withNumbers(t, db)
		var told []int
		write := func(n int, end func() error) error {
			return db.Write(t.Context(), func(ctx context.Context, tx *store.Tx) error {
				require.NoError(t, insert(ctx, tx, n))
				assert.Contains(t, numbers(t, tx), n)
				assert.NotContains(t, numbers(t, db), n, "a reader sees only what is committed, and does not wait")
				tx.OnCommit(func() { told = append(told, numbers(t, db)...) })
				return end()
			})
		}
		require.ErrorIs(t, write(1, func() error { return assert.AnError }), assert.AnError)
		require.Panics(t, func() { _ = write(2, func() error { panic("a bug") }) })
		require.NoError(t, write(3, func() error { return nil }))
		assert.Equal(t, []int{3}, told)
	})
}

func TestACallerWhoHangsUpLeavesNoDoubt(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		withNumbers(t, db)
		caller, hangUp := context.WithCancel(t.Context())
		require.NoError(t, db.Write(caller, func(ctx context.Context, tx *store.Tx) error {
			hangUp()
			assert.ErrorIs(t, db.Exec(caller, `INSERT INTO numbers (n) VALUES (2)`), context.Canceled, "it was still waiting")
			return insert(ctx, tx, 1)
		}))
		assert.Equal(t, []int{1}, numbers(t, db))
	})
}

func TestWritesOfSeveralProcessesTakeTurns(t *testing.T) {
	for _, engine := range storetest.Engines {
		t.Run(string(engine), func(t *testing.T) {
			address := storetest.Address(t, engine)
			both := []*store.DB{withNumbers(t, storetest.OpenAt(t, address)), storetest.OpenAt(t, address)}
			var writers sync.WaitGroup
			for i := range 60 {
				writers.Go(func() {
					assert.NoError(t, both[i%2].Write(t.Context(), func(ctx context.Context, tx *store.Tx) error {
						next, err := store.One(ctx, tx, store.Value[int], `SELECT count(*) FROM numbers`)
						return errors.Join(err, insert(ctx, tx, next))
					}))
				})
			}
			writers.Wait()
			assert.Len(t, numbers(t, both[0]), 60)
		})
	}
}

func TestReplicasCanStartTogether(t *testing.T) {
	address := storetest.Address(t, store.Postgres)
	var starts sync.WaitGroup
	for range 3 {
		starts.Go(func() {
			if db, err := store.Open(t.Context(), address); assert.NoError(t, err) {
				assert.NoError(t, db.Close())
			}
		})
	}
	starts.Wait()
}

func TestALaterReleasesDatabaseIsRefused(t *testing.T) {
	for _, engine := range storetest.Engines {
		t.Run(string(engine), func(t *testing.T) {
			address := storetest.Address(t, engine)
			require.NoError(t, storetest.OpenAt(t, address).Exec(t.Context(), `INSERT INTO goose_db_version (version_id, is_applied) VALUES (9999, TRUE)`))
			_, err := store.Open(t.Context(), address)
			assert.ErrorContains(t, err, "version 9999, from a later release")
		})
	}
}

func TestSQLiteFilesAreTheOwnersAlone(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a b?c#d%41é.db")
	withNumbers(t, storetest.OpenAt(t, path))
	files, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	require.Len(t, files, 3, "the database and its two journals")
	for _, file := range files {
		info, err := file.Info()
		require.NoError(t, err)
		assert.Contains(t, file.Name(), filepath.Base(path))
		assert.Equal(t, os.FileMode(0o600), info.Mode(), file.Name())
	}
}

func TestAMistakenAddressCreatesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, address := range []string{
		"", ":memory:", "file:a.db", "sqlite:a.db", "mysql://me:hunter2@db/x", "host=db password=hunter2 dbname=x", "postgres://me:hunter2@db:port/x", "absent/a.db",
	} {
		for _, open := range []func(context.Context, string) (*store.DB, error){store.Open, store.OpenExisting} {
			_, err := open(t.Context(), address)
			require.Error(t, err, address)
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
	_, err := store.OpenExisting(t.Context(), "typo.db")
	require.ErrorIs(t, err, os.ErrNotExist)
	files, err := os.ReadDir(".")
	require.NoError(t, err)
	assert.Empty(t, files)
}

func TestValuesComeBackAlikeFromBothEngines(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		type row struct {
			at, never store.Time
			document  []string
			text      string
		}
		want := row{at: store.At(time.Date(2030, 1, 2, 3, 4, 5, 6789, time.FixedZone("", 3600))), document: []string{"a\x00é"}, text: store.Text("a\x00\xffb")}
		require.NoError(t, db.Exec(t.Context(), `CREATE TABLE kept (at BIGINT, never BIGINT, document TEXT, words TEXT)`))
		columns := func(r *row) []any { return []any{&r.at, &r.never, store.JSON(&r.document), &r.text} }
		_, err := store.One(t.Context(), db, columns, `SELECT * FROM kept`)
		require.ErrorIs(t, err, store.ErrNotFound)

		var args store.Args
		values := args.Add(want.at, want.never, store.JSON(&want.document), want.text)
		require.NoError(t, db.Exec(t.Context(), `INSERT INTO kept VALUES (`+values+`)`, args...))
		got, err := store.One(t.Context(), db, columns, `SELECT * FROM kept WHERE never IS NULL`)
		require.NoError(t, err)
		assert.Equal(t, want, got)
		assert.Equal(t, "a\uFFFD\uFFFDb", got.text)
	})
}

func TestABatchSharesCommitsAndAcknowledgesOnlyWhatIsStored(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		withNumbers(t, db)
		var sizes []int
		batch := store.NewBatch(db, func(ctx context.Context, tx *store.Tx, items []int) error {
			sizes = append(sizes, len(items))
			return insert(ctx, tx, items...)
		})
		// While the writer is busy, items gather. Those whose callers have gone are still stored.
		gone, cancel := context.WithCancel(t.Context())
		cancel()
		require.NoError(t, db.Write(t.Context(), func(context.Context, *store.Tx) error {
			for n := range 600 {
				require.ErrorIs(t, batch.Add(gone, n), context.Canceled)
			}
			return nil
		}))
		require.Eventually(t, func() bool { return len(numbers(t, db)) == 600 }, patience, poll)
		require.NoError(t, batch.Add(t.Context(), 600))
		assert.ElementsMatch(t, []int{256, 256, 88, 1}, sizes)

		require.Error(t, batch.Add(t.Context(), 600))
		var callers sync.WaitGroup
		for n := 601; n < 700; n++ {
			callers.Go(func() {
				assert.NoError(t, batch.Add(t.Context(), n))
				assert.Contains(t, numbers(t, db), n)
			})
		}
		callers.Wait()

		require.NoError(t, db.Close())
		assert.Error(t, batch.Add(t.Context(), 700))
	})
}

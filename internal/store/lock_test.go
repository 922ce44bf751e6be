package store_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/store"
	"sallyport/internal/store/storetest"
)

func lock(t *testing.T, db *store.DB, key string) func() {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	unlock, err := db.Lock(ctx, key)
	require.NoError(t, err)
	return unlock
}

func requireHeld(t *testing.T, db *store.DB, key string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := db.Lock(ctx, key)
	require.ErrorIs(t, err, context.DeadlineExceeded)
}

func TestALockHoldsOneKey(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		first := lock(t, db, "a")
		requireHeld(t, db, "a")
		lock(t, db, "b")()
		first()
		defer lock(t, db, "a")()
		first() // a second call must not free the next holder's lock
		requireHeld(t, db, "a")
	})
}

func TestALockHoldsAcrossReplicas(t *testing.T) {
	address := storetest.Address(t, store.Postgres)
	replicas := []*store.DB{storetest.OpenAt(t, address), storetest.OpenAt(t, address)}
	var inside atomic.Int32
	var all sync.WaitGroup
	for i := range 40 {
		all.Go(func() {
			unlock, err := replicas[i%2].Lock(t.Context(), "a")
			if assert.NoError(t, err) {
				defer unlock()
				assert.EqualValues(t, 1, inside.Add(1))
				assert.NoError(t, replicas[i%2].Exec(t.Context(), `SELECT 1`))
				inside.Add(-1)
			}
		})
	}
	all.Wait()

	// More locks than the pool has connections, and a waiter who gives up costs none of them.
	for i := range 50 {
		defer lock(t, replicas[0], fmt.Sprint(i))()
	}
	defer lock(t, replicas[1], "theirs")()
	requireHeld(t, replicas[0], "theirs")
	requireHeld(t, replicas[1], "49")
}

func TestRelockTakesBackOnlyWhatWasLost(t *testing.T) {
	address := storetest.Address(t, store.Postgres)
	ours, theirs := storetest.OpenAt(t, address), storetest.OpenAt(t, address)
	for i := range 8 { // keys whose hashes have either sign
		unlock := lock(t, ours, fmt.Sprint(i))
		require.NoError(t, ours.Relock(t.Context(), fmt.Sprint(i)))
		unlock()
		lock(t, theirs, fmt.Sprint(i))()
	}

	defer lock(t, ours, "a")()
	_, err := store.All(t.Context(), theirs, store.Value[bool], `SELECT pg_terminate_backend(pid, 10000) FROM pg_locks
		WHERE locktype = 'advisory' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())`)
	require.NoError(t, err)
	unlock := lock(t, theirs, "a")
	require.Error(t, ours.Relock(t.Context(), "a"), "the connection is gone")
	require.ErrorContains(t, ours.Relock(t.Context(), "a"), "another process has it")
	unlock()
	require.NoError(t, ours.Relock(t.Context(), "a"))
	requireHeld(t, theirs, "a")
}

const holderVariable = "STORE_TEST_HOLDER"

// TestMain doubles as a process that takes locks, and holds them until it is killed.
func TestMain(m *testing.M) {
	address := os.Getenv(holderVariable)
	if address == "" {
		os.Exit(m.Run())
	}
	ctx := context.Background()
	db, err := store.Open(ctx, address)
	if err != nil {
		panic(err)
	}
	unlock, fileErr := db.Monopolize()
	_, keyErr := db.Lock(ctx, "a")
	_ = db.Write(ctx, func(ctx context.Context, tx *store.Tx) error {
		fmt.Println(fileErr, keyErr, insert(ctx, tx, 1))
		_, _ = io.Copy(io.Discard, os.Stdin)
		return assert.AnError
	})
	runtime.KeepAlive(unlock)
}

func TestAProcessThatDiesLeavesNoLockAndNoHalfWrite(t *testing.T) {
	for _, engine := range storetest.Engines {
		t.Run(string(engine), func(t *testing.T) {
			address := storetest.Address(t, engine)
			db := withNumbers(t, storetest.OpenAt(t, address))
			holder := exec.CommandContext(t.Context(), os.Args[0])
			holder.Env = append(os.Environ(), holderVariable+"="+address)
			_, err := holder.StdinPipe()
			require.NoError(t, err)
			output, err := holder.StdoutPipe()
			require.NoError(t, err)
			require.NoError(t, holder.Start())
			said, err := bufio.NewReader(output).ReadString('\n')
			require.NoError(t, err)
			require.Equal(t, "<nil> <nil> <nil>\n", said)

			if engine == store.Postgres {
				requireHeld(t, db, "a")
			} else {
				_, err = db.Monopolize()
				require.ErrorContains(t, err, "another sallyport")
			}
			require.NoError(t, holder.Process.Kill())
			require.Error(t, holder.Wait())
			release, err := db.Monopolize()
			require.NoError(t, err)
			require.NoError(t, release())
			lock(t, db, "a")()
			require.NoError(t, db.Exec(t.Context(), `INSERT INTO numbers (n) VALUES (2)`))
			assert.Equal(t, []int{2}, numbers(t, db))
		})
	}
}

package store

import (
	"context"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestJobsAndCallersTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		db := &DB{turn: newGate(), foreground: newGate(), background: newGate()}
		done, err := db.takeTurn(t.Context())
		require.NoError(t, err)
		var order string
		var all sync.WaitGroup
		for _, who := range "jjjccc" {
			ctx := t.Context()
			if who == 'j' {
				ctx = Background(ctx)
			}
			all.Go(func() {
				done, err := db.takeTurn(ctx)
				assert.NoError(t, err)
				time.Sleep(time.Millisecond)
				order += string(who)
				done()
			})
			synctest.Wait()
		}
		done()
		all.Wait()
		require.Equal(t, "jcjcjc", order)
	})
}

func TestAKeptStatementCanBeNestedFailAndBeEvicted(t *testing.T) {
	db, err := Open(t.Context(), filepath.Join(t.TempDir(), "sallyport.db"))
	require.NoError(t, err)
	defer func() { require.NoError(t, db.Close()) }()
	const pair = `SELECT $1 UNION ALL SELECT abs($1) + 1`
	require.NoError(t, db.Write(t.Context(), func(ctx context.Context, tx *Tx) error {
		_, err := All(ctx, tx, Value[int], pair, int64(-1<<63))
		require.ErrorContains(t, err, "overflow")
		outer, err := tx.QueryContext(ctx, pair, 1)
		require.NoError(t, err)
		defer outer.Close()
		var got []int
		for outer.Next() {
			var n int
			require.NoError(t, outer.Scan(&n))
			inner, err := All(ctx, tx, Value[int], pair, 10*n)
			require.NoError(t, err)
			got = append(append(got, n), inner...)
			for query := `SELECT 0`; len(query) < 2*keptStatements; query += "0" {
				_, err := tx.ExecContext(ctx, query)
				require.NoError(t, err)
			}
		}
		require.Equal(t, []int{1, 10, 11, 2, 20, 21}, got)
		return outer.Err()
	}))
}

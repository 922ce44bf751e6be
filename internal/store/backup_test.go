package store_test

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/audit"
	"sallyport/internal/store"
	"sallyport/internal/store/storetest"
)

// record stores a number and its audit record together.
func record(t *testing.T, db *store.DB, n int) {
	assert.NoError(t, db.Write(t.Context(), func(ctx context.Context, tx *store.Tx) error {
		if err := insert(ctx, tx, n); err != nil {
			return err
		}
		return audit.Append(ctx, tx, audit.Entry{Action: "test.number", Outcome: audit.Noted})
	}))
}

func TestABackupTakenUnderLoadRestores(t *testing.T) {
	for _, engine := range storetest.Engines {
		t.Run(string(engine), func(t *testing.T) {
			address, restoredAt := storetest.Address(t, engine), storetest.Address(t, engine)
			for _, tool := range map[store.Engine][]string{store.Postgres: {"pg_dump", "pg_restore"}}[engine] {
				if _, err := exec.LookPath(tool); err != nil {
					t.Skip(tool + " is not installed")
				}
			}
			db := withNumbers(t, storetest.OpenAt(t, address))
			for n := range 20 {
				record(t, db, n)
			}
			kept, err := audit.ReadHead(t.Context(), db)
			require.NoError(t, err)

			done := make(chan struct{})
			go func() {
				defer close(done)
				for n := 20; n < 300; n++ {
					record(t, db, n)
				}
			}()
			defer func() { <-done }()
			if engine == store.SQLite {
				outside, err := store.OpenExisting(t.Context(), address)
				require.NoError(t, err)
				require.NoError(t, outside.Backup(t.Context(), restoredAt))
				require.NoError(t, outside.Close())
			} else {
				dump := filepath.Join(t.TempDir(), "sallyport.dump")
				require.ErrorIs(t, db.Backup(t.Context(), dump), store.ErrUsePgDump)
				for _, command := range [][]string{
					{"pg_dump", "--format=custom", "--file=" + dump, "--dbname=" + address},
					{"pg_restore", "--single-transaction", "--no-owner", "--dbname=" + restoredAt, dump},
				} {
					output, err := exec.CommandContext(t.Context(), command[0], command[1:]...).CombinedOutput()
					require.NoError(t, err, "%s", output)
				}
			}

			restored := storetest.OpenAt(t, restoredAt)
			record(t, restored, -1)
			head, err := audit.Verify(t.Context(), restored, kept)
			require.NoError(t, err)
			assert.Len(t, numbers(t, restored), int(head.Seq), "the copy is of one instant")
			assert.ErrorContains(t, restored.Exec(t.Context(), `DELETE FROM audit_log`), "append-only")
		})
	}
}

func TestABackupIsPrivateAndOverwritesNothing(t *testing.T) {
	db := storetest.Open(t)
	t.Chdir(t.TempDir())
	require.NoError(t, db.Backup(t.Context(), "file:it's?.db"))
	info, err := os.Stat("file:it's?.db")
	require.NoError(t, err)
	assert.Equal(t, os.FileMode(0o600), info.Mode())
	assert.Positive(t, info.Size())

	require.NoError(t, os.WriteFile("empty", nil, 0o600))
	require.NoError(t, os.Symlink("elsewhere", "link"))
	for _, taken := range []string{"file:it's?.db", "empty", "link"} {
		require.ErrorContains(t, db.Backup(t.Context(), taken), "never overwrites")
	}
	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, db.Backup(interrupted, "half"), context.Canceled)
	files, err := os.ReadDir(".")
	require.NoError(t, err)
	assert.Len(t, files, 3)
}

package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"sallyport/config"
	"sallyport/internal/audit"
	"sallyport/internal/store"
)

func backupCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the SQLite database while the service runs",
		Long: `Copy the SQLite database in SALLYPORT_DATABASE to a new file that only you can read.
The service can keep running. For PostgreSQL, use pg_dump and pg_restore.

To restore, stop the service, copy the backup to a new path, and set
SALLYPORT_DATABASE to that. Over the old path, first remove the old file and its
-wal and -shm files. Stored credentials need the same SALLYPORT_SECRET_KEY.`,
		Example: `  sallyport backup "sallyport-$(date +%F).db"`,
		Args:    cobra.ExactArgs(1),
	}
	settings := settingsFlag(cmd)
	cmd.RunE = action(func(cmd *cobra.Command, args []string) error {
		getenv, err := settings()
		if err != nil {
			return err
		}
		address := config.Database(getenv)
		if store.EngineOf(address) == store.Postgres {
			return store.ErrUsePgDump
		}
		db, err := store.OpenExisting(cmd.Context(), address)
		if err != nil {
			return err
		}
		defer func() { _ = db.Close() }() // it is only read
		head, err := audit.ReadHead(cmd.Context(), db)
		if err != nil {
			return fmt.Errorf("%s does not look like Sallyport's database: %w", address, err)
		}
		if err := db.Backup(cmd.Context(), args[0]); err != nil {
			return err
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "Copied %s to %s. Check the copy with:\n  SALLYPORT_DATABASE=%[2]q sallyport audit verify --head %s\n", address, args[0], head)
		return err
	})
	return cmd
}

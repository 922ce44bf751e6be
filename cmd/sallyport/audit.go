package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"sallyport/config"
	"sallyport/internal/audit"
	"sallyport/internal/store"
)

func auditVerifyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "verify",
		Short: "Check the audit log's hash chain",
		Long: `Check the hash chain of the audit log in SALLYPORT_DATABASE. The service can keep running.

Prints the chain's head and exits 0, or names the first record that was altered
or removed and exits 1.

Whoever can write to the database can rewrite the whole chain. To expose that,
keep the head somewhere else, and pass it as --head next time.`,
		Example: `  sallyport audit verify > head.txt
  sallyport audit verify --head "$(cat head.txt)"`,
		Args: cobra.NoArgs,
	}
	settings := settingsFlag(cmd)
	keptText := cmd.Flags().String("head", "", "a head printed earlier, as `SEQ:HASH`, that the chain must still pass through")
	cmd.RunE = action(func(cmd *cobra.Command, _ []string) error {
		var kept audit.Head
		if cmd.Flags().Changed("head") { // an empty one is a lost head, not no head
			var err error
			if kept, err = audit.ParseHead(*keptText); err != nil {
				return exitError{exitUsage, err}
			}
		}
		getenv, err := settings()
		if err != nil {
			return err
		}
		db, err := store.OpenExisting(cmd.Context(), config.Database(getenv))
		if err != nil {
			return err
		}
		defer func() { _ = db.Close() }() // it is only read
		head, err := audit.Verify(cmd.Context(), db, kept)
		if err != nil {
			return err
		}
		fmt.Fprintf(cmd.ErrOrStderr(), "The audit log is intact. Records: %d. Its head:\n", head.Seq)
		_, err = fmt.Fprintln(cmd.OutOrStdout(), head)
		return err
	})
	return cmd
}

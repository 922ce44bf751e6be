package main

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"sallyport/internal/doctor"
	"sallyport/internal/gh"
)

func doctorCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "doctor [OWNER/REPO]",
		Short: "Check an installation, and say how to fix it",
		Long: `Check the keys, the database, the public URL, recent webhook deliveries, and the
Apps' permissions and events. Given a repository, also check its sallyport.yml, its
workflows and its branch rules. Doctor changes nothing.

Exits 1 if a check failed, 3 if none failed but one could not be made, and
otherwise 0, warnings or not.`,
		Example: `  sallyport doctor
  sallyport doctor acme/widgets --env-file /etc/sallyport.env`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	settings := settingsFlag(command)
	command.RunE = action(func(cmd *cobra.Command, args []string) (err error) {
		options := doctor.Options{
			File:     cmp.Or(cmd.Flag("env-file").Value.String(), defaultSettingsFile),
			Progress: func(check doctor.Check) { fmt.Fprint(cmd.OutOrStdout(), check) },
		}
		if len(args) == 1 {
			repo, err := gh.ParseRepo(args[0])
			if err != nil {
				return exitError{exitUsage, err}
			}
			options.Repo = &repo
		}
		if options.Getenv, err = settings(); err != nil {
			return err
		}
		report := doctor.Examine(cmd.Context(), options)
		fmt.Fprintf(cmd.OutOrStdout(), "\n%s\n", report.Summary())
		switch {
		case report.Count(doctor.Failed) > 0:
			return exitError{code: exitFailure}
		case report.Count(doctor.Unknown) > 0:
			return exitError{code: exitReadFailed}
		}
		return nil
	})
	return command
}

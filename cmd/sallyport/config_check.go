package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"sallyport/config"
)

func configCheckCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "check FILE",
		Short: "Check a repository's sallyport.yml",
		Long: `Check a repository's sallyport.yml as the service would read it.

Prints the settings that would apply and exits 0, or FILE:LINE: problem and exits 1.`,
		Example: "  sallyport config check " + config.RepositoryPath,
		Args:    cobra.ExactArgs(1),
		RunE: action(func(cmd *cobra.Command, args []string) error {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer func() { _ = file.Close() }() // it is only read
			data, err := io.ReadAll(io.LimitReader(file, config.MaxRepositoryBytes+1))
			if err != nil {
				return err
			}
			repository, err := config.ParseRepository(data)
			if mistake, ok := errors.AsType[*config.Error](err); ok {
				fmt.Fprintf(cmd.ErrOrStderr(), "%s:%d: %s\n", args[0], mistake.Line, mistake.Problem)
				return exitError{code: exitFailure}
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is valid.\n\n%s", args[0], repository.Summary())
			return err
		}),
	}
}

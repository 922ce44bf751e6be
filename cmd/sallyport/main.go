// Command sallyport lets maintainers use AI agents on a public repository
// without trusting the public, or the agent.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Exit codes. The last two are those of the scripts that the CLI replaces.
const (
	exitFailure    = 1
	exitUsage      = 2
	exitReadFailed = 3
)

// exitError ends the program with a code. If err is nil, the command has
// already said all there is to say.
type exitError struct {
	code int
	err  error
}

func (e exitError) Error() string { return fmt.Sprint(e.err) }

func main() { os.Exit(execute()) }

func execute() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	command, err := rootCommand().ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	// Every error that does not come from an action is cobra's, about the arguments.
	exit := exitError{exitUsage, err}
	errors.As(err, &exit)
	if exit.err != nil {
		fmt.Fprintln(os.Stderr, "sallyport:", exit.err)
	}
	if exit.code == exitUsage && exit.err != nil {
		fmt.Fprintf(os.Stderr, "See '%s --help'.\n", command.CommandPath())
	}
	return exit.code
}

// action adapts a command's body: an error that names no exit code is a failure.
func action(run func(cmd *cobra.Command, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		err := run(cmd, args)
		if err == nil || errors.As(err, &exitError{}) {
			return err
		}
		return exitError{exitFailure, err}
	}
}

// group returns a command that only holds others. Without one of them it is a
// usage error, so that a mistyped gate can never exit 0.
func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return errors.New(name + " needs a subcommand") },
	}
	parent.AddCommand(commands...)
	return parent
}

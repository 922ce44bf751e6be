package main

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"sallyport/digest"
)

func digestCommand() *cobra.Command {
	var (
		asJSON      bool
		pull, issue threadNumber
		file        string
	)
	cmd := &cobra.Command{
		Use:   "digest [--json] (--pr N | --issue N | --render FILE)",
		Short: "Print the comments of a thread that trusted authors wrote",
		Long: `Print the comments of a thread that people with write access, or allowlisted
bots, wrote. The others are counted, and their authors named on stderr only.

If the thread cannot be read whole, or anyone's permission cannot be told, the
output starts with COMMENT-READ-FAILED and the exit code is 3.

` + tokenHelp,
		Example: `  GH_TOKEN=$(gh auth token) sallyport digest --pr 42
  sallyport digest --json --issue 7
  sallyport digest --render thread.json`,
		Args:                  cobra.NoArgs,
		DisableFlagsInUseLine: true,
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			var result digest.Digest
			var err error
			switch {
			case pull.given:
				result, err = fetchDigest(cmd, pull.value, true)
			case issue.given:
				result, err = fetchDigest(cmd, issue.value, false)
			default:
				result, err = loadDigest(file, digest.ParseFile)
			}
			if err != nil {
				return reportReadFailure(cmd, digest.ReadFailed, err)
			}
			if asJSON {
				return printDigest(cmd, result, string(result.JSON()))
			}
			return printDigest(cmd, result, result.Markdown())
		}),
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON instead of Markdown")
	cmd.Flags().Var(&pull, "pr", "read a pull request's conversation, reviews and inline comments")
	cmd.Flags().Var(&issue, "issue", "read an issue's conversation")
	cmd.Flags().StringVar(&file, "render", "", "read a saved thread from `FILE`, with no network")
	cmd.MarkFlagsOneRequired("pr", "issue", "render")
	cmd.MarkFlagsMutuallyExclusive("pr", "issue", "render")
	return cmd
}

// printDigest keeps logins off stdout, which an agent reads: a stranger chooses
// their own.
func printDigest(cmd *cobra.Command, result digest.Digest, text string) error {
	for _, login := range result.WithheldLogins() {
		fmt.Fprintf(cmd.ErrOrStderr(), "sallyport: withheld the comments of %q\n", login)
	}
	if _, err := io.WriteString(cmd.OutOrStdout(), text); err != nil {
		return exitError{exitReadFailed, err}
	}
	return nil
}

// remoteError is a failure whose text may quote a login or a server. Only its
// reason goes to stdout.
type remoteError struct {
	error
	reason string
}

func reportReadFailure(cmd *cobra.Command, notice func(reason string) string, err error) error {
	reason := err.Error()
	if remote, ok := errors.AsType[remoteError](err); ok {
		reason = remote.reason
	}
	fmt.Fprint(cmd.OutOrStdout(), notice(reason))
	return exitError{exitReadFailed, err}
}

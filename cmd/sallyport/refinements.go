package main

import (
	"errors"

	"github.com/spf13/cobra"

	"sallyport/digest"
)

func refinementsCommand() *cobra.Command {
	var (
		issue threadNumber
		file  string
	)
	cmd := &cobra.Command{
		Use:   "refinements (N | --render FILE)",
		Short: "Print what people with write access added to an issue",
		Long: `Print the comments on an issue that people with write access wrote, oldest
first. Bots' comments, and those that hold only slash commands, are left out.

If the comments cannot be read whole, or anyone's permission cannot be told, the
output starts with REFINEMENT-READ-FAILED and the exit code is 3.

` + tokenHelp,
		Example: `  GH_TOKEN=$(gh auth token) sallyport refinements 7
  sallyport refinements --render comments.json`,
		DisableFlagsInUseLine: true,
		Args: func(cmd *cobra.Command, args []string) error {
			switch offline := cmd.Flags().Changed("render"); {
			case offline && len(args) == 0:
				return nil
			case !offline && len(args) == 1:
				return issue.Set(args[0])
			}
			return errors.New("give either an issue's number or --render FILE")
		},
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			var result digest.Digest
			var err error
			if issue.given {
				result, err = fetchDigest(cmd, issue.value, false)
			} else {
				result, err = loadDigest(file, digest.ParseRefinementsFile)
			}
			if err != nil {
				return reportReadFailure(cmd, digest.RefinementsReadFailed, err)
			}
			return printDigest(cmd, result, result.Refinements())
		}),
	}
	cmd.Flags().StringVar(&file, "render", "", "read saved comments from `FILE`, with no network")
	return cmd
}

package main

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"sallyport/internal/runner"
)

func runCommand() *cobra.Command {
	options := &runner.Options{Env: os.Environ(), Stdout: os.Stdout, Stderr: os.Stderr}
	run := &cobra.Command{
		Use:   "run [flags] -- COMMAND…",
		Short: "Claim a run, give it to an agent, and submit the result",
		Long: `Claim a run, check out its commit, and start COMMAND there with the prompt on
standard input and the run's files in SALLYPORT_* variables. Then push an
implementer's work, and submit the report or the failure.

In GitHub Actions the job needs "id-token: write". Elsewhere, set
SALLYPORT_CLAIM_TOKEN to the token from the run's notice.`,
		Example: `  sallyport run --url https://sallyport.example.com -- claude --print
  sallyport run --run "$RUN" -- sh -c 'my-agent "$SALLYPORT_DIFF" > "$SALLYPORT_REPORT"'`,
		// Without the dashes, a mistyped "start" would be taken for an agent.
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || cmd.ArgsLenAtDash() != 0 {
				return errors.New(`run needs "start", "finish", or an agent's command after "--"`)
			}
			return nil
		},
		RunE: action(func(cmd *cobra.Command, args []string) error {
			options.Command = args
			return runner.Run(cmd.Context(), *options)
		}),
	}
	start := &cobra.Command{
		Use:   "start",
		Short: "Claim a run and prepare it, for an agent that is a step of its own",
		Long: `Claim a run and check out its commit. The agent's variables go to the job's later
steps in GitHub Actions, and are printed for a shell's eval elsewhere.`,
		Example: `  sallyport run start --dir "$GITHUB_WORKSPACE"`,
		Args:    cobra.NoArgs,
		RunE:    action(func(cmd *cobra.Command, _ []string) error { return runner.Start(cmd.Context(), *options) }),
	}
	for _, cmd := range []*cobra.Command{run, start} {
		cmd.Flags().StringVar(&options.URL, "url", "", "the service's public URL (default $SALLYPORT_URL, else $SALLYPORT_PUBLIC_URL)")
		cmd.Flags().StringVar(&options.Run, "run", "", `the run's id (default $SALLYPORT_RUN, else the workflow's input "run")`)
		cmd.Flags().StringVar(&options.Dir, "dir", "", "an empty directory for the work tree (default $SALLYPORT_DIR, else a temporary one)")
	}

	var outcome string
	finish := &cobra.Command{
		Use:     "finish",
		Short:   "Push the work of a started run, and submit its report or its failure",
		Example: "  sallyport run finish\n  sallyport run finish --outcome failure",
		Args:    cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			return runner.Finish(cmd.Context(), *options, runner.Outcome(outcome))
		}),
	}
	finish.Flags().StringVar(&outcome, "outcome", string(runner.Success), `how the agent's step ended; anything but "success" fails the run`)

	run.AddCommand(start, finish)
	return run
}

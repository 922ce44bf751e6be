package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"sallyport/examples"
	"sallyport/internal/setup"
)

func setupCommand() *cobra.Command {
	var options setup.Options
	command := &cobra.Command{
		Use:   "setup",
		Short: "Register the GitHub Apps and write the settings",
		Long: `Register the gatekeeper and agent Apps from a browser, and write their keys to a
settings file that only you can read.

Setup adds what the file lacks and changes nothing that is in it, so run it again
to go on after an interruption. It ends by printing the workflow for your
repositories on standard output, and everything else on standard error.`,
		Example: `  sallyport setup --url https://sallyport.example.com --org acme
  sallyport setup --url https://sallyport.example.com --github https://ghe.example.com
  sallyport setup --workflow claude-code-action > sallyport.yml`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			options.Log = cmd.ErrOrStderr()
			result, err := setup.Run(cmd.Context(), options)
			if err != nil {
				return err
			}
			printNextSteps(cmd.ErrOrStderr(), options.File, result)
			_, err = io.WriteString(cmd.OutOrStdout(), result.Workflow)
			return err
		}),
	}
	flags := command.Flags()
	flags.StringVar(&options.PublicURL, "url", "", "the https:// `URL` at which GitHub will reach the service")
	flags.StringVar(&options.Organization, "org", "", "the `LOGIN` of the organization that owns the repositories (default: your own account)")
	flags.StringVar(&options.GitHub, "github", "", "the `URL` of your GitHub Enterprise (default https://github.com)")
	flags.BoolVar(&options.NoAgentApp, "no-agent-app", false, "register only the gatekeeper; agents can then review, but not push")
	flags.StringVar((*string)(&options.Workflow), "workflow", string(examples.CLI), "the `KIND` of workflow to print: cli or claude-code-action")
	flags.StringVar(&options.Listen, "listen", "127.0.0.1:8765", "the loopback `ADDRESS` of setup's own pages")
	flags.StringVar(&options.File, "env-file", defaultSettingsFile, "the `FILE` to write the settings to")
	cobra.CheckErr(command.RegisterFlagCompletionFunc("workflow",
		cobra.FixedCompletions([]string{string(examples.CLI), string(examples.ClaudeCodeAction)}, cobra.ShellCompDirectiveNoFileComp)))
	return command
}

func printNextSteps(w io.Writer, file string, result setup.Result) {
	flag := ""
	if file != defaultSettingsFile {
		flag = fmt.Sprintf(" --env-file %q", file)
	}
	fmt.Fprintf(w, "\n1. Start the service, where %s leads:\n     sallyport serve%s\n", result.PublicURL, flag)
	fmt.Fprintln(w, "2. Install on your repositories:")
	for _, install := range result.Installs {
		fmt.Fprintf(w, "     %-10s  %s\n", install.App, install.URL)
	}
	fmt.Fprintf(w, `3. Commit the workflow below as %s, with
   OWNER/sallyport@main replaced by a commit of Sallyport's repository.
   Add the repository secret ANTHROPIC_API_KEY.
4. Check it all:
     sallyport doctor%s OWNER/REPO
5. Comment /blis-pr-review on a pull request.

`, examples.WorkflowPath, flag)
}

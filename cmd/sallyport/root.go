package main

import "github.com/spf13/cobra"

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "sallyport",
		Short:         "Use AI agents on a public repository without trusting the public, or the agent",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		group("gate", "Ask one of the gates, with no server"), // gate subcommands
	)
	return root
}

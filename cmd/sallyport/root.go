package main

import "github.com/spf13/cobra"

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "sallyport",
		Short:         "Use AI agents on a public repository without trusting the public, or the agent",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		demoCommand(),
		serveCommand(),
		digestCommand(),
		refinementsCommand(),
		runCommand(),
		setupCommand(),
		doctorCommand(),
		backupCommand(),
		group("audit", "Work with the audit log", auditVerifyCommand()),
		group("config", "Work with a repository's sallyport.yml", configCheckCommand()),
		group("gate", "Ask one of the gates, with no server", gateAuthorCommand(), gateVerdictCommand()),
	)
	return root
}

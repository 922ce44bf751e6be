package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"

	"github.com/spf13/cobra"

	"sallyport/trust"
)

// personLogin admits the underscore in a managed user's login.
var personLogin = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

func gateAuthorCommand() *cobra.Command {
	var permission string
	cmd := &cobra.Command{
		Use:   "author [--permission P] LOGIN",
		Short: "Say whether an account's work may be given to an agent",
		Long: `Say whether an account has write access, or is an allowlisted bot.

  AUTHOR-GATE: allowed      exit code 0
  AUTHOR-GATE: blocked      exit code 1
  AUTHOR-GATE-READ-FAILED   exit code 3: it could not be told; admit nobody

Nothing else exits 0: bad arguments, and this help, exit 2.

` + tokenHelp,
		Example: `  sallyport gate author -- "$AUTHOR" && ./run-agent
  sallyport gate author --permission write maintainer`,
		DisableFlagParsing:    true,
		DisableFlagsInUseLine: true,
		RunE: action(func(cmd *cobra.Command, args []string) error {
			login, err := parseLogin(cmd, args)
			if err != nil {
				return err
			}
			decision, err := decideAuthor(cmd, login, permission)
			switch {
			case err != nil:
				return reportReadFailure(cmd, authorReadFailed, err)
			case decision.Access == trust.Granted:
				fmt.Fprintf(cmd.OutOrStdout(), "AUTHOR-GATE: allowed — @%s: %s\n", login, decision.Reason)
				return nil
			case decision.Access == trust.Denied:
				// Any text that ends in "[bot]" gets here, and must not start a line of its own.
				fmt.Fprintf(cmd.OutOrStdout(), "AUTHOR-GATE: blocked — @%s: %s\n", strings.Trim(fmt.Sprintf("%+q", login), `"`), decision.Reason)
				return exitError{code: exitFailure}
			}
			return reportReadFailure(cmd, authorReadFailed, fmt.Errorf("the permission of %s is unknown: %s", login, decision.Reason))
		}),
	}
	cmd.Flags().StringVar(&permission, "permission", "", "take `P` as GitHub's answer, with no network")
	return cmd
}

// parseLogin stands in for cobra, which exits 0 after printing help. Here 0
// means "allowed", so no argument that looks like a flag may end in it.
func parseLogin(cmd *cobra.Command, args []string) (string, error) {
	flags := cmd.Flags()
	switch err := flags.Parse(args); {
	case err != nil:
		return "", exitError{exitUsage, err}
	case flags.Changed("help"):
		return "", exitError{exitUsage, cmd.Help()}
	case flags.NArg() != 1:
		return "", exitError{exitUsage, fmt.Errorf("want one login, not %d arguments", flags.NArg())}
	}
	return flags.Arg(0), nil
}

// decideAuthor needs a token and a repository only if the law asks for a probe.
func decideAuthor(cmd *cobra.Command, login, permission string) (decision trust.Decision, err error) {
	who := trust.Account{Login: login, Type: trust.User}
	if who.IsBot() {
		who.Type = trust.Bot
	} else if !personLogin.MatchString(login) {
		return trust.Decision{}, errors.New("the argument is not a GitHub login")
	}
	decision = trust.Decide(who, botsFromEnvironment(), func() trust.Probe {
		if cmd.Flags().Changed("permission") {
			return trust.Probe{Status: http.StatusOK, Permission: cmp.Or(permission, "none")}
		}
		client, repo, setupErr := clientFromEnvironment(cmd)
		if err = setupErr; err != nil {
			return trust.Probe{}
		}
		return client.Probe(cmd.Context(), repo, login)
	})
	return decision, err
}

func authorReadFailed(reason string) string {
	return "AUTHOR-GATE-READ-FAILED\n\nThe gate could not decide: " + reason + ".\nThis is no denial, and it admits nobody.\n"
}

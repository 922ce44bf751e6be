package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"sallyport/trust"
)

func gateVerdictCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "verdict",
		Short: "Decide a delivery's next step from evidence in the environment",
		Long: `Decide a delivery's next step. It needs no network.

  CI_STATUS          success, failure, unknown
  PLAN_GATE          pass, absent, regression, conflicts, unverified
  AGENT_VERDICT      GREEN, NOT-GREEN, MISSING
  QA_VERDICT         PASS, BLOCK, MISSING
  DISMISSALS         none, open, unknown
  MERGE_STATE        mergeable, conflicting, unknown
  REVIEWS_SKIPPED    true, false
  ROUND, MAX_ROUNDS  digits
  CONFLICT_FILES     optional: one path to a line, for the reason

Prints decision=ready|correct|needs-human|recheck and reason=TEXT, and exits 0.
Any other value needs a human. A missing variable or a bad counter exits 2.`,
		Example: `  CI_STATUS=success PLAN_GATE=absent AGENT_VERDICT=GREEN QA_VERDICT=PASS \
  DISMISSALS=none MERGE_STATE=mergeable REVIEWS_SKIPPED=false ROUND=0 MAX_ROUNDS=3 \
  sallyport gate verdict >> "$GITHUB_OUTPUT"`,
		Args: cobra.NoArgs,
		RunE: action(func(cmd *cobra.Command, _ []string) error {
			evidence, err := evidenceFromEnvironment()
			if err != nil {
				return exitError{exitUsage, err}
			}
			verdict := trust.Judge(evidence)
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "decision=%s\nreason=%s\n", verdict.Next, verdict.Reason)
			return err
		}),
	}
}

func evidenceFromEnvironment() (trust.Evidence, error) {
	var problems []string
	required := func(name string) string {
		value := os.Getenv(name)
		if value == "" {
			problems = append(problems, name+" is unset or empty")
		}
		return value
	}
	counter := func(name string) int {
		value := required(name)
		if strings.Trim(value, "0123456789") != "" {
			problems = append(problems, fmt.Sprintf("%s must be digits, not %.40q", name, value))
		}
		n, _ := strconv.Atoi(value) // too many digits give the largest int
		return n
	}
	evidence := trust.Evidence{
		CI:            trust.CIStatus(required("CI_STATUS")),
		Plan:          trust.PlanGate(required("PLAN_GATE")),
		Review:        trust.ReviewVerdict(required("AGENT_VERDICT")),
		QA:            trust.QAVerdict(required("QA_VERDICT")),
		Dismissals:    trust.Dismissals(required("DISMISSALS")),
		Merge:         trust.MergeState(required("MERGE_STATE")),
		Reviews:       trust.Reviews(required("REVIEWS_SKIPPED")),
		Round:         counter("ROUND"),
		MaxRounds:     counter("MAX_ROUNDS"),
		ConflictFiles: strings.Split(os.Getenv("CONFLICT_FILES"), "\n"),
	}
	if problems != nil {
		return trust.Evidence{}, errors.New(strings.Join(problems, "; "))
	}
	return evidence, nil
}

package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Summary lists every setting that applies, one to a line, by its key in the file.
func (r Repository) Summary() string {
	var commands []string
	for _, name := range slices.Sorted(maps.Keys(r.Commands)) {
		commands = append(commands, fmt.Sprintf("%s (%s)", name, r.Commands[name]))
	}
	var out strings.Builder
	line := func(key string, values ...string) {
		fmt.Fprintf(&out, "%-28s%s\n", key, cmp.Or(strings.Join(values, ", "), "none"))
	}
	line("mode", string(r.Mode))
	line("workflow", r.Workflow)
	line("commands", commands...)
	line("trusted_bots", r.TrustedBots...)
	line("vouching", fmt.Sprint(r.Vouching))
	line("limits.repository_per_hour", fmt.Sprint(r.Limits.RepositoryPerHour))
	line("limits.person_per_hour", fmt.Sprint(r.Limits.PersonPerHour))
	line("limits.claim", minutes(r.Limits.Claim))
	line("limits.run", minutes(r.Limits.Run))
	line("review.automatic", fmt.Sprint(r.Review.Automatic))
	line("review.perspectives", r.Review.Perspectives...)
	line("review.blocking_words", r.Review.BlockingWords...)
	line("review.exempt.paths", r.Review.Exempt.Paths...)
	line("review.exempt.authors", r.Review.Exempt.Authors...)
	line("delivery.max_rounds", fmt.Sprint(r.Delivery.MaxRounds))
	line("delivery.required_checks", r.Delivery.RequiredChecks...)
	line("delivery.qa_check", r.Delivery.QACheck)
	line("delivery.plan_check", r.Delivery.PlanCheck)
	line("delivery.wait", minutes(r.Delivery.Wait))
	return out.String()
}

func minutes(d time.Duration) string {
	if d%time.Minute != 0 {
		return d.String()
	}
	return fmt.Sprintf("%dm", d/time.Minute)
}

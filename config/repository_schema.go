package config

import (
	"regexp"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"sallyport/trust"
)

// schema returns the reader of a whole file, which fills in r.
func (r *Repository) schema() reader {
	return section(
		field{"mode", one(&r.Mode, choice(Enforce, Observe))},
		field{"workflow", one(&r.Workflow, workflowName)},
		field{"commands", r.readCommands},
		field{"trusted_bots", list(&r.TrustedBots, botLogin)},
		field{"vouching", one(&r.Vouching, boolean)},
		field{"limits", section(
			field{"repository_per_hour", one(&r.Limits.RepositoryPerHour, number(1, 1_000_000))},
			field{"person_per_hour", one(&r.Limits.PersonPerHour, number(1, 1_000_000))},
			field{"claim", one(&r.Limits.Claim, duration)},
			field{"run", one(&r.Limits.Run, duration)},
		)},
		field{"review", section(
			field{"automatic", one(&r.Review.Automatic, boolean)},
			field{"perspectives", list(&r.Review.Perspectives, perspective)},
			field{"blocking_words", list(&r.Review.BlockingWords, blockingWord)},
			field{"exempt", section(
				field{"paths", list(&r.Review.Exempt.Paths, pathGlob)},
				field{"authors", list(&r.Review.Exempt.Authors, anyLogin)},
			)},
		)},
		field{"delivery", section(
			field{"max_rounds", one(&r.Delivery.MaxRounds, number(0, 100))},
			field{"required_checks", list(&r.Delivery.RequiredChecks, checkName)},
			field{"qa_check", optional(one(&r.Delivery.QACheck, checkName))},
			field{"plan_check", optional(one(&r.Delivery.PlanCheck, checkName))},
			field{"wait", one(&r.Delivery.Wait, duration)},
		)},
	)
}

func (r *Repository) readCommands(v value) *Error {
	r.Commands = map[string]trust.Role{}
	return v.pairs(`"command: role" lines, or {} for no commands`, func(_ string, key, entry value) *Error {
		var name string
		if err := one(&name, commandName)(key); err != nil {
			return err
		}
		if name == "/sallyport" {
			return key.errorf("/sallyport is reserved for Sallyport's own commands")
		}
		var role trust.Role
		err := one(&role, choice(trust.Reviewer, trust.Implementer, trust.Delivery))(entry)
		r.Commands[name] = role
		return err
	})
}

// matching is the form of a text that fits pattern once it is normalised.
func matching(what, pattern string, normalise func(string) string) form[string] {
	compiled := regexp.MustCompile(`^(?:` + pattern + `)$`)
	return form[string]{what, func(text string) (string, bool) {
		text = normalise(text)
		return text, compiled.MatchString(text)
	}}
}

var (
	workflowName = matching("the name of a file in .github/workflows with no directory, such as sallyport.yml",
		`\w[\w.-]*\.(?i:ya?ml)`, strings.TrimSpace)
	commandName = matching(`"/name" or "@name", in letters, digits, - and _`,
		`[/@][a-z0-9](?:[a-z0-9_-]*[a-z0-9])?`, strings.ToLower)
	// Copilot is the one bot whose login has no suffix. Any other such entry would never match.
	botLogin = matching(`a bot's login with its suffix, such as "dependabot[bot]"`,
		`[a-z0-9][\w-]*\[bot\]|copilot`, strings.ToLower)
	anyLogin = matching(`a login with no @, such as "dependabot[bot]"`,
		`[a-z0-9][\w-]*(?:\[bot\])?`, strings.ToLower)
	perspective = matching("a name, such as security",
		`.*[\pL\pN].*`, strings.TrimSpace)
	blockingWord = matching("a word, such as BLOCKER or CANNOT_ANSWER",
		`[\pL\pN]+(?:[ _-][\pL\pN]+)*`, strings.ToUpper)

	checkName = form[string]{"the name of a check that is not Sallyport's own", func(text string) (string, bool) {
		return text, !strings.HasPrefix(strings.ToLower(text), "sallyport/")
	}}
	pathGlob = form[string]{`a pattern with no leading !, such as "docs/**"`, func(text string) (string, bool) {
		if strings.HasSuffix(text, "/") {
			text += "**"
		}
		text = strings.TrimPrefix(strings.TrimPrefix(text, "./"), "/")
		return text, doublestar.ValidatePattern(text) && !strings.HasPrefix(text, "!")
	}}
)

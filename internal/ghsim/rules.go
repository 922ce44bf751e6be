package ghsim

import "slices"

// RequiredCheck is a status or a check run that must pass before a merge.
type RequiredCheck struct {
	Context string
	AppID   int64 // the App that must report it; 0 admits any
}

// Rules are a branch's required checks, by where GitHub keeps them.
type Rules struct {
	Ruleset    []RequiredCheck
	Protection []RequiredCheck // classic branch protection
}

// SetRules replaces a branch's rules. They show in the API and in pull requests'
// merge states, and stop no push.
func (r *Repo) SetRules(branch string, rules Rules) { r.s.update(func() { r.rules[branch] = rules }) }

// passes reports whether all that bears the check's name on a commit succeeded.
func (r *Repo) passes(sha string, required RequiredCheck) bool {
	status := r.latestStatus(sha, required.Context)
	runs := where(r.latestCheckRuns(sha), func(run CheckRun) bool { return run.Name == required.Context })
	return (status.State == "success" || status.State == "" && runs != nil) &&
		!slices.ContainsFunc(runs, func(run CheckRun) bool { return !run.passed() })
}

func getBranch(c *call) reply {
	name := c.PathValue("branch")
	if c.repo.branches[name] == "" {
		return failure(404, "Branch not found")
	}
	type checkJSON struct {
		Context string `json:"context"`
		AppID   *int64 `json:"app_id"`
	}
	var branch struct {
		Name       string     `json:"name"`
		Commit     commitJSON `json:"commit"`
		Protected  bool       `json:"protected"`
		Protection struct {
			Enabled  bool `json:"enabled"`
			Required struct {
				Enforcement string      `json:"enforcement_level"`
				Contexts    []string    `json:"contexts"`
				Checks      []checkJSON `json:"checks"`
			} `json:"required_status_checks"`
		} `json:"protection"`
	}
	rules, required := c.repo.rules[name], &branch.Protection.Required
	branch.Name, branch.Commit.SHA = name, c.repo.branches[name]
	branch.Protected, branch.Protection.Enabled = len(rules.Protection)+len(rules.Ruleset) > 0, len(rules.Protection) > 0
	required.Enforcement = "off"
	if branch.Protection.Enabled {
		required.Enforcement = "non_admins"
	}
	required.Contexts = each(rules.Protection, func(r RequiredCheck) string { return r.Context })
	required.Checks = each(rules.Protection, func(r RequiredCheck) checkJSON { return checkJSON{r.Context, orNull(r.AppID)} })
	return ok(branch)
}

func listBranchRules(c *call) reply {
	type checkJSON struct {
		Context string `json:"context"`
		AppID   int64  `json:"integration_id,omitempty"`
	}
	type ruleJSON struct {
		Type       string `json:"type"`
		SourceType string `json:"ruleset_source_type"`
		Source     string `json:"ruleset_source"`
		RulesetID  int64  `json:"ruleset_id"`
		Parameters struct {
			Strict bool        `json:"strict_required_status_checks_policy"`
			Checks []checkJSON `json:"required_status_checks"`
		} `json:"parameters"`
	}
	var rulesets [][]RequiredCheck
	if checks := c.repo.rules[c.PathValue("branch")].Ruleset; len(checks) > 0 {
		rulesets = append(rulesets, checks)
	}
	return list(c, rulesets, func(checks []RequiredCheck) ruleJSON {
		rule := ruleJSON{Type: "required_status_checks", SourceType: "Repository", Source: c.repo.fullName(), RulesetID: 1}
		rule.Parameters.Checks = each(checks, func(r RequiredCheck) checkJSON { return checkJSON(r) })
		return rule
	})
}

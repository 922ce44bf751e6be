package doctor

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// expected is what the agent's workflow has to agree with.
type expected struct{ publicURL, gatekeeper string }

// The events that carry a command, and all those that a stranger can cause with text or code.
var (
	commandEvents  = []string{"issue_comment", "issues", "pull_request_review", "pull_request_review_comment"}
	strangerEvents = append([]string{"discussion", "discussion_comment", "pull_request", "pull_request_target", "workflow_run"}, commandEvents...)
)

const compare = "Compare it with the workflow that `sallyport setup` prints."

// judgeWorkflow returns the problems of the workflow that runs are dispatched to.
func judgeWorkflow(file workflowFile, want expected) []Finding {
	w, err := parseWorkflow(file.text)
	if err != nil {
		return []Finding{failed(file.name+" is not a valid workflow: "+err.Error(), compare)}
	}
	problems := judgeTriggers(w)
	if !file.active {
		problems = append(problems, failed(file.name+" is disabled", "Enable it on the repository's Actions tab."))
	}
	if !runInput.MatchString(w.RunName) {
		problems = append(problems, warning("run-name lacks the run's id, so a job that dies may go unnoticed until its deadline",
			"Add: run-name: Sallyport ${{ inputs.role }} ${{ inputs.run }}"))
	}
	claimed := false
	for _, name := range w.jobNames() {
		j := w.Jobs[name]
		claims := slices.ContainsFunc(j.Steps, step.claims)
		claimed = claimed || claims
		problems = append(problems, judgePermissions(name, cmp.Or(j.Permissions, w.Permissions), claims)...)
		for _, s := range j.Steps {
			problems = append(problems, judgeStep(s, want, s.Env, j.Env, w.Env)...)
		}
	}
	if !claimed {
		problems = append(problems, unknown("which job claims the run: no step uses Sallyport's action or `sallyport run`",
			"See that it has `id-token: write`, and SALLYPORT_URL set to "+want.publicURL))
	}
	// Steps and jobs tend to repeat one mistake.
	seen := map[Finding]bool{}
	return slices.DeleteFunc(problems, func(f Finding) (repeated bool) { repeated, seen[f] = seen[f], true; return repeated })
}

var runInput = regexp.MustCompile(`(?i)\$\{\{.*\binputs\.run\b`)

func judgeTriggers(w workflow) (problems []Finding) {
	if open := w.On.among(strangerEvents); len(open) > 0 {
		problems = append(problems, failed("it also starts on "+list(open)+", which no gate guards", "Leave only workflow_dispatch under `on`."))
	}
	node, ok := w.On["workflow_dispatch"]
	var dispatch struct {
		Inputs map[string]struct {
			Required bool
			Default  *string
		}
	}
	if !ok || node.Decode(&dispatch) != nil {
		return append(problems, failed("it has no valid workflow_dispatch trigger", compare))
	}
	sent, declared := []string{"role", "run"}, slices.Sorted(maps.Keys(dispatch.Inputs))
	if missing := without(sent, declared); len(missing) > 0 {
		problems = append(problems, failed("workflow_dispatch lacks the inputs "+list(missing), compare))
	}
	for _, name := range without(declared, sent) {
		if input := dispatch.Inputs[name]; input.Required && input.Default == nil {
			problems = append(problems, failed("it requires the input "+name+", which Sallyport does not send", "Give that input a default."))
		}
	}
	return problems
}

// judgePermissions holds every job to a read-only token, since one job can feed another.
func judgePermissions(job string, p *permissions, claims bool) (problems []Finding) {
	const fix = "Set `permissions: {contents: read, id-token: write}`."
	if p == nil {
		return []Finding{failed("job "+job+" has the repository's default permissions, which may write and cannot claim a run", fix)}
	}
	if writes := p.writes(); writes != nil {
		problems = append(problems, failed("the token of job "+job+" can write "+list(writes), fix))
	}
	if claims && !p.hasIdentity() {
		problems = append(problems, failed("job "+job+" cannot claim a run without id-token: write", fix))
	}
	return problems
}

var (
	runCommand = regexp.MustCompile(`\bsallyport"?\s+run\b(\s+finish\b)?`)
	urlFlag    = regexp.MustCompile(`(?s)\bsallyport"?\s+run\b.*?--url[=\s]+["']?([^\s"']+)`)
)

func (s step) usesSallyport() bool { return strings.HasSuffix(s.action(), "/sallyport") }

func (s step) claims() bool {
	if s.usesSallyport() {
		return s.With["step"] != "finish" && s.With["step"] != "install"
	}
	match := runCommand.FindStringSubmatch(s.Run)
	return match != nil && match[1] == ""
}

// serviceURL returns where a step would claim its run. The scopes come innermost first.
func (s step) serviceURL(scopes []variables) string {
	url := s.With["url"]
	if match := urlFlag.FindStringSubmatch(s.Run); match != nil {
		url = match[1]
	}
	for _, name := range []string{"SALLYPORT_URL", "SALLYPORT_PUBLIC_URL"} {
		for _, scope := range scopes {
			url = cmp.Or(url, scope[name])
		}
	}
	return strings.TrimRight(strings.TrimSpace(url), "/")
}

func judgeStep(s step, want expected, scopes ...variables) (problems []Finding) {
	if strings.HasPrefix(s.Uses, "OWNER/") {
		problems = append(problems, failed(s.Uses+" is a placeholder", "Replace it with the repository that you got Sallyport from, at a commit."))
	}
	if url := s.serviceURL(scopes); s.claims() && url != want.publicURL && want.publicURL != "" {
		fix := "SALLYPORT_URL must be exactly " + want.publicURL
		if strings.Contains(url, "$") {
			problems = append(problems, unknown("the service's URL, which comes from a variable", fix))
		} else {
			problems = append(problems, failed(fmt.Sprintf("it would claim its runs at %q", url), fix))
		}
	}
	if s.isClaude() {
		problems = append(problems, judgeClaudeStep(s, want.gatekeeper)...)
	}
	return problems
}

func judgeClaudeStep(s step, gatekeeper string) (problems []Finding) {
	const token = "Set `github_token: ${{ env.GH_TOKEN || github.token }}`."
	switch given := strings.TrimSpace(s.With["github_token"]); {
	case given == "":
		problems = append(problems, failed("claude-code-action has no github_token, so it fetches one that can write", token))
	case !readOnlyToken.MatchString(given):
		problems = append(problems, unknown("whether claude-code-action's github_token can write", token))
	}
	bots := s.With["allowed_bots"]
	named := slices.ContainsFunc(strings.Split(bots, ","), func(bot string) bool {
		bot = strings.TrimSuffix(strings.ToLower(strings.TrimSpace(bot)), "[bot]")
		return bot == "*" || bot == strings.ToLower(gatekeeper)
	})
	fix := "Add " + gatekeeper + "[bot] to allowed_bots."
	switch {
	case named:
	case isExpression(bots):
		problems = append(problems, unknown("whether allowed_bots, which comes from a variable, names the gatekeeper", fix))
	default:
		problems = append(problems, failed("claude-code-action would refuse runs that the gatekeeper starts", fix))
	}
	return problems
}

// readOnlyToken matches the job's own token, with or without the run's before it.
// The run's alone is empty without the agent App.
var readOnlyToken = regexp.MustCompile(`(?i)^\$\{\{\s*(env\.GH_TOKEN\s*\|\|\s*)?(github\.token|secrets\.GITHUB_TOKEN)\s*\}\}$`)

package doctor

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"sallyport/config"
	"sallyport/internal/gh"
)

// judgeRivals finds the workflows that a comment starts directly, and that look
// for one of Sallyport's commands. Those pass no gate and read no digest.
func judgeRivals(files []workflowFile, settings config.Repository) []Finding {
	var problems []Finding
	parsed := map[string]workflow{}
	for _, file := range files {
		w, err := parseWorkflow(file.text)
		if err != nil && file.active && file.name != settings.Workflow {
			problems = append(problems, unknown("what starts "+file.name+": "+err.Error(), "Correct or delete that file."))
		}
		parsed[file.name] = w
	}
	for _, file := range files {
		if !file.active || file.name == settings.Workflow || len(parsed[file.name].On.among(commandEvents)) == 0 {
			continue
		}
		reached := withCalled(file.name, parsed)
		shared := slices.DeleteFunc(slices.Sorted(maps.Keys(settings.Commands)), func(command string) bool {
			return !slices.ContainsFunc(reached, func(w workflow) bool { return w.answers(command) })
		})
		switch detail := file.name + " also answers " + list(shared) + ", with no gate before it"; {
		case len(shared) == 0:
		case settings.Mode == config.Observe:
			problems = append(problems, warning(detail, "Delete it in the commit that ends observe mode."))
		default:
			problems = append(problems, failed(detail, "Delete or disable it, or give Sallyport other commands in "+config.RepositoryPath+"."))
		}
	}
	return orFine(problems, "none in this repository answers the same commands")
}

// withCalled returns a workflow and those of the same repository that it calls.
func withCalled(name string, all map[string]workflow) (reached []workflow) {
	seen := map[string]bool{name: true}
	reached = append(reached, all[name])
	for i := 0; i < len(reached); i++ {
		for _, j := range reached[i].Jobs {
			if called, local := strings.CutPrefix(j.Uses, "./"+gh.WorkflowDirectory+"/"); local && !seen[called] {
				seen[called], reached = true, append(reached, all[called])
			}
		}
	}
	return reached
}

func (w workflow) answers(command string) bool {
	// A path or a package, such as scripts/review or @claude/sdk, is not the command.
	word := regexp.MustCompile(`(?i)(^|[^\w./@}-])` + regexp.QuoteMeta(command) + `([^\w/@-]|$)`)
	if word.MatchString(w.jobText) {
		return true
	}
	for _, j := range w.Jobs {
		for _, s := range j.Steps {
			if command == "@claude" && s.isClaude() && s.With["trigger_phrase"] == "" && s.With["prompt"] == "" {
				return true // the action's own default
			}
		}
	}
	return false
}

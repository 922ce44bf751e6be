// Package examples holds the workflows that users copy and the prompts that
// agents are given, so that the binary prints the very files that are tested.
package examples

import (
	"embed"
	"fmt"
	"regexp"
	"strings"
	"text/template"

	"sallyport/trust"
)

var (
	//go:embed workflows prompts
	files embed.FS
	//go:embed report.schema.json
	reportSchema string

	prompts = template.Must(template.ParseFS(files, "prompts/*.md"))
)

// Agent names an example workflow.
type Agent string

// The agents that have a workflow.
const (
	CLI              Agent = "cli"
	ClaudeCodeAction Agent = "claude-code-action"
)

// WorkflowPath is where a repository keeps its copy of a workflow.
const WorkflowPath = ".github/workflows/sallyport.yml"

// Both go into YAML unquoted, so nothing that YAML or Actions would act on may be in them.
var (
	plainURL  = regexp.MustCompile(`^https?://[\w.:/\[\]%~-]*[\w\]]$`)
	plainSlug = regexp.MustCompile(`^\w[\w-]*$`)
)

// Workflow returns an agent's workflow for the service at publicURL, whose
// gatekeeper App has the given slug or login.
func Workflow(agent Agent, publicURL, gatekeeper string) (string, error) {
	text, err := files.ReadFile("workflows/" + string(agent) + "/sallyport.yml")
	if err != nil {
		return "", fmt.Errorf("there is no workflow for %q: choose %q or %q", agent, CLI, ClaudeCodeAction)
	}
	publicURL, gatekeeper = strings.TrimRight(publicURL, "/"), strings.TrimSuffix(gatekeeper, "[bot]")
	if !plainURL.MatchString(publicURL) {
		return "", fmt.Errorf("%q is not a plain http or https URL", publicURL)
	}
	if !plainSlug.MatchString(gatekeeper) {
		return "", fmt.Errorf("%q is not a GitHub App's slug", gatekeeper)
	}
	return strings.NewReplacer("https://sallyport.example.com", publicURL, "YOUR-GATEKEEPER", gatekeeper).Replace(string(text)), nil
}

// ReportSchema returns the JSON Schema of a reviewer's report.
func ReportSchema() string { return reportSchema }

// Briefing is what a prompt tells an agent about its run. It holds no text from
// the thread: that stays in the files which the prompt names.
type Briefing struct {
	Role         trust.Role
	Repository   string
	Number       int
	PullRequest  bool
	Commit       string
	BaseRef      string
	Perspectives []string
	Restored     []string // paths at which the work tree follows the default branch

	Request, Digest, Diff, Report string // paths
}

// Prompt returns the prompt for a run's role.
func Prompt(b Briefing) (string, error) {
	name := "review.md"
	if b.Role.Pushes() {
		name = "implement.md"
	} else if !b.Role.Reviews() {
		return "", fmt.Errorf("there is no prompt for the role %q", b.Role)
	}
	var prompt strings.Builder
	err := prompts.ExecuteTemplate(&prompt, name, struct {
		Briefing
		Schema string
	}{b, strings.TrimSpace(reportSchema)})
	return prompt.String(), err
}

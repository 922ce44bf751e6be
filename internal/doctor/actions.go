package doctor

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// workflowFile is a file in the workflows' directory, and whether Actions would start it.
type workflowFile struct {
	name   string
	text   []byte
	active bool
}

// workflow is the part of Actions' syntax that the checks read.
type workflow struct {
	RunName     string         `yaml:"run-name"`
	On          triggers       `yaml:"on"`
	Permissions *permissions   `yaml:"permissions"`
	Env         variables      `yaml:"env"`
	Jobs        map[string]job `yaml:"jobs"`

	jobText string // every value under jobs and env, without comments
}

type job struct {
	Permissions *permissions `yaml:"permissions"`
	Env         variables    `yaml:"env"`
	Uses        string       `yaml:"uses"` // a reusable workflow, instead of steps
	Steps       []step       `yaml:"steps"`
}

type step struct {
	Uses string    `yaml:"uses"`
	Run  string    `yaml:"run"`
	With variables `yaml:"with"`
	Env  variables `yaml:"env"`
}

func parseWorkflow(text []byte) (w workflow, err error) {
	var document yaml.Node
	if err := yaml.Unmarshal(text, &document); err != nil {
		return w, err
	}
	var parts struct{ Env, Jobs yaml.Node }
	if err := cmp.Or(document.Decode(&w), document.Decode(&parts)); err != nil {
		return w, err
	}
	var values strings.Builder
	writeValues(&values, &parts.Env)
	writeValues(&values, &parts.Jobs)
	w.jobText = values.String()
	return w, nil
}

// writeValues follows no alias: its anchor is written where it stands.
func writeValues(to *strings.Builder, node *yaml.Node) {
	if node.Kind == yaml.ScalarNode {
		to.WriteString(node.Value + "\n")
	}
	for _, child := range node.Content {
		writeValues(to, child)
	}
}

func (w workflow) jobNames() []string { return slices.Sorted(maps.Keys(w.Jobs)) }

// variables is a map of names to text. An expression in its place reads as empty.
type variables map[string]string

func (v *variables) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return nil
	}
	return node.Decode((*map[string]string)(v))
}

// triggers holds each event's settings. It is written as a name, a list or a map.
type triggers map[string]yaml.Node

func (t *triggers) UnmarshalYAML(node *yaml.Node) error {
	names := []string{node.Value}
	switch node.Kind {
	case yaml.MappingNode:
		return node.Decode((*map[string]yaml.Node)(t))
	case yaml.SequenceNode:
		if err := node.Decode(&names); err != nil {
			return err
		}
	}
	*t = triggers{}
	for _, name := range names {
		(*t)[name] = yaml.Node{}
	}
	return nil
}

// among returns those of the events that start the workflow.
func (t triggers) among(events []string) []string {
	return slices.DeleteFunc(slices.Clone(events), func(event string) bool { _, ok := t[event]; return !ok })
}

// permissions are those of a job's token: one word for all, or a level for each scope.
type permissions struct {
	all    string // read-all or write-all
	scopes map[string]string
}

func (p *permissions) UnmarshalYAML(node *yaml.Node) error {
	if node.Kind == yaml.ScalarNode {
		return node.Decode(&p.all)
	}
	return node.Decode(&p.scopes)
}

// writes returns what the token can change on GitHub.
func (p *permissions) writes() (scopes []string) {
	if p.all != "" && p.all != "read-all" {
		return []string{"everything"}
	}
	for _, scope := range slices.Sorted(maps.Keys(p.scopes)) {
		if level := p.scopes[scope]; scope != "id-token" && level != "read" && level != "none" {
			scopes = append(scopes, scope)
		}
	}
	return scopes
}

func (p *permissions) hasIdentity() bool {
	return p.all == "write-all" || p.scopes["id-token"] == "write"
}

// action returns the repository of the step's action, in lower case.
func (s step) action() string {
	name, _, _ := strings.Cut(strings.ToLower(s.Uses), "@")
	return name
}

func (s step) isClaude() bool { return s.action() == "anthropics/claude-code-action" }

func isExpression(value string) bool { return strings.Contains(value, "${{") }

package gateway

import (
	"cmp"
	"encoding/json"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"sallyport/gateway/internal/mcpwire"
	"sallyport/gateway/policy"
)

const (
	maxAgentName       = 64
	maxPrefix          = 20
	maxDefinitionBytes = 256 << 10
	maxInvalidListed   = 100
)

var (
	agentName  = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)
	notInName  = regexp.MustCompile(`[^a-zA-Z0-9_-]+`)
	notInSlug  = regexp.MustCompile(`[^a-z0-9]+`)
	schemaType = regexp.MustCompile(`^(array|boolean|integer|null|number|object|string)$`)
)

// slug has no underscore, so no two prefixes lead to one tool name.
func slug(name string) string {
	s := strings.Trim(notInSlug.ReplaceAllString(strings.ToLower(name), "-"), "-")
	return cmp.Or(strings.TrimRight(s[:min(len(s), maxPrefix)], "-"), "server")
}

// nameFor returns the name that agents see. It depends on no other tool, so it
// never changes, and it fits the strictest clients.
func nameFor(prefix, toolName string) string {
	name := prefix + policy.NameSeparator + toolName
	if agentName.MatchString(name) {
		return name
	}
	name, suffix := notInName.ReplaceAllString(name, "_"), "-"+keyOf(toolName)[:8]
	return name[:min(len(name), maxAgentName-len(suffix))] + suffix
}

// definition is a tool as its server describes it.
type definition struct {
	raw               json.RawMessage
	hash              string // of all of it: any member may speak to a model
	name, description string
	risk              policy.Risk
}

// schema is as much of a JSON Schema as clients insist on. They refuse a whole
// list of tools for one that does not fit.
type schema struct {
	Type       policy.Values              `json:"type"`
	Properties map[string]json.RawMessage `json:"properties"`
	Required   []string                   `json:"required"`
}

func (s *schema) check(field string) error {
	for _, name := range s.Type {
		if !schemaType.MatchString(name) {
			return fmt.Errorf("its %s has the unknown type %.40q", field, name)
		}
	}
	for name, property := range s.Properties {
		if kind := mcpwire.Kind(property); kind != '{' && kind != 't' && kind != 'f' {
			return fmt.Errorf("in its %s, the property %.40q is no schema", field, name)
		}
	}
	return nil
}

func parseDefinition(raw json.RawMessage) (definition, error) {
	var tool struct {
		Name         string       `json:"name"`
		Title        string       `json:"title"`
		Description  string       `json:"description"`
		InputSchema  schema       `json:"inputSchema"`
		OutputSchema schema       `json:"outputSchema"`
		Annotations  policy.Hints `json:"annotations"`
	}
	d := definition{raw: raw}
	d.name, _ = mcpwire.Text(mcpwire.Member(raw, "name"))
	if len(raw) > maxDefinitionBytes {
		return d, fmt.Errorf("it is larger than %d KiB", maxDefinitionBytes>>10)
	}
	var err error
	if d.hash, err = canonicalHash(raw); err != nil {
		return d, fmt.Errorf("it repeats a key, is not UTF-8, or is nested more than %d deep", maxDepth)
	}
	if err := jsonv2.Unmarshal(raw, &tool); err != nil {
		if wrong, ok := errors.AsType[*jsonv2.SemanticError](err); ok && wrong.JSONPointer != "" {
			return d, fmt.Errorf("its %.80s has the wrong type", fieldPath(wrong.JSONPointer))
		}
		return d, errors.New("it is not a JSON object")
	}
	d.description, d.risk = tool.Description, policy.Classify(d.name, tool.Annotations)
	if !slices.Equal(tool.InputSchema.Type, policy.Values{"object"}) {
		return d, errors.New(`its inputSchema does not have the type "object"`)
	}
	return d, cmp.Or(checkName("its name", d.name), tool.InputSchema.check("inputSchema"), tool.OutputSchema.check("outputSchema"))
}

// InvalidTool is a definition that was left out of the catalog.
type InvalidTool struct {
	ToolName string `json:"toolName"`
	Problem  string `json:"problem"`
}

// parseDefinitions leaves out every definition that shares its name: nobody can
// say which of them a call would reach.
func parseDefinitions(prefix string, listed []json.RawMessage) (valid []definition, invalid []InvalidTool) {
	parsed, problems, uses := make([]definition, len(listed)), make([]error, len(listed)), map[string]int{}
	for i, raw := range listed {
		parsed[i], problems[i] = parseDefinition(raw)
		uses[nameFor(prefix, parsed[i].name)]++
	}
	for i, d := range parsed {
		if problems[i] == nil && uses[nameFor(prefix, d.name)] > 1 {
			problems[i] = errors.New("another tool has the same name")
		}
		if problems[i] == nil {
			valid = append(valid, d)
		} else if len(invalid) < maxInvalidListed {
			invalid = append(invalid, InvalidTool{shorten(d.name, maxNameBytes), problems[i].Error()})
		}
	}
	return valid, invalid
}

// renamed returns a valid definition under another name, and otherwise as it is.
func renamed(raw json.RawMessage, name string) json.RawMessage {
	out := mcpwire.AppendText([]byte(`{"name":`), name)
	_ = mcpwire.Members(raw, func(member []byte, value json.RawMessage) {
		if string(member) != "name" {
			out = append(append(mcpwire.AppendText(append(out, ','), string(member)), ':'), value...)
		}
	})
	return append(out, '}')
}

func (b *Builtin) definition() json.RawMessage {
	return fmt.Appendf(nil, `{"name":%s,"description":%s,"inputSchema":%s,"annotations":{"readOnlyHint":true}}`,
		mcpwire.AppendText(nil, b.Name), mcpwire.AppendText(nil, b.Description), b.InputSchema)
}

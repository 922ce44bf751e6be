package config

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"go.yaml.in/yaml/v4"
)

// With these limits and a schema of fixed depth, aliases cannot blow a file up.
const (
	maxEntries   = 500
	maxTextBytes = 255
)

// value is a node of the file, and the dotted key that led to it.
type value struct {
	node *yaml.Node
	key  string
}

// A reader checks a value and stores it.
type reader func(value) *Error

// field is one key of a section.
type field struct {
	name string
	read reader
}

// blank reports whether nothing was written, as after a key whose entries are all commented out.
func blank(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Tag == "!!null" }

func (v value) resolved() *yaml.Node { return cmp.Or(v.node.Alias, v.node) }

func (v value) errorf(format string, args ...any) *Error {
	problem := fmt.Sprintf(format, args...)
	if v.key != "" {
		problem = v.key + ": " + problem
	}
	return &Error{v.node.Line, problem}
}

func (v value) expected(what string) *Error {
	node := v.resolved()
	found := fmt.Sprintf("%.60q", node.Value)
	switch {
	case node.Kind == yaml.MappingNode:
		found = "keys and values"
	case node.Kind == yaml.SequenceNode:
		found = "a list"
	case blank(node):
		found = "nothing"
	}
	return v.errorf("expected %s, found %s", what, found)
}

// text returns a scalar as it was written, whatever type YAML would give it.
func (v value) text(what string) (string, *Error) {
	node := v.resolved()
	text := strings.TrimSpace(node.Value)
	switch {
	case node.Style&yaml.TaggedStyle != 0:
		return "", v.errorf("expected %s, found the YAML tag %.60q", what, node.Tag)
	case node.Kind != yaml.ScalarNode || blank(node) || text == "" || strings.ContainsFunc(text, unicode.IsControl):
		return "", v.expected(what)
	case len(text) > maxTextBytes:
		return "", v.errorf("a value is longer than %d bytes", maxTextBytes)
	}
	return text, nil
}

// pairs visits a mapping. Keys that differ only in letter case are duplicates.
func (v value) pairs(what string, visit func(name string, key, entry value) *Error) *Error {
	node := v.resolved()
	if node.Kind != yaml.MappingNode {
		return v.expected(what)
	}
	seen := map[string]int{}
	for pair := range slices.Chunk(node.Content, 2) {
		key := value{pair[0], v.key}
		name, err := key.text("a key")
		if err != nil {
			return err
		}
		if line, ok := seen[strings.ToLower(name)]; ok {
			return key.errorf("%.60q is already set on line %d", name, line)
		}
		if len(seen) == maxEntries {
			return key.errorf("more than %d entries", maxEntries)
		}
		seen[strings.ToLower(name)] = key.node.Line
		if err := visit(name, key, value{pair[1], strings.TrimPrefix(v.key+"."+name, ".")}); err != nil {
			return err
		}
	}
	return nil
}

func section(fields ...field) reader {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.name
	}
	keys := strings.Join(names, ", ")
	return func(v value) *Error {
		if blank(v.resolved()) {
			return nil
		}
		return v.pairs(`"key: value" lines (`+keys+")", func(name string, key, entry value) *Error {
			i := slices.Index(names, name)
			if i < 0 {
				return key.errorf("unknown key %.60q; the keys here are %s", name, keys)
			}
			return fields[i].read(entry)
		})
	}
}

// A form is one kind of scalar: how to describe it, and how to parse it.
type form[T any] struct {
	what  string
	parse func(text string) (T, bool)
}

func one[T any](into *T, f form[T]) reader {
	return func(v value) *Error {
		text, err := v.text(f.what)
		if err != nil {
			return err
		}
		parsed, ok := f.parse(text)
		if !ok {
			return v.expected(f.what)
		}
		*into = parsed
		return nil
	}
}

// optional lets a value be left empty.
func optional(read reader) reader {
	return func(v value) *Error {
		if node := v.resolved(); blank(node) || node.Tag == "!!str" && node.Value == "" {
			return nil
		}
		return read(v)
	}
}

func list(into *[]string, f form[string]) reader {
	return optional(func(v value) *Error {
		node := v.resolved()
		if node.Kind != yaml.SequenceNode {
			return v.expected(`a list, with each entry on a line that starts with "- "`)
		}
		if len(node.Content) > maxEntries {
			return v.errorf("more than %d entries", maxEntries)
		}
		for _, item := range node.Content {
			var entry string
			if err := one(&entry, f)(value{item, v.key}); err != nil {
				return err
			}
			if !slices.Contains(*into, entry) {
				*into = append(*into, entry)
			}
		}
		return nil
	})
}

func choice[T ~string](choices ...T) form[T] {
	words := make([]string, len(choices))
	for i, c := range choices {
		words[i] = string(c)
	}
	last := len(words) - 1
	return form[T]{strings.Join(words[:last], ", ") + " or " + words[last], func(text string) (T, bool) {
		chosen := T(strings.ToLower(text))
		return chosen, slices.Contains(choices, chosen)
	}}
}

var boolean = form[bool]{"true or false", func(text string) (bool, bool) {
	yes := strings.EqualFold(text, "true")
	return yes, yes || strings.EqualFold(text, "false")
}}

func number(least, most int) form[int] {
	return form[int]{fmt.Sprintf("a whole number from %d to %d", least, most), func(text string) (int, bool) {
		n, err := strconv.Atoi(text)
		return n, err == nil && least <= n && n <= most
	}}
}

var duration = form[time.Duration]{"a time from 1s to 168h with its unit, such as 45m or 2h", func(text string) (time.Duration, bool) {
	d, err := time.ParseDuration(strings.ToLower(text))
	return d, err == nil && time.Second <= d && d <= 168*time.Hour
}}

package policy

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Conditions narrow a policy to some of the calls that its selectors match.
type Conditions struct {
	Arguments ArgumentConditions `json:"arguments"`
}

// ArgumentConditions must all hold. Fields are named by dotted paths, such as
// "files.0.path", and compared with strings, numbers, booleans or null.
type ArgumentConditions struct {
	FieldEquals    map[string]json.RawMessage   `json:"fieldEquals,omitempty"`
	FieldNotEquals map[string]json.RawMessage   `json:"fieldNotEquals,omitempty"`
	FieldIn        map[string][]json.RawMessage `json:"fieldIn,omitempty"`
	FieldMatches   map[string]string            `json:"fieldMatches,omitempty"`
	FieldExists    []string                     `json:"fieldExists,omitempty"`
	FieldAbsent    []string                     `json:"fieldAbsent,omitempty"`
}

// truth has a third value because a server may read arguments more loosely than
// we do: "Path" for "path", or a list where a string was meant.
type truth uint8

const (
	no truth = iota
	doubt
	yes
)

func truthOf(b bool) truth {
	if b {
		return yes
	}
	return no
}

// condition tests one field: test if it is there, and otherwise it is absent.
type condition struct {
	path   []string
	absent truth
	test   func(value any) truth
}

// Check reports what is wrong with the conditions, if anything.
func (c *Conditions) Check() error {
	_, err := c.compile()
	return err
}

func (c *Conditions) compile() ([]condition, error) {
	if c == nil {
		return nil, nil
	}
	var all []condition
	var problems []error
	add := func(path string, absent truth, test func(any) truth) {
		parts := strings.Split(path, ".")
		if slices.Contains(parts, "") {
			problems = append(problems, fmt.Errorf("%.60q is not a dotted path", path))
		}
		all = append(all, condition{parts, absent, test})
	}
	among := func(path string, options ...json.RawMessage) func(any) truth {
		test, err := amongScalars(options)
		if err != nil {
			problems = append(problems, fmt.Errorf("the condition on %.60q %w", path, err))
		}
		return test
	}
	a := c.Arguments
	for path, value := range a.FieldEquals {
		add(path, no, among(path, value))
	}
	for path, value := range a.FieldNotEquals {
		equals := among(path, value)
		add(path, yes, func(v any) truth { return yes - equals(v) })
	}
	for path, values := range a.FieldIn {
		add(path, no, among(path, values...))
	}
	for path, pattern := range a.FieldMatches {
		expression, err := regexp.Compile(pattern)
		if pattern == "" {
			err = errors.New("an empty pattern would match everything")
		}
		if err != nil {
			problems = append(problems, fmt.Errorf("the condition on %.60q: %w", path, err))
		}
		add(path, no, func(v any) truth {
			if text, ok := v.(string); ok {
				return truthOf(expression.MatchString(text))
			}
			return doubt
		})
	}
	for _, path := range a.FieldExists {
		add(path, no, func(any) truth { return yes })
	}
	for _, path := range a.FieldAbsent {
		add(path, yes, func(any) truth { return no })
	}
	return all, errors.Join(problems...)
}

type scalarKind uint8

const (
	notScalar scalarKind = iota
	nullKind
	boolKind
	numberKind
	stringKind
)

type scalar struct {
	kind scalarKind
	text string
}

func scalarOf(value any) scalar {
	switch v := value.(type) {
	case nil:
		return scalar{kind: nullKind}
	case bool:
		return scalar{boolKind, strconv.FormatBool(v)}
	case string:
		return scalar{stringKind, v}
	case json.Number:
		return scalar{numberKind, string(v)}
	}
	return scalar{}
}

func amongScalars(options []json.RawMessage) (func(any) truth, error) {
	if len(options) == 0 {
		return nil, errors.New("has no values")
	}
	wanted := make([]scalar, len(options))
	for i, option := range options {
		value, err := decode(option)
		if wanted[i] = scalarOf(value); err != nil || wanted[i].kind == notScalar {
			return nil, errors.New("takes a string, number, boolean or null")
		}
	}
	return func(value any) truth {
		got, result := scalarOf(value), no
		for _, want := range wanted {
			result = max(result, got.equals(want))
		}
		return result
	}, nil
}

// equals is in doubt where a server might convert one value into the other: "1"
// and 1, or 1.0 and 1.
func (s scalar) equals(want scalar) truth {
	switch {
	case s == want:
		return yes
	case s.kind != want.kind && want.kind != nullKind:
		return doubt
	case s.kind == numberKind && want.kind == numberKind:
		a, _ := strconv.ParseFloat(s.text, 64) // out of range, it is infinite, as for the server
		b, _ := strconv.ParseFloat(want.text, 64)
		return min(doubt, truthOf(a == b))
	}
	return no
}

func decode(data []byte) (value any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	err = decoder.Decode(&value)
	return value, err
}

// arguments are decoded when a condition first needs them.
type arguments struct {
	raw     json.RawMessage
	decoded bool
	value   any
}

func (a *arguments) meet(conditions []condition) truth {
	result := yes
	for _, c := range conditions {
		if !a.decoded {
			a.value, _ = decode(a.raw) // nil if malformed, and then every field is in doubt
			a.decoded = true
		}
		if result = min(result, c.holds(a.value)); result == no {
			break
		}
	}
	return result
}

func (c condition) holds(value any) truth {
	for _, name := range c.path {
		found := false
		switch parent := value.(type) {
		case map[string]any:
			for key, child := range parent {
				if key == name {
					value, found = child, true
				} else if strings.EqualFold(key, name) {
					return doubt
				}
			}
		case []any:
			i, err := strconv.Atoi(name)
			if err != nil || i < 0 {
				return doubt
			}
			if found = i < len(parent); found {
				value = parent[i]
			}
		default:
			return doubt
		}
		if !found {
			return c.absent
		}
	}
	return c.test(value)
}

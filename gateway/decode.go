package gateway

import (
	"bytes"
	"cmp"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"reflect"
	"slices"
	"strings"
	"time"

	"sallyport/gateway/policy"
)

// Decode reads JSON into one of this package's inputs as the routes do: a key
// that is unknown or repeated is refused. Its error is an *Error that names the
// right keys and quotes no value, which could be a credential.
func Decode[T any](data []byte, into *T) error { return decode(data, into) }

func decode(data []byte, into any) error {
	err := jsonv2.Unmarshal(bytes.TrimPrefix(data, []byte("\uFEFF")), into, jsonv2.RejectUnknownMembers(true))
	if err == nil {
		return nil
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return invalid("%.200s is a duplicate key", fieldPath(syntax.JSONPointer))
		}
		return invalid("the body is not JSON in UTF-8, or is nested too deeply: see byte %d", syntax.ByteOffset)
	}
	wrong, ok := errors.AsType[*jsonv2.SemanticError](err)
	switch {
	case !ok || wrong.GoType == nil:
		return invalid("the body is not JSON")
	case errors.Is(err, jsonv2.ErrUnknownName):
		return invalid("%.200s is not a known field: want %s", fieldPath(wrong.JSONPointer), cmp.Or(strings.Join(fieldNames(wrong.GoType), ", "), "none"))
	}
	return invalid("%.200s must be %s", cmp.Or(fieldPath(wrong.JSONPointer), "the body"), describeType(wrong.GoType))
}

func fieldPath(p jsontext.Pointer) string { return strings.Join(slices.Collect(p.Tokens()), ".") }

func fieldNames(t reflect.Type) (names []string) {
	for _, f := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			names = append(names, name)
		}
	}
	return names
}

func describeType(t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[time.Time]():
		return `a time such as "2030-12-31T00:00:00Z"`
	case t == reflect.TypeFor[policy.Values]():
		return "a string or a list of strings"
	case t.Kind() == reflect.Slice:
		return "a list"
	case t.Kind() == reflect.Struct, t.Kind() == reflect.Map:
		return "an object"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.String:
		return "a string"
	}
	return "a whole number"
}

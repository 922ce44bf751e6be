package gateway

import (
	"bytes"
	"encoding/json"
	"encoding/json/jsontext"
	"regexp"
	"slices"
	"strings"

	"sallyport/internal/secret"
)

const (
	maxPlanFields = 20
	maxPlanPath   = 100
)

// RedactionPlan says which of a call's arguments people are not shown.
type RedactionPlan struct {
	Count  int      `json:"redactedFieldCount"`
	Fields []string `json:"redactedFields"` // dotted paths: the first twenty
}

var secretName = regexp.MustCompile(`passw(or)?d|passphrase|secret|credential|authorization|cookie|jwt|(api|private|access)[-_ ]?key|token$`)

func namesSecret(name string) bool { return secretName.MatchString(strings.ToLower(name)) }

// redact hides values that look like credentials, or lie under a key that names
// one. The structure stays, so that an approver sees everything else.
func redact(arguments json.RawMessage) (json.RawMessage, RedactionPlan) {
	plan := RedactionPlan{Fields: []string{}}
	hiddenBelow := 0 // the depth of the key that named a secret; 0 outside any
	redacted := rewrite(arguments, func(d *jsontext.Decoder, kind jsontext.Kind, text string) string {
		depth, shown := d.StackDepth(), text
		parent, index := d.StackIndex(depth)
		isKey := parent == '{' && index%2 == 1
		switch {
		case !isKey && hiddenBelow > 0:
			shown = secret.Placeholder
		case kind == '"':
			shown = secret.Redact(text)
		}
		if isKey && (hiddenBelow == 0 || depth <= hiddenBelow) {
			if hiddenBelow = 0; namesSecret(text) {
				hiddenBelow = depth
			}
		}
		if shown != text {
			if plan.Count++; len(plan.Fields) < maxPlanFields {
				path := strings.Join(slices.Collect(d.StackPointer().Tokens()), ".")
				plan.Fields = append(plan.Fields, shorten(secret.Redact(path), maxPlanPath))
			}
		}
		return shown
	})
	return redacted, plan
}

// rewrite passes each key, string and number of a JSON value through change,
// and puts a string in place of those that it changes. Every other byte stays.
func rewrite(value []byte, change func(d *jsontext.Decoder, kind jsontext.Kind, text string) string) []byte {
	d := jsontext.NewDecoder(bytes.NewBuffer(value), jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))
	var out []byte
	copied := 0
	for {
		start := int(d.InputOffset())
		token, err := d.ReadToken()
		if err != nil {
			break
		}
		if kind := token.Kind(); kind == '"' || kind == '0' {
			text := token.String()
			if changed := change(d, kind, text); changed != text {
				start = len(value) - len(bytes.TrimLeft(value[start:], " \t\r\n,:"))
				out, _ = jsontext.AppendQuote(append(out, value[copied:start]...), changed) // mends invalid UTF-8
				copied = int(d.InputOffset())
			}
		}
	}
	if out == nil {
		return value
	}
	return append(out, value[copied:]...)
}

func shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

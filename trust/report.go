package trust

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"mime"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// MaxReportBytes is the size of the largest report that is accepted.
const MaxReportBytes = 1 << 20

// Report is what an agent handed in. All of it is the agent's text, and must be
// made inert before it is shown.
type Report struct {
	Markdown     string    `json:"markdown,omitempty"` // the whole report, if it was sent as Markdown
	Summary      string    `json:"summary,omitempty"`
	Verdict      string    `json:"verdict,omitempty"`
	Findings     []Finding `json:"findings"` // nil if there was no list, which is not an empty list
	Perspectives []string  `json:"perspectives,omitempty"`
	// Dismissed is how many findings the agent declined to act on, and
	// DismissedNotes what it said about them. Neither affects a tally.
	Dismissed      int      `json:"dismissed,omitempty"`
	DismissedNotes []string `json:"dismissedNotes,omitempty"`
}

// Finding is one thing that a reviewer found. Path and Line may be unset.
type Finding struct {
	Severity string `json:"severity"`
	Title    string `json:"title,omitempty"`
	Body     string `json:"body,omitempty"`
	Path     string `json:"path,omitempty"`
	Line     int    `json:"line,omitempty"`
}

// ParseReport reads a report sent with the given Content-Type. An error is
// something that the sender must fix. A report that cannot be counted is not
// an error: Count says so.
func ParseReport(mediaType string, body []byte) (Report, error) {
	if len(body) > MaxReportBytes {
		return Report{}, fmt.Errorf("the report is larger than %d bytes", MaxReportBytes)
	}
	body = bytes.TrimPrefix(body, []byte("\uFEFF"))
	switch {
	case !utf8.Valid(body) || bytes.IndexByte(body, 0) >= 0:
		return Report{}, errors.New("the report is not UTF-8 text")
	case len(bytes.TrimSpace(body)) == 0:
		return Report{}, errors.New("the report is empty")
	}
	// A malformed parameter does not matter, and a malformed type comes back empty.
	switch kind, _, _ := mime.ParseMediaType(mediaType); kind {
	case "application/json":
		return parseJSONReport(body)
	case "text/markdown", "text/plain":
		return parseMarkdownReport(body)
	}
	return Report{}, fmt.Errorf("the report's Content-Type is %.60q; send application/json or text/markdown", mediaType)
}

func parseMarkdownReport(body []byte) (Report, error) {
	if value := jsontext.Value(body); value.Kind() == '{' && value.IsValid() {
		return Report{}, errors.New("the report is JSON; send it as application/json")
	}
	read, err := readMarkdown(string(body), newVocabulary(nil))
	if err != nil {
		return Report{}, fmt.Errorf("the report cannot be read: %w", err)
	}
	report := Report{
		Markdown: string(body), Verdict: read.verdict.text, Perspectives: read.perspectives,
		Dismissed: max(read.dismissed, len(read.dismissedNotes)), DismissedNotes: read.dismissedNotes,
	}
	if read.countable {
		report.Findings = make([]Finding, 0, len(read.findings))
	}
	for _, found := range read.findings {
		report.Findings = append(report.Findings, found.finding())
	}
	return report, nil
}

type wireFinding struct {
	Severity string         `json:"severity"`
	Title    string         `json:"title"`
	Body     string         `json:"body"`
	Path     string         `json:"path"`
	Line     jsontext.Value `json:"line"`
	Extras   jsontext.Value `json:",embed"`
}

// lineNumber matches a line as agents give it: 12, "12", "12-15" or not at all.
var lineNumber = regexp.MustCompile(`^(?:|null|""|"?(\d{1,9})(?: ?[-–] ?\d+)?"?)$`)

func parseJSONReport(body []byte) (Report, error) {
	var wire struct {
		Summary      string         `json:"summary"`
		Verdict      string         `json:"verdict"`
		Findings     []wireFinding  `json:"findings"`
		Perspectives []string       `json:"perspectives"`
		Dismissed    jsontext.Value `json:"dismissed"`
		Extras       jsontext.Value `json:",embed"`
	}
	if jsontext.Value(body).Kind() != '{' {
		return Report{}, errors.New(`the report must be a JSON object, such as {"findings": []}`)
	}
	// Duplicate keys are refused, in any letter case: a second "findings" must not hide the first.
	if err := json.Unmarshal(body, &wire, json.MatchCaseInsensitiveNames(true)); err != nil {
		return Report{}, jsonProblem(err)
	}
	report := Report{Summary: withExtras(wire.Summary, wire.Extras), Verdict: wire.Verdict, Perspectives: wire.Perspectives}
	if wire.Findings != nil {
		report.Findings = make([]Finding, len(wire.Findings))
	}
	for i, f := range wire.Findings {
		line := lineNumber.FindSubmatch(f.Line)
		if line == nil {
			return Report{}, fmt.Errorf(`in the report, "/findings/%d/line" must be a whole number`, i)
		}
		report.Findings[i] = Finding{Severity: f.Severity, Title: f.Title, Body: withExtras(f.Body, f.Extras), Path: f.Path}
		report.Findings[i].Line, _ = strconv.Atoi(string(line[1])) // none is 0
	}
	var err error
	report.Dismissed, report.DismissedNotes, err = parseDismissed(wire.Dismissed)
	return report, err
}

func jsonProblem(err error) error {
	var wrongType *json.SemanticError
	var syntax *jsontext.SyntacticError
	switch {
	case errors.As(err, &syntax):
		return fmt.Errorf("the report is not valid JSON at byte %d (%.80q): %w", syntax.ByteOffset, syntax.JSONPointer, syntax.Err)
	case errors.As(err, &wrongType) && wrongType.GoType != nil:
		want := map[string]string{"string": "a string", "slice": "an array", "struct": "an object"}
		return fmt.Errorf("in the report, %.80q must be %s", wrongType.JSONPointer, want[wrongType.GoType.Kind().String()])
	}
	return fmt.Errorf("the report is not valid JSON: %w", err)
}

// parseDismissed accepts a count, or a list of strings and objects.
func parseDismissed(value jsontext.Value) (count int, notes []string, err error) {
	if len(value) == 0 || json.Unmarshal(value, &count) == nil && count >= 0 {
		return count, nil, nil
	}
	wrong := errors.New(`in the report, "/dismissed" must be a count, or an array of strings or objects`)
	var entries []jsontext.Value
	if json.Unmarshal(value, &entries) != nil {
		return 0, nil, wrong
	}
	for _, entry := range entries {
		var note string
		var object struct{ Title, Finding, Reason, Body string }
		switch {
		case entry.Kind() == '"' && json.Unmarshal(entry, &note) == nil:
		case entry.Kind() != '{':
			return 0, nil, wrong
		case json.Unmarshal(entry, &object, json.MatchCaseInsensitiveNames(true)) == nil && object.Reason+object.Body != "":
			note = strings.Join(nonEmpty(object.Title, object.Finding, object.Reason, object.Body), ": ")
		default:
			note = string(entry)
		}
		notes = append(notes, note)
	}
	return len(notes), notes, nil
}

package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"
)

// MaxRepositoryBytes is the size of the largest repository file that is read.
const MaxRepositoryBytes = 64 << 10

// Error is a mistake in a repository's file. Problem is one line, and can quote
// the file, so it must be made inert before it is posted.
type Error struct {
	Line    int
	Problem string
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %s", e.Line, e.Problem) }

// ParseRepository reads a repository's file. What the file leaves out keeps its
// default. Every error is an *Error.
func ParseRepository(data []byte) (Repository, error) {
	if len(data) > MaxRepositoryBytes {
		line := 1 + bytes.Count(data[:MaxRepositoryBytes], []byte("\n"))
		return Repository{}, &Error{line, fmt.Sprintf("the file is larger than %d KiB", MaxRepositoryBytes>>10)}
	}
	repository := Defaults()
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for first := true; ; first = false {
		var document yaml.Node
		err := decoder.Decode(&document)
		switch {
		case errors.Is(err, io.EOF):
			return repository, nil
		case err != nil:
			return Repository{}, syntaxError(data, err)
		case blank(document.Content[0]):
			continue
		case !first:
			return Repository{}, &Error{document.Line, `a second YAML document starts here; remove the "---"`}
		}
		if err := repository.schema()(value{document.Content[0], ""}); err != nil {
			return Repository{}, err
		}
	}
}

// slips are the ways in which what people naturally type here is not YAML.
var slips = []struct {
	pattern *regexp.Regexp
	hint    string
}{
	{regexp.MustCompile(`^[ ]*\t\s*[^\s#]`), "YAML is indented with spaces, not tabs"},
	{regexp.MustCompile(`^(?:[^#"']*[\s\[{,])?@\w`), `a name that starts with @ needs quotes, as in "@claude": implementer`},
	{regexp.MustCompile(`(?i)^(?:[^#]*[\[,])?\s*[\w-]+\[bot\]`), `inside [ ], a bot's login needs quotes, as in ["dependabot[bot]"]`},
	{regexp.MustCompile(`^[^#"']*[-\[,:]\s*\*[*./]`), `a pattern that starts with * needs quotes, as in "**/*.md"`},
}

// syntaxError names the line at which the YAML library gave up. If a quotation, a
// bracket or a key was still open then, it names where that began, or a slip in it.
func syntaxError(data []byte, err error) *Error {
	failure, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		failure = &yaml.LoadError{Message: err.Error()}
	}
	lines := bytes.SplitAfter(data, []byte("\n"))
	if i := slices.IndexFunc(lines, func(line []byte) bool { return !utf8.Valid(line) }); i >= 0 && strings.Contains(failure.Message, "UTF-8") {
		return &Error{i + 1, "this line is not UTF-8; save the file as UTF-8"}
	}
	last := failure.Mark.Line
	if last == 0 { // a character that YAML forbids has only an offset
		last = 1 + bytes.Count(data[:min(failure.Mark.Index, len(data))], []byte("\n"))
	}
	first := last
	if !strings.Contains(failure.ContextMsg, "block") {
		first = cmp.Or(failure.ContextMark.Line, last)
	}
	problem := fmt.Sprintf("not valid YAML: %.120s", strings.Join(strings.Fields(failure.Message), " "))
	for line := first; line <= min(last, len(lines)); line++ {
		for _, slip := range slips {
			if slip.pattern.Match(lines[line-1]) {
				return &Error{line, slip.hint + " (" + problem + ")"}
			}
		}
	}
	return &Error{first, problem}
}

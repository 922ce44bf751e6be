package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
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

var syntaxLine = regexp.MustCompile(`^yaml: (?:line (\d+): )?`)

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

// syntaxError finds the line that the YAML library choked on. The library names
// the start of the enclosing block for some mistakes and no line for others, so
// this looks for the shortest start of the file that fails in the same way.
func syntaxError(data []byte, err error) *Error {
	lines := bytes.SplitAfter(data, []byte("\n"))
	if i := slices.IndexFunc(lines, func(line []byte) bool { return !utf8.Valid(line) }); i >= 0 && strings.Contains(err.Error(), "UTF-8") {
		return &Error{i + 1, "this line is not UTF-8; save the file as UTF-8"}
	}
	low, high := 1, len(lines)
	if named, convErr := strconv.Atoi(syntaxLine.FindStringSubmatch(err.Error())[1]); convErr == nil {
		low = min(named, high)
	}
	for low < high {
		middle := (low + high) / 2
		if failure(bytes.Join(lines[:middle], nil)) == err.Error() {
			high = middle
		} else {
			low = middle + 1
		}
	}
	problem := strings.Join(strings.Fields(syntaxLine.ReplaceAllString(err.Error(), "")), " ")
	problem = fmt.Sprintf("not valid YAML: %.120s", problem)
	// An open bracket fails in the same way wherever the file is cut, so its mistake may lie further down.
	if strings.Contains(problem, "expected ','") {
		high = len(lines)
	}
	for line := low; line <= high; line++ {
		for _, slip := range slips {
			if slip.pattern.Match(lines[line-1]) {
				return &Error{line, slip.hint + " (" + problem + ")"}
			}
		}
	}
	return &Error{low, problem}
}

// failure returns the text of the error with which reading data ends.
func failure(data []byte) string {
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		if err := decoder.Decode(&yaml.Node{}); err != nil {
			return err.Error()
		}
	}
}

package delivery

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// MaxDependencies bounds how many issues one may depend on.
const MaxDependencies = 50

var (
	reference = regexp.MustCompile(`(?:^|[^\w&/])#([0-9]{1,9})\b`)
	umbrella  = regexp.MustCompile(`(?i)^\W*(tracking|epic)\b`)
	dependsOn = regexp.MustCompile(`(?im)^[\s*_+-]*depends on[\s*_]*:(.*)$`)
)

// Issue is what decides whether an issue can be delivered.
type Issue struct {
	Number    int
	Title     string
	Closed    bool
	SubIssues int
}

// Refusal says why the command in text cannot deliver the issue, or returns "".
func Refusal(issue Issue, command, text string) string {
	for line := range strings.Lines(strings.ToLower(text)) {
		_, rest, _ := strings.Cut(line, command)
		if i := slices.IndexFunc(references(rest), func(n int) bool { return n != issue.Number }); i >= 0 {
			return fmt.Sprintf("the command names #%d, but was given on #%d. Give it on the issue that is to be delivered", references(rest)[i], issue.Number)
		}
	}
	switch {
	case issue.Closed:
		return "the issue is closed"
	case issue.SubIssues > 0:
		return "the issue has sub-issues. Deliver those one at a time"
	case umbrella.MatchString(issue.Title):
		return "the title marks this as a tracking issue or an epic. Deliver its parts one at a time"
	}
	return ""
}

// Dependencies returns the issues that a body's "Depends on:" lines name.
func Dependencies(body string) []int {
	var numbers []int
	for _, line := range dependsOn.FindAllStringSubmatch(body, -1) {
		numbers = append(numbers, references(line[1])...)
	}
	slices.Sort(numbers)
	return slices.Compact(numbers)
}

func references(text string) []int {
	var numbers []int
	for _, match := range reference.FindAllStringSubmatch(text, -1) {
		n, _ := strconv.Atoi(match[1]) // nine digits fit
		numbers = append(numbers, n)
	}
	return numbers
}

package ghsim

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

func fileIndex(files []File, path string) int {
	return slices.IndexFunc(files, func(f File) bool { return f.Path == path })
}

func patchOf(files []File, path string) string {
	if i := fileIndex(files, path); i >= 0 {
		return files[i].Patch
	}
	return ""
}

var hunkHeader = regexp.MustCompile(`^@@ -(\d+)(?:,\d+)? \+(\d+)`)

// findAnchor looks for a line on one side of a patch. It returns the line's hunk
// up to and including it, and where in the patch that hunk starts, or -1.
func findAnchor(patch, side string, line int) (hunk string, start int) {
	group, other := 2, byte('-')
	if side == "LEFT" {
		group, other = 1, '+'
	}
	var at, next int
	for text := range strings.Lines(patch) {
		at += len(text)
		if header := hunkHeader.FindStringSubmatch(text); header != nil {
			start = at - len(text)
			next, _ = strconv.Atoi(header[group])
		} else if text[0] != other && text[0] != '\\' {
			if next == line {
				return strings.TrimSuffix(patch[start:at], "\n"), start
			}
			next++
		}
	}
	return "", -1
}

// anchorProblem says why a comment cannot be placed on a diff, or returns "".
func anchorProblem(files []File, c inlineInput) string {
	if fileIndex(files, c.Path) < 0 {
		return "Path could not be resolved"
	}
	patch := patchOf(files, c.Path)
	_, hunk := findAnchor(patch, c.Side, c.Line)
	if hunk < 0 {
		return "Line could not be resolved"
	}
	if c.StartLine != 0 {
		if _, startHunk := findAnchor(patch, c.StartSide, c.StartLine); startHunk != hunk || c.StartLine >= c.Line {
			return "Start line must precede the end line, and be part of the same hunk"
		}
	}
	return ""
}

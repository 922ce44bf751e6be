package review

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// lines is a range of lines in a file's new version, without last.
type lines struct{ first, last int }

// diff knows the lines on which GitHub accepts a comment. One comment anywhere
// else makes it refuse the whole review.
type diff struct {
	patches map[string]string
	hunks   map[string][]lines
}

func (d diff) has(path string, line int) bool {
	hunks, ok := d.hunks[path]
	if !ok {
		hunks = rightSide(d.patches[path])
		d.hunks[path] = hunks
	}
	return slices.ContainsFunc(hunks, func(h lines) bool { return h.first <= line && line < h.last })
}

var hunkHeader = regexp.MustCompile(`^@@ -\d+(?:,\d+)? \+(\d{1,9})(?:,(\d{1,9}))? @@`)

func rightSide(patch string) []lines {
	var hunks []lines
	for line := range strings.Lines(patch) {
		if !strings.HasPrefix(line, "@@") {
			continue
		}
		if header := hunkHeader.FindStringSubmatch(line); header != nil {
			first, _ := strconv.Atoi(header[1]) // at most nine digits
			count, err := strconv.Atoi(header[2])
			if err != nil {
				count = 1 // a count of one is left out
			}
			hunks = append(hunks, lines{first, first + count})
		}
	}
	return hunks
}

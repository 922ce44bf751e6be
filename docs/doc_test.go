// Package docs_test keeps the manual's links and names true.
package docs_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

func pages(t *testing.T) []string {
	manual, _ := filepath.Glob("*.md")
	top, _ := filepath.Glob("../*.md")
	require.NotEmpty(t, manual)
	return append(manual, top...)
}

var (
	link      = regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`)
	heading   = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInSlug = regexp.MustCompile(`[^a-z0-9 _-]`)
	testName  = regexp.MustCompile(`\b(?:Test|Benchmark)[A-Z]\w+`)
)

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, l := range link.FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if l[1] != "" {
				target = filepath.Join(filepath.Dir(page), l[1])
			}
			if _, err := os.Stat(target); !assert.NoError(t, err, page) || l[2] == "" {
				continue
			}
			var anchors []string
			for _, h := range heading.FindAllStringSubmatch(read(t, target), -1) {
				anchors = append(anchors, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
			}
			assert.Contains(t, anchors, l[2], page)
		}
	}
}

func TestEveryNamedTestExists(t *testing.T) {
	var source strings.Builder
	require.NoError(t, filepath.WalkDir("..", func(path string, _ fs.DirEntry, err error) error {
		if strings.HasSuffix(path, "_test.go") {
			source.WriteString(read(t, path))
		}
		return err
	}))
	for _, page := range pages(t) {
		for _, name := range testName.FindAllString(read(t, page), -1) {
			assert.True(t, strings.Contains(source.String(), "func "+name+"("), "%s names %s", page, name)
		}
	}
}

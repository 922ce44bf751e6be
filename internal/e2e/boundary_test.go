package e2e

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sallyport/internal/gh"
	"sallyport/internal/setup"
)

// The linter checks direct imports. This checks every path.
func TestCodeThatServesAgentsCannotReachStatus(t *testing.T) {
	reached, err := exec.CommandContext(t.Context(), "go", "list", "-deps",
		"sallyport/gateway/...", "sallyport/internal/api", "sallyport/internal/gitproxy", "sallyport/internal/runner").Output()
	require.NoError(t, err)
	require.Contains(t, strings.Fields(string(reached)), "sallyport/internal/runs")
	require.NotContains(t, strings.Fields(string(reached)), "sallyport/status")
}

func TestOnlyPackageStatusPostsOne(t *testing.T) {
	posts := regexp.MustCompile(`CreateStatus\(|\.REST\(\)`)
	var posters []string
	root := os.DirFS("../..")
	require.NoError(t, fs.WalkDir(root, ".", func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(root, path)
		if posts.Match(source) {
			posters = append(posters, path)
		}
		return err
	}))
	require.Equal(t, []string{"status/publish.go"}, posters)
}

func TestTheAgentAppCannotPostAStatus(t *testing.T) {
	require.Equal(t, gh.Permissions{"contents": "write", "issues": "write", "pull_requests": "write", "metadata": "read"}, setup.Agent.Permissions())
}

package ghsim_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-github/v66/github"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/ghsim"
)

func TestBothKindsOfHistoryAgree(t *testing.T) {
	for _, git := range []bool{false, true} {
		t.Run(fmt.Sprint("git=", git), func(t *testing.T) {
			s := newScene(t, ghsim.Options{}, ghsim.RepoConfig{Git: git, Files: ghsim.Files{"a.txt": "one\ntwo\n", "docs/old é.txt": "old\n"}})
			issue, start := s.repo.OpenIssue(s.maintainer, ghsim.IssueConfig{}), s.repo.Branch("main")
			pr := s.repo.OpenPull(s.stranger, ghsim.PullConfig{
				Body: "Fixes #1", Fork: s.repo.Fork(s.stranger), Files: ghsim.Files{"a.txt": "one\nthree\n", "docs/old é.txt": ghsim.Removed},
			})
			get := func(path string) string { return s.ask(s.token, "GET "+repoPath+path, "").body }
			files, _, err := s.api.PullRequests.ListFiles(t.Context(), owner, name, pr.Number, nil)
			require.NoError(t, err)
			require.Len(t, files, 2)
			assert.Equal(t, "@@ -1,2 +1,2 @@\n one\n-two\n+three", files[0].GetPatch())
			assert.Equal(t, "docs/old é.txt removed", files[1].GetFilename()+" "+files[1].GetStatus())
			assert.Contains(t, get("/contents/"), `{"type":"dir","name":"docs"`)

			s.repo.SetFile("a.txt", "one\nfour\n")
			file, _, _, err := s.api.Repositories.GetContents(t.Context(), owner, name, "a.txt", nil)
			require.NoError(t, err)
			content, err := file.GetContent()
			require.NoError(t, err)
			assert.Equal(t, "one\nfour\n", content)
			assert.Contains(t, get("/pulls/2"), `"mergeable_state":"dirty"`)
			assert.Contains(t, get("/compare/main..."+pr.Head()), `"status":"diverged","ahead_by":1,"behind_by":1`)

			move := func(sha string) int {
				return s.ask(s.token, "PATCH "+repoPath+"/git/refs/heads/a/b", `{"sha":"`+sha+`"}`).status
			}
			assert.Equal(t, 201, s.ask(s.token, "POST "+repoPath+"/git/refs", `{"ref":"refs/heads/a/b","sha":"`+start+`"}`).status)
			assert.Equal(t, []int{200, 422}, []int{move(pr.Head()), move(s.repo.Branch("main"))})

			s.repo.SetFile("a.txt", "one\ntwo\n")
			pr.Merge(s.maintainer)
			content, _ = s.repo.File("main", "a.txt")
			assert.Equal(t, "one\nthree\n", content)
			assert.False(t, issue.IsOpen())
			assert.Regexp(t, `"cross-referenced".*"merged_at":"`, get("/issues/1/timeline"))
		})
	}
}

func TestGitOverHTTP(t *testing.T) {
	s := newScene(t, ghsim.Options{}, ghsim.RepoConfig{Git: true, Private: true, Files: ghsim.Files{"a.txt": "one\n"}})
	pr := s.repo.OpenPull(s.maintainer, ghsim.PullConfig{Branch: "fix@1"})
	forked := s.repo.OpenPull(s.stranger, ghsim.PullConfig{Fork: s.repo.Fork(s.stranger)})
	dir := t.TempDir()
	try := func(args ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), "git", append([]string{"-c", "user.name=test", "-c", "user.email=test@example.com"}, args...)...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GIT_TERMINAL_PROMPT=0", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull)
		out, err := cmd.CombinedOutput()
		return strings.TrimSpace(string(out)), err
	}
	git := func(args ...string) string {
		out, err := try(args...)
		require.NoError(t, err, out)
		return out
	}
	refused := func(why string, args ...string) {
		out, err := try(args...)
		require.Error(t, err, out)
		assert.Contains(t, out, why)
	}
	remote := func(level ghsim.Level) string {
		return strings.Replace(s.repo.CloneURL(), "//", "//x-access-token:"+s.installation.Token(ghsim.Permissions{"contents": level})+"@", 1)
	}
	reader, writer := remote(ghsim.Read), remote(ghsim.Write)

	refused("Username", "clone", s.repo.CloneURL(), ".")
	git("clone", "--branch", pr.Branch, reader, ".")
	git("fetch", reader, forked.Head())
	assert.Contains(t, git("ls-remote", reader), forked.Head()+"\trefs/pull/2/head")

	git("mv", "a.txt", "b.txt")
	git("commit", "-m", "Rename")
	refused("403", "push", reader, "HEAD")
	refused("hidden ref", "push", writer, "HEAD:refs/pull/1/head")
	git("push", writer, "HEAD")
	assert.Equal(t, git("rev-parse", "HEAD"), pr.Head())
	s.wait(func() bool { return len(received[github.PullRequestEvent](s)) == 3 })
	event := received[github.PullRequestEvent](s)[2]
	assert.Equal(t, "synchronize gate[bot]", event.GetAction()+" "+event.Sender.GetLogin())
	assert.Contains(t, s.ask(s.token, "GET "+repoPath+"/pulls/1/files", "").body,
		`{"filename":"b.txt","previous_filename":"a.txt","status":"renamed"},{"filename":"change.txt","status":"added","patch":"@@ -0,0 +1,3 @@`)

	require.NoError(t, os.MkdirAll(filepath.Join(dir, ".github", "workflows"), 0o700))
	git("mv", "b.txt", ".github/workflows/ci.yml")
	git("commit", "-m", "Add a workflow")
	refused("without workflows permission", "push", writer, "HEAD")
}

package e2e

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"sallyport/internal/audit"
	"sallyport/internal/ghsim"
	"sallyport/internal/stage"
)

func TestImplementerPushesOnlyItsBranch(t *testing.T) {
	s := play(t, stage.Options{Git: true})
	dir := t.TempDir()
	git := func(args ...string) (string, error) {
		cmd := exec.CommandContext(s.ctx, "git", append([]string{"-C", dir, "-c", "user.name=Agent", "-c", "user.email=agent@example.com"}, args...)...)
		cmd.Env = append(os.Environ(), "GIT_CONFIG_GLOBAL="+os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0")
		out, err := cmd.CombinedOutput()
		return strings.TrimSpace(string(out)), err
	}
	must := func(args ...string) string {
		out, err := git(args...)
		require.NoError(t, err, out)
		return out
	}
	as := func(url, password string) string { return strings.Replace(url, "://", "://x:"+password+"@", 1) }

	pr, reviewer := s.reviewing()
	must("clone", "--branch", pr.Branch, reviewer.CloneURL, ".")
	must("commit", "--allow-empty", "-m", "Work")
	_, err := git("push", as(s.URL+"/api/runs/"+reviewer.ID+"/git", reviewer.Token), "HEAD:refs/heads/sallyport/run-"+reviewer.ID)
	require.Error(t, err)
	s.report(reviewer, cleanReport)

	pr.Comment(s.Maintainer, "@claude fix it")
	run := s.next()
	before, remote, own := s.Repo.Branches(), as(run.PushURL, run.Token), "HEAD:refs/heads/"+run.Branch
	for _, push := range [][]string{
		{remote, "HEAD:main"}, {remote, "HEAD:" + pr.Branch}, {remote, own, "HEAD:main"}, {remote, "HEAD:refs/tags/v1"}, {as(run.CloneURL, run.Value), own},
	} {
		_, err := git(append([]string{"push"}, push...)...)
		require.Error(t, err, push[1:])
	}
	require.Equal(t, before, s.Repo.Branches())
	require.NotEmpty(t, s.audited("run.push", audit.Denied))

	must("push", remote, own)
	s.report(run, "Fixed.")
	require.Equal(t, must("rev-parse", "HEAD"), pr.Head())
	s.status(pr.Head(), trustStatus, "success")
	s.until("every token to be revoked", func() bool { return len(liveTokens(s)) == 0 })
	_, err = git("push", "--force", remote, "HEAD~1:refs/heads/"+run.Branch)
	require.Error(t, err, "after the run")
}

func TestWorkThatCannotLandStaysOnItsBranch(t *testing.T) {
	for because, story := range map[string]struct {
		open      func(*scene) *ghsim.Pull
		meanwhile func(*scene, *ghsim.Pull)
	}{
		"has moved": {(*scene).pull, func(s *scene, pr *ghsim.Pull) { pr.Push(s.Maintainer, nil) }},
		"is closed": {(*scene).pull, func(s *scene, pr *ghsim.Pull) { pr.Close(s.Maintainer) }},
		"is in a fork": {open: func(s *scene) *ghsim.Pull {
			return s.Repo.OpenPull(s.Maintainer, ghsim.PullConfig{Fork: s.Repo.Fork(s.Maintainer)})
		}},
		"is the default branch": {open: func(s *scene) *ghsim.Pull {
			s.Repo.Commit(s.Maintainer, "release", "Branch", nil)
			return s.Repo.OpenPull(s.Maintainer, ghsim.PullConfig{Branch: "main", Base: "release", Files: ghsim.Files{"a": "a\n"}})
		}},
	} {
		t.Run(because, func(t *testing.T) {
			s := play(t, stage.Options{})
			pr := story.open(s)
			pr.Comment(s.Maintainer, "@claude fix it")
			run := s.next()
			work := s.push(run, ghsim.Files{"fix.txt": "fixed\n"})
			if story.meanwhile != nil {
				story.meanwhile(s, pr)
			}
			head := pr.Head()
			s.report(run, "Fixed.")
			require.Contains(t, s.told(pr.Issue, because), run.Branch)
			require.Equal(t, head, pr.Head())
			require.Equal(t, work, s.Repo.Branch(run.Branch))
		})
	}
}

func TestWorkOnAnIssueOpensOnePullRequest(t *testing.T) {
	s := play(t, stage.Options{})
	issue := s.Repo.OpenIssue(s.Maintainer, ghsim.IssueConfig{Title: "[WIP]: parser", Body: "@claude go"})
	run := s.next()
	work := s.push(run, ghsim.Files{"fix.txt": "fixed\n"})
	s.Hub.Inject(ghsim.Fault{Route: "POST /repos/*/*/pulls", Lost: true, Status: 502, Times: 1})
	s.report(run, "Fixed.")
	require.Len(t, s.Repo.Pulls(), 1)
	pr := s.Repo.Pulls()[0]
	require.Equal(t, work, pr.Head())
	require.Equal(t, issue.Title(), pr.Title())
	require.Equal(t, s.Agent.Bot, pr.Author)
	s.told(issue, "opened #2")
	s.status(work, trustStatus, "success")
}

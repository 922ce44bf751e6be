package runner

import (
	"cmp"
	"context"
	"errors"
	"os"
	"strings"

	"sallyport/trust"
)

// checkOut makes the work tree. The commit is asked for by its SHA, so neither
// a fork nor the name of its branch comes into it, and a later push cannot.
func (s *session) checkOut(ctx context.Context) error {
	if err := os.MkdirAll(s.Dir, 0o755); err != nil {
		return err
	}
	c, repo := s.Claim, s.repository()
	setup := [][]string{
		{"init", "--quiet", "--template="},
		{"remote", "add", "--", "origin", c.CloneURL},
		{"config", "user.name", "Sallyport agent"},
		{"config", "user.email", "agent@sallyport.invalid"},
	}
	if c.Role == trust.Vouched {
		// An outsider's link could lead a tool that reads the tree to any file on the machine.
		setup = append(setup, []string{"config", "core.symlinks", "false"})
	}
	if err := repo.run(ctx, setup...); err != nil {
		return err
	}

	fetch := []string{"fetch", "--quiet", "--no-tags", "--", "origin", c.HeadSHA + ":refs/sallyport/head", tracking(c.DefaultBranch)}
	if c.PullRequest {
		fetch = append(fetch, c.BaseSHA+":refs/sallyport/base", tracking(c.BaseRef))
	}
	if err := repo.as(c.CloneURL, s.fetchToken()).transfer(ctx, s.log, fetch...); err != nil {
		return err
	}
	if err := s.writeDiff(ctx, repo); err != nil {
		return err
	}

	plan, err := planRestoration(ctx, repo, c.HeadSHA, remoteBranches+c.DefaultBranch)
	if err != nil {
		return err
	}
	s.Restored = plan.differing
	if err := holdBack(ctx, repo, plan); err != nil {
		return err
	}
	checkout := []string{"checkout", "--quiet", "--detach", c.HeadSHA, "--"}
	if c.Branch != "" {
		checkout = []string{"checkout", "--quiet", "-b", c.Branch, c.HeadSHA, "--"}
	}
	if err := repo.run(ctx, checkout); err != nil {
		return err
	}
	return restore(ctx, repo, s.Restored)
}

const remoteBranches = "refs/remotes/origin/"

func tracking(branch string) string { return "+refs/heads/" + branch + ":" + remoteBranches + branch }

// fetchToken falls back on the workflow's token, which goes to no other GitHub than its own.
func (s *session) fetchToken() string {
	if server := s.env.get("GITHUB_SERVER_URL"); server != "" && !strings.HasPrefix(s.Claim.CloneURL, strings.TrimRight(server, "/")+"/") {
		return s.Claim.Value
	}
	return cmp.Or(s.Claim.Value, s.env.get("GITHUB_TOKEN"), s.env.get("GH_TOKEN"))
}

// writeDiff must come before the checkout: until then there is no
// .gitattributes or .gitmodules by which a change could hide from the diff.
func (s *session) writeDiff(ctx context.Context, repo repository) error {
	file, err := os.Create(s.path(diffFile))
	if err != nil {
		return err
	}
	if s.Claim.PullRequest {
		err = repo.stream(ctx, file, "diff", "--find-renames", "--ignore-submodules=none", "refs/sallyport/base...refs/sallyport/head", "--")
	}
	return errors.Join(err, file.Close())
}

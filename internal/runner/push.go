package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// pushWork commits what an implementer left, and pushes if there is anything new.
func (s *session) pushWork(ctx context.Context) error {
	c, repo := s.Claim, s.repository()
	if err := stageResolved(ctx, repo); err != nil {
		return err
	}
	// Git exits 1, with the rest staged, if it passed over a restored file that
	// a .gitignore asks for by name. Its real failures exit 128.
	if err := repo.run(ctx, []string{"add", "--no-ignore-errors", "--all"}); err != nil && exitCode(err) != 1 {
		return err
	}
	var leftOut error
	for _, name := range slices.Sorted(maps.Keys(s.Restored)) {
		if err := s.stageEdit(ctx, repo, name); err != nil {
			leftOut = errors.Join(leftOut, fmt.Errorf("its edit of %q is left out: %w", name, err))
		}
	}
	if err := commitStaged(ctx, repo, fmt.Sprintf("Apply the changes asked for in #%d", c.Number)); err != nil {
		return err
	}

	work, err := repo.output(ctx, "rev-list", "--max-count=1", "HEAD", "--not", c.HeadSHA, "--remotes=origin", "--")
	if err != nil || work == "" {
		return errors.Join(err, leftOut)
	}
	if c.PushURL == "" {
		return errors.New("this run cannot push, since the service has no agent App")
	}
	err = repo.as(c.PushURL, c.Token).transfer(ctx, s.log,
		"push", "--quiet", "--no-follow-tags", "--no-signed", "--recurse-submodules=no", "--", c.PushURL, "+HEAD:refs/heads/"+c.Branch)
	if err != nil {
		return err
	}
	s.log.printf("pushed %s to %s", work, c.Branch)
	return leftOut
}

// stageResolved stages the files of an unfinished merge, unless one still holds a conflict.
func stageResolved(ctx context.Context, repo repository) error {
	unmerged, err := repo.output(ctx, "diff-files", "--name-only", "--diff-filter=U", "-z")
	if err != nil || unmerged == "" {
		return err
	}
	marked, err := repo.output(ctx, append([]string{"grep", "--files-with-matches", "-z", "-E", "^(<{7}|>{7}) ", "--"}, fields(unmerged)...)...)
	if err == nil {
		return fmt.Errorf("it left conflicts in %q", slices.Compact(fields(marked)))
	}
	if exitCode(err) != 1 {
		return err
	}
	return repo.run(ctx, append([]string{"add", "--sparse", "--force", "--"}, fields(unmerged)...))
}

func exitCode(err error) int {
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode()
	}
	return -1
}

func commitStaged(ctx context.Context, repo repository, message string) error {
	staged, err := repo.output(ctx, "diff-index", "--cached", "--name-only", "HEAD", "--")
	if err != nil {
		return err
	}
	if _, err := os.Lstat(filepath.Join(repo.dir, ".git", "MERGE_HEAD")); staged == "" && err != nil {
		return nil //nolint:nilerr // no merge is waiting for its commit
	}
	return repo.run(ctx, []string{"commit", "--quiet", "--message", message})
}

// stageEdit carries the agent's edit of a restored file over to the branch's own
// version, so that the edit is committed and the restoration is not.
func (s *session) stageEdit(ctx context.Context, repo repository, name string) error {
	if _, err := readRegular(repo.dir, name, 0); err != nil {
		return nil //nolint:nilerr // what is not a file was not edited
	}
	edited, err := repo.output(ctx, "hash-object", "-w", "--no-filters", "--", name)
	if edited = strings.TrimSpace(edited); err != nil || edited == s.Restored[name].Object {
		return err
	}
	listing, err := repo.output(ctx, "ls-files", "-t", "--stage", "-z", "--", name)
	if err != nil {
		return err
	}
	var staged entry
	if parts := strings.Fields(listing); len(parts) > 2 { // tag, mode, object
		staged = entry{parts[1], parts[2]}
	}
	if staged.Object == edited {
		return nil
	}
	// An agent that has cleared the skip-worktree bit works on the branch's version already.
	if restored := s.Restored[name]; restored.isFile() && !strings.HasPrefix(listing, "H ") {
		if !staged.isFile() {
			return errors.New("the branch has no such file")
		}
		if edited, err = s.merge(ctx, repo, staged.Object, restored.Object, edited); err != nil {
			return err
		}
	}
	if !staged.isFile() {
		staged.Mode = "100644"
	}
	return repo.run(ctx, []string{"update-index", "--add", "--replace", "--cacheinfo", staged.Mode, edited, name})
}

// merge applies the change from base to theirs to ours. All four are blobs.
func (s *session) merge(ctx context.Context, repo repository, ours, base, theirs string) (string, error) {
	var files []string
	for i, object := range []string{ours, base, theirs} {
		content, err := repo.output(ctx, "cat-file", "blob", object)
		files = append(files, s.path(fmt.Sprint("merge-", i)))
		if err := errors.Join(err, writeFile(files[i], []byte(content))); err != nil {
			return "", err
		}
	}
	if err := repo.run(ctx, append([]string{"merge-file"}, files...)); err != nil {
		return "", errors.New("it was made to the default branch's version, and does not fit this branch's")
	}
	merged, err := repo.output(ctx, "hash-object", "-w", "--no-filters", "--", files[0])
	return strings.TrimSpace(merged), err
}

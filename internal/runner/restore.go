package runner

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"sallyport/trust"
)

// entry is a file in a git tree. The zero value is no file.
type entry struct{ Mode, Object string }

func (e entry) isLink() bool { return e.Mode == "120000" }

func (e entry) isFile() bool { return strings.HasPrefix(e.Mode, "100") }

func readTree(ctx context.Context, repo repository, commit string) (map[string]entry, error) {
	listing, err := repo.output(ctx, "ls-tree", "-r", "-z", commit)
	tree := map[string]entry{}
	for _, line := range fields(listing) {
		about, name, _ := strings.Cut(line, "\t")
		parts := strings.Fields(about) // mode, type, object
		tree[name] = entry{parts[0], parts[2]}
	}
	return tree, err
}

// restoration says how a work tree comes to have a trusted commit's agent files.
type restoration struct {
	differing map[string]entry // by path: the trusted entry, where head has another
	same      []string
}

func planRestoration(ctx context.Context, repo repository, head, trusted string) (restoration, error) {
	ours, err := readTree(ctx, repo, trusted)
	if err != nil {
		return restoration{}, err
	}
	theirs, err := readTree(ctx, repo, head)
	if err != nil {
		return restoration{}, err
	}
	// Where CLAUDE.md is a link to docs/agents.txt, that is an agent's file too.
	targets := map[string]bool{}
	guarded := func(name string) bool {
		return trust.AgentFile(name) || targets[name] || slices.ContainsFunc(parents(name), func(dir string) bool { return targets[dir] })
	}
	for followed, more := map[string]bool{}, true; more; {
		more = false
		for name, e := range ours {
			if !e.isLink() || followed[name] || !guarded(name) {
				continue
			}
			target, err := repo.output(ctx, "cat-file", "blob", e.Object)
			if err != nil {
				return restoration{}, err
			}
			followed[name], targets[path.Join(path.Dir(name), target)], more = true, true, true
		}
	}

	plan := restoration{differing: map[string]entry{}}
	for name, e := range ours {
		if !guarded(name) {
			continue
		}
		if e == theirs[name] {
			plan.same = append(plan.same, name)
		} else {
			plan.differing[name] = e
		}
	}
	for name, e := range theirs {
		// A link named .github supplies every agent's file that could lie in it.
		if e != ours[name] && (guarded(name) || e.isLink() && strings.HasPrefix(path.Base(name), ".")) {
			plan.differing[name] = ours[name]
		}
	}
	// Nor may a file or a link stand in for a directory on the way to any of them.
	for _, name := range slices.Concat(slices.Collect(maps.Keys(plan.differing)), slices.Collect(maps.Keys(targets))) {
		for _, dir := range parents(name) {
			if _, blocks := theirs[dir]; blocks && ours[dir] != theirs[dir] {
				plan.differing[dir] = ours[dir]
			}
		}
	}
	return plan, nil
}

func parents(name string) []string {
	var dirs []string
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		dirs = append(dirs, dir)
	}
	return dirs
}

// patternSyntax makes a path into a pattern. Not all of git's files can hold
// every kind of space, so a class stands for each.
var patternSyntax = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`,
	" ", "[[:space:]]", "\t", "[[:space:]]", "\n", "[[:space:]]", "\r", "[[:space:]]")

func patterns(format string, names []string) []byte {
	var lines []byte
	for _, name := range names {
		lines = fmt.Appendf(lines, format+"\n", patternSyntax.Replace(name))
	}
	return lines
}

// holdBack leaves the differing paths out of a sparse checkout. Git then never
// writes the commit's own version there, never stages ours, and still merges
// and commits the paths as the commit has them. The others are put beyond the
// commit's .gitattributes, which could garble settings until they are ignored.
func holdBack(ctx context.Context, repo repository, plan restoration) error {
	info := filepath.Join(repo.dir, ".git", "info")
	if err := os.MkdirAll(info, 0o755); err != nil {
		return err
	}
	verbatim := patterns("/%s -text !eol -ident !filter !working-tree-encoding", plan.same)
	if err := os.WriteFile(filepath.Join(info, "attributes"), verbatim, 0o644); err != nil || len(plan.differing) == 0 {
		return err
	}
	differing := slices.Sorted(maps.Keys(plan.differing))
	return errors.Join(
		os.WriteFile(filepath.Join(info, "sparse-checkout"), append([]byte("/*\n"), patterns("!/%s", differing)...), 0o644),
		os.WriteFile(filepath.Join(info, "exclude"), patterns("/%s", differing), 0o644),
		repo.run(ctx,
			[]string{"config", "core.sparseCheckout", "true"},
			[]string{"config", "core.sparseCheckoutCone", "false"},
			[]string{"config", "sparse.expectFilesOutsideOfPatterns", "true"},
		),
	)
}

// restore writes the differing files itself: git would pass them through the
// commit's .gitattributes.
func restore(ctx context.Context, repo repository, plan map[string]entry) error {
	root, err := os.OpenRoot(repo.dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for name, e := range plan {
		if !e.isFile() && !e.isLink() {
			continue
		}
		content, err := repo.output(ctx, "cat-file", "blob", e.Object)
		if err == nil {
			err = place(root, name, e, content)
		}
		if err != nil {
			return fmt.Errorf("restoring %q: %w", name, err)
		}
	}
	return nil
}

func place(root *os.Root, name string, e entry, content string) error {
	if err := errors.Join(root.RemoveAll(name), root.MkdirAll(path.Dir(name), 0o755)); err != nil {
		return err
	}
	if e.isLink() {
		return root.Symlink(content, name)
	}
	permissions := fs.FileMode(0o644)
	if e.Mode == "100755" {
		permissions = 0o755
	}
	return root.WriteFile(name, []byte(content), permissions)
}

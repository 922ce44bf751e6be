package ghsim

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// gitHistory is a bare repository on disk. Forks have their own refs and, as on
// GitHub, share their parent's objects.
type gitHistory struct {
	s            *Server
	dir, objects string
	trees        map[string][]string // paths by commit; also the commits known to exist
}

const gitConfig = `[core]
	bare = true
	fsync = none
[uploadpack]
	allowAnySHA1InWant = true
	allowFilter = true
[transfer]
	hideRefs = refs/scratch
[receive]
	hideRefs = refs/pull
	autogc = false
[user]
	name = GitHub
	email = noreply@example.com
`

func newGitHistory(r *Repo, parent *gitHistory) *gitHistory {
	if r.s.dir == "" {
		r.s.dir = must(os.MkdirTemp("", "ghsim-"))
	}
	h := &gitHistory{s: r.s, dir: filepath.Join(r.s.dir, strconv.FormatInt(r.ID, 10)+".git"), trees: map[string][]string{}}
	h.objects = filepath.Join(h.dir, "objects")
	if parent != nil {
		h.objects = parent.objects
	}
	for _, dir := range []string{"objects", "refs", "hooks"} {
		check(os.MkdirAll(filepath.Join(h.dir, dir), 0o700))
	}
	check(os.WriteFile(filepath.Join(h.dir, "HEAD"), []byte("ref: refs/heads/"+r.DefaultBranch+"\n"), 0o600))
	check(os.WriteFile(filepath.Join(h.dir, "config"), []byte(gitConfig), 0o600))
	check(os.WriteFile(filepath.Join(h.dir, "hooks", "pre-receive"), []byte(workflowGuard), 0o700))
	return h
}

func (h *gitHistory) fork(r *Repo) history { return newGitHistory(r, h) }

// command runs git on this repository alone, whatever the user's settings are.
func (h *gitHistory) command(input []byte, args ...string) *exec.Cmd {
	cmd := exec.Command("git", args...)
	cmd.Dir, cmd.Stdin = h.dir, bytes.NewReader(input)
	cmd.Env = append(where(os.Environ(), func(entry string) bool { return !strings.HasPrefix(entry, "GIT_") }),
		"GIT_DIR="+h.dir, "GIT_OBJECT_DIRECTORY="+h.objects, "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull)
	return cmd
}

// ask runs a command whose failure is an answer.
func (h *gitHistory) ask(args ...string) (output string, succeeded bool) {
	out, err := h.command(nil, args...).Output()
	return strings.TrimSpace(string(out)), err == nil
}

// run runs a command that cannot fail unless git or the story is broken.
func (h *gitHistory) run(input []byte, args ...string) string {
	var complaint strings.Builder
	cmd := h.command(input, args...)
	cmd.Stderr = &complaint
	out, err := cmd.Output()
	if err != nil {
		check(fmt.Errorf("git %s: %w: %s", args[0], err, complaint.String()))
	}
	return string(out)
}

func (h *gitHistory) commit(c change) string {
	if c.sha != "" {
		panic("ghsim: git chooses its own SHAs")
	}
	var script bytes.Buffer
	fmt.Fprintf(&script, "commit refs/scratch/tip\nmark :1\ncommitter %s <%d@example.com> %d +0000\ndata %d\n%s\n",
		c.author.Login, c.author.ID, h.s.Now().Unix(), len(c.message), c.message)
	if c.parent != "" {
		fmt.Fprintf(&script, "from %s\n", c.parent)
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	for _, path := range slices.Sorted(maps.Keys(c.files)) {
		if content := c.files[path]; content == Removed {
			fmt.Fprintf(&script, "D \"%s\"\n", quote(path))
		} else {
			fmt.Fprintf(&script, "M 100644 inline \"%s\"\ndata %d\n%s\n", quote(path), len(content), content)
		}
	}
	script.WriteString("\nget-mark :1\n")
	return strings.TrimSpace(h.run(script.Bytes(), "fast-import", "--quiet", "--force"))
}

func (h *gitHistory) has(sha string) bool {
	if _, known := h.trees[sha]; known {
		return true
	}
	kind, _ := h.ask("cat-file", "-t", sha)
	if kind == "commit" {
		h.trees[sha] = nil
	}
	return kind == "commit"
}

func (h *gitHistory) paths(sha string) []string {
	if h.trees[sha] == nil {
		h.trees[sha] = nulFields(h.run(nil, "ls-tree", "-r", "-z", "--name-only", sha))
	}
	return h.trees[sha]
}

func nulFields(output string) []string {
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 })
}

func (h *gitHistory) read(sha, path string) string {
	return h.run(nil, "cat-file", "blob", sha+":"+path)
}

func (h *gitHistory) mergeBase(a, b string) string {
	sha, _ := h.ask("merge-base", a, b)
	return sha
}

func (h *gitHistory) since(base, head string) []string {
	return strings.Fields(h.run(nil, "rev-list", "--reverse", base+".."+head))
}

var fileStatuses = map[byte]string{'A': "added", 'D': "removed", 'M': "modified", 'R': "renamed", 'T': "changed"}

func (h *gitHistory) diff(from, to string) []File {
	// The output is a list of the files, an empty field, and then their patches in the same order.
	list, text, _ := strings.Cut(h.run(nil, "diff-tree", "-r", "-z", "-M", "--raw", "-p", from, to), "\x00\x00")
	patches := strings.Split(text, "\ndiff --git ")
	files := []File{}
	for fields := nulFields(list); len(fields) > 0; fields, patches = fields[2:], patches[1:] {
		kind := fields[0][strings.LastIndexByte(fields[0], ' ')+1]
		file := File{Status: fileStatuses[kind]}
		switch kind {
		case 'R':
			file.PreviousPath, fields = fields[1], fields[1:]
		case 'T': // git shows a removal and then an addition
			patches = patches[1:]
		}
		file.Path, file.Patch = fields[1], hunksOf(patches[0])
		files = append(files, file)
	}
	return files
}

func (h *gitHistory) merge(base, head string) (string, bool) {
	tree, clean := h.ask("merge-tree", "--write-tree", base, head)
	if !clean {
		return "", false
	}
	return strings.TrimSpace(h.run(nil, "commit-tree", "-p", base, "-p", head, "-m", "Merge "+head, tree)), true
}

func (h *gitHistory) setRef(ref, sha string) {
	if sha == "" {
		h.run(nil, "update-ref", "-d", ref)
	} else {
		h.run(nil, "update-ref", ref, sha)
	}
}

// branches reads the branches as they are on disk.
func (h *gitHistory) branches() map[string]string {
	branches := map[string]string{}
	for line := range strings.Lines(h.run(nil, "for-each-ref", "--format=%(objectname) %(refname:strip=2)", "refs/heads")) {
		sha, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		branches[name] = sha
	}
	return branches
}

package ghsim

import (
	"crypto/rand"
	"encoding/hex"
	"maps"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
)

// Files are the contents that a commit writes, by path.
type Files map[string]string

// Removed is the content that deletes a file.
const Removed = "\x00removed"

// File is one changed file of a pull request or a comparison.
type File struct {
	Path         string `json:"filename"`
	PreviousPath string `json:"previous_filename,omitempty"`
	Status       string `json:"status"` // added, modified, removed or renamed
	Patch        string `json:"patch,omitempty"`
}

// change is a commit to be made.
type change struct {
	sha     string // chosen by the story; made-up histories only
	parent  string
	author  *Account
	message string
	files   Files
}

// history holds the commits of a repository, which its forks share.
type history interface {
	commit(change) (sha string)
	has(sha string) bool
	paths(sha string) []string
	read(sha, path string) string
	mergeBase(a, b string) string
	// since lists the commits that head has and base lacks, oldest first.
	since(base, head string) []string
	diff(from, to string) []File
	merge(base, head string) (sha string, clean bool)
	// setRef with no SHA deletes the ref.
	setRef(ref, sha string)
	fork(*Repo) history
}

// madeUpHistory is a history in memory, with random SHAs. It merges whole files.
type madeUpHistory map[string]madeUpCommit

type madeUpCommit struct {
	parents []string
	files   Files
	order   int // parents come before their children
}

func (h madeUpHistory) commit(c change) string {
	files := Files{}
	maps.Copy(files, h[c.parent].files)
	maps.Copy(files, c.files)
	maps.DeleteFunc(files, func(_, content string) bool { return content == Removed })
	return h.add(c.sha, files, c.parent)
}

func (h madeUpHistory) add(sha string, files Files, parents ...string) string {
	if sha == "" {
		var random [20]byte
		_, _ = rand.Read(random[:])
		sha = hex.EncodeToString(random[:])
	}
	if !h.has(sha) {
		h[sha] = madeUpCommit{where(parents, h.has), files, len(h)}
	}
	return sha
}

func (h madeUpHistory) has(sha string) bool {
	_, found := h[sha]
	return found
}

func (h madeUpHistory) paths(sha string) []string    { return slices.Sorted(maps.Keys(h[sha].files)) }
func (h madeUpHistory) read(sha, path string) string { return h[sha].files[path] }
func (h madeUpHistory) setRef(_, _ string)           {}
func (h madeUpHistory) fork(*Repo) history           { return h }

func (h madeUpHistory) ancestors(sha string) map[string]bool {
	seen := map[string]bool{}
	for queue := []string{sha}; len(queue) > 0; queue = queue[1:] {
		if !seen[queue[0]] {
			seen[queue[0]] = true
			queue = append(queue, h[queue[0]].parents...)
		}
	}
	return seen
}

func (h madeUpHistory) oldestFirst(commits map[string]bool) []string {
	return slices.SortedFunc(maps.Keys(commits), func(a, b string) int { return h[a].order - h[b].order })
}

func (h madeUpHistory) mergeBase(a, b string) string {
	ofA := h.ancestors(a)
	for _, sha := range slices.Backward(h.oldestFirst(h.ancestors(b))) {
		if ofA[sha] {
			return sha
		}
	}
	return ""
}

func (h madeUpHistory) since(base, head string) []string {
	ofBase := h.ancestors(base)
	return where(h.oldestFirst(h.ancestors(head)), func(sha string) bool { return !ofBase[sha] })
}

// changes are the files that would turn one commit into another.
func (h madeUpHistory) changes(from, to string) Files {
	changed := Files{}
	for path := range h[from].files {
		if _, kept := h[to].files[path]; !kept {
			changed[path] = Removed
		}
	}
	for path, content := range h[to].files {
		if old, existed := h[from].files[path]; !existed || old != content {
			changed[path] = content
		}
	}
	return changed
}

func (h madeUpHistory) diff(from, to string) []File {
	changed := h.changes(from, to)
	return each(slices.Sorted(maps.Keys(changed)), func(path string) File {
		old, existed := h[from].files[path]
		file := File{Path: path, Status: "modified", Patch: hunksOf(udiff.Unified("a", "b", old, h[to].files[path]))}
		if !existed {
			file.Status = "added"
		} else if changed[path] == Removed {
			file.Status = "removed"
		}
		return file
	})
}

func (h madeUpHistory) merge(base, head string) (string, bool) {
	common := h.mergeBase(base, head)
	ours, theirs := h.changes(common, base), h.changes(common, head)
	for path, content := range theirs {
		if other, touched := ours[path]; touched && other != content {
			return "", false
		}
	}
	return h.add("", h[h.commit(change{parent: base, files: theirs})].files, base, head), true
}

// hunksOf cuts one file's unified diff down to what GitHub calls its patch.
func hunksOf(diff string) string {
	if _, hunks, found := strings.Cut(diff, "\n@@ "); found {
		return "@@ " + strings.TrimSuffix(hunks, "\n")
	}
	return ""
}

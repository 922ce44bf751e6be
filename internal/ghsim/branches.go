package ghsim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

const noCommit = "0000000000000000000000000000000000000000"

// Commit pushes one commit to a branch and returns its SHA. A new branch starts
// from the default one.
func (r *Repo) Commit(by *Account, branch, message string, files Files) string {
	return tell(r.s, func() string { return r.commit(branch, change{author: by, message: message, files: files}) })
}

func (r *Repo) commit(branch string, c change) string {
	c.parent = cmp.Or(r.branches[branch], r.branches[r.DefaultBranch])
	sha := r.history.commit(c)
	r.moveBranch(c.author, branch, sha)
	return sha
}

// SetFile commits one file to the default branch, with no webhook.
func (r *Repo) SetFile(path, content string) {
	r.s.update(func() {
		r.s.outbox = outbox{silent: true}
		r.commit(r.DefaultBranch, change{author: r.Owner, message: "Update " + path, files: Files{path: content}})
	})
}

// ForcePush points a branch at any commit. With "" it deletes the branch.
func (r *Repo) ForcePush(by *Account, branch, sha string) {
	r.s.act(func() { r.moveBranch(by, branch, sha) })
}

// Branch returns the commit that a branch points at, or "".
func (r *Repo) Branch(name string) string {
	return view(r.s, func() string { return r.branches[name] })
}

// Branches returns every branch with its commit.
func (r *Repo) Branches() map[string]string {
	return view(r.s, func() map[string]string { return maps.Clone(r.branches) })
}

// File returns a file's content at a branch or a commit, and whether it is there.
func (r *Repo) File(ref, path string) (content string, found bool) {
	content = view(r.s, func() string {
		sha := r.resolve(ref)
		if found = sha != "" && slices.Contains(r.history.paths(sha), path); !found {
			return ""
		}
		return r.history.read(sha, path)
	})
	return content, found
}

// resolve returns the commit that a branch name or a full SHA means, or "".
func (r *Repo) resolve(ref string) string {
	if ref == "" || ref == "HEAD" {
		ref = r.DefaultBranch
	}
	if sha := r.branches[strings.TrimPrefix(strings.TrimPrefix(ref, "refs/"), "heads/")]; sha != "" {
		return sha
	}
	if r.hasCommit(ref) {
		return ref
	}
	return ""
}

func (r *Repo) hasCommit(sha string) bool {
	return len(sha) == len(noCommit) && strings.Trim(sha, "0123456789abcdef") == "" && r.history.has(sha)
}

func (r *Repo) setBranch(branch, sha string) {
	r.history.setRef("refs/heads/"+branch, sha)
	if r.branches[branch] = sha; sha == "" {
		delete(r.branches, branch)
	}
}

// moveBranch updates a branch, and with it the pull requests that it is part of.
func (r *Repo) moveBranch(by *Account, branch, sha string) {
	before := r.branches[branch]
	if before == sha {
		return
	}
	r.setBranch(branch, sha)
	r.emit("push", by, func() payload {
		return payload{Ref: "refs/heads/" + branch, Before: cmp.Or(before, noCommit), After: cmp.Or(sha, noCommit)}
	})
	for _, p := range r.pullsOn[branch] {
		switch {
		case !p.open():
		case sha == "":
			p.setOpen(by, false)
		default:
			p.synchronize(by, sha)
		}
	}
}

type commitJSON struct {
	SHA string `json:"sha"`
}

type refJSON struct {
	Ref    string     `json:"ref"`
	Object commitJSON `json:"object"`
}

func (r *Repo) refJSON(branch string) refJSON {
	return refJSON{"refs/heads/" + branch, commitJSON{r.branches[branch]}}
}

func getRef(c *call) reply {
	if c.repo.branches[c.PathValue("branch")] == "" {
		return notFound()
	}
	return ok(c.repo.refJSON(c.PathValue("branch")))
}

func createRef(c *call) reply {
	var in struct{ Ref, SHA string }
	if !c.decode(&in) {
		return badJSON()
	}
	branch, isBranch := strings.CutPrefix(in.Ref, "refs/heads/")
	switch {
	case !isBranch || branch == "" || strings.ContainsAny(branch, " ~^:?*[\\") || strings.Contains(branch, ".."):
		return failure(422, in.Ref+" is not a valid ref name.")
	case c.repo.branches[branch] != "":
		return failure(422, "Reference already exists")
	case !c.repo.hasCommit(in.SHA):
		return failure(422, "Object does not exist")
	}
	c.repo.moveBranch(c.actor(), branch, in.SHA)
	return created(c.repo.refJSON(branch))
}

func updateRef(c *call) reply {
	var in struct {
		SHA   string
		Force bool
	}
	if !c.decode(&in) {
		return badJSON()
	}
	r, branch := c.repo, c.PathValue("branch")
	switch {
	case r.branches[branch] == "":
		return failure(422, "Reference does not exist")
	case !r.hasCommit(in.SHA):
		return failure(422, "Object does not exist")
	case !in.Force && r.history.mergeBase(r.branches[branch], in.SHA) != r.branches[branch]:
		return failure(422, "Update is not a fast forward")
	}
	r.moveBranch(c.actor(), branch, in.SHA)
	return ok(r.refJSON(branch))
}

func deleteRef(c *call) reply {
	if c.repo.branches[c.PathValue("branch")] == "" {
		return failure(422, "Reference does not exist")
	}
	c.repo.moveBranch(c.actor(), c.PathValue("branch"), "")
	return reply{status: 204}
}

func compare(c *call) reply {
	from, to, _ := strings.Cut(c.PathValue("range"), "...")
	h, base, head := c.repo.history, c.repo.resolve(from), c.repo.resolve(to)
	if base == "" || head == "" {
		return notFound()
	}
	common := h.mergeBase(base, head)
	if common == "" {
		return failure(404, fmt.Sprintf("No common ancestor between %s and %s.", from, to))
	}
	status := "diverged"
	switch {
	case base == head:
		status = "identical"
	case common == base:
		status = "ahead"
	case common == head:
		status = "behind"
	}
	ahead, files := h.since(base, head), h.diff(common, head)
	return ok(struct {
		Status    string       `json:"status"`
		AheadBy   int          `json:"ahead_by"`
		BehindBy  int          `json:"behind_by"`
		Total     int          `json:"total_commits"`
		Base      commitJSON   `json:"base_commit"`
		MergeBase commitJSON   `json:"merge_base_commit"`
		Commits   []commitJSON `json:"commits"`
		Files     []File       `json:"files"`
	}{
		status, len(ahead), len(h.since(head, base)), len(ahead), commitJSON{base}, commitJSON{common},
		each(ahead[:min(len(ahead), 250)], func(sha string) commitJSON { return commitJSON{sha} }), files[:min(len(files), 300)],
	})
}

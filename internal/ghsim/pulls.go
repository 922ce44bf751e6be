package ghsim

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// PullConfig describes a pull request. The zero value is a small, ordinary one.
type PullConfig struct {
	Number      int
	Title, Body string
	Draft       bool
	Base        string // the default branch by default
	Fork        *Repo  // where the branch lives, if not in the repository itself
	Branch      string // made up by default

	// Files are committed to the branch first. With nil, a branch that exists is
	// taken as it is, and a new one gets a three-line change.txt.
	Files   Files
	HeadSHA string // the SHA of that commit; not for repositories made with Git
}

// Pull is a pull request.
type Pull struct {
	*Issue
	HeadRepo *Repo
	Branch   string

	base             string
	baseSHA, headSHA string
	draft            bool
	merged           time.Time
	mergeSHA         string
	reviews          []*Review
	inline           []*Comment

	shownHead, shownMergeState string
	shownFiles                 []File
	computed                   comparison
}

// comparison is what the history says about one pair of base and head.
type comparison struct {
	base, head string
	files      []File
	commits    int
	conflicts  bool
}

// OpenPull opens a pull request.
func (r *Repo) OpenPull(by *Account, config PullConfig) *Pull {
	return tell(r.s, func() *Pull {
		from := cmp.Or(config.Fork, r)
		config.Branch = cmp.Or(config.Branch, fmt.Sprintf("change-%d", cmp.Or(config.Number, r.lastNumber+1)))
		if config.Files == nil && (from.branches[config.Branch] == "" || config.HeadSHA != "") {
			config.Files = Files{"change.txt": "one\ntwo\n" + config.Branch + "\n"}
		}
		if config.Files != nil {
			sha := from.history.commit(change{
				sha: config.HeadSHA, author: by, message: cmp.Or(config.Title, "Change"), files: config.Files,
				parent: cmp.Or(from.branches[config.Branch], r.branches[cmp.Or(config.Base, r.DefaultBranch)]),
			})
			from.moveBranch(by, config.Branch, sha)
		}
		return r.openPull(by, config)
	})
}

func (r *Repo) openPull(by *Account, config PullConfig) *Pull {
	p := &Pull{
		HeadRepo: cmp.Or(config.Fork, r), Branch: config.Branch, base: cmp.Or(config.Base, r.DefaultBranch), draft: config.Draft,
	}
	r.mustHaveBranch(p.base)
	p.Issue = r.newIssue(by, IssueConfig{config.Number, config.Title, config.Body})
	p.pull = p
	p.HeadRepo.pullsOn[p.Branch] = append(p.HeadRepo.pullsOn[p.Branch], p)
	p.catchUp()
	p.emit("opened", by, payload{})
	return p
}

func (r *Repo) mustHaveBranch(name string) {
	if r.branches[name] == "" {
		panic(fmt.Sprintf("ghsim: %s has no branch %q", r.fullName(), name))
	}
}

// Pulls returns the repository's pull requests, oldest first.
func (r *Repo) Pulls() []*Pull { return view(r.s, r.pulls) }

func (r *Repo) pulls() []*Pull {
	return each(where(r.issues, func(i *Issue) bool { return i.pull != nil }), func(i *Issue) *Pull { return i.pull })
}

// catchUp takes the head and the base from their branches, where those still exist.
func (p *Pull) catchUp() {
	p.baseSHA = cmp.Or(p.Repo.branches[p.base], p.baseSHA)
	if sha := p.HeadRepo.branches[p.Branch]; sha != "" && sha != p.headSHA {
		p.headSHA = sha
		p.Repo.history.setRef(fmt.Sprintf("refs/pull/%d/head", p.Number), sha)
	}
}

func (p *Pull) synchronize(by *Account, sha string) {
	before := p.headSHA
	// A comment goes out of date when its file's patch changes.
	patches := each(p.inline, func(c *Comment) string { return patchOf(p.files(), c.Path) })
	p.catchUp()
	for n, c := range p.inline {
		c.Outdated = c.Outdated || patches[n] != patchOf(p.files(), c.Path)
	}
	p.emit("synchronize", by, payload{Before: before, After: sha})
}

// Head returns the head commit.
func (p *Pull) Head() string { return view(p.s, func() string { return p.headSHA }) }

// Base returns the name of the branch that it would merge into.
func (p *Pull) Base() string { return view(p.s, func() string { return p.base }) }

// Push adds a commit to the branch and returns its SHA. With nil, no file changes.
func (p *Pull) Push(by *Account, files Files) string {
	return p.HeadRepo.Commit(by, p.Branch, "Revise", files)
}

// MarkReady takes the pull request out of draft.
func (p *Pull) MarkReady(by *Account) {
	p.s.act(func() {
		p.draft = false
		p.emit("ready_for_review", by, payload{})
	})
}

// Retarget changes the base branch.
func (p *Pull) Retarget(by *Account, base string) {
	p.s.act(func() {
		p.Repo.mustHaveBranch(base)
		from := &baseChangeJSON{fromJSON{p.base}, fromJSON{p.baseSHA}}
		p.base = base
		p.catchUp()
		p.emit("edited", by, payload{Changes: &changesJSON{Base: from}})
	})
}

// Merge merges it, whatever its checks say, and closes the issues that it fixes.
func (p *Pull) Merge(by *Account) {
	p.s.act(func() {
		p.mergeSHA, p.merged = p.mergeOnto(p.Repo.branches[p.base]), p.s.stamp()
		p.setOpen(by, false)
		p.Repo.moveBranch(by, p.base, p.mergeSHA)
		if p.base == p.Repo.DefaultBranch {
			for _, fixed := range p.named(closedIssue) {
				fixed.setOpen(by, false)
			}
		}
	})
}

func (p *Pull) mergeOnto(base string) string {
	sha, clean := p.Repo.history.merge(base, p.headSHA)
	if !clean {
		panic(fmt.Sprintf("ghsim: pull request %d has conflicts", p.Number))
	}
	return sha
}

// ShowHead makes the API, though not webhooks, name this commit as the head, as
// GitHub does for a moment after a push. With "" it tells the truth again.
func (p *Pull) ShowHead(sha string) { p.s.update(func() { p.shownHead = sha }) }

// SetMergeState fixes mergeable_state, such as "unknown". With "" it is computed again.
func (p *Pull) SetMergeState(state string) { p.s.update(func() { p.shownMergeState = state }) }

// SetFiles fixes the list of changed files. With none it is computed again.
func (p *Pull) SetFiles(files ...File) { p.s.update(func() { p.shownFiles = slices.Clone(files) }) }

func (p *Pull) compare() comparison {
	if p.open() {
		p.baseSHA = cmp.Or(p.Repo.branches[p.base], p.baseSHA)
	}
	if p.computed.base != p.baseSHA || p.computed.head != p.headSHA {
		h := p.Repo.history
		common, clean := h.mergeBase(p.baseSHA, p.headSHA), true
		if common != p.baseSHA {
			_, clean = h.merge(p.baseSHA, p.headSHA)
		}
		p.computed = comparison{p.baseSHA, p.headSHA, h.diff(cmp.Or(common, p.baseSHA), p.headSHA), len(h.since(p.baseSHA, p.headSHA)), !clean}
	}
	return p.computed
}

func (p *Pull) files() []File {
	if p.shownFiles != nil {
		return p.shownFiles
	}
	return p.compare().files
}

func (p *Pull) mergeState() string {
	r, rules := p.Repo, p.Repo.rules[p.base]
	switch {
	case p.shownMergeState != "":
		return p.shownMergeState
	case !p.open():
		return "unknown"
	case p.compare().conflicts:
		return "dirty"
	case slices.ContainsFunc(slices.Concat(rules.Ruleset, rules.Protection), func(c RequiredCheck) bool { return !r.passes(p.headSHA, c) }):
		return "blocked"
	case slices.ContainsFunc(r.latestStatuses(p.headSHA), func(s Status) bool { return s.State != "success" }),
		slices.ContainsFunc(r.latestCheckRuns(p.headSHA), func(run CheckRun) bool { return !run.passed() }):
		return "unstable"
	}
	return "clean"
}

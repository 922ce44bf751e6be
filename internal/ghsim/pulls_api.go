package ghsim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

type pullJSON struct {
	threadJSON
	Draft    bool       `json:"draft"`
	Head     sideJSON   `json:"head"`
	Base     sideJSON   `json:"base"`
	MergedAt *time.Time `json:"merged_at"`
	MergeSHA *string    `json:"merge_commit_sha"`
	*pullDetailsJSON
}

// pullDetailsJSON is missing from lists, and from the events of reviews.
type pullDetailsJSON struct {
	Merged         bool   `json:"merged"`
	Mergeable      *bool  `json:"mergeable"`
	MergeState     string `json:"mergeable_state"`
	Comments       int    `json:"comments"`
	ReviewComments int    `json:"review_comments"`
	Commits        int    `json:"commits"`
	ChangedFiles   int    `json:"changed_files"`
}

type sideJSON struct {
	Label string       `json:"label"`
	Ref   string       `json:"ref"`
	SHA   string       `json:"sha"`
	User  *accountJSON `json:"user"`
	Repo  *repoJSON    `json:"repo"`
}

func (r *Repo) sideJSON(branch, sha string) sideJSON {
	return sideJSON{r.Owner.Login + ":" + branch, branch, sha, r.Owner.json(), r.json()}
}

func (p *Pull) briefJSON() *pullJSON {
	return &pullJSON{
		p.threadJSON(), p.draft, p.HeadRepo.sideJSON(p.Branch, p.headSHA), p.Repo.sideJSON(p.base, p.baseSHA),
		orNull(p.merged), orNull(p.mergeSHA), nil,
	}
}

func (p *Pull) detailedJSON() *pullJSON {
	details := &pullDetailsJSON{
		Merged: !p.merged.IsZero(), MergeState: p.mergeState(), Comments: len(p.comments),
		ReviewComments: len(p.inline), Commits: p.compare().commits, ChangedFiles: len(p.files()),
	}
	if details.MergeState != "unknown" {
		details.Mergeable = new(details.MergeState != "dirty")
	}
	shown := p.briefJSON()
	shown.pullDetailsJSON = details
	return shown
}

func getPull(c *call) reply {
	shown := c.issue.pull.detailedJSON()
	shown.Head.SHA = cmp.Or(c.issue.pull.shownHead, shown.Head.SHA)
	return ok(shown)
}

func listPullFiles(c *call) reply {
	files := c.issue.pull.files()
	return list(c, files[:min(len(files), 3000)], same)
}

func listPulls(c *call) reply {
	state, base := cmp.Or(c.query.Get("state"), "open"), c.query.Get("base")
	// GitHub ignores a head that names no owner.
	owner, branch, byHead := strings.Cut(c.query.Get("head"), ":")
	pulls := where(c.repo.pulls(), func(p *Pull) bool {
		return (state == "all" || state == p.state()) && (base == "" || base == p.base) &&
			(!byHead || branch == p.Branch && strings.EqualFold(owner, p.HeadRepo.Owner.Login))
	})
	if c.query.Get("direction") != "asc" {
		slices.Reverse(pulls)
	}
	return list(c, pulls, (*Pull).briefJSON)
}

func listCommitPulls(c *call) reply {
	sha := c.repo.resolve(c.PathValue("ref"))
	if sha == "" {
		return unknownCommit(c.PathValue("ref"))
	}
	return list(c, where(c.repo.pulls(), func(p *Pull) bool { return p.headSHA == sha || p.mergeSHA == sha }), (*Pull).briefJSON)
}

func createPull(c *call) reply {
	var in struct {
		Title, Body, Head, Base string
		Draft                   bool
	}
	if !c.decode(&in) {
		return badJSON()
	}
	r, from, branch := c.repo, c.repo, in.Head
	if owner, name, qualified := strings.Cut(in.Head, ":"); qualified {
		from, branch = c.s.repos[strings.ToLower(owner+"/"+r.Name)], name
	}
	custom := func(format string, args ...any) reply {
		return invalid(fieldError{Resource: "PullRequest", Code: "custom", Message: fmt.Sprintf(format, args...)})
	}
	switch {
	case strings.TrimSpace(in.Title) == "":
		return invalid(fieldError{Resource: "PullRequest", Field: "title", Code: "missing_field"})
	case len([]rune(in.Title)) > 256:
		return custom("title is too long (maximum is 256 characters)")
	case len(in.Body) > maxBodyBytes:
		return custom(bodyTooLong)
	case r.branches[in.Base] == "":
		return invalid(fieldError{Resource: "PullRequest", Field: "base", Code: "invalid"})
	case from == nil || from != r && from.parent != r || from.branches[branch] == "":
		return invalid(fieldError{Resource: "PullRequest", Field: "head", Code: "invalid"})
	case slices.ContainsFunc(from.pullsOn[branch], func(p *Pull) bool { return p.open() && p.Repo == r && p.base == in.Base }):
		return custom("A pull request already exists for %s:%s.", from.Owner.Login, branch)
	case len(r.history.since(r.branches[in.Base], from.branches[branch])) == 0:
		return custom("No commits between %s and %s", in.Base, branch)
	}
	p := r.openPull(c.actor(), PullConfig{Title: in.Title, Body: in.Body, Draft: in.Draft, Base: in.Base, Fork: from, Branch: branch})
	return created(p.detailedJSON())
}

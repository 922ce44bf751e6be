package ghsim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// RepoConfig describes a repository. Only Name is required.
type RepoConfig struct {
	ID            int64
	Name          string
	Private       bool
	DefaultBranch string // "main" by default
	Files         Files  // of the first commit
	Git           bool   // keeps it in a real git repository, served at CloneURL
}

// Repo is a repository.
type Repo struct {
	ID            int64
	Owner         *Account
	Name          string
	DefaultBranch string

	s        *Server
	private  bool
	parent   *Repo
	deleted  bool
	roles    map[*Account]role
	unlisted []*Account

	history  history
	branches map[string]string
	rules    map[string]Rules
	pullsOn  map[string][]*Pull // by the branch of this repository that is their head

	lastNumber     int
	issues         []*Issue
	issuesByNumber map[int]*Issue
	comments       map[int64]*Comment
	labels         []labelJSON
	statuses       map[string][]Status
	checkRuns      map[string][]CheckRun
	runs           []*WorkflowRun
}

type role struct {
	name string
	base Level
}

// NewRepo creates a repository with one commit.
func (a *Account) NewRepo(config RepoConfig) *Repo {
	return view(a.s, func() *Repo {
		r := a.newRepo(config)
		if config.Git {
			r.history = newGitHistory(r, nil)
		} else {
			r.history = madeUpHistory{}
		}
		r.setBranch(r.DefaultBranch, r.history.commit(change{author: a, message: "Start the project", files: config.Files}))
		return r
	})
}

func (a *Account) newRepo(config RepoConfig) *Repo {
	r := &Repo{
		ID: a.s.id(config.ID), Owner: a, Name: config.Name, DefaultBranch: cmp.Or(config.DefaultBranch, "main"),
		s: a.s, private: config.Private, roles: map[*Account]role{},
		branches: map[string]string{}, rules: map[string]Rules{}, pullsOn: map[string][]*Pull{},
		issuesByNumber: map[int]*Issue{}, comments: map[int64]*Comment{},
		statuses: map[string][]Status{}, checkRuns: map[string][]CheckRun{},
	}
	a.s.reposByID[r.ID] = r
	r.register()
	return r
}

func (r *Repo) register() { r.s.repos[strings.ToLower(r.fullName())] = r }

// Fork returns a new fork with a copy of the default branch.
func (r *Repo) Fork(owner *Account) *Repo {
	return view(r.s, func() *Repo {
		fork := owner.newRepo(RepoConfig{Name: r.Name, Private: r.private, DefaultBranch: r.DefaultBranch})
		fork.parent, fork.history = r, r.history.fork(fork)
		fork.setBranch(r.DefaultBranch, r.branches[r.DefaultBranch])
		return fork
	})
}

// Rename changes the name. The old one redirects.
func (r *Repo) Rename(by *Account, name string) {
	r.s.act(func() {
		r.Name = name
		r.register()
		r.emit("repository", by, func() payload { return payload{Action: "renamed"} })
	})
}

// SetPrivate changes who can see the repository.
func (r *Repo) SetPrivate(private bool) { r.s.update(func() { r.private = private }) }

// Delete removes the repository. Pull requests from it show a null head repository.
func (r *Repo) Delete() {
	r.s.update(func() {
		r.deleted = true
		delete(r.s.reposByID, r.ID)
		for name, other := range r.s.repos {
			if other == r {
				delete(r.s.repos, name)
			}
		}
	})
}

// Grant gives someone a role. None takes their access away.
func (r *Repo) Grant(to *Account, level Level) { r.GrantCustom(to, string(level), level) }

// GrantCustom gives someone a custom role that is built on a base level.
func (r *Repo) GrantCustom(to *Account, name string, base Level) {
	r.s.update(func() { r.roles[to] = role{name, base} })
}

func (r *Repo) role(a *Account) Level {
	if a == r.Owner && a.Type == User {
		return Admin
	}
	return r.roles[a].base
}

func (r *Repo) association(a *Account) string {
	switch {
	case a == r.Owner:
		return "OWNER"
	case r.role(a) != None:
		return "COLLABORATOR"
	}
	return "NONE"
}

// FullName is "owner/name".
func (r *Repo) FullName() string { return view(r.s, r.fullName) }

// CloneURL is where git finds the repository, if it was made with Git.
func (r *Repo) CloneURL() string { return view(r.s, r.webURL) + ".git" }

func (r *Repo) fullName() string { return r.Owner.Login + "/" + r.Name }
func (r *Repo) webURL() string   { return r.s.WebURL + "/" + r.fullName() }
func (r *Repo) apiURL() string   { return r.s.APIURL + "/repos/" + r.fullName() }

func (r *Repo) visibility() string {
	if r.private {
		return "private"
	}
	return "public"
}

type repoJSON struct {
	ID            int64        `json:"id"`
	Name          string       `json:"name"`
	FullName      string       `json:"full_name"`
	Owner         *accountJSON `json:"owner"`
	Private       bool         `json:"private"`
	Visibility    string       `json:"visibility"`
	Fork          bool         `json:"fork"`
	DefaultBranch string       `json:"default_branch"`
	URL           string       `json:"url"`
	HTMLURL       string       `json:"html_url"`
	CloneURL      string       `json:"clone_url"`
	Permissions   *rolesJSON   `json:"permissions,omitempty"` // the caller's, if a person
}

func (r *Repo) json() *repoJSON {
	if r.deleted {
		return nil
	}
	return &repoJSON{
		r.ID, r.Name, r.fullName(), r.Owner.json(), r.private, r.visibility(), r.parent != nil, r.DefaultBranch,
		r.apiURL(), r.webURL(), r.webURL() + ".git", nil,
	}
}

type rolesJSON struct {
	Pull     bool `json:"pull"`
	Triage   bool `json:"triage"`
	Push     bool `json:"push"`
	Maintain bool `json:"maintain"`
	Admin    bool `json:"admin"`
}

func (l Level) json() *rolesJSON {
	return &rolesJSON{l.covers(Read), l.covers(Triage), l.covers(Write), l.covers(Maintain), l.covers(Admin)}
}

// effectiveRole counts what the public may do.
func (r *Repo) effectiveRole(a *Account) Level {
	if level := r.role(a); level != None || r.private {
		return level
	}
	return Read
}

func (c *call) repoJSON(r *Repo) *repoJSON {
	shown := r.json()
	if c.token.personal() {
		shown.Permissions = r.effectiveRole(c.actor()).json()
	}
	return shown
}

func getRepo(c *call) reply { return ok(c.repoJSON(c.repo)) }

func getPermission(c *call) reply {
	login := c.PathValue("login")
	account := c.s.accounts[strings.ToLower(login)]
	level := None
	switch {
	case account != nil && account.Type == User:
		level = c.repo.effectiveRole(account)
	case account == nil || !strings.HasSuffix(login, "[bot]"):
		return failure(404, fmt.Sprintf("%s is not a user", login))
	}
	user := c.repo.collaborator(account, level)
	return ok(struct {
		Permission Level            `json:"permission"`
		RoleName   string           `json:"role_name"`
		User       collaboratorJSON `json:"user"`
	}{cmp.Or(olderNames[level], level), user.RoleName, user})
}

type collaboratorJSON struct {
	*accountJSON
	Permissions *rolesJSON `json:"permissions"`
	RoleName    string     `json:"role_name"`
}

func (r *Repo) collaborator(a *Account, level Level) collaboratorJSON {
	name := string(level)
	if level != None {
		name = cmp.Or(r.roles[a].name, name)
	}
	return collaboratorJSON{a.json(), level.json(), name}
}

// Unlist keeps someone out of the list of collaborators, as GitHub may do with a
// team's private member. Their access, and what the probe says of it, stay.
func (r *Repo) Unlist(a *Account) { r.s.update(func() { r.unlisted = append(r.unlisted, a) }) }

// filterLevels are the values of the collaborator list's "permission" parameter.
var filterLevels = map[string]Level{"": Read, "pull": Read, "triage": Triage, "push": Write, "maintain": Maintain, "admin": Admin}

func listCollaborators(c *call) reply {
	least, known := filterLevels[c.query.Get("permission")]
	if !known {
		return unprocessable("permission is not one of pull, triage, push, maintain, admin")
	}
	r := c.repo
	people := where(slices.Collect(maps.Values(c.s.accounts)), func(a *Account) bool {
		return a.Type == User && r.role(a).covers(least) && !slices.Contains(r.unlisted, a)
	})
	slices.SortFunc(people, func(a, b *Account) int { return cmp.Compare(a.ID, b.ID) })
	return list(c, people, func(a *Account) collaboratorJSON { return r.collaborator(a, r.role(a)) })
}

// olderNames are what the probe's "permission" field calls the newer roles.
var olderNames = map[Level]Level{None: "none", Triage: Read, Maintain: Write}

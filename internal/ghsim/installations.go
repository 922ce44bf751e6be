package ghsim

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// InstallConfig describes an installation. The zero value is the usual one.
type InstallConfig struct {
	ID           int64
	Repositories []*Repo     // nil means all of the account's, later ones included
	Permissions  Permissions // what the account accepted; nil means all that the App asks for
}

// Installation is an App on one account.
type Installation struct {
	ID      int64
	App     *App
	Account *Account

	selected    []*Repo
	permissions Permissions
}

// Install puts the App on an account. It sets the scene, and sends no webhook.
func (a *App) Install(on *Account, config InstallConfig) *Installation {
	return view(a.s, func() *Installation { return a.install(on, config) })
}

func (a *App) install(on *Account, config InstallConfig) *Installation {
	i := &Installation{ID: a.s.id(config.ID), App: a, Account: on, selected: config.Repositories, permissions: a.config.Permissions}
	if config.Permissions != nil {
		i.permissions = config.Permissions.withMetadata()
	}
	a.installs = append(a.installs, i)
	a.s.installs[i.ID] = i
	return i
}

// Installations returns where the App is installed.
func (a *App) Installations() []*Installation {
	return view(a.s, func() []*Installation { return slices.Clone(a.installs) })
}

// Uninstall removes the App from the account, which ends its tokens.
func (i *Installation) Uninstall(by *Account) {
	s := i.App.s
	s.act(func() {
		i.announce("deleted", by)
		delete(s.installs, i.ID)
		i.App.installs = where(i.App.installs, func(other *Installation) bool { return other != i })
	})
}

func (i *Installation) announce(action string, by *Account) {
	if i.App.listens() {
		i.App.queue("installation", i.ID, payload{
			Action: action, Installation: i.json(), Sender: by.json(), Repositories: each(i.repos(), (*Repo).json),
		})
	}
}

func (i *Installation) covers(r *Repo) bool {
	return r.Owner == i.Account && (i.selected == nil || slices.Contains(i.selected, r))
}

func (i *Installation) repos() []*Repo {
	repos := where(slices.Collect(maps.Values(i.App.s.reposByID)), i.covers)
	slices.SortFunc(repos, func(a, b *Repo) int { return cmp.Compare(a.ID, b.ID) })
	return repos
}

func (a *App) installationFor(r *Repo) *Installation {
	return first(a.installs, func(i *Installation) bool { return i.covers(r) })
}

func (a *App) installationOn(login string) *Installation {
	return first(a.installs, func(i *Installation) bool { return strings.EqualFold(i.Account.Login, login) })
}

// installationJSON holds only the id in webhooks about a repository.
type installationJSON struct {
	ID          int64        `json:"id"`
	AppID       int64        `json:"app_id,omitempty"`
	AppSlug     string       `json:"app_slug,omitempty"`
	Account     *accountJSON `json:"account,omitempty"`
	TargetType  AccountType  `json:"target_type,omitempty"`
	Selection   string       `json:"repository_selection,omitempty"`
	Permissions Permissions  `json:"permissions,omitempty"`
	Events      []string     `json:"events,omitempty"`
	HTMLURL     string       `json:"html_url,omitempty"`
}

func (i *Installation) json() *installationJSON {
	return &installationJSON{
		i.ID, i.App.ID, i.App.Slug, i.Account.json(), i.Account.Type, selection(i.selected), i.permissions,
		i.App.config.Events, fmt.Sprintf("%s/settings/installations/%d", i.App.s.WebURL, i.ID),
	}
}

func selection(repos []*Repo) string {
	if len(repos) == 0 {
		return "all"
	}
	return "selected"
}

func listInstallations(c *call) reply { return list(c, c.app.installs, (*Installation).json) }

func getInstallation(c *call) reply {
	i := c.s.installs[c.number("id")]
	if i == nil || i.App != c.app {
		return notFound()
	}
	return ok(i.json())
}

func getRepoInstallation(c *call) reply {
	i := c.app.installationFor(c.repo)
	if i == nil {
		return notFound()
	}
	return ok(i.json())
}

func getAccountInstallation(c *call) reply {
	if i := c.app.installationOn(c.PathValue("login")); i != nil {
		return ok(i.json())
	}
	return notFound()
}

func listInstallationRepos(c *call) reply {
	if c.token == nil || c.token.Installation == nil {
		return failure(403, "You must authenticate with an installation access token in order to list repositories for an installation.")
	}
	return countedList(c, "repositories", where(c.token.Installation.repos(), c.token.reaches), (*Repo).json)
}

package ghsim

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Token is a credential that GitHub issued.
type Token struct {
	Value        string
	Account      *Account      // whom it acts as
	Installation *Installation // nil unless an App minted it
	Repositories []*Repo       // nil unless narrowed
	Permissions  Permissions   // nil for a person's, which has that person's roles
	ExpiresAt    time.Time     // zero for never
	Revoked      bool

	app *App // that minted it, or that its owner signed in to
}

// Token returns a new personal access token, which can do what the account can.
func (a *Account) Token() string {
	return view(a.s, func() string { return a.s.issue(Token{Value: "ghp_" + randomText(36), Account: a}).Value })
}

// Token mints a token for all of the installation's repositories. With nil, it
// has all of the installation's permissions too.
func (i *Installation) Token(permissions Permissions) string {
	return view(i.App.s, func() string { return i.mint(nil, permissions).Value })
}

// ActionsToken returns a workflow's GITHUB_TOKEN with these permissions.
func (r *Repo) ActionsToken(permissions Permissions) string {
	return view(r.s, func() string { return r.actionsToken(permissions).Value })
}

func (r *Repo) actionsToken(permissions Permissions) *Token {
	return r.s.issue(Token{
		Value: installationToken(ActionsAppID), Account: r.s.actionsBot(), app: r.s.actionsApp(),
		Repositories: []*Repo{r}, Permissions: permissions.withMetadata(),
	})
}

// Tokens returns every token that the App minted, oldest first.
func (a *App) Tokens() []Token {
	return view(a.s, func() []Token { return copies(where(a.s.minted, func(t *Token) bool { return t.app == a })) })
}

// RevokeToken ends a token of any kind.
func (s *Server) RevokeToken(value string) { s.update(func() { s.tokens[value].Revoked = true }) }

func (s *Server) issue(t Token) *Token {
	s.tokens[t.Value] = &t
	return &t
}

func (i *Installation) mint(repos []*Repo, permissions Permissions) *Token {
	if len(permissions) == 0 {
		permissions = i.permissions
	}
	s := i.App.s
	t := s.issue(Token{
		Value: installationToken(i.App.ID), Account: i.App.Bot, Installation: i, app: i.App,
		Repositories: repos, Permissions: permissions.withMetadata(),
		ExpiresAt: s.Now().Add(cmp.Or(s.options.TokenLifetime, time.Hour)),
	})
	s.minted = append(s.minted, t)
	return t
}

// installationToken has the shape and length of GitHub's: ghs_APPID_JWT.
func installationToken(appID int64) string {
	return fmt.Sprintf("ghs_%d_eyJhbGciOiJFUzI1NiIsInR5cCI6IkpXVCJ9.eyJ%s.%s-%s_%s",
		appID, randomText(380), randomText(30), randomText(30), randomText(24))
}

func randomText(length int) string {
	var text strings.Builder
	for text.Len() < length {
		text.WriteString(rand.Text())
	}
	return text.String()[:length]
}

func (s *Server) live(t *Token) bool {
	return t != nil && !t.Revoked && !t.Account.deleted &&
		(t.ExpiresAt.IsZero() || s.Now().Before(t.ExpiresAt)) &&
		(t.Installation == nil || s.installs[t.Installation.ID] != nil)
}

func (t *Token) personal() bool { return t != nil && t.Permissions == nil }

// reaches reports whether the token has standing in the repository, beyond what
// the public has.
func (t *Token) reaches(r *Repo) bool {
	switch {
	case t == nil:
		return false
	case t.personal():
		return r.role(t.Account) != None
	}
	return (t.Installation == nil || t.Installation.covers(r)) && (t.Repositories == nil || slices.Contains(t.Repositories, r))
}

func createInstallationToken(c *call) reply {
	i := c.s.installs[c.number("id")]
	if i == nil || i.App != c.app {
		return notFound()
	}
	var in struct {
		Names       []string    `json:"repositories"`
		IDs         []int64     `json:"repository_ids"`
		Permissions Permissions `json:"permissions"`
	}
	if len(c.body) > 0 && !c.decode(&in) {
		return badJSON()
	}
	var repos []*Repo
	for _, name := range in.Names {
		repos = append(repos, c.s.repos[strings.ToLower(i.Account.Login+"/"+name)])
	}
	for _, id := range in.IDs {
		repos = append(repos, c.s.reposByID[id])
	}
	if len(repos) > 500 || slices.ContainsFunc(repos, func(r *Repo) bool { return r == nil || !i.covers(r) }) {
		return failure(422, "There is at least one repository that does not exist or is not accessible to the parent installation.")
	}
	if !i.permissions.covers(in.Permissions) {
		return failure(422, "The permissions requested are not granted to this installation.")
	}
	t := i.mint(repos, in.Permissions)
	return created(struct {
		Token        string      `json:"token"`
		ExpiresAt    time.Time   `json:"expires_at"`
		Permissions  Permissions `json:"permissions"`
		Selection    string      `json:"repository_selection"`
		Repositories []*repoJSON `json:"repositories,omitempty"`
	}{t.Value, t.ExpiresAt.UTC().Truncate(time.Second), t.Permissions, selection(slices.Concat(repos, i.selected)), each(repos, (*Repo).json)})
}

func revokeInstallationToken(c *call) reply {
	if c.token == nil || c.token.personal() {
		return failure(403, "You must authenticate with an installation access token in order to revoke it.")
	}
	c.token.Revoked = true
	return reply{status: 204}
}

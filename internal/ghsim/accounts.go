package ghsim

import "strings"

// AccountType is GitHub's kind of account.
type AccountType string

// The kinds of account.
const (
	User         AccountType = "User"
	Bot          AccountType = "Bot"
	Organization AccountType = "Organization"
)

// Account is a person, a bot or an organization. As an author, nil is a deleted one.
type Account struct {
	ID    int64
	Login string
	Type  AccountType

	s       *Server
	deleted bool
}

// User returns the person with this login, who is created on first use.
func (s *Server) User(login string) *Account { return s.Account(Account{Login: login, Type: User}) }

// Bot returns the bot with exactly this login, such as "dependabot[bot]" or "Copilot".
func (s *Server) Bot(login string) *Account { return s.Account(Account{Login: login, Type: Bot}) }

// Organization returns the organization with this login.
func (s *Server) Organization(login string) *Account {
	return s.Account(Account{Login: login, Type: Organization})
}

// Account is like User, Bot and Organization, but lets the story choose the id.
func (s *Server) Account(a Account) *Account { return view(s, func() *Account { return s.account(a) }) }

func (s *Server) account(a Account) *Account {
	key := strings.ToLower(a.Login)
	if s.accounts[key] == nil {
		a.ID, a.s = s.id(a.ID), s
		s.accounts[key] = &a
	}
	return s.accounts[key]
}

func (s *Server) actionsBot() *Account {
	return s.account(Account{ID: 41898282, Login: "github-actions[bot]", Type: Bot})
}

// Rename changes the login and frees the old one. Former addresses of the
// account's repositories redirect.
func (a *Account) Rename(login string) {
	a.s.update(func() {
		delete(a.s.accounts, strings.ToLower(a.Login))
		a.Login = login
		a.s.accounts[strings.ToLower(login)] = a
		for _, r := range a.s.reposByID {
			if r.Owner == a {
				r.register()
			}
		}
	})
}

// Delete removes the account. What it wrote stays, with a null user.
func (a *Account) Delete() {
	a.s.update(func() {
		a.deleted = true
		delete(a.s.accounts, strings.ToLower(a.Login))
	})
}

type accountJSON struct {
	ID      int64       `json:"id"`
	Login   string      `json:"login"`
	Type    AccountType `json:"type"`
	HTMLURL string      `json:"html_url"`
}

func (a *Account) json() *accountJSON {
	if a == nil || a.deleted {
		return nil
	}
	return &accountJSON{a.ID, a.Login, a.Type, a.s.WebURL + "/" + a.Login}
}

func getUser(c *call) reply {
	account := c.s.accounts[strings.ToLower(c.PathValue("login"))]
	if account == nil {
		return notFound()
	}
	return ok(account.json())
}

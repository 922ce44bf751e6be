// Package trust holds Sallyport's decisions: the permission law, both gates,
// the tally of a review and the verdict on a delivery. It does no I/O. Callers
// fetch facts, and get back an answer with its reason.
package trust

import (
	"slices"
	"strings"
)

// AccountType is GitHub's kind of account.
type AccountType string

// The account types that the law tells apart.
const (
	User         AccountType = "User"
	Bot          AccountType = "Bot"
	Organization AccountType = "Organization"
)

// Account is a GitHub account. The zero value is a deleted one.
type Account struct {
	ID    int64       `json:"id"`
	Login string      `json:"login"`
	Type  AccountType `json:"type"`
}

// Deleted reports whether the account is gone. GitHub shows that as a null
// user or as its placeholder, "ghost".
func (a Account) Deleted() bool { return a.Login == "" || strings.EqualFold(a.Login, "ghost") }

// IsBot reports whether the account is an App's. No person's login can hold
// brackets, so the suffix is proof even where the type is missing.
func (a Account) IsBot() bool { return a.Type == Bot || strings.HasSuffix(a.Login, "[bot]") }

// Allowlist holds the logins of the bots that are trusted as authors and pushers.
type Allowlist []string

// DefaultBots returns the bots that every repository trusts, followed by more.
func DefaultBots(more ...string) Allowlist {
	return append(Allowlist{"github-actions[bot]", "claude[bot]"}, more...)
}

// Has reports whether the account is a listed bot. A person whose login is
// listed does not match.
func (l Allowlist) Has(a Account) bool {
	return a.Type == Bot && slices.ContainsFunc(l, func(login string) bool { return strings.EqualFold(login, a.Login) })
}

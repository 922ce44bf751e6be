// Package config reads Sallyport's two kinds of configuration: the operator's
// settings, from the environment, and each repository's file. Both are parsed
// strictly into values that are ready to use. A mistake is an error that says
// where it is, never a default.
package config

import (
	"slices"
	"strings"
	"time"

	"github.com/bmatcuk/doublestar/v4"

	"sallyport/trust"
)

// RepositoryPath is where a repository keeps its file, on its default branch.
const RepositoryPath = ".github/sallyport.yml"

// Mode says whether Sallyport acts on its decisions.
type Mode string

// The modes.
const (
	Enforce Mode = "enforce"
	Observe Mode = "observe" // decide and record, but post and start nothing
)

// Repository is one repository's configuration. Runs store it as JSON.
type Repository struct {
	Mode        Mode                  `json:"mode"`
	Workflow    string                `json:"workflow"`    // a file name in .github/workflows
	Commands    map[string]trust.Role `json:"commands"`    // by lower-case "/name" or "@name"
	TrustedBots []string              `json:"trustedBots"` // in addition to trust.DefaultBots
	Vouching    bool                  `json:"vouching"`
	Limits      Limits                `json:"limits"`
	Review      Review                `json:"review"`
	Delivery    Delivery              `json:"delivery"`
}

// Limits bounds how many runs start, and how long each may take.
type Limits struct {
	RepositoryPerHour int           `json:"repositoryPerHour"`
	PersonPerHour     int           `json:"personPerHour"`
	Claim             time.Duration `json:"claim"` // from dispatch to claim
	Run               time.Duration `json:"run"`   // from claim to report
}

// Review says which pull requests are reviewed, and what a clean review is.
type Review struct {
	Automatic     bool     `json:"automatic"`
	Perspectives  []string `json:"perspectives"`
	BlockingWords []string `json:"blockingWords"`
	Exempt        Exempt   `json:"exempt"`
}

// Rules returns what the tally needs of the configuration.
func (r Review) Rules() trust.Rules {
	return trust.Rules{Perspectives: r.Perspectives, BlockingWords: r.BlockingWords}
}

// Delivery configures the delivery loop.
type Delivery struct {
	MaxRounds      int           `json:"maxRounds"`
	RequiredChecks []string      `json:"requiredChecks"`
	QACheck        string        `json:"qaCheck"`
	PlanCheck      string        `json:"planCheck"`
	Wait           time.Duration `json:"wait"` // for the checks on one commit
}

// Defaults returns the configuration of a repository that has no file.
func Defaults() Repository {
	return Repository{
		Mode:     Enforce,
		Workflow: "sallyport.yml",
		Commands: map[string]trust.Role{
			"/blis-pr-review":                trust.Reviewer,
			"@claude":                        trust.Implementer,
			"/approve-issue-for-pr-delivery": trust.Delivery,
		},
		Limits:   Limits{RepositoryPerHour: 300, PersonPerHour: 100, Claim: 30 * time.Minute, Run: 120 * time.Minute},
		Delivery: Delivery{MaxRounds: 3, Wait: 180 * time.Minute},
	}
}

// Exempt names the pull requests that need no review.
type Exempt struct {
	Paths   []string `json:"paths"`   // globs, from the repository's root
	Authors []string `json:"authors"` // logins
}

// CoversPaths reports whether there is at least one path, all of them match and
// none is protected. Pass every path that a change touches, old names included.
func (e Exempt) CoversPaths(paths []string) bool {
	for _, path := range paths {
		matches := func(glob string) bool { return doublestar.MatchUnvalidated(glob, path) }
		if trust.Protected(path) || !slices.ContainsFunc(e.Paths, matches) {
			return false
		}
	}
	return len(paths) > 0
}

// CoversAuthor reports whether the account is listed. A bot's login matches only a bot.
func (e Exempt) CoversAuthor(author trust.Account) bool {
	if author.IsBot() {
		return trust.Allowlist(e.Authors).Has(author)
	}
	return !author.Deleted() && slices.ContainsFunc(e.Authors, func(login string) bool { return strings.EqualFold(login, author.Login) })
}

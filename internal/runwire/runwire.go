// Package runwire holds the JSON that passes between the service and an agent's
// side of a run.
package runwire

import (
	"time"

	"sallyport/trust"
)

// Claim answers POST /api/runs/{id}/claim. It carries credentials in clear, so
// it is never logged.
type Claim struct {
	Token         string     `json:"token"`
	Role          trust.Role `json:"role"`
	Repository    string     `json:"repository"` // owner/name
	Number        int        `json:"number"`
	PullRequest   bool       `json:"pullRequest"`
	HeadSHA       string     `json:"headSha"` // on an issue, the default branch's tip
	BaseRef       string     `json:"baseRef"`
	BaseSHA       string     `json:"baseSha"`
	DefaultBranch string     `json:"defaultBranch"`
	CloneURL      string     `json:"cloneUrl"`
	Request       string     `json:"request"`
	Inline        *Inline    `json:"inline,omitempty"`
	Perspectives  []string   `json:"perspectives"`
	DigestSHA256  string     `json:"digestSha256"` // of the Markdown form
	Deadline      time.Time  `json:"deadline"`
	MCPURL        string     `json:"mcpUrl"`
	Branch        string     `json:"branch,omitempty"`  // implementers only
	PushURL       string     `json:"pushUrl,omitempty"` // implementers only
	GitHubToken
}

// Inline is the place in a diff at which a request was made.
type Inline struct {
	Path string `json:"path"`
	Line int    `json:"line"`
	Hunk string `json:"hunk"`
}

// GitHubToken answers POST /api/runs/{id}/token. It is empty without the agent App.
type GitHubToken struct {
	Value     string    `json:"githubToken"`
	ExpiresAt time.Time `json:"githubTokenExpiresAt,omitzero"`
}

// Failure is the body of POST /api/runs/{id}/failure, which ends a run that has
// no report to give.
type Failure struct {
	Reason string `json:"reason"`
}

// Problem is the body of every refusal.
type Problem struct {
	Error string `json:"error"`
}

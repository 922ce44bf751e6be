package trust

import (
	"fmt"
	"net/http"
)

// Access is the law's answer. The zero value admits nobody.
type Access uint8

// The three answers. Only Denied may go unreported.
const (
	Unknown Access = iota // could not tell
	Denied
	Granted
)

// Admits reports whether the answer lets its subject in.
func (a Access) Admits() bool { return a == Granted }

func (a Access) String() string {
	switch a {
	case Granted:
		return "granted"
	case Denied:
		return "denied"
	default:
		return "unknown"
	}
}

// MarshalText writes the answer as a word.
func (a Access) MarshalText() ([]byte, error) { return []byte(a.String()), nil }

// UnmarshalText reads what MarshalText wrote. Any other word is Unknown.
func (a *Access) UnmarshalText(text []byte) error {
	*a = map[string]Access{"granted": Granted, "denied": Denied}[string(text)]
	return nil
}

// Decision is an answer with its reason. The reason is bounded, and never
// holds an error's text, so it may be shown on a public thread.
type Decision struct {
	Access Access `json:"access"`
	Reason string `json:"reason"`
}

// Visibility is what a token could learn about the repository itself.
type Visibility uint8

// Unseen means that the token could not read the repository, or did not try.
const (
	Unseen Visibility = iota
	Public
	Private
)

// Probe is what GitHub answered when asked for one person's permission.
type Probe struct {
	Status     int    // HTTP status; 0 if there was no answer
	Permission string // the "permission" field of a 200, never "role_name"
	Failure    string // a category, such as "timeout", if there was no answer
	Throttled  bool   // the answer carried a rate-limit signal
	TokenShort bool   // a 403 said that the token itself lacks a permission
	Repository Visibility
}

// NeedsVisibility reports whether the answer means nothing until Repository is
// filled in: a 404 or a plain 403 may be about the token, not the person.
func (p Probe) NeedsVisibility() bool {
	return p.Status == http.StatusNotFound || p.Status == http.StatusForbidden && !p.Throttled && !p.TokenShort
}

// Decide is the permission law. It calls probe only for a living person.
//
// Bots are granted only by the allowlist. Pass none for a triggerer, an
// approver or a console user: no bot may be any of those.
func Decide(who Account, bots Allowlist, probe func() Probe) Decision {
	switch {
	case who.Deleted():
		return Decision{Denied, "the account was deleted"}
	case bots.Has(who):
		return Decision{Granted, "allowlisted automation"}
	case who.IsBot():
		return Decision{Denied, "a bot that is not on the allowlist"}
	}
	return judge(probe())
}

func judge(p Probe) Decision {
	switch {
	case p.Throttled:
		return Decision{Unknown, "rate limited"}
	case p.Status == http.StatusOK:
		return judgePermission(p.Permission)
	case p.Status == http.StatusNotFound && p.Repository != Unseen:
		return Decision{Denied, "not a collaborator"}
	case p.NeedsVisibility() && p.Repository == Private:
		return Decision{Denied, "no access to this private repository"}
	case p.Status != 0:
		return Decision{Unknown, fmt.Sprintf("HTTP %d", p.Status)}
	case p.Failure != "":
		return Decision{Unknown, p.Failure}
	}
	return Decision{Unknown, "no answer"}
}

func judgePermission(permission string) Decision {
	switch permission {
	case "admin", "maintain", "write":
		return Decision{Granted, permission + " access"}
	case "":
		return Decision{Unknown, "malformed answer"}
	}
	return Decision{Denied, "no write access"}
}

// Package digest turns a thread into the text that an agent may read: the
// trusted comments, without what they hide or quote from strangers, and a
// count of the rest. It does no I/O.
package digest

import (
	"strings"
	"time"

	"sallyport/trust"
)

// Source is the list that a comment came from.
type Source string

// The three lists of a pull request. An issue has only the first.
const (
	Conversation Source = "conversation"
	Review       Source = "review"
	Inline       Source = "inline"
)

// Comment is one comment or review, as GitHub gave it.
type Comment struct {
	Source    Source
	ID        int64
	Author    trust.Account
	Editor    *trust.Account // the last editor, if known
	Body      string
	URL       string
	Location  string // "path:line" of an inline comment
	State     string // a review's state; "PENDING" is a draft
	CreatedAt time.Time
	UpdatedAt time.Time // if known; an edit can quote a later comment
	InReplyTo int64
	Minimized bool // hidden by a maintainer
}

// Standing says whether a thread's title and body may be read.
type Standing uint8

// The zero value shows nothing.
const (
	Withheld Standing = iota // only a placeholder is shown
	Trusted
	Vouched // shown, and marked as an outsider's
)

// Opening is a thread's title and body. The gates decide its standing.
type Opening struct {
	Author      trust.Account
	Title, Body string
	Standing    Standing
	VouchedBy   string
}

// Thread is an issue or pull request, unfiltered.
type Thread struct {
	Repository string
	Number     int
	Opening    *Opening // nil for a digest of the comments alone
	Comments   []Comment
}

// Accounts returns the distinct accounts that Filter may ask about, so that
// their standing can be fetched at once.
func (t Thread) Accounts() []trust.Account {
	var accounts []trust.Account
	seen := map[trust.Account]bool{}
	for _, c := range t.Comments {
		if c.leftOut() {
			continue
		}
		for _, who := range c.writers() {
			if who.Deleted() {
				break
			}
			if !seen[who] {
				seen[who] = true
				accounts = append(accounts, who)
			}
		}
	}
	return accounts
}

// writers returns everyone who must be trusted for the comment to be kept.
func (c Comment) writers() []trust.Account {
	if c.Editor == nil {
		return []trust.Account{c.Author}
	}
	return []trust.Account{c.Author, *c.Editor}
}

// written returns when the comment last changed, or zero if that is unknown.
func (c Comment) written() time.Time {
	switch {
	case c.UpdatedAt.After(c.CreatedAt):
		return c.UpdatedAt
	case c.Editor != nil:
		return time.Time{}
	}
	return c.CreatedAt
}

// leftOut reports whether the comment is neither shown nor counted.
func (c Comment) leftOut() bool {
	if c.Author.Deleted() {
		return false
	}
	return c.Minimized || strings.EqualFold(c.State, "PENDING") || blank(c.Body) && blank(c.State)
}

func blank(s string) bool { return strings.TrimSpace(s) == "" }

package digest

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"sallyport/trust"
)

// Digest is a filtered thread. Only this package can fill one, so whatever it
// renders has been through the filter.
type Digest struct {
	repository string
	number     int
	opening    *Opening
	entries    []entry
	withheld   int
	logins     []string
	origins    origins
}

// entry is a comment on its way through the filter. Its id and time are as
// they are printed, since a file may spell them in ways of its own.
type entry struct {
	Comment
	id, inReplyTo identifier
	createdAt     string
}

// UnknownError says that a digest was not built because one account's
// permission could not be told. Reason is bounded, and may be shown in public.
type UnknownError struct{ Login, Reason string }

func (e *UnknownError) Error() string {
	return fmt.Sprintf("the permission of %s is unknown: %s", e.Login, e.Reason)
}

// Filter keeps the comments whose author and last editor are both trusted.
// If an answer that it needs is unknown, it returns an *UnknownError and no
// digest: a short one would pass for the whole thread.
func Filter(t Thread, standing func(trust.Account) trust.Decision) (Digest, error) {
	var s sieve
	for _, c := range t.Comments {
		refused, err := firstRefused(c, standing)
		if err != nil {
			return Digest{}, err
		}
		s.add(entry{c, number(c.ID), number(c.InReplyTo), c.CreatedAt.UTC().Format(time.RFC3339)}, refused)
	}
	d := s.digest(t.Opening)
	d.repository, d.number = t.Repository, t.Number
	return d, nil
}

// firstRefused returns the account on whose account the comment is withheld,
// or nil.
func firstRefused(c Comment, standing func(trust.Account) trust.Decision) (refused *trust.Account, err error) {
	if c.leftOut() {
		return refused, nil
	}
	for _, who := range c.writers() {
		if who.Deleted() {
			return &who, nil
		}
		switch decision := standing(who); decision.Access {
		case trust.Granted:
		case trust.Denied:
			return &who, nil
		default:
			return nil, &UnknownError{who.Login, decision.Reason}
		}
	}
	return refused, nil
}

// sieve sorts comments into kept, withheld and left out.
type sieve struct {
	kept     []entry
	withheld int
	logins   []string
	origins  origins
}

func (s *sieve) add(e entry, refused *trust.Account) {
	if !e.leftOut() {
		if refused == nil {
			s.kept = append(s.kept, e)
			return
		}
		s.withheld++
		if !refused.Deleted() {
			s.logins = append(s.logins, refused.Login)
		}
	}
	s.origins.withheld = append(s.origins.withheld, origin{e.Body, e.CreatedAt})
}

func (s *sieve) digest(opening *Opening) Digest {
	slices.SortStableFunc(s.kept, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.createdAt, b.createdAt), cmp.Compare(a.id.text, b.id.text))
	})
	slices.Sort(s.logins)
	for i, e := range s.kept {
		s.kept[i].Body = Clean(e.Body)
	}
	if opening != nil {
		shown := Opening{}
		if opening.Standing != Withheld {
			shown = *opening
			shown.Title, shown.Body = Clean(shown.Title), Clean(shown.Body)
		}
		opening = &shown
	}
	return Digest{opening: opening, entries: s.kept, withheld: s.withheld, logins: slices.Compact(s.logins), origins: s.origins}
}

type origin struct {
	text string
	at   time.Time
}
type origins struct{ withheld []origin }

// Kept returns the number of comments shown.
func (d Digest) Kept() int { return len(d.entries) }

// Withheld returns the number of comments withheld.
func (d Digest) Withheld() int { return d.withheld }

// WithheldLogins returns, sorted, the authors and editors whose comments were
// withheld. They are for logs and the console: a login is a stranger's text too.
func (d Digest) WithheldLogins() []string { return slices.Clone(d.logins) }

// Request cleans a request's text like any trusted comment of this thread.
func (d Digest) Request(text string) string { return Clean(text) }

// identifier is a comment's id: a number from GitHub, a number or a string
// from a file. The zero value is no id.
type identifier struct {
	text   string
	quoted bool
}

func number(id int64) identifier {
	if id == 0 {
		return identifier{}
	}
	return identifier{text: strconv.FormatInt(id, 10)}
}

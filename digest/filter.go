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
	origins    []origin // never rendered; Request needs them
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

// firstRefused returns the author or editor for whom the comment is withheld,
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
	origins  []origin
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
	if !blank(e.Body) {
		s.origins = append(s.origins, origin{e.Body, e.CreatedAt})
	}
}

func (s *sieve) digest(opening *Opening) Digest {
	byTime := func(a, b entry) int { return a.CreatedAt.Compare(b.CreatedAt) }
	if slices.ContainsFunc(s.kept, func(e entry) bool { return e.CreatedAt.IsZero() }) {
		byTime = func(a, b entry) int { return cmp.Compare(a.createdAt, b.createdAt) } // a file's own spelling
	}
	slices.SortStableFunc(s.kept, func(a, b entry) int { return cmp.Or(byTime(a, b), cmp.Compare(a.id.text, b.id.text)) })
	slices.Sort(s.logins)
	d := Digest{withheld: s.withheld, logins: slices.Compact(s.logins), origins: s.origins}
	if opening != nil {
		d.open(*opening)
	}
	drafts := make([]draft, len(s.kept))
	for i, e := range s.kept {
		drafts[i] = draft{e.Body, e.written()}
	}
	for i, text := range redact(drafts, d.shown(), d.origins) {
		s.kept[i].Body = cleanAs(s.kept[i].Author, text)
	}
	d.entries = s.kept
	return d
}

func (d *Digest) open(o Opening) {
	if o.Standing != Trusted && o.Standing != Vouched {
		d.opening = &Opening{}
		d.origins = append(d.origins, origin{text: o.Title}, origin{text: o.Body})
		return
	}
	if o.Title = CleanTitle(o.Title); o.Standing == Trusted {
		o.Body = cleanAs(o.Author, o.Body)
	} else {
		o.Body = Clean(o.Body)
	}
	d.opening = &o
}

// cleanAs cleans a trusted author's text. Automation keeps its HTML comments,
// which carry its markers.
func cleanAs(author trust.Account, text string) string {
	if author.Type == trust.Bot {
		return stripInvisible(text)
	}
	return Clean(text)
}

// shown returns the texts that the digest holds.
func (d Digest) shown() []string {
	var texts []string
	if d.opening != nil {
		texts = append(texts, d.opening.Title, d.opening.Body)
	}
	for _, e := range d.entries {
		texts = append(texts, e.Body)
	}
	return texts
}

// Kept returns the number of comments shown.
func (d Digest) Kept() int { return len(d.entries) }

// Withheld returns the number of comments withheld.
func (d Digest) Withheld() int { return d.withheld }

// WithheldLogins returns, sorted, the authors and editors whose comments were
// withheld. They are for logs and the console: a login is a stranger's text too.
func (d Digest) WithheldLogins() []string { return slices.Clone(d.logins) }

// Request cleans a request's text like any trusted comment of this thread.
func (d Digest) Request(text string) string {
	return Clean(redact([]draft{{text: text}}, d.shown(), d.origins)[0])
}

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

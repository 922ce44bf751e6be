package digest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"sallyport/trust"
)

// filed holds the fields that both file formats give a comment.
type filed struct {
	ID          identifier `json:"id"`
	Body        string     `json:"body"`
	CreatedAt   string     `json:"createdAt"`
	URL         string     `json:"url"`
	IsMinimized bool       `json:"isMinimized"`
	WriteAccess bool       `json:"writeAccess"`
}

// ParseFile filters a saved thread, which states each author's standing itself.
func ParseFile(data []byte) (Digest, error) {
	comments, err := decode[struct {
		filed
		Source    Source     `json:"source"`
		Login     string     `json:"login"`
		IsBot     bool       `json:"isBot"`
		Location  string     `json:"location"`
		State     string     `json:"state"`
		InReplyTo identifier `json:"inReplyTo"`
	}](data)
	if err != nil {
		return Digest{}, err
	}
	var s sieve
	for _, c := range comments {
		e := c.entry(c.Login, c.IsBot)
		e.Source, e.Location, e.State, e.inReplyTo = c.Source, c.Location, c.State, c.InReplyTo
		s.add(e, refusedUnless(c.IsBot || c.WriteAccess, e.Author))
	}
	return s.digest(nil), nil
}

// ParseRefinementsFile filters an issue's saved comments, in the shape that
// "gh issue view --json comments" prints with writeAccess added to each.
func ParseRefinementsFile(data []byte) (Digest, error) {
	comments, err := decode[struct {
		filed
		Author struct {
			Login string `json:"login"`
			IsBot bool   `json:"is_bot"`
		} `json:"author"`
	}](data)
	if err != nil {
		return Digest{}, err
	}
	var s sieve
	for _, c := range comments {
		e := c.entry(c.Author.Login, c.Author.IsBot)
		s.add(e, refusedUnless(c.WriteAccess, e.Author))
	}
	return s.digest(nil), nil
}

func (f filed) entry(login string, bot bool) entry {
	author := trust.Account{Type: trust.User}
	if !blank(login) {
		author.Login = login
	}
	if bot {
		author.Type = trust.Bot
	}
	// A time in another form still sorts and prints. It stays zero here, and
	// the quotation rule then assumes the worst order.
	at, _ := time.Parse(time.RFC3339, f.CreatedAt)
	return entry{
		Source: Conversation, Author: author, Body: f.Body, URL: f.URL, CreatedAt: at, Minimized: f.IsMinimized,
		id:        f.ID,
		createdAt: f.CreatedAt,
	}
}

func refusedUnless(trusted bool, author trust.Account) *trust.Account {
	if trusted && !author.Deleted() {
		return nil
	}
	return &author
}

// decode reads {"comments": […]}. A missing list is an error, so that the
// wrong file never reads as an empty thread.
func decode[T any](data []byte) ([]T, error) {
	data = bytes.TrimPrefix(data, []byte("\uFEFF"))
	if !utf8.Valid(data) {
		return nil, errors.New("the file is not UTF-8")
	}
	var file struct {
		Comments []T `json:"comments"`
	}
	err := json.Unmarshal(data, &file)
	lineOf := func(offset int64) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, fmt.Errorf("line %d: not JSON: %w", lineOf(syntax.Offset), err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("line %d: %s cannot be a JSON %s", lineOf(wrong.Offset), fieldName(wrong.Field), wrong.Value)
	}
	if err == nil && file.Comments == nil {
		err = errors.New(`the file has no "comments" list`)
	}
	return file.Comments, err
}

func fieldName(path string) string {
	if path == "" {
		return "the file"
	}
	return `"` + path[bytes.LastIndexByte([]byte(path), '.')+1:] + `"`
}

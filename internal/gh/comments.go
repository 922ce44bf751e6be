package gh

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"time"

	"sallyport/digest"
	"sallyport/trust"
)

// commentJSON is a row of any of the three lists. Null leaves a field zero,
// and the zero account is a deleted one.
type commentJSON struct {
	ID           int64           `json:"id"`
	User         trust.Account   `json:"user"`
	Body         string          `json:"body"`
	URL          string          `json:"html_url"`
	CreatedAt    time.Time       `json:"created_at"`
	UpdatedAt    time.Time       `json:"updated_at"`
	SubmittedAt  time.Time       `json:"submitted_at"`
	Minimized    json.RawMessage `json:"minimized"`
	State        string          `json:"state"`
	Path         string          `json:"path"`
	Line         int             `json:"line"`
	OriginalLine int             `json:"original_line"`
	Side         string          `json:"side"`
	InReplyTo    int64           `json:"in_reply_to_id"`
	Review       int64           `json:"pull_request_review_id"`
}

func (c commentJSON) draft() bool { return strings.EqualFold(c.State, "PENDING") }

func (c commentJSON) location() string {
	line := "?"
	if n := cmp.Or(c.Line, c.OriginalLine); n != 0 {
		line = strconv.Itoa(n)
	}
	if c.Side == "LEFT" {
		line += " (pre-image)"
	}
	return c.Path + ":" + line
}

// published converts rows, leaving out draft reviews.
func published(source digest.Source, rows []commentJSON) []digest.Comment {
	comments := make([]digest.Comment, 0, len(rows))
	for _, row := range rows {
		if row.draft() {
			continue
		}
		comment := digest.Comment{
			Source: source, ID: row.ID, Author: row.User, Body: row.Body, URL: row.URL,
			CreatedAt: row.CreatedAt, UpdatedAt: row.UpdatedAt,
			Minimized: !slices.Contains([]string{"", "null", "false"}, string(row.Minimized)),
		}
		switch source {
		case digest.Review:
			comment.State, comment.CreatedAt = row.State, row.SubmittedAt
		case digest.Inline:
			comment.Location, comment.InReplyTo = row.location(), row.InReplyTo
		}
		comments = append(comments, comment)
	}
	return comments
}

var commentRoutes = map[digest.Source]string{
	digest.Conversation: "/issues/%d/comments",
	digest.Review:       "/pulls/%d/reviews",
	digest.Inline:       "/pulls/%d/comments",
}

func (c *Client) commentRows(ctx context.Context, repo Repo, number int, source digest.Source, onPage func([]digest.Comment)) ([]commentJSON, error) {
	list := listing[commentJSON, int64]{client: c, path: repo.path(commentRoutes[source], number), key: func(row commentJSON) int64 { return row.ID }}
	if onPage != nil {
		list.onPage = func(rows []commentJSON) { onPage(published(source, rows)) }
	}
	return list.all(ctx)
}

func (c *Client) comments(ctx context.Context, repo Repo, number int, source digest.Source) ([]digest.Comment, error) {
	rows, err := c.commentRows(ctx, repo, number, source, nil)
	if err != nil {
		return nil, err
	}
	return published(source, rows), nil
}

// IssueComments returns the whole conversation of an issue or a pull request.
func (c *Client) IssueComments(ctx context.Context, repo Repo, number int) ([]digest.Comment, error) {
	return c.comments(ctx, repo, number, digest.Conversation)
}

// Reviews returns all submitted reviews of a pull request.
func (c *Client) Reviews(ctx context.Context, repo Repo, number int) ([]digest.Comment, error) {
	return c.comments(ctx, repo, number, digest.Review)
}

// ReviewComments returns all inline comments of a pull request.
func (c *Client) ReviewComments(ctx context.Context, repo Repo, number int) ([]digest.Comment, error) {
	return c.comments(ctx, repo, number, digest.Inline)
}

// Thread returns an issue's conversation, or all three lists of a pull request,
// without draft reviews and their inline comments. It calls onPage, concurrently,
// with each page as it arrives; such a page may hold comments that the result does not.
func (c *Client) Thread(ctx context.Context, repo Repo, number int, pullRequest bool, onPage func([]digest.Comment)) ([]digest.Comment, error) {
	sources := []digest.Source{digest.Conversation, digest.Review, digest.Inline}
	if !pullRequest {
		sources = sources[:1]
	}
	lists := make([][]commentJSON, len(sources))
	err := each(ctx, 0, len(sources), func(ctx context.Context, i int) (err error) {
		lists[i], err = c.commentRows(ctx, repo, number, sources[i], onPage)
		return err
	})
	if err != nil {
		return nil, err
	}
	var comments []digest.Comment
	drafts := map[int64]bool{}
	for i, rows := range lists { // reviews come before their inline comments
		rows = slices.DeleteFunc(rows, func(row commentJSON) bool {
			if row.draft() {
				drafts[row.ID] = true
			}
			return row.Review != 0 && drafts[row.Review]
		})
		comments = append(comments, published(sources[i], rows)...)
	}
	return comments, nil
}

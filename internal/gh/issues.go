package gh

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/google/go-github/v66/github"

	"sallyport/trust"
)

// Issue is an issue, or the issue side of a pull request.
type Issue struct {
	Number      int
	Author      trust.Account
	Title, Body string
	State       string // open or closed
	URL         string
	Labels      []string
	PullRequest bool
	SubIssues   int
	UpdatedAt   time.Time
}

type labelJSON struct {
	Name string `json:"name"`
}

type issueJSON struct {
	Number        int           `json:"number"`
	User          trust.Account `json:"user"`
	Title         string        `json:"title"`
	Body          string        `json:"body"`
	State         string        `json:"state"`
	URL           string        `json:"html_url"`
	RepositoryURL string        `json:"repository_url"`
	Labels        []labelJSON   `json:"labels"`
	UpdatedAt     time.Time     `json:"updated_at"`
	PullRequest   *struct {
		MergedAt time.Time `json:"merged_at"`
	} `json:"pull_request"`
	SubIssues struct {
		Total int `json:"total"`
	} `json:"sub_issues_summary"`
	Repository repositoryJSON `json:"repository"`
}

func (i issueJSON) labels() []string {
	return convert(i.Labels, func(label labelJSON) string { return label.Name })
}

// Issue reads an issue.
func (c *Client) Issue(ctx context.Context, repo Repo, number int) (Issue, error) {
	i, err := get[issueJSON](ctx, c, repo.path("/issues/%d", number))
	return Issue{i.Number, i.User, i.Title, i.Body, i.State, i.URL, i.labels(), i.PullRequest != nil, i.SubIssues.Total, i.UpdatedAt}, err
}

// PullRequestsClosing returns the merged pull requests that refer to an issue.
// Only those of repo count: anyone can merge one in a repository of their own.
func (c *Client) PullRequestsClosing(ctx context.Context, repo Repo, issue int) ([]int, error) {
	type event struct {
		Event  string `json:"event"`
		Source struct {
			Issue issueJSON `json:"issue"`
		} `json:"source"`
	}
	// A cross-reference has no id, and no other event matters here.
	key := func(e event) string { return e.Source.Issue.URL }
	events, err := listing[event, string]{client: c, path: repo.path("/issues/%d/timeline", issue), key: key}.all(ctx)
	var numbers []int
	for _, e := range events {
		source := e.Source.Issue
		here := repo.ID != 0 && source.Repository.ID == repo.ID || strings.HasSuffix(strings.ToLower(source.RepositoryURL), strings.ToLower("/repos/"+repo.String()))
		if e.Event == "cross-referenced" && here && source.PullRequest != nil && !source.PullRequest.MergedAt.IsZero() {
			numbers = append(numbers, source.Number)
		}
	}
	slices.Sort(numbers)
	return slices.Compact(numbers), err
}

// Posted is a comment or a review that we wrote.
type Posted struct {
	ID  int64  `json:"id"`
	URL string `json:"html_url"`
}

// Comment posts to a conversation. After an error that is neither Permanent nor
// a *ThrottledError, the comment may exist: look before posting it again.
func (c *Client) Comment(ctx context.Context, repo Repo, number int, text string) (Posted, error) {
	return call[Posted](ctx, c, http.MethodPost, repo.path("/issues/%d/comments", number), github.IssueComment{Body: &text})
}

// EditComment replaces the text of a conversation comment.
func (c *Client) EditComment(ctx context.Context, repo Repo, id int64, text string) error {
	return c.write(ctx, http.MethodPatch, repo.path("/issues/comments/%d", id), github.IssueComment{Body: &text})
}

// Subject is a kind of thing that can be reacted to. A review's body is none.
type Subject string

// An issue or a pull request goes by its number, a comment by its id.
const (
	OnIssue         Subject = "issues"
	OnIssueComment  Subject = "issues/comments"
	OnReviewComment Subject = "pulls/comments"
)

// React adds a reaction, such as "eyes", unless it is there already.
func (c *Client) React(ctx context.Context, repo Repo, on Subject, id int64, content string) error {
	return c.write(repeatable(ctx), http.MethodPost, repo.path("/%s/%d/reactions", on, id), github.Reaction{Content: &content})
}

// Label is a repository's label. Color is six hexadecimal digits.
type Label struct {
	Name        string `json:"name"`
	Color       string `json:"color,omitempty"`
	Description string `json:"description,omitempty"`
}

// EnsureLabel creates a label, and leaves an existing one of that name as it is.
func (c *Client) EnsureLabel(ctx context.Context, repo Repo, label Label) error {
	err := c.write(repeatable(ctx), http.MethodPost, repo.path("/labels"), label)
	if refusedWith(err, "already_exists") {
		return nil
	}
	return err
}

// AddLabels puts labels on an issue or a pull request.
func (c *Client) AddLabels(ctx context.Context, repo Repo, number int, names ...string) error {
	if len(names) == 0 {
		return nil
	}
	return c.write(repeatable(ctx), http.MethodPost, repo.path("/issues/%d/labels", number), map[string][]string{"labels": names})
}

// RemoveLabel takes a label off, if it is on.
func (c *Client) RemoveLabel(ctx context.Context, repo Repo, number int, name string) error {
	err := c.write(ctx, http.MethodDelete, repo.path("/issues/%d/labels/%s", number, url.PathEscape(name)), nil)
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}

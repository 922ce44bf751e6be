package gh

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/google/go-github/v66/github"

	"sallyport/trust"
)

// PullRequest is a pull request. MergeableState and ChangedFiles are filled
// only when one is read by its number.
type PullRequest struct {
	Number         int
	Author         trust.Account
	Title, Body    string
	State          string // open or closed
	URL            string
	Labels         []string
	Head, Base     Side
	Merged, Draft  bool
	MergeableState string
	ChangedFiles   int
	UpdatedAt      time.Time
}

// Side is the head or the base of a pull request. Repo and Owner are zero if
// the repository was deleted.
type Side struct {
	SHA, Ref string
	Repo     Repo
	Owner    trust.Account
}

// FromFork reports whether the head lives, or lived, in another repository.
func (p PullRequest) FromFork() bool { return p.Head.Repo == Repo{} || p.Head.Repo != p.Base.Repo }

type sideJSON struct {
	SHA  string         `json:"sha"`
	Ref  string         `json:"ref"`
	Repo repositoryJSON `json:"repo"`
}

func (s sideJSON) side() Side { return Side{s.SHA, s.Ref, s.Repo.repo(), s.Repo.Owner} }

type pullJSON struct {
	issueJSON
	Head           sideJSON  `json:"head"`
	Base           sideJSON  `json:"base"`
	Merged         bool      `json:"merged"`
	MergedAt       time.Time `json:"merged_at"`
	Draft          bool      `json:"draft"`
	MergeableState string    `json:"mergeable_state"`
	ChangedFiles   int       `json:"changed_files"`
}

func (p pullJSON) pull() PullRequest {
	return PullRequest{
		Number: p.Number, Author: p.User, Title: p.Title, Body: p.Body, State: p.State, URL: p.URL, Labels: p.labels(),
		Head: p.Head.side(), Base: p.Base.side(), Merged: p.Merged || !p.MergedAt.IsZero(), Draft: p.Draft,
		MergeableState: p.MergeableState, ChangedFiles: p.ChangedFiles, UpdatedAt: p.UpdatedAt,
	}
}

// PullRequest reads a pull request.
func (c *Client) PullRequest(ctx context.Context, repo Repo, number int) (PullRequest, error) {
	path := repo.path("/pulls/%d", number)
	p, err := get[pullJSON](ctx, c, path)
	if err == nil && p.Head.SHA == "" {
		err = malformed(path)
	}
	return p.pull(), err
}

// PullRequestsFrom returns the pull requests, open or closed and newest first,
// whose head is a branch of repo itself.
func (c *Client) PullRequestsFrom(ctx context.Context, repo Repo, branch string) ([]PullRequest, error) {
	path := repo.path("/pulls?state=all&head=%s", url.QueryEscape(repo.Owner+":"+branch))
	rows, err := listing[pullJSON, int]{client: c, path: path, key: func(p pullJSON) int { return p.Number }}.all(ctx)
	var pulls []PullRequest
	for _, row := range rows {
		// GitHub ignores a filter that it cannot use, such as an owner's old name.
		if pull := row.pull(); pull.Head.Ref == branch && !pull.FromFork() {
			pulls = append(pulls, pull)
		}
	}
	return pulls, err
}

// ChangedFile is one file of a diff. Patch is empty for a binary or huge one.
type ChangedFile struct {
	Path         string `json:"filename"`
	PreviousPath string `json:"previous_filename"`
	Status       string `json:"status"`
	Patch        string `json:"patch"`
}

// Changes are the files of a diff.
type Changes struct {
	Files    []ChangedFile
	Complete bool // false if GitHub's limit may have cut the list short
}

// Paths returns every path that the changes touch: both, for a renamed file.
func (c Changes) Paths() []string {
	var paths []string
	for _, file := range c.Files {
		paths = append(paths, file.Path)
		if file.PreviousPath != "" {
			paths = append(paths, file.PreviousPath)
		}
	}
	return paths
}

// Files returns what a pull request changes, at whatever its head is now.
func (c *Client) Files(ctx context.Context, repo Repo, number int) (Changes, error) {
	const maxFiles = 3000
	key := func(file ChangedFile) ChangedFile { return file }
	files, err := listing[ChangedFile, ChangedFile]{client: c, path: repo.path("/pulls/%d/files", number), key: key}.all(ctx)
	return Changes{files, err == nil && len(files) < maxFiles}, err
}

// NewPullRequest asks to merge the branch Head into the branch Base.
type NewPullRequest struct {
	Title string `json:"title"`
	Body  string `json:"body"`
	Head  string `json:"head"`
	Base  string `json:"base"`
	Draft bool   `json:"draft,omitempty"`
}

// CreatePullRequest opens a pull request. GitHub answers 422 if one is open already.
func (c *Client) CreatePullRequest(ctx context.Context, repo Repo, pull NewPullRequest) (PullRequest, error) {
	p, err := call[pullJSON](ctx, c, http.MethodPost, repo.path("/pulls"), pull)
	return p.pull(), err
}

// NewReview is a review of one commit.
type NewReview struct {
	Commit   string
	Body     string
	Comments []InlineComment
}

// InlineComment is a remark on a line of the diff's new side.
type InlineComment struct {
	Path string
	Line int
	Body string
}

// CreateReview submits a review that neither approves nor requests changes. One
// comment outside the diff makes GitHub refuse it all with 422. After any error
// but a *ThrottledError, the review may exist: look before posting it again.
func (c *Client) CreateReview(ctx context.Context, repo Repo, number int, review NewReview) (Posted, error) {
	comments := convert(review.Comments, func(comment InlineComment) *github.DraftReviewComment {
		return &github.DraftReviewComment{Path: &comment.Path, Line: &comment.Line, Side: new("RIGHT"), Body: &comment.Body}
	})
	request := github.PullRequestReviewRequest{CommitID: &review.Commit, Body: &review.Body, Event: new("COMMENT"), Comments: comments}
	return call[Posted](ctx, c, http.MethodPost, repo.path("/pulls/%d/reviews", number), request)
}

// Reply answers under an inline comment, which must be the first of its thread.
// As with Comment, it may exist after an error.
func (c *Client) Reply(ctx context.Context, repo Repo, number int, to int64, text string) (Posted, error) {
	return call[Posted](ctx, c, http.MethodPost, repo.path("/pulls/%d/comments/%d/replies", number, to), github.PullRequestComment{Body: &text})
}

package gh

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"

	"sallyport/trust"
)

// Repository is a repository as GitHub has it now, under its current name.
type Repository struct {
	Repo
	Private       bool
	DefaultBranch string
	URL           string
	CloneURL      string
}

type repositoryJSON struct {
	ID            int64         `json:"id"`
	Name          string        `json:"name"`
	Owner         trust.Account `json:"owner"`
	Private       bool          `json:"private"`
	DefaultBranch string        `json:"default_branch"`
	URL           string        `json:"html_url"`
	CloneURL      string        `json:"clone_url"`
}

func (r repositoryJSON) repo() Repo { return Repo{r.ID, r.Owner.Login, r.Name} }

// Repository reads a repository.
func (c *Client) Repository(ctx context.Context, repo Repo) (Repository, error) {
	r, err := get[repositoryJSON](ctx, c, repo.path(""))
	return Repository{r.repo(), r.Private, r.DefaultBranch, r.URL, r.CloneURL}, err
}

// File reads a file on the default branch. ErrNotFound means that GitHub said
// there is no such file, or no such repository for this token. Something at
// that path that cannot be read as a file is another, permanent, error.
func (c *Client) File(ctx context.Context, repo Repo, path string) ([]byte, error) {
	route := repo.path("/contents/%s", escapeSegments(path))
	raw, err := get[json.RawMessage](ctx, c, route)
	if err != nil {
		return nil, err
	}
	var file struct{ Encoding, Content string }
	if json.Unmarshal(raw, &file) != nil || file.Encoding != "base64" {
		return nil, fmt.Errorf("%s: %w", path, errNotAFile)
	}
	data, err := base64.StdEncoding.DecodeString(file.Content) // skips line ends
	if err != nil {
		return nil, malformed(route)
	}
	return data, nil
}

type commitJSON struct {
	SHA string `json:"sha"`
}

type branchJSON struct {
	Commit     commitJSON `json:"commit"`
	Protection struct {
		Checks classicChecks `json:"required_status_checks"`
	} `json:"protection"`
}

func (c *Client) branch(ctx context.Context, repo Repo, name string) (branchJSON, error) {
	path := repo.path("/branches/%s", escapeSegments(name))
	branch, err := get[branchJSON](ctx, c, path)
	if err == nil && branch.Commit.SHA == "" {
		err = malformed(path)
	}
	return branch, err
}

// Branch returns the commit at the tip of a branch, or ErrNotFound.
func (c *Client) Branch(ctx context.Context, repo Repo, name string) (string, error) {
	branch, err := c.branch(ctx, repo, name)
	return branch.Commit.SHA, err
}

// FastForward moves a branch to sha. GitHub answers 422 if that would drop a commit.
func (c *Client) FastForward(ctx context.Context, repo Repo, name, sha string) error {
	return c.write(ctx, http.MethodPatch, repo.path("/git/refs/heads/%s", escapeSegments(name)), struct {
		SHA   string `json:"sha"`
		Force bool   `json:"force"`
	}{SHA: sha})
}

// Comparison is how a head differs from its merge base with a base.
type Comparison struct {
	Status            string // ahead, behind, diverged or identical
	AheadBy, BehindBy int
	MergeBase         string
	Changes
}

// Compare compares two commits or branches of one repository.
func (c *Client) Compare(ctx context.Context, repo Repo, base, head string) (Comparison, error) {
	const maxFiles = 300 // GitHub lists them all on the first page, however few commits that has
	got, err := get[struct {
		Status    string        `json:"status"`
		AheadBy   int           `json:"ahead_by"`
		BehindBy  int           `json:"behind_by"`
		MergeBase commitJSON    `json:"merge_base_commit"`
		Files     []ChangedFile `json:"files"`
	}](ctx, c, repo.path("/compare/%s...%s?per_page=1", escapeSegments(base), escapeSegments(head)))
	if err != nil {
		return Comparison{}, err
	}
	return Comparison{got.Status, got.AheadBy, got.BehindBy, got.MergeBase.SHA, Changes{got.Files, len(got.Files) < maxFiles}}, nil
}

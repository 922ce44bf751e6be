package gh

import (
	"context"
	"errors"
	"net/url"
	"path"
)

// WorkflowDirectory is where a repository keeps its workflows.
const WorkflowDirectory = ".github/workflows"

// WorkflowFiles returns the names of the workflows on the default branch.
func (c *Client) WorkflowFiles(ctx context.Context, repo Repo) ([]string, error) {
	const maxEntries = 1000 // GitHub lists no more, and does not say so
	entries, err := get[[]struct{ Type, Name string }](ctx, c, repo.path("/contents/"+WorkflowDirectory))
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	if len(entries) >= maxEntries {
		return nil, errTooLarge
	}
	var names []string
	for _, entry := range entries {
		if extension := path.Ext(entry.Name); entry.Type == "file" && (extension == ".yml" || extension == ".yaml") {
			names = append(names, entry.Name)
		}
	}
	return names, err
}

// WorkflowActive reports whether Actions would start a workflow, named by its
// file. One that Actions does not know is not active.
func (c *Client) WorkflowActive(ctx context.Context, repo Repo, name string) (bool, error) {
	workflow, err := get[struct{ State string }](ctx, c, repo.path("/actions/workflows/%s", url.PathEscape(name)))
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return workflow.State == "active", err
}

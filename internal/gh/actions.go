package gh

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
)

// Dispatch starts a workflow, named by its file, on a branch. It returns the id
// of the workflow run, or 0 if this GitHub does not say. After an error that is
// neither Permanent nor a *ThrottledError, the workflow may have started.
func (c *Client) Dispatch(ctx context.Context, repo Repo, workflow, ref string, inputs map[string]string) (int64, error) {
	path := repo.path("/actions/workflows/%s/dispatches", url.PathEscape(workflow))
	request := struct {
		Ref     string            `json:"ref"`
		Inputs  map[string]string `json:"inputs,omitempty"`
		Details bool              `json:"return_run_details,omitempty"`
	}{ref, inputs, true}
	_, data, err := c.do(ctx, http.MethodPost, path, request)
	if refusedWith(err, "return_run_details") { // an older Enterprise Server
		request.Details = false
		_, data, err = c.do(ctx, http.MethodPost, path, request)
	}
	var run struct {
		ID int64 `json:"workflow_run_id"`
	}
	_ = json.Unmarshal(data, &run) // a success has started the workflow, whatever its body
	return run.ID, err
}

// CancelWorkflowRun stops a workflow run. One that has ended is no error.
func (c *Client) CancelWorkflowRun(ctx context.Context, repo Repo, id int64) error {
	err := c.write(repeatable(ctx), http.MethodPost, repo.path("/actions/runs/%d/cancel", id), nil)
	if StatusOf(err) == http.StatusConflict {
		return nil
	}
	return err
}

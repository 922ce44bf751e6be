package api

import (
	"context"
	"net/http"

	"sallyport/internal/audit"
	"sallyport/internal/gh"
	"sallyport/internal/gitproxy"
	"sallyport/internal/runs"
	"sallyport/internal/secret"
	"sallyport/internal/store"
)

// push is a run's git remote. The token that can write exists for one request,
// and never leaves the service.
func (a *API) push(w http.ResponseWriter, r *http.Request) error {
	token := bearer(r)
	if _, password, ok := r.BasicAuth(); ok {
		token = secret.Value(password)
	}
	run, err := a.liveRun(r, token)
	if err != nil {
		return err
	}
	var writer gh.Token
	defer func() { a.Tokens.Discard(r.Context(), writer) }()
	push := gitproxy.Push{
		Upstream: a.cloneURL(run),
		Token: func(ctx context.Context) (_ secret.Value, err error) {
			writer, err = a.Tokens.Agent.Mint(ctx, run.Repository.Repo, gh.Permissions{"contents": "write"})
			return writer.Value, err
		},
		Decided: func(ctx context.Context, d gitproxy.Decision) error { return a.notePush(ctx, run.ID, d) },
	}
	if run.Role.Pushes() && run.Scope != nil && a.Tokens.Agent != nil {
		push.Branch = run.Branch()
	}
	gitproxy.Serve(w, r, push)
	return nil
}

func (a *API) notePush(ctx context.Context, id string, d gitproxy.Decision) error {
	return a.whileLive(ctx, id, func(ctx context.Context, tx *store.Tx, run *runs.Run) error {
		e := entry(run, actionPush, audit.Denied, d.Reason)
		if d.Allowed {
			run.Pushed, e.Outcome, e.Reason = true, audit.Allowed, run.Branch()+" to "+d.NewSHA
		}
		return audit.Append(ctx, tx, audit.With(e, struct {
			Refs []string `json:"refs"`
		}{d.Refs}))
	})
}

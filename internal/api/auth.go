package api

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"sallyport/internal/runs"
	"sallyport/internal/secret"
	"sallyport/internal/store"
)

var (
	errNoCredential = refuse(http.StatusUnauthorized, "the bearer token is missing, or opens nothing here")
	errRunOver      = refuse(http.StatusUnauthorized, "the run has ended, and its token with it")
	errNoRun        = refuse(http.StatusNotFound, "there is no such run")
)

func bearer(r *http.Request) secret.Value {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return secret.Value(strings.TrimSpace(token))
}

// reader is someone who may read digests: the operator, or a holder of one
// repository's read key or OIDC token. The zero value may read nothing.
type reader struct {
	name       string
	admin      bool
	repository int64
}

func (who reader) mayRead(repository int64) bool {
	return who.admin || repository != 0 && who.repository == repository
}

func (a *API) reader(r *http.Request) (reader, error) {
	token := bearer(r)
	switch {
	case a.AdminKey.Matches(token):
		return reader{name: "admin", admin: true}, nil
	case strings.HasPrefix(token.Reveal(), readKeyPrefix):
		return a.keyHolder(r.Context(), token)
	}
	j, err := a.actions.verify(r.Context(), token)
	repository, _ := j.ids()
	return reader{name: "workflow run " + j.RunID.String(), repository: repository}, err
}

// ownRun returns the run in the path if token is its own, alive or not.
func (a *API) ownRun(r *http.Request, token secret.Value) (*runs.Run, error) {
	run, err := runs.Get(r.Context(), a.DB, r.PathValue("id"))
	if errors.Is(err, store.ErrNotFound) || err == nil && !run.Holds(token) {
		return nil, errNoCredential
	}
	return run, err
}

// liveRun is ownRun for a run that is still at work.
func (a *API) liveRun(r *http.Request, token secret.Value) (*runs.Run, error) {
	run, err := a.ownRun(r, token)
	if err == nil && !run.Live(time.Now()) {
		return nil, errRunOver
	}
	return run, err
}

// whileLive runs f in a transaction, on the run as it is then, and saves it.
func (a *API) whileLive(ctx context.Context, id string, f func(context.Context, *store.Tx, *runs.Run) error) error {
	return a.DB.Write(ctx, func(ctx context.Context, tx *store.Tx) error {
		run, err := runs.Get(ctx, tx, id)
		if err != nil {
			return err
		}
		if !run.Live(time.Now()) {
			return errRunOver
		}
		if err := f(ctx, tx, run); err != nil {
			return err
		}
		return runs.Save(ctx, tx, run)
	})
}

// readableRun returns the run in the path, for its own token or its repository's readers.
func (a *API) readableRun(r *http.Request) (*runs.Run, error) {
	if token := bearer(r); strings.HasPrefix(token.Reveal(), runs.TokenPrefix) {
		return a.liveRun(r, token)
	}
	who, err := a.reader(r)
	if err != nil {
		return nil, err
	}
	run, err := runs.Get(r.Context(), a.DB, r.PathValue("id"))
	if errors.Is(err, store.ErrNotFound) || err == nil && !who.mayRead(run.Repository.ID) {
		return nil, errNoRun
	}
	return run, err
}

package api

import (
	"context"
	"errors"
	"net/http"

	"sallyport/gateway"
	"sallyport/internal/gh"
	"sallyport/internal/repos"
	"sallyport/internal/store"
)

var errNoRepository = refuse(http.StatusNotFound, "there is no such repository, or the gatekeeper is not installed on it")

// repository returns the repository that the path names now, if who may read
// it. Names are reused, so only GitHub can say whose id a name has.
func (a *API) repository(r *http.Request, who reader) (repos.Repository, error) {
	ctx := r.Context()
	name, err := gh.ParseRepo(r.PathValue("owner") + "/" + r.PathValue("repo"))
	if err != nil {
		return repos.Repository{}, errNoRepository
	}
	known, err := repos.Named(ctx, a.DB, name)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return known, err
	}
	var repo repos.Repository
	if err = gh.ErrNotFound; known.ID != 0 && who.mayRead(known.ID) {
		repo, err = a.describe(ctx, known.Installation, name)
	}
	if errors.Is(err, gh.ErrNotFound) || gh.Permanent(err) { // new to us, or installed anew
		repo, err = a.lookUp(ctx, name, who)
	}
	switch _, refused := errors.AsType[*problem](err); {
	case errors.Is(err, gh.ErrNotFound), err == nil && !who.mayRead(repo.ID):
		return repo, errNoRepository
	case err != nil && !refused:
		return repo, unavailable(err, "the repository could not be read ("+gh.Reason(err)+")")
	case err != nil || repo == known:
		return repo, err
	}
	return repo, a.DB.Write(ctx, func(ctx context.Context, tx *store.Tx) error {
		return errors.Join(repos.Save(ctx, tx, repo), gateway.EnsureCompany(ctx, tx, repo.CompanyID(), repo.Owner))
	})
}

// lookUp spends the App's own rate limit, and any workflow anywhere can get an
// OIDC token for our audience.
func (a *API) lookUp(ctx context.Context, name gh.Repo, who reader) (repos.Repository, error) {
	if !who.admin && !a.lookups.Allow() {
		return repos.Repository{}, refuse(http.StatusTooManyRequests, "too many unknown repositories have been asked for; try again in a minute")
	}
	installation, err := a.Gatekeeper.InstallationFor(ctx, name)
	if err != nil {
		return repos.Repository{}, err
	}
	return a.describe(ctx, installation, name)
}

func (a *API) describe(ctx context.Context, installation int64, name gh.Repo) (repos.Repository, error) {
	live, err := a.Gatekeeper.Installation(installation).Repository(ctx, name)
	return repos.Repository{Repo: live.Repo, Installation: installation, DefaultBranch: live.DefaultBranch}, err
}

package thread

import (
	"context"
	"errors"

	"golang.org/x/sync/errgroup"

	"sallyport/config"
	"sallyport/internal/gh"
	"sallyport/trust"
)

// Config reads a repository's configuration, and returns it with the bots that
// are trusted there: the defaults, our own Apps and those that it names.
//
// The file is the default branch's, else that of the owner's .github
// repository. Only an absent one falls back; an invalid one is a *config.Error.
func Config(ctx context.Context, client *gh.Client, repo gh.Repo, apps ...*gh.App) (config.Repository, trust.Allowlist, error) {
	var bots trust.Allowlist
	var identities errgroup.Group
	identities.Go(func() (err error) { bots, err = OwnBots(ctx, apps...); return err })

	data, err := client.File(ctx, repo, config.RepositoryPath)
	if errors.Is(err, gh.ErrNotFound) && repo.Name != ".github" {
		data, err = client.File(ctx, gh.Repo{Owner: repo.Owner, Name: ".github"}, config.RepositoryPath)
	}
	c := config.Defaults()
	if err == nil {
		c, err = config.ParseRepository(data)
	} else if errors.Is(err, gh.ErrNotFound) {
		err = nil
	}
	if err := errors.Join(err, identities.Wait()); err != nil {
		return config.Repository{}, nil, err
	}
	return c, append(bots, c.TrustedBots...), nil
}

// OwnBots returns the bots that every repository trusts, with those of apps,
// of which any may be nil.
func OwnBots(ctx context.Context, apps ...*gh.App) (trust.Allowlist, error) {
	bots := trust.DefaultBots()
	for _, app := range apps {
		if app == nil {
			continue
		}
		identity, err := app.Identity(ctx)
		if err != nil {
			return nil, err
		}
		bots = append(bots, identity.Login)
	}
	return bots, nil
}

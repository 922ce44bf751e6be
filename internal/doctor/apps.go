package doctor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"sallyport/config"
	"sallyport/internal/gh"
	"sallyport/internal/setup"
)

// app is an App whose key GitHub has accepted.
type app struct {
	gh.Registration
	role   setup.App
	client *gh.App
	page   string // of its settings
}

// checkApp returns nil if the App cannot be used for further checks.
func (e *examination) checkApp(ctx context.Context, role setup.App, credentials config.App) *app {
	name, a := string(role)+" App", &app{role: role}
	newKey := fmt.Sprintf("Check %[1]sINTEGRATION_ID and this machine's clock, or generate a key in the App's settings and put it in %[1]sPRIVATE_KEY.", role.Prefix())
	var err error
	if a.client, err = gh.NewApp(gh.AppConfig{ID: credentials.ID, PrivateKey: credentials.PrivateKey, APIURL: e.settings.GitHub.APIURL}); err != nil {
		e.add(name, failed(err.Error(), "Correct GITHUB_V3_API_URL or "+role.Prefix()+"PRIVATE_KEY."))
		return nil
	}
	a.Registration, err = a.client.Registration(ctx)
	switch {
	case gh.StatusOf(err) == http.StatusUnauthorized:
		e.add(name, failed(fmt.Sprintf("GitHub refuses the key of App %d", credentials.ID), newKey))
	case errors.Is(err, gh.ErrNotFound):
		e.add(name, failed(fmt.Sprintf("%s knows no App %d", e.settings.GitHub.APIURL, credentials.ID), "Check GITHUB_V3_API_URL and "+role.Prefix()+"INTEGRATION_ID."))
	case err != nil:
		e.add(name, unanswered("whether GitHub accepts its key", err))
	default:
		a.page = setup.SettingsURL(e.settings.GitHub.WebURL, a.Registration)
		e.add(name, orFine(judgeApp(role, a.Registration, a.page), a.Slug+" has a good key, and exactly the permissions and events that it needs")...)
		return a
	}
	return nil
}

func judgeApp(role setup.App, registered gh.Registration, page string) (problems []Finding) {
	where := " at " + page + "/permissions"
	if missing := beyond(role.Permissions(), registered.Permissions); missing != nil {
		problems = append(problems, failed("lacks the permissions "+list(missing), "Add them"+where+", then accept them on each installation."))
	}
	if excess := beyond(registered.Permissions, role.Permissions()); excess != nil {
		problems = append(problems, failed("holds permissions that it must not: "+list(excess), "Remove or lower them"+where))
	}
	if missing := without(role.Events(), registered.Events); len(missing) > 0 {
		problems = append(problems, failed("is not sent the events "+list(missing), "Subscribe to them"+where))
	}
	if excess := without(registered.Events, role.Events()); len(excess) > 0 {
		problems = append(problems, warning("is sent events that it ignores: "+list(excess), "Unsubscribe from them"+where))
	}
	return problems
}

// beyond returns the permissions of these that those do not cover, as "name: level".
func beyond(these, those gh.Permissions) (names []string) {
	levels := []string{"", "read", "write", "admin"}
	for _, name := range slices.Sorted(maps.Keys(these)) {
		if rank := slices.Index(levels, these[name]); rank < 0 || rank > slices.Index(levels, those[name]) {
			names = append(names, name+": "+these[name])
		}
	}
	return names
}

// checkInstallations returns the installation through which the repository can
// be read, or 0 if there is no such installation or no repository to check.
func (e *examination) checkInstallations(ctx context.Context, a *app) (id int64) {
	name, install := string(a.role)+" installation", "Install it at "+setup.InstallURL(a.Registration)
	if e.Repo == nil {
		grants, err := a.client.Grants(ctx)
		switch {
		case err != nil:
			e.add(name, unanswered("where it is installed", err))
		case len(grants) == 0:
			e.add(name, failed("there is none", install))
		}
		for _, grant := range grants {
			e.add(name, judgeGrant(a.role, a.Registration, grant))
		}
		return 0
	}
	grant, err := a.client.GrantFor(ctx, *e.Repo)
	switch {
	case errors.Is(err, gh.ErrNotFound):
		e.add(name, failed("it is not installed on "+e.Repo.String()+", or there is no such repository", install))
	case err != nil:
		e.add(name, unanswered("whether it is installed on "+e.Repo.String(), err))
	default:
		e.add(name, judgeGrant(a.role, a.Registration, grant))
		if grant.SuspendedAt == "" {
			return grant.ID
		}
	}
	return 0
}

func judgeGrant(role setup.App, registered gh.Registration, grant gh.Grant) Finding {
	on := "on " + grant.Account.Login
	// What the App itself lacks is judgeApp's finding, and cannot be accepted yet.
	pending := without(beyond(role.Permissions(), grant.Permissions), beyond(role.Permissions(), registered.Permissions))
	switch {
	case grant.SuspendedAt != "":
		return failed("suspended "+on, "Unsuspend it at "+grant.URL)
	case len(pending) > 0:
		return failed(grant.Account.Login+" has not accepted "+list(pending), "Accept the new permissions at "+grant.URL)
	}
	return fine("active " + on)
}

// Package setup registers Sallyport's GitHub Apps through the manifest flow, and
// writes the settings file that the service starts from.
package setup

import (
	"net/url"
	"strings"

	"github.com/palantir/go-githubapp/githubapp"

	"sallyport/internal/events"
	"sallyport/internal/gh"
)

// Paths, under the public URL, that the gatekeeper App is registered with.
const (
	WebhookPath  = githubapp.DefaultWebhookRoute
	callbackPath = "/auth/callback"
)

// App is one of Sallyport's two identities on GitHub.
type App string

// The Apps, in the order in which they are registered.
const (
	Gatekeeper App = "gatekeeper"
	Agent      App = "agent"
)

// Permissions returns all that the App needs, which is also all that it may hold.
func (a App) Permissions() gh.Permissions {
	if a == Gatekeeper {
		return gh.Permissions{
			"statuses": "write", "actions": "write", "issues": "write", "pull_requests": "write",
			"contents": "read", "checks": "read", "merge_queues": "read", "metadata": "read",
		}
	}
	return gh.Permissions{"contents": "write", "issues": "write", "pull_requests": "write", "metadata": "read"}
}

// Events returns the webhooks that the App subscribes to.
func (a App) Events() []string {
	if a == Gatekeeper {
		return events.Types()
	}
	return nil
}

// Prefix begins the names of the App's settings.
func (a App) Prefix() string {
	if a == Gatekeeper {
		return "GITHUB_APP_"
	}
	return "AGENT_GITHUB_APP_"
}

// InstallURL returns the page that installs an App.
func InstallURL(app gh.Registration) string { return app.URL + "/installations/new" }

// SettingsURL returns the page on which an App's owner changes it.
func SettingsURL(site string, app gh.Registration) string {
	return appsURL(site, organizationOf(app)) + "/" + url.PathEscape(app.Slug)
}

// appsURL returns the list of an organization's Apps, or else of the visitor's own.
func appsURL(site, organization string) string {
	if organization != "" {
		site += "/organizations/" + url.PathEscape(organization)
	}
	return site + "/settings/apps"
}

func organizationOf(app gh.Registration) string {
	if app.Owner.Type == "Organization" {
		return app.Owner.Login
	}
	return ""
}

type manifest struct {
	Name         string         `json:"name"`
	Description  string         `json:"description"`
	URL          string         `json:"url"`
	Public       bool           `json:"public"`
	RedirectURL  string         `json:"redirect_url"`
	Permissions  gh.Permissions `json:"default_permissions"`
	Events       []string       `json:"default_events,omitempty"`
	CallbackURLs []string       `json:"callback_urls,omitempty"`
	Hook         *hook          `json:"hook_attributes,omitempty"` // GitHub refuses one without a URL, even if inactive
}

type hook struct {
	URL string `json:"url"`
}

// manifest describes the App to GitHub. It is private, so that no other account
// can install it and put the service to work.
func (a App) manifest(name, publicURL, redirectURL string) manifest {
	m := manifest{
		Name: name, Description: a.purpose(), URL: publicURL, RedirectURL: redirectURL,
		Permissions: a.Permissions(), Events: a.Events(),
	}
	if a == Gatekeeper {
		m.Hook, m.CallbackURLs = &hook{publicURL + WebhookPath}, []string{publicURL + callbackPath}
	}
	return m
}

func (a App) purpose() string {
	if a == Gatekeeper {
		return "Checks who asked for an agent, starts it, and posts the statuses."
	}
	return "Pushes, reviews and opens pull requests on an agent's behalf. It cannot post a status."
}

// suggestName joins stem and suffix within GitHub's limit for an App's name.
func suggestName(stem, suffix string) string {
	const maxName = 34
	return strings.TrimRight(stem[:min(len(stem), maxName-len(suffix))], "-") + suffix
}

package gh

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/go-github/v66/github"

	"sallyport/internal/secret"
	"sallyport/trust"
)

// Registration is an App as its owner has set it up.
type Registration struct {
	ID          int64         `json:"id"`
	Slug        string        `json:"slug"`
	Owner       trust.Account `json:"owner"`
	URL         string        `json:"html_url"`
	ClientID    string        `json:"client_id"`
	Permissions Permissions   `json:"permissions"`
	Events      []string      `json:"events"`
}

// Registration reads the App's present settings.
func (a *App) Registration(ctx context.Context) (Registration, error) {
	registration, err := get[Registration](ctx, a.self, "app")
	if err == nil && registration.Slug == "" {
		err = malformed("app")
	}
	return registration, err
}

// Conversion is a new App with its credentials, which GitHub shows only once.
type Conversion struct {
	Registration
	PrivateKey    secret.Value `json:"pem"`
	WebhookSecret secret.Value `json:"webhook_secret"`
	ClientSecret  secret.Value `json:"client_secret"`
}

// ConvertManifest spends the code that ends the manifest flow. ErrNotFound means
// that it has expired or is spent. Other errors may quote the code: show Reason.
func ConvertManifest(ctx context.Context, apiURL string, code secret.Value) (Conversion, error) {
	base, err := parseAPIURL(apiURL)
	if err != nil {
		return Conversion{}, err
	}
	anonymous := &credential{create: func() (*github.Client, error) {
		return github.NewClient(&http.Client{Transport: wire{next: pool()}}), nil
	}}
	client := newClient(&transport{
		base: base, credential: anonymous, limits: newLimits(),
		cache: newCache(0), timeout: 3 * defaultTimeout, patience: defaultMaxWait,
	})
	app, err := call[Conversion](ctx, client, http.MethodPost, "app-manifests/"+url.PathEscape(code.Reveal())+"/conversions", nil)
	if err == nil && (app.ID == 0 || app.PrivateKey == "") {
		err = malformed("app-manifests")
	}
	return app, err
}

// Webhook is where and how GitHub sends an App's events.
type Webhook struct {
	URL         string
	Signed      bool
	VerifiesTLS bool
}

// Webhook reads the App's webhook settings.
func (a *App) Webhook(ctx context.Context) (Webhook, error) {
	hook, err := get[struct {
		URL      string          `json:"url"`
		Secret   string          `json:"secret"`       // masked
		Insecure json.RawMessage `json:"insecure_ssl"` // a string or a number
	}](ctx, a.self, "app/hook/config")
	return Webhook{hook.URL, hook.Secret != "", strings.Trim(string(hook.Insecure), `"`) != "1"}, err
}

// Grant is an installation of an App: what one account has accepted of it.
type Grant struct {
	ID          int64         `json:"id"`
	Account     trust.Account `json:"account"`
	URL         string        `json:"html_url"`
	Permissions Permissions   `json:"permissions"`
	SuspendedAt string        `json:"suspended_at"` // empty while it is active
}

// Grants returns all of the App's installations.
func (a *App) Grants(ctx context.Context) ([]Grant, error) {
	return listing[Grant, int64]{client: a.self, path: "app/installations", key: func(g Grant) int64 { return g.ID }}.all(ctx)
}

// GrantFor returns the installation that covers repo, or ErrNotFound.
func (a *App) GrantFor(ctx context.Context, repo Repo) (Grant, error) {
	return get[Grant](ctx, a.self, repo.path("/installation"))
}

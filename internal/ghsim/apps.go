package ghsim

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// AppConfig describes a GitHub App. Only Slug is required.
type AppConfig struct {
	ID            int64
	Slug          string
	Owner         *Account
	Permissions   Permissions // nil grants every permission
	Events        []string    // nil subscribes to every event that the permissions allow
	WebhookURL    string
	WebhookSecret string
	CallbackURLs  []string // where sign-in may return to; nil allows anywhere
	SetupURL      string   // where the browser goes after an installation
}

// App is a registered GitHub App.
type App struct {
	ID           int64
	Slug         string
	Bot          *Account // "slug[bot]"
	ClientID     string
	ClientSecret string

	s          *Server
	config     AppConfig
	keys       []string // names of shared keys, oldest first
	installs   []*Installation
	deliveries []*Delivery
}

// NewApp registers an App.
func (s *Server) NewApp(config AppConfig) *App {
	return view(s, func() *App { return s.newApp(config) })
}

func (s *Server) newApp(config AppConfig) *App {
	if config.Permissions == nil {
		config.Permissions = allPermissions()
	}
	config.Permissions = config.Permissions.withMetadata()
	if config.Events == nil {
		config.Events = eventsAllowedBy(config.Permissions)
	}
	a := &App{
		ID: s.id(config.ID), Slug: config.Slug, Bot: s.account(Account{Login: config.Slug + "[bot]", Type: Bot}),
		ClientID: "Iv23" + rand.Text()[:16], ClientSecret: rand.Text(),
		s: s, config: config, keys: []string{"app " + strconv.Itoa(len(s.apps))},
	}
	s.apps = append(s.apps, a)
	return a
}

// Apps returns the registered Apps, oldest first.
func (s *Server) Apps() []*App { return view(s, func() []*App { return slices.Clone(s.apps) }) }

func (s *Server) findApp(match func(*App) bool) *App { return first(s.apps, match) }

// Config returns the App's present settings.
func (a *App) Config() AppConfig { return view(a.s, func() AppConfig { return a.config }) }

// SetWebhookURL says where webhooks go from now on. With "", none are made.
func (a *App) SetWebhookURL(url string) { a.s.update(func() { a.config.WebhookURL = url }) }

// SetWebhookSecret changes the secret that signs webhooks.
func (a *App) SetWebhookSecret(secret string) { a.s.update(func() { a.config.WebhookSecret = secret }) }

// PrivateKey returns the App's newest key, in PEM.
func (a *App) PrivateKey() string { return encodeKey(a.key()) }

// key takes the lock itself.
func (a *App) key() *rsa.PrivateKey {
	return sharedKey(view(a.s, func() string { return a.keys[len(a.keys)-1] }))
}

// AddKey gives the App another key and returns it. The older ones still work.
func (a *App) AddKey() string {
	a.s.update(func() { a.keys = append(a.keys, a.keys[len(a.keys)-1]+"+") })
	return a.PrivateKey()
}

// DeleteOldKeys leaves the App with its newest key alone.
func (a *App) DeleteOldKeys() { a.s.update(func() { a.keys = a.keys[len(a.keys)-1:] }) }

// JWT returns a token that authenticates as the App for nine minutes.
func (a *App) JWT() string {
	return must(jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer:    strconv.FormatInt(a.ID, 10),
		IssuedAt:  jwt.NewNumericDate(time.Now().Add(-time.Minute)),
		ExpiresAt: jwt.NewNumericDate(time.Now().Add(9 * time.Minute)),
	}).SignedString(a.key()))
}

type appJSON struct {
	ID            int64        `json:"id"`
	Slug          string       `json:"slug"`
	Name          string       `json:"name"`
	ClientID      string       `json:"client_id"`
	Owner         *accountJSON `json:"owner"`
	HTMLURL       string       `json:"html_url"`
	Permissions   Permissions  `json:"permissions"`
	Events        []string     `json:"events"`
	Installations int          `json:"installations_count"`
}

func (a *App) json() *appJSON {
	if a == nil {
		return nil
	}
	return &appJSON{
		a.ID, a.Slug, a.Slug, a.ClientID, a.config.Owner.json(), fmt.Sprintf("%s/apps/%s", a.s.WebURL, a.Slug),
		a.config.Permissions, a.config.Events, len(a.installs),
	}
}

// actionsApp stands for GitHub Actions, which needs no registration.
func (s *Server) actionsApp() *App {
	return &App{ID: ActionsAppID, Slug: "github-actions", Bot: s.actionsBot(), s: s}
}

// ActionsAppID is the id of GitHub Actions, the default author of check runs.
const ActionsAppID = 15368

func getApp(c *call) reply { return ok(c.app.json()) }

func getHookConfig(c *call) reply {
	masked := ""
	if c.app.config.WebhookSecret != "" {
		masked = "********"
	}
	return ok(struct {
		URL         string `json:"url"`
		ContentType string `json:"content_type"`
		InsecureSSL string `json:"insecure_ssl"`
		Secret      string `json:"secret,omitempty"`
	}{c.app.config.WebhookURL, "json", "0", masked})
}

func updateHookConfig(c *call) reply {
	var in struct{ URL, Secret string }
	if !c.decode(&in) {
		return badJSON()
	}
	c.app.config.WebhookURL = cmp.Or(in.URL, c.app.config.WebhookURL)
	c.app.config.WebhookSecret = cmp.Or(in.Secret, c.app.config.WebhookSecret)
	return getHookConfig(c)
}

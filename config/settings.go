package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/joho/godotenv"
	"github.com/rs/zerolog"

	"sallyport/internal/secret"
)

// MinKeyLength is the length of the shortest key that is taken to be hard to guess.
const MinKeyLength = 16

const (
	defaultRetention = 90 // days
	actionsIssuer    = "https://token.actions.githubusercontent.com"
)

// Settings is the operator's configuration of the service.
type Settings struct {
	Listen    string
	PublicURL string // without a trailing slash; empty if the service is to use its own address
	Database  string
	LogLevel  zerolog.Level
	Retention time.Duration

	AdminKey          secret.Value
	SecretKey         secret.Value
	PreviousSecretKey secret.Value

	GitHub *GitHub // nil if the gateway runs alone
}

// GitHub is the part of the settings that needs the gatekeeper App.
type GitHub struct {
	APIURL, WebURL string // without trailing slashes
	OIDCIssuer     string
	Gatekeeper     App
	Agent          *App
	WebhookSecrets []secret.Value // the current one, then the one that it replaces
	OAuthID        string
	OAuthSecret    secret.Value
	Bot            *Bot
}

// App is a GitHub App's credentials.
type App struct {
	ID         int64
	PrivateKey secret.Value
}

// Bot is an agent outside Actions, which is sent notices instead of dispatches.
type Bot struct {
	URL          string
	Secret       secret.Value
	Repositories []int64 // empty means all
}

// Environment returns the process's variables, over those of a settings file
// if path is not empty.
func Environment(path string) (getenv func(string) string, err error) {
	if path == "" {
		return os.Getenv, nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the settings: %w", err)
	}
	// The library would expand what follows a "$", and so shorten a secret without a word.
	const dollar = "\x00"
	file, err := godotenv.Unmarshal(strings.ReplaceAll(strings.TrimPrefix(string(data), "\uFEFF"), "$", dollar))
	if err != nil || bytes.Contains(data, []byte(dollar)) { // its text quotes the rest of the file, keys and all
		return nil, fmt.Errorf("%s is not NAME=value lines in UTF-8; a value of several lines needs double quotes", path)
	}
	return func(name string) string {
		return cmp.Or(os.Getenv(name), strings.ReplaceAll(file[name], dollar, "$"))
	}, nil
}

// Database returns the address of the database, for commands that need no other setting.
func Database(getenv func(string) string) string {
	return cmp.Or(strings.TrimSpace(getenv("SALLYPORT_DATABASE")), "sallyport.db")
}

// ParseSettings reads the settings. Its error names every one that is wrong,
// and quotes no secret.
func ParseSettings(getenv func(string) string) (Settings, error) {
	r := &settingsReader{getenv: getenv}
	s := Settings{
		Listen:            cmp.Or(r.text("SALLYPORT_LISTEN"), "127.0.0.1:8080"),
		PublicURL:         r.url("SALLYPORT_PUBLIC_URL", ""),
		Database:          Database(getenv),
		Retention:         time.Duration(cmp.Or(r.number("SALLYPORT_RETENTION_DAYS", 36500), defaultRetention)) * 24 * time.Hour,
		AdminKey:          secret.Value(r.text("SALLYPORT_ADMIN_KEY")),
		SecretKey:         r.key("SALLYPORT_SECRET_KEY"),
		PreviousSecretKey: r.key("SALLYPORT_SECRET_KEY_PREVIOUS"),
		GitHub:            r.github(),
	}
	host, port, _ := net.SplitHostPort(s.Listen) // without a port, this is empty
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		r.fail("SALLYPORT_LISTEN", "must be HOST:PORT, such as 127.0.0.1:8080")
	}
	// An admin can start programs on this machine, so a short key is for local trials only.
	if public, err := url.Parse(s.PublicURL); !Loopback(host) || err != nil || public.Host != "" && !Loopback(public.Hostname()) {
		r.key("SALLYPORT_ADMIN_KEY")
	}
	var err error
	if s.LogLevel, err = zerolog.ParseLevel(cmp.Or(r.text("SALLYPORT_LOG_LEVEL"), "info")); err != nil || s.LogLevel > zerolog.ErrorLevel {
		r.fail("SALLYPORT_LOG_LEVEL", "must be debug, info, warn or error")
	}
	return s, errors.Join(r.problems...)
}

// Loopback reports whether a host name or address leads to this machine alone.
func Loopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

type settingsReader struct {
	getenv   func(string) string
	problems []error
}

func (r *settingsReader) fail(name, problem string) {
	r.problems = append(r.problems, errors.New(name+" "+problem))
}

func (r *settingsReader) text(name string) string { return strings.TrimSpace(r.getenv(name)) }

func (r *settingsReader) github() *GitHub {
	gatekeeper, agent := r.app("GITHUB_APP_"), r.app("AGENT_GITHUB_APP_")
	webhookSecret := secret.Value(r.getenv("GITHUB_APP_WEBHOOK_SECRET"))
	if gatekeeper == nil {
		if agent != nil || webhookSecret != "" {
			r.fail("GITHUB_APP_INTEGRATION_ID", "and GITHUB_APP_PRIVATE_KEY are not set, but other GitHub settings are")
		}
		return nil
	}
	g := &GitHub{
		APIURL:         r.url("GITHUB_V3_API_URL", "https://api.github.com"),
		Gatekeeper:     *gatekeeper,
		Agent:          agent,
		WebhookSecrets: []secret.Value{webhookSecret},
		OAuthID:        r.text("GITHUB_OAUTH_CLIENT_ID"),
		OAuthSecret:    secret.Value(r.text("GITHUB_OAUTH_CLIENT_SECRET")),
		Bot:            r.bot(),
	}
	// Both defaults follow the API's host: an enterprise's tokens must never be
	// sent to github.com, nor github.com's repository ids be taken for its own.
	g.WebURL = r.url("GITHUB_WEB_URL", WebURL(g.APIURL))
	g.OIDCIssuer = r.url("SALLYPORT_OIDC_ISSUER", issuerOf(g.WebURL))
	if strings.TrimSpace(webhookSecret.Reveal()) == "" {
		r.fail("GITHUB_APP_WEBHOOK_SECRET", "is empty, which would let anyone forge a webhook")
	}
	if previous := r.getenv("GITHUB_APP_WEBHOOK_SECRET_PREVIOUS"); strings.TrimSpace(previous) != "" {
		g.WebhookSecrets = append(g.WebhookSecrets, secret.Value(previous))
	}
	if agent != nil && agent.ID == gatekeeper.ID && agent.ID != 0 {
		r.fail("AGENT_GITHUB_APP_INTEGRATION_ID", "names the gatekeeper App; agents need an App of their own, which cannot post statuses")
	}
	if (g.OAuthID == "") != (g.OAuthSecret == "") {
		r.fail("GITHUB_OAUTH_CLIENT_ID", "and GITHUB_OAUTH_CLIENT_SECRET must be set together")
	}
	return g
}

// WebURL returns the site that an API belongs to.
func WebURL(apiURL string) string {
	if site, enterprise := strings.CutSuffix(apiURL, "/api/v3"); enterprise {
		return site
	}
	return strings.Replace(apiURL, "://api.", "://", 1)
}

func issuerOf(webURL string) string {
	switch {
	case webURL == "https://github.com":
		return actionsIssuer
	case strings.HasSuffix(webURL, ".ghe.com"):
		return strings.Replace(webURL, "://", "://token.actions.", 1)
	}
	return webURL + "/_services/token"
}

func (r *settingsReader) app(prefix string) *App {
	id, key := prefix+"INTEGRATION_ID", prefix+"PRIVATE_KEY"
	if r.text(id) == "" && r.text(key) == "" {
		return nil
	}
	// Many places that hold variables take one line only.
	pem := strings.ReplaceAll(r.text(key), `\n`, "\n")
	if r.text(id) == "" {
		r.fail(id, "is not set, but "+key+" is")
	}
	if _, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(pem)); err != nil {
		r.fail(key, "must be the text of the App's .pem file, an RSA private key")
	}
	return &App{ID: r.number(id, 1<<53), PrivateKey: secret.Value(pem)}
}

func (r *settingsReader) bot() *Bot {
	if r.url("SALLYPORT_BOT_URL", "") == "" {
		if r.text("SALLYPORT_BOT_SECRET")+r.text("SALLYPORT_BOT_REPOSITORIES") != "" {
			r.fail("SALLYPORT_BOT_URL", "is not set, but other settings of the bot are")
		}
		return nil
	}
	bot := &Bot{URL: r.text("SALLYPORT_BOT_URL"), Secret: r.key("SALLYPORT_BOT_SECRET")}
	if bot.Secret == "" {
		r.fail("SALLYPORT_BOT_SECRET", "is needed to sign what is sent to SALLYPORT_BOT_URL")
	}
	for word := range strings.FieldsSeq(strings.ReplaceAll(r.text("SALLYPORT_BOT_REPOSITORIES"), ",", " ")) {
		id, err := strconv.ParseInt(word, 10, 64)
		if err != nil || id < 1 {
			r.fail("SALLYPORT_BOT_REPOSITORIES", fmt.Sprintf("must list repositories by numeric id, not %q", word))
		}
		bot.Repositories = append(bot.Repositories, id)
	}
	return bot
}

func (r *settingsReader) key(name string) secret.Value {
	value := r.text(name)
	if value != "" && len(value) < MinKeyLength {
		r.fail(name, fmt.Sprintf("must be a random string of at least %d characters", MinKeyLength))
	}
	return secret.Value(value)
}

// number returns 0 if the setting is absent.
func (r *settingsReader) number(name string, most int64) int64 {
	if r.text(name) == "" {
		return 0
	}
	n, err := strconv.ParseInt(r.text(name), 10, 64)
	if err != nil || n < 1 || n > most {
		r.fail(name, fmt.Sprintf("must be a whole number from 1 to %d", most))
	}
	return n
}

func (r *settingsReader) url(name, fallback string) string {
	text := strings.TrimRight(r.text(name), "/")
	if text == "" {
		return fallback
	}
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil {
		r.fail(name, "must be an http:// or https:// URL with no password in it")
	}
	return text
}

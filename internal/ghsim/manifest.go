package ghsim

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// operator is the person at the browser when an App is registered or installed.
func (s *Server) operator() *Account { return s.account(Account{Login: "operator", Type: User}) }

type manifest struct {
	Name string `json:"name"`
	URL  string `json:"url"`
	Hook *struct {
		URL    string `json:"url"`
		Active *bool  `json:"active"`
	} `json:"hook_attributes"`
	RedirectURL  string      `json:"redirect_url"`
	CallbackURLs []string    `json:"callback_urls"`
	SetupURL     string      `json:"setup_url"`
	Permissions  Permissions `json:"default_permissions"`
	Events       []string    `json:"default_events"`
}

func (m manifest) problem() string {
	switch {
	case m.URL == "":
		return `"url" wasn't supplied`
	case m.Hook != nil && m.Hook.URL == "":
		return `"url" wasn't supplied in "hook_attributes"`
	}
	allowed := eventsAllowedBy(m.Permissions.withMetadata())
	if refused := where(m.Events, func(event string) bool { return !slices.Contains(allowed, event) }); refused != nil {
		return "Default events are not supported by permissions: " + strings.Join(refused, ", ")
	}
	return ""
}

var notInSlug = regexp.MustCompile(`[^a-z0-9]+`)

// registerApp shows a posted manifest, and creates its App once the button is pressed.
func registerApp(c *call) reply {
	owner := c.s.operator()
	if login := c.PathValue("org"); login != "" {
		if owner = c.s.accounts[strings.ToLower(login)]; owner == nil || owner.Type != Organization {
			return plain(404, "Not Found")
		}
	}
	var m manifest
	if err := json.Unmarshal([]byte(c.field("manifest")), &m); err != nil {
		return plain(422, "Invalid GitHub App configuration: "+err.Error())
	}
	if problem := m.problem(); problem != "" {
		return plain(422, "Invalid GitHub App configuration: "+problem)
	}
	name := cmp.Or(c.field("name"), m.Name)
	slug := strings.Trim(notInSlug.ReplaceAllString(strings.ToLower(name), "-"), "-")
	page := formPage{
		Title: "Create GitHub App", AppName: &name, Buttons: []button{{"create", "Create GitHub App for " + owner.Login}},
		Hidden: map[string]string{"manifest": c.field("manifest"), "state": c.field("state")},
	}
	switch {
	case c.field("choice") == "":
		return page.reply(200)
	case slug == "" || len([]rune(name)) > 34:
		page.Title = "Name cannot be blank or longer than 34 characters"
		return page.reply(422)
	case c.s.findApp(func(a *App) bool { return a.Slug == slug }) != nil:
		page.Title = "Name is already taken"
		return page.reply(422)
	}
	// In a manifest, unlike an AppConfig, what is left out is not granted.
	config := AppConfig{
		Slug: slug, Owner: owner, Permissions: m.Permissions.withMetadata(), Events: append([]string{}, m.Events...),
		CallbackURLs: append([]string{}, m.CallbackURLs...), SetupURL: m.SetupURL,
	}
	if m.Hook != nil && (m.Hook.Active == nil || *m.Hook.Active) {
		config.WebhookURL, config.WebhookSecret = m.Hook.URL, randomText(40)
	}
	return c.returnTo(m.RedirectURL, c.s.newCode(grant{app: c.s.newApp(config)}, time.Hour))
}

func convertManifest(c *call) reply {
	g, valid := c.s.redeem(c.PathValue("code"))
	if !valid || g.user != nil {
		return notFound()
	}
	return created(struct {
		*appJSON
		ClientSecret  string  `json:"client_secret"`
		WebhookSecret *string `json:"webhook_secret"`
		PEM           string  `json:"pem"`
	}{g.app.json(), g.app.ClientSecret, orNull(g.app.config.WebhookSecret), encodeKey(sharedKey(g.app.keys[0]))})
}

// installApp offers the accounts, and installs on all repositories of the chosen one.
func installApp(c *call) reply {
	app := c.s.findApp(func(a *App) bool { return a.Slug == c.PathValue("slug") })
	if app == nil {
		return plain(404, "Not Found")
	}
	account := c.chosenAccount()
	if c.Method != http.MethodPost || account == nil {
		return formPage{Title: "Install " + app.Slug, Buttons: c.s.accountButtons("Install on ", User, Organization)}.reply(200)
	}
	i := app.installationOn(account.Login)
	if i == nil {
		i = app.install(account, InstallConfig{})
		i.announce("created", c.s.operator())
	}
	if app.config.SetupURL == "" {
		return formPage{Title: app.Slug + " is installed on " + account.Login}.reply(200)
	}
	return c.returnTo(app.config.SetupURL, url.Values{"installation_id": {strconv.FormatInt(i.ID, 10)}, "setup_action": {"install"}})
}

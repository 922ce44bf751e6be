package ghsim

import (
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// authorizeUser shows a button for each person, and signs the chosen one in.
func authorizeUser(c *call) reply {
	app := c.s.findApp(func(a *App) bool { return a.ClientID == c.field("client_id") })
	if app == nil {
		return plain(404, "Not Found")
	}
	redirect, registered := c.field("redirect_uri"), app.config.CallbackURLs
	if redirect == "" && len(registered) > 0 {
		redirect = registered[0]
	}
	if registered != nil && !slices.Contains(registered, redirect) {
		return plain(400, "The redirect_uri is not associated with this application.")
	}
	if c.Method != http.MethodPost {
		buttons := append(c.s.accountButtons("Sign in as ", User), button{"", "Cancel"})
		return formPage{Title: "Sign in to " + app.Slug, Buttons: buttons}.reply(200)
	}
	user := c.chosenAccount()
	if user == nil || user.Type != User {
		return c.returnTo(redirect, url.Values{"error": {"access_denied"}})
	}
	g := grant{app: app, user: user, redirect: redirect, challenge: c.field("code_challenge")}
	return c.returnTo(redirect, c.s.newCode(g, 10*time.Minute))
}

// exchangeCode answers 200 even when it refuses, as GitHub does.
func exchangeCode(c *call) reply {
	fields := c.userToken()
	if strings.Contains(c.Header.Get("Accept"), "json") {
		return ok(fields)
	}
	form := url.Values{}
	for name, value := range fields {
		form.Set(name, value)
	}
	return ok([]byte(form.Encode())).with("Content-Type", "application/x-www-form-urlencoded")
}

func (c *call) userToken() map[string]string {
	id, secret, basic := c.BasicAuth()
	if !basic {
		id, secret = c.field("client_id"), c.field("client_secret")
	}
	app := c.s.findApp(func(a *App) bool { return a.ClientID == id && a.ClientSecret == secret })
	if app == nil {
		return map[string]string{"error": "incorrect_client_credentials"}
	}
	g, valid := c.s.redeem(c.field("code"))
	proof := sha256.Sum256([]byte(c.field("code_verifier")))
	switch {
	case !valid || g.app != app || g.user == nil, g.challenge != "" && g.challenge != base64.RawURLEncoding.EncodeToString(proof[:]):
		return map[string]string{"error": "bad_verification_code"}
	case c.field("redirect_uri") != "" && c.field("redirect_uri") != g.redirect:
		return map[string]string{"error": "redirect_uri_mismatch"}
	}
	t := c.s.issue(Token{Value: "ghu_" + randomText(36), Account: g.user, app: app, ExpiresAt: c.s.Now().Add(8 * time.Hour)})
	return map[string]string{"access_token": t.Value, "token_type": "bearer", "scope": ""}
}

func getSelf(c *call) reply { return ok(c.actor().json()) }

const needsSignIn = "You must authenticate with an access token authorized to a GitHub App in order to list installations"

func listUserInstallations(c *call) reply {
	if c.token.app == nil {
		return failure(403, needsSignIn)
	}
	reachable := where(c.token.app.installs, func(i *Installation) bool { return slices.ContainsFunc(i.repos(), c.token.reaches) })
	return countedList(c, "installations", reachable, (*Installation).json)
}

func listUserRepos(c *call) reply {
	i := c.s.installs[c.number("id")]
	switch {
	case c.token.app == nil:
		return failure(403, needsSignIn)
	case i == nil || i.App != c.token.app:
		return notFound()
	}
	return countedList(c, "repositories", where(i.repos(), c.token.reaches), c.repoJSON)
}

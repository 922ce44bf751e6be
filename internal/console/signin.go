package console

import (
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/rs/zerolog"

	"sallyport/internal/gh"
	"sallyport/internal/secret"
)

const (
	flowCookie = "sallyport_sign_in"
	flowLife   = 10 * time.Minute
)

type signInPage struct {
	Next      string
	GitHubURL string // empty if nobody can sign in with GitHub
	HasKey    bool
}

func showSignIn(v *visit) error {
	page := signInPage{Next: localPath(v.form.Get("next")), HasKey: v.adminKey != ""}
	if v.signIn != nil {
		// On the public URL, where GitHub will send the browser back to look for the cookie.
		page.GitHubURL = v.publicURL + "/auth/github?" + url.Values{"next": {page.Next}}.Encode()
	}
	return render(v, "signin", "Sign in", page)
}

func refusedSignIn(text string) *problem { return &problem{Status: http.StatusForbidden, Text: text} }

func signInWithKey(v *visit) error {
	if !v.adminKey.Matches(secret.Value(v.form.text("key"))) {
		zerolog.Ctx(v.ctx).Warn().Str("from", v.r.RemoteAddr).Msg("a sign-in with a wrong admin key was refused")
		return v.again(refusedSignIn("That is not the admin key."), showSignIn)
	}
	if err := v.openSession(&viewer{Admin: true}, ""); err != nil {
		return err
	}
	v.redirect(v.form.Get("next"))
	return nil
}

// stateOf ties a return from GitHub to the browser that holds the verifier.
func stateOf(verifier secret.Value) secret.Value { return secret.Value(("state " + verifier).Hash()) }

func leaveForGitHub(v *visit) error {
	if v.signIn == nil {
		return errNotFound
	}
	verifier := secret.NewToken("")
	next := base64.RawURLEncoding.EncodeToString([]byte(localPath(v.form.Get("next"))))
	v.setCookie(flowCookie, verifier.Reveal()+"."+next, flowLife)
	http.Redirect(v.w, v.r, v.signIn.URL(stateOf(verifier).Reveal(), verifier), http.StatusSeeOther)
	return nil
}

func returnFromGitHub(v *visit) error {
	if v.signIn == nil {
		return errNotFound
	}
	verifier, encoded, _ := strings.Cut(v.cookie(flowCookie), ".")
	next, _ := base64.RawURLEncoding.DecodeString(encoded) // whatever comes of it passes through localPath
	v.form.Set("next", string(next))
	v.setCookie(flowCookie, "", -time.Second)
	if err := v.finishSignIn(secret.Value(verifier)); err != nil {
		return v.again(err, showSignIn)
	}
	v.redirect(string(next))
	return nil
}

func (v *visit) finishSignIn(verifier secret.Value) error {
	switch {
	case verifier == "" || !stateOf(verifier).Matches(secret.Value(v.form.Get("state"))):
		return refusedSignIn("That sign-in has expired, or was started in another browser. Start it again.")
	case v.form.Get("error") == "access_denied":
		return refusedSignIn("The sign-in was cancelled on GitHub.")
	case v.form.Get("code") == "":
		return refusedSignIn("GitHub did not sign you in. The App's callback URL must be " + v.signIn.CallbackURL + ".")
	}
	token, err := v.signIn.Exchange(v.ctx, v.form.Get("code"), verifier)
	if err != nil {
		return &problem{Status: http.StatusBadGateway, Text: "GitHub did not sign you in: " + gh.Reason(err) + ". Try again."}
	}
	who, err := v.person(token)
	if errors.Is(err, errSignedOut) {
		return refusedSignIn("GitHub withdrew the sign-in. Try again.")
	} else if err != nil {
		return err
	}
	return v.openSession(who, token)
}

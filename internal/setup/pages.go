package setup

import (
	"cmp"
	"context"
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strings"

	"sallyport/examples"
	"sallyport/internal/gh"
	"sallyport/internal/secret"
)

var (
	//go:embed page.html
	pageText     string
	pageTemplate = template.Must(template.New("").Parse(pageText))
)

// page is all that the browser is shown: at most one of a form and a result,
// under a notice if there is one. It never holds a key.
type page struct {
	Notice *notice
	Form   *form
	Result *Result

	File, WorkflowPath, Nonce string
}

// notice says what went wrong, and what to do next.
type notice struct {
	Title, Text string
	AppsURL     string // set if an App may be left over on GitHub
}

// form posts a manifest to GitHub.
type form struct {
	App              App
	Step, Steps      int
	Organization     string
	Action, Manifest string
	Shown            manifest
}

func (s *session) handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", s.guarded(func(*http.Request) (int, page) { return http.StatusOK, s.current(nil) }))
	for _, app := range s.wanted {
		mux.Handle("GET /callback/"+string(app), s.guarded(func(r *http.Request) (int, page) { return s.collect(r, app) }))
	}
	return mux
}

// guarded admits only a request with the state. Without it, any site could hand
// setup an App of its own, whose owner would then hold the keys.
func (s *session) guarded(answer func(*http.Request) (int, page)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		status, p := http.StatusForbidden, page{Notice: &notice{
			Title: "This link is not from this setup",
			Text:  "Nothing was changed, and the keys saved so far are safe. Open the link that sallyport setup printed in the terminal.",
		}}
		if s.state.Matches(secret.Value(r.URL.Query().Get("state"))) {
			s.mu.Lock()
			status, p = answer(r)
			s.mu.Unlock()
		} else if r.URL.Query().Has("code") {
			p.Notice.AppsURL = appsURL(s.site, s.Organization)
		}
		p.File, p.WorkflowPath, p.Nonce = s.File, examples.WorkflowPath, rand.Text()
		header := w.Header()
		header.Set("Content-Type", "text/html; charset=utf-8")
		// No form-action: it would also bind GitHub's redirects to single sign-on.
		header.Set("Content-Security-Policy", "default-src 'none'; base-uri 'none'; frame-ancestors 'none'; style-src 'nonce-"+p.Nonce+"'")
		header.Set("Referrer-Policy", "strict-origin")
		header.Set("Cache-Control", "no-store")
		w.WriteHeader(status)
		_ = pageTemplate.Execute(w, p) // fails only if the browser has gone
	}
}

// collect exchanges GitHub's code for an App's credentials, and saves them.
func (s *session) collect(r *http.Request, app App) (int, page) {
	if app != s.next() {
		text := "That App is not the next one to register."
		if saved, ok := s.registered[app]; ok {
			text = fmt.Sprintf("The %s App is %s, and its key is saved. If you have created a second one, delete that on GitHub.", app, saved.Slug)
		}
		return http.StatusConflict, s.current(&notice{Title: "Nothing was changed", Text: text})
	}
	if _, held := s.unsaved[app]; !held {
		// The code works once, so a browser that hangs up must not end the exchange.
		received, err := gh.ConvertManifest(context.WithoutCancel(r.Context()), s.api, secret.Value(r.URL.Query().Get("code")))
		switch {
		case errors.Is(err, gh.ErrNotFound), gh.Permanent(err) && gh.StatusOf(err) != http.StatusForbidden:
			return http.StatusGone, s.current(&notice{
				"GitHub's code has expired", "It works once, within an hour. The keys saved so far are safe. Register the App again below.",
				appsURL(s.site, s.Organization),
			})
		case err != nil:
			return http.StatusBadGateway, page{Notice: &notice{
				Title: "GitHub did not hand over the key (" + gh.Reason(err) + ")", Text: "Reload this page to try again. GitHub's code is good for an hour.",
			}}
		}
		s.unsaved[app] = received
	}
	if err := s.save(app); err != nil {
		return http.StatusInternalServerError, page{Notice: &notice{
			Title: "The key is not saved yet", Text: err.Error() + ". Leave setup running, since it holds the key. Put that right, then reload this page.",
		}}
	}
	return http.StatusOK, s.current(nil)
}

// current returns the page for the step that setup has reached.
func (s *session) current(n *notice) page {
	app := s.next()
	if app == "" {
		result, err := s.result()
		if err != nil {
			return page{Notice: &notice{Title: "The keys are saved, but there is no workflow to show", Text: err.Error()}}
		}
		return page{Notice: n, Result: &result}
	}
	// Names are unique across GitHub. The person can change this one there.
	name := suggestName("sallyport-"+cmp.Or(s.Organization, strings.ToLower(rand.Text()[:6])), "")
	if app == Agent {
		name = suggestName(s.registered[Gatekeeper].Slug, "-agent")
	}
	m := app.manifest(name, s.public, s.origin+"/callback/"+string(app))
	encoded, _ := json.Marshal(m) // strings only
	return page{Notice: n, Form: &form{
		App: app, Step: slices.Index(s.wanted, app) + 1, Steps: len(s.wanted), Organization: s.Organization,
		Action: appsURL(s.site, s.Organization) + "/new?state=" + s.state.Reveal(), Manifest: string(encoded), Shown: m,
	}}
}

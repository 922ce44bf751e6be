package console

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode"

	"github.com/rs/zerolog"

	"sallyport/gateway"
	"sallyport/internal/store"
)

// maxFormBytes holds the largest arguments of a call, URL-encoded.
const maxFormBytes = 3*gateway.MaxArgumentBytes + 64<<10

var securityHeaders = map[string]string{
	"Content-Security-Policy":      "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
	"X-Content-Type-Options":       "nosniff",
	"X-Frame-Options":              "DENY",
	"Cross-Origin-Opener-Policy":   "same-origin",
	"Cross-Origin-Resource-Policy": "same-origin",
	"Cache-Control":                "no-store",
	// With no-referrer, browsers would send our own forms with the origin "null".
	"Referrer-Policy": "same-origin",
}

// visit is one request. Nothing that it learns about access outlives it.
type visit struct {
	*Console
	ctx    context.Context
	w      http.ResponseWriter
	r      *http.Request
	viewer *viewer // nil unless someone is signed in
	form   form    // the query of a GET, or the body of a POST
	// refusal is why the form was not accepted, when its page is shown again.
	refusal *problem
	doubts  []string // repositories left out because GitHub could not tell
}

func (c *Console) serve(w http.ResponseWriter, r *http.Request, to route) {
	for name, value := range securityHeaders {
		w.Header().Set(name, value)
	}
	v := &visit{Console: c, ctx: r.Context(), w: w, r: r}
	err := v.enter(to.audience)
	if err == nil {
		err = to.handle(v)
	}
	if err != nil {
		v.fail(err)
	}
}

// enter makes every check that does not depend on what is asked for.
func (v *visit) enter(allowed audience) (err error) {
	if v.origins.Check(v.r) != nil {
		return errCrossOrigin
	}
	if allowed != anyone {
		if v.viewer, err = v.identify(); err != nil {
			return err
		}
		if allowed != signedIn && !v.viewer.Admin {
			return errOperatorOnly
		}
	}
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxFormBytes)
	if err := v.r.ParseForm(); err != nil {
		if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
			return errFormTooLarge
		}
		return errMalformed
	}
	if v.form = (form{v.r.Form}); v.r.Method == http.MethodPost {
		v.form = form{v.r.PostForm}
	}
	return nil
}

// problem is an error that is fit to show.
type problem struct {
	Status      int
	Title, Text string
}

func (p *problem) Error() string { return p.Text }

var (
	errSignedOut = errors.New("not signed in")

	// errNotFound names nothing, so it is the same for what is absent and what is forbidden.
	errNotFound = &problem{http.StatusNotFound, "Nothing here",
		"This page does not exist, or it belongs to a repository to which you have no write access."}
	errOperatorOnly = &problem{http.StatusForbidden, "This needs the admin key",
		"Only the operator manages connections, profiles, policies and the quarantine. Sign out, and sign in with the admin key."}
	errCrossOrigin = &problem{http.StatusForbidden, "That form came from another site",
		"Nothing was changed. Open the page in the console, and send the form from there."}
	errFormTooLarge = &problem{http.StatusRequestEntityTooLarge, "The form is too large", "A form may hold 3 MiB. Go back, and shorten it."}
	errMalformed    = &problem{http.StatusBadRequest, "That request cannot be read", "Its address or its form is not correctly URL-encoded."}
	errInternal     = &problem{http.StatusInternalServerError, "Sallyport could not answer",
		"Something failed on the server, whose log has the cause. Try again in a moment."}
)

func invalid(text string) *problem {
	return &problem{http.StatusUnprocessableEntity, "That was not accepted", text}
}

// problemOf returns nil for an error that is not fit to show.
func problemOf(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	refused, ok := errors.AsType[*gateway.Error](err)
	switch {
	case errors.Is(err, store.ErrNotFound), ok && refused.Status == http.StatusNotFound:
		return errNotFound
	case ok:
		return &problem{refused.Status, "That was not accepted", refused.Message}
	}
	return nil
}

func (v *visit) fail(err error) {
	if errors.Is(err, errSignedOut) {
		v.redirect("/sign-in?" + url.Values{"next": {v.here()}}.Encode())
		return
	}
	p := problemOf(err)
	if p == nil {
		if p = errInternal; v.ctx.Err() == nil {
			zerolog.Ctx(v.ctx).Error().Err(err).Str("route", v.r.Pattern).Msg("a console page failed")
		}
	}
	v.refusal, v.doubts = nil, nil
	if write(v, p.Status, "problem", p.Title, p) != nil {
		http.Error(v.w, p.Text, p.Status)
	}
}

// again answers a form that was refused by showing its page with what was typed.
func (v *visit) again(err error, show func(*visit) error) error {
	if v.refusal = problemOf(err); v.refusal == nil || v.refusal == errNotFound {
		return err
	}
	return show(v)
}

// here returns the page to come back to: for a form, the one that it was on.
func (v *visit) here() string {
	if v.r.Method != http.MethodPost {
		return v.r.URL.RequestURI()
	}
	from, err := url.Parse(v.r.Referer())
	if err != nil {
		return "/"
	}
	return localPath(strings.TrimPrefix(from.RequestURI(), v.root))
}

// localPath returns path if no browser could take it for another site's, or else "/".
func localPath(path string) string {
	const maxLength = 2000 // it has to fit in a cookie
	odd := func(r rune) bool { return r == '\\' || unicode.IsControl(r) }
	if !strings.HasPrefix(path, "/") || strings.HasPrefix(path, "//") || strings.ContainsFunc(path, odd) || len(path) > maxLength {
		return "/"
	}
	return path
}

func (v *visit) redirect(path string) {
	http.Redirect(v.w, v.r, v.root+localPath(path), http.StatusSeeOther)
}

// done answers a form that was accepted.
func (v *visit) done(path string, n notice) error {
	v.redirect(path + "?done=" + string(n))
	return nil
}

// older returns the address of this list's next page, or "" if there is none.
func (v *visit) older(cursor string) string {
	if cursor == "" || cursor == "0" {
		return ""
	}
	query := v.form.without("before", "done")
	query.Set("before", cursor)
	return v.r.URL.EscapedPath() + "?" + query.Encode()
}

// pathNumber reads a positive number from the path.
func (v *visit) pathNumber(name string) (int64, error) {
	n, err := strconv.ParseInt(v.r.PathValue(name), 10, 64)
	if err != nil || n < 1 {
		return 0, errNotFound
	}
	return n, nil
}

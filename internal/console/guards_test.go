package console_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/gateway"
	"sallyport/internal/console"
	"sallyport/internal/secret"
	"sallyport/internal/store"
	"sallyport/internal/store/storetest"
)

// Who may use what is spelt out here, apart from the table of routes. A route
// that is in neither list must be the operator's.
var (
	forAnyone = []string{"GET /static/{name}", "GET /sign-in", "POST /sign-in", "GET /auth/github", "GET /auth/callback", "POST /sign-out"}
	forPeople = []string{
		"GET /{$}", "GET /runs", "GET /runs/{id}", "GET /runs/{id}/files/{name}", "GET /threads/{repository}/{number}", "GET /approvals",
		"GET /approvals/{company}/{id}", "POST /approvals/{company}/{id}", "GET /audit", "GET /audit/export.jsonl", "GET /audit/export.csv",
	}
)

var wildcard = regexp.MustCompile(`\{\w+\}`)

// filled makes a request of a pattern.
func (s *scene) filled(pattern string) string {
	return wildcard.ReplaceAllString(strings.NewReplacer("{$}", "", "{company}", s.company).Replace(pattern), "new")
}

func TestEveryRouteHasItsAudience(t *testing.T) {
	s := sqliteScene(t)
	s.review(s.Repo, s.Maintainer, "Keep the last row")
	nobody, maintainer := newVisitor(s.URL), s.person(s.Maintainer)
	form := url.Values{"do": {"save"}, "name": {"mine"}, "server": {"remote"}, "url": {s.URL}}
	for _, pattern := range patterns("") {
		if slices.Contains(forAnyone, pattern) {
			continue
		}
		route := s.filled(pattern)
		assert.Regexp(t, `^/sign-in\?next=`, nobody.send(route, form).Location(), route)
		if got := maintainer.send(route, form); slices.Contains(forPeople, pattern) {
			assert.Contains(t, []int{http.StatusOK, http.StatusNotFound}, got.Status, route)
		} else {
			assert.Equal(t, http.StatusForbidden, got.Status, route)
			assert.Contains(t, got.Body, "This needs the admin key", route)
		}
	}
	assert.Empty(t, must(s.Service.Gateway.Connections(s.ctx, s.company)))
}

func TestAFormFromAnotherSiteChangesNothing(t *testing.T) {
	s := sqliteScene(t)
	run := s.review(s.Repo, s.Maintainer, "Keep the last row")
	s.connect("")
	request, admin, approve := s.ask(run.Token, "Follow up"), s.admin(), url.Values{"do": {"approve"}}
	routes := []string{"POST " + request}
	for _, pattern := range patterns(http.MethodPost) {
		routes = append(routes, s.filled(pattern))
	}
	for _, header := range [][]string{{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"}, {"Origin", "https://elsewhere.example"}, {"Origin", "null"}} {
		for _, route := range routes {
			got := admin.send(route, approve, header...)
			assert.Equal(t, http.StatusForbidden, got.Status, route, header)
			assert.Contains(t, got.Body, "That form came from another site", route, header)
		}
	}
	// A link is followed with the cookie, so neither it nor a query may act.
	assert.Equal(t, http.StatusOK, admin.get(request+"?do=approve").Status)
	assert.Equal(t, http.StatusUnprocessableEntity, admin.post(request+"?do=approve").Status)
	require.Equal(t, gateway.Pending, s.request(request).Status)

	admin.send("POST "+request, approve, "Sec-Fetch-Site", "same-origin", "Origin", s.URL)
	assert.Equal(t, gateway.Executed, s.request(request).Status)
}

func TestEveryAnswerHasTheStrictPolicy(t *testing.T) {
	s := sqliteScene(t)
	run := s.review(s.Repo, s.Maintainer, "Keep the last row")
	for _, v := range []*visitor{newVisitor(s.URL), s.admin()} {
		for _, pattern := range patterns(http.MethodGet) {
			header := v.send(s.filled(pattern), nil).Header
			assert.Equal(t, "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
				header.Get("Content-Security-Policy"), pattern)
			assert.Equal(t, "nosniff", header.Get("X-Content-Type-Options"), pattern)
			assert.Equal(t, "no-store", header.Get("Cache-Control"), pattern)
		}
	}
	s.report(run, "<html><script>alert(1)</script>")
	report := s.admin().get("/runs/" + run.ID + "/files/report")
	assert.Equal(t, "text/plain; charset=utf-8", report.Header.Get("Content-Type"))
	assert.Contains(t, report.Body, "<script>")
}

// alone is a console with no GitHub and no listener.
type alone struct{ mux *http.ServeMux }

func newAlone(db *store.DB, publicURL string, key secret.Value) alone {
	mux := http.NewServeMux()
	console.New(console.Options{DB: db, AdminKey: key, PublicURL: publicURL}).Register(mux)
	return alone{mux}
}

func (a alone) request(route, form string, cookies ...*http.Cookie) *http.Request {
	method, path, _ := strings.Cut(route, " ")
	request := httptest.NewRequestWithContext(context.Background(), method, path, strings.NewReader(form))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	for _, c := range cookies {
		request.AddCookie(c)
	}
	return request
}

func (a alone) send(route, form string, cookies ...*http.Cookie) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	a.mux.ServeHTTP(recorder, a.request(route, form, cookies...))
	return recorder
}

func (a alone) signIn(key string) *http.Cookie {
	return must(http.ParseSetCookie(a.send("POST /sign-in", "key="+key).Header().Get("Set-Cookie")))
}

func TestTheCookieIsSecureAndLinksKeepThePublicPath(t *testing.T) {
	a := newAlone(storetest.Open(t), "https://sallyport.example/tools", "key")
	cookie := a.signIn("key")
	assert.Regexp(t, `^__Host-sallyport_session=[^;]{40,}; Path=/; Max-Age=28800; HttpOnly; Secure; SameSite=Lax$`, cookie.Raw)
	assert.Equal(t, "/tools/sign-in?next=%2Fruns", a.send("GET /runs", "").Header().Get("Location"))
	links := regexp.MustCompile(`(?:href|src|action)="(/[^"]*)"`).FindAllStringSubmatch(a.send("GET /audit", "", cookie).Body.String(), -1)
	require.NotEmpty(t, links)
	for _, link := range links {
		assert.Regexp(t, `^/tools/`, link[1])
	}
}

func TestASessionEnds(t *testing.T) {
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		a := newAlone(db, "http://localhost", "key")
		for name, end := range map[string]func(*http.Cookie) alone{
			"at sign-out":          func(c *http.Cookie) alone { a.send("POST /sign-out", "", c); return a },
			"at the next sign-in":  func(c *http.Cookie) alone { a.send("POST /sign-in", "key=key", c); return a },
			"when the key changes": func(*http.Cookie) alone { return newAlone(db, "http://localhost", "another") },
			"in time": func(*http.Cookie) alone {
				require.NoError(t, db.Exec(t.Context(), `UPDATE console_sessions SET expires_at = $1`, store.Now()))
				return a
			},
		} {
			cookie := a.signIn("key")
			require.Equal(t, http.StatusOK, a.send("GET /runs", "", cookie).Code)
			assert.Equal(t, http.StatusSeeOther, end(cookie).send("GET /runs", "", cookie).Code, name)
		}
	})
}

func TestWithoutAnAdminKeyNoKeySignsIn(t *testing.T) {
	a := newAlone(storetest.Open(t), "http://localhost", "")
	got := a.send("POST /sign-in", "key=")
	assert.Equal(t, http.StatusForbidden, got.Code)
	assert.Empty(t, got.Header().Get("Set-Cookie"))
	assert.Contains(t, got.Body.String(), "Nobody can sign in yet")
}

func TestSignInLeadsOnlyToTheConsole(t *testing.T) {
	a := newAlone(storetest.Open(t), "http://localhost", "key")
	for next, want := range map[string]string{
		"/runs?state=failed": "/runs?state=failed", "": "/", "https://elsewhere.example": "/", "//elsewhere.example": "/",
		`/\elsewhere.example`: "/", "/\t/elsewhere.example": "/", "javascript:alert(1)": "/",
	} {
		assert.Equal(t, want, a.send("POST /sign-in", "key=key&next="+url.QueryEscape(next)).Header().Get("Location"), next)
	}
}

func TestAFormThatCannotBeReadIsRefused(t *testing.T) {
	a := newAlone(storetest.Open(t), "http://localhost", "key")
	assert.Equal(t, http.StatusRequestEntityTooLarge, a.send("POST /sign-in", "key=key&next="+strings.Repeat("x", 4<<20)).Code)
	assert.Equal(t, http.StatusBadRequest, a.send("POST /sign-in", "key=%zz").Code)
}

func TestASignInWithGitHubIsTiedToItsBrowser(t *testing.T) {
	s := sqliteScene(t)
	own, other := newVisitor(s.URL), newVisitor(s.URL)
	back := own.authorize("maintainer", "/runs")
	assert.Contains(t, other.get(back).Body, "started in another browser")
	other.get("/auth/github")
	assert.Contains(t, other.get(back).Body, "started in another browser")
	assert.Contains(t, other.get(other.authorize("", "/")).Body, "cancelled on GitHub")
	assert.Equal(t, http.StatusSeeOther, other.get("/runs").Status)

	assert.Equal(t, "/runs", own.get(back).Location())
	assert.Equal(t, http.StatusOK, own.get("/runs").Status)
	assert.Equal(t, http.StatusForbidden, own.get(back).Status, "a return works once")

	token := s.Hub.Requests("GET /user")[0].Token
	var hash string
	stored := must(store.One(s.ctx, s.Service.DB, func(b *[]byte) []any { return []any{&hash, b} }, `SELECT hash, github_token FROM console_sessions`))
	assert.NotContains(t, string(stored), token)
	assert.NotEqual(t, hash, own.client.Jar.Cookies(must(url.Parse(s.URL)))[0].Value)

	s.Hub.RevokeToken(token)
	assert.Equal(t, "/sign-in?next=%2Fruns", own.get("/runs").Location())
}

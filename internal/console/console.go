// Package console is Sallyport's web console: pages rendered on the server,
// with no script.
//
// Every route is registered with who may use it. A handler that shows or
// changes something of a repository must first pass it through the visit's
// admit, or take its list from the visit's scope.
package console

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"sallyport/config"
	"sallyport/gateway"
	"sallyport/internal/gh"
	"sallyport/internal/secret"
	"sallyport/internal/store"
)

// callbackPath, after the public URL, is the gatekeeper App's callback URL.
const callbackPath = "/auth/callback"

// Options configure a Console.
type Options struct {
	DB      *store.DB
	Gateway *gateway.Gateway
	// AdminKey signs in the operator. If it is empty, nothing does.
	AdminKey           secret.Value
	GitHub             *config.GitHub // nil without GitHub
	Gatekeeper         *gh.App        // nil without GitHub
	PublicURL, Version string
}

// Console is safe for concurrent use, and several may share one database.
type Console struct {
	db                 *store.DB
	gateway            *gateway.Gateway
	adminKey           secret.Value
	github             *config.GitHub
	gatekeeper         *gh.App
	publicURL, version string

	root      string // the public URL's path, which a proxy strips
	secure    bool
	signIn    *gh.SignIn // nil if nobody can sign in with GitHub
	origins   *http.CrossOriginProtection
	pages     pages
	verifying sync.Mutex
}

// New returns a console.
func New(o Options) *Console {
	c := &Console{
		db: o.DB, gateway: o.Gateway, adminKey: o.AdminKey, github: o.GitHub, gatekeeper: o.Gatekeeper,
		publicURL: strings.TrimSuffix(o.PublicURL, "/"), version: o.Version, origins: http.NewCrossOriginProtection(),
	}
	if public, err := url.Parse(c.publicURL); err == nil {
		c.root, c.secure = public.EscapedPath(), public.Scheme == "https"
		// For a proxy that rewrites Host. A URL that is no origin adds nothing.
		_ = c.origins.AddTrustedOrigin(public.Scheme + "://" + public.Host)
	}
	if g := o.GitHub; g != nil && g.OAuthID != "" && o.Gatekeeper != nil {
		c.signIn = &gh.SignIn{WebURL: g.WebURL, CallbackURL: c.publicURL + callbackPath, ClientID: g.OAuthID, ClientSecret: g.OAuthSecret}
	}
	c.pages = c.parsePages()
	return c
}

// audience is who may use a route. The zero value is the narrowest.
type audience uint8

const (
	operator audience = iota
	signedIn
	anyone
)

type route struct {
	pattern  string
	audience audience
	handle   func(*visit) error
}

const companyAt = "/gateway/{company}"

var routes = []route{
	{"GET /static/{name}", anyone, serveStatic},
	{"GET /sign-in", anyone, showSignIn},
	{"POST /sign-in", anyone, signInWithKey},
	{"GET /auth/github", anyone, leaveForGitHub},
	{"GET " + callbackPath, anyone, returnFromGitHub},
	{"POST /sign-out", anyone, signOut},

	{"GET /{$}", signedIn, showOverview},
	{"GET /runs", signedIn, listRuns},
	{"GET /runs/{id}", signedIn, showRun},
	{"GET /runs/{id}/files/{name}", signedIn, serveRunFile},
	{"GET /threads/{repository}/{number}", signedIn, showThread},
	{"GET /approvals", signedIn, listApprovals},
	{"GET /approvals/{company}/{id}", signedIn, showApproval},
	{"POST /approvals/{company}/{id}", signedIn, answerApproval},
	{"GET /audit", signedIn, listAudit},
	{"GET /audit/export.jsonl", signedIn, exportJSONL},
	{"GET /audit/export.csv", signedIn, exportCSV},

	{"POST /audit/verify", operator, verifyNow},
	{"GET /quarantine", operator, listQuarantine},
	{"GET /tools/{connection}/{id}", operator, showTool},
	{"POST /tools/{connection}/{id}/release", operator, releaseTool},
	{"POST /tools/{connection}/{id}/risk", operator, reclassifyTool},
	{"GET /gateway", operator, listCompanies},
	{"POST /gateway", operator, createCompany},
	{"POST " + companyAt + "/example", operator, inCompany(installExample)},
	{"GET " + companyAt + "/connections", operator, inCompany(listConnections)},
	{"GET " + companyAt + "/connections/{id}", operator, inCompany(showConnection)},
	{"POST " + companyAt + "/connections/{id}", operator, inCompany(changeConnection)},
	{"GET " + companyAt + "/profiles", operator, inCompany(listProfiles)},
	{"GET " + companyAt + "/profiles/{id}", operator, inCompany(showProfile)},
	{"POST " + companyAt + "/profiles/{id}", operator, inCompany(changeProfile)},
	{"GET " + companyAt + "/policies", operator, inCompany(listPolicies)},
	{"GET " + companyAt + "/policies/{id}", operator, inCompany(showPolicy)},
	{"POST " + companyAt + "/policies/{id}", operator, inCompany(changePolicy)},
	{"GET " + companyAt + "/explain", operator, inCompany(showExplain)},
	{"POST " + companyAt + "/explain", operator, inCompany(explainCall)},
}

// Register adds the console's routes to mux.
func (c *Console) Register(mux *http.ServeMux) {
	for _, r := range routes {
		mux.HandleFunc(r.pattern, func(w http.ResponseWriter, request *http.Request) { c.serve(w, request, r) })
	}
}

// Prune deletes the sessions that have expired and, once a day, verifies the
// audit chain, which reads the whole log.
func (c *Console) Prune(ctx context.Context) error {
	return errors.Join(c.pruneSessions(ctx), c.verifyIfDue(ctx))
}

// Package api serves agents and bots: claims, digests, pushes and reports.
//
// It stores what an agent hands in and asks for a job. It cannot reach package
// status, so nothing that an agent sends here can post one.
package api

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/rs/zerolog"
	"golang.org/x/time/rate"

	"sallyport/config"
	"sallyport/internal/audit"
	"sallyport/internal/gh"
	"sallyport/internal/jobs"
	"sallyport/internal/runs"
	"sallyport/internal/runwire"
	"sallyport/internal/secret"
	"sallyport/internal/store"
)

// The decisions that this package records.
const (
	actionClaim   audit.Action = "run.claim"
	actionToken   audit.Action = "run.token"
	actionPush    audit.Action = "run.push"
	actionReport  audit.Action = "run.report"
	actionDigest  audit.Action = "digest.read"
	actionReadKey audit.Action = "read_key.changed"
)

const maxSmallBody = 64 << 10

// Options are the parts that the API works with.
type Options struct {
	DB         *store.DB
	Audit      *audit.Log
	Queue      *jobs.Queue
	Settings   config.GitHub
	PublicURL  string
	AdminKey   secret.Value
	Gatekeeper *gh.App
	Tokens     runs.Tokens
}

// API holds the routes, and joins runs to the gateway.
type API struct {
	Options
	actions *actionsVerifier
	// These bound what callers who have proved nothing can make us do.
	refusals, lookups *rate.Limiter
}

// New returns the API. It sends nothing.
func New(o Options) *API {
	return &API{
		Options: o, actions: &actionsVerifier{issuer: o.Settings.OIDCIssuer, audience: o.PublicURL},
		refusals: rate.NewLimiter(1, 200), lookups: rate.NewLimiter(0.2, 100),
	}
}

// Register adds the routes.
func (a *API) Register(mux *http.ServeMux) {
	for pattern, serve := range map[string]route{
		"GET /api/runs/{id}":                                   a.showRun,
		"GET /api/runs/{id}/digest":                            a.frozenDigest,
		"POST /api/runs/{id}/claim":                            a.claim,
		"POST /api/runs/{id}/token":                            a.renewToken,
		"POST /api/runs/{id}/report":                           a.report,
		"POST /api/runs/{id}/failure":                          a.failure,
		"/api/runs/{id}/git/":                                  a.push,
		"GET /api/repos/{owner}/{repo}/issues/{number}/digest": a.freshDigest,
		"GET /api/repos/{owner}/{repo}/read-keys":              a.listReadKeys,
		"POST /api/repos/{owner}/{repo}/read-keys":             a.createReadKey,
		"DELETE /api/repos/{owner}/{repo}/read-keys/{id}":      a.revokeReadKey,
	} {
		mux.Handle(pattern, serve)
	}
}

// route is a handler whose error becomes its answer.
type route func(http.ResponseWriter, *http.Request) error

func (serve route) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	err := serve(w, r)
	if err == nil {
		return
	}
	p, ok := errors.AsType[*problem](err)
	if !ok {
		p = unavailable(err, "Sallyport could not complete the request; send it again")
	}
	if p.cause != nil {
		zerolog.Ctx(r.Context()).Warn().Err(p.cause).Str("route", r.Pattern).Msg(p.message)
	}
	if p.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="Sallyport"`) // git sends its password only when asked
	}
	writeJSON(w, p.status, runwire.Problem{Error: p.message})
}

// problem is a refusal. Its message is for the caller, and its cause for the log.
type problem struct {
	status  int
	message string
	cause   error
}

func (p *problem) Error() string { return p.message }

func refuse(status int, format string, args ...any) *problem {
	return &problem{status: status, message: fmt.Sprintf(format, args...)}
}

// unavailable is "could not tell".
func unavailable(cause error, message string) *problem {
	return &problem{http.StatusServiceUnavailable, message, cause}
}

func writeJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // the caller has hung up
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		return nil, refuse(http.StatusRequestEntityTooLarge, "the body is over %d bytes", limit)
	} else if err != nil {
		return nil, refuse(http.StatusBadRequest, "the body could not be read")
	}
	return body, nil
}

func readJSON[T any](w http.ResponseWriter, r *http.Request) (value T, err error) {
	body, err := readBody(w, r, maxSmallBody)
	if err != nil {
		return value, err
	}
	if err := json.Unmarshal(body, &value); err != nil {
		return value, refuse(http.StatusBadRequest, "malformed JSON: %v", err)
	}
	return value, nil
}

// entry places an audit entry on a run.
func entry(run *runs.Run, action audit.Action, outcome audit.Outcome, reason string) audit.Entry {
	return run.Repository.Entry(run.Number, audit.Entry{RunID: run.ID, Action: action, Outcome: outcome, Actor: string(run.Role), Reason: reason})
}

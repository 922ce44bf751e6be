package interop

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	"github.com/stretchr/testify/require"

	"sallyport/gateway"
	"sallyport/gateway/policy"
	"sallyport/internal/audit"
	"sallyport/internal/secret"
	"sallyport/internal/store/storetest"
)

const operator = "operator"

// fixture is a real gateway on SQLite, with one company and one agent whose
// profile includes every tool.
type fixture struct {
	*gateway.Gateway
	tb             testing.TB
	url            string
	company, token string
}

func start(tb testing.TB) *fixture {
	ctx, db := tb.Context(), storetest.Open(tb)
	box, err := secret.NewBox(secret.NewToken(""))
	require.NoError(tb, err)
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	g, err := gateway.New(gateway.Options{
		DB: db, Audit: audit.NewLog(db), Box: box, PublicURL: server.URL, Version: "test",
		Logger: zerolog.New(zerolog.NewTestWriter(tb)).Level(zerolog.WarnLevel), Metrics: prometheus.NewRegistry(),
	})
	require.NoError(tb, err)
	g.Register(mux)
	stopped := make(chan struct{})
	go func() { defer close(stopped); g.Run(ctx) }()
	tb.Cleanup(func() { server.Close(); <-stopped })

	company, err := g.CreateCompany(ctx, operator, gateway.CompanyInput{Name: "interop"})
	require.NoError(tb, err)
	profile, err := g.CreateProfile(ctx, operator, company.ID, gateway.ProfileInput{Key: "everything", Name: "everything", DefaultAction: "allow"})
	require.NoError(tb, err)
	_, err = g.Bind(ctx, operator, company.ID, profile.ID, gateway.BindingInput{TargetType: "company"})
	require.NoError(tb, err)
	session, err := g.CreateSession(ctx, operator, gateway.SessionInput{CompanyID: company.ID, AgentID: "agent"})
	require.NoError(tb, err)
	return &fixture{g, tb, server.URL, company.ID, session.Token}
}

// connect adds a server and returns its catalog by the server's own names.
func (f *fixture) connect(name string, transport gateway.TransportConfig) map[string]gateway.CatalogEntry {
	connection, err := f.CreateConnection(f.tb.Context(), operator, f.company, gateway.ConnectionInput{Name: name, TransportConfig: &transport})
	require.NoError(f.tb, err)
	entries, err := f.Catalog(f.tb.Context(), connection.ID)
	require.NoError(f.tb, err)
	require.NotEmpty(f.tb, entries, "%+v", connection)
	catalog := map[string]gateway.CatalogEntry{}
	for _, entry := range entries {
		catalog[entry.ToolName] = entry
	}
	return catalog
}

func (f *fixture) release(entry gateway.CatalogEntry) {
	_, err := f.Release(f.tb.Context(), operator, entry.ConnectionID, entry.ID, gateway.ReleaseInput{})
	require.NoError(f.tb, err)
}

func (f *fixture) addPolicy(kind policy.Type, tool string) {
	_, err := f.CreatePolicy(f.tb.Context(), operator, f.company, gateway.PolicyInput{Type: kind, Selectors: policy.Selectors{policy.ToolName: {tool}}})
	require.NoError(f.tb, err)
}

// decisions returns the recorded outcomes of the calls of a tool, newest first.
func (f *fixture) decisions(entry gateway.CatalogEntry) []audit.Outcome {
	events, err := f.Events(f.tb.Context(), gateway.EventFilter{CompanyID: f.company, Tool: entry.Name, Action: gateway.ActionCall})
	require.NoError(f.tb, err)
	var outcomes []audit.Outcome
	for _, event := range events {
		outcomes = append(outcomes, event.Details.Outcome)
	}
	return outcomes
}

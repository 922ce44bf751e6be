package gateway_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/gateway"
	"sallyport/gateway/policy"
	"sallyport/internal/audit"
	"sallyport/internal/secret"
	"sallyport/internal/store"
	"sallyport/internal/store/storetest"
)

const (
	adminKey  = "the-admin-key"
	secretKey = "the-secret-key"
	operator  = "operator"
	patience  = 30 * time.Second
	poll      = 10 * time.Millisecond
	callPath  = "/api/tool-gateway/tools/call"
)

// fixture is a real gateway behind a real HTTP server, with one company and one
// agent whose profile includes every tool.
type fixture struct {
	*gateway.Gateway
	t            *testing.T
	db           *store.DB
	address, url string
	runs         *runs
	log          *syncBuffer

	company, profile, token string
}

type option func(*gateway.Options)

func start(t *testing.T, options ...option) *fixture {
	t.Parallel()
	return startOn(t, store.SQLite, options...)
}

// onEach runs test once for each database engine.
func onEach(t *testing.T, test func(*testing.T, *fixture), options ...option) {
	t.Parallel()
	for _, engine := range storetest.Engines {
		t.Run(string(engine), func(t *testing.T) { test(t, startOn(t, engine, options...)) })
	}
}

func startOn(t *testing.T, engine store.Engine, options ...option) *fixture {
	f := &fixture{t: t, address: storetest.Address(t, engine), runs: &runs{callers: map[secret.Value]gateway.Caller{}}, log: &syncBuffer{}}
	f.db = storetest.OpenAt(t, f.address)
	f.serve(options)
	t.Cleanup(func() {
		_, err := audit.Verify(context.Background(), f.db, audit.Head{})
		assert.NoError(t, err)
	})
	return f.newCompany()
}

func (f *fixture) serve(options []option) {
	mux := http.NewServeMux()
	server := httptest.NewUnstartedServer(mux)
	f.url = "http://" + server.Listener.Addr().String()
	o := gateway.Options{
		DB: f.db, Audit: audit.NewLog(f.db), Box: must(secret.NewBox(secretKey))(f.t), AdminKey: adminKey, PublicURL: f.url,
		Runs: f.runs, Logger: zerolog.New(io.MultiWriter(f.log, f.t.Output())), ApprovalWait: patience,
	}
	for _, change := range options {
		change(&o)
	}
	g := must(gateway.New(o))(f.t)
	g.Register(mux)
	server.Start()
	stopped := make(chan struct{})
	go func() { defer close(stopped); g.Run(f.t.Context()) }()
	f.t.Cleanup(func() { <-stopped; server.Close() })
	f.Gateway = g
}

// replica returns another gateway on the same database. SQLite has one process,
// so there the two share their handle on it.
func (f fixture) replica(options ...option) *fixture {
	if f.db.Engine() == store.Postgres {
		f.db = storetest.OpenAt(f.t, f.address)
	}
	f.serve(options)
	return &f
}

// newCompany returns the same gateway as another company sees it.
func (f fixture) newCompany() *fixture {
	ctx := f.t.Context()
	f.company = must(f.CreateCompany(ctx, operator, gateway.CompanyInput{Name: "acme"}))(f.t).ID
	f.profile = must(f.CreateProfile(ctx, operator, f.company, gateway.ProfileInput{Key: "everything", DefaultAction: policy.AllowByDefault}))(f.t).ID
	must(f.Bind(ctx, operator, f.company, f.profile, gateway.BindingInput{TargetType: policy.ToCompany}))(f.t)
	return f.as(gateway.SessionInput{AgentID: "agent"})
}

func (f fixture) as(in gateway.SessionInput) *fixture {
	in.CompanyID = f.company
	f.token = must(f.CreateSession(f.t.Context(), operator, in))(f.t).Token
	return &f
}

func (f fixture) asRun(c gateway.Caller) *fixture {
	c.CompanyID = f.company
	f.token = f.runs.begin(c)
	return &f
}

func must[T any](v T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		require.NoError(t, err)
		return v
	}
}

// reply is any route's answer, with the fields that many of them share.
type reply struct {
	code   int
	header http.Header
	body   string

	ID, Status, Message, ActionRequestID string
	ReasonCode                           gateway.ReasonCode
	Result                               json.RawMessage
}

func (f *fixture) send(method, path, token, body string, header ...string) reply {
	r, err := http.NewRequestWithContext(f.t.Context(), method, f.url+path, strings.NewReader(body))
	if !assert.NoError(f.t, err) {
		return reply{}
	}
	r.Header.Set("Content-Type", "application/json")
	r.Header.Set("Authorization", "Bearer "+token)
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	response, err := http.DefaultClient.Do(r)
	if !assert.NoError(f.t, err) {
		return reply{}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	assert.NoError(f.t, err)
	answer := reply{code: response.StatusCode, header: response.Header, body: string(text)}
	_ = json.Unmarshal(text, &answer) // not every answer has these fields
	return answer
}

// admin sends "METHOD path", in which C stands for the company's tool routes.
func (f *fixture) admin(route, body string) reply {
	method, path, _ := strings.Cut(route, " ")
	if rest, ok := strings.CutPrefix(path, "C/"); ok {
		path = "/api/companies/" + f.company + "/tools/" + rest
	}
	return f.send(method, path, adminKey, body)
}

// ok is admin for what must succeed.
func (f *fixture) ok(route, body string) reply {
	f.t.Helper()
	r := f.admin(route, body)
	require.Contains(f.t, []int{http.StatusOK, http.StatusCreated}, r.code, "%s: %s", route, r.body)
	return r
}

func (f *fixture) addPolicy(body string) string { return f.ok("POST C/policies", body).ID }

func (f *fixture) call(tool, arguments string, more ...string) reply {
	return f.send(http.MethodPost, callPath, f.token, fmt.Sprintf(`{%s}`, strings.Join(append(more, `"tool":"`+tool+`"`, `"parameters":`+arguments), ",")))
}

func (f *fixture) tools() string {
	return f.send(http.MethodGet, "/api/tool-gateway/tools", f.token, "").body
}

const modern = "2026-07-28"

var revisions = []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", modern}

// rpc sends one MCP request. Its params are the members of an object.
func (f *fixture) rpc(revision, method, tool, params string) reply {
	header := []string{"Accept", "application/json, text/event-stream", "Mcp-Protocol-Version", revision, "Mcp-Method", method}
	meta := ""
	if revision == modern {
		meta = `"io.modelcontextprotocol/protocolVersion":"` + modern + `","io.modelcontextprotocol/clientCapabilities":{}`
	}
	if tool != "" {
		header, params = append(header, "Mcp-Name", tool), `"name":"`+tool+`",`+params+","
	}
	return f.send(http.MethodPost, "/mcp", f.token, `{"jsonrpc":"2.0","id":1,"method":"`+method+`","params":{`+params+`"_meta":{`+meta+`}}}`, header...)
}

func (f *fixture) callMCP(tool, arguments string) reply {
	return f.rpc(modern, "tools/call", tool, `"arguments":`+arguments)
}

// ask makes a call that needs approval, and returns its request's id.
func (f *fixture) ask(tool, arguments string) string {
	f.t.Helper()
	r := f.call(tool, arguments)
	f.refused(r, http.StatusConflict, gateway.ApprovalRequired)
	return r.ActionRequestID
}

func (f *fixture) approve(id string) reply {
	return f.admin("POST /api/tool-gateway/action-requests/"+id+"/approve", `{"companyId":"`+f.company+`"}`)
}

func (f *fixture) request(id string) gateway.Request {
	return must(f.Request(f.t.Context(), f.company, id))(f.t)
}

func (f *fixture) refused(r reply, status int, code gateway.ReasonCode) {
	f.t.Helper()
	require.Equal(f.t, fmt.Sprint(status, " ", code), fmt.Sprint(r.code, " ", r.ReasonCode), r.body)
}

func (f *fixture) answered(r reply, status gateway.CallStatus) {
	f.t.Helper()
	require.Equal(f.t, string(status), r.Status, r.body)
}

// events returns the company's records about calls, oldest first, as "action outcome reason".
func (f *fixture) events() (lines []string) {
	for _, e := range must(f.Events(f.t.Context(), gateway.EventFilter{CompanyID: f.company, Limit: 1000}))(f.t) {
		lines = append([]string{fmt.Sprint(e.Action, " ", e.Details.Outcome, " ", e.Details.Code)}, lines...)
	}
	return lines
}

func (f *fixture) entry(name string) gateway.CatalogEntry {
	for _, e := range must(f.CompanyCatalog(f.t.Context(), f.company))(f.t) {
		if e.Name == name {
			return e
		}
	}
	return gateway.CatalogEntry{}
}

func (f *fixture) release(name string) {
	e := f.entry(name)
	f.ok("POST /api/tool-connections/"+e.ConnectionID+"/catalog/"+e.ID+"/release", "")
}

func (f *fixture) connect(name string, transport gateway.TransportConfig) gateway.Connection {
	return must(f.CreateConnection(f.t.Context(), operator, f.company, gateway.ConnectionInput{Name: name, TransportConfig: &transport}))(f.t)
}

func (f *fixture) refresh(connectionID string) gateway.Refresh {
	return must(f.RefreshCatalog(f.t.Context(), connectionID))(f.t)
}

// runs stands in for the runs that start from GitHub.
type runs struct {
	mu        sync.Mutex
	callers   map[secret.Value]gateway.Caller
	ended     map[string]bool
	announced []gateway.Request
	failure   error // of Announce
}

func (r *runs) begin(c gateway.Caller) string {
	r.mu.Lock()
	defer r.mu.Unlock()
	token := secret.NewToken("spr_")
	r.callers[token] = c
	return token.Reveal()
}

// end leaves Authenticate's answer as it was, like one given just before the end.
func (r *runs) end(id string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = map[string]bool{id: true}
}

func (r *runs) Authenticate(_ context.Context, token secret.Value) (gateway.Caller, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if c, ok := r.callers[token]; ok {
		return c, nil
	}
	return gateway.Caller{}, store.ErrNotFound
}

func (r *runs) Active(_ context.Context, _ store.Querier, id string) (bool, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.ended[id] {
		return false, store.ErrNotFound
	}
	return true, nil
}

func (r *runs) Announce(_ context.Context, tx *store.Tx, request gateway.Request) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	tx.OnCommit(func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.announced = append(r.announced, request)
	})
	return r.failure
}

func (r *runs) heard() []gateway.Request {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.announced
}

type syncBuffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (s *syncBuffer) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.b.Write(p)
}

func (s *syncBuffer) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.b.String()
}

// together runs n functions at once, and waits for them all.
func together(n int, do func(i int)) {
	var wg sync.WaitGroup
	begin := make(chan struct{})
	for i := range n {
		wg.Go(func() { <-begin; do(i) })
	}
	close(begin)
	wg.Wait()
}

package console_test

import (
	"net/http"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/gateway"
	"sallyport/gateway/policy"
	"sallyport/internal/audit"
)

func TestAnInvalidFormKeepsWhatWasTyped(t *testing.T) {
	s := sqliteScene(t)
	s.hold(s.Repo)
	admin, at := s.admin(), "/gateway/"+s.company
	long := strings.Repeat("long ", 1000) + "end"
	before := must(audit.ReadHead(s.ctx, s.Service.DB))
	for _, c := range []struct {
		path, do, cause string
		typed           []string
	}{
		{"/gateway", "", "name", []string{"name", long}},
		{at + "/connections/new", "save", "Timeout must be a whole number", []string{"name", "My <wiki>", "timeout", "soon", "server", "remote", "url", s.serverURL, "headers", "A: 1\nB: 2"}},
		{at + "/connections/new", "save", "Headers: entry 2", []string{"name", "My wiki", "server", "remote", "url", s.serverURL, "headers", "A: 1\nforgot the colon"}},
		{at + "/connections/" + s.connection.ID, "save", "Command is required", []string{"name", "Renamed", "server", "local", "args", "--one\n--two", "env", "A=1"}},
		{at + "/profiles/new", "save", "Name is required", []string{"description", `For "everyone"`}},
		{at + "/profiles/" + s.profile.ID, "save", "name", []string{"name", long, "description", "Changed"}},
		{at + "/profiles/" + s.profile.ID, "add", "selectorValue", []string{"selector", "tool_name", "effect", "exclude", "pattern", long}},
		{at + "/profiles/" + s.profile.ID, "bind", "targetId", []string{"targetType", "project", "targetId", long}},
		{at + "/policies/new", "save", "Conditions", []string{"name", "Mine", "type", "block", "toolName", "drop_*\nerase_*", "conditions", `{"fieldEquals": `}},
		{at + "/policies/" + s.policy.ID, "save", "The window", []string{"name", "Renamed", "type", "rate_limit", "limit", "77", "window", "a while", "issueId", "rarely used"}},
		{at + "/explain", "", "JSON", []string{"tool", "create_ticket", "agent", "somebody", "arguments", `{"title": `}},
	} {
		got := admin.post(c.path, append(c.typed, "do", c.do)...)
		assert.Equal(t, 4, got.Status/100, c.path)
		assert.Regexp(t, `role="alert">[^<]*`+c.cause, got.Body, c.path)
		for i := 0; i < len(c.typed); i += 2 {
			switch name, value := c.typed[i], c.typed[i+1]; name {
			case "server", "type":
				assert.Contains(t, got.Body, `value="`+value+`" checked`, c.path)
			case "effect", "targetType":
				assert.Contains(t, got.Body, `selected>`+value, c.path)
			default:
				assert.True(t, strings.Contains(got.Text(), `value="`+value+`"`) || strings.Contains(got.Text(), value+"</textarea>"), "%s lost %s", c.path, name)
			}
		}
	}
	got := admin.get("/audit?actor=somebody&from=2030-02-01&to=2030-01-01")
	assert.Contains(t, got.Body, "From must not be later than To.")
	assert.Contains(t, got.Body, `value="somebody"`)
	assert.Equal(t, before, must(audit.ReadHead(s.ctx, s.Service.DB)), "nothing was changed")
}

func TestTheOperatorConfiguresTheGateway(t *testing.T) {
	eachEngine(t, func(t *testing.T, s *scene) {
		s.hold(s.Repo) // for its MCP server
		admin := s.admin()
		send := func(to string, fields ...string) (next string) {
			t.Helper()
			got := admin.post(to, fields...)
			require.Equal(t, http.StatusSeeOther, got.Status, got.Body)
			next, _, _ = strings.Cut(got.Location(), "?")
			return next
		}
		at := path.Dir(send("/gateway", "name", "Staging"))
		token := must(s.Service.Gateway.CreateSession(s.ctx, "admin", gateway.SessionInput{CompanyID: path.Base(at), AgentID: "nightly"})).Token
		runs := func(want bool) {
			t.Helper()
			explained := admin.post(at+"/explain", "tool", "search_tickets", "agent", "nightly", "caller", "token", "arguments", `{"title": "payroll"}`)
			assert.Equal(t, want, strings.Contains(explained.Body, `>allow</span></header>`))
			assert.Equal(t, want, s.call(token, "search_tickets", "payroll") == nil)
		}

		connection := send(at+"/connections/new", "do", "save", "name", "tracker", "enabled", "true", "server", "remote", "url", s.serverURL, "headers", "X-Key: open-sesame")
		assert.Contains(t, admin.get(connection).Body, "X-Key")
		assert.NotContains(t, admin.get(connection).Body+admin.get("/audit/export.jsonl").Body, "open-sesame")
		profile := send(at+"/profiles/new", "do", "save", "name", "Readers", "default", "deny", "enabled", "true")
		send(profile, "do", "add", "selector", "risk_level:read", "effect", "include")
		runs(false)
		send(profile, "do", "bind", "targetType", "agent", "targetId", "nightly")
		runs(true)

		send(at+"/policies/new", "do", "save", "name", "No payroll", "type", "block", "enabled", "true", "toolName", "search_*", "conditions", `{"fieldEquals": {"title": "payroll"}}`)
		runs(false)
		assert.NoError(t, s.call(token, "search_tickets", "parser"))
		send(at+"/policies/"+must(s.Service.Gateway.Policies(s.ctx, path.Base(at)))[0].ID, "do", "delete")
		runs(true)

		send(connection, "do", "save", "name", "tracker", "server", "keep")
		runs(false)
		send(connection, "do", "save", "name", "tracker", "server", "keep", "enabled", "true")
		send(connection, "do", "refresh")
		runs(true)
		send(profile, "do", "unbind", "targetType", "agent", "targetId", "nightly")
		runs(false)
		send(profile, "do", "delete")
		send(connection, "do", "delete")
		assert.Contains(t, admin.get(at+"/connections").Body, "No server is connected")
		assert.Contains(t, admin.get(send(at+"/example")).Body, "quarantined")
	})
}

func TestAReleaseIsOfTheDefinitionThatWasShown(t *testing.T) {
	s := sqliteScene(t)
	s.hold(s.Repo)
	admin, page := s.admin(), s.drift("Finds tickets, closed ones too.")
	shown := s.tool("search_tickets").DefinitionHash
	s.drift("Finds tickets.\u200b And more.")
	for _, hash := range []string{shown, ""} {
		got := admin.post(page+"/release", "hash", hash)
		assert.Contains(t, got.Body, "Finds tickets.‹U&#43;200B› And more.", "the page comes back with what is listed now")
		assert.Equal(t, policy.Quarantined, s.tool("search_tickets").Status)
	}
}

func TestATrustedCallRepeatsUntilItIsRevoked(t *testing.T) {
	s := sqliteScene(t)
	h := s.hold(s.Repo)
	s.person(s.Maintainer).post(h.request, "do", "trust")
	next := s.review(s.Repo, s.Maintainer, "Another")
	require.NoError(t, s.call(next.Token, "create_ticket", "A ticket for acme/widgets"))
	s.ask(next.Token, "Other arguments")

	rule := must(s.Service.Gateway.TrustRules(s.ctx, s.company))[0]
	assert.NotZero(t, rule.Config.TrustRule.ExpiresAt)
	s.admin().post("/gateway/"+s.company+"/policies/"+rule.ID, "do", "revoke")
	s.ask(s.review(s.Repo, s.Maintainer, "A third").Token, "A ticket for acme/widgets")
	assert.EqualValues(t, 2, s.calls.Load())
}

func TestNoButtonApprovesArgumentsThatAreNotShown(t *testing.T) {
	s := sqliteScene(t)
	h, admin := s.hold(s.Repo), s.admin()
	admin.post(h.request, "do", "deny")
	assert.Equal(t, http.StatusConflict, admin.post(h.request, "do", "approve").Status)

	request := s.ask(h.run.Token, strings.Repeat("word ", 2000)+"the end")
	assert.NotContains(t, admin.get("/approvals").Body, `value="approve"`)
	assert.Regexp(t, `(?s)the end.*value="approve"`, admin.get(request).Body)
}

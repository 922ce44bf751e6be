package gateway_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"sallyport/gateway"
	"sallyport/internal/audit"
)

func TestBadInputNamesItsCauseAndChangesNothing(t *testing.T) {
	onEach(t, func(t *testing.T, f *fixture) {
		s := f.notes()
		before := must(audit.ReadHead(t.Context(), f.db))(t)
		events := "GET /api/tool-gateway/audit?companyId=" + f.company
		for _, c := range []struct{ route, body, want string }{
			{"POST C/policies", `{"policyType":"allow","selector":{"risk_levl":"read"}}`, `"risk_levl": want one of actorType, agentId`},
			{"POST C/policies", `{"policyType":"allow","selecter":{"risk_level":"read"}}`, "selecter is not a known field: want name, description, policyType"},
			{"POST C/policies", `{"policyType":"allow","selectors":{"toolName":[]}}`, "has no value"},
			{"POST C/policies", `{"policyType":"allow","selectors":{"toolName":null}}`, "toolName"},
			{"POST C/policies", `{"policyType":"allow","selectors":{"toolName":7}}`, "selectors.toolName must be a string or a list"},
			{"POST C/policies", `{"policyType":"allow","selectors":{},"selector":{"toolName":"a"}}`, "not both"},
			{"POST C/policies", `{"policyType":"block","policyType":"allow"}`, "policyType is a duplicate key"},
			{"POST C/policies", `{"policyType":"block","selectors":{"connectionId":"typo"}}`, `there is no connection "typo"`},
			{"POST C/policies", `{"policyType":"allow","conditions":{"arguments":{"fieldEqual":{"a":1}}}}`, "want fieldEquals"},
			{"POST C/policies", `{"policyType":"allow","conditions":{"arguments":{"fieldMatches":{"a":"("}}}}`, "missing closing )"},
			{"POST C/policies", `{"policyType":"allow","conditions":{"arguments":{"fieldMatches":{"a":null}}}}`, "would match everything"},
			{"POST C/policies", `{"policyType":"deny"}`, "want one of allow, block"},
			{"POST C/policies", `{"policyType":"allow","priority":"1"}`, "priority must be a whole number"},
			{"POST C/policies", `{"policyType":"rate_limit","config":{"limit":5}}`, "config.windowSeconds is 0"},
			{"POST C/policies", `{"policyType":"allow","config":{"expirySeconds":5}}`, "only a require_approval policy"},
			{"POST C/policies", `{"policyType":"allow"} {}`, "not JSON"},
			{"POST C/policies", `[]`, "the body must be an object"},
			{"POST C/profiles", `{"name":"a","entries":[{"selectorType":"risk_level","selectorValue":"reed"}]}`, "want one of read, write"},
			{"POST C/profiles", `{"name":"a","entries":[{"selectorType":"tool_name"}]}`, "takes one value"},
			{"POST C/profiles", `{"name":"a\u0000"}`, "name must be one line"},
			{"POST C/profiles/" + f.profile + "/bind", `{"targetType":"team","targetId":"a"}`, "want one of issue, routine"},
			{"POST C/profiles/" + f.profile + "/bind", `{"targetType":"project","targetId":""}`, "targetId is required"},
			{"POST C/connections", `{"name":"a","transportConfig":{"url":"notes/mcp"}}`, "must be an http:// or https:// URL"},
			{"POST C/connections", `{"name":"a","transportConfig":{"url":"` + s.url + `","header":{"A":"hunter2"}}}`, "want url, headers"},
			{"POST C/connections", `{"name":"a","transportConfig":{"url":"` + s.url + `","headers":{"A":"hunter2\r\nB: c"}}}`, "single lines"},
			{"PATCH /api/tool-connections/" + s.connection, `{"config":{"quarantineNewEntries":false}}`, "cannot be false"},
			{"POST /api/tool-gateway/sessions", `{"companyId":"` + f.company + `"}`, "agentId is required"},
			{"POST /api/tool-gateway/action-requests/x/approve", `{}`, "companyId is required"},
			{"GET /api/tool-gateway/audit", "", "companyId is required"},
			{events + "&outcom=denied", "", "want one of companyId, runId"},
			{events + "&limit=many", "", "limit"},
			{events + "&since=yesterday", "", "since must be a time"},
		} {
			r := f.admin(c.route, c.body)
			f.refused(r, http.StatusUnprocessableEntity, gateway.InvalidInput)
			assert.Contains(t, r.Message, c.want)
			assert.NotContains(t, r.body, "hunter2")
		}
		f.refused(f.admin("POST C/policies", `{"name":"`+strings.Repeat("x", 2<<20)+`"}`), http.StatusRequestEntityTooLarge, gateway.InvalidInput)
		assert.Contains(t, f.send(http.MethodPost, "/api/companies", adminKey, `{}`, "Content-Type", "application/x-www-form-urlencoded").Message, "Content-Type must be")
		assert.Contains(t, f.send(http.MethodPost, callPath, f.token, `{"tool":"get_note","arguments":{}}`).Message, "want tool, parameters")
		for _, route := range []string{"GET /api/tool-connections/%00%ff", "GET /api/companies/%00%ff/tools/policies", "GET C/action-requests/%00%ff"} {
			assert.Equal(t, http.StatusNotFound, f.admin(route, "").code, route)
		}
		assert.Equal(t, before, must(audit.ReadHead(t.Context(), f.db))(t))
	})
}

func TestABodyMayBeSavedByAnyEditor(t *testing.T) {
	f := start(t)
	r := f.send(http.MethodPost, "/api/companies", adminKey, "\uFEFF{\r\n\t\"name\": \"acme\"\r\n}\r\n", "Content-Type", "application/json; charset=UTF-8")
	assert.Equal(t, http.StatusCreated, r.code, r.body)
}

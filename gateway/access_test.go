package gateway_test

import (
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/gateway"
	"sallyport/gateway/policy"
)

type openAPI struct {
	Paths      map[string]map[string]struct{ Security []map[string][]string }
	Components struct {
		Schemas map[string]struct{ Properties map[string]json.RawMessage }
	}
}

func (f *fixture) openAPI() (document openAPI) {
	require.NoError(f.t, json.Unmarshal([]byte(f.send(http.MethodGet, "/api/openapi.json", "", "").body), &document))
	return document
}

var pathParameter = regexp.MustCompile(`\{\w+\}`)

func TestOnlyTheAdminKeyOpensAnAdminRoute(t *testing.T) {
	f := start(t)
	keyless := f.replica(func(o *gateway.Options) { o.AdminKey = "" })
	run := f.asRun(gateway.Caller{AgentID: "reviewer", RunID: "run"}).token
	routes := 0
	for pattern, operations := range f.openAPI().Paths {
		for method := range operations {
			method, path := strings.ToUpper(method), pathParameter.ReplaceAllString(pattern, f.company)
			if strings.HasPrefix(path, "/api/tool-gateway/tools") {
				for _, token := range []string{"", adminKey, f.token + "x", run + "x"} {
					f.refused(f.send(method, path, token, "{}"), http.StatusUnauthorized, gateway.SessionInvalid)
				}
				continue
			}
			routes++
			for _, token := range []string{"", f.token, run, adminKey + "x", adminKey[1:]} {
				f.refused(f.send(method, path, token, "{}", "X-Paperclip-Tool-Gateway-Token", f.token), http.StatusUnauthorized, gateway.AdminKeyRequired)
			}
			for _, token := range []string{"", adminKey} {
				f.refused(keyless.send(method, path, token, "{}"), http.StatusUnauthorized, gateway.AdminKeyRequired)
			}
			assert.Contains(t, []int{200, 404, 422}, f.send(method, path, adminKey, "{}").code, pattern)
		}
	}
	assert.Greater(t, routes, 40)
	assert.Equal(t, http.StatusUnauthorized, f.send(http.MethodPost, "/mcp", adminKey, "{}").code)
}

func TestTheOpenAPIDocumentDescribesTheBodies(t *testing.T) {
	schemas := start(t).openAPI().Components.Schemas
	for name, fields := range map[string][]string{
		"ErrorBody": {"error", "reasonCode", "message", "actionRequestId"}, "ToolCall": {"tool", "parameters"},
		"Request": {"id", "agentId", "resolvedByUserId"}, "PolicyInput": {"selector", "selectors"}, "TrustRuleConfig": {"approvalThreshold"},
	} {
		for _, field := range fields {
			assert.Contains(t, schemas[name].Properties, field, name)
		}
	}
	assert.Contains(t, string(schemas["NewSession"].Properties["expiresAt"]), `"type":"string"`)
}

func TestACompanySeesNothingOfAnothers(t *testing.T) {
	onEach(t, func(t *testing.T, f *fixture) {
		s, id := f.notes(), f.ask("create_note", note)
		rule := f.trust(f.approved(`{}`), "")
		other := f.newCompany()

		assert.JSONEq(t, `[]`, other.tools())
		other.refused(other.call("notes__get_note", note), http.StatusNotFound, policy.ToolNotFound)
		theirs := other.notes()
		other.refused(other.call("create_note", note, `"approvedActionRequestId":"`+id+`"`), http.StatusNotFound, gateway.RequestNotFound)
		assert.NotEqual(t, id, other.ask("create_note", note))
		other.answered(other.call("get_note", note), gateway.Completed)

		for route, body := range map[string]string{
			"POST /api/tool-gateway/action-requests/" + id + "/approve?companyId=" + other.company: "",
			"POST /api/tool-gateway/action-requests/" + id + "/decline?companyId=" + other.company: "",
			"GET C/action-requests/" + id:                  "",
			"POST C/action-requests/" + id + "/trust-rule": "",
			"POST C/trust-rules/" + rule + "/revoke":       "",
			"DELETE C/policies/" + rule:                    "",
			"POST C/profiles/" + f.profile + "/bind":       `{"targetType":"agent","targetId":"agent"}`,
			"POST /api/tool-gateway/sessions/" + must(f.Sessions(t.Context(), f.company))(t)[0].SessionID + "/revoke": `{"companyId":"` + other.company + `"}`,
		} {
			assert.Equal(t, http.StatusNotFound, other.admin(route, body).code, route)
		}
		other.refused(other.admin("POST C/policies", `{"policyType":"allow","selectors":{"connectionId":"`+s.connection+`"}}`), http.StatusUnprocessableEntity, gateway.InvalidInput)
		for _, list := range []string{"C/connections", "C/profiles", "C/policies", "C/trust-rules", "C/sessions", "C/action-requests?status=all", "/api/tool-gateway/audit?companyId=" + other.company} {
			assert.NotContains(t, other.ok("GET "+list, "").body, f.company, list)
		}
		assert.Equal(t, []int{1, 1}, []int{len(s.calls()), len(theirs.calls())})
		assert.Equal(t, gateway.Pending, f.request(id).Status)
	})
}

func TestASessionExpires(t *testing.T) {
	f := start(t)
	s, brief := f.notes(), f.as(gateway.SessionInput{AgentID: "agent", TTLMs: 1})
	time.Sleep(time.Millisecond)
	f.refused(brief.call("get_note", note), http.StatusUnauthorized, gateway.SessionExpired)
	assert.Equal(t, http.StatusUnauthorized, brief.callMCP("get_note", note).code)
	assert.Empty(t, s.calls())
}

func TestTheNarrowestBindingWins(t *testing.T) {
	f := start(t)
	f.notes()
	inProject := f.as(gateway.SessionInput{AgentID: "agent", ProjectID: "p"})
	reads := f.ok("POST C/profiles", `{"name":"Reads","entries":[{"selectorType":"risk_level","riskLevel":"read"}]}`).ID
	const target = `{"targetType":"project","targetId":"p"}`
	f.ok("POST C/profiles/"+reads+"/bind", target)

	f.refused(inProject.call("create_note", note), http.StatusForbidden, policy.DenyDefault)
	f.ask("create_note", note)
	assert.JSONEq(t, `{"profileIds":["`+reads+`"],"allowedToolNames":["notes__get_note"]}`, f.ok("GET C/profiles/effective/agents/agent?projectId=p", "").body)
	f.refused(f.admin("DELETE /api/tool-profiles/"+reads, ""), http.StatusConflict, gateway.Conflict)
	f.ok("POST C/profiles/"+reads+"/unbind", target)
	f.ok("DELETE /api/tool-profiles/"+reads, "")
	inProject.ask("create_note", note)
}

func TestADisabledApplicationClosesItsTools(t *testing.T) {
	f := start(t)
	s, app := f.notes(), f.ok("POST C/applications", `{"name":"Notes"}`).ID
	f.ok("PATCH /api/tool-connections/"+s.connection, `{"applicationId":"`+app+`"}`)
	f.answered(f.call("get_note", note), gateway.Completed)
	f.ok("PATCH /api/tool-applications/"+app, `{"status":"disabled"}`)
	f.refused(f.call("get_note", note), http.StatusForbidden, policy.DenyApplication)
}

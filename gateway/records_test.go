package gateway_test

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/gateway"
	"sallyport/internal/store"
)

func hashOf(canonical string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(canonical))) }

func TestACallIsOnRecordBeforeItsServerSeesIt(t *testing.T) {
	onEach(t, func(t *testing.T, f *fixture) {
		s := f.notes()
		look := func(ctx context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			action, err := store.One(ctx, f.db, store.Value[string], `SELECT action FROM audit_log WHERE outcome = 'allowed' AND details LIKE $1 ORDER BY seq DESC LIMIT 1`,
				"%"+hashOf(string(r.Params.Arguments))+"%")
			return text("saw " + action), err
		}
		s.add("get_note", look)
		s.add("create_note", look)
		f.approve(f.ask("create_note", `{}`))
		assert.Contains(t, f.call("create_note", `{}`).body, "saw tool.execution")
		f.addPolicy(`{"policyType":"allow"}`)
		together(40, func(i int) {
			tool, arguments := []string{"get_note", "create_note"}[i%2], fmt.Sprintf(`{"n":%d}`, 2*i)
			assert.Contains(t, f.call(tool, arguments).body, "saw tool.call")
			assert.Contains(t, f.callMCP(tool, fmt.Sprintf(`{"n":%d}`, 2*i+1)).body, "saw tool.call")
		})
	})
}

func TestNothingIsSentWhileTheLogCannotBeWritten(t *testing.T) {
	onEach(t, func(t *testing.T, f *fixture) {
		s, id := f.notes(), f.ask("create_note", note)
		require.NoError(t, f.db.Exec(t.Context(), `ALTER TABLE audit_log RENAME TO away`))
		f.refused(f.call("get_note", note), http.StatusServiceUnavailable, gateway.Unavailable)
		assert.Contains(t, f.callMCP("get_note", note).body, `"code":-32603`)
		f.refused(f.approve(id), http.StatusServiceUnavailable, gateway.Unavailable)
		assert.Empty(t, s.calls())

		require.NoError(t, f.db.Exec(t.Context(), `ALTER TABLE away RENAME TO audit_log`))
		assert.Equal(t, "executed", f.approve(id).Status, "the request was not lost")
	})
}

func TestARecordExplainsItsDecisionAndHoldsNoArgument(t *testing.T) {
	onEach(t, func(t *testing.T, f *fixture) {
		s := f.notes()
		ask := f.addPolicy(`{"policyType":"require_approval","priority":1}`)
		limit := f.addPolicy(`{"policyType":"rate_limit","config":{"limit":9,"windowSeconds":60}}`)
		token := "ghp_" + strings.Repeat("a", 36)
		arguments := `{"auth":{"password":{"new":"hunter2hunter2"}},"body":"plain words, ` + token + `","max_tokens":5}`
		id := f.ask("create_note", arguments)
		assert.JSONEq(t, `{"auth":{"password":{"new":"[redacted]"}},"body":"plain words, [redacted]","max_tokens":5}`, string(f.request(id).Arguments))
		f.approve(id)
		assert.Equal(t, []string{"create_note " + arguments}, s.calls())

		events := must(f.Events(t.Context(), gateway.EventFilter{CompanyID: f.company}))(t)
		require.Len(t, events, 4)
		for _, e := range events {
			assert.Equal(t, []string{ask, limit}, e.Details.PolicyIDs)
			assert.Equal(t, hashOf(arguments), e.Details.ArgumentsHash)
			assert.Equal(t, gateway.RedactionPlan{Count: 2, Fields: []string{"auth.password.new", "body"}}, e.Details.Redaction)
			assert.Equal(t, id, e.Details.ActionRequestID)
		}
		assert.Equal(t, []string{"admin", "agent:agent"}, []string{events[2].Actor, events[3].Actor})
		for _, value := range []string{"hunter2", "plain words", token, "call 1"} {
			assert.NotContains(t, f.stored(), value)
		}
	})
}

func TestRecordsAreFilteredAndPaged(t *testing.T) {
	onEach(t, func(t *testing.T, f *fixture) {
		f.notes()
		for range 3 {
			f.call("get_note", note)
		}
		other := f.as(gateway.SessionInput{AgentID: "other", RunID: "run"})
		other.call("nothing\\u0000", note)
		other.callMCP("delete_note", note)
		f.approve(other.ask("create_note", note))
		list := func(query string) (events []gateway.Event) {
			require.NoError(t, json.Unmarshal([]byte(f.ok("GET /api/tool-gateway/audit?companyId="+f.company+query, "").body), &events))
			return events
		}
		for query, want := range map[string]int{
			"": 8, "&agent=agent": 3, "&runId=run": 5, "&tool=notes__get_note": 3, "&outcome=denied": 1,
			"&action=tool.approval": 1, "&since=2999-01-01T00:00:00Z": 0, "&agent=other&outcome=pending": 1,
		} {
			assert.Len(t, list(query), want, query)
		}
		first := list("&limit=5")
		assert.Equal(t, list(""), append(first, list("&limit=5&cursor="+first[4].ID)...))
	})
}

func TestThePolicyTestExplainsAndRunsNothing(t *testing.T) {
	f := start(t)
	s := f.notes()
	allow := f.addPolicy(`{"policyType":"allow","priority":1}`)
	block := f.addPolicy(`{"policyType":"block","conditions":{"arguments":{"fieldEquals":{"title":"a"}}}}`)
	var got struct{ Decision gateway.Explanation }
	r := f.ok("POST C/policy/test", `{"actor":{"actorType":"agent","agentId":"agent"},"request":{"toolName":"create_note","arguments":{"title":"a"}}}`)
	require.NoError(t, json.Unmarshal([]byte(r.body), &got))
	assert.Equal(t, gateway.Explanation{
		Decision: "deny", Code: "deny_policy_block", Explanation: "A policy blocks this call.", Tool: "notes__create_note", Risk: "write",
		DecidingID: block, PolicyIDs: []string{allow, block}, ProfileIDs: []string{f.profile}, ArgumentsHash: hashOf(`{"title":"a"}`),
		Redaction: gateway.RedactionPlan{Fields: []string{}},
	}, got.Decision)
	assert.Empty(t, append(s.calls(), f.events()...))
}

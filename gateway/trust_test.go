package gateway_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/gateway"
	"sallyport/gateway/policy"
)

// approved has a new session of the agent make a call, and collect its answer.
func (f *fixture) approved(arguments string) string {
	session := f.as(gateway.SessionInput{AgentID: "agent"})
	id := session.ask("create_note", arguments)
	f.approve(id)
	f.answered(session.call("create_note", arguments), gateway.Replayed)
	return id
}

func (f *fixture) trust(id, body string) string {
	return f.ok("POST C/action-requests/"+id+"/trust-rule", body).ID
}

func (f *fixture) trustStates() (states []policy.TrustState) {
	for _, rule := range must(f.TrustRules(f.t.Context(), f.company))(f.t) {
		states = append(states, rule.State)
	}
	return states
}

func TestATrustRuleCoversOneCallFromItsThreshold(t *testing.T) {
	onEach(t, func(t *testing.T, f *fixture) {
		s := f.notes()
		f.addPolicy(`{"policyType":"require_approval","priority":5}`)
		first := f.approved(note)
		f.trust(first, `{"approvalThreshold":2}`)
		f.approve(first)
		f.approved(`{"title":"another"}`)
		require.Equal(t, []policy.TrustState{policy.TrustWaiting}, f.trustStates())

		f.approved(note)
		require.Equal(t, []policy.TrustState{policy.TrustActive}, f.trustStates())
		f.answered(f.call("create_note", note), gateway.Completed)
		assert.Contains(t, f.events(), "tool.call allowed allow_trust_rule")

		f.ask("create_note", `{"title":"b","tags":[1,2]}`)
		f.ask("get_note", note)
		for _, other := range []gateway.SessionInput{{AgentID: "other"}, {AgentID: "agent", ProjectID: "p"}, {AgentID: "agent", RoutineID: "r"}} {
			f.as(other).ask("create_note", note)
		}
		assert.Len(t, s.calls(), 4)
	})
}

func TestATrustRuleEnds(t *testing.T) {
	t.Parallel()
	for state, end := range map[policy.TrustState]func(f *fixture, s *server, request, rule string){
		policy.TrustRevoked: func(f *fixture, _ *server, _, rule string) { f.ok("POST C/trust-rules/"+rule+"/revoke", "") },
		policy.TrustToolChanged: func(f *fixture, s *server, request, _ string) {
			for _, description := range []string{"Other.", ""} {
				s.alter("create_note", description)
				f.refresh(s.connection)
				f.release("notes__create_note")
			}
			f.refused(f.admin("POST C/action-requests/"+request+"/trust-rule", ""), http.StatusConflict, gateway.TargetChanged)
		},
		policy.TrustExpired: func(f *fixture, _ *server, request, _ string) {
			expiry := time.Now().Add(2 * time.Second)
			f.trust(request, `{"approvalThreshold":1,"expiresAt":"`+expiry.Format(time.RFC3339Nano)+`"}`)
			time.Sleep(time.Until(expiry))
		},
	} {
		t.Run(string(state), func(t *testing.T) {
			f := start(t)
			s, request := f.notes(), f.approved(note)
			rule := f.trust(request, `{"approvalThreshold":1}`)
			f.trust(request, `{"approvalThreshold":1}`)
			f.answered(f.call("create_note", note), gateway.Completed)
			end(f, s, request, rule)
			f.ask("create_note", note)
			assert.Equal(t, []policy.TrustState{state}, f.trustStates())
		})
	}
}

func TestATrustRuleSkipsNoLimitAndNoBlock(t *testing.T) {
	f := start(t)
	f.notes()
	f.trust(f.approved(note), `{"approvalThreshold":1,"priority":0}`)
	f.addPolicy(`{"policyType":"rate_limit","priority":10000,"config":{"limit":1,"windowSeconds":3600}}`)
	f.answered(f.call("create_note", note), gateway.Completed)
	f.refused(f.call("create_note", note), http.StatusTooManyRequests, policy.DenyRateLimit)
	f.addPolicy(`{"policyType":"block","priority":10000}`)
	f.refused(f.call("create_note", note), http.StatusForbidden, policy.DenyBlock)
}

func TestOnlyAnApprovalMakesATrustRule(t *testing.T) {
	f := start(t)
	s, id := f.notes(), f.ask("create_note", note)
	f.refused(f.admin("POST C/action-requests/"+id+"/trust-rule", ""), http.StatusConflict, gateway.ActionNotApproved)
	f.refused(f.admin("POST C/policies", `{"policyType":"trust_rule"}`), http.StatusUnprocessableEntity, gateway.InvalidInput)

	f.ok("POST /api/tool-gateway/action-requests/"+id+"/approve?companyId="+f.company, `{"rememberAction":true}`)
	f.answered(f.call("create_note", note), gateway.Replayed)
	assert.Len(t, s.calls(), 1, "collecting the answer does not run the call again")
	f.answered(f.call("create_note", note), gateway.Completed)
}

package gateway_test

import (
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/gateway"
	"sallyport/gateway/policy"
)

func TestARateLimitHoldsAcrossReplicas(t *testing.T) {
	onEach(t, func(t *testing.T, f *fixture) {
		s, replicas := f.notes(), []*fixture{f, f.replica(), f.replica()}
		f.addPolicy(`{"policyType":"rate_limit","config":{"limit":10,"windowSeconds":3600}}`)
		var limited atomic.Int32
		together(60, func(i int) {
			if r := replicas[i%3].call("get_note", note); r.code == http.StatusTooManyRequests {
				limited.Add(1)
				wait, _ := strconv.Atoi(r.header.Get("Retry-After"))
				assert.InDelta(t, 3600, wait, 300)
			}
		})
		assert.Len(t, s.calls(), 10)
		assert.EqualValues(t, 50, limited.Load())
		require.NoError(t, f.Maintain(t.Context()))
		assert.Contains(t, f.callMCP("get_note", note).body, "rate_limited")
		assert.Contains(t, f.ok("POST C/policy/test", `{"actor":{"agentId":"agent"},"request":{"toolName":"get_note"}}`).body, `"decision":"rate_limited"`)
		f.answered(f.as(gateway.SessionInput{AgentID: "other"}).call("get_note", note), gateway.Completed)

		require.NoError(t, f.db.Exec(t.Context(), `UPDATE gateway_rate_hits SET expires_at = 1 WHERE n <= 3`))
		together(10, func(i int) { replicas[i%3].call("get_note", note) })
		assert.Len(t, s.calls(), 10+1+3, "the window slides: each call that ages out frees one place")
	})
}

func TestAChangeBindsEveryReplicaAtOnce(t *testing.T) {
	onEach(t, func(t *testing.T, f *fixture) {
		s := f.notes()
		rule := f.trust(f.approved(note), `{"approvalThreshold":1}`)
		replicas := []*fixture{f.replica(), f.replica()}
		expect := func(tool string, code gateway.ReasonCode) {
			t.Helper()
			for _, r := range replicas {
				require.Equal(t, code, r.call(tool, note).ReasonCode)
			}
		}
		expect("create_note", "")
		f.ok("POST C/trust-rules/"+rule+"/revoke", "")
		expect("create_note", gateway.ApprovalRequired)

		block := f.addPolicy(`{"policyType":"block"}`)
		expect("get_note", policy.DenyBlock)
		f.ok("PATCH C/policies/"+block, `{"enabled":false}`)
		expect("get_note", "")

		s.alter("get_note", "Other.")
		f.refresh(s.connection)
		expect("get_note", policy.DenyQuarantined)
		f.release("notes__get_note")
		expect("get_note", "")

		for _, session := range must(f.Sessions(t.Context(), f.company))(t) {
			must(f.RevokeSession(t.Context(), operator, session.SessionID))(t)
		}
		assert.Contains(t, replicas[0].tools(), gateway.SessionRevoked)
		expect("get_note", gateway.SessionRevoked)
	})
}

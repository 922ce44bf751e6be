package gateway_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/gateway"
	"sallyport/gateway/policy"
	"sallyport/internal/audit"
	"sallyport/internal/secret"
	"sallyport/internal/store"
)

const note = `{"title":"a","tags":[1,2]}`

func TestAWriteRunsOnceWhenApprovedWithTheApprovedArguments(t *testing.T) {
	onEach(t, func(t *testing.T, f *fixture) {
		s := f.notes()
		id := f.ask("create_note", note)
		assert.Equal(t, id, f.ask("notes__create_note", `{ "tags": [1, 2], "title": "\u0061" }`), "another spelling is the same call")
		assert.Empty(t, s.calls())

		assert.Equal(t, "executed", f.approve(id).Status)
		assert.Equal(t, "executed", f.approve(id).Status)
		for _, again := range []reply{f.call("create_note", note), f.call("create_note", note, `"approvedActionRequestId":"`+id+`"`)} {
			f.answered(again, gateway.Replayed)
			assert.Contains(t, string(again.Result), "call 1")
		}
		assert.Equal(t, []string{
			"tool.call pending requires_approval_default", "tool.call pending requires_approval_default",
			"tool.approval allowed action_approved", "tool.execution allowed action_approved", "tool.result noted tool_completed",
			"tool.call noted action_replayed", "tool.call noted action_replayed",
		}, f.events())

		named, other := `"approvedActionRequestId":"`+id+`"`, f.as(gateway.SessionInput{AgentID: "agent"})
		f.refused(f.call("create_note", `{"title":"b"}`, named), http.StatusConflict, gateway.ArgumentsMismatch)
		f.refused(f.call("get_note", note, named), http.StatusConflict, gateway.ToolMismatch)
		f.refused(other.call("create_note", note, named), http.StatusForbidden, gateway.ScopeMismatch)
		assert.NotEqual(t, id, other.ask("create_note", note))
		assert.NotEqual(t, f.ask("create_note", `{"n":9007199254740993}`), f.ask("create_note", `{"n":9007199254740992}`))
		assert.Equal(t, []string{"create_note " + note}, s.calls())
	})
}

func TestFiftyApprovalsAndRetriesMakeOneCall(t *testing.T) {
	onEach(t, func(t *testing.T, f *fixture) {
		s := f.notes()
		for round, replicas := range [][]*fixture{{f}, {f, f.replica(), f.replica()}} {
			arguments, ids := fmt.Sprintf(`{"round":%d}`, round), make([]string, 50)
			together(50, func(i int) { ids[i] = replicas[i%len(replicas)].call("create_note", arguments).ActionRequestID })
			for _, id := range ids {
				require.Equal(t, ids[0], id, "fifty askings are one question")
			}
			together(160, func(i int) {
				switch r := replicas[i%len(replicas)]; {
				case i < 50:
					assert.Equal(t, "executed", r.approve(ids[0]).Status)
				case i < 100:
					assert.Contains(t, r.callMCP("create_note", arguments).body, fmt.Sprint("call ", round+1))
				case i < 150:
					assert.Equal(t, ids[0], r.call("create_note", arguments).ActionRequestID)
				default:
					assert.NoError(t, r.Maintain(t.Context()))
				}
			})
			assert.Len(t, s.calls(), round+1)
		}
	})
}

func TestApprovalAndRefusalRaceToOneAnswer(t *testing.T) {
	onEach(t, func(t *testing.T, f *fixture) {
		s, other, executed := f.notes(), f.replica(), 0
		for round := range 10 {
			id := f.ask("create_note", fmt.Sprintf(`{"round":%d}`, round))
			var approving, denying error
			together(2, func(i int) {
				if i == round%2 {
					_, approving = f.Approve(t.Context(), f.company, id, "ann")
				} else {
					_, denying = other.Deny(t.Context(), f.company, id, "bob", "")
				}
			})
			require.NotEqual(t, approving == nil, denying == nil)
			if approving == nil {
				executed++
			}
			require.Len(t, s.calls(), executed)
		}
	})
}

func TestAnExpiredRequestIsNeverSent(t *testing.T) {
	onEach(t, func(t *testing.T, f *fixture) {
		s := f.notes()
		f.addPolicy(`{"policyType":"require_approval","config":{"expirySeconds":1}}`)
		approved, swept := f.ask("create_note", note), f.ask("get_note", note)
		time.Sleep(time.Until(f.request(swept).ExpiresAt))

		f.refused(f.approve(approved), http.StatusConflict, gateway.ActionExpired)
		require.NoError(t, f.Maintain(t.Context()))
		assert.Equal(t, gateway.Expired, f.request(swept).Status)
		f.refused(f.call("create_note", note), http.StatusConflict, gateway.ActionExpired)
		assert.NotEqual(t, approved, f.ask("create_note", note), "once told, the agent may ask again")
		assert.Empty(t, s.calls())
	})
}

func TestADeclinedCallStaysDeclined(t *testing.T) {
	f := start(t)
	s, id := f.notes(), f.ask("create_note", note)
	for range 2 {
		assert.Equal(t, "rejected", f.ok("POST /api/tool-gateway/action-requests/"+id+"/decline?companyId="+f.company, `{"reason":"not today"}`).Status)
		r := f.call("create_note", note)
		f.refused(r, http.StatusConflict, gateway.ActionDeclined)
		assert.Contains(t, r.Message, "not today")
	}
	f.refused(f.approve(id), http.StatusConflict, gateway.ActionDeclined)
	assert.Empty(t, s.calls())
}

func TestARepeatGetsTheStoredFailure(t *testing.T) {
	onEach(t, func(t *testing.T, f *fixture) {
		s := f.notes()
		for _, c := range []struct {
			run    mcp.ToolHandler
			status string
			code   gateway.ReasonCode
		}{
			{func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return &mcp.CallToolResult{IsError: true, Content: text("full").Content}, nil
			}, "failed", gateway.ToolError},
			{func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return nil, errors.New("full")
			}, "failed", gateway.ToolError},
			{func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return text(strings.Repeat("x", 17<<20)), nil
			}, "unknown", gateway.ToolFailed},
		} {
			s.add("create_note", c.run)
			before := len(s.calls())
			arguments := fmt.Sprintf(`{"n":%d}`, before)
			id := f.ask("create_note", arguments)
			assert.Equal(t, c.status, f.approve(id).Status)
			for range 2 {
				r := f.call("create_note", arguments)
				f.refused(r, http.StatusBadGateway, c.code)
				assert.Equal(t, id, r.ActionRequestID)
			}
			assert.Len(t, s.calls(), before+1)
		}
		assert.JSONEq(t, `{"actionRequests":[]}`, f.ok("GET C/action-requests", "").body)
	})
}

func TestApprovalChecksEverythingAgain(t *testing.T) {
	t.Parallel()
	for code, change := range map[gateway.ReasonCode]func(*fixture, *server){
		policy.DenyBlock:   func(f *fixture, _ *server) { f.addPolicy(`{"policyType":"block"}`) },
		policy.DenyDefault: func(f *fixture, _ *server) { f.ok("PATCH /api/tool-profiles/"+f.profile, `{"status":"disabled"}`) },
		policy.DenyConnection: func(f *fixture, s *server) {
			f.ok("PATCH /api/tool-connections/"+s.connection, `{"enabled":false}`)
		},
		gateway.TargetChanged: func(f *fixture, s *server) {
			s.alter("create_note", "Now it does more.")
			f.refresh(s.connection)
			f.release("notes__create_note")
		},
		gateway.SessionRevoked: func(f *fixture, _ *server) {
			f.ok("POST /api/tool-gateway/sessions/"+must(f.Sessions(f.t.Context(), f.company))(f.t)[0].SessionID+"/revoke", "")
		},
		gateway.ArgumentsMismatch: func(f *fixture, _ *server) {
			require.NoError(f.t, f.db.Exec(f.t.Context(), `UPDATE gateway_requests SET arguments = $1`, []byte("\x00{}")))
		},
	} {
		t.Run(string(code), func(t *testing.T) {
			f := start(t)
			s, id := f.notes(), f.ask("create_note", note)
			change(f, s)
			f.refused(f.approve(id), http.StatusConflict, code)
			assert.Equal(t, gateway.Cancelled, f.request(id).Status)
			assert.Empty(t, s.calls())
		})
	}
}

func TestAnApprovalDoesNotFollowAConnectionElsewhere(t *testing.T) {
	f := start(t)
	s, elsewhere := f.notes(), newServer(quiet()).listen(t, true)
	for _, c := range []struct{ transport, status string }{
		{`{"url":"` + s.url + `"}`, "executed"},
		{`{"url":"` + elsewhere.url + `","headers":{"Authorization":"Bearer first-account"}}`, "cancelled"},
		{`{"url":"` + elsewhere.url + `","headers":{"Authorization":"Bearer other-account"}}`, "cancelled"},
	} {
		id := f.as(gateway.SessionInput{AgentID: "agent"}).ask("create_note", note)
		f.ok("PATCH /api/tool-connections/"+s.connection, `{"transportConfig":`+c.transport+`}`)
		f.approve(id)
		assert.EqualValues(t, c.status, f.request(id).Status)
	}
	assert.Empty(t, elsewhere.calls())
}

func TestACallThatBecomesAllowedEndsItsRequest(t *testing.T) {
	f := start(t)
	s, id := f.notes(), f.ask("create_note", note)
	f.addPolicy(`{"policyType":"allow"}`)
	f.answered(f.call("create_note", note), gateway.Completed)
	f.refused(f.approve(id), http.StatusConflict, gateway.ActionSuperseded)
	assert.Len(t, s.calls(), 1)
}

func TestAnMCPCallWaitsAWhileAndThenSaysHowToGoOn(t *testing.T) {
	f := start(t, func(o *gateway.Options) { o.ApprovalWait = time.Millisecond })
	f.notes()
	r, id := f.callMCP("create_note", note), f.ask("create_note", note)
	assert.Contains(t, r.body, `"isError":true`)
	assert.Contains(t, r.body, "Repeat the same call, with the same arguments, to get the answer to request "+id)
	f.approve(id)
	assert.Contains(t, f.callMCP("create_note", note).body, "call 1")
}

func TestAnIdempotencyKeyMakesRepeatsOneCall(t *testing.T) {
	onEach(t, func(t *testing.T, f *fixture) {
		s, replicas := f.notes(), []*fixture{f, f.replica()}
		f.addPolicy(`{"policyType":"allow"}`)
		together(20, func(i int) {
			assert.Contains(t, string(replicas[i%2].call("create_note", note, `"idempotencyKey":"k"`).Result), "call 1")
		})
		f.refused(f.call("create_note", `{}`, `"idempotencyKey":"k"`), http.StatusConflict, gateway.ArgumentsMismatch)
		f.answered(f.call("create_note", note), gateway.Completed)
		f.answered(f.call("create_note", note), gateway.Completed)
		assert.Len(t, s.calls(), 3, "without a key, an allowed write is a new call each time")
		assert.JSONEq(t, `{"actionRequests":[]}`, f.ok("GET C/action-requests?status=all", "").body)
	})
}

func TestOneAgentCannotAskWithoutEnd(t *testing.T) {
	f := start(t)
	f.notes()
	for i := range 100 {
		f.ask("create_note", fmt.Sprintf(`{"n":%d}`, i))
	}
	f.refused(f.call("create_note", note), http.StatusTooManyRequests, gateway.TooManyRequests)
	f.as(gateway.SessionInput{AgentID: "other"}).ask("create_note", note)

	first := must(f.Requests(t.Context(), gateway.RequestFilter{CompanyID: f.company}))(t)
	require.Len(t, first, 100)
	rest := must(f.Requests(t.Context(), gateway.RequestFilter{CompanyID: f.company, Cursor: first[99].ID}))(t)
	require.Len(t, rest, 1)
	assert.JSONEq(t, `{"n":0}`, string(rest[0].Arguments))
}

func approveAsChild(address, companyID, id string) error {
	ctx := context.Background()
	db, err := store.Open(ctx, address)
	if err != nil {
		return err
	}
	box, err := secret.NewBox(secretKey)
	if err != nil {
		return err
	}
	g, err := gateway.New(gateway.Options{DB: db, Audit: audit.NewLog(db), Box: box})
	if err == nil {
		_, err = g.Approve(ctx, companyID, id, operator)
	}
	return err
}

func TestACrashDuringACallLeavesItUnknownForGood(t *testing.T) {
	onEach(t, func(t *testing.T, f *fixture) {
		s := f.notes()
		s.hold(t, "create_note")
		id := f.ask("create_note", note)
		child := exec.CommandContext(t.Context(), must(os.Executable())(t), "approve", f.address, f.company, id)
		child.Stderr = t.Output()
		require.NoError(t, child.Start())
		require.Eventually(t, func() bool { return len(s.calls()) == 1 }, patience, poll)
		if f.db.Engine() == store.Postgres {
			require.NoError(t, f.Maintain(t.Context()))
		}
		require.Equal(t, gateway.Executing, f.request(id).Status, "a living replica is left alone")

		require.NoError(t, child.Process.Kill())
		require.Error(t, child.Wait())
		require.Eventually(t, func() bool { return f.Maintain(t.Context()) == nil && f.request(id).Status == gateway.Unknown }, patience, poll)

		assert.Equal(t, "unknown", f.approve(id).Status)
		f.refused(f.call("create_note", note), http.StatusBadGateway, gateway.OutcomeUnknown)
		f.addPolicy(`{"policyType":"allow"}`)
		f.refused(f.call("create_note", note), http.StatusBadGateway, gateway.OutcomeUnknown)
		assert.Contains(t, f.events(), "tool.result unknown outcome_unknown")
		assert.Len(t, s.calls(), 1)
	})
}

func TestACallApprovedAsAGatewayStopsIsRunByTheNext(t *testing.T) {
	onEach(t, func(t *testing.T, f *fixture) {
		s, id := f.notes(), f.ask("create_note", note)
		stopping := must(gateway.New(gateway.Options{DB: f.db, Audit: audit.NewLog(f.db), Box: must(secret.NewBox(secretKey))(t)}))(t)
		ctx, stop := context.WithCancel(t.Context())
		stop()
		stopping.Run(ctx)
		require.Equal(t, gateway.Approved, must(stopping.Approve(t.Context(), f.company, id, operator))(t).Status)
		require.Empty(t, s.calls())

		require.Eventually(t, func() bool { return f.Maintain(t.Context()) == nil && f.request(id).Status == gateway.Executed }, patience, poll)
		assert.Len(t, s.calls(), 1)
	})
}

func TestPruneSparesWhatARepeatNeeds(t *testing.T) {
	onEach(t, func(t *testing.T, f *fixture) {
		f.notes()
		old, recent, pending := f.ask("create_note", `{"n":1}`), f.ask("create_note", note), f.ask("create_note", `{"n":2}`)
		f.approve(old)
		f.approve(recent)
		require.NoError(t, f.db.Exec(t.Context(), `UPDATE gateway_requests SET expires_at = 1 WHERE id IN ($1, $2)`, old, pending))
		require.NoError(t, f.Prune(t.Context(), time.Now().Add(48*time.Hour)))

		f.refused(f.admin("GET C/action-requests/"+old, ""), http.StatusNotFound, gateway.RequestNotFound)
		assert.Equal(t, gateway.Pending, f.request(pending).Status)
		f.answered(f.call("create_note", note), gateway.Replayed)
	})
}

func TestACallAfterAnotherWriteIsAskedAboutAgain(t *testing.T) {
	onEach(t, func(t *testing.T, f *fixture) {
		s := f.notes()
		const a, b, c = `{"text":"a"}`, `{"text":"b"}`, `{"text":"c"}`
		first, beside := f.ask("create_note", a), f.ask("create_note", b)
		f.approve(first)
		f.answered(f.call("create_note", a), gateway.Replayed)
		f.approve(beside)
		later := f.ask("create_note", c)
		f.answered(f.call("create_note", a), gateway.Replayed) // nothing that was asked since has run

		f.approve(later)
		f.answered(f.call("create_note", b), gateway.Replayed) // its answer had not been fetched
		f.answered(f.call("create_note", a, `"approvedActionRequestId":"`+first+`"`), gateway.Replayed)
		assert.NotEqual(t, first, f.ask("create_note", a))
		assert.Len(t, s.calls(), 3)
	})
}

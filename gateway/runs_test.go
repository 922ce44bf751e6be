package gateway_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/gateway"
	"sallyport/gateway/policy"
)

var implementer = gateway.Caller{ProjectID: "7", AgentID: "implementer", IssueID: "7#1", RunID: "run", RepositoryID: 7}

func TestARunsRequestIsAnnouncedWhenMadeAndWhenOver(t *testing.T) {
	onEach(t, func(t *testing.T, f *fixture) {
		f.notes()
		f.ask("create_note", note)
		run, waiting := f.asRun(implementer), make(chan reply)
		go func() { waiting <- run.callMCP("create_note", `{"password":"hunter2"}`) }()
		require.Eventually(t, func() bool { return len(f.runs.heard()) == 1 }, patience, poll)
		asked := f.runs.heard()[0]
		assert.JSONEq(t, `{"password":"[redacted]"}`, string(asked.Arguments))

		must(f.replica().Approve(t.Context(), f.company, asked.ID, "maintainer"))(t)
		assert.Contains(t, (<-waiting).body, "call 1")
		require.Len(t, f.runs.heard(), 2)
		assert.Equal(t, gateway.Executed, f.runs.heard()[1].Status)
		assert.Equal(t, "maintainer", f.runs.heard()[1].ResolvedBy)

		for want, ids := range [][]int64{{}, {7, 8}} {
			assert.Len(t, must(f.Requests(t.Context(), gateway.RequestFilter{RepositoryIDs: ids}))(t), want)
		}
		labelled := f.as(gateway.SessionInput{ProjectID: "7", AgentID: "implementer", IssueID: "7#1", RunID: "run"})
		labelled.ask("create_note", `{"password":"hunter2"}`)
	})
}

func TestARequestThatCannotBeAnnouncedIsNotMade(t *testing.T) {
	f := start(t)
	f.notes()
	f.runs.failure = errors.New("no thread")
	run := f.asRun(implementer)
	together(20, func(i int) {
		assert.Equal(t, []int{http.StatusOK, http.StatusServiceUnavailable}[i%2], run.call([]string{"get_note", "create_note"}[i%2], note).code)
	})
	assert.Empty(t, must(f.Requests(t.Context(), gateway.RequestFilter{}))(t))
}

func TestARunsTokenAndRequestsEndWithIt(t *testing.T) {
	f := start(t)
	s, run := f.notes(), f.asRun(implementer)
	approved, swept := run.ask("create_note", note), run.ask("create_note", `{}`)
	f.runs.end("run")

	f.refused(run.call("get_note", note), http.StatusUnauthorized, gateway.RunInactive)
	assert.Equal(t, http.StatusUnauthorized, run.callMCP("get_note", note).code)
	assert.Contains(t, run.tools(), gateway.RunInactive)
	f.refused(f.approve(approved), http.StatusConflict, gateway.RunInactive)
	require.NoError(t, f.Maintain(t.Context()))
	assert.Equal(t, gateway.Cancelled, f.request(swept).Status)
	assert.Empty(t, s.calls())
}

func TestAReadOnlyRunCannotEvenAsk(t *testing.T) {
	f := start(t)
	f.notes()
	f.addPolicy(`{"policyType":"allow"}`)
	run := f.asRun(gateway.Caller{AgentID: "reviewer", RunID: "run", ReadOnly: true})
	f.answered(run.call("get_note", note), gateway.Completed)
	f.refused(run.call("create_note", note), http.StatusForbidden, policy.DenyReadOnly)
}

func TestOnlyRunsHaveTheBuiltInTools(t *testing.T) {
	f := start(t, func(o *gateway.Options) {
		o.Builtins = []gateway.Builtin{{Name: "get_digest", InputSchema: json.RawMessage(anyObject),
			Call: func(_ context.Context, c gateway.Caller, arguments json.RawMessage) (string, error) {
				if string(arguments) != "{}" {
					return "", errors.New("no such thread")
				}
				return "digest of " + c.IssueID, nil
			}}}
	})
	f.refused(f.as(gateway.SessionInput{AgentID: "implementer", RunID: "run"}).call("get_digest", `{}`), http.StatusNotFound, policy.ToolNotFound)

	unconfigured := *f
	unconfigured.company = "an installation with nothing stored"
	for _, run := range []*fixture{f.asRun(implementer), unconfigured.asRun(implementer)} {
		assert.Contains(t, run.tools(), `"name":"get_digest"`)
		assert.Contains(t, run.callMCP("get_digest", `{}`).body, "digest of 7#1")
		assert.Contains(t, run.callMCP("get_digest", note).body, `"no such thread"}],"isError":true`)
	}
	f.addPolicy(`{"policyType":"block","selectors":{"toolName":"get_digest"}}`)
	f.refused(f.asRun(implementer).call("get_digest", `{}`), http.StatusForbidden, policy.DenyBlock)
}

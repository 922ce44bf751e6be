package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/require"

	"sallyport/internal/ghsim"
	"sallyport/internal/stage"
	"sallyport/internal/stage/stagetest"
)

// connectNotes gives the installation's runs a released write tool.
func (s *scene) connectNotes() *stagetest.Notes {
	s.t.Helper()
	notes := stagetest.NewNotes(s.t, 0)
	notes.Connect(s.t, s.Stage, s.Installation)
	return notes
}

func (s *scene) call(run *stage.Run, tool, arguments string) stage.Answer {
	return stagetest.Call(s.ctx, s.Stage, run, tool, arguments)
}

// request makes a call that has to wait, and returns its request's id.
func (s *scene) request(run *stage.Run, text string) string {
	s.t.Helper()
	answer := s.call(run, "create_note", fmt.Sprintf(`{"text": %q}`, text))
	require.Equal(s.t, http.StatusConflict, answer.Status, answer.Body)
	var waiting struct{ ActionRequestID string }
	require.NoError(s.t, json.Unmarshal([]byte(answer.Body), &waiting))
	return waiting.ActionRequestID
}

func TestAWriterApprovesACallOnItsThread(t *testing.T) {
	s := play(t, stage.Options{})
	pr, run := s.reviewing()
	notes := s.connectNotes()
	const secretText = "ghp_abcdefghijklmnopqrstuvwxyz0123456789"
	const text = "```\n@maintainer " + secretText
	id := s.request(run, text)
	approve := "/sallyport approve " + id
	require.NotContains(t, s.told(pr.Issue, approve), secretText)
	require.Contains(t, s.told(pr.Issue, approve), "1 value(s) look like secrets and are not shown")

	elsewhere := s.pull()
	elsewhere.Comment(s.Maintainer, approve)
	s.told(elsewhere.Issue, "made on this thread")
	sibling := s.Repo.Owner.NewRepo(ghsim.RepoConfig{Name: "gadgets"})
	sibling.Grant(s.Stranger, ghsim.Write)
	sameNumber := sibling.OpenIssue(s.Stranger, ghsim.IssueConfig{Number: pr.Number})
	sameNumber.Comment(s.Stranger, approve)
	s.told(sameNumber, "made on this thread")
	for _, who := range []*ghsim.Account{s.Stranger, s.Agent.Bot, s.Hub.Bot("github-actions[bot]")} {
		pr.Comment(who, approve)
	}
	s.settle()
	require.Empty(t, notes.Calls())

	pr.Comment(s.Maintainer, approve)
	pr.Comment(s.Maintainer, approve)
	s.told(pr.Issue, "is **executed**")
	s.settle()
	require.Equal(t, map[string]int{text: 1}, notes.Calls())

	denied := s.request(run, "second")
	pr.Comment(s.Maintainer, "/sallyport deny "+denied+" not now")
	s.told(pr.Issue, "is **rejected**")
	require.Contains(t, s.call(run, "create_note", `{"text": "second"}`).Body, "not now")

	orphan := s.request(run, "third")
	s.report(run, cleanReport)
	pr.Comment(s.Maintainer, "/sallyport approve "+orphan)
	s.told(pr.Issue, "did not act")
	require.Equal(t, http.StatusUnauthorized, s.call(run, "sallyport_read_failed_checks", `{}`).Status)
	require.Equal(t, map[string]int{text: 1}, notes.Calls())
}

func TestAVouchedRunGetsOnlyReadTools(t *testing.T) {
	s := play(t, vouching)
	pr := s.outsidersPull()
	s.connectNotes()
	pr.Comment(s.Maintainer, "/sallyport vouch "+pr.Head())
	run := s.next()
	require.Equal(t, http.StatusForbidden, s.call(run, "create_note", `{"text": "x"}`).Status)
	require.NoError(t, s.call(run, "sallyport_read_failed_checks", `{}`).Err())
}

type bearing string

func (token bearing) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(token))
	return stage.Client.Transport.RoundTrip(r)
}

func TestBuiltInTools(t *testing.T) {
	s := play(t, stage.Options{})
	pr, run := s.reviewing()
	report := s.Repo.OpenIssue(s.Stranger, ghsim.IssueConfig{Title: "OUTSIDER-TITLE", Body: "OUTSIDER-BODY"})
	report.Comment(s.Stranger, "OUTSIDER-COMMENT")
	report.Comment(s.Maintainer, "Confirmed.")
	s.Repo.Check(pr.Head(), failing)
	s.Repo.Check(pr.Push(s.Maintainer, nil), ghsim.CheckRun{Name: "later", Conclusion: "failure"})

	session, err := mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(s.ctx,
		&mcp.StreamableClientTransport{Endpoint: run.MCPURL, HTTPClient: &http.Client{Transport: bearing(run.Token)}}, nil)
	require.NoError(t, err)
	defer func() { _ = session.Close() }()
	call := func(tool, arguments string) string {
		result, err := session.CallTool(s.ctx, &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(arguments)})
		require.NoError(t, err)
		return result.Content[0].(*mcp.TextContent).Text
	}
	require.Contains(t, call("sallyport_read_thread", `{"number": 1}`), "It dropped a row.")
	theirs := call("sallyport_read_thread", `{"number": 2}`)
	require.Contains(t, theirs, "Confirmed.")
	require.NotContains(t, theirs, "OUTSIDER")
	require.Contains(t, call("sallyport_read_thread", `{"number": 99}`), "no such issue")
	checks := call("sallyport_read_failed_checks", `{}`)
	require.Contains(t, checks, "TestParser failed")
	require.NotContains(t, checks, "later")
}

package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sallyport/internal/audit"
	"sallyport/internal/ghsim"
	"sallyport/internal/runs"
	"sallyport/internal/runwire"
	"sallyport/internal/stage"
)

func TestWrongClaimsAreRefusedAndLeaveTheRunClaimable(t *testing.T) {
	s := play(t, stage.Options{})
	s.pull().Comment(s.Maintainer, review)
	w := s.dispatched()
	with := func(claim string, value any) string { return w.OIDCToken(s.URL, ghsim.Claims{claim: value}) }
	wrong := map[string]string{
		"none":                 "",
		"the admin key":        s.AdminKey,
		"a notice's token":     "spn_AAAA",
		"forged":               w.ForgedOIDCToken(s.URL),
		"another audience":     w.OIDCToken("https://example.com", nil),
		"another issuer":       with("iss", "https://example.com"),
		"expired":              with("exp", time.Now().Add(-time.Hour).Unix()),
		"another repository":   with("repository_id", "7"),
		"no repository":        with("repository_id", nil),
		"another workflow":     with("workflow_ref", "acme/widgets/.github/workflows/ci.yml@refs/heads/main"),
		"another branch":       with("workflow_ref", "acme/widgets/.github/workflows/sallyport.yml@refs/heads/main2"),
		"a look-alike branch":  with("workflow_ref", "acme/widgets/.github/workflows/ci.yml@refs/heads/x/.github/workflows/sallyport.yml@refs/heads/main"),
		"another event":        with("event_name", "pull_request_target"),
		"another actor":        with("actor", "maintainer"),
		"another workflow run": with("run_id", "7"),
	}
	claim := "POST /api/runs/" + w.Inputs["run"] + "/claim"
	for name, token := range wrong {
		require.Contains(t, []int{401, 403}, s.Ask(s.ctx, claim, token, "").Status, name)
	}
	require.Len(t, s.audited("run.claim", audit.Denied), len(wrong))
	require.Empty(t, s.Agent.Tokens())

	proof := with("repository_id", s.Repo.ID) // as a number
	var won atomic.Int32
	var claims sync.WaitGroup
	for range 8 {
		claims.Go(func() {
			if s.Ask(s.ctx, claim, proof, "").Err() == nil {
				won.Add(1)
			}
		})
	}
	claims.Wait()
	require.EqualValues(t, 1, won.Load())
	require.Equal(t, http.StatusConflict, s.Ask(s.ctx, claim, proof, "").Status, "replayed")
	require.Len(t, liveTokens(s), 1, "the losers' tokens are revoked")
}

// liveTokens returns the agent App's narrowed tokens that still work.
func liveTokens(s *scene) (live []ghsim.Token) {
	for _, token := range s.Agent.Tokens() {
		if token.Repositories != nil && !token.Revoked && token.ExpiresAt.After(s.Hub.Now()) {
			live = append(live, token)
		}
	}
	return live
}

func TestOneWorkflowRunClaimsOneRun(t *testing.T) {
	s := play(t, stage.Options{Hub: ghsim.Options{NoRunDetails: true}})
	s.pull().Comment(s.Maintainer, review)
	reviewer := s.next()
	s.pull().Comment(s.Maintainer, "@claude go")
	w := s.dispatched()
	stolen := s.Ask(s.ctx, "POST /api/runs/"+w.Inputs["run"]+"/claim", reviewer.Workflow.OIDCToken(s.URL, nil), "")
	require.Equal(t, http.StatusForbidden, stolen.Status)
	_, err := s.Claim(s.ctx, w)
	require.NoError(t, err)
}

func TestALostDispatchIsRepeatedForTheSameRun(t *testing.T) {
	s := play(t, stage.Options{})
	pr := s.pull()
	s.Hub.Inject(ghsim.Fault{Route: "POST /**/dispatches", Lost: true, Status: 502, Times: 1})
	pr.Comment(s.Maintainer, review)
	orphan := s.dispatched()
	run := s.next()
	require.Equal(t, orphan.Inputs["run"], run.ID)
	orphan.Complete("failure")
	s.settle()
	s.report(run, cleanReport)
	s.status(pr.Head(), reviewStatus, "success")
}

// No role may ever be given more than this. The values are spelt out here so
// that widening runs.Permissions fails.
func TestEveryRoleGetsAReadTokenForOneRepository(t *testing.T) {
	s := play(t, stage.Options{Config: "vouching: true"})
	s.Repo.Owner.NewRepo(ghsim.RepoConfig{Name: "secrets", Private: true})
	outsiders := s.outsidersPull()
	for _, ask := range []func(){
		func() { s.pull().Comment(s.Maintainer, review) },
		func() { s.pull().Comment(s.Maintainer, "@claude go") },
		func() { outsiders.Comment(s.Maintainer, "/sallyport vouch "+outsiders.Head()) },
	} {
		ask()
		run := s.next()
		s.Hub.Advance(70 * time.Minute)
		renewed, err := stage.Decode[runwire.GitHubToken](run.Ask(s.ctx, "POST /token", ""))
		require.NoError(t, err)
		require.NotEqual(t, run.Value, renewed.Value)
		for _, token := range s.Agent.Tokens() {
			if token.Value == run.Value || token.Value == renewed.Value {
				delete(token.Permissions, "metadata")
				require.Equal(t, ghsim.Permissions{"contents": ghsim.Read}, token.Permissions, run.Role)
				require.Equal(t, []*ghsim.Repo{s.Repo}, token.Repositories)
			}
		}
		require.Len(t, liveTokens(s), 1)
		forgery := stage.Send(s.ctx, "POST", s.Hub.APIURL+"/repos/acme/widgets/statuses/"+run.HeadSHA, renewed.Value, `{"state": "success", "context": "sallyport/review"}`)
		require.Equal(t, http.StatusForbidden, forgery.Status)

		s.report(run, cleanReport)
		s.until("the token to be revoked", func() bool { return len(liveTokens(s)) == 0 })
		require.Equal(t, http.StatusUnauthorized, run.Ask(s.ctx, "POST /token", "").Status)
	}
}

func TestARunsTokenOpensOnlyThatRun(t *testing.T) {
	s := play(t, stage.Options{})
	s.pull().Comment(s.Maintainer, review)
	mine := s.next()
	s.pull().Comment(s.Maintainer, "@claude go")
	theirs := "/api/runs/" + s.next().ID
	for _, route := range []string{
		"GET " + theirs, "GET " + theirs + "/digest", "POST " + theirs + "/report", "POST " + theirs + "/failure", "POST " + theirs + "/token",
		"GET " + theirs + "/git/info/refs?service=git-receive-pack",
		"GET /api/repos/acme/widgets/issues/1/digest", "POST /api/repos/acme/widgets/read-keys", "POST /api/companies",
	} {
		require.Contains(t, []int{401, 403}, s.Ask(s.ctx, route, mine.Token, cleanReport).Status, route)
	}
	require.Contains(t, mine.Ask(s.ctx, "GET ", "").Body, `"state":"running"`)
	s.report(mine, cleanReport)
	require.Equal(t, http.StatusUnauthorized, mine.Ask(s.ctx, "GET /digest", "").Status)
}

func TestABotClaimsWithASignedNotice(t *testing.T) {
	const botSecret = "a secret that only the bot shares"
	notices := make(chan []byte, 1)
	bot := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mac := hmac.New(sha256.New, []byte(botSecret))
		mac.Write(body)
		if r.Header.Get("X-Sallyport-Signature-256") != fmt.Sprintf("sha256=%x", mac.Sum(nil)) {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		notices <- body
	}))
	t.Cleanup(bot.Close)
	s := play(t, stage.Options{Settings: map[string]string{"SALLYPORT_BOT_URL": bot.URL, "SALLYPORT_BOT_SECRET": botSecret}})
	pr := s.pull()
	pr.Comment(s.Maintainer, review+" USERS-TEXT")
	s.until("the notice", func() bool { return len(notices) == 1 })
	body := <-notices
	require.NotContains(t, string(body), "USERS-TEXT")
	var notice struct{ Run, ClaimToken string }
	require.NoError(t, json.Unmarshal(body, &notice))

	route := "POST /api/runs/" + notice.Run
	require.Equal(t, http.StatusUnauthorized, s.Ask(s.ctx, route+"/claim", runs.ClaimToken(botSecret, "another").Reveal(), "").Status)
	claim, err := stage.Decode[runwire.Claim](s.Ask(s.ctx, route+"/claim", notice.ClaimToken, ""))
	require.NoError(t, err)
	require.NoError(t, s.Ask(s.ctx, route+"/report", claim.Token, redReport).Err())
	s.status(pr.Head(), reviewStatus, "failure")
	s.noDispatch()

	pr.Comment(s.Maintainer, review)
	s.until("another notice", func() bool { return len(notices) == 1 })
	require.NoError(t, json.Unmarshal(<-notices, &notice))
	_, answer := s.TryClaim(s.ctx, s.Repo.Dispatch(s.Gatekeeper.Bot, "sallyport.yml", "main", map[string]string{"run": notice.Run}))
	require.Equal(t, http.StatusForbidden, answer.Status, "Actions cannot take the bot's run")
}

func TestDeadlinesHoldBeforeTheirJobsRun(t *testing.T) {
	s := play(t, stage.Options{})
	overdue := func(r *runs.Run) { r.Deadline = time.Now() }
	_, run := s.reviewing()
	s.pull().Comment(s.Maintainer, review)
	unclaimed := s.dispatched()
	s.settle()

	s.alter(run.ID, overdue)
	require.Equal(t, http.StatusUnauthorized, run.Ask(s.ctx, "POST /report", cleanReport).Status)
	s.alter(unclaimed.Inputs["run"], overdue)
	_, answer := s.TryClaim(s.ctx, unclaimed)
	require.Equal(t, http.StatusConflict, answer.Status)
}

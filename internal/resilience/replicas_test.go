package resilience

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sallyport/config"
	"sallyport/internal/ghsim"
	"sallyport/internal/stage"
	"sallyport/internal/stage/stagetest"
	"sallyport/internal/store"
)

const replicas = 3

func threeReplicas(t *testing.T) *cluster {
	t.Parallel()
	c := newCluster(t, store.Postgres)
	for range replicas {
		c.start()
	}
	return c
}

func TestOrderAndLimitsHoldAcrossReplicas(t *testing.T) {
	const limit = 8
	c := threeReplicas(t)
	c.Repo.SetFile(config.RepositoryPath, fmt.Sprintf("limits: {person_per_hour: %d}", limit))
	pr := c.introduce(c.home())
	c.Hub.SetLatency(20 * time.Millisecond)
	for i := range limit + 2 {
		require.True(t, c.command(pr.Issue, fmt.Sprint(review, " number ", i)).Acknowledged())
	}
	c.until("two refusals", func() bool { return len(pr.CommentsBy(c.Gatekeeper.Bot)) == 2 })
	for i := range limit {
		run := c.claim(c.Repo, i+1)
		require.Equal(t, fmt.Sprint(review, " number ", i), run.Request)
		if i == limit/2 {
			c.kill(c.running()[0])
		}
		require.NoError(t, run.Ask(c.ctx, "POST /report", cleanReport).Err())
	}
	c.until("every review", func() bool { return len(pr.Reviews()) == limit })
	require.Equal(t, limit, c.count(`runs`))
}

func TestABlockAndARevocationBindEveryReplicaAtOnce(t *testing.T) {
	c := threeReplicas(t)
	pr := c.introduce(c.home())
	stagetest.NewNotes(t, 0).Connect(t, c.Stage, c.Installation)
	c.command(pr.Issue, review)
	run := c.claim(c.Repo, 1)
	everywhere := func(want int) {
		t.Helper()
		for _, p := range c.running() {
			answer := stage.Send(c.ctx, http.MethodPost, p.URL()+"/api/tool-gateway/tools/call", run.Token, `{"tool": "create_note", "parameters": {"text": "x"}}`)
			require.Equal(t, want, answer.Status, answer.Body)
		}
	}
	everywhere(http.StatusConflict)
	require.Equal(t, 1, c.count(`gateway_requests`))

	policies := fmt.Sprintf("POST /api/companies/%d/tools/policies", c.Installation.ID)
	require.NoError(t, c.Ask(c.ctx, policies, c.AdminKey, `{"policyType": "block", "selector": {"risk_level": "write"}}`).Err())
	everywhere(http.StatusForbidden)

	require.NoError(t, run.Ask(c.ctx, "POST /report", cleanReport).Err())
	everywhere(http.StatusUnauthorized)
}

func TestKeysRotateWithNoDeliveryRefused(t *testing.T) {
	c := threeReplicas(t)
	serves := func() {
		t.Helper()
		for range replicas {
			c.command(c.introduce(c.home()).Issue, review)
			run := c.claim(c.Repo, c.count(`runs WHERE state = 'running'`)+1)
			require.NotEmpty(t, run.Value)
		}
	}
	roll := func() {
		for _, old := range c.running() {
			c.start()
			c.stop(old)
		}
	}
	serves()
	c.Settings["GITHUB_APP_WEBHOOK_SECRET_PREVIOUS"], c.Settings["GITHUB_APP_WEBHOOK_SECRET"] = c.Settings["GITHUB_APP_WEBHOOK_SECRET"], "a new webhook secret"
	c.Settings["GITHUB_APP_PRIVATE_KEY"], c.Settings["AGENT_GITHUB_APP_PRIVATE_KEY"] = c.Gatekeeper.AddKey(), c.Agent.AddKey()
	roll()
	serves()
	c.Gatekeeper.SetWebhookSecret("a new webhook secret")
	c.Gatekeeper.DeleteOldKeys()
	c.Agent.DeleteOldKeys()
	serves()
	require.False(t, slices.ContainsFunc(c.Gatekeeper.Deliveries(), func(d ghsim.Delivery) bool { return !d.Acknowledged() }))
}

package resilience

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sallyport/internal/ghsim"
	"sallyport/internal/store"
)

// More commands than there are workers.
const floodSize = 400

var troubles = map[string]ghsim.Fault{
	"slow":      {Delay: 8 * time.Second},
	"throttled": ghsim.SecondaryLimit(http.StatusForbidden, 30*time.Minute),
}

// flood gives a new tenant a backlog that GitHub will not let it work off.
func (c *cluster) flood(name string, trouble ghsim.Fault) {
	c.tb.Helper()
	noisy := c.tenant(name)
	c.introduce(noisy)
	trouble.Installation = noisy.installation.ID
	c.Hub.Inject(trouble)
	for i := range floodSize {
		noisy.OpenIssue(c.Maintainer, ghsim.IssueConfig{Body: fmt.Sprint("@claude do thing ", i)})
	}
}

// timeCommand returns how long a command in the quiet tenant takes to be dispatched.
func (c *cluster) timeCommand() time.Duration {
	c.tb.Helper()
	pr, before := c.introduce(c.home()), len(c.Repo.WorkflowRuns())
	began := time.Now()
	c.command(pr.Issue, review)
	require.True(c.tb, c.poll(time.Millisecond, func() bool { return len(c.Repo.WorkflowRuns()) > before }))
	return time.Since(began)
}

func TestATroubledInstallationHoldsUpNoOther(t *testing.T) {
	onEach(t, func(t *testing.T, c *cluster) {
		c.start()
		for name, trouble := range troubles {
			c.flood(name, trouble)
		}
		c.timeCommand()
		require.Greater(t, c.count(`events WHERE NOT done`), floodSize*3/2, "the quiet installation waited for the others")
	})
}

func BenchmarkFairness(b *testing.B) {
	for _, neighbour := range []string{"none", "slow", "throttled"} {
		b.Run("neighbour="+neighbour, func(b *testing.B) {
			c := newCluster(b, store.SQLite)
			c.start()
			c.Hub.SetLatency(50 * time.Millisecond)
			if trouble, ok := troubles[neighbour]; ok {
				c.flood(neighbour, trouble)
			}
			var total time.Duration
			for b.Loop() {
				total += c.timeCommand()
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(total.Milliseconds())/float64(b.N), "ms-to-dispatch")
		})
	}
}

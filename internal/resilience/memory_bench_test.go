package resilience

import (
	"flag"
	"fmt"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sallyport/internal/stage/stagetest"
	"sallyport/internal/store"
)

var soakTime = flag.Duration("soak", 30*time.Second, "how long BenchmarkMemory keeps the service busy")

var residentBytes = regexp.MustCompile(`\nprocess_resident_memory_bytes (\S+)`)

func (c *cluster) residentMB() float64 {
	c.tb.Helper()
	found := residentBytes.FindStringSubmatch(c.Ask(c.ctx, "GET /metrics", "", "").Body)
	require.NotNil(c.tb, found)
	bytes, err := strconv.ParseFloat(found[1], 64)
	require.NoError(c.tb, err)
	return bytes / 1e6
}

// BenchmarkMemory reports resident memory at rest, and its median over each fifth
// of a soak: whole runs on new pull requests, each with chatter and a tool call.
func BenchmarkMemory(b *testing.B) {
	c := newCluster(b, store.SQLite)
	c.start()
	time.Sleep(5 * time.Second)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(c.residentMB(), "MB-idle")

	var home tenant
	done := 0
	pace := time.Tick(400 * time.Millisecond) // an App mints at most 180 tokens a minute
	for fifth := 1; fifth <= 5; fifth++ {
		var samples []float64
		for end := time.Now().Add(*soakTime / 5); time.Now().Before(end); done++ {
			<-pace
			if done%50 == 0 { // well inside a person's hourly limit
				home = c.tenant(fmt.Sprint("org-", done))
				c.Hub.ResetRequests()
			}
			pr := c.introduce(home)
			pr.Comment(c.Stranger, "Any news?")
			pr.Comment(c.Maintainer, "Soon.")
			c.command(pr.Issue, review)
			run := c.claim(home.Repo, done%50+1)
			require.NoError(b, stagetest.Call(c.ctx, c.Stage, run, "sallyport_read_thread", fmt.Sprintf(`{"number": %d}`, pr.Number)).Err())
			require.NoError(b, run.Ask(c.ctx, "POST /report", cleanReport).Err())
			samples = append(samples, c.residentMB())
		}
		b.ReportMetric(median(samples), fmt.Sprint("MB-fifth-", fifth))
	}
	b.ReportMetric(float64(done), "runs")
}

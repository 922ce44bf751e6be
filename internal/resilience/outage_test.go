package resilience

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"sallyport/internal/ghsim"
	"sallyport/internal/stage/stagetest"
	"sallyport/internal/store"
	"sallyport/internal/store/storetest"
)

// command gives a command, and returns the attempt to deliver it.
func (c *cluster) command(on *ghsim.Issue, text string) ghsim.Delivery {
	return c.Hub.Capture(func() { on.Comment(c.Maintainer, text) })[0].Send()
}

func (c *cluster) ready() int { return c.Ask(c.ctx, "GET /readyz", "", "").Status }

func TestNothingIsAcknowledgedWithoutTheDatabase(t *testing.T) {
	t.Parallel()
	t.Run("a full disk", func(t *testing.T) {
		c := newCluster(t, store.SQLite)
		journal, err := os.Stat(c.Settings["SALLYPORT_DATABASE"] + "-wal")
		require.NoError(t, err)
		cramped := c.start("sh", "-c", fmt.Sprintf(`ulimit -f %d && exec "$0" "$@"`, (journal.Size()+1<<20)/512))
		pr := c.introduce(c.home())
		acknowledged := 0
		for {
			if d := c.command(pr.Issue, fmt.Sprint(review, " ", acknowledged, strings.Repeat(" and so on", 2000))); !d.Acknowledged() {
				require.Equal(t, http.StatusServiceUnavailable, d.Status)
				break
			}
			acknowledged++
			require.Less(t, acknowledged, 90, "the disk never filled")
		}
		require.NotZero(t, acknowledged)
		require.Equal(t, http.StatusServiceUnavailable, c.ready())
		require.NoError(t, c.Ask(c.ctx, "GET /healthz", "", "").Err())

		c.kill(cramped)
		c.start()
		c.until("a run for each command, the refused one too", func() bool { return c.count(`runs`) == acknowledged+1 })
	})

	t.Run("a lost server", func(t *testing.T) {
		c := newCluster(t, store.Postgres)
		c.start()
		pr := c.introduce(c.home())
		c.allowConnections(false)
		refused := c.command(pr.Issue, review)
		require.Equal(t, http.StatusServiceUnavailable, refused.Status)
		require.Equal(t, http.StatusServiceUnavailable, c.ready())

		c.allowConnections(true)
		c.until("the same process to be ready again", func() bool { return c.ready() == http.StatusOK })
		c.until("an acknowledgement", func() bool { return refused.Send().Acknowledged() })
		c.claim(c.Repo, 1)
		c.until("the test's own connections to mend", func() bool { return c.db.Exec(c.ctx, `SELECT 1`) == nil })
	})
}

func (c *cluster) allowConnections(allow bool) {
	c.tb.Helper()
	address, err := url.Parse(c.Settings["SALLYPORT_DATABASE"])
	require.NoError(c.tb, err)
	server, err := pgx.Connect(c.ctx, os.Getenv(storetest.PostgresVariable))
	require.NoError(c.tb, err)
	defer func() { require.NoError(c.tb, server.Close(c.ctx)) }()
	name := address.Path[1:]
	_, err = server.Exec(c.ctx, fmt.Sprintf(`ALTER DATABASE %s ALLOW_CONNECTIONS %t`, name, allow))
	require.NoError(c.tb, err)
	_, err = server.Exec(c.ctx, `SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = $1 AND NOT $2`, name, allow)
	require.NoError(c.tb, err)
}

func TestMissedDeliveriesAreRecovered(t *testing.T) {
	onEach(t, func(t *testing.T, c *cluster) {
		missed := func(age time.Duration) *ghsim.Issue {
			c.Hub.Advance(-age)
			defer c.Hub.Advance(age)
			issue := c.Repo.OpenIssue(c.Maintainer, ghsim.IssueConfig{})
			require.False(t, c.command(issue, "@claude go").Acknowledged())
			return issue
		}
		forgotten, stale, fresh := missed(80*time.Hour), missed(5*time.Hour), missed(time.Minute)
		c.start()

		require.Equal(t, fresh.Number, c.claim(c.Repo, 1).Number)
		c.until("a reason", func() bool { return len(stale.CommentsBy(c.Gatekeeper.Bot)) > 0 })
		require.Contains(t, stale.CommentsBy(c.Gatekeeper.Bot)[0].Body, "the command is 5h")
		require.Empty(t, forgotten.CommentsBy(c.Gatekeeper.Bot))
		require.Equal(t, 1, c.count(`runs`))
	})
}

// killAtWork kills a replica in the middle of a command's job, and returns how
// long the command's dispatch then took. On PostgreSQL another replica is already
// running; on SQLite one is started.
func (c *cluster) killAtWork(holder *stagetest.Process) (successor *stagetest.Process, took time.Duration) {
	c.tb.Helper()
	pr, dispatches := c.introduce(c.home()), len(c.Repo.WorkflowRuns())
	reached, killed := make(chan struct{}), make(chan struct{})
	c.Hub.Inject(ghsim.Fault{Route: "GET /**/permission", Times: 1, Before: func(ghsim.Request) { close(reached); <-killed }})
	require.True(c.tb, c.command(pr.Issue, review).Acknowledged())
	<-reached
	if c.db.Engine() == store.Postgres {
		successor = c.start()
	}
	c.kill(holder)
	began := time.Now()
	close(killed)
	if successor == nil {
		successor = c.start()
	}
	c.until("the dispatch", func() bool { return len(c.Repo.WorkflowRuns()) > dispatches })
	return successor, time.Since(began)
}

func TestAKilledProcessesWorkResumes(t *testing.T) {
	onEach(t, func(t *testing.T, c *cluster) {
		c.killAtWork(c.start())
		c.claim(c.Repo, 1)
		require.Equal(t, 1, c.count(`runs`))
	})
}

func BenchmarkResume(b *testing.B) {
	for _, engine := range storetest.Engines {
		b.Run(string(engine), func(b *testing.B) {
			c := newCluster(b, engine)
			var took, longest time.Duration
			for p, i := c.start(), 0; i < 5; i++ {
				p, took = c.killAtWork(p)
				longest = max(longest, took)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(longest.Seconds(), "s-longest")
		})
	}
}

func TestASecondServiceKeepsOffASQLiteFile(t *testing.T) {
	t.Parallel()
	c := newCluster(t, store.SQLite)
	c.start()
	_, err := stagetest.Serve(t.TempDir(), c.Environ(), program, "serve")
	require.ErrorContains(t, err, "replicas need PostgreSQL")
}

package resilience

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sallyport/examples"
	"sallyport/internal/audit"
	"sallyport/internal/ghsim"
	"sallyport/internal/stage"
	"sallyport/internal/stage/stagetest"
	"sallyport/internal/store"
	"sallyport/internal/store/storetest"
)

const (
	review      = "/blis-pr-review"
	cleanReport = `{"findings": []}`

	// patience is reached only when something is broken. It is well short of the
	// quarter of an hour after which River would take back a dead worker's job.
	patience = 3 * time.Minute
)

var program string // the binary, as it is shipped

func TestMain(m *testing.M) {
	if os.Getenv(stockVariable) != "" {
		serveStock()
	}
	dir, err := os.MkdirTemp("", "sallyport-resilience-")
	if err != nil {
		log.Fatal(err)
	}
	program = filepath.Join(dir, "sallyport")
	if said, err := exec.Command("go", "build", "-race=false", "-o", program, "sallyport/cmd/sallyport").CombinedOutput(); err != nil {
		log.Fatalf("%v\n%s", err, said)
	}
	code := m.Run()
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// cluster is one or more replicas behind one address.
type cluster struct {
	*stage.Stage
	tb  testing.TB
	ctx context.Context
	db  *store.DB // the test's own view

	mu       sync.Mutex
	replicas []*stagetest.Process
	turn     atomic.Uint32
}

func newCluster(tb testing.TB, engine store.Engine) *cluster {
	tb.Helper()
	return clusterAt(tb, storetest.Address(tb, engine))
}

// clusterAt starts no replica. Whatever happens, the audit chain must verify at the end.
func clusterAt(tb testing.TB, address string) *cluster {
	tb.Helper()
	s, err := stage.New(stage.Options{Settings: map[string]string{"SALLYPORT_DATABASE": address}})
	require.NoError(tb, err)
	s.Hub.SetLimits(ghsim.Limits{})
	c := &cluster{Stage: s, tb: tb, ctx: tb.Context(), db: storetest.OpenAt(tb, address)}
	door := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: c.route, Transport: stage.Client.Transport, ErrorLog: log.New(io.Discard, "", 0),
	})
	s.Settings["SALLYPORT_PUBLIC_URL"] = door.URL
	s.Point(door.URL)
	tb.Cleanup(func() {
		for _, p := range c.running() {
			if p.Kill(); tb.Failed() {
				tb.Log(p.Log())
			}
		}
		require.NoError(tb, s.Close())
		door.Close()
		_, err := audit.Verify(context.Background(), c.db, audit.Head{})
		require.NoError(tb, err)
	})
	return c
}

// route takes the replicas in turn. With none, the caller gets 502.
func (c *cluster) route(r *httputil.ProxyRequest) {
	if replicas := c.running(); len(replicas) > 0 {
		r.Out.URL.Scheme, r.Out.URL.Host = "http", replicas[int(c.turn.Add(1))%len(replicas)].Address
	}
}

func (c *cluster) running() []*stagetest.Process {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.replicas)
}

// start adds a replica, run through a wrapper command if one is given.
func (c *cluster) start(wrapper ...string) *stagetest.Process {
	c.tb.Helper()
	p, err := stagetest.Serve(c.tb.TempDir(), c.Environ(), append(wrapper, program, "serve")...)
	require.NoError(c.tb, err)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.replicas = append(c.replicas, p)
	return p
}

func (c *cluster) withdraw(p *stagetest.Process) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.replicas = slices.DeleteFunc(c.replicas, func(other *stagetest.Process) bool { return other == p })
}

func (c *cluster) kill(p *stagetest.Process) {
	p.Kill()
	c.withdraw(p)
}

func (c *cluster) stop(p *stagetest.Process) {
	c.tb.Helper()
	c.withdraw(p)
	require.NoError(c.tb, p.Stop(), p.Log())
}

// poll reports whether done came true within patience.
func (c *cluster) poll(interval time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(patience); !done(); time.Sleep(interval) {
		if time.Now().After(deadline) || c.ctx.Err() != nil {
			return false
		}
	}
	return true
}

func (c *cluster) until(what string, done func() bool) {
	c.tb.Helper()
	require.True(c.tb, c.poll(10*time.Millisecond, done), "waiting for "+what)
}

func (c *cluster) count(query string, args ...any) int {
	c.tb.Helper()
	n, err := store.One(c.ctx, c.db, store.Value[int], `SELECT count(*) FROM `+query, args...)
	require.NoError(c.tb, err)
	return n
}

// tenant is one installation, with one repository.
type tenant struct {
	*ghsim.Repo
	installation *ghsim.Installation
}

func (c *cluster) tenant(name string) tenant {
	repo, installation := c.Install(c.Hub.Organization(name), ghsim.InstallConfig{},
		ghsim.RepoConfig{Name: "widgets", Files: ghsim.Files{examples.WorkflowPath: "on: workflow_dispatch\n"}})
	return tenant{repo, installation}
}

func (c *cluster) home() tenant { return tenant{c.Repo, c.Installation} }

// introduce has the service hear of a tenant, and of its maintainer.
func (c *cluster) introduce(t tenant) *ghsim.Pull {
	c.tb.Helper()
	pr := t.OpenPull(c.Maintainer, ghsim.PullConfig{})
	c.until(fmt.Sprint("a status in ", t.FullName()), func() bool { return t.Status(pr.Head(), "sallyport/trust").State == "success" })
	return pr
}

// claim waits for a repository's nth dispatch, and claims it.
func (c *cluster) claim(repo *ghsim.Repo, n int) *stage.Run {
	c.tb.Helper()
	c.until("a dispatch", func() bool { return len(repo.WorkflowRuns()) >= n })
	run, err := c.Claim(c.ctx, repo.WorkflowRuns()[n-1])
	require.NoError(c.tb, err)
	return run
}

// onEach runs a parallel test on a cluster of each engine.
func onEach(t *testing.T, test func(t *testing.T, c *cluster)) {
	t.Parallel()
	for _, engine := range storetest.Engines {
		t.Run(string(engine), func(t *testing.T) { t.Parallel(); test(t, newCluster(t, engine)) })
	}
}

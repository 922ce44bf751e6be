// Package gateway stands between agents and MCP servers. A call runs only if
// the catalog, a profile and the policies all admit it, and only after it is in
// the audit log; a call that needs approval runs at most once.
//
// Each operation for operators is a method, which a REST route only wraps. They
// check no credential: that is for whoever calls them. Those that change
// something take by, the name under which the change is recorded.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"sallyport/gateway/policy"
	"sallyport/internal/audit"
	"sallyport/internal/secret"
	"sallyport/internal/store"
)

const (
	defaultApprovalWait = 25 * time.Second
	cachedCompanies     = 4096
	cachedSessions      = 16384
	tidyInterval        = 10 * time.Second
	shutdownGrace       = 10 * time.Second
)

// Options configure a Gateway.
type Options struct {
	DB    *store.DB
	Audit *audit.Log
	// Box seals credentials, arguments and results. Without one, a connection
	// that has credentials is refused.
	Box *secret.Box
	// AdminKey opens the operator's routes. If it is empty, nothing does.
	AdminKey           secret.Value
	PublicURL, Version string
	Runs               Runs // nil without GitHub
	Builtins           []Builtin
	Logger             zerolog.Logger
	Metrics            prometheus.Registerer
	// ApprovalWait is how long a call over MCP waits for a person; 25 seconds
	// by default. Common clients give up after 60.
	ApprovalWait time.Duration
}

// Gateway is safe for concurrent use, and several may share one database.
type Gateway struct {
	db                 *store.DB
	audit              *audit.Log
	box                *secret.Box
	adminKey           secret.Value
	publicURL, version string
	runs               Runs
	builtins           []Builtin
	log                zerolog.Logger
	approvalWait       time.Duration
	telemetry          telemetry

	admissions *store.Batch[*admission]
	snapshots  *lru.Cache[string, *snapshot]  // by company
	sessions   *lru.Cache[string, *principal] // by the token's hash
	pool       *pool

	life context.Context // ends when Run does
	end  context.CancelFunc
	mu   sync.Mutex // orders work.Go with the end of life
	work sync.WaitGroup
}

// New returns a gateway. The caller must Run it.
func New(o Options) (*Gateway, error) {
	if o.DB == nil || o.Audit == nil {
		return nil, errors.New("a gateway needs a database and an audit log")
	}
	for _, b := range o.Builtins {
		if !agentName.MatchString(b.Name) || strings.Contains(b.Name, policy.NameSeparator) {
			return nil, fmt.Errorf("a built-in tool cannot be named %q", b.Name)
		}
		if _, err := parseDefinition(b.definition()); err != nil {
			return nil, fmt.Errorf("the built-in tool %s: %w", b.Name, err)
		}
	}
	g := &Gateway{
		db: o.DB, audit: o.Audit, box: o.Box, adminKey: o.AdminKey, runs: o.Runs, builtins: o.Builtins, log: o.Logger,
		publicURL: strings.TrimSuffix(o.PublicURL, "/"), version: o.Version,
		approvalWait: cmp.Or(o.ApprovalWait, defaultApprovalWait), telemetry: newTelemetry(o.Metrics),
	}
	g.life, g.end = context.WithCancel(context.Background())
	g.admissions = store.NewBatch(o.DB, g.admitAll)
	g.snapshots, _ = lru.New[string, *snapshot](cachedCompanies) // fails only for a size below one
	g.sessions, _ = lru.New[string, *principal](cachedSessions)
	g.pool = newPool(g.dial)
	return g, nil
}

// Run lets go of servers whose connections were changed on another replica.
// When ctx ends it gives calls in flight a moment, and closes every server.
func (g *Gateway) Run(ctx context.Context) {
	ticker := time.NewTicker(tidyInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			g.tidyPool(ctx)
		case <-ctx.Done():
			g.mu.Lock()
			g.end()
			g.mu.Unlock()
			g.pool.close(shutdownGrace)
			g.work.Wait()
			return
		}
	}
}

func (g *Gateway) stopping() bool { return g.life.Err() != nil }

// spawn does work that Run will wait for, unless Run has ended. The channel is
// closed when the work is over.
func (g *Gateway) spawn(what string, work func(context.Context) error) <-chan struct{} {
	done := make(chan struct{})
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stopping() {
		close(done)
		return done
	}
	g.work.Go(func() {
		defer close(done)
		if err := work(g.life); err != nil && !g.stopping() {
			g.log.Warn().Err(err).Msg(what + " failed")
		}
	})
	return done
}

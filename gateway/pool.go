package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"sallyport/gateway/internal/upstream"
)

// server is an MCP server, as the gateway uses it.
type server interface {
	ListTools(context.Context) ([]json.RawMessage, error)
	CallTool(context.Context, upstream.Call) (json.RawMessage, error)
	Check(context.Context) error
	Close() error
}

// client is a server as one revision of a connection describes it.
type client struct {
	server
	credentials credentials
	revision    int
	users       sync.WaitGroup
}

func (g *Gateway) dial(c *connectionRecord) (*client, error) {
	if c.Transport == Example {
		return &client{server: newExampleServer(), revision: c.Revision}, nil
	}
	t, err := g.transportOf(c)
	if err != nil {
		return nil, err
	}
	config, id := t.upstream(), c.ID
	config.OnListChanged = func() { <-g.refreshLater(id) }
	return &client{server: upstream.New(config), credentials: t.credentials(), revision: c.Revision}, nil
}

// pool keeps one client for each connection in use.
type pool struct {
	dial func(*connectionRecord) (*client, error) // does no I/O

	mu      sync.Mutex
	clients map[string]*client // nil once closed
	closing sync.WaitGroup
	hurry   chan struct{} // closed when calls in flight are no longer waited for
}

func newPool(dial func(*connectionRecord) (*client, error)) *pool {
	return &pool{dial: dial, clients: map[string]*client{}, hurry: make(chan struct{})}
}

// acquire returns the client for this very revision: a call that was admitted
// for one server must not go to another. Call users.Done afterwards.
func (p *pool) acquire(c *connectionRecord) (*client, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.clients == nil {
		return nil, fmt.Errorf("%w: the gateway is shutting down", upstream.ErrNotSent)
	}
	p.retireLocked(c.ID, c.Revision)
	cl := p.clients[c.ID]
	if cl == nil {
		var err error
		if cl, err = p.dial(c); err != nil {
			return nil, fmt.Errorf("%w: %w", upstream.ErrNotSent, err)
		}
		p.clients[c.ID] = cl
	}
	if cl.revision != c.Revision {
		return nil, fmt.Errorf("%w: the connection has just been changed", upstream.ErrNotSent)
	}
	cl.users.Add(1)
	return cl, nil
}

// retire closes a connection's client, if it is older than revision, once its
// calls have ended.
func (p *pool) retire(id string, revision int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.retireLocked(id, revision)
}

func (p *pool) retireLocked(id string, revision int) {
	cl := p.clients[id]
	if cl == nil || cl.revision >= revision {
		return
	}
	delete(p.clients, id)
	idle := make(chan struct{})
	p.closing.Go(func() { cl.users.Wait(); close(idle) })
	p.closing.Go(func() {
		select {
		case <-idle:
		case <-p.hurry:
		}
		_ = cl.Close() // there is nobody to tell
	})
}

func (p *pool) close(grace time.Duration) {
	p.mu.Lock()
	for id := range p.clients {
		p.retireLocked(id, math.MaxInt)
	}
	p.clients = nil
	p.mu.Unlock()
	defer time.AfterFunc(grace, func() { close(p.hurry) }).Stop()
	p.closing.Wait()
}

func (p *pool) ids() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Collect(maps.Keys(p.clients))
}

func (g *Gateway) tidyPool(ctx context.Context) {
	for _, id := range g.pool.ids() {
		c, err := connections.get(ctx, g.db, id)
		if _, gone := errors.AsType[*Error](err); gone {
			g.pool.retire(id, math.MaxInt)
		} else if err == nil {
			g.pool.retire(id, c.Revision)
		}
	}
}

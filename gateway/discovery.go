package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"sallyport/gateway/policy"
	"sallyport/internal/audit"
	"sallyport/internal/secret"
	"sallyport/internal/store"
)

const (
	refreshInterval = time.Minute
	// Starting a server may take longer than any of its calls.
	minDiscoveryTimeout = 10 * time.Second
	maxHealthBytes      = 1000
	gatewayActor        = "sallyport"
)

// Health is what the last check or refresh found. It is for operators: calls
// are tried whatever it says.
type Health struct {
	Status    HealthStatus `json:"status" enum:"unchecked,healthy,unhealthy"`
	Message   string       `json:"message,omitempty"`
	CheckedAt time.Time    `json:"checkedAt,omitzero"`
}

// HealthStatus says whether a server answered.
type HealthStatus string

// The statuses of health.
const (
	Unchecked HealthStatus = "unchecked"
	Healthy   HealthStatus = "healthy"
	Unhealthy HealthStatus = "unhealthy"
)

// Refresh is a connection's catalog after discovery.
type Refresh struct {
	Connection       Connection     `json:"connection"`
	Catalog          []CatalogEntry `json:"catalog"`
	DiscoveredCount  int            `json:"discoveredCount" doc:"The valid tools that the server lists."`
	QuarantinedCount int            `json:"quarantinedCount" doc:"Those of them that are in quarantine."`
	InvalidTools     []InvalidTool  `json:"invalidTools,omitempty"`
}

// RefreshCatalog asks a server for its tools, and quarantines what is new and
// no read, or has changed. If the server fails, the catalog stays as it is.
func (g *Gateway) RefreshCatalog(ctx context.Context, connectionID string) (Refresh, error) {
	c, err := g.refresh(ctx, connectionID)
	if err != nil {
		return Refresh{}, err
	}
	if c.Health.Status != Healthy {
		return Refresh{}, refusal(http.StatusBadGateway, DiscoveryFailed, "the server's tools could not be listed: %s", c.Health.Message)
	}
	r := Refresh{Connection: g.shownConnection(c), InvalidTools: c.InvalidTools}
	r.Catalog, err = entriesOf(ctx, g.db, &c)
	for _, e := range r.Catalog {
		if e.Status != policy.Removed {
			r.DiscoveredCount++
		}
		if e.Status == policy.Quarantined {
			r.QuarantinedCount++
		}
	}
	return r, err
}

// CheckConnection asks whether a server answers, and records what it finds.
func (g *Gateway) CheckConnection(ctx context.Context, id string) (Connection, error) {
	c, err := g.visit(ctx, id, func(ctx context.Context, _ *connectionRecord, cl *client) (finding, error) {
		return func(context.Context, *store.Tx, *connectionRecord) error { return nil }, cl.Check(ctx)
	})
	return g.shownConnection(c), err
}

func (g *Gateway) refreshLater(id string) <-chan struct{} {
	return g.spawn("refreshing a catalog", func(ctx context.Context) error {
		_, err := g.refresh(ctx, id)
		if _, refused := errors.AsType[*Error](err); refused {
			return nil // it was changed, disabled or deleted meanwhile
		}
		return err
	})
}

func (g *Gateway) refresh(ctx context.Context, id string) (connectionRecord, error) {
	// In turn, so that an older list is never stored over a newer one.
	unlock, err := g.db.Lock(ctx, "gateway refresh "+store.Text(id))
	if err != nil {
		return connectionRecord{}, err
	}
	defer unlock()
	return g.visit(ctx, id, func(ctx context.Context, c *connectionRecord, cl *client) (finding, error) {
		listed, err := cl.ListTools(ctx)
		scrubbed := make([]json.RawMessage, len(listed))
		for i, raw := range listed {
			scrubbed[i] = cl.credentials.scrub(raw)
		}
		valid, invalid := parseDefinitions(c.Prefix, scrubbed)
		return func(ctx context.Context, tx *store.Tx, c *connectionRecord) error {
			c.InvalidTools = invalid
			return g.storeCatalog(ctx, tx, c, valid)
		}, err
	})
}

func (g *Gateway) storeCatalog(ctx context.Context, tx *store.Tx, c *connectionRecord, listed []definition) error {
	entries, err := entriesOf(ctx, tx, c)
	if err != nil {
		return err
	}
	updates, left := reconcile(&c.Connection, entries, listed, maxCatalog, store.Now().Time)
	c.InvalidTools = append(c.InvalidTools, left[:min(len(left), maxInvalidListed)]...)
	if err := putEntries(ctx, tx, updates...); err != nil {
		return err
	}
	events := map[policy.Status]string{policy.Active: "tool.discovered", policy.Quarantined: "tool.quarantined", policy.Removed: "tool.removed"}
	var changes []change
	for _, e := range updates {
		if e.Status == policy.Quarantined {
			tx.OnCommit(g.telemetry.quarantines.Inc)
		}
		record := e.changed(events[e.Status])
		record.Actor = gatewayActor
		changes = append(changes, record)
	}
	if err := scheduleRefresh(ctx, tx, c.ID); err != nil || changes == nil {
		return err
	}
	return publish(ctx, tx, changes...)
}

func scheduleRefresh(ctx context.Context, tx *store.Tx, id string) error {
	_, err := tx.ExecContext(ctx, `UPDATE gateway_connections SET refresh_at = $1 WHERE id = $2`, store.At(time.Now().Add(refreshInterval)), id)
	return err
}

// finding stores what a visit to a server learned.
type finding func(context.Context, *store.Tx, *connectionRecord) error

// visit asks a connection's server something, and stores its health. If the
// server answered, it stores the finding too.
func (g *Gateway) visit(ctx context.Context, id string, ask func(context.Context, *connectionRecord, *client) (finding, error)) (connectionRecord, error) {
	asked, err := connections.get(ctx, g.db, id)
	if err != nil {
		return asked, err
	}
	if !asked.Enabled {
		return asked, refusal(http.StatusConflict, policy.DenyConnection, "the connection is disabled")
	}
	found, health := g.ask(ctx, &asked, ask)
	if err := ctx.Err(); err != nil {
		return asked, err // which says nothing of the server
	}
	var c connectionRecord
	err = g.db.Write(ctx, func(ctx context.Context, tx *store.Tx) (err error) {
		if c, err = connections.get(ctx, tx, id); err != nil {
			return err
		}
		if c.Revision != asked.Revision {
			return refusal(http.StatusConflict, Conflict, "the connection was changed meanwhile")
		}
		if health.Status == Healthy {
			err = found(ctx, tx, &c)
		}
		if err == nil && health.Status != c.Health.Status {
			record := changed(c.CompanyID, "connection."+string(health.Status), c.Name, struct{}{})
			record.Actor = gatewayActor
			err = audit.Append(ctx, tx, record)
		}
		if err != nil {
			return err
		}
		// Sealing it anew lets an older secret key be retired.
		if plain, err := g.open(c.Sealed, c.owner()); err == nil {
			c.Sealed = g.seal(plain, c.owner())
		}
		c.Health = health
		return connections.put(ctx, tx, c.CompanyID, c.ID, c)
	})
	return c, err
}

func (g *Gateway) ask(ctx context.Context, c *connectionRecord, ask func(context.Context, *connectionRecord, *client) (finding, error)) (finding, Health) {
	unhealthy := func(message string) Health {
		return Health{Unhealthy, shorten(secret.Redact(message), maxHealthBytes), store.Now().Time}
	}
	cl, err := g.pool.acquire(c)
	if err != nil {
		return nil, unhealthy(err.Error())
	}
	defer cl.users.Done()
	ctx, cancel := context.WithTimeout(ctx, max(c.timeout(), minDiscoveryTimeout))
	defer cancel()
	found, err := ask(ctx, c, cl)
	if err != nil {
		return nil, unhealthy(cl.credentials.scrubText(err.Error()))
	}
	return found, Health{Status: Healthy, CheckedAt: store.Now().Time}
}

package gateway

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"sallyport/gateway/policy"
	"sallyport/internal/store"
)

const (
	defaultTimeoutMs = 30_000
	maxTimeoutMs     = 600_000
)

// Connection is an MCP server that an operator has defined.
type Connection struct {
	ID            string `json:"id"`
	CompanyID     string `json:"companyId"`
	ApplicationID string `json:"applicationId,omitempty"`
	Name          string `json:"name"`
	// Prefix starts the names of its tools. It is fixed when the connection is made.
	Prefix    string           `json:"toolPrefix"`
	Transport Transport        `json:"transport"`
	Target    TransportView    `json:"transportConfig"`
	Config    ConnectionConfig `json:"config"`
	Enabled   bool             `json:"enabled"`
	Health    Health           `json:"health"`
	// InvalidTools were left out of the catalog at the last refresh.
	InvalidTools []InvalidTool `json:"invalidTools,omitempty"`
	CreatedAt    time.Time     `json:"createdAt"`
}

// ConnectionConfig tunes a connection.
type ConnectionConfig struct {
	TimeoutMs            int   `json:"timeoutMs,omitempty" doc:"The longest that a call may take: 30 seconds by default, 10 minutes at most."`
	QuarantineNewEntries *bool `json:"quarantineNewEntries,omitempty" doc:"Can only be true."`
}

// ConnectionInput describes a connection, or the fields to change in one.
type ConnectionInput struct {
	Name          string    `json:"name,omitempty"`
	ApplicationID *string   `json:"applicationId,omitempty"`
	Transport     Transport `json:"transport,omitempty" doc:"Follows from transportConfig."`
	// TransportConfig replaces the whole of the old one, so that a new address
	// is never sent the old one's credentials.
	TransportConfig *TransportConfig  `json:"transportConfig,omitempty"`
	Config          *ConnectionConfig `json:"config,omitempty"`
	Enabled         *bool             `json:"enabled,omitempty"`
	Status          policy.State      `json:"status,omitempty" enum:"active,disabled" doc:"Another way to say enabled."`
}

type connectionRecord struct {
	Connection
	Revision int    `json:"revision"` // rises when a running client must be replaced
	Sealed   []byte `json:"sealed"`   // its TransportConfig
}

func (c *connectionRecord) owner() string { return "connection " + c.ID }

func (c *connectionRecord) timeout() time.Duration {
	return time.Duration(c.Config.TimeoutMs) * time.Millisecond
}

func (g *Gateway) transportOf(c *connectionRecord) (t TransportConfig, err error) {
	plain, err := g.open(c.Sealed, c.owner())
	if err != nil {
		return t, err
	}
	err = json.Unmarshal(plain, &t)
	return t, err
}

// shownConnection adds what only the sealed configuration holds, if it can be opened.
func (g *Gateway) shownConnection(c connectionRecord) Connection {
	if t, err := g.transportOf(&c); err == nil {
		c.Target = t.view()
	}
	return c.Connection
}

// Connections returns a company's connections.
func (g *Gateway) Connections(ctx context.Context, companyID string) ([]Connection, error) {
	records, err := connections.all(ctx, g.db, companyID)
	all := make([]Connection, len(records))
	for i, r := range records {
		all[i] = g.shownConnection(r)
	}
	return all, err
}

// Connection returns one connection.
func (g *Gateway) Connection(ctx context.Context, id string) (Connection, error) {
	c, err := connections.get(ctx, g.db, id)
	return g.shownConnection(c), err
}

// CreateConnection adds a connection and discovers its tools. A server that does
// not answer is no error: Health says so, and it is tried again.
func (g *Gateway) CreateConnection(ctx context.Context, by, companyID string, in ConnectionInput) (Connection, error) {
	if in.TransportConfig == nil {
		return Connection{}, invalid("transportConfig is required: it takes either url and headers, or command, args and env")
	}
	return g.addConnection(ctx, by, companyID, "", in)
}

func (g *Gateway) addConnection(ctx context.Context, by, companyID string, transport Transport, in ConnectionInput) (Connection, error) {
	c, err := edit(ctx, g, by, func(ctx context.Context, tx *store.Tx) (connectionRecord, change, error) {
		others, err := connections.all(ctx, tx, companyID)
		if err != nil {
			return connectionRecord{}, change{}, err
		}
		base := slug(in.Name)
		prefix := base
		for n := 2; slices.ContainsFunc(others, func(o connectionRecord) bool { return o.Prefix == prefix }); n++ {
			prefix = base + "-" + strconv.Itoa(n)
		}
		c := connectionRecord{
			ID: store.NewID(), CompanyID: companyID, Prefix: prefix, Transport: transport, Enabled: true,
			Health: Health{Status: Unchecked}, CreatedAt: store.Now().Time}
		return g.saveConnection(ctx, tx, "connection.created", c, in)
	})
	if err != nil {
		return Connection{}, err
	}
	return g.discover(ctx, c)
}

// UpdateConnection changes the fields that in gives. Any change to its
// transport ends the pending approvals and trust rules of its tools.
func (g *Gateway) UpdateConnection(ctx context.Context, by, id string, in ConnectionInput) (Connection, error) {
	var before int
	c, err := edit(ctx, g, by, func(ctx context.Context, tx *store.Tx) (connectionRecord, change, error) {
		c, err := connections.get(ctx, tx, id)
		if err != nil {
			return c, change{}, err
		}
		before = c.Revision
		return g.saveConnection(ctx, tx, "connection.updated", c, in)
	})
	if err != nil || c.Revision == before {
		return g.shownConnection(c), err
	}
	g.pool.retire(c.ID, c.Revision)
	return g.discover(ctx, c)
}

func (g *Gateway) discover(ctx context.Context, c connectionRecord) (Connection, error) {
	if _, err := g.refresh(ctx, c.ID); err != nil {
		if _, refused := errors.AsType[*Error](err); !refused {
			g.log.Warn().Err(err).Str("connection", c.ID).Msg("discovery failed")
		}
	}
	return g.Connection(context.WithoutCancel(ctx), c.ID)
}

func (g *Gateway) saveConnection(ctx context.Context, tx *store.Tx, event string, c connectionRecord, in ConnectionInput) (connectionRecord, change, error) {
	wasEnabled := c.Enabled
	if err := c.apply(in); err != nil {
		return c, change{}, err
	}
	if c.ApplicationID != "" {
		if _, err := applications.owned(ctx, tx, c.CompanyID, c.ApplicationID); err != nil {
			return c, change{}, err
		}
	}
	if in.TransportConfig != nil {
		if err := g.setTransport(ctx, tx, &c, in); err != nil {
			return c, change{}, err
		}
	}
	if in.TransportConfig != nil || c.Enabled != wasEnabled {
		c.Revision++
	}
	return c, changed(c.CompanyID, event, c.Name, c.Connection), connections.put(ctx, tx, c.CompanyID, c.ID, c)
}

func (c *connectionRecord) apply(in ConnectionInput) error {
	c.Name = cmp.Or(in.Name, c.Name)
	assign(&c.ApplicationID, in.ApplicationID)
	assign(&c.Config, in.Config)
	assign(&c.Enabled, in.Enabled)
	c.Config.TimeoutMs = cmp.Or(c.Config.TimeoutMs, defaultTimeoutMs)
	switch quarantine := c.Config.QuarantineNewEntries; {
	case quarantine != nil && !*quarantine:
		return invalid("config.quarantineNewEntries cannot be false: release the tools that you have reviewed")
	case in.Transport != "" && in.TransportConfig == nil:
		return invalid("transport needs transportConfig")
	case in.Status != "" && in.Enabled != nil && *in.Enabled != (in.Status == policy.Enabled):
		return invalid("status and enabled disagree")
	case in.Status != "":
		c.Enabled = in.Status == policy.Enabled
	}
	return check(checkName("name", c.Name), checkState(cmp.Or(in.Status, policy.Enabled)), checkRange("config.timeoutMs", c.Config.TimeoutMs, 1, maxTimeoutMs))
}

func (g *Gateway) setTransport(ctx context.Context, tx *store.Tx, c *connectionRecord, in ConnectionInput) error {
	t := *in.TransportConfig
	transport, err := t.check(in.Transport)
	if err != nil {
		return invalid("%v", err)
	}
	view := t.view()
	if view.HasCredentials && g.box == nil {
		return refusal(http.StatusUnprocessableEntity, SecretKeyMissing,
			"headers, env, and credentials in a URL or in args are stored encrypted: set SALLYPORT_SECRET_KEY and restart")
	}
	plain, err := json.Marshal(t)
	if err != nil {
		return err
	}
	// Even another credential may lead to another account's data.
	if old, _ := g.open(c.Sealed, c.owner()); !bytes.Equal(old, plain) {
		err = reviseTools(ctx, tx, c)
	}
	c.Transport, c.Target, c.Sealed = transport, view.unsealed(), g.seal(plain, c.owner())
	return err
}

func reviseTools(ctx context.Context, tx *store.Tx, c *connectionRecord) error {
	entries, err := entriesOf(ctx, tx, c)
	if err != nil {
		return err
	}
	for i := range entries {
		entries[i].Revision++
	}
	return putEntries(ctx, tx, entries...)
}

// DeleteConnection removes a connection, its credentials and its tools.
func (g *Gateway) DeleteConnection(ctx context.Context, by, id string) (Connection, error) {
	return edit(ctx, g, by, func(ctx context.Context, tx *store.Tx) (Connection, change, error) {
		c, err := connections.get(ctx, tx, id)
		if err != nil {
			return Connection{}, change{}, err
		}
		if _, err = tx.ExecContext(ctx, `DELETE FROM gateway_catalog WHERE connection_id = $1`, id); err == nil {
			err = connections.delete(ctx, tx, id)
		}
		tx.OnCommit(func() { g.pool.retire(id, c.Revision+1) })
		return g.shownConnection(c), changed(c.CompanyID, "connection.deleted", c.Name, c.Connection), err
	})
}

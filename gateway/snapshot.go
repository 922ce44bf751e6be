package gateway

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"

	"sallyport/gateway/internal/mcpwire"
	"sallyport/gateway/policy"
	"sallyport/internal/store"
)

// snapshot is a company's configuration at one version. It never changes.
type snapshot struct {
	version int64
	rules   *policy.Rules
	targets map[string]*target // by catalog entry
}

// target is what it takes to show and to call a tool.
type target struct {
	toolName    string
	revision    int
	definition  func() json.RawMessage // under the name that agents use
	inputSchema func() json.RawMessage
	connection  *connectionRecord // nil for a built-in tool
	builtin     *Builtin
}

const builtinPrefix = "builtin:"

func isBuiltin(catalogEntryID string) bool { return strings.HasPrefix(catalogEntryID, builtinPrefix) }

// readVersion returns 0 for a company that has nothing stored yet.
func readVersion(ctx context.Context, q store.Querier, companyID string) (int64, error) {
	version, err := store.One(ctx, q, store.Value[int64], `SELECT version FROM gateway_companies WHERE id = $1`, store.Text(companyID))
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return 0, fmt.Errorf("reading the company's version: %w", err)
	}
	return version, nil
}

// current returns a snapshot that was current during the call.
func (g *Gateway) current(ctx context.Context, companyID string) (s *snapshot, err error) {
	version, err := readVersion(ctx, g.db, companyID)
	if err != nil {
		return nil, err
	}
	if s, ok := g.snapshots.Get(companyID); ok && s.version == version {
		return s, nil
	}
	// Only while holding the writer do several tables show one moment.
	err = g.db.Write(ctx, func(ctx context.Context, tx *store.Tx) error {
		s, err = g.currentIn(ctx, tx, companyID)
		return err
	})
	return s, err
}

// currentIn returns the snapshot that holds until tx ends or changes something.
func (g *Gateway) currentIn(ctx context.Context, tx *store.Tx, companyID string) (*snapshot, error) {
	version, err := readVersion(ctx, tx, companyID)
	if err != nil {
		return nil, err
	}
	if s, ok := g.snapshots.Get(companyID); ok && s.version == version {
		return s, nil
	}
	var c configuration
	if version > 0 {
		if c, err = readConfiguration(ctx, tx, companyID); err != nil {
			return nil, fmt.Errorf("reading the company's configuration: %w", err)
		}
	}
	s, err := c.compile(version, g.builtins)
	if err == nil {
		// Not sooner: after a rollback, this version would come to mean something else.
		tx.OnCommit(func() { g.snapshots.Add(companyID, s) })
	}
	return s, err
}

type configuration struct {
	applications []Application
	connections  []connectionRecord
	catalog      []CatalogEntry
	profiles     []policy.Profile
	policies     []policy.Policy
}

func readConfiguration(ctx context.Context, tx *store.Tx, companyID string) (c configuration, err error) {
	var errs [5]error
	c.applications, errs[0] = applications.all(ctx, tx, companyID)
	c.connections, errs[1] = connections.all(ctx, tx, companyID)
	c.catalog, errs[2] = catalog.all(ctx, tx, companyID)
	c.profiles, errs[3] = profiles.all(ctx, tx, companyID)
	c.policies, errs[4] = policies.all(ctx, tx, companyID)
	return c, errors.Join(errs[:]...)
}

func (c configuration) compile(version int64, builtins []Builtin) (*snapshot, error) {
	s := &snapshot{version: version, targets: map[string]*target{}}
	var tools []policy.Tool
	for _, b := range builtins {
		id := builtinPrefix + b.Name
		tools = append(tools, policy.Tool{ID: id, Name: b.Name, ToolName: b.Name, Risk: policy.Read, Status: policy.Active, Builtin: true})
		s.targets[id] = &target{definition: b.definition, builtin: &b}
	}
	apps := map[string]Application{}
	for _, a := range c.applications {
		apps[a.ID] = a
	}
	conns := map[string]*connectionRecord{}
	for _, conn := range c.connections {
		conns[conn.ID] = &conn
	}
	for _, e := range c.catalog {
		conn := conns[e.ConnectionID]
		app := apps[conn.ApplicationID]
		tools = append(tools, policy.Tool{
			ID: e.ID, Name: e.Name, ToolName: e.ToolName, Risk: e.Risk, Status: e.Status, Revision: e.Revision,
			ConnectionID: conn.ID, ConnectionDisabled: !conn.Enabled,
			ApplicationID: app.ID, ApplicationKey: app.Key, ApplicationDisabled: app.Status == policy.Disabled,
		})
		s.targets[e.ID] = &target{
			toolName: e.ToolName, revision: e.Revision, connection: conn,
			definition:  sync.OnceValue(func() json.RawMessage { return renamed(e.Definition, e.Name) }),
			inputSchema: sync.OnceValue(func() json.RawMessage { return mcpwire.Member(e.Definition, "inputSchema") }),
		}
	}
	var err error
	s.rules, err = policy.Compile(tools, c.profiles, c.policies)
	return s, err
}

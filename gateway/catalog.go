package gateway

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"sallyport/gateway/policy"
	"sallyport/internal/store"
)

const (
	entriesPerStatement = 64
	// maxCatalog counts removed tools too, which are kept so that their return is
	// noticed. Without it, a server that keeps renaming its tools would fill the
	// database and every replica's memory.
	maxCatalog = 20_000
)

// CatalogEntry is one tool of one connection.
type CatalogEntry struct {
	ID           string      `json:"id"`
	CompanyID    string      `json:"companyId"`
	ConnectionID string      `json:"connectionId"`
	Name         string      `json:"name" doc:"As agents see it."`
	ToolName     string      `json:"toolName" doc:"As its server knows it."`
	Description  string      `json:"description,omitempty"`
	Risk         policy.Risk `json:"riskLevel" enum:"read,write,destructive"`
	// InferredRisk follows from the definition. Risk differs if an operator said so.
	InferredRisk     policy.Risk      `json:"inferredRiskLevel" enum:"read,write,destructive"`
	Status           policy.Status    `json:"status" enum:"active,quarantined,removed"`
	QuarantineReason QuarantineReason `json:"quarantineReason,omitempty"`
	Definition       json.RawMessage  `json:"definition"`
	DefinitionHash   string           `json:"definitionHash"`
	// ReleasedDefinition is the last one that agents could call. It is kept from
	// a change until the next release.
	ReleasedDefinition json.RawMessage `json:"releasedDefinition,omitempty"`
	Revision           int             `json:"revision"`
	ChangedAt          time.Time       `json:"changedAt"`
}

// QuarantineReason says why a tool waits for an operator.
type QuarantineReason string

// The reasons for a quarantine.
const (
	NewTool      QuarantineReason = "new_tool"
	ChangedTool  QuarantineReason = "definition_changed"
	ReturnedTool QuarantineReason = "returned"
)

// toolChange is what the audit log keeps of an entry.
type toolChange struct {
	CatalogEntryID string      `json:"catalogEntryId"`
	Risk           policy.Risk `json:"riskLevel"`
	DefinitionHash string      `json:"definitionHash"`
}

func (e *CatalogEntry) changed(event string) change {
	c := changed(e.CompanyID, event, e.Name, toolChange{e.ID, e.Risk, e.DefinitionHash})
	c.Reason = string(e.QuarantineReason)
	return c
}

func entriesOf(ctx context.Context, q store.Querier, c *connectionRecord) ([]CatalogEntry, error) {
	return store.All(ctx, q, document[CatalogEntry], `SELECT doc FROM gateway_catalog WHERE connection_id = $1 ORDER BY seq`, c.ID)
}

// putEntries stores many entries in one statement: every call waits for the
// transaction, and a server may list thousands of tools.
func putEntries(ctx context.Context, tx *store.Tx, entries ...CatalogEntry) error {
	for some := range slices.Chunk(entries, entriesPerStatement) {
		var args store.Args
		rows := make([]string, len(some))
		for i, e := range some {
			doc, err := encode(e)
			if err != nil {
				return fmt.Errorf("encoding the tool %s: %w", e.Name, err)
			}
			rows[i] = "(" + args.Add(e.ID, e.CompanyID, e.ConnectionID, string(doc)) + ")"
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO gateway_catalog (id, company_id, connection_id, doc) VALUES `+strings.Join(rows, ", ")+`
			ON CONFLICT (id) DO UPDATE SET doc = excluded.doc`, args...)
		if err != nil {
			return fmt.Errorf("storing tools: %w", err)
		}
	}
	return nil
}

// Catalog returns a connection's tools, in the order of their discovery.
func (g *Gateway) Catalog(ctx context.Context, connectionID string) ([]CatalogEntry, error) {
	c, err := connections.get(ctx, g.db, connectionID)
	if err != nil {
		return nil, err
	}
	return entriesOf(ctx, g.db, &c)
}

// CompanyCatalog returns the tools of all a company's connections.
func (g *Gateway) CompanyCatalog(ctx context.Context, companyID string) ([]CatalogEntry, error) {
	return catalog.all(ctx, g.db, companyID)
}

// ReleaseInput pins a release to what the operator reviewed.
type ReleaseInput struct {
	DefinitionHash string `json:"definitionHash,omitempty" doc:"If given, the release is refused unless the entry still has this hash."`
}

// Release ends a tool's quarantine.
func (g *Gateway) Release(ctx context.Context, by, connectionID, entryID string, in ReleaseInput) (CatalogEntry, error) {
	return g.editEntry(ctx, by, "tool.released", connectionID, entryID, in.DefinitionHash, func(e *CatalogEntry) {
		e.Status, e.QuarantineReason, e.ReleasedDefinition = policy.Active, "", nil
	})
}

// ReclassifyInput gives a tool's risk.
type ReclassifyInput struct {
	Risk           policy.Risk `json:"riskLevel" enum:"read,write,destructive"`
	DefinitionHash string      `json:"definitionHash,omitempty" doc:"If given, the change is refused unless the entry still has this hash."`
}

// Reclassify sets a tool's risk, which ends its pending approvals and trust
// rules but not its quarantine. A lowered risk lasts until the definition changes.
func (g *Gateway) Reclassify(ctx context.Context, by, connectionID, entryID string, in ReclassifyInput) (CatalogEntry, error) {
	if err := check(policy.OneOf("riskLevel", in.Risk, policy.Risks...)); err != nil {
		return CatalogEntry{}, err
	}
	return g.editEntry(ctx, by, "tool.reclassified", connectionID, entryID, in.DefinitionHash, func(e *CatalogEntry) {
		if e.Risk != in.Risk {
			e.Risk = in.Risk
			e.Revision++
		}
	})
}

func (g *Gateway) editEntry(ctx context.Context, by, event, connectionID, entryID, seenHash string, apply func(*CatalogEntry)) (CatalogEntry, error) {
	return edit(ctx, g, by, func(ctx context.Context, tx *store.Tx) (CatalogEntry, change, error) {
		e, err := catalog.get(ctx, tx, entryID)
		switch {
		case err != nil:
			return e, change{}, err
		case e.ConnectionID != connectionID:
			return e, change{}, notFound(catalog.noun, entryID)
		case e.Status == policy.Removed:
			return e, change{}, refusal(http.StatusConflict, Conflict, "the server no longer lists %s", e.Name)
		case seenHash != "" && seenHash != e.DefinitionHash:
			return e, change{}, refusal(http.StatusConflict, DefinitionChanged, "the definition of %s has changed since you saw it: review it again", e.Name)
		}
		apply(&e)
		return e, e.changed(event), putEntries(ctx, tx, e)
	})
}

// reconcile returns the entries that a server's present list adds or changes, and
// the new tools for which a catalog of so many entries has no room.
func reconcile(c *Connection, entries []CatalogEntry, listed []definition, limit int, now time.Time) (updates []CatalogEntry, left []InvalidTool) {
	unlisted, room := map[string]CatalogEntry{}, limit-len(entries)
	for _, e := range entries {
		unlisted[e.Name] = e
	}
	for _, d := range listed {
		name := nameFor(c.Prefix, d.name)
		e, known := unlisted[name]
		delete(unlisted, name)
		switch {
		case !known && room <= 0:
			left = append(left, InvalidTool{d.name, fmt.Sprintf("the connection has had %d tools, which is the limit: delete it and connect again", limit)})
			continue
		case !known:
			room--
			e = CatalogEntry{ID: store.NewID(), CompanyID: c.CompanyID, ConnectionID: c.ID, Name: name, Status: policy.Active}
			if d.risk != policy.Read {
				e.Status, e.QuarantineReason = policy.Quarantined, NewTool
			}
		case e.DefinitionHash != d.hash:
			e.withdraw(policy.Quarantined, ChangedTool)
		case e.Status == policy.Removed:
			e.withdraw(policy.Quarantined, ReturnedTool)
		default:
			continue
		}
		if e.DefinitionHash != d.hash {
			e.Risk, e.InferredRisk = policy.Worse(e.Risk, d.risk), d.risk
		}
		e.ToolName, e.Description, e.Definition, e.DefinitionHash, e.ChangedAt = d.name, d.description, d.raw, d.hash, now
		updates = append(updates, e)
	}
	for _, e := range entries {
		if _, gone := unlisted[e.Name]; gone && e.Status != policy.Removed {
			e.withdraw(policy.Removed, "")
			e.ChangedAt = now
			updates = append(updates, e)
		}
	}
	return updates, left
}

func (e *CatalogEntry) withdraw(status policy.Status, reason QuarantineReason) {
	if e.Status == policy.Active {
		e.ReleasedDefinition = e.Definition
	}
	e.Status, e.QuarantineReason = status, reason
	e.Revision++
}

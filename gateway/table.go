package gateway

import (
	"context"
	"encoding/json"
	"encoding/json/jsontext"
	jsonv2 "encoding/json/v2"
	"errors"
	"fmt"

	"sallyport/gateway/policy"
	"sallyport/internal/audit"
	"sallyport/internal/store"
)

// table holds one kind of a company's configuration, as JSON documents.
type table[T any] struct{ name, noun string }

var (
	applications = table[Application]{"gateway_applications", "application"}
	connections  = table[connectionRecord]{"gateway_connections", "connection"}
	catalog      = table[CatalogEntry]{"gateway_catalog", "catalog entry"}
	profiles     = table[policy.Profile]{"gateway_profiles", "profile"}
	policies     = table[policy.Policy]{"gateway_policies", "policy"}
)

func document[T any](v *T) []any { return []any{store.JSON(v)} }

func (t table[T]) get(ctx context.Context, q store.Querier, id string) (T, error) {
	return t.one(ctx, q, id, `id = $1`, store.Text(id))
}

// owned finds nothing of another company's.
func (t table[T]) owned(ctx context.Context, q store.Querier, companyID, id string) (T, error) {
	return t.one(ctx, q, id, `id = $1 AND company_id = $2`, store.Text(id), store.Text(companyID))
}

func (t table[T]) one(ctx context.Context, q store.Querier, id, where string, args ...any) (T, error) {
	v, err := store.One(ctx, q, document[T], `SELECT doc FROM `+t.name+` WHERE `+where, args...)
	if errors.Is(err, store.ErrNotFound) {
		err = notFound(t.noun, id)
	}
	return v, err
}

// all returns a company's documents, oldest first. The company must exist.
func (t table[T]) all(ctx context.Context, q store.Querier, companyID string) ([]T, error) {
	all, err := store.All(ctx, q, document[T], `SELECT doc FROM `+t.name+` WHERE company_id = $1 ORDER BY seq`, store.Text(companyID))
	if err == nil && len(all) == 0 {
		_, err = readCompany(ctx, q, companyID)
	}
	return all, err
}

func (t table[T]) put(ctx context.Context, tx *store.Tx, companyID, id string, v T) error {
	doc, err := encode(v)
	if err == nil {
		_, err = tx.ExecContext(ctx, `INSERT INTO `+t.name+` (id, company_id, doc) VALUES ($1, $2, $3)
			ON CONFLICT (id) DO UPDATE SET doc = excluded.doc`, id, companyID, string(doc))
	}
	if err != nil {
		return fmt.Errorf("storing %s %s: %w", t.noun, id, err)
	}
	return nil
}

// encode leaves a server's strings as it spelt them, which json.Marshal does not.
func encode[T any](v T) ([]byte, error) {
	return jsonv2.Marshal(v, json.DefaultOptionsV1(), jsontext.EscapeForHTML(false), jsontext.EscapeForJS(false))
}

func (t table[T]) delete(ctx context.Context, tx *store.Tx, id string) error {
	_, err := tx.ExecContext(ctx, `DELETE FROM `+t.name+` WHERE id = $1`, id)
	return err
}

// change is the record of an edit.
type change = audit.Entry

// changed describes an edit. Its details must hold no secret.
func changed[T any](companyID, event, subject string, details T) change {
	return audit.With(change{CompanyID: companyID, Action: audit.Action(changeActions + event), Outcome: audit.Noted, Subject: subject}, details)
}

// edit is the way to change configuration. With the change it commits its
// record, and the new version that makes it bind on every replica.
func edit[T any](ctx context.Context, g *Gateway, by string, f func(context.Context, *store.Tx) (T, change, error)) (T, error) {
	var result T
	err := g.db.Write(ctx, func(ctx context.Context, tx *store.Tx) error {
		v, c, err := f(ctx, tx)
		if err != nil {
			return err
		}
		tx.OnCommit(func() { result = v })
		c.Actor = by
		return publish(ctx, tx, c)
	})
	return result, err
}

// publish records changes to one company, and raises its version.
func publish(ctx context.Context, tx *store.Tx, changes ...change) error {
	if err := audit.Append(ctx, tx, changes...); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `UPDATE gateway_companies SET version = version + 1 WHERE id = $1`, changes[0].CompanyID)
	return err
}

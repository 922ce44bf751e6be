package gateway

import (
	"context"
	"errors"
	"fmt"

	"sallyport/internal/store"
)

// Company is a tenant: it sees nothing of another's tools, requests or records.
type Company struct {
	ID        string     `json:"id"`
	Name      string     `json:"name"`
	CreatedAt store.Time `json:"createdAt"`
}

// EnsureCompany creates a company, or renames the one that has this id.
func EnsureCompany(ctx context.Context, tx *store.Tx, id, name string) error {
	_, err := tx.ExecContext(ctx, `
		INSERT INTO gateway_companies (id, name, version, created_at) VALUES ($1, $2, 1, $3)
		ON CONFLICT (id) DO UPDATE SET name = excluded.name WHERE gateway_companies.name <> excluded.name`,
		id, store.Text(name), store.Now())
	if err != nil {
		return fmt.Errorf("storing company %s: %w", id, err)
	}
	return nil
}

// CompanyInput describes a new company.
type CompanyInput struct {
	Name string `json:"name"`
}

// CreateCompany adds a company that has no GitHub installation behind it.
func (g *Gateway) CreateCompany(ctx context.Context, by string, in CompanyInput) (Company, error) {
	if err := check(checkName("name", in.Name)); err != nil {
		return Company{}, err
	}
	return edit(ctx, g, by, func(ctx context.Context, tx *store.Tx) (Company, change, error) {
		id := store.NewID()
		if err := EnsureCompany(ctx, tx, id, in.Name); err != nil {
			return Company{}, change{}, err
		}
		c, err := readCompany(ctx, tx, id)
		return c, changed(id, "company.created", id, c), err
	})
}

// Companies returns every company, by name.
func (g *Gateway) Companies(ctx context.Context) ([]Company, error) {
	return store.All(ctx, g.db, companyColumns, `SELECT id, name, created_at FROM gateway_companies ORDER BY name, id`)
}

// Company returns one company.
func (g *Gateway) Company(ctx context.Context, id string) (Company, error) {
	return readCompany(ctx, g.db, id)
}

func companyColumns(c *Company) []any { return []any{&c.ID, &c.Name, &c.CreatedAt} }

func readCompany(ctx context.Context, q store.Querier, id string) (Company, error) {
	c, err := store.One(ctx, q, companyColumns, `SELECT id, name, created_at FROM gateway_companies WHERE id = $1`, store.Text(id))
	if errors.Is(err, store.ErrNotFound) {
		err = notFound("company", id)
	}
	return c, err
}

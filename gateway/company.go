package gateway

import (
	"context"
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

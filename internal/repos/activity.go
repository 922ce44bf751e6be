package repos

import (
	"context"

	"sallyport/internal/store"
)

// ByActivity returns every repository, the one with the newest audit record first.
func ByActivity(ctx context.Context, q store.Querier) ([]Repository, error) {
	return store.All(ctx, q, columns, selectRepositories+`ORDER BY
		coalesce((SELECT max(seq) FROM audit_log WHERE repository_id <> 0 AND repository_id = repositories.id), 0) DESC, id`)
}

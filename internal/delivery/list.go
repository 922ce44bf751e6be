package delivery

import (
	"context"

	"sallyport/internal/store"
)

// OnThread returns every delivery, open or closed, that has number as its issue
// or its pull request. They come in no order.
func OnThread(ctx context.Context, q store.Querier, repository int64, number int) ([]*Delivery, error) {
	return store.All(ctx, q, document, `
		SELECT document FROM deliveries WHERE repository_id = $1 AND issue = $2
		UNION
		SELECT document FROM deliveries WHERE repository_id = $1 AND pull_request = $2`, repository, number)
}

package delivery

import (
	"context"
	"errors"

	"sallyport/internal/store"
)

// ErrChanged means that a delivery was saved by someone else since it was read.
var ErrChanged = errors.New("the delivery has changed since it was read")

func document(d **Delivery) []any { return []any{store.JSON(d)} }

// Save stores a delivery, or returns ErrChanged.
func Save(ctx context.Context, tx *store.Tx, d *Delivery) error {
	d.Version++
	saved, err := store.Changed(tx.ExecContext(ctx, `
		INSERT INTO deliveries (id, repository_id, issue, pull_request, head_sha, closed, version, document)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
		ON CONFLICT (id) DO UPDATE SET pull_request = $4, head_sha = $5, closed = $6, version = $7, document = $8
		WHERE deliveries.version + 1 = $7`,
		d.ID, d.Repository, d.Issue, d.PullRequest, d.HeadSHA, d.Closed, d.Version, store.JSON(d)))
	if err == nil && !saved {
		return ErrChanged
	}
	return err
}

// Get returns a delivery, or store.ErrNotFound.
func Get(ctx context.Context, q store.Querier, id string) (*Delivery, error) {
	return store.One(ctx, q, document, `SELECT document FROM deliveries WHERE id = $1`, id)
}

// Open returns a repository's open deliveries that have number as their issue
// or pull request or, if number is 0, sha as their head.
func Open(ctx context.Context, q store.Querier, repository int64, number int, sha string) ([]*Delivery, error) {
	const open = `SELECT document FROM deliveries WHERE NOT closed AND repository_id = $1 AND `
	if number == 0 {
		return store.All(ctx, q, document, open+`head_sha = $2`, repository, sha)
	}
	return store.All(ctx, q, document, open+`(issue = $2 OR pull_request = $2)`, repository, number)
}

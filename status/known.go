package status

import (
	"context"

	"sallyport/internal/store"
)

// Judged reports whether a pull request has had a verdict on any commit.
func Judged(ctx context.Context, q store.Querier, repository int64, number int) (bool, error) {
	return store.One(ctx, q, store.Value[bool],
		`SELECT EXISTS (SELECT 1 FROM verdicts WHERE repository_id = $1 AND number = $2)`, repository, number)
}

// Queued reports whether Enqueue has been told of a commit.
func Queued(ctx context.Context, q store.Querier, repository int64, sha string) (bool, error) {
	return store.One(ctx, q, store.Value[bool],
		`SELECT EXISTS (SELECT 1 FROM verdicts WHERE repository_id = $1 AND sha = $2 AND source_sha <> sha)`, repository, sha)
}

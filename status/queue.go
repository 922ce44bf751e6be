package status

import (
	"context"
	"fmt"

	"sallyport/internal/store"
)

// QueueCommit is a commit that a merge queue has made.
type QueueCommit struct {
	Repository int64
	SHA        string
	BaseSHA    string // the entry ahead of it, if there is one
	Number     int    // the pull request that it adds
	HeadSHA    string // of that pull request
}

// Enqueue gives a merge-queue commit the verdicts of its pull request and of
// those ahead of it, and keeps them in step from then on. A pull request with
// no verdict gives a failure. It returns the statuses to publish.
func Enqueue(ctx context.Context, tx *store.Tx, c QueueCommit) ([]Key, error) {
	for _, name := range []Context{Trust, Review, Delivery} {
		v, err := Get(ctx, tx, Key{c.Repository, c.HeadSHA, name}, c.Number)
		if err != nil {
			return nil, err
		}
		if v.State == "" {
			if name == Delivery { // most pull requests are no delivery's
				continue
			}
			v = Verdict{Number: c.Number, State: Failure, Description: fmt.Sprintf("Pull request #%d has no verdict on its head commit", c.Number)}
		}
		if err := put(ctx, tx, Key{c.Repository, c.SHA, name}, c.HeadSHA, v); err != nil {
			return nil, err
		}
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO queue_commits (repository_id, sha, base_sha) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING`,
		c.Repository, c.SHA, c.BaseSHA)
	if err != nil {
		return nil, err
	}
	// Events come in any order, so commits that are built on this one may be known already.
	const line = `WITH RECURSIVE line (sha) AS (
		SELECT CAST($2 AS TEXT) UNION
		SELECT q.sha FROM queue_commits AS q JOIN line ON q.base_sha = line.sha WHERE q.repository_id = $1) `
	_, err = tx.ExecContext(ctx, line+`
		INSERT INTO verdicts (repository_id, sha, context, number, source_sha, state, description, url, run_id)
		SELECT v.repository_id, line.sha, context, number, source_sha, state, description, url, run_id FROM verdicts AS v, line
		WHERE v.repository_id = $1 AND v.sha IN ($2, $3) AND v.source_sha <> v.sha
		ON CONFLICT DO NOTHING`, c.Repository, c.SHA, c.BaseSHA)
	if err != nil {
		return nil, err
	}
	return store.All(ctx, tx, func(k *Key) []any { return []any{&k.Repository, &k.SHA, &k.Context} },
		line+`SELECT DISTINCT repository_id, sha, context FROM verdicts WHERE repository_id = $1 AND sha IN (SELECT sha FROM line)`, c.Repository, c.SHA)
}

// Dequeue forgets a commit that has left the queue, so that it passes nothing
// on to those that are later built on it.
func Dequeue(ctx context.Context, tx *store.Tx, repository int64, sha string) error {
	_, err := tx.ExecContext(ctx, `DELETE FROM verdicts WHERE repository_id = $1 AND sha = $2 AND source_sha <> sha`, repository, sha)
	if err == nil {
		_, err = tx.ExecContext(ctx, `DELETE FROM queue_commits WHERE repository_id = $1 AND sha = $2`, repository, sha)
	}
	return err
}

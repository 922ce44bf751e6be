package status

import (
	"context"
	"errors"

	"sallyport/internal/store"
)

// unowned is the pull request of a verdict that only covers a forgery.
const unowned = 0

const selectVerdicts = `SELECT number, state, description, url, run_id FROM verdicts
	WHERE repository_id = $1 AND sha = $2 AND context = $3`

func verdictColumns(v *Verdict) []any {
	return []any{&v.Number, &v.State, &v.Description, &v.URL, &v.RunID}
}

// Get returns a pull request's verdict, or the zero Verdict if it has none.
func Get(ctx context.Context, q store.Querier, key Key, number int) (Verdict, error) {
	v, err := store.One(ctx, q, verdictColumns, selectVerdicts+` AND number = $4`, key.Repository, key.SHA, string(key.Context), number)
	if errors.Is(err, store.ErrNotFound) {
		return Verdict{}, nil
	}
	return v, err
}

// Set stores a verdict, and returns the statuses that must now be published:
// none if nothing changed, and more than one if the commit is in a merge queue.
func Set(ctx context.Context, tx *store.Tx, key Key, v Verdict) ([]Key, error) {
	v.Description = fit(v.Description)
	old, err := Get(ctx, tx, key, v.Number)
	if err != nil {
		return nil, err
	}
	if old == v {
		// It may have been forged since, too often to be overwritten unasked.
		stale, err := store.One(ctx, tx, store.Value[bool], `SELECT EXISTS (SELECT 1 FROM statuses
			WHERE repository_id = $1 AND sha = $2 AND context = $3 AND posted = '')`, key.Repository, key.SHA, string(key.Context))
		if err != nil || !stale {
			return nil, err
		}
	}
	if err := put(ctx, tx, key, key.SHA, v); err != nil {
		return nil, err
	}
	return store.All(ctx, tx, func(k *Key) []any { *k = key; return []any{&k.SHA} }, `
		UPDATE verdicts SET state = $5, description = $6, url = $7
		WHERE repository_id = $1 AND source_sha = $2 AND context = $3 AND number = $4 RETURNING sha`,
		key.Repository, key.SHA, string(key.Context), v.Number, string(v.State), v.Description, v.URL)
}

func put(ctx context.Context, tx *store.Tx, key Key, source string, v Verdict) error {
	_, err := tx.ExecContext(ctx, `DELETE FROM verdicts WHERE repository_id = $1 AND sha = $2 AND context = $3 AND number IN ($4, $5)`,
		key.Repository, key.SHA, string(key.Context), v.Number, unowned)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `
		INSERT INTO verdicts (repository_id, sha, context, number, source_sha, state, description, url, run_id)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`,
		key.Repository, key.SHA, string(key.Context), v.Number, source, string(v.State), v.Description, v.URL, v.RunID)
	return err
}

// Close forgets what a closed pull request held against its head commit, so that
// it hides no other's verdict there. Until there is another, GitHub goes on
// showing it. It returns the statuses to publish.
func Close(ctx context.Context, tx *store.Tx, repository int64, sha string, number int) ([]Key, error) {
	return store.All(ctx, tx, func(k *Key) []any { return []any{&k.Repository, &k.SHA, &k.Context} }, `
		DELETE FROM verdicts WHERE repository_id = $1 AND sha = $2 AND number = $3 AND context IN ($4, $5) AND state IN ($6, $7)
		RETURNING repository_id, sha, context`,
		repository, sha, number, string(Trust), string(Review), string(Failure), string(Error))
}

// Forged notes that someone else has posted one of our statuses, and reports
// whether to publish ours over it. That is done once per commit, because a
// forger who answers back would otherwise use up the commit's 1,000 statuses.
func Forged(ctx context.Context, tx *store.Tx, key Key) (overwrite bool, err error) {
	before, err := readLedger(ctx, tx, key)
	if err != nil {
		return false, err
	}
	_, err = tx.ExecContext(ctx, `
		INSERT INTO statuses (repository_id, sha, context, overwritten) VALUES ($1, $2, $3, TRUE)
		ON CONFLICT (repository_id, sha, context) DO UPDATE SET posted = '', in_doubt = FALSE, overwritten = TRUE`,
		key.Repository, key.SHA, string(key.Context))
	if err != nil || before.overwritten {
		return false, err
	}
	verdicts, err := store.All(ctx, tx, verdictColumns, selectVerdicts, key.Repository, key.SHA, string(key.Context))
	if err == nil && len(verdicts) == 0 {
		err = put(ctx, tx, key, key.SHA, Verdict{Number: unowned, State: Error, Description: "Someone else posted this status. Sallyport has no verdict on this commit."})
	}
	return true, err
}

package runs

import (
	"context"
	"time"

	"sallyport/internal/secret"
	"sallyport/internal/store"
)

func document(r **Run) []any { return []any{store.JSON(r)} }

// Save stores a run. Outside the Write in which the run was read, it would
// overwrite what others have changed since.
func Save(ctx context.Context, tx *store.Tx, r *Run) error {
	_, err := tx.ExecContext(ctx, `
		INSERT INTO runs (id, repository_id, number, requester_id, created_at, state, ended, token_hash, workflow_run_id, document)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)
		ON CONFLICT (id) DO UPDATE SET state = $6, ended = $7, token_hash = $8, workflow_run_id = $9, document = $10`,
		r.ID, r.Repository.ID, r.Number, r.Requester.ID, store.At(r.CreatedAt),
		string(r.State), r.State.Ended(), r.TokenHash, r.WorkflowRunID, store.JSON(r))
	return err
}

// Get returns a run, or store.ErrNotFound.
func Get(ctx context.Context, q store.Querier, id string) (*Run, error) {
	return store.One(ctx, q, document, `SELECT document FROM runs WHERE id = $1`, store.Text(id))
}

// ByToken returns the run that a token was issued for, or store.ErrNotFound.
func ByToken(ctx context.Context, q store.Querier, token secret.Value) (*Run, error) {
	return store.One(ctx, q, document, `SELECT document FROM runs WHERE token_hash <> '' AND token_hash = $1`, token.Hash())
}

// ByWorkflow returns the runs that a workflow run was started for, or has claimed.
func ByWorkflow(ctx context.Context, q store.Querier, repository, workflowRun int64) ([]*Run, error) {
	return store.All(ctx, q, document,
		`SELECT document FROM runs WHERE workflow_run_id <> 0 AND repository_id = $1 AND workflow_run_id = $2`, repository, workflowRun)
}

// Open returns up to limit of a thread's runs that have not ended, oldest
// first. Only the first can be past Queued.
func Open(ctx context.Context, q store.Querier, repository int64, number, limit int) ([]*Run, error) {
	return store.All(ctx, q, document,
		`SELECT document FROM runs WHERE NOT ended AND repository_id = $1 AND number = $2 ORDER BY seq LIMIT $3`, repository, number, limit)
}

// Latest returns a thread's newest run, or store.ErrNotFound.
func Latest(ctx context.Context, q store.Querier, repository int64, number int) (*Run, error) {
	return store.One(ctx, q, document,
		`SELECT document FROM runs WHERE repository_id = $1 AND number = $2 ORDER BY seq DESC LIMIT 1`, repository, number)
}

// After returns the runs that followed r on its thread, oldest first.
func After(ctx context.Context, q store.Querier, r *Run) ([]*Run, error) {
	return store.All(ctx, q, document,
		`SELECT document FROM runs WHERE repository_id = $1 AND number = $2 AND seq > (SELECT seq FROM runs WHERE id = $3) ORDER BY seq`,
		r.Repository.ID, r.Number, r.ID)
}

// CountSince returns how many runs were asked for in a repository since a time,
// in all and by one person.
func CountSince(ctx context.Context, q store.Querier, repository, person int64, since time.Time) (all, own int, err error) {
	err = q.QueryRowContext(ctx,
		`SELECT count(*), count(*) FILTER (WHERE requester_id = $2) FROM runs WHERE repository_id = $1 AND created_at > $3`,
		repository, person, store.At(since)).Scan(&all, &own)
	return all, own, err
}

// File names a text that is kept with a run.
type File string

// A run's files.
const (
	DigestMarkdown File = "digest.md"
	DigestJSON     File = "digest.json"
	Report         File = "report"
)

// SaveFile stores a file, which can never be replaced.
func SaveFile(ctx context.Context, tx *store.Tx, id string, name File, content []byte) error {
	_, err := tx.ExecContext(ctx, `INSERT INTO run_files (run_id, name, created_at, content) VALUES ($1, $2, $3, $4)`,
		id, string(name), store.Now(), content)
	return err
}

// ReadFile returns a file, or store.ErrNotFound.
func ReadFile(ctx context.Context, q store.Querier, id string, name File) ([]byte, error) {
	return store.One(ctx, q, store.Value[[]byte], `SELECT content FROM run_files WHERE run_id = $1 AND name = $2`, id, string(name))
}

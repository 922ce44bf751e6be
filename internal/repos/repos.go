// Package repos remembers the repositories that the gatekeeper is installed on,
// and what only their webhooks can tell: who pushed, and who edited.
package repos

import (
	"context"
	"strconv"

	"sallyport/config"
	"sallyport/internal/audit"
	"sallyport/internal/gh"
	"sallyport/internal/store"
)

// Repository is a repository under its latest known name.
type Repository struct {
	gh.Repo
	Installation  int64  `json:"installation"`
	DefaultBranch string `json:"defaultBranch"`
}

// CompanyID returns the installation as the audit log and the gateway name it.
func (r Repository) CompanyID() string { return strconv.FormatInt(r.Installation, 10) }

// Thread names an issue or a pull request as GitHub would; 0 names the repository.
func (r Repository) Thread(number int) string {
	if number == 0 {
		return r.String()
	}
	return r.String() + "#" + strconv.Itoa(number)
}

// Entry places an audit entry on one of the repository's threads.
func (r Repository) Entry(number int, e audit.Entry) audit.Entry {
	e.CompanyID, e.RepositoryID, e.Subject = r.CompanyID(), r.ID, r.Thread(number)
	return e
}

const selectRepositories = `SELECT id, installation_id, owner, name, default_branch FROM repositories `

func columns(r *Repository) []any {
	return []any{&r.ID, &r.Installation, &r.Owner, &r.Name, &r.DefaultBranch}
}

// Get returns a repository, or store.ErrNotFound.
func Get(ctx context.Context, q store.Querier, id int64) (Repository, error) {
	return store.One(ctx, q, columns, selectRepositories+`WHERE id = $1`, id)
}

// Named returns the newest repository that was last seen under a name, or store.ErrNotFound.
func Named(ctx context.Context, q store.Querier, name gh.Repo) (Repository, error) {
	return store.One(ctx, q, columns, selectRepositories+`WHERE lower(owner) = lower($1) AND lower(name) = lower($2) ORDER BY id DESC LIMIT 1`, name.Owner, name.Name)
}

// All returns every repository, by name.
func All(ctx context.Context, q store.Querier) ([]Repository, error) {
	return store.All(ctx, q, columns, selectRepositories+`ORDER BY lower(owner), lower(name)`)
}

// Save adds a repository, or updates its name, installation and default branch.
func Save(ctx context.Context, tx *store.Tx, r Repository) error {
	_, err := tx.ExecContext(ctx, `
		INSERT INTO repositories (id, installation_id, owner, name, default_branch) VALUES ($1, $2, $3, $4, $5)
		ON CONFLICT (id) DO UPDATE SET installation_id = $2, owner = $3, name = $4, default_branch = $5`,
		r.ID, r.Installation, store.Text(r.Owner), store.Text(r.Name), store.Text(r.DefaultBranch))
	return err
}

// LastConfig returns the configuration as it was last read, or nil. It may be
// out of date, so it must admit nobody: it is for wording a refusal, and for
// staying quiet in observe mode while the file cannot be read.
func LastConfig(ctx context.Context, q store.Querier, id int64) (*config.Repository, error) {
	return store.One(ctx, q, func(c **config.Repository) []any { return []any{store.JSON(c)} },
		`SELECT config FROM repositories WHERE id = $1`, id)
}

// SaveConfig keeps a configuration for LastConfig.
func SaveConfig(ctx context.Context, tx *store.Tx, id int64, c config.Repository) error {
	_, err := tx.ExecContext(ctx, `UPDATE repositories SET config = $1 WHERE id = $2`, store.JSON(&c), id)
	return err
}

// SeenWriter reports whether the account was ever found to have write access
// in the installation.
func SeenWriter(ctx context.Context, q store.Querier, installation, account int64) (bool, error) {
	return store.One(ctx, q, store.Value[bool],
		`SELECT EXISTS (SELECT 1 FROM writers WHERE installation_id = $1 AND account_id = $2)`, installation, account)
}

// NoteWriter is what makes SeenWriter true.
func NoteWriter(ctx context.Context, tx *store.Tx, installation, account int64) error {
	_, err := tx.ExecContext(ctx,
		`INSERT INTO writers (installation_id, account_id) VALUES ($1, $2) ON CONFLICT DO NOTHING`, installation, account)
	return err
}

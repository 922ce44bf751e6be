package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

// ErrUsePgDump is Backup's answer for PostgreSQL, which has its own tools.
var ErrUsePgDump = errors.New(`a PostgreSQL database is backed up with pg_dump, which also works online: pg_dump --format=custom --file=FILE --dbname="$SALLYPORT_DATABASE"`)

// Backup copies a SQLite database, as it stands at one instant, to a new file
// that only its owner can read. It holds up no reader or writer.
func (db *DB) Backup(ctx context.Context, path string) (err error) {
	if db.engine == Postgres {
		return ErrUsePgDump
	}
	if path, err = filepath.Abs(path); err != nil { // SQLite would take "file:a" for a URI
		return err
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_WRONLY|os.O_EXCL, 0o600)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s exists, and a backup never overwrites a file", path)
	}
	if err != nil {
		return err
	}
	defer func() {
		// SQLite does not sync the copy.
		if err = errors.Join(err, file.Sync(), file.Close()); err != nil {
			err = errors.Join(fmt.Errorf("copying the database: %w", err), os.Remove(path))
		}
	}()
	// The readers' connections refuse VACUUM, and the writer's must stay free.
	source, err := sql.Open("sqlite", db.sqliteSource("mode=ro"))
	if err != nil {
		return err
	}
	_, err = source.ExecContext(ctx, `VACUUM INTO $1`, path)
	return errors.Join(err, source.Close())
}

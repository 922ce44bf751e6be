package doctor

import (
	"context"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"time"

	"sallyport/internal/store"
)

const patience = 10 * time.Second

var countMigrationTables = map[store.Engine]string{
	store.SQLite:   `SELECT count(*) FROM sqlite_master WHERE name = 'goose_db_version'`,
	store.Postgres: `SELECT count(to_regclass('goose_db_version'))`,
}

// checkDatabase never shows a postgres:// URL, which may hold a password.
func checkDatabase(ctx context.Context, address string) Finding {
	const unused = "If the service has run before, SALLYPORT_DATABASE or the working directory differs from its own. Otherwise `sallyport serve` sets it up."
	name := "PostgreSQL"
	if store.EngineOf(address) == store.SQLite {
		name = "the SQLite file"
	}
	used, err := inspectDatabase(ctx, address)
	switch {
	case store.EngineOf(address) == store.SQLite && errors.Is(err, fs.ErrNotExist):
		if _, err := os.Stat(filepath.Dir(address)); err != nil {
			return failed("SALLYPORT_DATABASE is neither a postgres:// URL nor a path in a directory that exists", "Correct it, or create the directory.")
		}
		return warning(address+" does not exist yet", unused)
	case timedOut(err):
		return unknown("whether "+name+" works (timeout)", "Run doctor where the service runs.")
	case err != nil:
		return failed(err.Error(), "Check SALLYPORT_DATABASE, and that the database is up and admits this user.")
	case !used:
		return warning(name+" answers, but has no tables of Sallyport's", unused)
	}
	return fine(name + " answers, and has Sallyport's tables")
}

func inspectDatabase(ctx context.Context, address string) (used bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	db, err := store.OpenExisting(ctx, address)
	if err != nil {
		return false, err
	}
	var tables int
	err = db.QueryRowContext(ctx, countMigrationTables[db.Engine()]).Scan(&tables)
	return tables > 0, errors.Join(err, db.Close())
}

// timedOut tells silence, which proves nothing, from a refusal.
func timedOut(err error) bool {
	network, ok := errors.AsType[net.Error](err)
	return ok && network.Timeout() || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)
}

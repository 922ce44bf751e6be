package store

import (
	"context"
	"database/sql"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river/riverdriver"
	"github.com/riverqueue/river/riverdriver/riverdatabasesql"
	"github.com/riverqueue/river/riverdriver/riversqlite"
)

func (db *DB) riverDriver() riverdriver.Driver[*sql.Tx] {
	if db.engine == Postgres {
		return riverdatabasesql.New(db.writer)
	}
	return riversqlite.New(db.writer)
}

// JobDriver returns River's driver for this database. On PostgreSQL it listens
// for other replicas' jobs, on a connection that release closes.
func (db *DB) JobDriver(ctx context.Context) (driver riverdriver.Driver[*sql.Tx], release func(), err error) {
	if db.engine == SQLite {
		return db.riverDriver(), func() {}, nil
	}
	listener, err := pgxpool.New(ctx, db.address)
	if err != nil {
		return nil, nil, fmt.Errorf("opening the job listener: %w", err)
	}
	return riverdatabasesql.NewWithPgxListener(db.writer, listener), listener.Close, nil
}

// Package store opens the database, SQLite or PostgreSQL, and gives both one
// set of rules: any number of readers, and one writer at a time.
//
// Queries are written once, in the SQL that both engines share, with $1-style
// placeholders. Times are stored as Time, and documents as JSON.
package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"modernc.org/sqlite"
)

// Engine is a kind of database.
type Engine string

// The supported engines.
const (
	SQLite   Engine = "sqlite"
	Postgres Engine = "postgres"
)

const (
	writeTimeout    = 30 * time.Second
	connectTimeout  = 5 * time.Second
	sqliteReaders   = 4
	postgresReaders = 10
	postgresWriters = 6           // one for Write, one for locks, and the rest for River
	writerLock      = 0x5a11_7907 // the advisory lock that makes PostgreSQL single-writer
)

// DB is an open, migrated database.
type DB struct {
	engine  Engine
	address string
	writer  *sql.DB
	reader  *sql.DB
	locks   *locks
	// A Write holds the turn, and its line.
	turn, foreground, background gate
}

// EngineOf tells a postgres:// URL from a SQLite path.
func EngineOf(address string) Engine {
	if strings.HasPrefix(address, "postgres://") || strings.HasPrefix(address, "postgresql://") {
		return Postgres
	}
	return SQLite
}

// Open opens the database at a SQLite path, which is created if need be, or at
// a postgres:// URL, and migrates it.
func Open(ctx context.Context, address string) (*DB, error) {
	db, err := connect(address)
	if err != nil {
		return nil, err
	}
	if err := db.migrate(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("migrating the database: %w", err), db.Close())
	}
	return db, nil
}

// OpenExisting opens a database to inspect it. It creates and migrates nothing,
// so that a mistyped path is an error and not an empty, healthy database.
func OpenExisting(ctx context.Context, address string) (*DB, error) {
	// The error would quote the address, and what is not a path may hold a password.
	if EngineOf(address) == SQLite && !notAPath.MatchString(address) {
		if _, err := os.Stat(address); err != nil {
			return nil, fmt.Errorf("opening the database: %w", err)
		}
	}
	db, err := connect(address)
	if err != nil {
		return nil, err
	}
	if err := db.reader.PingContext(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("opening the database: %w", err), db.Close())
	}
	return db, nil
}

func connect(address string) (*DB, error) {
	db := &DB{engine: EngineOf(address), address: address, turn: newGate(), foreground: newGate(), background: newGate()}
	var err error
	if db.engine == Postgres {
		err = db.connectPostgres()
	} else {
		err = db.connectSQLite()
	}
	if err != nil {
		return nil, fmt.Errorf("opening the database: %w", err)
	}
	db.locks = newLocks(db)
	return db, nil
}

// The server must notice a replica that vanishes without closing its
// connections, or that replica's locks would outlive it by hours.
const postgresSession = `SET tcp_keepalives_idle = 20; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 4;
	SET idle_in_transaction_session_timeout = '40s'`

func (db *DB) connectPostgres() error {
	config, err := pgx.ParseConfig(db.address)
	if err != nil {
		return errors.New("the postgres:// URL is malformed") // the cause may quote a password
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	pool := func(size int) *sql.DB {
		connections := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
			_, err := conn.Exec(ctx, postgresSession)
			return err
		}))
		connections.SetMaxOpenConns(size)
		connections.SetMaxIdleConns(size)
		return connections
	}
	db.writer, db.reader = pool(postgresWriters), pool(postgresReaders)
	return nil
}

// notAPath matches other ways to name a database. Each would be taken for a new, empty file.
var notAPath = regexp.MustCompile(`://|^(?:file:|sqlite3?:|:memory:$|$)|(?:^|\s)(?:host|dbname)=`)

func (db *DB) sqliteSource(options string) string {
	return "file:" + (&url.URL{Path: filepath.Clean(db.address)}).EscapedPath() + "?_pragma=busy_timeout(10000)&" + options
}

func (db *DB) connectSQLite() error {
	if notAPath.MatchString(db.address) {
		return errors.New("want a file path or a postgres:// URL")
	}
	// SQLite would create the file readable by everyone, and its journals inherit the mode.
	file, err := os.OpenFile(db.address, os.O_CREATE|os.O_RDONLY|os.O_EXCL, 0o600)
	if err == nil {
		err = file.Close()
	}
	if err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	dsn := db.sqliteSource("_pragma=foreign_keys(1)")
	if db.writer, err = openSQLite(dsn + "&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_txlock=immediate"); err != nil {
		return err
	}
	db.writer.SetMaxOpenConns(1)
	if db.reader, err = openSQLite(dsn + "&_pragma=query_only(1)"); err != nil {
		return err
	}
	db.reader.SetMaxOpenConns(sqliteReaders)
	db.reader.SetMaxIdleConns(sqliteReaders)
	return nil
}

func openSQLite(source string) (*sql.DB, error) {
	connector, err := sqlite.NewConnector(source)
	if err != nil {
		return nil, err
	}
	return sql.OpenDB(preparing{connector}), nil
}

// Engine returns the kind of database.
func (db *DB) Engine() Engine { return db.engine }

// Close releases every lock and connection.
func (db *DB) Close() error {
	db.locks.close()
	return errors.Join(db.reader.Close(), db.writer.Close())
}

// QueryContext reads committed data, without waiting for the writer.
func (db *DB) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	return db.reader.QueryContext(ctx, query, args...)
}

// QueryRowContext is QueryContext for at most one row.
func (db *DB) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	return db.reader.QueryRowContext(ctx, query, args...)
}

// Tx is a write transaction.
type Tx struct {
	*sql.Tx
	engine    Engine
	committed []func()
}

// Engine returns the kind of database.
func (tx *Tx) Engine() Engine { return tx.engine }

// OnCommit runs f once the transaction is durable, and never if it is not.
func (tx *Tx) OnCommit(f func()) { tx.committed = append(tx.committed, f) }

// Write runs f in a transaction, and returns once that is durable. No other
// Write runs meanwhile, in this process or in a replica, so f may read, decide
// and write without further locks. For the same reason f must be quick: it
// makes no network call and starts no second Write.
//
// The context that f gets outlives the caller's, because a caller who hangs up
// should not leave it in doubt whether the commit happened.
func (db *DB) Write(ctx context.Context, f func(context.Context, *Tx) error) error {
	tx := &Tx{engine: db.engine}
	if err := db.commit(ctx, tx, f); err != nil {
		return err
	}
	for _, f := range tx.committed {
		f()
	}
	return nil
}

func (db *DB) commit(ctx context.Context, tx *Tx, f func(context.Context, *Tx) error) (err error) {
	done, err := db.takeTurn(ctx)
	if err != nil {
		return fmt.Errorf("waiting to write: %w", err)
	}
	defer done()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	if tx.Tx, err = db.writer.BeginTx(ctx, nil); err != nil {
		return fmt.Errorf("beginning a transaction: %w", err)
	}
	defer func() { _ = tx.Rollback() }() // does nothing after a commit
	if db.engine == Postgres {
		if _, err := tx.ExecContext(ctx, `SELECT pg_advisory_xact_lock($1)`, writerLock); err != nil {
			return fmt.Errorf("taking the write lock: %w", err)
		}
	}
	if err := f(ctx, tx); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("committing: %w", err)
	}
	return nil
}

// Exec is a Write of one statement.
func (db *DB) Exec(ctx context.Context, query string, args ...any) error {
	return db.Write(ctx, func(ctx context.Context, tx *Tx) error {
		_, err := tx.ExecContext(ctx, query, args...)
		return err
	})
}

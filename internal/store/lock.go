package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

const (
	// Waiters ask less and less often, since all share one connection with the holders.
	firstPoll   = 10 * time.Millisecond
	lastPoll    = 320 * time.Millisecond
	lockTimeout = 10 * time.Second
)

// Lock waits until nobody else, here or in a replica, holds key. Unlike Write,
// it may be held across network calls. It ends with its holder's process, so
// there is no lease to wait out after a crash.
//
// A replica that loses its connection loses its locks without knowing. Use
// them to order work and to avoid repeating it, and let a Write decide anything
// that must happen only once.
func (db *DB) Lock(ctx context.Context, key string) (unlock func(), err error) {
	release, err := db.locks.local(ctx, key)
	if err != nil || db.engine == SQLite {
		return release, err
	}
	for poll := firstPoll; ; poll = min(2*poll, lastPoll) {
		got, err := db.locks.shared(ctx, `SELECT pg_try_advisory_lock(hashtextextended($1, 0))`, key)
		if err != nil {
			release()
			return nil, fmt.Errorf("locking %s: %w", key, err)
		}
		if got {
			return sync.OnceFunc(func() {
				// A failure drops the connection, and the lock with it.
				_, _ = db.locks.shared(ctx, `SELECT pg_advisory_unlock(hashtextextended($1, 0))`, key)
				release()
			}), nil
		}
		select {
		case <-time.After(poll):
		case <-ctx.Done():
			release()
			return nil, fmt.Errorf("locking %s: %w", key, ctx.Err())
		}
	}
}

// Relock takes a key that the caller holds again, if it went with a lost
// connection. A key that was not lost is never let go meanwhile.
func (db *DB) Relock(ctx context.Context, key string) error {
	if db.engine == SQLite {
		return nil
	}
	held, err := db.locks.shared(ctx, `SELECT CASE WHEN EXISTS (
			SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()
			AND (classid::bigint << 32 | objid::bigint) = hashtextextended($1, 0))
		THEN TRUE ELSE pg_try_advisory_lock(hashtextextended($1, 0)) END`, key)
	if err == nil && !held {
		err = errors.New("another process has it")
	}
	if err != nil {
		return fmt.Errorf("locking %s again: %w", key, err)
	}
	return nil
}

// Monopolize keeps other services off a SQLite database, since Lock cannot see
// them. It ends with its holder's process.
func (db *DB) Monopolize() (release func() error, err error) {
	if db.engine == Postgres {
		return func() error { return nil }, nil
	}
	file := flock.New(db.address + "-lock")
	if got, err := file.TryLock(); !got {
		return nil, cmp.Or(err, errors.New("another sallyport is serving this file; replicas need PostgreSQL"))
	}
	return file.Unlock, nil
}

// locks has a mutex for each key in use. On PostgreSQL, one connection holds
// the advisory locks of the whole process.
type locks struct {
	mu   sync.Mutex
	keys map[string]*keyLock

	pool    *sql.DB
	connMu  sync.Mutex
	session *sql.Conn
}

type keyLock struct {
	held  gate
	users int
}

func newLocks(db *DB) *locks { return &locks{keys: map[string]*keyLock{}, pool: db.writer} }

func (l *locks) local(ctx context.Context, key string) (release func(), err error) {
	l.mu.Lock()
	k := l.keys[key]
	if k == nil {
		k = &keyLock{held: newGate()}
		l.keys[key] = k
	}
	k.users++
	l.mu.Unlock()

	leave := func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if k.users--; k.users == 0 {
			delete(l.keys, key)
		}
	}
	if err := k.held.enter(ctx); err != nil {
		leave()
		return nil, fmt.Errorf("locking %s: %w", key, err)
	}
	return sync.OnceFunc(func() { k.held.leave(); leave() }), nil
}

func (l *locks) shared(ctx context.Context, query, key string) (ok bool, err error) {
	l.connMu.Lock()
	defer l.connMu.Unlock()
	// Cancelling a query would close the connection under everyone else's locks.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lockTimeout)
	defer cancel()
	if l.session == nil {
		if l.session, err = l.pool.Conn(ctx); err != nil {
			return false, err
		}
	}
	if err = l.session.QueryRowContext(ctx, query, key).Scan(&ok); err != nil {
		l.drop()
	}
	return ok, err
}

// drop closes the session for good. Returned to the pool, it would keep its locks.
func (l *locks) drop() {
	if l.session != nil {
		_ = l.session.Raw(func(any) error { return driver.ErrBadConn })
		l.session = nil
	}
}

func (l *locks) close() {
	l.connMu.Lock()
	defer l.connMu.Unlock()
	l.drop()
}

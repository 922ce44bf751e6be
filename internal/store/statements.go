package store

import (
	"context"
	"database/sql/driver"
	"errors"

	"github.com/hashicorp/golang-lru/v2/simplelru"
)

// keptStatements is more than the service and River use between them.
const keptStatements = 200

// preparing gives SQLite's connections what pgx's have: each statement is parsed
// once. Parsing otherwise costs more than running, River's statements above all.
type preparing struct{ driver.Connector }

type sqliteConn interface {
	driver.Conn
	driver.ConnBeginTx
	driver.ConnPrepareContext
	driver.SessionResetter
	driver.Validator
}

type sqliteStatement interface {
	driver.Stmt
	driver.StmtExecContext
	driver.StmtQueryContext
}

func (p preparing) Connect(ctx context.Context) (driver.Conn, error) {
	conn, err := p.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	idle, _ := simplelru.NewLRU[string, sqliteStatement](keptStatements, nil) // fails only for a size below 1
	return &preparedConn{conn.(sqliteConn), idle}, nil
}

// preparedConn needs no lock: database/sql serializes the use of a connection and its rows.
type preparedConn struct {
	sqliteConn
	idle *simplelru.LRU[string, sqliteStatement] // a statement in use is not here
}

func (c *preparedConn) take(ctx context.Context, query string) (sqliteStatement, error) {
	if statement, ok := c.idle.Peek(query); ok {
		c.idle.Remove(query)
		return statement, nil
	}
	statement, err := c.PrepareContext(ctx, query)
	if err != nil {
		return nil, err
	}
	return statement.(sqliteStatement), nil
}

// give keeps a statement whose use ended with err, if that is nil, and returns err.
func (c *preparedConn) give(query string, statement sqliteStatement, err error) error {
	if err != nil || c.idle.Contains(query) {
		_ = statement.Close() // it could only repeat err
		return err
	}
	if c.idle.Len() == keptStatements {
		_, oldest, _ := c.idle.RemoveOldest()
		_ = oldest.Close()
	}
	c.idle.Add(query, statement)
	return nil
}

func (c *preparedConn) ExecContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Result, error) {
	statement, err := c.take(ctx, query)
	if err != nil {
		return nil, err
	}
	result, err := statement.ExecContext(ctx, args)
	return result, c.give(query, statement, err)
}

func (c *preparedConn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	statement, err := c.take(ctx, query)
	if err != nil {
		return nil, err
	}
	rows, err := statement.QueryContext(ctx, args)
	if err != nil {
		return nil, c.give(query, statement, err)
	}
	return preparedRows{rows, c, query, statement}, nil
}

func (c *preparedConn) Close() (err error) {
	for _, statement := range c.idle.Values() {
		err = errors.Join(err, statement.Close())
	}
	return errors.Join(err, c.sqliteConn.Close())
}

type preparedRows struct {
	driver.Rows
	conn      *preparedConn
	query     string
	statement sqliteStatement
}

func (r preparedRows) Close() error { return r.conn.give(r.query, r.statement, r.Rows.Close()) }

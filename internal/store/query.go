package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"strconv"
	"strings"
)

// ErrNotFound means that a query for one row found none.
var ErrNotFound = errors.New("not found")

// Querier is a DB or a Tx.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

// Columns returns pointers to the fields of a T, in the order of a query's columns.
type Columns[T any] func(*T) []any

// Value is the Columns of a query with a single column.
func Value[T any](v *T) []any { return []any{v} }

// One returns a query's first row, or ErrNotFound.
func One[T any](ctx context.Context, q Querier, columns Columns[T], query string, args ...any) (T, error) {
	var row T
	err := q.QueryRowContext(ctx, query, args...).Scan(columns(&row)...)
	if errors.Is(err, sql.ErrNoRows) {
		err = ErrNotFound
	}
	return row, err
}

// All returns every row of a query. The slice is never nil without an error.
func All[T any](ctx context.Context, q Querier, columns Columns[T], query string, args ...any) ([]T, error) {
	rows, err := q.QueryContext(ctx, query, args...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	all := []T{}
	for rows.Next() {
		var row T
		if err := rows.Scan(columns(&row)...); err != nil {
			return nil, err
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

// Changed reports whether a statement, whose results it is given, touched a row.
func Changed(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n > 0, err
}

// Args collects the values of a statement that is built piece by piece.
type Args []any

// Add keeps values and returns their placeholders, separated by commas.
func (a *Args) Add(values ...any) string {
	marks := make([]string, len(values))
	for i, value := range values {
		*a = append(*a, value)
		marks[i] = "$" + strconv.Itoa(len(*a))
	}
	return strings.Join(marks, ", ")
}

// RowsPerStatement is how many rows to write or look up at once. SQLite's driver
// binds arguments in time quadratic in their number, while on PostgreSQL each
// statement costs a round trip.
func (tx *Tx) RowsPerStatement() int {
	if tx.engine == SQLite {
		return 16
	}
	return maxBatch
}

// NewID returns a random identifier of 80 bits that is safe in a URL, a branch
// name and a comment. It is a name, not a credential.
func NewID() string { return strings.ToLower(rand.Text()[:16]) }

package store

import (
	"database/sql/driver"
	"encoding/json"
	"fmt"
	"strings"
	"time"
)

// Time is an instant, kept in a BIGINT as Unix microseconds so that both
// engines store and compare it alike. The zero Time is NULL.
type Time struct{ time.Time }

// At returns t as it would be read back.
func At(t time.Time) Time { return Time{t.UTC().Truncate(time.Microsecond)} }

// Now returns the present.
func Now() Time { return At(time.Now()) }

// Value implements driver.Valuer.
func (t Time) Value() (driver.Value, error) {
	if t.IsZero() {
		return nil, nil //nolint:nilnil // NULL
	}
	return t.UnixMicro(), nil
}

// Scan implements sql.Scanner.
func (t *Time) Scan(src any) error {
	switch micros := src.(type) {
	case nil:
		*t = Time{}
	case int64:
		*t = At(time.UnixMicro(micros))
	default:
		return fmt.Errorf("a time is stored as %T", src)
	}
	return nil
}

// Document is a value that is kept as JSON in a TEXT column.
type Document[T any] struct{ to *T }

// JSON wraps a pointer, as an argument or as a column to scan into.
func JSON[T any](to *T) Document[T] { return Document[T]{to} }

// Value implements driver.Valuer.
func (d Document[T]) Value() (driver.Value, error) {
	text, err := json.Marshal(d.to)
	return string(text), err
}

// Scan implements sql.Scanner. NULL leaves the value as it is.
func (d Document[T]) Scan(src any) error {
	switch text := src.(type) {
	case nil:
		return nil
	case string:
		return json.Unmarshal([]byte(text), d.to)
	case []byte:
		return json.Unmarshal(text, d.to)
	}
	return fmt.Errorf("a document is stored as %T", src)
}

// Text makes someone else's string fit for a TEXT column: PostgreSQL refuses
// NUL and invalid UTF-8.
func Text(s string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(s, "\uFFFD"), "\x00", "\uFFFD")
}

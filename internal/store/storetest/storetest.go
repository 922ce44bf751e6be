// Package storetest gives tests real, empty databases.
package storetest

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"sallyport/internal/store"
)

// PostgresVariable names the setting that holds the URL of a server on which
// tests may create databases. Without it, PostgreSQL tests are skipped.
const PostgresVariable = "SALLYPORT_TEST_POSTGRES"

// Engines lists every engine.
var Engines = []store.Engine{store.SQLite, store.Postgres}

// Address returns the address of a new database that goes away with the test.
func Address(tb testing.TB, engine store.Engine) string {
	tb.Helper()
	if engine == store.SQLite {
		return filepath.Join(tb.TempDir(), "sallyport.db")
	}
	server := os.Getenv(PostgresVariable)
	if server == "" {
		tb.Skip(PostgresVariable + " is not set")
	}
	name := "sallyport_test_" + store.NewID()
	administer(tb, server, "CREATE DATABASE "+name)
	tb.Cleanup(func() { administer(tb, server, "DROP DATABASE "+name+" WITH (FORCE)") })
	address, err := url.Parse(server)
	require.NoError(tb, err)
	address.Path = "/" + name
	return address.String()
}

func administer(tb testing.TB, server, statement string) {
	tb.Helper()
	ctx := context.WithoutCancel(tb.Context())
	conn, err := pgx.Connect(ctx, server)
	require.NoError(tb, err)
	_, err = conn.Exec(ctx, statement)
	require.NoError(tb, err)
	require.NoError(tb, conn.Close(ctx))
}

// OpenAt opens a database for the length of the test. Two at one PostgreSQL
// address behave as two replicas.
func OpenAt(tb testing.TB, address string) *store.DB {
	tb.Helper()
	db, err := store.Open(tb.Context(), address)
	require.NoError(tb, err)
	tb.Cleanup(func() { require.NoError(tb, db.Close()) })
	return db
}

// Open returns a new SQLite database.
func Open(tb testing.TB) *store.DB {
	tb.Helper()
	return OpenAt(tb, Address(tb, store.SQLite))
}

// Each runs test on a new database of each engine.
func Each(t *testing.T, test func(t *testing.T, db *store.DB)) {
	t.Helper()
	for _, engine := range Engines {
		t.Run(string(engine), func(t *testing.T) { test(t, OpenAt(t, Address(t, engine))) })
	}
}

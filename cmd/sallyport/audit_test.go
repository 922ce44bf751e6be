package main

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"sallyport/internal/audit"
	"sallyport/internal/store"
)

// The scripts of the commands that work on a database, which stays open as the service's would.
func TestDatabaseScripts(t *testing.T) {
	type key struct{}
	write := func(ts *testscript.TestScript, f func(context.Context, *store.Tx) error) {
		ts.Check(ts.Value(key{}).(*store.DB).Write(t.Context(), f))
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/database",
		Setup: func(env *testscript.Env) error {
			db, err := store.Open(t.Context(), filepath.Join(env.WorkDir, "sallyport.db"))
			if err == nil {
				env.Values[key{}] = db
				env.Defer(func() { _ = db.Close() })
			}
			return err
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"record": func(ts *testscript.TestScript, _ bool, reasons []string) {
				for _, reason := range reasons {
					write(ts, func(ctx context.Context, tx *store.Tx) error {
						return audit.Append(ctx, tx, audit.Entry{Action: "gate.author", Outcome: audit.Denied, Reason: reason})
					})
				}
			},
			"sql": func(ts *testscript.TestScript, _ bool, args []string) {
				write(ts, func(ctx context.Context, tx *store.Tx) error {
					_, err := tx.ExecContext(ctx, args[0])
					return err
				})
			},
			"keep-head": func(ts *testscript.TestScript, _ bool, _ []string) { ts.Setenv("HEAD", ts.ReadFile("stdout")) },
		},
	})
}

package console_test

import (
	"context"
	"encoding/csv"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/internal/audit"
	"sallyport/internal/store"
	"sallyport/internal/store/storetest"
)

// logOf returns a console whose log has the entries after its first record, the sign-in.
func logOf(t *testing.T, db *store.DB, entries ...audit.Entry) (alone, *http.Cookie) {
	a := newAlone(db, "http://localhost", "key")
	cookie := a.signIn("key")
	require.NoError(t, db.Write(t.Context(), func(ctx context.Context, tx *store.Tx) error { return audit.Append(ctx, tx, entries...) }))
	return a, cookie
}

func calls(n int) []audit.Entry {
	entries := make([]audit.Entry, n)
	for i := range entries {
		entries[i] = audit.Entry{Action: "tool.call", Outcome: audit.Allowed, Actor: "agent:reviewer", Subject: fmt.Sprint("tool_", i)}
	}
	return entries
}

func TestExportsKeepTextAsText(t *testing.T) {
	cells := [][2]string{
		{"=1+1", "'=1+1"}, {"+1", "'+1"}, {"-1", "'-1"}, {"@SUM(A1)", "'@SUM(A1)"}, {"＝1", "'＝1"}, {" \t=1", " \t'=1"}, {"\u200b=1", "\u200b'=1"},
		{"a;=1", "a;'=1"}, {"a\n=1", "a\n'=1"}, {`a;"=1`, `a;"'=1`}, {"a-b = c@d", "a-b = c@d"}, {`"a", b`, `"a", b`},
	}
	var entries []audit.Entry
	for _, c := range cells {
		entries = append(entries, audit.Entry{CompanyID: c[0], RunID: c[0], Action: "tool.call", Outcome: audit.Denied, Actor: c[0], Subject: c[0], Reason: c[0]})
	}
	storetest.Each(t, func(t *testing.T, db *store.DB) {
		a, cookie := logOf(t, db, entries...)
		sheet := a.send("GET /audit/export.csv?outcome=denied", "", cookie)
		assert.Equal(t, `attachment; filename="sallyport-audit.csv"`, sheet.Header().Get("Content-Disposition"))
		rows := must(csv.NewReader(sheet.Body).ReadAll())
		require.Len(t, rows, 1+len(cells))
		lines := json.NewDecoder(a.send("GET /audit/export.jsonl?outcome=denied", "", cookie).Body)
		for i, c := range cells {
			var r audit.Record
			require.NoError(t, lines.Decode(&r))
			assert.Equal(t, entries[i], r.Entry, "JSONL is exact")
			assert.Equal(t, []string{c[1], "0", c[1], "tool.call", "denied", c[1], c[1], c[1], "", r.Hash}, rows[1+i][2:])
		}
		assert.False(t, lines.More())
	})
}

// hookedWriter calls a function before each write.
type hookedWriter struct {
	http.ResponseWriter
	hook func()
}

func (w hookedWriter) Write(data []byte) (int, error) {
	w.hook()
	return w.ResponseWriter.Write(data)
}

func TestAnExportStreamsAndIsNeverQuietlyShort(t *testing.T) {
	const n = 2500
	a, cookie := logOf(t, storetest.Open(t), calls(n)...)
	for _, route := range []string{"GET /audit/export.jsonl", "GET /audit/export.csv"} {
		assert.Equal(t, n, strings.Count(a.send(route, "", cookie).Body.String(), "tool_"))

		// Reads fail from the first write on, which an export that had read everything would not notice.
		request := a.request(route, "", cookie)
		ctx, failReads := context.WithCancel(t.Context())
		assert.PanicsWithValue(t, http.ErrAbortHandler, func() { a.mux.ServeHTTP(hookedWriter{httptest.NewRecorder(), failReads}, request.WithContext(ctx)) })
		failReads()
	}
}

func TestOlderLeadsThroughEveryMatchOnce(t *testing.T) {
	a, cookie := logOf(t, storetest.Open(t), calls(120)...)
	subject, older := regexp.MustCompile(`<bdi>tool_\d+`), regexp.MustCompile(`rel="next" href="([^"]+)"`)
	var seen []string
	for next := []string{"", "/audit?action=tool."}; next != nil; {
		page := answer{Body: a.send("GET "+next[1], "", cookie).Body.String()}.Text()
		assert.NotContains(t, page, "signed in with the admin key")
		seen, next = append(seen, subject.FindAllString(page, -1)...), older.FindStringSubmatch(page)
	}
	require.Len(t, seen, 120)
	for i, got := range seen {
		assert.Equal(t, fmt.Sprint("<bdi>tool_", 119-i), got)
	}
	// Part of a name is not that action, on the page or in its export.
	assert.Contains(t, a.send("GET /audit?action=tool", "", cookie).Body.String(), "No record matches")
	assert.Empty(t, a.send("GET /audit/export.jsonl?action=tool", "", cookie).Body.String())
}

func TestTheAuditPageTellsOfABrokenChain(t *testing.T) {
	for _, n := range []int{3, 2500} { // verified on view, and on request
		db := storetest.Open(t)
		a, cookie := logOf(t, db, calls(n)...)
		state := func() string {
			if n > 3 {
				a.send("POST /audit/verify", "", cookie)
			}
			return a.send("GET /audit", "", cookie).Body.String()
		}
		assert.Contains(t, state(), "The chain holds")
		require.NoError(t, db.Exec(t.Context(), `DROP TRIGGER audit_no_update; UPDATE audit_log SET outcome = 'denied' WHERE seq = 2`))
		assert.Contains(t, state(), "audit record 2 was altered")
	}
}

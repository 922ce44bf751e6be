package console_test

import (
	"database/sql"
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"sallyport/internal/ghsim"
	"sallyport/internal/store"
	"sallyport/internal/store/storetest"
)

// growth adds a year of history to a played story, over 50 repositories. Half
// of it is the first one's. The made-up records have no true hashes.
const growth = `
INSERT INTO repositories (id, installation_id, owner, name, default_branch)
WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 47)
SELECT 9000000 + i, :company, 'acme', 'repository-' || i, 'main' FROM n;

CREATE TEMPORARY TABLE series AS
WITH RECURSIVE n (i) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT i + 1 FROM n WHERE i < :runs)
SELECT i, 'run-' || i AS run, i % 5000 + 100 AS number, :now - (:runs - i) * :step * 10 AS at,
	CASE WHEN i % 2 = 0 THEN :busy WHEN i % 100 = 1 THEN :second WHEN i < 20 THEN :quiet ELSE 9000001 + i % 47 END AS repository
FROM n;

INSERT INTO runs (id, repository_id, number, requester_id, created_at, state, ended, token_hash, workflow_run_id, document)
SELECT run, repository, series.number, i % 200, at, CASE WHEN i % 20 = 1 THEN 'failed' WHEN i = 2 THEN 'cancelled' ELSE 'finished' END,
	TRUE, 'hash-' || i, i, replace(document, ':run', run)
FROM series, runs WHERE id = ':run' ORDER BY i;

INSERT INTO deliveries (id, repository_id, issue, pull_request, head_sha, closed, version, document)
SELECT run, repository, number, number + 1, '', TRUE, 1, (SELECT document FROM deliveries LIMIT 1) FROM series WHERE i % 11 = 0;

INSERT INTO gateway_requests (id, company_id, repository_id, run_id, scope, call_key, trust_key, automatic, status, expires_at, doc, arguments)
SELECT run, company_id, repository, run, run, run, run, i % 3 = 0, status, at, doc, arguments
FROM series, gateway_requests WHERE status = 'executed' ORDER BY i;

INSERT INTO audit_log (seq, at, company_id, repository_id, run_id, action, outcome, actor, subject, reason, details, hash)
WITH RECURSIVE n (k) AS (SELECT 0 UNION ALL SELECT k + 1 FROM n WHERE k < 9)
SELECT (SELECT seq FROM audit_head) + (i - 1) * 10 + k + 1, at - CAST(10 - k AS BIGINT) * :step, ':company', repository, run,
	CASE k WHEN 0 THEN 'gate.triggerer' WHEN 1 THEN 'gate.author' WHEN 2 THEN 'gate.digest' WHEN 9 THEN 'run.finished' ELSE 'tool.call' END,
	CASE WHEN k = 9 THEN 'noted' WHEN k = 8 AND i % 3 = 0 THEN 'denied' WHEN k = 7 AND i % 5 = 0 THEN 'pending' WHEN k = 0 AND i % 997 = 0 THEN 'unknown' ELSE 'allowed' END,
	CASE WHEN k BETWEEN 3 AND 8 THEN 'agent:reviewer' ELSE 'person-' || i % 200 END,
	CASE WHEN k BETWEEN 3 AND 8 THEN 'tool_' || k ELSE 'acme/widgets#' || number END,
	'the reason for this decision', CASE WHEN k BETWEEN 3 AND 8 THEN model.details ELSE '' END, model.hash
FROM (SELECT details, hash FROM audit_log WHERE action = 'tool.call' LIMIT 1) AS model CROSS JOIN series CROSS JOIN n ORDER BY i, k;

UPDATE audit_head SET seq = (SELECT max(seq) FROM audit_log);
UPDATE console_chain SET checked_at = :now`

// grow runs growth while the service is stopped.
func (s *scene) grow(engine store.Engine, values ...string) {
	require.NoError(s.t, s.Stop())
	driver, tune := "sqlite", `PRAGMA synchronous = OFF; PRAGMA cache_size = -1000000; PRAGMA temp_store = MEMORY`
	indexes, after := `SELECT name, sql FROM sqlite_master WHERE name LIKE 'audit_by_%'`, `PRAGMA wal_checkpoint(TRUNCATE)`
	if engine == store.Postgres {
		driver, tune = "pgx", `SET work_mem = '1GB'; SET maintenance_work_mem = '1GB'`
		indexes, after = `SELECT indexname, indexdef FROM pg_indexes WHERE indexname LIKE 'audit_by_%'`, `VACUUM ANALYZE` // as autovacuum would have
	}
	db := must(sql.Open(driver, s.Settings["SALLYPORT_DATABASE"]))
	db.SetMaxOpenConns(1)
	var drop, create string // an index is built faster than it is grown
	for _, index := range must(store.All(s.ctx, db, func(i *[2]string) []any { return []any{&i[0], &i[1]} }, indexes)) {
		drop, create = drop+`DROP INDEX `+index[0]+`;`, create+index[1]+`;`
	}
	for _, script := range []string{tune, drop, strings.NewReplacer(values...).Replace(growth), create, after} {
		must(db.ExecContext(s.ctx, script))
	}
	require.NoError(s.t, db.Close())
	require.NoError(s.t, s.Start(s.ctx))
	s.settle()
}

// BenchmarkConsole asks for every page and list over HTTP: as the operator, as
// a maintainer of three repositories (with GitHub simulated on loopback), and
// through the API. There are ten audit records and one stored call to a run.
func BenchmarkConsole(b *testing.B) {
	for _, size := range []struct {
		name string
		runs int64
	}{{"usual", 10_000}, {"large", 100_000}} {
		for _, engine := range storetest.Engines {
			b.Run(size.name+"/"+string(engine), func(b *testing.B) { benchmarkConsole(b, engine, size.runs) })
		}
	}
}

func benchmarkConsole(b *testing.B, engine store.Engine, runs int64) {
	s := newScene(b, engine)
	stops := s.tour("")
	second, quiet := s.sibling("second"), s.sibling("quiet")
	s.review(second, s.Maintainer, "Second")
	s.review(quiet, s.Maintainer, "Quiet")
	s.settle()
	run := strings.TrimPrefix(stops[slices.IndexFunc(stops, func(s stop) bool { return s.name == "run" })].path, "/runs/")
	now := time.Now().UTC()
	s.grow(engine, ":runs", fmt.Sprint(runs), ":run", run, ":company", s.company, ":now", fmt.Sprint(now.UnixMicro()),
		":step", fmt.Sprint((365*24*time.Hour).Microseconds()/runs/10), ":busy", fmt.Sprint(s.Repo.ID), ":second", fmt.Sprint(second.ID), ":quiet", fmt.Sprint(quiet.ID))

	var pages [][2]string
	for _, s := range stops {
		if s.name != "problem" {
			pages = append(pages, [2]string{s.name, s.path})
		}
	}
	day, busy, rare := now.AddDate(0, -6, 0).Format(time.DateOnly), fmt.Sprint("repository=", s.Repo.ID), fmt.Sprint("repository=", quiet.ID)
	pages = append(pages, [][2]string{
		{"overview-month", "/?range=month"}, {"overview-quiet", "/?range=month&" + rare},
		{"runs-busy", "/runs?" + busy}, {"runs-quiet", "/runs?" + rare}, {"runs-rare-state", "/runs?state=cancelled"},
		{"runs-no-match", "/runs?state=failed&" + busy}, {"runs-old", "/runs?before=500"}, {"run-old", "/runs/run-2"},
		{"thread-busy", fmt.Sprint("/threads/", s.Repo.ID, "/102")},
		{"approvals-quiet", "/approvals?show=all&" + rare}, {"approvals-old", "/approvals?show=all&before=run-500"},
		{"audit-busy", "/audit?" + busy}, {"audit-quiet", "/audit?" + rare}, {"audit-old", "/audit?before=5000"},
		{"audit-action", "/audit?action=gate.author"}, {"audit-area", "/audit?action=gate."}, {"audit-rare-area", "/audit?action=gateway."},
		{"audit-outcome", "/audit?outcome=unknown"}, {"audit-actor", "/audit?actor=person-2"}, {"audit-subject", "/audit?subject=acme/widgets%23102"},
		{"audit-run", "/audit?run=run-2"}, {"audit-day", "/audit?from=" + day + "&to=" + day},
		{"audit-no-match", "/audit?action=tool.call&outcome=noted&actor=agent:reviewer&subject=tool_3&" + busy},
	}...)
	admin, maintainer := s.admin(), s.person(s.Maintainer)
	// Sallyport keeps to GitHub's limit on requests in a minute, which these pages
	// would soon reach. A restart, which is not timed, begins a new minute.
	s.Hub.SetLimits(ghsim.Limits{})
	asked := 0
	renew := func() {
		if asked++; asked%200 == 0 {
			require.NoError(b, s.Stop())
			require.NoError(b, s.Start(s.ctx))
		}
	}
	for _, page := range pages {
		b.Run("operator/"+page[0], func(b *testing.B) { measure(b, admin, page[1], func() {}) })
		if maintainer.get(page[1]).Status != http.StatusForbidden {
			b.Run("maintainer/"+page[0], func(b *testing.B) { measure(b, maintainer, page[1], renew) })
		}
	}
	tools, events := "/api/companies/"+s.company+"/tools", "/api/tool-gateway/audit?companyId="+s.company
	for _, route := range [][2]string{
		{"requests", tools + "/action-requests"}, {"requests-all", tools + "/action-requests?status=all"}, {"requests-run", tools + "/action-requests?status=all&runId=run-2"},
		{"trust-rules", tools + "/trust-rules"}, {"decisions", tools + "/runs/run-2/decisions"},
		{"events", events}, {"events-outcome", events + "&outcome=pending"}, {"events-rare-action", events + "&action=tool.approval"},
		{"events-rare-tool", events + "&tool=search_tickets"}, {"events-rare-agent", events + "&agent=implementer"},
		{"events-since", events + "&since=" + now.Format(time.RFC3339Nano)}, {"events-no-match", events + "&agent=reviewer&tool=tool_3&outcome=denied"},
	} {
		b.Run("api/"+route[0], func(b *testing.B) { measure(b, admin, route[1], func() {}, "Authorization", "Bearer "+s.AdminKey) })
	}
	for _, format := range []string{"jsonl", "csv"} {
		b.Run("export/"+format, func(b *testing.B) { measureExport(b, admin, "/audit/export."+format) })
	}
}

func measure(b *testing.B, v *visitor, path string, prepare func(), headers ...string) {
	var took []time.Duration
	for b.Loop() {
		b.StopTimer()
		prepare()
		b.StartTimer()
		start := time.Now()
		got := v.send("GET "+path, nil, headers...)
		took = append(took, time.Since(start))
		require.Equal(b, http.StatusOK, got.Status)
	}
	slices.Sort(took)
	b.ReportMetric(took[0].Seconds()*1000, "best-ms")
	b.ReportMetric(took[len(took)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(took[len(took)-1].Seconds()*1000, "max-ms")
}

// measureExport downloads the whole log, and reports the most that the live heap grew meanwhile.
func measureExport(b *testing.B, v *visitor, path string) {
	live := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / 1e6
	}
	patient := *v.client
	patient.Timeout = 0
	base, peak, size := live(), 0.0, int64(0)
	for b.Loop() {
		response, err := patient.Do(must(http.NewRequestWithContext(b.Context(), http.MethodGet, v.base+path, nil)))
		require.NoError(b, err)
		require.Equal(b, http.StatusOK, response.StatusCode)
		for size = 0; err == nil; peak = max(peak, live()-base) {
			var n int64
			n, err = io.CopyN(io.Discard, response.Body, 16<<20)
			size += n
		}
		require.ErrorIs(b, err, io.EOF)
		require.NoError(b, response.Body.Close())
	}
	b.ReportMetric(float64(size)/1e6, "file-MB")
	b.ReportMetric(peak, "heap-growth-MB")
}

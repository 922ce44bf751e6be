package resilience

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"sallyport/internal/delivery"
	"sallyport/internal/ghsim"
	"sallyport/internal/stage"
	"sallyport/internal/store"
	"sallyport/internal/store/storetest"
)

// released holds one directory for each released format. Never change one.
const released = "../../testdata/databases"

var keepAs = flag.String("keep", "", "store TestABackupRestores's databases as this format's fixture")

const fixtureKey = "the secret key of the stored databases"

// snapshot is what a backup must still say once it is restored.
type snapshot struct {
	AuditHead  string            `json:"auditHead"`
	Repository int64             `json:"repository"`
	Delivery   int               `json:"delivery"` // the issue of an open one
	Answers    map[string]string `json:"answers"`  // by route; JSON ones may gain fields
}

func TestABackupRestores(t *testing.T) {
	onEach(t, func(t *testing.T, c *cluster) {
		dir := t.TempDir()
		if *keepAs != "" {
			dir = filepath.Join(released, *keepAs)
			require.NoError(t, os.MkdirAll(dir, 0o755))
		}
		c.Settings["SALLYPORT_SECRET_KEY"] = fixtureKey
		c.start()
		facts, err := json.MarshalIndent(c.fill(), "", "  ")
		require.NoError(t, err)
		stem := filepath.Join(dir, string(c.db.Engine()))
		require.NoError(t, os.WriteFile(stem+".json", append(facts, '\n'), 0o644))
		if c.db.Engine() == store.SQLite {
			c.execute(program, "backup", stem+".backup")
		} else {
			c.execute("pg_dump", "--format", "custom", "--file", stem+".backup", c.Settings["SALLYPORT_DATABASE"])
		}
		restore(t, c.db.Engine(), dir)
	})
}

func TestReleasedDatabasesOpenWhole(t *testing.T) {
	t.Parallel()
	formats, err := os.ReadDir(released)
	require.NoError(t, err)
	require.NotEmpty(t, formats)
	for _, format := range formats {
		for _, engine := range storetest.Engines {
			t.Run(format.Name()+"/"+string(engine), func(t *testing.T) { restore(t, engine, filepath.Join(released, format.Name())) })
		}
	}
}

func (c *cluster) execute(command ...string) string {
	c.tb.Helper()
	cmd := exec.CommandContext(c.ctx, command[0], command[1:]...)
	cmd.Env = append(os.Environ(), c.Environ()...)
	return output(c.tb, cmd)
}

func output(tb testing.TB, cmd *exec.Cmd) string {
	tb.Helper()
	cmd.Stderr = tb.Output()
	said, err := cmd.Output()
	require.NoError(tb, err, cmd.Args[0])
	return string(said)
}

// fill stores something of every kind.
func (c *cluster) fill() snapshot {
	admin := func(route, body string) string {
		c.tb.Helper()
		answer := c.Ask(c.ctx, route, c.AdminKey, body)
		require.NoError(c.tb, answer.Err(), route)
		return answer.Body
	}
	pr := c.introduce(c.home())
	pr.Comment(c.Stranger, "Withheld.")
	c.command(pr.Issue, review)
	run := c.claim(c.Repo, 1)
	tools := fmt.Sprintf("/api/companies/%d/tools", c.Installation.ID)
	admin("POST "+tools+"/examples/safe-read-only-todo-kv/install", "")
	admin("POST "+tools+"/examples/safe-read-only-todo-kv/smoke", "")
	admin("POST "+tools+"/policies", `{"policyType": "block", "selector": {"risk_level": "destructive"}}`)
	require.NoError(c.tb, run.Ask(c.ctx, "POST /report", `{"findings": [{"severity": "CRITICAL", "title": "Loses data"}]}`).Err())
	issue := c.Repo.OpenIssue(c.Maintainer, ghsim.IssueConfig{Title: "Fix the parser", Body: "/approve-issue-for-pr-delivery"})
	require.NoError(c.tb, c.claim(c.Repo, 2).Ask(c.ctx, "POST /report", "I changed nothing.").Err())
	c.until("the delivery to rest", func() bool {
		return len(issue.Labels()) > 0 && c.count(`runs WHERE NOT ended`)+c.count(`river_job WHERE state IN ('available', 'running')`) == 0
	})

	s := snapshot{AuditHead: c.execute(program, "audit", "verify"), Repository: c.Repo.ID, Delivery: issue.Number, Answers: map[string]string{}}
	for _, path := range []string{"/api/runs/" + run.ID, "/api/runs/" + run.ID + "/digest", tools + "/profiles", tools + "/policies", tools + "/runs/" + run.ID + "/decisions"} {
		s.Answers["GET "+path] = admin("GET "+path, "")
	}
	return s
}

// restore follows the manual, starts this version on the result, and compares.
func restore(t *testing.T, engine store.Engine, dir string) {
	stem, address := filepath.Join(dir, string(engine)), storetest.Address(t, engine)
	if engine == store.SQLite {
		output(t, exec.Command("cp", stem+".backup", address))
	} else {
		output(t, exec.Command("pg_restore", "--no-owner", "--dbname", address, stem+".backup"))
	}
	var want snapshot
	facts, err := os.ReadFile(stem + ".json")
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(facts, &want))

	c := clusterAt(t, address)
	c.Settings["SALLYPORT_SECRET_KEY"] = fixtureKey
	c.start()
	c.execute(program, "audit", "verify", "--head", want.AuditHead)
	require.NotEmpty(t, want.Answers)
	for route, was := range want.Answers {
		requireKept(t, route, was, c.Ask(c.ctx, route, c.AdminKey, ""))
	}
	open, err := delivery.Open(c.ctx, c.db, want.Repository, want.Delivery, "")
	require.NoError(t, err)
	require.Len(t, open, 1)
	require.Equal(t, delivery.NeedsHuman, open[0].Phase)
}

func requireKept(t *testing.T, route, was string, now stage.Answer) {
	require.NoError(t, now.Err(), route)
	var before, after map[string]json.RawMessage
	if json.Unmarshal([]byte(was), &before) != nil {
		require.Equal(t, was, now.Body, route)
		return
	}
	require.NoError(t, json.Unmarshal([]byte(now.Body), &after))
	for field, value := range before {
		require.JSONEq(t, string(value), string(after[field]), "%s of %s", field, route)
	}
}

package ghsim

import (
	"cmp"
	"slices"
	"time"
)

// CheckRun is one run of a check on a commit.
type CheckRun struct {
	Name                 string
	Conclusion           string // "" while it has not finished
	Status               string // by default "completed" or "in_progress", as Conclusion implies
	Title, Summary, Text string // its output
	App                  *App   // GitHub Actions by default

	id                int64
	sha               string
	started, finished time.Time
}

// Check reports a check run. It finishes the App's unfinished run of that name,
// if there is one, and otherwise starts another. It sends check_run, and
// check_suite too once all of that App's runs on the commit have finished.
func (r *Repo) Check(sha string, run CheckRun) {
	r.s.act(func() {
		run.App, run.sha = cmp.Or(run.App, r.s.actionsApp()), sha
		run.Status = cmp.Or(run.Status, "in_progress")
		if run.Conclusion != "" {
			run.Status, run.finished = "completed", r.s.stamp()
		}
		runs := r.checkRuns[sha]
		if n := slices.IndexFunc(runs, func(old CheckRun) bool { return old.key() == run.key() && old.Conclusion == "" }); n >= 0 {
			run.id, run.started = runs[n].id, runs[n].started
			runs[n] = run
		} else {
			run.id, run.started = r.s.id(0), r.s.stamp()
			r.checkRuns[sha] = append(runs, run)
			if run.Conclusion == "" {
				r.emitCheckRun("created", run)
			}
		}
		if run.Conclusion != "" {
			r.emitCheckRun("completed", run)
			if suite := r.suiteJSON(run); suite.Conclusion != nil {
				r.emit("check_suite", run.App.Bot, func() payload { return payload{Action: "completed", CheckSuite: suite} })
			}
		}
	})
}

func (r *Repo) emitCheckRun(action string, run CheckRun) {
	r.emit("check_run", run.App.Bot, func() payload { return payload{Action: action, CheckRun: r.checkRunJSON(run)} })
}

type checkKey struct {
	app  int64
	name string
}

func (run CheckRun) key() checkKey { return checkKey{run.App.ID, run.Name} }

func (run CheckRun) passed() bool {
	return run.Conclusion == "success" || run.Conclusion == "neutral" || run.Conclusion == "skipped"
}

func (r *Repo) latestCheckRuns(sha string) []CheckRun { return latest(r.checkRuns[sha], CheckRun.key) }

type checkRunJSON struct {
	ID          int64           `json:"id"`
	Name        string          `json:"name"`
	HeadSHA     string          `json:"head_sha"`
	Status      string          `json:"status"`
	Conclusion  *string         `json:"conclusion"`
	StartedAt   time.Time       `json:"started_at"`
	CompletedAt *time.Time      `json:"completed_at"`
	Output      outputJSON      `json:"output"`
	App         *appJSON        `json:"app"`
	Suite       *checkSuiteJSON `json:"check_suite"`
	Pulls       []*pullJSON     `json:"pull_requests"`
}

type outputJSON struct {
	Title   *string `json:"title"`
	Summary *string `json:"summary"`
	Text    *string `json:"text"`
}

type checkSuiteJSON struct {
	ID         int64       `json:"id"`
	HeadSHA    string      `json:"head_sha"`
	Status     string      `json:"status"`
	Conclusion *string     `json:"conclusion"`
	App        *appJSON    `json:"app"`
	Pulls      []*pullJSON `json:"pull_requests"`
}

func (r *Repo) checkRunJSON(run CheckRun) *checkRunJSON {
	suite := r.suiteJSON(run)
	return &checkRunJSON{
		run.id, run.Name, run.sha, run.Status, orNull(run.Conclusion), run.started, orNull(run.finished),
		outputJSON{orNull(run.Title), orNull(run.Summary), orNull(run.Text)}, run.App.json(), suite, suite.Pulls,
	}
}

// suiteJSON sums up all that the run's App has reported on its commit.
func (r *Repo) suiteJSON(run CheckRun) *checkSuiteJSON {
	sameApp := func(other CheckRun) bool { return other.App.ID == run.App.ID }
	// Pull requests from forks are never listed.
	pulls := where(r.pulls(), func(p *Pull) bool { return p.headSHA == run.sha && p.HeadRepo == r && p.open() })
	suite := &checkSuiteJSON{
		where(r.checkRuns[run.sha], sameApp)[0].id, run.sha, "completed", new("success"), run.App.json(), each(pulls, (*Pull).briefJSON),
	}
	for _, other := range where(r.latestCheckRuns(run.sha), sameApp) {
		if other.Conclusion == "" {
			suite.Status, suite.Conclusion = "in_progress", nil
			break
		}
		if !other.passed() {
			suite.Conclusion = new("failure")
		}
	}
	return suite
}

func listCheckRuns(c *call) reply {
	sha := c.repo.resolve(c.PathValue("ref"))
	if sha == "" {
		return unknownCommit(c.PathValue("ref"))
	}
	runs := c.repo.latestCheckRuns(sha)
	if c.query.Get("filter") == "all" {
		runs = latest(c.repo.checkRuns[sha], func(run CheckRun) int64 { return run.id })
	}
	if name := c.query.Get("check_name"); name != "" {
		runs = where(runs, func(run CheckRun) bool { return run.Name == name })
	}
	return countedList(c, "check_runs", runs, c.repo.checkRunJSON)
}

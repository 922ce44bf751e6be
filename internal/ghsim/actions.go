package ghsim

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

const workflowDirectory = ".github/workflows/"

// WorkflowRun is a dispatched run of a workflow. Nothing executes it: a story
// plays the job, with Env or OIDCToken, and then calls Complete.
type WorkflowRun struct {
	ID         int64
	Repo       *Repo
	Workflow   string // the file's name, such as "ci.yml"
	Branch     string
	SHA        string
	Inputs     map[string]string
	Actor      *Account
	Conclusion string // "" until it has ended

	created      time.Time
	requestToken string
	jobToken     *Token
}

// OnDispatch has hook called, on a goroutine of its own, for each dispatch through the API.
func (s *Server) OnDispatch(hook func(WorkflowRun)) { s.update(func() { s.onDispatch = hook }) }

// Dispatch starts a workflow by hand, on any branch. OnDispatch is not called.
func (r *Repo) Dispatch(by *Account, workflow, branch string, inputs map[string]string) WorkflowRun {
	return tell(r.s, func() WorkflowRun {
		r.mustHaveBranch(branch)
		return r.dispatch(by, workflow, branch, maps.Clone(inputs))
	})
}

func (r *Repo) dispatch(by *Account, workflow, branch string, inputs map[string]string) WorkflowRun {
	run := &WorkflowRun{
		ID: r.s.id(0), Repo: r, Workflow: workflow, Branch: branch, SHA: r.branches[branch], Inputs: inputs, Actor: by,
		created: r.s.stamp(), requestToken: randomText(40), jobToken: r.actionsToken(Permissions{"contents": Read}),
	}
	r.runs = append(r.runs, run)
	r.s.runs[run.requestToken] = run
	run.emit("requested")
	return *run
}

// WorkflowRuns returns the repository's dispatched runs, oldest first.
func (r *Repo) WorkflowRuns() []WorkflowRun {
	return view(r.s, func() []WorkflowRun { return copies(r.runs) })
}

// Complete ends the run with a conclusion such as "success" or "failure", and
// with it the job's tokens. A run that has ended, as by cancellation, stays as it is.
func (w WorkflowRun) Complete(conclusion string) { w.Repo.s.act(func() { w.complete(conclusion) }) }

func (w WorkflowRun) complete(conclusion string) (wasRunning bool) {
	stored := w.Repo.s.runs[w.requestToken]
	if stored.Conclusion != "" {
		return false
	}
	stored.Conclusion, stored.jobToken.Revoked = conclusion, true
	stored.emit("completed")
	return true
}

// Env returns the environment of the run's job, as NAME=value. The job has
// id-token: write, and a GITHUB_TOKEN with contents: read.
func (w WorkflowRun) Env() []string {
	r, s := w.Repo, w.Repo.s
	return view(s, func() []string {
		return []string{
			"CI=true", "GITHUB_ACTIONS=true", "GITHUB_EVENT_NAME=workflow_dispatch", "GITHUB_RUN_ATTEMPT=1",
			"GITHUB_API_URL=" + s.APIURL,
			"GITHUB_SERVER_URL=" + s.WebURL,
			"GITHUB_REPOSITORY=" + r.fullName(),
			"GITHUB_REPOSITORY_ID=" + strconv.FormatInt(r.ID, 10),
			"GITHUB_REPOSITORY_OWNER=" + r.Owner.Login,
			"GITHUB_ACTOR=" + w.Actor.Login,
			"GITHUB_REF=refs/heads/" + w.Branch,
			"GITHUB_REF_NAME=" + w.Branch,
			"GITHUB_SHA=" + w.SHA,
			"GITHUB_RUN_ID=" + strconv.FormatInt(w.ID, 10),
			"GITHUB_WORKFLOW_REF=" + w.workflowRef(),
			"GITHUB_TOKEN=" + w.jobToken.Value,
			"ACTIONS_ID_TOKEN_REQUEST_URL=" + s.Issuer + "/request?api-version=2.0",
			"ACTIONS_ID_TOKEN_REQUEST_TOKEN=" + w.requestToken,
		}
	})
}

func (w WorkflowRun) workflowRef() string {
	return fmt.Sprintf("%s/%s%s@refs/heads/%s", w.Repo.fullName(), workflowDirectory, w.Workflow, w.Branch)
}

type workflowJSON struct {
	Name  string `json:"name"`
	Path  string `json:"path"`
	State string `json:"state"`
}

func describeWorkflow(file string) *workflowJSON {
	return &workflowJSON{strings.TrimSuffix(file, path.Ext(file)), workflowDirectory + file, "active"}
}

type workflowRunJSON struct {
	ID              int64        `json:"id"`
	Name            string       `json:"name"`
	Path            string       `json:"path"`
	Event           string       `json:"event"`
	Status          string       `json:"status"`
	Conclusion      *string      `json:"conclusion"`
	Attempt         int          `json:"run_attempt"`
	Branch          string       `json:"head_branch"`
	SHA             string       `json:"head_sha"`
	Actor           *accountJSON `json:"actor"`
	TriggeringActor *accountJSON `json:"triggering_actor"`
	Repository      *repoJSON    `json:"repository"`
	URL             string       `json:"url"`
	HTMLURL         string       `json:"html_url"`
	CreatedAt       time.Time    `json:"created_at"`
}

func (w WorkflowRun) json() *workflowRunJSON {
	status, workflow, suffix := "completed", describeWorkflow(w.Workflow), fmt.Sprintf("/actions/runs/%d", w.ID)
	if w.Conclusion == "" {
		status = "queued"
	}
	return &workflowRunJSON{
		w.ID, workflow.Name, workflow.Path, "workflow_dispatch", status, orNull(w.Conclusion), 1, w.Branch, w.SHA,
		w.Actor.json(), w.Actor.json(), w.Repo.json(), w.Repo.apiURL() + suffix, w.Repo.webURL() + suffix, w.created,
	}
}

func (w WorkflowRun) emit(action string) {
	w.Repo.emit("workflow_run", w.Actor, func() payload {
		return payload{Action: action, WorkflowRun: w.json(), Workflow: describeWorkflow(w.Workflow)}
	})
}

// hasWorkflow looks on the default branch. A story that put no workflow there is
// not about workflow files, and every name passes.
func (r *Repo) hasWorkflow(file string) bool {
	workflows := where(r.history.paths(r.branches[r.DefaultBranch]), func(p string) bool { return strings.HasPrefix(p, workflowDirectory) })
	return workflows == nil || slices.Contains(workflows, workflowDirectory+file)
}

func getWorkflow(c *call) reply {
	if !c.repo.hasWorkflow(c.PathValue("workflow")) {
		return notFound()
	}
	return ok(describeWorkflow(c.PathValue("workflow")))
}

func dispatchWorkflow(c *call) reply {
	var in struct {
		Ref     string
		Inputs  map[string]string
		Details bool `json:"return_run_details"`
	}
	if !c.decode(&in) {
		return badJSON()
	}
	workflow, branch := c.PathValue("workflow"), strings.TrimPrefix(in.Ref, "refs/heads/")
	switch {
	case !c.repo.hasWorkflow(workflow):
		return notFound()
	case c.repo.branches[branch] == "":
		return failure(422, "No ref found for: "+in.Ref)
	case len(in.Inputs) > 25:
		return failure(422, "Invalid request.\n\nNo more than 25 properties are allowed.")
	case utf8.RuneCountInString(strings.Join(slices.Collect(maps.Values(in.Inputs)), "")) > 65535:
		return failure(422, "inputs are too large.")
	}
	run := c.repo.dispatch(c.actor(), workflow, branch, in.Inputs)
	c.s.outbox.dispatched = append(c.s.outbox.dispatched, run)
	if c.s.options.NoRunDetails || !in.Details && c.Header.Get("X-GitHub-Api-Version") < "2026-03-10" {
		return reply{status: 204}
	}
	shown := run.json()
	return ok(struct {
		ID      int64  `json:"workflow_run_id"`
		URL     string `json:"run_url"`
		HTMLURL string `json:"html_url"`
	}{shown.ID, shown.URL, shown.HTMLURL})
}

func onWorkflowRun(handle func(*WorkflowRun) reply) func(*call) reply {
	return func(c *call) reply {
		id := c.number("id")
		if i := slices.IndexFunc(c.repo.runs, func(run *WorkflowRun) bool { return run.ID == id }); i >= 0 {
			return handle(c.repo.runs[i])
		}
		return notFound()
	}
}

func getWorkflowRun(run *WorkflowRun) reply { return ok(run.json()) }

func cancelWorkflowRun(run *WorkflowRun) reply {
	if !run.complete("cancelled") {
		return failure(409, "Cannot cancel a workflow run that is completed.")
	}
	return reply{status: 202, body: struct{}{}}
}

package handlers

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"time"

	"sallyport/internal/audit"
	"sallyport/internal/inert"
	"sallyport/internal/runs"
	"sallyport/internal/store"
	"sallyport/status"
)

// run reads a run as it is in this transaction. It is nil after an error.
func (c *change) run(id string) *runs.Run {
	run, err := runs.Get(c.ctx, c.tx, id)
	if !c.ok(err) {
		return nil
	}
	return run
}

// openRuns returns all of a thread's runs that have not ended.
func (c *change) openRuns(number int) []*runs.Run {
	open, err := runs.Open(c.ctx, c.tx, c.repo.ID, number, 1<<30)
	c.ok(err)
	return open
}

// save stores a run that has changed state.
func (c *change) save(run *runs.Run, reason string) {
	c.ok(runs.Save(c.ctx, c.tx, run))
	outcome := map[runs.State]audit.Outcome{runs.Waiting: audit.Allowed, runs.Failed: audit.Failed}[run.State]
	if outcome == "" {
		outcome = audit.Noted
	}
	c.record(audit.Entry{RunID: run.ID, Action: actionRun, Outcome: outcome, Reason: string(run.State) + ": " + reason})
}

// end is the only way for a run to end. It leaves no token alive, no status
// pending and no run or delivery waiting.
func (c *change) end(run *runs.Run, state runs.State, reason string) {
	wasAtWork := run.State == runs.Waiting || run.State == runs.Running && run.Failure == ""
	if !c.ok(run.Move(state, reason, time.Now())) {
		return
	}
	c.save(run, reason)
	if run.Scope != nil {
		c.add(runs.Revoke{RunID: run.ID})
	}
	if wasAtWork && run.WorkflowRunID != 0 && (c.event == nil || c.event.Workflow == nil) {
		c.add(stopWorkflowJob{c.repo.ID, run.WorkflowRunID})
	}
	if run.Tally == nil {
		c.reviewed(run, status.Error, "No verdict: "+reason)
	}
	if next, err := runs.Open(c.ctx, c.tx, c.repo.ID, run.Number, 1); c.ok(err) && len(next) > 0 {
		c.add(advanceJob{c.repo.ID, run.Number})
	}
	c.nudge(run.Number, "")
}

// reviewed sets the verdict of a run's review, on the commit that it reviewed,
// unless a waiver or a later run has taken its place there.
func (c *change) reviewed(run *runs.Run, state status.State, description string) {
	key := c.statusKey(run.HeadSHA, status.Review)
	if held, err := status.Get(c.ctx, c.tx, key, run.Number); c.ok(err) && held.RunID == run.ID {
		quiet := c.quiet
		c.quiet = false // even if observe mode began meanwhile, it must not stay pending
		c.verdict(run.HeadSHA, status.Review, status.Verdict{Number: run.Number, State: state, Description: description, URL: c.runURL(run.ID), RunID: run.ID})
		c.quiet = quiet
	}
}

// fail ends a run, and tells its thread why.
func (c *change) fail(run *runs.Run, reason string) {
	c.end(run, runs.Failed, reason)
	text := "Sallyport's [run](" + c.runURL(run.ID) + ") failed: " + reason + "."
	if run.Failure != "" {
		text += " The agent's side said:\n\n" + inert.Block(run.Failure) + "\n"
	}
	if text += leftBehind(run); run.Delivery == nil {
		text += "\nA writer can comment `/sallyport retry`."
	}
	c.post(post{Number: run.Number, Bodies: []string{text}})
}

func leftBehind(run *runs.Run) string {
	if !run.Pushed {
		return ""
	}
	return "\nWhat it pushed is on the branch " + inert.Code(run.Branch()) + "."
}

// withdraw cancels the thread's runs that should no longer have been admitted,
// and tells whoever asked for them.
func (c *change) withdraw(affected func(*runs.Run) bool, reason string) {
	open := slices.DeleteFunc(c.openRuns(c.number), func(run *runs.Run) bool { return !affected(run) })
	for _, run := range c.cancel(open, reason) {
		c.say("Sallyport stopped a [run](" + c.runURL(run.ID) + "): " + reason + "." + leftBehind(run))
	}
}

// cancel ends runs, except those whose report is already being posted.
func (c *change) cancel(open []*runs.Run, reason string) (cancelled []*runs.Run) {
	for _, run := range open {
		if run.State != runs.Reported {
			c.end(run, runs.Cancelled, reason)
			cancelled = append(cancelled, run)
		}
	}
	return cancelled
}

var (
	runID      = regexp.MustCompile(`\b[a-z2-7]{16}\b`)
	conclusion = regexp.MustCompile(`^[a-z_]{1,20}$`)
)

// onWorkflowEnd fails a run whose workflow has ended without a report.
func (t *task) onWorkflowEnd(ctx context.Context) error {
	w := t.event.Workflow
	theirs, err := runs.ByWorkflow(ctx, t.DB, t.repo.ID, w.ID)
	if err != nil {
		return err
	}
	// Where GitHub does not say which workflow run a dispatch started, only its
	// title tells; and if there were two dispatches, the other may yet claim.
	var titled *runs.Run
	if titled, err = runs.Get(ctx, t.DB, runID.FindString(w.Title)); err == nil && titled.Repository.ID == t.repo.ID {
		unlock, err := t.DB.Lock(ctx, runs.DispatchLock(titled.ID)) // it may have ended before its id was stored
		if err != nil {
			return err
		}
		unlock()
		theirs = append(theirs, titled)
	} else if err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return t.conclude(ctx, func(c *change) {
		for _, found := range theirs {
			run := c.run(found.ID)
			if run == nil || run.ByNotice || run.State != runs.Waiting && run.State != runs.Running {
				continue
			}
			if run.WorkflowRunID == w.ID || run.WorkflowRunID == 0 && run.State == runs.Waiting && run.Dispatches == 1 {
				c.number = run.Number
				c.fail(run, "its workflow ended ("+conclusion.FindString(w.Conclusion)+") without a report")
			}
		}
	})
}

// stopWorkflowJob frees the runner of a run that has ended.
type stopWorkflowJob struct {
	Repository  int64 `json:"repository"`
	WorkflowRun int64 `json:"workflowRun"`
}

func (stopWorkflowJob) Kind() string { return "stop_workflow" }

func (h *Handlers) stopWorkflow(ctx context.Context, job stopWorkflowJob, failures int) error {
	t, err := h.taskOn(ctx, job.Repository, 0)
	if err != nil {
		return err
	}
	// Its tokens are dead either way, so this is only a courtesy.
	if err := t.client.CancelWorkflowRun(ctx, t.repo.Repo, job.WorkflowRun); err != nil && worthRetrying(err, failures, 3) {
		return err
	}
	return nil
}

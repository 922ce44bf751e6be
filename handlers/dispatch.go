package handlers

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/rs/zerolog"

	"sallyport/internal/audit"
	"sallyport/internal/gh"
	"sallyport/internal/inert"
	"sallyport/internal/runs"
	"sallyport/status"
)

// dispatchRetries take seven seconds in all: a maintainer is waiting to hear.
const dispatchRetries = 3

// dispatchJob hands a run to its agent.
type dispatchJob struct {
	RunID string `json:"runId"`
}

func (dispatchJob) Kind() string { return "dispatch_run" }

func (h *Handlers) dispatch(ctx context.Context, job dispatchJob, failures int) error {
	run, err := runs.Get(ctx, h.DB, job.RunID)
	if err != nil || run.State != runs.Waiting || run.Dispatched {
		return err
	}
	t, err := h.taskOn(ctx, run.Repository.ID, run.Number)
	if err != nil {
		return err
	}
	reacted := run.Dispatches > 0 || t.prepare(ctx, run)

	unlock, err := h.DB.Lock(ctx, runs.DispatchLock(run.ID))
	if err != nil {
		return err
	}
	defer unlock()
	err = t.write(ctx, func(c *change) {
		if run = c.run(job.RunID); run != nil && run.State == runs.Waiting && !run.Dispatched {
			run.Dispatches++
			c.ok(runs.Save(c.ctx, c.tx, run))
			if !reacted {
				c.add(reactJob{t.repo.ID, *run.React})
			}
		}
	})
	if err != nil || run.State != runs.Waiting || run.Dispatched {
		return err
	}

	var workflowRun int64
	if run.ByNotice && h.Settings.Bot != nil {
		err = h.notify(ctx, run)
	} else {
		inputs := map[string]string{"run": run.ID, "role": string(run.Role)}
		workflowRun, err = t.client.Dispatch(ctx, t.repo.Repo, run.Config.Workflow, t.repo.DefaultBranch, inputs)
	}
	if err != nil && worthRetrying(err, failures, dispatchRetries) {
		return err
	}
	return t.write(context.WithoutCancel(ctx), func(c *change) { c.dispatched(job.RunID, workflowRun, err) })
}

// prepare shows the run's statuses and the reaction before the agent starts,
// and reports whether the reaction is seen to. The statuses have jobs of their
// own that see them through a failure.
func (t *task) prepare(ctx context.Context, run *runs.Run) (reacted bool) {
	var posts sync.WaitGroup
	for _, name := range []status.Context{status.Trust, status.Review} {
		posts.Go(func() { _ = t.statuses.Publish(ctx, t.statusKey(run.HeadSHA, name)) })
	}
	posts.Wait()
	return run.React == nil || t.client.React(ctx, t.repo.Repo, run.React.On, run.React.ID, reaction) == nil
}

// dispatched stores how a dispatch went, unless the run has moved on: a claim
// proves that some attempt arrived.
func (c *change) dispatched(id string, workflowRun int64, err error) {
	run := c.run(id)
	switch {
	case run == nil || run.State != runs.Waiting:
	case err == nil:
		run.Dispatched, run.WorkflowRunID = true, workflowRun
		c.ok(runs.Save(c.ctx, c.tx, run))
		c.record(audit.Entry{RunID: id, Action: actionDispatch, Outcome: audit.Noted, Reason: "handed to " + agentOf(run)})
	default:
		zerolog.Ctx(c.ctx).Warn().Err(err).Str("run", id).Msg("could not dispatch")
		cause := gh.Reason(err)
		if refused, ok := errors.AsType[noticeRefused](err); ok {
			cause = refused.Error()
		}
		reason := fmt.Sprintf("%s could not be started (%s)", agentOf(run), cause)
		if !run.ByNotice && gh.Permanent(err) {
			reason += ". It must be on the default branch, with the inputs run and role"
		}
		c.fail(run, reason)
	}
}

func agentOf(run *runs.Run) string {
	if run.ByNotice {
		return "the operator's bot"
	}
	return "the workflow " + inert.Code(run.Config.Workflow)
}

const reaction = "eyes"

// reactJob acknowledges a command that starts nothing at once.
type reactJob struct {
	Repository int64 `json:"repository"`
	runs.Reaction
}

func (reactJob) Kind() string { return "react" }

// acknowledge reacts to the task's command.
func (c *change) acknowledge() {
	if c.event != nil && c.event.Text != nil && c.event.Text.React != nil && !c.quiet {
		c.add(reactJob{c.repo.ID, *c.event.Text.React})
	}
}

func (h *Handlers) react(ctx context.Context, job reactJob, failures int) error {
	t, err := h.taskOn(ctx, job.Repository, 0)
	if err != nil {
		return err
	}
	if err := t.client.React(ctx, t.repo.Repo, job.On, job.ID, reaction); err != nil && worthRetrying(err, failures, 5) {
		return err
	}
	return nil
}

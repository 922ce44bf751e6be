package demo

import (
	"fmt"
	"os"
	"os/exec"
	"time"

	"sallyport/internal/ghsim"
	"sallyport/internal/runs"
)

// grace is more than the runner takes to end its agent.
const grace = 5 * time.Second

// job is a dispatched workflow's job, which the demo plays in place of Actions.
type job struct {
	workflow ghsim.WorkflowRun
	runID    string
	ended    chan error
}

// dispatched waits for the service to start the next workflow.
func (s *story) dispatched() *job {
	s.dispatches++
	s.until("a workflow to be dispatched", func() bool { return len(s.Repo.WorkflowRuns()) >= s.dispatches })
	workflow := s.Repo.WorkflowRuns()[s.dispatches-1]
	return &job{workflow, workflow.Inputs["run"], make(chan error, 1)}
}

// idle checks that the service has started nothing that the story did not take up.
func (s *story) idle() string {
	s.settle()
	started := len(s.Repo.WorkflowRuns()) - s.dispatches
	expect(started == 0, "%d agent(s) started that should not have", started)
	return fmt.Sprintf("%d agents started", started)
}

// launch runs the job's one step, "sallyport run", in the background.
func (s *story) launch(j *job, script Script) *job {
	cmd := exec.CommandContext(s.ctx, s.program, "run", "--url", s.URL, "--run", j.runID, "--", s.program, "demo", "agent", string(script))
	cmd.Dir, cmd.Env = s.dir, append(bareEnvironment(s.dir), j.workflow.Env()...)
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, grace
	s.jobs.Go(func() {
		conclusion := "success"
		output, err := cmd.CombinedOutput()
		if err != nil {
			conclusion, err = "failure", fmt.Errorf("sallyport run: %w\n%s", err, output)
		}
		j.workflow.Complete(conclusion)
		j.ended <- err
	})
	return j
}

// finish waits for a launched job, and for the service to act on its report.
func (s *story) finish(j *job) (run *runs.Run) {
	s.until("sallyport run to exit", func() bool { return len(j.ended) > 0 })
	check(<-j.ended)
	s.until("the run to end", func() bool {
		run = must(runs.Get(s.ctx, s.Service.DB, j.runID))
		return run.State.Ended()
	})
	expect(run.State == runs.Finished, "the %s's run is %s: %s", run.Role, run.State, run.Reason)
	return run
}

// perform plays the next job from its dispatch to its end.
func (s *story) perform(script Script) *runs.Run { return s.finish(s.launch(s.dispatched(), script)) }

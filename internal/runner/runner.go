// Package runner is the agent's side of a run: it claims the run, prepares a
// work tree and the agent's files, and hands the result back to the service.
package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"

	"sallyport/internal/runwire"
	"sallyport/internal/secret"
	"sallyport/trust"
)

// Options are the inputs of Run, Start and Finish. Settings come from here and
// from Env, never from the process's own environment.
type Options struct {
	URL string // the service; else SALLYPORT_URL, else SALLYPORT_PUBLIC_URL
	Run string // the run's id; else SALLYPORT_RUN, else the workflow's input
	// Dir becomes the work tree, and must be empty or absent. Without it or
	// SALLYPORT_DIR, the work tree is temporary.
	Dir string
	// Command is the agent, for Run. Its program is found before the checkout,
	// as the calling process would find it.
	Command        []string
	Env            []string  // NAME=value, as from os.Environ
	Stdout, Stderr io.Writer // nil discards
}

// state is what Finish has to know. Between Start and Finish it rests where the
// agent can alter it, so it holds nothing that the agent was not given anyway.
type state struct {
	URL, Run string
	Dir      string
	Claim    runwire.Claim
	Restored map[string]entry // by path: what stands in the work tree instead of the commit's file
}

// session is one claimed run.
type session struct {
	state
	home    string // the run's files; outside the work tree
	env     environment
	log     *console
	service *service
}

// Run takes a run from its claim to its report. Once the claim has succeeded,
// any error is also sent to the service as the run's failure.
func Run(ctx context.Context, o Options) error {
	if len(o.Command) == 0 {
		return errors.New("no agent command was given")
	}
	program, err := exec.LookPath(o.Command[0])
	if err == nil {
		program, err = filepath.Abs(program)
	}
	if err != nil {
		return fmt.Errorf("finding the agent: %w", err)
	}
	s, err := claim(ctx, o)
	if err != nil {
		return err
	}
	defer s.clean()
	return s.attempt(ctx, func(ctx context.Context) error {
		if err := s.prepare(ctx); err != nil {
			return err
		}
		printed, err := s.runAgent(ctx, program, o.Command[1:])
		if err != nil {
			return err
		}
		return s.deliver(ctx, printed)
	})
}

// Start does what Run does before the agent. It gives the agent's variables to
// the job's later steps in Actions, and elsewhere prints them for a shell's eval.
func Start(ctx context.Context, o Options) error {
	s, err := claim(ctx, o)
	if err != nil {
		return err
	}
	err = s.attempt(ctx, func(ctx context.Context) error {
		if err := s.prepare(ctx); err != nil {
			return err
		}
		if err := writeJSON(s.path(stateFile), s.state); err != nil {
			return err
		}
		return s.export(append(s.variables(), variable{"SALLYPORT_STATE", s.home}))
	})
	if err != nil {
		s.clean()
	}
	return err
}

// Outcome is how the step between Start and Finish ended, in Actions' words.
type Outcome string

// Success is the only outcome whose work and report are handed in.
const Success Outcome = "success"

// Finish does what Run does after the agent, for the run that SALLYPORT_STATE names.
func Finish(ctx context.Context, o Options, outcome Outcome) error {
	s, err := newSession(o)
	if err != nil {
		return err
	}
	if s.home = s.env.get("SALLYPORT_STATE"); s.home == "" {
		return errors.New("SALLYPORT_STATE is not set: no run was started")
	}
	saved, err := os.ReadFile(s.path(stateFile))
	if err == nil {
		err = json.Unmarshal(saved, &s.state)
	}
	if err != nil {
		return fmt.Errorf("SALLYPORT_STATE names no started run: %w", err)
	}
	s.service = newService(s.URL, s.Run, s.log)
	s.adopt(s.Claim)
	err = s.attempt(ctx, func(ctx context.Context) error {
		if outcome != Success {
			return fmt.Errorf("the agent's step ended as %q", outcome)
		}
		return s.deliver(ctx, nil)
	})
	if err == nil { // otherwise the work and the report may still be of use
		s.clean()
	}
	return err
}

func newSession(o Options) (*session, error) {
	if err := hideProcess(); err != nil {
		return nil, fmt.Errorf("hiding this process from the agent: %w", err)
	}
	env := environment(o.Env)
	return &session{env: env, log: newConsole(o, env)}, nil
}

// claim checks all that it can first, since a run can be claimed only once.
func claim(ctx context.Context, o Options) (*session, error) {
	s, err := newSession(o)
	if err != nil {
		return nil, err
	}
	if s.state, err = settle(o); err != nil {
		return nil, err
	}
	if _, err := exec.LookPath("git"); err != nil {
		return nil, fmt.Errorf("finding git: %w", err)
	}
	if s.home, err = newHome(s.env.get("RUNNER_TEMP")); err != nil {
		return nil, fmt.Errorf("making room for the run's files: %w", err)
	}
	if s.Dir == "" {
		s.Dir = s.path("work")
	}
	s.service = newService(s.URL, s.Run, s.log)
	claimed, err := s.service.claim(ctx, s.env)
	if err != nil {
		s.clean()
		return nil, errors.New(s.log.safe("claiming run " + s.Run + ": " + err.Error()))
	}
	s.adopt(claimed)
	s.log.printf("claimed run %s as %s of %s#%d at %s", s.Run, claimed.Role, claimed.Repository, claimed.Number, claimed.HeadSHA)
	return s, nil
}

func (s *session) adopt(claimed runwire.Claim) {
	s.Claim, s.service.token = claimed, secret.Value(claimed.Token)
	s.log.mask(claimed.Token)
	s.log.mask(claimed.Value)
}

func (s *session) prepare(ctx context.Context) error {
	// The workflow chose its runner and its tools by the input.
	if inputs, err := workflowInputs(s.env); err == nil && inputs.Run == s.Run && !sameRole(inputs.Role, s.Claim.Role) {
		return fmt.Errorf("the workflow was started for the role %q, but the run's role is %q", inputs.Role, s.Claim.Role)
	}
	if err := s.writeDigests(ctx); err != nil {
		return fmt.Errorf("reading the digest: %w", err)
	}
	if err := s.checkOut(ctx); err != nil {
		return fmt.Errorf("checking out %s: %w", s.Claim.HeadSHA, err)
	}
	if err := s.writeBriefing(); err != nil {
		return fmt.Errorf("writing the agent's files: %w", err)
	}
	return nil
}

func sameRole(input, claimed trust.Role) bool { return input == "" || input == claimed }

// deliver pushes before it looks at the report, so that work outlives a bad one.
func (s *session) deliver(ctx context.Context, printed []byte) error {
	if s.Claim.Role.Pushes() {
		if err := s.pushWork(ctx); err != nil {
			return fmt.Errorf("handing in the agent's work: %w", err)
		}
	}
	mediaType, body, err := s.readReport(printed)
	if err != nil {
		return err
	}
	if err := s.service.report(ctx, mediaType, body); err != nil {
		return fmt.Errorf("submitting the report: %w", err)
	}
	s.log.printf("submitted the report")
	return nil
}

var errDeadline = errors.New("the run's deadline passed")

// attempt does work within the run's deadline, and tells the service if it fails.
func (s *session) attempt(parent context.Context, work func(context.Context) error) error {
	ctx, cancel := context.WithDeadlineCause(parent, s.Claim.Deadline, errDeadline)
	defer cancel()
	err := work(ctx)
	switch {
	case err == nil:
		return nil
	case parent.Err() != nil:
		err = fmt.Errorf("the runner was stopped: %w", context.Cause(parent))
	case ctx.Err() != nil:
		err = errDeadline
	}
	reason := s.log.safe(err.Error())
	if !runIsOver(err) {
		if err := s.service.fail(parent, reason); err != nil && !runIsOver(err) {
			s.log.printf("could not tell the service of the failure: %v", err)
		}
	}
	return errors.New(reason)
}

func (s *session) clean() {
	if err := os.RemoveAll(s.home); err != nil {
		s.log.printf("could not remove the run's files: %v", err)
	}
}

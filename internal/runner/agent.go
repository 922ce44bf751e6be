package runner

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"sync"
	"time"

	"sallyport/trust"
)

// grace is how long a process has to end once asked, and how long what it left
// running may hold its output open.
const grace = 3 * time.Second

// runAgent returns what the agent printed.
func (s *session) runAgent(parent context.Context, program string, args []string) ([]byte, error) {
	prompt, err := os.Open(s.path(promptFile))
	if err != nil {
		return nil, err
	}
	defer func() { _ = prompt.Close() }()

	ctx, stop := context.WithCancelCause(parent)
	var renewing sync.WaitGroup
	defer renewing.Wait()
	defer stop(nil)
	renewing.Go(func() {
		switch err := s.keepTokenFresh(ctx); {
		case runIsOver(err):
			stop(fmt.Errorf("the service has ended the run: %w", err))
		case err != nil && ctx.Err() == nil:
			s.log.printf("could not renew the GitHub token: %v", err)
		}
	})

	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stdin, cmd.Env = s.Dir, prompt, append(s.env.scrubbed(), "PWD="+s.Dir)
	for _, v := range s.variables() {
		cmd.Env = append(cmd.Env, v.name+"="+v.value)
	}
	printed := &capture{limit: trust.MaxReportBytes}
	s.log.untrusted(func(stdout, stderr io.Writer) {
		cmd.Stdout, cmd.Stderr = io.MultiWriter(printed, stdout), stderr
		err = runGroup(cmd)
	})
	switch {
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case err != nil:
		return nil, fmt.Errorf("the agent failed: %w", err)
	}
	return printed.data, nil
}

// runGroup runs a command, and then ends whatever it started.
func runGroup(cmd *exec.Cmd) error {
	kill := isolate(cmd)
	cmd.WaitDelay = grace
	if err := cmd.Start(); err != nil {
		return err
	}
	defer kill()
	if err := cmd.Wait(); !errors.Is(err, exec.ErrWaitDelay) {
		return err
	}
	return nil
}

// keepTokenFresh rewrites the token's file before each token expires.
func (s *session) keepTokenFresh(ctx context.Context) (err error) {
	for token := s.Claim.GitHubToken; !token.ExpiresAt.IsZero(); {
		if !sleep(ctx, max(time.Until(token.ExpiresAt)*5/6, time.Second)) {
			return nil
		}
		if token, err = s.service.renew(ctx); err != nil {
			return err
		}
		s.log.mask(token.Value)
		if err := writeFile(s.path(tokenFile), []byte(token.Value)); err != nil {
			return err
		}
	}
	return nil
}

package upstream

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"time"
)

const (
	// exitGrace is the wait after each step of stopping a child.
	exitGrace = time.Second
	// steadyLife is how long a child must live for its death not to count as a
	// failure to start.
	steadyLife = 10 * time.Second
	// freeRestarts come without a pause, so that finding a server's era and one
	// crash delay nobody.
	freeRestarts = 2
)

// exitError is a child's end. What it last wrote is kept out of the text, which
// may reach an agent.
type exitError struct{ state, stderr string }

func (e *exitError) Error() string { return "the server's process ended (" + e.state + ")" }

// launcher starts a command, with growing pauses while it keeps dying. The
// client dials one at a time, and only after it has closed the last link.
type launcher struct {
	config  Config
	secrets secrets
	changed func()

	last     *process
	failures int
}

func (l *launcher) close() {}

func (l *launcher) dial(ctx context.Context) (link, error) {
	if l.last != nil {
		if l.last.died.Sub(l.last.born) > steadyLife {
			l.failures = 0
		}
		pause := time.Until(l.last.died.Add(backoff(max(0, l.failures-freeRestarts))))
		if pause > time.Second {
			return nil, fmt.Errorf("the next start is in %s: %w", pause.Round(time.Second), l.last.exit)
		}
		if !sleep(ctx, pause) {
			return nil, ctx.Err()
		}
	}
	p, err := start(l.config, l.secrets)
	if err != nil {
		return nil, fmt.Errorf("starting the server: %w", l.secrets.scrubError(err))
	}
	l.last = p
	l.failures++
	return newStdioLink(p, l.secrets, l.changed), nil
}

// process is a child in a process group of its own.
type process struct {
	cmd           *exec.Cmd
	stdin, stdout *os.File
	born          time.Time

	exited chan struct{} // closed once the fields below are set
	died   time.Time
	exit   *exitError
}

func start(config Config, secrets secrets) (*process, error) {
	if err := concealSelf(); err != nil {
		return nil, err
	}
	cmd := exec.Command(config.Command, config.Args...)
	cmd.Env = []string{} // nil would hand down the gateway's own
	for name, value := range config.Env {
		cmd.Env = append(cmd.Env, name+"="+value.Reveal())
	}
	isolate(cmd)
	// The pipes are ours, since Wait would close exec's before the last answer is read.
	childIn, stdin, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer closeFiles(childIn)
	stdout, childOut, err := os.Pipe()
	if err != nil {
		closeFiles(stdin)
		return nil, err
	}
	defer closeFiles(childOut)
	stderr := &tail{}
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = childIn, childOut, stderr, 200*time.Millisecond
	if err := cmd.Start(); err != nil {
		closeFiles(stdin, stdout)
		return nil, err
	}
	p := &process{cmd: cmd, stdin: stdin, stdout: stdout, born: time.Now(), exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // ProcessState says how it ended
		killGroup(cmd.Process)
		p.died, p.exit = time.Now(), &exitError{cmd.ProcessState.String(), stderr.lastWords(secrets)}
		close(p.exited)
	}()
	return p, nil
}

func closeFiles(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// stop closes the child's input, then asks it to end, then kills it.
func (p *process) stop() {
	closeFiles(p.stdin)
	for _, insist := range []func(*os.Process){terminateGroup, killGroup} {
		select {
		case <-p.exited:
			return
		case <-time.After(exitGrace):
			insist(p.cmd.Process)
		}
	}
	_ = p.cmd.Process.Kill() // in case it has left its group
	<-p.exited
}

// tail keeps the end of what is written to it.
type tail struct {
	mu   sync.Mutex
	text []byte
}

const (
	tailBytes      = 32 << 10
	lastWordsBytes = 600
)

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.text = append(t.text, p...); len(t.text) > 2*tailBytes {
		t.text = append(t.text[:0], t.text[len(t.text)-tailBytes:]...)
	}
	return len(p), nil
}

// lastWords cuts after it scrubs, or half of a secret could remain.
func (t *tail) lastWords(secrets secrets) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	text := strings.TrimSpace(secrets.scrub(string(t.text)))
	return text[max(0, len(text)-lastWordsBytes):]
}

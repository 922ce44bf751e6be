// Package stagetest holds what tests on a stage share: the service as a process
// of its own, and an MCP server to put behind its gateway.
package stagetest

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
)

// Process is a running "sallyport serve".
type Process struct {
	Address string // that it listens on

	cmd   *exec.Cmd
	ended chan struct{}
	err   error

	mu  sync.Mutex
	log []string
}

const keptLines = 200

// Serve starts the command in an empty directory, and returns once it listens.
// The caller must Kill or Stop it.
func Serve(dir string, environ []string, command ...string) (*Process, error) {
	p := &Process{cmd: exec.Command(command[0], command[1:]...), ended: make(chan struct{})}
	p.cmd.Env, p.cmd.Dir = environ, dir
	log, err := p.cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := p.cmd.Start(); err != nil {
		return nil, err
	}
	listening := make(chan string, 1)
	go func() {
		defer close(p.ended)
		for lines := bufio.NewScanner(log); lines.Scan(); {
			var line struct{ Message, Listen string }
			if json.Unmarshal(lines.Bytes(), &line) == nil && line.Message == "serving" {
				listening <- line.Listen
			}
			p.mu.Lock()
			p.log = append(p.log[max(len(p.log)-keptLines, 0):], lines.Text())
			p.mu.Unlock()
		}
		p.err = p.cmd.Wait()
	}()
	select {
	case p.Address = <-listening:
		return p, nil
	case <-p.ended:
		return nil, fmt.Errorf("the service did not start: %w\n%s", p.err, p.Log())
	}
}

// URL is where the process itself answers.
func (p *Process) URL() string { return "http://" + p.Address }

// ID is the process's id.
func (p *Process) ID() int { return p.cmd.Process.Pid }

// Log returns the last lines that it logged.
func (p *Process) Log() string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return strings.Join(p.log, "\n")
}

// Kill ends it with no warning.
func (p *Process) Kill() { _ = p.signal(os.Kill) }

// Stop lets it drain, and returns an error unless it exits with 0.
func (p *Process) Stop() error { return p.signal(syscall.SIGTERM) }

func (p *Process) signal(s os.Signal) error {
	_ = p.cmd.Process.Signal(s) // it may have ended
	<-p.ended
	return p.err
}

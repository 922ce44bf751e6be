// Package demo tells Sallyport's story with the real service, a simulated GitHub
// and a scripted agent. It prints no outcome that it has not read back from the
// service or from that GitHub, and stops at the first that is not as told.
package demo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/rs/zerolog"

	"sallyport/config"
	"sallyport/internal/stage"
)

// Options are all that the demo takes from its caller, besides PATH.
type Options struct {
	Program string // the sallyport binary, which is also the runner and the agent
	Out     io.Writer
	Color   bool
	Console *Console // if set, the service stays up until the context ends
}

// Console says how the console is left open. Both fields may be empty.
type Console struct {
	Listen   string
	AdminKey string
}

const (
	usualAddress = "127.0.0.1:8080"
	anyAddress   = "127.0.0.1:0"
)

// Play tells the story, and removes all that it made.
func Play(ctx context.Context, o Options) (err error) {
	console := cmp.Or(o.Console, &Console{Listen: anyAddress})
	if err := cmp.Or(checkLoopback(console.Listen), checkGit(ctx)); err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "sallyport-demo-")
	if err != nil {
		return fmt.Errorf("making room for the demo's files: %w", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	if dir, err = filepath.Abs(dir); err != nil {
		return err
	}

	var logged bytes.Buffer // read only once the service has stopped
	log := zerolog.New(zerolog.SyncWriter(&logged)).Level(zerolog.WarnLevel)
	scene, err := stage.New(stage.Options{Git: true, Log: &log})
	if err != nil {
		return err
	}
	s := &story{Stage: scene, out: o.Out, color: o.Color, program: o.Program, dir: dir, tracker: newTracker()}
	defer func() {
		err = errors.Join(err, scene.Close())
		s.tracker.close()
		if _, astray := errors.AsType[deviation](err); astray && logged.Len() > 0 {
			err = fmt.Errorf("%w\nThe service logged:\n%s", err, bytes.TrimSpace(logged.Bytes()))
		}
	}()
	if err := start(ctx, scene, *console); err != nil {
		return err
	}
	return s.tell(ctx, func() {
		s.introduce()
		pull := s.gates()
		s.agents(pull)
		s.tools()
		s.delivery()
		s.chain()
		if o.Console == nil {
			s.conclude()
		} else {
			s.serve(*console)
		}
	})
}

func start(ctx context.Context, scene *stage.Stage, c Console) error {
	scene.AdminKey = cmp.Or(c.AdminKey, scene.AdminKey)
	scene.Settings["SALLYPORT_ADMIN_KEY"] = scene.AdminKey
	scene.Settings["SALLYPORT_LISTEN"] = cmp.Or(c.Listen, usualAddress)
	err := scene.Start(ctx)
	if _, taken := errors.AsType[*net.OpError](err); taken && c.Listen == "" {
		scene.Settings["SALLYPORT_LISTEN"] = anyAddress
		return scene.Start(ctx)
	}
	return err
}

func checkLoopback(address string) error {
	host, _, _ := net.SplitHostPort(address) // of a malformed address, the host is empty
	if address == "" || config.Loopback(host) {
		return nil
	}
	return fmt.Errorf("SALLYPORT_LISTEN is %q, but the demo lets anyone sign in, so it listens on loopback only: use an address such as %s", address, usualAddress)
}

// The simulated GitHub merges with "git merge-tree --write-tree".
const gitMajor, gitMinor = 2, 38

func checkGit(ctx context.Context) error {
	needed := fmt.Sprintf("the demo needs git %d.%d or later on the PATH", gitMajor, gitMinor)
	cmd := exec.CommandContext(ctx, "git", "version")
	cmd.Env = bareEnvironment(os.TempDir())
	said, err := cmd.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return errors.New(needed + ", and found none")
	} else if err != nil {
		return fmt.Errorf("%s, and could not run it: %w", needed, err)
	}
	var major, minor int
	if _, err := fmt.Sscanf(string(said), "git version %d.%d", &major, &minor); err != nil || major < gitMajor || major == gitMajor && minor < gitMinor {
		return fmt.Errorf("%s, and found %q", needed, bytes.TrimSpace(said))
	}
	return nil
}

// bareEnvironment keeps the user's proxies, tokens and git settings from a child
// process, and the child's files in dir.
func bareEnvironment(dir string) []string {
	return []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "TMPDIR=" + dir, "TMP=" + dir,
		"GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_TERMINAL_PROMPT=0",
	}
}

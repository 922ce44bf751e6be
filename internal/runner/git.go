package runner

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
)

// maxGitMessageBytes bounds what is kept of git's complaints.
const maxGitMessageBytes = 64 << 10

// repository runs git in the work tree. After the agent, its configuration is
// the agent's and can name programs, so git gets only the agent's environment.
type repository struct {
	dir      string
	env      environment
	settings []variable
}

func (s *session) repository() repository {
	env := s.env.scrubbed().without(func(name, _ string) bool {
		return strings.HasPrefix(name, "GIT_") && !strings.HasPrefix(name, "GIT_SSL_") && name != "GIT_EXEC_PATH"
	})
	env = append(env, "GIT_DIR=.git", "GIT_WORK_TREE=.", "GIT_CONFIG_NOSYSTEM=1", "GIT_CONFIG_GLOBAL="+os.DevNull,
		"GIT_TERMINAL_PROMPT=0", "GIT_ASKPASS=", "SSH_ASKPASS=", "GIT_LITERAL_PATHSPECS=1", "LC_ALL=C")
	return repository{s.Dir, env, []variable{
		{"core.hooksPath", os.DevNull}, {"core.fsmonitor", "false"}, {"credential.helper", ""},
		{"commit.gpgSign", "false"}, {"gc.auto", "0"}, {"maintenance.auto", "false"},
	}}
}

// as authenticates to one URL, through the environment: arguments are public,
// and the repository's configuration outlives the command.
func (r repository) as(url, token string) repository {
	if token != "" {
		header := variable{"http." + url + ".extraHeader", "Authorization: Basic " + basicCredential(token)}
		r.settings = append(slices.Clone(r.settings), header)
	}
	return r
}

func (r repository) stream(ctx context.Context, stdout io.Writer, args ...string) error {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Env = append(slices.Clone(r.env), fmt.Sprint("GIT_CONFIG_COUNT=", len(r.settings)))
	for i, setting := range r.settings {
		cmd.Env = append(cmd.Env, fmt.Sprintf("GIT_CONFIG_KEY_%d=%s", i, setting.name), fmt.Sprintf("GIT_CONFIG_VALUE_%d=%s", i, setting.value))
	}
	complaint := &capture{limit: maxGitMessageBytes}
	cmd.Dir, cmd.Stdout, cmd.Stderr = r.dir, stdout, complaint
	if err := runGroup(cmd); err != nil {
		return fmt.Errorf("git %s: %w: %s", args[0], err, bytes.TrimSpace(complaint.data))
	}
	return nil
}

func (r repository) output(ctx context.Context, args ...string) (string, error) {
	var out strings.Builder
	err := r.stream(ctx, &out, args...)
	return out.String(), err
}

// run runs commands in order, up to the first that fails.
func (r repository) run(ctx context.Context, commands ...[]string) error {
	for _, args := range commands {
		if err := r.stream(ctx, nil, args...); err != nil {
			return err
		}
	}
	return nil
}

// Git's exit code does not tell an outage from a refusal. Only its words do.
var (
	gitOutage = regexp.MustCompile(`(?i)(error:|HTTP) (408|429|5\d\d)|could not resolve|failed to connect|connection (refused|reset)|` +
		`timed out|too slow|empty reply|early EOF|unexpected disconnect|RPC failed`)
	gitRefusal = regexp.MustCompile(`(error:|HTTP) (40[0-79]|41\d|422)`)
)

// transfer runs a fetch or a push, through outages.
func (r repository) transfer(ctx context.Context, log *console, args ...string) error {
	return retry(ctx, log, func() error {
		err := r.stream(ctx, nil, args...)
		if err != nil && gitOutage.MatchString(err.Error()) && !gitRefusal.MatchString(err.Error()) {
			return transient{err}
		}
		return err
	})
}

// fields splits the output of a command that was given -z.
func fields(output string) []string {
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 })
}

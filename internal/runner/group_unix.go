//go:build unix

package runner

import (
	"os/exec"
	"syscall"
)

// isolate gives a command its own process group, which is asked to end when the
// command's context does. It returns the way to end the group by force.
func isolate(cmd *exec.Cmd) (kill func()) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	return func() { _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) } // an empty group is the usual case
}

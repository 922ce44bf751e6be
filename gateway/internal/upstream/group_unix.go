//go:build unix

package upstream

import (
	"os"
	"os/exec"
	"syscall"
)

// isolate makes the child lead a process group, so that a wrapper such as npx
// cannot leave the real server behind.
func isolate(cmd *exec.Cmd) { cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} }

func terminateGroup(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGTERM) }

func killGroup(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGKILL) }

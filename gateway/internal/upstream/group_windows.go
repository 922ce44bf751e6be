package upstream

import (
	"os"
	"os/exec"
	"syscall"
)

// isolate keeps the console's Ctrl+C from the child. Windows has no signal for
// a group, so the child's own children end only when their input does.
func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

func terminateGroup(leader *os.Process) { killGroup(leader) }

func killGroup(leader *os.Process) { _ = leader.Kill() }

//go:build !unix

package runner

import "os/exec"

// isolate has no process groups to use here, so only the command itself ends.
func isolate(cmd *exec.Cmd) (kill func()) {
	return func() { _ = cmd.Process.Kill() } // it has usually ended already
}

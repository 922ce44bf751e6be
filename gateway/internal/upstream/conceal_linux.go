package upstream

import (
	"fmt"
	"syscall"
)

// concealSelf closes this process's environment and memory, which hold the
// service's keys, to other processes of its user. A child that can read files
// would otherwise find them in /proc.
func concealSelf() error {
	if _, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_SET_DUMPABLE, 0, 0); errno != 0 {
		return fmt.Errorf("hiding the service's environment: %w", errno)
	}
	return nil
}

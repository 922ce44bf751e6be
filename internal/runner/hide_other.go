//go:build !linux

package runner

// hideProcess does nothing here: these systems let a user read the environment
// of any of their own processes.
func hideProcess() error { return nil }

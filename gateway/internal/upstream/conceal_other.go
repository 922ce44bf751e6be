//go:build !linux

package upstream

// concealSelf has nothing to do where no file shows a process's environment.
func concealSelf() error { return nil }

package runner

import "golang.org/x/sys/unix"

// hideProcess closes this process's environment and memory, in /proc and to
// ptrace, to others of the same user. It does not stop one with CAP_SYS_PTRACE.
func hideProcess() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }

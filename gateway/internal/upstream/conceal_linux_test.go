package upstream

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// It asks the kernel, and does not try from the child: tests may run as root, who reads everything.
func TestTheServicesEnvironmentIsClosedToItsChildren(t *testing.T) {
	text(t, open(t, child(t, "plain")), "env")
	readable, _, errno := syscall.RawSyscall(syscall.SYS_PRCTL, syscall.PR_GET_DUMPABLE, 0, 0)
	require.Zero(t, errno)
	assert.Zero(t, readable)
}

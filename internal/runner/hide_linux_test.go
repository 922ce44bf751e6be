package runner

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"sallyport/trust"
)

// The runner is a process of its own here, since /proc shows the environment
// that a process started with.
func TestTheAgentCannotReadTheRunnersEnvironment(t *testing.T) {
	if os.Getenv("BE_THE_RUNNER") != "" {
		agent := []string{"sh", "-c", `cat /proc/$PPID/environ 2>&1; true`}
		require.NoError(t, Run(t.Context(), Options{Env: os.Environ(), Command: agent}))
		return
	}
	w := newWorld(t, trust.Reviewer, "", "", "")
	self, err := os.Executable()
	require.NoError(t, err)
	w.sh("cp '" + self + "' runner; chmod 755 .. runner; chmod 777 .")
	cmd := exec.Command(filepath.Join(w.root, "runner"), "-test.run=^"+t.Name()+"$")
	w.env = append(w.env, "BE_THE_RUNNER=1")
	cmd.Dir, cmd.Env = w.root, w.env
	if os.Getuid() == 0 { // root may read anything
		const nobody = 65534
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, string(out))
	assert.Contains(t, w.reports[0].body, "Permission denied")
	assert.NotContains(t, w.reports[0].body, claimToken)
}

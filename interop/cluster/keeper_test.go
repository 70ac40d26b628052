//go:build hadoop

package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// The daemon leaves an orphan in a session of its own, as a NodeManager does.
const daemonScript = `(setsid sleep 600 & echo $$ $!); exec sleep 600`

func TestNoProcessOutlivesAKilledHarness(t *testing.T) {
	const asHarness = "SPINDLE_TEST_AS_HARNESS"
	if os.Getenv(asHarness) != "" {
		_, err := startProcess([]string{"bash", "-c", daemonScript}, os.Environ(), "/", os.Stdout)
		require.NoError(t, err)
		time.Sleep(patience)
		return
	}

	harness := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	harness.Env = append(os.Environ(), asHarness+"=1")
	out, err := harness.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, harness.Start())
	var daemon, orphan int
	_, err = fmt.Fscan(out, &daemon, &orphan)
	require.NoError(t, err)
	alive := func(pid int) bool { return syscall.Kill(pid, 0) == nil }
	require.True(t, alive(daemon) && alive(orphan))

	require.NoError(t, harness.Process.Kill())
	require.Error(t, harness.Wait())
	require.Eventually(t, func() bool { return !alive(daemon) && !alive(orphan) }, time.Minute, 10*time.Millisecond)
}

//go:build hadoop

package interop_test

import (
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/interop/cluster"
)

// TestAMRMGuide runs the program of docs/writing-an-am.md as its last step says to.
func TestAMRMGuide(t *testing.T) {
	c, program, marks := cluster.Shared(t), cluster.Build(t, "./docs/programs/each"), t.TempDir()
	each := func(scripts ...string) (string, error) {
		cmd := exec.CommandContext(t.Context(), program, scripts...)
		cmd.Env = append(append(os.Environ(), c.Env()...), "HOME="+t.TempDir())
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	out, err := each("echo one >> '"+marks+"/1'", "echo two >> '"+marks+"/2'")
	require.NoError(t, err, out)
	for name, want := range map[string]string{"/1": "one\n", "/2": "two\n"} {
		got, err := os.ReadFile(marks + name)
		require.NoError(t, err)
		require.Equal(t, want, string(got))
	}

	out, err = each("exit 3")
	require.Error(t, err)
	require.Contains(t, out, `"exit 3" exited with 3`)
}

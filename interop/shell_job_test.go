//go:build hadoop

package interop_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/records"
)

// A shellRun is the shell example, running.
type shellRun struct {
	cmd            *exec.Cmd
	stdout, stderr strings.Builder
	home           string
}

func shellOn(t *testing.T, env []string, args ...string) *shellRun {
	t.Helper()
	r := &shellRun{cmd: exec.CommandContext(t.Context(), cluster.Build(t, "./examples/shell"), args...), home: t.TempDir()}
	r.cmd.Env = append(append(os.Environ(), env...), "HOME="+r.home)
	r.cmd.Stdout, r.cmd.Stderr = &r.stdout, &r.stderr
	require.NoError(t, r.cmd.Start())
	return r
}

func (r *shellRun) wait(t *testing.T, exitCode int) (stdout, stderr string) {
	t.Helper()
	_ = r.cmd.Wait()
	t.Log(r.stderr.String())
	require.Equal(t, exitCode, r.cmd.ProcessState.ExitCode())
	staged, err := filepath.Glob(filepath.Join(r.home, ".spindle", "*"))
	require.NoError(t, err)
	require.Empty(t, staged)
	return r.stdout.String(), r.stderr.String()
}

func (r *shellRun) succeed(t *testing.T) (stdout, stderr string) { t.Helper(); return r.wait(t, 0) }

func shellReport(t *testing.T, c *cluster.Cluster, stderr string) records.ApplicationReport {
	t.Helper()
	id, err := records.ParseApplicationID(regexp.MustCompile(`application_\d+_\d+`).FindString(stderr))
	require.NoError(t, err)
	r, err := submitter(t, c, "admin").Application(id).Report(t.Context())
	require.NoError(t, err)
	return r
}

func awaitShellFile(t *testing.T, name string) {
	t.Helper()
	require.Eventually(t, func() bool { _, err := os.Stat(name); return err == nil }, time.Minute, 20*time.Millisecond)
}

func TestShellCore(t *testing.T) {
	c := cluster.Shared(t)

	t.Run("job", func(t *testing.T) {
		stdout, stderr := shellOn(t, c.Env(), "-n", "3", "--", "echo", "hello").succeed(t)
		require.Equal(t, "hello\nhello\nhello\n", stdout)
		r := shellReport(t, c, stderr)
		require.Equal(t, []any{records.ApplicationFinished, records.Succeeded}, []any{r.State, r.FinalStatus})
	})

	t.Run("flags", func(t *testing.T) {
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "a.txt"), []byte("file\n"), 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "b.zip"), zipOf(t, "x", "archive\n"), 0o600))
		const odd = `a "b" $HOME {{c}} <LOG_DIR>`
		stdout, stderr := shellOn(t, c.Env(), "--queue", "batch", "--files", dir+"/a.txt#renamed", "--archives", dir+"/b.zip#lib",
			"--env", "ODD="+odd, "--", "sh", "-c", `cat renamed lib/x; printf '%s|%s' "$ODD" "$0"`, odd).succeed(t)
		require.Equal(t, "file\narchive\n"+odd+"|"+odd, stdout)
		require.Contains(t, shellReport(t, c, stderr).Queue, "batch")
	})

	t.Run("failing command", func(t *testing.T) {
		stdout, stderr := shellOn(t, c.Env(), "--", "sh", "-c", "echo partial; echo it broke >&2; exit 3").wait(t, 1)
		require.Equal(t, "partial\n", stdout)
		require.Regexp(t, `container_\S+ failed with exit status 3; the end of its stderr:\nit broke\n$`, stderr)
		require.Equal(t, records.Failed, shellReport(t, c, stderr).FinalStatus)
	})

	t.Run("unknown queue", func(t *testing.T) {
		_, stderr := shellOn(t, c.Env(), "--queue", "nowhere", "--", "true").wait(t, 1)
		require.Contains(t, stderr, "unknown queue: nowhere")
	})

	t.Run("interrupt", func(t *testing.T) {
		started := filepath.Join(t.TempDir(), "started")
		run := shellOn(t, c.Env(), "--", "sh", "-c", `touch "$0"; sleep 600`, started)
		awaitShellFile(t, started)
		require.NoError(t, run.cmd.Process.Signal(os.Interrupt))
		_, stderr := run.wait(t, 1)
		require.Equal(t, records.ApplicationKilled, shellReport(t, c, stderr).State)
	})

	t.Run("unreachable RM", func(t *testing.T) {
		listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		require.NoError(t, listener.Close())
		dir := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(dir, "yarn-site.xml"), []byte(`<configuration>
			<property name="yarn.resourcemanager.address" value="`+listener.Addr().String()+`"/>
			<property name="yarn.resourcemanager.connect.max-wait.ms" value="200"/>
		</configuration>`), 0o600))
		_, stderr := shellOn(t, []string{"HADOOP_CONF_DIR=" + dir, "YARN_CONF_DIR=" + dir}, "--", "true").wait(t, 1)
		require.Contains(t, stderr, "no ResourceManager answers")
		require.Contains(t, stderr, listener.Addr().String())
	})
}

// Where there is a C compiler, "go run" links the AM dynamically.
func TestShellRunsUnderGoRun(t *testing.T) {
	c := cluster.Shared(t)
	cmd := exec.CommandContext(t.Context(), "go", "run", "../examples/shell", "-n", "3", "--", "echo", "hello")
	cmd.Env, cmd.Stderr = append(os.Environ(), c.Env()...), t.Output()
	stdout, err := cmd.Output()
	require.NoError(t, err)
	require.Equal(t, "hello\nhello\nhello\n", string(stdout))
}

func TestShellSurvivesAnRMRestart(t *testing.T) {
	c := cluster.Shared(t)
	gate := filepath.Join(t.TempDir(), "gate")
	run := shellOn(t, c.Env(), "-n", "2", "--", "sh", "-c", `touch "$0.reached"; until [ -e "$0" ]; do sleep 0.1; done; echo through`, gate)
	awaitShellFile(t, gate+".reached")
	c.RM().Kill()
	c.RM().Restart(t)
	require.NoError(t, os.WriteFile(gate, nil, 0o600))
	stdout, _ := run.succeed(t)
	require.Equal(t, "through\nthrough\n", stdout)
}

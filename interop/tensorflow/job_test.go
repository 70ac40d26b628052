//go:build hadoop && tensorflow

// Package tensorflow_test runs examples/tensorflow with real TensorFlow on real
// Hadoop. "make test-tensorflow" installs the former and runs these tests.
package tensorflow_test

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/interop/cluster"
)

const (
	scripts  = "../../examples/tensorflow/scripts/"
	patience = 3 * time.Minute
)

// python has TensorFlow.
var python = os.Getenv("TENSORFLOW_PYTHON")

func TestMain(m *testing.M) { os.Exit(cluster.RunTests(m)) }

// yarn is a cluster that enforces memory limits, as Hadoop does by default.
func yarn(t *testing.T) *cluster.Cluster {
	t.Helper()
	return cluster.Get(t, cluster.Config{Timeline: true, Settings: cluster.Settings{
		"yarn.nodemanager.vmem-check-enabled": "",
		"yarn.nodemanager.pmem-check-enabled": "",
	}})
}

// output can be read while it is written.
type output struct {
	mu   sync.Mutex
	text strings.Builder
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// A job is the submitter, running.
type job struct {
	*testing.T
	cmd            *exec.Cmd
	home           string
	stdout, stderr output
	done           chan struct{}
}

// submit splits commandLine at spaces. With no cluster, the job runs with --local.
func submit(t *testing.T, c *cluster.Cluster, commandLine string) *job {
	t.Helper()
	require.FileExists(t, python, "TENSORFLOW_PYTHON names the interpreter; use make test-tensorflow")
	j := &job{T: t, home: t.TempDir(), done: make(chan struct{})}
	preload := filepath.Join(t.TempDir(), "loopback.so")
	command(t, "gcc", "-std=c23", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-o", preload, "testdata/loopback.c")
	args := append(strings.Fields(commandLine), "--python", python, "--env", "LD_PRELOAD="+preload, "--allocation_timeout", "60")
	env := append(os.Environ(), "HOME="+j.home)
	if c == nil {
		args = append([]string{"--local"}, args...)
	} else {
		env = append(env, c.Env()...)
	}
	j.cmd = exec.CommandContext(t.Context(), cluster.Build(t, "./examples/tensorflow"), args...)
	j.cmd.Env, j.cmd.Stdout, j.cmd.Stderr = env, &j.stdout, &j.stderr
	j.cmd.Cancel = func() error { return j.cmd.Process.Signal(os.Interrupt) }
	require.NoError(t, j.cmd.Start())
	go func() {
		defer close(j.done)
		_ = j.cmd.Wait()
	}()
	t.Cleanup(func() {
		if <-j.done; t.Failed() {
			t.Logf("stdout:\n%s\nstderr:\n%s", &j.stdout, &j.stderr)
		}
	})
	return j
}

func command(t *testing.T, name string, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput()
	require.NoError(t, err, "%s", out)
	return strings.TrimSpace(string(out))
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// await returns the last group of the pattern's first match.
func (j *job) await(o *output, pattern string) string {
	j.Helper()
	for deadline, ended := time.After(patience), false; ; {
		if match := regexp.MustCompile(pattern).FindStringSubmatch(o.String()); match != nil {
			return match[len(match)-1]
		}
		require.False(j, ended, "the job never printed %s", pattern)
		select {
		case <-j.done:
			ended = true
		case <-deadline:
			ended = true
		case <-time.After(50 * time.Millisecond):
		}
	}
}

func (j *job) id() string { j.Helper(); return j.await(&j.stderr, `application_\d+_\d+`) }

func (j *job) container(task string) string {
	j.Helper()
	return j.await(&j.stderr, regexp.QuoteMeta(task)+`: running \((container_\w+)`)
}

// ends waits for the exit code, and checks that no staged file and no process is left.
func (j *job) ends(exitCode int) (stdout, stderr string) {
	j.Helper()
	select {
	case <-j.done:
	case <-time.After(patience):
		require.FailNow(j, "the job does not end")
	}
	require.Equal(j, exitCode, j.cmd.ProcessState.ExitCode())
	staged, err := filepath.Glob(filepath.Join(j.home, ".spindle", "*"))
	require.NoError(j, err)
	require.Empty(j, staged)
	ours := "YARNTF_APPLICATION_ID=" + j.id()
	require.Eventually(j, func() bool { return len(processesWith(ours)) == 0 }, 30*time.Second, 100*time.Millisecond)
	return j.stdout.String(), j.stderr.String()
}

// processesWith lists those that began with all these variables.
func processesWith(variables ...string) (pids []int) {
	files, _ := filepath.Glob("/proc/[0-9]*/environ")
	for _, file := range files {
		env, _ := os.ReadFile(file)
		found := true
		for _, variable := range variables {
			found = found && bytes.Contains(env, []byte(variable+"\x00"))
		}
		if pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file))); found {
			pids = append(pids, pid)
		}
	}
	return pids
}

// killScript kills the Python of a task's first run.
func (j *job) killScript(task string) {
	j.Helper()
	pids := processesWith("CONTAINER_ID="+j.container(task), "TF_GRPC_REUSE_PORT=true")
	require.Len(j, pids, 1)
	require.NoError(j, syscall.Kill(pids[0], syscall.SIGKILL))
}

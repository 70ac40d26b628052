//go:build unix

package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

// TestMain lets the test's binary stand in for the program, as submitter and as AM.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && strings.HasPrefix(os.Args[1], "--") {
		main()
		return
	}
	m.Run()
}

// A shell is the program, with a temporary and home directory of its own.
type shell struct {
	*exec.Cmd

	stdout, stderr strings.Builder
	dir            string
}

func newShell(t *testing.T, args ...string) *shell {
	t.Helper()
	self, err := os.Executable()
	require.NoError(t, err)
	s := &shell{Cmd: exec.CommandContext(t.Context(), self, args...), dir: t.TempDir()}
	s.Env = append(os.Environ(), "TMPDIR="+s.dir, "HOME="+s.dir, "GORACE=atexit_sleep_ms=0")
	s.Stdout, s.Stderr = &s.stdout, &s.stderr
	return s
}

// finish runs the program, or waits for it, and checks that it left no file.
func (s *shell) finish(t *testing.T, exitCode int) {
	t.Helper()
	if s.Process == nil {
		require.NoError(t, s.Start())
	}
	_ = s.Wait()
	require.Equal(t, exitCode, s.ProcessState.ExitCode(), s.stderr.String())
	left, err := os.ReadDir(s.dir)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestLocalJob(t *testing.T) {
	t.Parallel()
	s := newShell(t, "--local", "-n", "3", "--", "echo", "hello")
	s.finish(t, 0)
	require.Equal(t, "hello\nhello\nhello\n", s.stdout.String())
	require.Contains(t, s.stderr.String(), "FINISHED / SUCCEEDED")
}

func TestFilesAndVariablesReachTheCommand(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "a.txt")
	require.NoError(t, os.WriteFile(file, []byte("file "), 0o600))
	s := newShell(t, "--local", "--files", file+"#b", "--env", "V=$x={{y}}", "--", "sh", "-c", `cat b; echo "$V"; echo aside >&2`)
	s.finish(t, 0)
	require.Equal(t, "file $x={{y}}\n", s.stdout.String())
	require.Contains(t, s.stderr.String(), "\naside\n")
}

func TestFailuresAreExplained(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{
		`container_\S+ failed with exit status 3; the end of its stderr:\nit broke\n$`: {"--", "sh", "-c", "echo it broke >&2; exit 3"},
		`exit status 4; the end of its stderr:\n\(nothing\)\n$`:                        {"--", "sh", "-c", "exit 4"},
		`(?s)exit status 127.*no-such-program`:                                         {"--", "no-such-program"},
		`unknown queue: nowhere`:                                                       {"--queue", "nowhere", "--", "true"},
		`999999`:                                                                       {"--memory", "999999", "--", "true"},
		`absent.txt: no such file`:                                                     {"--files", "absent.txt", "--", "true"},
	} {
		s := newShell(t, append([]string{"--local"}, args...)...)
		s.finish(t, 1)
		require.Regexp(t, want, s.stderr.String())
	}
}

func TestBadFlagsAreRefusedBeforeAnythingRuns(t *testing.T) {
	t.Parallel()
	for want, args := range map[string][]string{
		"a command is needed":  {"--", ""},
		"want NAME=value":      {"--env", "A-B=1", "true"},
		"at least 1":           {"-n", "0", "true"},
		"at most":              {"--vcores", "4294967297", "true"},
		"not defined: -master": {"--master", "yarn", "true"},
	} {
		s := newShell(t, append([]string{"--local"}, args...)...)
		s.finish(t, 2)
		require.Contains(t, s.stderr.String(), want)
	}
}

func TestNoConfigurationSaysWhatToDo(t *testing.T) {
	t.Parallel()
	s := newShell(t, "--", "true")
	s.Env = append(s.Env, "HADOOP_CONF_DIR="+s.dir, "YARN_CONF_DIR=")
	s.finish(t, 1)
	require.Regexp(t, s.dir+".*set HADOOP_CONF_DIR.*or try --local", s.stderr.String())
}

// The AM parses the submitter's command line again, and must find the same job.
func FuzzFlags(f *testing.F) {
	f.Add("-n\x003\x00--env\x00A=b=c\x00--files=a#b, hdfs:///c\x00--archives\x00d.zip#\x00--vcores=2\x00--\x00echo\x00--master")
	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Split(line, "\x00")
		var usage strings.Builder
		o, err := parseFlags(args, &usage)
		if err != nil || o.master {
			require.Equal(t, err != nil, strings.Contains(usage.String(), "usage:"))
			return
		}
		require.Positive(t, min(int64(o.count), o.size.MemoryMB, int64(o.size.VCores)))
		inAM, err := parseFlags(masterArgs(args), &usage)
		require.NoError(t, err)
		require.True(t, inAM.master)
		require.Equal(t, o.job, inAM.job)
		for _, file := range appclient.ParseFiles(o.files, o.archives) {
			require.NotEmpty(t, file.Source)
		}
	})
}

func TestUnreachableRM(t *testing.T) {
	t.Parallel()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "yarn-site.xml"), []byte(`<configuration>
		<property name="yarn.resourcemanager.address" value="`+listener.Addr().String()+`"/>
		<property name="yarn.resourcemanager.connect.max-wait.ms" value="100"/>
	</configuration>`), 0o600))
	s := newShell(t, "--", "true")
	s.Env = append(s.Env, "HADOOP_CONF_DIR="+dir, "YARN_CONF_DIR="+dir)
	s.finish(t, 1)
	require.Regexp(t, "no ResourceManager answers.*"+listener.Addr().String(), s.stderr.String())
}

func TestInterruptLeavesNoProcessOrFile(t *testing.T) {
	t.Parallel()
	pipe := filepath.Join(t.TempDir(), "pipe")
	require.NoError(t, syscall.Mkfifo(pipe, 0o600))
	s := newShell(t, "--local", "--", "sh", "-c", `exec >"$0"; trap '' TERM; sleep 600 & echo started; wait`, pipe)
	s.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	require.NoError(t, s.Start())
	held, err := os.Open(pipe)
	require.NoError(t, err)
	defer held.Close()
	_, err = bufio.NewReader(held).ReadString('\n')
	require.NoError(t, err)

	require.NoError(t, syscall.Kill(-s.Process.Pid, syscall.SIGINT)) // to the group, as a terminal does
	s.finish(t, 1)
	require.Contains(t, s.stderr.String(), "KILLED")
	_, err = io.ReadAll(held) // ends once every process of the command has
	require.NoError(t, err)
}

func TestClosedStdoutLeavesNoFile(t *testing.T) {
	t.Parallel()
	r, w, err := os.Pipe()
	require.NoError(t, err)
	require.NoError(t, r.Close())
	defer w.Close()
	s := newShell(t, "--local", "--", "echo", "hello")
	s.Stdout = w
	s.finish(t, 1)
}

func TestPreemptedAndLostContainersAreReplaced(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var completed atomic.Int32
		cluster := yarntest.New(t, yarntest.Config{Run: func(ctx context.Context, _ *yarntest.Task) int {
			select {
			case <-time.After(time.Hour):
				completed.Add(1)
				return 0
			case <-ctx.Done():
				return 143
			}
		}})
		j := job{count: 4, size: records.Resource{MemoryMB: 4096, VCores: 1}, launch: records.Launch{Args: []string{"work"}}}
		app := cluster.NewApplication(yarntest.AppConfig{AM: func(ctx context.Context, cfg amrm.Config) error { return runMaster(ctx, cfg, j) }})

		time.Sleep(time.Minute)
		cluster.Preempt(app.Running()[0].ID, 0)
		time.Sleep(time.Minute)
		cluster.LoseNode(app.Running()[0].Node)
		time.Sleep(time.Minute)
		cluster.RestartRM()

		report, err := app.Wait(t.Context())
		require.NoError(t, err)
		require.Equal(t, records.Succeeded, report.FinalStatus)
		require.Equal(t, int32(j.count), completed.Load())
		require.NoError(t, app.Check())
	})
}

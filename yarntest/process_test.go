//go:build unix

package yarntest_test

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

const roleVariable = "YARNTEST_TEST_ROLE"

// playRole turns the test binary into an AM, or into a program with a local mode.
func playRole() {
	var err error
	switch os.Getenv(roleVariable) {
	case "":
		return
	case "am":
		var cfg amrm.Config
		if cfg, err = amrm.ConfigFromEnv(); err == nil {
			err = batch(2, records.Launch{Shell: `echo "I am $CONTAINER_ID"`})(context.Background(), cfg)
		}
	case "local":
		err = runLocally()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// runLocally starts a container that ignores SIGTERM, prints its process ID, and never cleans up.
func runLocally() error {
	c, err := yarntest.Start(yarntest.Config{Processes: true})
	if err != nil {
		return err
	}
	app := c.NewApplication(yarntest.AppConfig{AM: batch(1, records.Launch{Shell: `trap '' TERM; sleep 600 & echo $!; wait`})})
	var pid string
	err = c.Await(context.Background(), func() bool {
		for _, container := range app.Running() {
			pid, _ = c.Log(container.ID, "stdout")
		}
		return pid != ""
	})
	if err == nil {
		fmt.Print(pid)
		_, err = io.Copy(io.Discard, os.Stdin)
	}
	return err
}

func save(t *testing.T, name string, content []byte, kind records.LocalResourceType) records.LocalResource {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, content, 0o600))
	info, err := os.Stat(path)
	require.NoError(t, err)
	return records.LocalResource{URL: "file://" + path, ModTime: info.ModTime(), Type: kind}
}

// runOne runs a launch as a real process and returns its container, once ended, and its output.
func runOne(t *testing.T, c *yarntest.Cluster, l records.Launch) (yarntest.Container, string) {
	t.Helper()
	app := c.NewApplication(yarntest.AppConfig{AM: batch(1, l)})
	wait(t, app)
	container := app.Containers()[0]
	stdout, _ := c.Log(container.ID, "stdout") // there is none if nothing ran
	return container, stdout
}

func gone(pid int) bool {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) || err == nil && bytes.Contains(stat, []byte(") Z "))
}

func TestProcessesGetTheirFilesAndArguments(t *testing.T) {
	t.Parallel()
	files := fstest.MapFS{"bin/say": {Data: []byte("#!/bin/bash\nprintf '%s|' \"$@\"\n")}}
	var zipped, tarred bytes.Buffer
	zw, gw := zip.NewWriter(&zipped), gzip.NewWriter(&tarred)
	tw := tar.NewWriter(gw)
	require.NoError(t, errors.Join(zw.AddFS(files), zw.Close(), tw.AddFS(files), tw.Close(), gw.Close()))

	c := yarntest.New(t, yarntest.Config{Processes: true})
	container, stdout := runOne(t, c, records.Launch{
		Shell: `zip/bin/say "$@"; tar/bin/say "$VALUE"; cat note; test -f bin/say && test -f plain.zip && test -s "$HADOOP_TOKEN_FILE_LOCATION"`,
		Args:  []string{`a "b" $HOME`, "", `{"x":{"y":1}}`},
		Env:   map[string]string{"VALUE": "`date` <LOG_DIR>"},
		Files: map[string]records.LocalResource{
			"zip":       save(t, "a.zip", zipped.Bytes(), records.Archive),
			"tar":       save(t, "a.tar.gz", tarred.Bytes(), records.Archive),
			"lib/*":     save(t, "c.zip", zipped.Bytes(), records.Archive),
			"plain.zip": save(t, "b.zip", zipped.Bytes(), records.File),
			"note":      save(t, "note.txt", []byte("noted"), records.Archive),
		},
	})
	require.Zero(t, container.ExitStatus, container.Diagnostics)
	require.Equal(t, "a \"b\" $HOME||{\"x\":{\"y\":1}}|`date` <LOG_DIR>|noted", stdout)
}

func TestProcessesFail(t *testing.T) {
	t.Parallel()
	c := yarntest.New(t, yarntest.Config{Processes: true})
	container, _ := runOne(t, c, records.Launch{Shell: "echo oops >&2; exit 4"})
	require.EqualValues(t, 4, container.ExitStatus)
	require.Contains(t, container.Diagnostics, "oops")
	container, _ = runOne(t, c, records.Launch{Shell: "echo oops >&2; exit 4", Stderr: "AppMaster.stderr"})
	require.Contains(t, container.Diagnostics, "of AppMaster.stderr :\noops")

	container, stdout := runOne(t, c, records.Launch{Shell: "echo x >> tries; cat tries; exit 1", Retry: records.Retry{Max: 1}})
	require.Equal(t, 2, container.Starts)
	require.Equal(t, "x\nx\nx\n", stdout, "a retry finds the working directory as it was left")

	var escaping bytes.Buffer
	tw := tar.NewWriter(&escaping)
	require.NoError(t, errors.Join(tw.WriteHeader(&tar.Header{Name: "../outside"}), tw.Close()))
	stale, private := save(t, "stale", nil, records.File), save(t, "private", nil, records.File)
	stale.ModTime, private.Visibility = stale.ModTime.Add(time.Millisecond), records.PublicVisibility
	for want, file := range map[string]records.LocalResource{
		"changed on src filesystem": stale,
		"not publicly accessible":   private,
		"does not exist":            {URL: stale.URL + ".missing", ModTime: stale.ModTime},
		"only file: URLs":           {URL: "hdfs://cluster/a", ModTime: stale.ModTime},
		"not a valid zip":           save(t, "bad.zip", []byte("text"), records.Archive),
		"escapes":                   save(t, "bad.tar", escaping.Bytes(), records.Archive),
	} {
		container, _ := runOne(t, c, records.Launch{Shell: "true", Files: map[string]records.LocalResource{"file": file}})
		require.Equal(t, records.StatusUnset, container.ExitStatus)
		require.Contains(t, container.Diagnostics, want)
	}
}

func TestStoppingAProcess(t *testing.T) {
	t.Parallel()
	c := yarntest.New(t, yarntest.Config{Processes: true})
	am := newAM(t, c, yarntest.AppConfig{})
	_, err := am.Ask(amrm.Request{Resource: gb(1)})
	require.NoError(t, err)
	await(t, c, func() bool { return len(am.Containers()) == 1 })
	held := am.Containers()[0]
	_, err = am.nm.Start(t.Context(), held, records.Launch{Shell: `trap '' TERM; echo $$; until cat extra; do sleep 0.05; done; sleep 600 & echo " $!"; wait`})
	require.NoError(t, err)
	printed := func(n int) (words []string) {
		require.Eventually(t, func() bool {
			stdout, _ := c.Log(held.ID, "stdout")
			words = strings.Fields(stdout)
			return len(words) == n
		}, time.Minute, 10*time.Millisecond)
		return words
	}
	printed(1)
	require.NoError(t, am.nm.Localize(t.Context(), held, map[string]records.LocalResource{"extra": save(t, "extra", []byte("more"), records.File)}))
	child, err := strconv.Atoi(printed(3)[2])
	require.NoError(t, err)

	require.NoError(t, am.nm.Stop(t.Context(), held))
	await(t, c, func() bool { return am.look(held).State.Ended() })
	require.Equal(t, records.StatusKilledByAM, am.look(held).ExitStatus)
	require.Eventually(t, func() bool { return gone(child) }, time.Minute, 10*time.Millisecond)
}

func TestAnAMIsAProcess(t *testing.T) {
	t.Parallel()
	c := yarntest.New(t, yarntest.Config{Processes: true})
	app, err := newClient(t, c, "ann").Submit(t.Context(), appclient.Submission{
		Binary: appclient.Self, Launch: records.Launch{Env: map[string]string{roleVariable: "am"}},
	})
	require.NoError(t, err)
	_, err = app.Wait(t.Context())
	require.NoError(t, err)

	task := c.Application(app.ID()).Containers()[1]
	var stdout strings.Builder
	require.NoError(t, app.CopyLog(t.Context(), &stdout, task.ID, "stdout"))
	require.Equal(t, fmt.Sprintln("I am", task.ID), stdout.String())
	logs, err := app.LogFiles(t.Context(), task.ID)
	require.NoError(t, err)
	require.Contains(t, logs, appclient.LogFile{Name: "stdout", Size: int64(stdout.Len())})
	require.NoError(t, c.Check())

	staging := c.ClientConfig().StagingDir
	require.NoError(t, c.Close())
	require.NoDirExists(t, filepath.Dir(staging))
	_, err = new(net.Dialer).DialContext(t.Context(), "tcp", task.Node.String())
	require.ErrorIs(t, err, syscall.ECONNREFUSED)
}

func TestNothingOutlivesAProgramThatIsKilled(t *testing.T) {
	t.Parallel()
	for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGKILL} {
		temp := t.TempDir()
		self, err := os.Executable()
		require.NoError(t, err)
		cmd := exec.CommandContext(t.Context(), self)
		cmd.Env = append(os.Environ(), roleVariable+"=local", "TMPDIR="+temp)
		cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		_, err = cmd.StdinPipe()
		require.NoError(t, err)
		stdout, err := cmd.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, cmd.Start())
		var child int
		_, err = fmt.Fscan(bufio.NewReader(stdout), &child)
		require.NoError(t, err)
		require.False(t, gone(child))

		require.NoError(t, syscall.Kill(-cmd.Process.Pid, sig)) // the whole group, as a terminal does
		require.Error(t, cmd.Wait())
		require.Eventually(t, func() bool {
			left, err := os.ReadDir(temp)
			return err == nil && len(left) == 0 && gone(child)
		}, time.Minute, 10*time.Millisecond)
	}
}

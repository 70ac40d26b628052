//go:build linux

package main

import (
	"bufio"
	"context"
	"encoding/json/v2"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// These tests run the whole program with --local, and with sh in place of Python.

// TestMain lets the test's binary stand in for the program in all three parts.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && (os.Args[1] == "--local" || os.Args[1] == asMaster || os.Args[1] == asTask) {
		main()
	}
	m.Run()
}

type localJob struct {
	*exec.Cmd
	t      *testing.T
	temp   string
	stdout *bufio.Scanner
	stderr strings.Builder
}

func writeFile(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o700))
	return path
}

func startLocal(t *testing.T, script string, args ...string) *localJob {
	t.Helper()
	t.Parallel()
	self, err := os.Executable()
	require.NoError(t, err)
	args = append(append([]string{"--local", "--main", writeFile(t, "main.py", script)}, args...), "--python", "sh", "--pses", "0")
	j := &localJob{Cmd: exec.CommandContext(t.Context(), self, args...), t: t, temp: t.TempDir()}
	j.Env, j.Stderr = append(os.Environ(), "TMPDIR="+j.temp, "HOME="+j.temp, "GORACE=atexit_sleep_ms=0"), &j.stderr
	stdout, err := j.StdoutPipe()
	require.NoError(t, err)
	j.stdout = bufio.NewScanner(stdout)
	require.NoError(t, j.Start())
	return j
}

func (j *localJob) line() string {
	j.t.Helper()
	if !j.stdout.Scan() {
		_ = j.Wait()
		require.FailNow(j.t, "the output has ended", j.stderr.String())
	}
	return j.stdout.Text()
}

func (j *localJob) number() int {
	j.t.Helper()
	n, err := strconv.Atoi(j.line())
	require.NoError(j.t, err)
	return n
}

// finish returns the rest of the output, and checks that no file is left.
func (j *localJob) finish(exitCode int) (lines []string) {
	j.t.Helper()
	for j.stdout.Scan() {
		lines = append(lines, j.stdout.Text())
	}
	_ = j.Wait()
	require.Equal(j.t, exitCode, j.ProcessState.ExitCode(), j.stderr.String())
	left, err := os.ReadDir(j.temp)
	require.NoError(j.t, err)
	require.Empty(j.t, left)
	return lines
}

func requireGone(t *testing.T, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		require.Eventually(t, func() bool {
			stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
			return err != nil || strings.Contains(string(stat), ") Z ")
		}, 20*time.Second, 10*time.Millisecond)
	}
}

func TestTheScriptsEnvironment(t *testing.T) {
	hadoop := filepath.Join(writeFile(t, "share/hadoop/hdfs/lib/a.jar", ""), "../../../../..")
	j := startLocal(t, `[ $YARNTF_JOB_NAME = ps ] || env`, "--pses", "1", "--worker_memory", "99999", "--ps_memory", "1",
		"--am_vcores", "99", "--protocol", "grpc", "--env", "OUT=/out/$APPID", "--env", "EMPTY", "--env", "JAVA_HOME=/jdk", "--env", "HADOOP_HOME="+hadoop)
	env := map[string]string{}
	for _, line := range j.finish(0) {
		name, value, _ := strings.Cut(line, "=")
		env[name] = value
	}
	for name, want := range map[string]string{
		"YARNTF_JOB_NAME": "worker", "YARNTF_TASK_INDEX": "0", "YARNTF_WORKERS": "1", "YARNTF_PSES": "1",
		"YARNTF_MEMORY": "8192", "YARNTF_VCORES": "1", "YARNTF_GPUS": "0", "YARNTF_PROTOCOL": "grpc",
		"YARNTF_APPLICATION_ID": `application_\d+_\d+`, "YARNTF_AM_ADDRESS": `127[0-9.]+:\d+`,
		"YARNTF_HOME_DIR": "file://" + j.temp, "YARNTF_TB_DIR": "tensorboard_0",
		"OUT": "/out/" + env["YARNTF_APPLICATION_ID"], "EMPTY": "", "PYTHONUNBUFFERED": "true",
		"CUDA_HOME": "/usr/local/cuda", "PATH": ".+:/usr/local/cuda/bin", "LD_LIBRARY_PATH": "/usr/local/cuda/lib64:/jdk/lib/server:.*",
		"CLASSPATH": ".*/share/hadoop/hdfs/lib/a.jar",
		"TF_CONFIG": `\{"cluster":\{"ps":\["[0-9.:]+"\],"worker":\["[0-9.:]+"\]\},"task":\{"index":0,"type":"worker"\}\}`,
	} {
		require.Contains(t, env, name)
		require.Regexp(t, "^"+want+"$", env[name], name)
	}
	require.Regexp(t, `(?s)ApplicationMaster.*lowered.*vCores:8.*staged 3 of 3 files.*worker: 99999 MB lowered to the cluster's maximum of 8192.*worker\[0\]: succeeded`, j.stderr.String())
}

func TestDefectNoShellReadsArgumentsOrVariables(t *testing.T) {
	const odd = "a 'b' \"c\" $HOME `x` $(y); {{z}} <LOG_DIR> \\ * \xff"
	j := startLocal(t, `printf '%s\n' "$@" "$ODD"`, "--env", "ODD="+odd, "--arg", odd, "--args", "$HOME;x *", "--it's")
	require.Equal(t, []string{odd, "$HOME;x", "*", "--it's", odd}, j.finish(0))
}

func TestDefectFilesAreShippedAndImportable(t *testing.T) {
	pkg := filepath.Dir(writeFile(t, "pkg/__init__.py", "package\n"))
	files := writeFile(t, "helper.py", "helper\n") + "," + writeFile(t, "lib.zip", "zip\n") + "," + pkg
	j := startLocal(t, `cat helper.py lib.zip __pyfiles__/helper.py __pyfiles__/pkg/__init__.py
		grep -c 'def createCluster' __pyfiles__/yarntf.py; echo "$PYTHONPATH" | sed "s|$PWD|.|g"`,
		"--files", files, "--env", "PYTHONPATH=/mine")
	require.Equal(t, []string{"helper", "zip", "helper", "package", "2", "./__pyfiles__:./lib.zip:./pkg:/mine"}, j.finish(0))
}

func TestDefectThePortIsHeldForTensorFlow(t *testing.T) {
	j := startLocal(t, `echo "$TF_CONFIG"; echo $TF_GRPC_REUSE_PORT; sleep 600`)
	var config struct {
		Cluster clusterSpec `json:"cluster"`
	}
	require.NoError(t, json.Unmarshal([]byte(j.line()), &config))
	require.Equal(t, "true", j.line())
	address := config.Cluster[worker][0]

	_, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
	require.ErrorIs(t, err, syscall.EADDRINUSE)
	_, port, _ := net.SplitHostPort(address)
	n, _ := strconv.Atoi(port)
	_, err = holdPort(n)
	require.ErrorIs(t, err, syscall.EADDRINUSE, "nor can another wrapper have it")
	likeTensorFlow := net.ListenConfig{Control: func(_, _ string, c syscall.RawConn) error {
		return c.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	}}
	server, err := likeTensorFlow.Listen(context.Background(), "tcp", address)
	require.NoError(t, err)
	require.NoError(t, server.Close())

	require.NoError(t, j.Process.Signal(os.Interrupt))
	j.finish(exitJobFailed)
}

// stubborn ignores SIGTERM, and prints the IDs of its wrapper, itself, a child and a daemon.
const stubborn = `trap '' TERM; echo $PPID; echo $$; sleep 600 & echo $!; (setsid sh -c 'echo $$; exec sleep 600' &) | head -1; `

func TestNothingOutlivesTheScript(t *testing.T) {
	j := startLocal(t, stubborn+"exit 0")
	pids := []int{j.number(), j.number(), j.number(), j.number()}
	j.finish(0)
	requireGone(t, pids...)
}

func TestNothingOutlivesAKilledJob(t *testing.T) {
	j := startLocal(t, stubborn+"wait")
	pids := []int{j.number(), j.number(), j.number(), j.number()}
	require.NoError(t, j.Process.Signal(os.Interrupt))
	j.finish(exitJobFailed)
	requireGone(t, pids...)
}

func TestTheWrapperEscalatesToSIGKILL(t *testing.T) {
	j := startLocal(t, stubborn+"wait")
	pids := []int{j.number(), j.number(), j.number(), j.number()}
	require.NoError(t, syscall.Kill(pids[0], syscall.SIGTERM))
	j.finish(exitJobFailed)
	require.Contains(t, j.stderr.String(), "the script was ended by signal 9")
	requireGone(t, pids...)
}

func TestAFailureShowsTheTaskAndTheEndOfItsStderr(t *testing.T) {
	j := startLocal(t, `echo "run $YARNTF_ATTEMPT"; [ $YARNTF_TASK_INDEX = 0 ] && exec sleep 600; sleep 1; seq 5000 >&2; echo it broke >&2; exit 3`,
		"--strategy", "mirrored", "--workers", "2", "--retries", "1")
	require.Equal(t, []string{"run 1", "run 2"}, j.finish(exitJobFailed))
	require.Regexp(t, `failed: worker\[1\] failed with exit status 3, in container_\S+ on \S+\nThe end of worker\[1\]'s stderr:\n4\d{3}\n(\d+\n)+it broke\n`, j.stderr.String())
}

func TestAMissingPythonIsNamed(t *testing.T) {
	j := startLocal(t, "", "--python", "/no/such/python")
	j.finish(exitJobFailed)
	require.Regexp(t, `(?s)The end of worker\[0\]'s stderr.*no such Python.*/no/such/python`, j.stderr.String())
}

func TestAnAMThatIsTerminatedGetsAnotherAttempt(t *testing.T) {
	j := startLocal(t, `echo $CONTAINER_ID; case $CONTAINER_ID in *_01_*) exec sleep 600; esac`, "--max_app_attempts", "2")
	master := strings.TrimSuffix(j.line(), "2") + "1"
	files, err := filepath.Glob("/proc/[0-9]*/environ")
	require.NoError(t, err)
	for _, file := range files {
		if env, _ := os.ReadFile(file); strings.Contains(string(env), "CONTAINER_ID="+master) && strings.Contains(string(env), j.temp) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(file)))
			require.NoError(t, syscall.Kill(pid, syscall.SIGTERM))
		}
	}
	require.Contains(t, j.line(), "_02_")
	j.finish(0)
}

//go:build hadoop

package interop_test

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/records"
)

// fleetMarks is a directory in which each run of a task adds its process ID to the task's file.
type fleetMarks string

func (m fleetMarks) pids(task string) (pids []int) {
	text, _ := os.ReadFile(filepath.Join(string(m), task))
	for word := range strings.FieldsSeq(string(text)) {
		pid, _ := strconv.Atoi(word)
		pids = append(pids, pid)
	}
	return pids
}

func (m fleetMarks) await(t *testing.T, runs int, tasks ...string) {
	t.Helper()
	for _, task := range tasks {
		require.Eventually(t, func() bool { return len(m.pids(task)) >= runs }, 2*time.Minute, 20*time.Millisecond, task)
	}
}

func (m fleetMarks) touch(t *testing.T, name string) {
	require.NoError(t, os.WriteFile(filepath.Join(string(m), name), nil, 0o600))
}

func (m fleetMarks) role(name string, count int, script string) fleet.Role {
	return fleet.Role{
		Name: name, Count: count, Retry: fleet.Retry{Max: fleet.NoRetries},
		Request: amrm.Request{Resource: records.Resource{MemoryMB: 128, VCores: 1}},
		Launch: func(t fleet.Task) (records.Launch, error) {
			return records.Launch{Shell: `cd "$1" && echo $$ >> "$2" && ` + script, Args: []string{string(m), t.String()}}, nil
		},
	}
}

const fleetUntilGo = "until [ -e go ]; do sleep 0.1; done"

func fleetProcessLives(pid int) bool {
	stat, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/stat")
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

// runFleet runs cfg as an unmanaged AM. wait returns Run's error and the RM's last report.
func runFleet(ctx context.Context, t *testing.T, c *cluster.Cluster, cfg fleet.Config) (f *fleet.Fleet, wait func() (records.ApplicationReport, error)) {
	app, am := unmanagedApp(t, submitter(t, c, "alice"), appclient.Submission{})
	rm, err := amrm.Register(ctx, am)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, rm.Close()) })
	f, err = fleet.New(rm, cfg)
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(ctx, 3*time.Minute)
	t.Cleanup(cancel)
	ended := make(chan error, 1)
	go func() { ended <- f.Run(ctx) }()
	return f, func() (records.ApplicationReport, error) {
		err := <-ended
		report, _ := app.Wait(t.Context())
		return report, err
	}
}

func TestFleetScalesAndIsCancelled(t *testing.T) {
	marks := fleetMarks(t.TempDir())
	web := marks.role("web", 2, "exec sleep 600")
	web.Kind = fleet.Service
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	f, wait := runFleet(ctx, t, cluster.Shared(t), fleet.Config{Roles: []fleet.Role{web}})
	marks.await(t, 1, "web[0]", "web[1]")
	require.NoError(t, f.Scale("web", 4))
	marks.await(t, 1, "web[2]", "web[3]")
	require.NoError(t, f.Scale("web", 1))
	require.Eventually(t, func() bool { return f.Summary().Roles[0].States[fleet.Stopped] == 3 }, time.Minute, 20*time.Millisecond)
	for task := range f.Tasks() {
		require.Len(t, marks.pids(task.String()), 1)
		require.Equal(t, task.Index == 0, fleetProcessLives(marks.pids(task.String())[0]), task)
	}

	cancel()
	report, err := wait()
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, records.Killed, report.FinalStatus)
	require.False(t, fleetProcessLives(marks.pids("web[0]")[0]))
}

func TestFleetStartsInOrder(t *testing.T) {
	marks := fleetMarks(t.TempDir())
	prepare := marks.role("prepare", 2, `sleep 1 && touch "$2.done"`)
	db := marks.role("db", 1, `[ -e 'prepare[0].done' -a -e 'prepare[1].done' ] && exec sleep 600`)
	client := marks.role("client", 2, `kill -0 "$(cat 'db[0]')"`)
	db.Kind, db.AfterFinished, client.AfterStarted = fleet.Service, []string{"prepare"}, []string{"db"}
	_, wait := runFleet(t.Context(), t, cluster.Shared(t), fleet.Config{Roles: []fleet.Role{client, db, prepare}})
	report, err := wait()
	require.NoError(t, err)
	require.Equal(t, records.Succeeded, report.FinalStatus)
}

func TestFleetNamesTheTaskThatFailed(t *testing.T) {
	c := cluster.Shared(t)
	_, wait := runFleet(t.Context(), t, c, fleet.Config{Roles: []fleet.Role{fleetMarks(t.TempDir()).role("task", 1, "echo boom >&2; exit 7")}})
	report, err := wait()
	var failure *fleet.TaskError
	require.ErrorAs(t, err, &failure)
	require.Equal(t, records.Failed, report.FinalStatus)
	for _, want := range []string{"task[0]", failure.Task.Container.Node.String(), "failed with exit status 7", failure.Task.LogURL(), "boom"} {
		require.Contains(t, report.Diagnostics, want)
	}
}

func TestFleetGangThatDoesNotFit(t *testing.T) {
	marks := fleetMarks(t.TempDir())
	worker := marks.role("worker", 5, "true")
	worker.Request.Resource.MemoryMB = 4096
	_, wait := runFleet(t.Context(), t, cluster.Shared(t), fleet.Config{
		Roles: []fleet.Role{worker},
		Gangs: []fleet.Gang{{Roles: []string{"worker"}, Timeout: 3 * time.Second, MaxTries: 2}},
	})
	report, err := wait()
	require.ErrorIs(t, err, fleet.ErrGangUnfilled)
	require.Regexp(t, `missing [1-4] of 5 worker at <memory:4096, vCores:1> each; the headroom was <memory:`, report.Diagnostics)
	ran, err := os.ReadDir(string(marks))
	require.NoError(t, err)
	require.Empty(t, ran)
}

func TestFleetOutlivesAnRMRestart(t *testing.T) {
	c, marks := cluster.Shared(t), fleetMarks(t.TempDir())
	worker := marks.role("worker", 6, fleetUntilGo)
	worker.MaxRunning = 3
	f, wait := runFleet(t.Context(), t, c, fleet.Config{Roles: []fleet.Role{worker}})
	marks.await(t, 1, "worker[0]", "worker[1]", "worker[2]")
	c.RM().Kill()
	c.RM().Restart(t)
	marks.touch(t, "go")
	_, err := wait()
	require.NoError(t, err)
	for task := range f.Tasks() {
		require.Len(t, marks.pids(task.String()), 1, task)
	}
}

func TestFleetReplacesTheTasksOfAKilledNode(t *testing.T) {
	c := cluster.Get(t, cluster.Config{Settings: cluster.Settings{"yarn.nm.liveness-monitor.expiry-interval-ms": "5000"}})
	marks, victim := fleetMarks(t.TempDir()), c.NMs[0]
	worker := marks.role("worker", 4, fleetUntilGo)
	worker.Request.Resource.MemoryMB = 2560 // three to a node
	f, wait := runFleet(t.Context(), t, c, fleet.Config{Roles: []fleet.Role{worker}, StopTimeout: 2 * time.Second})
	marks.await(t, 1, "worker[0]", "worker[1]", "worker[2]", "worker[3]")
	want := map[string]int{}
	for task := range f.Tasks() {
		if want[task.String()] = 1; task.Container.Node.String() == victim.Addr {
			want[task.String()] = 2
		}
	}
	victim.Crash()
	marks.touch(t, "go")
	_, err := wait()
	require.NoError(t, err, "with no retry allowed")
	total := 0
	for task, runs := range want {
		require.Len(t, marks.pids(task), runs, task)
		total += runs
	}
	require.Greater(t, total, 4)
}

// The journal is on HDFS, which the AM reaches with its delegation token.
func TestFleetAdoptsWorkersAfterTheAMIsKilled(t *testing.T) {
	c := cluster.Get(t, cluster.Config{HDFS: true, Kerberos: true, Nodes: []cluster.Node{{}}})
	marks := fleetMarks(t.TempDir())
	app, err := submitter(t, c, "alice").Submit(t.Context(), appclient.Submission{
		Binary: cluster.Build(t, "./interop/cmd/fleetam"), Launch: records.Launch{Args: []string{string(marks), "/user/alice/journals"}},
		KeepContainers: true, MaxAttempts: 2,
	})
	require.NoError(t, err)
	t.Cleanup(func() { _ = app.Abort() })
	marks.await(t, 1, "worker[0]", "worker[1]", "worker[2]", "orphan[0]")
	require.Contains(t, c.HDFS(t, "-ls", "-R", "/user/alice/journals"), ".entries")

	// The orphan ends while the AM cannot hear of it.
	first := marks.pids("am")[0]
	require.NoError(t, syscall.Kill(first, syscall.SIGSTOP))
	marks.touch(t, "stopped")
	require.Eventually(t, func() bool {
		live := 0
		for _, err := range app.Containers(t.Context()) {
			if err == nil {
				live++
			}
		}
		return live == 4
	}, time.Minute, 50*time.Millisecond)
	require.NoError(t, syscall.Kill(first, syscall.SIGKILL))

	require.Eventually(t, func() bool {
		report, err := app.Report(t.Context())
		return err == nil && report.Attempt.Number == 2 && report.Progress >= 0.5
	}, time.Minute, 50*time.Millisecond)
	for _, task := range []string{"worker[0]", "worker[1]", "worker[2]"} {
		require.True(t, fleetProcessLives(marks.pids(task)[0]), task)
	}
	marks.touch(t, "go")
	_, err = app.Wait(t.Context())
	require.NoError(t, err)
	for _, task := range []string{"prepare[0]", "prepare[1]", "worker[0]", "worker[1]", "worker[2]", "orphan[0]"} {
		require.Len(t, marks.pids(task), 1, task)
	}
	require.NotContains(t, c.HDFS(t, "-ls", "-R", "/user/alice/journals"), "application_")
}

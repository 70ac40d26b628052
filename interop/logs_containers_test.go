//go:build hadoop

package interop_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
)

// A logsJob is an application whose containers print numbers, wait for a word
// from the test, and print a last line.
type logsJob struct {
	app        *appclient.Application
	rm         *amrm.Client
	containers []records.Container
	gate       string
	cutOff     atomic.Pointer[string] // a node's web address, which the submitter cannot reach
}

// logsLines makes a log larger than a TFile's chunk and, even compressed, its block.
const logsLines = 200_000

var logsNumbers = sync.OnceValue(func() string {
	var b strings.Builder
	for i := range logsLines {
		fmt.Fprintln(&b, i+1)
	}
	return b.String()
})

func logsStdout(c records.Container) string { return logsNumbers() + c.ID.String() + "\n" }

func startLogsJob(t *testing.T, c *cluster.Cluster, perNode int) *logsJob {
	t.Helper()
	job := &logsJob{gate: filepath.Join(t.TempDir(), "gate")}
	cfg := submitterConfig(t, c, "alice")
	cfg.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if cutOff := job.cutOff.Load(); cutOff != nil && *cutOff == address {
			return nil, errors.New("cut off by the test")
		}
		return new(net.Dialer).DialContext(ctx, network, address)
	}
	var master amrm.Config
	job.app, master = unmanagedApp(t, submitterWith(t, cfg), appclient.Submission{})
	var err error
	job.rm, err = amrm.Register(t.Context(), master)
	require.NoError(t, err)
	t.Cleanup(func() { _ = job.rm.Close() })
	nm := nmclient.New(nmclient.ConfigFor(job.rm))
	defer nm.Close()

	for _, node := range c.NMs {
		_, err := job.rm.Ask(amrm.Request{Count: perNode, Resource: records.Resource{MemoryMB: 128, VCores: 1}, Hosts: []string{node.Host}, Strict: true})
		require.NoError(t, err)
	}
	for len(job.containers) < perNode*len(c.NMs) {
		select {
		case event, ok := <-job.rm.Events():
			require.True(t, ok, "%v", job.rm.Err())
			if granted, ok := event.(amrm.Allocated); ok {
				job.containers = append(job.containers, granted.Container)
				_, err := nm.Start(t.Context(), granted.Container, records.Launch{
					Shell: `printf odd >"${LOG_DIRS%%,*}/a b+%.log"; seq "$1"; until [ -e "$2" ]; do sleep 0.1; done; echo "$CONTAINER_ID"`,
					Args:  []string{fmt.Sprint(logsLines), job.gate},
				})
				require.NoError(t, err)
			}
		case <-time.After(time.Minute):
			require.Fail(t, "too few containers")
		}
	}
	for _, err := range job.app.Containers(t.Context()) { // so that the submitter knows their nodes
		require.NoError(t, err)
	}
	return job
}

// finishContainers opens the gate and waits for the containers to end.
func (j *logsJob) finishContainers(t *testing.T) {
	t.Helper()
	require.NoError(t, os.WriteFile(j.gate, nil, 0o600))
	for left := len(j.containers); left > 0; {
		select {
		case event := <-j.rm.Events():
			if _, ok := event.(amrm.Completed); ok {
				left--
			}
		case <-time.After(time.Minute):
			require.Fail(t, "the containers did not end")
		}
	}
}

func (j *logsJob) waitForAggregation(t *testing.T) {
	t.Helper()
	waitForCluster(t, func() bool {
		report, err := j.app.Report(t.Context())
		require.NoError(t, err)
		return report.LogAggregation == records.LogAggregationSucceeded
	})
}

func requireLog(t *testing.T, app *appclient.Application, c records.Container, name, want string) {
	t.Helper()
	var got strings.Builder
	require.NoError(t, app.CopyLog(t.Context(), &got, c.ID, name))
	require.Len(t, got.String(), len(want), "%s of %v", name, c.ID)
	require.Zero(t, strings.Compare(want, got.String()), "%s of %v", name, c.ID)
}

// requireAllLogs checks each way of reading an ended container's logs.
func (j *logsJob) requireAllLogs(t *testing.T) {
	t.Helper()
	for _, c := range j.containers {
		requireLog(t, j.app, c, "stdout", logsStdout(c))
	}
	c := j.containers[len(j.containers)-1]
	requireLog(t, j.app, c, "stderr", "")
	requireLog(t, j.app, c, "a b+%.log", "odd")
	tail, err := j.app.TailLog(t.Context(), c.ID, "stdout", len(c.ID.String())+3)
	require.NoError(t, err)
	require.Equal(t, c.ID.String()+"\n", tail)
	files, err := j.app.LogFiles(t.Context(), c.ID)
	require.NoError(t, err)
	require.Contains(t, files, appclient.LogFile{Name: "stdout", Size: int64(len(logsStdout(c)))})
	err = j.app.CopyLog(t.Context(), io.Discard, c.ID, "none")
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.NotErrorIs(t, err, appclient.ErrLogsIncomplete)
}

// checkLogsThroughLife reads logs while containers run, once they have ended, and after aggregation.
func checkLogsThroughLife(t *testing.T, c *cluster.Cluster) {
	job := startLogsJob(t, c, 3)
	first := job.containers[0]

	// The last line is printed only after all before it has been followed.
	followed, w := io.Pipe()
	go func() { _ = w.CloseWithError(job.app.FollowLog(t.Context(), w, first.ID, "stdout")) }()
	early := make([]byte, len(logsNumbers()))
	_, err := io.ReadFull(followed, early)
	require.NoError(t, err)
	require.Zero(t, strings.Compare(logsNumbers(), string(early)))
	job.finishContainers(t)
	late, err := io.ReadAll(followed)
	require.NoError(t, err)
	require.Equal(t, first.ID.String()+"\n", string(late))

	t.Run("from the nodes", job.requireAllLogs)
	if c.KDC != nil {
		t.Run("not by another user", func(t *testing.T) {
			bob := submitter(t, c, "bob").Application(job.app.ID())
			require.ErrorIs(t, bob.CopyLog(t.Context(), io.Discard, first.ID, "stdout"), fs.ErrPermission)
		})
	}
	require.NoError(t, job.rm.Finish(t.Context(), records.Succeeded, ""))
	t.Run("while they move", job.requireAllLogs)
	job.waitForAggregation(t)
	waitForCluster(t, func() bool { // so that no node can serve them
		left, err := filepath.Glob(filepath.Join(filepath.Dir(c.NMs[0].Dir), "*", "userlogs", job.app.ID().String()))
		require.NoError(t, err)
		return len(left) == 0
	})
	t.Run("aggregated", job.requireAllLogs)
	t.Run("aggregated, by a client that never saw the container", func(t *testing.T) {
		requireLog(t, submitter(t, c, "alice").Application(job.app.ID()), first, "stdout", logsStdout(first))
	})
}

func TestLogsAsTFilesCore(t *testing.T) {
	checkLogsThroughLife(t, cluster.Get(t, filestorePlainCluster))
}

func TestLogsOfAPartlyAggregatedApplicationWaitOrSaySo(t *testing.T) {
	c := cluster.Get(t, filestorePlainCluster)
	job := startLogsJob(t, c, 1)
	job.finishContainers(t)
	served, late := job.containers[0], job.containers[1]
	if served.Node.Host != c.NMs[0].Host {
		served, late = late, served
	}
	job.cutOff.Store(new(strings.TrimPrefix(c.NMs[1].WebURL, "http://")))
	require.ErrorIs(t, job.app.CopyLog(t.Context(), io.Discard, late.ID, "stdout"), appclient.ErrLogsIncomplete)

	thaw := c.NMs[1].Freeze(t)
	require.NoError(t, job.rm.Finish(t.Context(), records.Succeeded, ""))
	c.NMs[0].WaitForLog(t, "Application just finished : "+job.app.ID().String())
	requireLog(t, job.app, served, "stdout", logsStdout(served))
	short, cancel := context.WithTimeout(t.Context(), time.Second)
	defer cancel()
	err := job.app.CopyLog(short, io.Discard, late.ID, "stdout")
	require.ErrorIs(t, err, context.DeadlineExceeded, "it waits")

	time.AfterFunc(500*time.Millisecond, thaw)
	requireLog(t, job.app, late, "stdout", logsStdout(late))
}

func TestLogsAsIndexedFilesOverSPNEGOAndHTTPS(t *testing.T) {
	checkLogsThroughLife(t, cluster.Get(t, filestoreSecureCluster))
}

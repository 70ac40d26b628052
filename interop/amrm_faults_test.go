//go:build hadoop

package interop_test

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/interop/relay"
	"github.com/spindle-yarn/spindle/records"
)

func TestAMRMLostMessages(t *testing.T) {
	link := relay.New(t)
	lostRegistration := link.DropReply(wire.MethodRegister)
	j := newMarkedJob(t, cluster.Shared(t), func(cfg *amrm.Config) { cfg.Dial = link.Dial })
	<-lostRegistration
	require.True(t, j.Registration().Lost)

	// Every reply that brings something is lost once, and so is every request that asks for something.
	seen := map[string]bool{}
	link.Intercept(func(f *relay.Frame) relay.Action {
		reply, _ := wire.Decode(f.Body, wire.Reader.AllocateReply)
		request, _ := wire.Decode(f.Body, wire.Reader.AllocateRequest)
		matters := f.Reply && len(reply.Allocated)+len(reply.Completed) > 0 || !f.Reply && len(request.Rows) > 0
		if f.Method != wire.MethodAllocate || !matters || seen[string(f.Body)] {
			return relay.Pass
		}
		seen[string(f.Body)] = true
		return relay.Cut
	})
	j.ask("huge", amrm.Request{Resource: records.Resource{MemoryMB: 1 << 20}})
	j.run("first", amrm.Request{Count: 3})
	j.ask("second", amrm.Request{Count: 3})
	j.drain(map[string]int{"first": 3, "second": 3})
	require.Len(t, markedEvents[amrm.Rejected](j), 1)
	require.GreaterOrEqual(t, j.Stats().HeartbeatFailures, uint64(4))
}

// checkRMChange runs a job across change, which puts a new RM in place of the old.
func checkRMChange(t *testing.T, c *cluster.Cluster, change func()) *markedJob {
	link := relay.New(t)
	j := newMarkedJob(t, c, func(cfg *amrm.Config) { cfg.Dial = link.Dial })
	require.NoError(t, j.Blacklist(c.NMs[0].Host))
	running := j.run("running", amrm.Request{Count: 3})
	j.manual = true
	j.ask("unstarted", amrm.Request{})
	unstarted := awaitMarked[amrm.Allocated](j).Container
	j.manual = false
	waiting := j.ask("waiting", amrm.Request{Count: 2, Hosts: []string{c.NMs[0].Host}, Strict: true})
	require.NoError(t, j.Sync(t.Context()))

	// These never reach the old RM.
	link.Refuse(true)
	link.CutAll()
	j.Release(running[0].ID)
	j.ask("meanwhile", amrm.Request{Count: 2})
	change()
	link.Refuse(false)
	back := time.Now()

	resynced := awaitMarked[amrm.Resynced](j)
	t.Logf("found the new RM in %v", time.Since(back))
	require.Less(t, time.Since(back), 15*time.Second, "Java's client sleeps for 30 s")
	require.Len(t, resynced.Containers, 3)
	j.until("the new RM grants", func() bool { return len(j.running("meanwhile")) == 2 && len(j.running("unstarted")) == 1 })
	require.NotEqual(t, unstarted.ID, j.running("unstarted")[0].ID)
	require.Equal(t, []string{c.NMs[1].Host}, markedHosts(j.Containers()), "the blacklist holds")
	require.Equal(t, 2, waiting.Outstanding())
	j.until("the released container is killed", func() bool {
		status, err := j.nm.Status(t.Context(), running[0])
		return err != nil || status.State == records.ContainerComplete
	})
	j.Unblacklist(c.NMs[0].Host)
	j.drain(map[string]int{"running": 2, "unstarted": 1, "meanwhile": 2, "waiting": 2})
	require.Empty(t, markedEvents[amrm.Recovered](j))
	return j
}

func TestAMRMRestartOfTheRMCore(t *testing.T) {
	c := cluster.Shared(t)
	j := checkRMChange(t, c, func() { c.RM().Restart(t) })

	// Once more, with Finish as the first call that the new RM hears.
	c.RM().Kill()
	finished := make(chan error, 1)
	go func() { finished <- j.Finish(t.Context(), records.Failed, strings.Repeat("é", 4<<20)) }()
	c.RM().Restart(t)
	require.NoError(t, <-finished)
	report, _ := j.app.Wait(t.Context())
	require.Equal(t, records.Failed, report.FinalStatus)
	require.True(t, utf8.ValidString(report.Diagnostics))
	require.Contains(t, report.Diagnostics, "é\n[cut from 8388608 bytes]")
	require.EqualValues(t, 2, j.Stats().Resyncs)
}

func TestAMRMEarlierAttempts(t *testing.T) {
	c := cluster.Shared(t)
	app, cfg := lendAM(t, c, appclient.Submission{KeepContainers: true, MaxAttempts: 4})
	first := registerMarkedJob(t, c, app.Application, cfg, t.TempDir())
	running := first.run("old", amrm.Request{Count: 3})
	first.manual = true
	first.ask("old", amrm.Request{})
	unstarted := awaitMarked[amrm.Allocated](first).Container
	first.awaitRunningAtRM(running)

	cfg = app.NextAttempt(t)
	<-first.Done()
	require.ErrorIs(t, first.Err(), amrm.ErrAttemptLost)
	require.ErrorIs(t, first.Finish(t.Context(), records.Succeeded, ""), amrm.ErrAttemptLost)

	link := relay.New(t)
	link.DropReply(wire.MethodRegister)
	cfg.Dial = link.Dial
	_, err := amrm.Register(t.Context(), cfg)
	require.ErrorIs(t, err, amrm.ErrRegistrationLost)

	// One ends while no AM runs.
	cfg = app.NextAttempt(t)
	require.NoError(t, first.nm.Stop(t.Context(), running[2]))
	c.RM().WaitForLog(t, running[2].ID.String()+" Container Transitioned from RUNNING to COMPLETED")

	j := registerMarkedJob(t, c, app.Application, cfg, first.dir)
	recovered := awaitMarked[amrm.Recovered](j)
	require.True(t, recovered.AtRegistration)
	require.Len(t, recovered.Containers, 2, "the workers, and neither of the earlier AMs")
	var ended []records.ContainerID
	for _, status := range awaitMarked[amrm.EndedEarlier](j).Statuses {
		ended = append(ended, status.ID)
	}
	require.Contains(t, ended, running[2].ID)
	_, kept := j.Container(unstarted.ID)
	require.False(t, kept, "the RM keeps only what runs")
	lost, err := j.nm.ReleaseLost(t.Context(), j.Client, recovered.Containers)
	require.NoError(t, err)
	require.Empty(t, lost)
	j.ask("new", amrm.Request{}) // finish sees to it that the earlier AMs' containers are gone
	j.finish(map[string]int{"old": 2, "new": 1})
}

func TestAMRMSurvivorReportedLate(t *testing.T) {
	c := cluster.Shared(t)
	app, cfg := lendAM(t, c, appclient.Submission{KeepContainers: true, MaxAttempts: 3})
	first := registerMarkedJob(t, c, app.Application, cfg, t.TempDir())
	var old []records.Container
	for _, nm := range c.NMs {
		old = append(old, first.run(nm.Name, amrm.Request{Hosts: []string{nm.Host}, Strict: true})...)
	}
	first.awaitRunningAtRM(old)
	cfg = app.NextAttempt(t)
	c.RM().WaitForLog(t, cfg.Attempt.String()+" State change from ALLOCATED to LAUNCHED")

	// The RM restarts, and hears from one node only after the AM has registered.
	thaw := c.NMs[1].Freeze(t)
	c.RM().Restart(t)
	j := registerMarkedJob(t, c, app.Application, cfg, first.dir)
	require.NotContains(t, markedHosts(j.Containers()), c.NMs[1].Host)
	thaw()
	j.until("both are recovered", func() bool { return len(j.held) == 2 })
	for _, container := range old {
		_, err := j.nm.Status(t.Context(), container)
		require.NoError(t, err, "its node's token came with it")
	}
	j.finish(map[string]int{"nm1": 1, "nm2": 1})
}

func TestAMRMFailoverCore(t *testing.T) {
	c := cluster.Get(t, cluster.Config{HA: true})
	j := checkRMChange(t, c, func() { c.Failover(t) })
	require.NoError(t, j.Finish(t.Context(), records.Succeeded, ""))
}

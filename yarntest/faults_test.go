package yarntest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/internal/launch"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func TestPreemption(t *testing.T) {
	onFakeTime(t, yarntest.Config{}, func(t *testing.T, c *yarntest.Cluster) {
		am := newAM(t, c, yarntest.AppConfig{})
		held := am.run(amrm.Request{Count: 3})
		c.Preempt(held[0].ID, 0)
		require.Equal(t, []records.ExitStatus{records.StatusPreempted}, am.exits())
		require.Empty(t, take[amrm.Preemption](am))

		c.Preempt(held[1].ID, time.Minute)
		c.PreemptStrictly(held[2].ID, time.Minute)
		notice := take[amrm.Preemption](am)[0]
		require.Equal(t, idsOf(held[1:2]), notice.Negotiable)
		require.Equal(t, idsOf(held[2:]), notice.Strict)
		require.Empty(t, am.exits())

		am.Release(held[1].ID)
		time.Sleep(time.Minute)
		require.Equal(t, yarntest.Released, am.look(held[1]).State)
		require.Equal(t, records.StatusPreempted, am.look(held[2]).ExitStatus)
	})
}

func TestNodeFaults(t *testing.T) {
	onFakeTime(t, yarntest.Config{Nodes: oneNode(1)}, func(t *testing.T, c *yarntest.Cluster) {
		am, node := newAM(t, c, yarntest.AppConfig{}), c.Nodes()[0]
		held := am.run(amrm.Request{})[0]
		status := func() error {
			_, err := am.nm.Status(t.Context(), held)
			return err
		}
		c.RestartNode(node, true)
		require.NoError(t, status())
		c.DisconnectNode(node)
		require.ErrorIs(t, status(), records.ErrUnreachable)
		c.ReconnectNode(node)
		require.NoError(t, status())
		require.Empty(t, am.exits())

		c.RestartNode(node, false)
		require.Equal(t, []records.ExitStatus{records.StatusAborted}, am.exits())
		require.ErrorContains(t, status(), "is not handled by this NodeManager")

		held = am.run(amrm.Request{})[0]
		c.LoseNode(node)
		require.Equal(t, []records.ExitStatus{records.StatusAborted}, am.exits())
		require.ErrorIs(t, status(), records.ErrUnreachable)
		c.RestartNode(node, true)
		am.run(amrm.Request{})
	})
}

func TestAMRMKeys(t *testing.T) {
	onFakeTime(t, yarntest.Config{}, func(t *testing.T, c *yarntest.Cluster) {
		am, forgetful := newAM(t, c, yarntest.AppConfig{}), newBareAM(t, c, yarntest.AppConfig{})
		c.RollAMRMKey()
		rest()
		c.ExpireAMRMKey()
		forgetful.beat() // its connection is still open
		c.DropConnections()

		require.Len(t, am.get(amrm.Request{}), 1)
		_, err := forgetful.try(wire.AllocateRequest{})
		requireException(t, err, "InvalidToken", "Invalid AMRMToken")
	})
}

func TestNMKeys(t *testing.T) {
	onFakeTime(t, yarntest.Config{Nodes: oneNode(8)}, func(t *testing.T, c *yarntest.Cluster) {
		am := newBareAM(t, c, yarntest.AppConfig{})
		held := am.get(1)[0]
		am.beat(row("*", 1))
		require.Empty(t, am.beat().NMTokens, "a node's token is sent once")

		c.RollNMKey()
		c.RollNMKey()
		requireException(t, am.start(held), "InvalidToken", "generated illegally")
		am.get(1)
		require.NoError(t, am.start(held))
	})
}

func TestInjectedFaults(t *testing.T) {
	onFakeTime(t, yarntest.Config{Manual: true}, func(t *testing.T, c *yarntest.Cluster) {
		am := newBareAM(t, c, yarntest.AppConfig{})
		ask := func(n int32) error {
			_, err := am.try(wire.AllocateRequest{Rows: []wire.AskRow{row("*", n)}})
			return err
		}
		c.Inject(yarntest.Fault{Method: yarntest.Allocate, DropRequest: true})
		require.Error(t, ask(1))
		require.Zero(t, am.app.Pending())

		c.Inject(yarntest.Fault{Method: yarntest.Allocate, DropReply: true})
		require.Error(t, ask(2))
		require.Equal(t, 2, am.app.Pending())
		am.beat()

		c.Inject(yarntest.Fault{Delay: time.Second, DelayReply: 2 * time.Second})
		began := time.Now()
		am.beat()
		require.Equal(t, 3*time.Second, time.Since(began))

		large := c.Inject(yarntest.Fault{
			When: func(call yarntest.Call) bool { return call.Attempt == am.app.Attempt() && call.Asks[0].Count > 5 },
			Skip: 1, Times: -1, Err: &records.RemoteError{Class: "x.BusyException", Message: "not now"},
		})
		require.NoError(t, ask(6))
		requireException(t, ask(7), "BusyException", "not now")
		require.NoError(t, ask(1))
		require.Error(t, ask(8))
		large.Remove()
		require.NoError(t, ask(9))
		require.Equal(t, 2, large.Hits())
		require.Equal(t, 9, c.Calls(yarntest.Allocate))
	})
}

func TestFaultsAtOneNode(t *testing.T) {
	onFakeTime(t, yarntest.Config{}, func(t *testing.T, c *yarntest.Cluster) {
		am := newBareAM(t, c, yarntest.AppConfig{})
		held := am.get(3)
		var seen []records.ContainerID
		c.Inject(yarntest.Fault{Node: held[1].Node, Err: errors.New("disk full"), When: func(call yarntest.Call) bool {
			seen = call.Containers
			return true
		}})
		require.NoError(t, am.start(held[0]))
		requireException(t, am.start(held[1]), "IOException", "disk full")
		require.Equal(t, idsOf(held[1:2]), seen)

		c.FailStarts(1, nil)
		requireException(t, am.start(held[1]), "YarnException", "shutting down")
		require.NoError(t, am.start(held[1]))

		c.ExpireContainer(held[2].ID)
		requireException(t, am.start(held[2]), "YarnException", "This token is expired")
		require.NoError(t, am.app.Check())
	})
}

func TestRepeats(t *testing.T) {
	onFakeTime(t, yarntest.Config{}, func(t *testing.T, c *yarntest.Cluster) {
		am := newBareAM(t, c, yarntest.AppConfig{})
		held := am.get(1)
		c.RepeatGrant(held[0].ID)
		require.Equal(t, held, am.beat().Allocated)

		c.EndContainer(held[0].ID, records.StatusPhysicalMemory)
		completed := am.beat().Completed
		require.Equal(t, records.StatusPhysicalMemory, completed[0].ExitStatus)
		c.RepeatCompletion(held[0].ID)
		require.Equal(t, completed, am.beat().Completed)
	})
}

func TestChaosFollowsItsSeed(t *testing.T) {
	faults := func(seed uint64) (details string) {
		onFakeTime(t, yarntest.Config{Seed: seed, HA: true}, func(t *testing.T, c *yarntest.Cluster) {
			stop := c.Chaos(yarntest.Chaos{})
			time.Sleep(time.Hour)
			stop()
			require.Len(t, c.Nodes(), 3)
			details = c.History().String()
			newAM(t, c, yarntest.AppConfig{}).run(amrm.Request{Count: 24})
		})
		return details
	}
	first := faults(7)
	require.Equal(t, first, faults(7))
	require.NotEqual(t, first, faults(8))
}

func TestChaosInjectsEveryKindOfFault(t *testing.T) {
	onFakeTime(t, yarntest.Config{Seed: 1, Run: yarntest.RunFor(5*time.Second, 0)}, func(t *testing.T, c *yarntest.Cluster) {
		app := c.NewApplication(yarntest.AppConfig{AM: batch(1e6, work)})
		stop := c.Chaos(yarntest.Chaos{Every: 3 * time.Second})
		time.Sleep(10 * time.Minute)
		stop()
		timeline := c.History().Of(yarntest.EventFault).String()
		for _, fault := range []string{
			"RM started", "node lost", "node restarted", "node reports", "preemption", "AM killed", "request dropped", "reply dropped",
			"call delayed", "connections dropped", "grant repeated", "completion repeated", "AMRM key rolled", "NM key rolled",
		} {
			require.Contains(t, timeline, fault)
		}
		require.False(t, app.Report().State.Ended())
	})
}

func TestCheck(t *testing.T) {
	onFakeTime(t, yarntest.Config{}, func(t *testing.T, c *yarntest.Cluster) {
		am := newBareAM(t, c, yarntest.AppConfig{})
		held := am.get(3)
		tokens, err := am.app.AMConfig().Credentials.MarshalBinary()
		require.NoError(t, err)
		careless, err := launch.EncodeWith(work, records.NewSecret(tokens))
		require.NoError(t, err)
		require.NoError(t, am.node(held[0].Node, wire.NodeStart, wire.NodeRequest{Token: held[0].Token, Context: careless}))
		require.NoError(t, am.start(held[1]))
		require.Error(t, am.start(held[1]))
		require.EqualError(t, c.Check(), fmt.Sprintf(
			"yarntest: %v was handed the AMRM token\nyarntest: %v was started twice\nyarntest: %v leaked: it is neither started nor released",
			held[0].ID, held[1].ID, held[2].ID))

		time.Sleep(11 * time.Minute)
		require.ErrorContains(t, am.app.Check(), "and expired")
	})
}

func TestCheckFindsWhatASuccessfulAMStillHeld(t *testing.T) {
	for status, want := range map[records.FinalStatus]int{records.Succeeded: 2, records.Failed: 0} {
		onFakeTime(t, yarntest.Config{}, func(t *testing.T, c *yarntest.Cluster) {
			am := newAM(t, c, yarntest.AppConfig{})
			require.NoError(t, am.nm.Stop(t.Context(), am.run(amrm.Request{Count: 2})[0]))
			am.get(amrm.Request{})
			require.NoError(t, am.Finish(t.Context(), status, ""))
			require.Equal(t, want, strings.Count(fmt.Sprint(am.app.Check()), "when the AM finished"))
			require.Empty(t, am.app.Live())
		})
	}
}

func TestHistoryLimit(t *testing.T) {
	for limit, want := range map[int]int{5: 5, -1: 0} {
		onFakeTime(t, yarntest.Config{HistoryLimit: limit, Run: yarntest.Exit(0)}, func(t *testing.T, c *yarntest.Cluster) {
			app := c.NewApplication(yarntest.AppConfig{AM: batch(50, work)})
			require.Equal(t, records.Succeeded, wait(t, app).FinalStatus)
			require.Len(t, app.Containers(), want)
			require.Len(t, c.History(), want)
			if want > 0 {
				require.Equal(t, "FINISHED SUCCEEDED", c.History()[want-1].Detail)
			}
		})
	}
}

// recorder is a test that notes what it is told.
type recorder struct {
	strings.Builder
	cleanup func()
	failed  bool
}

func (r *recorder) Helper()                           {}
func (r *recorder) Cleanup(f func())                  { r.cleanup = f }
func (r *recorder) Failed() bool                      { return r.failed }
func (r *recorder) Logf(format string, args ...any)   { _, _ = fmt.Fprintf(r, format+"\n", args...) }
func (r *recorder) Fatalf(format string, args ...any) { r.Errorf(format, args...) }

func (r *recorder) Errorf(format string, args ...any) {
	r.failed = true
	r.Logf(format, args...)
}

func TestAFailedTestLogsTheSeedAndTheTimeline(t *testing.T) {
	var test recorder
	c := yarntest.New(&test, yarntest.Config{Seed: 42})
	c.RestartRM()
	c.LoseNode(records.NodeID{Host: "typo", Port: 1})
	test.cleanup()
	require.Regexp(t, "(?s)no node typo:1.*YARNTEST_SEED=42.*RM stopped", test.String())
}

func TestWithoutATestCloseReportsMistakes(t *testing.T) {
	c, err := yarntest.Start(yarntest.Config{})
	require.NoError(t, err)
	c.Failover()
	require.ErrorContains(t, c.Close(), "needs Config.HA")
	require.ErrorContains(t, c.Await(context.Background(), func() bool { return false }), "closed")
}

package yarntest_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func TestAContainersLife(t *testing.T) {
	onFakeTime(t, yarntest.Config{Run: yarntest.RunFor(time.Hour, 7)}, func(t *testing.T, c *yarntest.Cluster) {
		am := newAM(t, c, yarntest.AppConfig{})
		started, idle := am.run(amrm.Request{Count: 3}), am.get(amrm.Request{})
		require.NoError(t, am.nm.Stop(t.Context(), started[1]))
		am.Release(started[2].ID)
		time.Sleep(time.Hour)

		for i, want := range []yarntest.Container{
			{State: yarntest.Completed, ExitStatus: 7},
			{State: yarntest.Completed, ExitStatus: records.StatusKilledByAM},
			{State: yarntest.Released, ExitStatus: records.StatusAborted},
			{State: yarntest.Expired, ExitStatus: records.StatusAborted},
		} {
			got := am.app.Containers()[i]
			require.Equal(t, want, yarntest.Container{State: got.State, ExitStatus: got.ExitStatus})
		}
		require.Len(t, am.exits(), 4)
		require.Error(t, am.start(idle[0]))
		require.EqualValues(t, 24*1024, am.app.Headroom().MemoryMB)
	})
}

func TestABodyThatIgnoresItsContextIsGivenUp(t *testing.T) {
	deaf := func(context.Context, *yarntest.Task) int {
		time.Sleep(time.Minute)
		return 0
	}
	onFakeTime(t, yarntest.Config{Run: deaf}, func(t *testing.T, c *yarntest.Cluster) {
		am := newAM(t, c, yarntest.AppConfig{})
		require.NoError(t, am.nm.Stop(t.Context(), am.run(amrm.Request{})[0]))
		require.Equal(t, []records.ExitStatus{records.StatusKilledByAM}, am.exits())
	})
}

func TestUsageIsCountedInResourceSeconds(t *testing.T) {
	onFakeTime(t, yarntest.Config{}, func(t *testing.T, c *yarntest.Cluster) {
		am := newBareAM(t, c, yarntest.AppConfig{})
		held := am.get(2)
		time.Sleep(10 * time.Second)
		c.Preempt(held[0].ID, 0)
		time.Sleep(20 * time.Second)

		usage := am.app.Report().Usage
		require.Equal(t, map[string]int64{"memory-mb": 40 * 1024, "vcores": 40}, usage.Seconds)
		require.Equal(t, map[string]int64{"memory-mb": 10 * 1024, "vcores": 10}, usage.PreemptedSeconds)
	})
}

func TestAFailingAMUsesUpItsAttempts(t *testing.T) {
	for _, size := range []records.Resource{{}, gb(1)} {
		onFakeTime(t, yarntest.Config{}, func(t *testing.T, c *yarntest.Cluster) {
			var attempts []int32
			report := wait(t, c.NewApplication(yarntest.AppConfig{MaxAttempts: 3, AMResource: size, AM: func(_ context.Context, cfg amrm.Config) error {
				attempts = append(attempts, cfg.Attempt.Number)
				return errors.New("no disk")
			}}))
			require.Equal(t, []int32{1, 2, 3}, attempts)
			require.Equal(t, records.ApplicationFailed, report.State)
			require.Regexp(t, "(?s)failed 3 times.*no disk", report.Diagnostics)
		})
	}
}

func TestLosingTheAMsNodeUsesUpNoAttempt(t *testing.T) {
	onFakeTime(t, yarntest.Config{Run: yarntest.RunFor(time.Minute, 0)}, func(t *testing.T, c *yarntest.Cluster) {
		app := c.NewApplication(yarntest.AppConfig{AM: batch(2, work), AMResource: gb(1)})
		for range 2 {
			rest()
			master, ok := app.Container(records.ContainerID{Attempt: app.Attempt(), Number: 1})
			require.True(t, ok && master.AM)
			c.LoseNode(master.Node)
		}
		report := wait(t, app)
		require.Equal(t, records.Succeeded, report.FinalStatus)
		require.EqualValues(t, 3, report.Attempt.Number)
	})
}

func TestKeepContainers(t *testing.T) {
	onFakeTime(t, yarntest.Config{}, func(t *testing.T, c *yarntest.Cluster) {
		first := newAM(t, c, yarntest.AppConfig{KeepContainers: true})
		running, unstarted := first.run(amrm.Request{Count: 3}), first.get(amrm.Request{})[0]
		first.app.KillAM()
		require.ErrorIs(t, first.nm.Stop(t.Context(), running[0]), records.ErrInvalidToken, "a killed AM reaches no node")
		rest()
		require.ErrorIs(t, first.Err(), amrm.ErrAttemptLost)
		c.EndContainer(running[2].ID, 0)

		first.app.ReportLate(time.Minute, running[1].ID)
		second := register(t, first.app)
		require.Equal(t, idsOf(running[:1]), idsOf(take[amrm.Recovered](second)[0].Containers))
		ended := take[amrm.EndedEarlier](second)[0].Statuses
		require.Equal(t, []records.ContainerID{unstarted.ID, running[2].ID}, []records.ContainerID{ended[0].ID, ended[1].ID})

		time.Sleep(time.Minute)
		late := take[amrm.Recovered](second)[0].Containers
		require.Equal(t, idsOf(running[1:2]), idsOf(late))
		require.NoError(t, second.nm.Stop(t.Context(), late[0]))
	})
}

func TestWithoutKeepContainersTheyDieWithTheAttempt(t *testing.T) {
	var stopped atomic.Bool
	body := func(ctx context.Context, _ *yarntest.Task) int {
		<-ctx.Done()
		stopped.Store(true)
		return 0
	}
	onFakeTime(t, yarntest.Config{Run: body}, func(t *testing.T, c *yarntest.Cluster) {
		am := newAM(t, c, yarntest.AppConfig{})
		held := am.run(amrm.Request{})[0]
		am.app.ExpireAM()
		require.Empty(t, take[amrm.Recovered](register(t, am.app)))
		require.Equal(t, yarntest.Killed, am.look(held).State)
		require.True(t, stopped.Load())
	})
}

func TestASilentAMExpires(t *testing.T) {
	onFakeTime(t, yarntest.Config{}, func(t *testing.T, c *yarntest.Cluster) {
		beating, silent := newAM(t, c, yarntest.AppConfig{}), newBareAM(t, c, yarntest.AppConfig{Unmanaged: true})
		began := time.Now()
		require.Contains(t, wait(t, silent.app).Diagnostics, "timed out")
		require.Equal(t, 15*time.Minute, time.Since(began))
		rest()
		require.Equal(t, records.ApplicationRunning, beating.app.Report().State)
	})
}

func TestRMRestart(t *testing.T) {
	onFakeTime(t, yarntest.Config{Nodes: []yarntest.Node{{Count: 4, Resource: gb(1)}}}, func(t *testing.T, c *yarntest.Cluster) {
		am := newAM(t, c, yarntest.AppConfig{})
		running, unstarted := am.run(amrm.Request{Count: 3}), am.get(amrm.Request{})[0]
		require.NoError(t, am.Blacklist("nowhere"))
		rest()

		c.StopRM()
		require.Empty(t, am.app.Blacklist())
		c.EndContainer(running[0].ID, 5)
		require.Empty(t, am.exits())
		c.StartRM(running[1].Node)
		await(t, c, am.app.Registered)
		require.Equal(t, []records.ExitStatus{5}, am.exits(), "the unstarted container is never reported")
		require.Equal(t, []string{"nowhere"}, am.app.Blacklist())
		require.ErrorIs(t, am.start(unstarted), records.ErrInvalidContainer)
		require.Equal(t, 3, am.Cluster().Nodes)

		am.Release(running[1].ID)
		rest()
		require.Equal(t, yarntest.Running, am.look(running[1]).State)
		c.ReportNode(running[1].Node)
		require.Equal(t, yarntest.Released, am.look(running[1]).State)

		require.Equal(t, yarntest.Running, am.look(running[2]).State)
		fresh := am.get(amrm.Request{Count: 4})
		require.Len(t, fresh, 3)
		require.EqualValues(t, 1, fresh[0].ID.Epoch())
	})
}

func TestACompletionThatWasNotAcknowledgedComesAgainAfterARestart(t *testing.T) {
	onFakeTime(t, yarntest.Config{}, func(t *testing.T, c *yarntest.Cluster) {
		am := newBareAM(t, c, yarntest.AppConfig{})
		held := am.get(2)
		for _, container := range held {
			require.NoError(t, am.start(container))
			c.EndContainer(container.ID, 0)
			require.Len(t, am.beat().Completed, 1)
		}
		c.RestartRM()
		rest()
		require.NoError(t, am.register())
		again := am.beat().Completed
		require.Len(t, again, 1)
		require.Equal(t, held[1].ID, again[0].ID)
	})
}

func TestFailover(t *testing.T) {
	onFakeTime(t, yarntest.Config{HA: true, Run: yarntest.RunFor(time.Minute, 0)}, func(t *testing.T, c *yarntest.Cluster) {
		app := c.NewApplication(yarntest.AppConfig{AM: batch(30, work)})
		rest()
		c.Failover()
		_, err := c.Dial(t.Context(), "tcp", c.Conf().Get("yarn.resourcemanager.scheduler.address.rm1"))
		require.Error(t, err, "a standby does not listen")
		require.Equal(t, records.Succeeded, wait(t, app).FinalStatus)
		require.Len(t, app.Containers(), 30)
	})
}

func TestSubmission(t *testing.T) {
	master := func(ctx context.Context, task *yarntest.Task) int {
		_, _ = fmt.Fprint(task.Stdout, "starting ", task.Launch.Args[0])
		return yarntest.RunAM(batch(2, work))(ctx, task)
	}
	onFakeTime(t, yarntest.Config{AM: master, Run: yarntest.RunFor(time.Minute, 0)}, func(t *testing.T, c *yarntest.Cluster) {
		client := newClient(t, c, "ann")
		c.Inject(yarntest.Fault{Method: yarntest.SubmitApplication, DropReply: true})
		app, err := client.Submit(t.Context(), appclient.Submission{Name: "job", Tags: []string{"Nightly"}, Launch: work})
		require.NoError(t, err)
		require.Equal(t, 2, c.Calls(yarntest.SubmitApplication))
		require.Len(t, c.Applications(), 1, "a repeated submission changes nothing")

		report, err := app.Wait(t.Context())
		require.NoError(t, err)
		require.Equal(t, []string{"ann", "job", "root.default", "nightly"}, []string{report.User, report.Name, report.Queue, report.Tags[0]})
		own := c.Application(app.ID()).Containers()[0]
		require.True(t, own.AM)
		log, err := app.TailLog(t.Context(), own.ID, "stdout", 4)
		require.NoError(t, err)
		require.Equal(t, "work", log)

		_, err = client.Submit(t.Context(), appclient.Submission{Queue: "nowhere", Launch: work})
		require.ErrorContains(t, err, "unknown queue: nowhere")
		_, err = client.Submit(t.Context(), appclient.Submission{AMResource: gb(99), Launch: work})
		require.ErrorContains(t, err, "8192")
	})
}

func TestAnUnmanagedAM(t *testing.T) {
	onFakeTime(t, yarntest.Config{Run: yarntest.Exit(0)}, func(t *testing.T, c *yarntest.Cluster) {
		_, cfg, err := newClient(t, c, "ann").SubmitUnmanaged(t.Context(), appclient.Submission{})
		require.NoError(t, err)
		require.NoError(t, batch(2, work)(t.Context(), cfg))
		app := c.Applications()[0]
		require.Equal(t, records.Succeeded, app.Report().FinalStatus)
		require.EqualValues(t, 1, app.Containers()[0].ID.Number)
	})
}

func TestAClientManagesAnApplication(t *testing.T) {
	cfg := yarntest.Config{Nodes: oneNode(8), Queues: []yarntest.Queue{{Name: "default"}, {Name: "other"}}}
	onFakeTime(t, cfg, func(t *testing.T, c *yarntest.Cluster) {
		ctx, client := t.Context(), newClient(t, c, "ann")
		am := newAM(t, c, yarntest.AppConfig{User: "ann"})
		held := am.run(amrm.Request{Count: 2})
		app := client.Application(am.app.ID())

		require.NoError(t, app.Move(ctx, "other"))
		queue, err := client.Queue(ctx, "other")
		require.NoError(t, err)
		require.InDelta(t, 0.5, queue.UsedCapacity, 0.001)
		require.Equal(t, 2, queue.Usage.AllocatedContainers)

		_, err = app.SetPriority(ctx, 3)
		require.NoError(t, err)
		require.NoError(t, client.Signal(ctx, held[0].ID, records.SignalTerminate))
		require.Equal(t, []records.ExitStatus{143}, am.exits())
		require.EqualValues(t, 3, am.Cluster().Priority)
		_, err = client.Container(ctx, held[0].ID)
		require.ErrorIs(t, err, records.ErrContainerNotFound)

		for node, err := range client.Nodes(ctx) {
			require.NoError(t, err)
			require.Equal(t, gb(1), node.Used)
		}
		count := func(f records.ApplicationFilter) (n int) {
			for _, err := range client.Applications(ctx, f) {
				require.NoError(t, err)
				n++
			}
			return n
		}
		require.Equal(t, 1, count(records.ApplicationFilter{Queues: []string{"other"}}))
		require.Zero(t, count(records.ApplicationFilter{Users: []string{"bob"}}))

		require.NoError(t, client.FailAttempt(ctx, am.app.Attempt()))
		require.EqualValues(t, 2, am.app.Attempt().Number)
		require.ErrorContains(t, newClient(t, c, "bob").Application(app.ID()).Kill(ctx, ""), "cannot perform operation MODIFY_APP")
		require.NoError(t, app.Kill(ctx, "enough"))
		require.Equal(t, records.ApplicationKilled, am.app.Report().State)
		require.Contains(t, am.app.Report().Diagnostics, "killed by user ann with diagnostic message: enough")
	})
}

func TestALifetimeEndsAnApplication(t *testing.T) {
	onFakeTime(t, yarntest.Config{}, func(t *testing.T, c *yarntest.Cluster) {
		app, err := newClient(t, c, "ann").Submit(t.Context(), appclient.Submission{Lifetime: time.Minute, Launch: work})
		require.NoError(t, err)
		report := wait(t, c.Application(app.ID()))
		require.Equal(t, records.Killed, report.FinalStatus)
		require.Equal(t, time.Minute, report.Finished.Sub(report.Started))
	})
}

func TestNodesRetryAndUpgradeInPlace(t *testing.T) {
	body := func(ctx context.Context, task *yarntest.Task) int {
		if task.Launch.Args[0] == "broken" {
			return 1
		}
		<-ctx.Done()
		return 0
	}
	onFakeTime(t, yarntest.Config{Run: body}, func(t *testing.T, c *yarntest.Cluster) {
		ctx, am := t.Context(), newAM(t, c, yarntest.AppConfig{})
		retried := am.get(amrm.Request{})[0]
		_, err := am.nm.Start(ctx, retried, records.Launch{Args: []string{"broken"}, Retry: records.Retry{Max: 2, Interval: time.Second}})
		require.NoError(t, err)
		require.Equal(t, []records.ExitStatus{1}, am.exits())
		require.Equal(t, 3, am.look(retried).Starts)

		held := am.run(amrm.Request{})[0]
		runs := func() string {
			rest()
			return am.look(held).Launch.Args[0]
		}
		require.NoError(t, am.nm.Upgrade(ctx, held, records.Launch{Args: []string{"broken"}}))
		require.Equal(t, "work", runs(), "a failed upgrade is rolled back")
		require.NoError(t, am.nm.Upgrade(ctx, held, records.Launch{Args: []string{"v2"}}))
		require.Equal(t, "v2", runs())
		require.NoError(t, am.nm.Rollback(ctx, held))
		require.Equal(t, "work", runs())
		require.NoError(t, am.nm.Reinitialize(ctx, held, records.Launch{Args: []string{"v3"}}))
		require.NoError(t, am.nm.Restart(ctx, held))
		require.Equal(t, "v3", runs())
		require.ErrorContains(t, am.nm.Commit(ctx, held), "Nothing to Commit")
		require.Equal(t, 7, am.look(held).Starts)

		require.NoError(t, am.nm.Signal(ctx, held, records.SignalKill))
		require.Equal(t, []records.ExitStatus{137}, am.exits())
	})
}

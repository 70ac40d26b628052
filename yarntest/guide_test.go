package yarntest_test

// docs/testing.md quotes this file.

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

// batch is an AM that runs a command until it has succeeded n times.
func batch(n int, launch records.Launch) func(context.Context, amrm.Config) error {
	return func(ctx context.Context, cfg amrm.Config) error {
		rm, err := amrm.Register(ctx, cfg)
		if err != nil {
			return err
		}
		defer rm.Close()
		nm := nmclient.New(nmclient.ConfigFor(rm))
		defer nm.Close()

		ask, err := rm.Ask(amrm.Request{Count: n, Resource: records.Resource{MemoryMB: 1024, VCores: 1}})
		for left := n; left > 0 && err == nil; {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case result := <-nm.Results():
				if result.Err != nil {
					rm.Release(result.Container.ID)
				}
			case event := <-rm.Events():
				switch event := event.(type) {
				case nil:
					return rm.Err()
				case amrm.Allocated:
					nm.StartAsync(event.Container, launch)
				case amrm.Resynced:
					_, _ = nm.ReleaseLost(ctx, rm, event.Containers)
				case amrm.Completed:
					switch class := event.Status.ExitStatus.Class(); {
					case class == records.ExitSucceeded:
						left--
					case class.IsFailure():
						return rm.Finish(ctx, records.Failed, fmt.Sprint("a task ended with ", event.Status.ExitStatus))
					default:
						err = ask.Add(1)
					}
				}
			}
		}
		if err != nil {
			return err
		}
		return rm.Finish(ctx, records.Succeeded, "")
	}
}

var work = records.Launch{Args: []string{"work"}}

func TestBatchSurvivesAnRMRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := yarntest.New(t, yarntest.Config{Run: yarntest.RunFor(time.Minute, 0)})
		app := c.NewApplication(yarntest.AppConfig{AM: batch(10, work)})

		time.Sleep(30 * time.Second)
		c.RestartRM()

		report, err := app.Wait(t.Context())
		require.NoError(t, err)
		require.Equal(t, records.Succeeded, report.FinalStatus)
		require.Len(t, app.Containers(), 10)
		require.NoError(t, app.Check())
	})
}

func TestBatchFailsWithItsTask(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := yarntest.New(t, yarntest.Config{
			Run: func(ctx context.Context, task *yarntest.Task) int {
				if task.Node.Host == "node2" {
					return 3
				}
				<-ctx.Done()
				return 0
			},
		})
		app := c.NewApplication(yarntest.AppConfig{})

		require.NoError(t, batch(3, work)(t.Context(), app.AMConfig()))

		require.Equal(t, records.Failed, app.Report().FinalStatus)
		require.Equal(t, "a task ended with 3", app.Report().Diagnostics)
		require.Equal(t, []string{"work"}, app.Containers()[0].Launch.Args)
	})
}

func TestBatchReplacesWhatItLoses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := yarntest.New(t, yarntest.Config{Run: yarntest.RunFor(time.Minute, 0)})
		lost := c.Inject(yarntest.Fault{Method: yarntest.StartContainers, DropReply: true})
		app := c.NewApplication(yarntest.AppConfig{AM: batch(3, work)})

		require.NoError(t, c.Await(t.Context(), func() bool { return len(app.Running()) == 3 }))
		running := app.Running()
		c.Preempt(running[0].ID, 15*time.Second)
		c.LoseNode(running[1].Node)

		report, err := app.Wait(t.Context())
		require.NoError(t, err)
		require.Equal(t, records.Succeeded, report.FinalStatus)
		require.Equal(t, 1, lost.Hits())
		require.Len(t, app.History().Of(yarntest.EventKilled), 2)
	})
}

func TestBatchGivesBackSurplus(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := yarntest.New(t, yarntest.Config{Manual: true})
		app := c.NewApplication(yarntest.AppConfig{AM: batch(1, work)})
		require.NoError(t, c.Await(t.Context(), func() bool { return app.Pending() == 1 }))

		ask := app.Asks()[0]
		for _, node := range c.Nodes()[:2] {
			_, err := app.Grant(ask, node)
			require.NoError(t, err)
		}
		time.Sleep(5 * time.Second)

		require.Equal(t, yarntest.Running, app.Containers()[0].State)
		require.Equal(t, yarntest.Released, app.Containers()[1].State)
	})
}

func TestBatchInASmallQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := yarntest.New(t, yarntest.Config{
			Nodes: []yarntest.Node{{Count: 2, Rack: "/east"}, {Count: 2, Rack: "/west"}},
			Queues: []yarntest.Queue{
				{Name: "prod", Capacity: 75},
				{Name: "dev", Capacity: 25, MaxCapacity: 25},
			},
		})
		app := c.NewApplication(yarntest.AppConfig{Queue: "dev", AM: batch(20, work)})
		time.Sleep(5 * time.Second)

		require.Len(t, app.Running(), 8)
		require.Equal(t, 12, app.Pending())
		require.Zero(t, app.Headroom().MemoryMB)
	})
}

func TestBatchUnderChaos(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := yarntest.New(t, yarntest.Config{Run: yarntest.RunFor(20*time.Second, 0)})
		app := c.NewApplication(yarntest.AppConfig{AM: batch(100, work)})

		stop := c.Chaos(yarntest.Chaos{Every: 5 * time.Second})
		time.Sleep(3 * time.Minute)
		stop()

		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		report, err := app.Wait(ctx)
		require.NoError(t, err)
		require.Equal(t, records.Succeeded, report.FinalStatus)
		require.NoError(t, app.Check())
	})
}

func TestBatchRunsARealCommand(t *testing.T) {
	script := filepath.Join(t.TempDir(), "greet.sh")
	require.NoError(t, os.WriteFile(script, []byte(`echo "hello, $1"`), 0o600))
	info, err := os.Stat(script)
	require.NoError(t, err)

	c := yarntest.New(t, yarntest.Config{Processes: true})
	app := c.NewApplication(yarntest.AppConfig{AM: batch(1, records.Launch{
		Args:  []string{"bash", "greet.sh", "world"},
		Files: map[string]records.LocalResource{"greet.sh": {URL: "file://" + script, ModTime: info.ModTime()}},
	})})
	_, err = app.Wait(t.Context())
	require.NoError(t, err)

	stdout, err := c.Log(app.Containers()[0].ID, "stdout")
	require.NoError(t, err)
	require.Equal(t, "hello, world\n", stdout)
}

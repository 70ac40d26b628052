package main

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/yarntest"
)

func TestEveryShardIsDoneThroughFaults(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := yarntest.New(t, yarntest.Config{Nodes: []yarntest.Node{{Count: 20}}})
		journal := t.TempDir()
		var mu sync.Mutex
		done := map[string]bool{}
		app := cluster.NewApplication(yarntest.AppConfig{
			KeepContainers: true,
			AM:             func(ctx context.Context, am amrm.Config) error { return run(ctx, am, journal, []string{"convert"}) },
			Run: func(ctx context.Context, task *yarntest.Task) int {
				code := yarntest.RunFor(10*time.Second, 0)(ctx, task)
				mu.Lock()
				defer mu.Unlock()
				if ctx.Err() == nil {
					done[task.Launch.Env["SHARD"]] = true
				}
				return code
			},
		})
		for _, fault := range []func(){app.KillAM, func() { cluster.RestartRM() }, func() { cluster.LoseNode(app.Running()[0].Node) }} {
			time.Sleep(time.Minute + 5*time.Second)
			fault()
		}
		_, err := app.Wait(t.Context())
		require.NoError(t, err)
		require.NoError(t, app.Check())
		require.Len(t, done, 10_000)
	})
}

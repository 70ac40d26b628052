package main

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func TestTheJobSurvivesPreemptionAndAnRMRestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := yarntest.New(t, yarntest.Config{Run: yarntest.RunFor(time.Hour, 0)})
		app := cluster.NewApplication(yarntest.AppConfig{
			AM: func(ctx context.Context, cfg amrm.Config) error { return run(ctx, cfg, []string{"one", "two"}) },
		})
		time.Sleep(time.Minute)
		cluster.Preempt(app.Running()[0].ID, 0)
		time.Sleep(time.Minute)
		cluster.RestartRM()
		time.Sleep(time.Minute)
		require.Len(t, app.Running(), 2)

		report, err := app.Wait(t.Context())
		require.NoError(t, err)
		require.Equal(t, records.Succeeded, report.FinalStatus)
		require.NoError(t, app.Check())
	})
}

func TestTheSubmitterHearsOfAFailedScript(t *testing.T) {
	cluster := yarntest.New(t, yarntest.Config{
		Run: yarntest.Exit(3),
		AM:  yarntest.RunAM(func(ctx context.Context, cfg amrm.Config) error { return run(ctx, cfg, []string{"exit 3"}) }),
	})
	require.ErrorContains(t, submit(t.Context(), cluster.ClientConfig(), []string{"exit 3"}), `"exit 3" exited with 3`)
}

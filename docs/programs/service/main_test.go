package main

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/yarntest"
)

func TestTheServiceIsWholeAfterAnHourOfChaos(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := yarntest.New(t, yarntest.Config{Seed: 1})
		journal := t.TempDir()
		app := cluster.NewApplication(yarntest.AppConfig{
			KeepContainers: true,
			MaxAttempts:    100,
			AM:             func(ctx context.Context, am amrm.Config) error { return run(ctx, am, journal) },
		})
		stop := cluster.Chaos(yarntest.Chaos{Every: time.Minute})
		time.Sleep(time.Hour)
		stop()
		time.Sleep(15 * time.Minute)

		var running []string
		for _, c := range app.Running() {
			running = append(running, strings.TrimPrefix(strings.Join(c.Launch.Args, " "), "/opt/shop/"))
		}
		require.ElementsMatch(t, []string{"db --id 0", "web --id 0", "web --id 1", "web --id 2", "web --id 3", "web --id 4"}, running)
	})
}

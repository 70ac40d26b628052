package yarntest_test

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

// job starts a cluster on fake time, runs an AM with n containers to its end, and stops.
func job(b *testing.B, cfg yarntest.Config, n int, meanwhile func(*yarntest.Cluster)) {
	b.Helper()
	// A bubble can be had only from a *testing.T. Failures go to b.
	synctest.Test(&testing.T{}, func(*testing.T) {
		c, err := yarntest.Start(cfg)
		require.NoError(b, err)
		app := c.NewApplication(yarntest.AppConfig{AM: batch(n, work)})
		if meanwhile != nil {
			meanwhile(c)
		}
		require.Equal(b, records.Succeeded, wait(b, app).FinalStatus)
		require.NoError(b, app.Check())
		require.NoError(b, c.Close())
	})
}

func BenchmarkTenContainers(b *testing.B) {
	for b.Loop() {
		job(b, yarntest.Config{Run: yarntest.Exit(0)}, 10, nil)
	}
}

func BenchmarkTenContainersAndAnRMRestart(b *testing.B) {
	for b.Loop() {
		job(b, yarntest.Config{Run: yarntest.RunFor(time.Minute, 0)}, 10, func(c *yarntest.Cluster) {
			time.Sleep(30 * time.Second)
			c.RestartRM()
		})
	}
}

func BenchmarkAnHourOfHeartbeats(b *testing.B) {
	for b.Loop() {
		job(b, yarntest.Config{Run: yarntest.RunFor(time.Hour, 0)}, 10, nil)
	}
}

var tenThousandNodes = []yarntest.Node{{Count: 10_000, Resource: gb(10)}}

func BenchmarkTenThousandNodes(b *testing.B) {
	for b.Loop() {
		job(b, yarntest.Config{Nodes: tenThousandNodes, Run: yarntest.RunFor(time.Minute, 0)}, 100_000, nil)
	}
}

// BenchmarkAMillionContainers runs ten waves, and reports the heap during the second and the last.
func BenchmarkAMillionContainers(b *testing.B) {
	heap := func(name string) {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		b.ReportMetric(float64(stats.HeapAlloc>>20), name)
	}
	for b.Loop() {
		job(b, yarntest.Config{Nodes: tenThousandNodes, Run: yarntest.RunFor(time.Hour, 0), HistoryLimit: -1}, 1_000_000, func(*yarntest.Cluster) {
			time.Sleep(90 * time.Minute)
			heap("MiB-early")
			time.Sleep(8 * time.Hour)
			heap("MiB-late")
		})
	}
}

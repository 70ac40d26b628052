package fleet_test

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/yarntest"
)

// BenchmarkFarm runs journalled tasks on 10,000 nodes, 20,000 at a time. The
// time includes the fake's. Sampling the heap adds a collection each second.
func BenchmarkFarm(b *testing.B) {
	for _, count := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			var peak int64
			for b.Loop() {
				cfg := nodes(10_000, 2)
				cfg.Run, cfg.HistoryLimit = yarntest.Exit(0), -1
				cluster, err := yarntest.Start(cfg)
				require.NoError(b, err)
				am := cluster.NewApplication(yarntest.AppConfig{}).AMConfig()
				am.HeartbeatInterval = 10 * time.Millisecond
				ended := make(chan error)
				go func() { ended <- farm(b.Context(), am, count, b.TempDir()) }()
				for running := true; running; {
					select {
					case err = <-ended:
						running = false
					case <-time.After(time.Second):
						peak = max(peak, heapOutsideTheFake())
					}
				}
				require.NoError(b, err)
				require.NoError(b, cluster.Close())
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*count), "µs/task")
			b.ReportMetric(float64(peak)/1e6, "AM-heap-MB")
		})
	}
}

func farm(ctx context.Context, am amrm.Config, count int, journal string) error {
	cfg := only(role("task", count))
	cfg.Journal = journal
	return fleet.Run(ctx, am, cfg)
}

// heapOutsideTheFake estimates the live heap from the memory profile, less what
// was allocated with the fake on the stack.
func heapOutsideTheFake() (bytes int64) {
	runtime.GC()
	n, _ := runtime.MemProfile(nil, false)
	profile := make([]runtime.MemProfileRecord, n+1000)
	n, _ = runtime.MemProfile(profile, false)
	for _, record := range profile[:n] {
		if !slices.ContainsFunc(record.Stack(), func(pc uintptr) bool {
			return strings.Contains(runtime.FuncForPC(pc).Name(), "/yarntest")
		}) && record.InUseObjects() > 0 {
			// An object of this size is sampled with a chance of 1 - exp(-size/rate).
			size := float64(record.InUseBytes()) / float64(record.InUseObjects())
			bytes += int64(float64(record.InUseBytes()) / -math.Expm1(-size/float64(runtime.MemProfileRate)))
		}
	}
	return bytes
}

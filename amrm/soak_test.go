package amrm_test

import (
	"bytes"
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

// TestHeapAndGoroutinesAreFlatOverADayOfChurn measures the whole process, so it holds the fake and nmclient to the same.
func TestHeapAndGoroutinesAreFlatOverADayOfChurn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := yarntest.New(t, yarntest.Config{
			HistoryLimit: -1, Placement: yarntest.PlacementScheduler, Nodes: []yarntest.Node{{Count: 5}}, Run: yarntest.RunFor(10*time.Second, 0),
		})
		cfg := cluster.NewApplication(yarntest.AppConfig{}).AMConfig()
		cfg.HeartbeatInterval = time.Minute
		rm := register(t, cfg)
		nm := nmclient.New(nmclient.ConfigFor(rm))
		defer nm.Close()
		measure := func() (heap, goroutines int) {
			synctest.Wait()
			var stats runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&stats)
			stacks := make([]byte, 1<<20)
			stacks = stacks[:runtime.Stack(stacks, true)]
			// A node of the fake listens only once it has been called, which depends on the seed.
			listeners := bytes.Count(stacks, []byte("(*Server).accept("))
			require.LessOrEqual(t, listeners, len(cluster.Nodes())+2)
			return int(stats.HeapAlloc), bytes.Count(stacks, []byte("synctest bubble")) - listeners
		}
		var heap, goroutines int
		began := time.Now()
		for minute := range 24 * 60 {
			churn(t, cluster, rm, nm, minute)
			time.Sleep(time.Until(began.Add(time.Duration(minute+1) * time.Minute)))
			if minute == 6*60-1 {
				heap, goroutines = measure()
			}
		}
		heapNow, goroutinesNow := measure()
		t.Logf("in the last 18 hours the heap went from %d to %d bytes, and goroutines from %d to %d", heap, heapNow, goroutines, goroutinesNow)
		require.Less(t, heapNow-heap, 128<<10, "6 bytes for each container")
		require.Positive(t, goroutines)
		require.Equal(t, goroutines, goroutinesNow)
		require.Equal(t, []uint64{24, 24 * 60 * churnSize}, []uint64{rm.Stats().Resyncs, rm.Stats().Allocated})
	})
}

const churnSize = 20

// churn takes containers of every kind from ask to end, under tags and IDs that no other round has.
// Once an hour they run, and the RM restarts in their midst.
func churn(t *testing.T, cluster *yarntest.Cluster, rm *amrm.Client, nm *nmclient.Client, round int) {
	name, restarts := fmt.Sprint("round", round), round%60 == 30
	require.NoError(t, rm.Blacklist(name))
	for i := range churnSize {
		id := round*churnSize + i + 1
		ask(t, rm, []amrm.Request{{}, {ID: int64(id)}, {Hosts: []string{"node1", fmt.Sprint("host", round%100)}}, {Tags: []string{name}}}[i%4])
		ask(t, rm, amrm.Request{Resource: records.Resource{MemoryMB: int64(id%8000 + 1)}, Priority: int32(id), Hosts: []string{"absent"}, Strict: true}).Cancel()
	}
	for granted, done := 0, 0; done < churnSize; {
		switch event := (<-rm.Events()).(type) {
		case amrm.Allocated:
			if granted++; granted%4 != 0 {
				rm.Release(event.Container.ID)
			} else if !restarts {
				cluster.EndContainer(event.Container.ID, 0)
			} else if _, err := nm.Start(t.Context(), event.Container, records.Launch{Args: []string{"work"}}); err != nil {
				require.ErrorIs(t, err, nmclient.ErrUnusable)
				rm.Release(event.Container.ID)
			}
			if restarts && granted == churnSize/2 {
				cluster.RestartRM()
			}
		case amrm.Completed:
			done++
		case nil:
			require.FailNow(t, "the client ended", rm.Err())
		}
	}
	rm.Unblacklist(name)
}

package nmclient_test

import (
	"context"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
)

func TestManyNodesShareFewConnections(t *testing.T) {
	withStub(t, nmclient.Config{MaxConnections: 20}, func(t *testing.T, s *stub) {
		s.before = slowly(10 * time.Millisecond)
		const nodes = 2000
		goroutines, began := runtime.NumGoroutine(), time.Now()
		for i := range 2 * nodes {
			s.StartAsync(s.grant("n"+strconv.Itoa(i/2)), work)
		}
		require.Less(t, runtime.NumGoroutine(), goroutines+200)
		for range 2 * nodes {
			require.NoError(t, (<-s.Results()).Err)
		}
		require.Less(t, time.Since(began), 2*nodes/20*10*time.Millisecond)
		require.Equal(t, 20, s.mostOpen)

		time.Sleep(time.Minute)
		require.Zero(t, s.Stats().Connections)
		s.change(func() { require.Zero(t, s.open) })
	})
}

func TestDeadNodesDelayNoOther(t *testing.T) {
	for limit, delay := range map[int]time.Duration{0: 0, 3: time.Second} {
		withStub(t, nmclient.Config{MaxConnections: limit}, func(t *testing.T, s *stub) {
			s.down["refuses"], s.hole["vanished"], s.hole["vanished2"] = true, true, true
			s.before = func(ctx context.Context, q request) error {
				if q.token == "frozen" {
					<-ctx.Done()
				}
				return ctx.Err()
			}
			s.StartAsync(s.grant("refuses"), work)
			s.StartAsync(s.grant("vanished"), work)
			s.SignalAsync(s.grant("vanished2"), records.SignalKill)
			s.StartAsync(s.grant("frozen"), work)
			time.Sleep(2 * time.Second)
			for i := range 100 {
				began := time.Now()
				require.NoError(t, s.start(t, s.grant("live"+strconv.Itoa(i))))
				require.LessOrEqual(t, time.Since(began), delay)
				time.Sleep(time.Second)
			}
			for range 4 {
				err := (<-s.Results()).Err
				require.ErrorIs(t, err, records.ErrUnreachable)
				require.NotErrorIs(t, err, context.Canceled)
			}
			if limit > 0 {
				require.Equal(t, limit, s.mostOpen)
			}
		})
	}
}

func TestSlowNodesDoNotDisplaceEachOtherForEver(t *testing.T) {
	withStub(t, nmclient.Config{MaxConnections: 1}, func(t *testing.T, s *stub) {
		s.after = slowly(5 * time.Second)
		for _, host := range []string{"a", "b", "c"} {
			s.StartAsync(s.grant(host), work)
		}
		for range 3 {
			res := <-s.Results()
			require.NoError(t, res.Err)
			require.Equal(t, 1, s.ran(res.Container))
		}
	})
}

func TestACallThatCannotBeRepeatedIsNotDisplaced(t *testing.T) {
	withStub(t, nmclient.Config{MaxConnections: 1}, func(t *testing.T, s *stub) {
		c := s.grant("a")
		require.NoError(t, s.start(t, c))
		s.after = slowly(5 * time.Second)
		s.RestartAsync(c)
		s.StartAsync(s.grant("b"), work)
		for range 2 {
			require.NoError(t, (<-s.Results()).Err)
		}
	})
}

func TestMemoryFollowsWhatIsOutstanding(t *testing.T) {
	withStub(t, nmclient.Config{}, func(t *testing.T, s *stub) {
		heapAfter := func(starts int) int64 {
			for range starts {
				s.StartAsync(s.grant("a"), records.Launch{Shell: strings.Repeat("x", 100)})
			}
			for range starts {
				require.NoError(t, (<-s.Results()).Err)
			}
			time.Sleep(time.Minute)
			s.change(func() {
				s.requests, s.runs, s.known = nil, map[records.ContainerID]int{}, map[records.ContainerID]bool{}
			})
			runtime.GC()
			runtime.GC()
			var m runtime.MemStats
			runtime.ReadMemStats(&m)
			return int64(m.HeapAlloc)
		}
		before := heapAfter(10)
		require.Less(t, heapAfter(20_000)-before, int64(200_000))
	})
}

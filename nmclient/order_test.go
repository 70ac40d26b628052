package nmclient_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-multierror"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
)

func TestCallsOnOneContainerKeepTheirOrderAndShareRequests(t *testing.T) {
	withStub(t, nmclient.Config{}, func(t *testing.T, s *stub) {
		s.before, s.after = slowly(time.Millisecond), failOnce(wire.NodeStart, rpc.ErrDisconnect)
		const n = 1000
		for range n {
			c := s.grant("a")
			s.StartAsync(c, work)
			s.StatusAsync(c)
			s.StopAsync(c)
		}
		order := map[records.ContainerID][]nmclient.Op{}
		for range 3 * n {
			res := <-s.Results()
			require.NoError(t, res.Err)
			order[res.Container.ID] = append(order[res.Container.ID], res.Op)
		}
		for _, ops := range order {
			require.Equal(t, []nmclient.Op{nmclient.OpStart, nmclient.OpStatus, nmclient.OpStop}, ops)
		}
		stats := s.Stats()
		require.Less(t, stats.Requests, uint64(25))
		require.EqualValues(t, n, stats.Started)
		require.EqualValues(t, n, stats.StartLatency.Count)
		require.Zero(t, stats.Pending)
	})
}

func TestARefusedCallKeepsItsPlace(t *testing.T) {
	withStub(t, nmclient.Config{}, func(t *testing.T, s *stub) {
		s.before = slowly(time.Second)
		c := s.grant("a")
		s.StartAsync(c, work)
		s.UpgradeAsync(c, records.Launch{})
		s.StopAsync(c)
		require.NoError(t, (<-s.Results()).Err)
		require.ErrorIs(t, (<-s.Results()).Err, records.ErrInvalidLaunch)
		require.NoError(t, (<-s.Results()).Err)
	})
}

func shortly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), time.Second)
	t.Cleanup(cancel)
	return ctx
}

func TestAStopFollowsAStartThatWasGivenUpOn(t *testing.T) {
	withStub(t, nmclient.Config{}, func(t *testing.T, s *stub) {
		s.before = slowly(10 * time.Second)
		c := s.grant("a")
		_, err := s.Start(shortly(t), c, work)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.ErrorIs(t, err, nmclient.ErrUncertain)
		require.NoError(t, s.Stop(t.Context(), c))
		require.Equal(t, 1, s.ran(c))
		require.Empty(t, s.Results())
	})
}

func TestAnUnsentCallIsWithdrawnWithItsContext(t *testing.T) {
	withStub(t, nmclient.Config{}, func(t *testing.T, s *stub) {
		s.down["a"] = true
		ctx := shortly(t)
		for range 2 { // the second time, the context has already ended
			_, err := s.Start(ctx, s.grant("a"), work)
			require.ErrorIs(t, err, context.DeadlineExceeded)
			require.NotErrorIs(t, err, nmclient.ErrUncertain)
		}
		s.change(func() { clear(s.down) })
		time.Sleep(time.Minute)
		require.Empty(t, s.seen(wire.NodeStart))
		require.Zero(t, s.Stats().Pending)
	})
}

func TestOnlyHarmlessCallsAreRepeated(t *testing.T) {
	withStub(t, nmclient.Config{}, func(t *testing.T, s *stub) {
		c := s.grant("a")
		require.NoError(t, s.start(t, c))

		s.after = failOnce(wire.NodeRestart, rpc.ErrDisconnect)
		require.ErrorIs(t, s.Restart(t.Context(), c), nmclient.ErrUncertain)
		require.Len(t, s.seen(wire.NodeRestart), 1)

		s.after = failOnce(wire.NodeStop, rpc.ErrDisconnect)
		require.NoError(t, s.Stop(t.Context(), c))
		require.Len(t, s.seen(wire.NodeStop), 2)
	})
}

func TestCallsWaitForAContainerThatIsBeingLaunched(t *testing.T) {
	busy := func(state, kind string) error {
		return yarnException("Cannot perform COMMIT on [c]. Current state is [%s, isReInitializing=false]. Container Execution Type is [%s].", state, kind)
	}
	withStub(t, nmclient.Config{RetryFor: time.Minute}, func(t *testing.T, s *stub) {
		c := s.grant("a")
		require.NoError(t, s.start(t, c))
		s.before = failOnce(wire.NodeCommit, busy("LOCALIZING", "GUARANTEED"))
		require.NoError(t, s.Commit(t.Context(), c))

		for _, never := range []error{busy("KILLING", "GUARANTEED"), busy("RUNNING", "OPPORTUNISTIC")} {
			s.before = failOnce(wire.NodeCommit, never)
			require.ErrorContains(t, s.Commit(t.Context(), c), "Cannot perform")
		}

		s.before = func(context.Context, request) error { return busy("SCHEDULED", "GUARANTEED") }
		began := time.Now()
		require.ErrorContains(t, s.Commit(t.Context(), c), "SCHEDULED")
		require.InDelta(t, 60, time.Since(began).Seconds(), 1)
	})
}

func TestASlowReaderLosesNothingAndBlocksNothing(t *testing.T) {
	withStub(t, nmclient.Config{}, func(t *testing.T, s *stub) {
		const n = 2000
		for range n {
			s.StartAsync(s.grant("a"), work)
		}
		require.NoError(t, s.start(t, s.grant("a")))
		synctest.Wait()
		require.Equal(t, n, s.Stats().QueuedResults)
		for i := range int64(n) {
			if i == n/2 {
				require.NoError(t, s.Close())
			}
			res := <-s.Results()
			require.NoError(t, res.Err)
			require.Equal(t, i+1, res.Container.ID.Number)
		}
		_, open := <-s.Results()
		require.False(t, open)
	})
}

func TestCloseEndsCallsAndStopsNothing(t *testing.T) {
	withStub(t, nmclient.Config{}, func(t *testing.T, s *stub) {
		running, sent, unsent := s.grant("a"), s.grant("a"), s.grant("b")
		require.NoError(t, s.start(t, running))
		s.after, s.down["b"] = slowly(time.Hour), true
		s.StartAsync(sent, work)
		waited := make(chan error)
		go func() { waited <- s.start(t, unsent) }()
		synctest.Wait()
		require.NoError(t, s.Close())

		err := (<-s.Results()).Err
		require.ErrorIs(t, err, nmclient.ErrClosed)
		require.ErrorIs(t, err, nmclient.ErrUncertain)
		err = <-waited
		require.ErrorIs(t, err, nmclient.ErrClosed)
		require.NotErrorIs(t, err, nmclient.ErrUncertain)
		require.ErrorIs(t, s.Stop(t.Context(), running), nmclient.ErrClosed)
		require.Empty(t, s.seen(wire.NodeStop))
		require.Zero(t, s.open)
	})
}

func TestStopAllGathersItsFailures(t *testing.T) {
	withStub(t, nmclient.Config{RetryFor: time.Second}, func(t *testing.T, s *stub) {
		running, gone := s.grant("a"), s.grant("a")
		require.NoError(t, s.start(t, running))
		require.NoError(t, s.StopAll(t.Context(), []records.Container{running, gone}))

		s.down["b"], s.down["c"] = true, true
		var all *multierror.Error
		require.ErrorAs(t, s.StopAll(t.Context(), []records.Container{s.grant("b"), running, s.grant("c")}), &all)
		require.Len(t, all.Errors, 2)
		require.ErrorIs(t, all, records.ErrUnreachable)
	})
}

func TestASignalWaitsForItsContainersProcess(t *testing.T) {
	withStub(t, nmclient.Config{}, func(t *testing.T, s *stub) {
		c := s.grant("a")
		require.ErrorIs(t, s.Signal(t.Context(), c, records.SignalKill), nmclient.ErrUnknownContainer)
		s.subState, s.after = records.SubStateScheduled, failOnce(wire.NodeStatus, rpc.ErrDisconnect)
		require.NoError(t, s.start(t, c))
		err := s.Signal(shortly(t), c, records.SignalKill)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.NotErrorIs(t, err, nmclient.ErrUncertain)

		s.SignalAsync(c, records.SignalKill)
		time.Sleep(time.Minute)
		require.Empty(t, s.seen(wire.NodeSignal))
		s.change(func() { s.subState = records.SubStateRunning })
		require.NoError(t, (<-s.Results()).Err)
		require.Len(t, s.seen(wire.NodeSignal), 1)
	})
}

func TestCallsThatAwaitALaunchGiveWayToAStop(t *testing.T) {
	withStub(t, nmclient.Config{}, func(t *testing.T, s *stub) {
		s.subState = records.SubStateScheduled
		s.before = func(_ context.Context, q request) error {
			if q.method == wire.NodeRestart {
				return yarnException("Current state is [LOCALIZING, isReInitializing=false]. Container Execution Type is [GUARANTEED].")
			}
			return nil
		}
		c := s.grant("a")
		require.NoError(t, s.start(t, c))
		s.SignalAsync(c, records.SignalTerminate)
		s.RestartAsync(c)
		time.Sleep(10 * time.Second)
		require.NoError(t, s.Stop(shortly(t), c))
		for range 2 {
			require.ErrorContains(t, (<-s.Results()).Err, "gave way to a stop")
		}
	})
}

package nmclient_test

import (
	"bytes"
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/launch"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
)

func (s *stub) start(t *testing.T, c records.Container) error {
	_, err := s.Start(t.Context(), c, work)
	return err
}

func TestAStartWhoseRequestOrReplyIsLostRunsOnce(t *testing.T) {
	for _, loss := range []error{rpc.ErrDisconnect, rpc.ErrDrop} {
		for _, reply := range []bool{false, true} {
			withStub(t, nmclient.Config{}, func(t *testing.T, s *stub) {
				if s.before = failOnce(wire.NodeStart, loss); reply {
					s.before, s.after = nil, s.before
				}
				c := s.grant("a")
				require.NoError(t, s.start(t, c))
				require.Equal(t, 1, s.ran(c))
				require.Len(t, s.seen(wire.NodeStart), 2)
			})
		}
	}
}

func TestAStartIsNotRepeatedOnANodeThatCameBackEmpty(t *testing.T) {
	for _, recovers := range []bool{false, true} {
		withStub(t, nmclient.Config{}, func(t *testing.T, s *stub) {
			c := s.grant("a")
			s.after = func(_ context.Context, q request) error {
				if q.method != wire.NodeStart {
					return nil
				}
				s.change(func() { s.down["a"], s.known[c.ID] = true, recovers })
				time.AfterFunc(5*time.Second, func() { s.change(func() { clear(s.down) }) })
				return rpc.ErrDisconnect
			}
			if err := s.start(t, c); recovers {
				require.NoError(t, err)
			} else {
				require.ErrorIs(t, err, nmclient.ErrUnusable)
				require.ErrorIs(t, err, nmclient.ErrUncertain)
			}
			require.Equal(t, 1, s.ran(c))
		})
	}
}

func TestAnExpiredTokenIsNeverSent(t *testing.T) {
	withStub(t, nmclient.Config{RetryFor: time.Hour}, func(t *testing.T, s *stub) {
		late, waiting := s.grant("a"), s.grant("b")
		s.down["b"] = true
		for _, c := range []records.Container{waiting, late} {
			err := s.start(t, c)
			require.ErrorIs(t, err, nmclient.ErrTokenExpired)
			require.ErrorIs(t, err, nmclient.ErrUnusable)
			require.NotErrorIs(t, err, nmclient.ErrUncertain)
		}
		require.Empty(t, s.seen(wire.NodeStart))
	})
}

func TestATokenThatExpiresDuringALostStart(t *testing.T) {
	for _, arrived := range []bool{false, true} {
		withStub(t, nmclient.Config{}, func(t *testing.T, s *stub) {
			if s.before = failOnce(wire.NodeStart, rpc.ErrDrop); arrived {
				s.before, s.after = nil, s.before
			}
			c := s.grant("a")
			time.Sleep(10*time.Minute - time.Second)
			if err := s.start(t, c); arrived {
				require.NoError(t, err)
			} else {
				require.ErrorIs(t, err, nmclient.ErrTokenExpired)
				require.NotErrorIs(t, err, nmclient.ErrUncertain)
			}
			require.Len(t, s.seen(wire.NodeStart), 1)
		})
	}
}

func TestABadTokenInABatchFailsAlone(t *testing.T) {
	withStub(t, nmclient.Config{}, func(t *testing.T, s *stub) {
		s.before = slowly(time.Millisecond)
		bad := map[records.ContainerID]bool{}
		for i := range 200 {
			c := s.grant("a")
			if i == 77 || i == 199 {
				c.Token.Password, bad[c.ID] = records.NewSecret("stale"), true
			}
			s.StartAsync(c, work)
		}
		for range 200 {
			if res := <-s.Results(); bad[res.Container.ID] {
				require.ErrorIs(t, res.Err, records.ErrInvalidToken)
				require.ErrorIs(t, res.Err, nmclient.ErrUnusable)
				require.NotErrorIs(t, res.Err, nmclient.ErrUncertain)
				require.Zero(t, s.ran(res.Container))
			} else {
				require.NoError(t, res.Err)
				require.Equal(t, 1, s.ran(res.Container))
			}
		}
		require.Less(t, len(s.seen(wire.NodeStart)), 40)
	})
}

func TestErrorsSayWhetherAnotherContainerWouldHelp(t *testing.T) {
	withStub(t, nmclient.Config{}, func(t *testing.T, s *stub) {
		c := s.grant("a")
		_, err := s.Start(t.Context(), c, records.Launch{Args: []string{"a\x00"}})
		require.ErrorIs(t, err, records.ErrInvalidLaunch)
		require.NotErrorIs(t, err, nmclient.ErrUnusable)
		require.ErrorContains(t, err, "nmclient: start "+c.ID.String()+" on a:1: ")

		require.NoError(t, s.start(t, c))
		err = s.start(t, c)
		require.ErrorIs(t, err, nmclient.ErrAlreadyStarted)
		require.NotErrorIs(t, err, nmclient.ErrUnusable)

		s.down["b"] = true
		began := time.Now()
		err = s.start(t, s.grant("b"))
		require.ErrorIs(t, err, nmclient.ErrUnusable)
		require.ErrorIs(t, err, records.ErrUnreachable)
		require.NotErrorIs(t, err, nmclient.ErrUncertain)
		require.InDelta(t, 180, time.Since(began).Seconds(), 5)

		require.ErrorContains(t, s.start(t, newContainer(nodeID("c"), 99)), "no token for this node")
		require.ErrorContains(t, s.start(t, records.Container{ID: c.ID, Node: c.Node}), "has no Token")
		require.ErrorContains(t, s.Stop(t.Context(), records.Container{}), "needs an ID")
		require.ErrorContains(t, s.Signal(t.Context(), c, 9), "no signal 9")
		require.ErrorIs(t, s.Upgrade(t.Context(), c, records.Launch{Shell: "x", Tokens: []records.Token{c.Token}}), records.ErrInvalidLaunch)
	})
}

func TestABadConfigFailsEveryCall(t *testing.T) {
	nm := nmclient.New(nmclient.Config{})
	defer nm.Close()
	nm.StopAsync(newContainer(nodeID("a"), 1))
	require.ErrorContains(t, (<-nm.Results()).Err, "no NMTokens")
}

func TestLaterChangesToALaunchHaveNoEffect(t *testing.T) {
	withStub(t, nmclient.Config{}, func(t *testing.T, s *stub) {
		s.down["a"] = true
		c := s.grant("a")
		l := records.Launch{Args: []string{"old"}, Env: map[string]string{"A": "old"}}
		s.StartAsync(c, l)
		synctest.Wait()
		l.Args[0], l.Env["A"] = "new", "new"
		clear(c.Token.Identifier)
		s.change(func() { clear(s.down) })
		require.NoError(t, (<-s.Results()).Err)
		got, err := launch.Decode(s.seen(wire.NodeStart)[0].entries[0].Context)
		require.NoError(t, err)
		require.Equal(t, records.Launch{Args: []string{"old"}, Env: map[string]string{"A": "old"}}, got)
	})
}

func TestANewNMTokenGetsANewConnection(t *testing.T) {
	withStub(t, nmclient.Config{}, func(t *testing.T, s *stub) {
		require.NoError(t, s.start(t, s.grant("a")))
		require.NoError(t, s.start(t, s.grant("a")))
		s.tokens.Set(nodeID("a"), nmToken("rolled"))
		require.NoError(t, s.start(t, s.grant("a")))
		require.Equal(t, "rolled", s.seen(wire.NodeStart)[2].token)
		require.EqualValues(t, 2, s.Stats().Dials)
	})
}

func TestAnUnusedNMTokenThatLapsedGivesWayToTheProvenOne(t *testing.T) {
	withStub(t, nmclient.Config{}, func(t *testing.T, s *stub) {
		c := s.grant("a")
		require.NoError(t, s.start(t, c))
		s.tokens.Set(c.Node, nmToken("lapsed"))
		s.change(func() { s.badKeys["lapsed"] = true })
		require.NoError(t, s.Stop(t.Context(), c))

		s.change(func() { s.badKeys["a"] = true })
		time.Sleep(time.Minute)
		require.ErrorIs(t, s.Stop(t.Context(), c), records.ErrInvalidToken)
	})
}

func TestANodeThatIsNotReadyIsAskedAgain(t *testing.T) {
	withStub(t, nmclient.Config{}, func(t *testing.T, s *stub) {
		s.before = failOnce(wire.NodeStart, &records.RemoteError{Class: "org.apache.hadoop.yarn.exceptions.NMNotYetReadyException"})
		require.NoError(t, s.start(t, s.grant("a")))
	})
}

func TestEachContainerOfABatchGetsItsOwnOutcome(t *testing.T) {
	withStub(t, nmclient.Config{}, func(t *testing.T, s *stub) {
		s.before = slowly(time.Millisecond)
		containers := []records.Container{s.grant("a"), s.grant("a"), s.grant("a"), s.grant("a")}
		require.NoError(t, s.start(t, containers[2]))
		containers[1].Token = s.grant("a").Token
		s.StatusAsync(s.grant("a")) // which the rest queue behind
		synctest.Wait()
		for _, c := range containers {
			s.StartAsync(c, work)
		}
		require.ErrorIs(t, (<-s.Results()).Err, nmclient.ErrUnknownContainer)
		require.NoError(t, (<-s.Results()).Err)
		require.ErrorContains(t, (<-s.Results()).Err, "does not mention the container: is its Token another's? (the call may have taken effect)")
		require.ErrorIs(t, (<-s.Results()).Err, nmclient.ErrAlreadyStarted)
		require.NoError(t, (<-s.Results()).Err)
		require.Len(t, s.seen(wire.NodeStart), 2)
	})
}

func TestALaunchTooLargeForTheClusterIsInvalid(t *testing.T) {
	settings := conf.New(map[string]string{"ipc.maximum.data.length": "100000"})
	withStub(t, nmclient.Config{Conf: settings}, func(t *testing.T, s *stub) {
		s.before = slowly(time.Millisecond)
		large := s.grant("a")
		for range 5 {
			s.StartAsync(s.grant("a"), records.Launch{Shell: strings.Repeat("x", 60_000)})
		}
		_, err := s.Start(t.Context(), large, records.Launch{Shell: strings.Repeat("x", 120_000)})
		require.ErrorIs(t, err, records.ErrInvalidLaunch)
		require.NotErrorIs(t, err, nmclient.ErrUnusable)
		for range 5 {
			require.NoError(t, (<-s.Results()).Err)
		}
	})
}

func TestLogURLFollowsTheClustersPolicy(t *testing.T) {
	settings := conf.New(map[string]string{"yarn.http.policy": "HTTPS_ONLY"})
	withStub(t, nmclient.Config{Conf: settings}, func(t *testing.T, s *stub) {
		c := s.grant("a")
		require.Empty(t, s.LogURL(c))
		c.NodeHTTPAddress = "a:8044"
		require.Contains(t, s.LogURL(c), "https://a:8044/node/containerlogs/"+c.ID.String())
	})
}

func TestARetryWindowIsRefusedWhereTheNodeWouldIgnoreIt(t *testing.T) {
	withStub(t, nmclient.Config{}, func(t *testing.T, s *stub) {
		l := records.Launch{Shell: "x", Retry: records.Retry{Max: 1, Window: time.Minute}}
		_, err := s.Start(t.Context(), s.grant("a"), l)
		require.NoError(t, err)
		old := s.grant("a")
		old.Token.Identifier = bytes.TrimSuffix(old.Token.Identifier, wire.AppendInt(nil, 15, 0))
		_, err = s.Start(t.Context(), old, l)
		require.ErrorIs(t, err, records.ErrUnsupported)
		require.ErrorIs(t, err, records.ErrInvalidLaunch)
		require.NoError(t, s.start(t, old))
	})
}

func TestAnUpdateWhoseTokenIsRefusedSaysSo(t *testing.T) {
	withStub(t, nmclient.Config{}, func(t *testing.T, s *stub) {
		c := s.grant("a")
		require.NoError(t, s.start(t, c))
		c.Token.Password = records.NewSecret("stale")
		require.ErrorIs(t, s.Update(t.Context(), c), records.ErrInvalidContainer)
	})
}

func TestTheClustersRetryIntervalIsHonoured(t *testing.T) {
	settings := conf.New(map[string]string{"yarn.client.nodemanager-connect.retry-interval-ms": "200"})
	withStub(t, nmclient.Config{Conf: settings}, func(t *testing.T, s *stub) {
		s.down["a"] = true
		s.StartAsync(s.grant("a"), work)
		time.Sleep(time.Minute)
		require.InDelta(t, 350, s.Stats().Dials, 50)
	})
}

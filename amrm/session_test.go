package amrm_test

import (
	"context"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

func bubble(t *testing.T, name string, test func(t *testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

func TestBadConfigIsRefused(t *testing.T) {
	rule := records.AntiAffinity(records.NodeScope, "a")
	for text, spoil := range map[string]func(*amrm.Config){
		"no AMRM token":  func(cfg *amrm.Config) { cfg.Credentials = nil },
		"Config.Attempt": func(cfg *amrm.Config) { cfg.Attempt = records.AttemptID{} },
		"not a port":     func(cfg *amrm.Config) { cfg.RPCPort = 1 << 16 },
		"is negative":    func(cfg *amrm.Config) { cfg.HeartbeatInterval = -1 },
		"is repeated": func(cfg *amrm.Config) {
			cfg.Constraints = []records.TagConstraint{{Tag: "a", Constraint: rule}, {Tag: "a", Constraint: rule}}
		},
		"no parts": func(cfg *amrm.Config) {
			cfg.Constraints = []records.TagConstraint{{Tag: "a", Constraint: records.And()}}
		},
		"must be positive": func(cfg *amrm.Config) {
			cfg.Conf = cfg.Conf.With(map[string]string{"yarn.am.liveness-monitor.expiry-interval-ms": "0"})
		},
		"expiry-interval-ms": func(cfg *amrm.Config) {
			cfg.Conf = cfg.Conf.With(map[string]string{"yarn.am.liveness-monitor.expiry-interval-ms": "soon"})
		},
	} {
		cfg := new(stubRM).config(t)
		spoil(&cfg)
		_, err := amrm.Register(t.Context(), cfg)
		require.ErrorContains(t, err, text)
	}
}

func TestEndlessFailureBacksOffAndEndsWithATypedError(t *testing.T) {
	for class, want := range map[string]error{
		"ApplicationMasterNotRegisteredException": records.ErrNotRegistered,
		"InvalidResourceRequestException":         records.ErrInvalidRequest,
	} {
		bubble(t, class, func(t *testing.T) {
			stub := &stubRM{allocate: func(*wire.AllocateRequest, *wire.AllocateReply) error { return thrown(class, "no") }}
			rm := register(t, stub.config(t))
			<-rm.Done()
			require.ErrorIs(t, rm.Err(), want)
			beats := stub.takeBeats()
			require.Len(t, beats, 10)
			require.Greater(t, beats[9].Sub(beats[8]), 3*time.Second)
		})
	}
}

func TestFinalErrorsAreNotRetried(t *testing.T) {
	for name, test := range map[string]struct{ thrown, want error }{
		"forgotten":    {thrown("ApplicationAttemptNotFoundException", "gone"), amrm.ErrAttemptLost},
		"out of order": {thrown("InvalidApplicationMasterRequestException", "expect responseId to be 9"), records.ErrInvalidAMRequest},
		"denied":       {thrown("AccessControlException", "no"), records.ErrAccessDenied},
	} {
		bubble(t, name, func(t *testing.T) {
			stub := &stubRM{allocate: func(*wire.AllocateRequest, *wire.AllocateReply) error { return test.thrown }}
			rm := register(t, stub.config(t))
			a := ask(t, rm, amrm.Request{})
			_, open := <-rm.Events()
			require.False(t, open)
			require.Len(t, stub.takeBeats(), 1)
			_, askErr := rm.Ask(amrm.Request{})
			for _, err := range []error{rm.Err(), askErr, a.Add(1), rm.Sync(t.Context()), rm.Finish(t.Context(), records.Failed, "")} {
				require.ErrorIs(t, err, test.want)
			}
		})
	}
}

func TestAMalformedReplyEndsTheClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		garbage := func(context.Context, *rpc.Incoming) ([]byte, error) { return []byte{0x1a, 0x7f}, nil }
		rm := register(t, (&stubRM{methods: map[string]rpc.Handler{wire.MethodAllocate: garbage}}).config(t))
		require.ErrorContains(t, rm.Sync(t.Context()), "malformed")
	})
}

func TestASilentRMIsGivenUpAfterTheAMWouldHaveExpired(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stub := &stubRM{allocate: func(*wire.AllocateRequest, *wire.AllocateReply) error { return rpc.ErrDisconnect }}
		cfg := stub.config(t)
		cfg.Conf = cfg.Conf.With(map[string]string{
			"yarn.resourcemanager.connect.max-wait.ms": "5000", "yarn.am.liveness-monitor.expiry-interval-ms": "60000",
		})
		rm, began := register(t, cfg), time.Now()
		<-rm.Done()
		require.ErrorIs(t, rm.Err(), records.ErrUnreachable)
		require.WithinRange(t, time.Now(), began.Add(time.Minute), began.Add(90*time.Second))
	})
}

func TestAnIOExceptionHasTheSameHeartbeatSentAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests []wire.AllocateRequest
		rm := register(t, (&stubRM{allocate: func(request *wire.AllocateRequest, _ *wire.AllocateReply) error {
			if len(requests) == 4 {
				return nil // the test may be reading them
			}
			if requests = append(requests, *request); len(requests) < 4 {
				return &records.RemoteError{Class: "java.io.IOException"}
			}
			return nil
		}}).config(t))
		ask(t, rm, amrm.Request{})
		require.NoError(t, rm.Sync(t.Context()))
		require.Len(t, requests[0].Rows, 1)
		require.Equal(t, requests[0], requests[3])
		quiet(t, rm)
	})
}

func TestAnInterruptedFinishIsAnErrorAndCanBeResumed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var stored atomic.Bool
		var last atomic.Pointer[wire.FinishRequest]
		rm := register(t, (&stubRM{methods: map[string]rpc.Handler{wire.MethodFinishMaster: func(_ context.Context, call *rpc.Incoming) ([]byte, error) {
			request, err := wire.Decode(call.Body, wire.Reader.FinishRequest)
			last.Store(&request)
			return wire.AppendFinishReply(nil, wire.FinishReply{Unregistered: stored.Load()}), err
		}}}).config(t))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		require.ErrorContains(t, rm.Finish(ctx, 9, ""), "not a final status")
		require.ErrorIs(t, rm.Finish(ctx, records.Failed, strings.Repeat("日本", 8<<20/6)), context.DeadlineExceeded)
		_, err := rm.Ask(amrm.Request{})
		require.ErrorIs(t, err, amrm.ErrFinished)

		stored.Store(true)
		require.NoError(t, rm.Finish(t.Context(), records.Succeeded, "second"))
		require.ErrorIs(t, rm.Err(), amrm.ErrFinished)
		sent := last.Load()
		require.Equal(t, records.Failed, sent.Status)
		require.True(t, utf8.ValidString(sent.Diagnostics))
		require.InDelta(t, 64<<10-2, len(sent.Diagnostics), 2)
		require.Regexp(t, `^[日本]+\n\[cut from 8388606 bytes]$`, sent.Diagnostics)
	})
}

func TestCloseEndsEveryWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		grant, granted := grantAll(), false
		cfg := (&stubRM{allocate: func(request *wire.AllocateRequest, reply *wire.AllocateReply) error {
			if granted {
				return rpc.ErrDrop
			}
			granted = true
			return grant(request, reply)
		}}).config(t)
		cfg.Racks = func(ctx context.Context, _ []string) ([]string, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		rm := register(t, cfg)
		ask(t, rm, amrm.Request{Count: 1000}) // more than the channel holds
		ask(t, rm, amrm.Request{Hosts: []string{"h"}})
		time.Sleep(2 * time.Second)
		waits := make(chan error)
		go func() { waits <- rm.Sync(t.Context()) }()
		go func() { waits <- rm.Finish(t.Context(), records.Succeeded, "") }()
		synctest.Wait()
		require.NoError(t, rm.Close())
		require.ErrorIs(t, <-waits, amrm.ErrClosed)
		require.ErrorIs(t, <-waits, amrm.ErrClosed)
		for range rm.Events() { // it must end
		}
	})
}

func TestASlowReaderLosesNothingAndDelaysNoHeartbeat(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stub := &stubRM{allocate: grantAll()}
		rm := register(t, stub.config(t))
		ask(t, rm, amrm.Request{Count: 5000})
		time.Sleep(time.Minute)
		require.GreaterOrEqual(t, len(stub.takeBeats()), 60)
		require.Equal(t, 5000, rm.Stats().QueuedEvents)
		require.NoError(t, rm.Finish(t.Context(), records.Succeeded, ""))
		for i := range int64(5000) {
			require.Equal(t, i+1, next[amrm.Allocated](t, rm).Container.ID.Number)
		}
		_, open := <-rm.Events()
		require.False(t, open)
	})
}

func TestRepeatedNoticesAreDeliveredOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		one, two := records.ContainerID{Number: 1}, records.ContainerID{Number: 2}
		rm := register(t, (&stubRM{allocate: func(request *wire.AllocateRequest, reply *wire.AllocateReply) error {
			switch id := request.ResponseID; {
			case id == 0:
			case id < 5:
				reply.Preemption.Strict, reply.Collector.Address = []records.ContainerID{one, two}, "first:1"
				one, two = two, one
			default:
				reply.Priority, reply.Collector.Address = 3, "second:1"
			}
			return nil
		}}).config(t))
		require.Len(t, next[amrm.Preemption](t, rm).Strict, 2)
		require.Equal(t, "first:1", next[amrm.CollectorChanged](t, rm).Collector.Address)
		require.EqualValues(t, 3, next[amrm.PriorityChanged](t, rm).Priority)
		require.Equal(t, "second:1", next[amrm.CollectorChanged](t, rm).Collector.Address)
		quiet(t, rm)
		require.Equal(t, "second:1", rm.Cluster().Collector.Address)
	})
}

func TestProgressIsClamped(t *testing.T) {
	rm := register(t, new(stubRM).config(t))
	for _, pair := range [][2]float64{{0.5, 0.5}, {math.NaN(), 0}, {math.Inf(1), 1}, {-1, 0}} {
		rm.SetProgress(pair[0])
		require.InDelta(t, pair[1], rm.Snapshot().Progress, 0)
	}
}

func TestPace(t *testing.T) {
	bubble(t, "an idle AM beats once a second", func(t *testing.T) {
		stub := &stubRM{}
		register(t, stub.config(t))
		time.Sleep(time.Minute)
		require.Len(t, stub.takeBeats(), 60)
	})
	bubble(t, "new work goes at once, and polling backs off", func(t *testing.T) {
		stub := &stubRM{}
		rm := register(t, stub.config(t))
		time.Sleep(10 * time.Second)
		stub.takeBeats()
		asked := time.Now()
		ask(t, rm, amrm.Request{})
		time.Sleep(10 * time.Second)
		beats := stub.takeBeats()
		require.Equal(t, asked, beats[0])
		require.Equal(t, 25*time.Millisecond, beats[1].Sub(beats[0]))
		require.Equal(t, time.Second, beats[len(beats)-1].Sub(beats[len(beats)-2]))
	})
	bubble(t, "a flood keeps to the floor and the sustained rate", func(t *testing.T) {
		stub := &stubRM{}
		rm := register(t, stub.config(t))
		for range 60_000 {
			ask(t, rm, amrm.Request{})
			rm.SetTrackingURL("u")
			time.Sleep(time.Millisecond)
		}
		beats := stub.takeBeats()
		for i := range beats[1:] {
			require.GreaterOrEqual(t, beats[i+1].Sub(beats[i]), 5*time.Millisecond)
		}
		require.Less(t, len(beats), 60*20)
		require.LessOrEqual(t, rm.Stats().AskRows, uint64(60*4+3))
	})
	bubble(t, "the interval can be changed", func(t *testing.T) {
		stub := &stubRM{}
		rm := register(t, stub.config(t))
		for _, step := range [][2]time.Duration{{time.Hour, 5 * time.Minute}, {100 * time.Millisecond, 100 * time.Millisecond}, {1, 5 * time.Millisecond}, {0, time.Second}} {
			rm.SetHeartbeatInterval(step[0])
			time.Sleep(3 * step[1])
			beats := stub.takeBeats()
			require.Equal(t, step[1], beats[len(beats)-1].Sub(beats[len(beats)-2]))
		}
	})
	bubble(t, "the interval stays under the AM's expiry", func(t *testing.T) {
		cfg := new(stubRM).config(t)
		cfg.HeartbeatInterval = time.Hour
		require.Equal(t, 5*time.Minute, register(t, cfg).Config().HeartbeatInterval)
	})
}

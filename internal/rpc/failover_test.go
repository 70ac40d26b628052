package rpc

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/records"
)

func pair(maxWait time.Duration) Config {
	return Config{Addresses: []string{"rm1", "rm2"}, Retry: Retry{MaxWait: maxWait}}
}

func TestANewActiveServerIsFoundWithinSeconds(t *testing.T) {
	standby := func(context.Context, *Incoming) ([]byte, error) { return nil, throw("StandbyException") }
	for name, old := range map[string]func(w *world){
		"refuses":             func(*world) {},
		"throws standby":      func(w *world) { w.serve("rm1", standby) },
		"closes at once":      func(w *world) { w.script("rm1", func(*serverConn) {}) },
		"closes at each call": func(w *world) { w.script("rm1", afterCall(func(*serverConn) {})) },
		"stalls in handshake": func(w *world) { w.script("rm1", silent) },
		"stalls in the call":  func(w *world) { w.script("rm1", afterCall(silent)) },
		"standby in handshake": func(w *world) {
			w.serve("rm1", echo, func(cfg *ServerConfig) {
				cfg.Password = func([]byte) ([]byte, error) { return nil, throw("StandbyException") }
			})
		},
	} {
		for _, outage := range []time.Duration{0, 47 * time.Second, 10 * time.Minute} {
			t.Run(name+"/"+outage.String(), func(t *testing.T) {
				inWorld(t, func(w *world) {
					old(w)
					c, start := w.client(pair(15*time.Minute)), time.Now()
					var wg sync.WaitGroup
					wg.Go(func() {
						_, err := c.Call(w.Context(), "m", nil)
						assert.NoError(w, err)
					})
					time.Sleep(outage)
					w.serve("rm2", echo)
					wg.Wait()
					require.LessOrEqual(w, time.Since(start), outage+5*time.Second)
					require.LessOrEqual(w, int(w.dials.Load()), 20+int(outage.Seconds()*1.5))
					require.Equal(w, "rm2", c.Address())
				})
			})
		}
	}
}

func TestManyCallersDialNoMoreThanOne(t *testing.T) {
	for name, rm1 := range map[string]func(w *world){
		"refuses":             func(*world) {},
		"closes at each call": func(w *world) { w.script("rm1", afterCall(func(*serverConn) {})) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				rm1(w)
				c := w.client(pair(-1))
				ctx, cancel := context.WithTimeout(w.Context(), 100*time.Second)
				defer cancel()
				var wg sync.WaitGroup
				for range 50 {
					wg.Go(func() {
						_, err := c.Call(ctx, "m", nil)
						assert.ErrorIs(w, err, context.DeadlineExceeded)
					})
				}
				time.Sleep(10 * time.Second)
				w.dials.Store(0)
				wg.Wait()
				require.Less(w, int(w.dials.Load()), 150)
			})
		})
	}
}

func TestUnreachableNamesEveryAddressAndRetriesAreSeen(t *testing.T) {
	inWorld(t, func(w *world) {
		var seen []Attempt
		cfg, start := pair(time.Minute), time.Now()
		cfg.OnRetry = func(a Attempt) { seen = append(seen, a) }
		err := w.once(w.client(cfg))
		require.Equal(w, time.Minute, time.Since(start))
		require.ErrorIs(w, err, records.ErrUnreachable)
		require.ErrorIs(w, err, syscall.ECONNREFUSED)
		require.EqualError(w, err, "m at rm1, rm2: unreachable after 1m0s: dial memory rm1: connection refused; dial memory rm2: connection refused")
		require.False(w, MayHaveRun(err))
		var paused time.Duration
		for i, a := range seen {
			require.Equal(w, i+1, a.Number)
			require.ErrorContains(w, a.Err, "rm2: connection refused")
			require.LessOrEqual(w, a.Delay, 2*time.Second)
			paused += a.Delay
		}
		require.Equal(w, time.Minute, paused)
	})
}

func TestADeadlineDuringRetriesGivesTheirCause(t *testing.T) {
	inWorld(t, func(w *world) {
		ctx, cancel := context.WithTimeout(w.Context(), time.Hour)
		defer cancel()
		_, err := w.client(pair(-1)).Call(ctx, "m", nil)
		require.ErrorIs(w, err, context.DeadlineExceeded)
		require.ErrorContains(w, err, "rm1: connection refused")
	})
}

func TestWithoutWaitingEveryAddressIsStillTried(t *testing.T) {
	inWorld(t, func(w *world) {
		c := w.client(pair(0))
		require.ErrorIs(w, w.once(c), ErrUnreachable)
		require.EqualValues(w, 2, w.dials.Load())
		w.serve("rm1", func(context.Context, *Incoming) ([]byte, error) { return nil, throw("StandbyException") })
		w.serve("rm2", echo)
		require.NoError(w, w.once(c))
	})
}

func TestNotReadyIsRetriedInPlace(t *testing.T) {
	inWorld(t, func(w *world) {
		var runs atomic.Int32
		w.serve("rm1", func(context.Context, *Incoming) ([]byte, error) {
			if runs.Add(1) < 4 {
				return nil, throw("RetriableException")
			}
			return nil, nil
		})
		start := time.Now()
		reply, err := w.client(pair(time.Minute)).Do(w.Context(), Request{Method: "m", NotIdempotent: true})
		require.NoError(w, err)
		require.False(w, reply.Resent)
		require.Greater(w, time.Since(start), 500*time.Millisecond)
		require.EqualValues(w, 1, w.dials.Load())
	})
}

func TestASlowCallFinishes(t *testing.T) {
	for _, servers := range [][]string{{"rm1"}, {"rm1", "rm2"}} {
		inWorld(t, func(w *world) {
			for _, address := range servers {
				w.serve(address, func(context.Context, *Incoming) ([]byte, error) {
					time.Sleep(30 * time.Second)
					return nil, nil
				})
			}
			reply, err := w.client(pair(time.Hour)).Do(w.Context(), Request{Method: "m"})
			require.NoError(w, err)
			require.Equal(w, len(servers) > 1, reply.Resent)
		})
	}
}

func TestShortDeadlinesAreNotAllSpentOnASilentServer(t *testing.T) {
	inWorld(t, func(w *world) {
		w.script("rm1", silent)
		w.serve("rm2", echo)
		c := w.client(pair(-1))
		call := func() error {
			ctx, cancel := context.WithTimeout(w.Context(), 100*time.Millisecond)
			defer cancel()
			_, err := c.Call(ctx, "m", nil)
			return err
		}
		require.ErrorIs(w, call(), context.DeadlineExceeded)
		require.NoError(w, call())
	})
}

func TestShortDeadlinesDoNotKeepAStalledConnection(t *testing.T) {
	inWorld(t, func(w *world) {
		w.script("rm1", afterCall(silent))
		w.serve("rm2", echo)
		c, start := w.client(pair(-1)), time.Now()
		for err := errors.ErrUnsupported; err != nil; {
			require.Less(w, time.Since(start), 10*time.Second)
			ctx, cancel := context.WithTimeout(w.Context(), 2*time.Second)
			_, err = c.Call(ctx, "m", nil)
			cancel()
		}
	})
}

func TestACallerThatGivesUpDialingFailsNoOther(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve("a", echo)
		c := w.client(Config{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			time.Sleep(2 * time.Second)
			return w.dial(ctx, network, address)
		}})
		ctx, cancel := context.WithTimeout(w.Context(), time.Second)
		defer cancel()
		var wg sync.WaitGroup
		wg.Go(func() {
			_, err := c.Call(ctx, "m", nil)
			assert.ErrorIs(w, err, context.DeadlineExceeded)
		})
		time.Sleep(time.Millisecond)
		w.requireEcho(c)
		wg.Wait()
	})
}

func TestAnAddressThatCanNeverWorkIsNotRetried(t *testing.T) {
	for want, addresses := range map[string][]string{"missing port": {"127.0.0.1"}, "no address": nil} {
		c := NewClient(Config{Addresses: addresses, Retry: Retry{MaxWait: -1}})
		_, err := c.Call(t.Context(), "m", nil)
		require.ErrorContains(t, err, want)
		require.NoError(t, c.Close())
	}
}

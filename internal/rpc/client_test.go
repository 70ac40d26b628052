package rpc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/sasl"
	"github.com/spindle-yarn/spindle/records"
)

func pattern(n int) []byte {
	b := make([]byte, n)
	for i := range b {
		b[i] = byte(i*7 + i>>8)
	}
	return b
}

func TestBodiesOfEverySizeRoundTripAtEveryLevel(t *testing.T) {
	for _, level := range allLevels {
		inWorld(t, func(w *world) {
			w.serve("a", func(_ context.Context, call *Incoming) ([]byte, error) {
				assert.Equal(w, level, call.Protection)
				assert.Equal(w, "id1", string(call.Token))
				return call.Body, nil
			})
			c := w.client(Config{Protection: []sasl.Protection{level}})
			sizes := []int{0, 1, 65400, 65536, 1 << 20, 5000}
			for n := smallFrame - 130; n < smallFrame+4; n++ {
				sizes = append(sizes, n)
			}
			for _, n := range sizes {
				reply, err := c.Do(w.Context(), Request{Method: "m", Body: pattern(n)})
				require.NoError(w, err)
				require.True(w, bytes.Equal(pattern(n), reply.Body), "%v, %d bytes", level, n)
				require.False(w, reply.Resent)
				reply.Free()
			}
			require.EqualValues(w, 1, w.dials.Load())
		})
	}
}

func TestCallsShareOneConnectionAndFinishInAnyOrder(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve("a", func(_ context.Context, call *Incoming) ([]byte, error) {
			time.Sleep(time.Duration(200-int(call.Body[0])) * time.Millisecond)
			return call.Body, nil
		})
		c, start := w.client(Config{Protection: []sasl.Protection{sasl.Integrity}}), time.Now()
		var wg sync.WaitGroup
		for i := range 200 {
			wg.Go(func() {
				limit := time.Hour
				if i%3 == 0 {
					limit = time.Duration(200-i) * time.Millisecond / 2
				}
				ctx, cancel := context.WithTimeout(w.Context(), limit)
				defer cancel()
				body := bytes.Repeat([]byte{byte(i)}, 1+i*40)
				reply, err := c.Do(ctx, Request{Method: "m", Body: body})
				if i%3 == 0 {
					assert.ErrorIs(w, err, context.DeadlineExceeded)
					assert.True(w, MayHaveRun(err))
					assert.Equal(w, limit, time.Since(start))
					return
				}
				assert.NoError(w, err)
				assert.Equal(w, body, reply.Body)
				assert.Equal(w, time.Duration(200-i)*time.Millisecond, time.Since(start))
				reply.Free()
			})
		}
		wg.Wait()
		require.EqualValues(w, 1, w.dials.Load())
	})
}

func TestAnExceptionFailsOnlyItsCall(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve("a", func(context.Context, *Incoming) ([]byte, error) {
			return nil, &records.RemoteError{
				Class: "a.YarnException", Message: "two\nlines",
				Cause: &records.RemoteError{Class: "a.StandbyException", Message: "the NameNode"},
			}
		})
		c := w.client(Config{Retry: Retry{MaxWait: -1}})
		_, err := c.Call(w.Context(), "m", nil)
		require.EqualError(w, err, "m at a: YarnException: two\nlines: StandbyException: the NameNode")
		require.False(w, MayHaveRun(err))
		w.requireEcho(c)
		require.EqualValues(w, 1, w.dials.Load())
	})
}

func TestALostReplyIsResentUnlessThatIsForbidden(t *testing.T) {
	for _, fault := range []error{ErrDisconnect, ErrDrop} {
		inWorld(t, func(w *world) {
			var runs atomic.Int32
			w.serve("a", func(_ context.Context, call *Incoming) ([]byte, error) {
				if runs.Add(1); call.Retry == 0 {
					return nil, fault
				}
				if len(call.Body) == 0 {
					return nil, throw("AlreadyDone")
				}
				return call.Body, nil
			})
			c := w.client(Config{Retry: Retry{MaxWait: time.Minute}})
			reply, err := c.Do(w.Context(), Request{Method: "m", Body: []byte("x")})
			require.NoError(w, err)
			require.Equal(w, Reply{Body: []byte("x"), Resent: true}, reply)

			_, err = c.Call(w.Context(), "m", nil)
			require.EqualError(w, err, "m at a: AlreadyDone")
			require.True(w, MayHaveRun(err))

			err = w.once(c)
			require.ErrorIs(w, err, ErrConnectionLost)
			require.True(w, MayHaveRun(err))
			require.EqualValues(w, 5, runs.Load())
		})
	}
}

func TestCancellationEndsEveryStage(t *testing.T) {
	stages := map[string]struct {
		peer func(w *world, c *serverConn)
		sent bool
	}{
		"dial":      {},
		"handshake": {peer: func(_ *world, c *serverConn) { silent(c) }},
		"write": {peer: func(w *world, c *serverConn) {
			_, _ = io.ReadFull(c.socket, make([]byte, 7))
			_ = c.negotiate()
			<-w.Context().Done()
		}},
		"reply": {peer: func(_ *world, c *serverConn) { afterCall(silent)(c) }, sent: true},
	}
	for name, stage := range stages {
		for _, closing := range []bool{false, true} {
			t.Run(name+"/"+strconv.FormatBool(closing), func(t *testing.T) {
				inWorld(t, func(w *world) {
					cfg := Config{Retry: Retry{MaxWait: -1}}
					if stage.peer == nil {
						cfg.Dial = func(ctx context.Context, _, _ string) (net.Conn, error) {
							<-ctx.Done()
							return nil, ctx.Err()
						}
					} else {
						w.script("a", func(c *serverConn) { stage.peer(w, c) })
					}
					c, start := w.client(cfg), time.Now()
					ctx, stop := context.WithCancel(w.Context())
					defer stop()
					end, want := func() { stop() }, context.Canceled
					if closing {
						end, want = func() { c.Close() }, ErrClosed
					}
					time.AfterFunc(2500*time.Millisecond, end)
					_, err := c.Call(ctx, "m", make([]byte, 3<<20))
					require.ErrorIs(w, err, want)
					require.Equal(w, stage.sent, MayHaveRun(err))
					require.Equal(w, 2500*time.Millisecond, time.Since(start))
				})
			})
		}
	}
}

func TestABadServerNeverHangsACaller(t *testing.T) {
	write := func(b ...byte) func(*serverConn) {
		return afterCall(func(c *serverConn) { _, _ = c.socket.Write(b) })
	}
	trickle := func(c *serverConn) {
		for _, err := c.socket.Write([]byte{0, 1, 0, 0}); err == nil; _, err = c.socket.Write([]byte{1}) {
			time.Sleep(300 * time.Millisecond)
		}
	}
	for name, test := range map[string]struct {
		peer func(*serverConn)
		want string
	}{
		"silent handshake":   {silent, "no answer from a within 20s of dialing"},
		"trickled handshake": {trickle, "no answer from a within 20s of dialing"},
		"silent":             {afterCall(silent), "no answer from a within 2m0s"},
		"trickle":            {afterCall(trickle), "no answer from a within 2m0s"},
		"closes mid-length":  {write(0, 0), "in the middle of a frame"},
		"closes mid-frame":   {write(0, 1, 0, 0, 5), "in the middle of a frame"},
		"huge length":        {write(0xff, 0xff, 0xff, 0xff), "a frame of 4294967295 bytes came, and the limit is 134217728"},
		"empty frame":        {write(0, 0, 0, 0), "malformed"},
		"web server": {func(c *serverConn) {
			_, _ = c.socket.Write([]byte("HTTP/1.1 400"))
			silent(c)
		}, "speaks HTTP"},
		"another's reply": {afterCall(func(c *serverConn) {
			c.reply(replyHeader{id: c.last.id, clientID: []byte("other")}, nil)
		}), "meant for another client"},
		"replies to other calls": {afterCall(func(c *serverConn) {
			for ; c.ctx.Err() == nil; time.Sleep(300 * time.Millisecond) {
				c.reply(replyHeader{id: 999}, nil)
			}
		}), "no answer from a within 2m0s"},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.script("a", test.peer)
				start := time.Now()
				err := w.once(w.client(Config{}))
				require.ErrorContains(w, err, test.want)
				require.NotErrorIs(w, err, context.DeadlineExceeded)
				require.LessOrEqual(w, time.Since(start), 2*time.Minute)
			})
		})
	}
}

func TestMemoryFollowsBytesReceived(t *testing.T) {
	r := frameReader{src: bytes.NewReader(append([]byte{0x07, 0xff, 0xff, 0xff}, make([]byte, 100)...)), limit: defaultMaxMessage}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := r.next()
	runtime.ReadMemStats(&after)
	require.ErrorContains(t, err, "middle of a frame")
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(4*trustedLength))
}

func TestSizeLimits(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve("a", nil, func(cfg *ServerConfig) { cfg.MaxRequestBytes = 8000 })
		_, err := w.client(Config{MaxRequestBytes: 1000}).Call(w.Context(), "echo", make([]byte, 1000))
		require.ErrorIs(w, err, ErrTooLarge)
		require.Zero(w, w.dials.Load())
		for _, level := range allLevels {
			c := w.client(Config{MaxReplyBytes: 1000, Protection: []sasl.Protection{level}})
			_, err = c.Call(w.Context(), "echo", make([]byte, 1000))
			require.ErrorIs(w, err, ErrTooLarge)
			require.True(w, MayHaveRun(err))
			_, err = c.Call(w.Context(), "echo", make([]byte, 8000))
			require.ErrorContains(w, err, "closed the connection")
			w.requireEcho(c)
		}
	})
}

func TestAReadAbandonedMidFrameIsCompletedByTheNextCaller(t *testing.T) {
	inWorld(t, func(w *world) {
		w.script("a", afterCall(func(c *serverConn) {
			reply := appendFrame(nil, replyHeader{requestHeader: c.last}.append(nil), pattern(9000))
			_, _ = c.socket.Write(reply[:5000])
			_, _ = c.next()
			_, _ = c.socket.Write(reply[5000:])
			c.reply(replyHeader{requestHeader: c.last}, []byte("hello"))
		}))
		c := w.client(Config{})
		ctx, cancel := context.WithTimeout(w.Context(), time.Second)
		defer cancel()
		_, err := c.Call(ctx, "m", nil)
		require.ErrorIs(w, err, context.DeadlineExceeded)
		w.requireEcho(c)
	})
}

func TestPingsGoWhileACallWaits(t *testing.T) {
	inWorld(t, func(w *world) {
		start := time.Now()
		w.script("a", afterCall(func(c *serverConn) {
			request := c.last
			for i := range 3 {
				rest, err := c.next()
				assert.NoError(w, err)
				assert.Empty(w, rest)
				assert.EqualValues(w, idPing, c.last.id)
				assert.Equal(w, time.Duration(i+1)*10*time.Second, time.Since(start))
			}
			c.reply(replyHeader{requestHeader: request}, nil)
		}))
		require.NoError(w, w.once(w.client(Config{PingInterval: 10 * time.Second, Protection: []sasl.Protection{sasl.Privacy}})))
	})
}

func TestFatalEndsEveryCallOnTheConnection(t *testing.T) {
	for _, id := range []int32{idContext, 1} {
		inWorld(t, func(w *world) {
			w.script("a", afterCall(func(c *serverConn) {
				_, _ = c.next()
				e := exception{codeUnauthorized, classAccess, "no"}
				c.reply(e.header(requestHeader{id: id}, statusFatal), nil)
			}))
			c, first := w.client(Config{}), make(chan error)
			go func() { first <- w.once(c) }()
			synctest.Wait()
			second := w.once(c)
			err := <-first
			require.ErrorIs(w, err, records.ErrAccessDenied)
			require.False(w, MayHaveRun(err))
			require.Equal(w, id == idContext, errors.Is(second, records.ErrAccessDenied))
			require.Equal(w, id != idContext, MayHaveRun(second))
			e, _ := errors.AsType[*Error](err)
			require.Equal(w, id == idContext, e.Handshake)
		})
	}
}

func TestIdleConnectionsClose(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.serve("a", func(context.Context, *Incoming) ([]byte, error) {
			time.Sleep(time.Minute)
			return nil, nil
		})
		c := w.client(Config{})
		require.NoError(w, w.once(c))
		time.Sleep(9 * time.Second)
		w.requireEcho(c)
		require.EqualValues(w, 1, w.dials.Load())
		time.Sleep(10 * time.Second)
		synctest.Wait()
		s.mu.Lock()
		assert.Empty(w, s.conns)
		s.mu.Unlock()
		w.requireEcho(c)
		require.EqualValues(w, 2, w.dials.Load())
	})
}

// forgiving takes writes after the peer has closed, as TCP does.
type forgiving struct{ net.Conn }

func (f forgiving) Write(b []byte) (int, error) {
	_, _ = f.Conn.Write(b)
	return len(b), nil
}

func TestAStaleSocketIsNotTrustedWithACallThatCannotBeRepeated(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.serve("a", echo)
		c := w.client(Config{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			socket, err := w.dial(ctx, network, address)
			return forgiving{socket}, err
		}})
		w.requireEcho(c)
		s.Disconnect()
		time.Sleep(time.Second)
		require.NoError(w, w.once(c))
		require.EqualValues(w, 2, w.dials.Load())
	})
}

type noDeadlines struct{ net.Conn }

func (noDeadlines) SetDeadline(time.Time) error     { return errors.ErrUnsupported }
func (noDeadlines) SetReadDeadline(time.Time) error { return errors.ErrUnsupported }

func TestAConnectionWithoutDeadlinesStillTimesOut(t *testing.T) {
	inWorld(t, func(w *world) {
		w.serve("a", func(context.Context, *Incoming) ([]byte, error) { return nil, ErrDrop })
		c := w.client(Config{Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			socket, err := w.dial(ctx, network, address)
			return noDeadlines{socket}, err
		}})
		w.requireEcho(c)
		require.ErrorContains(w, w.once(c), "no answer from a within 2m0s")
	})
}

func TestEachConnectionUsesTheTokenCurrentThen(t *testing.T) {
	inWorld(t, func(w *world) {
		s := w.serve("a", func(_ context.Context, call *Incoming) ([]byte, error) {
			time.Sleep(time.Second)
			return call.Token, nil
		})
		var version atomic.Int32
		c := w.client(Config{Auth: TokenAuth(func() (records.Token, error) {
			token := tokenNamed("id" + strconv.Itoa(int(version.Load())))
			time.Sleep(time.Second)
			return records.Token{Identifier: token.Identifier, Password: records.NewSecret(token.Password)}, nil
		})})
		who := func() string {
			reply, err := c.Do(w.Context(), Request{Method: "m", NotIdempotent: true})
			assert.NoError(w, err)
			return string(reply.Body)
		}
		require.Equal(w, "id0", who())
		version.Add(1)
		require.Equal(w, "id0", who())
		s.Disconnect()
		require.Equal(w, "id1", who())
	})
}

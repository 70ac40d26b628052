package rpc

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-yarn/spindle/internal/memnet"
	"github.com/spindle-yarn/spindle/internal/sasl"
	"github.com/spindle-yarn/spindle/records"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var allLevels = []sasl.Protection{sasl.Authentication, sasl.Integrity, sasl.Privacy}

// passwordOf accepts identifiers that start with "id".
func passwordOf(identifier []byte) ([]byte, error) {
	if !bytes.HasPrefix(identifier, []byte("id")) {
		return nil, errors.New("unknown token")
	}
	return append([]byte("password of "), identifier...), nil
}

func tokenNamed(id string) *Token { return &Token{[]byte(id), []byte("password of " + id)} }

func as(creds Credentials) Authenticator {
	return func(context.Context, string) (Credentials, error) { return creds, nil }
}

func echo(_ context.Context, call *Incoming) ([]byte, error) { return call.Body, nil }

func throw(class string) error { return &records.RemoteError{Class: "org.apache.hadoop.ipc." + class} }

// world is a network in a bubble, which counts dials.
type world struct {
	*testing.T
	net   memnet.Network
	dials atomic.Int32
}

func inWorld(t *testing.T, test func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(&world{T: t}) })
}

func (w *world) listen(address string) net.Listener {
	l, err := w.net.Listen(address)
	require.NoError(w, err)
	return l
}

func serverConfig(m Handler) ServerConfig {
	return ServerConfig{
		Protocol: ProtocolScheduler, Password: passwordOf, Protection: allLevels,
		Methods: map[string]Handler{"m": m, "echo": echo},
	}
}

// serve starts a server whose method "m" is the handler given.
func (w *world) serve(address string, m Handler, change ...func(*ServerConfig)) *Server {
	cfg := serverConfig(m)
	for _, f := range change {
		f(&cfg)
	}
	s := Serve(w.listen(address), cfg)
	w.Cleanup(func() { require.NoError(w, s.Close()) })
	return s
}

// script runs peer on each connection to address, and then closes it.
func (w *world) script(address string, peer func(c *serverConn)) {
	l, s := w.listen(address), &Server{cfg: serverConfig(echo)}
	s.cfg.MaxRequestBytes = defaultMaxMessage
	var wg sync.WaitGroup
	wg.Go(func() {
		for {
			socket, err := l.Accept()
			if err != nil {
				return
			}
			wg.Go(func() {
				defer socket.Close()
				defer context.AfterFunc(w.Context(), func() { socket.Close() })()
				peer(newServerConn(s, socket))
			})
		}
	})
	w.Cleanup(func() {
		l.Close()
		wg.Wait()
	})
}

// afterCall is a peer that authenticates the client and reads its first call.
func afterCall(then func(c *serverConn)) func(*serverConn) {
	return func(c *serverConn) {
		if c.handshake() != nil {
			return
		}
		if _, err := c.next(); err == nil {
			then(c)
		}
	}
}

func silent(c *serverConn) { _, _ = io.Copy(io.Discard, c.socket) }

// client fills in what cfg lacks: the address "a", a token, and this network.
func (w *world) client(cfg Config) *Client {
	if cfg.Addresses == nil {
		cfg.Addresses = []string{"a"}
	}
	if cfg.Auth == nil {
		cfg.Auth = as(Credentials{Token: tokenNamed("id1")})
	}
	if cfg.Protocol == "" {
		cfg.Protocol = ProtocolScheduler
	}
	if cfg.Dial == nil {
		cfg.Dial = w.dial
	}
	c := NewClient(cfg)
	w.Cleanup(func() { require.NoError(w, c.Close()) })
	return c
}

func (w *world) dial(ctx context.Context, network, address string) (net.Conn, error) {
	w.dials.Add(1)
	return w.net.Dial(ctx, network, address)
}

func (w *world) requireEcho(c *Client) {
	w.Helper()
	reply, err := c.Call(w.Context(), "echo", []byte("hello"))
	require.NoError(w, err)
	require.Equal(w, "hello", string(reply))
}

// once makes the call "m", which is never resent.
func (w *world) once(c *Client) error {
	_, err := c.Do(w.Context(), Request{Method: "m", NotIdempotent: true})
	return err
}

// retire takes c's connection out of use, as idleness does.
func retire(c *Client) {
	c.mu.Lock()
	conn := c.current
	c.mu.Unlock()
	if conn != nil {
		conn.retire()
	}
}

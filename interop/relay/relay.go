// Package relay stands between a client and a server on loopback, to record
// what they say, and to lose or spoil chosen frames of Hadoop RPC.
//
//	r := relay.New(t)
//	cfg.Dial = r.Dial
//	dropped := r.DropReply("allocate")
//	…
//	<-dropped
//
// It reads frames with code of its own, so that it is no party to a fault in
// the client under test. Other protocols are recorded and passed on.
package relay

import (
	"bytes"
	"context"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"testing"
)

// A Relay carries any number of connections until the test ends.
type Relay struct {
	t      testing.TB
	ctx    context.Context
	pumps  sync.WaitGroup
	hookMu sync.Mutex // one frame at a time goes through the hooks

	mu       sync.Mutex
	hooks    []func(*Frame) Action
	links    []*link
	calls    map[string]int
	refusing bool
}

// An Action is what becomes of a frame.
type Action int

// The actions.
const (
	Pass    Action = iota // send it on
	Swallow               // lose it and keep the connection
	Cut                   // lose it and close the connection
)

// New returns a relay that passes everything on.
func New(t testing.TB) *Relay {
	// Not t.Context: clients may still use the relay in their own clean-ups.
	ctx, cancel := context.WithCancel(context.Background())
	r := &Relay{t: t, ctx: ctx, calls: map[string]int{}}
	t.Cleanup(func() {
		cancel()
		r.pumps.Wait()
	})
	return r
}

// Dial connects to address through the relay. It fits a client's Dial setting.
func (r *Relay) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	server, err := r.dialServer(ctx, network, address)
	if err != nil {
		return nil, err
	}
	near, far, err := socketPair()
	if err != nil {
		_ = server.Close()
		return nil, err
	}
	r.carry(far, server, address)
	return dialed{near, server.RemoteAddr()}, nil
}

// Listen returns a new loopback address that leads to address through the
// relay, for a client in another process.
func (r *Relay) Listen(address string) string {
	r.t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		r.t.Fatal(err)
	}
	context.AfterFunc(r.ctx, func() { _ = l.Close() })
	r.pumps.Go(func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			if server, err := r.dialServer(r.ctx, "tcp", address); err == nil {
				r.carry(client, server, address)
			} else {
				_ = client.Close()
			}
		}
	})
	return l.Addr().String()
}

// Intercept has hook decide on every later frame; it may change the frame's
// Body in place. Hooks see one frame at a time, in the order they were added,
// until one does not pass it.
func (r *Relay) Intercept(hook func(*Frame) Action) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hooks = append(r.hooks, hook)
}

// Once is Intercept for a single fault: hook is retired, and the channel
// closed, the first time it does not pass a frame.
func (r *Relay) Once(hook func(*Frame) Action) <-chan struct{} {
	return r.once(func(f *Frame) (Action, bool) {
		action := hook(f)
		return action, action != Pass
	})
}

// DropRequest cuts the connection in place of the next request for method.
func (r *Relay) DropRequest(method string) <-chan struct{} {
	return r.once(func(f *Frame) (Action, bool) { return Cut, !f.Reply && f.Method == method })
}

// DropReply cuts the connection in place of the next reply to method, which
// the server has by then carried out.
func (r *Relay) DropReply(method string) <-chan struct{} {
	return r.once(func(f *Frame) (Action, bool) { return Cut, f.Reply && f.Method == method })
}

// Tamper flips a bit in the middle of the Body of the next frame that has one
// and that match accepts.
func (r *Relay) Tamper(match func(*Frame) bool) <-chan struct{} {
	return r.once(func(f *Frame) (Action, bool) {
		hit := len(f.Body) > 0 && match(f)
		if hit {
			f.Body[len(f.Body)/2] ^= 1
		}
		return Pass, hit
	})
}

func (r *Relay) once(try func(*Frame) (action Action, hit bool)) <-chan struct{} {
	done := make(chan struct{})
	spent := false
	r.Intercept(func(f *Frame) Action {
		if spent {
			return Pass
		}
		var action Action
		if action, spent = try(f); !spent {
			return Pass
		}
		close(done)
		return action
	})
	return done
}

// CutAll closes every open connection.
func (r *Relay) CutAll() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, l := range r.links {
		l.close()
	}
}

// Refuse says whether new connections fail.
func (r *Relay) Refuse(refuse bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.refusing = refuse
}

// Saw reports whether text has been sent to the relay on any connection, in
// either direction.
func (r *Relay) Saw(text string) bool {
	return slices.ContainsFunc(r.Recordings(), func(rec Recording) bool {
		return bytes.Contains(rec.Requests, []byte(text)) || bytes.Contains(rec.Replies, []byte(text))
	})
}

// A Recording is all that the two ends of one connection have sent so far.
type Recording struct {
	Server            string
	Requests, Replies []byte
}

// Recordings returns one recording for each connection, oldest first.
func (r *Relay) Recordings() []Recording {
	r.mu.Lock()
	defer r.mu.Unlock()
	var all []Recording
	for _, l := range r.links {
		all = append(all, Recording{l.address, l.requests.bytes(), l.replies.bytes()})
	}
	return all
}

// Calls returns how many requests for method have reached the relay.
func (r *Relay) Calls(method string) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.calls[method]
}

func (r *Relay) dialServer(ctx context.Context, network, address string) (net.Conn, error) {
	r.mu.Lock()
	refusing := r.refusing
	r.mu.Unlock()
	if refusing || r.ctx.Err() != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

func (r *Relay) carry(client, server net.Conn, address string) {
	l := &link{client: client, server: server, address: address}
	r.mu.Lock()
	r.links = append(r.links, l)
	r.mu.Unlock()
	context.AfterFunc(r.ctx, l.close)
	r.pumps.Go(func() { l.pumpRequests(r.decide) })
	r.pumps.Go(func() { l.pumpReplies(r.decide) })
}

func (r *Relay) decide(f *Frame) Action {
	r.mu.Lock()
	if !f.Reply {
		r.calls[f.Method]++
	}
	hooks := r.hooks
	r.mu.Unlock()

	r.hookMu.Lock()
	defer r.hookMu.Unlock()
	for _, hook := range hooks {
		if action := hook(f); action != Pass {
			return action
		}
	}
	return Pass
}

// dialed is a client's end of a connection, which names the real server as its peer.
type dialed struct {
	net.Conn
	server net.Addr
}

func (d dialed) RemoteAddr() net.Addr { return d.server }

// socketPair returns the two ends of a TCP connection. Unlike net.Pipe it has
// the buffers and the errors that clients meet in use.
func socketPair() (near, far net.Conn, err error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	defer l.Close()
	if near, err = net.Dial("tcp", l.Addr().String()); err != nil {
		return nil, nil, err
	}
	if far, err = l.Accept(); err != nil {
		_ = near.Close()
		return nil, nil, err
	}
	return near, far, nil
}

// A tape is a record of bytes that one goroutine writes while others read.
type tape struct {
	mu   sync.Mutex
	data []byte
}

func (t *tape) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	return len(p), nil
}

func (t *tape) bytes() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clip(t.data)
}

// Package memnet is a network in memory. It starts no goroutine and waits only
// in ways that testing/synctest counts as idle, so a bubble's clock runs on.
package memnet

import (
	"context"
	"net"
	"strconv"
	"sync"
	"syscall"
)

// Network joins dialers to listeners by address. An address is any string, and
// is never resolved. The zero value is ready for use.
type Network struct {
	mu        sync.Mutex
	listeners map[string]*listener
	dials     int
}

type addr string

func (addr) Network() string  { return "memory" }
func (a addr) String() string { return string(a) }

func opError(op string, a addr, err error) error {
	return &net.OpError{Op: op, Net: a.Network(), Addr: a, Err: err}
}

// Listen claims an address until the listener is closed.
func (n *Network) Listen(address string) (net.Listener, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.listeners[address] != nil {
		return nil, opError("listen", addr(address), syscall.EADDRINUSE)
	}
	if n.listeners == nil {
		n.listeners = map[string]*listener{}
	}
	l := &listener{network: n, addr: addr(address)}
	l.changed.L = &n.mu
	n.listeners[address] = l
	return l, nil
}

// Dial connects at once, as TCP does, whether or not the listener is accepting.
// Without a listener it fails with [syscall.ECONNREFUSED].
func (n *Network) Dial(ctx context.Context, _, address string) (net.Conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, opError("dial", addr(address), err)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	l := n.listeners[address]
	if l == nil {
		return nil, opError("dial", addr(address), syscall.ECONNREFUSED)
	}
	n.dials++
	client, server := newPair(addr("client:"+strconv.Itoa(n.dials)), l.addr)
	l.backlog = append(l.backlog, server)
	l.changed.Signal()
	return client, nil
}

// listener is guarded by its network's mutex.
type listener struct {
	network *Network
	addr    addr
	changed sync.Cond
	backlog []*conn
	closed  bool
}

func (l *listener) Addr() net.Addr { return l.addr }

func (l *listener) Accept() (net.Conn, error) {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	for len(l.backlog) == 0 {
		if l.closed {
			return nil, opError("accept", l.addr, net.ErrClosed)
		}
		l.changed.Wait()
	}
	c := l.backlog[0]
	l.backlog[0], l.backlog = nil, l.backlog[1:]
	return c, nil
}

func (l *listener) Close() error {
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	if !l.closed {
		delete(l.network.listeners, string(l.addr))
	}
	for _, c := range l.backlog {
		_ = c.Close()
	}
	l.closed, l.backlog = true, nil
	l.changed.Broadcast()
	return nil
}

package rpc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"time"
)

// headStart is how long a server may keep silent before the next is tried alongside it.
const headStart = time.Second

// search is one look for an active server. Calls share searches, so the
// servers see the same number of dials however many calls are waiting.
type search struct {
	done chan struct{}
	// Both are nil if the search was abandoned.
	conn *clientConn
	err  error
}

// connect returns a connection that takes calls.
func (c *Client) connect(ctx context.Context, r *retrier) (*clientConn, error) {
	for {
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		c.mu.Lock()
		current, s := c.current, c.search
		if c.life.Err() != nil {
			c.mu.Unlock()
			return nil, ErrClosed
		}
		if current != nil && current.usable() {
			c.mu.Unlock()
			return current, nil
		}
		if current != nil && current.verdict() != nil {
			c.current, c.preferred = nil, (current.index+1)%len(c.cfg.Addresses)
		}
		if s == nil || isClosed(s.done) {
			// A search that failed while this call was pausing counts as this call's too.
			if r.pauses > 0 && s != r.seen && transient(s.failure()) {
				c.mu.Unlock()
				return nil, s.failure()
			}
			s = &search{done: make(chan struct{})}
			c.search = s
			first := c.preferred
			c.mu.Unlock()
			if c.runSearch(ctx, s, first); s.conn != nil {
				return s.conn, nil
			}
		} else {
			c.mu.Unlock()
		}
		select {
		case <-s.done:
			if s.err != nil {
				return nil, s.err
			}
		case <-ctx.Done():
		}
	}
}

// failure is why a finished search was of no use, if it was not.
func (s *search) failure() error {
	if s.conn != nil {
		return s.conn.verdict()
	}
	return s.err
}

func (c *Client) runSearch(ctx context.Context, s *search, first int) {
	defer close(s.done)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	conn, err := c.find(ctx, first, len(c.cfg.Addresses))
	if deadline, ok := ctx.Deadline(); ok && time.Until(deadline) <= 0 {
		<-ctx.Done() // A dialer can see the deadline pass a moment before the context does.
	}
	switch {
	case err == nil:
		if c.adopt(conn) {
			s.conn = conn
		}
	case ctx.Err() == nil:
		s.err = err
	case len(c.cfg.Addresses) > 1: // Callers with short deadlines must not all spend them on one silent server.
		c.mu.Lock()
		c.preferred = (first + 1) % len(c.cfg.Addresses)
		c.mu.Unlock()
	}
}

// adopt makes conn the current connection, unless the client is closed.
// One that it displaces closes when idle.
func (c *Client) adopt(conn *clientConn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		_ = conn.socket.Close()
		return false
	}
	conn.open(func() { c.scout(conn) }, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.conns, conn)
	})
	c.current, c.preferred, c.conns[conn] = conn, conn.index, struct{}{}
	return true
}

// scout leaves a slow server if another accepts a connection. Only an active RM
// listens, so the slow one has then been deposed, as after a long pause of its JVM.
func (c *Client) scout(slow *clientConn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.cfg.Addresses) < 2 || c.scouting || c.life.Err() != nil {
		return
	}
	c.scouting = true
	c.workers.Go(func() {
		if conn, err := c.find(c.life, slow.index+1, len(c.cfg.Addresses)-1); err != nil {
			_ = c.sleep(c.life, defaultMaxDelay)
		} else if _, still := slow.survey(time.Now()); !still {
			_ = conn.socket.Close()
		} else if c.adopt(conn) {
			slow.fail(&networkError{fmt.Errorf("%w from %s, while %s accepts connections", errStalled, slow.address, conn.address)})
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.scouting = false
	})
}

type dialed struct {
	place int // in the order of trying
	conn  *clientConn
	err   error
}

// find connects to one of n addresses, trying them in order from first. One that
// is silent does not hold up the rest, and while it is, those that refused are
// tried again. It fails once all have failed, or at an error that no server would mend.
func (c *Client) find(ctx context.Context, first, n int) (*clientConn, error) {
	switch n {
	case 0:
		return nil, errors.New("no address is configured")
	case 1:
		return c.dial(ctx, first%len(c.cfg.Addresses))
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results, errs := make(chan dialed), make([]error, n)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for started, failed := 0, 0; failed < n; {
		select {
		case <-ctx.Done():
			return nil, ctx.Err()
		case <-timer.C:
			if started < n {
				c.keepDialing(ctx, started, (first+started)%len(c.cfg.Addresses), results)
				started++
				timer.Reset(headStart)
			}
		case r := <-results:
			if r.err == nil || !transient(r.err) {
				return r.conn, r.err
			}
			if errs[r.place] == nil {
				failed++
				timer.Reset(0)
			}
			errs[r.place] = r.err
		}
	}
	all := errs[0]
	for _, err := range errs[1:] {
		all = fmt.Errorf("%w; %w", all, err)
	}
	return nil, &networkError{all}
}

// keepDialing reports each dial of one address until one succeeds or ctx ends.
func (c *Client) keepDialing(ctx context.Context, place, index int, results chan<- dialed) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.life.Err() != nil {
		return
	}
	c.workers.Go(func() {
		for {
			conn, err := c.dial(ctx, index)
			select {
			case results <- dialed{place, conn, err}:
			case <-ctx.Done():
				if err == nil {
					_ = conn.socket.Close()
				}
			}
			if err == nil || c.sleep(ctx, defaultMaxDelay) != nil {
				return
			}
		}
	})
}

// dial opens and authenticates a connection.
func (c *Client) dial(ctx context.Context, index int) (*clientConn, error) {
	ctx, cancel := context.WithTimeout(ctx, c.cfg.ConnectTimeout)
	defer cancel()
	address := c.cfg.Addresses[index]
	var creds Credentials
	if c.cfg.Auth != nil {
		var err error
		if creds, err = c.cfg.Auth(ctx, address); err != nil {
			return nil, c.dialError(ctx, address, err)
		}
	}
	socket, err := c.cfg.Dial(ctx, "tcp", address)
	if _, malformed := errors.AsType[*net.AddrError](err); malformed {
		return nil, err
	}
	if err != nil {
		return nil, c.dialError(ctx, address, &networkError{err})
	}
	conn := newConn(&c.cfg, index, c.id[:], withDeadlines(socket))
	stop := context.AfterFunc(ctx, func() { _ = conn.socket.Close() })
	err = conn.handshake(ctx, &creds)
	if !stop() && err == nil {
		err = &networkError{ctx.Err()}
	}
	if err != nil {
		_ = conn.socket.Close()
		if isNetwork(err) {
			err = &networkError{fmt.Errorf("handshake with %s: %w", address, err)}
		}
		return nil, c.dialError(ctx, address, err)
	}
	return conn, nil
}

// dialError keeps the dial's own deadline from passing for that of the caller's context.
func (c *Client) dialError(ctx context.Context, address string, err error) error {
	if errors.Is(err, context.DeadlineExceeded) && !isNetwork(err) { // Such as a KDC that is slow.
		return &networkError{errors.New(err.Error())}
	}
	if isNetwork(err) && (ctx.Err() != nil || errors.Is(err, context.DeadlineExceeded)) {
		return &networkError{fmt.Errorf("%w from %s within %v of dialing", errStalled, address, c.cfg.ConnectTimeout)}
	}
	return err
}

// withDeadlines adapts a connection that lacks deadlines, as one through an SSH tunnel does.
func withDeadlines(socket net.Conn) net.Conn {
	if socket.SetDeadline(time.Time{}) == nil {
		return socket
	}
	near, far := net.Pipe()
	pump := func(dst, src net.Conn) {
		_, _ = io.Copy(dst, src)
		_ = dst.Close()
	}
	go pump(socket, far)
	go pump(far, socket)
	return piped{near, socket}
}

type piped struct {
	net.Conn
	socket net.Conn
}

func (p piped) RemoteAddr() net.Addr { return p.socket.RemoteAddr() }
func (p piped) Close() error         { return errors.Join(p.Conn.Close(), p.socket.Close()) }

package memnet

import (
	"bytes"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"
)

// window is how many unread bytes make a writer wait.
const window = 1 << 20

// pipe is one direction of a connection.
type pipe struct {
	mu             sync.Mutex
	changed        sync.Cond
	data           bytes.Buffer
	reader, writer end
}

type end struct {
	closed   bool
	deadline time.Time
}

// err says why this end cannot be used now.
func (e *end) err() error {
	switch {
	case e.closed:
		return net.ErrClosed
	case !e.deadline.IsZero() && time.Until(e.deadline) <= 0:
		return os.ErrDeadlineExceeded
	}
	return nil
}

// wait returns at the next change or at e's deadline. No timer outlives it.
func (p *pipe) wait(e *end) {
	if !e.deadline.IsZero() {
		defer time.AfterFunc(time.Until(e.deadline), func() { p.change(func() {}) }).Stop()
	}
	p.changed.Wait()
}

func (p *pipe) change(f func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	f()
	p.changed.Broadcast()
}

type conn struct {
	in, out       *pipe
	local, remote addr
}

func newPair(a, b addr) (*conn, *conn) {
	up, down := new(pipe), new(pipe)
	up.changed.L, down.changed.L = &up.mu, &down.mu
	return &conn{down, up, a, b}, &conn{up, down, b, a}
}

func (c *conn) Read(b []byte) (int, error) {
	p := c.in
	p.mu.Lock()
	defer p.mu.Unlock()
	for {
		if err := p.reader.err(); err != nil {
			return 0, opError("read", c.remote, err)
		}
		if p.data.Len() > 0 || len(b) == 0 {
			p.changed.Broadcast()
			return p.data.Read(b)
		}
		if p.writer.closed {
			return 0, io.EOF
		}
		p.wait(&p.reader)
	}
}

func (c *conn) Write(b []byte) (int, error) {
	p := c.out
	p.mu.Lock()
	defer p.mu.Unlock()
	for written := 0; ; p.wait(&p.writer) {
		if err := p.writer.err(); err != nil {
			return written, opError("write", c.remote, err)
		}
		if p.reader.closed {
			return written, opError("write", c.remote, syscall.EPIPE)
		}
		if n := min(len(b)-written, window-p.data.Len()); n > 0 {
			p.data.Write(b[written : written+n])
			written += n
			p.changed.Broadcast()
		}
		if written == len(b) {
			return written, nil
		}
	}
}

// Close lets the peer read what was written before it.
func (c *conn) Close() error {
	c.in.change(func() { c.in.reader.closed, c.in.data = true, bytes.Buffer{} })
	c.out.change(func() { c.out.writer.closed = true })
	return nil
}

func (c *conn) LocalAddr() net.Addr  { return c.local }
func (c *conn) RemoteAddr() net.Addr { return c.remote }

func (c *conn) SetDeadline(t time.Time) error {
	_ = c.SetReadDeadline(t)
	return c.SetWriteDeadline(t)
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.in.change(func() { c.in.reader.deadline = t })
	return nil
}

func (c *conn) SetWriteDeadline(t time.Time) error {
	c.out.change(func() { c.out.writer.deadline = t })
	return nil
}

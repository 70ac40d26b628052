package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

const (
	// patrolInterval is the longest that a waiting caller goes without looking at the clock.
	patrolInterval = time.Second
	// A connection unused for staleAfter is read for lookTime before it is trusted with a call that cannot be repeated.
	staleAfter = 20 * time.Millisecond
	lookTime   = time.Millisecond
)

var (
	// errRetired means that a connection went out of use just before a call reached it.
	errRetired = errors.New("the connection is retired")
	errStalled = errors.New("no answer")
)

// clientConn is an authenticated connection.
//
// It has no goroutine. Callers take turns to write, and take turns to read on
// behalf of all, so a lone caller goes from write to read with no hand-off.
// Nor does a call set a timer: the socket's deadlines lapse about once a second,
// and whoever then holds the turn checks every call's limits and renews them.
type clientConn struct {
	cfg      *Config
	address  string
	index    int // of address in cfg.Addresses
	clientID []byte
	socket   net.Conn
	wrapper  *wrapper // nil without protection

	wake    func() // makes the holders of both turns look at their contexts
	onSlow  func() // called at each patrol while a call is past its patience
	onClose func()

	readTurn chan struct{} // held by sending
	in       frameReader

	writeTurn chan struct{}
	greeting  []byte
	lastWrite time.Time

	dead chan struct{} // closed once err is set

	mu       sync.Mutex
	err      error
	calls    map[int32]*call
	lastUsed time.Time // zero until a call has left
	idle     *time.Timer
	replies  int
	silence  time.Duration // spent by callers who gave up, since the last reply
	standby  error         // the server's word that it is not the active one
	retired  bool          // close when the last call leaves
	refused  bool          // the server rejected the connection itself, so no call ran
}

// call is one attempt at a request.
type call struct {
	Request
	id, retry int32
	patience  time.Duration // after which other servers are worth a look
	start     time.Time
	replies   int           // the connection's, at the start
	silence   time.Duration // likewise

	sent  bool
	done  chan struct{} // closed once reply or err is set, under the conn's mutex
	reply frame
	err   error
}

func (c *call) answered() bool { return isClosed(c.done) }

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func newConn(cfg *Config, index int, clientID []byte, socket net.Conn) *clientConn {
	return &clientConn{
		cfg: cfg, address: cfg.Addresses[index], index: index, clientID: clientID, socket: socket,
		wake:      func() { _ = socket.SetDeadline(time.Unix(1, 0)) },
		readTurn:  make(chan struct{}, 1),
		in:        frameReader{src: socket, limit: maxHandshakeFrame},
		writeTurn: make(chan struct{}, 1),
		dead:      make(chan struct{}),
		calls:     map[int32]*call{},
	}
}

// open puts the connection into use after its handshake.
func (c *clientConn) open(onSlow, onClose func()) {
	c.onSlow, c.onClose = onSlow, onClose
	_ = c.socket.SetDeadline(time.Now().Add(c.patrolInterval())) // A broken socket fails its next write.
	c.mu.Lock()
	defer c.mu.Unlock()
	c.idle = time.AfterFunc(c.cfg.IdleTimeout, c.closeIfIdle)
}

// roundTrip makes one attempt. Unanswered means that the server may have the call and has not said so.
func (c *clientConn) roundTrip(ctx context.Context, call *call) (unanswered bool, err error) {
	unused, ok := c.enter(call)
	if !ok {
		return false, errRetired
	}
	if ctx.Done() != nil {
		defer context.AfterFunc(ctx, c.wake)()
	}
	if call.NotIdempotent && unused >= staleAfter {
		c.look()
	}
	if c.take(ctx, c.writeTurn, call) {
		call.sent = c.send(ctx, call)
		<-c.writeTurn
	}
	if call.sent && c.take(ctx, c.readTurn, call) {
		c.receive(ctx, call)
		<-c.readTurn
	}
	return c.leave(ctx, call)
}

func (c *clientConn) enter(call *call) (unused time.Duration, ok bool) {
	call.start, call.done = time.Now(), make(chan struct{})
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.retired {
		return 0, false
	}
	if len(c.calls) == 0 && !c.lastUsed.IsZero() {
		unused = call.start.Sub(c.lastUsed)
	}
	c.calls[call.id], call.replies, call.silence = call, c.replies, c.silence
	return unused, true
}

func (c *clientConn) leave(ctx context.Context, call *call) (unanswered bool, err error) {
	c.mu.Lock()
	delete(c.calls, call.id)
	c.lastUsed = time.Now()
	last := c.retired && len(c.calls) == 0
	switch {
	case call.answered():
		err = call.err
	case ctx.Err() != nil:
		unanswered, err = call.sent, ctx.Err()
		if call.sent && call.replies == c.replies {
			c.silence = max(c.silence, c.waited(call, c.lastUsed))
		}
	default:
		unanswered, err = call.sent && !c.refused, c.err
	}
	c.mu.Unlock()
	if last {
		c.fail(errRetired)
	}
	return unanswered, err
}

// take waits for a turn, unless the call stops needing it.
func (c *clientConn) take(ctx context.Context, turn chan struct{}, call *call) bool {
	if !tryTake(turn) {
		select {
		case turn <- struct{}{}:
		case <-call.done:
			return false
		case <-c.dead:
			return false
		case <-ctx.Done():
			return false
		}
	}
	// The turn's last holder may have used up the wake that was meant for this caller.
	if ctx.Err() != nil || call.answered() || isClosed(c.dead) {
		<-turn
		return false
	}
	return true
}

func tryTake(turn chan struct{}) bool {
	select {
	case turn <- struct{}{}:
		return true
	default:
		return false
	}
}

func (c *clientConn) send(ctx context.Context, call *call) bool {
	var header [48]byte
	var method [128]byte
	c.lastWrite = call.start
	return c.write(ctx,
		requestHeader{call.id, call.retry, c.clientID}.append(header[:0]),
		methodHeader{call.Method, c.cfg.Protocol, protocolVersion}.append(method[:0]),
		call.Body)
}

// write sends one frame, and reports whether all of it went. If not, the server
// cannot act on it, and the connection is failed. The caller holds the write turn.
func (c *clientConn) write(ctx context.Context, messages ...[]byte) bool {
	b := takeBuffer(&writeBuffers)
	defer b.recycle(&writeBuffers)
	var tail []byte
	b.data, tail = splitFrame(append(b.data, c.greeting...), messages...)
	c.greeting = nil
	if c.wrapper == nil && len(tail) > maxCopied {
		return c.writeAll(ctx, b.data) && c.writeAll(ctx, tail)
	}
	if b.data = append(b.data, tail...); c.wrapper != nil {
		if err := c.wrapper.wrap(b); err != nil {
			c.fail(refusal(err))
			return false
		}
	}
	return c.writeAll(ctx, b.data)
}

func (c *clientConn) writeAll(ctx context.Context, rest []byte) bool {
	for {
		n, err := c.socket.Write(rest)
		switch rest = rest[n:]; {
		case len(rest) == 0:
			return true
		case !errors.Is(err, os.ErrDeadlineExceeded):
			c.look() // The server may have said why it closed.
			c.fail(&networkError{fmt.Errorf("sending: %w", err)})
			return false
		case !c.patrol(c.socket.SetWriteDeadline):
			return false
		case ctx.Err() != nil:
			c.fail(&networkError{errors.New("another call was abandoned as it was being sent")})
			return false
		}
	}
}

// receive reads until call is answered, its context ends or the connection fails.
func (c *clientConn) receive(ctx context.Context, call *call) {
	for !call.answered() {
		lapsed, ok := c.readReply()
		if !ok || lapsed && (!c.patrol(c.socket.SetReadDeadline) || ctx.Err() != nil) {
			return
		}
		if lapsed {
			c.ping(ctx)
		}
	}
}

// look reads what came while nobody was reading, such as the end of the stream.
func (c *clientConn) look() {
	if !tryTake(c.readTurn) {
		return
	}
	_ = c.socket.SetReadDeadline(time.Now().Add(lookTime))
	for lapsed, ok := false, true; ok && !lapsed; {
		lapsed, ok = c.readReply()
	}
	<-c.readTurn
}

// readReply hands one reply to its call, unless the read deadline lapses or the connection fails.
func (c *clientConn) readReply() (lapsed, ok bool) {
	f, err := c.in.next()
	if err == nil {
		err = c.deliver(f)
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return true, true
	}
	if err != nil {
		c.fail(err)
	}
	return false, err == nil
}

// deliver returns an error if the connection must end.
func (c *clientConn) deliver(f frame) error {
	h, rest, err := cutReplyHeader(f.data)
	if err != nil {
		return err
	}
	if len(h.clientID) > 0 && !bytes.Equal(h.clientID, c.clientID) {
		return errors.New("the server sent a reply that was meant for another client")
	}
	var exception error
	if h.status != statusSuccess {
		exception = remoteError(h.class, h.text)
	} else if f.data, err = lastDelimited(rest); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if exception != nil && thrown(exception, records.ErrStandby) {
		c.standby, c.retired = exception, true
	}
	if call := c.calls[h.id]; call != nil && !call.answered() { // Otherwise its caller has left.
		call.reply, call.err = f, exception
		close(call.done)
	}
	switch {
	case h.status != statusFatal:
		c.replies, c.silence = c.replies+1, 0
		return nil
	case h.id >= 0: // The exception is that call's own. The others have merely lost their connection.
		return &networkError{errors.New("the server closed the connection after " + exception.Error())}
	}
	c.refused = c.replies == 0 && h.code == codeUnauthorized
	return exception
}

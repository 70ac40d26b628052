package rpc

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"
)

// headerAllowance is room for the headers in a request's frame.
const headerAllowance = 256

// Client calls one server, or whichever of several is active. It is safe for concurrent use.
type Client struct {
	cfg    Config
	id     [16]byte
	lastID atomic.Int32

	life    context.Context // ends at Close
	end     context.CancelFunc
	workers sync.WaitGroup

	mu        sync.Mutex
	current   *clientConn
	conns     map[*clientConn]struct{} // current, and those retired with calls in flight
	preferred int                      // the address to try first
	search    *search                  // the latest, running or not
	scouting  bool
}

// Request is a call.
type Request struct {
	Method string
	// Body is not kept after the call returns.
	Body []byte
	// NotIdempotent forbids sending the call again once the server may have it.
	NotIdempotent bool
}

// Reply is a successful call's outcome.
type Reply struct {
	Body []byte
	// Resent is set if an earlier copy of the call went unanswered, and so may have run.
	Resent bool

	home *buffer
}

// Free lets a later reply reuse the memory of Body, to which nothing may refer
// afterwards. It is optional. Call it on one copy of a Reply only.
func (r *Reply) Free() {
	frame{home: r.home}.free()
	r.Body, r.home = nil, nil
}

// NewClient does not connect: the first call does.
func NewClient(cfg Config) *Client {
	c := &Client{cfg: cfg.withDefaults(), conns: map[*clientConn]struct{}{}}
	_, _ = rand.Read(c.id[:]) // It never fails.
	c.life, c.end = context.WithCancel(context.Background())
	return c
}

// Call is [Client.Do] for an idempotent call.
func (c *Client) Call(ctx context.Context, method string, request []byte) ([]byte, error) {
	reply, err := c.Do(ctx, Request{Method: method, Body: request})
	return reply.Body, err
}

// Do makes a call. It tries again, byte for byte and within [Config.Retry], after a
// network failure and when the server is in standby or not ready. Errors are [*Error].
func (c *Client) Do(ctx context.Context, req Request) (Reply, error) {
	if len(req.Body) > c.cfg.MaxRequestBytes-headerAllowance {
		// Hadoop would drop the connection without a word.
		err := fmt.Errorf("%w: the request has %d bytes, and ipc.maximum.data.length is %d", ErrTooLarge, len(req.Body), c.cfg.MaxRequestBytes)
		return Reply{}, &Error{Method: req.Method, Addresses: c.cfg.Addresses, Err: err}
	}
	id := c.lastID.Add(1) & math.MaxInt32
	r := retrier{client: c, method: req.Method}
	for {
		conn, err := c.connect(ctx, &r)
		if err == nil {
			call := &call{Request: req, id: id, retry: r.sent, patience: r.patience()}
			var unanswered bool
			unanswered, err = conn.roundTrip(ctx, call)
			if err == nil {
				return Reply{Body: call.reply.data, Resent: r.mayHaveRun, home: call.reply.home}, nil
			}
			if errors.Is(err, errRetired) {
				continue
			}
			if call.sent {
				r.sent++
			}
			r.mayHaveRun = r.mayHaveRun || unanswered
		}
		if err := r.wait(ctx, conn, err, req.NotIdempotent); err != nil {
			return Reply{}, err
		}
	}
}

// Address is the server in use, or the next to be tried.
func (c *Client) Address() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.cfg.Addresses) == 0 {
		return ""
	}
	return c.cfg.Addresses[c.preferred]
}

// Close ends every call with [ErrClosed] and waits for the client's goroutines. It may be repeated.
func (c *Client) Close() error {
	c.mu.Lock()
	c.end()
	conns := slices.Collect(maps.Keys(c.conns))
	c.mu.Unlock()
	for _, conn := range conns {
		conn.fail(ErrClosed)
	}
	c.workers.Wait()
	return nil
}

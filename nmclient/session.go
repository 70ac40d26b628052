package nmclient

import (
	"bytes"
	"cmp"
	"container/list"
	"context"
	"errors"
	"net"
	"time"

	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

const defaultIdleTimeout = 10 * time.Second

// A session is a goroutine that holds one of the pool's places, and sends one
// node's calls a batch at a time.
type session struct {
	node   *node
	cancel context.CancelFunc
	work   chan struct{}

	// Client.mu guards these.
	list      *list.List // nil while it may not be displaced
	element   *list.Element
	since     time.Time
	turnBegan time.Time
	dismissed bool

	// Only the session's goroutine uses these.
	rpc      *rpc.Client
	token    records.Token
	outcomes []wire.NodeOutcome
}

func (c *Client) openSession(n *node) {
	ctx, cancel := context.WithCancel(context.Background())
	s := &session{node: n, cancel: cancel, work: make(chan struct{}, 1), turnBegan: time.Now()}
	n.session, n.waiting = s, false
	c.pool.open++
	c.pool.markBusy(s)
	c.running.Go(func() {
		c.serve(ctx, s)
		s.disconnect()

		c.mu.Lock()
		defer c.mu.Unlock()
		c.pool.open--
		c.pool.leaving--
		n.session = nil
		c.attend(n)
		c.dispatch()
	})
}

// serve returns once s has been dismissed.
func (c *Client) serve(ctx context.Context, s *session) {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.pool.dismiss(s)
	idleTimeout := cmp.Or(c.rpc.IdleTimeout, defaultIdleTimeout)
	idle := time.NewTimer(idleTimeout)
	defer idle.Stop()
	var batch []*call
	for ctx.Err() == nil {
		if batch = c.nextBatch(s.node, batch[:0]); len(batch) > 0 {
			answered := c.exchange(ctx, s, batch)
			clear(batch)
			if !answered || c.pool.waiters() > c.pool.leaving && time.Since(s.turnBegan) > turnLength {
				return
			}
			continue
		}
		c.pool.file(s, &c.pool.idle)
		c.dispatch()
		c.mu.Unlock()
		idle.Reset(idleTimeout)
		select {
		case <-s.work:
			c.mu.Lock()
		case <-idle.C:
			c.mu.Lock()
			return
		case <-ctx.Done():
			c.mu.Lock()
		}
	}
}

var errNoToken = errors.New("the RM has sent no token for this node")

// exchange sends batch and settles its calls. It reports whether the node is
// fit for more. It is called with c.mu held, and lets go of it meanwhile.
func (c *Client) exchange(ctx context.Context, s *session, batch []*call) (answered bool) {
	kind := batch[0].sends()
	token, ok := c.token(s.node)
	if !ok {
		for _, k := range batch {
			k.inFlight = false
			c.finish(k, errNoToken)
		}
		return true
	}
	// A connection keeps the identity that it began with.
	connected := s.rpc != nil && bytes.Equal(token.Identifier, s.token.Identifier)
	c.pool.markBusy(s)
	began := s.since
	if ops[kind].once {
		if !connected {
			// The node must answer something harmless before it is trusted
			// with a place from which it cannot be displaced.
			_, err := c.request(ctx, s, token, OpStatus, nil)
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return c.settleFailure(s, batch, began, err, false)
			}
		}
		c.pool.file(s, nil)
	}
	c.dispatch()
	reply, err := c.request(ctx, s, token, kind, batch)
	if err != nil {
		return c.settleFailure(s, batch, began, err, rpc.MayHaveRun(err) || errors.Is(err, wire.ErrMalformed))
	}
	s.node.failures = 0
	c.settleReply(s, batch, reply)
	clear(reply.Outcomes)
	s.outcomes = reply.Outcomes[:0]
	return true
}

// request makes one RPC, without c.mu.
func (c *Client) request(ctx context.Context, s *session, token records.Token, kind Op, batch []*call) (wire.NodeReply, error) {
	c.stats.Requests++
	c.mu.Unlock()
	defer c.mu.Lock()
	if s.rpc == nil || !bytes.Equal(token.Identifier, s.token.Identifier) {
		s.disconnect()
		cfg := c.rpc
		cfg.Addresses = []string{s.node.id.String()}
		cfg.Auth = rpc.TokenAuth(func() (records.Token, error) { return token, nil })
		s.rpc, s.token = rpc.NewClient(cfg), token
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = (*buffer)[:0]
	for _, k := range batch {
		*buffer = k.body.appendTo(*buffer)
	}
	reply, err := s.rpc.Do(ctx, rpc.Request{Method: ops[kind].method, Body: *buffer, NotIdempotent: true})
	if err != nil || !ops[kind].batched {
		return wire.NodeReply{}, err
	}
	defer reply.Free()
	return wire.DecodeNodeReply(ops[kind].method, reply.Body, s.outcomes)
}

func (s *session) disconnect() {
	if s.rpc != nil {
		_ = s.rpc.Close() // nothing is in flight
		s.rpc = nil
	}
}

func (c *Client) dial(ctx context.Context, network, address string) (net.Conn, error) {
	c.mu.Lock()
	c.stats.Dials++
	c.mu.Unlock()
	return c.cfg.Dial(ctx, network, address)
}

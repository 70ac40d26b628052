package nmclient

import (
	"bytes"
	"fmt"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

// A node starts a batch's containers under one lock, so batches are kept short.
const (
	maxBatchCalls = 256
	maxBatchBytes = 1 << 20
)

// A node holds the calls that are ready for one NodeManager. It exists while it
// has a session, waits for one, or pauses after a failure. Client.mu guards it.
type node struct {
	id    records.NodeID
	ready [len(ops)]queue // by the kind of request
	count int             // of all that are ready
	turn  Op              // the kind that was sent last

	session *session
	waiting bool
	pause   *time.Timer

	failures int // since it last answered
	silent   time.Time
	refused  []byte // the identifier of a token that it would not take
}

func (n *node) push(k *call) {
	n.ready[k.sends()].push(k)
	n.count++
}

func (n *node) pop(kind Op) *call {
	n.count--
	return n.ready[kind].pop()
}

func (n *node) stop() {
	if n.pause != nil {
		n.pause.Stop()
	}
	if n.session != nil {
		n.session.cancel()
	}
}

// offer makes k ready at its node.
func (c *Client) offer(k *call) {
	n := c.nodes[k.Container.Node]
	if n == nil {
		n = &node{id: k.Container.Node}
		c.nodes[n.id] = n
	}
	n.push(k)
	c.attend(n)
}

// attend sees to it that n's calls get sent, or forgets n if it has none.
func (c *Client) attend(n *node) {
	switch {
	case n.session != nil:
		c.pool.wake(n.session)
	case n.waiting || n.pause != nil || c.closed:
	case n.count == 0:
		delete(c.nodes, n.id)
	default:
		c.pool.enqueue(n)
		c.dispatch()
	}
}

// nextBatch takes calls that can share a request. The kinds take turns.
func (c *Client) nextBatch(n *node, batch []*call) []*call {
	now := time.Now()
	for len(batch) == 0 && n.count > 0 {
		n.turn = (n.turn + 1) % Op(len(ops))
		limit, size := 1, 0
		if ops[n.turn].batched {
			limit = maxBatchCalls
		}
		for q := &n.ready[n.turn]; q.len > 0; {
			if q.first.batchLimit > 0 {
				limit = min(limit, q.first.batchLimit)
			}
			if size += q.first.body.len(); len(batch) >= limit || len(batch) > 0 && size > maxBatchBytes {
				break
			}
			if k := n.pop(n.turn); c.stillWanted(k, now) {
				k.inFlight = true
				batch = append(batch, k)
			}
		}
	}
	return batch
}

// stillWanted reports whether k should be sent, and otherwise deals with it.
func (c *Client) stillWanted(k *call, now time.Time) bool {
	// An uncertain start is seen through even if it is abandoned, or a later
	// stop could reach the node before it.
	unsettled := k.Op == OpStart && k.uncertain
	switch {
	case k.abandoned && !unsettled:
		c.finish(k, errWithdrawn)
	case k.doubt == nil && !k.expires.IsZero() && now.After(k.expires):
		c.fail(k, fmt.Errorf("%w, at %s", ErrTokenExpired, k.expires.UTC().Format(time.RFC3339)))
	default:
		return true
	}
	return false
}

// token picks what to present to n.
func (c *Client) token(n *node) (records.Token, bool) {
	token, ok := c.cfg.NMTokens.Get(n.id)
	if n.refused != nil && bytes.Equal(token.Identifier, n.refused) {
		if proven, has := c.proven[n.id]; has {
			return proven, true
		}
	}
	return token, ok
}

// backOff follows a request that n did not answer. It ends the calls that have
// waited long enough, and has the rest tried again after a pause.
func (c *Client) backOff(n *node, began time.Time, cause error) {
	if n.failures++; n.failures == 1 {
		n.silent = began
	}
	if c.outOfTime(n.silent) {
		for kind := range n.ready {
			for range n.ready[kind].len {
				if k := n.pop(Op(kind)); c.outOfTime(k.made) {
					c.finish(k, cause)
				} else {
					n.push(k)
				}
			}
		}
	}
	n.pause = c.after(c.pace.Delay(n.failures-1), func() {
		n.pause = nil
		c.attend(n)
	})
}

func (c *Client) outOfTime(since time.Time) bool {
	return c.cfg.RetryFor >= 0 && time.Since(since) >= c.cfg.RetryFor
}

// after runs f under c.mu once d has passed, unless the client has been closed.
func (c *Client) after(d time.Duration, f func()) *time.Timer {
	return time.AfterFunc(d, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.closed {
			f()
		}
	})
}

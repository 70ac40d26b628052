package nmclient

import (
	"context"
	"errors"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

// A chain holds the unfinished calls on one container, in order. Only the first
// is offered to its node.
type chain struct{ first, last *call }

// submit starts k on its way. Unless the client is closed, or k's caller
// abandons it, k is reported exactly once.
func (c *Client) submit(k *call) {
	k.made = time.Now()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		if k.done != nil {
			c.report(k, ErrClosed)
		}
		return
	}
	if c.cfgErr != nil {
		k.refusal = c.cfgErr
	}
	c.stats.Pending++
	ch, busy := c.chains[k.Container.ID]
	if busy {
		ch.last.after = k
		c.chains[k.Container.ID] = chain{ch.first, k}
		return
	}
	c.chains[k.Container.ID] = chain{k, k}
	c.widest = max(c.widest, len(c.chains))
	if k.refusal != nil {
		c.finish(k, k.refusal)
		return
	}
	c.offer(k)
}

// finish reports k, the first of its chain, and lets the next call go.
func (c *Client) finish(k *call, err error) {
	id := k.Container.ID
	for {
		next := k.after
		k.after = nil
		c.stats.Pending--
		c.report(k, err)
		if k = next; k == nil {
			c.dropChain(id)
			return
		}
		if err = k.refusal; err == nil {
			c.chains[id] = chain{k, c.chains[id].last}
			c.offer(k)
			return
		}
	}
}

func (c *Client) dropChain(id records.ContainerID) {
	const worthShrinking = 1024 // a map keeps the room that it once needed
	if delete(c.chains, id); len(c.chains) == 0 && c.widest > worthShrinking {
		c.chains, c.widest = map[records.ContainerID]chain{}, 0
	}
}

// errWithdrawn ends a call that nobody waits for any more.
var errWithdrawn = errors.New("withdrawn")

// report gives k's outcome to whoever wants it.
func (c *Client) report(k *call, err error) {
	k.body = body{}
	if err != nil {
		e := k.failure(err)
		e.unusable = k.Op == OpStart && k.refusal == nil &&
			!errors.Is(err, records.ErrInvalidLaunch) && !errors.Is(err, ErrAlreadyStarted) && !errors.Is(err, ErrClosed)
		k.err = e
	}
	if k.Op == OpStart && err != nil {
		c.stats.StartFailures++
	} else if k.Op == OpStart {
		c.stats.Started++
		c.stats.StartLatency.Observe(time.Since(k.made))
	}
	switch {
	case k.abandoned:
	case k.done != nil:
		k.done <- k
		k.done = nil
	default:
		c.post(k)
	}
}

func (k *call) failure(err error) *Error {
	reads := k.Op == OpStatus || k.Op == OpLocalizations || k.signal != 0
	return &Error{
		Op: k.Op, Container: k.Container.ID, Node: k.Container.Node, Err: err,
		uncertain: (k.uncertain || k.inFlight) && !reads,
	}
}

// wait submits k and returns its result.
func (c *Client) wait(ctx context.Context, k *call) (result Result) {
	c.waitAll(ctx, []*call{k}, func(r *Result) { result = *r })
	return result
}

// waitAll submits calls and hands each one's result to handle as it comes.
func (c *Client) waitAll(ctx context.Context, calls []*call, handle func(*Result)) {
	done := make(chan *call, len(calls))
	for _, k := range calls {
		if k.done = done; ctx.Err() == nil {
			c.submit(k)
		}
	}
	for range calls {
		select {
		case k := <-done:
			handle(new(k.result()))
		case <-ctx.Done():
			for _, result := range c.abandon(calls, ctx.Err()) {
				handle(&result)
			}
			for len(done) > 0 {
				handle(new((<-done).result()))
			}
			return
		}
	}
}

// abandon gives up waiting for those of calls that are unreported, and returns
// results for them.
func (c *Client) abandon(calls []*call, cause error) (results []Result) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, k := range calls {
		if k.done != nil {
			k.abandoned = true
			results = append(results, Result{Op: k.Op, Container: k.Container, Err: k.failure(cause)})
		}
	}
	return results
}

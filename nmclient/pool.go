package nmclient

import (
	"container/list"
	"time"
)

// turnLength is how long a session may keep its place, without an answer or
// with ever more work, while another node waits.
const turnLength = time.Second

// A pool shares out the right to a connection. Client.mu guards it.
//
// When it is full, a waiting node displaces the session that has been idle
// longest, or else the one that has gone longest without an answer. Nodes that
// have been failing wait behind the others, and the more they have failed the
// longer they leave a session alone, so slow nodes do not displace each other
// for ever.
type pool struct {
	open    int // sessions
	leaving int // those that have been told to end

	idle, busy       list.List // of *session, oldest first
	healthy, failing list.List // of waiting *node

	timer *time.Timer
	due   time.Time
}

func (p *pool) enqueue(n *node) {
	if n.waiting = true; n.failures == 0 {
		p.healthy.PushBack(n)
	} else {
		p.failing.PushBack(n)
	}
}

func (p *pool) waiters() int { return p.healthy.Len() + p.failing.Len() }

// file moves s to the end of a list, or takes it off its list if to is nil.
func (p *pool) file(s *session, to *list.List) {
	if s.list == to && to != nil {
		to.MoveToBack(s.element)
		return
	}
	if s.list != nil {
		s.list.Remove(s.element)
	}
	if s.list = to; to != nil {
		s.element = to.PushBack(s)
	}
}

// markBusy notes that s waits for its node from now on.
func (p *pool) markBusy(s *session) {
	s.since = time.Now()
	p.file(s, &p.busy)
}

// wake tells s, if it is idle, that its node has work.
func (p *pool) wake(s *session) {
	if s.list == &p.idle {
		p.markBusy(s)
		s.turnBegan = s.since
		s.work <- struct{}{}
	}
}

// dismiss tells s to end.
func (p *pool) dismiss(s *session) {
	if !s.dismissed {
		s.dismissed = true
		p.leaving++
		p.file(s, nil)
		s.cancel()
	}
}

func (p *pool) stopTimer() {
	if p.timer != nil {
		p.timer.Stop()
		p.timer = nil
	}
}

// dispatch gives free places to waiting nodes, and makes room for the rest.
func (c *Client) dispatch() {
	p := &c.pool
	if c.closed {
		return
	}
	for p.open < c.cfg.MaxConnections && p.waiters() > 0 {
		from := &p.healthy
		if from.Len() == 0 {
			from = &p.failing
		}
		c.openSession(from.Remove(from.Front()).(*node))
	}
	for p.leaving < p.waiters() && p.idle.Len() > 0 {
		p.dismiss(p.idle.Front().Value.(*session))
	}
	for p.leaving < p.waiters() && p.busy.Len() > 0 {
		patience := turnLength
		if p.leaving >= p.healthy.Len() {
			patience <<= min(p.failing.Front().Value.(*node).failures, 6)
		}
		oldest := p.busy.Front().Value.(*session)
		if due := oldest.since.Add(patience); time.Until(due) > 0 {
			c.dispatchAt(due)
			return
		}
		p.dismiss(oldest)
	}
}

func (c *Client) dispatchAt(due time.Time) {
	p := &c.pool
	if p.timer == nil || due.Before(p.due) {
		p.stopTimer()
		p.due, p.timer = due, c.after(time.Until(due), func() {
			p.stopTimer()
			c.dispatch()
		})
	}
}

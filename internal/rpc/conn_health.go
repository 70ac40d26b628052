package rpc

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// How a client's connection keeps time, and how it ends.

func (c *clientConn) ping(ctx context.Context) {
	if c.cfg.PingInterval < 0 || !tryTake(c.writeTurn) {
		return
	}
	if now := time.Now(); now.Sub(c.lastWrite) >= c.cfg.PingInterval {
		c.lastWrite = now
		c.write(ctx, requestHeader{idPing, noRetryCount, c.clientID}.append(nil))
	}
	<-c.writeTurn
}

func (c *clientConn) patrolInterval() time.Duration {
	interval := min(patrolInterval, c.cfg.CallTimeout)
	if c.cfg.PingInterval > 0 {
		return min(interval, c.cfg.PingInterval)
	}
	return interval
}

// patrol renews a lapsed deadline, unless a call is overdue, which fails the
// connection. Callers must look at their context afterwards: the renewal undoes a wake.
func (c *clientConn) patrol(renew func(time.Time) error) bool {
	now := time.Now()
	left, slow := c.survey(now)
	if left <= 0 {
		c.fail(&networkError{fmt.Errorf("%w from %s within %v", errStalled, c.address, c.cfg.CallTimeout)})
		return false
	}
	if slow {
		c.onSlow()
	}
	if err := renew(now.Add(left)); err != nil {
		c.fail(&networkError{err})
		return false
	}
	return true
}

// survey gives the time until the next patrol is due, and whether any call is past its patience.
func (c *clientConn) survey(now time.Time) (left time.Duration, slow bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	left = c.patrolInterval()
	for _, call := range c.calls {
		if waited := c.waited(call, now); !call.answered() {
			left, slow = min(left, c.cfg.CallTimeout-waited), slow || waited >= call.patience
		}
	}
	return left, slow
}

// waited includes the waits of earlier callers that no reply has ended: a
// stalled server must be left even if every caller's deadline is short.
func (c *clientConn) waited(call *call, now time.Time) time.Duration {
	if call.replies == c.replies {
		return now.Sub(call.start) + call.silence
	}
	return now.Sub(call.start)
}

func (c *clientConn) closeIfIdle() {
	c.mu.Lock()
	left := c.cfg.IdleTimeout
	if len(c.calls) == 0 {
		left = time.Until(c.lastUsed.Add(left))
	}
	if left > 0 && c.err == nil {
		c.idle.Reset(left)
	}
	c.mu.Unlock()
	if left <= 0 {
		c.retire()
	}
}

// retire takes no more calls, and closes the connection when those in flight have left.
func (c *clientConn) retire() {
	c.mu.Lock()
	c.retired = true
	unused := len(c.calls) == 0
	c.mu.Unlock()
	if unused {
		c.fail(errRetired)
	}
}

// usable reports whether the connection takes calls.
func (c *clientConn) usable() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err == nil && !c.retired
}

// verdict is the error, if any, that suggests that another server is the active
// one. Merely closing a connection that had been working does not.
func (c *clientConn) verdict() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if errors.Is(c.err, errStalled) || isNetwork(c.err) && c.replies == 0 {
		return c.err
	}
	return c.standby
}

func (c *clientConn) wasRefused() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.refused
}

// fail closes the connection. Calls in flight get the first error given.
func (c *clientConn) fail(err error) {
	c.mu.Lock()
	first := c.err == nil
	if first {
		c.err = err
		c.idle.Stop()
		close(c.dead)
	}
	c.mu.Unlock()
	_ = c.socket.Close()
	if first {
		c.onClose()
	}
}

package rpc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

const (
	firstDelay = 100 * time.Millisecond
	// defaultMaxDelay is short enough to find a new RM promptly, and costs a standby one refused connection.
	defaultMaxDelay = 2 * time.Second
	// firstPatience is how long a call waits before the client sees whether another server has become active.
	firstPatience = 5 * time.Second
)

// Retry says how long a call keeps trying. Whatever it says, every address is
// tried, and a connection that turns out to be closed is replaced once.
type Retry struct {
	// MaxWait counts from a call's first failure. Zero means no waiting, and a negative value no limit.
	MaxWait time.Duration
	// MaxDelay caps the pause between attempts, which doubles from 100 ms. Zero means 2 s.
	MaxDelay time.Duration
}

// Delay is the pause after the given number of earlier ones. Jitter keeps a cluster's AMs out of step.
func (r Retry) Delay(pauses int) time.Duration {
	d := min(firstDelay<<min(pauses, 16), cmp.Or(max(r.MaxDelay, 0), defaultMaxDelay))
	return d - rand.N(d/4+1)
}

// Attempt is a failure that will be retried.
type Attempt struct {
	Method string
	// Number counts the call's failures from 1.
	Number int
	// Err names the server or servers that failed.
	Err error
	// Delay is the pause before the next attempt.
	Delay time.Duration
}

// retrier is the history of one call.
type retrier struct {
	client     *Client
	method     string
	sent       int32
	mayHaveRun bool
	handshake  bool // where the latest failure arose

	failures, pauses, stalls int
	first                    time.Time
	last                     error
	seen                     *search // the client's latest when this call last failed
}

// patience doubles with each stall, so that a call which is slow everywhere does finish.
func (r *retrier) patience() time.Duration { return firstPatience << min(r.stalls, 16) }

// wait returns nil when it is time to try again after err, and otherwise the
// call's error. Conn is nil if no connection could be made.
func (r *retrier) wait(ctx context.Context, conn *clientConn, err error, notIdempotent bool) error {
	c := r.client
	addresses := c.cfg.Addresses
	if conn != nil {
		addresses = addresses[conn.index : conn.index+1]
	}
	r.failures++
	r.handshake = conn == nil || conn.wasRefused()
	switch {
	case ctx.Err() != nil && (errors.Is(err, ctx.Err()) || transient(err)):
		return r.interrupted(ctx.Err())
	case !transient(err):
		return r.fail(addresses, err)
	case notIdempotent && r.mayHaveRun:
		return r.fail(addresses, fmt.Errorf("%w: %w", ErrConnectionLost, err))
	}
	if r.last = err; r.failures == 1 {
		r.first = time.Now()
	}
	delay, ok := r.nextDelay(conn != nil, err)
	if !ok {
		return r.fail(c.cfg.Addresses, fmt.Errorf("%w after %v: %w", ErrUnreachable, time.Since(r.first).Round(time.Millisecond), err))
	}
	c.mu.Lock()
	r.seen = c.search
	c.mu.Unlock()
	if c.cfg.OnRetry != nil {
		c.cfg.OnRetry(Attempt{r.method, r.failures, r.fail(addresses, err), delay})
	}
	if err := c.sleep(ctx, delay); err != nil {
		return r.interrupted(err)
	}
	return nil
}

func (r *retrier) nextDelay(connected bool, err error) (delay time.Duration, ok bool) {
	cfg := &r.client.cfg
	// Each server is worth one try with no pause, unless it asked for one or has just had all its time.
	free := len(cfg.Addresses)
	if errors.Is(err, errStalled) {
		r.stalls++
		free--
	} else if !connected || thrown(err, records.ErrNotReady) {
		free = 0
	}
	if r.failures <= free {
		return 0, true
	}
	delay = cfg.Retry.Delay(r.pauses)
	r.pauses++
	if cfg.Retry.MaxWait < 0 {
		return delay, true
	}
	left := cfg.Retry.MaxWait - time.Since(r.first)
	return min(delay, left), left > 0
}

func (r *retrier) interrupted(err error) error {
	if r.last != nil {
		err = fmt.Errorf("%w while retrying after: %s", err, r.last.Error())
	}
	return r.fail(r.client.cfg.Addresses, err)
}

func (r *retrier) fail(addresses []string, err error) error {
	return &Error{r.method, addresses, r.failures, r.mayHaveRun, r.handshake, err}
}

func (c *Client) sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return nil
	}
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-c.life.Done():
		return ErrClosed
	}
}

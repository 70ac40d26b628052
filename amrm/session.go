package amrm

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// call sends request, unchanged, until the RM answers or has been silent for too long.
func (c *Client) call(ctx context.Context, method string, request []byte) (rpc.Reply, error) {
	began := c.now()
	for failures := 1; ; failures++ {
		reply, err := c.rpc.Do(ctx, rpc.Request{Method: method, Body: request})
		if err == nil {
			return reply, nil
		}
		if !unanswered(err) || c.now()-began >= c.patience {
			return reply, explain(err)
		}
		delay := backoff(failures)
		c.noteRetry(rpc.Attempt{Method: method, Number: failures, Err: err, Delay: delay})
		if err := sleep(ctx, delay); err != nil {
			return reply, err
		}
	}
}

func (c *Client) noteRetry(attempt rpc.Attempt) {
	if attempt.Method == wire.MethodAllocate {
		c.mu.Lock()
		c.stats.HeartbeatFailures++
		c.mu.Unlock()
	}
	c.cfg.Logger.Warn("call to the RM failed, trying again", "method", attempt.Method, "failures", attempt.Number, "delay", attempt.Delay, "err", attempt.Err)
}

// backoff is the pause after some failures in a row: 50 ms, doubling up to 3.2 s.
func backoff(failures int) time.Duration {
	return 50 * time.Millisecond << min(failures-1, 6)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// registerRequest needs c.mu, or a client that is not yet shared.
func (c *Client) registerRequest() []byte {
	return wire.AppendRegisterRequest(nil, wire.RegisterRequest{
		Host: c.cfg.Host, RPCPort: int32(c.cfg.RPCPort), TrackingURL: c.trackingURL, Constraints: c.cfg.Constraints,
	})
}

func (c *Client) registerFirst(ctx context.Context) error {
	body, err := c.rpc.Call(ctx, wire.MethodRegister, c.registerRequest())
	switch {
	case err == nil:
		if err := c.applyRegistration(body); err != nil {
			return err
		}
	case !alreadyRegistered(err) || !rpc.MayHaveRun(err):
		return explain(err)
	case c.cfg.Attempt.Number > 1 && !c.cfg.NoKeptContainers:
		return fmt.Errorf("%w: %w", ErrRegistrationLost, err)
	default:
		// The RM registers an AM only once, but takes its heartbeats all the same.
		c.cfg.Logger.Warn("the reply to registration was lost, going on without it")
		c.registration.Lost = true
	}
	c.registered = true
	return nil
}

func (c *Client) applyRegistration(body []byte) error {
	reply, err := wire.Decode(body, wire.Reader.RegisterReply)
	if err != nil {
		return err
	}
	c.storeNMTokens(reply.NMTokens)
	c.mu.Lock()
	defer c.unlock()
	c.registration = Registration{
		MaxResource: reply.MaxResource, Queue: reply.Queue, ACLs: reply.ACLs, ResourceTypes: reply.ResourceTypes,
		SchedulesVCores: reply.SchedulesVCores, Profiles: reply.Profiles, ClientToAMKey: reply.ClientToAMKey,
	}
	c.ledger.Adopt(reply.Survivors, !c.registered, c.now())
	return nil
}

func (c *Client) storeNMTokens(tokens []wire.NMToken) {
	for _, t := range tokens {
		c.nmTokens.Set(t.Node, t.Token)
	}
}

// resync registers with an RM that has forgotten the AM, and has the ledger state everything again.
func (c *Client) resync(ctx context.Context) error {
	c.cfg.Logger.Warn("the RM has restarted, registering again", "rm", c.rpc.Address())
	c.mu.Lock()
	c.ledger.Resync()
	c.noPlacement = nil
	request := c.registerRequest()
	c.unlock()

	reply, err := c.call(ctx, wire.MethodRegister, request)
	if err == nil {
		err = c.applyRegistration(reply.Body)
	}
	// If the reply was lost, the earlier one still holds.
	if err != nil && !alreadyRegistered(err) {
		return fmt.Errorf("register again: %w", err)
	}
	c.mu.Lock()
	defer c.unlock()
	c.stats.Resyncs++
	c.emit(Resynced{c.containers()})
	return nil
}

// maxStrikes is how often in a row the RM may forget the AM, or fail a heartbeat
// that holds nothing to object to, before the client ends.
const maxStrikes = 10

// strike counts one such failure, and pauses unless it is the first.
func strike(ctx context.Context, strikes *int, err error) error {
	switch *strikes++; *strikes {
	case 1:
		return nil
	case maxStrikes:
		return fmt.Errorf("%d times in a row: %w", maxStrikes, err)
	}
	return sleep(ctx, backoff(*strikes-1))
}

// Finish reports the application's outcome, and waits until the RM has confirmed
// it; the RM then ends any containers that remain. Diagnostics are cut to 64 KiB.
// Releases that no heartbeat has carried yet are not sent; [Client.Sync] waits for them.
//
// The client takes no more work from the call on. If ctx ends first it keeps
// trying until it is closed, and Finish can be called again to wait; the first
// call's outcome stands.
func (c *Client) Finish(ctx context.Context, status records.FinalStatus, diagnostics string) error {
	if status > records.Ended {
		return fmt.Errorf("amrm: finish: %v is not a final status", status)
	}
	diagnostics = cutDiagnostics(diagnostics)
	c.mu.Lock()
	if c.finish == nil {
		c.finish = &wire.FinishRequest{Status: status, Diagnostics: diagnostics, TrackingURL: c.historyURL}
	}
	c.mu.Unlock()
	wake(c.wakeHeartbeat)
	select {
	case <-c.done:
	case <-ctx.Done():
	}
	switch err := c.Err(); {
	case err == nil:
		return fmt.Errorf("amrm: finish: the RM has not confirmed it: %w", context.Cause(ctx))
	case errors.Is(err, ErrFinished):
		return nil
	default:
		return err
	}
}

const maxDiagnostics = 64 << 10

// cutDiagnostics keeps the start of text, as valid UTF-8 that the RM stores whole.
func cutDiagnostics(text string) string {
	size := len(text)
	if text = strings.ToValidUTF8(text[:min(size, maxDiagnostics+1)], "?"); size <= maxDiagnostics {
		return text
	}
	mark := fmt.Sprintf("\n[cut from %d bytes]", size)
	return strings.ToValidUTF8(text[:min(len(text), maxDiagnostics-len(mark))], "") + mark
}

// unregister repeats the request until the RM has stored the outcome. It returns ErrFinished then.
func (c *Client) unregister(ctx context.Context, finish *wire.FinishRequest) error {
	request := wire.AppendFinishRequest(nil, *finish)
	began, strikes := c.now(), 0
	for pause := 2 * time.Millisecond; ; pause = min(2*pause, 100*time.Millisecond) {
		reply, err := c.call(ctx, wire.MethodFinishMaster, request)
		var answer wire.FinishReply
		if err == nil {
			strikes = 0
			answer, err = wire.Decode(reply.Body, wire.Reader.FinishReply)
		} else if errors.Is(err, records.ErrNotRegistered) {
			if err = strike(ctx, &strikes, err); err == nil {
				err = c.resync(ctx)
			}
		}
		switch {
		case err != nil:
			return fmt.Errorf("finish: %w", err)
		case answer.Unregistered:
			return ErrFinished
		case c.now()-began > 2*c.patience && strikes == 0:
			return fmt.Errorf("finish: no confirmation in %v: %w", 2*c.patience, records.ErrUnreachable)
		}
		if err := sleep(ctx, pause); err != nil {
			return err
		}
	}
}

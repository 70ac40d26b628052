package amrm

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/spindle-yarn/spindle/amrm/internal/ledger"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// run is the life of the client.
func (c *Client) run() {
	ctx, stop := context.WithCancel(c.closing)
	defer stop()
	if !c.racks.Flat() {
		c.goroutines.Go(func() { c.lookUpRacks(ctx) })
	}
	h := heart{Client: c, pacer: newPacer(c.cfg, c.now()), timer: time.NewTimer(time.Hour)}
	defer h.timer.Stop()
	var err error
	for err == nil {
		err = h.step(ctx)
	}
	if ctx.Err() != nil && !errors.Is(err, ErrFinished) {
		err = ErrClosed
	}
	_ = c.rpc.Close() // there is nothing left to lose
	c.mu.Lock()
	c.err = fmt.Errorf("amrm: %v: %w", c.cfg.Attempt, err)
	c.mu.Unlock()
	close(c.done)
}

// heart is the state of the heartbeat's goroutine.
type heart struct {
	*Client
	pacer   pacer
	timer   *time.Timer
	strikes int
	reply   wire.AllocateReply // whose lists serve one heartbeat after another
	// readsScheduling is set once the RM is known to understand scheduling requests.
	readsScheduling bool
}

// step sends a heartbeat if one is due, and otherwise waits until that may have changed.
func (h *heart) step(ctx context.Context) error {
	now := h.now()
	h.mu.Lock()
	if finish := h.finish; finish != nil {
		h.mu.Unlock()
		return h.unregister(ctx, finish)
	}
	h.pacer.setInterval(h.interval)
	h.planned = h.ledger.Work()
	work := h.planned
	work.Urgent = work.Urgent || h.nextSync != nil || len(h.syncs) > 0 && (work.Asks || work.Other)
	if due := h.pacer.due(work); due > now {
		h.mu.Unlock()
		h.timer.Reset(due - now)
		select {
		case <-h.timer.C:
		case <-h.wakeHeartbeat:
		case <-ctx.Done():
		}
		return ctx.Err()
	}
	request := h.ledger.Build(h.pacer.takesAsks(work, now), h.progress)
	if h.nextSync != nil {
		h.syncs, h.nextSync = append(h.syncs, h.nextSync), nil
	}
	left := h.ledger.Work()
	h.unlock()
	return h.beat(ctx, request, !left.Urgent && !left.Asks && !left.Other && !left.Waiting)
}

// beat sends one heartbeat, which is whole if it holds every change so far.
func (h *heart) beat(ctx context.Context, request ledger.Heartbeat, whole bool) error {
	rows := request.Rows + request.Scheduling
	began := h.now()
	answer, err := h.call(ctx, wire.MethodAllocate, request.Body)
	now := h.now()
	if err != nil {
		h.pacer.sent(now, rows > 0, true)
		return h.failed(ctx, err)
	}
	reply := &h.reply
	defer reply.Reset()
	if wire.NewReader(answer.Body, &err).AllocateReplyInto(reply); err != nil {
		return fmt.Errorf("heartbeat: %w", err)
	}
	answer.Free()
	h.strikes = 0
	if h.ignoresScheduling(ctx, request) {
		h.mu.Lock()
		h.noPlacement = errPlacementUnknown
		h.ledger.Ignored(errPlacementUnknown)
		h.unlock()
	}
	h.pacer.sent(now, rows > 0, rows+request.Updates+len(reply.Allocated) > 0)
	h.apply(reply, began, now, whole)
	if log := h.cfg.Logger; log.Enabled(ctx, slog.LevelDebug) {
		log.Debug("heartbeat", "id", reply.ResponseID, "rows", rows, "releases", request.Releases,
			"allocated", len(reply.Allocated), "completed", len(reply.Completed), "took", now-began)
	}
	return nil
}

func (c *Client) apply(reply *wire.AllocateReply, began, now time.Duration, whole bool) {
	c.storeNMTokens(reply.NMTokens)
	if !reply.AMRMToken.IsZero() {
		c.storeAMRMToken(reply.AMRMToken)
	}
	c.mu.Lock()
	defer c.unlock()
	c.ledger.Apply(reply, c.now())

	last := c.cluster
	c.cluster = Cluster{reply.Headroom, int(reply.Nodes), reply.Priority, last.Collector, c.started.Add(now)}
	if len(reply.UpdatedNodes) > 0 {
		c.emit(NodesUpdated{reply.UpdatedNodes})
	}
	c.notePreemption(reply.Preemption)
	if c.stats.Heartbeats > 0 && reply.Priority != last.Priority {
		c.emit(PriorityChanged{reply.Priority})
	}
	if next := reply.Collector; next.Address != "" &&
		(next.Address != last.Collector.Address || !bytes.Equal(next.Token.Identifier, last.Collector.Token.Identifier)) {
		c.cluster.Collector = next
		c.emit(CollectorChanged{next})
	}
	c.stats.Heartbeats++
	c.stats.HeartbeatLatency.Observe(now - began)
	if whole {
		for _, synced := range c.syncs {
			close(synced)
		}
		c.syncs = nil
	}
}

// storeAMRMToken keeps a token under a new key for the next connection. The open one stays valid.
func (c *Client) storeAMRMToken(token records.Token) {
	if old, _ := c.cfg.Credentials.Token(records.AMRMTokenKind, ""); !bytes.Equal(old.Identifier, token.Identifier) {
		token.Service = old.Service
		c.cfg.Credentials.AddToken(token)
		c.cfg.Logger.Info("the AMRM token was rolled over")
	}
}

// failed deals with a heartbeat that failed, and returns an error if the client must end.
func (h *heart) failed(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	h.mu.Lock()
	h.stats.HeartbeatFailures++
	h.mu.Unlock()
	if errors.Is(err, records.ErrNotRegistered) {
		if err := strike(ctx, &h.strikes, err); err != nil {
			return fmt.Errorf("heartbeat: %w", err)
		}
		return h.resync(ctx)
	}
	blame, ok := rejection(err)
	if !ok {
		return fmt.Errorf("heartbeat: %w", err)
	}
	h.cfg.Logger.Warn("the RM rejected a heartbeat, looking for the cause", "err", err)
	h.mu.Lock()
	if blame == ledger.Scheduling {
		h.noPlacement = err
	}
	explained := h.ledger.Reject(err, blame)
	h.unlock()
	if !explained {
		if err := strike(ctx, &h.strikes, err); err != nil {
			return fmt.Errorf("heartbeat: %w", err)
		}
	}
	return nil
}

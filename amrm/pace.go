package amrm

import (
	"time"

	"github.com/spindle-yarn/spindle/amrm/internal/ledger"
)

// pacer decides when heartbeats go out. With the default interval of a second:
//
//   - changes to asks go at once, but no more than 4 times a second for long, so
//     that a steady stream costs the RM fewer rows than a fixed 200 ms beat does;
//   - while the RM owes something, polls start 25 ms apart and slow down as it
//     stays quiet, with no more than 10 heartbeats a second for long;
//   - otherwise there is one a second.
type pacer struct {
	idle, floor time.Duration
	asks, beats allowance
	// lastBeat is when the last heartbeat ended, lastActivity the last that asked or granted.
	lastBeat, lastActivity time.Duration
	begun                  bool
	collected              bool // the last heartbeat was sent to collect grants ahead of rows
}

// allowance permits a burst of uses, and then one in each period.
type allowance struct {
	period time.Duration
	burst  int
	next   time.Duration // when a use is next permitted
}

func (a *allowance) use(now time.Duration) {
	// Urgent uses exceed the allowance, and must not put off the others for long.
	a.next = min(max(a.next, now-time.Duration(a.burst-1)*a.period), now) + a.period
}

func newPacer(cfg Config, now time.Duration) pacer {
	const longAgo = -time.Duration(1 << 62)
	return pacer{
		floor: cfg.MinHeartbeatInterval, lastBeat: now - cfg.MinHeartbeatInterval, lastActivity: now,
		asks: allowance{burst: 3, next: longAgo}, beats: allowance{burst: 20, next: longAgo},
	}
}

// setInterval sets the time between idle heartbeats, from which the other paces follow.
func (p *pacer) setInterval(idle time.Duration) {
	p.idle, p.asks.period, p.beats.period = idle, idle/4, idle/10
}

// due returns when the next heartbeat should go.
func (p *pacer) due(work ledger.Work) time.Duration {
	due := p.lastBeat + p.idle
	switch {
	case work.Urgent:
		due = p.lastBeat
	case work.Other:
		due = min(due, p.beats.next)
	case work.Expecting || !p.begun:
		due = min(due, max(p.beats.next, p.lastBeat+max((p.lastBeat-p.lastActivity)/4, p.idle/40)))
	}
	if work.Asks {
		due = min(due, p.asks.next)
	}
	return max(due, p.lastBeat+p.floor)
}

// takesAsks reports whether the heartbeat that goes now should carry changes to asks.
// A count sent while grants wait at the RM revives the demand that they met, so
// a heartbeat without rows collects those first.
func (p *pacer) takesAsks(work ledger.Work, now time.Duration) bool {
	allowed := work.Asks && now >= p.asks.next
	p.collected = allowed && !work.Urgent && work.Contended && !p.collected && now-p.lastBeat > 2*p.floor
	return work.Urgent || allowed && !p.collected
}

// sent notes a heartbeat that ended now.
func (p *pacer) sent(now time.Duration, rows, active bool) {
	p.lastBeat, p.begun = now, true
	p.beats.use(now)
	if rows {
		p.asks.use(now)
	}
	if active {
		p.lastActivity = now
	}
}

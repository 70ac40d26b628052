package ledger

import (
	"slices"
	"time"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// maxRows is the number of rows past which further keys wait for the next
// heartbeat, so that none nears the RM's limit on the size of a request.
const maxRows = 250_000

// batch is the part of a heartbeat that the RM might reject.
type batch struct {
	keys    []*key
	updates []sentUpdate
}

type sentUpdate struct {
	holding *Holding
	update  *records.ContainerUpdate
}

// flight is the heartbeat that awaits its answer.
type flight struct {
	batch
	trial    bool
	request  wire.AllocateRequest // but for its rows, which come by the thousand and go straight into body
	body     []byte
	rowCount int
	rows     []keyRow // hosts and racks
	releases []*Holding
}

// Work says what the next heartbeat could carry.
type Work struct {
	// Urgent is a repair: a count that the RM has wrong, a resync, or the search for a rejected item.
	Urgent bool
	// Asks are changes to what is asked for. They are Contended if the RM may
	// have grants for them that the AM has not collected.
	Asks, Contended bool
	// Other is releases, blacklist changes, updates or the tracking URL.
	Other bool
	// Waiting means that an ask cannot be sent yet, for want of a rack or because its ID is not free.
	Waiting bool
	// Expecting means that the RM owes the AM a grant, an update or a completion.
	Expecting bool
}

// Work says what there is to do.
func (l *Ledger) Work() Work {
	asks := len(l.changedKeys.keys)+len(l.changedScheduling.keys) > 0
	return Work{
		Urgent:    l.urgent || l.alone || len(l.trials) > 0,
		Asks:      asks,
		Contended: asks && l.contended,
		Other:     len(l.changedBlacklist)+len(l.updates) > 0 || l.urlChanged || len(l.releases) > 0 && !l.lowered(),
		Waiting:   len(l.waiting)+len(l.parked)+l.blocked > 0,
		Expecting: l.counts.Outstanding+l.counts.Held+l.updating > 0,
	}
}

func (l *Ledger) lowered() bool { return l.changedKeys.lowered || l.changedScheduling.lowered }

// SetTrackingURL changes the tracking URL.
func (l *Ledger) SetTrackingURL(url string) { l.trackingURL, l.urlChanged = url, true }

// Heartbeat is an encoded request, and the numbers of what it carries.
type Heartbeat struct {
	Body                                []byte
	ResponseID                          int32
	Rows, Scheduling, Releases, Updates int
}

// The usual sizes of a heartbeat's parts, in bytes.
const roomForBasics, roomForItem = 32, 48

// Build returns the next heartbeat, which leaves changes to asks for a later one unless withAsks.
func (l *Ledger) Build(withAsks bool, progress float32) Heartbeat {
	l.beat++
	l.flight = flight{request: wire.AllocateRequest{ResponseID: l.responseID, Progress: progress}}
	l.buildSettings()

	rows, requests := withAsks && len(l.changedKeys.keys) > 0, withAsks && len(l.changedScheduling.keys) > 0
	switch {
	case l.alone:
	case len(l.trials) > 0 && (l.trialTurn || !rows && !requests && len(l.updates) == 0):
		l.buildTrial()
	case requests && (l.schedulingTurn || !rows && len(l.updates) == 0):
		// Scheduling requests travel apart. CapacityScheduler.allocate drops them if
		// the call also changes a row, and the placement processor acts on them even
		// if the call is then rejected.
		l.buildKeys(&l.changedScheduling)
		l.schedulingTurn = false
	default:
		if rows {
			l.makeRoomForRows()
			l.buildKeys(&l.changedKeys)
		}
		l.buildUpdates()
		l.schedulingTurn = true
	}
	l.trialTurn = !l.flight.trial
	// The RM would grant the freed room to demand that has yet to be withdrawn.
	if l.lowered() && (!withAsks || !l.releasesWaited) {
		l.releasesWaited = l.releasesWaited || withAsks
	} else {
		l.buildReleases()
	}
	if len(l.changedKeys.keys)+len(l.changedScheduling.keys) == 0 {
		l.urgent, l.contended = false, false
	}
	f, req := &l.flight, &l.flight.request
	l.counts.Rows += uint64(f.rowCount + len(req.Scheduling))
	f.body = wire.AppendAllocateRequest(slices.Grow(f.body, roomForBasics+roomForItem*len(req.Release)), *req)
	return Heartbeat{f.body, req.ResponseID, f.rowCount, len(req.Scheduling), len(req.Release), len(req.Updates)}
}

func (l *Ledger) buildReleases() {
	req := &l.flight.request
	l.flight.releases, l.releases, l.releasesWaited = l.releases, nil, false
	req.Release = slices.Grow(req.Release, len(l.flight.releases))
	for _, h := range l.flight.releases {
		if h.state == releasing {
			req.Release = append(req.Release, h.ID)
		}
	}
}

// buildSettings adds the blacklist and the tracking URL.
func (l *Ledger) buildSettings() {
	req := &l.flight.request
	for name := range l.changedBlacklist {
		if l.blacklist[name] {
			req.Blacklist = append(req.Blacklist, name)
		} else {
			req.Unblacklist = append(req.Unblacklist, name)
		}
	}
	l.changedBlacklist = nil
	if l.urlChanged {
		req.TrackingURL, l.urlChanged = new(l.trackingURL), false
	}
}

func (l *Ledger) buildUpdates() {
	for _, h := range l.updates {
		if h.updateUnsent = false; h.update != nil {
			l.buildUpdate(h)
		}
	}
	l.updates = nil
}

func (l *Ledger) buildUpdate(h *Holding) {
	h.update.Version = l.Container(h).Version
	l.flight.request.Updates = append(l.flight.request.Updates, *h.update)
	l.flight.updates = append(l.flight.updates, sentUpdate{h, h.update})
}

func (l *Ledger) makeRoomForRows() {
	places := 0
	for _, k := range l.changedKeys.keys {
		places += len(k.changed)
	}
	l.flight.body = make([]byte, 0, roomForBasics+roomForItem*(len(l.changedKeys.keys)+2*places))
	l.flight.rows = make([]keyRow, 0, places)
}

// buildKeys adds what has changed under the keys in queue.
func (l *Ledger) buildKeys(queue *keyQueue) {
	keys, lowered := queue.keys, queue.lowered
	*queue = keyQueue{}      // first, since a key that is dropped queues its successor
	l.flight.keys = keys[:0] // filtered in place
	for i, k := range keys {
		if l.flight.rowCount+len(l.flight.request.Scheduling) >= maxRows {
			queue.keys, queue.lowered, l.urgent = append(queue.keys, keys[i:]...), lowered, true
			return
		}
		if k.queued = false; !k.suspect {
			l.buildKey(k)
		}
	}
}

func (l *Ledger) buildKey(k *key) {
	if !l.settle(k) || k.parked > 0 {
		return
	}
	f := &l.flight
	f.keys = append(f.keys, k)
	k.contended, k.sentAt = k.any.stated != 0, l.beat
	if s := k.shape; s.locality == scheduling {
		count := k.any.want
		if l.additive(k) {
			count -= k.any.stated
		}
		f.request.Scheduling = append(f.request.Scheduling, wire.SchedulingRequest{
			ID: k.id, Priority: s.priority, Count: count, Resource: s.resource, ExecutionType: s.execution, Tags: s.tags, Constraint: s.constraint,
		})
		k.any.stated, k.any.sentAt = k.any.want, l.beat
		// A request that is sent once means the same to both of the RM's handlers.
		l.seal(k)
		return
	}
	if l.differs(k) {
		l.buildRow(k, &k.any)
	}
	for _, r := range k.changed {
		l.buildRow(k, r)
		r.listed = false
		f.rows = append(f.rows, keyRow{k, r})
	}
	k.changed = nil
}

func (l *Ledger) buildRow(k *key, r *row) {
	s := k.shape
	out := wire.AskRow{
		ID: k.id, Priority: s.priority, Name: r.name, Count: r.want, ExecutionType: s.execution,
		Strict: s.locality.strict() && !r.named,
	}
	// The RM checks size and label even when the count is 0, so a withdrawal has neither.
	// OpportunisticContainerContext, though, finds its entries by size.
	if r.want > 0 || s.execution == records.Opportunistic && !k.refused {
		out.Resource = s.resource
	}
	if r.want > 0 && s.labelled && r == &k.any {
		out.Label = &s.label
	}
	l.flight.body = wire.AppendAllocateRow(l.flight.body, &out)
	l.flight.rowCount++
	r.stated, r.sentAt = r.want, l.beat
}

// Apply takes in the reply to the heartbeat in flight.
func (l *Ledger) Apply(reply *wire.AllocateReply, now time.Duration) {
	f := l.flight
	l.flight, l.alone, l.responseID = flight{}, false, reply.ResponseID
	for _, h := range f.releases {
		if h.state == releasing {
			h.state, h.Since = released, now
		}
	}
	for _, sent := range f.rows {
		if sent.row.stated == 0 {
			sent.key.mark(sent.row)
		}
	}
	l.touched = f.keys
	for _, k := range f.keys {
		k.accepted, k.suspect, k.touched = true, false, true
	}

	l.Adopt(reply.Survivors, false, now)
	for i := range reply.Allocated {
		l.grant(&reply.Allocated[i], now)
	}
	l.applyUpdates(reply)
	for i := range reply.Rejected {
		l.notPlaced(&reply.Rejected[i])
	}
	l.applyCompleted(reply.Completed)

	for _, k := range l.touched {
		if k.touched = false; l.settle(k) {
			l.enqueue(k)
		}
	}
	l.touched = nil
	l.expireReleases(now)
}

// Resync states everything again, for an RM that has forgotten the AM. It drops
// the heartbeat in flight, if there is one. The new registration carries the tracking URL.
func (l *Ledger) Resync() {
	l.flight, l.trials, l.alone, l.responseID, l.urlChanged = flight{}, nil, false, 0, false
	// No node would start what the old RM granted.
	for _, h := range l.parked {
		if h.state == parked {
			l.unpark(h)
			l.releaseSurplus(h)
		}
	}
	l.parked, l.releases, l.changedBlacklist = nil, nil, nil
	for h := range l.containers.all() {
		switch {
		case h.state == releasing || h.state == released:
			h.state = releasing
			l.releases = append(l.releases, h)
		case h.update != nil:
			l.sendUpdate(h)
		}
	}
	for name := range l.blacklist {
		l.blacklistChanged(name)
	}
	l.changedKeys.keys = slices.Grow(l.changedKeys.keys, l.keyCount)
	for k := range l.allKeys {
		k.forget()
		l.enqueue(k)
	}
	l.urgent = true
}

// forget notes that the RM has nothing under k.
func (k *key) forget() {
	k.any.stated, k.accepted, k.suspect, k.restate = 0, false, false, false
	for _, r := range k.rows {
		r.stated = 0
		k.mark(r)
	}
}

package ledger

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// ErrNotPlaced is the reason for a scheduling request that the RM gave up on.
var ErrNotPlaced = errors.New("the RM could not place the containers")

// grant takes in a container that the RM allocated.
func (l *Ledger) grant(c *records.Container, now time.Duration) {
	k := l.find(c.Priority, c.AllocationRequestID)
	if l.containers.get(slotOf(c.ID)) != nil {
		if k != nil && !l.additive(k) && k.any.stated > 0 {
			l.doubt(k)
		}
		return
	}
	h := &Holding{ID: c.ID, grantedAt: l.beat}
	l.containers.set(slotOf(c.ID), h)
	if k == nil {
		l.releaseSurplus(h)
		return
	}
	l.touch(k)
	var rack string
	if host := l.hostRow(k, c.Node); host != nil && host.rack != nil {
		rack = host.rack.name
	} else if len(k.rows) > 0 || l.blacklistsRacks > 0 {
		var known bool
		if rack, known = l.rackOf(c.Node.Host); !known {
			k.parked++
			h.record = new(*c)
			l.parked = append(l.parked, h)
			return
		}
	}
	l.place(k, h, c, rack, now)
}

func (l *Ledger) hostRow(k *key, node records.NodeID) *row {
	if len(k.rows) == 0 {
		return nil
	}
	if l.hasPorts {
		if r := k.rows[node.String()]; r != nil {
			return r
		}
	}
	return k.rows[node.Host]
}

// unpark returns the key of a parked grant, whose rows were held back meanwhile.
func (l *Ledger) unpark(h *Holding) *key {
	c := l.Container(h)
	k := l.find(c.Priority, c.AllocationRequestID)
	k.parked--
	l.enqueue(k)
	return k
}

// place matches a grant to an ask, or releases it.
func (l *Ledger) place(k *key, h *Holding, c *records.Container, rackName string, now time.Duration) {
	var host, rack *row
	if len(k.rows) > 0 {
		host, rack = l.hostRow(k, c.Node), k.rows[rackName]
	}
	l.followRM(k, h, c.ExecutionType, host, rack)

	a := k.oldestIn(host)
	if a == nil && k.shape.locality != strictHost {
		a = k.oldestIn(rack)
	}
	if a == nil && k.shape.locality != strictHost && k.shape.locality != strictRack {
		a = k.oldestIn(&k.any)
	}
	if a == nil || l.blacklisted(c.Node, rackName) {
		l.releaseSurplus(h)
		return
	}
	if a.granted < math.MaxInt32 {
		a.granted++
	}
	l.count(a, -1)
	h.Ask, h.Since, h.state = a, now, held
	l.counts.Held++
	h.record = l.cfg.Observer.Allocated(h, c)
}

// followRM counts down the rows that the RM did when it made the grant
// (LocalityAppPlacementAllocator): the total, the rack if it had demand, and then
// the host if it had.
func (l *Ledger) followRM(k *key, h *Holding, granted records.ExecutionType, host, rack *row) {
	// A grant that answers the very heartbeat that carried a row may be older than
	// the row, which then revived the demand. An opportunistic one is never older.
	raced := k.contended && !l.additive(k) && granted == records.Guaranteed
	k.restate = k.restate || raced && l.cfg.AutoCorrects && k.sentAt == h.grantedAt
	countDown := func(r *row) {
		switch {
		case r.stated <= 0:
		case raced && r.sentAt == h.grantedAt:
			r.stated = unknown
			l.urgent = l.urgent || r == &k.any
		default:
			r.stated--
		}
		k.mark(r)
	}
	countDown(&k.any)
	if rack == nil || rack.stated == 0 {
		// The RM grants a strict ask nothing outside its racks, so its mapping and ours differ.
		k.restate = k.restate || k.shape.locality.strict()
		return
	}
	countDown(rack)
	if host != nil {
		countDown(host)
	}
}

// doubt has k's total sent again.
func (l *Ledger) doubt(k *key) {
	if l.additive(k) {
		k.any.stated = max(k.any.stated-1, 0)
	} else {
		k.any.stated = unknown
	}
	l.touch(k)
}

// doubtAll has everything that the RM should have sent again.
func (l *Ledger) doubtAll() {
	for k := range l.allKeys {
		if k.any.stated != 0 && !l.additive(k) {
			k.restate = true
			l.doubt(k)
		}
	}
}

// touch has k settled once the whole reply has been applied.
func (l *Ledger) touch(k *key) {
	if !k.touched {
		k.touched = true
		l.touched = append(l.touched, k)
	}
}

// notPlaced counts off, from the newest asks, what the RM gave up on.
func (l *Ledger) notPlaced(rejected *wire.RejectedRequest) {
	k := l.find(rejected.Request.Priority, rejected.Request.ID)
	count := rejected.Request.Count
	if k == nil || k.shape.locality != scheduling || count <= 0 {
		return
	}
	l.touch(k)
	// Demand that the RM has and the AM no longer wants is the first to go.
	surplus := max(k.any.stated-k.any.want, 0)
	if k.any.stated != unknown {
		k.any.stated = max(k.any.stated-count, 0)
	}
	count -= surplus

	reason := "no node meets the constraint"
	if rejected.Reason == wire.CouldNotSchedule {
		reason = "the scheduler had no room on the chosen node"
	}
	err := fmt.Errorf("%w: %s", ErrNotPlaced, reason)
	for count > 0 && k.any.want > 0 {
		a := k.newestIn(&k.any)
		n := min(count, a.left)
		count -= n
		l.count(a, -n)
		l.cfg.Observer.Rejected(a, int(n), err)
	}
	// The scheduler handler repeats a rejection until the request is withdrawn.
	if k.any.want == 0 && !l.additive(k) {
		k.any.stated = unknown
	}
}

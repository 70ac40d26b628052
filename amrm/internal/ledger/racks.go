package ledger

import (
	"net"
	"slices"
	"strings"
	"time"
)

// hostOf strips the port that a name has under yarn.scheduler.include-port-in-node-name.
func hostOf(name string) string {
	if strings.Contains(name, ":") {
		if host, _, err := net.SplitHostPort(name); err == nil {
			return host
		}
	}
	return name
}

// rackOf returns the host's rack if that is known, and otherwise lists the host for a lookup.
func (l *Ledger) rackOf(host string) (string, bool) {
	rack, ok := l.cfg.Racks.Cached(host)
	if !ok && !l.lookedUp[host] {
		if l.lookedUp == nil {
			l.lookedUp = map[string]bool{}
		}
		l.lookedUp[host] = true
		l.lookups = append(l.lookups, host)
	}
	return rack, ok
}

// NeedsRacks reports whether [Ledger.Lookups] has any hosts to give.
func (l *Ledger) NeedsRacks() bool { return len(l.lookups) > 0 }

// Lookups returns the hosts whose racks are needed. The caller owes [Ledger.SetRacks] a rack for each.
func (l *Ledger) Lookups() []string {
	hosts := l.lookups
	l.lookups = nil
	return hosts
}

// SetRacks lets the asks and grants that waited for these hosts go on.
func (l *Ledger) SetRacks(hosts, racks []string, now time.Duration) {
	found := make(map[string]string, len(hosts))
	for i, host := range hosts {
		found[host] = racks[i]
		delete(l.lookedUp, host)
	}
	if len(l.lookedUp) == 0 {
		l.lookedUp = nil
	}
	l.unracked = keep(l.unracked, func(u keyRow) bool {
		rack, ok := found[hostOf(u.row.name)]
		if ok && !u.row.dead {
			u.row.rack = l.rowFor(u.key, rack, false)
			u.key.mark(u.row)
			l.enqueue(u.key)
		}
		return !ok
	})
	l.waiting = keep(l.waiting, func(a *Ask) bool {
		if a.state == waiting && l.link(a) {
			a.key.waiting--
		}
		return a.state == waiting
	})
	l.parked = keep(l.parked, func(h *Holding) bool {
		if h.state != parked {
			return false
		}
		c := l.Container(h)
		if rack, ok := found[c.Node.Host]; ok {
			l.place(l.unpark(h), h, &c, rack, now)
		}
		return h.state == parked
	})
}

// keep filters list in place, and lets go of its memory once it is empty.
func keep[T any](list []T, wanted func(T) bool) []T {
	if list = slices.DeleteFunc(list, func(item T) bool { return !wanted(item) }); len(list) == 0 {
		return nil
	}
	return list
}

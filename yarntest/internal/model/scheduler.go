package model

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest/internal/capacity"
)

// settle lets the scheduler catch up: now, or once GrantDelay has passed.
func (m *Cluster) settle() {
	switch {
	case !m.dirty || m.down || m.closed:
	case m.cfg.GrantDelay <= 0:
		m.schedule(nil)
	case m.passing == nil:
		m.passing = m.after(m.cfg.GrantDelay, func() {
			m.passing = nil
			m.schedule(nil)
		})
	}
}

// masterWaits reports whether an AM needs a container, and so cannot call to set the scheduler going.
func (m *Cluster) masterWaits() bool {
	return slices.ContainsFunc(m.alive, func(app *App) bool { return app.attempt.State == records.AttemptScheduled })
}

// schedule grants all that can be granted. In manual mode that is AMs' own
// containers, and what the chosen application asks for.
func (m *Cluster) schedule(chosen *App) {
	for m.dirty && !m.down {
		m.dirty = false
		for _, app := range m.alive {
			m.admit(app.attempt)
			app.attempt.noticed = app.attempt.noticed || app.attempt.wanting > 0
			app.attempt.held = m.cfg.Manual && app != chosen && app.attempt.State != records.AttemptScheduled
			m.grantIncreases(app.attempt)
		}
		m.grantReserved()
		for _, p := range m.partitions {
			m.pass++
			for p.all.open > 0 && m.serveQueue(m.queues.Root, p) {
				continue
			}
		}
		for _, k := range m.setAside {
			k.enqueue()
		}
		m.setAside = nil
	}
}

// serveQueue makes one grant or reservation below q. The least loaded queue
// goes first, and within a leaf the application of highest priority, then the oldest.
func (m *Cluster) serveQueue(q *capacity.Queue, p *partition) bool {
	below := q.Below
	if len(below) > 1 {
		below = slices.Clone(below)
		slices.SortStableFunc(below, func(a, b *capacity.Queue) int {
			return cmp.Or(cmp.Compare(a.Load(p.label), b.Load(p.label)), cmp.Compare(b.Capacity, a.Capacity))
		})
	}
	for _, child := range below {
		if m.serveQueue(child, p) {
			return true
		}
	}
	if len(below) > 0 {
		return false
	}
	for _, app := range m.alive {
		if a := app.attempt; app.queue == q && a.admitted && !a.held && a.stuckIn != m.pass && m.serveAttempt(a, p) {
			return true
		}
	}
	return false
}

// serveAttempt serves the first key that it can. A key that waits for room
// holds up those behind it; one that waits for particular nodes does not.
func (m *Cluster) serveAttempt(a *attempt, p *partition) bool {
	for waiting := a.waiting[p.label]; waiting != nil && waiting.Len() > 0; {
		k := (*waiting)[0]
		queue, user, size := a.app.queue, a.app.User, k.any.size
		if p.label == "" {
			queue.Visit()
		}
		within := queue.Admits(user, p.label, size, records.Resource{})
		if !within && (len(k.reservations) == 0 || !queue.Admits(user, p.label, size, size)) {
			return false // for now: a user's limit rises as others get containers
		}
		if n := m.place(k, p, size); n != nil {
			if !within {
				m.unreserve(k.reservations[0])
			}
			m.allocate(k, n)
			return true
		}
		if within && k.request == nil && len(k.reservations) < int(k.any.count) {
			k.pass = 0 // look at the named nodes again, for less
			n := m.place(k, p, m.queues.Min)
			if k.pass = 0; n != nil {
				m.reserve(k, n)
				return true
			}
		}
		if !k.any.strict && k.constraint.IsZero() {
			a.stuckIn = m.pass
			return false
		}
		k.dequeue()
		m.setAside = append(m.setAside, k)
	}
	return false
}

// place picks a node with room for need: node-local, else rack-local, else any.
func (m *Cluster) place(k *key, p *partition, need records.Resource) *node {
	usable := func(n *node) bool { return m.suits(k, n) }
	if len(k.local) > 0 {
		if n := m.placeLocally(k, p, need, usable); n != nil {
			return n
		}
	}
	if k.any.strict {
		return nil
	}
	// A rack with a row is either full or strict, which shuts its other nodes out.
	return p.all.find(need, func(n *node) bool { return k.local[n.Rack] == nil && usable(n) })
}

func (m *Cluster) placeLocally(k *key, p *partition, need records.Resource, usable func(*node) bool) *node {
	if k.names == nil || len(k.names) > 2*len(k.local) {
		k.names, k.pass = make([]string, 0, len(k.local)), 0
		for name := range k.local {
			k.names = append(k.names, name)
		}
		slices.Sort(k.names)
	}
	if k.pass != m.pass {
		k.pass, k.hostAt, k.rackAt = m.pass, 0, 0
	}
	nodeLocal := func(n *node) bool { return k.local[n.ID.Host] != nil && k.local[n.Rack] != nil && usable(n) }
	// Go through the nodes with room or the rows, whichever are fewer.
	if p.all.open < len(k.names)-k.hostAt {
		if n := p.all.find(need, nodeLocal); n != nil {
			return n
		}
		k.hostAt = len(k.names)
	}
	for ; k.hostAt < len(k.names); k.hostAt++ {
		for _, n := range m.nodeByHost[k.names[k.hostAt]] {
			if n.Label == p.label && n.reserved == nil && m.queues.Fits(need, n.room()) && nodeLocal(n) {
				return n
			}
		}
	}
	// A rack is served after some missed chances, and RegularContainerAllocator counts none for a strict ask.
	if k.any.strict && !m.cfg.StrictRacks {
		return nil
	}
	// Racks begin with a slash, and so lie together.
	first, _ := slices.BinarySearch(k.names, "/")
	for k.rackAt = max(k.rackAt, first); k.rackAt < len(k.names) && strings.HasPrefix(k.names[k.rackAt], "/"); k.rackAt++ {
		name := k.names[k.rackAt]
		if r := k.local[name]; r != nil && !r.strict {
			if n := p.racks[name].find(need, usable); n != nil {
				return n
			}
		}
	}
	return nil
}

// suits reports whether k could ever be served on n, locality aside.
func (m *Cluster) suits(k *key, n *node) bool {
	blacklist := k.attempt.blacklist
	return !blacklist[n.ID.Host] && !blacklist[n.Rack] && m.queues.Fits(k.any.size, n.Resource) && m.allows(k, n)
}

// reaches reports whether k's rows let it onto n.
func (k *key) reaches(n *node) bool {
	if rack := k.local[n.Rack]; rack != nil {
		return !rack.strict || k.local[n.ID.Host] != nil
	}
	return !k.any.strict
}

// reserve keeps n for an ask that does not fit there yet. The queue pays for it meanwhile.
func (m *Cluster) reserve(k *key, n *node) {
	n.reserved = k
	k.reservations = append(k.reservations, n)
	k.attempt.app.queue.Charge(k.attempt.app.User, k.label, k.any.size)
	n.offer()
	m.touched = true
}

func (m *Cluster) unreserve(n *node) {
	k := n.reserved
	n.reserved = nil
	k.reservations = slices.DeleteFunc(k.reservations, func(other *node) bool { return other == n })
	k.attempt.app.queue.Charge(k.attempt.app.User, k.label, k.any.size.Times(-1))
	n.offer()
	m.dirty = true
}

// grantReserved serves the reservations on nodes that have gained room.
func (m *Cluster) grantReserved() {
	for _, n := range m.freed {
		k := n.reserved
		if k == nil || k.attempt.held || !m.queues.Fits(k.any.size, n.room()) {
			continue
		}
		m.unreserve(n)
		if m.suits(k, n) && k.reaches(n) {
			m.allocate(k, n)
		}
	}
	m.freed = nil
}

// headroom adds up what app's user could still get in each partition that it has asked in.
func (m *Cluster) headroom(app *App) (room records.Resource) {
	if app.Unmanaged && !app.attempt.noticed {
		return room
	}
	if len(app.attempt.partitions) == 0 {
		return app.queue.Headroom(app.User, "")
	}
	for label := range app.attempt.partitions {
		room = room.Add(app.queue.Headroom(app.User, label))
	}
	return room
}

// maximum is the largest container that app can ask for.
func (m *Cluster) maximum(app *App) records.Resource {
	if app.queue == nil {
		return m.clusterMax()
	}
	return m.lower(m.clusterMax(), app.queue.MaxAllocation)
}

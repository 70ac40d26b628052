package model

import (
	"slices"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

// StopRM loses all that the RM does not store. Nodes and containers run on.
func (m *Cluster) StopRM() {
	m.lock()
	defer m.unlock()
	if m.down {
		return
	}
	m.down = true
	m.record(Event{Kind: EventFault, Detail: "RM stopped"})
	for _, app := range m.alive {
		m.resetSession(app.attempt)
		for _, c := range sorted(app.live) {
			m.unbook(c)
			if c.origin = nil; c.state == Allocated {
				m.forget(c)
			}
		}
		// The nodes report again what they ended and was not acknowledged. The RM's own verdicts are lost.
		for _, c := range slices.Concat(app.sent, app.finished) {
			if c.state != Completed {
				m.acknowledge(c)
			}
		}
		app.sent, app.finished = nil, nil
	}
	for _, n := range m.nodes {
		m.unregister(n)
	}
}

// StartRM starts the next epoch. All nodes but the late ones register at once.
func (m *Cluster) StartRM(late []records.NodeID) {
	m.lock()
	defer m.unlock()
	if !m.down {
		return
	}
	m.down, m.dirty = false, true
	m.epoch++
	m.nmKey++
	m.stamp, m.lastApp = max(time.Now().UnixMilli(), m.stamp+1), 0
	m.record(Event{Kind: EventFault, Detail: "RM started"})
	for _, app := range slices.Clone(m.alive) {
		a := app.attempt
		a.lastPing = time.Now()
		switch a.State {
		case records.AttemptScheduled:
			m.askForMaster(a)
		case records.AttemptRunning:
			a.State, app.state = records.AttemptLaunched, records.ApplicationAccepted
		}
	}
	isLate := map[records.NodeID]bool{}
	for _, id := range late {
		isLate[id] = true
	}
	for _, n := range m.nodes {
		if !isLate[n.ID] {
			m.register(n)
		}
	}
}

// forget ends a container that the RM will never hear of, and so never reports.
func (m *Cluster) forget(c *container) {
	m.complete(c, Killed, records.StatusAborted, "Container was not started before the RM restarted")
}

// recover is the RM learning of a container from its node.
func (m *Cluster) recover(c *container) {
	t, app := c.task, c.app
	a := app.attempt
	switch {
	case c.state.Ended():
		if c.state == Completed && !t.acknowledged && !app.done {
			app.finished = append(app.finished, c)
		}
		return
	case t == nil:
		delete(a.earlyReleases, c.ID)
		m.forget(c)
		return
	}
	c.Resource, c.ExecutionType, c.Version, c.Token = t.size, t.execution, t.version, records.Token{}
	m.book(c)
	released := a.earlyReleases[c.ID]
	delete(a.earlyReleases, c.ID)
	switch {
	case t.done:
		m.complete(c, Completed, t.exit, t.diagnostics)
	case released:
		m.release(a, c.ID)
	case c.ID.Attempt != a.ID:
		a.survivors, c.unreported = append(a.survivors, c), true
	}
}

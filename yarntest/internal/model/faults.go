package model

import (
	"fmt"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

// onNode notes a fault and applies it to a node.
func (m *Cluster) onNode(id records.NodeID, fault string, apply func(*node)) error {
	m.lock()
	defer m.unlock()
	n := m.nodeByID[id]
	if n == nil {
		return fmt.Errorf("no node %v", id)
	}
	m.disturbances++
	m.record(Event{Kind: EventFault, Node: id, Detail: fault})
	apply(n)
	return nil
}

// LoseNode ends a node and its containers.
func (m *Cluster) LoseNode(id records.NodeID) error {
	return m.onNode(id, "node lost", func(n *node) { m.remove(n, records.NodeLost) })
}

// RestartNode starts a node again, with its containers if it recovers them.
func (m *Cluster) RestartNode(id records.NodeID, recovers bool) error {
	return m.onNode(id, "node restarted", func(n *node) {
		if !recovers || n.gone() {
			m.remove(n, records.NodeRebooted)
			m.boot(n)
		}
	})
}

// DecommissionNode grants nothing more on a node, and removes it after grace.
func (m *Cluster) DecommissionNode(id records.NodeID, grace time.Duration) error {
	return m.onNode(id, "node decommissioned", func(n *node) {
		if grace <= 0 || n.gone() {
			m.remove(n, records.NodeDecommissioned)
			return
		}
		if n.state, n.grace = records.NodeDecommissioning, grace; n.reserved != nil {
			m.unreserve(n)
		}
		n.offer()
		m.announce(n)
		m.after(grace, func() {
			if n.state == records.NodeDecommissioning {
				m.remove(n, records.NodeDecommissioned)
			}
		})
	})
}

// ReportNode lets a late node register.
func (m *Cluster) ReportNode(id records.NodeID) error {
	return m.onNode(id, "node reports", m.register)
}

// onContainer notes a fault and applies it to a container. A fault can race
// with the container's end, so one that has ended is no error.
func (m *Cluster) onContainer(id records.ContainerID, fault string, apply func(*container)) error {
	m.lock()
	defer m.unlock()
	app := m.appByID[id.Attempt.Application]
	if app.attemptByID(id.Attempt) == nil {
		return fmt.Errorf("no container %v", id)
	}
	if c := app.container(id); c != nil {
		m.recordContainer(c, EventFault, fault)
		apply(c)
	}
	return nil
}

// Preempt kills a container, after warning its AM if there is notice.
func (m *Cluster) Preempt(id records.ContainerID, notice time.Duration, strict bool) error {
	return m.onContainer(id, "preemption", func(c *container) {
		kill := func() {
			if c.booked {
				m.complete(c, Killed, records.StatusPreempted, "Container preempted by scheduler")
			}
		}
		if notice <= 0 || !c.booked {
			kill()
			return
		}
		if p := &c.app.attempt.preemption; strict {
			p.Strict = append(p.Strict, id)
		} else {
			p.Negotiable = append(p.Negotiable, id)
		}
		m.after(notice, kill)
	})
}

// EndContainer ends a container at once with this status.
func (m *Cluster) EndContainer(id records.ContainerID, exit records.ExitStatus) error {
	return m.onContainer(id, "forced exit", func(c *container) { m.force(c, exit, "") })
}

func (m *Cluster) force(c *container, exit records.ExitStatus, diagnostics string) {
	switch t := c.task; {
	case t != nil:
		r := t.run
		m.halt(r, nil)
		m.signal(r, records.SignalKill)
		m.finishTask(c, exit, diagnostics)
	case c.booked:
		m.complete(c, Killed, exit, diagnostics)
	}
}

// ExpireContainer runs out the time to start a container.
func (m *Cluster) ExpireContainer(id records.ContainerID) error {
	return m.onContainer(id, "token expires", func(c *container) {
		if c.task == nil && c.booked {
			m.expire(c)
		}
	})
}

// RepeatGrant puts a container that was delivered in the next reply again.
func (m *Cluster) RepeatGrant(id records.ContainerID) error {
	return m.onContainer(id, "grant repeated", func(c *container) {
		if a := c.app.attempt; c.state != Allocated && !c.master {
			a.repeatedGrants = append(a.repeatedGrants, c.Container)
		}
	})
}

// RepeatCompletion puts a container that has ended in the next reply again.
func (m *Cluster) RepeatCompletion(id records.ContainerID) error {
	return m.onContainer(id, "completion repeated", func(c *container) {
		if c.state.Ended() && !c.app.done {
			c.app.finished = append(c.app.finished, c)
		}
	})
}

// onCluster notes a fault and applies it.
func (m *Cluster) onCluster(fault string, apply func()) {
	m.lock()
	defer m.unlock()
	m.record(Event{Kind: EventFault, Detail: fault})
	apply()
}

// RollAMRMKey begins a roll-over, and completes the one before.
func (m *Cluster) RollAMRMKey() {
	m.onCluster("AMRM key rolled", func() { m.amrmKey, m.nextAMRMKey = m.nextAMRMKey, m.nextAMRMKey+1 })
}

// ExpireAMRMKey completes a roll-over. With none under way it makes one that nobody has heard of.
func (m *Cluster) ExpireAMRMKey() {
	m.onCluster("AMRM key expired", func() {
		m.nextAMRMKey = max(m.nextAMRMKey, m.amrmKey+1)
		m.amrmKey = m.nextAMRMKey
	})
}

// RollNMKey replaces the key of NM tokens.
func (m *Cluster) RollNMKey() {
	m.onCluster("NM key rolled", func() {
		m.nmKey++
		for _, n := range m.nodes {
			if n.known {
				n.learnKey(m.nmKey)
			}
		}
	})
}

// FailStarts refuses the next n starts.
func (m *Cluster) FailStarts(n int, err *records.RemoteError) {
	m.onCluster("starts will fail", func() { m.failStarts, m.failStartsWith = n, err })
}

// SetMaxAllocation changes the largest container.
func (m *Cluster) SetMaxAllocation(r records.Resource) {
	m.onCluster("maximum allocation is "+r.String(), func() { m.cfg.MaxAllocation = r })
}

// onAttempt notes a fault and applies it to app's attempt, unless the application is over.
func (m *Cluster) onAttempt(app *App, fault string, apply func(*attempt)) {
	m.lock()
	defer m.unlock()
	if !app.done {
		m.record(Event{Kind: EventFault, Attempt: app.attempt.ID, Detail: fault})
		apply(app.attempt)
	}
}

// KillAM ends the AM's process with this status.
func (m *Cluster) KillAM(app *App, exit records.ExitStatus) {
	m.onAttempt(app, "AM killed", func(a *attempt) {
		const why = "the AM was killed"
		a.dead = true
		if c := app.live[a.AMContainer]; c != nil {
			m.force(c, exit, why)
		} else {
			m.masterEnded(a, exit, why)
		}
	})
}

// ExpireAM has the RM give up on the AM, as if it had been silent.
func (m *Cluster) ExpireAM(app *App) { m.onAttempt(app, "AM expires", m.expireAttempt) }

// KillApp kills an application as its owner would.
func (m *Cluster) KillApp(app *App) {
	m.onAttempt(app, "application killed", func(*attempt) {
		m.killApp(app, fmt.Sprintf("Application %v was killed by user %s", app.ID, app.User))
	})
}

// ReportLate keeps survivors out of the next reply to register.
func (m *Cluster) ReportLate(app *App, delay time.Duration, ids []records.ContainerID) {
	m.onAttempt(app, "survivors will be late", func(*attempt) {
		for _, id := range ids {
			app.late[id] = delay
		}
	})
}

// SetResponseID sets the ID of the next reply to a heartbeat.
func (m *Cluster) SetResponseID(app *App, id int32) {
	m.onAttempt(app, "response ID jumps", func(a *attempt) { a.jumpTo = &id })
}

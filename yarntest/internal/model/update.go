package model

import (
	"slices"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// update is a change that the RM has made and the AM has not heard of.
type update struct {
	container *container
	kind      records.UpdateType
	before    records.Resource
}

// requestUpdates makes decreases and demotions at once, and leaves increases and promotions to the scheduler.
func (m *Cluster) requestUpdates(a *attempt, requests []records.ContainerUpdate) (failed []wire.UpdateError) {
	var seen map[records.ContainerID]bool
	if len(requests) > 0 {
		seen = map[records.ContainerID]bool{}
	}
	for _, u := range requests {
		c, largest := a.app.live[u.ID], m.maximum(a.app)
		resizes := u.Type == records.Increase || u.Type == records.Decrease
		problem := wire.UpdateError{Update: u, Version: -1}
		if c != nil && c.booked {
			problem.Version = c.Version
		}
		switch size := (records.Resource{MemoryMB: u.Resource.MemoryMB, VCores: u.Resource.VCores}); {
		case problem.Version < 0:
			problem.Reason = "INVALID_CONTAINER_ID"
		case u.Version != c.Version:
			problem.Reason = "INCORRECT_CONTAINER_VERSION_ERROR"
		case seen[u.ID], u.Type == records.Promote && c.increase != nil:
			problem.Reason = "UPDATE_OUTSTANDING_ERROR"
		case resizes && (size.Validate() != nil || !size.Fits(largest)):
			problem.Reason = "RESOURCE_OUTSIDE_ALLOWED_RANGE"
		}
		if problem.Reason != "" {
			failed = append(failed, problem)
			continue
		}
		seen[u.ID] = true
		u.Resource = m.queues.Normalize(m.known(u.Resource), largest)
		switch guaranteed := c.ExecutionType == records.Guaranteed; {
		case u.Type == records.Decrease:
			m.change(a, c, u.Type, u.Resource.Min(c.Resource), c.ExecutionType)
		case u.Type == records.Demote && guaranteed:
			m.change(a, c, u.Type, c.Resource, records.Opportunistic)
		case u.Type == records.Increase && !u.Resource.Fits(c.Resource), u.Type == records.Promote && !guaranteed:
			if c.increase == nil {
				a.increases = append(a.increases, c)
			}
			c.increase, m.dirty = &u, true
		}
	}
	return failed
}

// grantIncreases serves the increases and promotions that node and queue have room for.
func (m *Cluster) grantIncreases(a *attempt) {
	if a.held {
		return
	}
	a.increases = slices.DeleteFunc(a.increases, func(c *container) bool {
		u := c.increase
		if u == nil {
			return true
		}
		size, execution, more := c.Resource, records.Guaranteed, c.Resource
		if u.Type == records.Increase {
			size, execution = u.Resource.Max(c.Resource), c.ExecutionType
			more = size.Sub(c.Resource)
		}
		if c.node.reserved != nil || !m.queues.Fits(more, c.node.room()) || !c.app.queue.Admits(c.app.User, c.node.Label, more, records.Resource{}) {
			return false
		}
		m.change(a, c, u.Type, size, execution)
		return true
	})
}

func (m *Cluster) change(a *attempt, c *container, kind records.UpdateType, size records.Resource, execution records.ExecutionType) {
	a.updated = append(a.updated, update{c, kind, c.Resource})
	m.unbook(c)
	c.Resource, c.ExecutionType, c.increase = size, execution, nil
	m.book(c)
	m.recordContainer(c, EventUpdated, kind.String()+" "+size.String())
}

// pullUpdates gives each changed container its next version. The node hears of
// a decrease from the RM, and of the rest from the AM, or else an increase is taken back.
func (m *Cluster) pullUpdates(a *attempt) (pulled []wire.UpdatedContainer) {
	for _, u := range a.updated {
		c := u.container
		if c.state.Ended() {
			continue
		}
		c.Version++
		m.sign(c)
		pulled = append(pulled, wire.UpdatedContainer{Type: u.kind, Container: c.Container})
		switch version := c.Version; {
		case c.task == nil:
		case u.kind == records.Decrease || m.cfg.AutoUpdate:
			m.resize(c, c.Container)
		case u.kind == records.Increase:
			stopTimer(&c.expiry)
			c.expiry = m.after(m.cfg.ContainerExpiry, func() {
				if c.booked && c.Version == version && c.task.version < version {
					m.change(c.app.attempt, c, records.Decrease, u.before, c.ExecutionType)
				}
			})
		}
	}
	a.updated = nil
	return pulled
}

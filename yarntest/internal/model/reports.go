package model

import (
	"slices"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest/internal/capacity"
)

// NodeReports serves getClusterNodes.
func (m *Cluster) NodeReports(states []records.NodeState) (reports []records.NodeReport) {
	m.lock()
	defer m.unlock()
	for _, n := range m.nodes {
		if (n.known || n.gone()) && (len(states) == 0 || slices.Contains(states, n.state)) {
			reports = append(reports, n.report())
		}
	}
	return reports
}

// NodeCounts serves getClusterMetrics.
func (m *Cluster) NodeCounts() records.NodeCounts {
	states := map[records.NodeState]int{}
	for _, n := range m.NodeReports(nil) {
		states[n.State]++
	}
	return records.NodeCounts{
		Active: states[records.NodeRunning], Lost: states[records.NodeLost],
		Decommissioning: states[records.NodeDecommissioning], Decommissioned: states[records.NodeDecommissioned],
	}
}

// QueueReports serves getQueueInfo, whose answer for an unknown queue is empty.
func (m *Cluster) QueueReports(req wire.QueueRequest) []records.QueueReport {
	m.lock()
	defer m.unlock()
	q, _ := m.queues.Find(req.Name)
	if q == nil {
		return nil
	}
	return []records.QueueReport{m.queueReport(q, req.Children, req.Recursive)}
}

func (m *Cluster) queueReport(q *capacity.Queue, children, recursive bool) records.QueueReport {
	r := records.QueueReport{
		Name: q.Name, Path: q.Path, State: records.QueueRunning,
		Capacity: float32(q.Capacity / 100), MaxCapacity: float32(q.MaxCapacity / 100),
		UsedCapacity: m.queues.Ratio(q.Used(""), q.Guaranteed("")),
		NodeLabels:   q.Labels, DefaultNodeLabel: q.DefaultLabel, Usage: m.queueUsage(q),
	}
	if q.Stopped {
		r.State = records.QueueStopped
	}
	for _, child := range q.Below {
		if children {
			r.Children = append(r.Children, m.queueReport(child, recursive, recursive))
		}
	}
	return r
}

func (m *Cluster) queueUsage(q *capacity.Queue) (u records.QueueUsage) {
	active := map[string]bool{}
	for _, app := range m.alive {
		above := app.queue
		for above != nil && above != q {
			above = above.Parent
		}
		if above == nil {
			continue
		}
		held := m.usage(app)
		if held.Containers > 0 {
			u.RunningApplications++
		} else {
			u.PendingApplications++
		}
		u.AllocatedContainers, u.Allocated = u.AllocatedContainers+held.Containers, u.Allocated.Add(held.Used)
		u.ReservedContainers, u.Reserved = u.ReservedContainers+held.ReservedContainers, u.Reserved.Add(held.Reserved)
		for _, k := range app.attempt.keys {
			if count := int(k.any.count); count > 0 {
				u.PendingContainers, u.Pending = u.PendingContainers+count, u.Pending.Add(k.any.size.Times(count))
				active[app.User] = true
			}
		}
	}
	u.ActiveUsers = len(active)
	u.Available = q.Guaranteed("").Sub(q.Used("")).Max(records.Resource{})
	return u
}

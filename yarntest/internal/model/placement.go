package model

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

const placementPackage = "org.apache.hadoop.yarn.server.resourcemanager.scheduler.placement."

// placementTries is how many heartbeats a scheduling request waits before it is rejected.
const placementTries = 3

// tagCounts counts the containers with each allocation tag, by application.
type tagCounts map[string]map[*App]int

func (t tagCounts) add(tag string, app *App, n int) {
	if t[tag] == nil {
		t[tag] = map[*App]int{}
	}
	if t[tag][app] += n; t[tag][app] == 0 {
		if delete(t[tag], app); len(t[tag]) == 0 {
			delete(t, tag)
		}
	}
}

func (m *Cluster) countTags(c *container, sign int) {
	n := c.node
	for _, tag := range c.Tags {
		if n.tags == nil {
			n.tags = tagCounts{}
		}
		if m.rackTags[n.Rack] == nil {
			m.rackTags[n.Rack] = tagCounts{}
		}
		n.tags.add(tag, c.app, sign)
		m.rackTags[n.Rack].add(tag, c.app, sign)
	}
}

// allows reports whether k's placement constraint holds on n.
func (m *Cluster) allows(k *key, n *node) bool {
	if k.constraint.IsZero() {
		return true
	}
	return !k.malformed && site{
		partition: n.Label, attributes: n.Attributes,
		count: func(scope records.Scope, namespace, tag string) (total int) {
			counts := n.tags
			if scope == records.RackScope {
				counts = m.rackTags[n.Rack]
			}
			for app, count := range counts[tag] {
				if inNamespace(namespace, k.attempt.app, app) {
					total += count
				}
			}
			return total
		},
	}.meets(k.constraint)
}

func inNamespace(namespace string, self, app *App) bool {
	switch kind, name, _ := strings.Cut(namespace, "/"); kind {
	case records.AllApplications:
		return true
	case records.OtherApplications:
		return app != self
	case "app-id":
		return app.ID.String() == name
	case "app-tag":
		return slices.Contains(app.Tags, name)
	}
	return app == self
}

// partitionOf finds the partition that a constraint names where Hadoop looks for it.
func partitionOf(c records.Constraint) (label string, named bool) {
	parts := []records.Constraint{c}
	if c.Kind == records.AllOf && len(c.Parts) == 2 {
		parts = c.Parts
	}
	for _, part := range parts {
		if part.Kind == records.Partition {
			return part.Value, true
		}
	}
	return "", false
}

func (k *key) describe() string {
	return fmt.Sprintf("SchedulerRequestKey{priority=%d, allocationRequestId=%d, containerToUpdate=null}", k.priority, k.id)
}

// setRequest files a scheduling request under k, with the constraints that were registered for its tags.
func (m *Cluster) setRequest(k *key, r wire.SchedulingRequest) {
	a := k.attempt
	k.request, k.constraint = &r, r.Constraint
	for _, registered := range a.constraints {
		switch {
		case len(r.Tags) != 1 || r.Tags[0] != registered.Tag:
		case k.constraint.IsZero():
			k.constraint = registered.Constraint
		default:
			k.constraint = records.And(k.constraint, registered.Constraint)
		}
	}
	k.malformed = k.constraint.Validate() != nil
	label, named := partitionOf(r.Constraint)
	if !named {
		label = cmp.Or(a.app.NodeLabel, a.app.queue.DefaultLabel)
	}
	a.placing[k.keyID] = k
	if m.setAny(k, row{count: r.Count, size: r.Resource}, label); k.any.count == 0 {
		a.drop(k)
	}
}

// dispatchRequests is the placement processor, to which every request is new work.
func (m *Cluster) dispatchRequests(a *attempt, requests []wire.SchedulingRequest) {
	for _, r := range requests {
		a.serial++
		r.Resource = m.queues.Normalize(m.known(r.Resource), m.maximum(a.app))
		m.setRequest(a.key(keyID{priority: r.Priority, id: r.ID, serial: a.serial}), r)
	}
}

// updateRequests is the scheduler's own handler, under which counts are absolute and nothing else may change.
func (m *Cluster) updateRequests(a *attempt, requests []wire.SchedulingRequest) *records.RemoteError {
	for _, r := range requests {
		r.Resource = m.queues.Normalize(m.known(r.Resource), m.maximum(a.app))
		id := keyID{priority: r.Priority, id: r.ID}
		k := a.keys[id]
		switch {
		case k == nil && r.ExecutionType != records.Guaranteed:
			return invalidScheduling.wrapped("AppId=%v Key=%s. Exception message:Only GUARANTEED execution type is supported.", a.app.ID, (&key{keyID: id}).describe())
		case k == nil:
		case k.request == nil:
			return invalidScheduling.wrapped("%sLocalityAppPlacementAllocator not be able to handle SchedulingRequest, there exists a ResourceRequest "+
				"with the same scheduler key=%s, please send SchedulingRequest with a different allocationId and priority", placementPackage, k.describe())
		case r.Resource != k.request.Resource || !slices.Equal(r.Tags, k.request.Tags) || !reflect.DeepEqual(r.Constraint, k.request.Constraint):
			return invalidScheduling.wrapped("Invalid updated SchedulingRequest added to scheduler,  we only allows changing numAllocations for the updated SchedulingRequest.")
		case r.Count < 0:
			return invalidScheduling.wrapped("numAllocation in ResourceSizing field must be >= 0, updating schedulingRequest failed.")
		}
		m.setRequest(a.key(id), r)
	}
	return nil
}

// rejectRequests counts a heartbeat against the requests that are still waiting.
// The processor then gives a request up. The scheduler rejects only a constraint
// that it cannot evaluate, and repeats that until the AM withdraws it.
func (m *Cluster) rejectRequests(a *attempt) (rejected []wire.RejectedRequest) {
	if m.cfg.Manual || len(a.placing) == 0 {
		return nil
	}
	for _, k := range sortedKeys(a.placing) {
		if m.cfg.Placement == PlacementScheduler && !k.malformed {
			continue
		}
		if k.tries++; k.tries < placementTries {
			continue
		}
		r := wire.RejectedRequest{Reason: wire.CouldNotSchedule, Request: *k.request}
		r.Request.Count = k.any.count
		if m.cfg.Placement == PlacementProcessor {
			r.Reason = wire.CouldNotPlace
			m.setCount(k, 0)
			a.drop(k)
		}
		rejected = append(rejected, r)
	}
	return rejected
}

func placementDisabled(what, call string, id records.AttemptID) *records.RemoteError {
	return yarnException.with("Found non empty %s for application=%v, but the configured yarn.resourcemanager.placement-constraints.handler "+
		"cannot handle placement constraints. Rejecting this %s operation", what, id, call)
}

// grantOpportunistic serves opportunistic asks within the heartbeat, as Hadoop
// does. They take no room at the RM; a heartbeat gets at most a queueful for each node.
func (m *Cluster) grantOpportunistic(a *attempt) {
	if len(a.opportunistic) == 0 {
		return
	}
	budget := nodeQueueLength * m.registered
	for _, k := range sortedKeys(a.opportunistic) {
		for ; k.any.count > 0 && budget > 0; budget-- {
			n := m.placeOpportunistic(k)
			if n == nil {
				break
			}
			m.allocate(k, n)
		}
	}
}

// placeOpportunistic goes round the nodes, and prefers those that k names.
func (m *Cluster) placeOpportunistic(k *key) (chosen *node) {
	p := m.partition(k.label)
	if p == nil {
		return nil
	}
	nodes, best := p.all.nodes, -1
	for range nodes {
		k.attempt.turn++
		n := nodes[k.attempt.turn%len(nodes)]
		if n.room() == noRoom || !m.suits(k, n) || !k.reaches(n) {
			continue
		}
		closeness := 0
		if k.local[n.ID.Host] != nil || len(k.local) == 0 {
			return n
		} else if k.local[n.Rack] != nil {
			closeness = 1
		}
		if closeness > best {
			chosen, best = n, closeness
		}
	}
	k.attempt.turn++
	return chosen
}

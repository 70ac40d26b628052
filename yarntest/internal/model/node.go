package model

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

// NodeSpec describes a node that joins.
type NodeSpec struct {
	ID          records.NodeID
	Rack, Label string
	Attributes  map[string]string
	Resource    records.Resource
}

// WebPort is every node's. The port exists only in memory.
const WebPort = 8042

type node struct {
	NodeSpec
	address, webAddress string
	state               records.NodeState
	grace               time.Duration
	// containers are those that the RM or the node itself still knows.
	containers map[records.ContainerID]*container

	// The RM's side.
	known    bool // it has registered with this run of the RM
	seats    [2]seat
	booked   records.Resource
	reserved *key
	tags     tagCounts

	boots int
	manager
}

func (n *node) gone() bool {
	return n.state != records.NodeRunning && n.state != records.NodeDecommissioning
}

// room is what the scheduler can hand out on n, reservations aside.
func (n *node) room() records.Resource {
	if !n.known || n.state != records.NodeRunning {
		return noRoom
	}
	return n.Resource.Sub(n.booked)
}

// offer tells the pools of n's room.
func (n *node) offer() {
	room := n.room()
	if n.reserved != nil {
		room = noRoom
	}
	n.seats[0].set(room)
	n.seats[1].set(room)
}

func sorted(containers map[records.ContainerID]*container) []*container {
	return slices.SortedFunc(maps.Values(containers), func(a, b *container) int { return a.ID.Compare(b.ID) })
}

// AddNode lets a node join.
func (m *Cluster) AddNode(spec NodeSpec) error {
	m.mu.Lock()
	defer m.unlockLazily()
	n := m.nodeByID[spec.ID]
	if n != nil {
		return fmt.Errorf("node %v is in the cluster already", spec.ID)
	}
	m.learnTypes(spec.Resource)
	spec.Resource = m.known(spec.Resource)
	n = &node{
		NodeSpec: spec, address: spec.ID.String(), webAddress: records.NodeID{Host: spec.ID.Host, Port: WebPort}.String(),
		containers: map[records.ContainerID]*container{},
	}
	m.nodes = append(m.nodes, n)
	m.nodeByID[spec.ID] = n
	m.nodeByHost[spec.ID.Host] = append(m.nodeByHost[spec.ID.Host], n)
	m.seat(n)
	m.boot(n)
	return nil
}

// boot starts a node with no containers.
func (m *Cluster) boot(n *node) {
	n.state, n.grace = records.NodeRunning, 0
	n.boots++
	n.manager = manager{epoch: m.epoch, previousEpoch: m.epoch, key: m.nmKey, previousKey: m.nmKey}
	m.nodeSizes[n.Resource]++
	m.measure()
	m.register(n)
}

// measure finds the largest node. With none left, the last size stands.
func (m *Cluster) measure() {
	if len(m.nodeSizes) > 0 {
		m.largest = records.Resource{}
	}
	for size := range m.nodeSizes {
		m.largest = m.largest.Max(size)
	}
}

// register is a node's first word to this run of the RM, with the containers it has.
func (m *Cluster) register(n *node) {
	if m.down || n.known || n.gone() {
		return
	}
	n.known = true
	m.registered++
	if n.epoch != m.epoch {
		n.previousEpoch, n.epoch = n.epoch, m.epoch
	}
	n.learnKey(m.nmKey)
	m.queues.Grow(n.Label, n.Resource)
	for _, c := range sorted(n.containers) {
		m.recover(c)
	}
	n.offer()
	m.announce(n)
}

// unregister takes a node, whose containers are off the books, from the RM.
func (m *Cluster) unregister(n *node) {
	if n.known {
		n.known = false
		m.registered--
		m.queues.Grow(n.Label, n.Resource.Times(-1))
		n.offer()
	}
}

// announce tells every application that a node has changed.
func (m *Cluster) announce(n *node) {
	m.dirty, m.touched = true, true
	for _, app := range m.alive {
		if s := app.attempt.session; !s.nodeNoted[n] {
			s.nodeNoted[n] = true
			s.nodeUpdates = append(s.nodeUpdates, n)
		}
	}
}

// remove ends a node and all that runs on it. An RM that does not know the
// node never hears of those containers.
func (m *Cluster) remove(n *node, state records.NodeState) {
	if n.gone() {
		return
	}
	n.state, n.queued = state, nil
	if n.reserved != nil {
		m.unreserve(n)
	}
	for _, c := range sorted(n.containers) {
		m.crash(c)
		if c.master {
			c.app.attemptByID(c.ID.Attempt).dead = true
		}
		m.complete(c, Killed, records.StatusAborted, "Container released on a *lost* node")
	}
	clear(n.containers)
	if m.nodeSizes[n.Resource]--; m.nodeSizes[n.Resource] == 0 {
		delete(m.nodeSizes, n.Resource)
		m.measure()
	}
	if n.known {
		m.announce(n)
		m.unregister(n)
	}
}

func (n *node) report() records.NodeReport {
	r := records.NodeReport{
		ID: n.ID, HTTPAddress: n.webAddress, Rack: n.Rack, State: n.state, Capacity: n.Resource, Used: n.booked,
		Attributes: n.Attributes, HealthTime: time.Now(), DecommissionTimeout: n.grace,
	}
	if n.Label != "" {
		r.Labels = []string{n.Label}
	}
	for _, c := range n.containers {
		if c.booked {
			r.Containers++
		}
	}
	return r
}

// learnTypes adds r's named resources to those that the cluster counts.
func (m *Cluster) learnTypes(r records.Resource) {
	for name, q := range r.Named() {
		if !slices.ContainsFunc(m.types, func(t records.ResourceType) bool { return t.Name == name }) {
			m.types = append(m.types, records.ResourceType{Name: name, Unit: q.Unit})
		}
	}
}

// known is r as the RM reads it: in its units, and without the names that it does not know.
func (m *Cluster) known(r records.Resource) records.Resource {
	out := records.Resource{MemoryMB: r.MemoryMB, VCores: r.VCores}
	for _, t := range m.types[2:] {
		value, _ := r.Get(t.Name).In(t.Unit)
		out = out.WithQuantity(t.Name, records.Quantity{Value: value, Unit: t.Unit})
	}
	return out
}

// lower returns r lowered to the amounts that limit sets.
func (m *Cluster) lower(r, limit records.Resource) records.Resource {
	for _, t := range m.types {
		if q := limit.Get(t.Name); q.Value > 0 && q.Compare(r.Get(t.Name)) < 0 {
			r = r.WithQuantity(t.Name, q)
		}
	}
	return m.known(r)
}

// clusterMax is the largest container that any queue grants.
func (m *Cluster) clusterMax() records.Resource { return m.lower(m.largest, m.cfg.MaxAllocation) }

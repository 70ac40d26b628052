package model

import "github.com/spindle-yarn/spindle/records"

// noRoom is the room of a node that takes no container.
var noRoom = records.Resource{MemoryMB: -1}

// pool finds a node with room without looking at each. It is a binary tree
// whose leaves are the nodes' room and whose branches hold the most below them.
type pool struct {
	m      *Cluster
	nodes  []*node
	room   []records.Resource // root at 1, leaves in the second half
	cursor int                // the search goes round, as the nodes' heartbeats do
	open   int                // nodes with room for the smallest container
}

// seat is a node's place in a pool.
type seat struct {
	pool  *pool
	index int
}

func (p *pool) add(n *node) seat {
	if leaves := len(p.room) / 2; len(p.nodes) == leaves {
		old := p.room[leaves:]
		p.room, p.open = make([]records.Resource, max(2, 4*leaves)), 0
		for i := range p.room {
			p.room[i] = noRoom
		}
		for i, room := range old {
			seat{p, i}.set(room)
		}
	}
	p.nodes = append(p.nodes, n)
	return seat{p, len(p.nodes) - 1}
}

func (s seat) set(room records.Resource) {
	p, calc := s.pool, &s.pool.m.queues.Calculator
	i := len(p.room)/2 + s.index
	if calc.Fits(calc.Min, p.room[i]) {
		p.open--
	}
	if calc.Fits(calc.Min, room) {
		p.open++
	}
	for ; i > 0 && p.room[i] != room; i /= 2 {
		p.room[i] = room
		if i > 1 {
			room = room.Max(p.room[i^1])
		}
	}
}

// find returns the next node that has room for need and is accepted, or nil.
func (p *pool) find(need records.Resource, accept func(*node) bool) *node {
	if p == nil || p.open == 0 {
		return nil
	}
	leaves := len(p.room) / 2
	var search func(at, low, high, from, to int) int
	search = func(at, low, high, from, to int) int {
		switch {
		case high <= from || low >= to || !p.m.queues.Fits(need, p.room[at]):
			return -1
		case at >= leaves:
			if accept(p.nodes[low]) {
				return low
			}
			return -1
		}
		middle := (low + high) / 2
		if i := search(2*at, low, middle, from, to); i >= 0 {
			return i
		}
		return search(2*at+1, middle, high, from, to)
	}
	i := search(1, 0, leaves, p.cursor, leaves)
	if i < 0 {
		i = search(1, 0, leaves, 0, p.cursor)
	}
	if i < 0 {
		return nil
	}
	p.cursor = i + 1
	return p.nodes[i]
}

// partition is the nodes with one label.
type partition struct {
	label string
	all   pool
	racks map[string]*pool
}

func (m *Cluster) partition(label string) *partition {
	for _, p := range m.partitions {
		if p.label == label {
			return p
		}
	}
	return nil
}

func (m *Cluster) seat(n *node) {
	p := m.partition(n.Label)
	if p == nil {
		p = &partition{label: n.Label, all: pool{m: m}, racks: map[string]*pool{}}
		m.partitions = append(m.partitions, p)
	}
	if p.racks[n.Rack] == nil {
		p.racks[n.Rack] = &pool{m: m}
	}
	n.seats = [2]seat{p.all.add(n), p.racks[n.Rack].add(n)}
	if m.random.IntN(len(p.all.nodes)) == 0 { // the seed decides where the round begins
		p.all.cursor = n.seats[0].index
	}
}

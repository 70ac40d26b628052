package model

import (
	"time"

	"github.com/spindle-yarn/spindle/records"
)

// Nodes remember stopped containers for recentFor, and all together at most recentMost.
const (
	recentFor  = 10 * time.Minute
	recentMost = 20_000
)

// recentStops is the containers that their nodes have let go of, but still know by name.
type recentStops struct {
	order ring[records.ContainerID]
	stops map[records.ContainerID]stop
}

type stop struct {
	at   time.Time
	node *node
	boot int
}

func (r *recentStops) add(id records.ContainerID, n *node) {
	if r.stops == nil {
		r.order.limit, r.stops = recentMost, map[records.ContainerID]stop{}
	}
	if oldest, dropped := r.order.add(id); dropped {
		delete(r.stops, oldest)
	}
	r.stops[id] = stop{time.Now(), n, n.boots}
}

func (r *recentStops) has(id records.ContainerID, n *node) bool {
	s := r.stops[id]
	return s.node == n && s.boot == n.boots && time.Since(s.at) <= recentFor
}

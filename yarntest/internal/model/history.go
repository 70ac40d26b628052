package model

import (
	"slices"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

// ring keeps the last limit values.
type ring[T any] struct {
	limit  int
	values []T
	oldest int
}

// add returns the value that made room, if one did.
func (r *ring[T]) add(v T) (dropped T, full bool) {
	switch {
	case r.limit <= 0:
		return v, true
	case len(r.values) < r.limit:
		r.values = append(r.values, v)
		return dropped, false
	}
	dropped, r.values[r.oldest] = r.values[r.oldest], v
	r.oldest = (r.oldest + 1) % r.limit
	return dropped, true
}

func (r *ring[T]) all() []T { return slices.Concat(r.values[r.oldest:], r.values[:r.oldest]) }

// Event is an entry of the history. Its kinds are those of yarntest.EventKind.
type Event struct {
	Time       time.Time
	Kind       string
	Attempt    records.AttemptID
	Container  records.ContainerID
	Node       records.NodeID
	ExitStatus records.ExitStatus
	Detail     string
}

// The kinds of event that are not a container's State.
const (
	EventUpdated     = "updated"
	EventStopping    = "stopping"
	EventSignalled   = "signalled"
	EventRefused     = "refused"
	EventApplication = "application"
	EventFault       = "fault"
)

func (m *Cluster) record(e Event) {
	m.touched = true
	if m.history.limit > 0 {
		e.Time = time.Now()
		m.history.add(e)
	}
}

func (m *Cluster) recordContainer(c *container, kind, detail string) {
	m.record(Event{Kind: kind, Attempt: c.ID.Attempt, Container: c.ID, Node: c.Node, ExitStatus: c.exit, Detail: detail})
}

func (m *Cluster) recordAttempt(a *attempt, detail string) {
	m.record(Event{Kind: EventApplication, Attempt: a.ID, Detail: detail})
}

// RecordFault notes a fault that was injected outside the model, and that may have lost replies.
func (m *Cluster) RecordFault(node records.NodeID, detail string) {
	m.mu.Lock()
	defer m.unlockLazily()
	m.disturbances++
	m.record(Event{Kind: EventFault, Node: node, Detail: detail})
}

// Disturb notes that a reply was lost, so that a repeated start is no fault of the AM.
func (m *Cluster) Disturb() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.disturbances++
}

// History returns the events that are kept, oldest first.
func (m *Cluster) History() []Event {
	m.lock()
	defer m.unlock()
	return m.history.all()
}

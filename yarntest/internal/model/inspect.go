package model

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// Ask is a row of the RM's table, field for field as yarntest.Ask.
type Ask struct {
	Priority            int32
	AllocationRequestID int64
	Location            string
	Count               int
	Resource            records.Resource
	Strict              bool
	NodeLabel           string
	ExecutionType       records.ExecutionType
	Tags                []string
	Constraint          records.Constraint
}

// Asks lists the rows with a count, in the order in which they are served.
func (m *Cluster) Asks(app *App) (asks []Ask) {
	m.lock()
	defer m.unlock()
	if app.attempt == nil {
		return nil
	}
	for _, k := range sortedKeys(app.attempt.keys) {
		add := func(name string, r row) {
			ask := Ask{k.priority, k.id, name, int(r.count), r.size, r.strict, k.label, k.execution, nil, records.Constraint{}}
			if k.request != nil {
				ask.Tags, ask.Constraint = k.request.Tags, k.request.Constraint
			}
			if r.count > 0 && !k.master {
				asks = append(asks, ask)
			}
		}
		add(wire.AnyLocation, k.any)
		for _, name := range slices.Sorted(maps.Keys(k.local)) {
			add(name, *k.local[name])
		}
	}
	return asks
}

// AttemptView is what the RM holds for an application's latest attempt.
type AttemptView struct {
	ID         records.AttemptID
	Token      records.Token
	Launch     records.Launch
	Registered bool
	// Done is set once the application has ended and its AM has returned.
	Done bool
}

// Attempt describes app's latest attempt.
func (m *Cluster) Attempt(app *App) AttemptView {
	m.lock()
	defer m.unlock()
	v := AttemptView{Launch: app.launch, Done: app.done && app.lastRun.returned()}
	if a := app.attempt; a != nil {
		v.ID, v.Token, v.Registered = a.ID, a.token, a.registered
	}
	return v
}

// Blacklist is app's, sorted.
func (m *Cluster) Blacklist(app *App) []string {
	m.lock()
	defer m.unlock()
	if app.attempt == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(app.attempt.blacklist))
}

// Headroom is what a reply to app would carry now.
func (m *Cluster) Headroom(app *App) records.Resource {
	m.lock()
	defer m.unlock()
	if app.done {
		return records.Resource{}
	}
	return m.headroom(app)
}

// ContainerView is a snapshot of a container.
type ContainerView struct {
	records.Container
	State                 State
	Launch                records.Launch
	Starts, StartRequests int
	ExitStatus            records.ExitStatus
	Diagnostics           string
	Master                bool
}

func (c *container) view() ContainerView {
	v := ContainerView{Container: c.Container, State: c.state, StartRequests: c.requests, ExitStatus: c.exit, Diagnostics: c.diagnostics, Master: c.master}
	if c.task != nil {
		v.Launch, v.Starts = c.task.launch, c.task.runs
	}
	return v
}

// Containers lists app's live containers, and if asked the ended ones that are kept, oldest first.
func (m *Cluster) Containers(app *App, ended bool) []ContainerView {
	m.lock()
	defer m.unlock()
	all := app.live
	if ended {
		all = maps.Clone(all)
		maps.Copy(all, app.endedByID)
	}
	views := make([]ContainerView, 0, len(all))
	for _, c := range sorted(all) {
		views = append(views, c.view())
	}
	return views
}

// Container describes one container.
func (m *Cluster) Container(id records.ContainerID) (ContainerView, bool) {
	m.lock()
	defer m.unlock()
	if c := m.appByID[id.Attempt.Application].container(id); c != nil {
		return c.view(), true
	}
	return ContainerView{}, false
}

// Apps lists the applications, oldest first.
func (m *Cluster) Apps() []*App {
	m.lock()
	defer m.unlock()
	return slices.Clone(m.apps)
}

// App returns the application with this ID, or nil.
func (m *Cluster) App(id records.ApplicationID) *App {
	m.lock()
	defer m.unlock()
	return m.appByID[id]
}

// Nodes lists the nodes that are up, in the order in which they first joined.
func (m *Cluster) Nodes() (ids []records.NodeID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, n := range m.nodes {
		if !n.gone() {
			ids = append(ids, n.ID)
		}
	}
	return ids
}

// NodeUp reports whether a node is running.
func (m *Cluster) NodeUp(id records.NodeID) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	n := m.nodeByID[id]
	return n != nil && !n.gone()
}

// HostUp reports whether a node is running on a host.
func (m *Cluster) HostUp(host string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.ContainsFunc(m.nodeByHost[host], func(n *node) bool { return !n.gone() })
}

// Rack returns a host's rack, or nothing if it is no node's.
func (m *Cluster) Rack(host string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if nodes := m.nodeByHost[host]; len(nodes) > 0 {
		return nodes[0].Rack
	}
	return ""
}

// Grant serves an ask on a node, whatever its rows and the queue's limits say.
// With no such ask outstanding, the container is surplus.
func (m *Cluster) Grant(app *App, ask Ask, id records.NodeID) (records.Container, error) {
	m.lock()
	defer m.unlock()
	if app.done || !app.attempt.registered {
		return records.Container{}, fmt.Errorf("%v has no AM that is registered", app.ID)
	}
	a := app.attempt
	want := keyID{priority: ask.Priority, id: ask.AllocationRequestID, execution: ask.ExecutionType}
	k := a.keys[want]
	for _, placing := range sortedKeys(a.placing) {
		if k == nil && placing.priority == want.priority && placing.id == want.id {
			k = placing
		}
	}
	if k == nil || k.any.count == 0 {
		want.serial = -1
		k = &key{keyID: want, attempt: a, label: ask.NodeLabel, any: row{size: m.queues.Normalize(m.known(ask.Resource), m.maximum(app))}}
	}
	n := m.nodeByID[id]
	if p := m.partition(k.label); id == (records.NodeID{}) && p != nil {
		m.pass++
		n = m.place(k, p, k.any.size)
	}
	if n == nil || n.room() == noRoom || k.execution == records.Guaranteed && !m.queues.Fits(k.any.size, n.room()) {
		return records.Container{}, fmt.Errorf("no room for %v on node %q", k.any.size, id.Host)
	}
	return m.allocate(k, n).Container, nil
}

// GrantAll lets the scheduler serve one application, and returns how many containers it got.
func (m *Cluster) GrantAll(app *App) int {
	m.lock()
	defer m.unlock()
	if app.done {
		return 0
	}
	before := len(app.live)
	m.dirty, m.freed = true, append(m.freed, m.nodes...)
	m.schedule(app)
	m.grantOpportunistic(app.attempt)
	return len(app.live) - before
}

// SetManual holds grants back, or lets them flow again.
func (m *Cluster) SetManual(manual bool) {
	m.lock()
	defer m.unlock()
	m.cfg.Manual, m.dirty = manual, true
	m.freed = append(m.freed, m.nodes...)
}

// Down reports whether the RM is stopped.
func (m *Cluster) Down() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.down
}

package model

import (
	"time"

	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest/internal/tokens"
)

// State is a container's at the RM. Each is also the kind of the event that leads to it.
type State string

// The last four are final.
const (
	Allocated State = "allocated"
	Acquired  State = "acquired"
	Running   State = "running"
	Completed State = "completed"
	Released  State = "released"
	Expired   State = "expired"
	Killed    State = "killed"
)

// Ended reports whether the state is final.
func (s State) Ended() bool { return s != Allocated && s != Acquired && s != Running }

type container struct {
	records.Container // as the RM has it
	app               *App
	node              *node
	master            bool

	state       State
	exit        records.ExitStatus
	diagnostics string
	created     time.Time
	booked      bool // the RM counts it; not so between a restart and the node's report
	since       time.Time
	expiry      *time.Timer // of the grant, later of an increase
	origin      *origin     // until it is acquired
	reply       int         // which of the application's replies delivered it
	unreported  bool        // a survivor that the present attempt has not heard of
	increase    *records.ContainerUpdate

	task     *task // nil until it is started
	requests int   // to start it
}

// allocate grants a container under k on n.
func (m *Cluster) allocate(k *key, n *node) *container {
	a := k.attempt
	a.sequence++
	c := &container{
		ID:   records.ContainerID{Attempt: a.ID, Number: m.epoch<<40 | a.sequence},
		Node: n.ID, NodeHTTPAddress: n.webAddress,
		Resource: k.any.size, Priority: k.priority, AllocationRequestID: k.id, ExecutionType: k.execution,
		app: a.app, node: n, master: k.master, state: Allocated, exit: records.StatusUnset, created: time.Now(),
	}
	if k.request != nil {
		c.Tags = k.request.Tags
	}
	a.app.live[c.ID], n.containers[c.ID] = c, c
	m.book(c)
	m.recordContainer(c, string(Allocated), "")
	c.origin = m.countOff(k, n)
	if c.master {
		m.launchMaster(a, c)
		return c
	}
	a.granted = append(a.granted, c)
	return c
}

// book puts c on the RM's books.
func (m *Cluster) book(c *container) {
	c.booked, c.since = true, time.Now()
	m.charge(c, 1)
}

// unbook takes c off the books, and charges its application for the time.
func (m *Cluster) unbook(c *container) {
	if !c.booked {
		return
	}
	c.booked = false
	c.app.spent.add(c.Resource, time.Since(c.since))
	if c.exit == records.StatusPreempted {
		c.app.preempted.add(c.Resource, time.Since(c.since))
	}
	m.charge(c, -1)
	m.dirty = true
	if c.node.reserved != nil {
		m.freed = append(m.freed, c.node)
	}
}

func (m *Cluster) charge(c *container, sign int) {
	m.countTags(c, sign)
	if c.ExecutionType == records.Guaranteed {
		size, n := c.Resource.Times(sign), c.node
		n.booked = n.booked.Add(size)
		n.offer()
		c.app.queue.Charge(c.app.User, n.Label, size)
	}
}

// sign gives c a token for its present size and version.
func (m *Cluster) sign(c *container) {
	id := tokens.Container{
		Container: c.Container, Address: c.node.address, User: c.app.User, Label: c.node.Label, Master: c.master,
		Created: c.created, Expiry: time.Now().Add(m.cfg.ContainerExpiry), Key: int32(m.epoch), RM: m.epoch, //nolint:gosec // Epochs are few.
	}
	c.Token = m.containerSigner.Sign(id.Bytes(), c.node.address)
}

// acquire hands c to its AM, which has a limited time to start it.
func (m *Cluster) acquire(c *container) {
	c.state, c.origin, c.reply = Acquired, nil, c.app.replies
	m.sign(c)
	m.recordContainer(c, string(Acquired), "")
	c.expiry = m.after(m.cfg.ContainerExpiry, func() {
		if c.state == Acquired && c.booked {
			c.app.owe("%v leaked: it was neither started nor released, and expired", c.ID)
			m.expire(c)
		}
	})
}

func (m *Cluster) expire(c *container) {
	m.complete(c, Expired, records.StatusAborted, "Container expired since it was unused")
}

// complete ends c at the RM, which has the node kill it if it still runs. The
// AM is told only if the RM had the container on its books.
func (m *Cluster) complete(c *container, state State, exit records.ExitStatus, diagnostics string) {
	if c.state.Ended() {
		return
	}
	app, known := c.app, c.booked
	c.state, c.exit, c.diagnostics, c.increase, c.Token = state, exit, diagnostics, nil, records.Token{}
	stopTimer(&c.expiry)
	m.unbook(c)
	delete(app.live, c.ID)
	if old, dropped := app.ended.add(c); dropped {
		delete(app.endedByID, old.ID)
		m.cfg.Runner.Forget(old.ID)
	}
	if app.ended.limit > 0 {
		app.endedByID[c.ID] = c
	}
	m.recordContainer(c, string(state), diagnostics)

	if known && state != Released {
		m.restore(c.origin)
	}
	c.origin = nil
	if app.done {
		m.kill(c, records.StatusApplicationEnded, "Container killed on application-finish event")
	} else {
		m.kill(c, records.StatusKilledByRM, "Container Killed by ResourceManager")
	}
	switch a := app.attemptByID(c.ID.Attempt); {
	case c.master && !a.State.Ended(): // or else the next attempt hears of it, as of any other
		m.acknowledge(c)
		m.masterEnded(a, exit, diagnostics)
	case known && !app.done:
		app.finished = append(app.finished, c)
	default:
		m.acknowledge(c)
	}
}

func (c *container) completion() records.ContainerStatus {
	return records.ContainerStatus{
		ID: c.ID, State: records.ContainerComplete, ExitStatus: c.exit, Diagnostics: c.diagnostics,
		ExecutionType: c.ExecutionType, Resource: c.Resource,
	}
}

// usage adds up amounts multiplied by time, in amount-milliseconds.
type usage map[string]float64

func (u usage) add(r records.Resource, d time.Duration) {
	millis := float64(d.Milliseconds())
	u["memory-mb"] += float64(r.MemoryMB) * millis
	u["vcores"] += float64(r.VCores) * millis
	for name, q := range r.Named() {
		u[name] += float64(q.Value) * millis
	}
}

func (u usage) seconds() map[string]int64 {
	seconds := map[string]int64{"memory-mb": 0, "vcores": 0}
	for name, millis := range u {
		seconds[name] = int64(millis / 1000)
	}
	return seconds
}

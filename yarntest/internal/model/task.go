package model

import (
	"fmt"
	"slices"
	"time"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// nodeQueueLength is how many opportunistic containers may wait at a node.
const nodeQueueLength = 10

// manager is the NodeManager's side of a node.
type manager struct {
	epoch, previousEpoch int64 // of the RMs that it has registered with
	key, previousKey     int32 // for NM tokens
	running              records.Resource
	opportunistic        []*container // those that run, oldest first
	queued               []*container
}

func (n *manager) learnKey(key int32) {
	if key != n.key {
		n.previousKey, n.key = n.key, key
	}
}

// command is a launch, as it was sent and as it reads.
type command struct {
	context wire.LaunchContext
	launch  records.Launch
}

// task is a container as its node has it.
type task struct {
	command
	rollback  *command // the one before an upgrade that is not committed
	size      records.Resource
	execution records.ExecutionType
	version   int32

	run            *run // nil while it is queued or waits to be retried
	lastRun        *run
	runs           int
	holds          bool // room on the node
	reinitializing bool
	failures       []time.Time
	localizations  []records.Localization
	disturbances   int // the cluster's count when it was started

	killed, done bool
	acknowledged bool // the RM needs no more word of it
	exit         records.ExitStatus
	diagnostics  string
}

// startTask accepts a start under the token's size and version.
func (m *Cluster) startTask(c *container, token records.Container, context wire.LaunchContext, launch records.Launch) {
	n := c.node
	c.task = &task{
		command: command{context, launch}, size: token.Resource, execution: token.ExecutionType, version: token.Version,
		exit: records.StatusUnset, disturbances: m.disturbances,
	}
	n.containers[c.ID] = c
	if c.state.Ended() { // a node honours the token, and then hears from the RM
		c.task.acknowledged = true
		m.kill(c, records.StatusKilledByRM, "Container Killed by ResourceManager")
		return
	}
	stopTimer(&c.expiry)
	c.state = Running
	m.recordContainer(c, string(Running), "")
	switch {
	case c.task.execution == records.Guaranteed:
		m.occupy(c)
	case len(n.queued) >= nodeQueueLength:
		m.kill(c, records.StatusKilledByNode, "Opportunistic container queue is full.")
	default:
		n.queued = append(n.queued, c)
		m.startQueued(n)
	}
}

// occupy runs a task for the first time. Opportunistic ones, newest first, make room for it.
func (m *Cluster) occupy(c *container) {
	n, t := c.node, c.task
	t.holds, n.running = true, n.running.Add(t.size)
	if t.execution == records.Opportunistic {
		n.opportunistic = append(n.opportunistic, c)
	}
	m.runTask(c)
	need := n.running
	for _, victim := range slices.Backward(slices.Clone(n.opportunistic)) {
		if m.queues.Fits(need, n.Resource) {
			break
		}
		need = need.Sub(victim.task.size)
		m.kill(victim, records.StatusKilledByNode, "Container Killed to make room for Guaranteed Container.")
	}
}

func (m *Cluster) startQueued(n *node) {
	for len(n.queued) > 0 && m.queues.Fits(n.running.Add(n.queued[0].task.size), n.Resource) {
		c := n.queued[0]
		n.queued = n.queued[1:]
		m.occupy(c)
	}
}

func (m *Cluster) runTask(c *container) {
	t := c.task
	t.runs++
	t.reinitializing, m.touched = false, true
	spec := RunSpec{Container: c.Container, Context: t.context, Launch: t.launch}
	if c.master {
		spec.Master, spec.AMRMToken = true, c.app.attempt.token
	}
	t.run = m.spawn(c.app, spec, func(exit records.ExitStatus, diagnostics string) { m.exited(c, exit, diagnostics) })
	t.lastRun = t.run
}

// exited handles a command's own end: it is retried, rolled back or final.
func (m *Cluster) exited(c *container, exit records.ExitStatus, diagnostics string) {
	t := c.task
	t.run = nil
	switch {
	case t.retries(exit):
		m.after(t.context.Retry.Interval, func() {
			if !t.killed && !t.done {
				m.runTask(c)
			}
		})
	case exit != 0 && t.rollback != nil:
		t.command, t.rollback = *t.rollback, nil
		m.runTask(c)
	default:
		m.finishTask(c, exit, diagnostics)
	}
}

// retries counts a failure and reports whether the node runs the command again.
func (t *task) retries(exit records.ExitStatus) bool {
	policy := t.context.Retry
	if policy.Max == 0 || exit <= 0 || exit == exitKill || exit == exitTerm || len(policy.ExitCodes) > 0 && !slices.Contains(policy.ExitCodes, int(exit)) {
		return false
	}
	if policy.Max < 0 {
		return true
	}
	t.failures = slices.DeleteFunc(append(t.failures, time.Now()), func(at time.Time) bool { return policy.Window > 0 && time.Since(at) > policy.Window })
	return len(t.failures) <= policy.Max
}

// kill has the node stop c, if it runs there, and gives it this status.
func (m *Cluster) kill(c *container, exit records.ExitStatus, why string) {
	t := c.task
	if t == nil || t.done || t.killed {
		return
	}
	t.killed = true
	if !c.state.Ended() {
		m.recordContainer(c, EventStopping, why)
	}
	process := t.run != nil && t.run.Signals != nil
	m.halt(t.run, func(own records.ExitStatus, _ string) {
		if process && own >= 0 && own != exitTerm && own != exitKill {
			exit = own // it caught the signal and chose its own code
		}
		m.finishTask(c, exit, why)
	})
}

// crash ends what runs in c with no word to anyone.
func (m *Cluster) crash(c *container) {
	if t := c.task; t != nil && !t.done {
		r := t.run
		m.vacate(c)
		m.halt(r, nil)
		m.signal(r, records.SignalKill)
	}
}

func (m *Cluster) vacate(c *container) {
	n, t := c.node, c.task
	t.done, t.run, m.touched = true, nil, true
	if r := t.lastRun; r != nil && r.CleanUp != nil && !m.closed {
		m.runs.Go(func() {
			<-r.done
			r.CleanUp()
		})
	}
	t.context, t.rollback, t.lastRun = wire.LaunchContext{}, nil, nil
	if t.holds {
		t.holds, n.running = false, n.running.Sub(t.size)
	}
	if t.execution == records.Opportunistic {
		n.dropOpportunistic(c)
	}
}

func (n *manager) dropOpportunistic(c *container) {
	is := func(other *container) bool { return other == c }
	n.opportunistic, n.queued = slices.DeleteFunc(n.opportunistic, is), slices.DeleteFunc(n.queued, is)
}

// finishTask ends c at its node, which tells the RM if it can.
func (m *Cluster) finishTask(c *container, exit records.ExitStatus, diagnostics string) {
	t := c.task
	if t.done {
		return
	}
	m.vacate(c)
	if exit > 0 && diagnostics == "" {
		diagnostics = fmt.Sprintf("Container exited with a non-zero exit code %d.", int32(exit))
	}
	t.exit, t.diagnostics = exit, diagnostics
	if t.acknowledged {
		m.acknowledge(c)
	} else if c.booked {
		m.complete(c, Completed, exit, diagnostics)
	}
	m.startQueued(c.node)
}

// acknowledge lets the node forget c once it has ended there.
func (m *Cluster) acknowledge(c *container) {
	n, t := c.node, c.task
	if t != nil {
		if t.acknowledged = true; !t.done {
			return
		}
	}
	if n.containers[c.ID] == c {
		delete(n.containers, c.ID)
		if t != nil {
			m.recent.add(c.ID, n)
		}
	}
}

// resize gives a task the size, type and version of a newer token.
func (m *Cluster) resize(c *container, token records.Container) {
	n, t := c.node, c.task
	if t.done {
		return
	}
	if t.holds {
		n.running = n.running.Sub(t.size).Add(token.Resource)
	}
	was := t.execution
	t.size, t.execution, t.version = token.Resource, token.ExecutionType, token.Version
	switch {
	case was == t.execution:
	case t.execution == records.Opportunistic:
		n.opportunistic = append(n.opportunistic, c)
	default:
		if n.dropOpportunistic(c); !t.holds {
			m.occupy(c)
		}
	}
	m.startQueued(n)
}

func (c *container) nodeStatus() *records.ContainerStatus {
	t := c.task
	s := &records.ContainerStatus{
		ID: c.ID, State: records.ContainerRunning, SubState: records.SubStateRunning, ExitStatus: t.exit,
		ExecutionType: t.execution, Diagnostics: t.diagnostics, Resource: t.size, Host: c.Node.Host,
	}
	if t.done {
		s.State, s.SubState = records.ContainerComplete, records.SubStateDone
	} else if t.run == nil || t.reinitializing {
		s.SubState = records.SubStateScheduled
	}
	return s
}

package fleet

import (
	"errors"
	"time"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
)

// run is one container's service to one task. This file takes it from the
// grant to a running process, and outcome.go from there.
type run struct {
	role      *role // nil for a survivor that has no task
	index     int
	container *records.Container
	expiry    time.Time // of the container's token, if known
	began     time.Time // when the start was sent, or the container adopted
	outcome   *outcome  // set once it is bound to end
	polls     uint8
	committed bool // the journal names it, or is about to
	sent      bool // it may have a process
	noticed   bool // the cluster has asked for it back
	gone      bool
}

func (r *run) task() *task { return &r.role.tasks[r.index] }

// reported is false for a container that only the journal has named.
func (r *run) reported() bool { return r.container.Node != records.NodeID{} }

// bind gives a container to a task.
func (f *Fleet) bind(r *role, i int, c records.Container, state State) *run {
	u := &run{role: r, index: i, container: &c}
	f.runs[c.ID], r.tasks[i].container = u, &c
	f.set(r, i, state)
	return u
}

func (f *Fleet) onAllocated(ev amrm.Allocated) {
	if h, ok := ev.Value().(*homeward); ok && h.role.returning[h.index] == h && f.ending == nil {
		f.hold(h.role, h.index, ev)
		return
	}
	r, ours := ev.Value().(*role)
	if ours {
		r.answered, r.starved = r.answered+1, time.Time{}
	}
	if !ours || f.wanted(r) == 0 {
		f.unneeded = append(f.unneeded, ev.Container.ID)
		return
	}
	f.hold(r, r.nextWaiting(), ev)
}

func (f *Fleet) hold(r *role, i int, ev amrm.Allocated) {
	r.tasks[i].adopted = false
	u := f.bind(r, i, ev.Container, Allocated)
	u.expiry = ev.Expiry()
	r.held = append(r.held, u)
}

func (f *Fleet) onRejected(ev amrm.Rejected) {
	r, ours := ev.Ask.Value().(*role)
	switch {
	case !ours:
	case errors.Is(ev.Err, amrm.ErrNotPlaced):
		// The constraint may hold later. The role asks again once these count as answered.
		f.log.Warn("containers could not be placed", "role", r.Name, "count", ev.Count)
		f.later(r.Retry.pause(3), func() { r.answered += ev.Count })
	default:
		r.answered += ev.Count
		f.refuse(r, ev.Err)
	}
}

// commit journals the role's held containers, and lines them up for launch.
func (f *Fleet) commit(r *role) {
	if f.ending != nil || f.strays > 0 || r.gang != nil && (!r.gang.started || r.blocked(nil)) {
		return
	}
	for _, u := range r.held {
		if u.outcome != nil {
			continue
		}
		u.committed = true
		u.task().attempt++
		f.set(r, u.index, Starting)
		f.record(r, u.index)
		f.onceRecorded(func() { f.launchable = append(f.launchable, u) })
	}
	r.held = nil
}

// launch calls the user's function, which is why it runs without the lock.
func (f *Fleet) launch(u *run) {
	f.mu.Lock()
	view, over := f.view(u.role.Name, u.index, u.task()), u.outcome != nil || f.ending != nil
	f.mu.Unlock()
	if over {
		return
	}
	launch, err := u.role.Launch(view)

	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case u.outcome != nil:
	case err != nil:
		f.end(u, failed(err))
		f.poke()
	default:
		f.markSent(u)
		f.nm.StartAsync(*u.container, launch)
	}
}

func (f *Fleet) markSent(u *run) {
	u.sent, u.began = true, time.Now()
	t := u.task()
	t.node, t.number, t.amAttempt = f.nodeOf(u.container), u.container.ID.Number, u.container.ID.Attempt.Number
}

func (f *Fleet) onResult(res nmclient.Result) {
	u := f.runs[res.Container.ID]
	switch {
	case u == nil:
	case u.outcome != nil:
		f.onStopResult(u, res)
	case u.task().state != Starting: // the answer to a call of the user's
	case res.Op == nmclient.OpStart:
		f.onStarted(u, res.Err)
	case res.Op == nmclient.OpStatus:
		f.onProbed(u, res)
	}
}

func (f *Fleet) onStarted(u *run, err error) {
	switch {
	case errors.Is(err, records.ErrInvalidLaunch):
		o := failed(err)
		o.hopeless = true
		f.end(u, o)
	case err != nil:
		f.end(u, notStarted(err))
	case u.role.awaited: // the node may still be fetching its files
		f.poll(u)
	default:
		f.set(u.role, u.index, Running)
	}
}

// onProbed takes a node's word on a task that others wait for, or that is being adopted.
func (f *Fleet) onProbed(u *run, res nmclient.Result) {
	switch {
	case errors.Is(res.Err, nmclient.ErrUnknownContainer):
		// It never started, or it has just ended and the RM will say how.
		f.later(f.cfg.StopTimeout/5, func() { f.end(u, interrupted("its node does not know the container")) })
	case res.Err == nil && res.Status.State == records.ContainerComplete:
		f.onCompleted(res.Status)
	case res.Err == nil && res.Status.SubState == records.SubStateScheduled:
		f.poll(u)
	default: // the RM will tell if the node is lost
		f.set(u.role, u.index, Running)
	}
}

// poll asks the node for the container's status, a little later each time.
func (f *Fleet) poll(u *run) {
	u.polls = min(u.polls+1, 7)
	f.later(10*time.Millisecond<<u.polls, func() {
		if !u.gone {
			f.nm.StatusAsync(*u.container)
		}
	})
}

// onResynced gives up the grants of the old RM that were not started, which
// nodes now refuse, and asks after the rest, since no RM will report their loss.
func (f *Fleet) onResynced(held []records.Container) {
	var started []records.Container
	for _, c := range held {
		if u := f.runs[c.ID]; u != nil && u.sent {
			started = append(started, c)
		} else if u != nil {
			f.end(u, interrupted("the RM restarted before the container did"))
		}
	}
	f.releaseLost(started)
}

func (f *Fleet) releaseLost(containers []records.Container) {
	f.background.Go(func() {
		if _, err := f.nm.ReleaseLost(f.ctx, f.rm, containers); err != nil && f.ctx.Err() == nil {
			f.log.Warn("some containers could not be checked after the RM restarted", "error", err)
		}
	})
}

func (f *Fleet) notify(ids []records.ContainerID, strict bool) {
	for _, id := range ids {
		if u := f.runs[id]; u != nil && u.sent && u.outcome == nil {
			u.noticed = true
			f.publish(PreemptionNotice{f.view(u.role.Name, u.index, u.task()), strict})
		}
	}
}

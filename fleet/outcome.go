package fleet

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
)

const (
	// maxReason bounds what each task keeps of a node's diagnostics.
	maxReason = 4 << 10
	// A run that lasted steadyRun ends a task's series of setbacks.
	steadyRun = time.Minute
	// Containers that cannot be started cost nothing, until a task has had this
	// many setbacks in a row: then the fault is likely to be in the launch.
	maxSetbacks = 10
)

// outcome is why a run ends.
type outcome struct {
	blame    blame
	exit     records.ExitStatus
	reason   string
	err      error
	hopeless bool // no retry can help
	nodeSlip bool // it counts towards the node's exclusion
}

type blame uint8

const (
	onNoOne   blame = iota // it succeeded
	onFleet                // the fleet had no more use for it
	onCluster              // it was taken away
	onTask
)

func dismissed(reason string) outcome {
	return outcome{blame: onFleet, exit: records.StatusUnset, reason: reason}
}

func interrupted(reason string) outcome {
	return outcome{blame: onCluster, exit: records.StatusUnset, reason: reason}
}

func failed(err error) outcome {
	return outcome{blame: onTask, exit: records.StatusUnset, reason: err.Error(), err: err}
}

func notStarted(err error) outcome {
	o := interrupted(err.Error())
	o.err = err
	o.nodeSlip = !errors.Is(err, nmclient.ErrTokenExpired) && !errors.Is(err, records.ErrInvalidContainer)
	return o
}

func exited(u *run, status records.ContainerStatus) outcome {
	class := status.ExitStatus.Class()
	if class == records.ExitSucceeded && (u.role == nil || u.role.Kind != Service) {
		return outcome{}
	}
	o := outcome{blame: onTask, exit: status.ExitStatus, reason: fmt.Sprintf("%v with exit status %v", class, status.ExitStatus)}
	switch {
	case class == records.ExitSucceeded && !u.noticed:
		o.reason = "a service must not end, and this one did with exit status 0"
	case class == records.ExitOutOfMemory && u.role != nil:
		o.reason += fmt.Sprintf(", having asked for %v and been granted %v", u.role.Request.Resource, u.container.Resource)
	case class == records.ExitFailed && !u.noticed:
		o.nodeSlip = true
	default:
		o.blame = onCluster
	}
	if diagnostics := strings.TrimSpace(status.Diagnostics); diagnostics != "" {
		o.reason += ": " + diagnostics
	}
	return o
}

func (f *Fleet) onCompleted(status records.ContainerStatus) {
	u := f.runs[status.ID]
	if u == nil {
		return
	}
	o := exited(u, status)
	// The RM reports its own kills before the node has carried them out.
	byRM := o.exit == records.StatusAborted || o.exit == records.StatusPreempted || o.exit == records.StatusKilledByRM
	if u.outcome != nil && byRM && u.role != nil && u.role.gang != nil {
		u.role.gang.excuse()
	}
	if !byRM || !u.reported() {
		u.sent = false
	}
	f.end(u, o)
}

// end decides a run's outcome, unless it has one, and settles the run once it
// has no process. The first outcome stands because a process that is told to
// stop can exit with 0, and YARN then reports success.
func (f *Fleet) end(u *run, o outcome) {
	if u.gone {
		return
	}
	first := u.outcome == nil
	if first {
		if o.blame == onCluster && u.committed && u.role.Retry.CountLosses {
			o.blame = onTask
		}
		u.outcome = &o
		if u.role != nil {
			f.judgeNode(u)
			f.breakGang(u)
		}
	}
	switch {
	case !u.sent:
		f.settle(u)
	case first:
		if u.role != nil {
			f.set(u.role, u.index, Stopping)
			f.record(u.role, u.index) // or the next AM might take that exit 0 for success
		}
		f.onceRecorded(func() { f.stop(u) })
	}
}

// stop ends the container's process and waits for the node's word that it has.
// A node that does not answer the AM may still obey the RM, so a release follows.
func (f *Fleet) stop(u *run) {
	if u.gone || !u.reported() {
		return
	}
	u.polls = 0
	f.nm.StopAsync(*u.container)
	f.later(f.cfg.StopTimeout/2, func() {
		if !u.gone {
			f.unneeded = append(f.unneeded, u.container.ID)
			f.later(f.cfg.StopTimeout/2, func() { f.settle(u) })
		}
	})
}

func (f *Fleet) onStopResult(u *run, res nmclient.Result) {
	switch {
	case res.Op != nmclient.OpStop && res.Op != nmclient.OpStatus:
	case errors.Is(res.Err, nmclient.ErrUnknownContainer), res.Err == nil && res.Status.State == records.ContainerComplete:
		f.settle(u)
	case res.Err == nil:
		f.poll(u)
	}
}

// settle parts a task from a container that has no process, and decides what is next for the task.
func (f *Fleet) settle(u *run) {
	if u.gone {
		return
	}
	u.gone = true
	delete(f.runs, u.container.ID)
	f.unneeded = append(f.unneeded, u.container.ID)
	r, i, o := u.role, u.index, *u.outcome
	if r == nil {
		f.strays--
		return
	}
	t := u.task()
	t.container = nil
	if !u.committed {
		f.requeue(r, i, 0)
		return
	}
	defer f.record(r, i)
	restarting := r.gang != nil && r.gang.collapse != nil
	if o.blame == onNoOne && !restarting {
		f.set(r, i, Succeeded)
		return
	}
	setbacks := 0
	if o.blame == onCluster && (u.began.IsZero() || time.Since(u.began) < steadyRun) {
		setbacks = t.history().setbacks + 1
	}
	f.remember(r, i, o)
	t.past.setbacks = setbacks
	switch {
	case restarting || f.ending != nil || i >= r.Count:
		f.requeue(r, i, 0)
	case o.blame != onTask && !o.persists(setbacks):
		f.requeue(r, i, r.Retry.pause(setbacks-1))
	default:
		if pause, ok := f.charge(r, i, o); ok {
			f.requeue(r, i, pause)
		} else {
			f.giveUp(r, i, o.err)
		}
	}
}

// persists reports whether a start has been refused too often to be the cluster's fault.
func (o outcome) persists(setbacks int) bool { return o.err != nil && setbacks >= maxSetbacks }

// remember keeps what a task's view shows of an outcome, in a past of its own.
func (f *Fleet) remember(r *role, i int, o outcome) {
	p := r.tasks[i].history()
	p.exit, p.reason = o.exit, o.reason
	if len(p.reason) > maxReason { // a node's diagnostics end with the end of stderr
		p.reason = strings.ToValidUTF8(p.reason[:maxReason/2]+" […] "+p.reason[len(p.reason)-maxReason/2:], "")
	}
	r.tasks[i].past = &p
}

// charge counts a failure, and returns the pause before the retry if one is left.
func (f *Fleet) charge(r *role, i int, o outcome) (pause time.Duration, ok bool) {
	failures := f.countFailure(r, i)
	if r.Retry.MaxInRole > 0 {
		r.failures = r.Retry.record(r.failures, r.Retry.MaxInRole)
	}
	if o.hopeless || failures > r.Retry.Max || len(r.failures) > r.Retry.MaxInRole {
		return 0, false
	}
	f.log.Warn("task failed and will be retried", "role", r.Name, "index", i, "failures", failures, "reason", r.tasks[i].past.reason)
	return r.Retry.pause(failures), true
}

func (f *Fleet) countFailure(r *role, i int) int {
	p := r.tasks[i].history()
	p.failures = r.Retry.record(p.failures, r.Retry.Max)
	r.tasks[i].past = &p
	return len(p.failures)
}

// giveUp fails a task for good, and with it the fleet unless it is a sidecar.
func (f *Fleet) giveUp(r *role, i int, cause error) {
	f.set(r, i, Failed)
	err := &TaskError{Task: f.view(r.Name, i, &r.tasks[i]), Err: cause}
	if r.Kind == Sidecar {
		f.log.Warn("sidecar failed", "error", err)
		return
	}
	f.fail(err)
}

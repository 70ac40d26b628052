package fleet

import (
	"context"
	"errors"
	"fmt"

	"github.com/spindle-yarn/spindle/records"
)

// ending is the outcome that the RM will be told.
type ending struct {
	status      records.FinalStatus
	diagnostics string
	err         error
	stopping    bool // the containers have been told to stop
	overdue     bool // they have had their time
}

// Stop makes Run stop all containers and report this outcome, unless it has one
// already. Run then returns nil for Succeeded and Ended, and an error otherwise.
func (f *Fleet) Stop(status records.FinalStatus, diagnostics string) {
	var err error
	if status != records.Succeeded && status != records.Ended {
		err = fmt.Errorf("stopped as %v: %s", status, diagnostics)
	}
	f.locked(func() { f.conclude(&ending{status: status, diagnostics: diagnostics, err: err}) })
}

func (f *Fleet) fail(err error) {
	f.conclude(&ending{status: records.Failed, diagnostics: err.Error(), err: err})
}

func (f *Fleet) cancel(ctx context.Context) {
	err := context.Cause(ctx)
	if !errors.Is(err, ctx.Err()) {
		err = fmt.Errorf("%w: %w", ctx.Err(), err)
	}
	f.conclude(&ending{status: records.Killed, diagnostics: "the AM was told to stop: " + err.Error(), err: err})
}

// conclude fixes the outcome, unless there is one.
func (f *Fleet) conclude(e *ending) {
	if f.ending != nil {
		return
	}
	f.ending = e
	f.poke()
}

// windDown reports whether the fleet is ready to tell the RM.
func (f *Fleet) windDown() bool {
	e := f.ending
	if !e.stopping {
		e.stopping = true
		if len(f.runs) > 0 {
			f.background.Go(f.stopAll)
		}
		f.later(2*f.cfg.StopTimeout, func() { e.overdue = true })
	}
	return e.overdue || len(f.runs) == 0 && !f.storing
}

// stopAll first hears from the RM. An AM that the RM has replaced is told to stop
// too, by a signal, but its containers belong to the next attempt.
func (f *Fleet) stopAll() {
	ctx, cancel := context.WithTimeout(f.ctx, f.cfg.StopTimeout)
	defer cancel()
	if err := f.rm.Sync(ctx); err != nil && f.rm.Err() != nil {
		return
	}
	f.locked(func() {
		for _, u := range f.runs {
			u.sent = u.sent && u.reported()
			f.end(u, dismissed("the fleet ended"))
		}
	})
}

// finish tells the RM the outcome, and then removes the journal.
func (f *Fleet) finish() error {
	f.mu.Lock()
	for _, r := range f.roles {
		for i := range r.tasks {
			if r.tasks[i].state < Succeeded {
				f.set(r, i, Stopped)
			}
		}
	}
	e, j := f.ending, f.journal
	f.mu.Unlock()
	f.announce()

	// A job that ran to its end waits out an RM failover; one that was cancelled does not.
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()
	defer context.AfterFunc(f.caller, func() { f.later(f.cfg.StopTimeout, cancel) })()
	if err := f.cfg.finish(ctx, f.rm, e.status, e.diagnostics); err != nil {
		return errors.Join(e.err, err)
	}
	if j != nil {
		if err := j.Remove(ctx); err != nil {
			f.log.Warn("journal could not be removed", "error", err)
		}
	}
	return e.err
}

// progress is the share of Batch tasks that are done or, with none declared,
// of Service tasks that run. done reports that the fleet has succeeded.
func (f *Fleet) progress() (share float64, done bool) {
	var have, want [Sidecar + 1]int
	kind := Service
	for _, r := range f.roles {
		want[r.Kind] += r.Count
		if r.Kind == Batch {
			kind = Batch
			have[Batch] += r.finished - r.states[Failed]
		} else {
			have[r.Kind] += r.states[Running]
		}
	}
	if have[kind] >= want[kind] {
		return 1, kind == Batch
	}
	return float64(have[kind]) / float64(want[kind]), false
}

package model

import (
	"context"
	"time"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// Runner carries out what containers are told to do. The model calls it with
// the lock held, and the functions that it returns without.
type Runner interface {
	// Program says what to run.
	Program(RunSpec) Program
	// Forget says that an ended container has left the history.
	Forget(records.ContainerID)
}

// RunSpec is one run of a container's command, or of an AM.
type RunSpec struct {
	App       *App
	Container records.Container
	Context   wire.LaunchContext
	Launch    records.Launch
	Master    bool
	AMRMToken records.Token
	Submitted time.Time
}

// Program is a Runner's answer. The zero value runs until it is stopped.
type Program struct {
	// Run returns when the work ends, and soon after ctx does.
	Run func(ctx context.Context) (exit records.ExitStatus, diagnostics string)
	// Signals is set if Run is a process, which heeds them and always returns.
	Signals chan<- records.Signal
	// CleanUp, if set, is called once the container has ended and Run has returned.
	CleanUp func()
	// Localize fetches a file for a container that runs; nil does nothing.
	Localize func(ctx context.Context, name string, file records.LocalResource) error
}

// killDelay is how long a Go function has to return before it counts as killed.
const killDelay = 250 * time.Millisecond

const (
	exitKill = 128 + 9
	exitTerm = 128 + 15
)

type run struct {
	Program
	cancel context.CancelFunc
	done   chan struct{} // nil if there is no goroutine
	then   func(exit records.ExitStatus, diagnostics string)
	over   bool
	timer  *time.Timer
}

// spawn starts a run, and calls then under the lock when it ends.
func (m *Cluster) spawn(app *App, spec RunSpec, then func(records.ExitStatus, string)) *run {
	r := &run{then: then}
	spec.App, spec.Submitted = app, app.started
	r.Program = m.cfg.Runner.Program(spec)
	var previous chan struct{}
	if spec.Master {
		if app.lastRun != nil {
			previous = app.lastRun.done
		}
		app.lastRun = r
	}
	if r.Run == nil || m.closed {
		return r
	}
	ctx, cancel := context.WithCancel(context.Background()) // Close finds it through its container or attempt
	r.cancel, r.done = cancel, make(chan struct{})
	m.runs.Go(func() {
		exit, diagnostics := records.ExitStatus(1), "the function's goroutine exited"
		defer func() {
			cancel()
			m.mu.Lock()
			defer m.unlockLazily()
			close(r.done)
			if m.touched = true; !m.closed {
				r.end(exit, diagnostics)
			}
		}()
		if previous != nil {
			<-previous // a killed AM is gone before the next one starts
		}
		exit, diagnostics = r.Run(ctx)
	})
	return r
}

func (r *run) end(exit records.ExitStatus, diagnostics string) {
	if r.over {
		return
	}
	r.over = true
	stopTimer(&r.timer)
	if then := r.then; then != nil {
		r.then = nil
		then(exit, diagnostics)
	}
}

// abandon ends the context of a run, if there is one.
func (r *run) abandon() {
	if r != nil && r.cancel != nil {
		r.cancel()
	}
}

// returned reports whether the run has no goroutine left.
func (r *run) returned() bool {
	if r == nil || r.done == nil {
		return true
	}
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// halt ends a run, and calls then in place of what was to follow it.
func (m *Cluster) halt(r *run, then func(records.ExitStatus, string)) {
	if r == nil || r.over {
		if then != nil {
			then(exitTerm, "")
		}
		return
	}
	r.then = then
	if r.done == nil {
		r.end(exitTerm, "")
		return
	}
	r.cancel()
	if r.Signals == nil && r.timer == nil && then != nil {
		r.timer = m.after(killDelay, func() { r.end(exitKill, "") })
	}
}

// signal sends a process the signal. A Go function sees its context end, and
// after SIGTERM chooses its own exit code.
func (m *Cluster) signal(r *run, sig records.Signal) {
	switch {
	case r == nil || r.over:
	case r.Signals != nil:
		select {
		case r.Signals <- sig:
		default: // like the kernel, merge signals that pile up
		}
	case sig == records.SignalTerminate:
		m.halt(r, r.then)
	case sig == records.SignalKill:
		then := r.then
		m.halt(r, nil)
		if then != nil {
			then(exitKill, "")
		}
	}
}

package appclient

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync"
	"time"

	"github.com/spindle-yarn/spindle/appclient/internal/stores"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// Application is a handle on one application. It is safe for concurrent use.
//
// The handle that Submit returns removes the staged files as soon as one of its
// methods finds that the application has ended.
type Application struct {
	client  *Client
	id      records.ApplicationID
	console *console
	binary  executable
	own     bool // this client submitted it

	mu      sync.Mutex
	staged  *stores.Location // nil if there is nothing to remove
	owner   string
	endSeen time.Time // when a report first said that it had ended
	places  map[records.ContainerID]place
}

// Application returns a handle on an application that was submitted earlier.
func (c *Client) Application(id records.ApplicationID) *Application {
	return &Application{client: c, id: id, places: map[records.ContainerID]place{}}
}

// ID returns the application's ID.
func (a *Application) ID() records.ApplicationID { return a.id }

// EndError says that an application was rejected, failed or was killed.
type EndError struct {
	// Report is the application's last.
	Report records.ApplicationReport

	advice string
}

// Rejected reports whether the application failed before it had an attempt, as
// it does when its queue does not exist.
func (e *EndError) Rejected() bool {
	return e.Report.State == records.ApplicationFailed && e.Report.Attempt == records.AttemptID{}
}

func (e *EndError) Error() string {
	text := e.Report.ID.String()
	switch {
	case e.Rejected():
		text += " was rejected"
	case e.Report.FinalStatus == records.Killed:
		text += " was killed"
	default:
		text += " failed"
	}
	if diagnostics := strings.TrimSpace(e.Report.Diagnostics); diagnostics != "" {
		text += ": " + diagnostics
	}
	if e.advice != "" {
		text += "\n" + e.advice
	}
	return text
}

// outcome is the error, if any, of an application that has ended. FINISHED
// only says that the AM unregistered.
func (a *Application) outcome(r records.ApplicationReport) error {
	if r.State == records.ApplicationFinished && (r.FinalStatus == records.Succeeded || r.FinalStatus == records.Ended) {
		return nil
	}
	end := &EndError{Report: r}
	if r.State == records.ApplicationFailed {
		end.advice = a.binary.advice(r.Diagnostics)
	}
	return end
}

// report is fetchReport for the calls that keep the console up to date.
func (a *Application) report(ctx context.Context) (wire.ApplicationReport, error) {
	r, err := a.fetchReport(ctx)
	a.console.report(r.ApplicationReport)
	return r, err
}

func (a *Application) fetchReport(ctx context.Context) (wire.ApplicationReport, error) {
	r, err := fetch(ctx, a.client, "getApplicationReport", wire.Wrap(wire.AppendApplicationID, a.id), wire.Reader.ApplicationReport)
	if err != nil {
		return r, err
	}
	a.mu.Lock()
	a.owner = r.User
	if r.State.Ended() && a.endSeen.IsZero() {
		a.endSeen = time.Now()
	}
	a.mu.Unlock()
	if r.State.Ended() {
		a.removeStaged(ctx)
	}
	return r, nil
}

// Report returns the application's present state.
func (a *Application) Report(ctx context.Context) (records.ApplicationReport, error) {
	r, err := a.report(ctx)
	return r.ApplicationReport, failed(err, "report on", a.id)
}

// Watch yields a report at once, and another whenever the state, attempt,
// diagnostics, progress, queue, priority or tracking URL has changed. While the
// application is stuck in ACCEPTED, the diagnostics give the scheduler's reason.
// The sequence ends with the application's last report, or with an error.
func (a *Application) Watch(ctx context.Context) iter.Seq2[records.ApplicationReport, error] {
	return func(yield func(records.ApplicationReport, error) bool) {
		var last records.ApplicationReport
		err := poll(ctx, func() (bool, error) {
			now, err := a.report(ctx)
			if err != nil || !changed(last, now.ApplicationReport) {
				return false, err
			}
			last = now.ApplicationReport
			return !yield(last, nil) || last.State.Ended(), nil
		})
		if err != nil {
			yield(last, failed(err, "watch", a.id))
		}
	}
}

func changed(a, b records.ApplicationReport) bool {
	return a.State != b.State || a.Attempt != b.Attempt || reason(a) != reason(b) || a.Progress != b.Progress ||
		a.Queue != b.Queue || a.Priority != b.Priority || a.TrackingURL != b.TrackingURL
}

// reason is the diagnostics without the time that the scheduler puts before
// them, which changes each time it passes the application over.
func reason(r records.ApplicationReport) string {
	text := r.Diagnostics
	if _, rest, ok := strings.Cut(text, "] "); ok && text[0] == '[' {
		text = rest
	}
	return strings.TrimSpace(text)
}

// Wait waits for the application to end and returns its last report. Unless
// the final status is Succeeded or Ended, the error is an [*EndError]. If ctx
// ends first, the application runs on.
func (a *Application) Wait(ctx context.Context) (last records.ApplicationReport, err error) {
	for last, err = range a.Watch(ctx) {
		if err != nil {
			return last, err
		}
	}
	return last, a.outcome(last)
}

// Kill ends the application and waits until the ResourceManager has recorded
// that. It does nothing to one that has ended. The reason, which may be empty,
// goes into the diagnostics.
func (a *Application) Kill(ctx context.Context, reason string) error {
	request := wire.AppendKillRequest(nil, wire.KillRequest{ID: a.id, Reason: reason})
	// The reply's flag is no proof: for an unmanaged AM it is set before anything is stored.
	return failed(poll(ctx, func() (bool, error) {
		if _, err := a.client.call(ctx, "forceKillApplication", request); err != nil {
			return false, err
		}
		r, err := a.report(ctx)
		return r.State.Ended(), err
	}), "kill", a.id)
}

// cleanUpContext bounds work that must go on after the caller's context has ended.
func cleanUpContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), 30*time.Second)
}

// Abort is Kill for a defer statement. It needs no context, so it works after
// an interrupt has cancelled the caller's, and it gives up after 30 seconds.
func (a *Application) Abort() error {
	err := a.abort(context.Background(), "its submitter stopped")
	if err != nil {
		a.console.printf("%s may still be running: %v", a.id, err)
	}
	return err
}

func (a *Application) abort(ctx context.Context, reason string) error {
	a.mu.Lock()
	ended := !a.endSeen.IsZero()
	a.mu.Unlock()
	if ended {
		return nil
	}
	ctx, cancel := cleanUpContext(ctx)
	defer cancel()
	r, err := a.report(ctx)
	if err == nil && !r.State.Ended() {
		err = a.Kill(ctx, reason)
	}
	if errors.Is(err, records.ErrApplicationNotFound) {
		a.removeStaged(ctx)
		return nil
	}
	return err
}

func (a *Application) removeStaged(ctx context.Context) {
	a.mu.Lock()
	staged := a.staged
	a.staged = nil
	a.mu.Unlock()
	if staged != nil {
		a.client.discard(ctx, *staged)
	}
}

// Move moves the application to another queue.
func (a *Application) Move(ctx context.Context, queue string) error {
	_, err := a.client.call(ctx, "moveApplicationAcrossQueues", wire.AppendMoveRequest(nil, wire.MoveRequest{ID: a.id, Queue: queue}))
	return failed(err, "move", fmt.Sprintf("%s to queue %s", a.id, queue))
}

// SetPriority changes the application's priority within its queue, and returns
// the one that it got: the cluster has a maximum.
func (a *Application) SetPriority(ctx context.Context, priority int32) (int32, error) {
	request := wire.AppendPriorityRequest(nil, wire.PriorityRequest{ID: a.id, Priority: priority})
	got, err := fetch(ctx, a.client, "updateApplicationPriority", request, wire.Reader.Priority)
	return got, failed(err, "set the priority of", a.id)
}

// SetDeadline sets when the ResourceManager kills the application, and returns
// the time that it got: a queue can have a maximum lifetime.
func (a *Application) SetDeadline(ctx context.Context, deadline time.Time) (time.Time, error) {
	request := wire.AppendDeadlineRequest(nil, wire.DeadlineRequest{ID: a.id, Deadline: deadline})
	got, err := fetch(ctx, a.client, "updateApplicationTimeouts", request, wire.Reader.Deadline)
	return got, failed(err, "set the deadline of", a.id)
}

// Attempts lists the application's attempts, oldest first.
func (a *Application) Attempts(ctx context.Context) iter.Seq2[records.AttemptReport, error] {
	return list(ctx, a.client, "getApplicationAttempts", wire.Wrap(wire.AppendApplicationID, a.id), wire.Reader.AttemptReport)
}

// Containers lists the application's live containers, the AM's included. The
// ResourceManager forgets those that complete; see [Application.Tasks].
func (a *Application) Containers(ctx context.Context) iter.Seq2[records.ContainerReport, error] {
	return func(yield func(records.ContainerReport, error) bool) {
		r, err := a.Report(ctx)
		if err != nil {
			yield(records.ContainerReport{}, err)
			return
		}
		if r.Attempt == (records.AttemptID{}) {
			return
		}
		for c, err := range list(ctx, a.client, "getContainers", wire.Wrap(wire.AppendAttemptID, r.Attempt), wire.Reader.ContainerReport) {
			a.remember(c.ID, place{c.Node, c.NodeURL})
			if !yield(c, err) {
				return
			}
		}
	}
}

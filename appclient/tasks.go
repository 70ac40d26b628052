package appclient

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"time"

	"github.com/spindle-yarn/spindle/appclient/internal/logs"
	"github.com/spindle-yarn/spindle/records"
)

// Task is a piece of news from an AM to its submitter, about one of its tasks.
// YARN has no channel for that, and forgets containers as they complete.
type Task struct {
	// Name and State are the AM's own words, such as "worker-2" and "running".
	Name, State string
	// Container is where the task runs, if anywhere yet. Only its ID, Node and
	// NodeHTTPAddress reach the submitter.
	Container records.Container
	// Status is how the container ended, if it has. Only its State, ExitStatus
	// and the first 4 KiB of its Diagnostics reach the submitter.
	Status records.ContainerStatus
}

// Ended reports whether the task's container has ended.
func (t Task) Ended() bool { return t.Status.State == records.ContainerComplete }

func (t Task) String() string {
	text := t.Name + ": " + t.State
	if t.Container.ID != (records.ContainerID{}) {
		text += fmt.Sprintf(" (%s on %s", t.Container.ID, t.Container.Node.Host)
		if t.Ended() {
			text += fmt.Sprintf(", exit status %s", t.Status.ExitStatus)
		}
		text += ")"
	}
	return text
}

// The AM appends tasks to this file among its logs, one JSON object to a line.
// So they reach whoever may read its logs, also after it has gone, and it needs no port.
const (
	tasksLog       = "tasks.jsonl"
	maxDiagnostics = 4 << 10
)

type taskLine struct {
	Name        string                 `json:"name"`
	State       string                 `json:"state"`
	Container   records.ContainerID    `json:"container,omitzero"`
	Node        records.NodeID         `json:"node,omitzero"`
	Web         string                 `json:"web,omitzero"`
	Phase       records.ContainerState `json:"phase,omitzero"`
	ExitStatus  records.ExitStatus     `json:"exit,omitzero"`
	Diagnostics string                 `json:"diagnostics,omitzero"`
}

func encodeTask(t Task) ([]byte, error) {
	line, err := json.Marshal(taskLine{
		t.Name, t.State, t.Container.ID, t.Container.Node, t.Container.NodeHTTPAddress,
		t.Status.State, t.Status.ExitStatus, t.Status.Diagnostics[:min(len(t.Status.Diagnostics), maxDiagnostics)],
	})
	return append(line, '\n'), err
}

func decodeTask(line []byte) (Task, error) {
	var l taskLine
	err := json.Unmarshal(line, &l)
	t := Task{Name: l.Name, State: l.State, Container: records.Container{ID: l.Container, Node: l.Node, NodeHTTPAddress: l.Web}}
	if l.Phase != 0 {
		t.Status = records.ContainerStatus{ID: l.Container, State: l.Phase, ExitStatus: l.ExitStatus, Diagnostics: l.Diagnostics}
	}
	return t, err
}

// Tasks yields all that the application's AMs have passed to [Master.Announce],
// in order, and then what they pass, until the application ends. An error is the
// last item. Tasks are read from the AM's logs, so the last of an attempt whose
// node was lost can be missing.
func (a *Application) Tasks(ctx context.Context) iter.Seq2[Task, error] {
	return func(yield func(Task, error) bool) {
		feed := taskFeed{app: a, attempt: records.AttemptID{Application: a.id, Number: 1}}
		err := poll(ctx, func() (bool, error) {
			tasks, done, err := feed.next(ctx)
			if !feed.report.State.Ended() {
				a.console.report(feed.report)
			}
			for _, t := range tasks {
				// Reading logs shows the caller's ticket to that address, so another user's AM may not choose it.
				if a.own || feed.report.User == a.client.cfg.Identity.User() {
					a.remember(t.Container.ID, place{t.Container.Node, t.Container.NodeHTTPAddress})
				}
				a.console.printf("%s", t)
				if !yield(t, nil) {
					return true, nil
				}
			}
			a.console.report(feed.report) // the end comes after the last tasks
			return done, err
		})
		if err != nil {
			yield(Task{}, failed(err, "follow the tasks of", a.id))
		}
	}
}

// A taskFeed reads the tasks of one attempt after another.
type taskFeed struct {
	app     *Application
	attempt records.AttemptID
	master  records.ContainerID
	offset  int64
	missed  time.Time // when the file was first found missing
	retryAt time.Time
	warned  bool
	report  records.ApplicationReport // the latest
}

// next returns the tasks that are new, and whether they are the last.
func (f *taskFeed) next(ctx context.Context) (tasks []Task, done bool, err error) {
	// The state is read first, so that an attempt seen to be over has written everything.
	r, err := f.app.fetchReport(ctx)
	if err != nil {
		return nil, false, err
	}
	f.report = r.ApplicationReport
	for f.attempt.Number <= r.Attempt.Number {
		latest := f.attempt.Number == r.Attempt.Number
		tasks, err = f.read(ctx, tasks, !latest || r.State.Ended())
		switch {
		case err == nil || errors.Is(err, fs.ErrNotExist) || errors.Is(err, records.ErrAttemptNotFound):
		case ctx.Err() != nil || latest && r.State == records.ApplicationFinished:
			return tasks, true, err
		case !f.warned:
			f.warned = true
			f.app.client.cfg.Logger.Warn("the AM's tasks cannot be read", "attempt", f.attempt, "error", err)
		}
		if latest {
			break
		}
		*f = taskFeed{app: f.app, report: f.report, attempt: records.AttemptID{Application: f.app.id, Number: f.attempt.Number + 1}}
	}
	return tasks, r.State.Ended(), nil
}

func (f *taskFeed) read(ctx context.Context, tasks []Task, over bool) ([]Task, error) {
	if f.master == (records.ContainerID{}) {
		attempt, err := f.app.client.Attempt(ctx, f.attempt)
		if f.master = attempt.AMContainer; err != nil || f.master == (records.ContainerID{}) {
			return tasks, err
		}
	}
	// A node logs a stack trace for each request for a missing file. So leave it
	// alone while the AM starts, and ask ever more rarely if the AM announces nothing.
	if !over && (f.report.State < records.ApplicationRunning || time.Now().Before(f.retryAt)) {
		// Still learn the AM's node while the RM knows it.
		return tasks, f.app.withLogs(ctx, f.master, func(logs.Source) error { return nil })
	}
	var unread bytes.Buffer
	err := f.app.copyLog(ctx, &unread, f.master, tasksLog, f.offset)
	if errors.Is(err, fs.ErrNotExist) {
		f.missed = cmp.Or(f.missed, time.Now())
		f.retryAt = time.Now().Add(time.Since(f.missed) / 2)
	}
	for line := range bytes.Lines(unread.Bytes()) {
		if !bytes.HasSuffix(line, []byte("\n")) {
			break // still being written
		}
		t, err := decodeTask(line)
		if err != nil {
			return tasks, fmt.Errorf("%s of %s at byte %d: %w", tasksLog, f.master, f.offset, err)
		}
		f.offset += int64(len(line))
		tasks = append(tasks, t)
	}
	return tasks, err
}

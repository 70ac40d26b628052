package fleet

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
)

// Task is one of a role's tasks at one moment.
type Task struct {
	Role string
	// Index counts from 0 and stays the same across retries and AM attempts.
	Index int
	// Attempt counts the task's launches from 1. It is 0 before the first.
	Attempt int
	State   State
	// Since is when the task entered State.
	Since time.Time

	// Container is the one that the task holds. When it holds none, the ID, Node
	// and NodeHTTPAddress are those of the last that it was started in, if any.
	Container records.Container
	// Adopted reports that an earlier attempt of the AM started this run.
	Adopted bool

	// Failures is how many failures counted against [Retry.Max] at the last one.
	Failures int
	// ExitStatus is that of the last run, or [records.StatusUnset] if it has none.
	ExitStatus records.ExitStatus
	// Reason says why the last run ended, unless it succeeded.
	Reason string

	nm *nmclient.Client
}

// String is role[index].
func (t Task) String() string { return t.Role + "[" + strconv.Itoa(t.Index) + "]" }

// LogURL links to the logs of Container. It is empty if there is none.
func (t Task) LogURL() string {
	if t.nm == nil || t.Container.NodeHTTPAddress == "" {
		return ""
	}
	return t.nm.LogURL(t.Container)
}

// State is where a task stands.
type State uint8

const (
	// Waiting tasks wait for their turn or for a container.
	Waiting State = iota
	// BackingOff tasks pause before they wait again.
	BackingOff
	// Recovering tasks wait for the RM to report the container that the journal names.
	Recovering
	// Allocated tasks hold a container, and wait for their gang or for other roles.
	Allocated
	// Starting tasks are being journalled and launched.
	Starting
	// Running tasks have been accepted by their node.
	Running
	// Stopping tasks wait for their node to confirm that the container has ended.
	Stopping
	// Succeeded tasks are done.
	Succeeded
	// Failed tasks have no retry left.
	Failed
	// Stopped tasks were scaled away, or had not finished when the fleet ended.
	Stopped

	stateCount
)

func (s State) String() string {
	return nameOf(s, "waiting", "backing off", "recovering", "allocated", "starting", "running", "stopping", "succeeded", "failed", "stopped")
}

func nameOf[E ~uint8](n E, names ...string) string {
	if int(n) < len(names) {
		return names[n]
	}
	return strconv.Itoa(int(n))
}

// TaskError is the failure that ended a fleet: that of the first task to fail
// with no retry left.
type TaskError struct {
	Task Task
	// Err is what went wrong if that was not the process's exit: an error from
	// Launch, from the node or the RM, or one given to [Fleet.Fail].
	Err error
}

// Error names the task, its node, the exit class and the link to its logs.
func (e *TaskError) Error() string {
	var b strings.Builder
	fmt.Fprintf(&b, "task %v failed", e.Task)
	if c := e.Task.Container; c.NodeHTTPAddress != "" {
		fmt.Fprintf(&b, " in attempt %d, %v on %v (logs: %s)", e.Task.Attempt, c.ID, c.Node, e.Task.LogURL())
	}
	return b.String() + ": " + e.Task.Reason
}

// Unwrap returns Err.
func (e *TaskError) Unwrap() error { return e.Err }

var (
	// ErrGangUnfilled means that a gang timed out [Gang.MaxTries] times in a row.
	ErrGangUnfilled = errors.New("the gang could not be filled")
	// ErrEnded means that the fleet has ended or is ending.
	ErrEnded = errors.New("fleet: ended")
)

package yarntest

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

// EventKind says what happened. For a container that enters a [State], it is that state's name.
type EventKind string

// The kinds of event.
const (
	EventAllocated = EventKind(Allocated)
	EventAcquired  = EventKind(Acquired)
	EventRunning   = EventKind(Running)
	EventCompleted = EventKind(Completed)
	EventReleased  = EventKind(Released)
	EventExpired   = EventKind(Expired)
	EventKilled    = EventKind(Killed)

	EventUpdated     EventKind = "updated"     // a container changed its size, type or command
	EventStopping    EventKind = "stopping"    // a node began to stop a container
	EventSignalled   EventKind = "signalled"   // Detail is the signal
	EventRefused     EventKind = "refused"     // a node refused a start
	EventApplication EventKind = "application" // a step in the life of an application or attempt
	EventFault       EventKind = "fault"       // injected by the test
)

// Event is one thing that happened. Fields that do not apply are zero.
type Event struct {
	Time      time.Time
	Kind      EventKind
	Attempt   records.AttemptID
	Container records.ContainerID
	Node      records.NodeID
	// ExitStatus is the container's, and [records.StatusUnset] until it has ended.
	ExitStatus records.ExitStatus
	Detail     string
}

// History is events in the order in which they happened.
type History []Event

// History returns the events that are kept. See [Config.HistoryLimit].
func (c *Cluster) History() History {
	events := c.model.History()
	history := make(History, len(events))
	for i, e := range events {
		history[i] = Event{e.Time, EventKind(e.Kind), e.Attempt, e.Container, e.Node, e.ExitStatus, e.Detail}
	}
	return history
}

// History is the cluster's without the events of other applications.
func (a *Application) History() History {
	return slices.DeleteFunc(a.cluster.History(), func(e Event) bool {
		return e.Attempt.Application != a.ID() && e.Attempt != records.AttemptID{}
	})
}

// Of returns the events of these kinds.
func (h History) Of(kinds ...EventKind) History {
	return slices.DeleteFunc(slices.Clone(h), func(e Event) bool { return !slices.Contains(kinds, e.Kind) })
}

// String is a timeline with one event to a line, timed from the first.
func (h History) String() string {
	var table strings.Builder
	w := tabwriter.NewWriter(&table, 0, 0, 2, ' ', 0)
	for _, e := range h {
		var subject string
		if e.Container != (records.ContainerID{}) {
			subject = e.Container.String()
		} else if e.Attempt != (records.AttemptID{}) {
			subject = e.Attempt.String()
		}
		detail := strings.Join(strings.Fields(e.Detail), " ")
		if slices.Contains([]EventKind{EventCompleted, EventReleased, EventExpired, EventKilled}, e.Kind) {
			detail = fmt.Sprintf("exit %v %s", e.ExitStatus, detail)
		}
		_, _ = fmt.Fprintf(w, "%9.3fs\t%s\t%s\t%s\t%s\n", e.Time.Sub(h[0].Time).Seconds(), e.Kind, subject, e.Node.Host, detail) // memory takes every write
	}
	_ = w.Flush()
	var out strings.Builder
	for line := range strings.Lines(table.String()) {
		out.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return out.String()
}

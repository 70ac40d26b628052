package fleet

import (
	"context"
	"slices"
	"time"
)

// Event is a [TaskChanged], [PreemptionNotice] or [NodeExcluded].
type Event interface{ event() }

// TaskChanged says that a task entered a state. Tasks begin as Waiting, with no event.
type TaskChanged struct{ Task Task }

// PreemptionNotice says that the cluster wants a task's container back, or is
// taking its node out of service. The task runs on until it is killed, which is
// the time to have it checkpoint. If it then exits, that costs no retry; exit
// code 0 still means that it is done. A notice can come more than once, and not
// every preemption has one.
type PreemptionNotice struct {
	Task Task
	// Strict means that the container will be taken whatever else is freed.
	Strict bool
}

// NodeExcluded says that a node gets no new tasks for a time.
type NodeExcluded struct {
	// Node is the name on the RM's blacklist.
	Node  string
	Until time.Time
}

func (TaskChanged) event()      {}
func (PreemptionNotice) event() {}
func (NodeExcluded) event()     {}

type subscriber struct {
	queue []Event // under the fleet's lock
	ready chan struct{}
}

// Events returns a channel with every event from now on, in order. Call it
// before Run to miss none. The fleet never waits for the reader and drops
// nothing, so read until the channel is closed: that happens after the last
// event once Run has returned, or when ctx ends.
func (f *Fleet) Events(ctx context.Context) <-chan Event {
	s := &subscriber{ready: make(chan struct{}, 1)}
	f.mu.Lock()
	f.subscribers = append(f.subscribers, s)
	f.mu.Unlock()
	out := make(chan Event, 64)
	go func() {
		defer close(out)
		f.deliver(ctx, s, out)
		f.mu.Lock()
		defer f.mu.Unlock()
		f.subscribers = slices.DeleteFunc(f.subscribers, func(other *subscriber) bool { return other == s })
	}()
	return out
}

func (f *Fleet) deliver(ctx context.Context, s *subscriber, out chan<- Event) {
	for {
		f.mu.Lock()
		events, over := s.queue, f.over
		s.queue = nil
		f.mu.Unlock()
		for _, ev := range events {
			select {
			case out <- ev:
			case <-ctx.Done():
				return
			}
		}
		if over {
			return
		}
		select {
		case <-s.ready:
		case <-ctx.Done():
			return
		}
	}
}

func (f *Fleet) publish(ev Event) {
	for _, s := range f.subscribers {
		s.queue = append(s.queue, ev)
		signal(s.ready)
	}
}

// signal leaves a token in a channel of capacity 1, unless one is there.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

package amrm

import (
	"time"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// Event is one of the types below. Switch on it, and ignore those that do not matter to you.
type Event interface{ event() }

// Allocated delivers a container, already counted off its ask. The AM holds it
// until [Completed], and should start or release it.
type Allocated struct {
	// Container has the size that was granted; Ask.Request has the size that was asked for.
	Container records.Container
	Ask       *Ask
}

// Value is the [Request.Value] of the ask.
func (e Allocated) Value() any { return e.Ask.Value() }

// Expiry is when nodes stop accepting the container's token, by the RM's clock.
// The container must be started before then. It is zero if the token does not say.
func (e Allocated) Expiry() time.Time { return wire.ContainerTokenExpiry(e.Container.Token) }

// Completed comes exactly once for each container in [Allocated] or [Recovered],
// unless the client ends first.
type Completed struct {
	Status    records.ContainerStatus
	Container records.Container
	// Ask is nil for a container of an earlier attempt.
	Ask *Ask
	// Released is set if [Client.Release] is the cause.
	Released bool
}

// Value is the [Request.Value] of the ask, or nil if there was none.
func (e Completed) Value() any { return e.Ask.Value() }

// Recovered delivers containers that earlier attempts left, which the AM now
// holds. They are matched to no ask. An earlier AM's own container is never among
// them: if it still runs, the client releases it.
type Recovered struct {
	Containers []records.Container
	// AtRegistration marks the first event, which lists those that the RM knew
	// then. After an RM restart more can follow, as their nodes report.
	AtRegistration bool
}

// EndedEarlier reports containers of earlier attempts that ended without this one
// having held them. The earlier attempt may or may not have heard of it. An earlier
// AM's own container can be among them.
type EndedEarlier struct{ Statuses []records.ContainerStatus }

// Rejected reports that the RM will not grant Count containers of an ask. They
// have been counted off.
type Rejected struct {
	Ask   *Ask
	Count int
	// Err is [ErrNotPlaced] or [records.ErrUnsupported], or wraps the RM's [records.RemoteError].
	Err error
}

// Value is the [Request.Value] of the ask.
func (e Rejected) Value() any { return e.Ask.Value() }

// Updated reports a container's new size or execution type, with a new version
// and token. An increase, promotion or demotion takes effect once the token has
// been passed to the node, unless the cluster does that itself.
type Updated struct {
	Container records.Container
	Type      records.UpdateType
}

// UpdateFailed reports an update that the RM refused. It is not sent again.
type UpdateFailed struct {
	Update records.ContainerUpdate
	Err    error
}

// Resynced reports that the RM restarted or failed over, and that the client has
// registered again and is restating what the AM wants.
//
// The new RM never reports a container that had not been started, or whose node
// died meanwhile. Pass Containers to nmclient's ReleaseLost, which finds those
// and has them reported as [Completed].
type Resynced struct {
	// Containers are those that the AM holds.
	Containers []records.Container
}

// Preemption is notice that the RM wants resources back. One that the RM repeats
// in consecutive replies is delivered once.
// Containers can be preempted without any.
type Preemption struct{ records.Preemption }

// NodesUpdated reports nodes that have become usable or unusable, whether or not
// the AM has containers there.
type NodesUpdated struct{ Nodes []records.NodeReport }

// PriorityChanged reports that someone changed the application's priority.
type PriorityChanged struct{ Priority int32 }

// CollectorChanged reports the timeline collector's first address or token, or a new one.
type CollectorChanged struct{ Collector records.Collector }

func (Allocated) event()        {}
func (Completed) event()        {}
func (Recovered) event()        {}
func (EndedEarlier) event()     {}
func (Rejected) event()         {}
func (Updated) event()          {}
func (UpdateFailed) event()     {}
func (Resynced) event()         {}
func (Preemption) event()       {}
func (NodesUpdated) event()     {}
func (PriorityChanged) event()  {}
func (CollectorChanged) event() {}

package amrm

import (
	"maps"
	"slices"
	"time"

	"github.com/spindle-yarn/spindle/amrm/internal/ledger"
	"github.com/spindle-yarn/spindle/records"
)

// Registration is what the RM said when the AM last registered.
type Registration struct {
	// MaxResource is the largest container that the queue allowed then. It shrinks
	// if the largest node leaves, and an ask that no longer fits is [Rejected].
	MaxResource records.Resource
	Queue       string
	ACLs        records.ACLs
	// ResourceTypes include memory and vcores.
	ResourceTypes []records.ResourceType
	// SchedulesVCores is unset if the scheduler counts memory alone. It then
	// grants one vcore and no named resources, whatever is asked for.
	SchedulesVCores bool
	// Profiles is empty unless the cluster has them enabled.
	Profiles map[string]records.Resource
	// ClientToAMKey signs the tokens of the application's clients, on a secure cluster.
	ClientToAMKey records.Secret
	// Lost means that the reply never arrived, so that every other field is zero.
	// Sizes are then checked only by the RM.
	Lost bool
}

// Registration returns what the RM said at the last registration.
func (c *Client) Registration() Registration {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.registration
	r.ResourceTypes, r.Profiles = slices.Clone(r.ResourceTypes), maps.Clone(r.Profiles)
	return r
}

// Cluster is what the RM said in the last heartbeat. It is zero before the first;
// [Client.Sync] waits for one.
type Cluster struct {
	// Headroom is roughly how much more the application could get.
	Headroom records.Resource
	Nodes    int
	// Priority is the application's.
	Priority      int32
	Collector     records.Collector
	LastHeartbeat time.Time
}

// Cluster returns what the RM said in the last heartbeat.
func (c *Client) Cluster() Cluster {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cluster
}

// Snapshot is the client's state at one moment, which can be ahead of the events read so far.
type Snapshot struct {
	Attempt records.AttemptID
	Cluster
	Progress float64
	// Asks are those outstanding, oldest first.
	Asks []AskState
	// Containers are those held, by ID.
	Containers []Held
	Blacklist  []string
	// Releasing counts the releases that the RM has not confirmed.
	Releasing int
}

// AskState is an outstanding ask in a [Snapshot].
type AskState struct {
	Ask         *Ask
	Request     Request
	Outstanding int
	// Since is when it began to wait.
	Since time.Time
}

// Held is a container in a [Snapshot].
type Held struct {
	Container records.Container
	// Ask is nil for a container of an earlier attempt.
	Ask *Ask
	// Since is when it was delivered.
	Since time.Time
}

// Snapshot copies the client's state, in time that grows with it. [Client.Stats] has the counts alone.
func (c *Client) Snapshot() Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.snapshot(c.ledger.Asks(), c.ledger.Holdings())
}

// Excerpt is a [Client.Snapshot] with only the first so many asks and
// containers. It neither copies nor sorts the rest, so it suits polling.
func (c *Client) Excerpt(asks, containers int) Snapshot {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.snapshot(c.ledger.FirstAsks(asks), c.ledger.FirstHoldings(containers))
}

func (c *Client) snapshot(asks []*ledger.Ask, holdings []*ledger.Holding) Snapshot {
	s := Snapshot{
		Attempt: c.cfg.Attempt, Cluster: c.cluster, Progress: float64(c.progress),
		Asks: make([]AskState, len(asks)), Containers: make([]Held, len(holdings)),
		Blacklist: c.ledger.Blacklist(), Releasing: c.ledger.Counts().Releasing,
	}
	for i, entry := range asks {
		a := handleOf(entry)
		s.Asks[i] = AskState{a, a.request(), entry.Outstanding(), c.started.Add(entry.Since())}
	}
	for i, h := range holdings {
		s.Containers[i] = Held{c.ledger.Container(h), handleOf(h.Ask), c.started.Add(h.Since)}
	}
	return s
}

// Stats are the client's totals since it registered, and its present sizes.
type Stats struct {
	// Heartbeats counts those answered; HeartbeatFailures each try that was not, or was rejected.
	Heartbeats, HeartbeatFailures uint64
	Resyncs                       uint64
	// AskRows counts the rows and scheduling requests sent to the RM.
	AskRows uint64

	// Allocated and Recovered count the containers delivered, and Rejected those refused.
	Allocated, Recovered, Rejected uint64
	// Surplus counts grants that the client released because no ask could use them.
	Surplus uint64
	// Released counts the containers given to [Client.Release], and Completed the others that ended.
	Released  uint64
	Completed map[records.ExitClass]uint64

	// Outstanding counts containers that are asked for and not yet granted.
	Outstanding, Held, Blacklisted int
	// QueuedEvents counts those not yet read.
	QueuedEvents int

	// HeartbeatLatency runs from a heartbeat's first try to its reply.
	HeartbeatLatency records.Histogram
	// AllocationLatency runs from when an ask began to wait to each of its grants.
	AllocationLatency records.Histogram
}

// Stats returns the client's counters. It is cheap.
func (c *Client) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	s, counts := c.stats, c.ledger.Counts()
	s.Completed = maps.Clone(s.Completed)
	s.AskRows, s.Surplus = counts.Rows, counts.Surplus
	s.Outstanding, s.Held, s.Blacklisted = counts.Outstanding, counts.Held, counts.Blacklisted
	s.QueuedEvents = len(c.outbox) + int(c.delivering.Load()) + len(c.events)
	return s
}

// Package ledger is an AM's bookkeeping: what it wants, what it holds, and what
// the RM has been told. It has no goroutine, clock, lock or socket.
//
// The caller changes what is wanted at any time, and runs one heartbeat at a
// time: [Ledger.Build], then exactly one of [Ledger.Apply] for a reply,
// [Ledger.Reject] for an exception, and [Ledger.Resync] for an RM that has
// forgotten the AM. While the fate of a heartbeat is unknown, the caller resends
// it and the ledger is told nothing.
//
// Times are durations since any fixed moment.
package ledger

import (
	"time"

	"github.com/spindle-yarn/spindle/records"
)

// Observer is told what the AM must hear. It may only read the ledger.
type Observer interface {
	// Allocated returns its event. The ledger keeps that as its record of the container,
	// which halves the memory that a grant takes, and reads it with ContainerIn.
	Allocated(h *Holding, c *records.Container) (event any)
	ContainerIn(event any) records.Container
	Recovered(containers []records.Container)
	// Completed is for a container that was held; released means by [Ledger.Release].
	Completed(h *Holding, status *records.ContainerStatus, released bool)
	// EndedEarlier is for earlier attempts' containers that never were held.
	EndedEarlier(statuses []records.ContainerStatus)
	Rejected(ask *Ask, count int, err error)
	Updated(c records.Container, how records.UpdateType)
	UpdateFailed(update records.ContainerUpdate, err error)
}

// Racks is a rack mapping that never waits.
type Racks interface {
	// Flat reports whether there is no mapping, so that every host is in one rack.
	Flat() bool
	Cached(host string) (rack string, ok bool)
}

// Config is what a Ledger needs to know.
type Config struct {
	Attempt  records.AttemptID
	Observer Observer
	Racks    Racks
	// Started sets the ledger's own IDs apart from those of an earlier process
	// under the same attempt, as when an unmanaged AM is restarted.
	Started time.Time
	// Additive says that the RM takes each scheduling request as new work
	// (PlacementConstraintProcessor) rather than as an absolute count.
	Additive bool
	// AutoCorrects says that the RM subtracts the grants that the AM has yet to collect
	// from every row that it is sent under their key, whatever the row's place.
	AutoCorrects bool
	// ReleasePatience is how long after accepting a release the RM may yet confirm it.
	ReleasePatience time.Duration
}

// Counts are the sizes of the ledger's books and its running totals.
type Counts struct {
	Outstanding, Held, Releasing, Blacklisted int
	Rows, Surplus                             uint64
}

// Ledger is the bookkeeping of one attempt.
type Ledger struct {
	cfg    Config
	counts Counts

	// Asks.
	keys      table[key] // by allocation request ID; see key.sibling
	shared    shrinkingMap[shapeID, *key]
	lastShape *shape // spares runs of like asks a lookup and a copy
	lastKey   *key
	nextID    int64
	keyCount  int // without successors
	blocked   int // successors
	nextAsk   uint32
	stamp     uint64 // marks the rows that one walk has visited
	hasPorts  bool   // some host was named with its port

	// What waits for a rack.
	lookups  []string
	lookedUp map[string]bool
	unracked []keyRow
	waiting  []*Ask
	parked   []*Holding

	// Containers. Those that ended lately are all the one Holding gone.
	containers table[Holding]
	ended      []slot
	endedNext  int
	nextExpiry time.Duration
	updating   int

	blacklist       map[string]bool
	blacklistsRacks int

	// What the RM has yet to be told.
	changedKeys       keyQueue
	changedScheduling keyQueue
	changedBlacklist  map[string]bool
	releases          []*Holding
	releasesWaited    bool // for a heartbeat that could carry asks
	updates           []*Holding
	trackingURL       string
	urlChanged        bool
	urgent            bool // the RM's count is wrong through no change of the caller's
	contended         bool // a changed key may have grants waiting at the RM

	responseID     int32
	beat           uint32
	flight         flight
	touched        []*key
	schedulingTurn bool

	// The search for what the RM rejected.
	alone     bool
	trials    []batch
	trialTurn bool
}

// Own IDs hold a marker, the attempt's number, and a sequence that starts from the time.
const (
	// FirstOwnID is the least allocation request ID that the ledger picks. Callers' lie below it.
	FirstOwnID   = 1 << 62
	attemptShift = 48
	attemptMask  = 1<<(62-attemptShift) - 1
	startShift   = 20
	startMask    = 1<<(attemptShift-1-startShift) - 1
)

// New returns an empty ledger.
func New(cfg Config) *Ledger {
	return &Ledger{
		cfg:       cfg,
		nextID:    FirstOwnID | int64(cfg.Attempt.Number&attemptMask)<<attemptShift | (cfg.Started.UnixMilli()&startMask)<<startShift,
		blacklist: map[string]bool{},
	}
}

// Counts returns the present counts.
func (l *Ledger) Counts() Counts {
	counts := l.counts
	counts.Blacklisted = len(l.blacklist)
	return counts
}

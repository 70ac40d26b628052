// Package model is the state of the fake cluster: a ResourceManager with the
// CapacityScheduler, and its NodeManagers. It takes decoded requests and opens
// no socket. One mutex guards it all, and nothing happens but in answer to a
// call, a timer or a container's exit.
package model

import (
	"context"
	"errors"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest/internal/capacity"
	"github.com/spindle-yarn/spindle/yarntest/internal/tokens"
)

// Placement is the RM's handler for scheduling requests.
type Placement uint8

// The values of yarn.resourcemanager.placement-constraints.handler.
const (
	PlacementDisabled Placement = iota
	PlacementScheduler
	PlacementProcessor
)

// Config is yarntest.Config with its defaults filled in.
type Config struct {
	Queues        *capacity.Tree
	Mappings      []Mapping
	Groups        map[string][]string
	MaxAllocation records.Resource
	MaxAttempts   int32
	Profiles      map[string]records.Resource
	Placement     Placement
	AuxServices   map[string][]byte
	Collector     string

	Opportunistic, AutoUpdate, Manual, StrictRacks bool
	GrantDelay, ContainerExpiry, AMExpiry          time.Duration

	Seed         uint64
	HistoryLimit int
	Runner       Runner
}

// Cluster is the whole model. Its exported methods take the lock; the others expect it held.
type Cluster struct {
	cfg    Config
	queues *capacity.Tree
	ctx    context.Context // ends at Close
	cancel context.CancelFunc
	runs   sync.WaitGroup

	amrmSigner, nmSigner, containerSigner *tokens.Signer

	mu      sync.Mutex
	closed  bool
	random  *rand.Rand
	history ring[Event]
	touched bool          // something that a waiter can see has changed
	changed chan struct{} // nil unless someone waits

	down                 bool
	epoch                int64
	stamp                int64 // when this run of the RM began, in Unix milliseconds
	lastApp              int32
	amrmKey, nextAMRMKey int32 // they differ during a roll-over
	nmKey                int32
	disturbances         int // how often replies may have been lost
	failStarts           int
	failStartsWith       *records.RemoteError

	nodes      []*node
	nodeByID   map[records.NodeID]*node
	nodeByHost map[string][]*node
	nodeSizes  map[records.Resource]int
	largest    records.Resource
	types      []records.ResourceType
	registered int // nodes that the RM knows
	partitions []*partition
	rackTags   map[string]tagCounts
	recent     recentStops

	apps     []*App
	appByID  map[records.ApplicationID]*App
	alive    []*App // in the order in which they are served
	dirty    bool   // the scheduler has something new to look at
	pass     int
	passing  *time.Timer
	freed    []*node // reserved nodes that have gained room
	setAside []*key  // keys passed over in this pass
}

// New returns a cluster with no nodes.
func New(cfg Config) *Cluster {
	m := &Cluster{
		cfg: cfg, queues: cfg.Queues, stamp: time.Now().UnixMilli(),
		amrmSigner:      tokens.NewSigner(records.AMRMTokenKind),
		nmSigner:        tokens.NewSigner(records.NMTokenKind),
		containerSigner: tokens.NewSigner(records.ContainerTokenKind),
		random:          rand.New(rand.NewPCG(cfg.Seed, 0)), //nolint:gosec // Choices must repeat.
		history:         ring[Event]{limit: cfg.HistoryLimit},
		nodeByID:        map[records.NodeID]*node{},
		nodeByHost:      map[string][]*node{},
		nodeSizes:       map[records.Resource]int{},
		rackTags:        map[string]tagCounts{},
		appByID:         map[records.ApplicationID]*App{},
		types:           []records.ResourceType{{Name: "memory-mb", Unit: "Mi"}, {Name: "vcores"}},
	}
	m.learnTypes(cfg.MaxAllocation)
	m.ctx, m.cancel = context.WithCancel(context.Background())
	return m
}

// lock starts a call that reads or changes what the scheduler decides. The
// scheduler runs before and after it, so it seems to have been running all along.
func (m *Cluster) lock() {
	m.mu.Lock()
	m.settle()
}

func (m *Cluster) unlock() {
	m.settle()
	m.unlockLazily()
}

// unlockLazily leaves the scheduler's work for the next lock unless someone is
// waiting for it, so that many exits between two heartbeats cost one pass.
func (m *Cluster) unlockLazily() {
	if m.dirty && (m.changed != nil || m.cfg.GrantDelay > 0 || m.masterWaits()) {
		m.settle()
	}
	if m.touched && m.changed != nil {
		close(m.changed)
		m.changed = nil
	}
	m.touched = false
	m.mu.Unlock()
}

// after runs f under the lock once d has passed.
func (m *Cluster) after(d time.Duration, f func()) *time.Timer {
	return time.AfterFunc(d, func() {
		m.mu.Lock()
		defer m.unlockLazily()
		if !m.closed {
			f()
		}
	})
}

func stopTimer(t **time.Timer) {
	if *t != nil {
		(*t).Stop()
		*t = nil
	}
}

// Await calls done, without the lock, after each change until it returns true.
func (m *Cluster) Await(ctx context.Context, done func() bool) error {
	for {
		m.lock()
		if m.changed == nil {
			m.changed = make(chan struct{})
		}
		changed := m.changed
		m.mu.Unlock()
		if done() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-m.ctx.Done():
			return errClosed
		}
	}
}

// closeWait is how long Close waits for bodies to return.
const closeWait = time.Minute

// Close stops every run and waits for it. The state stays as it was, for inspection.
func (m *Cluster) Close() error {
	m.mu.Lock()
	m.closed = true
	stopTimer(&m.passing)
	for _, app := range m.alive {
		stopTimer(&app.lifetime)
		stopTimer(&app.attempt.expiry)
		app.attempt.run.abandon()
		for _, c := range app.live {
			if stopTimer(&c.expiry); c.task != nil {
				c.task.run.abandon()
			}
		}
	}
	m.mu.Unlock()
	m.cancel()

	done := make(chan struct{})
	go func() {
		m.runs.Wait()
		close(done)
	}()
	select {
	case <-done:
		return nil
	case <-time.After(closeWait):
		return errors.New("a container or AM has not returned a minute after its context ended")
	}
}

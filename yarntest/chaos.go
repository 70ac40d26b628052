package yarntest

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

// ChaosFault is a kind of fault that [Cluster.Chaos] injects.
type ChaosFault uint8

// None of these is the work's own failure, so a sound AM gets through them all.
const (
	ChaosRestartRM       ChaosFault = iota // or fail over; at times with an outage, or a node that reports late
	ChaosLoseNode                          // it comes back empty
	ChaosRestartNode                       // with its containers
	ChaosPreempt                           // with or without notice
	ChaosKillAM                            // as by preemption, which uses up no attempt; only an AM that the cluster can run again
	ChaosDropRequest                       // of a heartbeat, start or stop
	ChaosDropReply                         // likewise
	ChaosDelay                             // likewise
	ChaosDropConnections                   // all of them
	ChaosRepeat                            // a grant or a completion
	ChaosRollKeys                          // of AMRM and NM tokens
	chaosFaults
)

// Chaos says how hard [Cluster.Chaos] hits.
type Chaos struct {
	// Every is the mean time between faults, and the longest that one lasts. Zero means 10 seconds.
	Every time.Duration
	// Faults are drawn evenly, so one that is listed twice comes twice as often. Nil means all.
	Faults []ChaosFault
}

// Chaos injects random faults, one after another, until stop is called or the
// cluster closes. They follow from [Config.Seed]. When stop returns, the RM and
// the nodes that chaos took down are up again.
func (c *Cluster) Chaos(cfg Chaos) (stop func()) {
	if cfg.Every < 0 || slices.ContainsFunc(cfg.Faults, func(f ChaosFault) bool { return f >= chaosFaults }) {
		c.must(fmt.Errorf("%+v has a negative interval or an unknown fault", cfg))
		return func() {}
	}
	faults := slices.Clone(cfg.Faults)
	for f := ChaosFault(0); len(cfg.Faults) == 0 && f < chaosFaults; f++ {
		faults = append(faults, f)
	}
	c.mu.Lock()
	c.chaoses++
	random := rand.New(rand.NewPCG(c.Seed(), c.chaoses)) //nolint:gosec // Choices must repeat.
	c.mu.Unlock()

	ctx, cancel := context.WithCancel(c.ctx)
	m := &monkey{Cluster: c, every: cmp.Or(cfg.Every, 10*time.Second), stopped: ctx.Done()}
	done := make(chan struct{})
	c.background.Go(func() {
		defer close(done)
		for m.sleep(time.Duration(random.Int64N(2*int64(m.every)) + 1)) {
			// Each fault has its own source, so the sequence of kinds does not depend on what they find.
			m.random = rand.New(rand.NewPCG(random.Uint64(), 0)) //nolint:gosec // Choices must repeat.
			m.inject(pick(random, faults))
		}
	})
	return func() {
		cancel()
		<-done
	}
}

type monkey struct {
	*Cluster
	every   time.Duration
	stopped <-chan struct{}
	random  *rand.Rand
}

// sleep reports whether chaos is to go on.
func (m *monkey) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-m.stopped:
		return false
	}
}

func (m *monkey) while() time.Duration { return time.Duration(m.random.Int64N(int64(m.every)) + 1) }

func (m *monkey) toss() bool { return m.random.IntN(2) == 0 }

// pick returns one of the values, or zero if there are none.
func pick[T any](random *rand.Rand, values []T) (v T) {
	if len(values) > 0 {
		v = values[random.IntN(len(values))]
	}
	return v
}

func (m *monkey) inject(f ChaosFault) {
	method := pick(m.random, []Method{Allocate, Allocate, StartContainers, StopContainers})
	switch f {
	case ChaosRestartRM:
		m.restartRM()
	case ChaosLoseNode, ChaosRestartNode:
		m.hitNode(f == ChaosLoseNode)
	case ChaosPreempt, ChaosRepeat:
		m.hitContainer(f == ChaosPreempt)
	case ChaosKillAM:
		if app := pick(m.random, m.model.Restartable()); app != nil {
			m.model.KillAM(app, records.StatusPreempted)
		}
	case ChaosDropRequest, ChaosDropReply, ChaosDelay:
		fault := Fault{Method: method, DropRequest: f == ChaosDropRequest, DropReply: f == ChaosDropReply}
		if f == ChaosDelay {
			fault.Delay, fault.DelayReply = m.while()/2, m.while()/2
		}
		injection := m.Inject(fault)
		m.sleep(m.every)
		injection.Remove()
	case ChaosDropConnections:
		m.DropConnections()
	default:
		m.model.RollKeysSafely()
	}
}

func (m *monkey) restartRM() {
	var late []records.NodeID
	if nodes := m.Nodes(); len(nodes) > 0 && m.toss() {
		late = append(late, pick(m.random, nodes))
	}
	m.StopRM()
	if m.toss() {
		m.sleep(m.while())
	}
	m.must(m.server.StartRM(m.cfg.HA, late))
	for _, id := range late {
		m.sleep(m.while())
		m.ReportNode(id)
	}
}

func (m *monkey) hitNode(lose bool) {
	id := pick(m.random, m.Nodes())
	if id == (records.NodeID{}) {
		return
	}
	if lose {
		m.LoseNode(id)
		m.sleep(m.while())
	}
	m.RestartNode(id, true)
}

func (m *monkey) hitContainer(preempt bool) {
	ended := !preempt && m.toss()
	switch id := pick(m.random, m.model.Targets(ended)); {
	case id == records.ContainerID{}:
	case ended:
		m.RepeatCompletion(id)
	case !preempt:
		m.RepeatGrant(id)
	case m.toss():
		m.Preempt(id, 0)
	default:
		m.Preempt(id, m.while())
	}
}

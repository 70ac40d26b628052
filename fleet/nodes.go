package fleet

import (
	"slices"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

// patience is how long a role goes without a grant before an exclusion is lifted for it.
const patience = time.Minute

// node is one for each NodeManager, shared by the tasks that ran there.
type node struct {
	nodeAddress
	failures    int
	lastFailure time.Time
}

type nodeAddress struct {
	id   records.NodeID
	http string
}

// exclusion is a name on the RM's blacklist.
type exclusion struct {
	name         string
	since, until time.Time
}

func (f *Fleet) nodeOf(c *records.Container) *node {
	address := nodeAddress{c.Node, c.NodeHTTPAddress}
	n := f.nodes[address]
	if n == nil {
		n = &node{nodeAddress: address}
		f.nodes[address] = n
	}
	return n
}

// judgeNode counts a run's outcome for or against its node.
func (f *Fleet) judgeNode(u *run) {
	rule := f.cfg.Exclusion
	if rule.Failures < 0 || !u.reported() || !u.outcome.nodeSlip && u.outcome.blame != onNoOne {
		return
	}
	n := f.nodeOf(u.container)
	if u.outcome.blame == onNoOne || time.Since(n.lastFailure) > rule.Duration {
		n.failures = 0
	}
	if u.outcome.blame == onNoOne {
		return
	}
	n.failures, n.lastFailure = n.failures+1, time.Now()
	if n.failures >= rule.Failures && len(f.excluded) < f.rm.Cluster().Nodes/2 {
		n.failures = 0
		f.exclude(n.id)
	}
}

// schedulerName is what asks and the blacklist call a node.
func (f *Fleet) schedulerName(id records.NodeID) string {
	if f.rm.Config().Conf.Bool("yarn.scheduler.include-port-in-node-name") {
		return id.String()
	}
	return id.Host
}

func (f *Fleet) exclude(id records.NodeID) {
	name := f.schedulerName(id)
	if slices.ContainsFunc(f.excluded, func(e exclusion) bool { return e.name == name }) || f.rm.Blacklist(name) != nil {
		return
	}
	e := exclusion{name, time.Now(), time.Now().Add(f.cfg.Exclusion.Duration)}
	f.excluded = append(f.excluded, e)
	f.log.Warn("node excluded after repeated failures", "node", name, "until", e.until)
	f.publish(NodeExcluded{name, e.until})
}

// readmit lifts the exclusions that are over, or that the job cannot afford.
func (f *Fleet) readmit() {
	if len(f.excluded) == 0 {
		return
	}
	starving := slices.ContainsFunc(f.roles, func(r *role) bool {
		getsBy := r.Kind == Sidecar || r.Kind == Batch && r.gang == nil && r.live() > 0
		return !getsBy && !r.starved.IsZero() && time.Since(r.starved) >= patience
	})
	for len(f.excluded) > 0 {
		e := f.excluded[0]
		if time.Now().Before(e.until) && len(f.excluded) <= f.rm.Cluster().Nodes/2 && (!starving || time.Since(e.since) < patience) {
			break
		}
		f.excluded = f.excluded[1:]
		f.rm.Unblacklist(e.name)
	}
	if !f.reviewing {
		f.reviewing = true
		f.later(time.Second, func() { f.reviewing = false })
	}
}

// onNodesUpdated gives notice to the tasks on nodes that are being taken out of service.
func (f *Fleet) onNodesUpdated(nodes []records.NodeReport) {
	leaving := map[records.NodeID]bool{}
	for _, n := range nodes {
		if n.State == records.NodeDecommissioning {
			leaving[n.ID] = true
		}
	}
	if len(leaving) == 0 {
		return
	}
	for id, u := range f.runs {
		if leaving[u.container.Node] {
			f.notify([]records.ContainerID{id}, true)
		}
	}
}

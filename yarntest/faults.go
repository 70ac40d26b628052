package yarntest

import (
	"errors"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

// RestartRM is [Cluster.StopRM] and then [Cluster.StartRM].
func (c *Cluster) RestartRM(late ...records.NodeID) {
	c.StopRM()
	c.StartRM(late...)
}

// StopRM kills the RM, which forgets registrations, asks and blacklists.
// Containers run on, and connections are refused.
func (c *Cluster) StopRM() { c.server.StopRM() }

// StartRM starts the RM again in a new epoch. It recovers the containers that
// each node reports. Those that were not started become invalid, and are never
// reported as ended. The late nodes report only at [Cluster.ReportNode].
func (c *Cluster) StartRM(late ...records.NodeID) { c.must(c.server.StartRM(false, late)) }

// Failover is [Cluster.RestartRM] with the standby taking over. It needs [Config.HA].
func (c *Cluster) Failover(late ...records.NodeID) {
	if !c.cfg.HA {
		c.must(errors.New("a failover needs Config.HA"))
		return
	}
	c.StopRM()
	c.must(c.server.StartRM(true, late))
}

// ReportNode lets a node that was late after a restart report to the RM.
func (c *Cluster) ReportNode(id records.NodeID) { c.must(c.model.ReportNode(id)) }

// LoseNode ends a node. Its containers are reported with [records.StatusAborted]
// at once, or never if the RM has not heard from the node since it restarted.
func (c *Cluster) LoseNode(id records.NodeID) {
	if err := c.model.LoseNode(id); err != nil {
		c.must(err)
		return
	}
	c.must(c.server.SetReachable(id, false))
}

// RestartNode starts a node again, also one that was lost. Its connections
// break, and unless it recovers, its containers are lost.
func (c *Cluster) RestartNode(id records.NodeID, recovers bool) {
	if err := c.model.RestartNode(id, recovers); err != nil {
		c.must(err)
		return
	}
	c.must(c.server.SetReachable(id, true))
}

// DecommissionNode tells AMs that a node is leaving, grants nothing more on it,
// and ends it with its containers once grace has passed.
func (c *Cluster) DecommissionNode(id records.NodeID, grace time.Duration) {
	c.must(c.model.DecommissionNode(id, grace))
}

// DisconnectNode has a node refuse connections. The RM notices nothing.
func (c *Cluster) DisconnectNode(id records.NodeID) {
	c.model.RecordFault(id, "node disconnected")
	c.must(c.server.SetReachable(id, false))
}

// ReconnectNode undoes [Cluster.DisconnectNode].
func (c *Cluster) ReconnectNode(id records.NodeID) {
	c.model.RecordFault(id, "node reconnected")
	c.must(c.server.SetReachable(id, true))
}

// DropConnections closes every connection to every daemon.
func (c *Cluster) DropConnections() {
	c.model.RecordFault(records.NodeID{}, "connections dropped")
	c.server.Disconnect()
}

// Preempt kills a container with [records.StatusPreempted] once notice has
// passed. If there is notice, the next reply names the container in a
// negotiable contract, as the CapacityScheduler's does.
//
// Like the other faults for a container, it does nothing to one that has ended.
func (c *Cluster) Preempt(id records.ContainerID, notice time.Duration) {
	c.must(c.model.Preempt(id, notice, false))
}

// PreemptStrictly is [Cluster.Preempt] with a strict contract.
func (c *Cluster) PreemptStrictly(id records.ContainerID, notice time.Duration) {
	c.must(c.model.Preempt(id, notice, true))
}

// EndContainer ends a container at once with an exit code, or with one of
// YARN's own, such as [records.StatusPhysicalMemory]. It is not retried in place.
func (c *Cluster) EndContainer(id records.ContainerID, exit records.ExitStatus) {
	c.must(c.model.EndContainer(id, exit))
}

// ExpireContainer runs out the time for starting a container, and its token with it.
func (c *Cluster) ExpireContainer(id records.ContainerID) { c.must(c.model.ExpireContainer(id)) }

// RepeatGrant lists a container that the AM already has as allocated in the next reply.
func (c *Cluster) RepeatGrant(id records.ContainerID) { c.must(c.model.RepeatGrant(id)) }

// RepeatCompletion lists a container that has ended as completed in the next reply.
func (c *Cluster) RepeatCompletion(id records.ContainerID) { c.must(c.model.RepeatCompletion(id)) }

// FailStarts has the nodes refuse the next n starts of containers with err. One
// that is no [*records.RemoteError] is sent as a YarnException, and nil as the
// one from a node that is shutting down.
func (c *Cluster) FailStarts(n int, err error) {
	remote, ok := errors.AsType[*records.RemoteError](err)
	if !ok {
		remote = &records.RemoteError{
			Class:   "org.apache.hadoop.yarn.exceptions.YarnException",
			Message: "Container start failed as the NodeManager is in the process of shutting down",
		}
		if err != nil {
			remote.Message = err.Error()
		}
	}
	c.model.FailStarts(n, remote)
}

// RollAMRMKey begins a roll-over: replies carry a new AMRM token. The old one
// works until [Cluster.ExpireAMRMKey] or the next roll-over.
func (c *Cluster) RollAMRMKey() { c.model.RollAMRMKey() }

// ExpireAMRMKey ends a roll-over, or with none under way expires every AMRM
// token. Connections that are open go on working.
func (c *Cluster) ExpireAMRMKey() { c.model.ExpireAMRMKey() }

// RollNMKey replaces the key of NM tokens. A node's new token comes with the
// next container on it. After two rolls an old token works only at a node where
// the AM's last start used it. A restart of the RM also rolls the key.
func (c *Cluster) RollNMKey() { c.model.RollNMKey() }

// SetMaxAllocation changes [Config.MaxAllocation]. AMs that have registered are not told.
func (c *Cluster) SetMaxAllocation(r records.Resource) { c.model.SetMaxAllocation(r) }

// exitKilled is the code of a process that SIGKILL has ended.
const exitKilled = 137

// KillAM is SIGKILL for the AM: the daemons stop listening to it, its context
// ends, and the next attempt begins if one is left.
func (a *Application) KillAM() { a.cluster.model.KillAM(a.app, exitKilled) }

// ExpireAM has the RM give the attempt up, as it does when an AM falls silent.
func (a *Application) ExpireAM() { a.cluster.model.ExpireAM(a.app) }

// Kill kills the application.
func (a *Application) Kill() { a.cluster.model.KillApp(a.app) }

// ReportLate leaves these survivors out of the next reply to a registration.
// They come with the first heartbeat once delay has passed after that.
func (a *Application) ReportLate(delay time.Duration, ids ...records.ContainerID) {
	a.cluster.model.ReportLate(a.app, delay, ids)
}

// SetResponseID gives the next reply to a heartbeat this ID, as to test the wrap-around.
func (a *Application) SetResponseID(id int32) { a.cluster.model.SetResponseID(a.app, id) }

package scenarios_test

import (
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

func aLostRequestHasNoEffect(w *world) {
	am, req := w.master(), wire.AllocateRequest{Rows: []wire.AskRow{anywhere(1, mb(512))}}
	w.dropRequest(wire.MethodAllocate)
	require.Error(w, am.try(req))
	assert.EqualValues(w, 1, am.beat().ResponseID)
	am.takeOnly(0)
}

func aLostReplyIsSentAgain(w *world) {
	am := w.master()
	am.ask(anywhere(2, mb(512)))
	am.hasAsks(map[string]int{})
	time.Sleep(quiet / 2)
	w.dropReply(wire.MethodAllocate)
	require.Error(w, am.try(wire.AllocateRequest{}))
	assert.Len(w, am.beat().Allocated, 2)
	assert.NotEmpty(w, am.last.NMTokens)
	am.takeOnly(2)
}

func aStartWhoseReplyWasLostHasHappened(w *world) {
	am := w.master()
	c := am.get(anywhere(1, mb(512)))[0]
	w.dropReply(wire.NodeStart)
	require.Error(w, am.start(c, idle))
	w.refused(am.start(c, idle), yarnException, "Attempt to relaunch the same container")
	assert.Equal(w, records.ContainerRunning, am.status(c).State)
}

// resync asserts that the RM has forgotten the AM, and registers again.
func (am *master) resync() {
	am.Helper()
	am.connect()
	am.refused(am.try(wire.AllocateRequest{}), notRegistered, "AM should re-register")
	require.NoError(am, am.register())
}

func preservesRunningWork(w *world, fault func()) {
	am := w.master()
	running, unstarted := am.run(anywhere(2, mb(512))), am.get(anywhere(1, mb(512)))[0]
	am.send(wire.AllocateRequest{Rows: []wire.AskRow{strict(anywhere(1, mb(512)))}, Blacklist: []string{east, west, "/default-rack"}})
	require.NoError(w, am.about(running[1], wire.NodeStop))
	am.endsWith(running[1], records.StatusKilledByAM, "")

	fault()
	w.reaches(am.app, records.ApplicationAccepted)
	am.resync()
	assert.Empty(w, am.registration.Survivors)
	am.hasAsks(map[string]int{})
	am.endsWith(running[1], records.StatusKilledByAM, "") // again, as no heartbeat had acknowledged it
	assert.Equal(w, mb(512), w.report(am.app).Usage.Used)
	assert.Equal(w, records.ContainerRunning, am.status(running[0]).State)
	w.refused(am.start(unstarted, idle), yarnPackage+"InvalidContainerException", "allocated by a previous RM")

	fresh := am.get(anywhere(1, mb(512)))[0] // the blacklist is forgotten too
	assert.Equal(w, running[0].ID.Epoch()+1, fresh.ID.Epoch())
	assert.NoError(w, am.start(fresh, idle))
	am.release(running[0], unstarted)
	am.endsWith(running[0], records.StatusAborted, "released by application")
	am.rest()
	assert.Empty(w, am.heard.Completed, "the unstarted container is never reported")
}

func anRMRestartPreservesRunningWork(w *world) { preservesRunningWork(w, func() { w.restartRM() }) }

func aFailoverPreservesRunningWork(w *world) { preservesRunningWork(w, w.failover) }

func aReleaseBeforeItsNodeReportsIsHonoured(w *world) {
	am, late := w.master(), w.nodes()[2]
	held := am.run(onHost(late, west, 2, mb(512))...)
	w.restartRM(late)
	am.resync()
	am.release(held[0])
	am.rest()
	assert.Empty(w, am.heard.Completed)
	assert.Zero(w, w.report(am.app).Usage.Containers)

	w.reportNode(late)
	am.endsWith(held[0], records.StatusAborted, "released by application")
	am.leavesItsNode(held[0])
	assert.Equal(w, records.ContainerRunning, am.status(held[1]).State)
}

const lostWithItsNode = "Container released on a *lost* node"

func aNodeThatRestartsLosesItsContainers(w *world) {
	am, node := w.master(), w.nodes()[2]
	here := onHost(node, west, 1, mb(512))
	c := am.run(here...)[0]
	w.restartNode(node)
	am.endsWith(c, records.StatusAborted, lostWithItsNode)
	w.refused(am.about(c, wire.NodeStatus), yarnException, "is not handled by this NodeManager")
	am.run(here...)
}

func aLostNodeTakesItsContainersAndCanRejoin(w *world) {
	am, node := w.master(), w.nodes()[1]
	here := labelled("fast", anywhere(1, mb(512)))
	running, unstarted := am.run(here)[0], am.get(here)[0]
	w.loseNode(node)
	am.endsWith(running, records.StatusAborted, lostWithItsNode)
	am.endsWith(unstarted, records.StatusAborted, lostWithItsNode)
	am.hearsOf(node, records.NodeLost)
	becomes(w, 1, func() int32 { return am.beat().Nodes })

	am.ask(here)
	am.takeOnly(0)
	w.restartNode(node)
	am.hearsOf(node, records.NodeRunning)
	assert.Equal(w, node, am.take(1)[0].Node)
}

func aDecommissionedNodeDrains(w *world) {
	am, node := w.master(), w.nodes()[2]
	here := onHost(node, west, 1, mb(512))
	c := am.run(here...)[0]
	w.decommission(node, 4*time.Second)
	am.hearsOf(node, records.NodeDecommissioning)
	am.ask(here...)
	am.endsWith(c, records.StatusAborted, lostWithItsNode)
	am.hearsOf(node, records.NodeDecommissioned)
	am.takeOnly(0)
}

// The CapacityScheduler takes back the newest container of a queue that has borrowed.
func preemptionComesWithNotice(w *world) {
	borrower, owner := w.master(), w.masterIn("alice", "urgent")
	newest := borrower.run(anywhere(4, mb(1024)))[3]
	owner.ask(anywhere(1, mb(1024)))
	w.preempt(newest.ID)

	borrower.await("notice comes", func() bool { return !borrower.last.Preemption.IsZero() })
	assert.Equal(w, records.Preemption{
		Negotiable: []records.ContainerID{newest.ID},
		Resources:  []records.PreemptedResource{{Location: "*", Resource: mb(512), Count: 2}},
	}, borrower.last.Preemption)
	assert.Empty(w, borrower.heard.Completed)
	borrower.endsWith(newest, records.StatusPreempted, "Container preempted by scheduler")
	owner.take(1)
	assert.Positive(w, w.report(borrower.app).Usage.PreemptedSeconds["memory-mb"])
}

func theAMRMTokenRollsOver(w *world) {
	am := w.master()
	w.rollAMRMKey()
	am.await("a new token comes", func() bool { return !am.last.AMRMToken.IsZero() })
	next := am.last.AMRMToken
	am.connect()
	assert.Equal(w, next.Identifier, am.beat().AMRMToken.Identifier, "the old token still serves, and the new one comes again")

	w.expireAMRMKey()
	am.await("the roll-over ends", func() bool { return am.last.AMRMToken.IsZero() })
	am.connect()
	w.refused(am.try(wire.AllocateRequest{}), badToken, "Invalid AMRMToken")
	am.token = next
	am.connect()
	am.beat()
}

func aNewNMTokenComesWithTheNextContainer(w *world) {
	am := w.master()
	c := am.run(anywhere(1, mb(1024)))[0]
	w.rollNMKey()
	am.until("a new token comes", func() bool {
		am.release(am.get(anywhere(1, mb(1024)))...)
		am.rest()
		return len(am.heard.NMTokens) > 1
	})
	tokens := am.heard.NMTokens
	assert.NotEqual(w, tokens[0].Token.Identifier, tokens[1].Token.Identifier)
	for _, token := range tokens {
		am.heard.NMTokens = []wire.NMToken{token}
		assert.NoError(w, am.about(c, wire.NodeStatus))
	}
}

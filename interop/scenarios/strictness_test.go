package scenarios_test

import (
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

func oneInvalidItemFailsAWholeHeartbeat(w *world) {
	am := w.master()
	held := am.get(anywhere(1, mb(512)))[0]
	rows := func(r wire.AskRow) wire.AllocateRequest { return wire.AllocateRequest{Rows: []wire.AskRow{r}} }
	foreign := records.ContainerID{Attempt: records.AttemptID{Application: am.app.ID(), Number: 9}, Number: 1}
	before := am.last.ResponseID
	for _, test := range []struct {
		req         wire.AllocateRequest
		class, text string
	}{
		{rows(anywhere(0, mb(4097))), badResource, "Requested resource type=[memory-mb]"},
		{rows(anywhere(1, size(512, 5))), badResource, "Requested resource type=[vcores]"},
		{rows(row(east, 1, mb(-1))), badResource, "less than 0"},
		{wire.AllocateRequest{Blacklist: []string{"*"}}, yarnPackage + "InvalidResourceBlacklistRequestException", "Cannot add * to the blacklist"},
		{wire.AllocateRequest{Release: []records.ContainerID{foreign}}, yarnPackage + "InvalidContainerReleaseException", "not belonging"},
	} {
		test.req.Release = append(test.req.Release, held.ID)
		w.refused(am.try(test.req), test.class, test.text)
	}
	assert.Equal(w, before+1, am.beat().ResponseID)
	am.rest()
	assert.Empty(w, am.heard.Completed)
}

func responseIDsComeInSequence(w *world) {
	am := w.master()
	assert.EqualValues(w, 1, am.beat().ResponseID)
	assert.EqualValues(w, 2, am.beat().ResponseID)
	w.refused(am.try(wire.AllocateRequest{ResponseID: 5}), outOfOrder, "expect responseId to be 2 but get 7")
	w.refused(am.try(wire.AllocateRequest{ResponseID: -2}), outOfOrder, "expect responseId to be 2 but get 0")
	assert.EqualValues(w, 2, am.send(wire.AllocateRequest{ResponseID: -1, Rows: []wire.AskRow{anywhere(1, mb(512))}}).ResponseID)
	am.takeOnly(0)
}

func callsOutOfOrderAreRefused(w *world) {
	am := w.unregistered("alice", appclient.Submission{})
	w.refused(am.try(wire.AllocateRequest{}), notRegistered, "AM should re-register")
	_, err := am.finish(records.Succeeded, "")
	w.refused(err, notRegistered, "trying to unregister before registering")
	require.NoError(w, am.register())
	w.refused(am.register(), outOfOrder, "Application Master is already registered")

	again := w.unregistered("alice", appclient.Submission{KeepContainers: true})
	require.NoError(w, again.register())
	held := again.run(anywhere(1, mb(512)))
	require.NoError(w, again.register(), "an unmanaged AM that keeps its containers may")
	assert.Equal(w, idsOf(held), idsOf(again.registration.Survivors))
	assert.EqualValues(w, 1, again.beat().ResponseID)
}

func featuresThatAreOffAreRefused(w *world) {
	am := w.unregistered("alice", appclient.Submission{})
	const off = "cannot handle placement constraints"
	w.refused(am.register(records.TagConstraint{Tag: "web", Constraint: records.AntiAffinity(records.NodeScope, "web")}), yarnException, off)
	w.refused(am.register(), outOfOrder, "already registered")
	w.refused(am.try(scheduling(wire.SchedulingRequest{Count: 1, Resource: mb(1024)})), yarnException, off)
	w.refused(am.try(wire.AllocateRequest{Rows: []wire.AskRow{labelled("fast", anywhere(1, mb(1024)))}}), badLabel, "node label not enabled")
}

func nodesRefuseBadStarts(w *world) {
	am := w.master()
	held := am.get(anywhere(3, mb(4096)))
	c := held[0]
	elsewhere, unsigned := c, c
	elsewhere.Node, unsigned.Token.Password = held[1].Node, held[1].Token.Password
	w.refused(am.start(elsewhere, idle), badToken, "is not valid for current Node manager")
	w.refused(am.start(unsigned, idle), badToken, "Invalid container token")

	withData := idle
	withData.ServiceData = map[string]records.Secret{"shuffle": records.NewSecret([]byte("x"))}
	w.refused(am.start(c, withData), yarnPackage+"InvalidAuxServiceException", "The auxService:shuffle does not exist")
	_, err := am.tell(c.Node, wire.NodeStart, wire.NodeRequest{Token: c.Token, Context: wire.LaunchContext{Credentials: records.NewSecret([]byte("no token file"))}})
	w.refused(err, yarnException, "java.io.IOException")

	assert.NoError(w, am.start(c, idle))
	w.refused(am.start(c, idle), yarnException, "Attempt to relaunch the same container")
}

func nodesRefuseStrangersAndUnknownContainers(w *world) {
	am, stranger, nodes := w.master(), w.masterIn("bob", "default"), w.nodes()
	here := onHost(nodes[2], west, 1, mb(512))
	running, unstarted := am.run(here...)[0], am.get(here...)[0]
	stranger.get(here...)
	for method, text := range map[string]string{
		wire.NodeStatus: "is not handled by this NodeManager", wire.NodeStop: "is not handled by this NodeManager", wire.NodeRestart: "does not exist!",
	} {
		w.refused(am.about(unstarted, method), yarnException, text)
	}
	w.refused(am.about(running, wire.NodeCommit), yarnException, "Nothing to Commit")
	w.refused(am.about(running, wire.NodeRollback), yarnException, "Nothing to rollback to")

	w.refused(stranger.about(running, wire.NodeUpdate), "java.lang.NullPointerException", "")
	w.refused(stranger.start(unstarted, idle), yarnException, "Unauthorized request to start container")
	for method, text := range map[string]string{
		wire.NodeStatus: "attempted to get status for non-application container", wire.NodeStop: "attempted to stop non-application container",
		wire.NodeRestart: "not authorized to perform [RE_INIT]",
	} {
		w.refused(stranger.about(running, method), yarnException, text)
	}
	am.heard.NMTokens[0].Node, running.Node = nodes[0], nodes[0]
	w.refused(am.about(running, wire.NodeStatus), badToken, "is not valid for current node manager")
}

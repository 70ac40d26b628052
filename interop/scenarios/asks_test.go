package scenarios_test

import (
	"slices"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

func aGrantAnswersItsAsk(w *world) {
	am := w.master()
	ask := anywhere(6, mb(2048))
	ask.Priority, ask.ID = 3, 42
	am.ask(ask)
	assert.Empty(w, am.last.Allocated, "grants come between heartbeats")
	assert.EqualValues(w, 3, am.last.Nodes)
	for _, c := range am.takeOnly(6) {
		assert.Equal(w, am.attempt, c.ID.Attempt)
		assert.Equal(w, records.ContainerTokenKind, c.Token.Kind)
		assert.Equal(w, c.Node.String(), c.Token.Service)
		c.ID, c.Node, c.NodeHTTPAddress, c.Token = records.ContainerID{}, records.NodeID{}, "", records.Token{}
		assert.Equal(w, records.Container{Resource: mb(2048), Priority: 3, AllocationRequestID: 42}, c)
	}
	assert.Len(w, am.heard.NMTokens, 3, "a node's token comes once")
}

func countsAreAbsolute(w *world) {
	am, nowhere := w.master(), records.NodeID{Host: "nowhere"}
	am.ask(onHost(nowhere, east, 5, mb(512))...)
	am.ask(onHost(nowhere, east, 5, mb(512))...)
	am.hasAsks(map[string]int{"*": 5, east: 5, "nowhere": 5})
	am.ask(strict(anywhere(2, mb(512))))
	am.hasAsks(map[string]int{"*": 2, east: 5, "nowhere": 5})
	am.ask(anywhere(0, mb(512)))
	am.hasAsks(map[string]int{})
	am.takeOnly(0)
}

func aCountSentAfterTheGrantRevivesTheAsk(w *world) {
	am := w.master()
	am.ask(anywhere(2, mb(512)))
	am.hasAsks(map[string]int{})
	am.ask(anywhere(2, mb(512)))
	am.takeOnly(4)
}

// Each node takes one container: on the host, in its rack, and elsewhere.
func theRMCountsDownOnlyTheRowsThatItUsed(w *world) {
	am, host := w.master(), w.nodes()[0].Host
	am.ask(anywhere(9, mb(4096)), row(east, 9, mb(4096)), row(host, 9, mb(4096)))
	assert.ElementsMatch(w, w.nodes(), nodesOf(am.take(3)))
	am.hasAsks(map[string]int{"*": 6, east: 7, host: 8})
}

func lowerPrioritiesAndIDsComeFirst(w *world) {
	am := w.master()
	am.ask(
		wire.AskRow{Name: "*", Priority: 2, Count: 2, Resource: mb(4096)},
		wire.AskRow{Name: "*", Priority: 1, ID: 9, Count: 1, Resource: mb(4096)},
		wire.AskRow{Name: "*", Priority: 1, ID: 4, Count: 1, Resource: mb(4096)})
	var order [][2]int64
	for _, c := range am.take(3) {
		order = append(order, [2]int64{int64(c.Priority), c.AllocationRequestID})
	}
	assert.Equal(w, [][2]int64{{1, 4}, {1, 9}, {2, 0}}, order)
}

func memoryIsRoundedAndVCoresAreIgnored(w *world) {
	am := w.master()
	assert.False(w, am.registration.SchedulesVCores)
	assert.Equal(w, mb(512), am.get(anywhere(1, size(0, 0)))[0].Resource)
	assert.Equal(w, mb(1536), am.get(anywhere(1, size(1025, 3)))[0].Resource)
	assert.Equal(w, mb(512), am.get(anywhere(8, size(1, 4)))[0].Resource, "32 vcores on nodes that have 24")
}

func theMaximumFollowsNodesAndQueues(w *world) {
	for queue, largest := range map[string]records.Resource{"default": size(4096, 4), "tiny": size(1024, 2)} {
		am := w.masterIn("erin", queue)
		assert.Equal(w, largest, am.registration.MaxResource)
		tooLarge := wire.AllocateRequest{Rows: []wire.AskRow{anywhere(1, mb(largest.MemoryMB+1))}}
		w.refused(am.try(tooLarge), badResource, "greater than maximum allowed allocation")
		am.get(anywhere(1, largest))
	}
}

func aStrictAskKeepsToItsHost(w *world) {
	am, node := w.master(), w.nodes()[1]
	am.ask(onHost(node, east, 3, mb(2048))...)
	assert.Equal(w, []records.NodeID{node, node}, nodesOf(am.takeOnly(2)))
	am.hasAsks(map[string]int{"*": 1, east: 1, node.Host: 1})
}

func aStrictRackIsServedWithoutALocalityDelay(w *world) {
	am := w.master()
	am.ask(strict(anywhere(1, mb(1024))), row(west, 1, mb(1024)))
	am.takeOnly(0)
	am.ask(row(east, 1, mb(1024)))
	am.take(1)
}

func aStrictRackStarvesUnderALocalityDelay(w *world) {
	am := w.master()
	am.ask(strict(anywhere(3, mb(4096))), row(east, 3, mb(4096)))
	am.takeOnly(0)
	am.hasAsks(map[string]int{"*": 3, east: 3})
}

func aStrictAskWithTheWrongRackHoldsUpNoOther(w *world) {
	am, later := w.master(), anywhere(1, mb(512))
	later.Priority = 5
	am.ask(append(onHost(w.nodes()[0], west, 1, mb(512)), later)...)
	assert.EqualValues(w, 5, am.takeOnly(1)[0].Priority)
}

func theBlacklistTakesHostsAndRacks(w *world) {
	am, nodes := w.master(), w.nodes()
	am.send(wire.AllocateRequest{Rows: []wire.AskRow{anywhere(3, mb(4096))}, Blacklist: []string{nodes[0].Host, west}})
	assert.Equal(w, nodes[1:2], nodesOf(am.takeOnly(1)))
	am.send(wire.AllocateRequest{Unblacklist: []string{west}})
	assert.Equal(w, nodes[2:], nodesOf(am.takeOnly(1)))
}

func aNodeIsReservedForALargeAsk(w *world) {
	small, large, node := w.master(), w.master(), w.nodes()[2]
	held := small.get(onHost(node, west, 1, mb(2048))...)
	large.ask(onHost(node, west, 1, mb(3072))...)
	becomes(w, mb(3072), func() records.Resource { return w.report(large.app).Usage.Reserved })
	assert.EqualValues(w, 512, small.beat().Headroom.MemoryMB, "with the reservation the user is past the capacity of 3,072 MB")

	small.ask(onHost(node, west, 1, mb(512))...)
	small.takeOnly(0)
	small.release(held...)
	assert.Equal(w, node, large.take(1)[0].Node)
	small.take(1)
	assert.Zero(w, w.report(large.app).Usage.ReservedContainers)
}

func vcoresAreScheduled(w *world) {
	am := w.master()
	assert.True(w, am.registration.SchedulesVCores)
	am.ask(anywhere(3, size(600, 2)))
	assert.Equal(w, size(1024, 2), am.takeOnly(2)[0].Resource)
}

func namedResourcesAreScheduled(w *world) {
	am, one := w.master(), mb(512).With(records.GPU, 1)
	assert.Equal(w, size(4096, 4).With(records.GPU, 2), am.registration.MaxResource)
	assert.True(w, slices.ContainsFunc(am.registration.ResourceTypes, func(t records.ResourceType) bool { return t.Name == records.GPU }))
	w.refused(am.try(wire.AllocateRequest{Rows: []wire.AskRow{anywhere(1, one.With(records.GPU, 3))}}), badResource, records.GPU)

	am.ask(anywhere(3, one.With("example.com/unknown", 5)))
	held := am.takeOnly(2)
	assert.Equal(w, one, held[0].Resource)
	am.release(held[0])
	am.take(1)
}

func labelsChoosePartitions(w *world) {
	am, nodes := w.master(), w.nodes()
	assert.Equal(w, nodes[1:], nodesOf(am.get(labelled("fast", anywhere(1, mb(512))))))
	am.ask(anywhere(3, mb(2048)))
	assert.Equal(w, []records.NodeID{nodes[0], nodes[0]}, nodesOf(am.takeOnly(2)))
	assert.EqualValues(w, 2, am.last.Nodes)
}

func aQueuesLabelIsTheDefault(w *world) {
	am, nodes := w.masterIn("alice", "labelled"), w.nodes()
	assert.Equal(w, nodes[1:], nodesOf(am.get(anywhere(1, mb(512)))))
	assert.Equal(w, nodes[:1], nodesOf(am.get(labelled("", anywhere(1, mb(512))))))
	counted := 2
	if w.atLeast(3, 4) {
		counted = 1 // only those with the queue's label
	}
	assert.EqualValues(w, counted, am.last.Nodes)
}

func badLabelsAreRefused(w *world) {
	am := w.master()
	for text, r := range map[string]wire.AskRow{
		"has resource name = " + east: labelled("fast", row(east, 1, mb(512))),
		"more than one node label":    labelled("fast&&slow", anywhere(1, mb(512))),
		"cluster do not contain":      labelled("slow", anywhere(1, mb(512))),
	} {
		w.refused(am.try(wire.AllocateRequest{Rows: []wire.AskRow{r}}), badLabel, text)
	}
	require.NoError(w, am.try(wire.AllocateRequest{}))
}

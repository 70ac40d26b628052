package scenarios_test

import (
	"github.com/stretchr/testify/assert"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

func (am *master) place(id int64, count int32, tag string, constraint records.Constraint) {
	am.Helper()
	am.send(scheduling(wire.SchedulingRequest{ID: id, Count: count, Resource: mb(512), Tags: []string{tag}, Constraint: constraint}))
}

func scheduling(r wire.SchedulingRequest) wire.AllocateRequest {
	return wire.AllocateRequest{Scheduling: []wire.SchedulingRequest{r}}
}

func antiAffinitySpreadsContainers(w *world) {
	am := w.master()
	am.place(1, 4, "web", records.AntiAffinity(records.NodeScope, "web"))
	held := am.takeOnly(3)
	assert.ElementsMatch(w, w.nodes(), nodesOf(held))
	assert.Equal(w, []string{"web"}, held[0].Tags)
	am.release(held[1])
	assert.Equal(w, held[1].Node, am.take(1)[0].Node)
	assert.Empty(w, am.heard.Rejected)
}

func affinityAndAttributesChooseNodes(w *world) {
	am, other, nodes := w.master(), w.master(), w.nodes()
	am.place(1, 1, "db", records.AttributeIs(zone, "b"))
	assert.Equal(w, nodes[1:2], nodesOf(am.take(1)))
	am.place(2, 2, "cache", records.Affinity(records.NodeScope, "db"))
	assert.Equal(w, []records.NodeID{nodes[1], nodes[1]}, nodesOf(am.take(2)))
	other.place(1, 2, "backup", records.AntiAffinity(records.RackScope, "db").Among(records.OtherApplications))
	assert.Equal(w, []records.NodeID{nodes[2], nodes[2]}, nodesOf(other.take(2)))
}

// The bound is on what a node holds before it takes another.
func cardinalityCapsANode(w *world) {
	am := w.master()
	am.place(1, 9, "worker", records.Cardinality(records.NodeScope, 0, 1, "worker"))
	assert.ElementsMatch(w, append(w.nodes(), w.nodes()...), nodesOf(am.takeOnly(6)))
}

func theSchedulerRefusesChangesToARequest(w *world) {
	am, never := w.master(), records.Affinity(records.NodeScope, "absent")
	am.ask(strict(anywhere(1, mb(512))))
	am.place(1, 1, "web", never)
	for text, req := range map[string]wire.AllocateRequest{
		"only allows changing numAllocations": scheduling(wire.SchedulingRequest{ID: 1, Count: 1, Resource: mb(1024), Tags: []string{"web"}, Constraint: never}),
		"Only GUARANTEED":                     scheduling(wire.SchedulingRequest{ID: 2, Count: 1, Resource: mb(512), ExecutionType: records.Opportunistic}),
		"there exists a ResourceRequest":      scheduling(wire.SchedulingRequest{Count: 1, Resource: mb(512)}),
		"there exists a SchedulingRequest":    {Rows: []wire.AskRow{{ID: 1, Name: "*", Count: 1, Resource: mb(512)}}},
	} {
		w.refused(am.try(req), yarnException, text)
	}
}

func theSchedulerDropsRequestsThatComeWithATotal(w *world) {
	am, req := w.master(), scheduling(wire.SchedulingRequest{ID: 1, Count: 2, Resource: mb(512)})
	req.Rows = []wire.AskRow{anywhere(1, mb(512))}
	am.send(req)
	assert.Zero(w, am.takeOnly(1)[0].AllocationRequestID)
}

func theProcessorTakesEveryRequestAsNew(w *world) {
	am := w.master()
	for _, count := range []int32{1, 1, 0} {
		am.place(1, count, "web", records.Cardinality(records.NodeScope, 0, 9, "web"))
	}
	am.takeOnly(2)
}

func theProcessorRejectsWhatItCannotPlace(w *world) {
	am := w.master()
	am.place(7, 1, "web", records.Affinity(records.NodeScope, "absent"))
	am.await("the request is rejected", func() bool { return len(am.heard.Rejected) > 0 })
	am.takeOnly(0)
	if assert.Len(w, am.heard.Rejected, 1) {
		assert.EqualValues(w, wire.CouldNotPlace, am.heard.Rejected[0].Reason)
		assert.EqualValues(w, 7, am.heard.Rejected[0].Request.ID)
	}
}

func opportunistic(r wire.AskRow) wire.AskRow {
	r.ExecutionType, r.Priority = records.Opportunistic, 9
	return r
}

func opportunisticContainersGiveWay(w *world) {
	am, nodes := w.master(), w.nodes()
	am.send(wire.AllocateRequest{Blacklist: []string{nodes[0].Host, nodes[1].Host}})
	spare := am.run(opportunistic(anywhere(1, mb(4096))))[0]
	assert.Equal(w, records.Opportunistic, spare.ExecutionType)
	assert.Equal(w, nodes[2], spare.Node)

	waiting := am.get(opportunistic(anywhere(1, mb(4096))))[0]
	assert.NoError(w, am.start(waiting, idle))
	am.rest()
	assert.Equal(w, records.SubStateScheduled, am.status(waiting).SubState)

	firm := am.run(anywhere(1, mb(1024)))[0]
	assert.EqualValues(w, 3072-1024, am.beat().Headroom.MemoryMB, "only guaranteed containers count")
	am.endsWith(spare, records.StatusKilledByNode, "to make room for Guaranteed Container")
	assert.NoError(w, am.about(firm, wire.NodeStop))
	becomes(w, records.SubStateRunning, func() records.ContainerSubState { return am.status(waiting).SubState })
}

func opportunisticAsksAreGuaranteedWhereTheFeatureIsOff(w *world) {
	assert.Equal(w, records.Guaranteed, w.master().get(opportunistic(anywhere(1, mb(1024))))[0].ExecutionType)
}

func (am *master) update(c records.Container, kind records.UpdateType, to records.Resource) {
	am.Helper()
	assert.Empty(am, am.send(wire.AllocateRequest{Updates: []records.ContainerUpdate{{ID: c.ID, Version: c.Version, Type: kind, Resource: to}}}).UpdateErrors)
}

// updated waits for the next version of c.
func (am *master) updated(c records.Container, kind records.UpdateType, to records.Resource) records.Container {
	am.Helper()
	am.await("the container is updated", func() bool { return len(am.heard.Updated) > 0 })
	u := am.heard.Updated[0]
	am.heard.Updated = am.heard.Updated[1:]
	assert.Equal(am, []any{c.ID, c.Version + 1, kind, to}, []any{u.Container.ID, u.Container.Version, u.Type, u.Container.Resource})
	return u.Container
}

func (am *master) hasAtNode(c records.Container, want records.Resource) {
	am.Helper()
	becomes(am.world, want, func() records.Resource { return am.status(c).Resource })
}

func anIncreaseNeedsTheAMToTellTheNode(w *world) {
	am := w.master()
	c := am.run(anywhere(1, mb(512)))[0]
	am.update(c, records.Increase, mb(2000))
	c = am.updated(c, records.Increase, mb(2048))
	am.rest()
	assert.EqualValues(w, 3072-2048, am.last.Headroom.MemoryMB)
	am.hasAtNode(c, mb(512))
	assert.NoError(w, am.about(c, wire.NodeUpdate))
	am.hasAtNode(c, mb(2048))
	w.refused(am.about(c, wire.NodeUpdate), yarnException, "has update version [1] >= requested version [1]")
}

func aDecreaseReachesTheNodeByItself(w *world) {
	am := w.master()
	c := am.run(anywhere(1, mb(2048)))[0]
	am.update(c, records.Decrease, mb(1024))
	am.hasAtNode(am.updated(c, records.Decrease, mb(1024)), mb(1024))
	becomes(w, 3072-1024, func() int64 { return am.beat().Headroom.MemoryMB })
}

func anIncreaseWaitsForRoom(w *world) {
	am := w.master()
	held := am.run(onHost(w.nodes()[2], west, 2, mb(2048))...)
	am.update(held[0], records.Increase, mb(3072))
	am.rest()
	assert.Empty(w, am.heard.Updated)
	am.release(held[1])
	am.updated(held[0], records.Increase, mb(3072))
}

func theRMCanTellNodesOfUpdates(w *world) {
	am := w.master()
	c := am.run(anywhere(1, mb(512)))[0]
	am.update(c, records.Increase, size(1024, 2))
	am.hasAtNode(am.updated(c, records.Increase, size(1024, 2)), size(1024, 2))
}

func anUnusedIncreaseIsTakenBack(w *world) {
	am := w.master()
	c := am.run(anywhere(1, mb(1024)))[0]
	am.update(c, records.Increase, mb(2048))
	am.updated(am.updated(c, records.Increase, mb(2048)), records.Decrease, mb(1024))
}

func containersArePromotedAndDemoted(w *world) {
	am := w.master()
	c := am.run(opportunistic(anywhere(1, mb(1024))))[0]
	for _, step := range []struct {
		kind records.UpdateType
		to   records.ExecutionType
	}{{records.Promote, records.Guaranteed}, {records.Demote, records.Opportunistic}} {
		am.update(c, step.kind, records.Resource{})
		c = am.updated(c, step.kind, mb(1024))
		assert.Equal(w, step.to, c.ExecutionType)
		assert.NoError(w, am.about(c, wire.NodeUpdate))
		becomes(w, step.to, func() records.ExecutionType { return am.status(c).ExecutionType })
	}
}

func badUpdatesComeBackAsErrors(w *world) {
	am := w.master()
	id := am.run(anywhere(1, mb(512)))[0].ID
	var reasons []string
	for _, failed := range am.send(wire.AllocateRequest{Updates: []records.ContainerUpdate{
		{ID: records.ContainerID{Attempt: id.Attempt, Number: 99}, Resource: mb(1024)},
		{ID: id, Version: 7, Resource: mb(1024)},
		{ID: id, Resource: mb(4097)},
		{ID: id, Resource: mb(1024)},
		{ID: id, Resource: mb(2048)},
	}}).UpdateErrors {
		reasons = append(reasons, failed.Reason)
	}
	assert.Equal(w, []string{"INVALID_CONTAINER_ID", "INCORRECT_CONTAINER_VERSION_ERROR", "RESOURCE_OUTSIDE_ALLOWED_RANGE", "UPDATE_OUTSTANDING_ERROR"}, reasons)
}

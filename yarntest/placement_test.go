package yarntest_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func TestPlacementConstraints(t *testing.T) {
	nodes := []yarntest.Node{{Count: 2, Rack: "/east"}, {Rack: "/west", Attributes: map[string]string{"os": "bsd"}}}
	for name, handler := range map[string]yarntest.Placement{"scheduler": yarntest.PlacementScheduler, "processor": yarntest.PlacementProcessor} {
		t.Run(name, func(t *testing.T) {
			onFakeTime(t, yarntest.Config{Nodes: nodes, Placement: handler}, func(t *testing.T, c *yarntest.Cluster) {
				am := newAM(t, c, yarntest.AppConfig{})
				db := am.get(amrm.Request{Tags: []string{"db"}, Constraint: records.AttributeIs("os", "bsd")})
				require.Equal(t, []string{"node3"}, hostsOf(db))
				require.Equal(t, []string{"db"}, db[0].Tags)

				near := am.get(amrm.Request{Count: 2, Constraint: records.Affinity(records.RackScope, "db")})
				require.Equal(t, []string{"node3", "node3"}, hostsOf(near))

				other := newAM(t, c, yarntest.AppConfig{})
				far := other.get(amrm.Request{Count: 4, Constraint: records.AntiAffinity(records.NodeScope, "db").Among(records.OtherApplications)})
				require.Len(t, far, 4)
				require.NotContains(t, hostsOf(far), "node3")

				apart := am.get(amrm.Request{Count: 4, Tags: []string{"web"}, Constraint: records.AntiAffinity(records.NodeScope, "web")})
				require.ElementsMatch(t, []string{"node1", "node2", "node3"}, hostsOf(apart))
				rejected := take[amrm.Rejected](am)
				if handler == yarntest.PlacementProcessor {
					require.Len(t, rejected, 1)
					require.ErrorIs(t, rejected[0].Err, amrm.ErrNotPlaced)
					return
				}
				require.Empty(t, rejected)
				am.Release(apart[1].ID)
				require.Equal(t, hostsOf(apart[1:2]), hostsOf(am.granted()))
			})
		})
	}
}

func TestHandlersDifferOnARepeatedRequest(t *testing.T) {
	req := wire.AllocateRequest{Scheduling: []wire.SchedulingRequest{{ID: 1, Count: 2, Resource: gb(1)}}}
	for handler, want := range map[yarntest.Placement]int{yarntest.PlacementScheduler: 2, yarntest.PlacementProcessor: 4} {
		onFakeTime(t, yarntest.Config{Placement: handler, Manual: true}, func(t *testing.T, c *yarntest.Cluster) {
			am := newBareAM(t, c, yarntest.AppConfig{})
			am.send(req)
			am.send(req)
			require.Equal(t, want, am.app.Pending())
		})
	}
}

func TestTheSchedulerDropsRequestsThatComeWithATotal(t *testing.T) {
	onFakeTime(t, yarntest.Config{Placement: yarntest.PlacementScheduler, Manual: true}, func(t *testing.T, c *yarntest.Cluster) {
		am := newBareAM(t, c, yarntest.AppConfig{})
		am.send(wire.AllocateRequest{Rows: []wire.AskRow{row("*", 1)}, Scheduling: []wire.SchedulingRequest{{ID: 1, Count: 2, Resource: gb(1)}}})
		require.Equal(t, 1, am.app.Pending())
	})
}

func TestOpportunisticContainersWaitAndGiveWay(t *testing.T) {
	onFakeTime(t, yarntest.Config{Nodes: oneNode(2), Opportunistic: true}, func(t *testing.T, c *yarntest.Cluster) {
		am := newAM(t, c, yarntest.AppConfig{})
		spare := am.run(amrm.Request{Count: 3, ExecutionType: records.Opportunistic})
		require.Equal(t, records.Opportunistic, spare[0].ExecutionType)
		require.Equal(t, gb(2).MemoryMB, am.app.Headroom().MemoryMB)
		status, err := am.nm.Status(t.Context(), spare[2])
		require.NoError(t, err)
		require.Equal(t, records.SubStateScheduled, status.SubState)

		firm := am.run(amrm.Request{})
		require.Equal(t, []records.ExitStatus{records.StatusKilledByNode}, am.exits())
		require.Equal(t, yarntest.Completed, am.look(spare[1]).State)
		require.Zero(t, am.look(spare[2]).Starts)

		require.NoError(t, am.nm.Stop(t.Context(), firm[0]))
		require.Equal(t, 1, am.look(spare[2]).Starts)
	})
}

func TestOpportunisticAsksAreGuaranteedWhereTheFeatureIsOff(t *testing.T) {
	onFakeTime(t, yarntest.Config{}, func(t *testing.T, c *yarntest.Cluster) {
		got := newAM(t, c, yarntest.AppConfig{}).get(amrm.Request{ExecutionType: records.Opportunistic})
		require.Equal(t, records.Guaranteed, got[0].ExecutionType)
	})
}

func (am *testAM) updated() records.Container {
	am.t.Helper()
	events := take[amrm.Updated](am)
	require.Len(am.t, events, 1)
	return events[0].Container
}

func (am *testAM) sizeAtNode(c records.Container) records.Resource {
	am.t.Helper()
	status, err := am.nm.Status(am.t.Context(), c)
	require.NoError(am.t, err)
	return status.Resource
}

func TestResizing(t *testing.T) {
	onFakeTime(t, yarntest.Config{Nodes: oneNode(4)}, func(t *testing.T, c *yarntest.Cluster) {
		am := newAM(t, c, yarntest.AppConfig{})
		held := am.run(amrm.Request{Count: 2})
		require.NoError(t, am.Increase(held[0].ID, gb(4)))
		require.Empty(t, take[amrm.Updated](am), "the node has no room")

		am.Release(held[1].ID)
		grown := am.updated()
		require.EqualValues(t, 1, grown.Version)
		require.Equal(t, gb(1), am.sizeAtNode(grown))
		require.NoError(t, am.nm.Update(t.Context(), grown))
		require.Equal(t, gb(4), am.sizeAtNode(grown))

		require.NoError(t, am.Decrease(grown.ID, gb(2)))
		require.Equal(t, gb(2), am.sizeAtNode(am.updated()), "a decrease needs no call to the node")

		require.NoError(t, am.Increase(grown.ID, gb(3)))
		require.Equal(t, gb(3), am.updated().Resource)
		time.Sleep(10 * time.Minute)
		require.Equal(t, gb(2), am.updated().Resource, "an unused increase is taken back")
	})
}

func TestPromotionAndDemotion(t *testing.T) {
	onFakeTime(t, yarntest.Config{Nodes: oneNode(4), Opportunistic: true, AutoUpdate: true}, func(t *testing.T, c *yarntest.Cluster) {
		am := newAM(t, c, yarntest.AppConfig{})
		held := am.run(amrm.Request{ExecutionType: records.Opportunistic})[0]
		require.NoError(t, am.Promote(held.ID))
		status, err := am.nm.Status(t.Context(), am.updated())
		require.NoError(t, err)
		require.Equal(t, records.Guaranteed, status.ExecutionType)
		require.Equal(t, gb(3).MemoryMB, am.app.Headroom().MemoryMB)

		require.NoError(t, am.Demote(held.ID))
		require.Equal(t, records.Opportunistic, am.updated().ExecutionType)
		require.Equal(t, gb(4).MemoryMB, am.app.Headroom().MemoryMB)
	})
}

func TestUpdateErrors(t *testing.T) {
	onFakeTime(t, yarntest.Config{}, func(t *testing.T, c *yarntest.Cluster) {
		am := newBareAM(t, c, yarntest.AppConfig{})
		id := am.get(1)[0].ID
		var reasons []string
		for _, failed := range am.send(wire.AllocateRequest{Updates: []records.ContainerUpdate{
			{ID: records.ContainerID{Attempt: id.Attempt, Number: 99}, Resource: gb(2)},
			{ID: id, Version: 7, Resource: gb(2)},
			{ID: id, Resource: gb(99)},
			{ID: id, Resource: gb(2)},
			{ID: id, Resource: gb(3)},
		}}).UpdateErrors {
			reasons = append(reasons, failed.Reason)
		}
		require.Equal(t, []string{"INVALID_CONTAINER_ID", "INCORRECT_CONTAINER_VERSION_ERROR", "RESOURCE_OUTSIDE_ALLOWED_RANGE", "UPDATE_OUTSTANDING_ERROR"}, reasons)
	})
}

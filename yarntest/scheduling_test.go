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

var twoRacks = []yarntest.Node{
	{Count: 2, Rack: "/east", Resource: records.Resource{MemoryMB: 2048}},
	{Count: 2, Rack: "/west", Resource: records.Resource{MemoryMB: 2048}},
}

func oneNode(gigabytes int64) []yarntest.Node {
	return []yarntest.Node{{Resource: records.Resource{MemoryMB: gigabytes * 1024, VCores: 64}}}
}

func TestGrantsComeBetweenHeartbeats(t *testing.T) {
	onFakeTime(t, yarntest.Config{}, func(t *testing.T, c *yarntest.Cluster) {
		am := newBareAM(t, c, yarntest.AppConfig{})
		require.Empty(t, am.beat(row("*", 2)).Allocated)
		require.Zero(t, am.app.Pending(), "the RM counts down before the AM hears")
		require.Equal(t, yarntest.Allocated, am.app.Live()[0].State)

		require.Len(t, am.beat(row("*", 2)).Allocated, 2)
		require.Len(t, am.beat().Allocated, 2, "a count sent in that window revives the ask")
		require.Equal(t, yarntest.Acquired, am.app.Live()[0].State)
	})
}

func TestGrantDelay(t *testing.T) {
	onFakeTime(t, yarntest.Config{GrantDelay: time.Minute}, func(t *testing.T, c *yarntest.Cluster) {
		am := newAM(t, c, yarntest.AppConfig{})
		require.Empty(t, am.get(amrm.Request{}))
		time.Sleep(time.Minute)
		require.Len(t, am.granted(), 1)
	})
}

func TestCountsAreAbsolute(t *testing.T) {
	onFakeTime(t, yarntest.Config{Manual: true}, func(t *testing.T, c *yarntest.Cluster) {
		am := newBareAM(t, c, yarntest.AppConfig{})
		am.beat(row("*", 5), row("/default-rack", 1), row("node1", 1))
		am.beat(wire.AskRow{Name: "*", Count: 3, Resource: gb(2)})
		require.Equal(t, []string{"*=3", "/default-rack=1", "node1=1"}, table(am.app))
		require.Equal(t, gb(2), am.app.Asks()[0].Resource, "a second size overwrites the first")

		am.beat(row("*", 0))
		require.Empty(t, am.app.Asks())
	})
}

func TestTheRMCountsDownOnlyTheRowsThatItUsed(t *testing.T) {
	onFakeTime(t, yarntest.Config{Nodes: twoRacks, Manual: true}, func(t *testing.T, c *yarntest.Cluster) {
		am := newBareAM(t, c, yarntest.AppConfig{})
		am.beat(row("*", 4), row("/east", 4), row("node1", 4))
		for i, want := range [][]string{
			{"*=3", "/east=3", "node1=3"},
			{"*=2", "/east=2", "node1=3"},
			{"*=1", "/east=2", "node1=3"},
			{"/east=2", "node1=3"},
		} {
			_, err := am.app.Grant(am.app.Asks()[0], c.Nodes()[i])
			require.NoError(t, err)
			require.Equal(t, want, table(am.app))
		}
	})
}

func TestLowerPrioritiesAreServedFirst(t *testing.T) {
	onFakeTime(t, yarntest.Config{Nodes: oneNode(3)}, func(t *testing.T, c *yarntest.Cluster) {
		am := newBareAM(t, c, yarntest.AppConfig{})
		am.beat(
			wire.AskRow{Name: "*", Priority: 2, Count: 2, Resource: gb(1)},
			wire.AskRow{Name: "*", Priority: 1, ID: 9, Count: 1, Resource: gb(1)},
			wire.AskRow{Name: "*", Priority: 1, ID: 4, Count: 1, Resource: gb(1)})
		var order [][2]int64
		for _, got := range am.beat().Allocated {
			order = append(order, [2]int64{int64(got.Priority), got.AllocationRequestID})
		}
		require.Equal(t, [][2]int64{{1, 4}, {1, 9}, {2, 0}}, order)
	})
}

func TestCalculators(t *testing.T) {
	nodes := []yarntest.Node{{Resource: records.Resource{MemoryMB: 16384, VCores: 16}.With(records.GPU, 2)}}
	ask := amrm.Request{Count: 3, Resource: records.Resource{MemoryMB: 1500, VCores: 4}.With(records.GPU, 1)}
	onFakeTime(t, yarntest.Config{Nodes: nodes}, func(t *testing.T, c *yarntest.Cluster) {
		got := newAM(t, c, yarntest.AppConfig{}).get(ask)
		require.Len(t, got, 3)
		require.Equal(t, gb(2), got[0].Resource)
	})
	onFakeTime(t, yarntest.Config{Nodes: nodes, DominantResources: true}, func(t *testing.T, c *yarntest.Cluster) {
		am := newAM(t, c, yarntest.AppConfig{})
		got := am.get(ask)
		require.Len(t, got, 2)
		require.Equal(t, records.Resource{MemoryMB: 2048, VCores: 4}.With(records.GPU, 1), got[0].Resource)
		require.True(t, am.Registration().SchedulesVCores)
	})
}

func TestTheMaximumFollowsNodesAndQueues(t *testing.T) {
	cfg := yarntest.Config{
		Nodes:         []yarntest.Node{{Resource: gb(16)}, {Resource: gb(4)}},
		MaxAllocation: records.Resource{MemoryMB: 12 * 1024},
		Queues:        []yarntest.Queue{{Name: "default"}, {Name: "small", MaxAllocation: gb(2)}},
	}
	onFakeTime(t, cfg, func(t *testing.T, c *yarntest.Cluster) {
		largest := func(queue string) records.Resource {
			return newAM(t, c, yarntest.AppConfig{Queue: queue}).Registration().MaxResource
		}
		require.Equal(t, gb(12), largest("default"))
		require.Equal(t, gb(2), largest("small"))
		c.LoseNode(c.Nodes()[0])
		require.Equal(t, gb(4), largest("default"))
		c.SetMaxAllocation(gb(3))
		require.Equal(t, gb(3), largest("default"))
	})
}

func TestLocality(t *testing.T) {
	for name, test := range map[string]struct {
		ask  amrm.Request
		want []string
	}{
		"host, then rack": {amrm.Request{Count: 4, Hosts: []string{"node3"}}, []string{"node3", "node3", "node4", "node4"}},
		"rack":            {amrm.Request{Count: 4, Racks: []string{"/east"}}, []string{"node1", "node1", "node2", "node2"}},
		"strict host":     {amrm.Request{Count: 3, Hosts: []string{"node2"}, Strict: true}, []string{"node2", "node2"}},
		"strict rack":     {amrm.Request{Count: 5, Racks: []string{"/west"}, Strict: true}, []string{"node3", "node3", "node4", "node4"}},
		"unknown host":    {amrm.Request{Hosts: []string{"elsewhere"}, Strict: true}, nil},
		"then anywhere": {
			amrm.Request{Count: 8, Hosts: []string{"node1"}},
			[]string{"node1", "node1", "node2", "node2", "node3", "node3", "node4", "node4"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			onFakeTime(t, yarntest.Config{Nodes: twoRacks, StrictRacks: true}, func(t *testing.T, c *yarntest.Cluster) {
				require.ElementsMatch(t, test.want, hostsOf(newAM(t, c, yarntest.AppConfig{}).get(test.ask)))
			})
		})
	}
}

func TestAStrictAskWithTheWrongRackWaitsAndHoldsUpNoOther(t *testing.T) {
	onFakeTime(t, yarntest.Config{Nodes: twoRacks}, func(t *testing.T, c *yarntest.Cluster) {
		am := newBareAM(t, c, yarntest.AppConfig{})
		anywhere, rack, later := row("*", 1), row("/west", 1), row("*", 1)
		anywhere.Strict, rack.Strict, later.Priority = true, true, 5
		am.beat(anywhere, rack, row("node1", 1), later)
		got := am.beat().Allocated
		require.Len(t, got, 1)
		require.EqualValues(t, 5, got[0].Priority)
	})
}

func TestBlacklist(t *testing.T) {
	onFakeTime(t, yarntest.Config{Nodes: twoRacks}, func(t *testing.T, c *yarntest.Cluster) {
		am := newAM(t, c, yarntest.AppConfig{})
		require.NoError(t, am.Blacklist("node1", "/west"))
		require.Equal(t, []string{"node2", "node2"}, hostsOf(am.get(amrm.Request{Count: 3})))
		require.Equal(t, []string{"/west", "node1"}, am.app.Blacklist())

		am.Unblacklist("node1")
		require.Equal(t, []string{"node1"}, hostsOf(am.granted()))
	})
}

func TestLabels(t *testing.T) {
	cfg := yarntest.Config{
		Nodes:  []yarntest.Node{{Resource: gb(4)}, {Label: "gpu", Resource: gb(8)}},
		Queues: []yarntest.Queue{{Name: "default", UserLimitFactor: -1}, {Name: "ml", DefaultNodeLabel: "gpu"}},
	}
	onFakeTime(t, cfg, func(t *testing.T, c *yarntest.Cluster) {
		am := newAM(t, c, yarntest.AppConfig{})
		require.Equal(t, []string{"node2"}, hostsOf(am.get(amrm.Request{NodeLabel: "gpu"})))

		ml := newAM(t, c, yarntest.AppConfig{Queue: "ml"})
		require.Equal(t, []string{"node2"}, hostsOf(ml.get(amrm.Request{})))
		require.Equal(t, []string{"node1"}, hostsOf(ml.get(amrm.Request{NodeLabel: amrm.DefaultPartition})))
		require.Len(t, am.get(amrm.Request{Count: 9}), 3, "a labelled node takes no other ask")
	})
}

func TestNodesJoinAndLeave(t *testing.T) {
	onFakeTime(t, yarntest.Config{Nodes: oneNode(1)}, func(t *testing.T, c *yarntest.Cluster) {
		am := newAM(t, c, yarntest.AppConfig{})
		require.Len(t, am.get(amrm.Request{Count: 2}), 1)
		states := func() (all []records.NodeState) {
			for _, e := range take[amrm.NodesUpdated](am) {
				all = append(all, e.Nodes[0].State)
			}
			return all
		}

		id := c.AddNode(yarntest.Node{Host: "late"})
		require.Equal(t, []string{"late"}, hostsOf(am.granted()))
		require.Equal(t, []records.NodeState{records.NodeRunning}, states())
		require.Equal(t, 2, am.Cluster().Nodes)

		c.DecommissionNode(id, time.Minute)
		require.Empty(t, am.get(amrm.Request{}))
		require.Empty(t, am.exits())
		time.Sleep(time.Minute)
		require.Equal(t, []records.ExitStatus{records.StatusAborted}, am.exits())
		require.Equal(t, []records.NodeState{records.NodeDecommissioning, records.NodeDecommissioned}, states())
		require.Len(t, c.Nodes(), 1)
	})
}

func TestAReservationKeepsANodeForALargeAsk(t *testing.T) {
	cfg := yarntest.Config{Nodes: []yarntest.Node{{Count: 2, Resource: gb(4)}}}
	onFakeTime(t, cfg, func(t *testing.T, c *yarntest.Cluster) {
		small, large := newAM(t, c, yarntest.AppConfig{}), newAM(t, c, yarntest.AppConfig{})
		held := small.get(amrm.Request{Count: 4})
		require.Empty(t, large.get(amrm.Request{Resource: gb(3)}))
		require.Equal(t, gb(3), large.app.Report().Usage.Reserved)
		require.Equal(t, gb(1).MemoryMB, small.app.Headroom().MemoryMB, "the queue pays for the reservation")
		require.Len(t, small.get(amrm.Request{Count: 4}), 1)

		small.Release(idsOf(held)...)
		require.Len(t, large.granted(), 1)
		require.Zero(t, large.app.Report().Usage.ReservedContainers)
	})
}

func TestAGrantThatItsAMNeverSawIsMadeAgain(t *testing.T) {
	onFakeTime(t, yarntest.Config{}, func(t *testing.T, c *yarntest.Cluster) {
		am := newBareAM(t, c, yarntest.AppConfig{})
		am.beat(row("*", 1))
		lost := am.app.Live()[0]
		c.LoseNode(lost.Node)
		reply := am.beat()
		require.Len(t, reply.Allocated, 1)
		require.NotEqual(t, lost.Node, reply.Allocated[0].Node)
		require.Equal(t, lost.ID, reply.Completed[0].ID)
	})
}

func TestManualMode(t *testing.T) {
	onFakeTime(t, yarntest.Config{Nodes: oneNode(4), Manual: true}, func(t *testing.T, c *yarntest.Cluster) {
		am := newAM(t, c, yarntest.AppConfig{})
		require.Empty(t, am.get(amrm.Request{Count: 2}))
		require.Equal(t, 2, am.app.GrantAll())
		require.Len(t, am.granted(), 2)

		_, err := am.app.Grant(yarntest.Ask{Resource: gb(4)}, c.Nodes()[0])
		require.ErrorContains(t, err, "no room")

		require.Empty(t, am.get(amrm.Request{}))
		c.SetManual(false)
		require.Len(t, am.granted(), 1)
	})
}

func TestASeedRepeatsPlacement(t *testing.T) {
	place := func(seed uint64) (hosts []string) {
		onFakeTime(t, yarntest.Config{Nodes: []yarntest.Node{{Count: 100}}, Seed: seed}, func(t *testing.T, c *yarntest.Cluster) {
			hosts = hostsOf(newAM(t, c, yarntest.AppConfig{}).get(amrm.Request{Count: 20}))
		})
		return hosts
	}
	first := place(1)
	require.Equal(t, first, place(1))
	require.NotEqual(t, first, place(3))
	t.Setenv("YARNTEST_SEED", "1")
	require.Equal(t, first, place(0))
}

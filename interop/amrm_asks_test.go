//go:build hadoop

package interop_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/records"
)

// checkLocality asks at one priority for mixes that Java's client refuses. The
// CapacityScheduler serves no strict rack while it has a node-locality-delay:
// RegularContainerAllocator does not count a node that a strict ask passes over.
func checkLocality(t *testing.T, c *cluster.Cluster, servesStrictRacks bool) {
	j := newMarkedJob(t, c)
	one, two := c.NMs[0], c.NMs[1]
	j.ask("host", amrm.Request{Count: 2, Hosts: []string{two.Host, two.Host}, Strict: true})
	rack := amrm.Request{Count: 2, Racks: []string{one.Rack}, Strict: true}
	if !servesStrictRacks {
		rack.Hosts = []string{one.Host}
	}
	j.ask("rack", rack)
	j.ask("both", amrm.Request{Hosts: []string{two.Host}, Racks: []string{"/nowhere"}, Strict: true})
	j.ask("near", amrm.Request{Hosts: []string{"127.0.0.99"}})
	j.ask("named", amrm.Request{ID: 42, Priority: 3, Resource: records.Resource{MemoryMB: 200, VCores: 1}})
	never := j.ask("never", amrm.Request{Count: 3, Hosts: []string{"127.0.0.99"}, Strict: true, ID: 43})
	j.until("all that can run do", func() bool { return len(j.held) == 7 })
	j.until("the strict ones run", func() bool { return len(j.running("host"))+len(j.running("rack"))+len(j.running("both")) == 5 })
	require.Equal(t, []string{two.Host}, markedHosts(append(j.running("host"), j.running("both")...)))
	require.Equal(t, []string{one.Host}, markedHosts(j.running("rack")))
	for _, e := range markedEvents[amrm.Allocated](j) {
		require.WithinRange(t, e.Expiry(), time.Now().Add(5*time.Minute), time.Now().Add(10*time.Minute))
		if e.Value() == "named" {
			require.Equal(t, []int64{42, 3, 256, 200},
				[]int64{e.Container.AllocationRequestID, int64(e.Container.Priority), e.Container.Resource.MemoryMB, e.Ask.Request().Resource.MemoryMB})
		}
	}

	require.Equal(t, []*amrm.Ask{never}, j.AsksWithID(43))
	require.NoError(t, never.Resize(2))
	j.until("the RM wants what the AM does", func() bool {
		pending, _ := j.atRM()
		return pending == 2
	})
	never.Cancel()
	j.finish(map[string]int{"host": 2, "rack": 2, "both": 1, "near": 1, "named": 1})
}

func TestAMRMLocality(t *testing.T) { checkLocality(t, cluster.Shared(t), false) }

func TestAMRMNamedResourcesAndInvalidAsks(t *testing.T) {
	j := newMarkedJob(t, cluster.Shared(t))
	_, err := j.Ask(amrm.Request{Resource: markedSize.With(records.GPU, 3)})
	require.ErrorIs(t, err, amrm.ErrInvalidAsk)
	require.ErrorContains(t, err, "3 of yarn.io/gpu is more than the maximum of 2")

	bad := j.ask("bad", amrm.Request{Count: 2, NodeLabel: "absent"})
	j.ask("plain", amrm.Request{Count: 2})
	require.EqualValues(t, 2, j.run("gpu", amrm.Request{Resource: markedSize.With(records.GPU, 2)})[0].Resource.Get(records.GPU).Value)
	j.finish(map[string]int{"plain": 2, "gpu": 1})
	rejected := markedEvents[amrm.Rejected](j)
	require.Len(t, rejected, 1)
	require.Same(t, bad, rejected[0].Ask)
	require.Equal(t, 2, rejected[0].Count)
	require.ErrorIs(t, rejected[0].Err, records.ErrInvalidRequest)
}

func TestAMRMReleaseAndBlacklist(t *testing.T) {
	c := cluster.Shared(t)
	j := newMarkedJob(t, c)
	one, two := c.NMs[0].Host, c.NMs[1].Host
	require.NoError(t, j.Blacklist(one))
	first := j.run("first", amrm.Request{Count: 4})
	require.Equal(t, []string{two}, markedHosts(first))

	j.Release(first[0].ID, first[0].ID)
	require.True(t, awaitMarked[amrm.Completed](j).Released)
	j.until("the RM confirms the release", func() bool { return j.Snapshot().Releasing == 0 })
	j.until("the node kills it", func() bool {
		status, err := j.nm.Status(t.Context(), first[0])
		return err != nil || status.State == records.ContainerComplete
	})

	j.Unblacklist(one)
	require.NoError(t, j.Blacklist(c.NMs[1].Rack))
	require.Equal(t, []string{one}, markedHosts(j.run("second", amrm.Request{Count: 3})))
	j.finish(map[string]int{"first": 3, "second": 3})
	require.Zero(t, j.Stats().Surplus, "the RM kept to the blacklist")
}

func TestAMRMUpdates(t *testing.T) {
	j := newMarkedJob(t, cluster.Shared(t))
	c := j.run("work", amrm.Request{ExecutionType: records.Opportunistic})[0]
	require.Equal(t, records.Opportunistic, c.ExecutionType)
	large := records.Resource{MemoryMB: 512, VCores: 2}
	for i, step := range []struct {
		update    func() error
		execution records.ExecutionType
		size      records.Resource
		how       records.UpdateType
	}{
		{func() error { return j.Promote(c.ID) }, records.Guaranteed, markedSize, records.Promote},
		{func() error { return j.Increase(c.ID, large) }, records.Guaranteed, large, records.Increase},
		{func() error { return j.Decrease(c.ID, markedSize) }, records.Guaranteed, markedSize, records.Decrease},
		{func() error { return j.Demote(c.ID) }, records.Opportunistic, markedSize, records.Demote},
	} {
		require.NoError(t, step.update())
		e := awaitMarked[amrm.Updated](j)
		require.Equal(t, []any{step.how, step.execution, step.size, int32(i + 1)},
			[]any{e.Type, e.Container.ExecutionType, e.Container.Resource, e.Container.Version})
		if step.how != records.Decrease { // the RM tells the node of that itself
			require.NoError(t, j.nm.Update(t.Context(), e.Container))
		}
		j.until("the node has the update", func() bool {
			status, err := j.nm.Status(t.Context(), c)
			return err == nil && status.Resource == step.size && status.ExecutionType == step.execution
		})
	}
	require.ErrorIs(t, j.Demote(c.ID), amrm.ErrInvalidUpdate)

	// While one promotion waits for room, the RM refuses another.
	j.manual = true
	hog := j.ask("hog", amrm.Request{Count: 2, Resource: records.Resource{MemoryMB: 4096, VCores: 1}, Hosts: []string{c.Node.Host}, Strict: true})
	j.until("the node is full", func() bool { return len(j.held) == 3 })
	require.NoError(t, j.Promote(c.ID))
	require.NoError(t, j.Sync(t.Context()))
	require.NoError(t, j.Promote(c.ID))
	failed := awaitMarked[amrm.UpdateFailed](j)
	require.ErrorIs(t, failed.Err, amrm.ErrInvalidUpdate)
	require.ErrorContains(t, failed.Err, "UPDATE_OUTSTANDING_ERROR")
	for _, held := range j.Snapshot().Containers {
		if held.Ask == hog {
			j.Release(held.Container.ID)
		}
	}
	j.finish(map[string]int{"work": 1})
}

// checkPlacement holds under either of the RM's handlers.
func checkPlacement(t *testing.T, c *cluster.Cluster) (*markedJob, map[string]int) {
	j := newMarkedJob(t, c, func(cfg *amrm.Config) {
		cfg.Constraints = []records.TagConstraint{{Tag: "server", Constraint: records.AntiAffinity(records.NodeScope, "server")}}
	})
	// Made together with a plain ask, which CapacityScheduler would let hide it.
	j.ask("plain", amrm.Request{})
	servers := j.run("server", amrm.Request{Count: 2, Tags: []string{"server"}})
	require.Len(t, markedHosts(servers), 2)
	require.Equal(t, []string{"server"}, servers[0].Tags)

	west := j.run("west", amrm.Request{Tags: []string{"west"}, Constraint: records.AttributeIs("nm.yarn.io/zone", "west")})
	require.Equal(t, []string{c.NMs[1].Host}, markedHosts(west))
	beside := j.run("beside", amrm.Request{Count: 2, Tags: []string{"beside"}, Constraint: records.And(
		records.Or(records.Affinity(records.RackScope, "west"), records.Affinity(records.NodeScope, "absent")),
		records.Cardinality(records.NodeScope, 0, 2, "beside"),
	)})
	require.Equal(t, []string{c.NMs[1].Host}, markedHosts(beside))
	apart := j.ask("apart", amrm.Request{Tags: []string{"apart"}, Constraint: records.AntiAffinity(records.RackScope, "west")})
	require.NoError(t, j.Sync(t.Context()))
	require.NoError(t, apart.Add(1))
	j.until("both run", func() bool { return len(j.running("apart")) == 2 })
	require.Equal(t, []string{c.NMs[0].Host}, markedHosts(j.running("apart")))
	return j, map[string]int{"plain": 1, "server": 2, "west": 1, "beside": 2, "apart": 2}
}

func TestAMRMPlacementByTheScheduler(t *testing.T) {
	j, want := checkPlacement(t, cluster.Shared(t))
	third := j.ask("server", amrm.Request{Tags: []string{"server"}})
	j.ask("bad", amrm.Request{Tags: []string{"bad"}, ExecutionType: records.Opportunistic})
	rejected := awaitMarked[amrm.Rejected](j)
	require.Equal(t, "bad", rejected.Value())
	require.ErrorContains(t, rejected.Err, "Only GUARANTEED")
	require.NoError(t, j.Sync(t.Context()))
	require.NoError(t, third.Add(1))
	require.NoError(t, j.Sync(t.Context()))
	require.Equal(t, 2, third.Outstanding())
	failures := j.Stats().HeartbeatFailures
	third.Cancel()
	require.NoError(t, j.Sync(t.Context()))
	require.Equal(t, failures, j.Stats().HeartbeatFailures, "the RM took the withdrawal")
	j.finish(want)
}

func TestAMRMRepliesAndReports(t *testing.T) {
	c := cluster.Shared(t)
	acls := records.ACLs{View: "bob", Modify: "admin"}
	app, cfg := unmanagedApp(t, submitter(t, c, "alice"), appclient.Submission{Queue: "batch", Priority: 2, ACLs: acls})
	cfg.Host, cfg.RPCPort, cfg.TrackingURL = "127.0.0.1", 7, "http://127.0.0.1:7/first"
	j := registerMarkedJob(t, c, app, cfg, t.TempDir())
	registration := j.Registration()
	require.Equal(t, records.Resource{MemoryMB: 4096, VCores: 4}.With(records.GPU, 2), registration.MaxResource)
	require.Regexp(t, `^(root\.)?batch$`, registration.Queue, "releases from 3.4 on give the whole path")
	require.Equal(t, []any{acls, true}, []any{registration.ACLs, registration.SchedulesVCores})
	require.ElementsMatch(t, []records.ResourceType{{Name: "memory-mb", Unit: "Mi"}, {Name: "vcores"}, {Name: records.GPU}}, registration.ResourceTypes)
	require.ErrorContains(t, j.Check(amrm.Request{Profile: "default"}), "disabled")

	j.run("work", amrm.Request{})
	state := j.Cluster()
	require.Equal(t, []int{2, 2}, []int{state.Nodes, int(state.Priority)})
	require.Positive(t, state.Headroom.MemoryMB)
	_, err := app.SetPriority(t.Context(), 7)
	require.NoError(t, err)
	require.EqualValues(t, 7, awaitMarked[amrm.PriorityChanged](j).Priority)

	j.SetProgress(0.25)
	j.SetTrackingURL("http://127.0.0.1:7/second")
	j.until("the RM shows them", func() bool {
		report, err := app.Report(t.Context())
		require.NoError(t, err)
		return report.Progress == 0.25 && report.OriginalTrackingURL == "http://127.0.0.1:7/second" && report.RPCPort == 7
	})
	j.SetHistoryURL("http://127.0.0.1:7/history")
	report := j.finish(map[string]int{"work": 1})
	require.Equal(t, []string{"all done", "http://127.0.0.1:7/history"}, []string{report.Diagnostics, report.OriginalTrackingURL})
}

// TestAMRMTagsWithoutTheSetting has an AM whose settings do not say that the RM takes tags.
func TestAMRMTagsWithoutTheSetting(t *testing.T) {
	j := newMarkedJob(t, cluster.Shared(t), func(cfg *amrm.Config) {
		cfg.Conf = cfg.Conf.With(map[string]string{"yarn.resourcemanager.placement-constraints.handler": "disabled"})
	})
	j.ask("tagged", amrm.Request{Count: 2, Tags: []string{"a"}})
	j.ask("plain", amrm.Request{})
	want := map[string]int{"plain": 1, "tagged": 2}
	if !cluster.AtLeast(3, 1) {
		require.ErrorIs(t, awaitMarked[amrm.Rejected](j).Err, records.ErrUnsupported)
		delete(want, "tagged")
	}
	j.finish(want)
}

package yarntest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func TestHeadroomIsSharedByAUsersApplications(t *testing.T) {
	cfg := yarntest.Config{Nodes: oneNode(16), Queues: []yarntest.Queue{{Name: "default", UserLimit: 25}}}
	onFakeTime(t, cfg, func(t *testing.T, c *yarntest.Cluster) {
		first, second := newAM(t, c, yarntest.AppConfig{User: "ann"}), newAM(t, c, yarntest.AppConfig{User: "ann"})
		other := newAM(t, c, yarntest.AppConfig{User: "bob"})
		held := first.get(amrm.Request{Count: 3})
		require.Equal(t, gb(1).MemoryMB, first.Cluster().Headroom.MemoryMB, "with nobody asking, the limit is a quarter of the queue")
		require.Equal(t, gb(1).MemoryMB, second.Cluster().Headroom.MemoryMB)
		require.Equal(t, gb(4).MemoryMB, other.Cluster().Headroom.MemoryMB)

		first.Release(held[0].ID)
		rest()
		require.Equal(t, gb(2).MemoryMB, second.Cluster().Headroom.MemoryMB)
	})
}

func TestActiveUsersShareAQueue(t *testing.T) {
	cfg := yarntest.Config{Nodes: oneNode(16), Manual: true, Queues: []yarntest.Queue{{Name: "default", UserLimit: 25}}}
	onFakeTime(t, cfg, func(t *testing.T, c *yarntest.Cluster) {
		ann, bob := newAM(t, c, yarntest.AppConfig{User: "ann"}), newAM(t, c, yarntest.AppConfig{User: "bob"})
		ann.get(amrm.Request{Count: 99})
		bob.get(amrm.Request{Count: 99})
		c.SetManual(false)
		require.Len(t, ann.granted(), 9, "a user at the limit gets one more")
		require.Len(t, bob.granted(), 7)
	})
}

func TestQueueLimits(t *testing.T) {
	for name, test := range map[string]struct {
		leaf     yarntest.Queue
		headroom int64
		granted  int
	}{
		"the user limit factor holds a user to the capacity": {yarntest.Queue{}, 4, 5},
		"a larger factor lets the queue borrow":              {yarntest.Queue{UserLimitFactor: 2}, 4, 9},
		"up to its parent's maximum":                         {yarntest.Queue{UserLimitFactor: -1}, 4, 12},
		"or its own":                                         {yarntest.Queue{UserLimitFactor: -1, MaxCapacity: 50}, 4, 6},
	} {
		t.Run(name, func(t *testing.T) {
			test.leaf.Name = "a"
			queues := []yarntest.Queue{{Name: "default"}, {Name: "team", MaxCapacity: 75, Children: []yarntest.Queue{test.leaf, {Name: "b"}}}}
			onFakeTime(t, yarntest.Config{Nodes: oneNode(16), Queues: queues}, func(t *testing.T, c *yarntest.Cluster) {
				am := newAM(t, c, yarntest.AppConfig{Queue: "a"})
				require.Equal(t, "root.team.a", am.Registration().Queue)
				require.Equal(t, gb(test.headroom).MemoryMB, am.app.Headroom().MemoryMB)
				require.Len(t, am.get(amrm.Request{Count: 99}), test.granted)
				require.Zero(t, am.Cluster().Headroom.MemoryMB)
			})
		})
	}
}

func TestQueuesAreServedByCapacity(t *testing.T) {
	queues := []yarntest.Queue{{Name: "a", Capacity: 25, UserLimitFactor: -1}, {Name: "b", Capacity: 75, UserLimitFactor: -1}}
	onFakeTime(t, yarntest.Config{Nodes: oneNode(16), Queues: queues, Manual: true}, func(t *testing.T, c *yarntest.Cluster) {
		a, b := newAM(t, c, yarntest.AppConfig{Queue: "a"}), newAM(t, c, yarntest.AppConfig{Queue: "b"})
		a.get(amrm.Request{Count: 99})
		b.get(amrm.Request{Count: 99})
		c.SetManual(false)
		require.Len(t, a.granted(), 4)
		require.Len(t, b.granted(), 12)
	})
}

func TestQueueMappingsAndACLs(t *testing.T) {
	cfg := yarntest.Config{
		Groups: map[string][]string{"bob": {"ops"}, "cy": {"ml", "ops"}},
		Queues: []yarntest.Queue{
			{Name: "default"},
			{Name: "ann"},
			{Name: "closed", Stopped: true},
			{Name: "staff", SubmitACL: "root", Children: []yarntest.Queue{{Name: "ops", SubmitACL: " ops"}, {Name: "ml", SubmitACL: "cy"}}},
		},
		QueueMappings: []yarntest.QueueMapping{{User: "cy", Queue: "%primary_group", Override: true}, {Group: "ops", Queue: "ops"}, {User: "%user", Queue: "%user"}},
	}
	onFakeTime(t, cfg, func(t *testing.T, c *yarntest.Cluster) {
		for _, test := range []struct{ user, queue, want, refusal string }{
			{user: "ann", want: "root.ann"},
			{user: "bob", want: "root.staff.ops"},
			{user: "bob", queue: "ann", want: "root.ann"},
			{user: "cy", queue: "ann", want: "root.staff.ml"},
			{user: "dee", want: "root.default"},
			{user: "root", queue: "root.staff.ml", want: "root.staff.ml"},
			{user: "ann", queue: "ops", refusal: "User ann does not have permission to submit"},
			{user: "ann", queue: "nowhere", refusal: "to unknown queue: nowhere"},
			{user: "root", queue: "staff", refusal: "to non-leaf queue"},
			{user: "ann", queue: "closed", refusal: "is STOPPED"},
		} {
			app, err := c.Submit(yarntest.AppConfig{User: test.user, Queue: test.queue})
			if test.refusal != "" {
				require.ErrorContains(t, err, test.refusal)
				continue
			}
			require.NoError(t, err)
			require.Equal(t, test.want, app.Report().Queue)
		}
	})
}

func TestAnAMWaitsForTheQueuesLimitOnAMs(t *testing.T) {
	cfg := yarntest.Config{Nodes: oneNode(10), Queues: []yarntest.Queue{{Name: "default", MaxAMPercent: 25}}}
	onFakeTime(t, cfg, func(t *testing.T, c *yarntest.Cluster) {
		first := c.NewApplication(yarntest.AppConfig{AMResource: gb(2)})
		second := c.NewApplication(yarntest.AppConfig{AMResource: gb(2), AM: batch(1, work), Run: yarntest.Exit(0)})
		rest()
		require.Equal(t, records.ApplicationAccepted, second.Report().State)
		require.Contains(t, second.Report().Diagnostics, "Queue's AM resource limit exceeded")

		first.Kill()
		require.Equal(t, records.Succeeded, wait(t, second).FinalStatus)
	})
}

func TestBadConfigsAreRefused(t *testing.T) {
	for want, cfg := range map[string]yarntest.Config{
		"add up to 90":           {Queues: []yarntest.Queue{{Name: "a", Capacity: 50}, {Name: "b", Capacity: 40}}},
		"defined twice":          {Queues: []yarntest.Queue{{Name: "a"}, {Name: "a"}}},
		"has a dot":              {Queues: []yarntest.Queue{{Name: "a.b"}}},
		"outside 0 to 100":       {Queues: []yarntest.Queue{{Name: "a", MaxCapacity: 200}}},
		"begin with a slash":     {Nodes: []yarntest.Node{{Rack: "east"}}},
		"is negative":            {Nodes: []yarntest.Node{{Resource: gb(-1)}}},
		"is no handler":          {Placement: 9},
		"a duration":             {AMExpiry: -1},
		"nor a loopback address": {Loopback: true, Nodes: []yarntest.Node{{Host: "node1"}}},
	} {
		_, err := yarntest.Start(cfg)
		require.ErrorContains(t, err, want)
	}
}

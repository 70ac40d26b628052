package amrm_test

import (
	"context"
	"errors"
	"math"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

func richStub() *stubRM {
	return &stubRM{registration: wire.RegisterReply{
		MaxResource:   records.Resource{MemoryMB: 8192, VCores: 8}.With(records.GPU, 4).WithQuantity("disk", records.Quantity{Value: 10, Unit: "Gi"}),
		ResourceTypes: []records.ResourceType{{Name: records.GPU}, {Name: "disk", Unit: "Gi"}},
		Profiles:      map[string]records.Resource{"big": records.Resource{MemoryMB: 4096, VCores: 4}.With(records.GPU, 2)},
	}}
}

func TestInvalidAsksAreRefusedAtTheCall(t *testing.T) {
	rm := register(t, richStub().config(t))
	for text, req := range map[string]amrm.Request{
		"5 of yarn.io/gpu is more than the maximum of 4":     {Resource: small.With(records.GPU, 5)},
		"1 of fpga is more than the maximum of 0":            {Resource: small.With("fpga", 1)},
		"11264Mi of disk is more than the maximum of 10Gi":   {Resource: small.WithQuantity("disk", records.Quantity{Value: 11264, Unit: "Mi"})},
		"4 of disk is not a whole number":                    {Resource: small.With("disk", 4)},
		"8193 MB of memory is more than the maximum of 8192": {Resource: records.Resource{MemoryMB: 8193}},
		"9 vcores":                  {Profile: "big", Resource: records.Resource{VCores: 9}},
		"negative":                  {Resource: records.Resource{MemoryMB: -1}},
		"count -1":                  {Count: -1},
		"would be outstanding":      {Count: math.MaxInt},
		"the ID -1":                 {ID: -1},
		"not between":               {ID: 1 << 62},
		"not an execution type":     {ExecutionType: 7},
		`only ["big"]`:              {Profile: "huge"},
		"names no host":             {Strict: true},
		"single node label":         {NodeLabel: "a&&b"},
		`"*" is not the name`:       {Hosts: []string{"*"}},
		`"" is not the name`:        {Hosts: []string{""}},
		`"h\r" is not the name`:     {Hosts: []string{"h\r"}},
		`"\ufeffh" is not the name`: {Hosts: []string{"\ufeffh"}},
		`"/r" is not the name`:      {Hosts: []string{"/r"}},
		`hhh" is not the name`:      {Hosts: []string{strings.Repeat("h", 1025)}},
		"starts with a slash":       {Racks: []string{"r"}},
		"do not mix":                {Tags: []string{"a"}, Hosts: []string{"h"}},
		"not a tag":                 {Tags: []string{""}},
		"no parts":                  {Constraint: records.Or()},
	} {
		_, err := rm.Ask(req)
		require.ErrorIs(t, err, amrm.ErrInvalidAsk, text)
		require.ErrorContains(t, err, text)
	}
	require.Empty(t, rm.Asks())
	require.ErrorContains(t, rm.Blacklist("fine", "*"), `"*"`)
	require.Empty(t, rm.Snapshot().Blacklist)
	require.ErrorIs(t, rm.Promote(records.ContainerID{}), amrm.ErrNotHeld)
	require.ErrorIs(t, rm.Increase(records.ContainerID{}, small.Times(9)), amrm.ErrInvalidUpdate)
}

func TestAProfileIsOverriddenByWhatIsSet(t *testing.T) {
	rm := register(t, richStub().config(t))
	a := ask(t, rm, amrm.Request{Profile: "big", Resource: records.Resource{MemoryMB: 100}.With(records.GPU, 1)})
	require.Equal(t, records.Resource{MemoryMB: 100, VCores: 4}.With(records.GPU, 1), a.Request().Resource)
}

func TestChangingARequestAfterTheCallHasNoEffect(t *testing.T) {
	rm := register(t, new(stubRM).config(t))
	requests := func() []amrm.Request {
		return []amrm.Request{
			{Count: 2, Resource: small, Hosts: []string{"h"}, Racks: []string{"/r"}, NodeLabel: amrm.DefaultPartition, Strict: true, ID: 4, Value: 1},
			{Count: 1, Resource: small, Tags: []string{"t"}, Constraint: records.Or(records.Affinity(records.NodeScope, "a"))},
		}
	}
	made := requests()
	asks := []*amrm.Ask{ask(t, rm, made[0]), ask(t, rm, made[1])}
	for _, spoilt := range [][]amrm.Request{made, {asks[0].Request(), asks[1].Request()}} {
		spoilt[0].Hosts[0], spoilt[0].Racks[0], spoilt[1].Tags[0], spoilt[1].Constraint.Parts[0].Tags[0] = "x", "/x", "x", "x"
	}
	want := requests()
	require.Equal(t, want, []amrm.Request{asks[0].Request(), asks[1].Request()})
	require.Equal(t, asks, rm.Asks())
	require.Equal(t, asks[:1], rm.AsksWithID(4))
}

func TestResizeCountsWhatWasGranted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		rm := register(t, (&stubRM{allocate: grantAll()}).config(t))
		a := ask(t, rm, amrm.Request{Count: 2, Value: "v"})
		require.NoError(t, rm.Sync(t.Context()))
		require.NoError(t, a.Resize(3))
		for range 3 {
			require.Equal(t, "v", next[amrm.Allocated](t, rm).Value())
		}
		require.NoError(t, a.Resize(1))
		require.NoError(t, a.Add(math.MinInt))
		quiet(t, rm)
		require.ErrorIs(t, a.Resize(-1), amrm.ErrInvalidAsk)
		a.Cancel()
		require.ErrorIs(t, a.Resize(9), amrm.ErrCancelled)
		stats := rm.Stats()
		require.Equal(t, []uint64{3, 3, 2, 0}, []uint64{stats.Allocated, stats.AllocationLatency.Count, stats.AskRows, stats.Surplus})
	})
}

func TestASlowRackLookupDelaysOnlyItsOwnAsk(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sent := map[string]time.Duration{}
		began := time.Now()
		stub := &stubRM{allocate: func(request *wire.AllocateRequest, _ *wire.AllocateReply) error {
			for _, row := range request.Rows {
				if _, again := sent[row.Name]; !again {
					sent[row.Name] = time.Since(began).Truncate(time.Second)
				}
			}
			return nil
		}}
		cfg := stub.config(t)
		cfg.Racks = func(_ context.Context, hosts []string) ([]string, error) {
			time.Sleep(2 * time.Second)
			if hosts[0] == "broken" {
				return nil, errors.New("the script failed")
			}
			return []string{"/slow"}, nil
		}
		rm := register(t, cfg)
		ask(t, rm, amrm.Request{Hosts: []string{"slow"}})
		ask(t, rm, amrm.Request{})
		require.NoError(t, rm.Sync(t.Context()))
		require.Greater(t, len(stub.takeBeats()), 5)
		ask(t, rm, amrm.Request{Hosts: []string{"broken", "slow"}})
		require.NoError(t, rm.Sync(t.Context()))
		require.Equal(t, map[string]time.Duration{
			"*": 0, "slow": 2 * time.Second, "/slow": 2 * time.Second, "broken": 4 * time.Second, "/default-rack": 4 * time.Second,
		}, sent)
	})
}

func TestManyGoroutinesShareOneClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const goroutines, each = 64, 50
		rm := register(t, (&stubRM{allocate: grantAll()}).config(t))
		var group sync.WaitGroup
		for range goroutines {
			group.Go(func() {
				granted := make(chan records.ContainerID, 1)
				for range each {
					if _, err := rm.Ask(amrm.Request{Value: granted}); err != nil {
						t.Error(err)
						return
					}
					rm.Release(<-granted)
					rm.Snapshot()
				}
			})
		}
		for completed := 0; completed < goroutines*each; {
			switch event := (<-rm.Events()).(type) {
			case amrm.Allocated:
				event.Value().(chan records.ContainerID) <- event.Container.ID
			case amrm.Completed:
				completed++
			}
		}
		group.Wait()
		quiet(t, rm)
		s := rm.Snapshot()
		require.Zero(t, len(s.Asks)+len(s.Containers)+s.Releasing)
	})
}

func TestTagsOnAnRMThatSkipsThemAreRejected(t *testing.T) {
	for name, skips := range map[string]bool{"Hadoop 2": true, "incomplete settings": false} {
		bubble(t, name, func(t *testing.T) {
			stub, calls := &stubRM{}, 0
			stub.methods = map[string]rpc.Handler{wire.MethodAllocate: func(ctx context.Context, call *rpc.Incoming) ([]byte, error) {
				if calls++; skips {
					return wire.AppendAllocateReply(nil, wire.AllocateReply{}), nil
				}
				return stub.serveAllocate(ctx, call)
			}}
			rm := register(t, stub.config(t))
			a := ask(t, rm, amrm.Request{Tags: []string{"a"}})
			if skips {
				require.ErrorIs(t, next[amrm.Rejected](t, rm).Err, records.ErrUnsupported)
				require.NoError(t, a.Add(1))
				require.ErrorIs(t, next[amrm.Rejected](t, rm).Err, records.ErrUnsupported)
				require.ErrorIs(t, rm.Check(a.Request()), records.ErrUnsupported)
				return
			}
			require.NoError(t, rm.Sync(t.Context()))
			require.NoError(t, a.Add(1))
			require.NoError(t, rm.Sync(t.Context()))
			require.Equal(t, []int{2, 3}, []int{a.Outstanding(), calls}, "two heartbeats and one probe")
		})
	}
}

func TestUpdatesThatWouldNeverBeAnsweredAreRefused(t *testing.T) {
	const schedulers = "org.apache.hadoop.yarn.server.resourcemanager.scheduler."
	for class, want := range map[string][3]error{
		"capacity.CapacityScheduler": {amrm.ErrInvalidUpdate, nil, nil},
		"fair.FairScheduler":         {records.ErrFeatureDisabled, records.ErrFeatureDisabled, nil},
		"fifo.FifoScheduler":         {records.ErrFeatureDisabled, records.ErrFeatureDisabled, records.ErrFeatureDisabled},
	} {
		bubble(t, class, func(t *testing.T) {
			cfg := (&stubRM{allocate: grantAll()}).config(t)
			cfg.Conf = cfg.Conf.With(map[string]string{"yarn.resourcemanager.scheduler.class": schedulers + class})
			rm := register(t, cfg)
			ask(t, rm, amrm.Request{})
			id := next[amrm.Allocated](t, rm).Container.ID
			require.ErrorIs(t, rm.Increase(id, records.Resource{MemoryMB: 1024, VCores: 2}), want[0], "vcores alone")
			require.ErrorIs(t, rm.Increase(id, small.Times(2)), want[1])
			require.ErrorIs(t, rm.Demote(id), want[2])
		})
	}
}

func TestTheNilAskOfASurvivorNeverPanics(t *testing.T) {
	a := amrm.Completed{}.Ask
	a.Cancel()
	require.ErrorIs(t, a.Add(1), amrm.ErrInvalidAsk)
	require.ErrorIs(t, a.Resize(1), amrm.ErrInvalidAsk)
	require.Equal(t, []any{nil, 0, amrm.Request{}}, []any{a.Value(), a.Outstanding(), a.Request()})
}

func TestChangingAConstraintAfterRegistrationHasNoEffect(t *testing.T) {
	cfg := new(stubRM).config(t)
	cfg.Constraints = []records.TagConstraint{{Tag: "a", Constraint: records.AntiAffinity(records.NodeScope, "a")}}
	rm := register(t, cfg)
	cfg.Constraints[0].Constraint.Tags[0] = "x"
	require.Equal(t, []string{"a"}, rm.Config().Constraints[0].Constraint.Tags)
}

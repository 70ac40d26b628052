package wire_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// requireStable checks that whatever decodes is encoded in a form that decodes and encodes to itself.
func requireStable[T any](t *testing.T, data []byte, read func(wire.Reader) T, write func([]byte, T) []byte) {
	t.Helper()
	for range 2 { // the first pass may normalize what the second then folds
		value, err := wire.Decode(data, read)
		if err != nil {
			require.ErrorIs(t, err, wire.ErrMalformed)
			return
		}
		data = write(nil, value)
	}
	value, err := wire.Decode(data, read)
	require.NoError(t, err)
	require.Equal(t, data, write(nil, value))
}

func FuzzSchedulerMessages(f *testing.F) {
	size := records.Resource{MemoryMB: 1024, VCores: 1}.With(records.GPU, 1)
	rule := records.And(records.AntiAffinity(records.NodeScope, "a"), records.Or(records.AttributeIs("os", "x"), records.InPartition("p")))
	request := wire.SchedulingRequest{ID: 1, Count: 2, Resource: size, Tags: []string{"a"}, Constraint: rule}
	f.Add(wire.AppendAllocateRequest(nil, wire.AllocateRequest{
		Rows: []wire.AskRow{{Name: "*", Count: 1, Resource: size, Label: new("l")}}, Scheduling: []wire.SchedulingRequest{request},
		Blacklist: []string{"h"}, Updates: []records.ContainerUpdate{{Resource: size}},
	}))
	f.Add(wire.AppendAllocateReply(nil, wire.AllocateReply{
		Allocated: []records.Container{{Resource: size}}, Completed: []records.ContainerStatus{{}}, Rejected: []wire.RejectedRequest{{Request: request}},
		Preemption: records.Preemption{Strict: []records.ContainerID{{}}, Resources: []records.PreemptedResource{{Count: 1}}},
	}))
	f.Add(wire.AppendRegisterRequest(nil, wire.RegisterRequest{Constraints: []records.TagConstraint{{Tag: "a", Constraint: rule}}}))
	f.Add(wire.AppendRegisterReply(nil, wire.RegisterReply{MaxResource: size, Profiles: map[string]records.Resource{"p": size}}))
	f.Fuzz(func(t *testing.T, data []byte) {
		requireStable(t, data, wire.Reader.AllocateRequest, wire.AppendAllocateRequest)
		requireStable(t, data, wire.Reader.AllocateReply, wire.AppendAllocateReply)
		requireStable(t, data, wire.Reader.RegisterRequest, wire.AppendRegisterRequest)
		requireStable(t, data, wire.Reader.RegisterReply, wire.AppendRegisterReply)
	})
}

func TestAReplyOfMillionsOfEmptyContainersIsRefused(t *testing.T) {
	var data []byte
	for range 2_000_001 {
		data = wire.AppendBytes(data, 3, "")
	}
	reply, err := wire.Decode(data, wire.Reader.AllocateReply)
	require.ErrorContains(t, err, "more than 2000000 items")
	require.Zero(t, cap(reply.Allocated))
}

package wire_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

func requireWrapped[T any](t *testing.T, encode func([]byte, T) []byte, decode func(wire.Reader) T, values ...T) {
	t.Helper()
	var got []T
	require.NoError(t, wire.UnwrapEach(wire.Wrap(encode, values...), decode, func(v T) bool {
		got = append(got, v)
		return true
	}))
	require.Equal(t, values, got)
}

func TestClientMessagesRoundTrip(t *testing.T) {
	app := records.ApplicationID{ClusterTimestamp: 1700000000000, Number: 7}
	attempt := records.AttemptID{Application: app, Number: 2}
	container := records.ContainerID{Attempt: attempt, Number: 1}
	size := records.Resource{MemoryMB: 2048, VCores: 2}
	gpus := size.With("yarn.io/gpu", 1)
	at := func(n int64) time.Time { return time.UnixMilli(1700000000000 + n) }
	token := records.Token{Kind: "k", Service: "s", Identifier: []byte{1}, Password: records.NewSecret([]byte{2})}

	requireWrapped(t, wire.AppendSubmission, wire.Reader.Submission,
		wire.Submission{ID: app, Launch: []byte{}},
		wire.Submission{
			ID: app, Name: "n", Type: "t", Queue: "q", Priority: 3, Tags: []string{"a", "b"}, Launch: []byte{1},
			Resource: gpus, NodeLabel: "x", AMNodeLabel: "y", Unmanaged: true, KeepContainers: true, KeepTokens: true,
			MaxAttempts: 4, AttemptWindow: time.Minute, Lifetime: time.Hour,
			LogAggregation: records.LogAggregation{
				Include: "1", Exclude: "2", RollingInclude: "3", RollingExclude: "4", Policy: "5", PolicyParameters: "6",
			},
		})
	requireWrapped(t, wire.AppendApplicationReport, wire.Reader.ApplicationReport,
		wire.ApplicationReport{},
		wire.ApplicationReport{AMRMToken: token,
			ID: app, Attempt: attempt, User: "u", Name: "n", Type: "t", Queue: "q", Tags: []string{"a"}, Priority: 1,
			Unmanaged: true, NodeLabel: "x", AMNodeLabel: "y", State: records.ApplicationFinished,
			FinalStatus: records.Failed, Diagnostics: "d", Progress: 0.5, Host: "h", RPCPort: 9, TrackingURL: "p",
			OriginalTrackingURL: "o", ClientToken: token, Started: at(1), Launched: at(2), Finished: at(3), Deadline: at(4),
			LogAggregation: records.LogAggregationRunning,
			Usage: records.ApplicationUsage{
				Containers: 1, ReservedContainers: 2, Used: size, Reserved: gpus, Needed: size.Times(2), QueuePercent: 3,
				ClusterPercent: 4, Seconds: map[string]int64{"vcores": 5}, PreemptedSeconds: map[string]int64{"vcores": 6},
			}})
	requireWrapped(t, wire.AppendAttemptReport, wire.Reader.AttemptReport, records.AttemptReport{}, records.AttemptReport{
		ID: attempt, State: records.AttemptRunning, Diagnostics: "d", AMContainer: container, Host: "h", RPCPort: 1,
		TrackingURL: "p", OriginalTrackingURL: "o", Started: at(1), Finished: at(2),
	})
	requireWrapped(t, wire.AppendContainerReport, wire.Reader.ContainerReport, records.ContainerReport{
		ID: container, Node: records.NodeID{Host: "h", Port: 1}, NodeURL: "u", LogURL: "l", Resource: gpus, Priority: 2,
		ExecutionType: records.Opportunistic, State: records.ContainerComplete, ExitStatus: records.StatusPreempted,
		Diagnostics: "d", Created: at(1), Finished: at(2),
	})
	requireWrapped(t, wire.AppendQueueReport, wire.Reader.QueueReport, records.QueueReport{
		Name: "root", Path: "root", State: records.QueueRunning, Capacity: 1, MaxCapacity: 2, UsedCapacity: 3,
		NodeLabels: []string{"*"}, DefaultNodeLabel: "x", Preemptable: true,
		Children: []records.QueueReport{{Name: "a", Path: "root.a"}},
		Usage: records.QueueUsage{
			RunningApplications: 1, PendingApplications: 2, AllocatedContainers: 3, PendingContainers: 4, ReservedContainers: 5,
			ActiveUsers: 6, Available: size, Allocated: size.Times(2), Pending: size.Times(3), Reserved: size.Times(4),
		},
	})
	requireWrapped(t, wire.AppendApplicationFilter, wire.Reader.ApplicationFilter, records.ApplicationFilter{}, records.ApplicationFilter{
		States: []records.ApplicationState{records.ApplicationKilled}, Users: []string{"u"}, Queues: []string{"q"},
		Types: []string{"t"}, Tags: []string{"g"}, Name: "n", Limit: 5,
		StartedAfter: at(1), StartedBefore: at(2), FinishedAfter: at(3), FinishedBefore: at(4),
	})
	requireWrapped(t, wire.AppendNodeCounts, wire.Reader.NodeCounts, records.NodeCounts{
		Active: 1, Unhealthy: 2, Decommissioning: 3, Decommissioned: 4, Lost: 5, Rebooted: 6, Shutdown: 7,
	})
	requireWrapped(t, wire.AppendNewApplication, wire.Reader.NewApplication, wire.NewApplication{ID: app, Max: gpus})
	requireWrapped(t, wire.AppendKillRequest, wire.Reader.KillRequest, wire.KillRequest{ID: app, Reason: "r"})
	requireWrapped(t, wire.AppendKillResponse, wire.Reader.KillResponse, true, false)
	requireWrapped(t, wire.AppendMoveRequest, wire.Reader.MoveRequest, wire.MoveRequest{ID: app, Queue: "q"})
	requireWrapped(t, wire.AppendPriorityRequest, wire.Reader.PriorityRequest, wire.PriorityRequest{ID: app, Priority: 2})
	requireWrapped(t, wire.AppendDeadlineRequest, wire.Reader.DeadlineRequest, wire.DeadlineRequest{ID: app, Deadline: at(1)})
	requireWrapped(t, wire.AppendNodeFilter, wire.Reader.NodeFilter, []records.NodeState{records.NodeLost})
	requireWrapped(t, wire.AppendQueueRequest, wire.Reader.QueueRequest, wire.QueueRequest{Name: "q", Children: true})
}

func TestSubmissionRoundsShortTimesUp(t *testing.T) {
	b := wire.AppendSubmission(nil, wire.Submission{Lifetime: time.Millisecond, AttemptWindow: time.Nanosecond})
	s, err := wire.Decode(b, wire.Reader.Submission)
	require.NoError(t, err)
	require.Equal(t, time.Second, s.Lifetime)
	require.Equal(t, time.Millisecond, s.AttemptWindow)
}

func TestUnwrapRefusesAnEmptyMessage(t *testing.T) {
	_, err := wire.Unwrap(nil, wire.Reader.ApplicationReport)
	require.ErrorIs(t, err, wire.ErrMalformed)
}

func FuzzClientMessages(f *testing.F) {
	size := records.Resource{MemoryMB: 1}.With(records.GPU, 1)
	f.Add(wire.AppendSubmission(nil, wire.Submission{Name: "n", AMNodeLabel: "x", Lifetime: time.Hour, Resource: size}))
	f.Add(wire.AppendApplicationReport(nil, wire.ApplicationReport{Deadline: time.UnixMilli(1), Usage: records.ApplicationUsage{Used: size}}))
	f.Add(wire.AppendContainerReport(nil, records.ContainerReport{LogURL: "l"}))
	f.Add(wire.AppendAttemptReport(nil, records.AttemptReport{Host: "h"}))
	f.Add(wire.AppendQueueReport(nil, records.QueueReport{Children: []records.QueueReport{{}}}))
	f.Add(wire.AppendDeadlineRequest(nil, wire.DeadlineRequest{Deadline: time.UnixMilli(1)}))
	f.Fuzz(func(t *testing.T, b []byte) {
		requireStable(t, b, wire.Reader.Submission, wire.AppendSubmission)
		requireStable(t, b, wire.Reader.NewApplication, wire.AppendNewApplication)
		requireStable(t, b, wire.Reader.ApplicationReport, wire.AppendApplicationReport)
		requireStable(t, b, wire.Reader.AttemptReport, wire.AppendAttemptReport)
		requireStable(t, b, wire.Reader.ContainerReport, wire.AppendContainerReport)
		requireStable(t, b, wire.Reader.QueueReport, wire.AppendQueueReport)
		requireStable(t, b, wire.Reader.NodeCounts, wire.AppendNodeCounts)
		requireStable(t, b, wire.Reader.KillRequest, wire.AppendKillRequest)
		requireStable(t, b, wire.Reader.KillResponse, wire.AppendKillResponse)
		requireStable(t, b, wire.Reader.MoveRequest, wire.AppendMoveRequest)
		requireStable(t, b, wire.Reader.PriorityRequest, wire.AppendPriorityRequest)
		requireStable(t, b, wire.Reader.DeadlineRequest, wire.AppendDeadlineRequest)
		requireStable(t, b, wire.Reader.ApplicationFilter, wire.AppendApplicationFilter)
		requireStable(t, b, wire.Reader.NodeFilter, wire.AppendNodeFilter)
		requireStable(t, b, wire.Reader.QueueRequest, wire.AppendQueueRequest)
		if _, err := wire.Unwrap(b, wire.Reader.Expiry); err != nil {
			require.ErrorIs(t, err, wire.ErrMalformed)
		}
	})
}

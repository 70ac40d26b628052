package amrm_test

import (
	"context"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/memnet"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	small       = records.Resource{MemoryMB: 1024, VCores: 1}
	stubAttempt = records.AttemptID{Application: records.ApplicationID{ClusterTimestamp: 1700000000000, Number: 1}, Number: 1}
)

// stubRM answers as a test tells it to, for what no real RM can be made to say.
type stubRM struct {
	registration wire.RegisterReply
	// allocate fills in the reply to a heartbeat. Nil leaves it empty.
	allocate func(*wire.AllocateRequest, *wire.AllocateReply) error
	// methods replace the stub's own.
	methods map[string]rpc.Handler

	mu    sync.Mutex
	beats []time.Time
}

func thrown(class, message string) error {
	return &records.RemoteError{Class: "org.apache.hadoop.yarn.exceptions." + class, Message: message}
}

func (s *stubRM) config(t testing.TB) amrm.Config {
	var network memnet.Network
	listener, err := network.Listen("rm:8030")
	require.NoError(t, err)
	methods := map[string]rpc.Handler{
		wire.MethodRegister: func(context.Context, *rpc.Incoming) ([]byte, error) {
			return wire.AppendRegisterReply(nil, s.registration), nil
		},
		wire.MethodAllocate: s.serveAllocate,
		wire.MethodFinishMaster: func(context.Context, *rpc.Incoming) ([]byte, error) {
			return wire.AppendFinishReply(nil, wire.FinishReply{Unregistered: true}), nil
		},
	}
	maps.Copy(methods, s.methods)
	server := rpc.Serve(listener, rpc.ServerConfig{
		Protocol: rpc.ProtocolScheduler, Methods: methods, Password: func([]byte) ([]byte, error) { return []byte("password"), nil },
	})
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	credentials := &security.Credentials{}
	credentials.AddToken(records.Token{Kind: records.AMRMTokenKind, Identifier: []byte("id"), Password: records.NewSecret("password")})
	return amrm.Config{
		Conf: conf.New(map[string]string{"yarn.resourcemanager.hostname": "rm"}), Credentials: credentials, Attempt: stubAttempt, Dial: network.Dial,
	}
}

func (s *stubRM) serveAllocate(_ context.Context, call *rpc.Incoming) ([]byte, error) {
	request, err := wire.Decode(call.Body, wire.Reader.AllocateRequest)
	reply := wire.AllocateReply{ResponseID: request.ResponseID + 1}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.beats = append(s.beats, time.Now())
	if err == nil && s.allocate != nil {
		err = s.allocate(&request, &reply)
	}
	return wire.AppendAllocateReply(nil, reply), err
}

// takeBeats returns the times of the heartbeats since it was last called.
func (s *stubRM) takeBeats() []time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	beats := slices.Clone(s.beats)
	s.beats = nil
	return beats
}

// grantAll is an allocate function that grants every row in full, at once.
func grantAll() func(*wire.AllocateRequest, *wire.AllocateReply) error {
	var number int64
	return func(request *wire.AllocateRequest, reply *wire.AllocateReply) error {
		for _, row := range request.Rows {
			for range row.Count {
				number++
				reply.Allocated = append(reply.Allocated, records.Container{
					ID: records.ContainerID{Attempt: stubAttempt, Number: number}, Resource: row.Resource, Priority: row.Priority, AllocationRequestID: row.ID,
				})
			}
		}
		for _, id := range request.Release {
			reply.Completed = append(reply.Completed, records.ContainerStatus{ID: id, ExitStatus: records.StatusAborted})
		}
		return nil
	}
}

func register(t testing.TB, cfg amrm.Config) *amrm.Client {
	t.Helper()
	rm, err := amrm.Register(t.Context(), cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, rm.Close()) })
	return rm
}

func ask(t testing.TB, rm *amrm.Client, req amrm.Request) *amrm.Ask {
	t.Helper()
	if req.Resource == (records.Resource{}) {
		req.Resource = small
	}
	a, err := rm.Ask(req)
	require.NoError(t, err)
	return a
}

// nextWithin returns the next event, or nil if none comes in time. It passes over
// NodesUpdated, which follows every restart of the RM.
func nextWithin(t testing.TB, rm *amrm.Client, limit time.Duration) amrm.Event {
	t.Helper()
	for end := time.After(limit); ; {
		select {
		case event, open := <-rm.Events():
			require.True(t, open, "the client ended: %v", rm.Err())
			if _, nodes := event.(amrm.NodesUpdated); !nodes {
				return event
			}
		case <-end:
			return nil
		}
	}
}

// next returns the next event, which must be an E.
func next[E amrm.Event](t testing.TB, rm *amrm.Client) E {
	t.Helper()
	event := nextWithin(t, rm, time.Hour)
	e, ok := event.(E)
	require.True(t, ok, "want %T, got %#v", e, event)
	return e
}

// quiet lets some fake time pass, and requires that no event come.
func quiet(t testing.TB, rm *amrm.Client) {
	t.Helper()
	require.Nil(t, nextWithin(t, rm, 10*time.Second))
}

package nmclient_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-yarn/spindle/internal/memnet"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var work = records.Launch{Args: []string{"work"}}

// A stub is any number of scripted nodes behind one server. It is for what
// yarntest cannot show: single requests, connections, and nodes that misbehave.
type stub struct {
	*nmclient.Client
	tokens  security.NMTokenCache
	network memnet.Network
	server  *rpc.Server

	// before and after, if set, can fail a request. They run without mu.
	before, after func(ctx context.Context, q request) error

	mu       sync.Mutex
	last     int64
	down     map[string]bool // by host: refuses connections
	hole     map[string]bool // by host: dials hang
	badKeys  map[string]bool // NM tokens that are refused
	runs     map[records.ContainerID]int
	known    map[records.ContainerID]bool
	subState records.ContainerSubState // of every container
	requests []request
	open     int
	mostOpen int
}

type request struct {
	method, token string
	entries       []wire.NodeRequest
}

// withStub runs test in fake time.
func withStub(t *testing.T, cfg nmclient.Config, test func(*testing.T, *stub)) {
	synctest.Test(t, func(t *testing.T) {
		s := &stub{
			down: map[string]bool{}, hole: map[string]bool{}, badKeys: map[string]bool{},
			runs: map[records.ContainerID]int{}, known: map[records.ContainerID]bool{},
		}
		listener, err := s.network.Listen("nodes:1")
		require.NoError(t, err)
		s.server = rpc.Serve(listener, nodeServer(s.password, s.handle))
		cfg.NMTokens, cfg.Dial = &s.tokens, s.dial
		s.Client = nmclient.New(cfg)
		t.Cleanup(func() { require.NoError(t, errors.Join(s.Close(), s.server.Close())) })
		test(t, s)
	})
}

func nodeServer(password func([]byte) ([]byte, error), handler rpc.Handler) rpc.ServerConfig {
	cfg := rpc.ServerConfig{Protocol: rpc.ProtocolNode, Password: password, Methods: map[string]rpc.Handler{}}
	for _, method := range []string{
		wire.NodeStart, wire.NodeStop, wire.NodeStatus, wire.NodeUpdate, wire.NodeLocalizations, wire.NodeSignal,
		wire.NodeLocalize, wire.NodeReinitialize, wire.NodeRestart, wire.NodeRollback, wire.NodeCommit,
	} {
		cfg.Methods[method] = handler
	}
	return cfg
}

func nodeID(host string) records.NodeID { return records.NodeID{Host: host, Port: 1} }

func nmToken(name string) records.Token {
	return records.Token{Kind: records.NMTokenKind, Identifier: []byte(name), Password: records.NewSecret("password")}
}

// newContainer has a token that lasts ten minutes, in Hadoop's layout.
func newContainer(node records.NodeID, number int64) records.Container {
	app := records.ApplicationID{ClusterTimestamp: 1700000000000, Number: 1}
	id := records.ContainerID{Attempt: records.AttemptID{Application: app, Number: 1}, Number: number}
	identifier := wire.AppendBytes(wire.AppendMessage(nil, 1, wire.AppendContainerID, id), 2, node.String())
	identifier = wire.AppendInt(identifier, 5, time.Now().Add(10*time.Minute).UnixMilli())
	identifier = wire.AppendInt(identifier, 15, 0)
	return records.Container{ID: id, Node: node, Token: records.Token{
		Kind: records.ContainerTokenKind, Identifier: identifier, Password: records.NewSecret("password"),
	}}
}

func containerOf(identifier []byte) records.ContainerID {
	var err error
	r := wire.NewReader(identifier, &err)
	r.Next()
	return r.Message().ContainerID()
}

func (s *stub) grant(host string) records.Container {
	if _, ok := s.tokens.Get(nodeID(host)); !ok {
		s.tokens.Set(nodeID(host), nmToken(host))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last++
	return newContainer(nodeID(host), s.last)
}

// change alters the stub's state, or reads it.
func (s *stub) change(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f()
}

func (s *stub) ran(c records.Container) (times int) {
	s.change(func() { times = s.runs[c.ID] })
	return times
}

func (s *stub) seen(method string) (requests []request) {
	s.change(func() {
		for _, q := range s.requests {
			if q.method == method {
				requests = append(requests, q)
			}
		}
	})
	return requests
}

type countedConn struct {
	net.Conn
	release func()
}

func (c countedConn) Close() error {
	c.release()
	return c.Conn.Close()
}

func (s *stub) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, _, _ := net.SplitHostPort(address)
	var down, hole bool
	s.change(func() {
		s.open++
		down, hole, s.mostOpen = s.down[host], s.hole[host], max(s.mostOpen, s.open)
	})
	release := sync.OnceFunc(func() { s.change(func() { s.open-- }) })
	if hole {
		<-ctx.Done()
	}
	if down || hole {
		release()
		return nil, errors.New("no route to " + host)
	}
	conn, err := s.network.Dial(ctx, network, "nodes:1")
	return countedConn{conn, release}, err
}

func (s *stub) password(identifier []byte) (password []byte, err error) {
	s.change(func() {
		if s.badKeys[string(identifier)] {
			err = errors.New("the key is gone")
		}
	})
	return []byte("password"), err
}

func yarnException(format string, args ...any) *records.RemoteError {
	return &records.RemoteError{Class: "org.apache.hadoop.yarn.exceptions.YarnException", Message: fmt.Sprintf(format, args...)}
}

func (s *stub) handle(ctx context.Context, in *rpc.Incoming) ([]byte, error) {
	entries, err := wire.DecodeNodeRequests(in.Method, in.Body)
	q := request{in.Method, string(in.Token), entries}
	s.change(func() { s.requests = append(s.requests, q) })
	if err == nil && s.before != nil {
		err = s.before(ctx, q)
	}
	var reply wire.NodeReply
	if err == nil {
		s.change(func() { reply, err = s.apply(q) })
	}
	if err == nil && s.after != nil {
		err = s.after(ctx, q)
	}
	return wire.AppendNodeReply(nil, in.Method, reply), err
}

func (s *stub) apply(q request) (reply wire.NodeReply, err error) {
	for _, e := range q.entries {
		if !e.Token.IsZero() {
			e.ID = containerOf(e.Token.Identifier)
		}
		o := wire.NodeOutcome{ID: e.ID, Status: &records.ContainerStatus{ID: e.ID, State: records.ContainerRunning, SubState: s.subState}}
		switch start := q.method == wire.NodeStart; {
		case start && e.Token.Password.Reveal() != "password":
			return reply, &records.RemoteError{Class: "org.apache.hadoop.security.token.SecretManager$InvalidToken"}
		case q.method == wire.NodeUpdate && e.Token.Password.Reveal() != "password":
			return reply, &records.RemoteError{Class: "java.lang.NullPointerException"}
		case start && s.known[e.ID]:
			o.Err = yarnException("Unauthorized request to start container.\n Attempt to relaunch the same container with id %s.", e.ID)
		case start:
			s.known[e.ID] = true
			s.runs[e.ID]++
		case !s.known[e.ID]:
			o.Err = yarnException("Container %s is not handled by this NodeManager", e.ID)
		}
		reply.Outcomes = append(reply.Outcomes, o)
	}
	return reply, nil
}

// failOnce is a hook that gives err for the first request for method.
func failOnce(method string, err error) func(context.Context, request) error {
	var once sync.Once
	return func(_ context.Context, q request) (result error) {
		if q.method == method {
			once.Do(func() { result = err })
		}
		return result
	}
}

// slowly is a hook that takes d over each request.
func slowly(d time.Duration) func(context.Context, request) error {
	return func(ctx context.Context, _ request) error {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
		return nil
	}
}

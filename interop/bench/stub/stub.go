//go:build hadoop

// Package stub is the server that both clients are measured against: an RM and
// NodeManagers on loopback that demand tokens, answer at once, and count what
// they are sent.
package stub

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/sasl"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/interop/bench/workload"
	"github.com/spindle-yarn/spindle/records"
)

const user = "alice"

// Plan says how the servers behave in one round.
type Plan struct {
	// Grant is the number of containers to grant, a batch to a reply. None is
	// granted until that many are outstanding, so that no client gets by with
	// smaller books than another.
	Grant int
	// Early allows grants before [Cluster.Open].
	Early bool
	// Tokens gives each container a token and a web address, as a real RM does.
	Tokens bool
	// OnNodes puts the containers on the NodeManagers instead of imaginary hosts.
	OnNodes bool
	// Restart has the RM forget the AM at [Cluster.Open].
	Restart bool
	// Beats, if set, is the number of heartbeats that are answered between
	// [Cluster.Open] and [Cluster.Shut]. The last raises the application's priority.
	Beats int
	// Finishing is called when the AM asks to finish.
	Finishing func()
}

// Tally is what the servers have seen in a round.
type Tally struct {
	Registered, Finished int
	// Peak is the most containers that were outstanding since the last registration.
	Peak int
	// PeakOnHosts is the sum of the hosts' counts at that peak.
	PeakOnHosts int
	// Outstanding is the number asked for and neither granted nor withdrawn.
	Outstanding       int
	Granted, Released int
	// Listed and Unlisted count the changes to the blacklist that changed it.
	Listed, Unlisted int
	// Beats counts the heartbeats of [Plan.Beats].
	Beats int
	// Started counts the containers started, each once, on its own node, with a context of the right size.
	Started int
}

// Cluster is an RM and its NodeManagers.
type Cluster struct {
	// Scheduler is the RM's address for AMs.
	Scheduler string
	// Master is the container that the AM is told it runs in.
	Master records.ContainerID

	protection sasl.Protection
	servers    []*rpc.Server
	nodes      []records.NodeID
	hosts      []string

	mu    sync.Mutex
	round *round
}

// Start starts an RM and that many NodeManagers.
func Start(nodes int, protection sasl.Protection) (*Cluster, error) {
	application := records.ApplicationID{ClusterTimestamp: 1_700_000_000_000, Number: 1}
	c := &Cluster{
		Master:     records.ContainerID{Attempt: records.AttemptID{Application: application, Number: 1}, Number: 1},
		protection: protection, hosts: workload.HostNames(),
	}
	rm, err := c.serve("127.0.0.1", rpc.ProtocolScheduler, map[string]rpc.Handler{
		wire.MethodRegister: c.register, wire.MethodAllocate: c.allocate, wire.MethodFinishMaster: c.finish,
	})
	c.Scheduler = rm.String()
	for i := 0; i < nodes && err == nil; i++ {
		var node records.NodeID
		node, err = c.serve(fmt.Sprint("127.0.0.", i+2), rpc.ProtocolNode, map[string]rpc.Handler{
			wire.NodeStart: func(_ context.Context, call *rpc.Incoming) ([]byte, error) { return c.start(i, call.Body) },
		})
		c.nodes = append(c.nodes, node)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) serve(host, protocol string, methods map[string]rpc.Handler) (records.NodeID, error) {
	l, err := net.Listen("tcp4", host+":0")
	if err != nil {
		return records.NodeID{}, err
	}
	c.servers = append(c.servers, rpc.Serve(l, rpc.ServerConfig{
		Protocol: protocol, Methods: methods, Protection: []sasl.Protection{c.protection},
		Password: func(identifier []byte) ([]byte, error) { return password(identifier), nil },
	}))
	return records.ParseNodeID(l.Addr().String())
}

// Close stops the servers.
func (c *Cluster) Close() {
	for _, s := range c.servers {
		_ = s.Close() // nothing is lost with a listener
	}
}

// Expect begins a round.
func (c *Cluster) Expect(plan Plan) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.round = newRound(plan)
}

// Open marks the start of the measured part of a round.
func (c *Cluster) Open() {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.round.open)
	if c.round.Restart {
		c.round.registered = false
	}
}

// Shut marks its end.
func (c *Cluster) Shut() { close(c.current().shut) }

// Tally returns the counts of the round so far.
func (c *Cluster) Tally() Tally {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.round.tally
}

func (c *Cluster) current() *round {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.round
}

// Token is the AM's token for the RM.
func (c *Cluster) Token() records.Token {
	return sign(records.AMRMTokenKind, "", wire.AppendInt(wire.AppendMessage(nil, 1, wire.AppendAttemptID, c.Master.Attempt), 2, 1))
}

func (c *Cluster) nodeToken(node records.NodeID) wire.NMToken {
	id := wire.AppendMessage(nil, 1, wire.AppendAttemptID, c.Master.Attempt)
	id = wire.AppendInt(wire.AppendBytes(wire.AppendMessage(id, 2, wire.AppendNodeID, node), 3, user), 4, 1)
	return wire.NMToken{Node: node, Token: sign(records.NMTokenKind, node.String(), id)}
}

// containerToken has the fields of a ContainerTokenIdentifierProto that a real RM sets.
func containerToken(c records.Container) records.Token {
	const key, task = -1_234_567_890, 2
	now, node := time.Now(), c.Node.String()
	id := wire.AppendMessage(make([]byte, 0, 160), 1, wire.AppendContainerID, c.ID)
	id = wire.AppendMessage(wire.AppendBytes(wire.AppendBytes(id, 2, node), 3, user), 4, wire.AppendResource, c.Resource)
	id = wire.AppendInt(wire.AppendInt(id, 5, now.Add(10*time.Minute).UnixMilli()), 6, key)
	id = wire.AppendMessage(wire.AppendInt(id, 7, c.ID.Attempt.Application.ClusterTimestamp), 8, wire.AppendPriority, c.Priority)
	id = wire.AppendInt(wire.AppendInt(id, 9, now.UnixMilli()), 12, task)
	return sign(records.ContainerTokenKind, node, wire.AppendInt(id, 15, c.AllocationRequestID))
}

func sign(kind, service string, identifier []byte) records.Token {
	return records.Token{Kind: kind, Service: service, Identifier: identifier, Password: records.NewSecret(password(identifier))}
}

func password(identifier []byte) []byte {
	sum := sha256.Sum256(identifier)
	return sum[:20]
}

package yarntest

import (
	"time"

	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest/internal/server"
	"github.com/spindle-yarn/spindle/yarntest/internal/tokens"
)

// Method is the name of a call in Hadoop's protocols. Those without a constant
// can be spelled out: Method("updateContainer").
type Method string

// The calls that tests most often break.
const (
	Register Method = "registerApplicationMaster"
	Allocate Method = "allocate"
	Finish   Method = "finishApplicationMaster"

	StartContainers   Method = "startContainers"
	StopContainers    Method = "stopContainers"
	ContainerStatuses Method = "getContainerStatuses"

	SubmitApplication Method = "submitApplication"
	ApplicationReport Method = "getApplicationReport"
	KillApplication   Method = "forceKillApplication"
)

// Fault picks calls and says what goes wrong with them.
type Fault struct {
	// Method is that of the calls. Empty means any.
	Method Method
	// Node limits it to calls to that node.
	Node records.NodeID
	// When limits it to the calls for which it returns true. It runs before the
	// call is served, maybe for several at once. It may inspect the cluster and
	// inject faults, except those that stop a daemon or close connections.
	When func(Call) bool
	// Skip is how many such calls pass first.
	Skip int
	// Times is how many are then hit. Zero means one; a negative number, all.
	Times int

	// Delay holds the request back, and DelayReply the reply.
	Delay, DelayReply time.Duration
	// DropRequest closes the connection before the call is served, and DropReply after.
	DropRequest, DropReply bool
	// Err is the answer in place of serving the call. One that is no
	// [*records.RemoteError] is sent as an IOException.
	Err error
}

// Call is a request as [Fault.When] sees it.
type Call struct {
	Method Method
	// Node is the one that is called, or zero for the RM.
	Node records.NodeID
	// Attempt is the caller, if that is an AM.
	Attempt records.AttemptID
	// ResponseID, Asks and Releases are a heartbeat's. The asks are as they were sent, not rounded.
	ResponseID int32
	Asks       []Ask
	Releases   []records.ContainerID
	// Containers are those that a call to a node is about.
	Containers []records.ContainerID
	// Body is the encoded request, which may hold tokens.
	Body records.Secret
}

// Injection is a [Fault] that has been armed.
type Injection struct {
	cluster *Cluster
	fault   *server.Fault
}

// Inject arms a fault. Of several that match a call, the oldest takes it.
func (c *Cluster) Inject(f Fault) *Injection {
	armed := &server.Fault{
		Method: string(f.Method), Node: f.Node, Skip: f.Skip, Times: f.Times,
		DropRequest: f.DropRequest, DropReply: f.DropReply, Delay: f.Delay, DelayReply: f.DelayReply, Err: f.Err,
	}
	if f.When != nil {
		armed.When = func(in *rpc.Incoming, node records.NodeID) bool { return f.When(describe(in, node)) }
	}
	c.server.Add(armed)
	return &Injection{c, armed}
}

// Hits is how many calls the fault has hit.
func (i *Injection) Hits() int { return int(i.fault.Hits.Load()) }

// Remove disarms the fault. Calls that it is delaying stay delayed.
func (i *Injection) Remove() { i.cluster.server.Remove(i.fault) }

// Calls is how many requests for a method have reached the cluster.
func (c *Cluster) Calls(method Method) int { return c.server.Calls(string(method)) }

// describe decodes what it can. The server refuses what is malformed.
func describe(in *rpc.Incoming, node records.NodeID) Call {
	call := Call{Method: Method(in.Method), Node: node, Body: records.NewSecret(in.Body)}
	if node != (records.NodeID{}) {
		who, _ := tokens.ParseNM(in.Token)
		call.Attempt = who.Attempt
		requests, _ := wire.DecodeNodeRequests(in.Method, in.Body)
		for _, q := range requests {
			if !q.Token.IsZero() {
				id, _ := tokens.ParseContainer(q.Token.Identifier)
				q.ID = id.ID
			}
			call.Containers = append(call.Containers, q.ID)
		}
	}
	if call.Method == Register || call.Method == Allocate || call.Method == Finish {
		who, _ := tokens.ParseAMRM(in.Token)
		call.Attempt = who.Attempt
	}
	if call.Method == Allocate {
		req, _ := wire.Decode(in.Body, wire.Reader.AllocateRequest)
		call.ResponseID, call.Asks, call.Releases = req.ResponseID, asksOf(req), req.Release
	}
	return call
}

func asksOf(req wire.AllocateRequest) (asks []Ask) {
	for _, r := range req.Rows {
		ask := Ask{
			Priority: r.Priority, AllocationRequestID: r.ID, Location: r.Name, Count: int(r.Count),
			Resource: r.Resource, Strict: r.Strict, ExecutionType: r.ExecutionType,
		}
		if r.Label != nil {
			ask.NodeLabel = *r.Label
		}
		asks = append(asks, ask)
	}
	for _, r := range req.Scheduling {
		asks = append(asks, Ask{
			Priority: r.Priority, AllocationRequestID: r.ID, Location: wire.AnyLocation, Count: int(r.Count),
			Resource: r.Resource, ExecutionType: r.ExecutionType, Tags: r.Tags, Constraint: r.Constraint,
		})
	}
	return asks
}

//go:build hadoop

package stub

import (
	"context"

	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/interop/bench/workload"
	"github.com/spindle-yarn/spindle/records"
)

// round is the RM's and the nodes' memory of one run of a workload.
type round struct {
	Plan
	open, shut chan struct{}
	tally      Tally

	registered bool
	asks       map[key]*ask
	queue      []*ask // in the order of arrival; those before the first with a count are dropped
	onHosts    int
	blacklist  map[string]bool
	containers []state // by number
	nextHost   int
}

type key struct {
	priority int32
	id       int64
}

// ask is the rows of one key.
type ask struct {
	key
	size   records.Resource
	tags   []string
	count  int
	hosts  map[string]int
	queued bool
}

type state uint8

const (
	granted state = iota
	started
	released
)

// firstNumber is that of the first container after the AM's.
const firstNumber = 2

func newRound(plan Plan) *round {
	return &round{Plan: plan, open: make(chan struct{}), shut: make(chan struct{})}
}

func (c *Cluster) register(context.Context, *rpc.Incoming) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	r := c.round
	r.registered, r.asks, r.queue, r.onHosts, r.blacklist = true, map[key]*ask{}, nil, 0, map[string]bool{}
	r.tally.Registered++
	r.tally.Outstanding, r.tally.Peak = 0, 0
	return wire.AppendRegisterReply(nil, wire.RegisterReply{
		Queue: "default", MaxResource: records.Resource{MemoryMB: 1 << 30, VCores: 64}, SchedulesVCores: true,
	}), nil
}

func (c *Cluster) finish(context.Context, *rpc.Incoming) ([]byte, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.round.Finishing != nil {
		c.round.Finishing()
	}
	c.round.tally.Finished++
	return wire.AppendFinishReply(nil, wire.FinishReply{Unregistered: true}), nil
}

func (c *Cluster) allocate(ctx context.Context, call *rpc.Incoming) ([]byte, error) {
	req, err := wire.Decode(call.Body, wire.Reader.AllocateRequest)
	if err != nil {
		return nil, err
	}
	r := c.current()
	if r.Beats > 0 {
		gate := r.open
		if c.Tally().Beats == r.Beats {
			gate = r.shut
		}
		select {
		case <-gate:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if !r.registered {
		return nil, &records.RemoteError{Class: "org.apache.hadoop.yarn.exceptions.ApplicationMasterNotRegisteredException", Message: "register again"}
	}
	reply := wire.AllocateReply{
		ResponseID: req.ResponseID + 1, Nodes: workload.Hosts, Headroom: records.Resource{MemoryMB: 1 << 30, VCores: 1 << 20},
	}
	if r.tally.Beats = min(r.tally.Beats+1, r.Beats); r.Beats > 0 && r.tally.Beats == r.Beats {
		reply.Priority = 1
	}
	r.noteAsks(&req)
	r.noteBlacklist(&req)
	for _, id := range req.Release {
		if r.advance(id, released) {
			r.tally.Released++
			reply.Completed = append(reply.Completed, records.ContainerStatus{
				ID: id, State: records.ContainerComplete, ExitStatus: records.StatusAborted, Diagnostics: "released by the application",
			})
		}
	}
	if r.granting() {
		c.grant(r, &reply)
	}
	return wire.AppendAllocateReply(nil, reply), nil
}

// noteAsks takes rows as the CapacityScheduler does: the last count for a key and place stands.
func (r *round) noteAsks(req *wire.AllocateRequest) {
	for _, row := range req.Rows {
		switch a := r.ask(key{row.Priority, row.ID}); {
		case row.Name == wire.AnyLocation:
			r.setCount(a, int(row.Count), row.Resource)
		case row.Name[0] != '/':
			if a.hosts == nil {
				a.hosts = map[string]int{}
			}
			r.onHosts += int(row.Count) - a.hosts[row.Name]
			a.hosts[row.Name] = int(row.Count)
		}
	}
	for _, s := range req.Scheduling {
		a := r.ask(key{s.Priority, s.ID})
		a.tags = s.Tags
		r.setCount(a, int(s.Count), s.Resource)
	}
	if r.tally.Outstanding >= r.tally.Peak {
		r.tally.Peak, r.tally.PeakOnHosts = r.tally.Outstanding, r.onHosts
	}
}

func (r *round) ask(k key) *ask {
	if r.asks[k] == nil {
		r.asks[k] = &ask{key: k}
	}
	return r.asks[k]
}

func (r *round) setCount(a *ask, count int, size records.Resource) {
	r.tally.Outstanding += count - a.count
	if a.count, a.size = count, size; count > 0 && !a.queued {
		r.queue, a.queued = append(r.queue, a), true
	}
}

func (r *round) noteBlacklist(req *wire.AllocateRequest) {
	for _, name := range req.Blacklist {
		if !r.blacklist[name] {
			r.blacklist[name] = true
			r.tally.Listed++
		}
	}
	for _, name := range req.Unblacklist {
		if r.blacklist[name] {
			delete(r.blacklist, name)
			r.tally.Unlisted++
		}
	}
}

// advance moves a granted container on to a later state, and reports whether it could.
func (r *round) advance(id records.ContainerID, to state) bool {
	i := id.Number - firstNumber
	if i < 0 || i >= int64(len(r.containers)) || r.containers[i] >= to {
		return false
	}
	r.containers[i] = to
	return true
}

func (r *round) granting() bool {
	select {
	case <-r.open:
	default:
		if !r.Early {
			return false
		}
	}
	return r.tally.Peak >= r.Grant
}

func (c *Cluster) grant(r *round, reply *wire.AllocateReply) {
	for len(r.queue) > 0 && len(reply.Allocated) < workload.Batch && r.tally.Granted < r.Grant {
		a := r.queue[0]
		if a.count == 0 {
			r.queue, a.queued = r.queue[1:], false
			continue
		}
		container := records.Container{
			ID:       records.ContainerID{Attempt: c.Master.Attempt, Number: int64(firstNumber + r.tally.Granted)},
			Resource: a.size, Priority: a.priority, AllocationRequestID: a.id, Tags: a.tags,
		}
		if !r.OnNodes {
			container.Node = records.NodeID{Host: c.pickHost(r, a), Port: 8041}
		} else if container.Node = c.nodes[r.tally.Granted%len(c.nodes)]; r.tally.Granted < len(c.nodes) {
			reply.NMTokens = append(reply.NMTokens, c.nodeToken(container.Node))
		}
		if r.Tokens {
			container.NodeHTTPAddress, container.Token = container.Node.Host+":8042", containerToken(container)
		}
		reply.Allocated, r.containers = append(reply.Allocated, container), append(r.containers, granted)
		a.count--
		r.tally.Outstanding--
		r.tally.Granted++
	}
}

// pickHost goes round the cluster, as nodes' heartbeats do, to the next host that a wants.
func (c *Cluster) pickHost(r *round, a *ask) (host string) {
	for range c.hosts {
		host = c.hosts[workload.Scatter(r.nextHost, len(c.hosts))]
		if r.nextHost++; r.onHosts == 0 {
			break
		}
		if a.hosts[host] > 0 {
			a.hosts[host]--
			r.onHosts--
			break
		}
	}
	return host
}

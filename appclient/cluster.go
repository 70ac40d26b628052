package appclient

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// ErrQueueNotFound means that the scheduler has no queue of that name.
var ErrQueueNotFound = errors.New("no such queue")

// Applications lists the applications that pass the filter, in no particular
// order. The ResourceManager remembers only the latest of those that have ended.
func (c *Client) Applications(ctx context.Context, filter records.ApplicationFilter) iter.Seq2[records.ApplicationReport, error] {
	filter.Tags = c.tags(filter.Tags)
	limit := filter.Limit
	// Hadoop 2 ignores the name, so its limit would count other applications.
	if filter.Name != "" || limit < 0 {
		filter.Limit = 0
	}
	reports := list(ctx, c, "getApplications", wire.AppendApplicationFilter(nil, filter), wire.Reader.ApplicationReport)
	return func(yield func(records.ApplicationReport, error) bool) {
		left := limit
		for r, err := range reports {
			if err == nil && filter.Name != "" && r.Name != filter.Name {
				continue
			}
			if left--; !yield(r.ApplicationReport, err) || left == 0 {
				return
			}
		}
	}
}

// tags lowers their case as Hadoop's clients do, which the ResourceManager
// does not: otherwise "yarn application -list -appTags" would never find them.
func (c *Client) tags(given []string) []string {
	if !c.cfg.Conf.Bool("yarn.resourcemanager.application-tag-based-placement.force-lowercase") {
		return given
	}
	var lower []string
	for _, tag := range given {
		lower = append(lower, strings.ToLower(tag))
	}
	return lower
}

// Nodes lists the nodes that are in one of the states, or all if none is given.
func (c *Client) Nodes(ctx context.Context, states ...records.NodeState) iter.Seq2[records.NodeReport, error] {
	return list(ctx, c, "getClusterNodes", wire.AppendNodeFilter(nil, states), wire.Reader.NodeReport)
}

// NodeCounts counts the cluster's nodes without listing them.
func (c *Client) NodeCounts(ctx context.Context) (records.NodeCounts, error) {
	counts, err := fetch(ctx, c, "getClusterMetrics", nil, wire.Reader.NodeCounts)
	return counts, failed(err, "count nodes", "")
}

// MaxResource returns the size of the largest container that the cluster grants.
// A queue can have a smaller limit. The call uses up an application ID.
func (c *Client) MaxResource(ctx context.Context) (records.Resource, error) {
	fresh, err := c.newApplication(ctx)
	return fresh.Max, failed(err, "find the largest container", "")
}

// Queue reports on a queue, by name or by path, and on all those below it.
func (c *Client) Queue(ctx context.Context, name string) (records.QueueReport, error) {
	queue, err := withPaths(name, func(name string) (records.QueueReport, error) { return c.fetchQueue(ctx, name) })
	return queue, failed(err, "queue", name)
}

const rootQueue = "root"

func isQueuePath(name string) bool {
	return name == rootQueue || strings.HasPrefix(name, rootQueue+".")
}

// withPaths fetches a queue and works out the paths in it, since before Hadoop 3.4
// the CapacityScheduler gives only names.
func withPaths(name string, fetch func(name string) (records.QueueReport, error)) (records.QueueReport, error) {
	queue, err := fetch(name)
	switch {
	case err != nil || isQueuePath(queue.Path):
	case strings.HasPrefix(name, rootQueue+"."):
		queue.Path = name
	case name != rootQueue: // the FifoScheduler answers every name with its one queue
		var root records.QueueReport
		root, err = withPaths(rootQueue, fetch)
		walkQueues(root, func(other records.QueueReport, _ error) bool {
			if other.Name == queue.Name {
				queue.Path = other.Path
			}
			return other.Name != queue.Name
		})
	}
	addChildPaths(&queue)
	return queue, err
}

func addChildPaths(queue *records.QueueReport) {
	for i := range queue.Children {
		child := &queue.Children[i]
		if !isQueuePath(child.Path) {
			child.Path = queue.Path + "." + child.Name
		}
		addChildPaths(child)
	}
}

func (c *Client) fetchQueue(ctx context.Context, name string) (queue records.QueueReport, err error) {
	reply, err := c.call(ctx, "getQueueInfo", wire.AppendQueueRequest(nil, wire.QueueRequest{Name: name, Children: true, Recursive: true}))
	switch {
	case err != nil:
	case len(reply) == 0: // ClientRMService swallows the scheduler's exception
		err = ErrQueueNotFound
	default:
		queue, err = wire.Unwrap(reply, wire.Reader.QueueReport)
	}
	return queue, err
}

// Queues lists every queue, each before its children.
func (c *Client) Queues(ctx context.Context) iter.Seq2[records.QueueReport, error] {
	return func(yield func(records.QueueReport, error) bool) {
		root, err := c.Queue(ctx, rootQueue)
		if err != nil {
			yield(root, err)
			return
		}
		walkQueues(root, yield)
	}
}

func walkQueues(queue records.QueueReport, yield func(records.QueueReport, error) bool) bool {
	if !yield(queue, nil) {
		return false
	}
	for _, child := range queue.Children {
		if !walkQueues(child, yield) {
			return false
		}
	}
	return true
}

// Attempt reports on one attempt of an application.
func (c *Client) Attempt(ctx context.Context, id records.AttemptID) (records.AttemptReport, error) {
	report, err := fetch(ctx, c, "getApplicationAttemptReport", wire.Wrap(wire.AppendAttemptID, id), wire.Reader.AttemptReport)
	return report, failed(err, "report on", id)
}

// FailAttempt ends an attempt as if its AM had crashed. Another follows if the
// application has any left.
func (c *Client) FailAttempt(ctx context.Context, id records.AttemptID) error {
	_, err := c.call(ctx, "failApplicationAttempt", wire.Wrap(wire.AppendAttemptID, id))
	return failed(err, "fail", id)
}

// Container reports on a live container. For one that has completed, the error
// matches [records.ErrContainerNotFound].
func (c *Client) Container(ctx context.Context, id records.ContainerID) (records.ContainerReport, error) {
	report, err := fetch(ctx, c, "getContainerReport", wire.Wrap(wire.AppendContainerID, id), wire.Reader.ContainerReport)
	return report, failed(err, "report on", id)
}

// Signal has the ResourceManager pass a signal to a container with its node's
// next heartbeat. If the reply is lost, the signal can arrive twice.
func (c *Client) Signal(ctx context.Context, id records.ContainerID, signal records.Signal) error {
	if signal < records.SignalQuit || signal > records.SignalKill {
		return failed(fmt.Errorf("YARN has no signal %d", signal), "signal", id)
	}
	_, err := c.call(ctx, wire.NodeSignal, wire.AppendNodeRequest(nil, wire.NodeSignal, &wire.NodeRequest{ID: id, Signal: signal}))
	return failed(err, "signal", id)
}

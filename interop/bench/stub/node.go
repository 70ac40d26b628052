//go:build hadoop

package stub

import (
	"fmt"

	"github.com/spindle-yarn/spindle/internal/wire"
)

// The bounds of a launch context of "900 bytes", which the two clients spell a little differently.
const minContext, maxContext = 860, 940

// start is startContainers on the ith node. It reads no more than it needs, to leave the cores to the client.
func (c *Cluster) start(node int, body []byte) ([]byte, error) {
	var err error
	var reply wire.NodeReply
	for entries := wire.NewReader(body, &err); entries.Next(); {
		for r := entries.Message(); r.Next(); {
			if r.Field() == 2 {
				reply.Outcomes = append(reply.Outcomes, wire.NodeOutcome{ID: first(first(r.Message())).ContainerID()})
			} else if size := len(r.Bytes()); size < minContext || size > maxContext {
				return nil, fmt.Errorf("a launch context has %d bytes, not %d to %d", size, minContext, maxContext)
			}
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, outcome := range reply.Outcomes {
		if !c.round.advance(outcome.ID, started) || int(outcome.ID.Number-firstNumber)%len(c.nodes) != node {
			return nil, fmt.Errorf("%v is not waiting to start on %v", outcome.ID, c.nodes[node])
		}
		c.round.tally.Started++
	}
	return wire.AppendNodeReply(nil, wire.NodeStart, reply), err
}

// first returns a message's first field: the identifier of a token, or the container of that.
func first(r wire.Reader) wire.Reader {
	r.Next()
	return r.Message()
}

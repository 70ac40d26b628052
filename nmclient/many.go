package nmclient

import (
	"context"
	"errors"

	"github.com/hashicorp/go-multierror"

	"github.com/spindle-yarn/spindle/records"
)

// StopAll stops containers, such as all that amrm's Client.Containers lists, and
// waits for every node's answer. One that its node does not have counts as
// stopped. The error is a [*multierror.Error] with an [*Error] for each failure.
func (c *Client) StopAll(ctx context.Context, containers []records.Container) error {
	var failures *multierror.Error
	c.waitAll(ctx, plainCalls(OpStop, containers), func(res *Result) {
		if res.Err != nil && !errors.Is(res.Err, ErrUnknownContainer) {
			failures = multierror.Append(failures, res.Err)
		}
	})
	return failures.ErrorOrNil()
}

func plainCalls(op Op, containers []records.Container) []*call {
	calls := make([]*call, len(containers))
	for i, container := range containers {
		calls[i] = plainCall(op, container)
	}
	return calls
}

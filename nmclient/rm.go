package nmclient

import (
	"context"
	"errors"

	"github.com/hashicorp/go-multierror"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/records"
)

// ConfigFor returns a Config that shares rm's settings, credentials, NM tokens,
// dialer and logger, and has the ACLs that the application was submitted with.
func ConfigFor(rm *amrm.Client) Config {
	cfg := rm.Config()
	return Config{
		Conf: cfg.Conf, Credentials: cfg.Credentials, ACLs: rm.Registration().ACLs, NMTokens: rm.NMTokens(),
		Dial: cfg.Dial, Logger: cfg.Logger,
	}
}

// ReleaseLost asks the nodes about held, the containers of an [amrm.Resynced]
// or [amrm.Recovered] event, and releases those that the RM would never report:
// the ones that their node does not have, and the ones whose node refuses this
// AM or stays silent for [Config.RetryFor]. It returns them, and rm yields an
// [amrm.Completed] for each, of the class for lost containers. One that has
// ended on its node is completed with the node's status.
//
// Starts that were called earlier are waited for, but a container that has not
// been started is lost: no node takes a grant from before an RM's restart.
// Each is released as soon as its node answers. A dead node makes the call
// long, so an event loop runs it in a goroutine.
//
// The error lists the containers about which nothing was learnt, as when ctx ends.
func (c *Client) ReleaseLost(ctx context.Context, rm *amrm.Client, held []records.Container) (lost []records.Container, err error) {
	var failures *multierror.Error
	c.waitAll(ctx, plainCalls(OpStatus, held), func(res *Result) {
		_, stillHeld := rm.Container(res.Container.ID)
		switch {
		case !stillHeld:
		case res.Err == nil:
			if res.Status.State == records.ContainerComplete {
				rm.ReleaseAs(res.Status)
			}
		case errors.Is(res.Err, ErrUnknownContainer) || errors.Is(res.Err, records.ErrUnreachable) || errors.Is(res.Err, errLockedOut):
			lost = append(lost, res.Container)
			rm.ReleaseAs(records.ContainerStatus{
				ID: res.Container.ID, State: records.ContainerComplete, ExitStatus: records.StatusAborted,
				ExecutionType: res.Container.ExecutionType, Diagnostics: "The container was lost: " + res.Err.Error(),
			})
		default:
			failures = multierror.Append(failures, res.Err)
		}
	})
	return lost, failures.ErrorOrNil()
}

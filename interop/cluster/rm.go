//go:build hadoop

package cluster

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
)

// RM returns the active ResourceManager, or the one that last was.
func (c *Cluster) RM() *Daemon { return c.RMs[c.rms.active.Load()] }

// Failover kills the active RM and makes the other active, after starting it if
// it is down.
func (c *Cluster) Failover(t testing.TB) {
	t.Helper()
	check(t, c.rms.switchOver(t.Context(), true))
}

// Handover is a Failover that leaves the former RM running as the standby.
func (c *Cluster) Handover(t testing.TB) {
	t.Helper()
	check(t, c.rms.switchOver(t.Context(), false))
}

// Admin runs "yarn rmadmin" with args.
func (c *Cluster) Admin(t testing.TB, args ...string) {
	t.Helper()
	check(t, c.admin(t.Context(), rmAdmin, args...))
}

// WaitForNodes waits until the RM counts every running NM as a node, as it does
// shortly after a restart or failover.
func (c *Cluster) WaitForNodes(t testing.TB) {
	t.Helper()
	check(t, c.waitForNodes(t.Context()))
}

const rmAdmin = "org.apache.hadoop.yarn.client.cli.RMAdminCLI"

func (c *Cluster) waitForNodes(ctx context.Context) error {
	return poll(ctx, func() error {
		type node struct{ ID string }
		var reply struct{ Nodes struct{ Node []node } }
		if err := c.rest(ctx, http.MethodGet, c.RM().WebURL+"/ws/v1/cluster/nodes?states=RUNNING", nil, &reply); err != nil {
			return err
		}
		for _, nm := range c.NMs {
			if nm.Running() && !slices.Contains(reply.Nodes.Node, node{nm.Addr}) {
				return fmt.Errorf("cluster: is %s a running node? %w", nm.Name, errNotYet)
			}
		}
		return nil
	})
}

func (c *Cluster) labelNodes(ctx context.Context) error {
	labels := c.labels()
	if len(labels) == 0 {
		return nil
	}
	if err := c.admin(ctx, rmAdmin, "-addToClusterNodeLabels", strings.Join(labels, ",")); err != nil {
		return err
	}
	var pairs []string
	for i, node := range c.config.Nodes {
		pairs = append(pairs, c.NMs[i].Addr+"="+node.Label)
	}
	return c.admin(ctx, rmAdmin, "-replaceLabelsOnNode", strings.Join(pairs, " "))
}

// killApplications kills what a test left running.
func (c *Cluster) killApplications(ctx context.Context) error {
	api := c.RM().WebURL + "/ws/v1/cluster"
	return poll(ctx, func() error {
		var live struct {
			Apps struct{ App []struct{ ID string } }
		}
		if err := c.rest(ctx, http.MethodGet, api+"/apps?states=NEW,NEW_SAVING,SUBMITTED,ACCEPTED,RUNNING", nil, &live); err != nil {
			return err
		}
		for _, app := range live.Apps.App {
			if err := c.rest(ctx, http.MethodPut, api+"/apps/"+app.ID+"/state", map[string]string{"state": "KILLED"}, nil); err != nil {
				return err
			}
		}
		if n := len(live.Apps.App); n > 0 {
			return fmt.Errorf("cluster: have %d applications ended? %w", n, errNotYet)
		}
		return nil
	})
}

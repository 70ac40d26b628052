//go:build hadoop

package interop_test

import (
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/interop/cluster"
)

// A clusterProbe is a shell script that Hadoop's Java client runs as an AM.
type clusterProbe struct {
	app, user, container string
	pid                  int
}

const clusterProbeScript = "echo $$; exec sleep 600"

func startClusterProbe(t *testing.T, c *cluster.Cluster, cmd *exec.Cmd) clusterProbe {
	t.Helper()
	var p clusterProbe
	p.app, p.user, _ = strings.Cut(strings.TrimSpace(cluster.Output(t, cmd)), " ")
	var reply struct {
		App struct{ AMContainerLogs, State, Diagnostics string }
	}
	waitForCluster(t, func() bool {
		c.REST(t, http.MethodGet, "/ws/v1/cluster/apps/"+p.app, nil, &reply)
		require.Equal(t, "ACCEPTED", reply.App.State, reply.App.Diagnostics)
		if _, rest, ok := strings.Cut(reply.App.AMContainerLogs, "/containerlogs/"); ok {
			p.container, _, _ = strings.Cut(rest, "/")
			p.pid, _ = strconv.Atoi(strings.TrimSpace(c.ContainerLog(p.container, "stdout")))
		}
		return p.pid != 0
	})
	return p
}

// waitForCluster polls on the test's own goroutine, so that done may fail the test.
func waitForCluster(t *testing.T, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(50 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "timed out")
	}
}

func startLocalClusterProbe(t *testing.T, c *cluster.Cluster) clusterProbe {
	t.Helper()
	return startClusterProbe(t, c, c.Java(t, "ClusterProbe", "file://"+t.TempDir(), clusterProbeScript))
}

func (p clusterProbe) alive() bool { return syscall.Kill(p.pid, 0) == nil }

func (p clusterProbe) state(t *testing.T, c *cluster.Cluster) string {
	var reply struct{ State string }
	c.REST(t, http.MethodGet, "/ws/v1/cluster/apps/"+p.app+"/state", nil, &reply)
	return reply.State
}

func TestClusterDefault(t *testing.T) {
	var p clusterProbe
	var first *cluster.Cluster
	t.Run("recovers an application after SIGKILL", func(t *testing.T) {
		c := cluster.Shared(t)
		first = c
		for _, nm := range c.NMs {
			var node string
			c.REST(t, http.MethodGet, "/ws/v1/cluster/nodes/"+nm.Addr, nil, &node)
			require.Contains(t, node, nm.Rack)
			if cluster.AtLeast(3, 2) {
				require.Contains(t, node, "yarn.io")
				require.Contains(t, node, "zone")
			}
		}
		p = startLocalClusterProbe(t, c)
		c.RM().Restart(t)
		c.WaitForNodes(t)
		require.Equal(t, "ACCEPTED", p.state(t, c))
		require.True(t, p.alive())
	})
	t.Run("is reused, cleared", func(t *testing.T) {
		c := cluster.Shared(t)
		require.Same(t, first, c)
		require.Equal(t, "KILLED", p.state(t, c))
	})
}

func TestClusterFailover(t *testing.T) {
	c := cluster.Get(t, cluster.Config{HA: true})
	p := startLocalClusterProbe(t, c)
	for _, change := range []func(testing.TB){c.Handover, c.Failover} {
		former := c.RM()
		change(t)
		c.WaitForNodes(t)
		require.NotSame(t, former, c.RM())
		require.Equal(t, "ACCEPTED", p.state(t, c))
		require.True(t, p.alive())
	}
}

func TestClusterFairScheduler(t *testing.T) {
	c := cluster.Get(t, cluster.Config{Fair: true})
	var scheduler string
	c.REST(t, http.MethodGet, "/ws/v1/cluster/scheduler", nil, &scheduler)
	require.Contains(t, scheduler, "fairScheduler")
	require.True(t, startLocalClusterProbe(t, c).alive())
}

func TestClusterLabelsAndChangedSettings(t *testing.T) {
	c := cluster.Get(t, cluster.Config{MemoryOnly: true, Nodes: []cluster.Node{{}, {Label: "fast"}}})
	var node struct {
		Node struct {
			NodeLabels    []string
			AvailMemoryMB int
		}
	}
	c.REST(t, http.MethodGet, "/ws/v1/cluster/nodes/"+c.NMs[1].Addr, nil, &node)
	require.Equal(t, []string{"fast"}, node.Node.NodeLabels)

	p := startLocalClusterProbe(t, c)
	c.NMs[0].Kill()
	require.True(t, p.alive(), "a container outlives its NM")
	c.NMs[0].Crash()
	require.False(t, p.alive(), "but not its machine")

	c.NMs[1].Stop()
	c.NMs[1].Restart(t, cluster.Settings{"yarn.nodemanager.resource.memory-mb": "1024"})
	c.WaitForNodes(t)
	c.REST(t, http.MethodGet, "/ws/v1/cluster/nodes/"+c.NMs[1].Addr, nil, &node)
	require.Equal(t, 1024, node.Node.AvailMemoryMB)
}

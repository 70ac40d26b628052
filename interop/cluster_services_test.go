//go:build hadoop

package interop_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/interop/relay"
)

// probeClusterAs stages a job on HDFS as user and runs it.
func probeClusterAs(t *testing.T, c *cluster.Cluster, user string, env ...string) clusterProbe {
	t.Helper()
	cmd := c.Java(t, "ClusterProbe", c.DefaultFS+"/tmp", clusterProbeScript)
	cmd.Env = append(append(cmd.Env, c.EnvFor(t, user)...), env...)
	return startClusterProbe(t, c, cmd)
}

// checkClusterLogs reads the probe's output from its NM, kills it, and waits
// for the output to be aggregated.
func checkClusterLogs(t *testing.T, c *cluster.Cluster, p clusterProbe) {
	t.Helper()
	var app struct {
		App struct{ AMHostHTTPAddress string }
	}
	c.REST(t, http.MethodGet, "/ws/v1/cluster/apps/"+p.app, nil, &app)
	scheme, _, _ := strings.Cut(c.RM().WebURL, ":")
	var log string
	c.REST(t, http.MethodGet, scheme+"://"+app.App.AMHostHTTPAddress+"/ws/v1/node/containerlogs/"+p.container+"/stdout", nil, &log)
	require.Contains(t, log, c.ContainerLog(p.container, "stdout"))

	c.REST(t, http.MethodPut, "/ws/v1/cluster/apps/"+p.app+"/state", map[string]string{"state": "KILLED"}, nil)
	var status struct {
		App struct{ LogAggregationStatus string }
	}
	waitForCluster(t, func() bool {
		c.REST(t, http.MethodGet, "/ws/v1/cluster/apps/"+p.app, nil, &status)
		return status.App.LogAggregationStatus == "SUCCEEDED"
	})
	cmd := c.Java(t, "org.apache.hadoop.yarn.client.cli.LogsCLI", "-applicationId", p.app)
	cmd.Env = append(cmd.Env, c.EnvFor(t, p.user)...)
	require.Contains(t, cluster.Output(t, cmd), "\n"+c.ContainerLog(p.container, "stdout"))
}

func checkClusterTimeline(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	entity := map[string]any{"entity": "one", "entitytype": "PROBE", "starttime": 1}
	if cluster.AtLeast(3, 5) { // its server reads the names of the Java properties instead
		entity = map[string]any{"entityId": "one", "entityType": "PROBE", "startTime": 1}
	}
	c.REST(t, http.MethodPost, c.Timeline.WebURL+"/ws/v1/timeline/", map[string]any{"entities": []any{entity}}, nil)
	var stored string
	c.REST(t, http.MethodGet, c.Timeline.WebURL+"/ws/v1/timeline/PROBE/one", nil, &stored)
	require.Contains(t, stored, `"one"`)
}

// checkClusterProxy reads an AM's page through the RM's web proxy.
func checkClusterProxy(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	page := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "tracked") }))
	defer page.Close()
	cmd := c.Java(t, "ClusterProbe", c.DefaultFS+c.Dir, "exec "+c.Java(t, "ClusterProbeMaster", page.URL).String())
	cmd.Env = append(cmd.Env, c.EnvFor(t, "admin")...)
	app, _, _ := strings.Cut(cluster.Output(t, cmd), " ")
	waitForCluster(t, func() bool {
		state := clusterProbe{app: app}.state(t, c)
		require.NotEqual(t, "FAILED", state)
		return state == "RUNNING"
	})
	var text string
	c.REST(t, http.MethodGet, "/proxy/"+app+"/", nil, &text)
	require.Equal(t, "tracked", text)
}

// checkClusterProtection watches Hadoop's client ask about an application.
func checkClusterProtection(t *testing.T, c *cluster.Cluster, cfg cluster.Config, app string) {
	t.Helper()
	r := relay.New(t)
	var wrapped atomic.Bool
	r.Intercept(func(f *relay.Frame) relay.Action {
		wrapped.CompareAndSwap(false, f.Wrapped)
		return relay.Pass
	})
	key := "yarn.resourcemanager.address"
	if cfg.HA {
		key += "." + c.RM().Name
	}
	cmd := c.Java(t, "ClusterProbeQueue", key, r.Listen(c.RM().Addr), app)
	cmd.Env = append(cmd.Env, c.EnvFor(t, "alice")...)
	const marker = "batch" // the queue
	require.Contains(t, cluster.Output(t, cmd), marker)
	require.Equal(t, cfg.Protection != "authentication", wrapped.Load())
	require.Equal(t, cfg.Protection != "privacy", r.Saw(marker))
}

// checkClusterSockets fails if a daemon listens anywhere but on loopback.
func checkClusterSockets(t *testing.T, c *cluster.Cluster) {
	t.Helper()
	listeners := map[string]string{} // what a descriptor links to → the address in hex
	for _, table := range []string{"/proc/net/tcp", "/proc/net/tcp6"} {
		text, _ := os.ReadFile(table) // the second is missing without IPv6
		for line := range strings.Lines(string(text)) {
			const listening = "0A"
			if f := strings.Fields(line); f[3] == listening {
				listeners["socket:["+f[9]+"]"] = f[1]
			}
		}
	}
	for _, d := range slices.Concat(c.RMs, c.NMs, c.NameNodes, c.DataNodes, []*cluster.Daemon{c.Timeline}) {
		if d == nil {
			continue
		}
		fds, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", d.PID()))
		require.NoError(t, err)
		found := 0
		for _, fd := range fds {
			target, _ := os.Readlink(fd) // it may have been closed since
			if address, ok := listeners[target]; ok {
				require.Regexp(t, "^..00007F:", address, "%s listens beyond 127.0.0.0/24", d.Name)
				found++
			}
		}
		require.Positive(t, found, d.Name)
	}
}

func anonymousClusterStatus(t *testing.T, c *cluster.Cluster, url string) int {
	t.Helper()
	resp, err := (&http.Client{Transport: c.Transport}).Get(url)
	require.NoError(t, err)
	defer resp.Body.Close()
	return resp.StatusCode
}

func TestClusterHDFS(t *testing.T) {
	c := cluster.Get(t, cluster.Config{NameNodeHA: true, LogAggregation: true, Timeline: true})
	p := probeClusterAs(t, c, "alice")
	require.Equal(t, "alice", p.user)
	checkClusterLogs(t, c, p)
	checkClusterTimeline(t, c)
	checkClusterProxy(t, c)

	for _, change := range []func(testing.TB){c.HandoverNameNode, c.FailoverNameNode} {
		former := c.NameNode()
		change(t)
		require.NotSame(t, former, c.NameNode())
		var script string
		c.REST(t, http.MethodGet, c.NameNode().WebURL+"/webhdfs/v1/tmp/"+p.app+".sh?op=OPEN", nil, &script)
		require.Equal(t, clusterProbeScript, script)
	}
	require.Contains(t, c.HDFS(t, "-ls", "/user"), "/user/alice")
}

func TestClusterKerberos(t *testing.T) {
	for _, cfg := range []cluster.Config{
		{Protection: "authentication"},
		{Protection: "integrity"},
		{Protection: "privacy", HA: true, NameNodeHA: true, HTTPS: true, Timeline: true},
	} {
		t.Run(cfg.Protection, func(t *testing.T) {
			cfg.Kerberos, cfg.HDFS, cfg.LogAggregation, cfg.Nodes = true, true, true, []cluster.Node{{}}
			c := cluster.Get(t, cfg)
			p := probeClusterAs(t, c, "gateway", "HADOOP_PROXY_USER=alice")
			require.Equal(t, "alice", p.user)
			require.Contains(t, c.RM().Log(), "HDFS_DELEGATION_TOKEN", "the RM renews the job's token")
			checkClusterLogs(t, c, p)
			checkClusterProxy(t, c)
			checkClusterProtection(t, c, cfg, p.app)
			checkClusterSockets(t, c)

			urls := []string{c.RM().WebURL + "/ws/v1/cluster", c.NMs[0].WebURL + "/ws/v1/node", c.NameNode().WebURL + "/webhdfs/v1/?op=LISTSTATUS"}
			if cfg.Timeline {
				checkClusterTimeline(t, c)
				urls = append(urls, c.Timeline.WebURL+"/ws/v1/timeline")
			}
			for _, url := range urls {
				require.Equal(t, http.StatusUnauthorized, anonymousClusterStatus(t, c, url), url)
			}

			c.KDC.AddUser(t, "brief", time.Second)
			cache := c.KDC.Kinit(t, "brief", 0)
			require.Eventually(t, func() bool { return c.KDC.Command("klist", "-s", cache).Run() != nil },
				time.Minute, 100*time.Millisecond, "the ticket expires")
			require.NoError(t, c.KDC.Command("klist", "-s", c.KDC.Kinit(t, "bob", 0)).Run())

			if cfg.HA {
				c.Failover(t)
				require.Equal(t, "KILLED", p.state(t, c))
			}
		})
	}
}

//go:build hadoop

package cluster

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"os/user"
	"path/filepath"
	"testing"
)

const nameservice = "spindle"

// NameNode returns the active NameNode, or the one that last was.
func (c *Cluster) NameNode() *Daemon { return c.NameNodes[c.nameNodes.active.Load()] }

// FailoverNameNode kills the active NameNode and makes the other active.
func (c *Cluster) FailoverNameNode(t testing.TB) {
	t.Helper()
	check(t, c.nameNodes.switchOver(t.Context(), true))
	check(t, c.waitForHDFS(t.Context()))
}

// HandoverNameNode is a FailoverNameNode that leaves the former NameNode
// running, to answer with StandbyException.
func (c *Cluster) HandoverNameNode(t testing.TB) {
	t.Helper()
	check(t, c.nameNodes.switchOver(t.Context(), false))
	check(t, c.waitForHDFS(t.Context()))
}

// HDFS runs "hdfs dfs" with args, as the superuser, and returns its output.
func (c *Cluster) HDFS(t testing.TB, args ...string) string {
	t.Helper()
	cmd := c.Java(t, "org.apache.hadoop.fs.FsShell", args...)
	cmd.Env = append(cmd.Env, c.identity(adminUser))
	return Output(t, cmd)
}

func (c *Cluster) planHDFS() {
	names := []string{"nn1"}
	if c.config.NameNodeHA {
		names = append(names, "nn2")
	}
	for _, name := range names {
		d := c.newDaemon(name, "localhost", "org.apache.hadoop.hdfs.server.namenode.NameNode", "RPC up at")
		d.env = []string{"HADOOP_USER_NAME=hdfs"}
		suffix := ""
		if c.config.NameNodeHA {
			suffix = "." + nameservice + "." + name
			d.settings = Settings{"dfs.nameservice.id": nameservice, "dfs.ha.namenode.id": name}
		}
		c.set(Settings{
			"dfs.namenode.rpc-address" + suffix:                                          d.Addr,
			c.webKey("dfs.namenode.http-address", "dfs.namenode.https-address") + suffix: d.webAddr(),
		})
		c.NameNodes = append(c.NameNodes, d)
	}
	c.nameNodes = &pair{cluster: c, daemons: c.NameNodes, admin: "org.apache.hadoop.hdfs.tools.DFSHAAdmin",
		becameActive: "Starting services required for active state", becameStandby: "Starting services required for standby state"}

	c.DefaultFS = "hdfs://" + c.NameNodes[0].Addr
	if c.config.NameNodeHA {
		c.DefaultFS = "hdfs://" + nameservice
		c.set(Settings{
			"dfs.nameservices":                                  nameservice,
			"dfs.ha.namenodes." + nameservice:                   "nn1,nn2",
			"dfs.client.failover.proxy.provider." + nameservice: "org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider",
			"dfs.namenode.shared.edits.dir":                     "file://${cluster.dir}/edits",
			"dfs.ha.tail-edits.period":                          "1",
		})
	}
	c.set(Settings{
		"fs.defaultFS":                    c.DefaultFS,
		"dfs.replication":                 "1",
		"dfs.heartbeat.interval":          "1",
		"dfs.namenode.safemode.extension": "0",
	})

	d := c.newDaemon("dn1", "localhost", "org.apache.hadoop.hdfs.server.datanode.DataNode", "successfully registered with NN")
	d.env = []string{"HADOOP_USER_NAME=hdfs"}
	d.settings = Settings{
		"dfs.datanode.hostname":          d.Host,
		"dfs.datanode.ipc.address":       d.Addr,
		"dfs.datanode.address":           c.address(d.Host),
		"ipc.client.connect.max.retries": "1000", // or it sleeps for 5 s if the NameNode is not up yet
		c.webKey("dfs.datanode.http.address", "dfs.datanode.https.address"): d.webAddr(),
	}
	c.DataNodes = []*Daemon{d}
}

func (c *Cluster) reviveHDFS(ctx context.Context) error {
	fresh := c.NameNodes[0].process() == nil
	if fresh {
		if err := c.formatHDFS(ctx); err != nil {
			return fmt.Errorf("cluster: format HDFS: %w", err)
		}
	}
	err := together(ctx, c.nameNodes.revive, func(ctx context.Context) error { return startStopped(ctx, c.DataNodes) })
	if err != nil {
		return err
	}
	if err := c.waitForHDFS(ctx); err != nil || !fresh {
		return err
	}
	return c.makeHomes(ctx)
}

func (c *Cluster) formatHDFS(ctx context.Context) error {
	first := c.NameNodes[0]
	if err := first.launch("-format", "-nonInteractive"); err != nil {
		return err
	}
	if err := first.waitForLog(ctx, "SHUTDOWN_MSG"); err != nil {
		return err
	}
	first.Kill()
	for _, standby := range c.NameNodes[1:] {
		if err := os.CopyFS(filepath.Join(standby.Dir, "dfs"), os.DirFS(filepath.Join(first.Dir, "dfs"))); err != nil {
			return err
		}
	}
	return nil
}

// waitForHDFS waits until the active NameNode has somewhere to put a file.
func (c *Cluster) waitForHDFS(ctx context.Context) error {
	return poll(ctx, func() error {
		var jmx struct {
			Beans []struct {
				FSState       string
				CapacityTotal int64
			}
		}
		if err := c.rest(ctx, http.MethodGet, c.NameNode().WebURL+"/jmx?qry=Hadoop:service=NameNode,name=FSNamesystemState", nil, &jmx); err != nil {
			return err
		}
		if len(jmx.Beans) == 0 || jmx.Beans[0].FSState != "Operational" || jmx.Beans[0].CapacityTotal == 0 {
			return fmt.Errorf("cluster: is HDFS writable? %w", errNotYet)
		}
		return nil
	})
}

func (c *Cluster) makeHomes(ctx context.Context) error {
	self, err := user.Current()
	if err != nil {
		return err
	}
	calls := []string{"/tmp?op=MKDIRS", "/tmp?op=SETPERMISSION&permission=1777"}
	for _, name := range append([]string{self.Username}, users...) {
		calls = append(calls, "/user/"+name+"?op=MKDIRS", "/user/"+name+"?op=SETOWNER&owner="+name)
	}
	for _, call := range calls {
		if err := c.rest(ctx, http.MethodPut, c.NameNode().WebURL+"/webhdfs/v1"+call, nil, nil); err != nil {
			return err
		}
	}
	return nil
}

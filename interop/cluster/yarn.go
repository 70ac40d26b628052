//go:build hadoop

package cluster

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

const (
	rmPackage = "org.apache.hadoop.yarn.server.resourcemanager."
	rmMain    = rmPackage + "ResourceManager"
	capacity  = "yarn.scheduler.capacity."
)

func (c *Cluster) planYARN() {
	c.set(Settings{
		"yarn.scheduler.minimum-allocation-mb":     "128",
		"yarn.scheduler.maximum-allocation-mb":     "4096",
		"yarn.scheduler.maximum-allocation-vcores": "4",
		"yarn.cluster.max-application-priority":    "10",
		"yarn.node-labels.enabled":                 "true",
		"yarn.node-labels.fs-store.root-dir":       "file://${cluster.dir}/labels",
		"yarn.node-attribute.fs-store.root-dir":    "file://${cluster.dir}/attributes",

		"yarn.resourcemanager.am.max-attempts":                             "5",
		"yarn.resourcemanager.placement-constraints.handler":               "scheduler",
		"yarn.resourcemanager.opportunistic-container-allocation.enabled":  "true",
		"yarn.resourcemanager.recovery.enabled":                            "true",
		"yarn.resourcemanager.store.class":                                 rmPackage + "recovery.FileSystemRMStateStore",
		"yarn.resourcemanager.fs.state-store.uri":                          "file://${cluster.dir}/rm-state",
		"yarn.resourcemanager.work-preserving-recovery.scheduling-wait-ms": "1000",
		"yarn.resourcemanager.nodemanagers.heartbeat-interval-ms":          "100",
		"yarn.resourcemanager.application-timeouts.monitor.interval-ms":    "500",
		"yarn.resourcemanager.client.thread-count":                         "4",
		"yarn.resourcemanager.scheduler.client.thread-count":               "4",
		"yarn.resourcemanager.resource-tracker.client.thread-count":        "4",

		"yarn.nodemanager.env-whitelist":                                                "JAVA_HOME,HADOOP_CONF_DIR,HADOOP_HOME,PATH,LANG,TZ,KRB5_CONFIG,SSL_CERT_FILE",
		"yarn.nodemanager.vmem-check-enabled":                                           "false",
		"yarn.nodemanager.pmem-check-enabled":                                           "false",
		"yarn.nodemanager.delete.debug-delay-sec":                                       "3600",
		"yarn.nodemanager.opportunistic-containers-max-queue-length":                    "10",
		"yarn.nodemanager.disk-health-checker.max-disk-utilization-per-disk-percentage": "100",
	})
	if !c.config.MemoryOnly {
		c.set(Settings{
			"yarn.resource-types":                                "yarn.io/gpu",
			"yarn.resource-types.yarn.io/gpu.maximum-allocation": "2",
		})
	}
	if c.config.Fair {
		c.planFairScheduler()
	} else {
		c.planCapacityScheduler()
	}
	c.planRMs()
	c.planNMs()
	if c.config.LogAggregation {
		c.settings["yarn.log-aggregation-enable"] = "true"
		if !c.config.HDFS {
			c.settings["yarn.nodemanager.remote-app-log-dir"] = "file://${cluster.dir}/app-logs"
		}
	}
	if c.config.Timeline {
		c.planTimeline()
	}
}

func (c *Cluster) planTimeline() {
	const prefix = "yarn.timeline-service."
	c.Timeline = c.newDaemon("timeline", "localhost",
		"org.apache.hadoop.yarn.server.applicationhistoryservice.ApplicationHistoryServer", "Instantiating AHSWebApp at")
	c.set(Settings{
		prefix + "enabled":  "true",
		prefix + "hostname": c.Timeline.Host,
		prefix + "address":  c.Timeline.Addr,
		prefix + c.webKey("webapp.address", "webapp.https.address"): c.Timeline.webAddr(),
	})
	if c.config.HA {
		// YarnClient names a renewer for timeline tokens by looking for the RM
		// on its own host, and fails on finding two.
		c.settings["yarn.resourcemanager.ha.id"] = c.RMs[0].Name
	}
}

func (c *Cluster) planCapacityScheduler() {
	c.set(Settings{
		capacity + "maximum-am-resource-percent": "1",
		capacity + "node-locality-delay":         "2",
		capacity + "root.queues":                 "default,batch,small",
		capacity + "root.small.maximum-capacity": "20",
	})
	if !c.config.MemoryOnly {
		c.settings[capacity+"resource-calculator"] = "org.apache.hadoop.yarn.util.resource.DominantResourceCalculator"
	}
	for queue, share := range map[string]string{"root": "100", "root.default": "50", "root.batch": "30", "root.small": "20"} {
		if queue != "root" {
			c.set(Settings{capacity + queue + ".capacity": share, capacity + queue + ".user-limit-factor": "10"})
		}
		for _, label := range c.labels() {
			c.settings[capacity+queue+".accessible-node-labels."+label+".capacity"] = share
		}
	}
}

func (c *Cluster) planFairScheduler() {
	c.files["fair-scheduler.xml"] = asset("fair-scheduler.xml")
	c.set(Settings{
		"yarn.resourcemanager.scheduler.class":               rmPackage + "scheduler.fair.FairScheduler",
		"yarn.resourcemanager.placement-constraints.handler": "",
		"yarn.scheduler.fair.allocation.file":                "${cluster.conf.dir}/fair-scheduler.xml",
		"yarn.scheduler.fair.assignmultiple":                 "true",
		"yarn.scheduler.fair.update-interval-ms":             "100",
		"yarn.scheduler.increment-allocation-mb":             "128",
	})
}

func (c *Cluster) planRMs() {
	names, ready := []string{"rm1"}, "Transitioned to active state"
	if c.config.HA {
		names, ready = []string{"rm1", "rm2"}, "IPC Server listener on " // the admin port, a standby's only one
		c.set(Settings{
			"yarn.resourcemanager.ha.enabled":                    "true",
			"yarn.resourcemanager.ha.rm-ids":                     "rm1,rm2",
			"yarn.resourcemanager.ha.automatic-failover.enabled": "false",
			"yarn.resourcemanager.cluster-id":                    "spindle",
		})
	}
	for _, name := range names {
		d := c.newDaemon(name, "localhost", rmMain, ready)
		d.SchedulerAddr = c.address(d.Host)
		suffix := ""
		if c.config.HA {
			suffix = "." + name
			d.settings["yarn.resourcemanager.ha.id"] = name
		}
		for key, value := range map[string]string{
			"hostname":          d.Host,
			"address":           d.Addr,
			"scheduler.address": d.SchedulerAddr,
			c.webKey("webapp.address", "webapp.https.address"): d.webAddr(),
			"admin.address":            c.address(d.Host),
			"resource-tracker.address": c.address(d.Host),
		} {
			c.settings["yarn.resourcemanager."+key+suffix] = value
		}
		c.RMs = append(c.RMs, d)
	}
	c.rms = &pair{cluster: c, daemons: c.RMs, admin: rmAdmin,
		becameActive: "Transitioned to active state", becameStandby: "Transitioned to standby state"}
}

func (c *Cluster) planNMs() {
	var racks strings.Builder
	for i, node := range c.config.Nodes {
		d := c.newDaemon(fmt.Sprint("nm", i+1), fmt.Sprint("127.0.0.", i+2),
			"org.apache.hadoop.yarn.server.nodemanager.NodeManager", "Registered with ResourceManager as")
		d.Rack = cmp.Or(node.Rack, "/default-rack")
		fmt.Fprintln(&racks, d.Host, d.Rack)
		d.changes = node.Settings
		d.settings["yarn.resourcemanager.connect.retry-interval.ms"] = "250" // clients keep Hadoop's default
		if !node.NoConfDir {
			d.env = []string{"HADOOP_CONF_DIR=" + c.ConfDir}
		}
		own := map[string]string{
			"hostname": d.Host,
			"address":  d.Addr,
			c.webKey("webapp.address", "webapp.https.address"): d.webAddr(),
			"localizer.address":   c.address(d.Host),
			"local-dirs":          filepath.Join(d.Dir, "local"),
			"log-dirs":            filepath.Join(d.Dir, "userlogs"),
			"resource.memory-mb":  strconv.Itoa(cmp.Or(node.MemoryMB, 8192)),
			"resource.cpu-vcores": strconv.Itoa(cmp.Or(node.VCores, 16)),
		}
		if !c.config.MemoryOnly {
			own["resource-type.yarn.io/gpu"] = strconv.Itoa(node.GPUs)
		}
		if len(node.Attributes) > 0 {
			var list []string
			for _, name := range slices.Sorted(maps.Keys(node.Attributes)) {
				list = append(list, name+",STRING,"+node.Attributes[name])
			}
			own["node-attributes.provider"] = "config"
			own["node-attributes.provider.configured-node-attributes"] = strings.Join(list, ":")
		}
		for key, value := range own {
			d.settings["yarn.nodemanager."+key] = value
		}
		c.NMs = append(c.NMs, d)
	}
	c.files["racks.table"] = racks.String()
	c.set(Settings{
		"net.topology.node.switch.mapping.impl": "org.apache.hadoop.net.TableMapping",
		"net.topology.table.file.name":          filepath.Join(c.ConfDir, "racks.table"),
	})
}

func (c *Cluster) labels() []string {
	var labels []string
	for _, node := range c.config.Nodes {
		if node.Label != "" && !slices.Contains(labels, node.Label) {
			labels = append(labels, node.Label)
		}
	}
	return labels
}

func (d *Daemon) webAddr() string {
	_, addr, _ := strings.Cut(d.WebURL, "://")
	return addr
}

//go:build hadoop

package scenarios_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

const (
	rm       = "yarn.resourcemanager."
	capacity = "yarn.scheduler.capacity."
)

// translate describes the real cluster that cfg stands for.
func translate(cfg yarntest.Config) cluster.Config {
	out := cluster.Config{MemoryOnly: !cfg.DominantResources, HA: cfg.HA}
	s := settings{
		"yarn.acl.enable":                          true,
		"yarn.admin.acl":                           "admin",
		"yarn.scheduler.minimum-allocation-mb":     cfg.MinAllocation.MemoryMB,
		"yarn.scheduler.maximum-allocation-mb":     cfg.MaxAllocation.MemoryMB,
		"yarn.scheduler.maximum-allocation-vcores": cfg.MaxAllocation.VCores,

		rm + "am.max-attempts":                                  cmp.Or(cfg.MaxAttempts, 2),
		rm + "auto-update.containers":                           cfg.AutoUpdate,
		rm + "opportunistic-container-allocation.enabled":       cfg.Opportunistic,
		rm + "placement-constraints.handler":                    []string{"disabled", "scheduler", "placement-processor"}[cfg.Placement],
		rm + "decommissioning-nodes-watcher.poll-interval-secs": 1,

		capacity + "root.acl_administer_queue":    "admin",
		capacity + "root.acl_submit_applications": "admin",
	}
	if cfg.StrictRacks {
		s[capacity+"node-locality-delay"] = 0
	}
	var labels []string
	for _, n := range cfg.Nodes {
		node := cluster.Node{
			Rack: n.Rack, Label: n.Label, MemoryMB: int(n.Resource.MemoryMB), VCores: int(n.Resource.VCores), GPUs: int(n.Resource.Get(records.GPU).Value),
		}
		if value, ok := n.Attributes[zone]; ok {
			node.Attributes = map[string]string{"zone": value}
		}
		if out.Nodes = append(out.Nodes, node); n.Label != "" {
			labels = append(labels, n.Label)
		}
	}
	s["yarn.node-labels.enabled"] = len(labels) > 0
	s.addQueues("root", cfg.Queues, labels, true)
	s.addUsers(cfg)
	s.addTimers(cfg)

	out.Settings = cluster.Settings{}
	for key, value := range s {
		out.Settings[key] = fmt.Sprint(value)
	}
	return out
}

type settings map[string]any

// addQueues adds the children of parent, which is open if no queue down to it has an ACL.
func (s settings) addQueues(parent string, queues []yarntest.Queue, labels []string, open bool) {
	var names []string
	for _, q := range queues {
		names = append(names, q.Name)
		key := capacity + parent + "." + q.Name + "."
		maps.Copy(s, settings{
			key + "capacity":                      q.Capacity,
			key + "maximum-capacity":              cmp.Or(q.MaxCapacity, 100),
			key + "minimum-user-limit-percent":    cmp.Or(q.UserLimit, 100),
			key + "user-limit-factor":             cmp.Or(q.UserLimitFactor, 1),
			key + "maximum-am-resource-percent":   cmp.Or(q.MaxAMPercent, 100) / 100,
			key + "default-node-label-expression": q.DefaultNodeLabel,
			key + "acl_submit_applications":       q.SubmitACL,
		})
		for _, label := range labels {
			s[key+"accessible-node-labels."+label+".capacity"] = q.Capacity
		}
		open := open && q.SubmitACL == ""
		if open && len(q.Children) == 0 {
			s[key+"acl_submit_applications"] = "*"
		}
		if q.Stopped {
			s[key+"state"] = "STOPPED"
		}
		if largest := q.MaxAllocation; largest.MemoryMB > 0 {
			s[key+"maximum-allocation-mb"], s[key+"maximum-allocation-vcores"] = largest.MemoryMB, largest.VCores
		}
		s.addQueues(parent+"."+q.Name, q.Children, labels, open)
	}
	s[capacity+parent+".queues"] = strings.Join(names, ",")
}

func (s settings) addUsers(cfg yarntest.Config) {
	var groups, mappings []string
	for _, user := range slices.Sorted(maps.Keys(cfg.Groups)) {
		groups = append(groups, user+"="+strings.Join(cfg.Groups[user], ","))
	}
	for _, m := range cfg.QueueMappings {
		who := "u:" + m.User
		if m.Group != "" {
			who = "g:" + m.Group
		}
		mappings = append(mappings, who+":"+m.Queue)
		s[capacity+"queue-mappings-override.enable"] = m.Override
	}
	s["hadoop.user.group.static.mapping.overrides"] = strings.Join(groups, ";")
	s[capacity+"queue-mappings"] = strings.Join(mappings, ",")
}

// addTimers hastens the faults that the fake injects on demand, each in the setup whose scenarios wait for it.
func (s settings) addTimers(cfg yarntest.Config) {
	const nodeExpiry, preemption = "yarn.nm.liveness-monitor.expiry-interval-ms", rm + "monitor.capacity.preemption."
	if cfg.HA {
		maps.Copy(s, settings{
			nodeExpiry:                                expiry.Milliseconds(),
			rm + "scheduler.monitor.enable":           true,
			preemption + "monitoring_interval":        200,
			preemption + "max_wait_before_kill":       notice.Milliseconds(),
			preemption + "total_preemption_per_round": 1,
			preemption + "natural_termination_factor": 1,
		})
	}
	if cfg.AMExpiry > 0 {
		roll := 3*cfg.AMExpiry.Seconds() + 1 // the least that the RM accepts
		maps.Copy(s, settings{
			nodeExpiry: cfg.AMExpiry.Milliseconds(),
			"yarn.am.liveness-monitor.expiry-interval-ms":        cfg.AMExpiry.Milliseconds(),
			rm + "rm.container-allocation.expiry-interval-ms":    cfg.ContainerExpiry.Milliseconds(),
			rm + "am-rm-tokens.master-key-rolling-interval-secs": roll,
			rm + "nm-tokens.master-key-rolling-interval-secs":    roll,
		})
	}
}

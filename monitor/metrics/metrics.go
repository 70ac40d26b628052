// Package metrics reports an ApplicationMaster's counters to Prometheus.
//
// Serve [Handler], as on the status page, or add [NewCollector] to a registry of
// your own. Figures are read at each scrape, at a cost that does not grow with
// the number of containers. docs/monitoring.md lists them.
package metrics

import (
	"errors"
	"net/http"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
)

// Config says what to report besides the AM's dealings with the RM.
type Config struct {
	// Fleet adds tasks by role and state. It is optional.
	Fleet *fleet.Fleet
	// NodeClient adds launches. Nil means the fleet's, if there is one.
	NodeClient *nmclient.Client
}

// Handler serves the metrics of [NewCollector], and those of the Go runtime and the process.
func Handler(rm *amrm.Client, cfg Config) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister( // their names are fixed and distinct
		NewCollector(rm, cfg), collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// NewCollector returns a collector of rm's metrics. Each has the label
// application, so the collectors of several applications can share a registry.
func NewCollector(rm *amrm.Client, cfg Config) prometheus.Collector {
	if cfg.NodeClient == nil && cfg.Fleet != nil {
		cfg.NodeClient = cfg.Fleet.NodeClient()
	}
	return prometheus.CollectorFunc(func(out chan<- prometheus.Metric) {
		if rm == nil {
			out <- prometheus.NewInvalidMetric(prometheus.NewDesc("spindle", "", nil, nil), errors.New("metrics: the amrm client is nil"))
			return
		}
		s := scrape{out, prometheus.Labels{"application": rm.Config().Attempt.Application.String()}}
		s.resourceManager(rm)
		if cfg.NodeClient != nil {
			s.nodes(cfg.NodeClient.Stats())
		}
		if cfg.Fleet != nil {
			s.tasks(cfg.Fleet.Summary())
		}
	})
}

// A scrape writes every series, zeros too: rate() misses the first rise of one that appears late.
type scrape struct {
	out    chan<- prometheus.Metric
	labels prometheus.Labels
}

func (s scrape) resourceManager(rm *amrm.Client) {
	stats, cluster := rm.Stats(), rm.Cluster()
	s.histogram("heartbeat_duration_seconds", "Time from a heartbeat's first try to its reply.", stats.HeartbeatLatency)
	s.counter("heartbeat_failures_total", "Tries of a heartbeat that were rejected or got no answer.")(stats.HeartbeatFailures)
	s.counter("resyncs_total", "Times that the AM registered again with a restarted RM.")(stats.Resyncs)
	s.counter("ask_rows_sent_total", "Ask rows and scheduling requests sent to the RM.")(stats.AskRows)
	s.histogram("allocation_duration_seconds", "Time from an ask to each of its grants.", stats.AllocationLatency)

	containers := s.gauge("containers", "Containers that are asked for and not yet granted, or held.", "state")
	containers(float64(stats.Outstanding), "outstanding")
	containers(float64(stats.Held), "held")
	s.counter("containers_allocated_total", "Containers granted to an ask.")(stats.Allocated)
	s.counter("containers_recovered_total", "Containers taken over from earlier attempts.")(stats.Recovered)
	s.counter("containers_rejected_total", "Containers that the RM refused to grant.")(stats.Rejected)
	s.counter("containers_surplus_total", "Grants that no ask could use.")(stats.Surplus)
	s.counter("containers_released_total", "Containers that the AM gave back.")(stats.Released)
	completed := s.counter("containers_completed_total", "Containers that ended without being given back.", "exit_class")
	for class := records.ExitFailed; class <= records.ExitPreempted; class++ {
		completed(stats.Completed[class], label(class.String()))
	}

	s.gauge("blacklist_size", "Hosts and racks on the blacklist.")(float64(stats.Blacklisted))
	s.gauge("queued_events", "Events that the AM has not read yet.")(float64(stats.QueuedEvents))
	s.gauge("cluster_nodes", "Nodes in the cluster.")(float64(cluster.Nodes))
	s.gauge("headroom_memory_bytes", "Memory that the application could still get.")(float64(cluster.Headroom.MemoryMB) * (1 << 20))
	s.gauge("headroom_vcores", "Virtual cores that the application could still get.")(float64(cluster.Headroom.VCores))
}

func (s scrape) nodes(stats nmclient.Stats) {
	s.histogram("launch_duration_seconds", "Time from the call of a start to the node's acceptance.", stats.StartLatency)
	s.counter("launch_failures_total", "Starts that failed.")(stats.StartFailures)
	s.counter("node_retries_total", "Calls to nodes that were put back to be tried again.")(stats.Retries)
	s.gauge("node_calls_pending", "Calls to nodes that have not finished.")(float64(stats.Pending))
	s.gauge("node_connections", "Nodes that hold a connection.")(float64(stats.Connections))
}

func (s scrape) tasks(summary fleet.Summary) {
	s.gauge("progress_ratio", "The share of the fleet's work that is done.")(summary.Progress)
	tasks := s.gauge("tasks", "The fleet's tasks.", "role", "state")
	for _, role := range summary.Roles {
		for state := fleet.Waiting; state <= fleet.Stopped; state++ {
			tasks(float64(role.States[state]), role.Name, label(state.String()))
		}
	}
}

func label(words string) string { return strings.ReplaceAll(words, " ", "_") }

func (s scrape) describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("spindle_"+name, help, labels, s.labels)
}

// The Must forms below fail only on a label that is not UTF-8, and fleet refuses such a role's name.

func (s scrape) counter(name, help string, labels ...string) func(uint64, ...string) {
	desc := s.describe(name, help, labels...)
	return func(n uint64, values ...string) {
		s.out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(n), values...)
	}
}

func (s scrape) gauge(name, help string, labels ...string) func(float64, ...string) {
	desc := s.describe(name, help, labels...)
	return func(n float64, values ...string) {
		s.out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, n, values...)
	}
}

func (s scrape) histogram(name, help string, h records.Histogram) {
	s.out <- prometheus.MustNewConstHistogram(s.describe(name, help), h.Count, h.Sum.Seconds(), h.Cumulative())
}

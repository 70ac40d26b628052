//go:build hadoop

// Package workload holds what the driver and Spindle's side of the benchmarks
// must agree on. Its Java twin is interop/java/bench/Workload.java.
package workload

import (
	"fmt"
	"strconv"

	"github.com/spindle-yarn/spindle/records"
)

const (
	// Hosts is the size of the imaginary cluster.
	Hosts = 5000
	// Batch is the number of containers in a reply, and of changes between two heartbeats.
	Batch = 1000
)

// Size is that of every container, unless a row is about sizes.
func Size() records.Resource { return records.Resource{MemoryMB: 1024, VCores: 1} }

// HostNames lists the cluster's hosts, 40 to a rack.
func HostNames() []string {
	names := make([]string, Hosts)
	for i := range names {
		names[i] = fmt.Sprintf("r%03d-n%04d.example.com", i/40, i)
	}
	return names
}

// Rack is the rack of one of [HostNames].
func Rack(host string) string { return "/" + host[:4] }

// Replicas picks three different hosts for the ith ask, two of them near each
// other, as HDFS places a block. The same three seldom come twice.
func Replicas(i int) (a, b, c int) {
	a = Scatter(i, Hosts)
	b = (a + 1 + i/Hosts*131%(Hosts/2)) % Hosts
	return a, b, (b + 1 + i%39) % Hosts
}

// Scatter permutes the numbers below n.
func Scatter(i, n int) int { return i * 7919 % n }

// Settings is the number of properties, beside the cluster's own, in the site files.
const Settings = 300

// Setting is the ith of those as a client must read it.
func Setting(i int) (key, value string) {
	number := strconv.Itoa(i)
	return "site.setting." + number, "/data/alice/" + number
}

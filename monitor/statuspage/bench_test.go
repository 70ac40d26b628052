package statuspage_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/monitor/internal/monitortest"
	"github.com/spindle-yarn/spindle/monitor/statuspage"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func (a *am) benchmark(b *testing.B, name, query string) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		var r reply
		for b.Loop() {
			r = a.get("status.json?" + query)
		}
		require.Len(b, a.status(query).Tasks, 50)
		b.ReportMetric(float64(len(r.body)), "reply-bytes")
	})
}

// BenchmarkFleet is one refresh of the page, with 100 of the tasks running.
// The last case is the worst, in which a filter passes over nearly every task.
func BenchmarkFleet(b *testing.B) {
	for _, count := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			a := newAM(b, yarntest.Config{Nodes: []yarntest.Node{{Count: 20}}})
			role := monitortest.Role("task", count)
			role.MaxRunning = 100
			f := a.run(role)
			require.NoError(b, a.cluster.Await(b.Context(), func() bool { return f.Summary().Roles[0].States[fleet.Running] == 100 }))
			a.benchmark(b, "first", "")
			a.benchmark(b, "last", fmt.Sprint("offset=", count-50))
			a.benchmark(b, "last-in-state", fmt.Sprint("state=waiting&offset=", count-150))
		})
	}
}

// BenchmarkContainers is one refresh for an AM without a fleet, which holds them all.
func BenchmarkContainers(b *testing.B) {
	for _, count := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			a := newAM(b, yarntest.Config{Nodes: []yarntest.Node{{Count: count / 100, Resource: records.Resource{MemoryMB: 100 * 1024}}}})
			a.page = start(b, a.rm, statuspage.Config{})
			_, err := a.rm.Ask(amrm.Request{Count: count, Resource: monitortest.Size})
			require.NoError(b, err)
			for range count {
				<-a.rm.Events()
			}
			a.benchmark(b, "first", "")
		})
	}
}

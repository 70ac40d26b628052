//go:build hadoop

package main

import (
	"time"

	"github.com/spindle-yarn/spindle/interop/bench/stub"
	"github.com/spindle-yarn/spindle/interop/bench/workload"
)

// mainTrials make build/bench.tsv.
var mainTrials = []trial{
	{
		rows: []row{{"cold-start", "ms", 50, wallTime}},
		warm: 3, rounds: 21, enter: coldStart{jvm: briefJVM, cached: true}.enter,
	}, {
		rows: []row{{"idle-rss", "MiB", 6, peakRSS}},
		warm: 1, rounds: 5, enter: coldStart{jvm: leanJVM, readRSS: true}.enter,
	}, {
		rows: []row{{"asks-any", "µs", 3, cpuEach}},
		size: 100_000, warm: 10, rounds: 15, enter: stubbed{workload: "asks-any", expect: allGranted}.enter,
	}, {
		rows: []row{{"asks-ids", "µs", 4, cpuEach}},
		size: 100_000, warm: 6, rounds: 9, enter: stubbed{workload: "asks-ids", expect: allGranted}.enter,
	}, {
		rows: []row{{"asks-hosts", "µs", 8, cpuEach}},
		size: 100_000, warm: 3, rounds: 7, enter: stubbed{workload: "asks-hosts", expect: grantedOnHosts}.enter,
	}, {
		rows: []row{{"asks-heap", "B", 2, func(s sample, n int) float64 { return s.values[0] / float64(n) }}},
		size: 100_000, warm: 1, rounds: 3, enter: stubbed{workload: "asks-heap", jvm: heapJVM, expect: waitingOnHosts}.enter,
	}, {
		rows: []row{{"resync", "ms", 5, func(s sample, _ int) float64 { return in(time.Millisecond, s.cpu) }}},
		size: 100_000, warm: 6, rounds: 9, enter: stubbed{workload: "resync", expect: restated}.enter,
	}, {
		rows: []row{{"heartbeat", "µs", 2, cpuEach}},
		size: 10_000, warm: 8, rounds: 9, enter: stubbed{workload: "heartbeat", expect: beaten}.enter,
	}, {
		rows: []row{{"reply-1000", "ms", 2.5, cpuEachReply}},
		size: 100_000, warm: 10, rounds: 15, enter: stubbed{workload: "reply", expect: grantedWithTokens}.enter,
	}, {
		rows: []row{
			{"launch-cpu", "µs", 10, cpuEach},
			{"launch-rate", "µs", 4, func(s sample, n int) float64 { return in(time.Microsecond, s.wall) / float64(n) }},
			{"launch-rss", "MiB", 5, peakRSS},
		},
		size: 10_000, warm: 10, rounds: 9, enter: stubbed{workload: "launch", nodes: 50, jvm: launchJVM, expect: allStarted}.enter,
	}, {
		rows: []row{{"job", "ms", 3, wallTime}},
		warm: 3, rounds: 5, onHadoop: true, enter: enterJob,
	}, {
		rows: []row{{"unit-test", "ms", 1000, wallTime}},
		warm: 5, rounds: 7, enter: enterUnitTest,
	},
}

// moreTrials time what the main rows leave out. Their target is to be no worse than Java.
var moreTrials = []trial{
	{
		rows: []row{{"asks-shapes", "µs", 1, cpuEach}},
		size: 100_000, warm: 5, rounds: 5, enter: stubbed{workload: "asks-shapes", expect: allGranted}.enter,
	}, {
		rows: []row{{"scheduling", "µs", 1, cpuEach}},
		size: 20_000, warm: 8, rounds: 5, enter: stubbed{workload: "scheduling", expect: allGranted}.enter,
	}, {
		rows: []row{{"cancel-churn", "µs", 1, cpuEach}},
		size: 50_000, warm: 3, rounds: 5, enter: stubbed{workload: "cancel-churn", expect: allCancelled}.enter,
	}, {
		rows: []row{{"release-churn", "µs", 1, cpuEach}},
		size: 50_000, warm: 6, rounds: 5, enter: stubbed{workload: "release-churn", expect: allReleased}.enter,
	}, {
		rows: []row{{"blacklist", "µs", 1, cpuEach}},
		size: 500_000, warm: 10, rounds: 9, enter: stubbed{workload: "blacklist", expect: listedAndUnlisted}.enter,
	}, {
		rows: []row{{"private-heartbeat", "µs", 1, cpuEach}},
		size: 10_000, warm: 6, rounds: 5, enter: stubbed{workload: "heartbeat", private: true, expect: beaten}.enter,
	}, {
		rows: []row{{"private-reply-1000", "ms", 1, cpuEachReply}},
		size: 20_000, warm: 6, rounds: 5, enter: stubbed{workload: "reply", private: true, expect: grantedWithTokens}.enter,
	}, {
		rows: []row{{"conf-load", "µs", 1, cpuEach}},
		size: 100, warm: 6, rounds: 5, enter: stubbed{workload: "conf-load", expect: func(int) (p stub.Plan, t stub.Tally) { return p, t }}.enter,
	}, {
		rows: []row{{"stage", "ms", 1, wallTime}},
		size: 256 << 20, warm: 2, rounds: 5, onHadoop: true, enter: enterStage,
	}, {
		rows: []row{
			{"rm-heartbeats", "calls", 0, value(0)},
			{"rm-ask-rows", "rows", 1, value(1)},
			{"rm-surplus", "containers", 1, value(2)},
			{"rm-idle-beats", "per second", 0, value(3)},
		},
		size: 200, rounds: 3, onHadoop: true, enter: enterRMCost,
	},
}

func in(unit, d time.Duration) float64 { return float64(d) / float64(unit) }

func wallTime(s sample, _ int) float64 { return in(time.Millisecond, s.wall) }

func value(i int) func(sample, int) float64 {
	return func(s sample, _ int) float64 { return s.values[i] }
}

func cpuEach(s sample, n int) float64 { return in(time.Microsecond, s.cpu) / float64(n) }

func cpuEachReply(s sample, n int) float64 {
	return in(time.Millisecond, s.cpu) * workload.Batch / float64(n)
}

func peakRSS(s sample, _ int) float64 { return float64(s.peakRSS) / (1 << 20) }

// What the stub does in each workload, and what it must then have seen.

func allGranted(n int) (stub.Plan, stub.Tally) {
	return stub.Plan{Grant: n}, stub.Tally{Registered: 1, Finished: 1, Peak: n, Granted: n}
}

func grantedOnHosts(n int) (stub.Plan, stub.Tally) {
	plan, want := allGranted(n)
	want.PeakOnHosts = 3 * n
	return plan, want
}

func grantedWithTokens(n int) (stub.Plan, stub.Tally) {
	plan, want := allGranted(n)
	plan.Tokens = true
	return plan, want
}

func allStarted(n int) (stub.Plan, stub.Tally) {
	plan, want := grantedWithTokens(n)
	plan.Early, plan.OnNodes, want.Started = true, true, n
	return plan, want
}

func allReleased(n int) (stub.Plan, stub.Tally) {
	plan, want := allGranted(n)
	plan.Early, want.Released = true, n
	return plan, want
}

func allCancelled(n int) (stub.Plan, stub.Tally) {
	return stub.Plan{}, stub.Tally{Registered: 1, Finished: 1, Peak: n, PeakOnHosts: 3 * n}
}

func waitingOnHosts(n int) (stub.Plan, stub.Tally) {
	plan, want := allCancelled(n)
	want.Outstanding = n
	return plan, want
}

func restated(n int) (stub.Plan, stub.Tally) {
	return stub.Plan{Restart: true}, stub.Tally{Registered: 2, Finished: 1, Peak: n, Outstanding: n}
}

func beaten(n int) (stub.Plan, stub.Tally) {
	return stub.Plan{Beats: n}, stub.Tally{Registered: 1, Finished: 1, Beats: n}
}

func listedAndUnlisted(n int) (stub.Plan, stub.Tally) {
	const cycle = 2 * workload.Hosts
	listed := n/cycle*workload.Hosts + min(n%cycle, workload.Hosts)
	return stub.Plan{}, stub.Tally{Registered: 1, Finished: 1, Listed: listed, Unlisted: n - listed}
}

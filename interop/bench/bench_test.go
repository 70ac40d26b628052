//go:build hadoop

package main

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/interop/cluster"
)

// TestEveryRowCore runs each row once, at a fiftieth of its size. With no warming
// up, and so no ahead-of-time caches, the figures mean nothing, but each side
// must pass its checks.
func TestEveryRowCore(t *testing.T) {
	if !cluster.AtLeast(3, 5) {
		t.Skip("the Java side is written for Hadoop 3.5 and the default JDK")
	}
	trials := slices.Concat(mainTrials, moreTrials)
	slices.SortStableFunc(trials, func(a, b trial) int { // so that Hadoop starts once
		return strings.Compare(strconv.FormatBool(a.onHadoop), strconv.FormatBool(b.onHadoop))
	})
	results, err := run(t.Context(), trials, options{
		rows: regexp.MustCompile(""), scale: 0.02, once: true,
		javaOptions: []string{"-XX:TieredStopAtLevel=1", "-XX:-AlwaysPreTouch"},
	})
	require.NoError(t, err)

	var names []string
	for _, r := range results {
		names = append(names, r.name)
		for s, readings := range r.readings {
			if assert.Len(t, readings, 1) && r.name != "rm-surplus" {
				assert.Positive(t, readings[0], "%s of %v", r.name, side(s))
			}
		}
	}
	assert.Subset(t, names, strings.Fields(`cold-start idle-rss asks-any asks-ids asks-hosts asks-heap resync
		heartbeat reply-1000 launch-cpu launch-rate launch-rss job unit-test`))
}

func TestTablesCore(t *testing.T) {
	results := []result{
		{row{name: "met", unit: "µs", target: 3}, [2][]float64{{2, 0.5, 1}, {4000, 3, 5, 4}}},
		{row{name: "short", unit: "ms", target: 1000}, [2][]float64{{2.345}, {1234.5}}},
		{row{name: "none", unit: "containers"}, [2][]float64{{0}, {0}}},
	}
	assert.Equal(t, "name\tunit\tspindle\tjava\tratio\n"+
		"met\tµs\t1\t4.5\t4.5\n"+
		"short\tms\t2.345\t1234.5\t526.439\n"+
		"none\tcontainers\t0\t0\t1\n", tsv(results))
	assert.Equal(t, "| Row | Unit | Spindle | Java | Ratio | Target |\n|---|---|--:|--:|--:|--:|\n"+
		"| `met` | µs | 1 (0.5–2) | 4.5 (3–4000) | 4.5 | 3 |\n"+
		"| `short` | ms | 2.35 (2.35–2.35) | 1234 (1234–1234) | 526 | 1000, missed |\n"+
		"| `none` | containers | 0 (0–0) | 0 (0–0) | 1 | none |\n", markdown(results))
}

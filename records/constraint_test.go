package records_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/records"
)

func ExampleConstraint() {
	rule := records.And(
		records.AntiAffinity(records.NodeScope, "server"),
		records.Or(records.Affinity(records.RackScope, "cache").Among(records.AllApplications), records.AttributeIs("disk", "ssd")),
	)
	fmt.Println(rule)
	// Output: and(0 to 0 of self/server per node, or(at least 1 of all/cache per rack, disk=ssd))
}

func TestConstraintAllows(t *testing.T) {
	counts := map[string]int{"node self a": 2, "rack self a": 5, "node all b": 1}
	site := records.Site{
		Partition: "gpu", Attributes: map[string]string{"rm.yarn.io/os": "linux", "nm.yarn.io/zone": "east"},
		Count: func(scope records.Scope, namespace, tag string) int {
			return counts[fmt.Sprint(scope, " ", namespace, " ", tag)]
		},
	}
	yes, no := records.InPartition("gpu"), records.InPartition("")
	for _, c := range []records.Constraint{
		{}, yes, records.And(yes, yes), records.Or(no, yes),
		records.Affinity(records.NodeScope, "a"), records.AntiAffinity(records.NodeScope, "b"), records.Cardinality(records.NodeScope, 2, 2, "a"),
		records.AttributeIs("os", "linux"), records.AttributeIs("nm.yarn.io/zone", "east"), records.AttributeIsNot("absent", "x"),
	} {
		require.NoError(t, c.Validate(), "%v", c)
		require.True(t, c.Allows(site), "%v", c)
	}
	for _, c := range []records.Constraint{
		no, records.And(yes, no), records.Or(no, no),
		records.Affinity(records.NodeScope, "a", "b"), records.AntiAffinity(records.NodeScope, "b").Among(records.AllApplications),
		records.Cardinality(records.RackScope, 0, 4, "a"), records.AttributeIs("zone", "east"), records.AttributeIsNot("os", "linux"),
	} {
		require.False(t, c.Allows(site), "%v", c)
	}
}

func TestConstraintValidate(t *testing.T) {
	cycle := records.And(records.InPartition("p"))
	cycle.Parts[0] = cycle
	wide := records.InPartition("p")
	for range 15 {
		wide = records.And(wide, wide, wide)
	}
	for text, c := range map[string]records.Constraint{
		"neither node nor rack": records.Affinity("host", "a"),
		"no range":              records.Cardinality(records.NodeScope, 2, 1, "a"),
		"no tag":                records.Affinity(records.NodeScope),
		"not a namespace":       records.Affinity(records.NodeScope, "a").Among("others"),
		"not an ID":             records.Affinity(records.NodeScope, "a").Among("app-id/7"),
		"takes a namespace":     records.And(records.InPartition("p")).Among(records.AllApplications),
		"no attribute":          records.AttributeIs("", "x"),
		"no parts":              records.Or(),
		"is empty":              records.And(records.Constraint{}),
		"20 deep":               cycle,
		"10000 parts":           wide,
	} {
		require.ErrorContains(t, c.Validate(), text)
	}
}

func TestHistogramBoundsAreInclusive(t *testing.T) {
	const first = time.Duration(1 << 18)
	var h records.Histogram
	for _, d := range []time.Duration{0, first, first + 1, 2 * first, time.Hour} {
		h.Observe(d)
	}
	counts := h.Cumulative()
	require.EqualValues(t, 2, counts[first.Seconds()])
	require.EqualValues(t, 4, counts[(2*first).Seconds()])
	require.EqualValues(t, 4, counts[(first<<22).Seconds()])
	require.EqualValues(t, 5, h.Count)
	require.Equal(t, time.Hour+4*first+1, h.Sum)
}

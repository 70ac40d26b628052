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

func TestEveryKindOfConstraintIsValid(t *testing.T) {
	part := records.InPartition("")
	for _, c := range []records.Constraint{
		{}, part, records.And(part, part), records.Or(part), records.Cardinality(records.RackScope, 2, 2, "a"),
		records.Affinity(records.NodeScope, "a").Among("app-id/application_1_0001"), records.AntiAffinity(records.NodeScope, "b").Among("app-tag/t"),
		records.AttributeIs("os", "linux"), records.AttributeIsNot("os", ""),
	} {
		require.NoError(t, c.Validate(), "%v", c)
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

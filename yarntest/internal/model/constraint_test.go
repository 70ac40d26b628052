package model

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/records"
)

func TestWhichConstraintsASiteMeets(t *testing.T) {
	counts := map[string]int{"node self a": 2, "rack self a": 5, "node all b": 1}
	s := site{
		partition: "gpu", attributes: map[string]string{"rm.yarn.io/os": "linux", "nm.yarn.io/zone": "east"},
		count: func(scope records.Scope, namespace, tag string) int {
			return counts[fmt.Sprint(scope, " ", namespace, " ", tag)]
		},
	}
	yes, no := records.InPartition("gpu"), records.InPartition("")
	for _, c := range []records.Constraint{
		{}, yes, records.And(yes, yes), records.Or(no, yes),
		records.Affinity(records.NodeScope, "a"), records.AntiAffinity(records.NodeScope, "b"), records.Cardinality(records.NodeScope, 2, 2, "a"),
		records.AttributeIs("os", "linux"), records.AttributeIs("nm.yarn.io/zone", "east"), records.AttributeIsNot("absent", "x"),
	} {
		require.True(t, s.meets(c), "%v", c)
	}
	for _, c := range []records.Constraint{
		no, records.And(yes, no), records.Or(no, no),
		records.Affinity(records.NodeScope, "a", "b"), records.AntiAffinity(records.NodeScope, "b").Among(records.AllApplications),
		records.Cardinality(records.RackScope, 0, 4, "a"), records.AttributeIs("zone", "east"), records.AttributeIsNot("os", "linux"),
	} {
		require.False(t, s.meets(c), "%v", c)
	}
}

package records_test

import (
	"encoding/json"
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/records"
)

func disk(value int64, unit string) records.Resource {
	return records.Resource{}.WithQuantity("disk", records.Quantity{Value: value, Unit: unit})
}

func ExampleResource() {
	worker := records.Resource{MemoryMB: 4096, VCores: 2}.With(records.GPU, 1)
	node := records.Resource{MemoryMB: 65536, VCores: 32}.With(records.GPU, 4)
	fmt.Println(worker.Times(4), worker.Times(4).Fits(node), worker.Times(5).Fits(node))
	// Output: <memory:16384, vCores:8, yarn.io/gpu: 4> true false
}

func TestResourcesAreEqualWhateverTheOrderOfBuilding(t *testing.T) {
	var none records.Resource
	sizes := map[records.Resource]bool{none.With("a", 1).With("b", 2).With("c", 3): true, none: true}
	require.True(t, sizes[none.With("c", 3).With("a", 9).With("b", 2).With("a", 1)])
	require.True(t, sizes[none.With("a", 1).With("a", 0)])
	require.False(t, sizes[none.With("a", 1).With("c", 3)])
}

func TestArithmeticConvertsUnits(t *testing.T) {
	require.Equal(t, disk(1536, "Mi"), disk(1, "Gi").Add(disk(512, "Mi")))
	require.Equal(t, disk(2024, ""), disk(1, "Ki").Add(disk(1, "k")))
	require.Equal(t, disk(-500, "m"), disk(1, "").Sub(disk(1500, "m")))
	require.Zero(t, disk(1, "Gi").Sub(disk(1024, "Mi")))
	require.True(t, disk(1024, "Mi").Fits(disk(1, "Gi")))
	require.False(t, disk(1, "Gi").Fits(disk(1, "G")))
	require.False(t, disk(1, "").Fits(records.Resource{}))
	require.Equal(t, disk(1, "G"), disk(1, "Gi").Min(disk(1, "G").With("x", 1)))
	require.Equal(t, disk(1, "Gi").With("x", 1), disk(1, "Gi").Max(disk(1, "G").With("x", 1)))
}

func TestArithmeticDoesNotWrap(t *testing.T) {
	huge := records.Resource{MemoryMB: math.MaxInt64, VCores: math.MaxInt32}.With("x", math.MaxInt64)
	require.Equal(t, huge, huge.Add(huge))
	require.Equal(t, huge, huge.Times(3))
}

func TestConversionSaysWhenItLoses(t *testing.T) {
	for _, c := range []struct {
		from  records.Quantity
		unit  string
		value int64
		exact bool
	}{
		{records.Quantity{Value: 2, Unit: "Gi"}, "Mi", 2048, true},
		{records.Quantity{Value: 4}, "Gi", 0, false},
		{records.Quantity{Value: 1, Unit: "P"}, "p", math.MaxInt64, false},
		{records.Quantity{Value: 1, Unit: "GB"}, "", 0, false},
	} {
		value, exact := c.from.In(c.unit)
		require.Equal(t, []any{c.value, c.exact}, []any{value, exact}, "%v in %q", c.from, c.unit)
	}
}

func TestHadoopsNamesSetTheFields(t *testing.T) {
	r := records.Resource{}.WithQuantity("memory-mb", records.Quantity{Value: 2, Unit: "Gi"}).With("vcores", 3)
	require.Equal(t, records.Resource{MemoryMB: 2048, VCores: 3}, r)
}

func TestValidateNamesTheFault(t *testing.T) {
	require.NoError(t, disk(1, "Gi").Validate())
	require.ErrorContains(t, disk(1, "GB").Validate(), `disk has the unknown unit "GB"`)
	require.ErrorContains(t, disk(-1, "").Validate(), "disk is negative")
	require.ErrorContains(t, records.Resource{MemoryMB: -1}.Validate(), "negative")
}

func TestNamedResourcesSurviveJSON(t *testing.T) {
	in := disk(3, "Gi").With(records.GPU, 2).Add(records.Resource{MemoryMB: 1, VCores: 2})
	text, err := json.Marshal(in)
	require.NoError(t, err)
	var out records.Resource
	require.NoError(t, json.Unmarshal(text, &out))
	require.Equal(t, in, out)
}

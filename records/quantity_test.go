package records_test

import (
	"encoding/json"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/records"
)

func TestMemoryInAnUnknownUnitIsReported(t *testing.T) {
	for _, name := range []string{"memory-mb", "vcores"} {
		size := records.Resource{}.WithQuantity(name, records.Quantity{Value: 4, Unit: "GB"})
		require.ErrorContains(t, size.Validate(), name+` has the unknown unit "GB"`)
	}
}

func TestReadingManyNamedResourcesTakesLinearWork(t *testing.T) {
	const n = 2000
	named := map[string]records.Quantity{}
	for i := range n {
		named[strconv.Itoa(i)] = records.Quantity{Value: 1}
	}
	text, err := json.Marshal(map[string]any{"Named": named})
	require.NoError(t, err)
	var size records.Resource
	require.Less(t, testing.AllocsPerRun(1, func() { require.NoError(t, json.Unmarshal(text, &size)) }), 50.0*n)
	require.EqualValues(t, 1, size.Get("1999").Value)
}

func FuzzQuantities(f *testing.F) {
	f.Add(int32(3), "Gi", int32(-500), "m")
	f.Add(int32(1), "GB", int32(1), "")
	f.Fuzz(func(t *testing.T, a int32, aUnit string, b int32, bUnit string) {
		p, q := records.Quantity{Value: int64(a), Unit: aUnit}, records.Quantity{Value: int64(b), Unit: bUnit}
		require.Equal(t, p.Compare(q), -q.Compare(p))
		if value, exact := p.In(bUnit); exact {
			require.Zero(t, p.Compare(records.Quantity{Value: value, Unit: bUnit}))
		}
		r, s := records.Resource{}.WithQuantity("x", p), records.Resource{}.WithQuantity("x", q)
		require.Equal(t, p.Compare(q) <= 0, r.Fits(s))
		require.Equal(t, p.Compare(q), r.Sub(s).Get("x").Compare(records.Quantity{}))
		require.True(t, r.Min(s).Fits(r.Max(s)))
	})
}

func FuzzResourceJSON(f *testing.F) {
	f.Add([]byte(`{"MemoryMB":1,"VCores":2,"Named":{"disk":{"Value":3,"Unit":"Gi"},"memory-mb":{"Value":1,"Unit":"G"}}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		var size, again records.Resource
		if json.Unmarshal(text, &size) != nil {
			return
		}
		text, err := json.Marshal(size)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(text, &again))
		require.Equal(t, size, again)
	})
}

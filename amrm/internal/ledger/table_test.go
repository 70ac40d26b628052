package ledger

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestATableAgreesWithAMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var got table[int]
	want := map[slot]*int{}
	for i := range 20_000 {
		s := slot{random.Int64N(2), []int64{0, -40, 1 << 40, math.MaxInt64 - 40}[random.IntN(4)] + random.Int64N(41)}
		require.Same(t, want[s], got.get(s), "%v", s)
		if filling := i/2000%2 == 0; filling && random.IntN(4) > 0 {
			want[s] = new(i)
		} else {
			delete(want, s)
		}
		got.set(s, want[s])
	}
	require.ElementsMatch(t, slices.Collect(maps.Values(want)), slices.Collect(got.all()))
	for s := range want {
		got.set(s, nil)
	}
	require.Empty(t, got.pages.m)
}

package amrm_test

import (
	"math"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func TestAnExcerptIsTheStartOfASnapshot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := yarntest.New(t, yarntest.Config{Nodes: []yarntest.Node{{Count: 10}}})
		rm := register(t, cluster.NewApplication(yarntest.AppConfig{}).AMConfig())
		for i := range 200 {
			ask, err := rm.Ask(amrm.Request{Count: 2, Priority: int32(i % 7), Resource: records.Resource{MemoryMB: 1024, VCores: 1}})
			require.NoError(t, err)
			if i%3 == 0 { // which leaves it in its queue twice
				require.NoError(t, ask.Add(-2))
				require.NoError(t, ask.Add(1))
			}
			time.Sleep(time.Duration(i%2) * time.Second)
		}
		time.Sleep(time.Minute)
		rm.Release(rm.Containers()[1].ID)
		synctest.Wait()
		whole := rm.Snapshot()
		require.Greater(t, len(whole.Asks), 100)
		require.Len(t, whole.Containers, 79)
		for _, n := range []int{-1, 0, 1, 2, 10, 79, 100, math.MaxInt} {
			got := rm.Excerpt(n, n)
			require.True(t, slices.EqualFunc(whole.Asks[:min(max(n, 0), len(whole.Asks))], got.Asks,
				func(a, b amrm.AskState) bool { return a.Ask == b.Ask }), n)
			require.True(t, slices.EqualFunc(whole.Containers[:min(max(n, 0), 79)], got.Containers,
				func(a, b amrm.Held) bool { return a.Container.ID == b.Container.ID }), n)
		}
	})
}

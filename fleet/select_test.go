package fleet_test

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/yarntest"
)

func TestSelectAgreesWithTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := yarntest.New(t, yarntest.Config{})
		app := cluster.NewApplication(yarntest.AppConfig{})
		rm, err := amrm.Register(t.Context(), app.AMConfig())
		require.NoError(t, err)
		defer rm.Close()
		a, b := role("a", 2050), role("b", 5)
		a.MaxRunning = 4
		f, err := fleet.New(rm, fleet.Config{Roles: []fleet.Role{a, role("none", 0), b}})
		require.NoError(t, err)
		require.Equal(t, app.ID(), f.Application())
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() { ended <- f.Run(ctx) }()
		defer func() { cancel(); require.ErrorIs(t, <-ended, context.Canceled) }()
		time.Sleep(time.Minute)
		for task := range f.Tasks() {
			if task.State == fleet.Running && task.Index%2 == 1 {
				cluster.EndContainer(task.Container.ID, 0)
			}
		}
		require.NoError(t, f.Scale("b", 4))
		time.Sleep(time.Minute)
		require.Len(t, f.Summary().Roles[0].States, 3)

		for _, name := range []string{"", "a", "b", "none", "unknown"} {
			for _, states := range [][]fleet.State{nil, {fleet.Running}, {fleet.Succeeded, fleet.Waiting, fleet.Stopped}, {fleet.Failed}, {200}} {
				all := slices.DeleteFunc(slices.Collect(f.Tasks()), func(task fleet.Task) bool {
					return name != "" && task.Role != name || states != nil && !slices.Contains(states, task.State)
				})
				for _, offset := range []int{-1, 0, 1, 2, 3, 5, 1019, 1023, 1024, 2043, 2047, 2049, 2050, 2054, 2055} {
					for _, limit := range []int{-1, 0, 1, 3, 100} {
						selection := fleet.Selection{Role: name, States: states, Offset: offset, Limit: limit}
						page, matching := f.Select(selection)
						rest := all[min(max(offset, 0), len(all)):]
						require.Equal(t, len(all), matching, selection)
						require.True(t, slices.EqualFunc(rest[:min(max(limit, 0), len(rest))], page, func(a, b fleet.Task) bool {
							return a.String() == b.String() && a.State == b.State
						}), selection)
					}
				}
			}
		}
	})
}

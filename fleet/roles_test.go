package fleet_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func only(roles ...fleet.Role) fleet.Config { return fleet.Config{Roles: roles} }

func TestTasksFlowThroughACap(t *testing.T) {
	inWorld(t, nodes(3, 8), func(w *world) {
		farm := role("task", 40)
		farm.MaxRunning = 4
		w.start(only(farm), aMinute)
		w.pass(5*time.Minute + 30*time.Second)
		require.Len(w, w.app.Live(), 4)
		require.Zero(w, w.app.Pending())
		require.InDelta(w, 0.5, w.app.Report().Progress, 0.001)
		require.Equal(w, map[fleet.State]int{fleet.Succeeded: 20, fleet.Running: 4, fleet.Waiting: 16}, w.f().Summary().Roles[0].States)

		w.ends(records.Succeeded)
		require.NoError(w, w.err)
		require.Len(w, w.runs(""), 40)
		require.Len(w, w.latest, 40)
	})
}

func TestEventsAndSnapshotShowEachState(t *testing.T) {
	inWorld(t, nodes(1, 1), func(w *world) {
		w.start(only(role("task", 1)), func(p *process) int { return p.work(time.Minute, 2-p.attempt) })
		w.pass(time.Second)
		before := w.f().Tasks()
		w.ends(records.Succeeded)
		var states []fleet.State
		for _, ev := range eventsOf[fleet.TaskChanged](w) {
			states = append(states, ev.Task.State)
		}
		require.Equal(w, []fleet.State{
			fleet.Allocated, fleet.Starting, fleet.Running, fleet.BackingOff, fleet.Waiting,
			fleet.Allocated, fleet.Starting, fleet.Running, fleet.Succeeded,
		}, states)
		for task := range before {
			require.Equal(w, fleet.Running, task.State, "a snapshot does not change")
		}
		last := w.task("task[0]")
		require.Equal(w, []int{2, 1}, []int{last.Attempt, last.Failures})
		require.Equal(w, w.runs("")[1].container.ID, last.Container.ID)
		require.Contains(w, last.LogURL(), last.Container.ID.String())
	})
}

func TestBatchRolesDecideAndTheRestAreStopped(t *testing.T) {
	inWorld(t, nodes(1, 8), func(w *world) {
		broken := role("broken", 1)
		broken.Kind = fleet.Sidecar
		worker := role("worker", 2)
		worker.AfterStarted = []string{"broken"}
		w.start(only(worker, service("ps", 1), broken), func(p *process) int {
			switch p.name {
			case "broken[0]":
				return 1
			case "ps[0]":
				return forever(p)
			}
			return aMinute(p)
		})
		w.ends(records.Succeeded)
		require.Equal(w, fleet.Failed, w.task("broken[0]").State)
		require.Equal(w, fleet.Stopped, w.task("ps[0]").State)
		require.Empty(w, w.running())
	})
}

func TestAServiceIsRestartedAfterAnyExit(t *testing.T) {
	inWorld(t, nodes(1, 8), func(w *world) {
		w.start(only(service("web", 1)), func(p *process) int { return p.work(time.Hour, 0) })
		w.pass(10*time.Hour + 30*time.Minute)
		require.Equal(w, []string{"web[0]#11"}, w.running(), "failures an hour apart are outside the window")
		w.f().Stop(records.Ended, "retired")
		require.Equal(w, "retired", w.ends(records.Ended))
		require.NoError(w, w.err)
		require.ErrorIs(w, w.f().Scale("web", 2), fleet.ErrEnded)
	})
}

func TestScalingKeepsIndexesStable(t *testing.T) {
	inWorld(t, nodes(1, 4), func(w *world) {
		w.start(only(service("web", 2)), forever)
		w.pass(time.Second)
		require.NoError(w, w.f().Scale("web", 6))
		w.pass(5 * time.Second)
		require.Equal(w, []string{"web[0]#1", "web[1]#1", "web[2]#1", "web[3]#1"}, w.running())
		require.Equal(w, 2, w.app.Pending())

		require.NoError(w, w.f().Scale("web", 1))
		require.NoError(w, w.f().Scale("web", 2)) // while web[1] is still stopping
		w.pass(5 * time.Second)
		require.Equal(w, []string{"web[0]#1", "web[1]#2"}, w.running())
		require.Len(w, w.app.Live(), 2)
		require.Zero(w, w.app.Pending())

		require.ErrorContains(w, w.f().Scale("db", 1), `no role "db"`)
		require.ErrorContains(w, w.f().Scale("web", -1), "count of -1")
	})
}

func TestRolesStartInOrder(t *testing.T) {
	inWorld(t, nodes(1, 2), func(w *world) {
		prepare, db, load := role("prepare", 3), service("db", 1), role("load", 1)
		db.AfterFinished, load.AfterStarted = []string{"prepare"}, []string{"db"}
		w.start(only(load, db, prepare), func(p *process) int {
			if p.name == "db[0]" {
				return forever(p)
			}
			return aMinute(p)
		})
		w.ends(records.Succeeded)
		require.False(w, w.runs("db[0]")[0].start.Before(w.runs("prepare[2]")[0].end))
		require.True(w, w.runs("load[0]")[0].start.After(w.runs("db[0]")[0].start))
	})
}

func TestCancellingStopsContainersAndUnregisters(t *testing.T) {
	inWorld(t, nodes(2, 1), func(w *world) {
		w.start(only(service("web", 2)), forever)
		w.pass(time.Second)
		w.cluster.DisconnectNode(w.task("web[1]").Container.Node)
		began := time.Now()
		w.cancel()
		require.Contains(w, w.ends(records.Killed), "told to stop")
		require.Less(w, time.Since(began), 30*time.Second)
		require.ErrorIs(w, w.err, context.Canceled)
		require.Equal(w, began.Unix(), w.runs("web[0]")[0].end.Unix())
	})
}

func TestCancellingEndsInTimeWithNoRM(t *testing.T) {
	inWorld(t, nodes(1, 1), func(w *world) {
		w.start(only(service("web", 1)), forever)
		w.pass(time.Second)
		w.cluster.StopRM()
		w.cancel()
		w.pass(30 * time.Second)
		require.ErrorIs(w, w.err, context.Canceled)
		require.Empty(w, w.running())
	})
}

func TestBadDeclarationsAreRefusedBeforeAnyAsk(t *testing.T) {
	with := func(name string, change func(*fleet.Role)) fleet.Role {
		r := role(name, 1)
		change(&r)
		return r
	}
	after := func(name, other string) fleet.Role {
		return with(name, func(r *fleet.Role) { r.AfterStarted = []string{other} })
	}
	done := with("b", func(r *fleet.Role) { r.AfterFinished = []string{"a"} })
	ganged := func(names []string, roles ...fleet.Role) fleet.Config {
		return fleet.Config{Roles: roles, Gangs: []fleet.Gang{{Roles: names}}}
	}
	for want, cfg := range map[string]fleet.Config{
		"no role is a Batch":      only(with("a", func(r *fleet.Role) { r.Kind = fleet.Sidecar })),
		"used twice":              only(role("a", 1), role("a", 1)),
		"no Launch":               only(with("a", func(r *fleet.Role) { r.Launch = nil })),
		"count of 2000000000":     only(role("a", 2e9)),
		"set the role's Count":    only(with("a", func(r *fleet.Role) { r.Request.Count = 2 })),
		`no role "c"`:             only(role("a", 1), after("b", "c")),
		"cycle: a -> b -> a":      only(after("a", "b"), after("b", "a")),
		"which is a service":      only(service("a", 1), done),
		"999999":                  only(role("a", 1), with("b", func(r *fleet.Role) { r.AfterStarted, r.Request.Resource.MemoryMB = []string{"a"}, 999999 })),
		`no role "x"`:             ganged([]string{"x"}, role("a", 1)),
		"in a gang already":       ganged([]string{"a", "a"}, role("a", 1)),
		"in the same gang":        ganged([]string{"a", "b"}, role("a", 1), done),
		"a gang runs all at once": ganged([]string{"a"}, with("a", func(r *fleet.Role) { r.MaxRunning = 1 })),
		"cycle: x -> y -> x":      ganged([]string{"x", "z"}, role("x", 1), after("y", "x"), after("z", "y")),
	} {
		inWorld(t, nodes(1, 8), func(w *world) {
			app := w.cluster.NewApplication(yarntest.AppConfig{})
			require.ErrorContains(w, fleet.Run(w.Context(), app.AMConfig(), cfg), want)
			require.Empty(w, app.Containers())
			require.Contains(w, app.Report().Diagnostics, want)
		})
	}
}

func TestAnAskThatTheRMRefusesFailsTheFleet(t *testing.T) {
	inWorld(t, nodes(1, 8), func(w *world) {
		tagged := role("task", 2)
		tagged.Request.Tags = []string{"t"}
		w.start(only(tagged), aMinute)
		w.ends(records.Failed)
		require.ErrorIs(w, w.err, records.ErrFeatureDisabled)
	})
}

func TestLaunchMayUseTheFleetAndMayFail(t *testing.T) {
	inWorld(t, nodes(1, 8), func(w *world) {
		broken, r := errors.New("no launch today"), role("task", 1)
		r.Launch = func(task fleet.Task) (records.Launch, error) {
			require.Equal(w, task.Container.ID, w.task("task[0]").Container.ID)
			return records.Launch{}, broken
		}
		w.start(only(r), aMinute)
		require.Contains(w, w.ends(records.Failed), "task[0] failed: no launch today")
		require.ErrorIs(w, w.err, broken)
		require.Equal(w, 4, w.task("task[0]").Attempt)
	})
}

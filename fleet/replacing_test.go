package fleet_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func TestSupportIsNeededButNotWaitedFor(t *testing.T) {
	for exit, want := range map[int]records.FinalStatus{0: records.Succeeded, 1: records.Failed} {
		inWorld(t, nodes(1, 3), func(w *world) {
			support := role("support", 2)
			support.Kind, support.Retry.Max = fleet.Support, fleet.NoRetries
			w.start(fleet.Config{Roles: []fleet.Role{role("work", 1), support}}, func(p *process) int {
				switch p.name {
				case "support[0]":
					return p.work(time.Second, exit)
				case "support[1]":
					return forever(p)
				}
				return aMinute(p)
			})
			w.ends(want)
			require.Len(w, w.runs(""), 3)
		})
	}
}

func TestLossesCanCountAsFailures(t *testing.T) {
	for _, together := range []bool{false, true} {
		inWorld(t, nodes(2, 2), func(w *world) {
			once := role("once", 2)
			once.Retry = fleet.Retry{Max: fleet.NoRetries, CountLosses: true}
			w.start(gangOf(fleet.Gang{RestartTogether: together}, once), forever)
			w.pass(time.Minute)
			w.cluster.Preempt(w.task("once[1]").Container.ID, 0)
			require.Regexp(w, `once\[1\] failed.*preempted`, w.ends(records.Failed))
			require.Len(w, w.runs(""), 2)
		})
	}
}

func TestMembersReplacedAloneAndRestartOnDemand(t *testing.T) {
	inWorld(t, nodes(2, 2), func(w *world) {
		w.start(gangOf(fleet.Gang{RestartTogether: true, ReplacedAlone: []string{"worker"}}, role("chief", 1), role("worker", 2)), forever)
		w.pass(time.Minute)
		w.cluster.EndContainer(w.task("worker[1]").Container.ID, 1)
		w.pass(time.Minute)
		require.Equal(w, []string{"chief[0]#1", "worker[0]#1", "worker[1]#2"}, w.running())

		require.Error(w, w.f().Restart("nobody", "why"))
		require.NoError(w, w.f().Restart("worker", "why"))
		w.pass(time.Minute)
		require.Equal(w, []string{"chief[0]#3", "worker[0]#3", "worker[1]#3"}, w.running())
		require.Equal(w, []any{0, "why"}, []any{w.task("chief[0]").Failures, w.task("chief[0]").Reason})

		w.cluster.Preempt(w.task("chief[0]").Container.ID, 0)
		w.pass(time.Minute)
		require.Equal(w, []string{"chief[0]#4", "worker[0]#4", "worker[1]#4"}, w.running())
	})
}

func TestATaskHoldsOutForItsLastNode(t *testing.T) {
	inWorld(t, nodes(4, 4), func(w *world) {
		homely := role("homely", 1)
		homely.LastNodeWait, homely.Retry.Max = time.Minute, fleet.Unlimited
		w.start(fleet.Config{Roles: []fleet.Role{homely}, Exclusion: fleet.Exclusion{Failures: -1}}, forever)
		w.pass(time.Second)
		endAndFind := func(wait time.Duration) fleet.Task {
			w.cluster.EndContainer(w.task("homely[0]").Container.ID, 1)
			w.pass(wait)
			return w.task("homely[0]")
		}
		home := w.task("homely[0]").Container.Node
		w.cluster.AddNode(yarntest.Node{Resource: slot.Times(8)})
		for attempt := 2; attempt < 5; attempt++ {
			again := endAndFind(20 * time.Second)
			require.Equal(w, []any{attempt, home}, []any{again.Attempt, again.Container.Node})
		}

		w.cluster.DecommissionNode(home, time.Hour)
		require.Equal(w, fleet.Waiting, endAndFind(50*time.Second).State)
		w.pass(30 * time.Second)
		moved := w.task("homely[0]")
		require.Equal(w, fleet.Running, moved.State)
		require.NotEqual(w, home, moved.Container.Node)

		w.cluster.LoseNode(moved.Container.Node)
		w.pass(15 * time.Second)
		require.Equal(w, fleet.Running, w.task("homely[0]").State, "a lost node is not waited for")
		require.Zero(w, w.app.Pending())
		require.NoError(w, w.app.Check())
	})
}

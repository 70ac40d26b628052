package fleet_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func gangOf(g fleet.Gang, roles ...fleet.Role) fleet.Config {
	for _, r := range roles {
		g.Roles = append(g.Roles, r.Name)
	}
	return fleet.Config{Roles: roles, Gangs: []fleet.Gang{g}}
}

func TestNothingStartsUntilTheGangIsWhole(t *testing.T) {
	inWorld(t, nodes(3, 1), func(w *world) {
		worker := role("worker", 3)
		worker.AfterStarted = []string{"ps"}
		w.start(gangOf(fleet.Gang{}, worker, role("ps", 1)), aMinute)
		w.pass(time.Minute)
		require.Len(w, w.app.Live(), 3)
		require.Empty(w, w.runs(""))
		w.cluster.AddNode(yarntest.Node{Resource: slot})
		w.ends(records.Succeeded)
		require.Equal(w, "ps[0]", w.runs("")[0].name)
	})
}

func TestAGangThatDoesNotFitSaysWhatWasMissing(t *testing.T) {
	inWorld(t, nodes(3, 1), func(w *world) {
		w.start(gangOf(fleet.Gang{Timeout: time.Minute, MaxTries: 2}, role("worker", 5)), aMinute)
		require.Regexp(w, `try 2\): missing 2 of 5 worker at <memory:1024, vCores:1> each; the headroom was <memory:0`, w.ends(records.Failed))
		require.ErrorIs(w, w.err, fleet.ErrGangUnfilled)
		require.Equal(w, yarntest.Released, w.app.Containers()[0].State, "it let go between the tries")
		require.Empty(w, w.runs(""))
	})
}

func TestTwoGangsThatBlockEachOtherBothFinish(t *testing.T) {
	inWorld(t, nodes(6, 1), func(a *world) {
		b := a.another()
		a.cluster.SetManual(true)
		for half, w := range []*world{a, b} {
			w.start(gangOf(fleet.Gang{Timeout: time.Minute}, fragile("worker", 4)), aMinute)
			w.pass(time.Second)
			for _, node := range w.cluster.Nodes()[3*half:][:3] {
				_, err := w.app.Grant(w.app.Asks()[0], node)
				require.NoError(w, err)
			}
		}
		a.cluster.SetManual(false)
		a.pass(30 * time.Second)
		require.Equal(a, []int{3, 3, 0, 0}, []int{len(a.app.Live()), len(b.app.Live()), len(a.runs("")), len(b.runs(""))})
		a.ends(records.Succeeded)
		b.ends(records.Succeeded)
	})
}

func TestGrantsThatExpireWhileTheGangFillsAreReplaced(t *testing.T) {
	inWorld(t, nodes(3, 1), func(w *world) {
		w.start(gangOf(fleet.Gang{Timeout: time.Hour, RestartTogether: true}, fragile("worker", 4)), aMinute)
		w.pass(10*time.Minute - 2*time.Second)
		early := w.app.Live()
		w.cluster.AddNode(yarntest.Node{Resource: slot})
		w.ends(records.Succeeded)
		require.Len(w, w.runs(""), 4)
		require.Len(w, early, 3)
		for _, c := range early {
			now, _ := w.app.Container(c.ID)
			require.Zero(w, now.Starts)
		}
	})
}

func TestGrantsOfARestartedRMAreReplacedBeforeTheGangStarts(t *testing.T) {
	inWorld(t, nodes(3, 1), func(w *world) {
		w.start(gangOf(fleet.Gang{}, fragile("worker", 4)), aMinute)
		w.pass(time.Second)
		w.cluster.RestartRM()
		w.cluster.AddNode(yarntest.Node{Resource: slot})
		w.pass(30 * time.Second)
		require.Equal(w, []string{"worker[0]#1", "worker[1]#1", "worker[2]#1", "worker[3]#1"}, w.running())
	})
}

func TestAGangRestartsAsAWhole(t *testing.T) {
	inWorld(t, nodes(3, 1), func(w *world) {
		w.start(gangOf(fleet.Gang{RestartTogether: true}, role("worker", 3)), func(p *process) int {
			switch {
			case p.name == "worker[0]":
				return 0
			case p.name == "worker[1]" && p.attempt == 1:
				return p.work(10*time.Second, 1)
			}
			return aMinute(p)
		})
		w.ends(records.Succeeded)
		for task := range w.f().Tasks() {
			require.Equal(w, []int{2, 1}, []int{task.Attempt, task.Failures}, task)
		}
		require.Len(w, w.runs(""), 6)
	})
}

func TestAGangFailsInTheNameOfItsFirstFailure(t *testing.T) {
	inWorld(t, nodes(3, 1), func(w *world) {
		w.start(gangOf(fleet.Gang{RestartTogether: true}, role("worker", 3)), func(p *process) int {
			if p.name == "worker[2]" {
				return p.work(time.Second, 9)
			}
			return p.work(5*time.Second, 1)
		})
		require.Regexp(w, `worker\[2\] failed in attempt 4.*exit status 9`, w.ends(records.Failed))
	})
}

func TestAPreemptedMemberExcusesThoseThatCrashWithIt(t *testing.T) {
	inWorld(t, nodes(3, 1), func(w *world) {
		w.start(gangOf(fleet.Gang{RestartTogether: true}, fragile("worker", 3)), aMinute)
		w.pass(10*time.Second + time.Millisecond)
		w.cluster.EndContainer(w.task("worker[0]").Container.ID, 1)
		w.cluster.Preempt(w.task("worker[1]").Container.ID, 0)
		w.ends(records.Succeeded)
		require.Len(w, w.runs(""), 6)
	})
}

func TestMembersAreOtherwiseReplacedOneByOne(t *testing.T) {
	inWorld(t, nodes(3, 1), func(w *world) {
		w.start(gangOf(fleet.Gang{}, service("worker", 3)), forever)
		w.pass(time.Second)
		w.cluster.EndContainer(w.task("worker[1]").Container.ID, 1)
		w.pass(10 * time.Second)
		require.Equal(w, []string{"worker[0]#1", "worker[1]#2", "worker[2]#1"}, w.running())
	})
}

func TestScalingRestartsAGangThatRestartsTogether(t *testing.T) {
	inWorld(t, nodes(3, 1), func(w *world) {
		w.start(gangOf(fleet.Gang{RestartTogether: true}, fragile("worker", 2)), forever)
		w.pass(time.Second)
		require.NoError(w, w.f().Scale("worker", 3))
		w.pass(10 * time.Second)
		require.Equal(w, []string{"worker[0]#2", "worker[1]#2", "worker[2]#2"}, w.running())
	})
}

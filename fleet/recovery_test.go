package fleet_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func (w *world) journalled(cfg fleet.Config) fleet.Config {
	cfg.Journal = w.TempDir()
	return cfg
}

func TestANewAttemptAdoptsWhatRunsAndSkipsWhatIsDone(t *testing.T) {
	inWorld(t, nodes(2, 2), func(w *world) {
		cfg := w.journalled(only(fragile("task", 10)))
		w.start(cfg, aMinute)
		w.pass(90 * time.Second)
		before := w.task("task[5]")
		w.app.KillAM()
		w.pass(5 * time.Second)
		after := w.task("task[5]")
		require.Equal(w, []any{true, fleet.Running, 1, before.Container.ID}, []any{after.Adopted, after.State, after.Attempt, after.Container.ID})
		w.ends(records.Succeeded)
		require.Len(w, w.runs(""), 10)
		left, err := os.ReadDir(cfg.Journal)
		require.NoError(w, err)
		require.Empty(w, left)
	})
}

func TestTasksThatEndWhileNoAMRunsAreNotRepeated(t *testing.T) {
	inWorld(t, nodes(1, 2), func(w *world) {
		w.start(w.journalled(only(fragile("task", 2))), aMinute)
		w.pass(time.Second)
		w.cluster.Inject(yarntest.Fault{Method: yarntest.Register, Delay: 90 * time.Second})
		w.app.KillAM()
		w.ends(records.Succeeded)
		require.Len(w, w.runs(""), 2)
	})
}

func TestOfThreeSurvivorsOneRunsOneNeverStartedAndOneIsLate(t *testing.T) {
	inWorld(t, nodes(3, 1), func(w *world) {
		w.cluster.Inject(yarntest.Fault{Method: yarntest.StartContainers, Node: w.cluster.Nodes()[2], DropRequest: true, Delay: time.Hour})
		w.start(w.journalled(only(fragile("task", 3))), forever)
		w.pass(time.Second)
		started := w.runs("")
		require.Len(w, started, 2)
		w.app.ReportLate(2*time.Second, started[1].container.ID)
		w.app.KillAM()
		w.pass(time.Minute)
		require.Len(w, w.running(), 3)
		require.Len(w, w.runs(""), 3)
		require.Len(w, w.app.Live(), 3)
		require.True(w, w.task(started[0].name).Adopted)
		require.True(w, w.task(started[1].name).Adopted)
	})
}

func TestTheWaitForALateSurvivorIsBounded(t *testing.T) {
	inWorld(t, nodes(1, 2), func(w *world) {
		w.start(w.journalled(only(fragile("task", 1))), forever)
		w.pass(time.Second)
		late := w.runs("")[0].container.ID
		clear(w.latest) // this overlap is the documented one
		w.app.ReportLate(5*time.Minute, late)
		w.app.KillAM()
		w.pass(20 * time.Second)
		require.Equal(w, fleet.Recovering, w.task("task[0]").State)
		w.pass(20 * time.Second)
		require.Equal(w, []string{"task[0]#1", "task[0]#2"}, w.running())
		w.pass(5 * time.Minute)
		require.Equal(w, []string{"task[0]#2"}, w.running())
	})
}

func TestWithoutAJournalSurvivorsAreStoppedAndTasksRunAgain(t *testing.T) {
	inWorld(t, nodes(2, 4), func(w *world) {
		w.start(only(fragile("task", 3)), aMinute)
		w.pass(time.Second)
		w.app.KillAM()
		w.ends(records.Succeeded)
		require.Len(w, w.runs(""), 6)
	})
}

func TestCountsAndFailuresOutliveTheAM(t *testing.T) {
	inWorld(t, nodes(1, 8), func(w *world) {
		web := service("web", 1)
		web.Retry.Max = 1
		w.start(w.journalled(only(web)), forever)
		w.pass(time.Second)
		require.NoError(w, w.f().Scale("web", 3))
		w.cluster.EndContainer(w.task("web[0]").Container.ID, 1)
		w.pass(10 * time.Second)
		w.app.KillAM()
		w.pass(10 * time.Second)
		require.Equal(w, []string{"web[0]#2", "web[1]#1", "web[2]#1"}, w.running())
		w.cluster.EndContainer(w.task("web[0]").Container.ID, 1)
		w.ends(records.Failed)
	})
}

func TestAGangIsAdoptedWholeOrRestarted(t *testing.T) {
	inWorld(t, nodes(2, 1), func(w *world) {
		w.start(w.journalled(gangOf(fleet.Gang{RestartTogether: true}, fragile("worker", 2))), forever)
		w.pass(time.Second)
		w.app.KillAM()
		w.pass(time.Minute)
		require.Equal(w, []string{"worker[0]#1", "worker[1]#1"}, w.running())
		victim := w.task("worker[1]").Container.ID
		w.app.KillAM()
		w.cluster.Preempt(victim, 0)
		w.pass(time.Minute)
		require.Equal(w, []string{"worker[0]#2", "worker[1]#2"}, w.running())
	})
}

func TestNothingStartsThatTheJournalDoesNotHold(t *testing.T) {
	inWorld(t, nodes(1, 2), func(w *world) {
		cfg := w.journalled(only(service("web", 1)))
		w.start(cfg, forever)
		w.pass(time.Second)
		require.NoError(w, os.Rename(cfg.Journal, cfg.Journal+".away"))
		require.NoError(w, os.WriteFile(cfg.Journal, nil, 0o600))
		require.NoError(w, w.f().Scale("web", 2))
		w.pass(5 * time.Minute)
		require.Equal(w, []string{"web[0]#1"}, w.running())
		require.NoError(w, os.Remove(cfg.Journal))
		require.NoError(w, os.Rename(cfg.Journal+".away", cfg.Journal))
		w.pass(2 * time.Minute)
		require.Equal(w, []string{"web[0]#1", "web[1]#1"}, w.running())
	})
}

func TestAJournalThatCannotBeMadeFailsTheApplicationByName(t *testing.T) {
	inWorld(t, nodes(1, 1), func(w *world) {
		cfg := only(role("task", 1))
		cfg.Journal = filepath.Join(w.TempDir(), "file")
		require.NoError(w, os.WriteFile(cfg.Journal, nil, 0o600))
		w.start(cfg, aMinute)
		require.Contains(w, w.ends(records.Failed), cfg.Journal)
		require.Empty(w, w.app.Containers())
	})
}

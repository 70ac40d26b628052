package fleet_test

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func fragile(name string, count int) fleet.Role {
	r := role(name, count)
	r.Retry.Max = fleet.NoRetries
	return r
}

func TestRetriesBackOffAndThenNameTheTask(t *testing.T) {
	inWorld(t, nodes(1, 8), func(w *world) {
		r := role("task", 2)
		r.Retry = fleet.Retry{Max: 3, Backoff: time.Minute, MaxBackoff: 3 * time.Minute}
		w.start(only(r), func(p *process) int {
			if p.name == "task[1]" {
				return 7
			}
			return forever(p)
		})
		diagnostics := w.ends(records.Failed)
		runs := w.runs("task[1]")
		require.Len(w, runs, 4)
		for i, pause := range []time.Duration{time.Minute, 2 * time.Minute, 3 * time.Minute} {
			earliest := runs[i].end.Add(pause)
			require.WithinRange(w, runs[i+1].start, earliest, earliest.Add(pause/5+3*time.Second))
		}
		last := runs[3].container
		for _, want := range []string{"task[1]", last.Node.String(), "failed with exit status 7", "http://" + last.NodeHTTPAddress + "/node/containerlogs/" + last.ID.String()} {
			require.Contains(w, diagnostics, want)
		}
		var failure *fleet.TaskError
		require.ErrorAs(w, w.err, &failure)
		require.EqualValues(w, 7, failure.Task.ExitStatus)
	})
}

func TestFailuresLeaveTheWindow(t *testing.T) {
	for lifetime, want := range map[time.Duration]records.FinalStatus{40 * time.Minute: records.Succeeded, 20 * time.Minute: records.Failed} {
		inWorld(t, nodes(1, 8), func(w *world) {
			r := role("task", 1)
			r.Retry = fleet.Retry{Max: 2, Window: time.Hour}
			w.start(only(r), func(p *process) int { return p.work(lifetime, 10-p.attempt) })
			w.ends(want)
		})
	}
}

func TestARoleHasOneBudgetForAllItsTasks(t *testing.T) {
	for budget, want := range map[int]records.FinalStatus{5: records.Succeeded, 4: records.Failed} {
		inWorld(t, nodes(1, 8), func(w *world) {
			r := role("task", 5)
			r.Retry.MaxInRole = budget
			w.start(only(r), func(p *process) int { return 2 - p.attempt })
			w.ends(want)
		})
	}
}

func TestOnlyFailuresAndOutOfMemoryUseRetries(t *testing.T) {
	inWorld(t, nodes(1, 8), func(w *world) {
		w.start(only(role("task", 6)), aMinute)
		w.pass(time.Second)
		exits := []records.ExitStatus{-105, -100, -102, -104, 1, 0}
		for task := range w.f().Tasks() {
			w.cluster.EndContainer(task.Container.ID, exits[task.Index])
		}
		w.ends(records.Succeeded)
		var failures, attempts []int
		for task := range w.f().Tasks() {
			failures, attempts = append(failures, task.Failures), append(attempts, task.Attempt)
		}
		require.Equal(w, []int{0, 0, 0, 1, 1, 0}, failures)
		require.Equal(w, []int{2, 2, 2, 2, 2, 1}, attempts)
	})
}

func TestTheClustersFaultsCostNoRetry(t *testing.T) {
	for name, fault := range map[string]func(*world, records.Container){
		"preemption": func(w *world, c records.Container) { w.cluster.Preempt(c.ID, 0) },
		"lost node":  func(w *world, c records.Container) { w.cluster.LoseNode(c.Node) },
		"node lost while the RM is down": func(w *world, c records.Container) {
			w.cluster.StopRM()
			w.cluster.LoseNode(c.Node)
			w.cluster.StartRM()
		},
		"refused start": func(w *world, c records.Container) {
			w.cluster.FailStarts(2, &records.RemoteError{Class: "org.apache.hadoop.yarn.exceptions.InvalidContainerException"})
			w.cluster.Preempt(c.ID, 0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, nodes(3, 1), func(w *world) {
				w.start(only(fragile("task", 1)), aMinute)
				w.pass(time.Second)
				fault(w, w.task("task[0]").Container)
				w.ends(records.Succeeded)
				require.Len(w, w.runs(""), 2)
			})
		})
	}
}

func TestStartsThatAlwaysFailEndTheFleet(t *testing.T) {
	inWorld(t, nodes(3, 1), func(w *world) {
		w.cluster.FailStarts(1000, &records.RemoteError{Class: "org.apache.hadoop.yarn.exceptions.YarnException", Message: "clock skew"})
		w.start(only(role("task", 1)), aMinute)
		require.Contains(w, w.ends(records.Failed), "clock skew")
	})
}

func TestALaunchThatCanNeverStartIsNotRetried(t *testing.T) {
	inWorld(t, nodes(1, 1), func(w *world) {
		r := role("task", 1)
		r.Launch = func(fleet.Task) (records.Launch, error) { return records.Launch{Args: []string{"a\x00"}}, nil }
		w.start(only(r), aMinute)
		w.ends(records.Failed)
		require.ErrorIs(w, w.err, records.ErrInvalidLaunch)
		require.Equal(w, 1, w.task("task[0]").Attempt)
	})
}

func TestOutOfMemoryIsNamedWithTheSize(t *testing.T) {
	inWorld(t, nodes(1, 8), func(w *world) {
		r := fragile("task", 1)
		r.Request.Resource.MemoryMB = 1500
		w.start(only(r), forever)
		w.pass(time.Second)
		w.cluster.EndContainer(w.task("task[0]").Container.ID, records.StatusPhysicalMemory)
		require.Regexp(w, "out of memory .* asked for <memory:1500.* granted <memory:2048", w.ends(records.Failed))
	})
}

func TestAPreemptionNoticeComesBeforeTheKill(t *testing.T) {
	inWorld(t, nodes(2, 1), func(w *world) {
		w.start(only(fragile("task", 2)), forever)
		w.pass(time.Second)
		w.cluster.Preempt(w.task("task[0]").Container.ID, 15*time.Second)
		w.pass(2 * time.Second)
		w.cluster.DecommissionNode(w.task("task[1]").Container.Node, time.Hour)
		w.pass(2 * time.Second)
		strict := map[string]bool{}
		for _, notice := range eventsOf[fleet.PreemptionNotice](w) {
			strict[notice.Task.String()] = notice.Strict
		}
		require.Equal(w, map[string]bool{"task[0]": false, "task[1]": true}, strict)
		require.Equal(w, []string{"task[0]#1", "task[1]#1"}, w.running())

		w.cluster.EndContainer(w.task("task[0]").Container.ID, 143) // it checkpoints and gives way
		w.pass(5 * time.Second)
		require.Equal(w, []string{"task[0]#2", "task[1]#1"}, w.running())
	})
}

func TestAProcessThatExitsCleanlyWhenStoppedIsNotDone(t *testing.T) {
	inWorld(t, nodes(1, 1), func(w *world) {
		w.start(only(role("task", 1)), func(p *process) int {
			aMinute(p)
			return 0
		})
		w.pass(time.Second)
		stuck := w.task("task[0]")
		w.f().Fail(stuck, errors.New("no heartbeat"))
		w.pass(10 * time.Second)
		w.f().Fail(stuck, errors.New("stale"))
		require.Equal(w, "no heartbeat", w.task("task[0]").Reason)
		w.ends(records.Succeeded)
		require.Len(w, w.runs(""), 2)
	})
}

func TestABadNodeIsExcludedForATime(t *testing.T) {
	inWorld(t, nodes(2, 4), func(w *world) {
		bad := w.cluster.Nodes()[0]
		r := role("task", 200)
		r.Retry.Max = fleet.Unlimited
		w.start(only(r), func(p *process) int {
			if p.container.Node == bad {
				return 1
			}
			return aMinute(p)
		})
		w.pass(time.Minute)
		require.Equal(w, []string{bad.Host}, w.app.Blacklist())
		require.Equal(w, bad.Host, w.f().Summary().Excluded[0].Node)
		w.pass(10 * time.Minute)
		excluded := eventsOf[fleet.NodeExcluded](w)
		require.Len(w, excluded, 2, "it was tried again")
		require.WithinDuration(w, excluded[0].Until.Add(10*time.Minute), excluded[1].Until, 10*time.Second)
		w.ends(records.Succeeded)
	})
}

func TestAtMostHalfTheNodesAreExcluded(t *testing.T) {
	inWorld(t, nodes(5, 2), func(w *world) {
		r := role("task", 20)
		r.Retry.Max = fleet.Unlimited
		w.start(only(r), func(*process) int { return 1 })
		w.pass(30 * time.Second)
		require.Len(w, w.app.Blacklist(), 2)
	})
}

func TestAnExclusionThatStarvesARoleIsLifted(t *testing.T) {
	cfg := yarntest.Config{Nodes: []yarntest.Node{{Host: "big", Resource: slot.Times(4)}, {Count: 3, Resource: slot}}}
	inWorld(t, cfg, func(w *world) {
		r := role("task", 1)
		r.Request.Resource = slot.Times(4)
		began := time.Now()
		w.start(only(r), func(p *process) int { return 4 - p.attempt })
		w.ends(records.Succeeded)
		require.Len(w, eventsOf[fleet.NodeExcluded](w), 1)
		require.Less(w, time.Since(began), 2*time.Minute)
	})
}

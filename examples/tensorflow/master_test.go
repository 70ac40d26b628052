package main

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func TestHopsJobEndsWithItsWorkers(t *testing.T) {
	onCluster(t, yarntest.Config{}, func(r *rig) {
		r.submit("--workers 2 --pses 2", func(s *script) int {
			return s.work(map[string]time.Duration{"worker0": time.Minute, "worker1": 2 * time.Hour, "ps0": time.Second, "ps1": 9 * time.Hour}[s.name], 0)
		})
		r.pass(10 * time.Minute)
		require.InDelta(r, 0.5, r.app.Report().Progress, 0.001)
		r.cluster.RestartRM()
		r.ends(records.Succeeded) // after more than Hops's limit of an hour

		require.Equal(r, "ps0#1 ps1#1 worker0#1 worker1#1", r.runs())
		require.Equal(r, []string{"YARNTF", "train.py"}, []string{r.app.Report().Type, r.app.Report().Name})
		spec := r.latest("ps0").spec
		for _, role := range []string{worker, ps} {
			require.Len(r, spec[role], 2)
			for i, address := range spec[role] {
				s := r.latest(fmt.Sprint(role, i))
				require.Equal(r, fmt.Sprint(s.Node.Host, ":", 2000+s.ID.Number), address)
				require.Equal(r, spec, s.spec)
			}
		}
	})
}

func TestHopsJobRetriesNothing(t *testing.T) {
	for want, fault := range map[string]func(*rig){
		`ps\[0\] failed.* 7`:            func(r *rig) { r.cluster.EndContainer(r.latest("ps0").ID, 7) },
		`worker\[1\] failed.*preempted`: func(r *rig) { r.cluster.Preempt(r.latest("worker1").ID, 0) },
	} {
		onCluster(t, yarntest.Config{}, func(r *rig) {
			r.submit("--workers 2 --max_app_attempts 2", trainFor(time.Hour, worker))
			r.pass(time.Minute)
			fault(r)
			require.Regexp(r, want, r.ends(records.Failed))
			require.Equal(r, "ps0#1 worker0#1 worker1#1", r.runs())
		})
	}
}

func TestMirroredRestartsTheGroup(t *testing.T) {
	onCluster(t, yarntest.Config{}, func(r *rig) {
		r.submit("--strategy mirrored --workers 2 --retries 1", trainFor(time.Hour, worker))
		r.pass(time.Minute)
		r.cluster.EndContainer(r.latest("worker1").ID, 137)
		r.pass(time.Minute)
		r.cluster.Preempt(r.latest("worker0").ID, 0) // which costs no retry
		r.ends(records.Succeeded)
		require.Equal(r, "worker0#1 worker0#2 worker0#3 worker1#1 worker1#2 worker1#3", r.runs())
		require.Equal(r, r.latest("worker0").spec, r.latest("worker1").spec)
		require.Len(r, r.latest("worker0").spec, 1, "a listed ps would stall the workers")
	})
}

func TestMirroredGivesUp(t *testing.T) {
	onCluster(t, yarntest.Config{}, func(r *rig) {
		r.submit("--strategy mirrored --workers 2", func(s *script) int {
			if s.name == "worker1" {
				return s.work(time.Second, 1)
			}
			return s.serve()
		})
		require.Contains(r, r.ends(records.Failed), "worker[1] failed in attempt 4")
	})
}

func TestTheChiefDecides(t *testing.T) {
	for code, want := range map[int]records.FinalStatus{0: records.Succeeded, 1: records.Failed} {
		onCluster(t, yarntest.Config{}, func(r *rig) {
			r.submit("--strategy parameter-server --workers 2", func(s *script) int {
				switch s.name {
				case "chief0":
					return s.work(time.Hour, code)
				case "worker0":
					return s.work(time.Minute, 0)
				}
				return s.serve()
			})
			r.ends(want)
			require.Equal(r, "chief0#1 ps0#1 worker0#1 worker1#1", r.runs())
		})
	}
}

func TestALostWorkerComesBackAtItsAddress(t *testing.T) {
	onCluster(t, yarntest.Config{}, func(r *rig) {
		r.submit("--strategy parameter-server --workers 2", trainFor(time.Hour, chief))
		r.pass(time.Minute)
		r.cluster.EndContainer(r.latest("worker1").ID, 137)
		r.pass(time.Minute)
		r.cluster.Preempt(r.latest("worker1").ID, 0)
		r.ends(records.Succeeded)
		require.Equal(r, "chief0#1 ps0#1 worker0#1 worker1#1 worker1#2 worker1#3", r.runs())
		back := r.latest("worker1")
		require.Equal(r, r.latest("chief0").spec[worker][1], back.Node.Host+":"+back.Launch.Env[portVariable])
	})
}

func TestAWorkerThatMustMoveRestartsTheJob(t *testing.T) {
	onCluster(t, yarntest.Config{}, func(r *rig) {
		r.submit("--strategy parameter-server", trainFor(time.Hour, chief))
		r.pass(time.Minute)
		lost := r.latest("worker0")
		r.cluster.DecommissionNode(lost.Node, 9*time.Hour)
		r.cluster.Preempt(lost.ID, 0)
		r.ends(records.Succeeded)
		require.Equal(r, "chief0#1 chief0#3 ps0#1 ps0#3 worker0#1 worker0#3", r.runs())
		require.Contains(r, r.latest("chief0").spec[worker][0], r.latest("worker0").Node.Host+":")
		require.NotEqual(r, lost.Node, r.latest("worker0").Node)
	})
}

func TestAParameterServerIsNeeded(t *testing.T) {
	onCluster(t, yarntest.Config{}, func(r *rig) {
		r.submit("--strategy parameter-server", trainFor(time.Hour, chief))
		r.pass(time.Minute)
		r.cluster.Preempt(r.latest("ps0").ID, 0)
		r.pass(time.Minute)
		require.Equal(r, "chief0#1 chief0#2 ps0#1 ps0#2 worker0#1 worker0#2", r.runs())
		r.cluster.EndContainer(r.latest("ps0").ID, 1)
		require.Contains(r, r.ends(records.Failed), "ps[0] failed")
	})
}

func TestTheEvaluatorDecidesNothing(t *testing.T) {
	onCluster(t, yarntest.Config{}, func(r *rig) {
		r.submit("--strategy mirrored --evaluator --retries 1", func(s *script) int {
			if s.name == "evaluator0" {
				return 1
			}
			return s.work(time.Hour, 0)
		})
		r.ends(records.Succeeded)
		require.Equal(r, "evaluator0#1 evaluator0#2 worker0#1", r.runs())
		require.Equal(r, r.latest("worker0").spec, r.latest("evaluator0").spec)
		require.NotContains(r, r.latest("worker0").spec, evaluator)
	})
}

func TestTheAllocationTimeoutIsHonoured(t *testing.T) {
	onCluster(t, yarntest.Config{}, func(r *rig) {
		began := time.Now()
		r.submit("--workers 20 --allocation_timeout 40", trainFor(0, worker))
		require.Regexp(r, `could not be filled in 40s.*missing \d+ of 20 worker`, r.ends(records.Failed))
		require.InDelta(r, 40, time.Since(began).Seconds(), 3)
		require.Len(r, r.app.History().Of(yarntest.EventRunning), 1, "only the AM has run")
	})
}

func TestWithNoAllocationTimeoutTheJobWaitsForRoom(t *testing.T) {
	onCluster(t, yarntest.Config{}, func(r *rig) {
		r.submit("--workers 12 --allocation_timeout 0", trainFor(time.Minute, worker))
		r.pass(time.Hour)
		r.cluster.AddNode(yarntest.Node{})
		r.ends(records.Succeeded)
	})
}

func TestTheApplicationTimeoutKills(t *testing.T) {
	onCluster(t, yarntest.Config{}, func(r *rig) {
		r.submit("--application_timeout 600", trainFor(time.Hour, worker))
		r.ends(records.Killed)
	})
}

func TestATaskThatNeverStartsIsNamed(t *testing.T) {
	onCluster(t, yarntest.Config{}, func(r *rig) {
		r.beforeJoining = func(s *script) {
			if s.name == "ps0" {
				s.serve()
			}
		}
		r.submit("--start_timeout 60", trainFor(0, worker))
		r.ends(records.Failed)
		stderr, err := r.cluster.Log(r.app.Containers()[1].ID, "stderr")
		require.NoError(r, err)
		require.Contains(r, stderr, "ps[0] did not start within 1m0s")
	})
}

func TestGPUsThatCannotBeGrantedAreRefused(t *testing.T) {
	for want, cfg := range map[string]yarntest.Config{
		"the cluster has no yarn.io/gpu": {DominantResources: true},
		"schedules by memory alone":      {Nodes: gpuNodes},
	} {
		onCluster(t, cfg, func(r *rig) {
			r.submit("--gpus 1", trainFor(0, worker))
			require.Contains(r, r.ends(records.Failed), want)
			require.Len(r, r.app.Containers(), 1)
		})
	}
}

func TestTheTrackingURL(t *testing.T) {
	onCluster(t, yarntest.Config{}, func(r *rig) {
		r.beforeJoining = func(s *script) { s.work(time.Minute, 0) }
		r.submit("--workers 2 --tensorboard", trainFor(time.Hour, worker))
		r.pass(30 * time.Second)
		require.JSONEq(r, `[]`, r.get("/tensorboard"))
		r.pass(time.Minute)
		require.JSONEq(r, `["`+r.latest("worker0").Node.Host+`:6006"]`, r.get("/tensorboard"))
		require.Contains(r, r.get("/status.json"), r.latest("ps0").ID.String())
		require.Contains(r, r.get("/metrics"), `role="worker"`)
	})
}

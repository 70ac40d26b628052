package main

import (
	"crypto/tls"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
	"github.com/spindle-yarn/spindle/yarntest"
)

// Each test here, and each TestDefect in local_test.go, pins a defect of Hops-TensorFlow.

var gpuNodes = []yarntest.Node{{Count: 3, Resource: records.Resource{MemoryMB: 8192, VCores: 8}.With(records.GPU, 2)}}

func TestDefectTasksGetDelegationTokensButNotTheAMs(t *testing.T) {
	onCluster(t, yarntest.Config{}, func(r *rig) {
		r.credentials = func(c *security.Credentials) {
			c.AddToken(records.Token{Kind: "SOME_DELEGATION_TOKEN", Service: "store", Identifier: []byte("x")})
		}
		r.submit("", trainFor(0, worker))
		r.ends(records.Succeeded)
		var kinds []string
		for _, token := range r.latest("worker0").Launch.Tokens {
			kinds = append(kinds, token.Kind)
		}
		require.Contains(r, kinds, "SOME_DELEGATION_TOKEN")
		require.NotContains(r, kinds, records.AMRMTokenKind)
	})
}

func TestDefectOnlyTheJobsOwnTasksCanJoin(t *testing.T) {
	onCluster(t, yarntest.Config{}, func(r *rig) {
		r.submit("", trainFor(time.Hour, worker))
		r.pass(time.Minute)
		s := r.latest("worker0")
		own := hello{Container: s.ID, Port: 2000 + int(s.ID.Number)}
		auth, err := mutualTLS(s.AMConfig().Credentials)
		require.NoError(r, err)

		otherJob := new(security.Credentials)
		otherJob.SetSecretKey(secretAlias, records.NewSecret([]byte("another job's")))
		other, err := mutualTLS(otherJob)
		require.NoError(r, err)
		_, err = s.join(r, other, own)
		require.ErrorIs(r, err, errStranger, "a wrapper knows its own AM")
		other.VerifyConnection = nil
		_, err = s.join(r, other, own)
		require.Error(r, err, "the AM knows its own wrappers")
		_, err = s.join(r, &tls.Config{InsecureSkipVerify: true}, own)
		require.Error(r, err, "a caller with no key")

		began := time.Now()
		_, err = s.join(r, auth, hello{Container: s.ID, Port: 1})
		require.ErrorContains(r, err, "worker[0] has joined already")
		unknown := own
		unknown.Container.Attempt.Application.Number++
		_, err = s.join(r, auth, unknown)
		require.ErrorContains(r, err, "runs none of this attempt's tasks")
		require.Zero(r, time.Since(began), "a wrong ID is answered at once")

		spec, err := s.join(r, auth, own)
		require.NoError(r, err)
		require.Equal(r, s.spec, spec)
		r.ends(records.Succeeded)
	})
}

func TestDefectUsersTextAndTheSecretStayOutOfLaunches(t *testing.T) {
	onCluster(t, yarntest.Config{}, func(r *rig) {
		r.submit("--env KEY=hush --args hush", trainFor(0, worker))
		r.ends(records.Succeeded)
		secret := r.latest("worker0").Launch.Secrets[secretAlias].Reveal()
		require.NotEmpty(r, secret)
		for _, c := range r.app.Containers() {
			texts := append([]string{c.Launch.Shell}, c.Launch.Args...)
			for _, value := range c.Launch.Env {
				texts = append(texts, value)
			}
			require.NotRegexp(r, "hush|"+secret, texts)
		}
	})
}

// size is what a task is told of its memory, vcores and GPUs.
func (s *script) size() string {
	env := s.Launch.Env
	return env["YARNTF_MEMORY"] + " " + env["YARNTF_VCORES"] + " " + env["YARNTF_GPUS"]
}

func TestDefectTheEnvironmentStatesTheRealSize(t *testing.T) {
	limited := yarntest.Config{Nodes: gpuNodes, DominantResources: true, MaxAllocation: records.Resource{MemoryMB: 4096, VCores: 4}}
	onCluster(t, limited, func(r *rig) {
		r.submit("--worker_memory 99999 --worker_vcores 99 --gpus 9 --ps_vcores 2 --am_memory 192", trainFor(time.Minute, worker))
		r.ends(records.Succeeded)
		require.Equal(r, "4096 4 2", r.latest("worker0").size())
		require.EqualValues(r, 2, r.latest("worker0").Resource.Get(records.GPU).Value)
		require.Equal(r, "2048 2 0", r.latest("ps0").size())
	})
	onCluster(t, yarntest.Config{}, func(r *rig) { // which grants one vcore, and whole gigabytes
		r.submit("--memory 1500 --vcores 4", trainFor(time.Minute, worker))
		r.ends(records.Succeeded)
		require.Equal(r, "2048 1 0", r.latest("worker0").size())
	})
}

func TestDefectMoreParameterServersThanWorkers(t *testing.T) {
	onCluster(t, yarntest.Config{}, func(r *rig) {
		r.submit("--workers 1 --pses 3", trainFor(time.Minute, worker))
		r.ends(records.Succeeded)
		require.Len(r, r.latest("worker0").spec[ps], 3)
	})
}

func TestDefectRolesFollowTheGrantAndSurplusIsReturned(t *testing.T) {
	onCluster(t, yarntest.Config{}, func(r *rig) {
		r.submit("--workers 2 --pses 1", trainFor(time.Hour, worker))
		r.cluster.SetManual(true)
		r.app.GrantAll() // the AM's own
		r.pass(2 * time.Second)
		asks := r.app.Asks()
		require.Len(r, asks, 2)
		for _, ask := range []yarntest.Ask{asks[1], asks[1], asks[0], asks[0], asks[0]} { // ps first, and too many
			_, err := r.app.Grant(ask, records.NodeID{})
			require.NoError(r, err)
		}
		r.pass(10 * time.Second)
		require.Equal(r, "ps0#1 worker0#1 worker1#1", r.runs())
		require.Equal(r, []int32{1, 0, 0}, []int32{r.latest("ps0").Priority, r.latest("worker0").Priority, r.latest("worker1").Priority})
		require.Equal(r, []int{3, 0}, []int{len(r.app.Live()), r.app.Pending()})
		r.ends(records.Succeeded)
	})
}

func TestDefectEarlierAttemptsContainersAreReleasedAndNotCounted(t *testing.T) {
	onCluster(t, yarntest.Config{}, func(r *rig) {
		r.submit("--workers 2 --max_app_attempts 2 --keep_containers_across_application_attempts", trainFor(time.Hour, worker))
		r.pass(time.Minute)
		r.app.KillAM()
		require.Len(r, r.app.Running(), 3)
		r.pass(time.Minute)
		require.Len(r, r.app.Live(), 3)
		for _, c := range r.app.Live() {
			require.EqualValues(r, 2, c.ID.Attempt.Number)
		}
		r.ends(records.Succeeded)
	})
}

func TestDefectStagingIsRemovedWithNoSubmitterLeft(t *testing.T) {
	onCluster(t, yarntest.Config{}, func(r *rig) {
		r.submit("", trainFor(time.Minute, worker))
		r.pass(time.Second)
		script := filepath.FromSlash(r.latest("worker0").Launch.Files["train.py"].URL[len("file://"):])
		require.FileExists(r, script)
		r.ends(records.Succeeded)
		r.pass(time.Second)
		require.NoDirExists(r, filepath.Dir(script))
	})
}

func TestDefectDiagnosticsNameTheTask(t *testing.T) {
	onCluster(t, yarntest.Config{}, func(r *rig) {
		r.submit("--workers 3", trainFor(time.Hour, worker))
		r.pass(time.Minute)
		s := r.latest("worker2")
		r.cluster.EndContainer(s.ID, records.StatusPhysicalMemory)
		require.Regexp(r, `worker\[2\] failed.*`+s.ID.String()+` on `+s.Node.Host+`.*memory`, r.ends(records.Failed))
	})
}

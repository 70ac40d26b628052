//go:build hadoop

package interop_test

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha1"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/interop/relay"
	"github.com/spindle-yarn/spindle/records"
)

// checkPreemption fills the cluster from one queue, asks from another, and returns the first notice.
func checkPreemption(t *testing.T, c *cluster.Cluster) (notice amrm.Preemption, preempted records.ContainerID) {
	size := records.Resource{MemoryMB: 4096, VCores: 1}
	app, cfg := unmanagedApp(t, submitter(t, c, "alice"), appclient.Submission{Queue: "batch"})
	hog := registerMarkedJob(t, c, app, cfg, t.TempDir())
	hog.run("hog", amrm.Request{Count: 4, Resource: size})
	other := newMarkedJob(t, c)
	other.ask("other", amrm.Request{Resource: size})
	notice = awaitMarked[amrm.Preemption](hog)
	completed := awaitMarked[amrm.Completed](hog)
	require.Equal(t, records.ExitPreempted, completed.Status.ExitStatus.Class())
	other.finish(map[string]int{"other": 1})
	hog.finish(map[string]int{"hog": 4})
	return notice, completed.Container.ID
}

func TestAMRMUnderTheFairScheduler(t *testing.T) {
	c := cluster.Get(t, cluster.Config{Fair: true, Settings: cluster.Settings{
		"yarn.scheduler.fair.preemption":         "true",
		"yarn.scheduler.fair.waitTimeBeforeKill": "3000",
		"yarn.scheduler.fair.allocation.file":    "${cluster.conf.dir}/preempting.xml",
	}, Files: map[string]string{"preempting.xml": `<allocations>
		<defaultFairSharePreemptionTimeout>1</defaultFairSharePreemptionTimeout>
		<queueMaxAMShareDefault>-1</queueMaxAMShareDefault>
		<queue name="default"/><queue name="batch"/>
		<queuePlacementPolicy><rule name="specified" create="false"/><rule name="default"/></queuePlacementPolicy>
	</allocations>`}})

	t.Run("locality", func(t *testing.T) { checkLocality(t, c, true) })
	t.Run("placement is disabled", func(t *testing.T) {
		cfg := unmanagedAM(t, c)
		cfg.Constraints = []records.TagConstraint{{Tag: "a", Constraint: records.AntiAffinity(records.NodeScope, "a")}}
		_, err := amrm.Register(t.Context(), cfg)
		require.ErrorIs(t, err, records.ErrFeatureDisabled)

		j := newMarkedJob(t, c)
		j.ask("tagged", amrm.Request{Tags: []string{"a"}})
		j.ask("plain", amrm.Request{Count: 2})
		require.ErrorIs(t, awaitMarked[amrm.Rejected](j).Err, records.ErrFeatureDisabled)
		require.ErrorIs(t, j.Check(amrm.Request{Tags: []string{"b"}}), records.ErrFeatureDisabled)
		j.finish(map[string]int{"plain": 2})
	})
	t.Run("resizing is refused", func(t *testing.T) {
		j := newMarkedJob(t, c)
		require.ErrorIs(t, j.Increase(j.run("work", amrm.Request{})[0].ID, markedSize.Times(2)), records.ErrFeatureDisabled)
		j.finish(map[string]int{"work": 1})

		// That is for a reason, which shows once the client is not told what the scheduler is.
		j = newMarkedJob(t, c, func(cfg *amrm.Config) {
			cfg.Conf = cfg.Conf.With(map[string]string{"yarn.resourcemanager.scheduler.class": "unknown"})
		})
		require.NoError(t, j.Decrease(j.run("work", amrm.Request{Resource: markedSize.Times(2)})[0].ID, markedSize))
		j.run("later", amrm.Request{})
		j.open() // and no drain: the RM also leaks a container of its own making
		j.until("both are done", func() bool { return j.succeeded == 2 })
		require.NoError(t, j.Finish(t.Context(), records.Succeeded, ""))
		require.Empty(t, markedEvents[amrm.Updated](j))
		require.Empty(t, markedEvents[amrm.UpdateFailed](j))
	})
	t.Run("strict preemption", func(t *testing.T) {
		notice, preempted := checkPreemption(t, c)
		require.Contains(t, notice.Strict, preempted)
	})
	t.Run("restart", func(t *testing.T) { checkRMChange(t, c, func() { c.RM().Restart(t) }) })
}

func TestAMRMOptionalFeatures(t *testing.T) {
	const preemption = "yarn.resourcemanager.monitor.capacity.preemption."
	c := cluster.Get(t, cluster.Config{
		Nodes: append(cluster.DefaultNodes(), cluster.Node{Rack: "/rack3", Label: "special"}),
		Settings: cluster.Settings{
			"yarn.resourcemanager.placement-constraints.handler":              "placement-processor",
			"yarn.resourcemanager.opportunistic-container-allocation.enabled": "false",
			"yarn.scheduler.capacity.node-locality-delay":                     "0",
			"yarn.resourcemanager.resource-profiles.enabled":                  "true",
			"yarn.resourcemanager.scheduler.monitor.enable":                   "true",
			preemption + "monitoring_interval":                                "300",
			preemption + "max_wait_before_kill":                               "3000",
			preemption + "total_preemption_per_round":                         "1",
			preemption + "natural_termination_factor":                         "1",
		},
		Files: map[string]string{"resource-profiles.json": `{"default": {"memory-mb": 256, "vcores": 2, "yarn.io/gpu": 1}}`},
	})

	t.Run("locality", func(t *testing.T) { checkLocality(t, c, true) })
	t.Run("profiles, labels and no opportunistic allocation", func(t *testing.T) {
		j := newMarkedJob(t, c)
		profiled := j.run("profiled", amrm.Request{Profile: "default", Resource: records.Resource{MemoryMB: 384}})
		require.Equal(t, records.Resource{MemoryMB: 384, VCores: 2}.With(records.GPU, 1), profiled[0].Resource)
		require.ErrorContains(t, j.Check(amrm.Request{Profile: "absent"}), `only ["default" "maximum" "minimum"]`)

		j.ask("unlabelled", amrm.Request{Count: 2, NodeLabel: amrm.DefaultPartition})
		special := j.run("special", amrm.Request{Count: 2, NodeLabel: "special"})
		require.Equal(t, []string{c.NMs[2].Host}, markedHosts(special))
		j.until("the others run", func() bool { return len(j.running("unlabelled")) == 2 })
		require.NotContains(t, markedHosts(j.running("unlabelled")), c.NMs[2].Host)

		require.Equal(t, records.Guaranteed, j.run("wish", amrm.Request{ExecutionType: records.Opportunistic})[0].ExecutionType)
		j.finish(map[string]int{"profiled": 1, "unlabelled": 2, "special": 2, "wish": 1})
	})
	t.Run("negotiable preemption", func(t *testing.T) {
		notice, preempted := checkPreemption(t, c)
		require.Contains(t, notice.Negotiable, preempted)
		require.Equal(t, "*", notice.Resources[0].Location)
		require.Positive(t, notice.Resources[0].Count)
	})
	t.Run("placement processor", func(t *testing.T) {
		c.Discard()
		c.NMs[2].Stop() // the processor pays no heed to partitions
		c.WaitForNodes(t)
		j, want := checkPlacement(t, c)
		third := j.ask("server", amrm.Request{Tags: []string{"server"}})
		rejected := awaitMarked[amrm.Rejected](j)
		require.Same(t, third, rejected.Ask)
		require.ErrorIs(t, rejected.Err, amrm.ErrNotPlaced)
		j.finish(want)
		require.Zero(t, j.Stats().Surplus, "nothing was sent twice")
	})
}

func TestAMRMWithShortLives(t *testing.T) {
	c := cluster.Get(t, cluster.Config{
		Nodes: []cluster.Node{{MemoryMB: 2048}, {}},
		Settings: cluster.Settings{
			"yarn.am.liveness-monitor.expiry-interval-ms":                        "4000",
			"yarn.nm.liveness-monitor.expiry-interval-ms":                        "4000",
			"yarn.resourcemanager.am-rm-tokens.master-key-rolling-interval-secs": "13",
			"yarn.resourcemanager.nm-tokens.master-key-rolling-interval-secs":    "13",
		},
	})
	c.Discard()
	small, large := c.NMs[0], c.NMs[1]

	t.Run("token roll-over", func(t *testing.T) {
		link := relay.New(t)
		j := newMarkedJob(t, c, func(cfg *amrm.Config) { cfg.Dial = link.Dial })
		on := amrm.Request{Hosts: []string{small.Host}, Strict: true}
		node := j.run("before", on)[0].Node
		oldNM, _ := j.NMTokens().Get(node)
		stale := j.Config()
		stale.Credentials = stale.Credentials.ForContainers()
		old, _ := j.Config().Credentials.Token(records.AMRMTokenKind, "")
		stale.Credentials.AddToken(old)

		j.until("the RM refuses the first token", func() bool {
			if now, _ := j.Config().Credentials.Token(records.AMRMTokenKind, ""); bytes.Equal(now.Identifier, old.Identifier) {
				return false
			}
			_, err := amrm.Register(t.Context(), stale)
			return errors.Is(err, records.ErrInvalidToken)
		})
		link.CutAll()
		j.until("the NM key is replaced too", func() bool { return strings.Contains(c.RM().Log(), "NMTokenSecretManagerInRM: Activating next") })
		j.run("after", on)
		newNM, _ := j.NMTokens().Get(node)
		require.NotEqual(t, oldNM.Identifier, newNM.Identifier)
		j.finish(map[string]int{"before": 1, "after": 1})
	})

	t.Run("a node dies and the maximum shrinks", func(t *testing.T) {
		j := newMarkedJob(t, c)
		require.NoError(t, j.Blacklist(small.Host))
		j.run("moved", amrm.Request{Count: 2})
		j.Unblacklist(small.Host)
		large.Crash()
		lost := awaitMarked[amrm.NodesUpdated](j).Nodes[0]
		require.Equal(t, []any{large.Addr, records.NodeLost}, []any{lost.ID.String(), lost.State})
		j.until("the work has moved", func() bool {
			return len(j.running("moved")) == 2 && slices.Equal(markedHosts(j.Containers()), []string{small.Host})
		})
		require.EqualValues(t, 2, j.Stats().Completed[records.ExitLost])

		j.ask("too-large", amrm.Request{Resource: records.Resource{MemoryMB: 4096, VCores: 1}})
		j.ask("fits", amrm.Request{})
		rejected := awaitMarked[amrm.Rejected](j)
		require.Equal(t, "too-large", rejected.Value())
		require.ErrorIs(t, rejected.Err, records.ErrInvalidRequest)
		j.finish(map[string]int{"moved": 2, "fits": 1})
	})
}

func TestAMRMGetsTheClientKeyOnASecureCluster(t *testing.T) {
	c := cluster.Get(t, cluster.Config{Kerberos: true, Nodes: []cluster.Node{{}}})
	j := newMarkedJob(t, c)
	j.run("work", amrm.Request{})
	report, err := j.app.Report(t.Context())
	require.NoError(t, err)
	mac := hmac.New(sha1.New, []byte(j.Registration().ClientToAMKey.Reveal()))
	mac.Write(report.ClientToken.Identifier)
	require.True(t, report.ClientToken.Password.Equal(records.NewSecret(mac.Sum(nil))), "the key signs clients' tokens")
	j.finish(map[string]int{"work": 1})
}

func TestAMRMWhereTheRMAutoCorrects(t *testing.T) {
	if !cluster.AtLeast(3, 5) {
		t.Skip("the setting is new in Hadoop 3.5")
	}
	c := cluster.Get(t, cluster.Config{MemoryOnly: true, Settings: cluster.Settings{"yarn.resourcemanager.scheduler.autocorrect.container.allocation": "true"}})
	one, two := c.NMs[0].Host, c.NMs[1].Host

	// One grant waiting at the RM cancels the second host's row. With two, the RM also expires one.
	for _, first := range []int{1, 2} {
		t.Run(fmt.Sprint(first, " uncollected"), func(t *testing.T) {
			j := newMarkedJob(t, c, func(cfg *amrm.Config) { cfg.MinHeartbeatInterval = time.Second })
			j.ask("first", amrm.Request{Count: first, Hosts: []string{one}, Strict: true})
			require.NoError(t, j.Sync(t.Context()))
			j.ask("second", amrm.Request{Hosts: []string{two}, Strict: true})
			require.NoError(t, j.Sync(t.Context())) // a second later, when the first have been granted
			j.finish(map[string]int{"first": first, "second": 1})
			require.Greater(t, j.Stats().AskRows, uint64(6), "the rows had to be sent again")
		})
	}
	t.Run("an increase of vcores alone is refused", func(t *testing.T) {
		j := newMarkedJob(t, c)
		id := j.run("work", amrm.Request{})[0].ID
		require.ErrorIs(t, j.Increase(id, records.Resource{MemoryMB: markedSize.MemoryMB, VCores: 2}), amrm.ErrInvalidUpdate)
		j.finish(map[string]int{"work": 1})
	})
}

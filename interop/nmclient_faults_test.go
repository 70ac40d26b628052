//go:build hadoop

package interop_test

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
)

func TestNodeKilled(t *testing.T) {
	c := cluster.Shared(t)
	am := newNMAM(t, c, 5*time.Second)
	doomed, healthy := am.obtain(2, c.NMs[1].Host), am.obtain(1, c.NMs[0].Host)[0]
	am.awaitMarks(am.start(doomed[0], am.staying("a")), "a")
	c.NMs[1].Crash()

	am.StartAsync(doomed[1], am.marking("mark x"))
	am.StartAsync(healthy, am.marking("mark x"))
	first, second := <-am.Results(), <-am.Results()
	require.Equal(t, healthy.ID, first.Container.ID)
	require.NoError(t, first.Err)
	require.ErrorIs(t, second.Err, nmclient.ErrUnusable)
	require.ErrorIs(t, second.Err, records.ErrUnreachable)
	require.NotErrorIs(t, second.Err, nmclient.ErrUncertain)
	require.Zero(t, am.end(healthy).ExitStatus)
	require.Equal(t, "x", am.marks(healthy)+am.marks(doomed[1]))
}

func TestNodeContainersLostOverAnRMRestart(t *testing.T) {
	c := cluster.Shared(t)
	am := newNMAM(t, c, 3*time.Second)
	first := am.obtain(2, c.NMs[0].Host)
	survivor, unstarted := am.start(first[0], am.staying("a")), first[1]
	orphan := am.start(am.obtain(1, c.NMs[1].Host)[0], am.staying("a"))
	am.awaitMarks(survivor, "a")
	am.awaitMarks(orphan, "a")

	c.RM().Kill()
	c.NMs[1].Crash()
	c.RM().Restart(t)
	held := nmEvent[amrm.Resynced](am, nil).Containers
	require.Len(t, held, 3)
	lost, err := am.ReleaseLost(am.ctx, am.rm, held)
	require.NoError(t, err)
	require.ElementsMatch(t, []records.Container{unstarted, orphan}, lost)
	for _, container := range lost {
		require.Equal(t, records.StatusAborted, am.end(container).ExitStatus)
	}

	replacement := am.start(am.obtain(1)[0], am.marking("mark x"))
	require.Zero(t, am.end(replacement).ExitStatus)
	_, err = am.Start(am.ctx, unstarted, am.marking("mark x"))
	require.ErrorIs(t, err, nmclient.ErrUnusable)
	require.ErrorIs(t, err, records.ErrInvalidContainer)
	require.NoError(t, am.Stop(am.ctx, survivor))
	require.Equal(t, records.StatusKilledByAM, am.end(survivor).ExitStatus)
	require.Equal(t, "ax", am.marks(survivor)+am.marks(replacement)+am.marks(unstarted))
}

// These share a cluster, since each needs a setting that the others do not mind.
func TestNodeTokensServicesAndACLs(t *testing.T) {
	hadoop, err := cluster.Install()
	require.NoError(t, err)
	echo, err := hadoop.Compile("EchoService")
	require.NoError(t, err)
	c := cluster.Get(t, cluster.Config{Nodes: []cluster.Node{{}}, Settings: cluster.Settings{
		"yarn.nm.liveness-monitor.expiry-interval-ms":                     "2500",
		"yarn.resourcemanager.nm-tokens.master-key-rolling-interval-secs": "8",
		"yarn.resourcemanager.rm.container-allocation.expiry-interval-ms": "6000",
		"yarn.nodemanager.aux-services":                                   "echo",
		"yarn.nodemanager.aux-services.echo.class":                        "EchoService",
		"yarn.nodemanager.aux-services.echo.classpath":                    echo,
		"yarn.acl.enable": "true",
		"yarn.admin.acl":  "admin",
	}})
	t.Run("service data goes both ways", func(t *testing.T) {
		t.Parallel()
		am := newNMAM(t, c, 0)
		data, err := am.Start(am.ctx, am.obtain(1)[0], records.Launch{
			Shell: "true", ServiceData: map[string]records.Secret{"echo": records.NewSecret("a greeting")},
		})
		require.NoError(t, err)
		require.Equal(t, nmclient.ServiceData{"echo": []byte("hello")}, data)
		c.NMs[0].WaitForLog(t, "EchoService got a greeting")
	})
	t.Run("ACLs guard the logs", func(t *testing.T) {
		t.Parallel()
		for viewers, says := range map[string]string{"carol": "stdout", "bob": "not authorized"} {
			am := newNMAM(t, c, 0)
			l := am.staying("a")
			l.ACLs.View = viewers
			container := am.start(am.obtain(1)[0], l)
			am.awaitMarks(container, "a")
			require.Contains(t, am.fetch(am.LogURL(container)+"?user.name=carol"), says)
		}
	})
	t.Run("a container's token expires", func(t *testing.T) {
		t.Parallel()
		am := newNMAM(t, c, 0)
		late := am.obtain(1)[0]
		require.Equal(t, records.StatusAborted, am.end(late).ExitStatus)
		_, err := am.Start(am.ctx, late, am.marking("mark x"))
		require.ErrorIs(t, err, nmclient.ErrTokenExpired)
		require.ErrorIs(t, err, nmclient.ErrUnusable)
		require.Zero(t, am.Stats().Requests)
	})
	t.Run("a node's token rolls over", func(t *testing.T) {
		t.Parallel()
		am := newNMAM(t, c, 0)
		// The node forgets a key at the second roll after it.
		outliveKey := func(meanwhile func()) {
			rolls := func() int { return strings.Count(c.NMs[0].Log(), "Rolling master-key for container-tokens, got key") }
			before := rolls()
			am.await("the keys to roll", func() bool { meanwhile(); return rolls() >= before+2 })
		}
		first := am.start(am.obtain(1)[0], am.staying("a"))
		old, _ := am.rm.NMTokens().Get(first.Node)
		outliveKey(func() { _, _ = am.Status(am.ctx, first); time.Sleep(time.Second) }) // which keeps the connection open
		require.EqualValues(t, 1, am.Stats().Dials)

		unused := am.obtain(1)[0]
		am.rm.Release(unused.ID)
		rolled, _ := am.rm.NMTokens().Get(first.Node)
		require.False(t, bytes.Equal(old.Identifier, rolled.Identifier))
		_, err := am.Status(am.ctx, first)
		require.NoError(t, err)
		require.EqualValues(t, 2, am.Stats().Dials)

		// The newer token never started a container, so it lapses with its key.
		outliveKey(func() {})
		am.relay.CutAll()
		require.NoError(t, am.Stop(am.ctx, first))
		require.EqualValues(t, 4, am.Stats().Dials)

		last := am.start(am.obtain(1)[0], am.marking("mark x"))
		require.Zero(t, am.end(last).ExitStatus)
	})
}

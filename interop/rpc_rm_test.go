//go:build hadoop

package interop_test

import (
	"bytes"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/sasl"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/interop/relay"
	"github.com/spindle-yarn/spindle/records"
)

// rpcLargeACL comes back in the reply to register.
var rpcLargeACL = strings.Repeat("u", 1<<20)

// rpcUnmanagedToken submits an unmanaged application and returns its AMRM token.
func rpcUnmanagedToken(t *testing.T, rm *rpc.Client) rpc.Credentials {
	reply, err := rm.Call(t.Context(), "getNewApplication", nil)
	require.NoError(t, err)
	app, err := wire.Decode(reply, wire.Reader.NewApplication)
	require.NoError(t, err)
	const aclField, viewApp = 6, 1
	launch := wire.AppendBytes(nil, aclField, wire.AppendBytes(wire.AppendInt(nil, 1, viewApp), 2, rpcLargeACL))
	_, err = rm.Call(t.Context(), "submitApplication", wire.Wrap(wire.AppendSubmission, wire.Submission{ID: app.ID, Unmanaged: true, Launch: launch}))
	require.NoError(t, err)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(20 * time.Millisecond) {
		reply, err = rm.Call(t.Context(), "getApplicationReport", wire.Wrap(wire.AppendApplicationID, app.ID))
		require.NoError(t, err)
		report, err := wire.Unwrap(reply, wire.Reader.ApplicationReport)
		require.NoError(t, err)
		if token := report.AMRMToken; !token.IsZero() {
			return rpc.Credentials{Token: &rpc.Token{Identifier: token.Identifier, Password: []byte(token.Password.Reveal())}}
		}
		require.True(t, time.Now().Before(deadline), "no AMRM token came")
	}
}

func TestRPCAgainstResourceManagers(t *testing.T) {
	c := cluster.Get(t, cluster.Config{
		HA: true, Nodes: []cluster.Node{{}}, Settings: cluster.Settings{"hadoop.rpc.protection": "privacy,integrity,authentication"},
	})
	c.Discard() // It ends with both RMs down.
	settings, err := conf.Load(c.ConfDir)
	require.NoError(t, err)
	client, err := rpc.ClientConfig(settings)
	require.NoError(t, err)
	scheduler, err := rpc.SchedulerConfig(settings)
	require.NoError(t, err)
	urls, err := rpc.WebURLs(settings)
	require.NoError(t, err)
	require.Equal(t, []string{c.RMs[0].Addr, c.RMs[1].Addr}, client.Addresses)
	require.Equal(t, []string{c.RMs[0].SchedulerAddr, c.RMs[1].SchedulerAddr}, scheduler.Addresses)
	require.Equal(t, []string{c.RMs[0].WebURL, c.RMs[1].WebURL}, urls)

	alice := rpc.Credentials{User: "alice"}
	client.Retry = rpc.Retry{MaxWait: 3 * time.Minute}
	rm := rpcClient(t, client, alice)

	for _, level := range rpcLevels {
		t.Run(level.String(), func(t *testing.T) {
			r, cfg := relay.New(t), scheduler
			cfg.Dial, cfg.Protection = r.Dial, []sasl.Protection{level}
			am := rpcClient(t, cfg, rpcUnmanagedToken(t, rm))
			_, err := am.Call(t.Context(), "allocate", wire.AppendAllocateRequest(nil, wire.AllocateRequest{}))
			require.ErrorIs(t, err, records.ErrNotRegistered)
			reply, err := am.Call(t.Context(), rpcRegister, wire.AppendRegisterRequest(nil, wire.RegisterRequest{Host: rpcMarker}))
			require.NoError(t, err)
			require.True(t, bytes.Contains(reply, []byte(rpcLargeACL)), "a reply of %d bytes", len(reply))
			_, err = am.Call(t.Context(), "allocate", wire.AppendAllocateRequest(nil, wire.AllocateRequest{Unblacklist: []string{strings.Repeat("x", 1<<20)}}))
			require.NoError(t, err)
			require.Equal(t, level != sasl.Privacy, r.Saw(rpcMarker))
			require.Equal(t, level != sasl.Privacy, r.Saw(rpcLargeACL[:100]), "the reply")
		})
	}

	// during starts a call that the active RM cannot answer, and checks that it ends at the next.
	during := func(t *testing.T, activate func() *cluster.Daemon) rpc.Reply {
		var reply rpc.Reply
		result := make(chan error, 1)
		go func() {
			var err error
			reply, err = rm.Do(t.Context(), rpc.Request{Method: "getClusterMetrics"})
			result <- err
		}()
		next, active := activate(), time.Now()
		require.NoError(t, <-result)
		t.Logf("answered %v after the transition", time.Since(active).Round(time.Millisecond))
		require.Less(t, time.Since(active), time.Minute, "far sooner than the call's timeout")
		require.Equal(t, next.Addr, rm.Address())
		return reply
	}
	t.Run("a killed RM", func(t *testing.T) {
		c.RM().Kill()
		during(t, func() *cluster.Daemon {
			c.Failover(t)
			return c.RM()
		})
	})
	t.Run("a frozen RM", func(t *testing.T) {
		frozen, next := c.RMs[1], c.RMs[0]
		next.Restart(t)
		_, err := rm.Call(t.Context(), "getClusterMetrics", nil)
		require.NoError(t, err)
		frozen.Freeze(t)
		reply := during(t, func() *cluster.Daemon {
			c.Admin(t, "-D", "ha.failover-controller.cli-check.rpc-timeout.ms=500", "-transitionToActive", "--forceactive", next.Name)
			return next
		})
		require.True(t, reply.Resent)
		frozen.Kill()
	})
	t.Run("no RM", func(t *testing.T) {
		c.RMs[0].Kill()
		cfg, err := rpc.ClientConfig(settings.With(map[string]string{"yarn.resourcemanager.connect.max-wait.ms": "500", "yarn.client.failover-max-attempts": "-1"}))
		require.NoError(t, err)
		_, err = rpcClient(t, cfg, alice).Call(t.Context(), "getClusterMetrics", nil)
		require.ErrorIs(t, err, records.ErrUnreachable)
		require.ErrorIs(t, err, syscall.ECONNREFUSED)
		for _, d := range c.RMs {
			require.ErrorContains(t, err, d.Addr)
		}
	})
}

package nmclient_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/internal/launch/launchtest"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

// A master is an AM on the fake cluster, with its containers granted.
type master struct {
	*nmclient.Client
	cluster *yarntest.Cluster
	app     *yarntest.Application
	rm      *amrm.Client
	held    []records.Container
}

func withMaster(t *testing.T, cfg yarntest.Config, containers, maxConnections int, test func(*testing.T, *master)) {
	synctest.Test(t, func(t *testing.T) {
		m := &master{cluster: yarntest.New(t, cfg)}
		m.app = m.cluster.NewApplication(yarntest.AppConfig{User: "alice", ACLs: records.ACLs{View: "bob"}})
		var err error
		m.rm, err = amrm.Register(t.Context(), m.app.AMConfig())
		require.NoError(t, err)
		defer m.rm.Close()
		nodes := nmclient.ConfigFor(m.rm)
		nodes.MaxConnections = maxConnections
		m.Client = nmclient.New(nodes)
		defer m.Close()
		m.held = m.obtain(t, containers)
		test(t, m)
	})
}

func (m *master) obtain(t *testing.T, n int) (containers []records.Container) {
	_, err := m.rm.Ask(amrm.Request{Count: n, Resource: records.Resource{MemoryMB: 1024, VCores: 1}})
	require.NoError(t, err)
	for range n {
		containers = append(containers, next[amrm.Allocated](m.rm).Container)
	}
	return containers
}

func (m *master) start(t *testing.T, containers ...records.Container) {
	for _, c := range containers {
		_, err := m.Start(t.Context(), c, work)
		require.NoError(t, err)
	}
}

func (m *master) state(c records.Container) yarntest.Container {
	state, _ := m.app.Container(c.ID)
	return state
}

func TestEveryCallReachesTheNode(t *testing.T) {
	services := map[string][]byte{"shuffle": {1, 2}}
	withMaster(t, yarntest.Config{AuxServices: services}, 1, 0, func(t *testing.T, m *master) {
		c := m.held[0]
		outcome := func(op nmclient.Op) nmclient.Result {
			res := <-m.Results()
			require.NoError(t, res.Err)
			require.Equal(t, op, res.Op)
			time.Sleep(time.Second)
			return res
		}
		l := launchtest.Echo(launchtest.Awkward(), launchtest.AsEnv(launchtest.Awkward()))
		m.StartAsync(c, l)
		require.EqualValues(t, services, outcome(nmclient.OpStart).ServiceData)
		l.ACLs.View = "bob" // as the application was submitted
		require.Equal(t, l, m.state(c).Launch)
		require.Equal(t, "http://"+c.NodeHTTPAddress+"/node/containerlogs/"+c.ID.String()+"/alice", m.LogURL(c))

		m.SignalAsync(c, records.SignalQuit)
		outcome(nmclient.OpSignal)
		require.Len(t, m.app.History().Of(yarntest.EventSignalled), 1)

		m.LocalizeAsync(c, map[string]records.LocalResource{"f": {URL: "hdfs://cluster/f", ModTime: time.Now()}})
		outcome(nmclient.OpLocalize)
		m.LocalizationsAsync(c)
		require.Equal(t, []records.Localization{{Name: "f", State: records.LocalizationCompleted}}, outcome(nmclient.OpLocalizations).Localizations)

		larger := records.Resource{MemoryMB: 2048, VCores: 1}
		require.NoError(t, m.rm.Increase(c.ID, larger))
		m.cluster.Inject(yarntest.Fault{Node: c.Node, DropReply: true})
		m.UpdateAsync(next[amrm.Updated](m.rm).Container)
		outcome(nmclient.OpUpdate)
		m.StatusAsync(c)
		require.Equal(t, larger, outcome(nmclient.OpStatus).Status.Resource)

		m.ReinitializeAsync(c, records.Launch{Shell: "two"})
		m.UpgradeAsync(c, records.Launch{Shell: "three"})
		m.CommitAsync(c)
		m.UpgradeAsync(c, records.Launch{Shell: "four"})
		m.RollbackAsync(c)
		m.RestartAsync(c)
		for _, op := range []nmclient.Op{
			nmclient.OpReinitialize, nmclient.OpUpgrade, nmclient.OpCommit, nmclient.OpUpgrade, nmclient.OpRollback, nmclient.OpRestart,
		} {
			outcome(op)
		}
		require.Equal(t, "three", m.state(c).Launch.Shell)

		require.NoError(t, m.Reinitialize(t.Context(), c, records.Launch{Shell: "five"}))
		require.ErrorContains(t, m.Commit(t.Context(), c), "Nothing to Commit")
		require.ErrorContains(t, m.Update(t.Context(), c), "update version")
		require.ErrorIs(t, m.Localize(t.Context(), c, map[string]records.LocalResource{"../f": {}}), records.ErrInvalidLaunch)
		files, err := m.Localizations(t.Context(), c)
		require.NoError(t, err)
		require.Len(t, files, 1)
		status, err := m.Status(t.Context(), c)
		require.NoError(t, err)
		require.Equal(t, records.ContainerRunning, status.State)
	})
}

func TestStartsGoOnAcrossNMKeyRolls(t *testing.T) {
	withMaster(t, yarntest.Config{Nodes: []yarntest.Node{{}}}, 1, 0, func(t *testing.T, m *master) {
		m.start(t, m.held...)
		for range 3 {
			m.cluster.RollNMKey()
			m.start(t, m.obtain(t, 1)...)
		}
		require.NoError(t, m.StopAll(t.Context(), m.rm.Containers()))
	})
}

func TestReleaseLostKeepsWhatRunsAndWaitsForNoOtherNode(t *testing.T) {
	withMaster(t, yarntest.Config{}, 24, 0, func(t *testing.T, m *master) {
		dead, unstarted := m.cluster.Nodes()[0], records.Container{}
		var want []records.Container
		for _, c := range m.held {
			if c.Node != dead && unstarted.Token.IsZero() {
				unstarted, want = c, append(want, c)
				continue
			}
			if m.start(t, c); c.Node == dead {
				want = append(want, c)
			}
		}
		m.cluster.DisconnectNode(dead)
		m.cluster.RestartRM(dead)
		held := next[amrm.Resynced](m.rm).Containers

		lost, err := m.ReleaseLost(shortly(t), m.rm, held)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, []records.Container{unstarted}, lost)
		rest, err := m.ReleaseLost(t.Context(), m.rm, held)
		require.NoError(t, err)
		require.ElementsMatch(t, want, append(lost, rest...))
		for range want {
			require.Equal(t, records.StatusAborted, next[amrm.Completed](m.rm).Status.ExitStatus)
		}
		require.Len(t, m.rm.Containers(), len(held)-len(want))
	})
}

// Whatever is lost, delayed or cut, each call has one result, in its container's
// order, and what the results say is what happened.
func TestResultsAreTrueUnderRandomFaults(t *testing.T) {
	for seed := range uint64(60) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			cfg := yarntest.Config{Seed: seed, Nodes: []yarntest.Node{{Count: 5}}}
			withMaster(t, cfg, 40, 1+random.IntN(6), func(t *testing.T, m *master) {
				called, calls := map[records.ContainerID][]nmclient.Op{}, 0
				for ; calls < 150; calls++ {
					if random.IntN(4) == 0 {
						m.disturb(random)
					}
					c := m.held[random.IntN(len(m.held))]
					called[c.ID] = append(called[c.ID], m.callAtRandom(random, c, len(called[c.ID]) == 0))
					time.Sleep(time.Duration(random.IntN(3)/2*random.IntN(500)) * time.Millisecond)
				}
				for _, node := range m.cluster.Nodes() {
					m.cluster.ReconnectNode(node)
				}
				results := make([]nmclient.Result, calls)
				for i := range results {
					results[i] = <-m.Results()
				}
				time.Sleep(2 * time.Minute)
				for _, res := range results {
					id := res.Container.ID
					require.Equal(t, called[id][0], res.Op)
					called[id] = called[id][1:]
					m.requireTrue(t, res)
				}
				stats := m.Stats()
				require.Zero(t, stats.Pending+stats.Connections+stats.QueuedResults)
			})
		})
	}
}

func (m *master) disturb(random *rand.Rand) {
	node := m.cluster.Nodes()[random.IntN(5)]
	pause := time.Duration(random.IntN(3000)) * time.Millisecond
	switch random.IntN(7) {
	case 0:
		m.cluster.Inject(yarntest.Fault{Node: node, DropRequest: true})
	case 1, 2:
		m.cluster.Inject(yarntest.Fault{Node: node, DropReply: true})
	case 3:
		m.cluster.Inject(yarntest.Fault{Node: node, Delay: pause})
	case 4:
		m.cluster.Inject(yarntest.Fault{Node: node, DelayReply: pause})
	case 5:
		m.cluster.DisconnectNode(node)
		time.AfterFunc(pause, func() { m.cluster.ReconnectNode(node) })
	case 6:
		m.cluster.DropConnections()
	}
}

func (m *master) callAtRandom(random *rand.Rand, c records.Container, first bool) nmclient.Op {
	switch {
	case first:
		if random.IntN(10) == 0 {
			c.Token.Password = records.NewSecret("wrong")
		}
		m.StartAsync(c, work)
		return nmclient.OpStart
	case random.IntN(4) == 0:
		m.StopAsync(c)
		return nmclient.OpStop
	}
	m.StatusAsync(c)
	return nmclient.OpStatus
}

func (m *master) requireTrue(t *testing.T, res nmclient.Result) {
	state := m.state(res.Container)
	require.LessOrEqual(t, state.Starts, 1)
	switch {
	case res.Op == nmclient.OpStart && res.Err == nil:
		require.Equal(t, 1, state.Starts)
	case res.Op == nmclient.OpStart:
		require.ErrorIs(t, res.Err, nmclient.ErrUnusable)
		if !errors.Is(res.Err, nmclient.ErrUncertain) {
			require.ErrorIs(t, res.Err, records.ErrInvalidToken)
			require.Zero(t, state.Starts)
		}
	case res.Err != nil:
		require.ErrorIs(t, res.Err, nmclient.ErrUnknownContainer)
	case res.Op == nmclient.OpStop:
		require.Equal(t, records.StatusKilledByAM, state.ExitStatus)
	}
}

package amrm_test

import (
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

// scene is a client on a fake cluster, on fake time.
type scene struct {
	*testing.T

	cluster *yarntest.Cluster
	app     *yarntest.Application
	rm      *amrm.Client
}

func play(t *testing.T, cfg yarntest.Config, test func(s *scene)) {
	synctest.Test(t, func(t *testing.T) {
		s := &scene{T: t, cluster: yarntest.New(t, cfg)}
		s.app = s.cluster.NewApplication(yarntest.AppConfig{KeepContainers: true, MaxAttempts: 3})
		s.rm = register(t, s.app.AMConfig())
		test(s)
	})
}

func (s *scene) sync() { require.NoError(s, s.rm.Sync(s.Context())) }

func (s *scene) nodes() *nmclient.Client {
	nm := nmclient.New(nmclient.ConfigFor(s.rm))
	s.Cleanup(func() { require.NoError(s, nm.Close()) })
	return nm
}

// run starts n containers.
func (s *scene) run(n int) (*amrm.Ask, []records.Container) {
	a, nm := ask(s, s.rm, amrm.Request{Count: n}), s.nodes()
	containers := make([]records.Container, n)
	for i := range containers {
		containers[i] = next[amrm.Allocated](s, s.rm).Container
		_, err := nm.Start(s.Context(), containers[i], records.Launch{Args: []string{"work"}})
		require.NoError(s, err)
	}
	return a, containers
}

func TestChangesMadeWhileAReplyIsLostAllArrive(t *testing.T) {
	play(t, yarntest.Config{Conf: map[string]string{"yarn.resourcemanager.connect.max-wait.ms": "2000"}}, func(s *scene) {
		_, running := s.run(1)
		s.cluster.SetManual(true)
		outage := s.cluster.Inject(yarntest.Fault{Method: yarntest.Allocate, DropReply: true, Times: -1})
		ask(s, s.rm, amrm.Request{})
		s.rm.SetTrackingURL("http://am/new")
		require.NoError(s, s.rm.Blacklist("node1"))
		time.Sleep(time.Minute) // long past the retry policy

		ask(s, s.rm, amrm.Request{Count: 2})
		s.rm.Release(running[0].ID)
		s.rm.Unblacklist("node1")
		require.NoError(s, s.rm.Blacklist("node2"))
		outage.Remove()
		s.sync()
		require.Equal(s, 3, s.app.Pending())
		require.Empty(s, s.app.Live())
		require.Equal(s, []string{"node2"}, s.app.Blacklist())
		require.Equal(s, "http://am/new", s.app.Report().OriginalTrackingURL)
		require.Greater(s, s.rm.Stats().HeartbeatFailures, uint64(10))
	})
}

func TestSchedulingRequestsGoOnceWhenTheHeartbeatAfterAResyncFails(t *testing.T) {
	play(t, yarntest.Config{Placement: yarntest.PlacementProcessor, Manual: true}, func(s *scene) {
		ask(s, s.rm, amrm.Request{Count: 2, Tags: []string{"a"}})
		s.sync()
		lost := s.cluster.Inject(yarntest.Fault{Method: yarntest.Allocate, DropReply: true, When: func(call yarntest.Call) bool { return len(call.Asks) > 0 }})
		s.cluster.RestartRM()
		next[amrm.Resynced](s, s.rm)
		s.sync()
		require.Equal(s, []int{1, 2}, []int{lost.Hits(), s.app.Pending()})
	})
}

func TestOneReplacementIsAllThatTheRMSees(t *testing.T) {
	play(t, yarntest.Config{}, func(s *scene) {
		a, running := s.run(10)
		s.cluster.SetManual(true)
		s.cluster.EndContainer(running[3].ID, 1)
		require.Same(s, a, next[amrm.Completed](s, s.rm).Ask)
		require.NoError(s, a.Add(1))
		s.sync()
		require.Equal(s, 1, s.app.Pending())
		s.cluster.RestartRM()
		require.Len(s, next[amrm.Resynced](s, s.rm).Containers, 9)
		s.sync()
		require.Equal(s, 1, s.app.Pending())
	})
}

func TestAGrantOfAnotherSizeMatches(t *testing.T) {
	play(t, yarntest.Config{Nodes: []yarntest.Node{{Resource: records.Resource{}.With(records.GPU, 4)}}}, func(s *scene) {
		size := records.Resource{MemoryMB: 1500, VCores: 4}.With(records.GPU, 1)
		ask(s, s.rm, amrm.Request{Resource: size})
		e := next[amrm.Allocated](s, s.rm)
		require.Equal(s, records.Resource{MemoryMB: 2048, VCores: 1}, e.Container.Resource)
		require.Equal(s, size, e.Ask.Request().Resource)
		require.WithinDuration(s, time.Now().Add(10*time.Minute), e.Expiry(), time.Second)
	})
}

func TestARunningContainerGrantedAgainIsIgnored(t *testing.T) {
	play(t, yarntest.Config{}, func(s *scene) {
		_, running := s.run(1)
		s.cluster.RestartRM()
		next[amrm.Resynced](s, s.rm)
		s.cluster.RepeatGrant(running[0].ID)
		quiet(s, s.rm)
		require.Len(s, s.app.Running(), 1)
	})
}

func TestAGrantOnANodeJustBlacklistedIsAskedForAgain(t *testing.T) {
	play(t, yarntest.Config{Manual: true}, func(s *scene) {
		ask(s, s.rm, amrm.Request{})
		s.sync()
		bad := s.cluster.Nodes()[0]
		_, err := s.app.Grant(s.app.Asks()[0], bad)
		require.NoError(s, err)
		require.NoError(s, s.rm.Blacklist(bad.Host))
		s.cluster.SetManual(false)
		require.NotEqual(s, bad, next[amrm.Allocated](s, s.rm).Container.Node)
		quiet(s, s.rm)
		require.Len(s, s.app.Live(), 1)
		require.Empty(s, s.rm.Stats().Completed)
	})
}

func TestEveryExitInOneReplyArrives(t *testing.T) {
	play(t, yarntest.Config{}, func(s *scene) {
		_, running := s.run(6)
		for i, exit := range []records.ExitStatus{-105, -100, -102, -104, 1, 0} {
			s.cluster.EndContainer(running[i].ID, exit)
		}
		var classes []string
		for range running {
			class := next[amrm.Completed](s, s.rm).Status.ExitStatus.Class()
			classes = append(classes, class.String())
			require.EqualValues(s, 1, s.rm.Stats().Completed[class])
		}
		require.Equal(s, []string{"stopped", "lost", "preempted", "out of memory", "failed", "succeeded"}, classes)
	})
}

func TestANewAttemptEndsWithExactlyWhatItWants(t *testing.T) {
	play(t, yarntest.Config{}, func(s *scene) {
		_, running := s.run(2)
		ask(s, s.rm, amrm.Request{})
		unstarted := next[amrm.Allocated](s, s.rm).Container
		s.app.ExpireAM()
		<-s.rm.Done()
		require.ErrorIs(s, s.rm.Err(), amrm.ErrAttemptLost)
		require.Len(s, s.app.Running(), 2)

		s.app.ReportLate(time.Millisecond, running[1].ID)
		s.rm = register(s, s.app.AMConfig())
		require.Equal(s, amrm.Recovered{Containers: s.rm.Containers(), AtRegistration: true}, next[amrm.Recovered](s, s.rm))
		late := next[amrm.Recovered](s, s.rm)
		require.Equal(s, []any{false, running[1].ID}, []any{late.AtRegistration, late.Containers[0].ID})
		require.Equal(s, unstarted.ID, next[amrm.EndedEarlier](s, s.rm).Statuses[0].ID)

		_, fresh := s.run(3 - len(s.rm.Containers()))
		require.NotEqual(s, running[0].AllocationRequestID, fresh[0].AllocationRequestID)
		quiet(s, s.rm)
		require.Len(s, s.app.Live(), 3)
	})
}

func TestALostReplyToRegistration(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cluster := yarntest.New(t, yarntest.Config{})
		app := cluster.NewApplication(yarntest.AppConfig{MaxAttempts: 3})
		loseReply := func() amrm.Config {
			cluster.Inject(yarntest.Fault{Method: yarntest.Register, DropReply: true})
			return app.AMConfig()
		}
		rm := register(t, loseReply())
		require.True(t, rm.Registration().Lost)
		require.ErrorContains(t, rm.Check(amrm.Request{Profile: "p"}), "was lost")
		ask(t, rm, amrm.Request{})
		next[amrm.Allocated](t, rm)
		_, err := amrm.Register(t.Context(), app.AMConfig())
		require.ErrorIs(t, err, records.ErrInvalidAMRequest, "a second client is not mistaken for a lost reply")

		app.ExpireAM()
		_, err = amrm.Register(t.Context(), loseReply())
		require.ErrorIs(t, err, amrm.ErrRegistrationLost)

		app.ExpireAM()
		cfg := loseReply()
		cfg.NoKeptContainers = true
		require.NoError(t, register(t, cfg).Sync(t.Context()))
	})
}

func TestResponseIDsWrapAround(t *testing.T) {
	play(t, yarntest.Config{}, func(s *scene) {
		s.app.SetResponseID(math.MaxInt32)
		s.sync()
		wrapping := s.cluster.Inject(yarntest.Fault{DropReply: true, When: func(call yarntest.Call) bool { return call.ResponseID == math.MaxInt32 }})
		s.run(2)
		require.Equal(s, 1, wrapping.Hits())
	})
}

func TestAMaximumThatShrinksRejectsOnlyWhatNoLongerFits(t *testing.T) {
	play(t, yarntest.Config{Manual: true}, func(s *scene) {
		large := ask(s, s.rm, amrm.Request{Resource: small.Times(4)})
		s.sync()
		s.cluster.SetMaxAllocation(small.Times(2))
		require.NoError(s, large.Add(1))
		ask(s, s.rm, amrm.Request{})
		e := next[amrm.Rejected](s, s.rm)
		require.Equal(s, []any{large, 2}, []any{e.Ask, e.Count})
		require.ErrorIs(s, e.Err, records.ErrInvalidRequest)
		s.sync()
		require.Equal(s, 1, s.app.Pending())
	})
}

func TestBothReconnectsUseTheRolledToken(t *testing.T) {
	play(t, yarntest.Config{HA: true}, func(s *scene) {
		s.cluster.RollAMRMKey()
		s.sync()
		s.cluster.ExpireAMRMKey()
		s.cluster.DropConnections()
		s.sync()
		failed := time.Now()
		s.cluster.Failover()
		next[amrm.Resynced](s, s.rm)
		require.Less(s, time.Since(failed), 3*time.Second)
		s.cluster.RestartRM()
		require.NoError(s, s.rm.Finish(s.Context(), records.Succeeded, ""))
		require.Equal(s, records.Succeeded, s.app.Report().FinalStatus)
	})
}

func TestUpdates(t *testing.T) {
	play(t, yarntest.Config{Opportunistic: true, AutoUpdate: true, DominantResources: true}, func(s *scene) {
		_, running := s.run(1)
		id := running[0].ID
		require.ErrorIs(s, s.rm.Promote(id), amrm.ErrInvalidUpdate)
		require.ErrorIs(s, s.rm.Decrease(id, small.Times(2)), amrm.ErrInvalidUpdate)
		require.ErrorIs(s, s.rm.Increase(id, records.Resource{MemoryMB: 2048}), amrm.ErrInvalidUpdate)
		require.ErrorIs(s, s.rm.Decrease(id, records.Resource{}), amrm.ErrInvalidUpdate)
		require.NoError(s, s.rm.Increase(id, small.Times(3)))
		require.Equal(s, small.Times(3), next[amrm.Updated](s, s.rm).Container.Resource)
		require.NoError(s, s.rm.Demote(id))
		next[amrm.Updated](s, s.rm)
		now, _ := s.rm.Container(id)
		require.Equal(s, []any{records.Opportunistic, int32(2)}, []any{now.ExecutionType, now.Version})

		s.cluster.SetMaxAllocation(small.Times(3))
		require.NoError(s, s.rm.Increase(id, small.Times(4)))
		require.ErrorContains(s, next[amrm.UpdateFailed](s, s.rm).Err, "RESOURCE_OUTSIDE_ALLOWED_RANGE")
		s.cluster.RestartRM()
		next[amrm.Resynced](s, s.rm)
		quiet(s, s.rm)
	})
}

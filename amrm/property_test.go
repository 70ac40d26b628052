package amrm_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

// TestGuarantees drives a client with random calls while the cluster loses, repeats
// and forgets things. AMRM_SEEDS sets how many seeds to try.
func TestGuarantees(t *testing.T) {
	seeds, err := strconv.ParseUint(os.Getenv("AMRM_SEEDS"), 10, 64)
	if err != nil {
		seeds = 60
	}
	for seed := uint64(1); seed <= seeds; seed++ {
		bubble(t, fmt.Sprint("seed", seed), func(t *testing.T) {
			w := newWorld(t, seed)
			for range 4 {
				for range 60 {
					w.step()
				}
				w.requireAgreement()
			}
			w.requireCompletion()
			w.requireNothingRetained()
			w.requireTypedEnd()
		})
	}
}

// world is a client, its cluster, and a separate account of what the client should be doing.
type world struct {
	*testing.T
	*rand.Rand

	cluster   *yarntest.Cluster
	app       *yarntest.Application
	rm        *amrm.Client
	nm        *nmclient.Client
	placement yarntest.Placement
	racked    bool

	asks      []*account
	delivered []records.ContainerID
	completed map[records.ContainerID]bool // has an entry for each delivered
	blacklist map[string]bool
	url       string
}

type account struct {
	ask                    *amrm.Ask
	request                amrm.Request
	asked, granted, denied int
	lowered                bool // so that asked is only an upper bound
}

var worldHosts = []string{"a1", "a2", "b1", "b2", "c1"}

func newWorld(t *testing.T, seed uint64) *world {
	w := &world{
		T: t, Rand: rand.New(rand.NewPCG(seed, 0)), placement: yarntest.Placement(seed % 3), racked: seed%4 != 0,
		completed: map[records.ContainerID]bool{}, blacklist: map[string]bool{},
	}
	cluster := yarntest.Config{
		Seed: seed, Placement: w.placement, Opportunistic: seed%5 == 0, GrantDelay: time.Duration(seed%7) * 3 * time.Millisecond, HA: true, AutoUpdate: true,
		StrictRacks: true,
	}
	if w.placement == yarntest.PlacementProcessor { // which the AM's settings may or may not say
		cluster.Conf = map[string]string{"yarn.resourcemanager.placement-constraints.handler": []string{"placement-processor", "scheduler"}[seed%2]}
	}
	for _, host := range worldHosts {
		cluster.Nodes = append(cluster.Nodes, yarntest.Node{Host: host, Rack: w.rackOf(host)})
	}
	w.cluster = yarntest.New(t, cluster)
	w.app = w.cluster.NewApplication(yarntest.AppConfig{})
	cfg := w.app.AMConfig()
	if cfg.Racks = nil; w.racked {
		cfg.Racks = func(_ context.Context, hosts []string) (racks []string, _ error) {
			time.Sleep(time.Duration(seed%3) * time.Second)
			for _, host := range hosts {
				racks = append(racks, w.rackOf(host))
			}
			return racks, nil
		}
	}
	w.rm = register(t, cfg)
	w.nm = nmclient.New(nmclient.ConfigFor(w.rm))
	t.Cleanup(func() { require.NoError(t, w.nm.Close()) })
	return w
}

func (w *world) rackOf(host string) string {
	if w.racked {
		return "/" + host[:1]
	}
	return "/default-rack"
}

func (w *world) host() string { return worldHosts[w.IntN(len(worldHosts))] }

func (w *world) step() {
	switch n := w.IntN(20); {
	case n < 6:
		w.ask()
	case n < 9 && len(w.asks) > 0:
		w.change(w.asks[max(len(w.asks)-1-w.IntN(10), 0)])
	case n < 15 && len(w.delivered) > 0:
		id := w.delivered[max(len(w.delivered)-1-w.IntN(25), 0)]
		[]func(records.ContainerID){
			func(id records.ContainerID) { w.rm.Release(id) },
			func(id records.ContainerID) { w.rm.Release(id) },
			func(id records.ContainerID) { w.cluster.EndContainer(id, 0) },
			func(id records.ContainerID) { w.cluster.Preempt(id, 0) },
			func(id records.ContainerID) { _ = w.rm.Increase(id, small.Times(3)) }, // refused if it has ended, or is that large
			w.cluster.RepeatGrant,
			func(id records.ContainerID) {
				if c, _ := w.app.Container(id); c.State.Ended() {
					w.cluster.RepeatCompletion(id)
				}
			},
		}[w.IntN(7)](id)
	case n < 16:
		host := w.host()
		if w.blacklist[host] = !w.blacklist[host]; w.blacklist[host] {
			require.NoError(w, w.rm.Blacklist(host))
		} else {
			w.rm.Unblacklist(host)
		}
	default:
		w.fault()
	}
	w.pass([]time.Duration{0, 0, time.Millisecond, 7 * time.Millisecond, 100 * time.Millisecond, time.Second}[w.IntN(6)])
}

func (w *world) ask() {
	a := &account{asked: 1 + w.IntN(3)}
	req := amrm.Request{Count: a.asked, Resource: records.Resource{MemoryMB: 1024 << w.IntN(2), VCores: 1}, Priority: w.Int32N(2), Value: a}
	switch w.IntN(10) {
	case 0, 1, 2:
		req.Hosts, req.Strict = []string{w.host(), w.host()}, w.IntN(2) == 0
	case 3:
		req.Racks, req.Strict = []string{w.rackOf(w.host())}, w.IntN(2) == 0
	case 4:
		req.Hosts, req.Racks, req.Strict = []string{w.host()}, []string{w.rackOf(w.host())}, true
	case 5:
		req.Tags = []string{w.host()}
	case 6:
		req.NodeLabel = "absent"
	case 7:
		req.ExecutionType = records.Opportunistic
	}
	if w.IntN(4) == 0 && req.Tags == nil {
		req.ID = 1 + w.Int64N(3)
	}
	var err error
	if a.ask, err = w.rm.Ask(req); err != nil {
		require.ErrorIs(w, err, amrm.ErrInvalidAsk)
		require.True(w, req.ID != 0 || req.Tags != nil && w.placement == yarntest.PlacementDisabled, "%v", err)
		return
	}
	a.request = req
	w.asks = append(w.asks, a)
}

func (w *world) change(a *account) {
	switch w.IntN(3) {
	case 0:
		a.ask.Cancel()
		a.lowered = true
		require.Zero(w, a.ask.Outstanding())
	case 1:
		a.lowered = a.ask.Add(-1) == nil || a.lowered
	default:
		if a.ask.Add(2) == nil { // fails if it was cancelled, or its ID has been taken
			a.asked += 2
		}
	}
}

func (w *world) fault() {
	switch w.IntN(13) {
	case 0:
		w.cluster.RestartRM()
	case 1:
		w.cluster.Inject(yarntest.Fault{Method: yarntest.Allocate, DropRequest: true, Times: 1 + w.IntN(3)})
	case 2, 3: // with time for newer changes to pile up behind the lost heartbeat
		w.cluster.Inject(yarntest.Fault{Method: yarntest.Allocate, DropReply: true, DelayReply: time.Duration(w.IntN(3)) * time.Second, Times: 1 + w.IntN(3)})
	case 4:
		w.cluster.Inject(yarntest.Fault{Method: yarntest.Allocate, Delay: 50 * time.Millisecond, DelayReply: 300 * time.Millisecond})
	case 5:
		w.cluster.Inject(yarntest.Fault{Method: yarntest.Register, DropReply: true})
	case 6:
		w.cluster.SetManual(w.IntN(2) == 0)
	case 7:
		w.cluster.DropConnections()
	case 8:
		w.cluster.Failover()
	case 9:
		node := w.cluster.Nodes()[w.IntN(len(worldHosts))]
		w.cluster.LoseNode(node)
		w.cluster.RestartNode(node, false)
	case 10:
		w.cluster.RollNMKey()
	case 11: // the reader stalls
		before := w.cluster.Calls(yarntest.Allocate)
		time.Sleep(20 * time.Second)
		require.Greater(w, w.cluster.Calls(yarntest.Allocate)-before, 2, "heartbeats waited")
	default:
		w.url = fmt.Sprint("http://am/", w.Int())
		w.rm.SetTrackingURL(w.url)
	}
}

// pass handles events for a time.
func (w *world) pass(d time.Duration) {
	if d == 0 {
		return
	}
	for end := time.After(d); ; {
		select {
		case event, open := <-w.rm.Events():
			require.True(w, open, "the client ended: %v", w.rm.Err())
			w.handle(event)
		case <-end:
			return
		}
	}
}

func (w *world) handle(event amrm.Event) {
	switch event := event.(type) {
	case amrm.Allocated:
		c, a := event.Container, event.Value().(*account)
		require.NotContains(w, w.completed, c.ID, "delivered twice")
		w.completed[c.ID], w.delivered = false, append(w.delivered, c.ID)
		a.granted++
		require.LessOrEqual(w, a.granted+a.denied, a.asked)
		require.Equal(w, []int64{a.request.Resource.MemoryMB, int64(a.request.Priority)}, []int64{c.Resource.MemoryMB, int64(c.Priority)})
		if a.request.Strict && c.ExecutionType == records.Guaranteed {
			require.True(w, slices.Contains(a.request.Hosts, c.Node.Host) || slices.Contains(a.request.Racks, w.rackOf(c.Node.Host)), "%v for %+v", c.Node, a.request)
		}
		if c.ID.Sequence()%4 != 0 {
			_, _ = w.nm.Start(w.Context(), c, records.Launch{Args: []string{"work"}}) // one that fails stays unstarted
		}
	case amrm.Completed:
		done, delivered := w.completed[event.Container.ID]
		require.True(w, delivered && !done, "%v completed twice, or was never delivered", event.Container.ID)
		w.completed[event.Container.ID] = true
	case amrm.Updated:
		done, delivered := w.completed[event.Container.ID]
		require.True(w, delivered && !done, "%v was updated, but is not held", event.Container.ID)
	case amrm.Rejected:
		a := event.Value().(*account)
		require.True(w, a.request.NodeLabel != "" || a.request.Tags != nil && w.placement != yarntest.PlacementScheduler, "%+v: %v", a.request, event.Err)
		a.denied += event.Count
	case amrm.Resynced:
		_, err := w.nm.ReleaseLost(w.Context(), w.rm, event.Containers)
		require.NoError(w, err)
	case amrm.Recovered, amrm.EndedEarlier:
		require.FailNow(w, "there was no earlier attempt")
	}
}

// requireAgreement stops the scheduler, lets things go quiet, and compares the RM's view with ours.
func (w *world) requireAgreement() {
	w.cluster.SetManual(true)
	w.pass(time.Minute)

	want := map[string]int{}
	for _, a := range w.asks {
		left := a.ask.Outstanding()
		if !a.lowered {
			require.Equal(w, a.asked, a.granted+a.denied+left, "%+v", a.request)
		}
		if left == 0 || a.request.Tags != nil && w.placement == yarntest.PlacementProcessor {
			continue
		}
		require.Empty(w, a.request.NodeLabel, "an invalid ask is still outstanding")
		places := slices.Concat([]string{"*"}, a.request.Hosts, a.request.Racks)
		for _, host := range a.request.Hosts {
			places = append(places, w.rackOf(host))
		}
		for _, place := range slices.Compact(slices.Sorted(slices.Values(places))) {
			want[fmt.Sprint(a.request.Priority, a.request.Resource.MemoryMB, a.request.Tags, place)] += left
		}
	}
	got := map[string]int{}
	for _, row := range w.app.Asks() {
		if row.Count > 0 && (row.Tags == nil || w.placement != yarntest.PlacementProcessor) {
			got[fmt.Sprint(row.Priority, row.Resource.MemoryMB, row.Tags, row.Location)] += row.Count
		}
	}
	require.Equal(w, want, got, "the RM's asks")

	var held, live []records.ContainerID
	for _, id := range w.delivered {
		if !w.completed[id] {
			held = append(held, id)
		}
	}
	for _, c := range w.app.Live() {
		live = append(live, c.ID)
	}
	require.ElementsMatch(w, held, live, "the RM's containers")
	require.Len(w, w.rm.Containers(), len(held))

	blacklist := slices.DeleteFunc(slices.Clone(worldHosts), func(host string) bool { return !w.blacklist[host] })
	require.Equal(w, strings.Join(blacklist, " "), strings.Join(w.app.Blacklist(), " "))
	require.Equal(w, w.url, w.app.Report().OriginalTrackingURL)
	w.cluster.SetManual(false)
}

// requireCompletion makes room until every ask is met, and checks that nothing is left over.
func (w *world) requireCompletion() {
	clear(w.blacklist)
	w.rm.Unblacklist(worldHosts...)
	for round := 0; w.rm.Stats().Outstanding+w.rm.Stats().Held > 0; round++ {
		require.Less(w, round, 200, "asks starve: %+v\nat the RM: %+v", w.rm.Snapshot().Asks, w.app.Asks())
		w.rm.Release(w.delivered...)
		w.pass(2 * time.Second)
	}
	w.requireAgreement()
	require.NotEmpty(w, w.delivered)
	require.Empty(w, w.app.Live())
}

// requireNothingRetained checks that the client lets go of all that has ended.
func (w *world) requireNothingRetained() {
	w.rm.SetHeartbeatInterval(time.Minute)
	w.pass(time.Hour) // until a restarted RM can no longer confirm a release
	w.rm.SetHeartbeatInterval(0)
	require.Zero(w, w.rm.Snapshot().Releasing)
	var handles []weak.Pointer[amrm.Ask]
	for _, a := range w.asks {
		handles = append(handles, weak.Make(a.ask))
	}
	w.asks = nil
	runtime.GC()
	for _, handle := range handles {
		require.Nil(w, handle.Value(), "an ask that has ended is still referred to")
	}
}

// requireTypedEnd ends the client in one of the ways that it can end, just after a fault.
func (w *world) requireTypedEnd() {
	w.fault()
	w.ask()
	want := []error{amrm.ErrFinished, amrm.ErrAttemptLost, amrm.ErrClosed, records.ErrUnreachable}[w.IntN(4)]
	switch {
	case errors.Is(want, amrm.ErrFinished):
		require.NoError(w, w.rm.Finish(w.Context(), records.Succeeded, ""))
		require.Equal(w, records.Succeeded, w.app.Report().FinalStatus)
	case errors.Is(want, amrm.ErrAttemptLost):
		w.app.Kill()
	case errors.Is(want, amrm.ErrClosed):
		require.NoError(w, w.rm.Close())
	default:
		w.cluster.StopRM()
	}
	for range w.rm.Events() { // it must end
	}
	require.ErrorIs(w, w.rm.Err(), want)
	require.ErrorIs(w, w.rm.Sync(w.Context()), want)
}

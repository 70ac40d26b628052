//go:build hadoop

package interop_test

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/interop/relay"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
)

const nmPatience = 90 * time.Second

// An nmAM is an unmanaged AM whose calls to nodes pass through a relay.
type nmAM struct {
	*nmclient.Client
	t       *testing.T
	ctx     context.Context
	cluster *cluster.Cluster
	rm      *amrm.Client
	relay   *relay.Relay
	dir     string       // which containers can write to
	events  []amrm.Event // received and not yet asked for
}

func newNMAM(t *testing.T, c *cluster.Cluster, retryFor time.Duration) *nmAM {
	ctx, cancel := context.WithTimeout(t.Context(), 2*nmPatience)
	t.Cleanup(cancel)
	cfg := unmanagedAM(t, c)
	cfg.HeartbeatInterval = 100 * time.Millisecond
	am := &nmAM{t: t, ctx: ctx, cluster: c, relay: relay.New(t)}
	var err error
	am.dir, err = os.MkdirTemp(c.Dir, "marks")
	require.NoError(t, err)
	am.rm, err = amrm.Register(ctx, cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, am.rm.Close()) })
	nodes := nmclient.ConfigFor(am.rm)
	nodes.Dial, nodes.RetryFor = am.relay.Dial, retryFor
	am.Client = nmclient.New(nodes)
	t.Cleanup(func() { require.NoError(t, am.Close()) })
	return am
}

// nmEvent takes the first event of its type that match accepts.
func nmEvent[E amrm.Event](am *nmAM, match func(E) bool) E {
	am.t.Helper()
	for i := 0; ; i++ {
		if i == len(am.events) {
			select {
			case ev, ok := <-am.rm.Events():
				require.True(am.t, ok, "%v", am.rm.Err())
				am.events = append(am.events, ev)
			case <-am.ctx.Done():
				require.FailNow(am.t, "no such event", "%T; others: %+v", *new(E), am.events)
			}
		}
		if ev, ok := am.events[i].(E); ok && (match == nil || match(ev)) {
			am.events[i] = nil
			return ev
		}
	}
}

// obtain gets n containers, on one of hosts if any are given.
func (am *nmAM) obtain(n int, hosts ...string) (containers []records.Container) {
	am.t.Helper()
	_, err := am.rm.Ask(amrm.Request{Count: n, Resource: records.Resource{MemoryMB: 128, VCores: 1}, Hosts: hosts, Strict: len(hosts) > 0})
	require.NoError(am.t, err)
	for range n {
		containers = append(containers, nmEvent[amrm.Allocated](am, nil).Container)
	}
	return containers
}

func (am *nmAM) start(c records.Container, l records.Launch) records.Container {
	am.t.Helper()
	_, err := am.Start(am.ctx, c, l)
	require.NoError(am.t, err)
	return c
}

func (am *nmAM) end(c records.Container) records.ContainerStatus {
	am.t.Helper()
	return nmEvent(am, func(ev amrm.Completed) bool { return ev.Status.ID == c.ID }).Status
}

// output runs l to a successful end and returns what it printed.
func (am *nmAM) output(l records.Launch) string {
	am.t.Helper()
	c := am.start(am.obtain(1)[0], l)
	status := am.end(c)
	require.Zero(am.t, status.ExitStatus, status.Diagnostics)
	return am.cluster.ContainerLog(c.ID.String(), "stdout")
}

// marking is a launch in whose script "mark X" adds X to the container's marks.
func (am *nmAM) marking(script string) records.Launch {
	return records.Launch{
		Shell: `mark() { printf %s "$1" >>"$MARKS/$CONTAINER_ID"; }; ` + script,
		Env:   map[string]string{"MARKS": am.dir},
	}
}

// staying marks and then runs until it is ended.
func (am *nmAM) staying(mark string) records.Launch {
	return am.marking("mark " + mark + "; exec sleep 600")
}

func (am *nmAM) marks(c records.Container) string {
	data, _ := os.ReadFile(filepath.Join(am.dir, c.ID.String()))
	return string(data)
}

func (am *nmAM) await(what string, done func() bool) {
	am.t.Helper()
	require.Eventually(am.t, done, nmPatience, 20*time.Millisecond, what)
}

func (am *nmAM) awaitMarks(c records.Container, want string) {
	am.t.Helper()
	am.await("marks "+want, func() bool { return len(am.marks(c)) >= len(want) })
	require.Equal(am.t, want, am.marks(c))
}

func (am *nmAM) fetch(address string) string {
	request, err := http.NewRequestWithContext(am.ctx, http.MethodGet, address, nil)
	require.NoError(am.t, err)
	reply, err := http.DefaultClient.Do(request)
	require.NoError(am.t, err)
	defer reply.Body.Close()
	page, err := io.ReadAll(reply.Body)
	require.NoError(am.t, err)
	return string(page)
}

func (am *nmAM) file(name, content string) records.LocalResource {
	path := filepath.Join(am.dir, name)
	require.NoError(am.t, os.WriteFile(path, []byte(content), 0o600))
	info, err := os.Stat(path)
	require.NoError(am.t, err)
	return records.LocalResource{URL: (&url.URL{Scheme: "file", Path: path}).String(), ModTime: info.ModTime(), Size: info.Size()}
}

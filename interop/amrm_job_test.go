//go:build hadoop

package interop_test

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
)

var markedSize = records.Resource{MemoryMB: 128, VCores: 1}

// A markedJob is an AM whose containers record on disk that they started and that
// they did their work. They wait in between until the job opens its gate.
type markedJob struct {
	*testing.T
	*amrm.Client

	cluster *cluster.Cluster
	app     *appclient.Application
	nm      *nmclient.Client
	dir     string

	manual    bool // leave new containers unstarted
	events    []amrm.Event
	held      map[records.ContainerID]any
	succeeded int
}

func newMarkedJob(t *testing.T, c *cluster.Cluster, options ...func(*amrm.Config)) *markedJob {
	t.Helper()
	app, cfg := unmanagedApp(t, submitter(t, c, "alice"), appclient.Submission{})
	for _, option := range options {
		option(&cfg)
	}
	return registerMarkedJob(t, c, app, cfg, t.TempDir())
}

func registerMarkedJob(t *testing.T, c *cluster.Cluster, app *appclient.Application, cfg amrm.Config, dir string) *markedJob {
	t.Helper()
	cfg.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	rm, err := amrm.Register(t.Context(), cfg)
	require.NoError(t, err)
	nmConfig := nmclient.ConfigFor(rm)
	nmConfig.RetryFor = 5 * time.Second
	j := &markedJob{T: t, Client: rm, cluster: c, app: app, nm: nmclient.New(nmConfig), dir: dir, held: map[records.ContainerID]any{}}
	t.Cleanup(func() { require.NoError(t, errors.Join(j.nm.Close(), rm.Close())) })
	return j
}

// ask asks for containers that will do the work called name.
func (j *markedJob) ask(name string, req amrm.Request) *amrm.Ask {
	j.Helper()
	if req.Value = name; req.Resource == (records.Resource{}) && req.Profile == "" {
		req.Resource = markedSize
	}
	ask, err := j.Ask(req)
	require.NoError(j, err)
	return ask
}

// run is ask, followed by a wait until the containers' processes exist.
func (j *markedJob) run(name string, req amrm.Request) []records.Container {
	j.Helper()
	ask := j.ask(name, req)
	j.until(name+" runs", func() bool { return len(j.running(name)) == ask.Request().Count && ask.Outstanding() == 0 })
	return j.running(name)
}

func (j *markedJob) running(name string) []records.Container {
	return slices.DeleteFunc(j.Containers(), func(c records.Container) bool {
		_, err := os.Stat(filepath.Join(j.dir, c.ID.String()+".start"))
		return j.held[c.ID] != name || err != nil
	})
}

// until handles events until done reports true.
func (j *markedJob) until(what string, done func() bool) {
	j.Helper()
	deadline := time.After(40 * time.Second)
	for !done() {
		select {
		case event, ok := <-j.Events():
			require.True(j, ok, "the client ended: %v", j.Err())
			j.handle(event)
		case <-time.After(20 * time.Millisecond):
		case <-deadline:
			require.FailNow(j, "waited in vain until "+what, "%+v\n%+v", j.Snapshot(), j.events)
		}
	}
}

func (j *markedJob) handle(event amrm.Event) {
	j.events = append(j.events, event)
	switch event := event.(type) {
	case amrm.Allocated:
		require.NotContains(j, j.held, event.Container.ID)
		if j.held[event.Container.ID] = event.Value(); !j.manual {
			j.start(event.Container, fmt.Sprint(event.Value()))
		}
	case amrm.Recovered:
		for _, c := range event.Containers {
			require.NotContains(j, j.held, c.ID)
			j.held[c.ID] = "survivor"
		}
	case amrm.Completed:
		require.Contains(j, j.held, event.Container.ID, "completed twice, or never delivered")
		delete(j.held, event.Container.ID)
		switch class := event.Status.ExitStatus.Class(); {
		case class == records.ExitSucceeded:
			j.succeeded++
		case !event.Released && event.Ask != nil:
			require.False(j, class.IsFailure(), "%+v", event.Status)
			require.NoError(j, event.Ask.Add(1))
		}
	case amrm.Resynced:
		_, err := j.nm.ReleaseLost(j.Context(), j.Client, event.Containers)
		require.NoError(j, err)
	}
}

func (j *markedJob) start(c records.Container, name string) {
	_, err := j.nm.Start(j.Context(), c, records.Launch{
		Shell: `echo >> "$1/$CONTAINER_ID.start"; until [ -e "$1/gate" ]; do sleep 0.2; done; echo "$2" >> "$1/work"`,
		Args:  []string{j.dir, name},
	})
	if errors.Is(err, nmclient.ErrUnusable) {
		j.ReleaseAs(records.ContainerStatus{ID: c.ID, ExitStatus: records.StatusAborted, Diagnostics: err.Error()})
	} else {
		require.NoError(j, err)
	}
}

func markedEvents[E amrm.Event](j *markedJob) (found []E) {
	for _, event := range j.events {
		if e, ok := event.(E); ok {
			found = append(found, e)
		}
	}
	return found
}

// awaitMarked handles events until the next of type E, and returns it.
func awaitMarked[E amrm.Event](j *markedJob) E {
	j.Helper()
	before := len(markedEvents[E](j))
	j.until(fmt.Sprintf("%T comes", *new(E)), func() bool { return len(markedEvents[E](j)) > before })
	return markedEvents[E](j)[before]
}

// atRM returns how many containers the RM has to grant, and how many it counts as the AM's.
func (j *markedJob) atRM() (pending, running int) {
	var reply struct {
		App struct {
			RunningContainers    int
			UnmanagedApplication bool
			ResourceRequests     []struct {
				ResourceName  string
				NumContainers int
			}
		}
	}
	j.cluster.REST(j, "GET", "/ws/v1/cluster/apps/"+j.app.ID().String(), nil, &reply)
	for _, row := range reply.App.ResourceRequests {
		if row.ResourceName == "*" || row.ResourceName == "" {
			pending += row.NumContainers
		}
	}
	if !reply.App.UnmanagedApplication {
		reply.App.RunningContainers--
	}
	return pending, reply.App.RunningContainers
}

func (j *markedJob) awaitRunningAtRM(containers []records.Container) {
	for _, c := range containers {
		j.cluster.RM().WaitForLog(j, c.ID.String()+" Container Transitioned from ACQUIRED to RUNNING")
	}
}

func (j *markedJob) open() {
	require.NoError(j, os.WriteFile(filepath.Join(j.dir, "gate"), nil, 0o644))
}

// drain opens the gate, and checks that exactly the work in want is done and that the RM has nothing left.
func (j *markedJob) drain(want map[string]int) {
	j.Helper()
	j.open()
	j.until("all work is done", func() bool {
		stats := j.Stats()
		return stats.Outstanding+stats.Held+stats.QueuedEvents+len(j.held) == 0
	})
	j.until("the RM has nothing left", func() bool {
		pending, running := j.atRM()
		return pending == 0 && running == 0
	})

	work, err := os.ReadFile(filepath.Join(j.dir, "work"))
	require.NoError(j, err)
	done := map[string]int{}
	for name := range strings.FieldsSeq(string(work)) {
		done[name]++
	}
	require.Equal(j, want, done)
	starts, err := filepath.Glob(filepath.Join(j.dir, "*.start"))
	require.NoError(j, err)
	for _, file := range starts {
		marks, err := os.ReadFile(file)
		require.NoError(j, err)
		require.Equal(j, "\n", string(marks), "%s did not start once", file)
	}
}

// finish is drain, and then the end of the application.
func (j *markedJob) finish(want map[string]int) records.ApplicationReport {
	j.Helper()
	j.drain(want)
	require.NoError(j, j.Finish(j.Context(), records.Succeeded, "all done"))
	report, err := j.app.Wait(j.Context())
	require.NoError(j, err)
	return report
}

func markedHosts(containers []records.Container) []string {
	hosts := map[string]bool{}
	for _, c := range containers {
		hosts[c.Node.Host] = true
	}
	return slices.Sorted(maps.Keys(hosts))
}

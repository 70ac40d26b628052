package fleet_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var slot = records.Resource{MemoryMB: 1024, VCores: 1}

// nodes is a cluster of count nodes with room for slots tasks each.
func nodes(count, slots int) yarntest.Config {
	return yarntest.Config{Nodes: []yarntest.Node{{Count: count, Resource: slot.Times(slots)}}}
}

func role(name string, count int) fleet.Role {
	return fleet.Role{Name: name, Count: count, Request: amrm.Request{Resource: slot}, Launch: launchSelf}
}

func service(name string, count int) fleet.Role {
	r := role(name, count)
	r.Kind = fleet.Service
	return r
}

func launchSelf(t fleet.Task) (records.Launch, error) {
	return records.Launch{Args: []string{t.String(), strconv.Itoa(t.Attempt)}}, nil
}

// process is one run of a task as the cluster saw it.
type process struct {
	name       string // role[index]
	attempt    int
	container  records.Container
	start, end time.Time
	exit       int
	ctx        context.Context
}

// work sleeps, and returns code unless the container is stopped first.
func (p *process) work(d time.Duration, code int) int {
	select {
	case <-time.After(d):
		return code
	case <-p.ctx.Done():
		return 143
	}
}

func forever(p *process) int { return p.work(1000*time.Hour, 0) }

func aMinute(p *process) int { return p.work(time.Minute, 0) }

// world is a fleet on a fake cluster. It fails the test if a task runs twice at once.
type world struct {
	*testing.T
	cluster *yarntest.Cluster
	app     *yarntest.Application

	mu        sync.Mutex
	fleet     *fleet.Fleet
	cancel    context.CancelFunc
	err       error // of the last attempt
	events    []fleet.Event
	processes []*process
	latest    map[string]*process
}

func inWorld(t *testing.T, cfg yarntest.Config, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(&world{T: t, cluster: yarntest.New(t, cfg)}) })
}

// another is a second application on the same cluster.
func (w *world) another() *world { return &world{T: w.T, cluster: w.cluster} }

func (w *world) start(cfg fleet.Config, body func(*process) int) {
	w.latest = map[string]*process{}
	w.app = w.cluster.NewApplication(yarntest.AppConfig{
		KeepContainers: true,
		MaxAttempts:    1000,
		AM:             func(ctx context.Context, am amrm.Config) error { return w.am(ctx, am, cfg) },
		Run: func(ctx context.Context, task *yarntest.Task) int {
			p := &process{name: task.Launch.Args[0], container: task.Container, start: time.Now(), ctx: ctx}
			p.attempt, _ = strconv.Atoi(task.Launch.Args[1])
			w.mu.Lock()
			if before := w.latest[p.name]; before != nil {
				assert.False(w, before.end.IsZero() && before.ctx.Err() == nil, "%s runs in both %v and %v", p.name, before.container.ID, task.ID)
			}
			w.latest[p.name], w.processes = p, append(w.processes, p)
			w.mu.Unlock()
			exit := body(p)
			w.mu.Lock()
			defer w.mu.Unlock()
			p.end, p.exit = time.Now(), exit
			return exit
		},
	})
}

func (w *world) am(ctx context.Context, am amrm.Config, cfg fleet.Config) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rm, err := amrm.Register(ctx, am)
	if err != nil {
		return err
	}
	defer rm.Close()
	f, err := fleet.New(rm, cfg)
	if err != nil {
		return err
	}
	w.mu.Lock()
	w.fleet, w.cancel = f, cancel
	w.mu.Unlock()
	var reader sync.WaitGroup
	events := f.Events(context.WithoutCancel(ctx))
	reader.Go(func() {
		for ev := range events {
			w.mu.Lock()
			w.events = append(w.events, ev)
			w.mu.Unlock()
		}
	})
	err = f.Run(ctx)
	reader.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.fleet == f {
		w.err = err
	}
	return err
}

func (w *world) pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// ends waits for the outcome, checks what every AM owes, and returns the diagnostics.
func (w *world) ends(want records.FinalStatus) string {
	w.Helper()
	ctx, cancel := context.WithTimeout(w.Context(), 24*time.Hour)
	defer cancel()
	_, _ = w.app.Wait(ctx)
	w.pass(time.Second)
	report := w.app.Report()
	require.Equal(w, want, report.FinalStatus, "%s: %+v", report.Diagnostics, w.f().Summary())
	require.NoError(w, w.app.Check())
	return report.Diagnostics
}

func (w *world) f() *fleet.Fleet {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.fleet
}

func (w *world) task(name string) fleet.Task {
	w.Helper()
	for t := range w.f().Tasks() {
		if t.String() == name {
			return t
		}
	}
	require.FailNow(w, "no task "+name)
	return fleet.Task{}
}

// runs returns copies of a task's processes, or of all, oldest first.
func (w *world) runs(name string) (found []process) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range w.processes {
		if name == "" || p.name == name {
			found = append(found, *p)
		}
	}
	return found
}

// running lists the live processes as role[index]#attempt.
func (w *world) running() (names []string) {
	for _, p := range w.runs("") {
		if p.end.IsZero() {
			names = append(names, fmt.Sprintf("%s#%d", p.name, p.attempt))
		}
	}
	slices.Sort(names)
	return names
}

func eventsOf[E fleet.Event](w *world) (found []E) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, ev := range w.events {
		if ev, ok := ev.(E); ok {
			found = append(found, ev)
		}
	}
	return found
}

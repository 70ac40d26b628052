package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/appclient/filestore"
	"github.com/spindle-yarn/spindle/fleet/internal/journal"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
)

// maxTurn is how many events are handled before the fleet acts on them.
const maxTurn = 4096

// Fleet runs the roles of one application. Its methods are safe for concurrent use.
type Fleet struct {
	cfg         Config
	rm          *amrm.Client
	nm          *nmclient.Client
	log         *slog.Logger
	application records.ApplicationID

	caller     context.Context // Run's
	ctx        context.Context // of the fleet's own work, which outlasts the caller's
	background sync.WaitGroup
	wake       chan struct{}
	store      filestore.Store

	mu          sync.Mutex
	roles       []*role
	byName      map[string]*role
	gangs       []*gang
	runs        map[records.ContainerID]*run
	strays      int // runs that have no task
	launchable  []*run
	unneeded    []records.ContainerID
	nodes       map[nodeAddress]*node
	excluded    []exclusion // oldest first
	reviewing   bool        // a timer will have the exclusions looked at
	journal     *journal.Journal
	pending     batch
	storing     bool
	subscribers []*subscriber
	news        []appclient.Task // not yet announced
	ending      *ending
	abandoned   error // why this attempt ends without an outcome
	began, over bool
}

// Run registers as the AM that am describes, and runs a fleet to its end.
// See [Fleet.Run].
func Run(ctx context.Context, am amrm.Config, cfg Config) error {
	rm, err := amrm.Register(ctx, am)
	if err != nil {
		return err
	}
	defer rm.Close()
	f, err := New(rm, cfg)
	if err != nil { // another attempt would do no better
		return errors.Join(err, cfg.finish(ctx, rm, records.Failed, err.Error()))
	}
	return f.Run(ctx)
}

// New checks cfg and returns a fleet that has asked for nothing yet. From here
// on the fleet alone may ask for containers, read rm's events and finish. The
// caller still closes rm.
func New(rm *amrm.Client, cfg Config) (*Fleet, error) {
	if rm == nil {
		return nil, errors.New("fleet: the amrm client is nil")
	}
	f := &Fleet{
		cfg:         cfg.withDefaults(),
		rm:          rm,
		log:         rm.Config().Logger,
		application: rm.Config().Attempt.Application,
		wake:        make(chan struct{}, 1),
		byName:      map[string]*role{},
		runs:        map[records.ContainerID]*run{},
		nodes:       map[nodeAddress]*node{},
	}
	if err := f.plan(); err != nil {
		return nil, fmt.Errorf("fleet: %w", err)
	}
	f.nm = nmclient.New(nmclient.ConfigFor(rm))
	return f, nil
}

// Run keeps the roles running until the fleet has an outcome, stops what still
// runs, and reports the outcome to the RM. It can be called once.
//
// It returns nil if every Batch task succeeded, a [*TaskError] or
// [ErrGangUnfilled] if the fleet failed, and ctx's error if ctx ended, which
// ends the application as KILLED. After any other error, such as
// [amrm.ErrAttemptLost] or a journal that stays out of reach, the RM has no
// outcome, and containers and journal are left for the next attempt.
func (f *Fleet) Run(ctx context.Context) error {
	own, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	f.mu.Lock()
	again := f.began
	if f.began = true; !again {
		f.caller, f.ctx = ctx, own
	}
	f.mu.Unlock()
	if again {
		return errors.New("fleet: Run was called twice")
	}
	defer f.close(cancel)

	if err := f.recover(ctx); err != nil && ctx.Err() == nil {
		if f.rm.Config().Attempt.Number > 1 { // there is work to lose, and the next attempt may fare better
			return fmt.Errorf("fleet: %w", err)
		}
		f.locked(func() { f.fail(err) })
	}
	err := f.loop()
	if err == nil {
		err = f.finish()
	}
	if err != nil {
		return fmt.Errorf("fleet: %w", err)
	}
	return nil
}

// loop returns nil when it is time to finish, or the error that ends this attempt.
func (f *Fleet) loop() error {
	cancelled := f.caller.Done()
	for {
		f.mu.Lock()
		if f.caller.Err() != nil && cancelled != nil {
			cancelled = nil
			f.cancel(f.caller)
		}
		finished := f.act()
		launchable, abandoned := f.launchable, f.abandoned
		f.launchable = nil
		f.mu.Unlock()
		f.announce()
		if finished || abandoned != nil {
			return abandoned
		}
		for _, u := range launchable {
			f.launch(u)
		}

		select {
		case ev, ok := <-f.rm.Events():
			if !ok {
				return f.rm.Err()
			}
			f.take(func() { f.onEvent(ev) })
		case res := <-f.nm.Results():
			f.take(func() { f.onResult(res) })
		case <-f.wake:
		case <-cancelled:
		}
	}
}

// take handles one input, and with it whatever else has arrived.
func (f *Fleet) take(first func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	first()
	for range maxTurn {
		select {
		case ev, ok := <-f.rm.Events():
			if !ok {
				return
			}
			f.onEvent(ev)
		case res := <-f.nm.Results():
			f.onResult(res)
		default:
			return
		}
	}
}

func (f *Fleet) onEvent(ev amrm.Event) {
	switch ev := ev.(type) {
	case amrm.Allocated:
		f.onAllocated(ev)
	case amrm.Completed:
		if u := f.runs[ev.Status.ID]; u != nil && (u.outcome == nil || !ev.Released) {
			f.onCompleted(ev.Status)
		}
	case amrm.EndedEarlier:
		for _, status := range ev.Statuses {
			f.onCompleted(status)
		}
	case amrm.Recovered:
		f.onRecovered(ev.Containers)
	case amrm.Rejected:
		f.onRejected(ev)
	case amrm.Resynced:
		f.onResynced(ev.Containers)
	case amrm.Preemption:
		f.notify(ev.Strict, true)
		f.notify(ev.Negotiable, false)
	case amrm.NodesUpdated:
		f.onNodesUpdated(ev.Nodes)
	}
}

// act brings asks, launches and the journal in line with the tasks' states.
func (f *Fleet) act() (finished bool) {
	for _, g := range f.gangs {
		f.advance(g)
	}
	for _, r := range f.roles {
		f.commit(r)
		f.restate(r)
	}
	f.rm.Release(f.unneeded...) // after the asks, or the RM would grant the room again
	f.unneeded = nil
	f.readmit()
	share, done := f.progress()
	f.rm.SetProgress(share)
	if done {
		f.conclude(&ending{status: records.Succeeded})
	}
	f.flush()
	return f.ending != nil && f.windDown()
}

// locked makes a change from outside the loop, which then acts on it.
func (f *Fleet) locked(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.over {
		change()
		f.poke()
	}
}

func (f *Fleet) later(d time.Duration, change func()) *time.Timer {
	return time.AfterFunc(d, func() { f.locked(change) })
}

func (f *Fleet) poke() { signal(f.wake) }

func (f *Fleet) close(cancel context.CancelFunc) {
	f.mu.Lock()
	f.over = true
	for _, s := range f.subscribers {
		signal(s.ready)
	}
	f.mu.Unlock()
	cancel()
	f.background.Wait()
	_ = f.nm.Close() // it leaves containers running, and has nothing to report
	if f.store != nil {
		_ = f.store.Close()
	}
}

// Scale sets the number of a role's tasks. Scaling down stops the highest
// indexes. With a journal, the next attempt of the AM starts with this count.
func (f *Fleet) Scale(name string, count int) error {
	r := f.byName[name]
	if r == nil {
		return fmt.Errorf("fleet: there is no role %q", name)
	}
	if err := checkCount(count); err != nil {
		return fmt.Errorf("fleet: role %q: %w", name, err)
	}
	err := ErrEnded
	f.locked(func() {
		if f.ending != nil {
			return
		}
		err, r.scaled = nil, true
		if f.cfg.Journal != "" {
			f.pending.entries = append(f.pending.entries, journal.Entry{Role: name, Count: &count})
		}
		if g := r.gang; g != nil && g.started && count != r.Count {
			f.restart(g, nil, "its gang restarts at a new size")
		}
		f.resize(r, count)
	})
	return err
}

// Fail stops the run that t describes and counts that as its failure, as when
// the caller finds it stuck. It does nothing if that run has ended.
func (f *Fleet) Fail(t Task, cause error) {
	if cause == nil {
		cause = errors.New("the AM gave up on it")
	}
	f.locked(func() {
		if u := f.runs[t.Container.ID]; u != nil && u.committed {
			f.end(u, failed(cause))
		}
	})
}

// NodeClient is the fleet's client of the NodeManagers, for such things as
// signals and metrics. Use its blocking calls only: the fleet reads its results.
func (f *Fleet) NodeClient() *nmclient.Client { return f.nm }

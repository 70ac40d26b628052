package model

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest/internal/tokens"
)

type attempt struct {
	records.AttemptReport
	app      *App
	token    records.Token
	tokenKey int32
	heldKey  int32 // of the latest token that its AM is known to have
	exit     records.ExitStatus
	progress float32

	admitted bool   // under the queue's limit for AMs
	waitsFor string // why it is not
	noticed  bool   // the scheduler has seen an ask of its, and so works out its headroom
	run      *run   // of an AM that is on no node
	dead     bool   // its process is gone, so nodes must not hear from it
	lingers  bool   // it has finished, and its process may still repeat the call
	lastPing time.Time
	expiry   *time.Timer
	nodeKeys map[*node]int32 // the NM key that it last started a container with

	*session
}

// session is what the RM forgets about an attempt when it restarts.
type session struct {
	registered  bool
	responseID  int32
	lastReply   []byte
	jumpTo      *int32 // the ID of the next reply, if the test has set one
	lastRequest int32
	sequence    int64

	keys, opportunistic, placing map[keyID]*key // the last two are subsets
	waiting                      map[string]*keyHeap
	wanting                      int // keys with a count
	partitions                   map[string]bool
	blacklist                    map[string]bool
	constraints                  []records.TagConstraint
	increases                    []*container
	earlyReleases                map[records.ContainerID]bool
	serial, turn                 int
	stuckIn                      int  // the pass in which nothing more can be granted
	held                         bool // the test decides its grants

	// For the next reply.
	granted, survivors []*container
	repeatedGrants     []records.Container
	updated            []update
	preemption         records.Preemption
	nodeUpdates        []*node
	nodeNoted          map[*node]bool
	nmTokens           map[*node]int32 // the key of the token that was sent
}

func newSession() *session {
	return &session{
		keys: map[keyID]*key{}, opportunistic: map[keyID]*key{}, placing: map[keyID]*key{},
		waiting: map[string]*keyHeap{}, partitions: map[string]bool{}, blacklist: map[string]bool{},
		earlyReleases: map[records.ContainerID]bool{}, nodeNoted: map[*node]bool{}, nmTokens: map[*node]int32{},
	}
}

// resetSession drops a's asks and all else that is not in the RM's store.
func (m *Cluster) resetSession(a *attempt) {
	for _, k := range a.keys {
		m.setCount(k, 0)
	}
	for _, c := range a.increases {
		c.increase = nil
	}
	a.session = newSession()
}

func (m *Cluster) newAttempt(app *App) {
	a := &attempt{app: app, exit: records.StatusUnset, nodeKeys: map[*node]int32{}, session: newSession()}
	a.ID = records.AttemptID{Application: app.ID, Number: int32(len(app.attempts) + 1)} //nolint:gosec // Attempts are few.
	a.State, a.Started, a.Host, a.RPCPort = records.AttemptScheduled, time.Now(), "N/A", -1
	app.attempts, app.attempt, app.state = append(app.attempts, a), a, records.ApplicationAccepted
	m.issueAMRMToken(a)
	a.heldKey = a.tokenKey
	m.recordAttempt(a, "attempt created")
	m.admit(a)
	if !app.placeless() {
		m.askForMaster(a)
		return
	}
	if !app.Unmanaged {
		a.sequence++ // the AM's would be the first
		a.run = m.spawn(app, m.masterSpec(a), func(exit records.ExitStatus, diagnostics string) { m.masterEnded(a, exit, diagnostics) })
	}
	m.launched(a)
}

func (m *Cluster) askForMaster(a *attempt) {
	k := a.key(keyID{id: -1})
	k.master = true
	m.setAny(k, row{count: 1, size: a.app.Resource}, a.app.masterLabel())
}

func (app *App) masterLabel() string {
	return cmp.Or(app.AMNodeLabel, app.NodeLabel, app.queue.DefaultLabel)
}

// masterSize is what an AM counts for against its queue's limit for AMs.
func (m *Cluster) masterSize(app *App) records.Resource {
	if app.placeless() {
		return m.queues.Min
	}
	return app.Resource
}

func (m *Cluster) admit(a *attempt) {
	if a.admitted {
		return
	}
	size := m.masterSize(a.app)
	limit, ok := a.app.queue.AdmitMaster(a.app.masterLabel(), size)
	if a.admitted, a.waitsFor = ok, ""; !ok {
		a.waitsFor = fmt.Sprintf("Application is added to the scheduler and is not yet activated. Queue's AM resource limit exceeded.  "+
			"Details : AM Resource Request = %v; Queue Resource Limit for AM = %v; ", size, limit)
	}
}

func (m *Cluster) issueAMRMToken(a *attempt) {
	a.tokenKey = m.nextAMRMKey
	a.token = m.amrmSigner.Sign(tokens.AMRM{Attempt: a.ID, Key: a.tokenKey}.Bytes(), "")
}

func (m *Cluster) masterSpec(a *attempt) RunSpec {
	app := a.app
	return RunSpec{
		Container: records.Container{ID: records.ContainerID{Attempt: a.ID, Number: 1}}, Context: app.Context, Launch: app.launch,
		Master: true, AMRMToken: a.token,
	}
}

// launchMaster is the RM starting an AM in the container that it was granted.
func (m *Cluster) launchMaster(a *attempt, c *container) {
	a.AMContainer, c.origin = c.ID, nil
	m.startTask(c, c.Container, a.app.Context, a.app.launch)
	m.launched(a)
}

func (m *Cluster) launched(a *attempt) {
	a.State, a.lastPing = records.AttemptLaunched, time.Now()
	if a.app.launched.IsZero() {
		a.app.launched = a.lastPing
	}
	m.watch(a)
}

// watch expires an attempt that stays silent for too long.
func (m *Cluster) watch(a *attempt) {
	a.expiry = m.after(time.Until(a.lastPing.Add(m.cfg.AMExpiry)), func() {
		if m.down {
			a.lastPing = time.Now()
		}
		switch {
		case a.State.Ended():
		case time.Since(a.lastPing) < m.cfg.AMExpiry:
			m.watch(a)
		default:
			m.expireAttempt(a)
		}
	})
}

func (m *Cluster) expireAttempt(a *attempt) {
	m.failAttempt(a, fmt.Sprintf("ApplicationMaster for attempt %v timed out", a.ID))
}

// masterEnded is the RM hearing that an AM's process has gone.
func (m *Cluster) masterEnded(a *attempt, exit records.ExitStatus, diagnostics string) {
	if a.State.Ended() {
		return
	}
	a.exit, a.dead = exit, true
	if a.State == records.AttemptFinishing && exit != 0 {
		m.recordAttempt(a, fmt.Sprintf("the AM exited with %v after it had finished: %s", exit, diagnostics))
	}
	m.failAttempt(a, fmt.Sprintf("AM Container for %v exited with  exitCode: %d\nFailing this attempt.Diagnostics: %s", a.ID, int32(exit), diagnostics))
}

// failAttempt ends an attempt and starts the next, or ends the application.
func (m *Cluster) failAttempt(a *attempt, why string) {
	app := a.app
	if a.State.Ended() {
		return
	}
	if a.State == records.AttemptFinishing {
		m.endApp(app, records.ApplicationFinished, "")
		return
	}
	m.recordAttempt(a, "attempt failed: "+why)
	a.Finished = time.Now()
	switch {
	case app.Unmanaged:
		m.endApp(app, records.ApplicationFailed, fmt.Sprintf("Unmanaged application %v failed due to %s. Failing the application.", app.ID, why))
	case app.MaxAttempts == 1 || app.failures() >= app.MaxAttempts:
		m.endApp(app, records.ApplicationFailed, fmt.Sprintf("Application %v failed %d times due to %s. Failing the application.", app.ID, app.MaxAttempts, why))
	default:
		m.endAttempt(a, records.AttemptFailed, why, app.KeepContainers)
		// If containers are kept, the next attempt hears of every completion that this one has not acknowledged.
		app.finished, app.sent = append(app.sent, app.finished...), nil
		m.newAttempt(app)
	}
}

// failures counts the attempts that use up the limit: not those that the cluster ended, nor old ones.
func (app *App) failures() (n int32) {
	for _, a := range app.attempts {
		switch a.exit {
		case records.StatusAborted, records.StatusDisksFailed, records.StatusPreempted, records.StatusKilledByRM:
		default:
			if app.AttemptWindow <= 0 || time.Since(a.Finished) <= app.AttemptWindow {
				n++
			}
		}
	}
	return n
}

func (m *Cluster) endAttempt(a *attempt, state records.AttemptState, diagnostics string, keepRunning bool) {
	if a.State.Ended() {
		return
	}
	app := a.app
	a.State, a.Finished, a.Diagnostics = state, time.Now(), cmp.Or(diagnostics, a.Diagnostics)
	stopTimer(&a.expiry)
	m.resetSession(a)
	if a.admitted {
		app.queue.DismissMaster(m.masterSize(app))
		m.dirty = true
	}
	if a.dead {
		a.nodeKeys = nil
	}
	m.halt(a.run, nil)
	m.dropContainers(app, keepRunning)
}

// dropContainers kills an application's containers, or all but those that run.
func (m *Cluster) dropContainers(app *App, keepRunning bool) {
	for _, c := range sorted(app.live) {
		if keepRunning && c.master { // the RM stops it as an AM would
			m.complete(c, Killed, records.StatusKilledByAM, "Container killed by the ApplicationMaster.")
		} else if !keepRunning || c.state != Running {
			m.complete(c, Killed, records.StatusAborted, "Container of a completed application")
		}
	}
}

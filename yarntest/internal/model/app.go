package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spindle-yarn/spindle/internal/launch"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest/internal/capacity"
)

// Submission is what an application is made from.
type Submission struct {
	wire.Submission
	User    string
	Context wire.LaunchContext // the AM's
	// Direct marks an application that the test made itself. The cluster's
	// cap on attempts does not apply, and with no Resource its AM is on no node.
	Direct bool
	// Data is for the Runner.
	Data any
}

// App is an application. Its Submission's ID, User and Data never change.
type App struct {
	Submission
	queue  *capacity.Queue // nil if it was rejected
	launch records.Launch

	state                      records.ApplicationState
	final                      records.FinalStatus
	diagnostics                string
	started, launched, stopped time.Time
	deadline                   time.Time
	lifetime                   *time.Timer
	done                       bool // the state is final and the last attempt is over

	attempts []*attempt
	attempt  *attempt // the latest; nil if it was rejected
	lastRun  *run     // of its AM

	live             map[records.ContainerID]*container
	ended            ring[*container]
	endedByID        map[records.ContainerID]*container
	finished, sent   []*container // completions before and after a reply has carried them
	replies          int
	late             map[records.ContainerID]time.Duration
	spent, preempted usage
	debts            []string
	debtsLeftOut     int
}

func (app *App) attemptByID(id records.AttemptID) *attempt {
	if app == nil || id.Number < 1 || int(id.Number) > len(app.attempts) {
		return nil
	}
	return app.attempts[id.Number-1]
}

// placeless reports whether the AM runs outside the nodes.
func (app *App) placeless() bool { return app.Unmanaged || app.Resource == (records.Resource{}) }

// NewApplication issues an ID.
func (m *Cluster) NewApplication() wire.NewApplication {
	m.lock()
	defer m.unlock()
	m.lastApp++
	return wire.NewApplication{ID: records.ApplicationID{ClusterTimestamp: m.stamp, Number: m.lastApp}, Max: m.clusterMax()}
}

// Submit adds an application. One that the scheduler rejects is no error, but
// has failed; an ID that is known changes nothing.
func (m *Cluster) Submit(s Submission) (*App, error) {
	m.lock()
	defer m.unlock()
	if m.closed {
		return nil, errClosed
	}
	if err := checkTags(s.Tags); err != nil {
		return nil, err
	}
	if app := m.appByID[s.ID]; app != nil {
		return app, nil
	}
	app := &App{
		Submission: m.withDefaults(s), state: records.ApplicationAccepted, started: time.Now(),
		live: map[records.ContainerID]*container{}, endedByID: map[records.ContainerID]*container{},
		ended: ring[*container]{limit: m.cfg.HistoryLimit}, late: map[records.ContainerID]time.Duration{},
		spent: usage{}, preempted: usage{},
	}
	rejection, err := m.accept(app)
	if err != nil {
		return nil, err
	}
	m.apps = append(m.apps, app)
	m.appByID[app.ID] = app
	if rejection != "" {
		app.queue = nil
		m.endApp(app, records.ApplicationFailed, rejection)
		return app, nil
	}
	m.alive = append(m.alive, app)
	m.sortAlive()
	if app.Lifetime > 0 {
		m.setDeadline(app, app.started.Add(app.Lifetime))
	}
	m.newAttempt(app)
	return app, nil
}

func (m *Cluster) sortAlive() {
	slices.SortStableFunc(m.alive, func(a, b *App) int { return cmp.Or(cmp.Compare(b.Priority, a.Priority), a.ID.Compare(b.ID)) })
	m.dirty = true
}

func (m *Cluster) withDefaults(s Submission) Submission {
	const longestType, defaultAttempts = 20, 2
	s.Name, s.Type, s.Queue = cmp.Or(s.Name, "N/A"), cmp.Or(s.Type, "YARN"), m.mapQueue(s.User, cmp.Or(s.Queue, "default"))
	s.Type = s.Type[:min(len(s.Type), longestType)]
	if s.MaxAttempts <= 0 {
		s.MaxAttempts = defaultAttempts
	}
	if !s.Direct {
		s.MaxAttempts = min(s.MaxAttempts, m.cfg.MaxAttempts)
	}
	tags := s.Tags
	s.Tags = nil
	for _, tag := range tags {
		s.Tags = append(s.Tags, strings.ToLower(tag))
	}
	return s
}

func checkTags(tags []string) error {
	const most, longest = 10, 100
	if len(tags) > most {
		return illegalArgument.wrapped("Too many applicationTags, a maximum of only %d are allowed!", most)
	}
	for _, tag := range tags {
		if len(tag) > longest {
			return illegalArgument.wrapped("Tag %s is too long, maximum allowed length of a tag is %d", tag, longest)
		}
		if strings.ContainsFunc(tag, func(r rune) bool { return r < ' ' || r > '~' }) {
			return illegalArgument.wrapped("A tag can only have ASCII characters! Invalid tag - %s", tag)
		}
	}
	return nil
}

// accept finds app's queue. What the RM refuses within the call is an error;
// what the scheduler refuses afterwards is a rejection.
func (m *Cluster) accept(app *App) (rejection string, err error) {
	q, ambiguous := m.queues.Find(app.Queue)
	app.queue = q
	if app.launch, err = launch.Decode(app.Context); err != nil {
		return "", ioException.wrapped("%v", err)
	}
	if !app.Unmanaged && (!app.Direct || !app.placeless()) {
		ask := wire.AskRow{Name: wire.AnyLocation, Resource: app.Resource, Label: new(cmp.Or(app.AMNodeLabel, app.NodeLabel))}
		if err := m.validateRow(app, ask, m.maximum(app)); err != nil {
			return "", err
		}
		app.Resource = m.queues.Normalize(m.known(app.Resource), m.maximum(app))
	}
	who := fmt.Sprintf("Application %v submitted by user", app.ID)
	switch {
	case ambiguous:
		return fmt.Sprintf("%s %s to ambiguous queue: %s please use full queue path instead.", who, app.User, app.Queue), nil
	case q == nil:
		return fmt.Sprintf("%s %s to unknown queue: %s", who, app.User, app.Queue), nil
	case !m.maySubmit(app.User, q):
		return "", accessControl.wrapped("User %s does not have permission to submit %v to queue %s", app.User, app.ID, app.Queue)
	}
	app.Queue = q.Path
	switch {
	case len(q.Below) > 0:
		return fmt.Sprintf("%s : %s to non-leaf queue : %s", who, app.User, q.Path), nil
	case q.Stopped:
		return fmt.Sprintf("%s: Queue %s is STOPPED. Cannot accept submission of application: %v", accessControl, q.Path, app.ID), nil
	}
	return "", nil
}

func (m *Cluster) setDeadline(app *App, deadline time.Time) {
	stopTimer(&app.lifetime)
	app.deadline = deadline
	app.lifetime = m.after(time.Until(deadline), func() {
		m.killApp(app, "Application is killed by ResourceManager as it has exceeded the lifetime period.")
	})
}

// killApp has no effect once the AM has unregistered.
func (m *Cluster) killApp(app *App, why string) {
	if !app.state.Ended() {
		app.attempt.dead = !app.Unmanaged
		m.endApp(app, records.ApplicationKilled, why)
	}
}

// endApp ends an application, its attempt and all its containers.
func (m *Cluster) endApp(app *App, state records.ApplicationState, diagnostics string) {
	attemptState := records.AttemptFinished
	if !app.state.Ended() {
		app.state, app.diagnostics, app.stopped = state, diagnostics, time.Now()
		app.final, attemptState = records.Failed, records.AttemptFailed
		if state == records.ApplicationKilled {
			app.final, attemptState = records.Killed, records.AttemptKilled
		}
	}
	app.done = true
	stopTimer(&app.lifetime)
	m.alive = slices.DeleteFunc(m.alive, func(other *App) bool { return other == app })
	id := records.AttemptID{Application: app.ID}
	if a := app.attempt; a != nil {
		id = a.ID
		m.endAttempt(a, attemptState, diagnostics, false)
		m.dropContainers(app, false)
	}
	for _, c := range slices.Concat(app.sent, app.finished) {
		m.acknowledge(c)
	}
	app.sent, app.finished = nil, nil
	m.record(Event{Kind: EventApplication, Attempt: id, Detail: strings.TrimSpace(fmt.Sprintf("%v %v %s", app.state, app.final, app.diagnostics))})
}

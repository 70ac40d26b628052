package model

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

func (m *Cluster) find(id records.ApplicationID) (*App, error) {
	if app := m.appByID[id]; app != nil {
		return app, nil
	}
	return nil, applicationNotFound.with("Application with id '%v' doesn't exist in RM. Please check that the job submission was successful.", id)
}

// viewing calls f if the user may see the application.
func (m *Cluster) viewing(user string, id records.ApplicationID, f func(*App) error) error {
	m.lock()
	defer m.unlock()
	app, err := m.find(id)
	if err != nil {
		return err
	}
	if !m.mayView(user, app) {
		return yarnException.with("User %s does not have privilege to see this application %v", user, id)
	}
	return f(app)
}

// modifying calls f if the user may change the application.
func (m *Cluster) modifying(user string, id records.ApplicationID, f func(*App) error) error {
	m.lock()
	defer m.unlock()
	app, err := m.find(id)
	if err == nil {
		err = m.mayModify(user, app)
	}
	if err != nil {
		return err
	}
	m.touched = true
	return f(app)
}

// Report serves getApplicationReport.
func (m *Cluster) Report(user string, id records.ApplicationID) (wire.ApplicationReport, error) {
	m.lock()
	defer m.unlock()
	app, err := m.find(id)
	if err != nil {
		return wire.ApplicationReport{}, err
	}
	return m.report(user, app), nil
}

func (m *Cluster) report(user string, app *App) (r wire.ApplicationReport) {
	r.ApplicationReport = records.ApplicationReport{
		ID: app.ID, User: app.User, Name: app.Name, Type: app.Type, Queue: app.Queue, Tags: slices.Clone(app.Tags),
		Priority: app.Priority, Unmanaged: app.Unmanaged, NodeLabel: app.NodeLabel, AMNodeLabel: app.AMNodeLabel,
		State: app.state, FinalStatus: app.final, RPCPort: -1,
		Started: app.started, Launched: app.launched, Finished: app.stopped, Deadline: app.deadline,
	}
	a := app.attempt
	if !m.mayView(user, app) {
		return r
	}
	if r.Diagnostics, r.LogAggregation = app.diagnostics, records.LogAggregationDisabled; a == nil {
		return r
	}
	r.Attempt, r.Progress, r.Host, r.RPCPort = a.ID, a.progress, a.Host, a.RPCPort
	r.TrackingURL, r.OriginalTrackingURL = a.OriginalTrackingURL, a.OriginalTrackingURL
	r.Usage = m.usage(app)
	switch a.State {
	case records.AttemptScheduled:
		r.Diagnostics = cmp.Or(a.waitsFor, "Application is Activated, waiting for resources to be assigned for AM. ")
	case records.AttemptLaunched:
		r.Diagnostics = cmp.Or(a.waitsFor, "AM container is launched, waiting for AM container to Register with RM")
		if app.Unmanaged && user == app.User {
			r.AMRMToken = a.token
		}
	}
	return r
}

func (m *Cluster) usage(app *App) records.ApplicationUsage {
	var u records.ApplicationUsage
	spent := maps.Clone(app.spent)
	for _, c := range app.live {
		if c.booked {
			u.Containers++
			spent.add(c.Resource, time.Since(c.since))
			if c.ExecutionType == records.Guaranteed {
				u.Used = u.Used.Add(c.Resource)
			}
		}
	}
	for _, k := range app.attempt.keys {
		u.ReservedContainers += len(k.reservations)
		u.Reserved = u.Reserved.Add(k.any.size.Times(len(k.reservations)))
	}
	u.Needed = u.Used.Add(u.Reserved)
	u.QueuePercent = 100 * m.queues.Ratio(u.Used, app.queue.Guaranteed(""))
	u.ClusterPercent = 100 * m.queues.Ratio(u.Used, m.queues.Total(""))
	u.Seconds, u.PreemptedSeconds = spent.seconds(), app.preempted.seconds()
	return u
}

// Reports serves getApplications.
func (m *Cluster) Reports(user string, f records.ApplicationFilter) (reports []wire.ApplicationReport) {
	m.lock()
	defer m.unlock()
	for _, app := range m.apps {
		if m.passes(app, f) && (f.Limit <= 0 || len(reports) < f.Limit) {
			reports = append(reports, m.report(user, app))
		}
	}
	return reports
}

func anyOf[T any](list []T, match func(T) bool) bool {
	return len(list) == 0 || slices.ContainsFunc(list, match)
}

func (m *Cluster) passes(app *App, f records.ApplicationFilter) bool {
	within := func(t, from, to time.Time) bool {
		return wire.Millis(t) >= wire.Millis(from) && (to.IsZero() || wire.Millis(t) <= wire.Millis(to))
	}
	return anyOf(f.States, func(s records.ApplicationState) bool { return s == app.state }) &&
		anyOf(f.Users, func(user string) bool { return user == app.User }) &&
		anyOf(f.Queues, func(name string) bool { q, _ := m.queues.Find(name); return q != nil && q == app.queue }) &&
		anyOf(f.Types, func(kind string) bool { return strings.EqualFold(kind, app.Type) }) &&
		anyOf(f.Tags, func(tag string) bool { return slices.Contains(app.Tags, strings.ToLower(tag)) }) &&
		(f.Name == "" || f.Name == app.Name) &&
		within(app.started, f.StartedAfter, f.StartedBefore) && within(app.stopped, f.FinishedAfter, f.FinishedBefore)
}

// Attempts serves getApplicationAttempts.
func (m *Cluster) Attempts(user string, id records.ApplicationID) (reports []records.AttemptReport, err error) {
	err = m.viewing(user, id, func(app *App) error {
		for _, a := range app.attempts {
			reports = append(reports, a.AttemptReport)
		}
		return nil
	})
	return reports, err
}

func noSuchAttempt(id records.AttemptID) error {
	return attemptNotFound.with("ApplicationAttempt with id '%v' doesn't exist in RM.", id)
}

// AttemptReport serves getApplicationAttemptReport.
func (m *Cluster) AttemptReport(user string, id records.AttemptID) (report records.AttemptReport, err error) {
	err = m.viewing(user, id.Application, func(app *App) error {
		a := app.attemptByID(id)
		if a == nil {
			return noSuchAttempt(id)
		}
		report = a.AttemptReport
		return nil
	})
	return report, err
}

func (c *container) report() records.ContainerReport {
	web := "http://" + c.NodeHTTPAddress
	return records.ContainerReport{
		ID: c.ID, Node: c.Node, NodeURL: web, LogURL: fmt.Sprintf("%s/node/containerlogs/%v/%s", web, c.ID, c.app.User),
		Resource: c.Resource, Priority: c.Priority, ExecutionType: c.ExecutionType, State: records.ContainerRunning, Created: c.created,
	}
}

// ContainerReports serves getContainers.
func (m *Cluster) ContainerReports(user string, id records.AttemptID) (reports []records.ContainerReport, err error) {
	err = m.viewing(user, id.Application, func(app *App) error {
		if app.attemptByID(id) == nil {
			return noSuchAttempt(id)
		}
		for _, c := range sorted(app.live) {
			if c.booked {
				reports = append(reports, c.report())
			}
		}
		return nil
	})
	return reports, err
}

// ContainerReport serves getContainerReport. The RM forgets containers as they end.
func (m *Cluster) ContainerReport(user string, id records.ContainerID) (report records.ContainerReport, err error) {
	err = m.viewing(user, id.Attempt.Application, func(app *App) error {
		c := app.live[id]
		if c == nil || !c.booked {
			return containerNotFound.with("Container with id '%v' doesn't exist in RM.", id)
		}
		report = c.report()
		return nil
	})
	return report, err
}

// Kill serves forceKillApplication. For a managed AM only a repeated call confirms the kill.
func (m *Cluster) Kill(user string, req wire.KillRequest) (completed bool, err error) {
	err = m.modifying(user, req.ID, func(app *App) error {
		completed = app.state.Ended() || app.Unmanaged
		why := fmt.Sprintf("Application %v was killed by user %s", app.ID, user)
		if reason := strings.TrimSpace(req.Reason); reason != "" {
			why += " with diagnostic message: " + reason
		}
		m.killApp(app, why)
		return nil
	})
	return completed, err
}

// FailAttempt serves failApplicationAttempt.
func (m *Cluster) FailAttempt(user string, id records.AttemptID) error {
	return m.modifying(user, id.Application, func(app *App) error {
		a := app.attemptByID(id)
		if a == nil {
			return noSuchAttempt(id)
		}
		if app.state.Ended() {
			return nil
		}
		// Nothing stops this AM, so its container is kept like any other.
		if c := app.live[a.AMContainer]; c != nil && app.KeepContainers && !a.State.Ended() {
			c.master, app.lastRun = false, nil
		}
		m.failAttempt(a, "Attempt failed by user.")
		return nil
	})
}

// Signal serves the RM's signalToContainer.
func (m *Cluster) Signal(user string, id records.ContainerID, sig records.Signal) error {
	return m.modifying(user, id.Attempt.Application, func(app *App) error {
		c := app.live[id]
		if c == nil {
			return yarnException.with("Trying to signal an absent container %v", id)
		}
		if c.task != nil {
			m.signalContainer(c, sig)
		}
		return nil
	})
}

// SetPriority serves updateApplicationPriority.
func (m *Cluster) SetPriority(user string, req wire.PriorityRequest) (priority int32, err error) {
	err = m.modifying(user, req.ID, func(app *App) error {
		if !app.state.Ended() {
			app.Priority = req.Priority
			m.sortAlive()
		}
		priority = app.Priority
		return nil
	})
	return priority, err
}

// SetDeadline serves updateApplicationTimeouts.
func (m *Cluster) SetDeadline(user string, req wire.DeadlineRequest) error {
	return m.modifying(user, req.ID, func(app *App) error {
		if req.Deadline.Before(time.Now()) {
			return yarnException.with("Expire time is less than current time")
		}
		if !app.state.Ended() {
			m.setDeadline(app, req.Deadline)
		}
		return nil
	})
}

// Move serves moveApplicationAcrossQueues.
func (m *Cluster) Move(user string, req wire.MoveRequest) error {
	return m.modifying(user, req.ID, func(app *App) error {
		to, _ := m.queues.Find(req.Queue)
		switch {
		case app.state.Ended():
			return yarnException.with("App in %v state cannot be moved.", app.state)
		case to == nil:
			return yarnException.with("The specified Queue: %s doesn't exist", req.Queue)
		case len(to.Below) > 0:
			return yarnException.with("The specified Queue: %s is not a Leaf Queue. Move is supported only for Leaf Queues.", req.Queue)
		case !m.maySubmit(user, to):
			return javaAccessControl.wrapped("User %s doesn't have permissions submit to target queue: %s", user, req.Queue)
		}
		m.enter(app, -1)
		app.queue, app.Queue = to, to.Path
		m.enter(app, 1)
		return nil
	})
}

// enter puts all that app holds and wants on its queue's account, or with -1 takes it off.
func (m *Cluster) enter(app *App, sign int) {
	a, q := app.attempt, app.queue
	for _, c := range app.live {
		if c.booked && c.ExecutionType == records.Guaranteed {
			q.Charge(app.User, c.node.Label, c.Resource.Times(sign))
		}
	}
	for _, k := range a.keys {
		q.Charge(app.User, k.label, k.any.size.Times(sign*len(k.reservations)))
	}
	if a.wanting > 0 {
		q.Activate(app.User, sign)
	}
	if a.admitted {
		q.DismissMaster(m.masterSize(app))
		a.admitted = false
	}
	m.dirty = true
}

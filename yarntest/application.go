package yarntest

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest/internal/model"
)

// AppConfig describes an application that a test makes without a client.
type AppConfig struct {
	Name string
	// User owns it. Empty means "tester".
	User string
	// Queue is a name or a path. Empty means "default".
	Queue string
	// NodeLabel is the partition of the AM, and of asks that name none.
	NodeLabel string
	// Priority orders the applications of a queue. Higher ones are served first.
	Priority int32
	Tags     []string
	ACLs     records.ACLs
	// MaxAttempts is how often the AM may fail. Zero means 2.
	MaxAttempts int
	// KeepContainers lets running containers survive into the next attempt.
	KeepContainers bool
	// Unmanaged gives it one attempt and no AM of the cluster's making.
	Unmanaged bool

	// AM is run for each attempt, once the last run has returned. Its context
	// ends when it is killed, by which time no daemon listens to it. Nil means
	// that the test is the AM, through [Application.AMConfig].
	AM func(ctx context.Context, cfg amrm.Config) error
	// AMResource is the size of the AM's container. Zero means that the AM takes
	// no room and is on no node.
	AMResource records.Resource
	// Run replaces [Config.Run] for this application.
	Run Body
}

// Application is a handle on an application, through which a test looks at it and injects faults.
type Application struct {
	cluster *Cluster
	app     *model.App
}

// NewApplication is [Cluster.Submit] for an application that must be accepted:
// a refusal ends the test. With no test, the result is then nil.
func (c *Cluster) NewApplication(cfg AppConfig) *Application {
	app, err := c.Submit(cfg)
	if err != nil && c.t != nil {
		c.t.Helper()
		c.t.Fatalf("%v", err)
	}
	c.must(err)
	return app
}

// Submit adds an application, or says why the RM refuses or rejects it.
func (c *Cluster) Submit(cfg AppConfig) (*Application, error) {
	if cfg.Unmanaged && cfg.AM != nil {
		return nil, errors.New("yarntest: submit: the cluster does not run the AM of an unmanaged application")
	}
	app, err := c.model.Submit(model.Submission{
		ID: c.model.NewApplication().ID, Name: cfg.Name, Queue: cfg.Queue, NodeLabel: cfg.NodeLabel, Priority: cfg.Priority, Tags: cfg.Tags,
		Resource: cfg.AMResource, MaxAttempts: clamp(cfg.MaxAttempts), KeepContainers: cfg.KeepContainers, Unmanaged: cfg.Unmanaged,
		User: cmp.Or(cfg.User, defaultUser), Context: wire.LaunchContext{ACLs: cfg.ACLs}, Direct: true, Data: &cfg,
	})
	if err != nil {
		return nil, fmt.Errorf("yarntest: submit: %w", err)
	}
	a := &Application{c, app}
	if a.Attempt().Number == 0 {
		return nil, fmt.Errorf("yarntest: submit: %s", a.Report().Diagnostics)
	}
	return a, nil
}

// Application finds an application, such as one that a client has submitted. It is nil if there is none.
func (c *Cluster) Application(id records.ApplicationID) *Application {
	if app := c.model.App(id); app != nil {
		return &Application{c, app}
	}
	return nil
}

// Applications lists all applications, oldest first.
func (c *Cluster) Applications() (all []*Application) {
	for _, app := range c.model.Apps() {
		all = append(all, &Application{c, app})
	}
	return all
}

// ID is the application's.
func (a *Application) ID() records.ApplicationID { return a.app.ID }

// Attempt is the latest one.
func (a *Application) Attempt() records.AttemptID { return a.cluster.model.Attempt(a.app).ID }

// AMConfig is what the AM of the latest attempt registers with.
func (a *Application) AMConfig() amrm.Config {
	attempt := a.cluster.model.Attempt(a.app)
	return a.cluster.amConfig(attempt.ID, "", credentials(attempt.Launch, attempt.Token))
}

// Registered reports whether the latest attempt has registered with this run of the RM.
func (a *Application) Registered() bool { return a.cluster.model.Attempt(a.app).Registered }

// Report is the RM's, with the state, final status, diagnostics, progress, tracking URL and usage.
func (a *Application) Report() records.ApplicationReport {
	report, _ := a.cluster.model.Report(a.app.User, a.app.ID) // the RM forgets no application
	return report.ApplicationReport
}

// Wait waits until the application has ended and its AM has returned. It fails
// only if ctx ends or the cluster closes first: the outcome is in the report.
func (a *Application) Wait(ctx context.Context) (records.ApplicationReport, error) {
	err := a.cluster.Await(ctx, func() bool { return a.cluster.model.Attempt(a.app).Done })
	return a.Report(), err
}

// Ask is a row of the RM's table of outstanding asks, or a scheduling request.
// Of the rows with one Priority and AllocationRequestID, the one for "*" gives
// the total and the others say where.
type Ask struct {
	Priority            int32
	AllocationRequestID int64
	// Location is a host, a rack, or "*" for anywhere.
	Location string
	Count    int
	// Resource is rounded as it will be granted.
	Resource records.Resource
	// Strict says that this row does not serve an ask for a narrower place.
	Strict        bool
	NodeLabel     string
	ExecutionType records.ExecutionType
	// Tags and Constraint are a scheduling request's.
	Tags       []string
	Constraint records.Constraint
}

// Asks lists what the RM still means to grant, in the order in which it serves it.
func (a *Application) Asks() (asks []Ask) {
	for _, ask := range a.cluster.model.Asks(a.app) {
		asks = append(asks, Ask(ask))
	}
	return asks
}

// Pending is how many containers the RM still means to grant.
func (a *Application) Pending() (n int) {
	for _, ask := range a.Asks() {
		if ask.Location == wire.AnyLocation {
			n += ask.Count
		}
	}
	return n
}

// Blacklist is the RM's copy, sorted.
func (a *Application) Blacklist() []string { return a.cluster.model.Blacklist(a.app) }

// Headroom is what the RM would now tell the AM that it can still get. As in
// Hadoop, it learns what other queues hold only while its own queue has asks.
func (a *Application) Headroom() records.Resource { return a.cluster.model.Headroom(a.app) }

// Grant allocates one container for the ask's priority, ID and execution type,
// which the next heartbeat delivers. It heeds nothing but the room on the node.
// A zero node leaves that choice to the scheduler. If no such ask is outstanding,
// the container has the ask's size and is one that the AM does not want.
func (a *Application) Grant(ask Ask, node records.NodeID) (records.Container, error) {
	c, err := a.cluster.model.Grant(a.app, model.Ask(ask), node)
	if err != nil {
		return c, fmt.Errorf("yarntest: grant: %w", err)
	}
	return c, nil
}

// GrantAll lets the scheduler serve the application once in manual mode, and
// returns how many containers it got.
func (a *Application) GrantAll() int { return a.cluster.model.GrantAll(a.app) }

// SetManual changes [Config.Manual].
func (c *Cluster) SetManual(manual bool) { c.model.SetManual(manual) }

// State is where a container stands in its life.
type State string

// A container is in one of the first three states until it ends in one of the last four.
const (
	Allocated State = "allocated" // granted, but not yet in a reply
	Acquired  State = "acquired"  // delivered to the AM
	Running   State = "running"   // accepted by its node
	Completed State = "completed" // ended at its node: it exited or was stopped
	Released  State = "released"  // given back by the AM
	Expired   State = "expired"   // not started in time
	Killed    State = "killed"    // preempted, or lost with its node, its attempt or the RM
)

// Ended reports whether the state is final.
func (s State) Ended() bool { return model.State(s).Ended() }

// Container is a snapshot of a container.
type Container struct {
	records.Container
	State State
	// AM marks the container of an AM.
	AM bool
	// Launch is what it was last started with. Tokens and Secrets hold all its credentials.
	Launch records.Launch
	// StartRequests counts the requests to start it, whether refused or not.
	// Starts counts the runs of its command, with retries and restarts in place.
	StartRequests, Starts int
	// ExitStatus and Diagnostics are set once it has ended.
	ExitStatus  records.ExitStatus
	Diagnostics string
}

func snapshot(v model.ContainerView) Container {
	return Container{v.Container, State(v.State), v.Master, v.Launch, v.StartRequests, v.Starts, v.ExitStatus, v.Diagnostics}
}

func (a *Application) containers(ended bool) (all []Container) {
	for _, v := range a.cluster.model.Containers(a.app, ended) {
		all = append(all, snapshot(v))
	}
	return all
}

// Containers lists those of all attempts, oldest first, the AM's own included.
// See [Config.HistoryLimit].
func (a *Application) Containers() []Container { return a.containers(true) }

// Live lists the containers that have not ended, other than the AM's own.
func (a *Application) Live() []Container {
	return slices.DeleteFunc(a.containers(false), func(c Container) bool { return c.AM })
}

// Running lists the containers that are [Running], other than the AM's own.
func (a *Application) Running() []Container {
	return slices.DeleteFunc(a.Live(), func(c Container) bool { return c.State != Running })
}

// Container finds one of the application's containers.
func (a *Application) Container(id records.ContainerID) (Container, bool) {
	v, ok := a.cluster.model.Container(id)
	if !ok || id.Attempt.Application != a.ID() {
		return Container{}, false
	}
	return snapshot(v), true
}

// Check returns an error for each of these, which every AM must avoid:
//
//   - A leaked container: one that expired unstarted, one that the AM holds now
//     and has not started, or one that it still held when it reported success.
//   - A container that was started again, though no reply had been lost.
//   - A launch that carried the AMRM token.
//
// Call it when the AM has finished or is at rest.
func (a *Application) Check() error {
	var errs []error
	for _, debt := range a.cluster.model.Debts(a.app) {
		errs = append(errs, errors.New("yarntest: "+debt))
	}
	return errors.Join(errs...)
}

// Check is [Application.Check] for every application.
func (c *Cluster) Check() error {
	var errs []error
	for _, app := range c.Applications() {
		errs = append(errs, app.Check())
	}
	return errors.Join(errs...)
}

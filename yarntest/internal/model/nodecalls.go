package model

import (
	"maps"
	"slices"
	"time"

	"github.com/spindle-yarn/spindle/internal/launch"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest/internal/tokens"
)

// NMPassword authenticates a connection to a node. A token under an old key
// still serves if the attempt's last start on that node used it.
func (m *Cluster) NMPassword(node records.NodeID, identifier []byte) ([]byte, error) {
	id, err := tokens.ParseNM(identifier)
	m.mu.Lock()
	defer m.mu.Unlock()
	n, a := m.nodeByID[node], m.appByID[id.Attempt.Application].attemptByID(id.Attempt)
	switch {
	case err == nil && id.Node != node:
		return nil, invalidToken.with("Given NMToken for application : %v is not valid for current node manager.expected : %v found : %v", id.Attempt, node, id.Node)
	case err != nil || a == nil || n == nil || !a.holdsKey(n, id.Key):
		return nil, invalidToken.with("Given NMToken for application : %v seems to have been generated illegally.", id.Attempt)
	}
	return m.nmSigner.Password(identifier), nil
}

func (a *attempt) holdsKey(n *node, key int32) bool {
	last, started := a.nodeKeys[n]
	return key == n.key || key == n.previousKey || started && key == last
}

// nodeCall is one request to a node.
type nodeCall struct {
	*Cluster
	node    *node
	attempt *attempt
	key     int32
	resent  bool
}

// NodeCall serves a request of ContainerManagementProtocol. resent says that the client has sent it before.
func (m *Cluster) NodeCall(who tokens.NM, method string, requests []wire.NodeRequest, resent bool) ([]byte, error) {
	m.mu.Lock()
	defer m.unlockLazily()
	call := nodeCall{m, m.nodeByID[who.Node], m.appByID[who.Attempt.Application].attemptByID(who.Attempt), who.Key, resent}
	if call.node.gone() {
		return nil, ErrDown
	}
	if call.attempt.dead || m.closed {
		// No daemon says this: a real AM would be gone, but a Go function outlives its kill.
		return nil, invalidToken.with("the AM of %v has been killed", who.Attempt)
	}
	switch method {
	case wire.NodeStart, wire.NodeUpdate, wire.NodeStop, wire.NodeStatus, wire.NodeLocalizations:
		return call.batch(method, requests)
	case wire.NodeSignal:
		if c := call.started(requests[0].ID); c != nil && c.app == call.attempt.app {
			m.signalContainer(c, requests[0].Signal)
		}
		return nil, nil
	}
	if err := call.change(method, requests[0]); err != nil {
		return nil, err
	}
	return nil, nil
}

func (m *Cluster) signalContainer(c *container, sig records.Signal) {
	m.recordContainer(c, EventSignalled, sig.String())
	m.signal(c.task.run, sig)
}

func (call nodeCall) batch(method string, requests []wire.NodeRequest) ([]byte, error) {
	reply := wire.NodeReply{ServiceData: call.cfg.AuxServices, Outcomes: make([]wire.NodeOutcome, len(requests))}
	for i, q := range requests {
		o := &reply.Outcomes[i]
		switch method {
		case wire.NodeStart:
			var fatal *records.RemoteError
			if o.ID, o.Err, fatal = call.start(q); fatal != nil {
				return nil, fatal // though earlier entries have started
			}
			if o.Err != nil {
				call.record(Event{Kind: EventRefused, Attempt: o.ID.Attempt, Container: o.ID, Node: call.node.ID, Detail: o.Err.Error()})
			}
		case wire.NodeUpdate:
			o.ID, o.Err = call.update(q.Token)
		default:
			*o = call.query(method, q.ID)
		}
	}
	if method == wire.NodeUpdate && slices.ContainsFunc(reply.Outcomes, func(o wire.NodeOutcome) bool { return o.ID == records.ContainerID{} }) {
		return nil, nullPointer.with("an update's token was refused") // though the other entries have been applied
	}
	return wire.AppendNodeReply(nil, method, reply), nil
}

// started returns the container if the node has it.
func (call nodeCall) started(id records.ContainerID) *container {
	if c := call.node.containers[id]; c != nil && c.task != nil {
		return c
	}
	return nil
}

func (call nodeCall) unknown(id records.ContainerID) *records.RemoteError {
	if call.recent.has(id, call.node) {
		return yarnException.with("Container %v was recently stopped on node manager.", id)
	}
	return yarnException.with("Container %v is not handled by this NodeManager", id)
}

// verify checks that a container token is genuine and for this node.
func (call nodeCall) verify(token records.Token) (tokens.Container, *records.RemoteError) {
	n := call.node
	id, err := tokens.ParseContainer(token.Identifier)
	switch {
	case err != nil || len(token.Identifier) == 0:
		return id, ioException.wrapped("Invalid ContainerToken")
	case id.Address != n.address:
		return id, invalidToken.with("Given Container %v identifier is not valid for current Node manager. Expected : %s Found : %s", id.ID, n.address, id.Address)
	case id.RM != n.epoch && id.RM != n.previousEpoch:
		return id, invalidToken.with("Given Container %v seems to have an illegally generated token.", id.ID)
	case !call.containerSigner.Verify(token):
		return id, invalidToken.with("Invalid container token used for starting container on : %v", n.ID)
	}
	return id, nil
}

// authorize checks that the caller may use a genuine token now.
func (call nodeCall) authorize(id tokens.Container, start bool) *records.RemoteError {
	refusal := "Unauthorized request to increase container resource."
	if start {
		refusal = "Unauthorized request to start container."
	}
	switch now := time.Now(); {
	case id.ID.Attempt.Application != call.attempt.app.ID:
		return yarnException.with("%s\nNMToken for application attempt : %v was used for container with container token issued for application attempt : %v",
			refusal, call.attempt.ID, id.ID.Attempt)
	case start && (call.started(id.ID) != nil || call.recent.has(id.ID, call.node)):
		return yarnException.with("%s\n Attempt to relaunch the same container with id %v.", refusal, id.ID)
	case id.Expiry.UnixMilli() < now.UnixMilli() || call.attempt.app.container(id.ID).expired():
		return yarnException.with("%s\nThis token is expired. current time is %d found %d", refusal, now.UnixMilli(), id.Expiry.UnixMilli())
	case id.RM != call.node.epoch:
		return invalidContainer.with("\nContainer %v rejected as it is allocated by a previous RM", id.ID)
	}
	return nil
}

func (c *container) expired() bool { return c != nil && c.state == Expired }

// container returns one that is live or still in the history, or nil.
func (app *App) container(id records.ContainerID) *container {
	if app == nil {
		return nil
	}
	if c := app.live[id]; c != nil {
		return c
	}
	return app.endedByID[id]
}

// start returns what fails this container, or what fails the whole call.
func (call nodeCall) start(q wire.NodeRequest) (_ records.ContainerID, failed, fatal *records.RemoteError) {
	n, app := call.node, call.attempt.app
	id, fatal := call.verify(q.Token)
	if fatal != nil {
		return id.ID, nil, fatal
	}
	c := app.container(id.ID)
	if c != nil {
		c.requests++
		if c.task != nil && !call.resent && c.task.disturbances == call.disturbances {
			app.owe("%v was started twice", c.ID)
		}
	}
	if failed := call.authorize(id, true); failed != nil {
		return id.ID, failed, nil
	}
	if !call.attempt.holdsKey(n, call.key) {
		return id.ID, nil, invalidToken.with("Older NMToken should not be used while starting the container.")
	}
	call.attempt.nodeKeys[n] = call.key
	for service := range q.Context.ServiceData {
		if _, ok := call.cfg.AuxServices[service]; !ok {
			return id.ID, invalidAuxService.with("The auxService:%s does not exist", service), nil
		}
	}
	decoded, err := launch.Decode(q.Context)
	if err != nil {
		return id.ID, nil, ioException.wrapped("%v", err)
	}
	app.checkLaunch(id.ID, decoded)
	if call.failStarts > 0 {
		call.failStarts--
		return id.ID, call.failStartsWith, nil
	}
	if c == nil || c.task != nil { // long gone at the RM
		c = &container{Container: id.Container, app: app, node: n, state: Killed}
	}
	call.startTask(c, id.Container, q.Context, decoded)
	return id.ID, nil, nil
}

// update returns no ID with a token that it refuses. Hadoop then fails to write its reply.
func (call nodeCall) update(token records.Token) (records.ContainerID, *records.RemoteError) {
	id, err := call.verify(token)
	if err == nil {
		err = call.authorize(id, false)
	}
	switch c := call.started(id.ID); {
	case err != nil:
		return records.ContainerID{}, err
	case c == nil:
		err = call.unknown(id.ID)
	case id.Version <= c.task.version:
		err = yarnException.with("Container %v has update version [%d] >= requested version [%d]", id.ID, c.task.version, id.Version)
	default:
		call.resize(c, id.Container)
	}
	return id.ID, err
}

// query serves one entry of a stop, or of a request for statuses.
func (call nodeCall) query(method string, id records.ContainerID) wire.NodeOutcome {
	o, c, stop := wire.NodeOutcome{ID: id}, call.started(id), method == wire.NodeStop
	switch foreign := id.Attempt.Application != call.attempt.app.ID; {
	case foreign && stop:
		o.Err = yarnException.with("%v attempted to stop non-application container : %v", call.attempt.ID, id)
	case foreign:
		o.Err = yarnException.with("%v attempted to get status for non-application container : %v", call.attempt.ID, id)
	case c == nil && stop && call.recent.has(id, call.node):
	case c == nil:
		o.Err = call.unknown(id)
	case stop:
		call.kill(c, records.StatusKilledByAM, "Container killed by the ApplicationMaster.")
	case method == wire.NodeStatus:
		o.Status = c.nodeStatus()
	default:
		for _, file := range c.task.context.Files {
			o.Localizations = append(o.Localizations, records.Localization{Name: file.Name, State: records.LocalizationCompleted})
		}
		o.Localizations = append(o.Localizations, c.task.localizations...)
	}
	return o
}

// changeNames are ContainerManagerImpl's for the calls that need a running container.
var changeNames = map[string]string{
	wire.NodeLocalize: "LOCALIZE", wire.NodeReinitialize: "RE_INIT", wire.NodeRestart: "RE_INIT",
	wire.NodeRollback: "ROLLBACK", wire.NodeCommit: "COMMIT",
}

func (call nodeCall) change(method string, q wire.NodeRequest) *records.RemoteError {
	c, op := call.started(q.ID), changeNames[method]
	if q.ID.Attempt.Application != call.attempt.app.ID {
		return yarnException.with("ApplicationMaster not authorized to perform [%s] on Container [%v]!!", op, q.ID)
	}
	if c == nil {
		return yarnException.with("Specified %v does not exist!", q.ID)
	}
	t := c.task
	if state := t.stateName(); state != "RUNNING" || t.execution == records.Opportunistic {
		return yarnException.with("Cannot perform %s on [%v]. Current state is [%s, isReInitializing=%t]. Container Execution Type is [%v].",
			op, q.ID, state, t.reinitializing, t.execution)
	}
	switch method {
	case wire.NodeLocalize:
		call.localize(c, launch.DecodeFiles(q.Context.Files))
	case wire.NodeRestart:
		call.relaunch(c, t.command, t.rollback)
	case wire.NodeReinitialize:
		decoded, err := launch.Decode(q.Context)
		if err != nil {
			return ioException.wrapped("%v", err)
		}
		c.app.checkLaunch(c.ID, decoded)
		rollback := new(t.command)
		if q.AutoCommit {
			rollback = nil
		}
		call.relaunch(c, command{q.Context, decoded}, rollback)
	case wire.NodeRollback:
		if t.rollback == nil {
			return yarnException.with("Nothing to rollback to !!")
		}
		call.relaunch(c, *t.rollback, nil)
	case wire.NodeCommit:
		if t.rollback == nil {
			return yarnException.with("Nothing to Commit !!")
		}
		t.rollback = nil
	}
	return nil
}

func (t *task) stateName() string {
	switch {
	case t.done:
		return "DONE"
	case t.killed:
		return "KILLING"
	case t.reinitializing:
		return "REINITIALIZING"
	case t.run == nil:
		return "SCHEDULED"
	}
	return "RUNNING"
}

// relaunch stops the command and runs another in the same container.
func (m *Cluster) relaunch(c *container, next command, rollback *command) {
	t := c.task
	t.reinitializing = true
	m.recordContainer(c, EventUpdated, "relaunching")
	m.halt(t.run, func(records.ExitStatus, string) {
		t.command, t.rollback, t.failures = next, rollback, nil
		m.runTask(c)
	})
}

// localize fetches files for a running container in the background.
func (m *Cluster) localize(c *container, files map[string]records.LocalResource) {
	t, fetch := c.task, c.task.run.Localize
	for _, name := range slices.Sorted(maps.Keys(files)) {
		at := len(t.localizations)
		t.localizations = append(t.localizations, records.Localization{Name: name, State: records.LocalizationCompleted})
		if fetch == nil {
			continue
		}
		t.localizations[at].State = records.LocalizationPending
		m.runs.Go(func() {
			outcome := records.Localization{Name: name, State: records.LocalizationCompleted}
			if err := fetch(m.ctx, name, files[name]); err != nil {
				outcome.State, outcome.Diagnostics = records.LocalizationFailed, err.Error()
			}
			m.mu.Lock()
			defer m.unlockLazily()
			t.localizations[at] = outcome
		})
	}
}

package model

import (
	"math"
	"time"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest/internal/tokens"
)

// AMRMPassword authenticates a connection to the scheduler port.
func (m *Cluster) AMRMPassword(identifier []byte) ([]byte, error) {
	id, err := tokens.ParseAMRM(identifier)
	m.mu.Lock()
	defer m.mu.Unlock()
	switch a := m.appByID[id.Attempt.Application].attemptByID(id.Attempt); {
	case err != nil || a == nil || a.State.Ended() && !a.lingers:
		return nil, invalidToken.with("%v not found in AMRMTokenSecretManager.", id.Attempt)
	case id.Key != m.amrmKey && id.Key != m.nextAMRMKey:
		return nil, invalidToken.with("Invalid AMRMToken from %v", id.Attempt)
	}
	return m.amrmSigner.Password(identifier), nil
}

// caller returns the attempt that is calling, or nil if it is over.
func (m *Cluster) caller(id records.AttemptID) *attempt {
	a := m.appByID[id.Application].attemptByID(id)
	if a == nil || a.State.Ended() || a.dead || m.closed {
		return nil
	}
	a.lastPing, m.touched = time.Now(), true
	return a
}

func notInCache(id records.AttemptID) error {
	return invalidAMRequest.with("Application doesn't exist in cache %v", id)
}

// Register serves registerApplicationMaster.
func (m *Cluster) Register(who tokens.AMRM, req wire.RegisterRequest) ([]byte, error) {
	m.lock()
	defer m.unlock()
	if m.down {
		return nil, ErrDown
	}
	a := m.caller(who.Attempt)
	if a == nil {
		return nil, notInCache(who.Attempt)
	}
	app := a.app
	if a.registered && (!app.Unmanaged || !app.KeepContainers) {
		return nil, invalidAMRequest.with("Application Master is already registered : %v", app.ID)
	}
	a.registered, a.responseID, a.lastReply = true, 0, nil
	if len(req.Constraints) > 0 && m.cfg.Placement == PlacementDisabled {
		return nil, placementDisabled("placement constraints map in RegisterApplicationMasterRequest", "registerApplicationMaster", a.ID)
	}
	a.constraints = req.Constraints
	a.Host, a.RPCPort, a.OriginalTrackingURL = req.Host, int(req.RPCPort), req.TrackingURL
	if a.State != records.AttemptFinishing {
		a.State, app.state = records.AttemptRunning, records.ApplicationRunning
	}
	m.recordAttempt(a, "registered")

	reply := wire.RegisterReply{
		MaxResource: m.maximum(app), ACLs: app.Context.ACLs, Queue: app.Queue,
		SchedulesVCores: m.queues.Dominant, Profiles: m.cfg.Profiles, ResourceTypes: m.types,
	}
	if app.KeepContainers {
		clear(a.nmTokens)
		a.survivors = nil
		for _, c := range sorted(app.live) {
			if c.booked && !c.master && !m.holdBack(a, c) {
				reply.Survivors = append(reply.Survivors, c.Container)
				reply.NMTokens = m.appendNMToken(reply.NMTokens, a, c.node)
			}
		}
	}
	return wire.AppendRegisterReply(nil, reply), nil
}

// holdBack leaves a survivor for a later reply if the test has asked for that.
func (m *Cluster) holdBack(a *attempt, c *container) bool {
	delay, late := a.app.late[c.ID]
	delete(a.app.late, c.ID)
	c.unreported = late
	switch s := a.session; {
	case late && delay <= 0:
		s.survivors = append(s.survivors, c)
	case late:
		m.after(delay, func() { s.survivors = append(s.survivors, c) })
	}
	return late
}

// appendNMToken adds the token for n, unless the attempt has had the current one.
func (m *Cluster) appendNMToken(list []wire.NMToken, a *attempt, n *node) []wire.NMToken {
	if key, sent := a.nmTokens[n]; sent && key == m.nmKey {
		return list
	}
	a.nmTokens[n] = m.nmKey
	id := tokens.NM{Attempt: a.ID, Node: n.ID, User: a.app.User, Key: m.nmKey}
	return append(list, wire.NMToken{Node: n.ID, Token: m.nmSigner.Sign(id.Bytes(), n.address)})
}

// Allocate serves a heartbeat. What it asks for is granted after the reply is made.
func (m *Cluster) Allocate(who tokens.AMRM, req wire.AllocateRequest) ([]byte, error) {
	m.lock()
	defer m.unlock()
	if m.down {
		return nil, ErrDown
	}
	a := m.caller(who.Attempt)
	switch {
	case a == nil:
		return nil, attemptNotFound.with("Application attempt %v doesn't exist in ApplicationMasterService cache.", who.Attempt)
	case !a.registered:
		return nil, notRegistered.with("AM is not registered for known application attempt: %v or RM had restarted after AM registered.  AM should re-register.", a.ID)
	case a.lastReply != nil && req.ResponseID == a.lastRequest && req.ResponseID != a.responseID:
		return a.lastReply, nil // and the request's contents are dropped
	case req.ResponseID != a.responseID:
		return nil, invalidAMRequest.with("Invalid responseId in AllocateRequest from application attempt: %v expect responseId to be %d but get %d",
			a.ID, a.responseID, req.ResponseID)
	}
	var reply wire.AllocateReply
	if err := m.apply(a, req, &reply); err != nil {
		return nil, err
	}
	m.fill(a, &reply)
	a.heldKey = max(a.heldKey, who.Key)
	if m.nextAMRMKey != m.amrmKey && who.Key != m.nextAMRMKey {
		if a.tokenKey != m.nextAMRMKey {
			m.issueAMRMToken(a)
		}
		reply.AMRMToken = a.token
	}
	a.lastRequest, a.responseID = a.responseID, (a.responseID+1)&math.MaxInt32
	if a.jumpTo != nil {
		a.responseID, a.jumpTo = *a.jumpTo, nil
	}
	reply.ResponseID = a.responseID
	a.lastReply = wire.AppendAllocateReply(nil, reply)
	return a.lastReply, nil
}

// apply takes in a heartbeat in the order of the RM's chain of processors, of
// which some act before the next refuses the call.
func (m *Cluster) apply(a *attempt, req wire.AllocateRequest, reply *wire.AllocateReply) *records.RemoteError {
	if len(req.Scheduling) > 0 && m.cfg.Placement == PlacementDisabled {
		return placementDisabled("SchedulingRequest in AllocateRequest", "allocate", a.ID)
	}
	finishing := a.State == records.AttemptFinishing
	caughtUp := !m.dirty
	if m.cfg.Placement == PlacementProcessor && !finishing {
		defer m.dispatchRequests(a, req.Scheduling)
		req.Scheduling = nil
	}
	if m.cfg.Opportunistic && !finishing {
		req.Rows = m.takeOpportunistic(a, req.Rows)
	}
	if a.progress = min(max(req.Progress, 0), 1); math.IsNaN(float64(req.Progress)) {
		a.progress = 0
	}
	if req.TrackingURL != nil {
		a.OriginalTrackingURL = *req.TrackingURL
	}
	if err := m.validate(a, req); err != nil || finishing {
		return err
	}
	reply.UpdateErrors = m.requestUpdates(a, req.Updates)
	for _, id := range req.Release {
		m.release(a, id)
	}
	changedTotal, err := m.setRows(a, req.Rows, records.Guaranteed)
	// CapacityScheduler.allocate joins the two updates with ||, and so drops the second.
	if err == nil && !changedTotal {
		err = m.updateRequests(a, req.Scheduling)
	}
	if err != nil {
		return err
	}
	for _, name := range req.Blacklist {
		a.blacklist[name] = true
	}
	for _, name := range req.Unblacklist {
		delete(a.blacklist, name)
		m.dirty = true
	}
	if caughtUp {
		reply.Rejected = m.rejectRequests(a)
	}
	return nil
}

// takeOpportunistic files the opportunistic rows and returns the others.
func (m *Cluster) takeOpportunistic(a *attempt, rows []wire.AskRow) (guaranteed []wire.AskRow) {
	var opportunistic []wire.AskRow
	for _, r := range rows {
		if r.ExecutionType == records.Opportunistic {
			opportunistic = append(opportunistic, r)
		} else {
			guaranteed = append(guaranteed, r)
		}
	}
	_, _ = m.setRows(a, opportunistic, records.Opportunistic) // no scheduling request shares these keys
	return guaranteed
}

// release gives a container back. One whose node has not reported since the
// RM restarted is released when it does.
func (m *Cluster) release(a *attempt, id records.ContainerID) {
	switch c := a.app.live[id]; {
	case c == nil:
	case c.booked:
		m.complete(c, Released, records.StatusAborted, "Container released by application")
	default:
		a.earlyReleases[id] = true
	}
}

// fill moves into the reply all that has happened since the last one.
func (m *Cluster) fill(a *attempt, reply *wire.AllocateReply) {
	app := a.app
	app.replies++
	if m.cfg.Opportunistic && !m.cfg.Manual {
		m.grantOpportunistic(a)
	}
	reply.Allocated = make([]records.Container, 0, len(a.granted))
	for _, c := range a.granted {
		if c.state == Allocated {
			m.acquire(c)
			reply.Allocated = append(reply.Allocated, c.Container)
			reply.NMTokens = m.appendNMToken(reply.NMTokens, a, c.node)
		}
	}
	reply.Allocated = append(reply.Allocated, a.repeatedGrants...)
	for _, c := range a.survivors {
		if c.booked {
			c.unreported = false
			reply.Survivors = append(reply.Survivors, c.Container)
			reply.NMTokens = m.appendNMToken(reply.NMTokens, a, c.node)
		}
	}
	reply.Updated = m.pullUpdates(a)
	for _, u := range reply.Updated {
		reply.NMTokens = m.appendNMToken(reply.NMTokens, a, m.nodeByID[u.Container.Node])
	}
	// This heartbeat shows that the last reply arrived, so the nodes may forget what it carried.
	for _, c := range app.sent {
		m.acknowledge(c)
	}
	app.sent, app.finished = app.finished, nil
	reply.Completed = make([]records.ContainerStatus, 0, len(app.sent))
	for _, c := range app.sent {
		if app.KeepContainers || c.ID.Attempt == a.ID {
			reply.Completed = append(reply.Completed, c.completion())
		}
	}
	for _, n := range a.nodeUpdates {
		reply.UpdatedNodes = append(reply.UpdatedNodes, n.report())
		delete(a.nodeNoted, n)
	}
	reply.Preemption = a.preemption
	reply.Preemption.Resources = m.wantedBack(app, a.preemption.Negotiable)
	a.granted, a.repeatedGrants, a.survivors, a.nodeUpdates, a.preemption = nil, nil, nil, nil, records.Preemption{}

	reply.Headroom, reply.Nodes, reply.Priority = m.headroom(app), m.nodesFor(app.queue.DefaultLabel), app.Priority
	reply.Collector.Address = m.cfg.Collector
}

// wantedBack states the size of containers as the CapacityScheduler does: in smallest containers.
func (m *Cluster) wantedBack(app *App, ids []records.ContainerID) []records.PreemptedResource {
	if len(ids) == 0 {
		return nil
	}
	var wanted, total records.Resource
	for _, id := range ids {
		if c := app.container(id); c != nil {
			wanted = wanted.Add(c.Resource)
		}
	}
	for _, p := range m.partitions {
		total = total.Add(m.queues.Total(p.label))
	}
	return []records.PreemptedResource{{Location: wire.AnyLocation, Resource: m.queues.Min, Count: m.queues.Smallest(wanted, total)}}
}

// nodesFor counts the nodes with a queue's default label, or all if it has none.
func (m *Cluster) nodesFor(label string) (count int32) {
	if label == "" {
		return int32(m.registered) //nolint:gosec // Nodes are fewer.
	}
	for _, n := range m.nodes {
		if n.known && n.Label == label {
			count++
		}
	}
	return count
}

// Finish serves finishApplicationMaster. For a managed AM the first call only
// begins to store the outcome, and a second confirms it.
func (m *Cluster) Finish(who tokens.AMRM, req wire.FinishRequest) ([]byte, error) {
	m.lock()
	defer m.unlock()
	if m.down {
		return nil, ErrDown
	}
	app := m.appByID[who.Attempt.Application]
	if app.state.Ended() {
		return wire.AppendFinishReply(nil, wire.FinishReply{Unregistered: true}), nil
	}
	a := m.caller(who.Attempt)
	if a == nil {
		return nil, notInCache(who.Attempt)
	}
	if !a.registered {
		return nil, notRegistered.with("Application Master is trying to unregister before registering for: %v", app.ID)
	}
	if req.Status == records.Succeeded {
		app.noteLeaks()
	}
	app.state, app.final, app.diagnostics, app.stopped = records.ApplicationFinished, req.Status, req.Diagnostics, time.Now()
	a.State, a.Diagnostics, a.progress = records.AttemptFinishing, req.Diagnostics, 1
	if req.TrackingURL != "" {
		a.OriginalTrackingURL = req.TrackingURL
	}
	m.recordAttempt(a, "unregistered")
	// Where the test itself is the AM, no exit will follow.
	if a.lingers = !app.Unmanaged && (app.lastRun == nil || app.lastRun.done == nil); a.lingers || app.Unmanaged {
		m.endApp(app, records.ApplicationFinished, "")
	}
	return wire.AppendFinishReply(nil, wire.FinishReply{Unregistered: app.Unmanaged}), nil
}

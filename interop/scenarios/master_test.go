package scenarios_test

import (
	"slices"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/internal/launch"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// A master is an AM that sends exactly what it is told to, and keeps all that it hears.
type master struct {
	*world

	app     *appclient.Application
	attempt records.AttemptID
	token   records.Token
	rm      *rpc.Client

	registration wire.RegisterReply
	last         wire.AllocateReply
	heard        wire.AllocateReply // the lists of all replies, less what has been taken
}

// unregistered submits an unmanaged application.
func (w *world) unregistered(user string, s appclient.Submission) *master {
	w.Helper()
	app, cfg, err := w.client(user).SubmitUnmanaged(w.Context(), s)
	require.NoError(w, err)
	w.Cleanup(func() { assert.NoError(w, app.Abort()) })
	am := &master{world: w, app: app, attempt: cfg.Attempt}
	am.token, _ = cfg.Credentials.Token(records.AMRMTokenKind, "")
	am.connect()
	return am
}

func (w *world) masterIn(user, queue string) *master {
	w.Helper()
	am := w.unregistered(user, appclient.Submission{Queue: queue})
	require.NoError(w, am.register())
	return am
}

func (w *world) master() *master {
	w.Helper()
	return w.masterIn("alice", "default")
}

// standIn registers in place of an attempt's idle AM.
func (w *world) standIn(app *appclient.Application, number int32) *master {
	w.Helper()
	am := &master{world: w, app: app, attempt: records.AttemptID{Application: app.ID(), Number: number}}
	w.until("the AM runs", func() (ok bool) {
		am.token, ok = w.masterToken(am.attempt)
		return ok
	})
	am.connect()
	require.NoError(w, am.register())
	return am
}

// own is a managed AM's container.
func (am *master) own() records.ContainerID {
	am.Helper()
	attempt, err := am.client("alice").Attempt(am.Context(), am.attempt)
	require.NoError(am, err)
	return attempt.AMContainer
}

func (w *world) dial(cfg rpc.Config) *rpc.Client {
	cfg.Dial, cfg.Retry = w.clientConfig("alice").Dial, rpc.Retry{MaxWait: w.patience, MaxDelay: 100 * time.Millisecond}
	client := rpc.NewClient(cfg)
	w.Cleanup(func() { assert.NoError(w, client.Close()) })
	return client
}

func holding(token records.Token) rpc.Authenticator {
	return rpc.TokenAuth(func() (records.Token, error) { return token, nil })
}

// connect has further calls to the RM go over a new connection.
func (am *master) connect() {
	am.Helper()
	cfg, err := rpc.SchedulerConfig(am.clientConfig("alice").Conf)
	require.NoError(am, err)
	cfg.Auth = holding(am.token)
	am.rm = am.dial(cfg)
}

// call makes one call to the RM, and does not repeat it.
func call[T any](am *master, method string, body []byte, codec func(wire.Reader) T) (reply T, err error) {
	answer, err := am.rm.Do(am.Context(), rpc.Request{Method: method, Body: body, NotIdempotent: true})
	if err != nil {
		return reply, err
	}
	return wire.Decode(answer.Body, codec)
}

func (am *master) register(constraints ...records.TagConstraint) error {
	request := wire.RegisterRequest{Host: "localhost", RPCPort: 7, Constraints: constraints}
	reply, err := call(am, wire.MethodRegister, wire.AppendRegisterRequest(nil, request), wire.Reader.RegisterReply)
	if err == nil {
		am.registration, am.last = reply, wire.AllocateReply{}
		am.heard.NMTokens = append(am.heard.NMTokens, reply.NMTokens...)
	}
	return err
}

func (am *master) finish(status records.FinalStatus, diagnostics string) (confirmed bool, err error) {
	request := wire.FinishRequest{Status: status, Diagnostics: diagnostics}
	reply, err := call(am, wire.MethodFinishMaster, wire.AppendFinishRequest(nil, request), wire.Reader.FinishReply)
	return reply.Unregistered, err
}

// try sends a heartbeat whose ResponseID is an offset from the right one.
func (am *master) try(req wire.AllocateRequest) error {
	req.ResponseID += am.last.ResponseID
	reply, err := call(am, wire.MethodAllocate, wire.AppendAllocateRequest(nil, req), wire.Reader.AllocateReply)
	if err != nil {
		return err
	}
	am.last = reply
	h := &am.heard
	h.Allocated, h.Completed = append(h.Allocated, reply.Allocated...), append(h.Completed, reply.Completed...)
	h.NMTokens, h.UpdatedNodes = append(h.NMTokens, reply.NMTokens...), append(h.UpdatedNodes, reply.UpdatedNodes...)
	h.Updated, h.Rejected = append(h.Updated, reply.Updated...), append(h.Rejected, reply.Rejected...)
	return nil
}

func (am *master) send(req wire.AllocateRequest) wire.AllocateReply {
	am.Helper()
	require.NoError(am, am.try(req))
	return am.last
}

func (am *master) beat() wire.AllocateReply {
	am.Helper()
	return am.send(wire.AllocateRequest{})
}

func (am *master) ask(rows ...wire.AskRow) {
	am.Helper()
	am.send(wire.AllocateRequest{Rows: rows})
}

func (am *master) release(containers ...records.Container) {
	am.Helper()
	am.send(wire.AllocateRequest{Release: idsOf(containers)})
}

// await sends heartbeats until done.
func (am *master) await(what string, done func() bool) {
	am.Helper()
	am.until(what, func() bool {
		if done() {
			return true
		}
		am.beat()
		return done()
	})
}

// rest sends heartbeats for as long as it takes to see that nothing happens.
func (am *master) rest() {
	am.Helper()
	end := time.Now().Add(quiet)
	am.await("a moment has passed", func() bool { return time.Now().After(end) })
}

// take waits for n grants, and returns them in the order in which they were made.
func (am *master) take(n int) []records.Container {
	am.Helper()
	am.within(func() bool {
		if len(am.heard.Allocated) < n {
			am.beat()
		}
		return len(am.heard.Allocated) >= n
	})
	got := am.heard.Allocated
	am.heard.Allocated = nil
	require.Len(am, idsOf(got), n)
	slices.SortFunc(got, func(a, b records.Container) int { return a.ID.Compare(b.ID) })
	return got
}

// takeOnly is take, and sees that no more come.
func (am *master) takeOnly(n int) []records.Container {
	am.Helper()
	got := am.take(n)
	am.rest()
	assert.Empty(am, idsOf(am.heard.Allocated), "more than %d grants", n)
	return got
}

func row(location string, count int32, size records.Resource) wire.AskRow {
	return wire.AskRow{Name: location, Count: count, Resource: size}
}

func anywhere(count int32, size records.Resource) wire.AskRow {
	return row(wire.AnyLocation, count, size)
}

func strict(r wire.AskRow) wire.AskRow {
	r.Strict = true
	return r
}

func labelled(label string, r wire.AskRow) wire.AskRow {
	r.Label = &label
	return r
}

func onHost(node records.NodeID, rack string, count int32, size records.Resource) []wire.AskRow {
	return []wire.AskRow{strict(anywhere(count, size)), strict(row(rack, count, size)), row(node.Host, count, size)}
}

// get asks for exactly the containers that it returns.
func (am *master) get(rows ...wire.AskRow) []records.Container {
	am.Helper()
	am.ask(rows...)
	return am.take(int(rows[0].Count))
}

// run is get, and then has the containers run until they are stopped.
func (am *master) run(rows ...wire.AskRow) []records.Container {
	am.Helper()
	containers := am.get(rows...)
	for _, c := range containers {
		require.NoError(am, am.start(c, idle))
	}
	for _, c := range containers {
		am.await("the container runs", func() bool { return am.status(c).SubState == records.SubStateRunning })
	}
	time.Sleep(quiet / 2) // for the node to tell the RM
	return containers
}

// ended waits for a container's completion.
func (am *master) ended(c records.Container) records.ContainerStatus {
	am.Helper()
	var at int
	am.await("the container ends", func() bool {
		at = slices.IndexFunc(am.heard.Completed, func(s records.ContainerStatus) bool { return s.ID == c.ID })
		return at >= 0
	})
	status := am.heard.Completed[at]
	am.heard.Completed = slices.Delete(am.heard.Completed, at, at+1)
	assert.Equal(am, records.ContainerComplete, status.State)
	return status
}

// endsWith asserts on a container's completion.
func (am *master) endsWith(c records.Container, exit records.ExitStatus, diagnostics string) {
	am.Helper()
	status := am.ended(c)
	assert.Equal(am, exit, status.ExitStatus, status.Diagnostics)
	assert.Contains(am, status.Diagnostics, diagnostics)
}

// hearsOf waits for word that a node is in this state.
func (am *master) hearsOf(node records.NodeID, state records.NodeState) {
	am.Helper()
	am.await("the node is "+state.String(), func() bool {
		return slices.ContainsFunc(am.heard.UpdatedNodes, func(n records.NodeReport) bool { return n.ID == node && n.State == state })
	})
	am.heard.UpdatedNodes = nil
}

func (am *master) hasAsks(want map[string]int) {
	am.Helper()
	becomes(am.world, want, func() map[string]int { return am.asks(am.app.ID()) })
}

// The commands of containers. The fake acts them out.
var idle = records.Launch{Shell: "exec sleep 600"}

func exit(code string) records.Launch { return records.Launch{Shell: "exit " + code} }

// tell makes one call about one container on a new connection, with the latest token for the node.
func (am *master) tell(node records.NodeID, method string, q wire.NodeRequest) (outcome wire.NodeOutcome, err error) {
	var token records.Token
	for _, t := range am.heard.NMTokens {
		if t.Node == node {
			token = t.Token
		}
	}
	nm := am.dial(rpc.Config{Protocol: rpc.ProtocolNode, Addresses: []string{node.String()}, Auth: holding(token)})
	defer nm.Close()
	answer, err := nm.Do(am.Context(), rpc.Request{Method: method, Body: wire.AppendNodeRequest(nil, method, &q), NotIdempotent: true})
	if err != nil {
		return outcome, err
	}
	reply, err := wire.DecodeNodeReply(method, answer.Body, nil)
	if len(reply.Outcomes) > 0 {
		if outcome = reply.Outcomes[0]; outcome.Err != nil {
			return outcome, outcome.Err
		}
	}
	return outcome, err
}

// about makes a call that needs no more than the container's ID or token.
func (am *master) about(c records.Container, method string) error {
	_, err := am.tell(c.Node, method, wire.NodeRequest{ID: c.ID, Token: c.Token})
	return err
}

func (am *master) start(c records.Container, l records.Launch) error {
	am.Helper()
	context, err := launch.Encode(l, nil)
	require.NoError(am, err)
	_, err = am.tell(c.Node, wire.NodeStart, wire.NodeRequest{Token: c.Token, Context: context})
	return err
}

func (am *master) status(c records.Container) records.ContainerStatus {
	am.Helper()
	outcome, err := am.tell(c.Node, wire.NodeStatus, wire.NodeRequest{ID: c.ID})
	require.NoError(am, err)
	return *outcome.Status
}

// leavesItsNode waits until the node has ended the container, or has forgotten it since.
func (am *master) leavesItsNode(c records.Container) {
	am.Helper()
	am.until("the node ends the container", func() bool {
		outcome, _ := am.tell(c.Node, wire.NodeStatus, wire.NodeRequest{ID: c.ID})
		return outcome.Err != nil || outcome.Status != nil && outcome.Status.State == records.ContainerComplete
	})
}

package yarntest_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func TestMain(m *testing.M) {
	playRole()
	goleak.VerifyTestMain(m)
}

// onFakeTime runs a test with a cluster inside a synctest bubble.
func onFakeTime(t *testing.T, cfg yarntest.Config, test func(*testing.T, *yarntest.Cluster)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, yarntest.New(t, cfg)) })
}

func gb(n int64) records.Resource { return records.Resource{MemoryMB: n * 1024, VCores: 1} }

// rest lets a few heartbeats pass.
func rest() { time.Sleep(5 * time.Second) }

// testAM is the real clients, driven by a test.
type testAM struct {
	*amrm.Client
	t      *testing.T
	app    *yarntest.Application
	nm     *nmclient.Client
	events []amrm.Event
}

func newAM(t *testing.T, c *yarntest.Cluster, cfg yarntest.AppConfig) *testAM {
	t.Helper()
	return register(t, c.NewApplication(cfg))
}

func register(t *testing.T, app *yarntest.Application) *testAM {
	t.Helper()
	rm, err := amrm.Register(t.Context(), app.AMConfig())
	require.NoError(t, err)
	nm := nmclient.New(nmclient.ConfigFor(rm))
	t.Cleanup(func() { require.NoError(t, errors.Join(nm.Close(), rm.Close())) })
	return &testAM{Client: rm, t: t, app: app, nm: nm}
}

// take returns the events of one type that have come after a rest.
func take[E amrm.Event](am *testAM) (taken []E) {
	rest()
	for more := true; more; {
		synctest.Wait()
		select {
		case event, ok := <-am.Events():
			am.events, more = append(am.events, event), ok
		default:
			more = false
		}
	}
	var others []amrm.Event
	for _, event := range am.events {
		if e, ok := event.(E); ok {
			taken = append(taken, e)
		} else {
			others = append(others, event)
		}
	}
	am.events = others
	return taken
}

func (am *testAM) granted() (containers []records.Container) {
	for _, e := range take[amrm.Allocated](am) {
		containers = append(containers, e.Container)
	}
	return containers
}

// get asks, by default for 1 GB, and returns what is granted.
func (am *testAM) get(r amrm.Request) []records.Container {
	am.t.Helper()
	if r.Resource == (records.Resource{}) {
		r.Resource = gb(1)
	}
	_, err := am.Ask(r)
	require.NoError(am.t, err)
	return am.granted()
}

// run gets and starts all that r asks for.
func (am *testAM) run(r amrm.Request) []records.Container {
	am.t.Helper()
	containers := am.get(r)
	require.Len(am.t, containers, max(r.Count, 1))
	for _, c := range containers {
		require.NoError(am.t, am.start(c))
	}
	return containers
}

func (am *testAM) start(c records.Container) error {
	_, err := am.nm.Start(am.t.Context(), c, work)
	return err
}

func (am *testAM) exits() (statuses []records.ExitStatus) {
	for _, e := range take[amrm.Completed](am) {
		statuses = append(statuses, e.Status.ExitStatus)
	}
	return statuses
}

func (am *testAM) look(c records.Container) yarntest.Container {
	am.t.Helper()
	found, ok := am.app.Container(c.ID)
	require.True(am.t, ok)
	return found
}

func hostsOf(containers []records.Container) (hosts []string) {
	for _, c := range containers {
		hosts = append(hosts, c.Node.Host)
	}
	return hosts
}

func idsOf(containers []records.Container) (ids []records.ContainerID) {
	for _, c := range containers {
		ids = append(ids, c.ID)
	}
	return ids
}

func newClient(t *testing.T, c *yarntest.Cluster, user string) *appclient.Client {
	t.Helper()
	client, err := appclient.New(c.ClientConfigFor(user))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return client
}

// bareAM makes the calls that the real clients are too careful to make.
type bareAM struct {
	t          *testing.T
	cluster    *yarntest.Cluster
	app        *yarntest.Application
	rm         *rpc.Client
	responseID int32
	nmTokens   map[records.NodeID]records.Token
}

func dial(t *testing.T, c *yarntest.Cluster, protocol, address string, token records.Token) *rpc.Client {
	t.Helper()
	client := rpc.NewClient(rpc.Config{
		Protocol: protocol, Addresses: []string{address}, Dial: c.Dial,
		Auth: rpc.TokenAuth(func() (records.Token, error) { return token, nil }),
	})
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return client
}

func connect(t *testing.T, c *yarntest.Cluster, app *yarntest.Application) *bareAM {
	t.Helper()
	token, _ := app.AMConfig().Credentials.Token(records.AMRMTokenKind, "")
	rm := dial(t, c, rpc.ProtocolScheduler, c.Conf().Get("yarn.resourcemanager.scheduler.address"), token)
	return &bareAM{t: t, cluster: c, app: app, rm: rm, nmTokens: map[records.NodeID]records.Token{}}
}

func newBareAM(t *testing.T, c *yarntest.Cluster, cfg yarntest.AppConfig) *bareAM {
	t.Helper()
	am := connect(t, c, c.NewApplication(cfg))
	require.NoError(t, am.register())
	return am
}

func (am *bareAM) register() error {
	_, err := am.rm.Call(am.t.Context(), wire.MethodRegister, wire.AppendRegisterRequest(nil, wire.RegisterRequest{}))
	if err == nil {
		am.responseID = 0
	}
	return err
}

func (am *bareAM) try(req wire.AllocateRequest) (wire.AllocateReply, error) {
	req.ResponseID += am.responseID
	answer, err := am.rm.Do(am.t.Context(), rpc.Request{Method: wire.MethodAllocate, Body: wire.AppendAllocateRequest(nil, req), NotIdempotent: true})
	if err != nil {
		return wire.AllocateReply{}, err
	}
	reply, err := wire.Decode(answer.Body, wire.Reader.AllocateReply)
	am.responseID = reply.ResponseID
	for _, token := range reply.NMTokens {
		am.nmTokens[token.Node] = token.Token
	}
	return reply, err
}

func (am *bareAM) send(req wire.AllocateRequest) wire.AllocateReply {
	am.t.Helper()
	reply, err := am.try(req)
	require.NoError(am.t, err)
	return reply
}

func (am *bareAM) beat(rows ...wire.AskRow) wire.AllocateReply {
	am.t.Helper()
	return am.send(wire.AllocateRequest{Rows: rows})
}

func row(name string, count int32) wire.AskRow {
	return wire.AskRow{Name: name, Count: count, Resource: gb(1)}
}

func (am *bareAM) get(n int32) []records.Container {
	am.t.Helper()
	am.beat(row("*", n))
	containers := am.beat().Allocated
	require.Len(am.t, containers, int(n))
	return containers
}

// node makes one call about one container on a new connection, and returns its error or the call's.
func (am *bareAM) node(id records.NodeID, method string, q wire.NodeRequest) error {
	nm := dial(am.t, am.cluster, rpc.ProtocolNode, id.String(), am.nmTokens[id])
	body, err := nm.Call(am.t.Context(), method, wire.AppendNodeRequest(nil, method, &q))
	if err != nil {
		return err
	}
	reply, err := wire.DecodeNodeReply(method, body, nil)
	if len(reply.Outcomes) > 0 && reply.Outcomes[0].Err != nil {
		return reply.Outcomes[0].Err
	}
	return err
}

func (am *bareAM) start(c records.Container) error {
	return am.node(c.Node, wire.NodeStart, wire.NodeRequest{Token: c.Token})
}

func requireException(t *testing.T, err error, class, text string) {
	t.Helper()
	remote, ok := errors.AsType[*records.RemoteError](err)
	require.True(t, ok, "%v is no remote error", err)
	require.Equal(t, class, remote.Class[strings.LastIndexAny(remote.Class, ".$")+1:], remote.Message)
	require.Contains(t, remote.Message, text)
}

// table gives an application's rows as "location=count".
func table(app *yarntest.Application) (rows []string) {
	for _, ask := range app.Asks() {
		rows = append(rows, fmt.Sprintf("%s=%d", ask.Location, ask.Count))
	}
	return rows
}

func await(t *testing.T, c *yarntest.Cluster, done func() bool) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	require.NoError(t, c.Await(ctx, done))
}

func wait(tb testing.TB, app *yarntest.Application) records.ApplicationReport {
	tb.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), 48*time.Hour) //nolint:usetesting // A benchmark's context cannot serve several bubbles.
	defer cancel()
	report, err := app.Wait(ctx)
	require.NoError(tb, err)
	return report
}

package yarntest_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func TestOneInvalidItemFailsAWholeHeartbeat(t *testing.T) {
	rows := func(name string, size records.Resource, label string) wire.AllocateRequest {
		return wire.AllocateRequest{Rows: []wire.AskRow{{Name: name, Resource: size, Label: &label}}}
	}
	cfg := yarntest.Config{
		Nodes:  []yarntest.Node{{}, {Label: "gpu"}, {Label: "secret"}},
		Queues: []yarntest.Queue{{Name: "default", NodeLabels: []string{"gpu", "absent"}}},
	}
	onFakeTime(t, cfg, func(t *testing.T, c *yarntest.Cluster) {
		am := newBareAM(t, c, yarntest.AppConfig{})
		held := am.get(1)[0]
		for _, test := range []struct {
			req         wire.AllocateRequest
			class, text string
		}{
			{rows("*", gb(9), ""), "InvalidResourceRequestException", "greater than maximum allowed allocation. Requested resource type=[memory-mb]"},
			{rows("*", records.Resource{VCores: 9}, ""), "InvalidResourceRequestException", "type=[vcores]"},
			{rows("*", gb(-1), ""), "InvalidResourceRequestException", "less than 0"},
			{rows("node1", gb(1), "gpu"), "InvalidLabelResourceRequestException", "has resource name = node1"},
			{rows("*", gb(1), "a&&b"), "InvalidLabelResourceRequestException", "more than one node label"},
			{rows("*", gb(1), "secret"), "InvalidLabelResourceRequestException", "doesn't have permission"},
			{rows("*", gb(1), "absent"), "InvalidLabelResourceRequestException", "cluster do not contain"},
			{wire.AllocateRequest{Blacklist: []string{"*"}}, "InvalidResourceBlacklistRequestException", "Cannot add *"},
			{wire.AllocateRequest{Release: []records.ContainerID{{Number: 1}}}, "InvalidContainerReleaseException", "not belonging to this application attempt"},
			{wire.AllocateRequest{Scheduling: []wire.SchedulingRequest{{Count: 1}}}, "YarnException", "cannot handle placement constraints"},
			{wire.AllocateRequest{ResponseID: 5}, "InvalidApplicationMasterRequestException", "expect responseId to be 2 but get 7"},
		} {
			test.req.Release = append(test.req.Release, held.ID)
			_, err := am.try(test.req)
			requireException(t, err, test.class, test.text)
		}
		require.Len(t, am.app.Live(), 1)
		require.EqualValues(t, 3, am.beat().ResponseID)
	})
}

func TestARepeatedResponseIDGetsTheSameReplyAndLosesItsContents(t *testing.T) {
	onFakeTime(t, yarntest.Config{}, func(t *testing.T, c *yarntest.Cluster) {
		am := newBareAM(t, c, yarntest.AppConfig{})
		held := am.get(1)
		again := am.send(wire.AllocateRequest{ResponseID: -1, Release: idsOf(held)})
		require.Equal(t, idsOf(held), idsOf(again.Allocated))
		require.Len(t, am.app.Live(), 1)

		am.app.SetResponseID(1<<31 - 1)
		require.EqualValues(t, 1<<31-1, am.beat().ResponseID)
		require.Zero(t, am.beat().ResponseID)
	})
}

func TestCallsOutOfOrder(t *testing.T) {
	onFakeTime(t, yarntest.Config{}, func(t *testing.T, c *yarntest.Cluster) {
		am := connect(t, c, c.NewApplication(yarntest.AppConfig{}))
		finish := func() (wire.FinishReply, error) {
			body, err := am.rm.Call(t.Context(), wire.MethodFinishMaster, wire.AppendFinishRequest(nil, wire.FinishRequest{Status: records.Ended}))
			if err != nil {
				return wire.FinishReply{}, err
			}
			return wire.Decode(body, wire.Reader.FinishReply)
		}
		_, err := am.try(wire.AllocateRequest{})
		requireException(t, err, "ApplicationMasterNotRegisteredException", "AM should re-register")
		_, err = finish()
		requireException(t, err, "ApplicationMasterNotRegisteredException", "before registering")
		require.NoError(t, am.register())
		requireException(t, am.register(), "InvalidApplicationMasterRequestException", "already registered")

		am.app.ExpireAM()
		_, err = am.try(wire.AllocateRequest{})
		requireException(t, err, "ApplicationAttemptNotFoundException", "doesn't exist in ApplicationMasterService cache")
		c.DropConnections()
		requireException(t, am.register(), "InvalidToken", "not found in AMRMTokenSecretManager")

		am = connect(t, c, am.app)
		require.NoError(t, am.register())
		for _, confirmed := range []bool{false, true} {
			reply, err := finish()
			require.NoError(t, err)
			require.Equal(t, confirmed, reply.Unregistered)
		}
	})
}

func TestTheSchedulerRefusesChangesToARequest(t *testing.T) {
	onFakeTime(t, yarntest.Config{Placement: yarntest.PlacementScheduler, Manual: true}, func(t *testing.T, c *yarntest.Cluster) {
		am := newBareAM(t, c, yarntest.AppConfig{})
		request := func(r wire.SchedulingRequest) wire.AllocateRequest {
			r.Count = 1
			return wire.AllocateRequest{Scheduling: []wire.SchedulingRequest{r}}
		}
		am.beat(row("*", 1))
		am.send(request(wire.SchedulingRequest{ID: 1}))
		for text, req := range map[string]wire.AllocateRequest{
			"only allows changing numAllocations": request(wire.SchedulingRequest{ID: 1, Resource: gb(2)}),
			"Only GUARANTEED":                     request(wire.SchedulingRequest{ID: 2, ExecutionType: records.Opportunistic}),
			"there exists a ResourceRequest":      request(wire.SchedulingRequest{}),
			"there exists a SchedulingRequest":    {Rows: []wire.AskRow{{ID: 1, Name: "*", Count: 1}}},
		} {
			_, err := am.try(req)
			requireException(t, err, "YarnException", text)
		}
	})
}

func TestNodesRefuse(t *testing.T) {
	onFakeTime(t, yarntest.Config{}, func(t *testing.T, c *yarntest.Cluster) {
		am, stranger := newBareAM(t, c, yarntest.AppConfig{}), newBareAM(t, c, yarntest.AppConfig{})
		held := am.get(3)
		stranger.get(3)
		first := held[0]
		about := wire.NodeRequest{ID: first.ID}

		requireException(t, am.node(first.Node, wire.NodeStatus, about), "YarnException", "is not handled by this NodeManager")
		requireException(t, am.node(first.Node, wire.NodeRestart, about), "YarnException", "does not exist!")
		requireException(t, am.node(held[1].Node, wire.NodeStart, wire.NodeRequest{Token: first.Token}), "InvalidToken", "not valid for current Node manager")
		requireException(t, stranger.start(first), "YarnException", "Unauthorized request to start container")
		unsigned := first
		unsigned.Token.Password = held[1].Token.Password
		requireException(t, am.start(unsigned), "InvalidToken", "Invalid container token")
		withData := wire.NodeRequest{Token: first.Token, Context: wire.LaunchContext{ServiceData: map[string]records.Secret{"shuffle": {}}}}
		requireException(t, am.node(first.Node, wire.NodeStart, withData), "InvalidAuxServiceException", "shuffle")

		require.NoError(t, am.start(first))
		requireException(t, am.start(first), "YarnException", "Attempt to relaunch the same container")
		requireException(t, am.node(first.Node, wire.NodeUpdate, wire.NodeRequest{Token: first.Token}), "YarnException", "has update version [0] >= requested version [0]")
		requireException(t, stranger.node(first.Node, wire.NodeStop, about), "YarnException", "attempted to stop non-application container")

		require.NoError(t, am.node(first.Node, wire.NodeStop, about))
		am.beat()
		require.NoError(t, am.node(first.Node, wire.NodeStatus, about), "the node keeps it until the AM has acknowledged it")
		am.beat()
		requireException(t, am.node(first.Node, wire.NodeStatus, about), "YarnException", "was recently stopped")
		require.NoError(t, am.node(first.Node, wire.NodeStop, about))

		time.Sleep(11 * time.Minute)
		requireException(t, am.start(held[1]), "YarnException", "This token is expired")
		requireException(t, am.node(first.Node, wire.NodeStop, about), "YarnException", "is not handled by this NodeManager")
		am.nmTokens[first.Node] = am.nmTokens[held[1].Node]
		requireException(t, am.node(first.Node, wire.NodeStatus, about), "InvalidToken", "not valid for current node manager")
	})
}

func TestEveryPortDemandsAToken(t *testing.T) {
	c := yarntest.New(t, yarntest.Config{Loopback: true})
	app := c.NewApplication(yarntest.AppConfig{})
	guessed, _ := app.AMConfig().Credentials.Token(records.AMRMTokenKind, "")
	guessed.Password = records.NewSecret([]byte("guess"))
	for _, port := range []struct{ protocol, address, method string }{
		{rpc.ProtocolClient, c.Conf().Get("yarn.resourcemanager.address"), "getNewApplication"},
		{rpc.ProtocolScheduler, c.Conf().Get("yarn.resourcemanager.scheduler.address"), wire.MethodRegister},
		{rpc.ProtocolNode, c.Nodes()[0].String(), wire.NodeStatus},
	} {
		_, err := dial(t, c, port.protocol, port.address, guessed).Call(t.Context(), port.method, nil)
		require.Regexp(t, "SaslException|InvalidToken", err)

		simple := rpc.NewClient(rpc.Config{Protocol: port.protocol, Addresses: []string{port.address}, Auth: asSimpleUser})
		_, err = simple.Call(t.Context(), port.method, nil)
		require.ErrorIs(t, err, records.ErrAuthentication)
		require.NoError(t, simple.Close())
	}
}

func asSimpleUser(context.Context, string) (rpc.Credentials, error) {
	return rpc.Credentials{User: "tester"}, nil
}

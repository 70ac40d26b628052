package wire_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

var nodeContainer = records.ContainerID{
	Attempt: records.AttemptID{Application: records.ApplicationID{ClusterTimestamp: 17, Number: 2}, Number: 1}, Number: 5,
}

func nodeRequests() map[string]wire.NodeRequest {
	token := records.Token{Kind: records.ContainerTokenKind, Identifier: []byte("id"), Password: records.NewSecret("pw")}
	files := []wire.LocalResource{{Name: "a", URL: wire.URL{Scheme: "file", Path: "/a"}, Timestamp: 9, Type: records.Archive}}
	context := wire.LaunchContext{Files: files, Command: []string{"run"}, Retry: records.Retry{Max: 1}}
	context.Env, context.ACLs = []wire.Variable{{Name: "A", Value: "b"}}, records.ACLs{View: "*"}
	context.ServiceData = map[string]records.Secret{"s": token.Password}
	return map[string]wire.NodeRequest{
		wire.NodeStart:         {Token: token, Context: context},
		wire.NodeUpdate:        {Token: token},
		wire.NodeStop:          {ID: nodeContainer},
		wire.NodeStatus:        {ID: nodeContainer},
		wire.NodeLocalizations: {ID: nodeContainer},
		wire.NodeSignal:        {ID: nodeContainer, Signal: records.SignalKill},
		wire.NodeLocalize:      {ID: nodeContainer, Context: wire.LaunchContext{Files: files}},
		wire.NodeReinitialize:  {ID: nodeContainer, Context: context},
		wire.NodeRestart:       {ID: nodeContainer},
		wire.NodeRollback:      {ID: nodeContainer},
		wire.NodeCommit:        {ID: nodeContainer},
	}
}

func nodeReplies() map[string]wire.NodeReply {
	failed := wire.NodeOutcome{ID: nodeContainer, Err: &records.RemoteError{Class: "C", Message: "m"}}
	status := &records.ContainerStatus{ID: nodeContainer, State: records.ContainerRunning}
	files := []records.Localization{{Name: "a", State: records.LocalizationFailed, Diagnostics: "why"}}
	return map[string]wire.NodeReply{
		wire.NodeStart:         {ServiceData: map[string][]byte{"s": {1}}, Outcomes: []wire.NodeOutcome{{ID: nodeContainer}, failed}},
		wire.NodeStop:          {Outcomes: []wire.NodeOutcome{{ID: nodeContainer}, failed}},
		wire.NodeStatus:        {Outcomes: []wire.NodeOutcome{{ID: nodeContainer, Status: status}, failed}},
		wire.NodeLocalizations: {Outcomes: []wire.NodeOutcome{{ID: nodeContainer, Localizations: files}, failed}},
	}
}

func TestNodeMessagesRoundTrip(t *testing.T) {
	for method, q := range nodeRequests() {
		got, err := wire.DecodeNodeRequests(method, wire.AppendNodeRequest(nil, method, &q))
		require.NoError(t, err)
		require.Equal(t, []wire.NodeRequest{q}, got, method)
	}
	for method, reply := range nodeReplies() {
		got, err := wire.DecodeNodeReply(method, wire.AppendNodeReply(nil, method, reply), nil)
		require.NoError(t, err)
		require.Equal(t, reply, got, method)
	}
}

// FuzzNodeMessages checks that whatever decodes can be encoded and decoded again.
func FuzzNodeMessages(f *testing.F) {
	for method, q := range nodeRequests() {
		f.Add(method, wire.AppendNodeRequest(nil, method, &q))
	}
	for method, reply := range nodeReplies() {
		f.Add(method, wire.AppendNodeReply(nil, method, reply))
	}
	f.Fuzz(func(t *testing.T, method string, body []byte) {
		wire.ContainerTokenExpiry(records.Token{Identifier: body})
		wire.PredatesRetryWindows(records.Token{Identifier: body})
		wire.NMTokenUser(records.Token{Identifier: body})
		if requests, err := wire.DecodeNodeRequests(method, body); err == nil {
			for _, q := range requests {
				_, err := wire.DecodeNodeRequests(method, wire.AppendNodeRequest(nil, method, &q))
				require.NoError(t, err)
			}
		}
		if reply, err := wire.DecodeNodeReply(method, body, nil); err == nil {
			again, err := wire.DecodeNodeReply(method, wire.AppendNodeReply(nil, method, reply), nil)
			require.NoError(t, err)
			require.Len(t, again.Outcomes, len(reply.Outcomes))
		}
	})
}

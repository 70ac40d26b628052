//go:build hadoop

package interop_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

func TestDescriptorsOfNodeRequestsCore(t *testing.T) {
	url := wire.URL{Scheme: "s", Path: "/p"}
	files := []wire.LocalResource{
		{Name: "a", URL: wire.URL{Scheme: "s", User: "u", Host: "h", Port: 1, Path: "/p"}, Size: 1 << 40, Timestamp: 1 << 41},
		{Name: "b", URL: url, Type: records.Archive, Visibility: records.PrivateVisibility},
		{Name: "c", URL: url, Type: records.PatternArchive, Visibility: records.PublicVisibility, Pattern: "x"},
	}
	const filesText = `:[
		{key:"a" value{resource{scheme:"s" userInfo:"u" host:"h" port:1 file:"/p"} size:1099511627776 timestamp:2199023255552 type:FILE visibility:APPLICATION}},
		{key:"b" value{resource{scheme:"s" port:-1 file:"/p"} size:0 timestamp:0 type:ARCHIVE visibility:PRIVATE}},
		{key:"c" value{resource{scheme:"s" port:-1 file:"/p"} size:0 timestamp:0 type:PATTERN visibility:PUBLIC pattern:"x"}}]`
	full := wire.LaunchContext{
		Files: files, Credentials: records.NewSecret("t"), ServiceData: map[string]records.Secret{"k": records.NewSecret("v")},
		Env: []wire.Variable{{Name: "N", Value: "V"}}, Command: []string{"a", "b"}, ACLs: records.ACLs{View: "*"},
		Retry: records.Retry{Max: -1, ExitCodes: []int{2, 3}, Interval: time.Second, Window: time.Minute},
	}
	const fullText = `{localResources` + filesText + ` tokens:"t" service_data{key:"k" value:"v"} environment{key:"N" value:"V"} command:["a","b"]
		application_ACLs{accessType:APPACCESS_VIEW_APP acl:"*"}
		container_retry_context{retry_policy:RETRY_ON_SPECIFIC_ERROR_CODES error_codes:[2,3] max_retries:-1 retry_interval:1000 failures_validity_interval:60000}}`
	const id = `container_id` + wireIDText
	for _, test := range []struct {
		method, message string
		request         wire.NodeRequest
		text            string
	}{
		{wire.NodeStart, "StartContainersRequest", wire.NodeRequest{Token: wireToken, Context: full},
			`start_container_request{container_launch_context` + fullText + ` container_token` + wireTokenText + `}`},
		{wire.NodeUpdate, "ContainerUpdateRequest", wire.NodeRequest{Token: wireToken}, `update_container_token` + wireTokenText},
		{wire.NodeStop, "StopContainersRequest", wire.NodeRequest{ID: wireID}, id},
		{wire.NodeStatus, "GetContainerStatusesRequest", wire.NodeRequest{ID: wireID}, id},
		{wire.NodeLocalizations, "GetLocalizationStatusesRequest", wire.NodeRequest{ID: wireID}, id},
		{wire.NodeSignal, "SignalContainerRequest", wire.NodeRequest{ID: wireID, Signal: records.SignalQuit}, id + `command:OUTPUT_THREAD_DUMP`},
		{wire.NodeSignal, "SignalContainerRequest", wire.NodeRequest{ID: wireID, Signal: records.SignalTerminate}, id + `command:GRACEFUL_SHUTDOWN`},
		{wire.NodeSignal, "SignalContainerRequest", wire.NodeRequest{ID: wireID, Signal: records.SignalKill}, id + `command:FORCEFUL_SHUTDOWN`},
		{wire.NodeLocalize, "ResourceLocalizationRequest", wire.NodeRequest{ID: wireID, Context: wire.LaunchContext{Files: files}}, id + `local_resources` + filesText},
		{wire.NodeReinitialize, "ReInitializeContainerRequest", wire.NodeRequest{ID: wireID, Context: wire.LaunchContext{Retry: records.Retry{Max: 1}}},
			id + `container_launch_context{container_retry_context{retry_policy:RETRY_ON_ALL_ERRORS max_retries:1 retry_interval:0}} auto_commit:false`},
		{wire.NodeRestart, "ContainerId", wire.NodeRequest{ID: wireID}, wireIDText[1 : len(wireIDText)-1]},
		{wire.NodeRollback, "ContainerId", wire.NodeRequest{ID: wireID}, wireIDText[1 : len(wireIDText)-1]},
		{wire.NodeCommit, "ContainerId", wire.NodeRequest{ID: wireID}, wireIDText[1 : len(wireIDText)-1]},
	} {
		if !releaseLacks(test.message + "Proto") {
			require.EqualValues(t, test.message+"Proto", hadoopMethod(t, "ContainerManagement", test.method).Input().Name())
		}
		requireCodec(t, "hadoop.yarn."+test.message+"Proto", test.request,
			func(b []byte, q wire.NodeRequest) []byte { return wire.AppendNodeRequest(b, test.method, &q) },
			func(r wire.Reader) wire.NodeRequest {
				requests, err := wire.DecodeNodeRequests(test.method, r.Rest())
				require.NoError(t, err)
				require.Len(t, requests, 1)
				return requests[0]
			}, test.text)
	}
}

func TestDescriptorsOfNodeRepliesCore(t *testing.T) {
	const succeeded = `succeeded_requests` + wireIDText
	const failed = ` failed_requests{container_id` + wireIDText + ` exception{class_name:"c" message:"m" trace:"t"}}`
	for _, test := range []struct {
		method, message string
		data            map[string][]byte
		success         wire.NodeOutcome
		text            string
	}{
		{wire.NodeStart, "StartContainers", map[string][]byte{"k": []byte("v")}, wire.NodeOutcome{}, `services_meta_data{key:"k" value:"v"}` + succeeded},
		{wire.NodeStop, "StopContainers", nil, wire.NodeOutcome{}, succeeded},
		{wire.NodeUpdate, "ContainerUpdate", nil, wire.NodeOutcome{}, succeeded},
		{wire.NodeStatus, "GetContainerStatuses", nil, wire.NodeOutcome{Status: &records.ContainerStatus{ID: wireID}},
			`status{container_id` + wireIDText + ` diagnostics:"" exit_status:0 executionType:GUARANTEED}`},
		{wire.NodeLocalizations, "GetLocalizationStatuses", nil, wire.NodeOutcome{Localizations: []records.Localization{
			{Name: "a", State: records.LocalizationPending}, {Name: "b", State: records.LocalizationCompleted}, {Name: "c", State: records.LocalizationFailed, Diagnostics: "d"},
		}}, `cntn_localization_statuses{container_id` + wireIDText + ` localization_statuses:[
			{resource_key:"a" localization_state:L_PENDING diagnostics:""}, {resource_key:"b" localization_state:L_COMPLETED diagnostics:""},
			{resource_key:"c" localization_state:L_FAILED diagnostics:"d"}]}`},
	} {
		test.success.ID = wireID
		reply := wire.NodeReply{ServiceData: test.data, Outcomes: []wire.NodeOutcome{
			test.success, {ID: wireID, Err: &records.RemoteError{Class: "c", Message: "m", Trace: "t"}},
		}}
		message := "hadoop.yarn." + test.message + "ResponseProto"
		if !requireWire(t, message, wire.AppendNodeReply(nil, test.method, reply), test.text+failed) {
			continue
		}
		require.EqualValues(t, message, hadoopMethod(t, "ContainerManagement", test.method).Output().FullName())
		decoded, err := wire.DecodeNodeReply(test.method, nodeWireBytes(t, message, test.text+failed), nil)
		require.NoError(t, err)
		require.Equal(t, reply.ServiceData, decoded.ServiceData)
		require.ElementsMatch(t, reply.Outcomes, decoded.Outcomes)
	}

	container := nodeWireBytes(t, "hadoop.yarn.ContainerTokenIdentifierProto", `creationTime:1 expiryTimeStamp:2`)
	require.Equal(t, time.UnixMilli(2), wire.ContainerTokenExpiry(records.Token{Identifier: container}))
	require.True(t, wire.PredatesRetryWindows(records.Token{Identifier: container}))
	container = wire.AppendInt(container, 15, -1)
	require.False(t, wire.PredatesRetryWindows(records.Token{Identifier: container}))
	requireWire(t, "hadoop.yarn.ContainerTokenIdentifierProto", container, `creationTime:1 expiryTimeStamp:2 allocation_request_id:-1`)
	node := nodeWireBytes(t, "hadoop.yarn.NMTokenIdentifierProto", `appSubmitter:"alice" keyId:1`)
	require.Equal(t, "alice", wire.NMTokenUser(records.Token{Identifier: node}))
}

func nodeWireBytes(t *testing.T, message, text string) []byte {
	encoded, err := proto.Marshal(parseWire(t, message, text))
	require.NoError(t, err)
	return encoded
}

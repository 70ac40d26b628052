//go:build hadoop

package interop_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

func TestDescriptorsOfClientMessagesCore(t *testing.T) {
	requireCodec(t, "hadoop.yarn.ContainerReportProto", records.ContainerReport{
		ID: wireID, Node: records.NodeID{Host: "h", Port: 1}, NodeURL: "u", LogURL: "l", Resource: wireResource, Priority: 2,
		ExecutionType: records.Opportunistic, State: records.ContainerComplete, ExitStatus: -102, Diagnostics: "d",
		Created: time.UnixMilli(3), Finished: time.UnixMilli(4),
	}, wire.AppendContainerReport, wire.Reader.ContainerReport,
		`container_id`+wireIDText+` node_id{host:"h" port:1} node_http_address:"u" log_url:"l" resource`+wireResourceText+`
		priority{priority:2} executionType:OPPORTUNISTIC container_state:C_COMPLETE container_exit_status:-102
		diagnostics_info:"d" creation_time:3 finish_time:4`)

	requireWire(t, "hadoop.yarn.GetContainerReportRequestProto", wire.Wrap(wire.AppendContainerID, wireID), `container_id`+wireIDText)
	requireWire(t, "hadoop.common.GetDelegationTokenRequestProto", wire.AppendRenewer(nil, "rm"), `renewer:"rm"`)
	requireWire(t, "hadoop.common.RenewDelegationTokenRequestProto", wire.Wrap(wire.AppendToken, wireToken), `token`+wireTokenText)

	expiry, err := wire.Decode(nodeWireBytes(t, "hadoop.common.RenewDelegationTokenResponseProto", `newExpiryTime:5`), wire.Reader.Expiry)
	require.NoError(t, err)
	require.Equal(t, time.UnixMilli(5), expiry)

	// The public enums are sent as their numbers.
	enum := func(message, field string, number protowire.Number, value uint8, name string) {
		requireWire(t, "hadoop.yarn."+message, wire.AppendInt(nil, number, value), fmt.Sprintf("%s:%s", field, name))
	}
	for s := records.ApplicationNew; s <= records.ApplicationKilled; s++ {
		enum("ApplicationReportProto", "yarn_application_state", 8, uint8(s), s.String())
	}
	for s := records.LogAggregationDisabled; s <= records.LogAggregationRunningWithFailure; s++ {
		enum("ApplicationReportProto", "log_aggregation_status", 21, uint8(s), "LOG_"+s.String())
	}
	for s := records.AttemptNew; s <= records.AttemptKilled; s++ {
		enum("ApplicationAttemptReportProto", "yarn_application_attempt_state", 6, uint8(s), "APP_ATTEMPT_"+s.String())
	}
	for s := records.QueueStopped; s <= records.QueueDraining; s++ {
		enum("QueueInfoProto", "state", 5, uint8(s), "Q_"+s.String())
	}
}

// These requests and replies go through wire.Wrap and wire.Unwrap, which take their record to be field 1.
func TestDescriptorsOfWrappedRecordsCore(t *testing.T) {
	for name, want := range map[string][2]string{
		"submitApplication":           {"ApplicationSubmissionContext", ""},
		"getApplicationReport":        {"ApplicationId", "ApplicationReport"},
		"getApplications":             {"", "ApplicationReport"},
		"getApplicationAttempts":      {"ApplicationId", "ApplicationAttemptReport"},
		"getApplicationAttemptReport": {"ApplicationAttemptId", "ApplicationAttemptReport"},
		"failApplicationAttempt":      {"ApplicationAttemptId", ""},
		"getContainers":               {"ApplicationAttemptId", "ContainerReport"},
		"getContainerReport":          {"ContainerId", "ContainerReport"},
		"getClusterMetrics":           {"", "YarnClusterMetrics"},
		"getClusterNodes":             {"", "NodeReport"},
		"getQueueInfo":                {"", "QueueInfo"},
		"updateApplicationPriority":   {"", "Priority"},
		"updateApplicationTimeouts":   {"", "ApplicationUpdateTimeoutMap"},
		"getDelegationToken":          {"", "Token"},
		"renewDelegationToken":        {"Token", ""},
		"cancelDelegationToken":       {"Token", ""},
	} {
		method := hadoopMethod(t, "ApplicationClient", name)
		for i, message := range []protoreflect.MessageDescriptor{method.Input(), method.Output()} {
			if want[i] != "" {
				assert.EqualValues(t, want[i]+"Proto", message.Fields().ByNumber(1).Message().Name(), name)
			}
		}
	}
}

//go:build hadoop

package interop_test

import (
	"testing"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// Sample records, each with its text in Hadoop's own field names.
var (
	wireID       = records.ContainerID{Attempt: records.AttemptID{Application: records.ApplicationID{ClusterTimestamp: 1700000000000, Number: 7}, Number: 2}, Number: 1<<40 | 3}
	wireResource = records.Resource{MemoryMB: 1 << 33, VCores: 4}.WithQuantity("disk", records.Quantity{Value: 3, Unit: "Gi"})
	wireToken    = records.Token{Kind: "k", Service: "s", Identifier: []byte("i"), Password: records.NewSecret("p")}
)

const (
	wireIDText       = `{app_attempt_id{application_id{id:7 cluster_timestamp:1700000000000} attemptId:2} id:1099511627779}`
	wireResourceText = `{memory:8589934592 virtual_cores:4 resource_value_map{key:"disk" value:3 units:"Gi"}}`
	wireTokenText    = `{identifier:"i" password:"p" kind:"k" service:"s"}`
)

func TestDescriptorsOfCommonRecordsCore(t *testing.T) {
	requireCodec(t, "hadoop.yarn.ContainerProto", records.Container{
		ID: wireID, Node: records.NodeID{Host: "h", Port: 1}, NodeHTTPAddress: "h:2", Resource: wireResource, Priority: -5,
		Version: 6, ExecutionType: records.Opportunistic, AllocationRequestID: 1 << 50, Tags: []string{"a", "b"}, Token: wireToken,
	}, wire.AppendContainer, wire.Reader.Container,
		`id`+wireIDText+` nodeId{host:"h" port:1} node_http_address:"h:2" resource`+wireResourceText+` priority{priority:-5}
		version:6 execution_type:OPPORTUNISTIC allocation_request_id:1125899906842624 allocation_tags:["a","b"] container_token`+wireTokenText)

	requireCodec(t, "hadoop.yarn.ContainerStatusProto", records.ContainerStatus{
		ID: wireID, State: records.ContainerComplete, SubState: records.SubStateCompleting, ExitStatus: -104,
		Diagnostics: "d", Resource: wireResource, Host: "h", IPs: []string{"a", "b"},
	}, wire.AppendContainerStatus, wire.Reader.ContainerStatus,
		`container_id`+wireIDText+` state:C_COMPLETE container_sub_state:CSS_COMPLETING exit_status:-104 diagnostics:"d" executionType:GUARANTEED
		capability`+wireResourceText+` container_attributes:[{key:"HOST" value:"h"},{key:"IPS" value:"a,b"}]`)

	for state := records.NodeNew; state <= records.NodeShutdown; state++ {
		requireCodec(t, "hadoop.yarn.NodeReportProto", records.NodeReport{State: state}, wire.AppendNodeReport, wire.Reader.NodeReport,
			`nodeId{host:"" port:0} httpAddress:"" rackName:"" used{memory:0 virtual_cores:0} capability{memory:0 virtual_cores:0}
			numContainers:0 health_report:"" last_health_report_time:0 node_state:NS_`+state.String())
	}

	for state := records.ContainerNew; state <= records.ContainerComplete; state++ {
		requireWire(t, "hadoop.yarn.ContainerStatusProto", wire.AppendInt(nil, 2, state), "state:C_"+state.String())
	}
	for state := records.SubStateScheduled; state <= records.SubStateDone; state++ {
		requireWire(t, "hadoop.yarn.ContainerStatusProto", wire.AppendInt(nil, 8, state), "container_sub_state:CSS_"+state.String())
	}

	acls := wire.ACLEntries(records.ACLs{View: "v", Modify: "m"})
	requireWire(t, "hadoop.yarn.ApplicationACLMapProto", acls[0], `accessType:APPACCESS_VIEW_APP acl:"v"`)
	requireWire(t, "hadoop.yarn.ApplicationACLMapProto", acls[1], `accessType:APPACCESS_MODIFY_APP acl:"m"`)
}

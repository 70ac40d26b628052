//go:build hadoop

package interop_test

import (
	"testing"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

func TestDescriptorsOfTheHeartbeatCore(t *testing.T) {
	scheduling := wire.SchedulingRequest{
		ID: 9, Priority: 2, Count: 3, Resource: wireResource, Tags: []string{"t"},
		Constraint: records.Or(
			records.And(records.Cardinality(records.RackScope, 1, 2, "a").Among(records.AllApplications), records.InPartition("gpu")),
			records.And(records.AttributeIs("os", "linux"), records.AttributeIsNot("os", "x")),
		),
	}
	const schedulingText = `{allocationRequestId:9 priority{priority:2} executionType{execution_type:GUARANTEED} allocationTags:"t"
		resourceSizing{numAllocations:3 resources` + wireResourceText + `}
		placementConstraint{compositeConstraint{compositeType:OR
			childConstraints{simpleConstraint{scope:"rack" minCardinality:1 maxCardinality:2
				targetExpressions{targetType:ALLOCATION_TAG targetKey:"all" targetValues:"a"}
				targetExpressions{targetType:NODE_ATTRIBUTE targetKey:"yarn_node_partition/" targetValues:"gpu"}}}
			childConstraints{compositeConstraint{compositeType:AND
				childConstraints{simpleConstraint{scope:"node" minCardinality:-1 maxCardinality:-1 attributeOpCode:EQ
					targetExpressions{targetType:NODE_ATTRIBUTE targetKey:"os" targetValues:"linux"}}}
				childConstraints{simpleConstraint{scope:"node" minCardinality:-1 maxCardinality:-1 attributeOpCode:NE
					targetExpressions{targetType:NODE_ATTRIBUTE targetKey:"os" targetValues:"x"}}}}}}}}`
	increase := records.ContainerUpdate{ID: wireID, Version: 1, Type: records.Increase, Resource: wireResource}
	const increaseText = `{container_version:1 container_id` + wireIDText + ` update_type:INCREASE_RESOURCE capability` + wireResourceText + `}`

	requireCodec(t, "hadoop.yarn.AllocateRequestProto", wire.AllocateRequest{
		ResponseID: 5, Progress: 0.5, TrackingURL: new("u"), Release: []records.ContainerID{wireID}, Blacklist: []string{"a"}, Unblacklist: []string{"b"},
		Rows: []wire.AskRow{{
			ID: 1 << 62, Priority: 1, Count: 2, Name: "*", Resource: wireResource, Label: new("l"), ExecutionType: records.Opportunistic, Strict: true,
		}},
		Scheduling: []wire.SchedulingRequest{scheduling},
		Updates:    []records.ContainerUpdate{increase, {ID: wireID, Type: records.Promote}, {ID: wireID, Type: records.Demote}},
	}, wire.AppendAllocateRequest, wire.Reader.AllocateRequest,
		`response_id:5 progress:0.5 tracking_url:"u" release`+wireIDText+` blacklist_request{blacklist_additions:"a" blacklist_removals:"b"}
		ask{allocation_request_id:4611686018427387904 priority{priority:1} num_containers:2 resource_name:"*" capability`+wireResourceText+`
			node_label_expression:"l" relax_locality:false execution_type_request{execution_type:OPPORTUNISTIC enforce_execution_type:true}}
		scheduling_requests`+schedulingText+` update_requests`+increaseText+`
		update_requests{container_version:0 container_id`+wireIDText+` update_type:PROMOTE_EXECUTION_TYPE execution_type:GUARANTEED}
		update_requests{container_version:0 container_id`+wireIDText+` update_type:DEMOTE_EXECUTION_TYPE execution_type:OPPORTUNISTIC}`)

	container := records.Container{ID: wireID, Resource: wireResource}
	const containerText = `{id` + wireIDText + ` nodeId{host:"" port:0} node_http_address:"" resource` + wireResourceText + `
		priority{priority:0} execution_type:GUARANTEED allocation_request_id:0 version:0}`
	requireCodec(t, "hadoop.yarn.AllocateResponseProto", wire.AllocateReply{
		ResponseID: 6, Allocated: []records.Container{container}, Survivors: []records.Container{container},
		Completed: []records.ContainerStatus{{ID: wireID, ExitStatus: 1}},
		NMTokens:  []wire.NMToken{{Node: records.NodeID{Host: "h", Port: 1}, Token: wireToken}}, AMRMToken: wireToken,
		Headroom: wireResource, Nodes: 7, Priority: 8, Collector: records.Collector{Address: "c:1", Token: wireToken},
		UpdatedNodes: []records.NodeReport{{State: records.NodeLost}},
		Preemption: records.Preemption{
			Strict: []records.ContainerID{wireID}, Negotiable: []records.ContainerID{wireID},
			Resources: []records.PreemptedResource{{Location: "*", Resource: wireResource, Count: 2}},
		},
		Updated:      []wire.UpdatedContainer{{Type: records.Decrease, Container: container}},
		UpdateErrors: []wire.UpdateError{{Reason: "r", Update: increase, Version: 4}},
		Rejected:     []wire.RejectedRequest{{Reason: wire.CouldNotSchedule, Request: scheduling}},
	}, wire.AppendAllocateReply, wire.Reader.AllocateReply,
		`response_id:6 allocated_containers`+containerText+` containers_from_previous_attempts`+containerText+`
		completed_container_statuses{container_id`+wireIDText+` diagnostics:"" exit_status:1 executionType:GUARANTEED}
		nm_tokens{nodeId{host:"h" port:1} token`+wireTokenText+`} am_rm_token`+wireTokenText+`
		limit`+wireResourceText+` num_cluster_nodes:7 application_priority{priority:8} collector_info{collector_addr:"c:1" collector_token`+wireTokenText+`}
		updated_nodes{nodeId{host:"" port:0} httpAddress:"" rackName:"" used{memory:0 virtual_cores:0} capability{memory:0 virtual_cores:0}
			numContainers:0 health_report:"" last_health_report_time:0 node_state:NS_LOST}
		preempt{strictContract{container{id`+wireIDText+`}} contract{container{id`+wireIDText+`}
			resource{resource{priority{priority:0} resource_name:"*" capability`+wireResourceText+` num_containers:2
				execution_type_request{execution_type:GUARANTEED} allocation_request_id:-1}}}}
		updated_containers{update_type:DECREASE_RESOURCE container`+containerText+`}
		update_errors{reason:"r" update_request`+increaseText+` current_container_version:4}
		rejected_scheduling_requests{reason:RRP_COULD_NOT_SCHEDULE_ON_NODE request`+schedulingText+`}`)
}

func TestDescriptorsOfRegistrationCore(t *testing.T) {
	requireCodec(t, "hadoop.yarn.RegisterApplicationMasterResponseProto", wire.RegisterReply{
		MaxResource: wireResource, ClientToAMKey: records.NewSecret("k"), ACLs: records.ACLs{View: "v"}, Queue: "q", SchedulesVCores: true,
		Profiles: map[string]records.Resource{"p": wireResource}, ResourceTypes: []records.ResourceType{{Name: "disk", Unit: "Gi"}},
	}, wire.AppendRegisterReply, wire.Reader.RegisterReply,
		`maximumCapability`+wireResourceText+` client_to_am_token_master_key:"k" application_ACLs{accessType:APPACCESS_VIEW_APP acl:"v"} queue:"q"
		scheduler_resource_types:[MEMORY,CPU] resource_profiles{resource_profiles_map{name:"p" resources`+wireResourceText+`}}
		resource_types{name:"disk" units:"Gi"}`)

	constraints := []records.TagConstraint{{Tag: "t", Constraint: records.AntiAffinity(records.NodeScope, "a")}}
	requireCodec(t, "hadoop.yarn.RegisterApplicationMasterRequestProto", wire.RegisterRequest{Host: "h", RPCPort: 1, TrackingURL: "u", Constraints: constraints},
		wire.AppendRegisterRequest, wire.Reader.RegisterRequest, `host:"h" rpc_port:1 tracking_url:"u" placement_constraints{allocation_tags:"t"
		placement_constraint{simpleConstraint{scope:"node" minCardinality:0 maxCardinality:0
			targetExpressions{targetType:ALLOCATION_TAG targetKey:"self" targetValues:"a"}}}}`)

	for status := records.Undefined; status <= records.Ended; status++ {
		requireCodec(t, "hadoop.yarn.FinishApplicationMasterRequestProto", wire.FinishRequest{Status: status, Diagnostics: "d", TrackingURL: "u"},
			wire.AppendFinishRequest, wire.Reader.FinishRequest, `diagnostics:"d" tracking_url:"u" final_application_status:APP_`+status.String())
	}
}

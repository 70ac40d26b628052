package wire

import (
	"maps"
	"slices"

	"github.com/spindle-yarn/spindle/internal/pb"
	"github.com/spindle-yarn/spindle/records"
)

// The methods of the RM's scheduler port.
const (
	MethodRegister     = "registerApplicationMaster"
	MethodAllocate     = "allocate"
	MethodFinishMaster = "finishApplicationMaster"
)

// RegisterRequest is a RegisterApplicationMasterRequestProto.
type RegisterRequest struct {
	Host        string
	RPCPort     int32
	TrackingURL string
	Constraints []records.TagConstraint
}

// AppendRegisterRequest appends the body of a RegisterApplicationMasterRequestProto.
func AppendRegisterRequest(b []byte, req RegisterRequest) []byte {
	m := &pb.RegisterMasterRequest{Host: &req.Host, RpcPort: &req.RPCPort, TrackingUrl: &req.TrackingURL}
	for _, c := range req.Constraints {
		m.PlacementConstraints = append(m.PlacementConstraints,
			&pb.TagConstraint{AllocationTags: []string{c.Tag}, PlacementConstraint: constraintMessage(c.Constraint)})
	}
	return AppendGenerated(b, m)
}

// RegisterRequest reads a RegisterApplicationMasterRequestProto. Like the RM, it
// ignores a constraint that is not for exactly one tag.
func (r Reader) RegisterRequest() RegisterRequest {
	m := &pb.RegisterMasterRequest{}
	r.Generated(m)
	req := RegisterRequest{Host: m.GetHost(), RPCPort: m.GetRpcPort(), TrackingURL: m.GetTrackingUrl()}
	for _, c := range m.PlacementConstraints {
		if len(c.AllocationTags) == 1 {
			req.Constraints = append(req.Constraints, records.TagConstraint{Tag: c.AllocationTags[0], Constraint: constraintOf(c.PlacementConstraint)})
		}
	}
	return req
}

// RegisterReply is a RegisterApplicationMasterResponseProto.
type RegisterReply struct {
	MaxResource     records.Resource
	ClientToAMKey   records.Secret
	ACLs            records.ACLs
	Queue           string
	Survivors       []records.Container
	NMTokens        []NMToken
	SchedulesVCores bool
	Profiles        map[string]records.Resource
	ResourceTypes   []records.ResourceType
}

// Values of SchedulerResourceTypes.
const (
	schedulesMemory = 0
	schedulesCPU    = 1
)

// AppendRegisterReply appends the body of a RegisterApplicationMasterResponseProto.
func AppendRegisterReply(b []byte, reply RegisterReply) []byte {
	m := &pb.RegisterMasterReply{
		MaximumCapability:      AppendResource(nil, reply.MaxResource),
		ApplicationAcls:        ACLEntries(reply.ACLs),
		Queue:                  &reply.Queue,
		SchedulerResourceTypes: []int32{schedulesMemory},
	}
	if !reply.ClientToAMKey.IsZero() {
		m.ClientToAmTokenMasterKey = []byte(reply.ClientToAMKey.Reveal())
	}
	if reply.SchedulesVCores {
		m.SchedulerResourceTypes = append(m.SchedulerResourceTypes, schedulesCPU)
	}
	for _, c := range reply.Survivors {
		m.ContainersFromPreviousAttempts = append(m.ContainersFromPreviousAttempts, AppendContainer(nil, c))
	}
	for _, t := range reply.NMTokens {
		m.NmTokensFromPreviousAttempts = append(m.NmTokensFromPreviousAttempts, AppendNMToken(nil, t))
	}
	if len(reply.Profiles) > 0 {
		m.ResourceProfiles = &pb.ResourceProfiles{}
	}
	for _, name := range slices.Sorted(maps.Keys(reply.Profiles)) {
		m.ResourceProfiles.ResourceProfilesMap = append(m.ResourceProfiles.ResourceProfilesMap,
			&pb.ResourceProfile{Name: &name, Resources: AppendResource(nil, reply.Profiles[name])})
	}
	for _, t := range reply.ResourceTypes {
		m.ResourceTypes = append(m.ResourceTypes, &pb.ResourceType{Name: &t.Name, Units: &t.Unit})
	}
	return AppendGenerated(b, m)
}

// RegisterReply reads a RegisterApplicationMasterResponseProto.
func (r Reader) RegisterReply() RegisterReply {
	m := &pb.RegisterMasterReply{}
	r.Generated(m)
	reply := RegisterReply{
		MaxResource:     r.Nested(m.MaximumCapability).Resource(),
		ClientToAMKey:   records.NewSecret(m.ClientToAmTokenMasterKey),
		Queue:           m.GetQueue(),
		SchedulesVCores: slices.Contains(m.SchedulerResourceTypes, schedulesCPU),
	}
	for _, entry := range m.ApplicationAcls {
		r.Nested(entry).ACLEntry(&reply.ACLs)
	}
	for _, c := range m.ContainersFromPreviousAttempts {
		reply.Survivors = append(reply.Survivors, r.Nested(c).Container())
	}
	for _, t := range m.NmTokensFromPreviousAttempts {
		reply.NMTokens = append(reply.NMTokens, r.Nested(t).NMToken())
	}
	for _, p := range m.GetResourceProfiles().GetResourceProfilesMap() {
		if reply.Profiles == nil {
			reply.Profiles = map[string]records.Resource{}
		}
		reply.Profiles[p.GetName()] = r.Nested(p.Resources).Resource()
	}
	for _, t := range m.ResourceTypes {
		reply.ResourceTypes = append(reply.ResourceTypes, records.ResourceType{Name: t.GetName(), Unit: t.GetUnits()})
	}
	return reply
}

// NMToken is an NMTokenProto: the token for one node.
type NMToken struct {
	Node  records.NodeID
	Token records.Token
}

// AppendNMToken appends the body of an NMTokenProto.
func AppendNMToken(b []byte, t NMToken) []byte {
	return AppendMessage(AppendMessage(b, 1, AppendNodeID, t.Node), 2, AppendToken, t.Token)
}

// NMToken reads an NMTokenProto.
func (r Reader) NMToken() (t NMToken) {
	for r.Next() {
		switch r.Field() {
		case 1:
			t.Node = r.Message().NodeID()
		case 2:
			t.Token = r.Message().Token()
		}
	}
	return t
}

// FinishRequest is a FinishApplicationMasterRequestProto.
type FinishRequest struct {
	Status      records.FinalStatus
	Diagnostics string
	TrackingURL string
}

// AppendFinishRequest appends the body of a FinishApplicationMasterRequestProto.
func AppendFinishRequest(b []byte, req FinishRequest) []byte {
	m := &pb.FinishMasterRequest{Diagnostics: &req.Diagnostics, FinalApplicationStatus: new(int32(req.Status))}
	if req.TrackingURL != "" {
		m.TrackingUrl = &req.TrackingURL
	}
	return AppendGenerated(b, m)
}

// FinishRequest reads a FinishApplicationMasterRequestProto.
func (r Reader) FinishRequest() FinishRequest {
	m := &pb.FinishMasterRequest{}
	r.Generated(m)
	return FinishRequest{records.FinalStatus(m.GetFinalApplicationStatus()), m.GetDiagnostics(), m.GetTrackingUrl()}
}

// FinishReply is a FinishApplicationMasterResponseProto.
type FinishReply struct{ Unregistered bool }

// AppendFinishReply appends the body of a FinishApplicationMasterResponseProto.
func AppendFinishReply(b []byte, reply FinishReply) []byte {
	return AppendGenerated(b, &pb.FinishMasterReply{IsUnregistered: &reply.Unregistered})
}

// FinishReply reads a FinishApplicationMasterResponseProto.
func (r Reader) FinishReply() FinishReply {
	m := &pb.FinishMasterReply{}
	r.Generated(m)
	return FinishReply{m.GetIsUnregistered()}
}

package wire

import (
	"fmt"
	"time"

	"github.com/spindle-yarn/spindle/internal/pb"
	"github.com/spindle-yarn/spindle/records"
)

// Most of the client protocol's requests and responses hold one record, or a
// list of them, as field 1. Wrap and Unwrap serve those.

// Wrap returns a message that holds the values as field 1.
func Wrap[T any](codec func([]byte, T) []byte, values ...T) (b []byte) {
	for _, v := range values {
		b = AppendMessage(b, 1, codec, v)
	}
	return b
}

// UnwrapEach is the inverse of [Wrap]. It decodes one value at a time, until
// yield returns false.
func UnwrapEach[T any](b []byte, codec func(Reader) T, yield func(T) bool) (err error) {
	for r := NewReader(b, &err); r.Next(); {
		if r.Field() != 1 {
			continue
		}
		if v := codec(r.Message()); err != nil || !yield(v) {
			break
		}
	}
	return err
}

// Unwrap is the inverse of [Wrap] for exactly one value.
func Unwrap[T any](b []byte, codec func(Reader) T) (value T, err error) {
	found := false
	err = UnwrapEach(b, codec, func(v T) bool { value, found = v, true; return false })
	if err == nil && !found {
		err = fmt.Errorf("%w: the message is empty", ErrMalformed)
	}
	return value, err
}

// NewApplication is the response of getNewApplication.
type NewApplication struct {
	ID  records.ApplicationID
	Max records.Resource
}

// AppendNewApplication appends the body of a GetNewApplicationResponseProto.
func AppendNewApplication(b []byte, n NewApplication) []byte {
	return AppendGenerated(b, &pb.NewApplicationResponse{
		ApplicationId: AppendApplicationID(nil, n.ID), MaximumCapability: AppendResource(nil, n.Max),
	})
}

// NewApplication reads a GetNewApplicationResponseProto.
func (r Reader) NewApplication() NewApplication {
	m := &pb.NewApplicationResponse{}
	r.Generated(m)
	return NewApplication{r.Nested(m.ApplicationId).ApplicationID(), r.Nested(m.MaximumCapability).Resource()}
}

// Submission is an application's submission context. Zero fields are left for
// the ResourceManager to fill.
type Submission struct {
	ID                records.ApplicationID
	Name, Type, Queue string
	Priority          int32
	Tags              []string
	// Launch is an encoded ContainerLaunchContextProto. An unmanaged
	// application has one too, for its ACLs and tokens.
	Launch                 []byte
	Resource               records.Resource
	NodeLabel, AMNodeLabel string

	Unmanaged, KeepContainers, KeepTokens bool

	MaxAttempts             int32
	AttemptWindow, Lifetime time.Duration
	LogAggregation          records.LogAggregation
}

// lifetimeTimeout is the only ApplicationTimeoutTypeProto.
const lifetimeTimeout = int32(1)

// unlessZero leaves out a field whose value is zero.
func unlessZero[T comparable](v T) *T {
	if v == *new(T) {
		return nil
	}
	return &v
}

// orZero reads a field without its default.
func orZero[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// AppendSubmission appends the body of an ApplicationSubmissionContextProto.
func AppendSubmission(b []byte, s Submission) []byte {
	m := &pb.Submission{
		ApplicationId:            AppendApplicationID(nil, s.ID),
		ApplicationName:          unlessZero(s.Name),
		ApplicationType:          unlessZero(s.Type),
		Queue:                    unlessZero(s.Queue),
		ApplicationTags:          s.Tags,
		AmContainerSpec:          append([]byte{}, s.Launch...),
		Resource:                 AppendResource(nil, s.Resource),
		NodeLabelExpression:      unlessZero(s.NodeLabel),
		UnmanagedAm:              &s.Unmanaged,
		CancelTokensWhenComplete: new(!s.KeepTokens),
		MaxAppAttempts:           &s.MaxAttempts,

		KeepContainersAcrossApplicationAttempts: &s.KeepContainers,
		AttemptFailuresValidityInterval:         unlessZero(unitsUp(s.AttemptWindow, time.Millisecond)),
	}
	if s.Priority != 0 {
		m.Priority = &pb.Priority{Priority: &s.Priority}
	}
	if s.AMNodeLabel != "" {
		row := AskRow{ID: -1, Count: 1, Name: AnyLocation, Resource: s.Resource, Label: &s.AMNodeLabel}
		m.AmContainerResourceRequest = [][]byte{appendAskRow(nil, &row)}
	}
	if s.Lifetime > 0 {
		m.ApplicationTimeouts = []*pb.SubmissionTimeout{{
			ApplicationTimeoutType: new(lifetimeTimeout), Timeout: new(unitsUp(s.Lifetime, time.Second)),
		}}
	}
	if l := s.LogAggregation; l != (records.LogAggregation{}) {
		m.LogAggregationContext = &pb.LogAggregation{
			IncludePattern: unlessZero(l.Include), ExcludePattern: unlessZero(l.Exclude),
			RolledLogsIncludePattern: unlessZero(l.RollingInclude), RolledLogsExcludePattern: unlessZero(l.RollingExclude),
			LogAggregationPolicyClassName: unlessZero(l.Policy), LogAggregationPolicyParameters: unlessZero(l.PolicyParameters),
		}
	}
	return AppendGenerated(b, m)
}

// unitsUp counts units, rounding up so that a short time does not turn into none.
func unitsUp(d, unit time.Duration) int64 {
	if d%unit > 0 {
		return int64(d/unit) + 1
	}
	return int64(d / unit)
}

// Submission reads an ApplicationSubmissionContextProto.
func (r Reader) Submission() Submission {
	m := &pb.Submission{}
	r.Generated(m)
	s := Submission{
		ID:             r.Nested(m.ApplicationId).ApplicationID(),
		Name:           orZero(m.ApplicationName),
		Type:           orZero(m.ApplicationType),
		Queue:          orZero(m.Queue),
		Priority:       m.GetPriority().GetPriority(),
		Tags:           m.ApplicationTags,
		Launch:         m.AmContainerSpec,
		Resource:       r.Nested(m.Resource).Resource(),
		NodeLabel:      m.GetNodeLabelExpression(),
		Unmanaged:      m.GetUnmanagedAm(),
		KeepContainers: m.GetKeepContainersAcrossApplicationAttempts(),
		KeepTokens:     !m.GetCancelTokensWhenComplete(),
		MaxAttempts:    m.GetMaxAppAttempts(),
		AttemptWindow:  time.Duration(max(m.GetAttemptFailuresValidityInterval(), 0)) * time.Millisecond,
	}
	for _, b := range m.AmContainerResourceRequest {
		if row := r.Nested(b).askRow(); row.Name == AnyLocation {
			s.Resource, s.AMNodeLabel = row.Resource, orZero(row.Label)
		}
	}
	for _, t := range m.ApplicationTimeouts {
		s.Lifetime = time.Duration(t.GetTimeout()) * time.Second
	}
	if l := m.LogAggregationContext; l != nil {
		s.LogAggregation = records.LogAggregation{
			Include: orZero(l.IncludePattern), Exclude: orZero(l.ExcludePattern),
			RollingInclude: orZero(l.RolledLogsIncludePattern), RollingExclude: orZero(l.RolledLogsExcludePattern),
			Policy: l.GetLogAggregationPolicyClassName(), PolicyParameters: l.GetLogAggregationPolicyParameters(),
		}
	}
	return s
}

// KillRequest is the request of forceKillApplication.
type KillRequest struct {
	ID     records.ApplicationID
	Reason string
}

// AppendKillRequest appends the body of a KillApplicationRequestProto.
func AppendKillRequest(b []byte, k KillRequest) []byte {
	return AppendGenerated(b, &pb.KillRequest{ApplicationId: AppendApplicationID(nil, k.ID), Diagnostics: unlessZero(k.Reason)})
}

// KillRequest reads a KillApplicationRequestProto.
func (r Reader) KillRequest() KillRequest {
	m := &pb.KillRequest{}
	r.Generated(m)
	return KillRequest{r.Nested(m.ApplicationId).ApplicationID(), m.GetDiagnostics()}
}

// AppendKillResponse appends the body of a KillApplicationResponseProto.
func AppendKillResponse(b []byte, completed bool) []byte {
	return AppendGenerated(b, &pb.KillResponse{IsKillCompleted: &completed})
}

// KillResponse reads a KillApplicationResponseProto.
func (r Reader) KillResponse() (completed bool) {
	m := &pb.KillResponse{}
	r.Generated(m)
	return m.GetIsKillCompleted()
}

// MoveRequest is the request of moveApplicationAcrossQueues.
type MoveRequest struct {
	ID    records.ApplicationID
	Queue string
}

// AppendMoveRequest appends the body of a MoveApplicationAcrossQueuesRequestProto.
func AppendMoveRequest(b []byte, v MoveRequest) []byte {
	return AppendGenerated(b, &pb.MoveRequest{ApplicationId: AppendApplicationID(nil, v.ID), TargetQueue: &v.Queue})
}

// MoveRequest reads a MoveApplicationAcrossQueuesRequestProto.
func (r Reader) MoveRequest() MoveRequest {
	m := &pb.MoveRequest{}
	r.Generated(m)
	return MoveRequest{r.Nested(m.ApplicationId).ApplicationID(), m.GetTargetQueue()}
}

// PriorityRequest is the request of updateApplicationPriority. The response wraps a priority.
type PriorityRequest struct {
	ID       records.ApplicationID
	Priority int32
}

// AppendPriorityRequest appends the body of an UpdateApplicationPriorityRequestProto.
func AppendPriorityRequest(b []byte, p PriorityRequest) []byte {
	return AppendGenerated(b, &pb.PriorityRequest{
		ApplicationId: AppendApplicationID(nil, p.ID), ApplicationPriority: &pb.Priority{Priority: &p.Priority},
	})
}

// PriorityRequest reads an UpdateApplicationPriorityRequestProto.
func (r Reader) PriorityRequest() PriorityRequest {
	m := &pb.PriorityRequest{}
	r.Generated(m)
	return PriorityRequest{r.Nested(m.ApplicationId).ApplicationID(), m.GetApplicationPriority().GetPriority()}
}

// DeadlineRequest is the request of updateApplicationTimeouts. The response wraps a deadline.
type DeadlineRequest struct {
	ID       records.ApplicationID
	Deadline time.Time
}

// deadlineLayout is the only form of ISO 8601 that Hadoop's Times class reads and writes.
const deadlineLayout = "2006-01-02T15:04:05.000-0700"

func deadlineMessage(t time.Time) *pb.Deadline {
	return &pb.Deadline{ApplicationTimeoutType: new(lifetimeTimeout), ExpireTime: new(t.UTC().Format(deadlineLayout))}
}

// parseDeadline gives the zero time for what is not a time, as "UNLIMITED" is not.
func parseDeadline(text string) time.Time {
	t, err := time.Parse(deadlineLayout, text)
	if err != nil {
		return time.Time{}
	}
	return Time(t.UnixMilli())
}

// AppendDeadlineRequest appends the body of an UpdateApplicationTimeoutsRequestProto.
func AppendDeadlineRequest(b []byte, d DeadlineRequest) []byte {
	return AppendGenerated(b, &pb.DeadlineRequest{
		ApplicationId: AppendApplicationID(nil, d.ID), ApplicationTimeouts: []*pb.Deadline{deadlineMessage(d.Deadline)},
	})
}

// DeadlineRequest reads an UpdateApplicationTimeoutsRequestProto.
func (r Reader) DeadlineRequest() DeadlineRequest {
	m := &pb.DeadlineRequest{}
	r.Generated(m)
	d := DeadlineRequest{ID: r.Nested(m.ApplicationId).ApplicationID()}
	for _, t := range m.ApplicationTimeouts {
		d.Deadline = parseDeadline(t.GetExpireTime())
	}
	return d
}

// AppendDeadline appends the body of an ApplicationUpdateTimeoutMapProto.
func AppendDeadline(b []byte, t time.Time) []byte { return AppendGenerated(b, deadlineMessage(t)) }

// Deadline reads an ApplicationUpdateTimeoutMapProto.
func (r Reader) Deadline() time.Time {
	m := &pb.Deadline{}
	r.Generated(m)
	return parseDeadline(m.GetExpireTime())
}

func convertAll[To, From ~uint8 | ~int32](values []From) (converted []To) {
	for _, v := range values {
		converted = append(converted, To(v))
	}
	return converted
}

// AppendApplicationFilter appends the body of a GetApplicationsRequestProto.
func AppendApplicationFilter(b []byte, f records.ApplicationFilter) []byte {
	return AppendGenerated(b, &pb.ApplicationFilter{
		ApplicationStates: convertAll[int32](f.States),
		ApplicationTypes:  f.Types, Users: f.Users, Queues: f.Queues, ApplicationTags: f.Tags,
		Name: unlessZero(f.Name), Limit: unlessZero(int64(f.Limit)),
		StartBegin: unlessZero(Millis(f.StartedAfter)), StartEnd: unlessZero(Millis(f.StartedBefore)),
		FinishBegin: unlessZero(Millis(f.FinishedAfter)), FinishEnd: unlessZero(Millis(f.FinishedBefore)),
	})
}

// ApplicationFilter reads a GetApplicationsRequestProto.
func (r Reader) ApplicationFilter() records.ApplicationFilter {
	m := &pb.ApplicationFilter{}
	r.Generated(m)
	return records.ApplicationFilter{
		States: convertAll[records.ApplicationState](m.ApplicationStates),
		Types:  m.ApplicationTypes, Users: m.Users, Queues: m.Queues, Tags: m.ApplicationTags,
		Name: m.GetName(), Limit: int(m.GetLimit()),
		StartedAfter: Time(m.GetStartBegin()), StartedBefore: Time(m.GetStartEnd()),
		FinishedAfter: Time(m.GetFinishBegin()), FinishedBefore: Time(m.GetFinishEnd()),
	}
}

// AppendNodeFilter appends the body of a GetClusterNodesRequestProto.
func AppendNodeFilter(b []byte, states []records.NodeState) []byte {
	return AppendGenerated(b, &pb.NodeFilter{NodeStates: convertAll[int32](states)})
}

// NodeFilter reads a GetClusterNodesRequestProto.
func (r Reader) NodeFilter() []records.NodeState {
	m := &pb.NodeFilter{}
	r.Generated(m)
	return convertAll[records.NodeState](m.NodeStates)
}

// QueueRequest is the request of getQueueInfo.
type QueueRequest struct {
	Name                string
	Children, Recursive bool
}

// AppendQueueRequest appends the body of a GetQueueInfoRequestProto.
func AppendQueueRequest(b []byte, q QueueRequest) []byte {
	return AppendGenerated(b, &pb.QueueRequest{QueueName: &q.Name, IncludeChildQueues: &q.Children, Recursive: &q.Recursive})
}

// QueueRequest reads a GetQueueInfoRequestProto.
func (r Reader) QueueRequest() QueueRequest {
	m := &pb.QueueRequest{}
	r.Generated(m)
	return QueueRequest{m.GetQueueName(), m.GetIncludeChildQueues(), m.GetRecursive()}
}

// AppendRenewer appends the body of a GetDelegationTokenRequestProto. The response wraps a token.
func AppendRenewer(b []byte, renewer string) []byte { return AppendBytes(b, 1, renewer) }

// Expiry reads a RenewDelegationTokenResponseProto.
func (r Reader) Expiry() (t time.Time) {
	for r.Next() {
		if r.Field() == 1 {
			t = Time(r.Int64())
		}
	}
	return t
}

package wire

import (
	"math"

	"github.com/spindle-yarn/spindle/records"
)

// AnyLocation names the row that governs how many containers a key gets.
const AnyLocation = "*"

// AllocateRequest is an AllocateRequestProto: one heartbeat.
type AllocateRequest struct {
	ResponseID  int32
	Progress    float32
	Rows        []AskRow
	Scheduling  []SchedulingRequest
	Release     []records.ContainerID
	Blacklist   []string
	Unblacklist []string
	Updates     []records.ContainerUpdate
	// TrackingURL is nil if it has not changed.
	TrackingURL *string
}

// AppendAllocateRequest appends the body of an AllocateRequestProto.
func AppendAllocateRequest(b []byte, req AllocateRequest) []byte {
	var body int
	for i := range req.Rows {
		b = AppendAllocateRow(b, &req.Rows[i])
	}
	for _, id := range req.Release {
		b = AppendMessage(b, 2, AppendContainerID, id)
	}
	if len(req.Blacklist)+len(req.Unblacklist) > 0 {
		b, body = Begin(b, 3)
		for _, name := range req.Blacklist {
			b = AppendBytes(b, 1, name)
		}
		for _, name := range req.Unblacklist {
			b = AppendBytes(b, 2, name)
		}
		b = End(b, body)
	}
	b = AppendFixed32(AppendInt(b, 4, req.ResponseID), 5, math.Float32bits(req.Progress))
	for _, update := range req.Updates {
		b = AppendMessage(b, 7, appendContainerUpdate, update)
	}
	for _, s := range req.Scheduling {
		b = AppendMessage(b, 10, appendSchedulingRequest, s)
	}
	if req.TrackingURL != nil {
		b = AppendBytes(b, 11, *req.TrackingURL)
	}
	return b
}

// AppendAllocateRow appends one more of an AllocateRequestProto's Rows.
func AppendAllocateRow(b []byte, row *AskRow) []byte {
	b, body := Begin(b, 1)
	return End(appendAskRow(b, row), body)
}

// AppendSchedulingProbe appends an AllocateRequestProto that only an RM which knows
// nothing of scheduling requests can read: its one request is cut short.
func AppendSchedulingProbe(b []byte, responseID int32) []byte {
	return AppendBytes(AppendInt(b, 4, responseID), 10, "\x08")
}

// AllocateRequest reads an AllocateRequestProto.
func (r Reader) AllocateRequest() (req AllocateRequest) {
	for r.Next() {
		switch r.Field() {
		case 1:
			req.Rows = append(req.Rows, r.Message().askRow())
		case 2:
			req.Release = append(req.Release, r.Message().ContainerID())
		case 3:
			for lists := r.Message(); lists.Next(); {
				switch lists.Field() {
				case 1:
					req.Blacklist = append(req.Blacklist, lists.Text())
				case 2:
					req.Unblacklist = append(req.Unblacklist, lists.Text())
				}
			}
		case 4:
			req.ResponseID = r.Int32()
		case 5:
			req.Progress = math.Float32frombits(r.Fixed32())
		case 7:
			req.Updates = append(req.Updates, r.Message().containerUpdate())
		case 10:
			req.Scheduling = append(req.Scheduling, r.Message().schedulingRequest())
		case 11:
			req.TrackingURL = new(r.Text())
		}
	}
	return req
}

// AskRow is a ResourceRequestProto. The RM keeps one for each Priority, ID and Name.
type AskRow struct {
	ID       int64
	Priority int32
	// Count is absolute.
	Count int32
	// Name is a host, a rack or AnyLocation.
	Name     string
	Resource records.Resource
	// Label is nil to inherit the application's or the queue's, and empty for the default partition.
	Label         *string
	ExecutionType records.ExecutionType
	// Strict is relax_locality turned off: this row may not serve an ask for a narrower place.
	Strict bool
}

func appendAskRow(b []byte, row *AskRow) []byte {
	b, body := Begin(b, 1)
	b = End(AppendPriority(b, row.Priority), body)
	b, body = Begin(AppendBytes(b, 2, row.Name), 3)
	b = End(AppendResource(b, row.Resource), body)
	b = AppendInt(b, 4, row.Count)
	if row.Strict {
		b = AppendBool(b, 5, false)
	}
	if row.Label != nil {
		b = AppendBytes(b, 6, *row.Label)
	}
	// OpportunisticContainerAllocator dereferences the execution type unchecked.
	b, body = Begin(b, 7)
	return AppendInt(End(appendExecutionRequest(b, row.ExecutionType), body), 8, row.ID)
}

func (r Reader) askRow() (row AskRow) {
	row.ID = -1
	for r.Next() {
		switch r.Field() {
		case 1:
			row.Priority = r.Message().Priority()
		case 2:
			row.Name = r.Text()
		case 3:
			row.Resource = r.Message().Resource()
		case 4:
			row.Count = r.Int32()
		case 5:
			row.Strict = !r.Bool()
		case 6:
			row.Label = new(r.Text())
		case 7:
			row.ExecutionType = r.Message().executionRequest()
		case 8:
			row.ID = r.Int64()
		}
	}
	return row
}

// appendExecutionRequest appends the body of an ExecutionTypeRequestProto.
func appendExecutionRequest(b []byte, t records.ExecutionType) []byte {
	if b = AppendExecutionType(b, 1, t); t == records.Opportunistic {
		return AppendBool(b, 2, true)
	}
	return b
}

func (r Reader) executionRequest() (t records.ExecutionType) {
	for r.Next() {
		if r.Field() == 1 {
			t = r.ExecutionType()
		}
	}
	return t
}

// SchedulingRequest is a SchedulingRequestProto.
type SchedulingRequest struct {
	ID            int64
	Priority      int32
	Count         int32
	Resource      records.Resource
	ExecutionType records.ExecutionType
	Tags          []string
	Constraint    records.Constraint
}

func appendSchedulingRequest(b []byte, s SchedulingRequest) []byte {
	b = AppendMessage(AppendInt(b, 1, s.ID), 2, AppendPriority, s.Priority)
	b = AppendMessage(b, 3, appendExecutionRequest, s.ExecutionType)
	for _, tag := range s.Tags {
		b = AppendBytes(b, 4, tag)
	}
	b, sizing := Begin(b, 5)
	b = End(AppendMessage(AppendInt(b, 1, s.Count), 2, AppendResource, s.Resource), sizing)
	// Without a constraint, if only an empty one, SchedulingRequestPBImpl.equals throws
	// when the count is next changed, and the request can never be cancelled.
	return AppendMessage(b, 6, AppendConstraint, s.Constraint)
}

func (r Reader) schedulingRequest() (s SchedulingRequest) {
	for r.Next() {
		switch r.Field() {
		case 1:
			s.ID = r.Int64()
		case 2:
			s.Priority = r.Message().Priority()
		case 3:
			s.ExecutionType = r.Message().executionRequest()
		case 4:
			s.Tags = append(s.Tags, r.Text())
		case 5:
			for sizing := r.Message(); sizing.Next(); {
				switch sizing.Field() {
				case 1:
					s.Count = sizing.Int32()
				case 2:
					s.Resource = sizing.Message().Resource()
				}
			}
		case 6:
			s.Constraint = r.Message().Constraint()
		}
	}
	return s
}

// appendContainerUpdate appends the body of an UpdateContainerRequestProto.
func appendContainerUpdate(b []byte, u records.ContainerUpdate) []byte {
	b = AppendInt(AppendMessage(AppendInt(b, 1, u.Version), 2, AppendContainerID, u.ID), 3, u.Type)
	switch u.Type {
	case records.Promote:
		return AppendExecutionType(b, 5, records.Guaranteed)
	case records.Demote:
		return AppendExecutionType(b, 5, records.Opportunistic)
	default:
		return AppendMessage(b, 4, AppendResource, u.Resource)
	}
}

func (r Reader) containerUpdate() (u records.ContainerUpdate) {
	for r.Next() {
		switch r.Field() {
		case 1:
			u.Version = r.Int32()
		case 2:
			u.ID = r.Message().ContainerID()
		case 3:
			u.Type = records.UpdateType(r.Int32())
		case 4:
			u.Resource = r.Message().Resource()
		}
	}
	return u
}

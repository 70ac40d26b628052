package wire

import (
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/spindle-yarn/spindle/records"
)

// maxReplyItems bounds the containers, statuses and other items in one reply,
// each of which takes far more memory than its shortest encoding.
const maxReplyItems = 2_000_000

// AllocateReply is an AllocateResponseProto: what changed since the last one.
type AllocateReply struct {
	ResponseID   int32
	Allocated    []records.Container
	Completed    []records.ContainerStatus
	Survivors    []records.Container
	NMTokens     []NMToken
	AMRMToken    records.Token
	Headroom     records.Resource
	Nodes        int32
	UpdatedNodes []records.NodeReport
	Preemption   records.Preemption
	Priority     int32
	Collector    records.Collector
	Updated      []UpdatedContainer
	UpdateErrors []UpdateError
	Rejected     []RejectedRequest
}

// UpdatedContainer is an UpdatedContainerProto.
type UpdatedContainer struct {
	Type      records.UpdateType
	Container records.Container
}

// UpdateError is an UpdateContainerErrorProto.
type UpdateError struct {
	Reason string
	Update records.ContainerUpdate
	// Version is the container's at the RM, or -1 if the RM does not know it.
	Version int32
}

// RejectedRequest is a RejectedSchedulingRequestProto.
type RejectedRequest struct {
	// Reason is CouldNotPlace or CouldNotSchedule.
	Reason  int32
	Request SchedulingRequest
}

// Values of RejectionReasonProto.
const (
	CouldNotPlace    = 1
	CouldNotSchedule = 2
)

func appendEach[T any](b []byte, field protowire.Number, codec func([]byte, T) []byte, values []T) []byte {
	for _, value := range values {
		b = AppendMessage(b, field, codec, value)
	}
	return b
}

// AppendAllocateReply appends the body of an AllocateResponseProto.
func AppendAllocateReply(b []byte, reply AllocateReply) []byte {
	b = AppendInt(b, 2, reply.ResponseID)
	b = appendEach(b, 3, AppendContainer, reply.Allocated)
	b = appendEach(b, 4, AppendContainerStatus, reply.Completed)
	b = AppendMessage(b, 5, AppendResource, reply.Headroom)
	b = appendEach(b, 6, AppendNodeReport, reply.UpdatedNodes)
	b = AppendInt(b, 7, reply.Nodes)
	if !reply.Preemption.IsZero() {
		b = AppendMessage(b, 8, appendPreemption, reply.Preemption)
	}
	b = appendEach(b, 9, AppendNMToken, reply.NMTokens)
	if !reply.AMRMToken.IsZero() {
		b = AppendMessage(b, 12, AppendToken, reply.AMRMToken)
	}
	b = AppendMessage(b, 13, AppendPriority, reply.Priority)
	if reply.Collector.Address != "" {
		b = AppendMessage(b, 14, appendCollector, reply.Collector)
	}
	b = appendEach(b, 15, appendUpdateError, reply.UpdateErrors)
	b = appendEach(b, 16, appendUpdatedContainer, reply.Updated)
	b = appendEach(b, 17, AppendContainer, reply.Survivors)
	return appendEach(b, 18, appendRejectedRequest, reply.Rejected)
}

// AllocateReply reads an AllocateResponseProto.
func (r Reader) AllocateReply() (reply AllocateReply) {
	r.AllocateReplyInto(&reply)
	return reply
}

// AllocateReplyInto is [Reader.AllocateReply] for a reply that is new or was [AllocateReply.Reset].
func (r Reader) AllocateReplyInto(reply *AllocateReply) {
	r.sizeReply(reply)
	var in series
	if len(r.rest) > 4*maxBlock {
		in.blockSize = maxBlock
	}
	for r.Next() {
		switch r.Field() {
		case 2:
			reply.ResponseID = r.Int32()
		case 3:
			reply.Allocated = append(reply.Allocated, records.Container{})
			r.Message().container(&reply.Allocated[len(reply.Allocated)-1], &in)
		case 4:
			reply.Completed = append(reply.Completed, r.Message().containerStatus(&in))
		case 5:
			reply.Headroom = r.Message().Resource()
		case 6:
			reply.UpdatedNodes = append(reply.UpdatedNodes, r.Message().NodeReport())
		case 7:
			reply.Nodes = r.Int32()
		case 8:
			reply.Preemption = r.Message().preemption()
		case 9:
			reply.NMTokens = append(reply.NMTokens, r.Message().NMToken())
		case 12:
			reply.AMRMToken = r.Message().Token()
		case 13:
			reply.Priority = r.Message().Priority()
		case 14:
			reply.Collector = r.Message().collector()
		case 15:
			reply.UpdateErrors = append(reply.UpdateErrors, r.Message().updateError())
		case 16:
			reply.Updated = append(reply.Updated, r.Message().updatedContainer())
		case 17:
			reply.Survivors = append(reply.Survivors, r.Message().Container())
		case 18:
			reply.Rejected = append(reply.Rejected, r.Message().rejectedRequest())
		}
	}
}

// Reset empties reply. It keeps the room of the two long lists, up to a point.
func (reply *AllocateReply) Reset() {
	*reply = AllocateReply{Allocated: emptied(reply.Allocated), Completed: emptied(reply.Completed)}
}

func emptied[T any](list []T) []T {
	const worthKeeping = 2048
	if cap(list) > worthKeeping {
		return nil
	}
	clear(list)
	return list[:0]
}

// sizeReply makes room for the two long lists, so that they are not copied as they grow.
func (r Reader) sizeReply(reply *AllocateReply) {
	var items, allocated, completed int
	for r.Next() {
		if items++; items > maxReplyItems {
			r.Fail(fmt.Errorf("a reply holds more than %d items", maxReplyItems))
			return
		}
		switch r.Field() {
		case 3:
			allocated++
		case 4:
			completed++
		}
	}
	reply.Allocated, reply.Completed = slices.Grow(reply.Allocated, allocated), slices.Grow(reply.Completed, completed)
}

func appendCollector(b []byte, c records.Collector) []byte {
	if b = AppendBytes(b, 1, c.Address); !c.Token.IsZero() {
		return AppendMessage(b, 2, AppendToken, c.Token)
	}
	return b
}

func (r Reader) collector() (c records.Collector) {
	for r.Next() {
		switch r.Field() {
		case 1:
			c.Address = r.Text()
		case 2:
			c.Token = r.Message().Token()
		}
	}
	return c
}

func appendUpdatedContainer(b []byte, u UpdatedContainer) []byte {
	return AppendMessage(AppendInt(b, 1, u.Type), 2, AppendContainer, u.Container)
}

func (r Reader) updatedContainer() (u UpdatedContainer) {
	for r.Next() {
		switch r.Field() {
		case 1:
			u.Type = records.UpdateType(r.Int32())
		case 2:
			u.Container = r.Message().Container()
		}
	}
	return u
}

func appendUpdateError(b []byte, e UpdateError) []byte {
	return AppendInt(AppendMessage(AppendBytes(b, 1, e.Reason), 2, appendContainerUpdate, e.Update), 3, e.Version)
}

func (r Reader) updateError() (e UpdateError) {
	e.Version = -1
	for r.Next() {
		switch r.Field() {
		case 1:
			e.Reason = r.Text()
		case 2:
			e.Update = r.Message().containerUpdate()
		case 3:
			e.Version = r.Int32()
		}
	}
	return e
}

func appendRejectedRequest(b []byte, rejected RejectedRequest) []byte {
	return AppendMessage(AppendInt(b, 1, rejected.Reason), 2, appendSchedulingRequest, rejected.Request)
}

func (r Reader) rejectedRequest() (rejected RejectedRequest) {
	for r.Next() {
		switch r.Field() {
		case 1:
			rejected.Reason = r.Int32()
		case 2:
			rejected.Request = r.Message().schedulingRequest()
		}
	}
	return rejected
}

// appendPreemption appends the body of a PreemptionMessageProto, in which each
// container and each row has a message to itself.
func appendPreemption(b []byte, p records.Preemption) []byte {
	container := func(b []byte, id records.ContainerID) []byte { return AppendMessage(b, 1, AppendContainerID, id) }
	resource := func(b []byte, res records.PreemptedResource) []byte {
		return AppendMessage(b, 1, appendAskRow, &AskRow{ID: -1, Name: res.Location, Resource: res.Resource, Count: int32(res.Count)})
	}
	if len(p.Strict) > 0 {
		b = AppendBytes(b, 1, appendEach(nil, 1, container, p.Strict))
	}
	if len(p.Negotiable)+len(p.Resources) > 0 {
		b = AppendBytes(b, 2, appendEach(appendEach(nil, 1, resource, p.Resources), 2, container, p.Negotiable))
	}
	return b
}

func (r Reader) preemption() (p records.Preemption) {
	for r.Next() {
		if r.Field() > 2 {
			continue
		}
		strict := r.Field() == 1
		for contract := r.Message(); contract.Next(); {
			switch field := contract.Field(); {
			case strict && field == 1:
				p.Strict = append(p.Strict, contract.Message().firstField().ContainerID())
			case !strict && field == 1:
				row := contract.Message().firstField().askRow()
				p.Resources = append(p.Resources, records.PreemptedResource{Location: row.Name, Resource: row.Resource, Count: int(row.Count)})
			case !strict && field == 2:
				p.Negotiable = append(p.Negotiable, contract.Message().firstField().ContainerID())
			}
		}
	}
	return p
}

// firstField is a Reader for the message in field 1, which is empty if there is none.
func (r Reader) firstField() Reader {
	for r.Next() {
		if r.Field() == 1 {
			return r.Message()
		}
	}
	return r.Nested(nil)
}

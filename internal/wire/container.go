package wire

import (
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/spindle-yarn/spindle/records"
)

// AppendExecutionType appends an ExecutionTypeProto field, which counts from 1.
func AppendExecutionType(b []byte, field protowire.Number, t records.ExecutionType) []byte {
	return AppendInt(b, field, t+1)
}

// ExecutionType is the current field as an ExecutionTypeProto.
func (r *Reader) ExecutionType() records.ExecutionType {
	if r.Int32() == int32(records.Opportunistic)+1 {
		return records.Opportunistic
	}
	return records.Guaranteed
}

// AppendContainer appends the body of a ContainerProto.
func AppendContainer(b []byte, c records.Container) []byte {
	b = AppendMessage(b, 1, AppendContainerID, c.ID)
	b = AppendMessage(b, 2, AppendNodeID, c.Node)
	b = AppendBytes(b, 3, c.NodeHTTPAddress)
	b = AppendMessage(b, 4, AppendResource, c.Resource)
	b = AppendMessage(b, 5, AppendPriority, c.Priority)
	if !c.Token.IsZero() {
		b = AppendMessage(b, 6, AppendToken, c.Token)
	}
	b = AppendExecutionType(b, 7, c.ExecutionType)
	b = AppendInt(b, 8, c.AllocationRequestID)
	b = AppendInt(b, 9, c.Version)
	for _, tag := range c.Tags {
		b = AppendBytes(b, 10, tag)
	}
	return b
}

// series is what the containers and statuses of one message have in common.
type series struct {
	slab
	attempt memo[records.AttemptID]
	size    memo[records.Resource]
}

// Container reads a ContainerProto.
func (r Reader) Container() (c records.Container) {
	r.container(&c, &series{})
	return c
}

// container fills in c, which must be zero.
func (r Reader) container(c *records.Container, in *series) {
	c.AllocationRequestID = -1
	for r.Next() {
		switch r.Field() {
		case 1:
			c.ID = r.Message().containerID(&in.attempt)
		case 2:
			c.Node = r.Message().nodeID(&in.slab)
		case 3:
			c.NodeHTTPAddress = in.string(r.Bytes())
		case 4:
			c.Resource = in.size.read(r.Message(), Reader.Resource)
		case 5:
			c.Priority = r.Message().Priority()
		case 6:
			r.Message().token(&c.Token, &in.slab)
		case 7:
			c.ExecutionType = r.ExecutionType()
		case 8:
			c.AllocationRequestID = r.Int64()
		case 9:
			c.Version = r.Int32()
		case 10:
			c.Tags = append(c.Tags, in.string(r.Bytes()))
		}
	}
}

// The attributes in which a node reports a container's addresses (ContainerStatusPBImpl).
const (
	hostAttribute = "HOST"
	ipsAttribute  = "IPS"
)

const (
	launchFailed = -1 // which no process exits with
	saysStopped  = "Container killed by the ApplicationMaster."
)

// AppendContainerStatus appends the body of a ContainerStatusProto.
func AppendContainerStatus(b []byte, s records.ContainerStatus) []byte {
	b = AppendMessage(b, 1, AppendContainerID, s.ID)
	if s.State != 0 {
		b = AppendInt(b, 2, s.State)
	}
	b = AppendBytes(b, 3, s.Diagnostics)
	b = AppendInt(b, 4, s.ExitStatus)
	if s.Resource != (records.Resource{}) {
		b = AppendMessage(b, 5, AppendResource, s.Resource)
	}
	b = AppendExecutionType(b, 6, s.ExecutionType)
	if s.Host != "" {
		b = AppendPair(b, 7, hostAttribute, s.Host)
	}
	if len(s.IPs) > 0 {
		b = AppendPair(b, 7, ipsAttribute, strings.Join(s.IPs, ","))
	}
	if s.SubState != 0 {
		b = AppendInt(b, 8, s.SubState)
	}
	return b
}

// ContainerStatus reads a ContainerStatusProto.
func (r Reader) ContainerStatus() records.ContainerStatus { return r.containerStatus(&series{}) }

func (r Reader) containerStatus(in *series) (s records.ContainerStatus) {
	s.ExitStatus = records.StatusUnset
	for r.Next() {
		switch r.Field() {
		case 1:
			s.ID = r.Message().containerID(&in.attempt)
		case 2:
			s.State = records.ContainerState(r.Int32())
		case 3:
			s.Diagnostics = r.Text()
		case 4:
			s.ExitStatus = records.ExitStatus(r.Int32())
		case 5:
			s.Resource = in.size.read(r.Message(), Reader.Resource)
		case 6:
			s.ExecutionType = r.ExecutionType()
		case 7:
			switch key, value := r.Message().Pair(); {
			case string(key) == hostAttribute:
				s.Host = string(value)
			case string(key) == ipsAttribute && len(value) > 0:
				s.IPs = strings.Split(string(value), ",")
			}
		case 8:
			s.SubState = records.ContainerSubState(r.Int32())
		}
	}
	// A stop that comes while a node prepares the launch makes that fail, and the
	// failure's status replaces the stop's (ContainerImpl.ExitedWithFailureTransition).
	if s.ExitStatus == launchFailed && strings.Contains(s.Diagnostics, saysStopped) {
		s.ExitStatus = records.StatusKilledByAM
	}
	return s
}

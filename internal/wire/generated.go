package wire

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/spindle-yarn/spindle/internal/pb"
	"github.com/spindle-yarn/spindle/records"
)

// maxDepth bounds how deeply messages nest: causes, queues, constraints.
const maxDepth = 100

// Unmarshal decodes a generated message.
func Unmarshal(b []byte, m proto.Message) error {
	if err := (proto.UnmarshalOptions{RecursionLimit: maxDepth, DiscardUnknown: true}).Unmarshal(b, m); err != nil {
		return fmt.Errorf("%w: %w", ErrMalformed, err)
	}
	return nil
}

// AppendGenerated appends the body of a generated message.
func AppendGenerated(b []byte, m proto.Message) []byte {
	// With partial messages allowed, nothing in proto2 can fail to encode.
	b, _ = proto.MarshalOptions{AllowPartial: true}.MarshalAppend(b, m)
	return b
}

// Generated reads the message into m.
func (r Reader) Generated(m proto.Message) {
	if err := Unmarshal(r.rest, m); err != nil && *r.err == nil {
		*r.err = err
	}
}

// Nested is a Reader for a bytes field of a generated message, which shares r's error.
func (r Reader) Nested(b []byte) Reader { return NewReader(b, r.err) }

// Millis is t in Unix milliseconds, and 0 for the zero time.
func Millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

// Time is the inverse of [Millis].
func Time(millis int64) time.Time {
	if millis <= 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

// AppendException appends the body of a SerializedExceptionProto.
func AppendException(b []byte, e *records.RemoteError) []byte {
	var m *pb.Exception
	for next := &m; e != nil; e, next = e.Cause, &(*next).Cause {
		*next = &pb.Exception{ClassName: &e.Class, Message: &e.Message, Trace: &e.Trace}
	}
	return AppendGenerated(b, m)
}

// Exception reads a SerializedExceptionProto.
func (r Reader) Exception() (e *records.RemoteError) {
	m := &pb.Exception{}
	r.Generated(m)
	for next := &e; m != nil; m, next = m.Cause, &(*next).Cause {
		*next = &records.RemoteError{Class: m.GetClassName(), Message: m.GetMessage(), Trace: m.GetTrace()}
	}
	return e
}

// AppendNodeReport appends the body of a NodeReportProto.
func AppendNodeReport(b []byte, n records.NodeReport) []byte {
	m := &pb.NodeReport{
		NodeId:               AppendNodeID(nil, n.ID),
		HttpAddress:          &n.HTTPAddress,
		RackName:             &n.Rack,
		Used:                 AppendResource(nil, n.Used),
		Capability:           AppendResource(nil, n.Capacity),
		NumContainers:        new(int32(n.Containers)),
		NodeState:            new(int32(n.State)),
		HealthReport:         &n.HealthReport,
		LastHealthReportTime: new(Millis(n.HealthTime)),
		NodeLabels:           n.Labels,
	}
	if n.DecommissionTimeout > 0 {
		m.DecommissioningTimeout = new(uint32(n.DecommissionTimeout / time.Second))
	}
	for _, name := range slices.Sorted(maps.Keys(n.Attributes)) {
		key := &pb.NodeAttributeKey{AttributeName: &name}
		if prefix, short, ok := strings.Cut(name, "/"); ok {
			key = &pb.NodeAttributeKey{AttributePrefix: &prefix, AttributeName: &short}
		}
		m.NodeAttributes = append(m.NodeAttributes, &pb.NodeAttribute{AttributeKey: key, AttributeValue: new(n.Attributes[name])})
	}
	return AppendGenerated(b, m)
}

// NodeReport reads a NodeReportProto.
func (r Reader) NodeReport() records.NodeReport {
	m := &pb.NodeReport{}
	r.Generated(m)
	n := records.NodeReport{
		ID:           r.Nested(m.NodeId).NodeID(),
		HTTPAddress:  m.GetHttpAddress(),
		Rack:         m.GetRackName(),
		State:        records.NodeState(m.GetNodeState()),
		Capacity:     r.Nested(m.Capability).Resource(),
		Used:         r.Nested(m.Used).Resource(),
		Containers:   int(m.GetNumContainers()),
		Labels:       m.NodeLabels,
		HealthReport: m.GetHealthReport(),
		HealthTime:   Time(m.GetLastHealthReportTime()),
		// Java writes "no timeout" as -1 into this unsigned field.
		DecommissionTimeout: time.Duration(max(int32(m.GetDecommissioningTimeout()), 0)) * time.Second,
	}
	for _, a := range m.NodeAttributes {
		if n.Attributes == nil {
			n.Attributes = map[string]string{}
		}
		key := a.GetAttributeKey()
		n.Attributes[key.GetAttributePrefix()+"/"+key.GetAttributeName()] = a.GetAttributeValue()
	}
	return n
}

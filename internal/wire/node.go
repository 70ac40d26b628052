package wire

import (
	"bytes"
	"fmt"
	"time"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/spindle-yarn/spindle/records"
)

// The methods of ContainerManagementProtocol. The first five take batches.
const (
	NodeStart         = "startContainers"
	NodeStop          = "stopContainers"
	NodeStatus        = "getContainerStatuses"
	NodeUpdate        = "updateContainer"
	NodeLocalizations = "getLocalizationStatuses"

	NodeSignal       = "signalToContainer"
	NodeLocalize     = "localize"
	NodeReinitialize = "reInitializeContainer"
	NodeRestart      = "restartContainer"
	NodeRollback     = "rollbackLastReInitialization"
	NodeCommit       = "commitLastReInitialization"
)

// NodeRequest is what one container contributes to a request to a node. The
// body of a batch is those of its containers, one after another.
type NodeRequest struct {
	// ID is not sent by NodeStart and NodeUpdate: their Token names the container.
	ID    records.ContainerID
	Token records.Token
	// Context is for NodeStart and NodeReinitialize; NodeLocalize sends only its Files.
	Context    LaunchContext
	Signal     records.Signal
	AutoCommit bool
}

// AppendNodeRequest appends q to the body of a request for method.
func AppendNodeRequest(b []byte, method string, q *NodeRequest) []byte {
	switch method {
	case NodeStart:
		b, entry := Begin(b, 1)
		b = AppendMessage(b, 1, AppendLaunchContext, q.Context)
		return End(AppendMessage(b, 2, AppendToken, q.Token), entry)
	case NodeUpdate:
		return AppendMessage(b, 1, AppendToken, q.Token)
	case NodeRestart, NodeRollback, NodeCommit:
		return AppendContainerID(b, q.ID)
	}
	b = AppendMessage(b, 1, AppendContainerID, q.ID)
	switch method {
	case NodeSignal:
		b = AppendInt(b, 2, q.Signal)
	case NodeLocalize:
		for _, file := range q.Context.Files {
			b = AppendMessage(b, 2, appendLocalResource, file)
		}
	case NodeReinitialize:
		b = AppendBool(AppendMessage(b, 2, AppendLaunchContext, q.Context), 3, q.AutoCommit)
	}
	return b
}

// DecodeNodeRequests reads a request for method. One that is no batch gives
// exactly one entry.
func DecodeNodeRequests(method string, body []byte) (requests []NodeRequest, err error) {
	r := NewReader(body, &err)
	switch method {
	case NodeRestart, NodeRollback, NodeCommit:
		requests = []NodeRequest{{ID: r.ContainerID()}}
	case NodeSignal, NodeLocalize, NodeReinitialize:
		requests = []NodeRequest{r.singleRequest(method)}
	default:
		for r.Next() {
			if r.Field() == 1 {
				requests = append(requests, r.Message().batchEntry(method))
			}
		}
	}
	return requests, err
}

func (r Reader) singleRequest(method string) NodeRequest {
	q := NodeRequest{AutoCommit: method == NodeReinitialize}
	for r.Next() {
		switch field := r.Field(); {
		case field == 1:
			q.ID = r.Message().ContainerID()
		case field == 2 && method == NodeSignal:
			q.Signal = records.Signal(r.Int32())
		case field == 2 && method == NodeLocalize:
			q.Context.Files = append(q.Context.Files, r.Message().localResource())
		case field == 2:
			q.Context = r.Message().LaunchContext()
		case field == 3 && method == NodeReinitialize:
			q.AutoCommit = r.Bool()
		}
	}
	return q
}

func (r Reader) batchEntry(method string) (q NodeRequest) {
	switch method {
	case NodeStart:
		for r.Next() {
			switch r.Field() {
			case 1:
				q.Context = r.Message().LaunchContext()
			case 2:
				q.Token = r.Message().Token()
			}
		}
	case NodeUpdate:
		q.Token = r.Token()
	default:
		q.ID = r.ContainerID()
	}
	return q
}

// maxOutcomes is far above any batch. An outcome takes far more memory than its shortest encoding.
const maxOutcomes = 10_000

// NodeReply is a node's reply to a batch. Other methods reply with nothing.
type NodeReply struct {
	// ServiceData comes with NodeStart.
	ServiceData map[string][]byte
	// Outcomes has the containers in no fixed order.
	Outcomes []NodeOutcome
}

// NodeOutcome is a reply's word on one container.
type NodeOutcome struct {
	ID records.ContainerID
	// Err is nil on success.
	Err *records.RemoteError
	// Status comes with a NodeStatus that succeeded.
	Status *records.ContainerStatus
	// Localizations come with NodeLocalizations.
	Localizations []records.Localization
}

// replyFields gives the numbers of the fields for successes and failures.
func replyFields(method string) (succeeded, failed protowire.Number) {
	if method == NodeStart {
		return 2, 3
	}
	return 1, 2
}

// AppendNodeReply appends the body of the reply to a batch.
func AppendNodeReply(b []byte, method string, reply NodeReply) []byte {
	if method == NodeStart {
		for service, data := range reply.ServiceData {
			b = AppendPair(b, 1, service, string(data))
		}
	}
	succeeded, failed := replyFields(method)
	for _, o := range reply.Outcomes {
		var entry int
		switch {
		case o.Err != nil:
			b, entry = Begin(b, failed)
			b = AppendMessage(AppendMessage(b, 1, AppendContainerID, o.ID), 2, AppendException, o.Err)
		case method == NodeStatus:
			b, entry = Begin(b, succeeded)
			b = AppendContainerStatus(b, *o.Status)
		case method == NodeLocalizations:
			b, entry = Begin(b, succeeded)
			b = AppendMessage(b, 1, AppendContainerID, o.ID)
			for _, l := range o.Localizations {
				b = AppendMessage(b, 2, appendLocalization, l)
			}
		default:
			b, entry = Begin(b, succeeded)
			b = AppendContainerID(b, o.ID)
		}
		b = End(b, entry)
	}
	return b
}

// DecodeNodeReply reads the reply to a batch. It appends the outcomes to room.
func DecodeNodeReply(method string, body []byte, room []NodeOutcome) (reply NodeReply, err error) {
	reply.Outcomes = room
	succeeded, failed := replyFields(method)
	for r := NewReader(body, &err); r.Next(); {
		switch field := r.Field(); {
		case len(reply.Outcomes) == maxOutcomes:
			r.Fail(fmt.Errorf("a node's reply goes on after %d containers", maxOutcomes))
		case field == failed || field == succeeded && method == NodeLocalizations:
			reply.Outcomes = append(reply.Outcomes, r.Message().keyedOutcome(field == failed))
		case field == succeeded && method == NodeStatus:
			status := r.Message().ContainerStatus()
			reply.Outcomes = append(reply.Outcomes, NodeOutcome{ID: status.ID, Status: &status})
		case field == succeeded:
			reply.Outcomes = append(reply.Outcomes, NodeOutcome{ID: r.Message().ContainerID()})
		case field == 1:
			if reply.ServiceData == nil {
				reply.ServiceData = map[string][]byte{}
			}
			service, data := r.Message().Pair()
			reply.ServiceData[string(service)] = bytes.Clone(data)
		}
	}
	return reply, err
}

// keyedOutcome reads a ContainerExceptionMapProto or a ContainerLocalizationStatusesProto.
func (r Reader) keyedOutcome(failed bool) (o NodeOutcome) {
	if failed {
		o.Err = &records.RemoteError{}
	}
	for r.Next() {
		switch field := r.Field(); {
		case field == 1:
			o.ID = r.Message().ContainerID()
		case field == 2 && failed:
			o.Err = r.Message().Exception()
		case field == 2:
			o.Localizations = append(o.Localizations, r.Message().localization())
		}
	}
	return o
}

func appendLocalization(b []byte, l records.Localization) []byte {
	return AppendBytes(AppendInt(AppendBytes(b, 1, l.Name), 2, l.State), 3, l.Diagnostics)
}

func (r Reader) localization() (l records.Localization) {
	for r.Next() {
		switch r.Field() {
		case 1:
			l.Name = r.Text()
		case 2:
			l.State = records.LocalizationState(r.Int32())
		case 3:
			l.Diagnostics = r.Text()
		}
	}
	return l
}

// ContainerTokenExpiry is when a node stops accepting a container token, read
// from its ContainerTokenIdentifierProto. It is zero if t does not say.
func ContainerTokenExpiry(t records.Token) time.Time {
	millis, _, _ := identifierField(t, 5, protowire.VarintType)
	return Time(millis)
}

// PredatesRetryWindows reports whether a container token comes from a release that
// ignores a launch's Retry.Window. Hadoop 3.1 added both that and the token's allocation request ID.
func PredatesRetryWindows(t records.Token) bool {
	_, _, modern := identifierField(t, 15, protowire.VarintType)
	return !modern && !ContainerTokenExpiry(t).IsZero()
}

// NMTokenUser is the application's owner, read from an NMTokenIdentifierProto.
// It is empty if t does not say.
func NMTokenUser(t records.Token) string {
	_, user, _ := identifierField(t, 3, protowire.BytesType)
	return string(user)
}

// identifierField finds a field of t's identifier, which need not be protobuf at all.
func identifierField(t records.Token, field protowire.Number, kind protowire.Type) (number int64, text []byte, found bool) {
	var err error
	for r := NewReader(t.Identifier, &err); r.Next(); {
		switch {
		case r.Field() != field || r.kind() != kind:
		case kind == protowire.BytesType:
			return 0, r.Bytes(), true
		default:
			return r.Int64(), nil, true
		}
	}
	return 0, nil, false
}

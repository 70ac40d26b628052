package rpc

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/spindle-yarn/spindle/internal/wire"
)

// The messages of the RPC layer itself. They are coded by hand because two or
// three go with every call, and because wrapped data must be decoded in place.

const (
	preambleMagic = "hrpc"
	version       = 9
	authNone      = 0
	authSASL      = 0xDF

	protocolVersion = 1 // of every YARN protocol
	kindProtobuf    = 2
	opFinalPacket   = 0
	noRetryCount    = -1
)

// Reserved call IDs.
const (
	idNone    = -1
	idContext = -3
	idPing    = -4
	idSASL    = -33
)

// A reply's status.
const (
	statusSuccess = 0
	statusError   = 1
	statusFatal   = 2
)

// The kind of failure that a reply reports.
const (
	codeApplication     = 1
	codeNoSuchMethod    = 2
	codeNoSuchProtocol  = 3
	codeServer          = 4
	codeProtocolVersion = 6
	codeBadHeader       = 12
	codeBadRequest      = 13
	codeIPCVersion      = 14
	codeUnauthorized    = 15
)

// States of the SASL exchange.
const (
	saslSuccess = iota
	saslNegotiate
	saslInitiate
	saslChallenge
	saslResponse
	saslWrap
)

// Ways to authenticate, as a server offers them.
const (
	methodSimple   = "SIMPLE"
	methodToken    = "TOKEN"
	methodKerberos = "KERBEROS"
)

// maxOffers is far above the three methods that Hadoop has.
const maxOffers = 32

var errMalformed = errors.New("malformed Hadoop RPC message")

func cutDelimited(data []byte) (message, rest []byte, err error) {
	message, n := protowire.ConsumeBytes(data)
	if n < 0 {
		return nil, nil, errMalformed
	}
	return message, data[n:], nil
}

// lastDelimited returns the one delimited message that data holds.
func lastDelimited(data []byte) ([]byte, error) {
	message, rest, err := cutDelimited(data)
	if err != nil || len(rest) > 0 {
		return nil, errMalformed
	}
	return message, nil
}

// cutMessage returns a reader of the delimited message that starts data, and what follows it.
func cutMessage(data []byte, err *error) (r wire.Reader, rest []byte) {
	var message []byte
	message, rest, *err = cutDelimited(data)
	return wire.NewReader(message, err), rest
}

func appendSigned(b []byte, num protowire.Number, v int32) []byte {
	return wire.AppendInt(b, num, int64(protowire.EncodeZigZag(int64(v))))
}

func signed(v int64) int32 { return int32(protowire.DecodeZigZag(uint64(v))) }

// requestHeader is RpcRequestHeaderProto.
type requestHeader struct {
	id, retry int32
	clientID  []byte
}

func (h requestHeader) append(b []byte) []byte {
	b = wire.AppendInt(b, 1, kindProtobuf)
	b = wire.AppendInt(b, 2, opFinalPacket)
	b = appendSigned(b, 3, h.id)
	b = wire.AppendBytes(b, 4, h.clientID)
	return appendSigned(b, 5, h.retry)
}

func cutRequestHeader(data []byte) (h requestHeader, rest []byte, err error) {
	h = requestHeader{id: idNone, retry: noRetryCount}
	var protobuf, final bool
	r, rest := cutMessage(data, &err)
	for r.Next() {
		switch r.Field() {
		case 1:
			protobuf = r.Int64() == kindProtobuf
		case 2:
			final = r.Int64() == opFinalPacket
		case 3:
			h.id = signed(r.Int64())
		case 4:
			h.clientID = r.Bytes()
		case 5:
			h.retry = signed(r.Int64())
		}
	}
	if err == nil && (!protobuf || !final || h.clientID == nil) {
		return h, nil, errors.New("the request header lacks the rpcKind, rpcOp or clientId of a protobuf call")
	}
	return h, rest, err
}

// methodHeader is RequestHeaderProto.
type methodHeader struct {
	method, protocol string
	version          int64
}

func (h methodHeader) append(b []byte) []byte {
	return wire.AppendInt(wire.AppendBytes(wire.AppendBytes(b, 1, h.method), 2, h.protocol), 3, h.version)
}

func cutMethodHeader(data []byte) (h methodHeader, rest []byte, err error) {
	r, rest := cutMessage(data, &err)
	for r.Next() {
		switch r.Field() {
		case 1:
			h.method = r.Text()
		case 2:
			h.protocol = r.Text()
		case 3:
			h.version = r.Int64()
		}
	}
	return h, rest, err
}

// replyHeader is RpcResponseHeaderProto.
type replyHeader struct {
	requestHeader
	status, code int32
	class, text  string
}

func (h replyHeader) append(b []byte) []byte {
	b = wire.AppendInt(b, 1, int64(uint32(h.id))) // A sint32 in requests, but a uint32 here.
	b = wire.AppendInt(b, 2, h.status)
	b = wire.AppendInt(b, 3, version)
	if h.status != statusSuccess {
		b = wire.AppendInt(wire.AppendBytes(wire.AppendBytes(b, 4, h.class), 5, h.text), 6, h.code)
	}
	return appendSigned(wire.AppendBytes(b, 7, h.clientID), 8, h.retry)
}

func cutReplyHeader(data []byte) (h replyHeader, rest []byte, err error) {
	h.id, h.status = idNone, -1
	r, rest := cutMessage(data, &err)
	for r.Next() {
		switch r.Field() {
		case 1:
			h.id = r.Int32()
		case 2:
			h.status = r.Int32()
		case 4:
			h.class = r.Text()
		case 5:
			h.text = r.Text()
		case 6:
			h.code = r.Int32()
		case 7:
			h.clientID = r.Bytes()
		}
	}
	if err != nil || h.status < statusSuccess || h.status > statusFatal {
		return h, nil, errMalformed
	}
	return h, rest, nil
}

// connectionContext is IpcConnectionContextProto.
type connectionContext struct{ user, realUser, protocol string }

func (c connectionContext) append(b []byte) []byte {
	b, info := wire.Begin(b, 2)
	if c.user != "" {
		b = wire.AppendBytes(b, 1, c.user)
	}
	if c.realUser != "" {
		b = wire.AppendBytes(b, 2, c.realUser)
	}
	return wire.AppendBytes(wire.End(b, info), 3, c.protocol)
}

func parseConnectionContext(data []byte) (c connectionContext, err error) {
	for r, _ := cutMessage(data, &err); r.Next(); {
		switch r.Field() {
		case 2:
			for info := r.Message(); info.Next(); {
				switch info.Field() {
				case 1:
					c.user = info.Text()
				case 2:
					c.realUser = info.Text()
				}
			}
		case 3:
			c.protocol = r.Text()
		}
	}
	return c, err
}

// saslMessage is RpcSaslProto. A nil token is absent; an empty one is sent.
type saslMessage struct {
	state  int32
	token  []byte
	offers []offer
}

// offer is RpcSaslProto.SaslAuth. Hadoop compares the one chosen with those it
// made, presence included, so a nil field stays absent and an empty one is sent.
type offer struct {
	method, mechanism             string
	protocol, serverID, challenge []byte
}

func appendPresent(b []byte, num protowire.Number, value []byte) []byte {
	if value == nil {
		return b
	}
	return wire.AppendBytes(b, num, value)
}

func (m saslMessage) append(b []byte) []byte {
	b = appendPresent(wire.AppendInt(b, 2, m.state), 3, m.token)
	for _, o := range m.offers {
		b = wire.AppendBytes(b, 4, o.append(nil))
	}
	return b
}

func (o offer) append(b []byte) []byte {
	b = wire.AppendBytes(wire.AppendBytes(b, 1, o.method), 2, o.mechanism)
	return appendPresent(appendPresent(appendPresent(b, 3, o.protocol), 4, o.serverID), 5, o.challenge)
}

// parseSASL returns a message that shares memory with data.
func parseSASL(data []byte) (m saslMessage, err error) {
	m.state = -1
	r, rest := cutMessage(data, &err)
	for r.Next() && len(m.offers) <= maxOffers {
		switch r.Field() {
		case 2:
			m.state = r.Int32()
		case 3:
			m.token = r.Bytes()
		case 4:
			m.offers = append(m.offers, readOffer(r.Message()))
		}
	}
	if err != nil || m.state < 0 || len(rest) > 0 || len(m.offers) > maxOffers {
		return saslMessage{}, errMalformed
	}
	return m, nil
}

func readOffer(r wire.Reader) (o offer) {
	for r.Next() {
		switch r.Field() {
		case 1:
			o.method = r.Text()
		case 2:
			o.mechanism = r.Text()
		case 3:
			o.protocol = r.Bytes()
		case 4:
			o.serverID = r.Bytes()
		case 5:
			o.challenge = r.Bytes()
		}
	}
	return o
}

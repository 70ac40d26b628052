package rpc

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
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

// fields holds the last value of each low-numbered field of one message.
type fields struct {
	number [9]uint64
	bytes  [9][]byte
	// has and hasBytes have a bit for each varint and each length-delimited field seen.
	has, hasBytes uint16
}

// parse reads message, handing each length-delimited field to each as well, if it is set.
func (f *fields) parse(message []byte, each func(protowire.Number, []byte) error) error {
	for len(message) > 0 {
		num, typ, n := protowire.ConsumeTag(message)
		if n < 0 {
			return errMalformed
		}
		message = message[n:]
		switch known := int(num) < len(f.number); {
		case known && typ == protowire.VarintType:
			f.number[num], n = protowire.ConsumeVarint(message)
			f.has |= 1 << num
		case known && typ == protowire.BytesType:
			value, size := protowire.ConsumeBytes(message)
			f.bytes[num], n = value, size
			f.hasBytes |= 1 << num
			if each != nil {
				if err := each(num, value); err != nil {
					return err
				}
			}
		default:
			n = protowire.ConsumeFieldValue(num, typ, message)
		}
		if n < 0 {
			return errMalformed
		}
		message = message[n:]
	}
	return nil
}

// cut parses the delimited message that starts data, and returns what follows it.
func (f *fields) cut(data []byte) (rest []byte, err error) {
	message, rest, err := cutDelimited(data)
	if err != nil {
		return nil, err
	}
	return rest, f.parse(message, nil)
}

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

func appendNumber(b []byte, num protowire.Number, v uint64) []byte {
	return protowire.AppendVarint(protowire.AppendTag(b, num, protowire.VarintType), v)
}

func appendSigned(b []byte, num protowire.Number, v int32) []byte {
	return appendNumber(b, num, protowire.EncodeZigZag(int64(v)))
}

func appendBytes[T string | []byte](b []byte, num protowire.Number, v T) []byte {
	return append(protowire.AppendVarint(protowire.AppendTag(b, num, protowire.BytesType), uint64(len(v))), v...)
}

func signed(v uint64) int32 { return int32(protowire.DecodeZigZag(v)) }

// requestHeader is RpcRequestHeaderProto.
type requestHeader struct {
	id, retry int32
	clientID  []byte
}

func (h requestHeader) append(b []byte) []byte {
	b = appendNumber(b, 1, kindProtobuf)
	b = appendNumber(b, 2, opFinalPacket)
	b = appendSigned(b, 3, h.id)
	b = appendBytes(b, 4, h.clientID)
	return appendSigned(b, 5, h.retry)
}

func cutRequestHeader(data []byte) (h requestHeader, rest []byte, err error) {
	var f fields
	h = requestHeader{id: idNone, retry: noRetryCount}
	if rest, err = f.cut(data); err != nil || f.has&(1<<3) == 0 || f.hasBytes&(1<<4) == 0 {
		return h, nil, errMalformed
	}
	h.id, h.clientID = signed(f.number[3]), f.bytes[4]
	if f.has&(1<<5) != 0 {
		h.retry = signed(f.number[5])
	}
	if f.number[1] != kindProtobuf || f.has&(1<<2) == 0 || f.number[2] != opFinalPacket {
		return h, nil, errors.New("the request header lacks the rpcKind or rpcOp of a protobuf call")
	}
	return h, rest, nil
}

// methodHeader is RequestHeaderProto.
type methodHeader struct {
	method, protocol string
	version          uint64
}

func (h methodHeader) append(b []byte) []byte {
	return appendNumber(appendBytes(appendBytes(b, 1, h.method), 2, h.protocol), 3, h.version)
}

func cutMethodHeader(data []byte) (h methodHeader, rest []byte, err error) {
	var f fields
	rest, err = f.cut(data)
	return methodHeader{string(f.bytes[1]), string(f.bytes[2]), f.number[3]}, rest, err
}

// replyHeader is RpcResponseHeaderProto.
type replyHeader struct {
	requestHeader
	status, code uint64
	class, text  string
}

func (h replyHeader) append(b []byte) []byte {
	b = appendNumber(b, 1, uint64(uint32(h.id)))
	b = appendNumber(b, 2, h.status)
	b = appendNumber(b, 3, version)
	if h.status != statusSuccess {
		b = appendNumber(appendBytes(appendBytes(b, 4, h.class), 5, h.text), 6, h.code)
	}
	return appendSigned(appendBytes(b, 7, h.clientID), 8, h.retry)
}

func cutReplyHeader(data []byte) (h replyHeader, rest []byte, err error) {
	const required = 1<<1 | 1<<2
	var f fields
	if rest, err = f.cut(data); err != nil || f.has&required != required || f.number[2] > statusFatal {
		return h, nil, errMalformed
	}
	h.id, h.clientID = int32(f.number[1]), f.bytes[7]
	h.status, h.code, h.class, h.text = f.number[2], f.number[6], string(f.bytes[4]), string(f.bytes[5])
	return h, rest, nil
}

// connectionContext is IpcConnectionContextProto.
type connectionContext struct{ user, realUser, protocol string }

func (c connectionContext) append(b []byte) []byte {
	var info []byte
	if c.user != "" {
		info = appendBytes(info, 1, c.user)
	}
	if c.realUser != "" {
		info = appendBytes(info, 2, c.realUser)
	}
	return appendBytes(appendBytes(b, 2, info), 3, c.protocol)
}

func parseConnectionContext(data []byte) (connectionContext, error) {
	var f, info fields
	if _, err := f.cut(data); err != nil {
		return connectionContext{}, err
	}
	err := info.parse(f.bytes[2], nil)
	return connectionContext{string(info.bytes[1]), string(info.bytes[2]), string(f.bytes[3])}, err
}

// saslMessage is RpcSaslProto. A nil token is absent; an empty one is sent.
type saslMessage struct {
	state  uint64
	token  []byte
	offers []offer
}

// offer is RpcSaslProto.SaslAuth. Hadoop compares the one chosen with those it
// made, presence included, so a nil field stays absent and an empty one is sent.
type offer struct {
	method, mechanism             string
	protocol, serverID, challenge []byte
}

func (m saslMessage) append(b []byte) []byte {
	b = appendNumber(b, 2, m.state)
	if m.token != nil {
		b = appendBytes(b, 3, m.token)
	}
	for _, o := range m.offers {
		b = appendBytes(b, 4, o.append(nil))
	}
	return b
}

func (o offer) append(b []byte) []byte {
	b = appendBytes(appendBytes(b, 1, o.method), 2, o.mechanism)
	num := protowire.Number(3)
	for _, value := range [...][]byte{o.protocol, o.serverID, o.challenge} {
		if value != nil {
			b = appendBytes(b, num, value)
		}
		num++
	}
	return b
}

func parseSASL(data []byte) (m saslMessage, err error) {
	message, err := lastDelimited(data)
	if err != nil {
		return m, err
	}
	var f fields
	err = f.parse(message, func(num protowire.Number, value []byte) error {
		if num != 4 {
			return nil
		}
		var o fields
		if err := o.parse(value, nil); err != nil || len(m.offers) == maxOffers {
			return errMalformed
		}
		m.offers = append(m.offers, offer{string(o.bytes[1]), string(o.bytes[2]), o.bytes[3], o.bytes[4], o.bytes[5]})
		return nil
	})
	if err != nil || f.has&(1<<2) == 0 {
		return saslMessage{}, errMalformed
	}
	m.state, m.token = f.number[2], f.bytes[3]
	return m, nil
}

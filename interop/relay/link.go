package relay

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/encoding/protowire"
)

// A Frame is one length-prefixed unit of Hadoop RPC.
type Frame struct {
	Server  string // the address that the client asked for
	Reply   bool   // it comes from the server
	CallID  int32  // negative for the handshake, pings and wrapped data
	Method  string // of a call or its reply; empty where CallID is negative
	Wrapped bool   // it carries data under SASL integrity or privacy
	Body    []byte // the protobuf message after the headers, or the wrapped data
}

const (
	preambleSize = 7 // "hrpc", version, service class, authentication
	saslCallID   = -33
	saslWrap     = 5 // a value of RpcSaslProto.state
)

// A link is one connection through the relay.
type link struct {
	client, server    net.Conn
	address           string
	requests, replies tape
	isRPC             atomic.Bool
	methods           sync.Map // call ID → method
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}

func (l *link) pumpRequests(decide func(*Frame) Action) {
	defer l.close()
	in := bufio.NewReader(io.TeeReader(l.client, &l.requests))
	if magic, _ := in.Peek(4); string(magic) != "hrpc" {
		_, _ = io.Copy(l.server, in)
		return
	}
	l.isRPC.Store(true)
	if _, err := io.CopyN(l.server, in, preambleSize); err == nil {
		l.pumpFrames(l.server, in, false, decide)
	}
}

func (l *link) pumpReplies(decide func(*Frame) Action) {
	defer l.close()
	in := bufio.NewReader(io.TeeReader(l.server, &l.replies))
	// An RPC server never speaks first, so its first byte finds isRPC settled.
	if _, err := in.Peek(1); err == nil && l.isRPC.Load() {
		l.pumpFrames(l.client, in, true, decide)
	} else {
		_, _ = io.Copy(l.client, in)
	}
}

func (l *link) pumpFrames(out io.Writer, in io.Reader, reply bool, decide func(*Frame) Action) {
	for {
		var frame bytes.Buffer
		if _, err := io.CopyN(&frame, in, 4); err != nil {
			return
		}
		if _, err := io.CopyN(&frame, in, int64(binary.BigEndian.Uint32(frame.Bytes()))); err != nil {
			return
		}
		switch decide(l.parse(frame.Bytes()[4:], reply)) {
		case Cut:
			return
		case Pass:
			if _, err := frame.WriteTo(out); err != nil {
				return
			}
		}
	}
}

func (l *link) parse(data []byte, reply bool) *Frame {
	f := &Frame{Server: l.address, Reply: reply}
	next := func() []byte {
		message, n := protowire.ConsumeBytes(data)
		data = data[max(n, 0):]
		return message
	}
	if reply {
		id, _ := field(next(), 1)
		f.CallID = int32(id)
		if method, ok := l.methods.LoadAndDelete(f.CallID); ok {
			f.Method = method.(string)
		}
	} else {
		id, _ := field(next(), 3)
		if f.CallID = int32(protowire.DecodeZigZag(id)); f.CallID >= 0 {
			_, method := field(next(), 1)
			f.Method = string(method)
			l.methods.Store(f.CallID, f.Method)
		}
	}
	f.Body = next()
	if state, _ := field(f.Body, 2); f.CallID == saslCallID && state == saslWrap {
		f.Wrapped = true
		_, f.Body = field(f.Body, 3)
	}
	return f
}

// Has reports whether Body holds the field with the given number, such as the
// allocated containers (3) of a reply to allocate.
func (f *Frame) Has(number protowire.Number) bool {
	_, found := find(f.Body, number)
	return found
}

// field returns a field of message, read both as a varint and as bytes.
func field(message []byte, number protowire.Number) (uint64, []byte) {
	value, _ := find(message, number)
	n, _ := protowire.ConsumeVarint(value)
	b, _ := protowire.ConsumeBytes(value)
	return n, b
}

func find(message []byte, number protowire.Number) (value []byte, found bool) {
	for {
		have, _, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil, false
		}
		if have == number {
			return message[protowire.SizeTag(number):size], true
		}
		message = message[size:]
	}
}

// Package wire converts between records and the bytes of Hadoop's protobuf
// messages, in both directions, for the clients and the fake alike.
//
// Records that come by the thousand have a hand-written codec: AppendX writes
// a message's body and [Reader.X] reads it. The rest go through package pb.
// Decoded values share no memory with their input unless they say so.
package wire

import (
	"errors"
	"fmt"

	"google.golang.org/protobuf/encoding/protowire"
)

// ErrMalformed is wrapped by every error that decoding returns.
var ErrMalformed = errors.New("malformed protobuf message")

// Reader walks the fields of one message:
//
//	for r.Next() {
//		switch r.Field() {
//		case 1:
//			id = r.Message().ContainerID()
//		}
//	}
//
// Unknown fields are skipped. The first error ends the walk of this message and
// of those around it, and is kept where [NewReader] was told.
type Reader struct {
	rest  []byte
	err   *error
	tag   uint64
	value uint64 // the current scalar, or the length of the bytes at the head of rest
}

// NewReader reads the message in b and stores the first error in *err.
func NewReader(b []byte, err *error) Reader { return Reader{rest: b, err: err} }

// Decode reads a whole message with one codec: Decode(b, Reader.ContainerID).
func Decode[T any](b []byte, codec func(Reader) T) (value T, err error) {
	value = codec(NewReader(b, &err))
	return value, err
}

// Next moves to the next field and reports whether there is one.
func (r *Reader) Next() bool {
	b := r.rest
	if r.kind() == protowire.BytesType {
		b = b[r.value:]
	}
	if len(b) < 2 || b[0]|b[1] >= 0x80 || b[0]&5 != 0 || b[0] < 8 || *r.err != nil {
		return r.nextAny(b)
	}
	// Most fields are a varint or bytes, with one byte each of tag and value.
	r.tag, r.value, r.rest = uint64(b[0]), uint64(b[1]), b[2:]
	return r.kind() == protowire.VarintType || r.value <= uint64(len(r.rest)) || r.truncated()
}

func (r *Reader) nextAny(b []byte) bool {
	r.rest, r.tag = nil, 0
	if len(b) == 0 || *r.err != nil {
		return false
	}
	number, kind, n := protowire.Number(b[0]>>3), protowire.Type(b[0]&7), 1
	if b[0] < 8 || b[0] >= 0x80 {
		if number, kind, n = protowire.ConsumeTag(b); n < 0 {
			return r.truncated()
		}
	}
	b = b[n:]
	switch kind {
	case protowire.VarintType, protowire.BytesType:
		r.value, n = protowire.ConsumeVarint(b)
	case protowire.Fixed32Type:
		var v uint32
		v, n = protowire.ConsumeFixed32(b)
		r.value = uint64(v)
	case protowire.Fixed64Type:
		r.value, n = protowire.ConsumeFixed64(b)
	default: // Hadoop has no groups
		n = -1
	}
	if n < 0 || kind == protowire.BytesType && r.value > uint64(len(b)-n) {
		return r.truncated()
	}
	r.tag, r.rest = protowire.EncodeTag(number, kind), b[n:]
	return true
}

func (r *Reader) truncated() bool {
	r.rest, r.tag = nil, 0
	r.Fail(errors.New("a field is cut short or has a bad tag"))
	return false
}

// Fail ends the walk with err, unless it has failed before.
func (r *Reader) Fail(err error) {
	if *r.err == nil && err != nil {
		*r.err = fmt.Errorf("%w: %w", ErrMalformed, err)
	}
}

// Field is the current field's number.
func (r *Reader) Field() protowire.Number { return protowire.Number(r.tag >> 3) }

func (r *Reader) kind() protowire.Type { return protowire.Type(r.tag & 7) }

func (r *Reader) wrongKind() {
	r.Fail(fmt.Errorf("field %d has the unexpected wire type %d", r.Field(), r.kind()))
}

// Int64 is the current field as an int64 or uint64.
func (r *Reader) Int64() int64 {
	if r.tag&7 != uint64(protowire.VarintType) {
		r.wrongKind()
	}
	return int64(r.value)
}

// Int32 is the current field as an int32 or enum.
func (r *Reader) Int32() int32 { return int32(r.Int64()) }

// Bool is the current field as a bool.
func (r *Reader) Bool() bool { return r.Int64() != 0 }

// Fixed32 is the current field as a fixed32, or the bits of a float.
func (r *Reader) Fixed32() uint32 {
	if r.kind() != protowire.Fixed32Type {
		r.wrongKind()
	}
	return uint32(r.value)
}

// Bytes is the current field's contents, which share memory with the input.
func (r *Reader) Bytes() []byte {
	if r.kind() != protowire.BytesType {
		r.wrongKind()
		return nil
	}
	return r.rest[:r.value:r.value]
}

// Text is the current field as a string.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Message is a Reader for the message in the current field.
func (r *Reader) Message() Reader { return Reader{rest: r.Bytes(), err: r.err} }

// Rest is the body of a message that has not been walked, for package pb.
func (r Reader) Rest() []byte { return r.rest }

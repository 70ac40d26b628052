package wire

import (
	"encoding/binary"

	"google.golang.org/protobuf/encoding/protowire"
)

func appendTag(b []byte, field protowire.Number, kind protowire.Type) []byte {
	return binary.AppendUvarint(b, uint64(field)<<3|uint64(kind))
}

// AppendInt appends an int32, int64 or enum field.
func AppendInt[N ~int | ~int32 | ~int64 | ~uint8](b []byte, field protowire.Number, n N) []byte {
	return binary.AppendUvarint(appendTag(b, field, protowire.VarintType), uint64(int64(n)))
}

// AppendBool appends a bool field.
func AppendBool(b []byte, field protowire.Number, v bool) []byte {
	return binary.AppendUvarint(appendTag(b, field, protowire.VarintType), protowire.EncodeBool(v))
}

// AppendFixed32 appends a fixed32 field, or the bits of a float.
func AppendFixed32(b []byte, field protowire.Number, v uint32) []byte {
	return protowire.AppendFixed32(appendTag(b, field, protowire.Fixed32Type), v)
}

// AppendBytes appends a string or bytes field, or a message that is already encoded.
func AppendBytes[S ~string | ~[]byte](b []byte, field protowire.Number, s S) []byte {
	return append(binary.AppendUvarint(appendTag(b, field, protowire.BytesType), uint64(len(s))), s...)
}

// AppendMessage appends value as a message field: AppendMessage(b, 1, AppendContainerID, id).
func AppendMessage[T any](b []byte, field protowire.Number, codec func([]byte, T) []byte, value T) []byte {
	b, body := Begin(b, field)
	return End(codec(b, value), body)
}

// Begin opens a message field. Append its body, then pass body to [End].
func Begin(b []byte, field protowire.Number) (_ []byte, body int) {
	b = append(appendTag(b, field, protowire.BytesType), 0)
	return b, len(b)
}

// End closes the message field that [Begin] opened.
func End(b []byte, body int) []byte {
	if size := len(b) - body; size < 0x80 {
		b[body-1] = byte(size)
		return b
	}
	return endLong(b, body)
}

// endLong moves the body up to make room for a length of more than one byte.
func endLong(b []byte, body int) []byte {
	size := len(b) - body
	extra := protowire.SizeVarint(uint64(size)) - 1
	b = append(b, make([]byte, extra)...)
	copy(b[body+extra:], b[body:body+size])
	binary.PutUvarint(b[body-1:], uint64(size))
	return b
}

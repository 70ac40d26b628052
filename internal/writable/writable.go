// Package writable reads and writes Hadoop's Writable encoding, which token
// files, token URL strings and HDFS token identifiers use.
package writable

import (
	"errors"
	"fmt"
	"math/bits"
)

// errTruncated reports input that ends inside a value.
var errTruncated = errors.New("data is truncated")

// AppendInt appends v as a variable-length integer, which is not protobuf's:
//
//	-112..127    the value, as one signed byte
//	above 127    the byte -112-n, then n big-endian bytes of v
//	below -112   the byte -120-n, then n big-endian bytes of ^v
func AppendInt(b []byte, v int64) []byte {
	if -112 <= v && v <= 127 {
		return append(b, byte(v))
	}
	marker := -112
	if v < 0 {
		v, marker = ^v, -120
	}
	n := (bits.Len64(uint64(v)) + 7) / 8
	b = append(b, byte(marker-n))
	for i := n - 1; i >= 0; i-- {
		b = append(b, byte(v>>(8*i)))
	}
	return b
}

// AppendBytes appends v behind its length.
func AppendBytes[T ~string | ~[]byte](b []byte, v T) []byte {
	return append(AppendInt(b, int64(len(v))), v...)
}

// A Reader decodes values from a buffer. After the first failure every method
// returns a zero value and Err reports that failure.
type Reader struct {
	rest []byte
	err  error
}

// NewReader returns a Reader of b.
func NewReader(b []byte) *Reader { return &Reader{rest: b} }

// Err returns the first failure, if any.
func (r *Reader) Err() error { return r.err }

func (r *Reader) take(n int) []byte {
	if r.err == nil && n > len(r.rest) {
		r.err = errTruncated
	}
	if r.err != nil {
		return nil
	}
	b := r.rest[:n]
	r.rest = r.rest[n:]
	return b
}

// Int reads a variable-length integer.
func (r *Reader) Int() int64 {
	first := r.take(1)
	if first == nil {
		return 0
	}
	marker := int(int8(first[0]))
	if marker >= -112 {
		return int64(marker)
	}
	n, mask := -112-marker, int64(0)
	if marker < -120 {
		n, mask = -120-marker, -1
	}
	var v int64
	for _, c := range r.take(n) {
		v = v<<8 | int64(c)
	}
	if r.err != nil {
		return 0
	}
	return v ^ mask
}

// Count reads a length or a number of items. It fails on one that the rest of
// the input cannot hold, so the result is safe to allocate or loop by.
func (r *Reader) Count() int {
	switch n := r.Int(); {
	case n < 0:
		r.err = fmt.Errorf("negative length %d", n)
	case n > int64(len(r.rest)):
		r.err = errTruncated
	default:
		return int(n)
	}
	return 0
}

// Bytes reads a length and returns a copy of that many bytes.
func (r *Reader) Bytes() []byte { return append([]byte(nil), r.take(r.Count())...) }

// Text reads a string.
func (r *Reader) Text() string { return string(r.take(r.Count())) }

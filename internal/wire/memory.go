package wire

import (
	"bytes"
	"strings"
)

// A slab copies short values into shared blocks, so that a thousand records do not
// cost many thousand allocations. The zero slab gives each value its own memory.
type slab struct {
	blockSize int
	text      strings.Builder
	data      []byte
}

// maxBlock bounds what one surviving value keeps alive.
const maxBlock = 1 << 10

func (s *slab) string(b []byte) string {
	if len(b) > s.text.Cap()-s.text.Len() {
		if len(b) >= s.blockSize {
			return string(b)
		}
		s.text.Reset()
		s.text.Grow(s.blockSize)
	}
	s.text.Write(b)
	return s.text.String()[s.text.Len()-len(b):]
}

// bytes is nil if b is empty.
func (s *slab) bytes(b []byte) []byte {
	if len(b) == 0 {
		return nil
	}
	if len(b) > len(s.data) {
		s.data = make([]byte, max(len(b), s.blockSize))
	}
	n := copy(s.data, b)
	b, s.data = s.data[:n:n], s.data[n:]
	return b
}

// A memo decodes a message only if it differs from the last. It refers to that
// one's input, so it must not outlive it.
type memo[T any] struct {
	encoded []byte
	value   T
}

func (m *memo[T]) read(r Reader, codec func(Reader) T) T {
	if m.encoded == nil || !bytes.Equal(r.rest, m.encoded) {
		m.encoded, m.value = r.rest, codec(r)
	}
	return m.value
}

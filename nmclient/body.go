package nmclient

import (
	"bytes"
	"slices"
	"sync"

	"github.com/spindle-yarn/spindle/internal/wire"
)

// A body is one call's part of a request. What its launch shares with others is
// left out until it is sent, so thousands of waiting starts hold one copy.
type body struct {
	own, shared []byte
	gap         int // where in own shared belongs
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func encodeBody(op Op, q *wire.NodeRequest) body {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = wire.AppendNodeRequest((*buffer)[:0], ops[op].method, q)
	before, after, _ := bytes.Cut(*buffer, q.Context.Shared)
	return body{slices.Concat(before, after), q.Context.Shared, len(before)}
}

func (b body) len() int { return len(b.own) + len(b.shared) }

func (b body) appendTo(request []byte) []byte {
	return append(append(append(request, b.own[:b.gap]...), b.shared...), b.own[b.gap:]...)
}

package rpc

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/spindle-yarn/spindle/internal/sasl"
)

const (
	lengthSize = 4
	// smallFrame is the size of a connection's own read buffer. Larger frames are read straight into pooled ones.
	smallFrame = 2 << 10
	// trustedLength is the most that is allocated on the word of a length alone.
	trustedLength = 512 << 10
	// maxCopied is the size above which a request costs more to copy than to send in a write of its own.
	maxCopied = 64 << 10
	// maxPooled is the size above which a buffer is left to the collector.
	maxPooled = 4 << 20
	// maxHandshakeFrame holds the largest Kerberos ticket several times over.
	maxHandshakeFrame = 256 << 10
	// wrapAllowance is how much wrapping may add to a frame.
	wrapAllowance = 1 << 10
)

// buffer is recycled memory. Replies and requests have a pool each: few replies come back to theirs.
type buffer struct{ data []byte }

var (
	readBuffers  = sync.Pool{New: func() any { return new(buffer) }}
	writeBuffers = sync.Pool{New: func() any { return new(buffer) }}
)

func takeBuffer(pool *sync.Pool) *buffer {
	b, _ := pool.Get().(*buffer)
	return b
}

func (b *buffer) recycle(pool *sync.Pool) {
	if b != nil && cap(b.data) <= maxPooled {
		b.data = b.data[:0]
		pool.Put(b)
	}
}

// frame is the content of one frame, and belongs to whoever read it.
type frame struct {
	data []byte
	home *buffer // where data lies, if it can be recycled
}

func (f frame) free() { f.home.recycle(&readBuffers) }

// appendFrame appends a frame that holds the given messages.
func appendFrame(b []byte, messages ...[]byte) []byte {
	head, tail := splitFrame(b, messages...)
	return append(head, tail...)
}

// splitFrame is appendFrame, except that it leaves the last message where it is.
func splitFrame(b []byte, messages ...[]byte) (head, tail []byte) {
	size := 0
	for _, m := range messages {
		size += protowire.SizeBytes(len(m))
	}
	head = binary.BigEndian.AppendUint32(b, uint32(size))
	for _, m := range messages {
		head, tail = protowire.AppendVarint(append(head, tail...), uint64(len(m))), m
	}
	return head, tail
}

// frameReader reads frames. After an error from src it can go on where it
// stopped, which lets one caller abandon a read that another then completes.
type frameReader struct {
	src   io.Reader
	limit int
	// unwrap, if set, turns a frame into the next piece of the stream that holds the real frames.
	unwrap func(frame []byte) ([]byte, error)

	small      [smallFrame]byte
	start, end int
	large      *buffer // a frame too big for small, as far as it has come
	largeSize  int
	plain      []byte // unwrapped and not yet returned
}

// next returns errors from src as *networkError, and the peer's faults as they are.
func (r *frameReader) next() (frame, error) {
	if r.unwrap == nil {
		return r.raw(r.limit)
	}
	var piece frame
	for {
		if len(r.plain) >= lengthSize {
			size, err := frameLength(r.plain, r.limit)
			if err != nil {
				return frame{}, err
			}
			if end := lengthSize + size; end <= len(r.plain) {
				f := frame{data: r.plain[lengthSize:end:end]}
				if r.plain = r.plain[end:]; len(r.plain) == 0 {
					r.plain, f.home = nil, piece.home
				}
				return f, nil
			}
		}
		var err error
		if piece, err = r.raw(r.limit + wrapAllowance); err != nil {
			return frame{}, err
		}
		plain, err := r.unwrap(piece.data)
		if err != nil {
			return frame{}, err
		}
		if len(r.plain) == 0 {
			r.plain = slices.Clip(plain)
			continue
		}
		r.plain = append(r.plain, plain...)
		piece.free()
		piece = frame{}
	}
}

func frameLength(b []byte, limit int) (int, error) {
	size := int64(binary.BigEndian.Uint32(b))
	switch {
	case size <= int64(limit):
		return int(size), nil
	case bytes.HasPrefix(b, []byte("HTTP")):
		return 0, errors.New("this port speaks HTTP, not Hadoop RPC")
	}
	return 0, fmt.Errorf("%w: a frame of %d bytes came, and the limit is %d", ErrTooLarge, size, limit)
}

func (r *frameReader) raw(limit int) (frame, error) {
	for r.large == nil {
		held := r.small[r.start:r.end]
		if len(held) >= lengthSize {
			size, err := frameLength(held, limit)
			if err != nil {
				return frame{}, err
			}
			if body := held[lengthSize:]; size <= len(body) {
				r.start += lengthSize + size
				return frame{data: bytes.Clone(body[:size])}, nil
			} else if lengthSize+size > smallFrame {
				r.large, r.largeSize, r.start, r.end = takeBuffer(&readBuffers), size, 0, 0
				r.large.data = append(slices.Grow(r.large.data, min(size, trustedLength)), body...)
				break
			}
		}
		r.start, r.end = 0, copy(r.small[:], held)
		n, err := r.src.Read(r.small[r.end:])
		if r.end += n; n == 0 && err != nil {
			return frame{}, readError(err, r.end > 0)
		}
	}
	return r.finishLarge()
}

func (r *frameReader) finishLarge() (frame, error) {
	b := r.large
	for len(b.data) < r.largeSize {
		have := len(b.data)
		if have == cap(b.data) {
			b.data = slices.Grow(b.data, min(r.largeSize-have, 3*have))
		}
		n, err := r.src.Read(b.data[have:min(cap(b.data), r.largeSize)])
		if b.data = b.data[:have+n]; n == 0 && err != nil {
			return frame{}, readError(err, true)
		}
	}
	r.large = nil
	return frame{b.data, b}, nil
}

func readError(err error, midFrame bool) error {
	switch {
	case !errors.Is(err, io.EOF):
	case midFrame:
		err = errors.New("the other side closed the connection in the middle of a frame")
	default:
		err = errors.New("the other side closed the connection")
	}
	return &networkError{err}
}

// wrapper is one side's use of a SASL layer.
type wrapper struct {
	layer  sasl.Layer
	header []byte // of this side's SASL frames
}

// wrap replaces the frames in b with the frames that carry them.
func (w *wrapper) wrap(b *buffer) (err error) {
	out, token, message := takeBuffer(&writeBuffers), takeBuffer(&writeBuffers), takeBuffer(&writeBuffers)
	defer out.recycle(&writeBuffers)
	defer token.recycle(&writeBuffers)
	defer message.recycle(&writeBuffers)
	for piece := range slices.Chunk(b.data, max(w.layer.MaxPlain(), 1)) {
		if token.data, err = w.layer.Wrap(token.data[:0], piece); err != nil {
			return err
		}
		message.data = saslMessage{state: saslWrap, token: token.data}.append(message.data[:0])
		out.data = appendFrame(out.data, w.header, message.data)
	}
	b.data, out.data = out.data, b.data
	return nil
}

var errUnwrapped = errors.New("a frame came unprotected after protection was agreed")

// unwrap takes a frame's call ID and what follows its header.
func (w *wrapper) unwrap(id int32, rest []byte) ([]byte, error) {
	if id != idSASL {
		return nil, errUnwrapped
	}
	m, err := parseSASL(rest)
	if err != nil || m.state != saslWrap {
		return nil, errUnwrapped
	}
	return w.layer.Unwrap(m.token)
}

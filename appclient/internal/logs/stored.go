package logs

import (
	"bufio"
	"compress/zlib"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spindle-yarn/spindle/appclient/filestore"
)

const (
	maxIndexBytes = 64 << 20
	// usualIndexBytes is read from a file's end at once, since each read costs two requests.
	usualIndexBytes = 64 << 10
)

var errDamaged = errors.New("the file is damaged")

// A storedFile is one node's file of aggregated logs.
type storedFile struct {
	store filestore.Store
	path  string
	size  int64
}

// A region is a part of a storedFile.
type region struct {
	offset, length int64
	compression    string
}

// An ending holds the last bytes of a file, and reads further back on demand.
type ending struct {
	file storedFile
	data []byte
}

// from returns the file's bytes from offset to its end.
func (e *ending) from(ctx context.Context, offset int64) ([]byte, error) {
	if offset < 0 || offset > e.file.size {
		return nil, errDamaged
	}
	n := e.file.size - offset
	if n > maxIndexBytes {
		return nil, fmt.Errorf("its index is larger than the limit of %d bytes", maxIndexBytes)
	}
	if n > int64(len(e.data)) {
		data := make([]byte, min(max(n, usualIndexBytes), e.file.size))
		r, err := e.file.store.Open(ctx, e.file.path, e.file.size-int64(len(data)))
		if err != nil {
			return nil, err
		}
		defer r.Close()
		if _, err := io.ReadFull(r, data); err != nil {
			return nil, noEOF(err)
		}
		e.data = data
	}
	return e.data[int64(len(e.data))-n:], nil
}

type readCloser struct {
	io.Reader
	io.Closer
}

// open returns the region's content, after the first skip bytes of it.
func (f storedFile) open(ctx context.Context, r region, skip int64) (io.ReadCloser, error) {
	if r.offset < 0 || r.length < 0 || r.length > f.size-r.offset {
		return nil, errDamaged
	}
	if r.compression == "none" && skip <= r.length {
		r.offset, r.length, skip = r.offset+skip, r.length-skip, 0
	}
	stored, err := f.store.Open(ctx, f.path, r.offset)
	if err != nil {
		return nil, err
	}
	content, err := decompress(io.LimitReader(stored, r.length), r.compression)
	if err == nil {
		err = skipN(content, skip)
	}
	if err != nil {
		return nil, errors.Join(err, stored.Close())
	}
	return readCloser{content, stored}, nil
}

func decompress(r io.Reader, compression string) (io.Reader, error) {
	switch compression {
	case "none":
		return r, nil
	case "gz": // Hadoop's DefaultCodec, which is zlib
		return zlib.NewReader(bufio.NewReaderSize(r, 32<<10))
	}
	return nil, fmt.Errorf("its compression, %.20q, is not supported; none and gz are", compression)
}

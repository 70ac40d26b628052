package logs

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"iter"
	"maps"
	"path"
	"strings"
)

// An IndexedFile holds each log compressed by itself:
//
//	mark (32), logs, index, length of the index (4), mark (32)
//
// The mark is the SHA-256 of the application's ID, and the index is serialized
// Java objects. Under rolling aggregation each upload appends logs and a new index.
const (
	indexedTrailer = 4 + sha256.Size
	checksumSuffix = "-checksum"
)

var errNoTrailer = errors.New("the file is still being written")

// An indexedFile maps a container's ID to its pieces.
type indexedFile map[string][]piece

func (f indexedFile) keys() iter.Seq[string] { return maps.Keys(f) }

func (f indexedFile) pieces(_ context.Context, container, name string) ([]piece, error) {
	var pieces []piece
	for _, p := range f[container] {
		if name == "" || p.name == name {
			pieces = append(pieces, p)
		}
	}
	return pieces, nil
}

func readIndexedFile(ctx context.Context, end *ending) (indexedFile, error) {
	file := end.file
	if file.size < sha256.Size+indexedTrailer {
		return nil, errNoTrailer
	}
	trailer, err := end.from(ctx, file.size-indexedTrailer)
	if err != nil {
		return nil, err
	}
	if mark := sha256.Sum256([]byte(path.Base(path.Dir(file.path)))); !bytes.HasSuffix(trailer, mark[:]) {
		return nil, whyNoTrailer(ctx, file, mark)
	}
	data, err := end.from(ctx, file.size-indexedTrailer-int64(binary.BigEndian.Uint32(trailer)))
	if err != nil {
		return nil, err
	}
	logs := indexedFile{}
	var compression string // comes before the logs, but is reported after them
	err = readJavaObjects(data[:len(data)-indexedTrailer], func(class string, fields javaFields) {
		switch {
		case strings.HasSuffix(class, "$IndexedLogsMeta"):
			compression = fields["compressName"].text
		case strings.HasSuffix(class, "$IndexedFileLogMeta"):
			container, offset, length := fields["containerId"].text, fields["startIndex"].number, fields["fileCompressedSize"].number
			logs[container] = append(logs[container], piece{
				name: fields["fileName"].text,
				size: max(fields["fileSize"].number, 0),
				open: func(ctx context.Context, skip int64) (io.ReadCloser, error) {
					return file.open(ctx, region{offset, length, compression}, skip)
				},
			})
		}
	})
	return logs, err
}

// whyNoTrailer tells an IndexedFile that is not finished from a file of another kind.
func whyNoTrailer(ctx context.Context, file storedFile, mark [sha256.Size]byte) error {
	r, err := file.store.Open(ctx, file.path, 0)
	if err != nil {
		return err
	}
	defer r.Close()
	var first [sha256.Size]byte
	if _, err := io.ReadFull(r, first[:]); err != nil {
		return noEOF(err)
	}
	if first != mark {
		return errors.New("it is neither a TFile nor an IndexedFile")
	}
	return errNoTrailer
}

// readEarlierIndex reads what a file held before the upload that has not ended.
// The node notes that length in a file beside it: name's length (4), name, length (8).
func readEarlierIndex(ctx context.Context, file storedFile, notePath string) (indexedFile, error) {
	r, err := file.store.Open(ctx, notePath, 0)
	if errors.Is(err, fs.ErrNotExist) {
		return indexedFile{}, nil
	} else if err != nil {
		return nil, err
	}
	defer r.Close()
	note, err := io.ReadAll(io.LimitReader(r, 4<<10))
	if err != nil {
		return nil, err
	}
	if name := path.Base(file.path); len(note) != 4+len(name)+8 || string(note[4:4+len(name)]) != name {
		return indexedFile{}, nil
	}
	file.size = min(file.size, int64(binary.BigEndian.Uint64(note[len(note)-8:]))) // a negative size has no trailer
	logs, err := readIndexedFile(ctx, &ending{file: file})
	if errors.Is(err, errNoTrailer) {
		return indexedFile{}, nil
	}
	return logs, err
}

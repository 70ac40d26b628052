package logs

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"strconv"
)

// A TFile is a sequence of keys and values, in compressed blocks:
//
//	file      data blocks, meta blocks, meta index, trailer
//	trailer   offset of the meta index (8), version (4), magic (16)
//	block     for each entry: length, key, value
//	value     chunks, each behind its length, which is negative unless it is the last
//
// Among logs a key is a container's ID, and its value holds each log as name,
// size in decimal, content.
const (
	tfileMagic   = "\xd1\x11\xd3\x68\x91\xb5\xd7\xb6\x39\xdf\x41\x40\x92\xba\xe1\x50"
	tfileTrailer = 8 + 4 + len(tfileMagic)

	maxTFileString = 64 << 10
	maxLogFiles    = 1 << 20 // in one node's file

	// These are kept in memory, and compression lets a small file hold many.
	maxKeyBytes      = 128
	maxNameBytes     = 1 << 10
	maxContainerLogs = 1 << 14
	maxMetaBlocks    = 16
)

// A tfile knows where the value of each key starts.
type tfile struct {
	file   storedFile
	values map[string][]tfileValue
}

type tfileValue struct {
	block  region
	offset int64 // in the block's content
}

func readTFile(ctx context.Context, end *ending) (*tfile, error) {
	file := end.file
	trailer, err := end.from(ctx, file.size-int64(tfileTrailer))
	if err != nil {
		return nil, err
	}
	directory, err := end.from(ctx, int64(binary.BigEndian.Uint64(trailer)))
	if err != nil {
		return nil, err
	}
	meta := map[string]*tfileReader{}
	in := newTFileReader(bytes.NewReader(directory))
	n := in.number()
	if n > maxMetaBlocks {
		return nil, errDamaged
	}
	for ; n > 0 && in.err == nil; n-- {
		name := in.text()
		if r := in.region(in.text()); name == "data:BCFile.index" || name == "data:TFile.index" {
			data, err := end.from(ctx, r.offset)
			if err != nil {
				return nil, err
			}
			content, err := decompress(io.LimitReader(bytes.NewReader(data), r.length), r.compression)
			if err != nil {
				return nil, err
			}
			meta[name] = newTFileReader(io.LimitReader(content, maxIndexBytes))
		}
	}
	if in.err != nil || len(meta) != 2 {
		return nil, errDamaged
	}
	t := &tfile{file: file, values: map[string][]tfileValue{}}
	return t, t.readKeys(ctx, meta["data:BCFile.index"], meta["data:TFile.index"])
}

// readKeys goes through the blocks, which are not sorted.
func (t *tfile) readKeys(ctx context.Context, blocks, lastKeys *tfileReader) error {
	compression := blocks.text()
	lastKeys.text() // the first key
	var end int64
	for n := blocks.number(); n > 0; n-- {
		block := blocks.region(compression)
		lastKeys.number() // the size of what follows
		lastKeys.text()
		entries := lastKeys.number()
		if blocks.err != nil || lastKeys.err != nil || block.offset < end || block.length <= 0 {
			return errDamaged
		}
		end = block.offset + block.length
		if err := t.readBlockKeys(ctx, block, entries); err != nil {
			return err
		}
	}
	return blocks.err
}

// readBlockKeys does not read the last value. A block ends with the entry that
// takes it past 256 KiB, so this reads little however large the logs are.
func (t *tfile) readBlockKeys(ctx context.Context, block region, entries int64) error {
	content, err := t.file.open(ctx, block, 0)
	if err != nil {
		return err
	}
	defer content.Close()
	in := newTFileReader(content)
	for ; entries > 0 && in.err == nil; entries-- {
		key := in.text()
		if len(key) < 2 || len(key) > maxKeyBytes || len(t.values) >= maxLogFiles || len(t.values[key[2:]]) >= 100 {
			return errors.Join(errDamaged, in.err)
		}
		key = key[2:] // behind its length once more, from DataOutput.writeUTF
		t.values[key] = append(t.values[key], tfileValue{block, in.offset})
		if entries > 1 {
			if _, err := io.Copy(io.Discard, &chunkReader{in: in}); err != nil {
				return err
			}
		}
	}
	return in.err
}

func (t *tfile) keys() iter.Seq[string] { return maps.Keys(t.values) }

func (t *tfile) pieces(ctx context.Context, container, name string) ([]piece, error) {
	var pieces []piece
	for _, value := range t.values[container] {
		found, err := t.readLogs(ctx, value, name)
		if err != nil {
			return nil, err
		}
		pieces = append(pieces, found...)
	}
	return pieces, nil
}

// readLogs lists the logs in a value, or only the one called name.
func (t *tfile) readLogs(ctx context.Context, value tfileValue, name string) ([]piece, error) {
	content, err := t.openValue(ctx, value, 0)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	var pieces []piece
	for offset, count := int64(0), 0; count <= maxContainerLogs; count++ {
		logName, err := readUTF(content)
		if errors.Is(err, io.EOF) {
			return pieces, nil
		} else if err != nil {
			return nil, err
		}
		digits, err := readUTF(content)
		if err != nil {
			return nil, noEOF(err)
		}
		size, err := strconv.ParseUint(digits, 10, 62)
		if err != nil {
			return nil, errDamaged
		}
		start := offset + int64(2+len(logName)+2+len(digits))
		p := piece{name: fromModifiedUTF8(logName), size: int64(size), open: func(ctx context.Context, skip int64) (io.ReadCloser, error) {
			return t.openValue(ctx, value, start+skip)
		}}
		if p.name == name {
			return []piece{p}, nil
		} else if name == "" {
			pieces = append(pieces, p)
		}
		if err := skipN(content, p.size); err != nil {
			return nil, err
		}
		offset = start + p.size
	}
	return nil, fmt.Errorf("a container has more than %d logs", maxContainerLogs)
}

func (t *tfile) openValue(ctx context.Context, value tfileValue, skip int64) (io.ReadCloser, error) {
	block, err := t.file.open(ctx, value.block, value.offset)
	if err != nil {
		return nil, err
	}
	content := &chunkReader{in: newTFileReader(block)}
	if err := skipN(content, skip); err != nil {
		return nil, errors.Join(err, block.Close())
	}
	return readCloser{content, block}, nil
}

// readUTF reads the bytes that Java's DataOutput.writeUTF wrote. It returns io.EOF only if there are none.
func readUTF(r io.Reader) (string, error) {
	var length [2]byte
	if _, err := io.ReadFull(r, length[:]); err != nil {
		return "", err
	}
	size := binary.BigEndian.Uint16(length[:])
	if size > maxNameBytes {
		return "", errDamaged
	}
	text := make([]byte, size)
	_, err := io.ReadFull(r, text)
	return string(text), noEOF(err)
}

// A tfileReader decodes a TFile's own numbers and strings. After a failure it returns zero values.
type tfileReader struct {
	r      *bufio.Reader
	offset int64
	err    error
}

func newTFileReader(r io.Reader) *tfileReader { return &tfileReader{r: bufio.NewReader(r)} }

func (in *tfileReader) byte() (b byte) {
	if in.err == nil {
		b, in.err = in.r.ReadByte()
		in.err = noEOF(in.err)
		in.offset++
	}
	return b
}

// number reads a variable-length integer, which is neither Writable's nor
// protobuf's. The first byte gives the number of bytes that follow and, up to
// three, the value's top bits.
func (in *tfileReader) number() int64 {
	value, more := int64(int8(in.byte())), 0
	switch {
	case value >= -32:
	case value >= -72:
		value, more = value+52, 1
	case value >= -104:
		value, more = value+88, 2
	case value >= -120:
		value, more = value+112, 3
	case value <= -124:
		more = int(value + 131)
		value = int64(int8(in.byte()))
	default:
		in.err = errDamaged
	}
	for range more {
		value = value<<8 | int64(in.byte())
	}
	if in.err != nil {
		return 0
	}
	return value
}

func (in *tfileReader) text() string {
	n := in.number()
	if n < 0 || n > maxTFileString {
		in.err = errDamaged
	}
	if in.err != nil {
		return ""
	}
	text := make([]byte, n)
	_, err := io.ReadFull(in.r, text)
	in.offset, in.err = in.offset+n, noEOF(err)
	return string(text)
}

func (in *tfileReader) region(compression string) region {
	r := region{offset: in.number(), length: in.number(), compression: compression}
	in.number() // the size of the content
	return r
}

// A chunkReader reads one value.
type chunkReader struct {
	in   *tfileReader
	left int64
	last bool
}

func (c *chunkReader) Read(p []byte) (int, error) {
	for c.left == 0 {
		if c.last {
			return 0, io.EOF
		}
		length := c.in.number()
		if c.left, c.last = max(length, -length), length >= 0; c.in.err != nil {
			return 0, c.in.err
		}
	}
	if c.left < 0 {
		return 0, errDamaged
	}
	n, err := c.in.r.Read(p[:min(int64(len(p)), c.left)])
	c.left -= int64(n)
	c.in.offset += int64(n)
	return n, noEOF(err)
}

// Package logs reads containers' logs: from the NodeManager while it has them,
// and from the cluster's file system once they are aggregated.
package logs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spindle-yarn/spindle/appclient/filestore"
	"github.com/spindle-yarn/spindle/internal/webclient"
	"github.com/spindle-yarn/spindle/records"
)

const (
	firstPause = 25 * time.Millisecond
	maxPause   = time.Second
)

// ErrIncomplete means that a container's node no longer serves its logs, and
// that they have not been aggregated, or not all of them.
var ErrIncomplete = errors.New("the logs are incomplete")

// Source says where a container's logs are.
type Source struct {
	Container records.ContainerID
	Node      records.NodeID
	// WebAddress is the node's, as host:port or as a URL.
	WebAddress string
	// Owner is the user that the application runs for.
	Owner string
	// Aggregating, if not nil, reports whether nodes are still to upload logs.
	// While they are, a call waits instead of returning ErrIncomplete.
	Aggregating func(context.Context) (bool, error)
}

// File is one of a container's logs.
type File struct {
	Name string
	Size int64
}

// Reader reads logs. It is safe for concurrent use.
type Reader struct {
	nodes   *nodes
	archive *archive
}

// NewReader returns a Reader. It makes no connection.
func NewReader(cfg filestore.Config) *Reader {
	return &Reader{nodes: newNodes(cfg), archive: newArchive(cfg)}
}

// Close releases idle connections.
func (r *Reader) Close() error {
	r.nodes.direct.CloseIdleConnections()
	return r.archive.stores.Close()
}

// List returns a container's logs in order of name. With ErrIncomplete it returns those that it found.
func (r *Reader) List(ctx context.Context, src Source) ([]File, error) {
	var files []File
	pieces, err := r.find(ctx, src, "", func() (err error) {
		files, err = r.nodes.list(ctx, src)
		return err
	})
	sizes := map[string]int64{}
	for _, p := range pieces {
		sizes[p.name] += p.size
	}
	for _, f := range files {
		sizes[f.Name] = f.Size
	}
	files = nil
	for _, name := range slices.Sorted(maps.Keys(sizes)) {
		files = append(files, File{name, sizes[name]})
	}
	if err != nil {
		err = fmt.Errorf("list the logs of %v: %w", src.Container, err)
	}
	return files, err
}

// Aggregated returns the node of each of an application's containers whose logs
// have been uploaded. It needs neither the nodes nor the ResourceManager.
func (r *Reader) Aggregated(ctx context.Context, owner string, app records.ApplicationID) (map[records.ContainerID]records.NodeID, error) {
	if !r.archive.enabled() {
		return nil, nil
	}
	found, err := r.archive.containers(ctx, owner, app)
	if err != nil {
		return nil, fmt.Errorf("list the aggregated logs of %v: %w", app, err)
	}
	return found, nil
}

// Copy writes the log called name to w, from offset on, and returns the number of
// bytes written. A negative offset counts from the end. If there is no such log
// the error matches fs.ErrNotExist. With ErrIncomplete it writes what it found.
func (r *Reader) Copy(ctx context.Context, w io.Writer, src Source, name string, offset int64) (int64, error) {
	c := &cursor{w: w, offset: offset}
	err := checkName(name)
	if err == nil {
		err = r.copy(ctx, c, src, name)
	}
	return c.written, describe(err, src, name)
}

// Follow is like Copy, and goes on writing what the log gains until done reports
// true; it then writes the rest. It waits for a log that does not exist yet and
// for a node that is away, and starts again if the log is truncated.
func (r *Reader) Follow(ctx context.Context, w io.Writer, src Source, name string, offset int64, done func(context.Context) (bool, error)) error {
	if err := checkName(name); err != nil {
		return describe(err, src, name)
	}
	c := &cursor{w: w, offset: offset, rewinds: true}
	for pause := firstPause; ; pause = min(2*pause, maxPause) {
		// Asked before reading, so that the last read comes after the last write.
		if ended, err := done(ctx); err != nil {
			return err
		} else if ended {
			return describe(r.copy(ctx, c, src, name), src, name)
		}
		before := c.written
		if err := r.nodes.copy(ctx, c, src, name); err != nil && !isElsewhere(err) {
			return describe(err, src, name)
		}
		if c.written > before {
			pause = max(pause/4, firstPause)
		}
		if err := sleep(ctx, pause); err != nil {
			return describe(err, src, name)
		}
	}
}

func (r *Reader) copy(ctx context.Context, c *cursor, src Source, name string) error {
	pieces, findErr := r.find(ctx, src, name, func() error { return r.nodes.copy(ctx, c, src, name) })
	var total int64
	for _, p := range pieces {
		total += p.size
	}
	if len(pieces) > 0 {
		c.resolve(total)
	}
	var start int64
	for _, p := range pieces {
		if skip := c.offset - start; skip < p.size {
			if err := copyPiece(ctx, c, p, skip); err != nil {
				return err
			}
		}
		start += p.size
	}
	return findErr
}

func copyPiece(ctx context.Context, c *cursor, p piece, skip int64) error {
	content, err := p.open(ctx, skip)
	if err != nil {
		return err
	}
	defer content.Close()
	return c.copyN(content, p.size-skip)
}

// find runs fromNode. If the node does not have the log called name, or any log
// if name is empty, find returns the aggregated pieces of it.
func (r *Reader) find(ctx context.Context, src Source, name string, fromNode func() error) ([]piece, error) {
	for pause, lastLook := firstPause, false; ; pause = min(2*pause, maxPause) {
		nodeErr := fromNode()
		if nodeErr == nil || !isElsewhere(nodeErr) || ctx.Err() != nil {
			return nil, nodeErr
		}
		pieces, err := r.findAggregated(ctx, src, name, nodeErr)
		if !errors.Is(err, ErrIncomplete) || src.Aggregating == nil || lastLook || !r.archive.enabled() {
			return pieces, err
		}
		pending, err := src.Aggregating(ctx)
		if err == nil && pending {
			err = sleep(ctx, pause)
		}
		if err != nil {
			return pieces, fmt.Errorf("%w: waiting for their aggregation: %w", ErrIncomplete, err)
		}
		lastLook = !pending // the upload may have ended since we looked
	}
}

// findAggregated judges what the file system holds, given why the node did not serve.
func (r *Reader) findAggregated(ctx context.Context, src Source, name string, nodeErr error) ([]piece, error) {
	nodeAway := !errors.Is(nodeErr, fs.ErrNotExist)
	if !r.archive.enabled() {
		if nodeAway {
			return nil, fmt.Errorf("%w: the cluster does not aggregate logs, and %w", ErrIncomplete, nodeErr)
		}
		return nil, nodeErr
	}
	found, err := r.archive.find(ctx, src, name)
	switch {
	case err != nil:
		// Not %w: the node's error must not make this one match fs.ErrNotExist.
		return nil, fmt.Errorf("aggregated logs: %w (and %s)", err, nodeErr.Error())
	case found.unfinished:
		return found.pieces, fmt.Errorf("%w: node %v has not finished uploading them", ErrIncomplete, src.Node)
	case found.rolling && nodeAway:
		return found.pieces, fmt.Errorf("%w: they are uploaded in parts, and %w", ErrIncomplete, nodeErr)
	case len(found.pieces) > 0:
		return found.pieces, nil
	case len(found.indexes) > 0 && !found.rolling:
		return nil, fmt.Errorf("%w among the aggregated logs of node %v", fs.ErrNotExist, src.Node)
	case len(found.indexes) == 0 && (nodeAway || errors.Is(nodeErr, errForgotten)):
		return nil, fmt.Errorf("%w: none have been aggregated, and %w", ErrIncomplete, nodeErr)
	}
	return nil, nodeErr
}

// isElsewhere reports whether a node's error leaves hope of finding the log later or in another place.
func isElsewhere(err error) bool {
	if _, ours := errors.AsType[writeError](err); ours {
		return false
	}
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNoAddress) || webclient.Transient(err)
}

func checkName(name string) error {
	if name == "" || name == "." || name == ".." || strings.ContainsAny(name, "/\r\n") {
		return errors.New("that is not the name of a file")
	}
	return nil
}

func describe(err error, src Source, name string) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("read log %q of %v: %w", name, src.Container, err)
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// A cursor is a place in a log that survives a change of source.
type cursor struct {
	w       io.Writer
	offset  int64 // negative, counting from the end, until the length is known
	written int64
	rewinds bool // whether to start again when a node's log has shrunk
}

// resolve makes the offset count from the start of a log of the given length.
func (c *cursor) resolve(length int64) {
	if c.offset < 0 {
		c.offset = max(length+c.offset, 0)
	}
}

// A writeError comes from the caller's writer, not from the cluster.
type writeError struct{ error }

func (e writeError) Unwrap() error { return e.error }

func (c *cursor) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.offset += int64(n)
	c.written += int64(n)
	if err != nil {
		return n, writeError{err}
	}
	return n, nil
}

func (c *cursor) copyN(r io.Reader, n int64) error {
	_, err := io.CopyN(c, r, n)
	return noEOF(err)
}

func skipN(r io.Reader, n int64) error {
	_, err := io.CopyN(io.Discard, r, n)
	return noEOF(err)
}

// noEOF is for places where more input was due.
func noEOF(err error) error {
	if err == io.EOF { //nolint:errorlint // a wrapped one already says where it came from
		return io.ErrUnexpectedEOF
	}
	return err
}

// Package journal keeps a fleet's memory across AM attempts, in a directory of
// files that are each written once, so that it needs neither append nor flush
// from the file system.
package journal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"

	"github.com/spindle-yarn/spindle/appclient/filestore"
)

const (
	// checkpointEvery bounds the files that a recovery has to read.
	checkpointEvery = 256
	maxSegmentBytes = 1 << 30
)

// Journal is an open journal. It is not safe for concurrent use.
type Journal struct {
	store filestore.Store
	dir   string
	state State
	last  name // the newest segment that was written
}

// Open reads the journal in dir, which need not exist, and takes it over.
func Open(ctx context.Context, store filestore.Store, dir string) (*Journal, error) {
	j := &Journal{store: store, dir: dir, state: State{}}
	if err := store.MkdirAll(ctx, dir, 0o700); err != nil {
		return nil, err
	}
	names, err := j.list(ctx)
	if err != nil {
		return nil, err
	}
	next := name{generation: 1}
	if len(names) > 0 {
		next.generation = names[len(names)-1].generation + 1
	}
	if err := j.recover(ctx, names); err != nil {
		return nil, err
	}
	return j, j.checkpoint(ctx, next)
}

// State is what the journal holds. It is valid until the next Append.
func (j *Journal) State() State { return j.state }

// Append returns once the entries are stored, all or none. After an error it
// can be called again with the same entries.
func (j *Journal) Append(ctx context.Context, entries []Entry) error {
	for _, e := range entries {
		j.state.apply(e)
	}
	next := name{j.last.generation, j.last.sequence + 1, entriesKind}
	if next.sequence%checkpointEvery == 0 {
		return j.checkpoint(ctx, next)
	}
	return j.write(ctx, next, segment{Entries: entries})
}

// Remove deletes the journal.
func (j *Journal) Remove(ctx context.Context) error { return j.store.RemoveAll(ctx, j.dir) }

func (j *Journal) write(ctx context.Context, n name, s segment) error {
	data, err := s.encode()
	if err == nil {
		_, err = j.store.Create(ctx, j.path(n), bytes.NewReader(data), 0o600)
	}
	if err == nil {
		j.last = n
	}
	return err
}

// checkpoint writes the whole state and then deletes what that replaces. Files
// that cannot be deleted do no harm, and the next checkpoint tries again.
func (j *Journal) checkpoint(ctx context.Context, n name) error {
	n.kind = checkpointKind
	if err := j.write(ctx, n, segment{State: j.state}); err != nil {
		return err
	}
	names, _ := j.list(ctx)
	for _, old := range names {
		if old.compare(n) >= 0 || j.store.RemoveAll(ctx, j.path(old)) != nil {
			break
		}
	}
	return nil
}

// recover replays the last checkpoint and what follows it. Only the last
// segment of a generation can be torn, and nothing acted on what it says.
func (j *Journal) recover(ctx context.Context, names []name) error {
	var newestFirst []segment
	var later name
	for i, n := range slices.Backward(names) {
		if len(newestFirst) > 0 && (n.generation != later.generation || n.sequence != later.sequence-1) {
			break
		}
		s, err := j.read(ctx, n)
		if errors.Is(err, errTorn) && (i == len(names)-1 || names[i+1].generation != n.generation) {
			continue
		}
		if err != nil {
			return fmt.Errorf("read %s: %w", j.store.URL(j.path(n)), err)
		}
		newestFirst, later = append(newestFirst, s), n
		if n.kind == checkpointKind {
			j.replay(newestFirst)
			return nil
		}
	}
	if len(newestFirst) > 0 {
		return fmt.Errorf("the file before %s: %w", j.store.URL(j.path(later)), fs.ErrNotExist)
	}
	return nil
}

func (j *Journal) replay(newestFirst []segment) {
	for _, s := range slices.Backward(newestFirst) {
		if s.State != nil {
			j.state = s.State
		}
		for _, e := range s.Entries {
			j.state.apply(e)
		}
	}
}

func (j *Journal) read(ctx context.Context, n name) (segment, error) {
	file, err := j.store.Open(ctx, j.path(n), 0)
	if err != nil {
		return segment{}, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, maxSegmentBytes+1))
	if err != nil {
		return segment{}, err
	}
	if len(data) > maxSegmentBytes {
		return segment{}, fmt.Errorf("the file is larger than %d bytes", maxSegmentBytes)
	}
	return decode(data)
}

// list returns the segments, oldest first.
func (j *Journal) list(ctx context.Context) (names []name, _ error) {
	for info, err := range j.store.List(ctx, j.dir) {
		if err != nil {
			return nil, err
		}
		if n, ok := parseName(info.Name); ok {
			names = append(names, n)
		}
	}
	slices.SortFunc(names, name.compare)
	return names, nil
}

func (j *Journal) path(n name) string { return path.Join(j.dir, n.String()) }

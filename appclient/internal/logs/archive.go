package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-multierror"
	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/spindle-yarn/spindle/appclient/filestore"
	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/records"
)

const cachedIndexes = 64

// A piece is one upload of one log. A log has several if the node aggregates while the application runs.
type piece struct {
	name string
	size int64
	open func(ctx context.Context, skip int64) (io.ReadCloser, error)
}

// An index finds the pieces in one node's file. An empty name means all logs.
type index interface {
	pieces(ctx context.Context, container, name string) ([]piece, error)
}

// A format is one of the cluster's yarn.log-aggregation.file-formats.
type format struct {
	root     string // a URL, or a path on the default file system
	suffixes []string
	class    string
}

func formats(c *conf.Config) []format {
	var all []format
	for _, name := range c.Strings("yarn.log-aggregation.file-formats") {
		own := "yarn.log-aggregation." + name
		f := format{
			root:  cmp.Or(c.Trimmed(own+".remote-app-log-dir"), c.Trimmed("yarn.nodemanager.remote-app-log-dir")),
			class: c.Trimmed("yarn.log-aggregation.file-controller." + name + ".class"),
		}
		if suffix := c.Trimmed(own + ".remote-app-log-dir-suffix"); suffix != "" {
			f.suffixes = []string{suffix}
		} else {
			// Older releases do not add the format's name.
			suffix = c.Trimmed("yarn.nodemanager.remote-app-log-dir-suffix")
			f.suffixes = []string{suffix + "-" + strings.ToLower(name), suffix}
		}
		all = append(all, f)
	}
	return all
}

// directories lists where an application's files can be, the newest layout first.
func (f format) directories(root, owner string, app records.ApplicationID) []string {
	var dirs []string
	for _, suffix := range f.suffixes {
		dirs = append(dirs,
			path.Join(root, owner, "bucket-"+suffix, fmt.Sprintf("%04d", app.Number%10000), app.String()),
			path.Join(root, owner, suffix, app.String()))
	}
	return dirs
}

// Directories returns where the cluster aggregates logs, if it does, as locations for filestore.Open.
func Directories(c *conf.Config) []string {
	if !c.Bool("yarn.log-aggregation-enable") {
		return nil
	}
	var roots []string
	for _, f := range formats(c) {
		if !slices.Contains(roots, f.root) {
			roots = append(roots, f.root)
		}
	}
	return roots
}

// An archive reads aggregated logs.
type archive struct {
	cfg filestore.Config

	mu      sync.Mutex
	stores  map[string]rootedStore
	indexes *simplelru.LRU[fileVersion, index]
}

type rootedStore struct {
	filestore.Store
	root string
}

type fileVersion struct {
	url            string
	size, modified int64
}

func newArchive(cfg filestore.Config) *archive {
	indexes, _ := simplelru.NewLRU[fileVersion, index](cachedIndexes, nil) // fails only for a size below 1
	return &archive{cfg: cfg, stores: map[string]rootedStore{}, indexes: indexes}
}

func (a *archive) enabled() bool { return a.cfg.Conf.Bool("yarn.log-aggregation-enable") }

func (a *archive) close() error {
	a.mu.Lock()
	defer a.mu.Unlock()
	var failures *multierror.Error
	for _, s := range a.stores {
		failures = multierror.Append(failures, s.Close())
	}
	return failures.ErrorOrNil()
}

func (a *archive) store(location string) (s rootedStore, err error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	s, ok := a.stores[location]
	if !ok {
		if s.Store, s.root, err = filestore.Open(a.cfg, location); err == nil {
			a.stores[location] = s
		}
	}
	return s, err
}

// uploads is what one node has uploaded for an application.
type uploads struct {
	pieces     []piece // of the log wanted, oldest first
	files      int
	rolling    bool // the node uploads from time to time, not once at the end
	unfinished bool // an upload is under way, or was cut short
}

func (a *archive) find(ctx context.Context, src Source, name string) (uploads, error) {
	if checkName(src.Owner) != nil {
		return uploads{}, fmt.Errorf("the application's owner, %q, is not a user's name", src.Owner)
	}
	node := strings.ReplaceAll(src.Node.String(), ":", "_")
	for _, f := range formats(a.cfg.Conf) {
		store, err := a.store(f.root)
		if err != nil {
			return uploads{}, err
		}
		for _, dir := range f.directories(store.root, src.Owner, src.Container.Attempt.Application) {
			files, err := nodeFiles(ctx, store, dir, node)
			if err != nil {
				return uploads{}, err
			}
			if len(files) > 0 {
				return a.read(ctx, f, store, dir, files, node, src.Container.String(), name)
			}
		}
	}
	return uploads{}, nil
}

// nodeFiles returns a node's files in dir: NODE or, under rolling aggregation,
// NODE_TIME for each upload; and NODE.tmp and NODE-checksum, which mark an upload in progress.
func nodeFiles(ctx context.Context, store filestore.Store, dir, node string) ([]filestore.Info, error) {
	// The usual case needs no listing of thousands of nodes.
	if info, err := store.Stat(ctx, path.Join(dir, node)); !errors.Is(err, fs.ErrNotExist) {
		return []filestore.Info{info}, err
	}
	var files []filestore.Info
	for info, err := range store.List(ctx, dir) {
		if errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return nil, err
		}
		if strings.HasSuffix(info.Name, ".har") {
			return nil, fmt.Errorf("%s is a Hadoop archive, which only `yarn logs` reads", store.URL(path.Join(dir, info.Name)))
		}
		if rest, ok := strings.CutPrefix(info.Name, node); ok && (rest == "" || strings.ContainsAny(rest[:1], "_.-")) {
			files = append(files, info)
		}
	}
	return files, nil
}

func (a *archive) read(ctx context.Context, f format, store filestore.Store, dir string, files []filestore.Info, node, container, name string) (uploads, error) {
	var found uploads
	for _, info := range files {
		if info.Name == node+".tmp" || info.Name == node+checksumSuffix {
			found.unfinished = found.unfinished || info.Name == node+".tmp"
			continue
		}
		found.files++
		found.rolling = found.rolling || info.Name != node
		file := storedFile{store, path.Join(dir, info.Name), info.Size}
		idx, err := a.index(ctx, f, file, info)
		if errors.Is(err, errNoTrailer) {
			found.unfinished = true
			idx, err = readEarlierIndex(ctx, file, path.Join(dir, node+checksumSuffix))
		}
		var pieces []piece
		if err == nil {
			pieces, err = idx.pieces(ctx, container, name)
		}
		if err != nil {
			return uploads{}, fmt.Errorf("%s: %w", store.URL(file.path), err)
		}
		found.pieces = append(found.pieces, pieces...)
	}
	return found, nil
}

// index reads a file's index once for all the containers in it.
func (a *archive) index(ctx context.Context, f format, file storedFile, info filestore.Info) (idx index, err error) {
	key := fileVersion{file.store.URL(file.path), info.Size, info.ModTime.UnixMilli()}
	a.mu.Lock()
	idx, ok := a.indexes.Get(key)
	a.mu.Unlock()
	if ok {
		return idx, nil
	}
	switch path.Ext(f.class) {
	case ".LogAggregationTFileController":
		idx, err = readTFile(ctx, file)
	case ".LogAggregationIndexedFileController":
		idx, err = readIndexedFile(ctx, file)
	default:
		err = fmt.Errorf("the log format of class %q is not supported", f.class)
	}
	if err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.indexes.Add(key, idx)
	return idx, nil
}

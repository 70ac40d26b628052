package logs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/sync/errgroup"

	"github.com/spindle-yarn/spindle/appclient/filestore"
	"github.com/spindle-yarn/spindle/appclient/internal/stores"
	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/records"
)

const (
	cachedIndexes = 64
	parallelReads = 8
)

// A piece is one upload of one log. A log has several if the node aggregates while the application runs.
type piece struct {
	name string
	size int64
	open func(ctx context.Context, skip int64) (io.ReadCloser, error)
}

// An index finds the pieces in one node's file. An empty name means all logs.
type index interface {
	pieces(ctx context.Context, container, name string) ([]piece, error)
	// keys returns the IDs of the containers, and perhaps other text.
	keys() iter.Seq[string]
}

// A format is one of the cluster's yarn.log-aggregation.file-formats.
type format struct {
	root     string // a URL, or a path on the default file system
	suffixes []string
}

func formats(c *conf.Config) []format {
	var all []format
	for _, name := range c.Strings("yarn.log-aggregation.file-formats") {
		own := "yarn.log-aggregation." + name
		f := format{
			root: cmp.Or(c.Trimmed(own+".remote-app-log-dir"), c.Trimmed("yarn.nodemanager.remote-app-log-dir")),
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
	stores stores.Pool

	mu      sync.Mutex
	indexes *simplelru.LRU[fileVersion, index]
}

type fileVersion struct {
	url            string
	size, modified int64
}

func newArchive(cfg filestore.Config) *archive {
	indexes, _ := simplelru.NewLRU[fileVersion, index](cachedIndexes, nil) // fails only for a size below 1
	return &archive{stores: stores.Pool{Config: cfg}, indexes: indexes}
}

func (a *archive) enabled() bool { return a.stores.Config.Conf.Bool("yarn.log-aggregation-enable") }

// uploads is what one node has uploaded for an application.
type uploads struct {
	pieces     []piece // of the log wanted, oldest first
	indexes    []index // one for each file
	rolling    bool    // the node uploads from time to time, not once at the end
	unfinished bool    // an upload is under way, or was cut short
}

// A folder is a place where an application's files can be.
type folder struct {
	store filestore.Store
	dir   string
}

func (a *archive) folders(owner string, app records.ApplicationID) ([]folder, error) {
	if checkName(owner) != nil {
		return nil, fmt.Errorf("the application's owner, %q, is not a user's name", owner)
	}
	var folders []folder
	for _, f := range formats(a.stores.Config.Conf) {
		root, err := a.stores.Resolve(f.root)
		if err != nil {
			return nil, err
		}
		for _, dir := range f.directories(root.Path, owner, app) {
			folders = append(folders, folder{root.Store, dir})
		}
	}
	return folders, nil
}

func (a *archive) find(ctx context.Context, src Source, name string) (uploads, error) {
	folders, err := a.folders(src.Owner, src.Container.Attempt.Application)
	if err != nil {
		return uploads{}, err
	}
	for _, f := range folders {
		// The usual case needs no listing of thousands of nodes.
		info, err := f.store.Stat(ctx, path.Join(f.dir, fileNameOf(src.Node)))
		files := []filestore.Info{info}
		if errors.Is(err, fs.ErrNotExist) {
			var all map[records.NodeID][]filestore.Info
			all, err = f.list(ctx)
			files = all[src.Node]
		}
		if err != nil {
			return uploads{}, err
		}
		if len(files) == 0 {
			continue
		}
		found, err := a.read(ctx, f, src.Node, files)
		for _, idx := range found.indexes {
			pieces, err := idx.pieces(ctx, src.Container.String(), name)
			if err != nil {
				return uploads{}, fmt.Errorf("%s: %w", f.store.URL(path.Join(f.dir, fileNameOf(src.Node))), err)
			}
			found.pieces = append(found.pieces, pieces...)
		}
		return found, err
	}
	return uploads{}, nil
}

// containers returns the node of each container that has uploaded logs.
func (a *archive) containers(ctx context.Context, owner string, app records.ApplicationID) (map[records.ContainerID]records.NodeID, error) {
	folders, err := a.folders(owner, app)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	found := map[records.ContainerID]records.NodeID{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for _, f := range folders {
		nodes, err := f.list(ctx)
		if err != nil {
			return nil, cmp.Or(group.Wait(), err)
		}
		for node, files := range nodes {
			group.Go(func() error {
				uploaded, err := a.read(ctx, f, node, files)
				mu.Lock()
				defer mu.Unlock()
				for _, idx := range uploaded.indexes {
					for key := range idx.keys() {
						if id, err := records.ParseContainerID(key); err == nil {
							found[id] = node
						}
					}
				}
				return err
			})
		}
	}
	return found, group.Wait()
}

func fileNameOf(node records.NodeID) string { return strings.ReplaceAll(node.String(), ":", "_") }

// nodeFileName matches HOST_PORT and, under rolling aggregation, HOST_PORT_TIME for
// each upload; and HOST_PORT.tmp and HOST_PORT-checksum, which mark an upload in progress.
var nodeFileName = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^(.+)_(\d{1,5})(_\d{6,}|\.tmp|` + checksumSuffix + `)?$`)
})

// list returns each node's files, oldest first.
func (f folder) list(ctx context.Context) (map[records.NodeID][]filestore.Info, error) {
	files := map[records.NodeID][]filestore.Info{}
	for info, err := range f.store.List(ctx, f.dir) {
		if errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return nil, err
		}
		if strings.HasSuffix(info.Name, ".har") {
			return nil, fmt.Errorf("%s is a Hadoop archive, which only `yarn logs` reads", f.store.URL(path.Join(f.dir, info.Name)))
		}
		if m := nodeFileName().FindStringSubmatch(info.Name); m != nil && info.Name[0] != '.' {
			if node, err := records.ParseNodeID(m[1] + ":" + m[2]); err == nil {
				files[node] = append(files[node], info)
			}
		}
	}
	return files, nil
}

// read reads the indexes of one node's files.
func (a *archive) read(ctx context.Context, f folder, node records.NodeID, files []filestore.Info) (uploads, error) {
	var found uploads
	base := fileNameOf(node)
	for _, info := range files {
		if info.Name == base+".tmp" || info.Name == base+checksumSuffix {
			// A checksum file outlasts an upload that had nothing to add.
			found.unfinished = found.unfinished || info.Name == base+".tmp"
			continue
		}
		found.rolling = found.rolling || info.Name != base
		file := storedFile{f.store, path.Join(f.dir, info.Name), info.Size}
		idx, err := a.index(ctx, file, info)
		if errors.Is(err, errNoTrailer) {
			found.unfinished = true
			idx, err = readEarlierIndex(ctx, file, path.Join(f.dir, base+checksumSuffix))
		}
		if err != nil {
			return uploads{}, fmt.Errorf("%s: %w", f.store.URL(file.path), err)
		}
		found.indexes = append(found.indexes, idx)
	}
	return found, nil
}

// index reads a file's index once for all the containers in it.
func (a *archive) index(ctx context.Context, file storedFile, info filestore.Info) (idx index, err error) {
	key := fileVersion{file.store.URL(file.path), info.Size, info.ModTime.UnixMilli()}
	a.mu.Lock()
	idx, ok := a.indexes.Get(key)
	a.mu.Unlock()
	if ok {
		return idx, nil
	}
	if idx, err = readIndex(ctx, file); err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.indexes.Add(key, idx)
	return idx, nil
}

// readIndex tells the formats apart by their last bytes.
func readIndex(ctx context.Context, file storedFile) (index, error) {
	end := &ending{file: file}
	last, err := end.from(ctx, max(file.size-int64(len(tfileMagic)), 0))
	if err != nil {
		return nil, err
	}
	if string(last) == tfileMagic {
		return readTFile(ctx, end)
	}
	return readIndexedFile(ctx, end)
}

package appclient

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/spindle-yarn/spindle/appclient/filestore"
	"github.com/spindle-yarn/spindle/appclient/internal/stores"
	"github.com/spindle-yarn/spindle/records"
)

const (
	stagingDirKey   = "spindle.staging.dir"
	parallelUploads = 8
)

// removeDir works after ctx has ended.
func removeDir(ctx context.Context, dir stores.Location) error {
	ctx, cancel := cleanUpContext(ctx)
	defer cancel()
	return dir.Store.RemoveAll(ctx, dir.Path)
}

const notRemoved = "staged files were not removed"

// discard only logs a failure, which a later submission's sweep makes up for.
func (c *Client) discard(ctx context.Context, dir stores.Location) {
	if err := removeDir(ctx, dir); err != nil {
		c.cfg.Logger.Warn(notRemoved, "error", err)
	}
}

// stagingDir is empty if the user's home is to be used.
func (c *Client) stagingDir() string {
	return cmp.Or(c.cfg.StagingDir, c.cfg.Conf.Trimmed(stagingDirKey))
}

func (c *Client) stagingRoot(ctx context.Context) (stores.Location, error) {
	root, err := c.stores.Resolve(cmp.Or(c.stagingDir(), "/"))
	if err != nil || c.stagingDir() != "" {
		return root, err
	}
	root.Path, err = root.Store.Home(ctx)
	return root.Join(".spindle"), err
}

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// stagedName is the name of the copy of the i-th source. It keeps the end of
// the original, in characters that no file system or launch script minds.
func (s source) stagedName(i int) string {
	const keep = 100
	name := unsafeInName.ReplaceAllString(s.base, "_")
	return fmt.Sprintf("%d-%s", i, name[max(len(name)-keep, 0):])
}

// stage puts the plan's sources where nodes can fetch them. It returns them by
// name, and the URL of the directory that it made, if it needed one.
func (a *Application) stage(ctx context.Context, p *plan) (map[string]records.LocalResource, string, error) {
	c := a.client
	meter := &meter{report: func(now Progress) {
		if a.console.staging(now); p.Progress != nil {
			p.Progress(now)
		}
	}}
	for _, s := range p.sources {
		if s.remote == "" {
			meter.TotalFiles++
			meter.TotalBytes += s.size
		}
	}

	var (
		dir    stores.Location
		dirURL string
	)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelUploads)
	if meter.TotalFiles > 0 {
		root, err := c.stagingRoot(ctx)
		if err != nil {
			return nil, "", fmt.Errorf("find the staging directory: %w", err)
		}
		// Nobody can make a directory ahead of us if they cannot guess its name.
		dir = root.Join(a.id.String() + "-" + strings.ToLower(rand.Text()[:12]))
		a.staged, dirURL = &dir, dir.String()
		if err := dir.Store.MkdirAll(ctx, dir.Path, 0o700); err != nil {
			if ctx.Err() == nil {
				a.staged = nil // removing it would fail in the same way
			}
			return nil, "", fmt.Errorf("make the staging directory (the setting %s chooses another): %w", stagingDirKey, err)
		}
		group.Go(func() error { c.sweep(ctx, root, a.id); return nil })
	}

	staged := make([]records.LocalResource, len(p.sources))
	for i, s := range p.sources {
		group.Go(func() (err error) {
			if s.remote != "" {
				staged[i], err = c.inPlace(ctx, s)
			} else {
				staged[i], err = upload(ctx, s, dir.Join(s.stagedName(i)), meter)
			}
			if err != nil {
				return fmt.Errorf("stage %s: %w", s.name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, "", err
	}
	files := make(map[string]records.LocalResource, len(staged))
	for i, s := range p.sources {
		files[s.name] = staged[i]
	}
	return files, dirURL, nil
}

func (c *Client) inPlace(ctx context.Context, s source) (records.LocalResource, error) {
	at, err := c.stores.Resolve(s.remote)
	if err != nil {
		return records.LocalResource{}, err
	}
	info, err := at.Store.Stat(ctx, at.Path)
	// A file that outlives the application may as well stay in the nodes' caches.
	return records.LocalResource{
		URL: at.String(), ModTime: info.ModTime, Size: info.Size, Type: s.kind, Visibility: records.PrivateVisibility,
	}, err
}

func upload(ctx context.Context, s source, to stores.Location, m *meter) (records.LocalResource, error) {
	if err := ctx.Err(); err != nil {
		return records.LocalResource{}, err
	}
	content, err := s.open()
	if err != nil {
		return records.LocalResource{}, err
	}
	defer content.Close()
	counted := &meteredReader{Reader: content, meter: m, left: s.size}
	info, err := to.Store.Create(ctx, to.Path, counted, 0o600)
	if err != nil {
		return records.LocalResource{}, err
	}
	m.add(1, counted.left)
	return records.LocalResource{URL: to.String(), ModTime: info.ModTime, Size: info.Size, Type: s.kind}, nil
}

// A meter adds up the progress of parallel uploads.
type meter struct {
	mu sync.Mutex
	Progress
	report func(Progress)
}

func (m *meter) add(files int, bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.Files += files
	m.Bytes += bytes
	m.report(m.Progress)
}

// A meteredReader counts no more than was expected: a tar stream is longer than its files.
type meteredReader struct {
	io.Reader
	meter *meter
	left  int64
}

func (r *meteredReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if counted := min(int64(n), r.left); counted > 0 {
		r.left -= counted
		r.meter.add(0, counted)
	}
	return n, err
}

const (
	maxSwept = 20
	// longestStaging is far more than any submitter takes between making its directory and submitting.
	longestStaging = 7 * 24 * time.Hour
)

var stagedDirName = regexp.MustCompile(`^(application_\d+_\d+)-[a-z2-7]{12}$`)

// sweep removes directories whose submitter and AM both went before they could,
// a few at a time. It does its best and reports nothing.
func (c *Client) sweep(ctx context.Context, root stores.Location, current records.ApplicationID) {
	type candidate struct {
		filestore.Info
		id records.ApplicationID
	}
	var found []candidate
	owner := ""
	for info, err := range root.Store.List(ctx, root.Path) {
		if err != nil {
			return
		}
		match := stagedDirName.FindStringSubmatch(info.Name)
		if match == nil || info.Mode&fs.ModeDir == 0 {
			continue
		}
		if id, err := records.ParseApplicationID(match[1]); id == current {
			owner = info.Owner
		} else if err == nil {
			found = append(found, candidate{info, id})
		}
	}
	found = slices.DeleteFunc(found, func(dir candidate) bool { return dir.Owner != owner })
	// Start somewhere else each time, so that those that must stay hide no others.
	for i := range min(len(found), maxSwept) {
		dir := found[(int(current.Number)*maxSwept+i)%len(found)]
		r, err := c.Application(dir.id).report(ctx)
		// An ID that the RM neither knows nor issued may be another cluster's.
		forgotten := errors.Is(err, records.ErrApplicationNotFound) &&
			dir.id.ClusterTimestamp == current.ClusterTimestamp && time.Since(dir.ModTime) > longestStaging
		if forgotten || r.State.Ended() {
			c.discard(ctx, root.Join(dir.Name))
		}
	}
}

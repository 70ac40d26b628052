package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"github.com/spindle-yarn/spindle/records"
)

type cacheKey struct {
	url, pattern string
	modified     int64
	kind         records.LocalResourceType
	visibility   records.Visibility
}

// download is one copy of a file, which containers share.
type download struct {
	once sync.Once
	dir  string
	path string
	err  error
}

// Localize returns the path of a copy of the file, unpacked if it is an archive.
func (h *Host) Localize(ctx context.Context, file records.LocalResource) (string, error) {
	key := cacheKey{file.URL, file.Pattern, file.ModTime.UnixMilli(), file.Type, file.Visibility}
	h.mu.Lock()
	d := h.cache[key]
	if d == nil {
		h.downloads++
		d = &download{dir: filepath.Join(h.dir, "filecache", strconv.Itoa(h.downloads))}
		h.cache[key] = d
	}
	h.mu.Unlock()
	d.once.Do(func() {
		if d.path, d.err = fetch(file, d.dir); d.err != nil {
			h.mu.Lock()
			delete(h.cache, key)
			h.mu.Unlock()
		}
	})
	return d.path, errors.Join(d.err, ctx.Err())
}

// Link localizes a file for a container that is running.
func (h *Host) Link(ctx context.Context, id records.ContainerID, name string, file records.LocalResource) error {
	path, err := h.Localize(ctx, file)
	if err != nil {
		return err
	}
	if !filepath.IsLocal(name) {
		return errLinkName(name)
	}
	if err := os.Symlink(path, filepath.Join(h.WorkDir(id), name)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil // a node keeps the link that is there
}

func errLinkName(name string) error {
	return fmt.Errorf("link name %q leaves the working directory", name)
}

func fetch(file records.LocalResource, dir string) (string, error) {
	u, err := url.Parse(file.URL)
	if err != nil {
		return "", err
	}
	if u.Scheme != "file" && u.Scheme != "" {
		return "", fmt.Errorf("the fake cluster localizes only file: URLs, not %s", file.URL)
	}
	src, err := os.Open(u.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("java.io.FileNotFoundException: File file:%s does not exist", u.Path)
	} else if err != nil {
		return "", err
	}
	defer src.Close()
	info, err := src.Stat()
	if err != nil {
		return "", err
	}
	if got, want := info.ModTime(), file.ModTime; got.UnixMilli() != want.UnixMilli() {
		const layout = "2006-01-02T15:04:05.000-0700"
		return "", fmt.Errorf("java.io.IOException: Resource file:%s changed on src filesystem - expected: %q, was: %q",
			u.Path, want.Format(layout), got.Format(layout))
	}
	if file.Visibility == records.PublicVisibility && !isPublic(u.Path, 0o004) {
		return "", fmt.Errorf("java.io.IOException: Resource file:%s is not publicly accessible and as such cannot be part of the public cache", u.Path)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return "", err
	}
	defer root.Close()
	path := filepath.Join(dir, info.Name())
	if info.IsDir() {
		err = os.CopyFS(path, os.DirFS(u.Path))
	} else {
		err = unpack(root, src, info, file)
	}
	if err != nil {
		return "", fmt.Errorf("localize %s: %w", file.URL, err)
	}
	return path, seal(root)
}

// isPublic reports whether others have perm on path and can reach it.
func isPublic(path string, perm fs.FileMode) bool {
	info, err := os.Stat(path)
	if err != nil || info.Mode()&perm == 0 {
		return false
	}
	parent := filepath.Dir(path)
	return parent == path || isPublic(parent, 0o001)
}

// seal makes every file executable and read-only, as a node does.
func seal(root *os.Root) error {
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		return root.Chmod(name, 0o500)
	})
}

// write creates a file in root. No process is started while it is open: the
// child would hold it open for a moment, in which it could not be executed.
func write(root *os.Root, name string, from io.Reader) error {
	if err := root.MkdirAll(filepath.Dir(name), 0o700); err != nil {
		return err
	}
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	f, err := root.Create(name)
	if err != nil {
		return err
	}
	_, err = io.Copy(f, from)
	return errors.Join(err, f.Close())
}

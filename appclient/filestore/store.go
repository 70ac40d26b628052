package filestore

import (
	"context"
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"iter"
	"path"
	"time"
)

// Store is a file system that the cluster's nodes can read. Paths are absolute
// and separated by slashes. Errors match [fs.ErrNotExist], [fs.ErrExist] and
// [fs.ErrPermission] where those apply. A Store is safe for concurrent use.
type Store interface {
	// Stat describes a file or a directory.
	Stat(ctx context.Context, path string) (Info, error)
	// List yields the entries of a directory. ASCII names come in order.
	List(ctx context.Context, dir string) iter.Seq2[Info, error]
	// Open reads a file from offset to its end. The context covers the reading too.
	Open(ctx context.Context, path string, offset int64) (io.ReadCloser, error)
	// Create streams content into a file, in a directory that exists, and returns
	// what the store says of the finished file. The file appears, or replaces an
	// earlier one, whole or not at all. Meanwhile the directory holds an entry
	// whose name starts with a dot.
	Create(ctx context.Context, path string, content io.Reader, perm fs.FileMode) (Info, error)
	// MkdirAll makes a directory and its missing parents, with exactly perm.
	// Directories that exist stay as they are.
	MkdirAll(ctx context.Context, dir string, perm fs.FileMode) error
	// Rename moves a file or a directory. It replaces a file at to in one step.
	Rename(ctx context.Context, from, to string) error
	// RemoveAll removes a file, or a directory with all that is in it. A path that
	// does not exist is no error.
	RemoveAll(ctx context.Context, path string) error
	// Home returns the user's home directory, which may not exist.
	Home(ctx context.Context) (string, error)
	// URL returns the name by which a node fetches the file, for records.LocalResource.
	URL(path string) string
	// Close releases idle connections.
	Close() error
}

// Info describes a file or a directory.
type Info struct {
	// Name is the last element of the path.
	Name string
	Size int64
	// ModTime is the stored time, to the millisecond, as a node will compare it.
	ModTime time.Time
	// Mode holds the permissions, and fs.ModeDir and fs.ModeSticky.
	Mode fs.FileMode
	// Owner is a user's name, or "" where the store has none.
	Owner string
}

var (
	errRelativePath = errors.New("the path is not absolute")
	errRemoveRoot   = errors.New("the root directory cannot be removed")
	errNotDirectory = errors.New("not a directory")
	errBadOffset    = errors.New("the offset is negative")
)

// uploadPath returns a fresh name beside target, to write under until all is written.
func uploadPath(target string) string {
	return path.Join(path.Dir(target), ".upload-"+rand.Text())
}

// A contextReader stops reading when its context ends.
type contextReader struct {
	ctx context.Context // Read has no parameter for it
	io.Reader
}

func (r contextReader) Read(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	return r.Reader.Read(p)
}

package filestore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"
)

// Local returns this machine's file system. It serves a cluster whose nodes all
// mount the directories used, under the same paths.
func Local() Store { return local{} }

type local struct{}

// native checks a call's context and path, and returns the operating system's name for the path.
func native(ctx context.Context, op, path string) (string, error) {
	name := filepath.FromSlash(path)
	if rest := strings.TrimPrefix(name, `\`); filepath.VolumeName(name) == "" && filepath.VolumeName(rest) != "" {
		name = rest // /C:/dir, from a file: URL
	}
	err := ctx.Err()
	if !filepath.IsAbs(name) {
		err = errRelativePath
	}
	if err != nil {
		return "", localError(&fs.PathError{Op: op, Path: path, Err: err})
	}
	return filepath.Clean(name), nil
}

func localError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("filestore: %w", err)
}

func localInfo(info fs.FileInfo) Info {
	return Info{
		Name:    info.Name(),
		Size:    info.Size(),
		ModTime: time.UnixMilli(info.ModTime().UnixMilli()),
		Mode:    info.Mode() & (fs.ModePerm | fs.ModeDir | fs.ModeSticky),
		Owner:   ownerOf(info),
	}
}

func (local) Stat(ctx context.Context, path string) (Info, error) {
	name, err := native(ctx, "stat", path)
	if err != nil {
		return Info{}, err
	}
	info, err := os.Stat(name)
	if err != nil {
		return Info{}, localError(err)
	}
	return localInfo(info), nil
}

func (l local) List(ctx context.Context, dir string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		name, err := native(ctx, "list", dir)
		if err != nil {
			yield(Info{}, err)
			return
		}
		entries, err := os.ReadDir(name)
		if err != nil {
			yield(Info{}, localError(err))
			return
		}
		for _, entry := range entries {
			info, err := l.Stat(ctx, filepath.Join(name, entry.Name()))
			if errors.Is(err, fs.ErrNotExist) {
				continue // removed meanwhile
			}
			if !yield(info, err) || err != nil {
				return
			}
		}
	}
}

func (local) Open(ctx context.Context, path string, offset int64) (io.ReadCloser, error) {
	name, err := native(ctx, "open", path)
	if err != nil {
		return nil, err
	}
	if offset < 0 {
		return nil, localError(&fs.PathError{Op: "open", Path: path, Err: errBadOffset})
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, localError(err)
	}
	if _, err := f.Seek(offset, io.SeekStart); err != nil {
		return nil, localError(errors.Join(err, f.Close()))
	}
	return struct {
		io.Reader
		io.Closer
	}{contextReader{ctx, f}, f}, nil
}

func (l local) Create(ctx context.Context, path string, content io.Reader, perm fs.FileMode) (Info, error) {
	name, err := native(ctx, "create", path)
	if err != nil {
		return Info{}, err
	}
	upload := filepath.FromSlash(uploadPath(filepath.ToSlash(name)))
	if err = writeFile(upload, contextReader{ctx, content}, perm); err == nil {
		err = os.Rename(upload, name)
	}
	if err != nil {
		_ = os.Remove(upload) // the first error is the one that matters
		return Info{}, localError(&fs.PathError{Op: "create", Path: path, Err: err})
	}
	return l.Stat(ctx, path)
}

func writeFile(name string, content io.Reader, perm fs.FileMode) error {
	f, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return errors.Unwrap(err) // the temporary name would only puzzle
	}
	if _, err = io.Copy(f, content); err == nil {
		err = errors.Join(f.Chmod(perm.Perm()), f.Sync())
	}
	return errors.Join(err, f.Close())
}

func (local) MkdirAll(ctx context.Context, dir string, perm fs.FileMode) error {
	name, err := native(ctx, "mkdir", dir)
	if err != nil {
		return err
	}
	return localError(mkdirAll(name, perm))
}

// mkdirAll is os.MkdirAll without the umask, which could shut the nodes out.
func mkdirAll(name string, perm fs.FileMode) error {
	err := os.Mkdir(name, perm)
	if parent := filepath.Dir(name); errors.Is(err, fs.ErrNotExist) && parent != name {
		if err = mkdirAll(parent, perm|0o300); err == nil {
			err = os.Mkdir(name, perm)
		}
	}
	if err == nil {
		return os.Chmod(name, perm)
	}
	if info, statErr := os.Stat(name); statErr == nil && info.IsDir() {
		return nil
	}
	return err
}

func (local) Rename(ctx context.Context, from, to string) error {
	source, err := native(ctx, "rename", from)
	if err != nil {
		return err
	}
	target, err := native(ctx, "rename", to)
	if err != nil {
		return err
	}
	return localError(os.Rename(source, target))
}

func (local) RemoveAll(ctx context.Context, path string) error {
	name, err := native(ctx, "remove", path)
	if err != nil {
		return err
	}
	if filepath.Dir(name) == name {
		return localError(errRemoveRoot)
	}
	return localError(os.RemoveAll(name))
}

func (local) Home(context.Context) (string, error) {
	home, err := os.UserHomeDir()
	return filepath.ToSlash(home), localError(err)
}

func (local) URL(path string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}

func (local) Close() error { return nil }

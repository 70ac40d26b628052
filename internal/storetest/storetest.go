// Package storetest checks that a filestore.Store keeps the interface's contract.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"net/url"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/appclient/filestore"
)

// Read returns a file's content from offset on.
func Read(t *testing.T, s filestore.Store, path string, offset int64) string {
	t.Helper()
	r, err := s.Open(t.Context(), path, offset)
	require.NoError(t, err)
	defer r.Close()
	data, err := io.ReadAll(r)
	require.NoError(t, err)
	return string(data)
}

// Write creates a file that only its owner can read.
func Write(t *testing.T, s filestore.Store, path, content string) filestore.Info {
	t.Helper()
	info, err := s.Create(t.Context(), path, strings.NewReader(content), 0o600)
	require.NoError(t, err)
	return info
}

// Names returns the names in a directory.
func Names(t *testing.T, s filestore.Store, dir string) []string {
	t.Helper()
	var names []string
	for info, err := range s.List(t.Context(), dir) {
		require.NoError(t, err)
		names = append(names, info.Name)
	}
	return names
}

func listError(ctx context.Context, s filestore.Store, dir string) error {
	for _, err := range s.List(ctx, dir) {
		return err
	}
	return nil
}

// Run checks s in root, a directory that it may create and fill.
func Run(t *testing.T, s filestore.Store, root string) {
	run := func(name string, test func(t *testing.T, ctx context.Context, dir string)) {
		t.Run(name, func(t *testing.T) {
			dir := root + "/" + strings.ReplaceAll(name, " ", "-")
			require.NoError(t, s.MkdirAll(t.Context(), dir, 0o700))
			test(t, t.Context(), dir)
		})
	}

	run("content and offsets", func(t *testing.T, _ context.Context, dir string) {
		large := make([]byte, 3<<20+1)
		_, _ = rand.NewChaCha8([32]byte{}).Read(large)
		for _, content := range []string{"", "abc", string(large)} {
			require.Equal(t, int64(len(content)), Write(t, s, dir+"/f", content).Size)
			for _, offset := range []int{0, len(content) / 2, len(content), len(content) + 5} {
				got := Read(t, s, dir+"/f", int64(offset))
				require.True(t, bytes.Equal([]byte(content[min(offset, len(content)):]), []byte(got)), "%d bytes from %d", len(content), offset)
			}
		}
	})

	run("the stored time and permissions", func(t *testing.T, ctx context.Context, dir string) {
		require.NoError(t, s.MkdirAll(ctx, dir+"/a/b", 0o777))
		require.NoError(t, s.MkdirAll(ctx, dir+"/a/b", 0o700))
		for _, name := range []string{"/a", "/a/b"} {
			info, err := s.Stat(ctx, dir+name)
			require.NoError(t, err)
			require.Equal(t, fs.ModeDir|0o777, info.Mode)
		}
		created, err := s.Create(ctx, dir+"/a/f", strings.NewReader("x"), 0o666)
		require.NoError(t, err)
		stored, err := s.Stat(ctx, dir+"/a/f")
		require.NoError(t, err)
		require.Equal(t, stored, created)
		require.Equal(t, "f", stored.Name)
		require.Equal(t, fs.FileMode(0o666), stored.Mode)
		require.WithinDuration(t, time.Now(), stored.ModTime, time.Hour)
		require.Zero(t, stored.ModTime.Nanosecond()%1e6)
	})

	run("awkward names", func(t *testing.T, ctx context.Context, dir string) {
		names := []string{"100%", "a b", "a#b?c", "a%20b", "a&op=DELETE", "a+b", "a;b=c", "a[1]{2}*", "é東😀"}
		for _, name := range names {
			require.NoError(t, s.MkdirAll(ctx, dir+"/"+name, 0o700), name)
			path := dir + "/" + name + "/" + name
			Write(t, s, path, name)
			require.Equal(t, name, Read(t, s, path, 0))
			require.Equal(t, []string{name}, Names(t, s, dir+"/"+name))
			u, err := url.Parse(s.URL(path))
			require.NoError(t, err)
			require.Equal(t, path, u.Path)
		}
		require.ElementsMatch(t, names, Names(t, s, dir))
		require.NoError(t, s.RemoveAll(ctx, dir+"/é東😀"))
		require.Equal(t, names[:len(names)-1], Names(t, s, dir))
	})

	run("rename and remove", func(t *testing.T, ctx context.Context, dir string) {
		Write(t, s, dir+"/a", "new")
		Write(t, s, dir+"/b", "old")
		require.NoError(t, s.Rename(ctx, dir+"/a", dir+"/b"))
		require.Equal(t, []string{"b"}, Names(t, s, dir))
		require.Equal(t, "new", Read(t, s, dir+"/b", 0))
		require.ErrorIs(t, s.Rename(ctx, dir+"/a", dir+"/b"), fs.ErrNotExist)
		require.NoError(t, s.RemoveAll(ctx, dir))
		require.NoError(t, s.RemoveAll(ctx, dir))
		require.ErrorIs(t, listError(ctx, s, dir), fs.ErrNotExist)
	})

	run("a failed upload changes nothing", func(t *testing.T, ctx context.Context, dir string) {
		Write(t, s, dir+"/f", "old")
		broken := errors.New("broken source")
		start := func() io.Reader { return bytes.NewReader(make([]byte, 1<<20)) }
		_, err := s.Create(ctx, dir+"/f", io.MultiReader(start(), iotest.ErrReader(broken)), 0o600)
		require.ErrorIs(t, err, broken)

		cancelled, cancel := context.WithCancel(ctx)
		defer cancel()
		_, err = s.Create(cancelled, dir+"/f", io.MultiReader(start(), endless(cancel)), 0o600)
		require.ErrorIs(t, err, context.Canceled)

		require.Equal(t, []string{"f"}, Names(t, s, dir))
		require.Equal(t, "old", Read(t, s, dir+"/f", 0))
	})

	run("errors", func(t *testing.T, ctx context.Context, dir string) {
		_, err := s.Stat(ctx, dir+"/none")
		require.ErrorIs(t, err, fs.ErrNotExist)
		require.ErrorContains(t, err, dir+"/none")
		_, err = s.Open(ctx, dir+"/none", 0)
		require.ErrorIs(t, err, fs.ErrNotExist)
		_, err = s.Create(ctx, dir+"/none/f", bytes.NewReader(make([]byte, 8<<20)), 0o600)
		require.ErrorIs(t, err, fs.ErrNotExist)

		Write(t, s, dir+"/f", "x")
		require.ErrorContains(t, listError(ctx, s, dir+"/f"), "not a directory")
		require.ErrorIs(t, s.MkdirAll(ctx, dir+"/f", 0o700), fs.ErrExist)
		_, err = s.Create(ctx, dir, strings.NewReader("x"), 0o600)
		require.Error(t, err, "a directory is not replaced")
		_, err = s.Open(ctx, dir+"/f", -1)
		require.ErrorContains(t, err, "negative")
		_, err = s.Stat(ctx, "relative")
		require.ErrorContains(t, err, "not absolute")
	})
}

// endless is a reader that never ends, and calls itself at each read.
type endless func()

func (f endless) Read(p []byte) (int, error) {
	f()
	return len(p), nil
}

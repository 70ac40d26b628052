package process

import (
	"archive/tar"
	"archive/zip"
	"compress/gzip"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/spindle-yarn/spindle/records"
)

// unpack puts src in root under its own name: as a directory if its type and
// suffix make it an archive, else as it is. No entry can leave that directory.
func unpack(root *os.Root, src *os.File, info fs.FileInfo, file records.LocalResource) error {
	name := strings.ToLower(info.Name())
	isJar := strings.HasSuffix(name, ".jar")
	isZip := isJar || strings.HasSuffix(name, ".zip")
	isGzip := strings.HasSuffix(name, ".tar.gz") || strings.HasSuffix(name, ".tgz")
	if file.Type == records.File || !isZip && !isGzip && !strings.HasSuffix(name, ".tar") {
		return write(root, info.Name(), src)
	}
	if err := root.Mkdir(info.Name(), 0o700); err != nil {
		return err
	}
	dir, err := root.OpenRoot(info.Name())
	if err != nil {
		return err
	}
	defer dir.Close()
	switch {
	case isJar && file.Type == records.PatternArchive:
		if err := write(dir, info.Name(), src); err != nil {
			return err
		}
		return unzip(dir, src, info.Size(), file.Pattern)
	case isZip:
		return unzip(dir, src, info.Size(), "")
	case isGzip:
		plain, err := gzip.NewReader(src)
		if err != nil {
			return err
		}
		return untar(dir, plain)
	}
	return untar(dir, src)
}

// unzip extracts the entries that match pattern, or all if it is empty.
func unzip(dir *os.Root, src io.ReaderAt, size int64, pattern string) error {
	if pattern != "" {
		pattern = "^(?:" + pattern + ")$"
	}
	wanted, err := regexp.Compile(pattern)
	if err != nil {
		return err
	}
	archive, err := zip.NewReader(src, size)
	if err != nil {
		return err
	}
	for _, entry := range archive.File {
		if entry.FileInfo().IsDir() || !wanted.MatchString(entry.Name) {
			continue // Hadoop, too, leaves out empty directories
		}
		body, err := entry.Open()
		if err != nil {
			return err
		}
		if err := errors.Join(write(dir, entry.Name, body), body.Close()); err != nil {
			return err
		}
	}
	return nil
}

func untar(dir *os.Root, src io.Reader) error {
	for archive := tar.NewReader(src); ; {
		entry, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		name := filepath.Clean(strings.TrimLeft(entry.Name, "/"))
		if err := dir.MkdirAll(filepath.Dir(name), 0o700); err != nil {
			return err
		}
		switch entry.Typeflag {
		case tar.TypeDir:
			err = dir.MkdirAll(name, 0o700)
		case tar.TypeReg, tar.TypeGNUSparse:
			err = write(dir, name, archive)
		case tar.TypeSymlink:
			err = dir.Symlink(entry.Linkname, name)
		case tar.TypeLink:
			err = dir.Link(entry.Linkname, name)
		}
		if err != nil {
			return err
		}
	}
}

package appclient

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/spindle-yarn/spindle/records"
)

// File is something that an application's containers find in their working directory.
type File struct {
	// Source is a file or directory on this machine, as a path or a file: URL,
	// which is uploaded; or the URL of one on the cluster, such as
	// hdfs:///data/model.zip, which stays where it is.
	Source string
	// Content is uploaded if there is no Source.
	Content []byte
	// Name is its name in the working directory. Empty means the last part of Source.
	Name string
	// Archive makes nodes unpack it into a directory of that name. Source, or
	// Name if there is none, must end in .zip, .jar, .tar, .tar.gz or .tgz.
	Archive bool
}

// ParseFiles reads lists in the form of Hadoop's -files and -archives options:
// sources with commas between them, each optionally followed by #name.
func ParseFiles(files, archives string) []File {
	var parsed []File
	for i, list := range []string{files, archives} {
		for item := range strings.SplitSeq(list, ",") {
			if item = strings.TrimSpace(item); item == "" {
				continue
			}
			f := File{Source: item, Archive: i == 1}
			if at := strings.LastIndexByte(item, '#'); at > 0 {
				f.Source, f.Name = strings.TrimSpace(item[:at]), strings.TrimSpace(item[at+1:])
			}
			parsed = append(parsed, f)
		}
	}
	return parsed
}

// A source is a File that has been checked. It is either remote or can be opened.
type source struct {
	name   string // in the working directory
	kind   records.LocalResourceType
	remote string // a URL on the cluster
	base   string // of the copy: nodes pick the way to unpack by its ending
	size   int64
	open   func() (io.ReadCloser, error)
}

var (
	// Two letters at least, since C:/data is a path.
	urlScheme       = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9+.-]+:/`)
	archiveSuffixes = []string{".zip", ".jar", ".tar", ".tar.gz", ".tgz"}
)

func isRemote(location string) bool {
	return urlScheme.MatchString(location) && !strings.HasPrefix(location, "file:")
}

// localPath turns a file: URL into a path, and returns anything else as it is.
func localPath(location string) (string, error) {
	if !strings.HasPrefix(location, "file:/") {
		return location, nil
	}
	u, err := url.Parse(location)
	if err != nil {
		return "", err
	}
	if p := strings.TrimPrefix(u.Path, "/"); filepath.VolumeName(p) != "" {
		return filepath.FromSlash(p), nil
	}
	return filepath.FromSlash(u.Path), nil
}

func (f File) source() (source, error) {
	var s source
	switch {
	case f.Source != "" && f.Content != nil:
		return s, fmt.Errorf("file %s has both a source and content", f.Source)
	case f.Source == "" && f.Name == "":
		return s, errors.New("a file needs a source or a name")
	case f.Source == "":
		s = source{base: f.Name, size: int64(len(f.Content)), open: func() (io.ReadCloser, error) {
			return io.NopCloser(bytes.NewReader(f.Content)), nil
		}}
		s.name = s.base
	case isRemote(f.Source):
		u, err := url.Parse(f.Source)
		if err != nil {
			return s, fmt.Errorf("a file's URL is malformed: %w", errors.Unwrap(err)) // the URL may hold a password
		}
		s = source{remote: f.Source, base: path.Base(u.Path), name: path.Base(u.Path)}
	default:
		var err error
		if s, err = localSource(f.Source); err != nil {
			return s, err
		}
	}
	if f.Name != "" {
		s.name = f.Name
	}
	if f.Archive {
		s.kind = records.Archive
		base := strings.ToLower(s.base)
		if !slices.ContainsFunc(archiveSuffixes, func(suffix string) bool { return strings.HasSuffix(base, suffix) }) {
			return s, fmt.Errorf("archive %s would not be unpacked: its name must end in one of %s", s.base, strings.Join(archiveSuffixes, " "))
		}
	}
	return s, nil
}

func localSource(location string) (source, error) {
	name, err := localPath(location)
	if err != nil {
		return source{}, err
	}
	info, err := os.Stat(name)
	if err != nil {
		return source{}, err
	}
	if name, err = filepath.Abs(name); err != nil {
		return source{}, err
	}
	base := filepath.Base(name)
	switch {
	case info.IsDir():
		return directorySource(name, base)
	case !info.Mode().IsRegular():
		return source{}, fmt.Errorf("%s is neither a file nor a directory", location)
	}
	return source{name: base, base: base, size: info.Size(), open: func() (io.ReadCloser, error) { return os.Open(name) }}, nil
}

// directorySource sends a directory as one tar stream, which spares the
// NameNode an entry, and every node a round trip, for each file in it.
func directorySource(dir, base string) (source, error) {
	tree := os.DirFS(dir)
	s := source{name: base, base: base + ".tar", kind: records.Archive}
	err := fs.WalkDir(tree, ".", func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			s.size += info.Size()
		}
		return err
	})
	if err != nil {
		return s, fmt.Errorf("%s: %w", dir, err)
	}
	s.open = func() (io.ReadCloser, error) {
		r, w := io.Pipe()
		go func() {
			archive := tar.NewWriter(w)
			err := archive.AddFS(tree)
			if err == nil {
				err = archive.Close()
			}
			w.CloseWithError(err)
		}()
		return r, nil
	}
	return s, nil
}

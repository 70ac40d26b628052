package launch

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"path"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/spindle-yarn/spindle/internal/wire"
	"github.com/spindle-yarn/spindle/records"
)

// EncodeFiles checks files and gives them their form on the wire. Its errors
// match [records.ErrInvalidLaunch].
func EncodeFiles(files map[string]records.LocalResource) ([]wire.LocalResource, error) {
	encoded := make([]wire.LocalResource, 0, len(files))
	// ContainerExecutor.resolveSymLinks keeps one link for each of these.
	type download struct {
		url     wire.URL
		time    int64
		kind    records.LocalResourceType
		pattern string
	}
	linked := make(map[download]string, len(files))
	for name, file := range files {
		r, err := encodeFile(name, file)
		if err == nil {
			err = checkLink(name, files)
		}
		key := download{r.URL, r.Timestamp, r.Type, r.Pattern}
		if other, twice := linked[key]; err == nil && twice {
			err = fmt.Errorf("it is the same as %.100q, and a node links a file only once", other)
		}
		if err != nil {
			return nil, invalid(fmt.Errorf("file %.100q: %w", name, err))
		}
		linked[key] = name
		encoded = append(encoded, r)
	}
	return encoded, nil
}

func encodeFile(name string, file records.LocalResource) (wire.LocalResource, error) {
	location, err := encodeURL(file.URL)
	switch {
	case err != nil:
	case file.ModTime.IsZero():
		err = errors.New("it has no ModTime, which the node compares with the file's")
	case file.Type > records.PatternArchive || file.Visibility > records.PublicVisibility:
		err = errors.New("its type or visibility is unknown")
	}
	return wire.LocalResource{
		Name: name, URL: location, Size: file.Size, Timestamp: file.ModTime.UnixMilli(),
		Type: file.Type, Visibility: file.Visibility, Pattern: file.Pattern,
	}, err
}

// encodeURL leaves the URL out of its errors, since one can hold a password.
func encodeURL(text string) (wire.URL, error) {
	u, err := url.Parse(text)
	if err != nil {
		return wire.URL{}, fmt.Errorf("its URL does not parse: %w", errors.Unwrap(err))
	}
	port := uint64(0)
	if u.Port() != "" {
		port, err = strconv.ParseUint(u.Port(), 10, 16)
	}
	switch {
	case err != nil:
		return wire.URL{}, errors.New("its URL's port is out of range")
	case u.Scheme == "" || !strings.HasPrefix(u.Path, "/"):
		return wire.URL{}, errors.New("its URL needs a scheme and an absolute path, as in hdfs://cluster/a/b or file:///a/b")
	case u.RawQuery != "" || u.Fragment != "":
		return wire.URL{}, errors.New("its URL has a query or a fragment: write ? as %3F and # as %23")
	case !utf8.ValidString(u.Path) || strings.ContainsFunc(path.Base(u.Path), breaksLink):
		// The node's copy keeps this name, and the script links to it.
		return wire.URL{}, errors.New("the name in its URL " + breaksLinkText)
	}
	user := u.User.Username()
	if password, ok := u.User.Password(); ok {
		user += ":" + password
	}
	return wire.URL{Scheme: u.Scheme, User: user, Host: u.Hostname(), Port: int32(port), Path: u.Path}, nil
}

const breaksLinkText = "must be UTF-8 without control characters, double quotes, dollar signs, backticks, backslashes or colons"

// breaksLink reports what is unsafe in the script's unescaped ln command, or,
// as the colon is, in Hadoop's Path.
func breaksLink(r rune) bool { return unicode.IsControl(r) || strings.ContainsRune(live+":", r) }

// breaksMkdir reports what is unsafe in the script's unquoted mkdir command.
func breaksMkdir(r rune) bool { return strings.ContainsRune(" '!#&()*;<>?[]{|}~", r) }

func checkLink(name string, files map[string]records.LocalResource) error {
	const maxLength = 255
	dir, _ := path.Split(name)
	switch {
	case !fs.ValidPath(name) || name == "." || len(name) > maxLength:
		return fmt.Errorf("its name must be a clean relative path in UTF-8, of at most %d bytes", maxLength)
	case strings.ContainsFunc(name, breaksLink):
		return errors.New("its name " + breaksLinkText)
	case strings.ContainsFunc(dir, breaksMkdir) || strings.HasPrefix(dir, "-"):
		return errors.New("its directory may not start with a dash, or hold spaces or the shell's punctuation")
	case name == "tmp" || isNodeFile(name):
		return errors.New("the node uses that name itself")
	}
	for dir != "" {
		dir = dir[:len(dir)-1]
		if _, taken := files[dir]; taken || isNodeFile(dir) {
			return fmt.Errorf("its directory %q is a file too", dir)
		}
		dir, _ = path.Split(dir)
	}
	return nil
}

func isNodeFile(name string) bool {
	switch name {
	case "container_tokens", "launch_container.sh", "default_container_executor.sh", "default_container_executor_session.sh",
		"yarn_provided.keystore", "yarn_provided.truststore":
		return true
	}
	return false
}

// DecodeFiles is the inverse of [EncodeFiles].
func DecodeFiles(encoded []wire.LocalResource) map[string]records.LocalResource {
	if len(encoded) == 0 {
		return nil
	}
	files := make(map[string]records.LocalResource, len(encoded))
	for _, r := range encoded {
		u := url.URL{Scheme: r.URL.Scheme, Host: r.URL.Host, Path: r.URL.Path}
		if r.URL.Port > 0 {
			u.Host = net.JoinHostPort(u.Host, strconv.Itoa(int(r.URL.Port)))
		}
		if user, password, ok := strings.Cut(r.URL.User, ":"); ok {
			u.User = url.UserPassword(user, password)
		} else if user != "" {
			u.User = url.User(user)
		}
		files[r.Name] = records.LocalResource{
			URL: u.String(), ModTime: time.UnixMilli(r.Timestamp), Size: r.Size,
			Type: r.Type, Visibility: r.Visibility, Pattern: r.Pattern,
		}
	}
	return files
}

package filestore

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"strings"

	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/security"
)

// Config says how to reach a cluster's files.
type Config struct {
	// Conf names the default file system and its NameNodes. Nil means Hadoop's
	// defaults, under which the default file system is the local one.
	Conf *conf.Config
	// Identity is who HDFS takes the caller for. Nil means [security.IdentityFromEnv],
	// which in a container is its delegation tokens.
	Identity *security.Identity
	// Dial opens connections. Nil means TCP.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

// Open returns the store that holds location, and the path within it. It makes no connection.
//
// A location is a URL with the scheme hdfs, webhdfs, swebhdfs or file, or an
// absolute path, which is on fs.defaultFS and taken literally. The empty location
// is the root of fs.defaultFS.
//
// A store on HDFS is also a [security.TokenIssuer].
func Open(cfg Config, location string) (store Store, path string, err error) {
	u, err := locate(cfg.Conf, location)
	if err == nil && u.Scheme == "file" {
		return Local(), u.Path, nil
	}
	if err == nil {
		store, err = newHDFS(cfg, u)
	}
	if err != nil {
		return nil, "", fmt.Errorf("filestore: %w", err)
	}
	return store, u.Path, nil
}

// locate returns location as a URL with a scheme that Open serves, an absolute
// path and, unless it is a file: URL, a host.
func locate(c *conf.Config, location string) (*url.URL, error) {
	u, defaultErr := defaultFS(c)
	if location == "" || location[0] == '/' || filepath.IsAbs(location) {
		if defaultErr != nil {
			return nil, defaultErr
		}
		u.Path = filepath.ToSlash(location)
	} else {
		given, err := parseURL(location)
		if err != nil {
			return nil, err
		}
		if given.Host == "" && defaultErr == nil && given.Scheme == u.Scheme {
			given.Host = u.Host
		}
		u = given
	}
	if u.Path == "" {
		u.Path = "/"
	}
	switch u.Scheme {
	case "file":
		if u.Host != "" && u.Host != "localhost" {
			return nil, fmt.Errorf("%s names the host %q: a file URL has three slashes", u, u.Host)
		}
	case "hdfs", "webhdfs", "swebhdfs":
		if u.Host == "" {
			return nil, fmt.Errorf("%s names no NameNode, and neither does fs.defaultFS", u)
		}
	default:
		return nil, fmt.Errorf("%s: the %s file system is not supported; give an hdfs:// or file:// URL", u, u.Scheme)
	}
	return u, nil
}

func defaultFS(c *conf.Config) (*url.URL, error) {
	text := c.Trimmed("fs.defaultFS")
	switch {
	case text == "local":
		text = "file:///"
	case !strings.Contains(text, "/"): // Hadoop's old form, host:port
		text = "hdfs://" + text
	}
	u, err := parseURL(text)
	if err != nil {
		return nil, fmt.Errorf("fs.defaultFS: %w", err)
	}
	return &url.URL{Scheme: u.Scheme, Host: u.Host}, nil
}

func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	switch {
	case err != nil:
		return nil, fmt.Errorf("malformed URL: %w", errors.Unwrap(err)) // the URL may hold a password
	case u.Scheme == "" || u.Opaque != "":
		return nil, fmt.Errorf("%q is neither an absolute path nor a URL with one", text)
	}
	u.User = nil
	if strings.ContainsAny(text, "?#") {
		return nil, fmt.Errorf("%s://%s%s is followed by ? or #: in a file's name, write these as %%3F and %%23", u.Scheme, u.Host, u.Path)
	}
	return u, nil
}

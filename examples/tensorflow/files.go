package main

import (
	"cmp"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spindle-yarn/spindle/appclient"
)

// shippedFiles lists the user's files, and tells the job what they are called on a node.
func (o *options) shippedFiles() ([]appclient.File, error) {
	j := &o.job
	files := []appclient.File{{Source: o.main, Name: baseName(o.main)}}
	j.Main, j.Name = files[0].Name, cmp.Or(j.Name, files[0].Name)
	for _, f := range appclient.ParseFiles(o.files, o.archives) {
		if f.Name = cmp.Or(f.Name, baseName(f.Source)); f.Name == j.Main && path.Clean(f.Source) == path.Clean(o.main) {
			continue // as with --files *.py
		}
		if files = append(files, f); !f.Archive {
			j.Files = append(j.Files, f.Name)
		}
	}
	for _, f := range files {
		if top := topName(f.Name); top == jobFile || top == taskBinary || top == pyFiles {
			return nil, badValue("no file may be called %s", top)
		}
	}

	// A relative path means something on a node only if it leads into what is shipped.
	shipped := slices.ContainsFunc(files, func(f appclient.File) bool { return topName(f.Name) == topName(j.Python) })
	if shipped || path.IsAbs(j.Python) || !strings.Contains(j.Python, "/") {
		return files, nil
	}
	if !o.local {
		return nil, badValue("--python %s is in none of --archives and --files, and is no absolute path", j.Python)
	}
	var err error
	j.Python, err = filepath.Abs(j.Python)
	return files, err
}

func baseName(source string) string {
	if u, err := url.Parse(source); err == nil && len(u.Scheme) > 1 && u.Path != "" { // C: is no scheme
		return path.Base(u.Path)
	}
	if absolute, err := filepath.Abs(source); err == nil {
		source = absolute
	}
	return filepath.Base(source)
}

func topName(name string) string {
	top, _, _ := strings.Cut(path.Clean(name), "/")
	return top
}

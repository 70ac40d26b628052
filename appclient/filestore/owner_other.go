//go:build !unix

package filestore

import "io/fs"

func ownerOf(fs.FileInfo) string { return "" }

//go:build unix

package filestore

import (
	"io/fs"
	"os/user"
	"strconv"
	"syscall"
)

// ownerOf returns the name of the file's owner, or the number if it has no name.
func ownerOf(info fs.FileInfo) string {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok {
		return ""
	}
	id := strconv.FormatUint(uint64(stat.Uid), 10)
	owner, err := user.Current() // cached, and the usual answer
	if err != nil || owner.Uid != id {
		owner, err = user.LookupId(id)
	}
	if err != nil {
		return id
	}
	return owner.Username
}

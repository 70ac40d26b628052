//go:build hadoop

package main

import (
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"

	"github.com/spindle-yarn/spindle/appclient/filestore"
)

// enterStage times a program that copies a file to HDFS, and reads the copy back to check it.
func enterStage(ctx context.Context, b *bench, s side, size int) (runner, error) {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	local, want := filepath.Join(b.dir, "upload"), crc32.ChecksumIEEE(data)
	if err := os.WriteFile(local, data, 0o644); err != nil {
		return runner{}, err
	}
	store, remote, err := filestore.Open(filestore.Config{Conf: b.hadoop.config.Conf, Identity: b.hadoop.config.Identity}, "/tmp/upload")
	if err != nil {
		return runner{}, err
	}
	return runner{close: store.Close, round: func() (sample, error) {
		shell := jvm{main: "org.apache.hadoop.fs.FsShell", conf: b.hadoop.ConfDir, options: briefJVM, cached: true}
		cmd, err := b.command(ctx, s, pair{"interop/bench/spindle/put", shell, b.hadoop.env}, "-put", local, remote)
		if err != nil {
			return sample{}, err
		}
		got, err := timed(cmd, nil)
		if err != nil {
			return sample{}, err
		}
		copied, err := store.Open(ctx, remote, 0)
		if err != nil {
			return sample{}, err
		}
		defer copied.Close()
		sum := crc32.NewIEEE()
		if n, err := io.Copy(sum, copied); err != nil {
			return sample{}, err
		} else if sum.Sum32() != want {
			return sample{}, fmt.Errorf("the copy, of %d bytes, differs from the file, of %d", n, size)
		}
		return got, store.RemoveAll(ctx, remote)
	}}, nil
}

package logs

import (
	"bytes"
	"compress/zlib"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/appclient/filestore"
)

// compressedBlock returns a TFile that is one block of content.
func compressedBlock(t *testing.T, content string) (*tfile, region) {
	t.Helper()
	var b bytes.Buffer
	w, err := zlib.NewWriterLevel(&b, zlib.BestSpeed)
	require.NoError(t, err)
	_, err = w.Write([]byte(content))
	require.NoError(t, err)
	require.NoError(t, w.Close())
	file := storedFile{filestore.Local(), filepath.Join(t.TempDir(), "node"), int64(b.Len())}
	require.NoError(t, os.WriteFile(file.path, b.Bytes(), 0o600))
	return &tfile{file, map[string][]tfileValue{}}, region{0, file.size, "gz"}
}

// An application's owner can write its aggregated logs, and others read them.
func TestHostileFilesAreRefusedInLittleMemory(t *testing.T) {
	const length4096 = "\xdc\x00"
	longKey, keyBlock := compressedBlock(t, length4096+strings.Repeat("k", 4096))
	longName, nameBlock := compressedBlock(t, "\xdc\x05\x10\x00"+strings.Repeat("n", 4096)+"\x00\x010")
	many, manyBlock := compressedBlock(t, strings.Repeat("\xfa\x00\x01n\x00\x010", 2*maxContainerLogs)+"\x00")
	list := func(file *tfile, block region) error {
		_, err := file.readLogs(t.Context(), tfileValue{block, 0}, "")
		return err
	}
	java := func(data string) error {
		return readJavaObjects([]byte("\xac\xed\x00\x05"+data), func(string, javaFields) {})
	}
	const arrayClass = "\x72\x00\x02[L" + "serialID" + "\x02\x00\x00\x78\x70"

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	require.ErrorIs(t, longKey.readBlockKeys(t.Context(), keyBlock, 1), errDamaged)
	require.ErrorIs(t, list(longName, nameBlock), errDamaged)
	require.ErrorContains(t, list(many, manyBlock), "more than 16384 logs")
	nested := func(depth int) string {
		return "\x75" + arrayClass + strings.Repeat("\x00\x00\x00\x01\x75\x71\x00\x7e\x00\x00", depth) + "\x00\x00\x00\x00"
	}
	require.NoError(t, java(nested(3)))
	require.ErrorIs(t, java(nested(100_000)), errDamaged)
	require.ErrorIs(t, java("\x75"+arrayClass+"\x7f\xff\xff\xff"), errDamaged)
	runtime.ReadMemStats(&after)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(128<<20))
}

package logs_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/appclient/internal/logs"
	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/records"
)

// archived copies a directory of testdata, which Hadoop wrote. It returns a
// configuration that aggregates there, and the node's files.
func archived(t testing.TB, name string) (*conf.Config, []string) {
	root := t.TempDir()
	require.NoError(t, os.CopyFS(root, os.DirFS(filepath.Join("testdata", name))))
	files, err := filepath.Glob(filepath.Join(root, "ada/*/*/*/*"))
	require.NoError(t, err)
	return conf.New(map[string]string{
		"yarn.log-aggregation-enable":         "true",
		"yarn.nodemanager.remote-app-log-dir": root,
		"yarn.log-aggregation.file-formats":   "IFile,TFile",
	}), files
}

func stdoutOf(container int64, uploads, repeats int) (text string) {
	for upload := range uploads {
		text += strings.Repeat(fmt.Sprintf("container %d upload %d\n", container, upload+1), repeats)
	}
	return text
}

func TestAggregatedFormats(t *testing.T) {
	for name, shape := range map[string]struct{ uploads, repeats int }{
		"tfile": {1, 2}, "indexed": {1, 2}, "tfile-gz-rolling": {2, 70000}, "indexed-gz-rolling": {2, 70000},
	} {
		t.Run(name, func(t *testing.T) {
			c, _ := archived(t, name)
			r := newReader(t, c, forgotten)
			where, err := r.Aggregated(t.Context(), "ada", app)
			require.NoError(t, err)
			require.Equal(t, map[records.ContainerID]records.NodeID{source(1).Container: node, source(2).Container: node, source(3).Container: node}, where)

			for _, container := range []int64{2, 3} {
				text := stdoutOf(container, shape.uploads, shape.repeats)
				files, err := r.List(t.Context(), source(container))
				require.NoError(t, err)
				require.Equal(t, []logs.File{{"stderr", 0}, {"stdout", int64(len(text))}, {"z é😀", int64(3 * shape.uploads)}}, files)
				for offset, want := range map[int]string{0: text, 5: text[5:], len(text): "", -9: text[len(text)-9:]} {
					got, err := read(t.Context(), r, source(container), "stdout", int64(offset))
					require.NoError(t, err)
					require.True(t, want == got, "container %d from %d", container, offset) //nolint:testifylint // too long to print
				}
			}
			for log, want := range map[string]string{"stderr": "", "z é😀": strings.Repeat("odd", shape.uploads)} {
				got, err := read(t.Context(), r, source(1), log, 0)
				require.NoError(t, err)
				require.Equal(t, want, got)
			}
			for container, log := range map[int64]string{1: "none", 4: "stdout"} {
				_, err = read(t.Context(), r, source(container), log, 0)
				require.ErrorIs(t, err, fs.ErrNotExist)
				require.NotErrorIs(t, err, logs.ErrIncomplete)
			}
		})
	}
}

func TestOlderDirectoryLayouts(t *testing.T) {
	for _, layout := range []string{"logs", "logs-tfile", "bucket-logs/0007"} {
		c, files := archived(t, "tfile")
		dir := filepath.Join(logs.Directories(c)[0], "ada", layout, app.String())
		require.NoError(t, os.MkdirAll(dir, 0o700))
		require.NoError(t, os.Rename(files[0], filepath.Join(dir, filepath.Base(files[0]))))
		got, err := read(t.Context(), newReader(t, c, nil), source(1), "stdout", 0)
		require.NoError(t, err, layout)
		require.Equal(t, stdoutOf(1, 1, 2), got)
	}
}

func TestLogsOfANodeThatHasNotAggregatedWaitOrSaySo(t *testing.T) {
	for _, suffix := range []string{".tmp", "-elsewhere"} {
		synctest.Test(t, func(t *testing.T) {
			c, files := archived(t, "tfile")
			require.NoError(t, os.Rename(files[0], files[0]+suffix))
			r, src := newReader(t, c, nil), source(1)
			_, err := read(t.Context(), r, src, "stdout", 0)
			require.ErrorIs(t, err, logs.ErrIncomplete)

			src.Aggregating = func(context.Context) (bool, error) { return false, nil }
			_, err = r.List(t.Context(), src)
			require.ErrorIs(t, err, logs.ErrIncomplete)

			asked := 0
			src.Aggregating = func(context.Context) (bool, error) {
				if asked++; asked < 5 {
					return true, nil
				}
				return false, os.Rename(files[0]+suffix, files[0])
			}
			got, err := read(t.Context(), r, src, "stdout", 0)
			require.NoError(t, err)
			require.Equal(t, stdoutOf(1, 1, 2), got)
		})
	}
}

func TestAnUploadCutShortGivesTheEarlierOnes(t *testing.T) {
	c, files := archived(t, "indexed-gz-rolling")
	data, err := os.ReadFile(files[0])
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(files[0], append(data, "half of a log"...), 0o600))
	name := filepath.Base(files[0])
	note := binary.BigEndian.AppendUint64(append(binary.BigEndian.AppendUint32(nil, uint32(len(name))), name...), uint64(len(data)))
	require.NoError(t, os.WriteFile(filepath.Join(filepath.Dir(files[0]), "node_1_8041-checksum"), note, 0o600))

	got, err := read(t.Context(), newReader(t, c, forgotten), source(1), "z é😀", 0)
	require.ErrorIs(t, err, logs.ErrIncomplete)
	require.Equal(t, "oddodd", got)
}

func TestACopyCutOffByTheNodeEndsFromTheAggregatedLog(t *testing.T) {
	c, _ := archived(t, "tfile")
	log := &liveLog{text: stdoutOf(1, 1, 2), before: func() bool { return true }}
	got, err := read(t.Context(), newReader(t, c, log.serve), source(1), "stdout", 0)
	require.NoError(t, err)
	require.Equal(t, log.text, got)
}

func fuzzFormat(f *testing.F, name string) {
	c, files := archived(f, name)
	for _, seed := range []string{name, name + "-gz-rolling"} {
		_, seeds := archived(f, seed)
		data, err := os.ReadFile(seeds[0])
		require.NoError(f, err)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		require.NoError(t, os.WriteFile(files[0], data, 0o600))
		r, src := newReader(t, c, nil), source(2)
		src.WebAddress = ""
		found, _ := r.List(t.Context(), src)
		for _, file := range found[:min(len(found), 3)] {
			if n, err := r.Copy(t.Context(), io.Discard, src, file.Name, 0); err == nil {
				require.LessOrEqual(t, n, max(file.Size, 0))
			}
		}
	})
}

func FuzzTFile(f *testing.F)       { fuzzFormat(f, "tfile") }
func FuzzIndexedFile(f *testing.F) { fuzzFormat(f, "indexed") }

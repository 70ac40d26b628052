package journal

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/appclient/filestore"
	"github.com/spindle-yarn/spindle/records"
)

var container = records.ContainerID{Attempt: records.AttemptID{Application: records.ApplicationID{ClusterTimestamp: 1, Number: 2}, Number: 1}, Number: 3}

func open(t *testing.T, dir string) *Journal {
	t.Helper()
	j, err := Open(t.Context(), filestore.Local(), dir)
	require.NoError(t, err)
	return j
}

func add(t *testing.T, j *Journal, entries ...Entry) (file string) {
	t.Helper()
	require.NoError(t, j.Append(t.Context(), entries))
	return j.path(j.last)
}

func done(index int) Entry { return Entry{Role: "r", Index: index, Done: true} }

// The files in testdata/v1 are as the first release wrote them. They never change.
func TestVersion1Opens(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(dir, os.DirFS("testdata/v1")))
	require.Equal(t, State{"r": {
		Count: new(12), Done: []byte{0b1, 0b10},
		Tasks: map[int]Task{2: {Attempt: 2, Container: container, Failures: []int64{1700000000000}}},
	}}, open(t, dir).State())
}

func TestLaterEntriesWin(t *testing.T) {
	dir := t.TempDir()
	j := open(t, dir)
	add(t, j, Entry{Role: "r", Index: 1, Attempt: 1, Container: container}, done(1), done(9))
	add(t, j, Entry{Role: "r", Index: 9, Attempt: 4})
	for range 2 { // once from the entries, once from the checkpoint
		r := open(t, dir).State()["r"]
		require.True(t, r.IsDone(1))
		require.False(t, r.IsDone(9))
		require.Equal(t, map[int]Task{9: {Attempt: 4}}, r.Tasks)
		require.Equal(t, 10, r.Extent())
	}
}

func TestATornLastWriteLosesOnlyItself(t *testing.T) {
	for size := 0; ; size++ {
		dir := t.TempDir()
		j := open(t, dir)
		add(t, j, done(0))
		last := add(t, j, done(1))
		info, err := os.Stat(last)
		require.NoError(t, err)
		require.NoError(t, os.Truncate(last, int64(size)))
		whole := int64(size) == info.Size()

		r := open(t, dir).State()["r"]
		require.True(t, r.IsDone(0), size)
		require.Equal(t, whole, r.IsDone(1), size)
		if whole {
			return
		}
	}
}

func TestTornCheckpointsOfLaterAttemptsAreSkipped(t *testing.T) {
	dir := t.TempDir()
	add(t, open(t, dir), done(0))
	for _, generation := range []int{2, 3} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name{generation, 0, checkpointKind}.String()), []byte("spindle-jo"), 0o600))
	}
	require.True(t, open(t, dir).State()["r"].IsDone(0))
}

func TestDamageBeforeTheLastWriteIsAnErrorAndNothingIsDeleted(t *testing.T) {
	for want, damage := range map[string]func(string) error{
		"damaged":          func(file string) error { return os.Truncate(file, 30) },
		"does not exist":   os.Remove,
		"format version 2": func(file string) error { return os.WriteFile(file, []byte("spindle-journal 2 new\n"), 0o600) },
	} {
		dir := t.TempDir()
		j := open(t, dir)
		middle, last := add(t, j, done(0)), add(t, j, done(1))
		require.NoError(t, damage(middle))
		_, err := Open(t.Context(), filestore.Local(), dir)
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, dir)
		require.FileExists(t, last)
	}
}

func TestAReplacedAMCannotDisturbItsSuccessor(t *testing.T) {
	dir := t.TempDir()
	old := open(t, dir)
	add(t, open(t, dir), done(1000))
	for i := range checkpointEvery + 1 {
		add(t, old, done(i))
	}
	r := open(t, dir).State()["r"]
	require.True(t, r.IsDone(1000))
	require.False(t, r.IsDone(0))
}

func TestCheckpointsBoundTheDirectory(t *testing.T) {
	dir := t.TempDir()
	j := open(t, dir)
	for i := range checkpointEvery + 2 {
		add(t, j, done(i))
	}
	files, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, files, 3)
	require.Equal(t, j.State()["r"].Done, open(t, dir).State()["r"].Done)
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"entries":[{"role":"r","index":9,"done":true},{"role":"r","count":3}]}`))
	f.Add([]byte(`{"state":{"r":{"done":"AQ==","tasks":{"2":{"container":"container_1_2_3_4"}}}}}`))
	f.Add([]byte(`{"entries":[{"role":"r","index":-1,"done":true}]}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		for _, data := range [][]byte{body, seal(body)} {
			s, err := decode(data)
			if err != nil {
				continue
			}
			j := Journal{state: State{}}
			j.replay([]segment{s})
			for _, r := range j.state {
				require.LessOrEqual(t, r.Extent(), MaxTasks)
			}
		}
	})
}

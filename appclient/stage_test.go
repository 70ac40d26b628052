package appclient_test

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func TestParseFiles(t *testing.T) {
	require.Empty(t, appclient.ParseFiles("", " , "))
	require.Equal(t, []appclient.File{
		{Source: "a b.txt"}, {Source: "hdfs:///x", Name: "y"}, {Source: "c#.cs", Name: "code"}, {Source: "e.zip", Name: "env", Archive: true},
	}, appclient.ParseFiles(" a b.txt ,hdfs:///x#y,c#.cs # code,\r\n", "e.zip#env"))
}

func stagedPath(file records.LocalResource) string { return strings.TrimPrefix(file.URL, "file://") }

// stagedFiles submits s and returns what its AM would hand on.
func stagedFiles(t *testing.T, r rig, s appclient.Submission) map[string]records.LocalResource {
	t.Helper()
	_, cfg, err := r.SubmitUnmanaged(t.Context(), s)
	require.NoError(t, err)
	master, err := appclient.OpenMaster(t.Context(), cfg)
	require.NoError(t, err)
	defer master.Close()
	return master.Files()
}

func TestStagedFilesArePrivateAndCarryTheStoredTime(t *testing.T) {
	source := filepath.Join(t.TempDir(), "old.txt")
	require.NoError(t, os.WriteFile(source, []byte("old"), 0o600))
	require.NoError(t, os.Chtimes(source, time.Time{}, time.Unix(1000, 0)))
	files := stagedFiles(t, newRig(t, yarntest.Config{}), appclient.Submission{
		Files: []appclient.File{{Source: source}, {Source: "file://" + source, Name: "again"}, {Name: "empty"}},
	})
	require.Len(t, files, 3)
	for _, file := range files {
		info, err := os.Stat(stagedPath(file))
		require.NoError(t, err)
		require.Equal(t, info.ModTime().UnixMilli(), file.ModTime.UnixMilli())
		require.Equal(t, info.Size(), file.Size)
		dir, err := os.Stat(filepath.Dir(stagedPath(file)))
		require.NoError(t, err)
		require.Equal(t, []fs.FileMode{0o700, 0o600}, []fs.FileMode{dir.Mode().Perm(), info.Mode().Perm()})
	}
}

func TestProgressRisesToItsTotals(t *testing.T) {
	var seen []appclient.Progress
	s := appclient.Submission{Progress: func(p appclient.Progress) { seen = append(seen, p) }}
	for i := range 20 {
		s.Files = append(s.Files, appclient.File{Name: strconv.Itoa(i), Content: make([]byte, 100_000)})
	}
	stagedFiles(t, newRig(t, yarntest.Config{}), s)
	require.Equal(t, appclient.Progress{Files: 20, TotalFiles: 20, Bytes: 2_000_000, TotalBytes: 2_000_000}, seen[len(seen)-1])
	for i := 1; i < len(seen); i++ {
		require.GreaterOrEqual(t, seen[i].Bytes, seen[i-1].Bytes)
	}
}

func sparseFile(t testing.TB, size int64) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "big.zip")
	require.NoError(t, os.WriteFile(name, nil, 0o600))
	require.NoError(t, os.Truncate(name, size))
	return name
}

func TestStagingStreams(t *testing.T) {
	const size = 64 << 20
	r, source := newRig(t, yarntest.Config{}), sparseFile(t, size)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	files := stagedFiles(t, r, appclient.Submission{Files: []appclient.File{{Source: source, Archive: true}}})
	runtime.ReadMemStats(&after)
	require.Equal(t, int64(size), files["big.zip"].Size)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(size/8))
}

func TestInterruptedStagingLeavesNothing(t *testing.T) {
	r := newRig(t, yarntest.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s := job()
	s.Files = append(s.Files, appclient.File{Source: filepath.Dir(sparseFile(t, 64<<20))})
	s.Progress = func(appclient.Progress) { cancel() }
	_, err := r.Submit(ctx, s)
	require.ErrorIs(t, err, context.Canceled)
	require.Empty(t, r.staged(t))
	require.Empty(t, r.cluster.Applications())
}

func TestStagedFilesStayBetweenAttempts(t *testing.T) {
	am := func(ctx context.Context, cfg amrm.Config) error {
		master, err := appclient.OpenMaster(ctx, cfg)
		if err != nil {
			return err
		}
		defer master.Close()
		time.Sleep(time.Minute)
		if cfg.Attempt.Number == 1 {
			return errors.New("crash")
		}
		note, err := os.ReadFile(stagedPath(master.Files()["note"]))
		if err != nil {
			return err
		}
		return finishing(records.Succeeded, string(note))(ctx, cfg)
	}
	inFakeTime(t, am, func(t *testing.T, r rig) {
		report, err := r.submit(t, job()).Wait(t.Context())
		require.NoError(t, err)
		require.Equal(t, int32(2), report.Attempt.Number)
		require.Contains(t, report.Diagnostics, "hello")
		require.Empty(t, r.staged(t))
	})
}

func TestTheAMRemovesStagedFilesOnlyIfItsFinishIsConfirmed(t *testing.T) {
	inFakeTime(t, nil, func(t *testing.T, r rig) {
		for _, lost := range []bool{false, true} {
			_, cfg, err := r.SubmitUnmanaged(t.Context(), job())
			require.NoError(t, err)
			master, err := appclient.OpenMaster(t.Context(), cfg)
			require.NoError(t, err)
			rm, err := amrm.Register(t.Context(), cfg)
			require.NoError(t, err)
			if lost {
				r.cluster.StopRM()
			}
			err = master.Finish(t.Context(), rm, records.Succeeded, "")
			require.Equal(t, lost, err != nil)
			require.Equal(t, lost, len(r.staged(t)) == 1)
			require.NoError(t, errors.Join(rm.Close(), master.Close(), master.Close()))
		}
	})
}

func TestSubmitSweepsUpAfterEndedApplicationsOnly(t *testing.T) {
	inFakeTime(t, nil, func(t *testing.T, r rig) {
		running, ended := r.submit(t, job()), r.submit(t, job())
		r.cluster.Application(ended.ID()).Kill()
		const foreign, unrelated = "application_1_0001-abcdefghijkl", "results"
		require.NoError(t, os.Mkdir(filepath.Join(r.staging, foreign), 0o700))
		require.NoError(t, os.Mkdir(filepath.Join(r.staging, unrelated), 0o700))

		next := r.submit(t, job())
		var left []string
		for _, dir := range r.staged(t) {
			name, _, _ := strings.Cut(dir.Name(), "-")
			left = append(left, name)
		}
		require.ElementsMatch(t, []string{running.ID().String(), next.ID().String(), "application_1_0001", unrelated}, left)
	})
}

func TestCredentialsThatTheAMCouldNotReadAreRefused(t *testing.T) {
	inFakeTime(t, nil, func(t *testing.T, r rig) {
		s := job()
		s.Launch.Secrets = map[string]records.Secret{"model": records.NewSecret(make([]byte, 4<<20))}
		_, err := r.Submit(t.Context(), s)
		require.ErrorContains(t, err, "the limit is")
		require.Empty(t, r.staged(t))
	})
}

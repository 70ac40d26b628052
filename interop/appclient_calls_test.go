//go:build hadoop

package interop_test

import (
	"bytes"
	"context"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/records"
)

func listAll[T any](t testing.TB, items iter.Seq2[T, error]) (all []T) {
	t.Helper()
	for item, err := range items {
		require.NoError(t, err)
		all = append(all, item)
	}
	return all
}

// submitScript submits an application whose AM is a script, which never registers.
func submitScript(t testing.TB, client *appclient.Client, s appclient.Submission, script string) *appclient.Application {
	t.Helper()
	s.Launch.Shell = script
	app, err := client.Submit(t.Context(), s)
	require.NoError(t, err)
	t.Cleanup(func() { _ = app.Abort() })
	return app
}

// awaitMasterOutput returns the AM's container and stdout, once that ends in the line "ready".
func awaitMasterOutput(t testing.TB, app *appclient.Application) (master records.ContainerReport, stdout string) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !strings.HasSuffix(stdout, "ready\n"); time.Sleep(50 * time.Millisecond) {
		report, err := app.Report(t.Context())
		require.NoError(t, err)
		require.False(t, report.State.Ended() || time.Now().After(deadline), "%v: %s\n%s", report.State, report.Diagnostics, stdout)
		for _, master = range listAll(t, app.Containers(t.Context())) {
			var b strings.Builder
			if err := app.CopyLog(t.Context(), &b, master.ID, "stdout"); err != nil {
				require.ErrorIs(t, err, fs.ErrNotExist)
			}
			stdout = b.String()
		}
	}
	return master, stdout
}

func TestAppClientSubmissionContextAndReports(t *testing.T) {
	c := cluster.Shared(t)
	ctx := t.Context()
	client := submitter(t, c, "alice")
	before := time.Now().Add(-time.Second)
	app := submitScript(t, client, appclient.Submission{
		Name: "näme", Type: "spindle-reports", Queue: "batch", Priority: 3, Tags: []string{"Nightly", "b"},
		AMResource: records.Resource{MemoryMB: 256, VCores: 2}, MaxAttempts: 3, AttemptWindow: time.Hour, Lifetime: time.Hour,
		LogAggregation: records.LogAggregation{Include: "std.*"},
	}, `trap 'echo got TERM; exit 7' TERM; echo ready; sleep 600 & wait`)
	master, _ := awaitMasterOutput(t, app)

	r, err := app.Report(ctx)
	require.NoError(t, err)
	require.Equal(t, []any{"näme", "spindle-reports", "alice", int32(3)}, []any{r.Name, r.Type, r.User, r.Priority})
	require.Contains(t, r.Queue, "batch")
	require.ElementsMatch(t, []string{"nightly", "b"}, r.Tags)
	require.Equal(t, records.ApplicationAccepted, r.State)
	require.WithinDuration(t, r.Started.Add(time.Hour), r.Deadline, time.Minute)
	require.Equal(t, 1, r.Usage.Containers)
	require.Equal(t, records.Resource{MemoryMB: 256, VCores: 2}, r.Usage.Used)
	require.Empty(t, r.Host+r.NodeLabel+r.AMNodeLabel)

	t.Run("listings", func(t *testing.T) {
		filter := records.ApplicationFilter{
			States: []records.ApplicationState{records.ApplicationAccepted}, Users: []string{"alice"}, Queues: []string{"batch"},
			Types: []string{"spindle-reports"}, Tags: []string{"NIGHTLY"}, Name: "näme", StartedAfter: before, Limit: 5,
		}
		found := listAll(t, client.Applications(ctx, filter))
		require.Len(t, found, 1)
		require.Equal(t, app.ID(), found[0].ID)
		filter.StartedAfter, filter.StartedBefore = time.Time{}, before
		require.Empty(t, listAll(t, client.Applications(ctx, filter)))

		used := records.Resource{}
		nodes := listAll(t, client.Nodes(ctx, records.NodeRunning))
		for _, node := range nodes {
			used = used.Add(node.Used)
		}
		require.Len(t, nodes, len(c.NMs))
		require.Equal(t, r.Usage.Used, used)
		require.Empty(t, listAll(t, client.Nodes(ctx, records.NodeUnhealthy)))
		counts, err := client.NodeCounts(ctx)
		require.NoError(t, err)
		require.Equal(t, len(c.NMs), counts.Active)

		var paths []string
		for _, queue := range listAll(t, client.Queues(ctx)) {
			paths = append(paths, queue.Path)
		}
		require.ElementsMatch(t, []string{"root", "root.default", "root.batch", "root.small"}, paths)
		queue, err := client.Queue(ctx, "batch")
		require.NoError(t, err)
		require.Equal(t, "root.batch", queue.Path)
		require.InDelta(t, 0.3, queue.Capacity, 0.001)
		require.Equal(t, records.QueueRunning, queue.State)
		require.Equal(t, r.Usage.Used, queue.Usage.Allocated)
		_, err = client.Queue(ctx, "nowhere")
		require.ErrorIs(t, err, appclient.ErrQueueNotFound)

		container, err := client.Container(ctx, master.ID)
		require.NoError(t, err)
		require.Equal(t, r.Usage.Used, container.Resource)
		require.Contains(t, container.LogURL, container.NodeURL)
	})

	t.Run("move, priority and deadline", func(t *testing.T) {
		require.NoError(t, app.Move(ctx, "default"))
		require.ErrorContains(t, app.Move(ctx, "nowhere"), "nowhere")
		priority, err := app.SetPriority(ctx, 99)
		require.NoError(t, err)
		require.Equal(t, int32(10), priority, "the cluster's maximum")
		want := time.Now().Add(2 * time.Hour).Truncate(time.Millisecond)
		deadline, err := app.SetDeadline(ctx, want)
		require.NoError(t, err)
		require.WithinDuration(t, want, deadline, 0)

		r, err := app.Report(ctx)
		require.NoError(t, err)
		require.Contains(t, r.Queue, "default")
		require.Equal(t, priority, r.Priority)
		require.WithinDuration(t, want, r.Deadline, 0)
	})

	t.Run("signal, follow and attempts", func(t *testing.T) {
		require.NoError(t, client.Signal(ctx, master.ID, records.SignalTerminate))
		var followed bytes.Buffer
		require.NoError(t, app.FollowLog(ctx, &followed, master.ID, "stdout"))
		require.Equal(t, "ready\ngot TERM\n", followed.String())
		second, _ := awaitMasterOutput(t, app)
		require.Equal(t, int32(2), second.ID.Attempt.Number)

		attempts := listAll(t, app.Attempts(ctx))
		require.Len(t, attempts, 2)
		require.Equal(t, []any{records.AttemptFailed, master.ID}, []any{attempts[0].State, attempts[0].AMContainer})
		require.NoError(t, client.FailAttempt(ctx, second.ID.Attempt))
		for r, err := range app.Watch(ctx) {
			require.NoError(t, err)
			require.False(t, r.State.Ended(), "the third attempt is allowed")
			if r.Attempt.Number == 3 {
				break
			}
		}
	})

	t.Run("kill", func(t *testing.T) {
		require.NoError(t, app.Kill(ctx, "enough"))
		require.NoError(t, app.Kill(ctx, "again"))
		r, err := app.Wait(ctx)
		require.ErrorContains(t, err, "was killed")
		require.ErrorContains(t, err, "enough")
		require.Positive(t, r.Usage.Seconds["memory-mb"])
		require.Zero(t, r.Usage.Used)

		// A new handle knows no container's node, and the RM has forgotten them.
		later := client.Application(app.ID())
		tail, err := later.TailLog(ctx, master.ID, "stdout", 12)
		require.NoError(t, err)
		require.Equal(t, "got TERM\n", tail)
		files, err := later.LogFiles(ctx, master.ID)
		require.NoError(t, err)
		require.Contains(t, files, appclient.LogFile{Name: "stdout", Size: 15})
	})
}

func TestAppClientRejections(t *testing.T) {
	c := cluster.Shared(t)
	cfg := submitterConfig(t, c, "alice")
	cfg.StagingDir = t.TempDir()
	client := submitterWith(t, cfg)
	for name, test := range map[string]struct {
		appclient.Submission
		want string
	}{
		"unknown queue":   {appclient.Submission{Queue: "nowhere"}, "unknown queue: nowhere"},
		"unknown label":   {appclient.Submission{AMNodeLabel: "nolabel"}, "nolabel"},
		"too many tags":   {appclient.Submission{Tags: strings.Split("abcdefghijk", "")}, "Too many applicationTags"},
		"too much memory": {appclient.Submission{AMResource: records.Resource{MemoryMB: 1 << 20}}, "exceeds the cluster's maximum"},
	} {
		t.Run(name, func(t *testing.T) {
			test.Launch.Shell, test.Files = "true", []appclient.File{{Name: "f", Content: []byte("x")}}
			_, err := client.Submit(t.Context(), test.Submission)
			require.ErrorContains(t, err, test.want)
			left, err := os.ReadDir(cfg.StagingDir)
			require.NoError(t, err)
			require.Empty(t, left)
		})
	}
	_, err := client.Application(records.ApplicationID{ClusterTimestamp: 1, Number: 1}).Wait(t.Context())
	require.ErrorIs(t, err, records.ErrApplicationNotFound)
}

func TestAppClientLifetimeEndsTheApplication(t *testing.T) {
	app, _ := unmanagedApp(t, submitter(t, cluster.Shared(t), "alice"), appclient.Submission{Lifetime: time.Second})
	_, err := app.Wait(t.Context())
	require.ErrorContains(t, err, "exceeded the lifetime")
}

func TestAppClientShowsWhyAnApplicationIsStuck(t *testing.T) {
	client := submitter(t, cluster.Shared(t), "alice")
	// The queue holds a fifth of 16 GB, so it has room for one such AM.
	s := appclient.Submission{Queue: "small", AMResource: records.Resource{MemoryMB: 3072}}
	awaitMasterOutput(t, submitScript(t, client, s, "echo ready; sleep 600"))
	var console bytes.Buffer
	s.Console = &console
	stuck := submitScript(t, client, s, "true")

	const reason = "AM resource limit exceeded"
	for r, err := range stuck.Watch(t.Context()) {
		require.NoError(t, err)
		require.Equal(t, records.ApplicationAccepted, r.State)
		if strings.Contains(r.Diagnostics, reason) {
			break
		}
	}
	require.Eventually(t, func() bool {
		_, err := stuck.Report(t.Context())
		return err == nil && strings.Contains(console.String(), reason)
	}, time.Minute, 100*time.Millisecond)
}

func TestAppClientUnmanaged(t *testing.T) {
	c := cluster.Shared(t)
	client := submitter(t, c, "alice")
	var id records.ApplicationID
	state := func(t *testing.T) records.ApplicationState {
		t.Helper()
		r, err := client.Application(id).Report(t.Context())
		require.NoError(t, err)
		return r.State
	}

	t.Run("finishes", func(t *testing.T) {
		s := appclient.Submission{Files: []appclient.File{{Name: "note", Content: []byte("x")}}}
		var staged string
		require.NoError(t, client.RunUnmanaged(t.Context(), s, func(ctx context.Context, cfg amrm.Config) error {
			id = cfg.Attempt.Application
			master, err := appclient.OpenMaster(ctx, cfg)
			require.NoError(t, err)
			defer master.Close()
			staged = strings.TrimPrefix(master.Files()["note"].URL, "file://")
			require.FileExists(t, staged)
			rm, err := amrm.Register(ctx, cfg)
			require.NoError(t, err)
			defer rm.Close()
			return rm.Finish(ctx, records.Succeeded, "")
		}))
		require.Equal(t, records.ApplicationFinished, state(t))
		require.NoDirExists(t, filepath.Dir(staged))
	})

	t.Run("is killed on an interrupt", func(t *testing.T) {
		err := client.RunUnmanaged(t.Context(), appclient.Submission{}, func(ctx context.Context, cfg amrm.Config) error {
			id = cfg.Attempt.Application
			require.NoError(t, syscall.Kill(os.Getpid(), syscall.SIGINT))
			<-ctx.Done()
			return ctx.Err()
		})
		require.ErrorIs(t, err, context.Canceled)
		require.Equal(t, records.ApplicationKilled, state(t))
	})

	t.Run("has one attempt", func(t *testing.T) {
		app, cfg := unmanagedApp(t, client, appclient.Submission{MaxAttempts: 3, KeepContainers: true})
		require.NoError(t, client.FailAttempt(t.Context(), cfg.Attempt))
		_, err := app.Wait(t.Context())
		require.ErrorContains(t, err, "Unmanaged application")
	})
}

func TestAppClientKeepsStagedFilesBetweenAttempts(t *testing.T) {
	app, first := lendAM(t, cluster.Shared(t), appclient.Submission{
		MaxAttempts: 2, Files: []appclient.File{{Name: "note", Content: []byte("x")}},
	})
	second := app.NextAttempt(t)
	require.Equal(t, first.Attempt.Number+1, second.Attempt.Number)
	_, err := app.Report(t.Context())
	require.NoError(t, err)

	master, err := appclient.OpenMaster(t.Context(), second)
	require.NoError(t, err)
	defer master.Close()
	staged := strings.TrimPrefix(master.Files()["note"].URL, "file://")
	require.FileExists(t, staged)
	rm, err := amrm.Register(t.Context(), second)
	require.NoError(t, err)
	defer rm.Close()
	require.NoError(t, master.Finish(t.Context(), rm, records.Succeeded, ""))
	require.NoDirExists(t, filepath.Dir(staged))
}

// Hadoop 2 silently ignores both a filter's name and a retry's window.
func TestAppClientOnWhatOlderReleasesIgnore(t *testing.T) {
	c := cluster.Shared(t)
	client := submitter(t, c, "alice")
	for _, name := range []string{"wanted", "other", "wanted", "another"} {
		unmanagedApp(t, client, appclient.Submission{Name: name})
	}
	for limit, want := range []int{2, 1, 2, 2} {
		filter := records.ApplicationFilter{Name: "wanted", Limit: limit}
		found := listAll(t, client.Applications(t.Context(), filter))
		require.Len(t, found, want)
		require.Equal(t, "wanted", found[0].Name)
	}
	largest, err := client.MaxResource(t.Context())
	require.NoError(t, err)
	largest.MemoryMB++
	_, err = client.Submit(t.Context(), appclient.Submission{AMResource: largest, Launch: records.Launch{Shell: "true"}})
	require.ErrorIs(t, err, records.ErrInvalidRequest)

	app, err := client.Submit(t.Context(), appclient.Submission{Launch: records.Launch{Shell: "sleep 600", Retry: records.Retry{Max: 1, Window: time.Minute}}})
	if !cluster.AtLeast(3, 1) {
		require.ErrorIs(t, err, records.ErrUnsupported)
		return
	}
	require.NoError(t, err)
	require.NoError(t, app.Abort())
}

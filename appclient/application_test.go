package appclient_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func TestWatchYieldsEachChange(t *testing.T) {
	am := func(ctx context.Context, cfg amrm.Config) error {
		time.Sleep(time.Minute)
		rm, err := amrm.Register(ctx, cfg)
		if err != nil {
			return err
		}
		defer rm.Close()
		time.Sleep(time.Minute)
		rm.SetProgress(0.5)
		time.Sleep(time.Minute)
		return rm.Finish(ctx, records.Succeeded, "")
	}
	inFakeTime(t, am, func(t *testing.T, r rig) {
		type step struct {
			state    records.ApplicationState
			progress float32
		}
		var steps []step
		reports := all(t, r.submit(t, job()).Watch(t.Context()))
		for _, report := range reports {
			steps = append(steps, step{report.State, report.Progress})
		}
		require.Less(t, len(reports), 8)
		require.Equal(t, []step{
			{records.ApplicationAccepted, 0}, {records.ApplicationRunning, 0}, {records.ApplicationRunning, 0.5}, {records.ApplicationFinished, 1},
		}, slices.Compact(steps))
	})
}

func TestTheReasonIsShownOnceWhileTheQueuesAMLimitIsReached(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, yarntest.Config{AM: yarntest.RunFor(time.Hour, 0), Queues: []yarntest.Queue{{Name: "default", MaxAMPercent: 10}}})
		s := job()
		s.AMResource.MemoryMB = 4096
		r.submit(t, s)
		var console strings.Builder
		s.Console = &console
		stuck := r.submit(t, s)
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		report, err := stuck.Wait(ctx)
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, records.ApplicationAccepted, report.State)
		require.Equal(t, 1, strings.Count(console.String(), "AM resource limit exceeded"), console.String())
	})
}

func TestKillWaitsAndCanBeRepeated(t *testing.T) {
	inFakeTime(t, nil, func(t *testing.T, r rig) {
		app := r.submit(t, job())
		require.NoError(t, app.Kill(t.Context(), "enough"))
		require.Equal(t, records.ApplicationKilled, r.cluster.Application(app.ID()).Report().State)
		require.Empty(t, r.staged(t))
		require.NoError(t, app.Kill(t.Context(), ""))
		require.NoError(t, app.Abort())
		_, err := app.Wait(t.Context())
		require.ErrorContains(t, err, "enough")
	})
}

func TestAbortGivesUpOnAnAbsentRMAndSaysSo(t *testing.T) {
	inFakeTime(t, nil, func(t *testing.T, r rig) {
		var console strings.Builder
		s := job()
		s.Console = &console
		app := r.submit(t, s)
		r.cluster.StopRM()
		start := time.Now()
		require.Error(t, app.Abort())
		require.Equal(t, 30*time.Second, time.Since(start))
		require.Contains(t, console.String(), app.ID().String()+" may still be running")
		require.Len(t, r.staged(t), 1)
	})
}

func TestListingsAndChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx := t.Context()
		r := newRig(t, yarntest.Config{
			AM:     yarntest.RunFor(time.Hour, 0),
			Queues: []yarntest.Queue{{Name: "default"}, {Name: "batch"}},
		})
		s := job()
		r.submit(t, s)
		s.Name, s.Tags = "tagged", []string{"Nightly"}
		app := r.submit(t, s)
		time.Sleep(time.Minute)

		require.Len(t, all(t, r.Applications(ctx, records.ApplicationFilter{})), 2)
		tagged := all(t, r.Applications(ctx, records.ApplicationFilter{Tags: []string{"NIGHTLY"}}))
		require.Len(t, tagged, 1)
		require.Equal(t, "tagged", tagged[0].Name)
		require.Equal(t, tagged, all(t, r.Applications(ctx, records.ApplicationFilter{Name: "tagged", Limit: 1})))
		require.Len(t, all(t, r.Applications(ctx, records.ApplicationFilter{Limit: 1})), 1)
		largest, err := r.MaxResource(ctx)
		require.NoError(t, err)
		require.EqualValues(t, 8192, largest.MemoryMB)
		require.Len(t, all(t, r.Nodes(ctx)), 3)
		require.Len(t, all(t, r.Queues(ctx)), 3)
		_, err = r.Queue(ctx, "nowhere")
		require.ErrorIs(t, err, appclient.ErrQueueNotFound)
		require.Equal(t, all(t, app.Attempts(ctx))[0].AMContainer, all(t, app.Containers(ctx))[0].ID)

		require.NoError(t, app.Move(ctx, "batch"))
		deadline, err := app.SetDeadline(ctx, time.Now().Add(time.Minute))
		require.NoError(t, err)
		report, err := app.Wait(ctx)
		require.ErrorContains(t, err, "was killed")
		require.Contains(t, report.Queue, "batch")
		require.WithinDuration(t, deadline, report.Finished, 5*time.Second)
	})
}

func TestAListingEndsWithItsError(t *testing.T) {
	inFakeTime(t, nil, func(t *testing.T, r rig) {
		var errs []error
		for _, err := range r.Application(records.ApplicationID{ClusterTimestamp: 1, Number: 1}).Attempts(t.Context()) {
			errs = append(errs, err)
		}
		require.Len(t, errs, 1)
		require.ErrorIs(t, errs[0], records.ErrApplicationNotFound)
	})
}

package appclient_test

import (
	"context"
	"iter"
	"os"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == announcerFlag {
		runAnnouncer()
		return
	}
	goleak.VerifyTestMain(m)
}

// A rig is a fake cluster and a client of it.
type rig struct {
	*appclient.Client

	cluster *yarntest.Cluster
	staging string
}

func newRig(t testing.TB, cfg yarntest.Config) rig {
	t.Helper()
	r := rig{cluster: yarntest.New(t, cfg), staging: t.TempDir()}
	clientCfg := r.cluster.ClientConfig()
	clientCfg.StagingDir = r.staging
	r.Client = newClient(t, clientCfg)
	return r
}

func newClient(t testing.TB, cfg appclient.Config) *appclient.Client {
	t.Helper()
	client, err := appclient.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return client
}

// inFakeTime runs test in a bubble, on a cluster whose AMs are am. Nil ones never register.
func inFakeTime(t *testing.T, am func(context.Context, amrm.Config) error, test func(*testing.T, rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		if am == nil {
			am = func(ctx context.Context, _ amrm.Config) error { <-ctx.Done(); return nil }
		}
		test(t, newRig(t, yarntest.Config{AM: yarntest.RunAM(am)}))
	})
}

// job is a submission with a command and one file to stage.
func job() appclient.Submission {
	return appclient.Submission{
		Launch: records.Launch{Args: []string{"am"}},
		Files:  []appclient.File{{Name: "note", Content: []byte("hello")}},
	}
}

func (r rig) submit(t *testing.T, s appclient.Submission) *appclient.Application {
	t.Helper()
	app, err := r.Submit(t.Context(), s)
	require.NoError(t, err)
	return app
}

func (r rig) staged(t *testing.T) []os.DirEntry {
	t.Helper()
	dirs, err := os.ReadDir(r.staging)
	require.NoError(t, err)
	return dirs
}

// finishing returns an AM that registers and finishes.
func finishing(status records.FinalStatus, diagnostics string) func(context.Context, amrm.Config) error {
	return func(ctx context.Context, cfg amrm.Config) error {
		rm, err := amrm.Register(ctx, cfg)
		if err != nil {
			return err
		}
		defer rm.Close()
		return rm.Finish(ctx, status, diagnostics)
	}
}

func all[T any](t *testing.T, items iter.Seq2[T, error]) (list []T) {
	t.Helper()
	for item, err := range items {
		require.NoError(t, err)
		list = append(list, item)
	}
	return list
}

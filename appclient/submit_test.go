package appclient_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
	"github.com/spindle-yarn/spindle/yarntest"
)

func TestWaitGoesByTheFinalStatus(t *testing.T) {
	for status, want := range map[records.FinalStatus]string{
		records.Succeeded: "", records.Ended: "", records.Failed: "failed: because", records.Killed: "was killed: because",
	} {
		inFakeTime(t, finishing(status, "because"), func(t *testing.T, r rig) {
			report, err := r.submit(t, job()).Wait(t.Context())
			require.Equal(t, records.ApplicationFinished, report.State)
			require.Empty(t, r.staged(t))
			if want == "" {
				require.NoError(t, err)
				return
			}
			var end *appclient.EndError
			require.ErrorAs(t, err, &end)
			require.ErrorContains(t, err, want)
			require.False(t, end.Rejected())
		})
	}
}

func TestRejectionIsAnErrorWithDiagnostics(t *testing.T) {
	inFakeTime(t, nil, func(t *testing.T, r rig) {
		s := job()
		s.Queue = "nowhere"
		_, err := r.Submit(t.Context(), s)
		var end *appclient.EndError
		require.ErrorAs(t, err, &end)
		require.True(t, end.Rejected())
		require.ErrorContains(t, err, "unknown queue: nowhere")
		require.Empty(t, r.staged(t))
	})
}

func TestSubmitRunsOnceWhateverIsLost(t *testing.T) {
	forgotten := &records.RemoteError{Class: "org.apache.hadoop.yarn.exceptions.ApplicationNotFoundException"}
	for name, fault := range map[string]yarntest.Fault{
		"the request":     {Method: "submitApplication", DropRequest: true},
		"the reply":       {Method: "submitApplication", DropReply: true},
		"the application": {Method: "getApplicationReport", Err: forgotten},
	} {
		t.Run(name, func(t *testing.T) {
			inFakeTime(t, finishing(records.Succeeded, ""), func(t *testing.T, r rig) {
				r.cluster.Inject(fault)
				_, err := r.submit(t, job()).Wait(t.Context())
				require.NoError(t, err)
				require.Equal(t, 2, r.cluster.Calls("submitApplication"))
				require.Len(t, r.cluster.Applications(), 1)
			})
		})
	}
}

func TestInterruptedSubmitLeavesNothing(t *testing.T) {
	inFakeTime(t, nil, func(t *testing.T, r rig) {
		r.cluster.Inject(yarntest.Fault{Method: "submitApplication", DelayReply: time.Minute})
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		_, err := r.Submit(ctx, job())
		require.ErrorIs(t, err, context.DeadlineExceeded)
		require.Equal(t, records.ApplicationKilled, r.cluster.Applications()[0].Report().State)
		require.Empty(t, r.staged(t))
	})
}

func TestSubmitOfUnknownFateKeepsItsFilesAndSaysSo(t *testing.T) {
	inFakeTime(t, nil, func(t *testing.T, r rig) {
		r.cluster.Inject(yarntest.Fault{Method: "getApplicationReport", DropRequest: true, Times: -1})
		_, err := r.Submit(t.Context(), job())
		require.ErrorContains(t, err, "may be running")
		require.Len(t, r.staged(t), 1)
	})
}

func TestAnRMThatNeverAnsweredIsGivenUpSoon(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := newClient(t, appclient.Config{
			Conf:     conf.New(map[string]string{"yarn.resourcemanager.hostname": "rm.test"}),
			Identity: security.SimpleIdentity("alice"),
			Dial: func(context.Context, string, string) (net.Conn, error) {
				return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
			},
		})
		start := time.Now()
		_, err := client.Submit(t.Context(), job())
		require.ErrorIs(t, err, records.ErrUnreachable)
		require.ErrorContains(t, err, "rm.test:8032")
		require.LessOrEqual(t, time.Since(start), 30*time.Second)
	})
}

func TestWaitSitsOutAnRMRestart(t *testing.T) {
	am := func(ctx context.Context, cfg amrm.Config) error {
		time.Sleep(5 * time.Minute)
		return finishing(records.Succeeded, "")(ctx, cfg)
	}
	inFakeTime(t, am, func(t *testing.T, r rig) {
		app := r.submit(t, job())
		r.cluster.StopRM()
		time.AfterFunc(3*time.Minute, func() { r.cluster.StartRM() })
		_, err := app.Wait(t.Context())
		require.NoError(t, err)
	})
}

func TestWaitIsPromptAndThenSparing(t *testing.T) {
	for runs, maxCalls := range map[time.Duration]int{time.Second: 100, time.Hour: 3800} {
		am := func(ctx context.Context, cfg amrm.Config) error {
			time.Sleep(runs)
			return finishing(records.Succeeded, "")(ctx, cfg)
		}
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, yarntest.Config{AM: yarntest.RunAM(am), AMExpiry: 2 * time.Hour})
			report, err := r.submit(t, job()).Wait(t.Context())
			require.NoError(t, err)
			require.LessOrEqual(t, time.Since(report.Finished), min(runs/20, time.Second+time.Millisecond))
			require.Less(t, r.cluster.Calls("getApplicationReport"), maxCalls)
		})
	}
}

func TestBadSubmissionsAreRefusedBeforeAnyCall(t *testing.T) {
	file := func(files ...appclient.File) func(*appclient.Submission) {
		return func(s *appclient.Submission) { s.Files = append(s.Files, files...) }
	}
	for want, change := range map[string]func(*appclient.Submission){
		"longer than the 20":             func(s *appclient.Submission) { s.Type = strings.Repeat("x", 21) },
		"may be negative":                func(s *appclient.Submission) { s.Lifetime = -1 },
		"the AM's size":                  func(s *appclient.Submission) { s.AMResource.MemoryMB = -1 },
		"invalid launch":                 func(s *appclient.Submission) { s.Launch.Args = nil },
		"URL is malformed: invalid port": file(appclient.File{Source: "hdfs://nn:port/a"}),
		"the AM's binary":                func(s *appclient.Submission) { s.Binary = "absent" },
		`two files are named "no`:        file(appclient.File{Name: "note"}),
		"absent.txt":                     file(appclient.File{Source: "absent.txt"}),
		"a source or a name":             file(appclient.File{}),
		"both a source and":              file(appclient.File{Source: "doc.go", Content: []byte{}}),
		"would not be unpacked":          file(appclient.File{Source: "doc.go", Archive: true}),
		"clean relative path":            file(appclient.File{Source: "doc.go", Name: "../up"}),
	} {
		t.Run(want, func(t *testing.T) {
			inFakeTime(t, nil, func(t *testing.T, r rig) {
				s := job()
				change(&s)
				_, err := r.Submit(t.Context(), s)
				require.ErrorContains(t, err, want)
				require.Zero(t, r.cluster.Calls("getNewApplication"))
			})
		})
	}
}

func TestSubmitLeavesTheCallersValuesAlone(t *testing.T) {
	inFakeTime(t, nil, func(t *testing.T, r rig) {
		build := func() appclient.Submission {
			s := job()
			s.Launch.Env, s.Tags, s.Credentials = map[string]string{"A": "b"}, []string{"Tag"}, new(security.Credentials)
			return s
		}
		s := build()
		r.submit(t, s)
		require.Equal(t, build().Launch, s.Launch)
		require.Equal(t, build().Tags, s.Tags)
		require.Empty(t, s.Credentials.SecretKeys())
	})
}

func TestTheAMGetsItsSubmittersSecretsButNotItsAMRMToken(t *testing.T) {
	inFakeTime(t, nil, func(t *testing.T, r rig) {
		var parent security.Credentials
		parent.AddToken(records.Token{Kind: records.AMRMTokenKind, Service: "parent", Identifier: []byte("parent")})
		parent.SetSecretKey("rendezvous", records.NewSecret("s"))
		_, cfg, err := r.SubmitUnmanaged(t.Context(), appclient.Submission{Credentials: &parent})
		require.NoError(t, err)
		require.Contains(t, cfg.Credentials.SecretKeys(), "rendezvous")
		require.NotContains(t, cfg.Credentials.Tokens(), "parent")
		require.NoError(t, finishing(records.Succeeded, "")(t.Context(), cfg))
	})
}

func TestRunUnmanaged(t *testing.T) {
	broken := errors.New("broken")
	for name, test := range map[string]struct {
		am    func(context.Context, amrm.Config) error
		state records.ApplicationState
		err   string
	}{
		"succeeds":        {finishing(records.Succeeded, ""), records.ApplicationFinished, ""},
		"finishes failed": {finishing(records.Failed, "no luck"), records.ApplicationFinished, "no luck"},
		"returns early":   {func(context.Context, amrm.Config) error { return nil }, records.ApplicationKilled, "was killed"},
		"fails":           {func(context.Context, amrm.Config) error { return broken }, records.ApplicationKilled, "broken"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, yarntest.Config{})
			if err := r.RunUnmanaged(t.Context(), job(), test.am); test.err == "" {
				require.NoError(t, err)
			} else {
				require.ErrorContains(t, err, test.err)
			}
			require.Equal(t, test.state, r.cluster.Applications()[0].Report().State)
			require.Empty(t, r.staged(t))
		})
	}
}

func TestRunUnmanagedKillsWithoutWaitingForTheAM(t *testing.T) {
	r := newRig(t, yarntest.Config{})
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := r.RunUnmanaged(ctx, job(), func(_ context.Context, cfg amrm.Config) error {
		cancel()
		_, err := r.Application(cfg.Attempt.Application).Wait(t.Context())
		return err
	})
	require.ErrorContains(t, err, "was killed")
}

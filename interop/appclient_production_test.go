//go:build hadoop

package interop_test

import (
	"archive/zip"
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/appclient/filestore"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/interop/relay"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

func zipOf(t testing.TB, name, content string) []byte {
	t.Helper()
	var b bytes.Buffer
	archive := zip.NewWriter(&b)
	w, err := archive.Create(name)
	require.NoError(t, err)
	_, err = w.Write([]byte(content))
	require.NoError(t, err)
	require.NoError(t, archive.Close())
	return b.Bytes()
}

func TestAppClientOnASecureHighlyAvailableCluster(t *testing.T) {
	c := cluster.Get(t, cluster.Config{
		HA: true, HDFS: true, LogAggregation: true, Kerberos: true, Timeline: true, Nodes: []cluster.Node{{}, {Label: "masters"}},
	})
	cfg := submitterConfig(t, c, "alice")
	client := submitterWith(t, cfg)
	hdfs, _, err := filestore.Open(filestore.Config{Conf: cfg.Conf, Identity: cfg.Identity}, "/")
	require.NoError(t, err)
	defer hdfs.Close()
	const staging = "/user/alice/.spindle"

	t.Run("stages to HDFS", func(t *testing.T) {
		ctx := t.Context()
		_, err := hdfs.Create(ctx, "/user/alice/in place.txt", strings.NewReader("remote\n"), 0o600)
		require.NoError(t, err)
		dir := t.TempDir()
		require.NoError(t, os.MkdirAll(filepath.Join(dir, "tree", "deep"), 0o750))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "tree", "deep", "leaf"), []byte("directory\n"), 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "odd $name: 100%"), []byte("local\n"), 0o600))
		require.NoError(t, os.WriteFile(filepath.Join(dir, "env.ZIP"), zipOf(t, "lib/x", "archive\n"), 0o600))

		files := appclient.ParseFiles(dir+"/odd $name: 100%#a, hdfs:///user/alice/in%20place.txt#b,"+dir+"/tree", dir+"/env.ZIP#env")
		app := submitScript(t, client, appclient.Submission{
			Files: append(files, appclient.File{Name: "conf/memory", Content: []byte("memory\n")}), AMNodeLabel: "masters",
		}, "cat a b tree/deep/leaf env/lib/x conf/memory; echo ready; sleep 600")
		master, stdout := awaitMasterOutput(t, app)
		require.Equal(t, "local\nremote\ndirectory\narchive\nmemory\nready\n", stdout)
		require.Equal(t, c.NMs[1].Host, master.Node.Host)

		dirs := listAll(t, hdfs.List(ctx, staging))
		require.Len(t, dirs, 1)
		require.Equal(t, fs.ModeDir|0o700, dirs[0].Mode)
		require.Len(t, listAll(t, hdfs.List(ctx, path.Join(staging, dirs[0].Name))), 4, "the file on HDFS is not copied")

		require.NoError(t, app.Kill(ctx, ""))
		require.Empty(t, listAll(t, hdfs.List(ctx, staging)))
		_, err = hdfs.Stat(ctx, "/user/alice/in place.txt")
		require.NoError(t, err)

		var aggregated strings.Builder
		for r, _ := app.Report(ctx); r.LogAggregation != records.LogAggregationSucceeded; {
			r, err = app.Report(ctx)
			require.NoError(t, err)
			require.NotContains(t, []records.LogAggregationStatus{records.LogAggregationFailed, records.LogAggregationTimedOut}, r.LogAggregation)
			time.Sleep(50 * time.Millisecond)
		}
		require.NoError(t, client.Application(app.ID()).CopyLog(ctx, &aggregated, master.ID, "stdout"))
		require.Equal(t, stdout, aggregated.String())
		logged, err := client.Application(app.ID()).AggregatedContainers(ctx)
		require.NoError(t, err)
		require.Equal(t, []records.ContainerID{master.ID}, logged)
	})

	t.Run("gathers tokens", func(t *testing.T) {
		app, am := unmanagedApp(t, client, appclient.Submission{KeepTokens: true})
		for _, kind := range []string{records.HDFSTokenKind, records.RMTokenKind, records.TimelineTokenKind} {
			token, ok := am.Credentials.Token(kind, "")
			require.True(t, ok, kind)
			delegation, err := security.ParseDelegation(token)
			require.NoError(t, err)
			require.Contains(t, delegation.Owner, "alice")
			require.NotContains(t, []string{"", "alice"}, delegation.Renewer)
		}
		token, _ := am.Credentials.Token(records.RMTokenKind, "")
		require.Equal(t, c.RMs[0].Addr+","+c.RMs[1].Addr, strings.ReplaceAll(token.Service, "127.0.0.1", c.RMs[0].Host))
		require.NoError(t, app.Kill(t.Context(), ""))

		// The tokens were kept, and are enough to submit with.
		byToken := cfg
		byToken.Identity = security.TokenIdentity(am.Credentials)
		child := submitScript(t, submitterWith(t, byToken), appclient.Submission{
			Files: []appclient.File{{Name: "f", Content: []byte("ready\n")}},
		}, "cat f; sleep 600")
		awaitMasterOutput(t, client.Application(child.ID()))
	})

	t.Run("gets, renews and cancels a token", func(t *testing.T) {
		token, err := client.GetToken(t.Context(), "alice")
		require.NoError(t, err)
		expiry, err := client.RenewToken(t.Context(), token)
		require.NoError(t, err)
		require.True(t, expiry.After(time.Now()))
		require.NoError(t, client.CancelToken(t.Context(), token))
		_, err = client.RenewToken(t.Context(), token)
		require.ErrorIs(t, err, records.ErrInvalidToken)

		var cancelled security.Credentials
		cancelled.AddToken(token)
		_, _, err = client.SubmitUnmanaged(t.Context(), appclient.Submission{Credentials: &cancelled})
		var end *appclient.EndError
		require.ErrorAs(t, err, &end)
		require.True(t, end.Rejected())
		require.ErrorContains(t, err, "Failed to renew token")
	})

	t.Run("applies ACLs", func(t *testing.T) {
		bob := submitter(t, c, "bob")
		closed, _ := unmanagedApp(t, client, appclient.Submission{})
		open, _ := unmanagedApp(t, client, appclient.Submission{ACLs: records.ACLs{View: "bob", Modify: "bob"}})
		require.ErrorIs(t, bob.Application(closed.ID()).Kill(t.Context(), ""), records.ErrAccessDenied)
		require.NoError(t, bob.Application(open.ID()).Kill(t.Context(), ""))
	})

	t.Run("submits once across a failover", func(t *testing.T) {
		// The RM takes the submission, its reply is lost, and it dies before the client is back.
		r := relay.New(t)
		lost, failedOver := r.DropReply("submitApplication"), make(chan struct{})
		through := cfg
		through.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			if address != c.RMs[0].Addr && address != c.RMs[1].Addr {
				return new(net.Dialer).DialContext(ctx, network, address)
			}
			select {
			case <-lost:
				<-failedOver
			default:
			}
			return r.Dial(ctx, network, address)
		}
		var (
			submitting sync.WaitGroup
			app        *appclient.Application
			err        error
		)
		client := submitterWith(t, through)
		submitting.Go(func() {
			app, err = client.Submit(t.Context(), appclient.Submission{Name: "once", Launch: records.Launch{Shell: "echo ready; sleep 600"}})
		})
		<-lost
		c.Failover(t)
		close(failedOver)
		submitting.Wait()
		require.NoError(t, err)
		require.GreaterOrEqual(t, r.Calls("submitApplication"), 2)
		awaitMasterOutput(t, app)
		require.Len(t, listAll(t, client.Applications(t.Context(), records.ApplicationFilter{Name: "once"})), 1)
		require.NoError(t, app.Kill(t.Context(), ""))
		unmanagedApp(t, client, appclient.Submission{}) // whose token now comes by way of the second RM's web server
	})

	t.Run("streams a large archive", func(t *testing.T) {
		const size, limitKB = 2048 << 20, 100 << 10
		archive := filepath.Join(t.TempDir(), "large.zip")
		require.NoError(t, os.WriteFile(archive, nil, 0o600))
		require.NoError(t, os.Truncate(archive, size))
		// The rejection comes after staging, and spares the node the download.
		run := shellOn(t, c.EnvFor(t, "alice"), "--archives", archive, "--queue", "nowhere", "--", "true")
		peakKB := 0
		for ; ; time.Sleep(20 * time.Millisecond) {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", run.cmd.Process.Pid))
			_, peak, alive := strings.Cut(string(status), "VmHWM:")
			if !alive {
				break
			}
			_, _ = fmt.Sscan(peak, &peakKB)
		}
		_, stderr := run.wait(t, 1)
		require.Contains(t, stderr, "staged 2 of 2 files")
		t.Logf("peak memory: %d KB", peakKB)
		require.Positive(t, peakKB)
		require.Less(t, peakKB, limitKB)
		require.Empty(t, listAll(t, hdfs.List(t.Context(), staging)))
	})

	t.Run("runs the shell example", func(t *testing.T) {
		stdout, _ := shellOn(t, c.EnvFor(t, "alice"), "-n", "3", "--", "echo", "hello").succeed(t)
		require.Equal(t, "hello\nhello\nhello\n", stdout)
		require.Empty(t, listAll(t, hdfs.List(t.Context(), staging)))
	})
}

//go:build hadoop

package interop_test

import (
	"context"
	"crypto/rand"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/appclient/filestore"
	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

// A secureCluster is a Kerberized cluster and what a client needs to use it.
type secureCluster struct {
	*cluster.Cluster

	level string
	conf  *conf.Config
	// transcript takes all that submitters log or print, for the search for secrets.
	transcript *os.File
}

// getSecureCluster returns a cluster of one node with HDFS and log aggregation.
func getSecureCluster(t *testing.T, cfg cluster.Config) secureCluster {
	t.Helper()
	cfg.Kerberos, cfg.HDFS, cfg.LogAggregation, cfg.Nodes = true, true, true, []cluster.Node{{}}
	cfg.HTTPS = cfg.Protection == "privacy"
	c := secureCluster{Cluster: cluster.Get(t, cfg), level: cfg.Protection}
	var err error
	c.conf, err = conf.Load(c.ConfDir)
	require.NoError(t, err)
	c.transcript, err = os.OpenFile(filepath.Join(c.Dir, "logs", "submitters.log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, c.transcript.Close()) })
	return c
}

func secureContext(t *testing.T) context.Context {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func (c secureCluster) login(t *testing.T, cfg security.KerberosConfig) *security.Identity {
	t.Helper()
	if cfg.Krb5Conf == "" {
		cfg.Krb5Conf = c.KDC.Krb5Conf
	}
	id, err := security.KerberosIdentity(cfg)
	require.NoError(t, err)
	return id
}

func (c secureCluster) keytabOf(t *testing.T, user string) *security.Identity {
	t.Helper()
	return c.login(t, security.KerberosConfig{Keytab: c.KDC.Keytab(user)})
}

// client fills in cfg's Conf, if it has none, and its Logger.
func (c secureCluster) client(t *testing.T, cfg appclient.Config) *appclient.Client {
	t.Helper()
	if cfg.Conf == nil {
		cfg.Conf = c.conf
	}
	cfg.Logger = slog.New(slog.NewTextHandler(c.transcript, &slog.HandlerOptions{Level: slog.LevelDebug}))
	client, err := appclient.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return client
}

// ping makes one call to the RM on a new connection.
func (c secureCluster) ping(t *testing.T, cfg appclient.Config) error {
	t.Helper()
	_, err := c.client(t, cfg).NodeCounts(secureContext(t))
	if err != nil {
		t.Log(err)
		_, _ = c.transcript.WriteString(err.Error() + "\n")
	}
	return err
}

func (c secureCluster) hdfs(t *testing.T, id *security.Identity) filestore.Store {
	t.Helper()
	store, _, err := filestore.Open(filestore.Config{Conf: c.conf, Identity: id}, "/")
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	return store
}

// tokenFrom returns an identity of one token that issuer grants.
func tokenFrom(t *testing.T, issuer any, renewer string) (*security.Identity, records.Token) {
	t.Helper()
	token, err := issuer.(security.TokenIssuer).GetToken(secureContext(t), renewer)
	require.NoError(t, err)
	return bearerOf(token), token
}

func bearerOf(token records.Token) *security.Identity {
	held := new(security.Credentials)
	held.AddToken(token)
	return security.TokenIdentity(held)
}

// A secureJob is a run of interop/cmd/securejob.
type secureJob struct {
	*appclient.Application

	user, content string
}

// submit writes a file that only id's user can read, and submits a job that reads it.
func (c secureCluster) submit(t *testing.T, id *security.Identity, mode string, s appclient.Submission) secureJob {
	t.Helper()
	ctx, job := secureContext(t), secureJob{user: id.User(), content: "private " + rand.Text() + "\n"}
	file := "/user/" + job.user + "/" + rand.Text()
	_, err := c.hdfs(t, id).Create(ctx, file, strings.NewReader(job.content), 0o600)
	require.NoError(t, err)

	s.Binary, s.Launch.Args, s.Console = cluster.Build(t, "./interop/cmd/securejob"), []string{mode, file}, c.transcript
	s.Credentials = new(security.Credentials)
	s.Credentials.SetSecretKey("user's password", records.NewSecret([]byte(rand.Text())))
	job.Application, err = c.client(t, appclient.Config{Identity: id}).Submit(ctx, s)
	require.NoError(t, err)
	return job
}

// requireSuccess waits for the job, and checks in the logs of each of its tasks
// that tokens alone got it the file and the report.
func (job secureJob) requireSuccess(t *testing.T, tasks int) {
	t.Helper()
	ctx := secureContext(t)
	var ended []appclient.Task
	for task, err := range job.Tasks(ctx) {
		require.NoError(t, err)
		ended = append(ended, task)
	}
	report, err := job.Wait(ctx)
	require.NoError(t, err)
	require.Equal(t, job.user, report.User)
	require.Len(t, ended, tasks)
	waitForCluster(t, func() bool {
		report, err = job.Report(ctx)
		require.NoError(t, err)
		return report.LogAggregation == records.LogAggregationSucceeded
	})
	containers, err := job.AggregatedContainers(ctx)
	require.NoError(t, err)
	for _, id := range containers {
		stderr, err := job.TailLog(ctx, id, "stderr", 1<<20)
		require.NoError(t, err)
		require.NotContains(t, stderr, "were not removed", "the AM removes its staged files, by token or by keytab")
	}
	for _, task := range ended {
		require.Zero(t, task.Status.ExitStatus, task.Status.Diagnostics)
		var out strings.Builder
		require.NoError(t, job.CopyLog(ctx, &out, task.Container.ID, "stdout"))
		require.Contains(t, out.String(), "I am "+job.user+" (tokens)")
		require.Contains(t, out.String(), records.HDFSTokenKind)
		require.NotContains(t, out.String(), records.AMRMTokenKind)
		require.Contains(t, out.String(), job.content+"the RM says the owner is "+job.user+"\n")
	}
}

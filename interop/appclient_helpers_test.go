//go:build hadoop

package interop_test

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

// submitterConfig reaches c as user: with the user's keytab if c is secure.
func submitterConfig(t testing.TB, c *cluster.Cluster, user string) appclient.Config {
	t.Helper()
	settings, err := conf.Load(c.ConfDir)
	require.NoError(t, err)
	cfg := appclient.Config{Conf: settings, Identity: security.SimpleIdentity(user)}
	if c.KDC != nil {
		cfg.Identity, err = security.KerberosIdentity(security.KerberosConfig{Keytab: c.KDC.Keytab(user), Krb5Conf: c.KDC.Krb5Conf})
		require.NoError(t, err)
	}
	if settings.Get("fs.defaultFS") == "file:///" {
		cfg.StagingDir = filepath.Join(c.Dir, "staging")
	}
	return cfg
}

// submitter returns a client of c for user, which the test's end closes.
func submitter(t testing.TB, c *cluster.Cluster, user string) *appclient.Client {
	t.Helper()
	return submitterWith(t, submitterConfig(t, c, user))
}

func submitterWith(t testing.TB, cfg appclient.Config) *appclient.Client {
	t.Helper()
	client, err := appclient.New(cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, client.Close()) })
	return client
}

// unmanagedAM submits an application of alice's whose AM is the test, and kills
// it at the test's end.
func unmanagedAM(t testing.TB, c *cluster.Cluster) amrm.Config {
	t.Helper()
	_, cfg := unmanagedApp(t, submitter(t, c, "alice"), appclient.Submission{})
	return cfg
}

// unmanagedApp is unmanagedAM with a choice of user and submission.
func unmanagedApp(t testing.TB, client *appclient.Client, s appclient.Submission) (*appclient.Application, amrm.Config) {
	t.Helper()
	if s.Name == "" {
		s.Name = t.Name()
	}
	app, cfg, err := client.SubmitUnmanaged(t.Context(), s)
	require.NoError(t, err)
	t.Cleanup(func() { _ = app.Abort() }) // the test may have left the RM down
	return app, cfg
}

// A lentApp is a managed application whose AM only hands its token to the test.
// Unlike an unmanaged one, it can have several attempts.
type lentApp struct {
	*appclient.Application

	client   *appclient.Client
	settings *conf.Config
	dir      string
	attempt  records.AttemptID
}

// lendAM submits s as alice's, with an AM of 128 MB unless s has a size, and
// returns the first attempt's configuration.
func lendAM(t testing.TB, c *cluster.Cluster, s appclient.Submission) (*lentApp, amrm.Config) {
	t.Helper()
	cfg := submitterConfig(t, c, "alice")
	a := &lentApp{client: submitterWith(t, cfg), settings: cfg.Conf, dir: t.TempDir()}
	s.Name = t.Name()
	if s.AMResource.MemoryMB == 0 {
		s.AMResource.MemoryMB = 128
	}
	s.Launch = records.Launch{
		Shell: `cp "$HADOOP_TOKEN_FILE_LOCATION" "$1/new" && mv "$1/new" "$1/$CONTAINER_ID" && exec sleep 600`,
		Args:  []string{a.dir},
	}
	var err error
	a.Application, err = a.client.Submit(t.Context(), s)
	require.NoError(t, err)
	t.Cleanup(func() { _ = a.Abort() })
	return a, a.await(t)
}

// NextAttempt fails the present attempt and returns the configuration of the next.
func (a *lentApp) NextAttempt(t testing.TB) amrm.Config {
	t.Helper()
	require.NoError(t, a.client.FailAttempt(t.Context(), a.attempt))
	return a.await(t)
}

func (a *lentApp) await(t testing.TB) amrm.Config {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		files, err := os.ReadDir(a.dir)
		require.NoError(t, err)
		for _, file := range files {
			if id, err := records.ParseContainerID(file.Name()); err == nil && id.Attempt.Number > a.attempt.Number {
				credentials, err := security.LoadCredentials(filepath.Join(a.dir, file.Name()))
				require.NoError(t, err)
				a.attempt = id.Attempt
				return amrm.Config{Conf: a.settings, Credentials: credentials, Attempt: id.Attempt}
			}
		}
	}
	report, err := a.Report(t.Context())
	require.FailNow(t, "no new attempt started", "%v: %s (%v)", report.State, report.Diagnostics, err)
	return amrm.Config{}
}

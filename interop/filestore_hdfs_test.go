//go:build hadoop

package interop_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/appclient/filestore"
	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/storetest"
	"github.com/spindle-yarn/spindle/internal/webclient"
	"github.com/spindle-yarn/spindle/internal/writable"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/interop/relay"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

// The tests of files and of logs share these two clusters.
var (
	filestorePlainCluster = cluster.Config{HDFS: true, LogAggregation: true, Settings: cluster.Settings{
		"dfs.ls.limit": "4", // so that listings take several pages
		"yarn.nodemanager.delete.debug-delay-sec": "0",
	}}
	filestoreSecureCluster = cluster.Config{
		NameNodeHA: true, LogAggregation: true, Kerberos: true, Protection: "privacy", HTTPS: true,
		Nodes: []cluster.Node{{}},
		Settings: cluster.Settings{
			"yarn.log-aggregation.file-formats":                 "IFile,TFile",
			"yarn.log-aggregation.file-controller.IFile.class":  "org.apache.hadoop.yarn.logaggregation.filecontroller.ifile.LogAggregationIndexedFileController",
			"yarn.nodemanager.log-aggregation.compression-type": "gz",
			"yarn.nodemanager.delete.debug-delay-sec":           "0",
		},
	}
)

// filestoreConfig is for user, who has a Kerberos login on a secure cluster. The
// cluster's CA is known only from its ssl-client.xml.
func filestoreConfig(t *testing.T, c *cluster.Cluster, user string) filestore.Config {
	t.Helper()
	settings, err := conf.Load(c.ConfDir)
	require.NoError(t, err)
	id := security.SimpleIdentity(user)
	if c.KDC != nil {
		id, err = security.KerberosIdentity(security.KerberosConfig{Keytab: c.KDC.Keytab(user), Krb5Conf: c.KDC.Krb5Conf})
		require.NoError(t, err)
	}
	return filestore.Config{Conf: settings, Identity: id}
}

func filestoreOpen(t *testing.T, cfg filestore.Config, location string) filestore.Store {
	t.Helper()
	store, _, err := filestore.Open(cfg, location)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, store.Close()) })
	return store
}

func TestFilestoreOnHDFSCore(t *testing.T) {
	c := cluster.Get(t, filestorePlainCluster)
	alice := filestoreOpen(t, filestoreConfig(t, c, "alice"), "")
	home, err := alice.Home(t.Context())
	require.NoError(t, err)
	require.Equal(t, "/user/alice", home)
	storetest.Run(t, alice, home+"/contract")

	t.Run("Java sees the same file and time", func(t *testing.T) {
		info := storetest.Write(t, alice, home+"/a+b", "hello")
		require.Equal(t, c.DefaultFS+"/user/alice/a+b", alice.URL(home+"/a+b"))
		require.Equal(t, fmt.Sprintf("%d 5 alice 600\n", info.ModTime.UnixMilli()), c.HDFS(t, "-stat", "%Y %b %u %a", alice.URL(home+"/a+b")))
		require.Equal(t, "alice", info.Owner)
	})
	t.Run("another user is refused", func(t *testing.T) {
		bob := filestoreOpen(t, filestoreConfig(t, c, "bob"), "")
		_, err := bob.Open(t.Context(), home+"/a+b", 0)
		require.ErrorIs(t, err, fs.ErrPermission)
		_, err = bob.Create(t.Context(), home+"/b", bytes.NewReader(make([]byte, 32<<20)), 0o600)
		require.ErrorIs(t, err, fs.ErrPermission)
	})
	t.Run("a webhdfs URL", func(t *testing.T) {
		web := filestoreOpen(t, filestoreConfig(t, c, "alice"), strings.Replace(c.NameNode().WebURL, "http", "webhdfs", 1))
		require.Equal(t, "hello", storetest.Read(t, web, home+"/a+b", 0))
	})
	t.Run("no tokens without Kerberos", func(t *testing.T) {
		_, err := alice.(security.TokenIssuer).GetToken(t.Context(), "rm")
		require.ErrorContains(t, err, "does not use Kerberos")
	})
}

// The upload runs in a process of its own, so that its peak memory is its own.
// SPINDLE_UPLOAD_MB sets the size.
func TestFilestoreUploadsInLittleMemory(t *testing.T) {
	megabytes, err := strconv.ParseInt(os.Getenv("SPINDLE_UPLOAD_MB"), 10, 64)
	if err != nil {
		megabytes = 256
	}
	const path = "/user/alice/large"
	content := func() io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{1}), megabytes<<20) }
	c := cluster.Get(t, filestorePlainCluster)
	store := filestoreOpen(t, filestoreConfig(t, c, "alice"), "")
	defer func() { require.NoError(t, store.RemoveAll(t.Context(), path)) }()

	upload := exec.CommandContext(t.Context(), cluster.Build(t, "./interop/testdata/upload"), path)
	upload.Env, upload.Stdin = append(os.Environ(), c.EnvFor(t, "alice")...), content()
	began := time.Now()
	var peakKiB int
	_, err = fmt.Sscanf(cluster.Output(t, upload), "VmHWM: %d kB", &peakKiB)
	require.NoError(t, err)
	t.Logf("%d MiB in %v, with a peak of %d KiB", megabytes, time.Since(began), peakKiB)
	require.Less(t, peakKiB<<10, 100_000_000)

	stored, err := store.Open(t.Context(), path, 0)
	require.NoError(t, err)
	defer stored.Close()
	digest := func(r io.Reader) []byte {
		hash := sha256.New()
		_, err := io.Copy(hash, r)
		require.NoError(t, err)
		return hash.Sum(nil)
	}
	require.Equal(t, digest(content()), digest(stored))
}

func TestFilestoreOnSecureHDFS(t *testing.T) {
	c := cluster.Get(t, filestoreSecureCluster)
	ctx := t.Context()
	cfg := filestoreConfig(t, c, "alice")
	alice := filestoreOpen(t, cfg, "")
	earlier := len(c.DataNodes[0].Log())
	storetest.Run(t, alice, "/user/alice/contract")
	storetest.Write(t, alice, "/user/alice/f", "private")

	t.Run("the tokens in the DataNode's log are dead", func(t *testing.T) {
		logged := regexp.MustCompile(`delegation=([\w-]+)`).FindAllStringSubmatch(c.DataNodes[0].Log()[earlier:], -1)
		require.NotEmpty(t, logged)
		for _, match := range logged {
			token, err := writable.DecodeToken(match[1])
			require.NoError(t, err)
			require.ErrorIs(t, alice.(security.TokenIssuer).CancelToken(ctx, token), records.ErrInvalidToken)
		}
	})

	issuer := alice.(security.TokenIssuer)
	token, err := issuer.GetToken(ctx, "bob")
	require.NoError(t, err)
	require.Equal(t, []string{records.HDFSTokenKind, "ha-hdfs:spindle"}, []string{token.Kind, token.Service})
	var credentials security.Credentials
	credentials.AddToken(token)

	// An AM on a node with no configuration directory, and so no trust store.
	trusting, err := webclient.WithTrust(cfg.Conf)
	require.NoError(t, err)
	env, err := trusting.ForContainers()
	require.NoError(t, err)
	for name, value := range env {
		t.Setenv(name, value)
	}
	t.Setenv("HADOOP_CONF_DIR", t.TempDir())
	handedOver, err := conf.FromEnv()
	require.NoError(t, err)
	master := filestoreOpen(t, filestore.Config{Conf: handedOver, Identity: security.TokenIdentity(&credentials)}, "")

	t.Run("a token reads and writes", func(t *testing.T) {
		require.Equal(t, "private", storetest.Read(t, master, "/user/alice/f", 0))
		require.Equal(t, "alice", storetest.Write(t, master, "/user/alice/g", "by token").Owner)
	})
	t.Run("Java finds the token by its kind and service", func(t *testing.T) {
		data, err := credentials.MarshalBinary()
		require.NoError(t, err)
		file := filepath.Join(t.TempDir(), "tokens")
		require.NoError(t, os.WriteFile(file, data, 0o600))
		cat := c.Java(t, "org.apache.hadoop.fs.FsShell", "-cat", "/user/alice/g")
		cat.Env = append(cat.Env, "KRB5CCNAME="+file+".none", "HADOOP_TOKEN_FILE_LOCATION="+file)
		require.Equal(t, "by token", cluster.Output(t, cat))
	})
	t.Run("nothing crosses in the clear", func(t *testing.T) {
		r := relay.New(t)
		watched := cfg
		watched.Dial = r.Dial
		store := filestoreOpen(t, watched, "")
		storetest.Write(t, store, "/user/alice/marker-name", "marker-content")
		require.Equal(t, "marker-content", storetest.Read(t, store, "/user/alice/marker-name", 0))
		require.True(t, r.Saw("localhost"), "the relay carried the TLS handshakes")
		require.False(t, r.Saw("marker-"))
		require.False(t, r.Saw("delegation="))
	})
	t.Run("an unknown CA is refused with advice", func(t *testing.T) {
		stranger := cfg
		stranger.Conf = cfg.Conf.With(map[string]string{"hadoop.ssl.client.conf": "none.xml"})
		_, err := filestoreOpen(t, stranger, "").Stat(ctx, "/")
		require.ErrorContains(t, err, "spindle.tls.ca-file")
	})
	t.Run("a proxy user", func(t *testing.T) {
		gateway := filestoreConfig(t, c, "gateway")
		id := gateway.Identity
		gateway.Identity, err = id.Impersonate("alice")
		require.NoError(t, err)
		require.Equal(t, "alice", storetest.Write(t, filestoreOpen(t, gateway, ""), "/user/alice/h", "").Owner)
		gateway.Identity, err = id.Impersonate("bob")
		require.NoError(t, err)
		_, err := filestoreOpen(t, gateway, "").Stat(ctx, "/")
		require.ErrorIs(t, err, fs.ErrPermission)
	})
	t.Run("the NameNodes change places", func(t *testing.T) {
		c.HandoverNameNode(t)
		require.Equal(t, "by token", storetest.Read(t, alice, "/user/alice/g", 0))
		storetest.Write(t, master, "/user/alice/g", "after a handover")
		require.NoError(t, master.RemoveAll(ctx, "/user/alice/contract"), "by RPC, past a standby")
		_, err := alice.Stat(ctx, "/user/alice/contract")
		require.ErrorIs(t, err, fs.ErrNotExist)
		require.NoError(t, master.RemoveAll(ctx, "/user/alice/contract"))
		require.ErrorIs(t, master.RemoveAll(ctx, "/user/bob"), fs.ErrPermission)
		c.FailoverNameNode(t)
		require.Equal(t, "after a handover", storetest.Read(t, master, "/user/alice/g", 0))
		storetest.Write(t, alice, "/user/alice/g", "after a failover")
	})
	t.Run("renew and cancel", func(t *testing.T) {
		expiry, err := filestoreOpen(t, filestoreConfig(t, c, "bob"), "").(security.TokenIssuer).RenewToken(ctx, token)
		require.NoError(t, err)
		require.WithinDuration(t, time.Now().Add(24*time.Hour), expiry, time.Hour)
		_, notRenewer := issuer.RenewToken(ctx, token)
		require.ErrorIs(t, notRenewer, fs.ErrPermission)

		require.NoError(t, issuer.CancelToken(ctx, token))
		_, cancelled := master.Stat(ctx, "/user/alice/f")
		require.ErrorIs(t, cancelled, records.ErrInvalidToken)
		for _, err := range []error{notRenewer, cancelled} {
			require.NotContains(t, err.Error(), writable.EncodeToken(token)[:40])
		}
	})
}

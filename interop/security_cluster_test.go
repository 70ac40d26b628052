//go:build hadoop

package interop_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

// The shell example, unchanged, after kinit and then with a keytab.
func TestSecurityShellUnderPrivacyCore(t *testing.T) {
	c := getSecureCluster(t, cluster.Config{Protection: "privacy"})
	file := filepath.Join(t.TempDir(), "greeting")
	require.NoError(t, os.WriteFile(file, []byte("hello\n"), 0o600))
	shell := func(env []string, flags ...string) *exec.Cmd {
		args := slices.Concat(flags, []string{"-n", "2", "--memory", "128", "--files", file, "--", "cat", "greeting"})
		cmd := exec.CommandContext(secureContext(t), cluster.Build(t, "./examples/shell"), args...)
		cmd.Env = append(os.Environ(), env...)
		return cmd
	}
	noTicket := append(c.Env(), "KRB5CCNAME="+filepath.Join(t.TempDir(), "none"))

	require.Equal(t, "hello\nhello\n", cluster.Output(t, shell(c.EnvFor(t, "alice"))))
	require.Equal(t, "hello\nhello\n", cluster.Output(t, shell(noTicket, "--keytab", c.KDC.Keytab("bob"), "--principal", "bob")))
	out, err := shell(noTicket).CombinedOutput()
	require.Error(t, err)
	require.Contains(t, string(out), "run kinit")
}

// checkLevel is what must hold at every level of protection.
func (c secureCluster) checkLevel(t *testing.T) {
	t.Helper()
	t.Run("jobs from a ticket cache and a keytab", func(t *testing.T) {
		cached := c.submit(t, c.login(t, security.KerberosConfig{TicketCache: c.KDC.Kinit(t, "alice", 0)}), "master", appclient.Submission{})
		keyed := c.submit(t, c.keytabOf(t, "bob"), "master", appclient.Submission{ShipKeytab: true})
		cached.requireSuccess(t, 1)
		keyed.requireSuccess(t, 1)
	})
	t.Run("the wire", c.checkWire)
	t.Run("tokens are renewed and cancelled", c.checkTokenLife)
}

func TestSecurityPrivacy(t *testing.T) {
	c := getSecureCluster(t, cluster.Config{Protection: "privacy"})
	c.checkLevel(t)
	t.Run("tampered frames", c.checkTampering)
	t.Run("every AES key type", c.checkKeyTypes)
	t.Run("no secret is in a log", c.checkForSecrets)
}

func TestSecurityIntegrityUnderHA(t *testing.T) {
	c := getSecureCluster(t, cluster.Config{Protection: "integrity", HA: true, NameNodeHA: true})
	c.checkLevel(t)
	t.Run("tampered frames", c.checkTampering)
	t.Run("failover", func(t *testing.T) {
		alice := c.keytabOf(t, "alice")
		client := c.client(t, appclient.Config{Identity: alice})
		bearer, token := tokenFrom(t, client, "alice")
		require.Len(t, strings.Split(token.Service, ","), 2)
		job := c.submit(t, alice, "master", appclient.Submission{})
		c.HandoverNameNode(t)
		c.Failover(t)

		job.requireSuccess(t, 1)
		require.NoError(t, c.ping(t, appclient.Config{Identity: bearer}))
		_, err := client.RenewToken(secureContext(t), token)
		require.NoError(t, err)
		// The second RM must be accepted as the renewer, by the second NameNode.
		c.submit(t, alice, "master", appclient.Submission{}).requireSuccess(t, 1)
	})
	t.Run("no secret is in a log", c.checkForSecrets)
}

func TestSecurityAuthentication(t *testing.T) {
	c := getSecureCluster(t, cluster.Config{Protection: "authentication"})
	c.checkLevel(t)
	t.Run("a proxy user", func(t *testing.T) {
		alice, err := c.keytabOf(t, "gateway").Impersonate("alice")
		require.NoError(t, err)
		c.submit(t, alice, "master", appclient.Submission{}).requireSuccess(t, 1)

		bob, err := c.keytabOf(t, "gateway").Impersonate("bob")
		require.NoError(t, err)
		err = c.ping(t, appclient.Config{Identity: bob})
		require.ErrorIs(t, err, records.ErrAccessDenied)
		require.ErrorContains(t, err, "not allowed to impersonate bob")
	})
	t.Run("refusals", c.checkRefusals)
	t.Run("short tickets", c.checkShortTickets)
	t.Run("no secret is in a log", c.checkForSecrets)
}

func TestSecurityJobOutlivesItsTokens(t *testing.T) {
	const life, renewal = "24000", "10000"
	c := getSecureCluster(t, cluster.Config{Protection: "authentication,privacy", Settings: cluster.Settings{
		"dfs.namenode.delegation.token.max-lifetime":           life,
		"dfs.namenode.delegation.token.renew-interval":         renewal,
		"yarn.resourcemanager.delegation.token.max-lifetime":   life,
		"yarn.resourcemanager.delegation.token.renew-interval": renewal,
		// The RM then replaces the HDFS token that NMs localize and aggregate with.
		"yarn.resourcemanager.proxy-user-privileges.enabled":           "true",
		"yarn.resourcemanager.system-credentials.valid-time-remaining": "12000",
	}})
	cluster.Build(t, "./interop/cmd/securejob") // before any token is ageing
	alice := c.keytabOf(t, "alice")
	bearer, token := tokenFrom(t, c.client(t, appclient.Config{Identity: alice}), "alice")
	with := c.submit(t, alice, "outlive", appclient.Submission{MaxAttempts: 2, ShipKeytab: true})
	without := c.submit(t, alice, "outlive", appclient.Submission{MaxAttempts: 2})

	t.Run("with a keytab, late containers and the second attempt get new tokens", func(t *testing.T) {
		with.requireSuccess(t, 2)
	})
	t.Run("without, the error gives kind and expiry", func(t *testing.T) {
		report, err := without.Wait(secureContext(t))
		require.Error(t, err)
		require.EqualValues(t, 2, report.Attempt.Number)
		require.Regexp(t, `HDFS_DELEGATION_TOKEN for \S+ expired at 20`, report.Diagnostics)
	})
	t.Run("an expired token", func(t *testing.T) {
		d, err := security.ParseDelegation(token)
		require.NoError(t, err)
		time.Sleep(time.Until(d.Expires))
		err = c.ping(t, appclient.Config{Identity: bearer})
		require.ErrorIs(t, err, records.ErrInvalidToken)
		require.Regexp(t, `RM_DELEGATION_TOKEN for \S+ expired at `+d.Expires.UTC().Format(time.RFC3339), err)
	})
	t.Run("the configured one of two offered levels is used", func(t *testing.T) {
		for _, level := range []string{"authentication", "privacy"} {
			c := c
			c.level, c.conf = level, c.conf.With(map[string]string{"hadoop.rpc.protection": level})
			t.Run(level, c.checkClientPort)
		}
	})
	t.Run("no secret is in a log", c.checkForSecrets)
}

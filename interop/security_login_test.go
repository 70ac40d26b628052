//go:build hadoop

package interop_test

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

func (c secureCluster) checkTokenLife(t *testing.T) {
	ctx, alice := secureContext(t), c.keytabOf(t, "alice")
	for _, service := range []struct {
		issuer security.TokenIssuer
		use    func(*security.Identity) error
	}{
		{c.client(t, appclient.Config{Identity: alice}), func(id *security.Identity) error { return c.ping(t, appclient.Config{Identity: id}) }},
		{c.hdfs(t, alice).(security.TokenIssuer), func(id *security.Identity) error { _, err := c.hdfs(t, id).Stat(ctx, "/user/alice"); return err }},
	} {
		bearer, token := tokenFrom(t, service.issuer, "alice@"+cluster.Realm)
		d, err := security.ParseDelegation(token)
		require.NoError(t, err)
		require.Equal(t, "alice", d.Renewer)
		require.Equal(t, 7*24*time.Hour, d.Expires.Sub(d.Issued))
		require.Equal(t, "alice", bearer.User())
		require.NoError(t, service.use(bearer))

		expiry, err := service.issuer.RenewToken(ctx, token)
		require.NoError(t, err)
		require.WithinDuration(t, time.Now().Add(24*time.Hour), expiry, 5*time.Minute)

		require.NoError(t, service.issuer.CancelToken(ctx, token))
		require.ErrorIs(t, service.use(bearer), records.ErrInvalidToken, token)
		_, err = service.issuer.RenewToken(ctx, token)
		require.ErrorIs(t, err, records.ErrInvalidToken, token)
	}
}

func (c secureCluster) checkRefusals(t *testing.T) {
	alice := c.keytabOf(t, "alice")
	with := func(key, value string) appclient.Config {
		return appclient.Config{Identity: alice, Conf: c.conf.With(map[string]string{key: value})}
	}
	stale := c.copyOf(t, c.KDC.AddUser(t, "rekeyed", time.Hour))
	c.KDC.AddUser(t, "rekeyed", time.Hour)
	wrongKeytab := appclient.Config{Identity: c.login(t, security.KerberosConfig{Keytab: stale})}
	require.ErrorContains(t, c.ping(t, wrongKeytab), "the keytab's key is not the KDC's")
	cluster.Output(t, c.KDC.Command("kadmin.local", "-p", "root/admin", "-q", "modprinc +requires_preauth rekeyed"))

	for want, cfg := range map[string]appclient.Config{
		"log in as rekeyed@.* the keytab's key is not the KDC's":          wrongKeytab,
		"principal is rm/localhost, but .* expects nm/localhost@":         with("yarn.resourcemanager.principal", "nm/_HOST@"+cluster.Realm),
		"principal is rm/localhost@.*, which does not match yarn/":        with("yarn.resourcemanager.principal.pattern", "yarn/*"),
		"ticket to rm/localhost@OTHER.* does not know this service":       with("yarn.resourcemanager.principal", "rm/_HOST@OTHER"),
		"privacy.*authentication|authentication.*privacy":                 with("hadoop.rpc.protection", "privacy"),
		"accepts .*KERBEROS.* only a user name: no token and no Kerberos": {Identity: security.SimpleIdentity("alice")},
	} {
		err := c.ping(t, cfg)
		require.ErrorIs(t, err, records.ErrAuthentication, want)
		require.Regexp(t, want, err)
	}
	require.NoError(t, c.ping(t, with("yarn.resourcemanager.principal.pattern", "{rm,yarn}/*@"+cluster.Realm)))
}

func (c secureCluster) checkShortTickets(t *testing.T) {
	const life = 6 * time.Second
	keyed := appclient.Config{Identity: c.login(t, security.KerberosConfig{Keytab: c.KDC.AddUser(t, "brief", life)})}
	cached := appclient.Config{Identity: c.login(t, security.KerberosConfig{TicketCache: c.KDC.Kinit(t, "brief", 0)})}
	require.NoError(t, c.ping(t, cached))
	require.NoError(t, c.ping(t, keyed))
	logins := func() int { return len(regexp.MustCompile(`AS_REQ.* ISSUE: .* brief@`).FindAllString(c.KDC.Log(), -1)) }
	before := logins()
	time.Sleep(life)

	// The RM would take an old ticket for minutes more, so ask the KDC what happened.
	require.NoError(t, c.ping(t, keyed))
	waitForCluster(t, func() bool { return logins() == before+1 })
	err := c.ping(t, cached)
	require.ErrorIs(t, err, security.ErrNoTicket)
	require.Regexp(t, "expired at .*: run kinit", err)
	c.KDC.Kinit(t, "brief", 0)
	require.NoError(t, c.ping(t, cached))
}

func (secureCluster) copyOf(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	path = filepath.Join(t.TempDir(), filepath.Base(path))
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

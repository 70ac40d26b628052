package security_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/kerberos/kdctest"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

var secure = conf.New(map[string]string{"hadoop.security.authentication": " Kerberos "})

func cleanEnv(t *testing.T) {
	t.Helper()
	for _, name := range []string{"HADOOP_TOKEN_FILE_LOCATION", "HADOOP_TOKEN", "HADOOP_USER_NAME", "HADOOP_PROXY_USER", "CONTAINER_ID"} {
		t.Setenv(name, "")
	}
	t.Setenv("KRB5CCNAME", filepath.Join(t.TempDir(), "none"))
}

func TestIdentityFromEnv(t *testing.T) {
	kdc := kdctest.New(t, "alice")
	ticket := filepath.Join(t.TempDir(), "cache")
	kdc.Kinit(ticket, "alice")
	tokensOf := func(owner string) string {
		return save(t, "tokens", encode(t, holding(hdfsToken(owner, time.Now(), time.Hour))))
	}
	const file, container = "HADOOP_TOKEN_FILE_LOCATION", "container_1_0001_01_000001"
	type env = map[string]string
	for _, test := range []struct {
		conf *conf.Config
		env  env
		want string
	}{
		{nil, env{"HADOOP_USER_NAME": "bob", "KRB5CCNAME": ticket}, "bob (simple)"},
		{nil, env{"HADOOP_USER_NAME": "bob", "HADOOP_PROXY_USER": "carol"}, "carol via bob (simple)"},
		{nil, env{"CONTAINER_ID": container, file: tokensOf("x"), "USER": "owner"}, "owner (simple)"},
		{secure, env{"HADOOP_USER_NAME": "bob", "KRB5CCNAME": ticket}, "alice@TEST (ticket cache)"},
		{secure, env{"HADOOP_PROXY_USER": "bob", "KRB5CCNAME": ticket}, "bob via alice@TEST (ticket cache)"},
		{secure, env{file: tokensOf("bob/host@TEST")}, "bob (tokens)"},
		{secure, env{file: tokensOf("bob@TEST"), "KRB5CCNAME": ticket}, "bob (tokens)"},
		{secure, env{file: tokensOf("alice@TEST"), "KRB5CCNAME": ticket}, "alice@TEST (ticket cache)"},
		{secure, env{file: tokensOf("alice@TEST"), "KRB5CCNAME": ticket, "CONTAINER_ID": container}, "alice (tokens)"},
		{secure, env{}, "does not exist: run kinit, or use a keytab"},
		{secure, env{file: tokensOf("bob"), "HADOOP_PROXY_USER": "carol"}, "tokens speak for their owner alone"},
	} {
		t.Run(test.want, func(t *testing.T) {
			cleanEnv(t)
			t.Setenv("KRB5_CONFIG", kdc.Krb5Conf)
			for name, value := range test.env {
				t.Setenv(name, value)
			}
			id, err := security.IdentityFromEnv(test.conf)
			if err != nil {
				require.ErrorContains(t, err, test.want)
				return
			}
			require.Equal(t, test.want, id.String())
			require.Equal(t, test.env[file] != "", len(id.Credentials().Tokens()) == 1)
		})
	}
}

func TestShippedKeytabReachesTheAMAlone(t *testing.T) {
	kdc := kdctest.New(t, "alice", "bob")
	submitter, err := security.KerberosIdentity(security.KerberosConfig{Principal: "alice", Keytab: kdc.Keytab("bob", "alice"), Krb5Conf: kdc.Krb5Conf})
	require.NoError(t, err)
	forAM := holding(hdfsToken("alice", time.Now(), time.Hour))
	sealed, err := submitter.SealKeytab(forAM)
	require.NoError(t, err)
	require.NotContains(t, string(sealed), string(kdc.Key("alice")))
	require.NotContains(t, string(encode(t, forAM)), string(kdc.Key("alice")))

	start := func(tokens, keytab []byte) (*security.Identity, error) {
		cleanEnv(t)
		t.Setenv("KRB5_CONFIG", kdc.Krb5Conf)
		t.Setenv("CONTAINER_ID", "container_1_0001_01_000001")
		t.Setenv("PWD", filepath.Dir(save(t, security.SealedKeytabName, keytab)))
		t.Setenv("HADOOP_TOKEN_FILE_LOCATION", save(t, "tokens", tokens))
		return security.IdentityFromEnv(secure)
	}
	am, err := start(encode(t, forAM), sealed)
	require.NoError(t, err)
	require.Equal(t, "alice@TEST (keytab)", am.String())

	task, err := start([]byte(am.Credentials().MarshalForContainers().Reveal()), sealed)
	require.NoError(t, err)
	require.False(t, task.HasKerberos())
	require.Empty(t, task.Credentials().SecretKeys())

	_, err = start(encode(t, forAM), sealed[1:])
	require.ErrorContains(t, err, "open the shipped keytab")

	proxy, err := submitter.Impersonate("carol")
	require.NoError(t, err)
	_, err = proxy.SealKeytab(forAM)
	require.ErrorContains(t, err, "must not get the keytab")
}

func TestExpiredTokensGiveKindAndExpiry(t *testing.T) {
	require.NoError(t, holding(hdfsToken("alice", time.Now(), time.Hour), token("unknown", "", "")).CheckExpiry())
	err := holding(hdfsToken("alice", time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC), 7*24*time.Hour)).CheckExpiry()
	require.ErrorIs(t, err, records.ErrInvalidToken)
	require.ErrorContains(t, err, "HDFS_DELEGATION_TOKEN for ha-hdfs:main expired at 2020-01-08T00:00:00Z")
}

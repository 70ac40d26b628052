package security_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/identity"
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
	sealed, key, err := (*identity.Identity)(submitter).SealKeytab()
	require.NoError(t, err)
	forAM.SetSecretKey(identity.KeytabKeyAlias, key)
	forAM.SetSecretKey(identity.ManifestAlias, records.NewSecret("{}"))
	require.NotContains(t, string(sealed), string(kdc.Key("alice")))
	require.NotContains(t, string(encode(t, forAM)), string(kdc.Key("alice")))

	start := func(tokens, keytab []byte) (*security.Identity, error) {
		cleanEnv(t)
		t.Setenv("KRB5_CONFIG", kdc.Krb5Conf)
		t.Setenv("CONTAINER_ID", "container_1_0001_01_000001")
		t.Setenv("PWD", filepath.Dir(save(t, identity.SealedKeytabName, keytab)))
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
	_, _, err = (*identity.Identity)(proxy).SealKeytab()
	require.ErrorContains(t, err, "must not get the keytab")
}

func TestExpiredTokensGiveKindAndExpiry(t *testing.T) {
	require.NoError(t, holding(hdfsToken("alice", time.Now(), time.Hour), token("unknown", "", "")).CheckExpiry())
	err := holding(hdfsToken("alice", time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC), 7*24*time.Hour)).CheckExpiry()
	require.ErrorIs(t, err, records.ErrInvalidToken)
	require.ErrorContains(t, err, "HDFS_DELEGATION_TOKEN for ha-hdfs:main expired at 2020-01-08T00:00:00Z")
}

func FuzzTokenIdentifier(f *testing.F) {
	f.Add(hdfsToken("alice", time.Unix(1e9, 0), time.Hour).Identifier)
	f.Add([]byte("\x0a\x05alice\x12\x02rm\x20\x01\x28\x02"))
	f.Fuzz(func(t *testing.T, identifier []byte) {
		for _, kind := range []string{records.HDFSTokenKind, records.RMTokenKind} {
			d, err := security.ParseDelegation(records.Token{Kind: kind, Identifier: identifier})
			if err != nil {
				require.ErrorContains(t, err, kind)
				continue
			}
			require.True(t, d.Expires.After(d.Issued))
			require.Less(t, len(d.Owner+d.Renewer+d.RealUser), len(identifier))
		}
	})
}

func TestContainersNeverGetTheAMsTLSKey(t *testing.T) {
	var am security.Credentials
	for _, name := range []string{"keystore", "keystore.password", "truststore", "truststore.password"} {
		am.SetSecretKey("yarn.application.am."+name, records.NewSecret("x"))
	}
	require.Empty(t, am.ForContainers().SecretKeys())
	require.Len(t, am.SecretKeys(), 4)
}

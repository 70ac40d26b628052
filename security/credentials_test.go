package security_test

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/spindle-yarn/spindle/internal/kerberos/kdctest"
	"github.com/spindle-yarn/spindle/internal/writable"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func secret(s string) records.Secret { return records.NewSecret(s) }

func token(kind, service, password string) records.Token {
	return records.Token{Kind: kind, Service: service, Identifier: []byte("id"), Password: secret(password)}
}

func hdfsToken(owner string, issued time.Time, life time.Duration) records.Token {
	t := token(records.HDFSTokenKind, "ha-hdfs:main", "password")
	t.Identifier = []byte{0}
	for _, name := range []string{owner, "yarn", ""} {
		t.Identifier = writable.AppendBytes(t.Identifier, name)
	}
	for _, n := range []int64{issued.UnixMilli(), issued.Add(life).UnixMilli(), 1, 1} {
		t.Identifier = writable.AppendInt(t.Identifier, n)
	}
	return t
}

func holding(tokens ...records.Token) *security.Credentials {
	c := new(security.Credentials)
	for _, t := range tokens {
		c.AddToken(t)
	}
	return c
}

func encode(t testing.TB, c *security.Credentials) []byte {
	t.Helper()
	data, err := c.MarshalBinary()
	require.NoError(t, err)
	return data
}

func save(t *testing.T, name string, data []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

// One token under alias "a" and one key under alias "b", in each version.
const (
	version0 = "HDTS\x00\x01\x01a\x02id\x02pw\x01K\x01S\x01\x01b\x03key"
	version1 = "HDTS\x01\x1f\x0a\x13\x0a\x01a\x12\x0e\x0a\x02id\x12\x02pw\x1a\x01K\x22\x01S\x12\x08\x0a\x01b\x1a\x03key"
)

func TestBothFileVersions(t *testing.T) {
	for _, file := range []string{version0, version1} {
		c := holding(token("stale", "", ""))
		require.NoError(t, c.UnmarshalBinary([]byte(file)))
		require.Equal(t, map[string]records.Token{"a": token("K", "S", "pw")}, c.Tokens())
		require.Equal(t, map[string]records.Secret{"b": secret("key")}, c.SecretKeys())
		for n := range len(file) {
			require.Error(t, c.UnmarshalBinary([]byte(file[:n])), "cut at %d", n)
		}
		require.Equal(t, version0, string(encode(t, c)), "a failure must change nothing")
	}
}

func TestBadFilesAreNamed(t *testing.T) {
	for data, want := range map[string]string{
		"":                             "not a Hadoop token file",
		"HDTS\x07":                     "unknown token file version 7",
		"HDTS\x00\x8c\x7f\xff\xff\xff": "truncated",
		"HDTS\x00\xff":                 "negative length",
		strings.Repeat("x", 5<<20):     "larger than the limit",
	} {
		_, err := security.LoadCredentials(save(t, "tokens", []byte(data)))
		require.ErrorContains(t, err, want)
		require.ErrorContains(t, err, "tokens")
	}
}

func TestSelection(t *testing.T) {
	ha, other := token(records.RMTokenKind, "10.0.0.1:8032,10.0.0.2:8032", "ha"), token(records.RMTokenKind, "110.0.0.3:8032", "other")
	amrm := token(records.AMRMTokenKind, "", "amrm")
	c := holding(ha, other, amrm)
	for service, want := range map[string]records.Token{"10.0.0.2:8032": ha, "10.0.0.2:8032,10.0.0.1:8032": ha, "110.0.0.3:8032": other, "10.0.0.3:8032": {}} {
		got, ok := c.Token(records.RMTokenKind, service)
		require.Equal(t, want, got, service)
		require.Equal(t, !want.IsZero(), ok)
	}
	got, _ := c.Token(records.AMRMTokenKind, "")
	require.Equal(t, amrm, got)
	got.Identifier[0] = 'X'
	require.Equal(t, amrm, c.Tokens()[""])

	_, ok := (*security.Credentials)(nil).Token(records.AMRMTokenKind, "")
	require.False(t, ok)
}

func TestAddTokenReplacesOnlyItsLike(t *testing.T) {
	c := holding(token("other", "nn:8020", "kept"))
	c.SetToken("odd alias", token(records.HDFSTokenKind, "nn:8020", "old"))
	fresh, third := token(records.HDFSTokenKind, "nn:8020", "new"), token("third", "nn:8020", "added")
	c.AddToken(fresh)
	c.AddToken(third)
	require.Equal(t, map[string]records.Token{"nn:8020": token("other", "nn:8020", "kept"), "odd alias": fresh, "nn:8020/third": third}, c.Tokens())
}

func TestContainersNeverGetTheAMRMToken(t *testing.T) {
	c := holding(token(records.AMRMTokenKind, "", "amrm-password"), token(records.HDFSTokenKind, "nn:8020", "hdfs"))
	c.SetToken("again", token(records.AMRMTokenKind, "rm:8030", "amrm-password"))
	c.SetSecretKey("shuffle", secret("key"))
	require.Equal(t, `Credentials[secret("shuffle") token(HDFS_DELEGATION_TOKEN "nn:8020")]`, c.ForContainers().String())
	require.Equal(t, string(encode(t, c.ForContainers())), c.MarshalForContainers().Reveal())
	require.Len(t, c.Tokens(), 3)
	require.Zero(t, testing.AllocsPerRun(10, func() { c.MarshalForContainers() }))

	var all sync.WaitGroup
	for i := range 8 {
		all.Go(func() {
			c.AddToken(token(records.HDFSTokenKind, fmt.Sprint("nn", i), fmt.Sprint("renewed", i)))
			file := c.MarshalForContainers().Reveal()
			if !strings.Contains(file, fmt.Sprint("renewed", i)) || strings.Contains(file, "amrm-password") {
				t.Errorf("wrong file after change %d: %q", i, file)
			}
		})
	}
	all.Wait()
}

func TestCredentialsFromEnv(t *testing.T) {
	cleanEnv(t)
	_, err := security.CredentialsFromEnv()
	require.ErrorContains(t, err, "HADOOP_TOKEN_FILE_LOCATION is not set")

	t.Setenv("HADOOP_TOKEN_FILE_LOCATION", save(t, "one", []byte(version1))+" , "+save(t, "two", encode(t, holding(token("L", "T", "2")))))
	t.Setenv("HADOOP_TOKEN", writable.EncodeToken(token("M", "U", "3")))
	c, err := security.CredentialsFromEnv()
	require.NoError(t, err)
	require.Equal(t, map[string]records.Token{"a": token("K", "S", "pw"), "T": token("L", "T", "2"), "U": token("M", "U", "3")}, c.Tokens())
}

func TestNMTokenCache(t *testing.T) {
	var cache security.NMTokenCache
	one, two := records.NodeID{Host: "h", Port: 1}, records.NodeID{Host: "h", Port: 2}
	cache.Set(one, token(records.NMTokenKind, "", "old"))
	cache.Set(one, token(records.NMTokenKind, "", "rolled"))
	got, _ := cache.Get(one)
	require.Equal(t, "rolled", got.Password.Reveal())
	_, ok := cache.Get(two)
	require.False(t, ok)
}

func TestSecretsNeverPrint(t *testing.T) {
	const password = "open-sesame"
	kdc := kdctest.New(t, "alice")
	id, err := security.KerberosIdentity(security.KerberosConfig{Keytab: kdc.Keytab("alice"), Krb5Conf: kdc.Krb5Conf})
	require.NoError(t, err)
	c := id.Credentials()
	c.AddToken(token(records.HDFSTokenKind, "nn:8020", password))
	c.SetSecretKey("key", secret(password))
	c.MarshalForContainers()
	cache := new(security.NMTokenCache)
	cache.Set(records.NodeID{}, token(records.NMTokenKind, "", password))

	var out bytes.Buffer
	for _, value := range []any{c, cache, id, *id, security.TokenIdentity(c), security.RenewalConfig{Credentials: c, Identity: id}} {
		for _, shown := range []any{value, struct{ hidden any }{value}} {
			for _, verb := range []string{"%v", "%+v", "%#v", "%s", "%q", "%x", "%X", "%d"} {
				fmt.Fprintf(&out, verb, shown)
			}
			slog.New(slog.NewTextHandler(&out, nil)).Info("text", "value", shown)
			slog.New(slog.NewJSONHandler(&out, nil)).Info("json", "value", shown)
			require.NoError(t, json.NewEncoder(&out).Encode(shown))
		}
	}
	require.Contains(t, out.String(), "alice@TEST (keytab)")
	for _, b := range [][]byte{[]byte(password), kdc.Key("alice")} {
		for _, form := range []string{string(b), hex.EncodeToString(b), strings.Trim(fmt.Sprintf("%d", b), "[]")} {
			require.NotContains(t, strings.ToLower(out.String()), strings.ToLower(form))
		}
	}
}

func FuzzTokenFile(f *testing.F) {
	f.Add([]byte(version0))
	f.Add([]byte(version1))
	f.Add(encode(f, holding(hdfsToken("alice", time.Unix(1e9, 0), time.Hour), token(records.RMTokenKind, "rm", "x"))))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second security.Credentials
		if first.UnmarshalBinary(data) != nil {
			return
		}
		require.NoError(t, second.UnmarshalBinary(encode(t, &first)))
		require.Equal(t, encode(t, &first), encode(t, &second))
		if err := first.CheckExpiry(); err != nil {
			require.ErrorIs(t, err, records.ErrInvalidToken)
		}
	})
}

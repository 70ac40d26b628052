//go:build hadoop

package interop_test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/writable"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

func TestSecurityTokenFileAgreesWithJava(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	bytesOf := func(n int) []byte {
		b := make([]byte, n)
		_, _ = random.Read(b)
		return b
	}
	line := func(label string, fields ...string) string {
		for _, field := range fields {
			label += " " + base64.StdEncoding.EncodeToString([]byte(field))
		}
		return label
	}
	var ours security.Credentials
	var want []string
	sizes := []int{0, 1, 127, 128, 255, 256, 70_000}
	for i := range 140 { // enough for the counts to take two bytes
		size, alias := sizes[i%len(sizes)]>>(i/len(sizes)), strings.Repeat("é☃", i)
		token := records.Token{Kind: fmt.Sprint("kind ", i), Service: alias, Identifier: bytesOf(size), Password: records.NewSecret(bytesOf(size / 2))}
		key := records.NewSecret(bytesOf(size))
		ours.SetToken(alias, token)
		ours.SetSecretKey(alias, key)
		want = append(want, line("key", alias, key.Reveal()),
			line("token", token.Kind, token.Service, string(token.Identifier), token.Password.Reveal())+" "+writable.EncodeToken(token))
	}
	dir := t.TempDir()
	files := []string{filepath.Join(dir, "ours"), filepath.Join(dir, "version0")}
	if cluster.AtLeast(3, 0) {
		files = append(files, filepath.Join(dir, "version1"))
	}
	encoded, err := ours.MarshalBinary()
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(files[0], encoded, 0o600))

	printed := cluster.Output(t, cluster.Java(t, "CredentialsPeer", files...))
	require.ElementsMatch(t, want, strings.Split(strings.TrimSuffix(printed, "\n"), "\n"))

	for version, file := range files[1:] {
		data, err := os.ReadFile(file)
		require.NoError(t, err)
		require.EqualValues(t, version, data[4])
		var theirs security.Credentials
		require.NoError(t, theirs.UnmarshalBinary(data))
		require.Equal(t, ours.SecretKeys(), theirs.SecretKeys())
		tokens := theirs.Tokens()
		for _, alias := range []string{"java-hdfs", "java-rm"} {
			d, err := security.ParseDelegation(tokens[alias])
			require.NoError(t, err)
			require.Equal(t, security.Delegation{
				Owner: "alice", Renewer: "yarn", RealUser: "gateway", Issued: time.UnixMilli(1700000000123), Expires: time.UnixMilli(1700604800123),
			}, d)
			delete(tokens, alias)
		}
		require.Len(t, tokens, len(ours.Tokens()))
		for alias, token := range ours.Tokens() {
			require.Equal(t, writable.EncodeToken(token), writable.EncodeToken(tokens[alias]))
		}
	}
}

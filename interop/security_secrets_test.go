//go:build hadoop

package interop_test

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jcmturner/gokrb5/v8/credentials"
	"github.com/jcmturner/gokrb5/v8/keytab"
	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/identity"
	"github.com/spindle-yarn/spindle/internal/writable"
	"github.com/spindle-yarn/spindle/interop/cluster"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

// secretForms returns the ways in which a secret might be written down. In
// base64 it may stand at any of three offsets in something longer.
func secretForms(secret string) [][]byte {
	b := []byte(secret)
	forms := []string{secret, hex.EncodeToString(b), strings.ToUpper(hex.EncodeToString(b)), fmt.Sprintf("% x", b), strings.Trim(fmt.Sprintf("%d", b), "[]")}
	forms = append(forms, strings.Trim(strings.TrimPrefix(fmt.Sprintf("%#v", b), "[]byte"), "{}"), strings.Trim(fmt.Sprintf("%q", b), `"`))
	for skip := range 3 {
		whole := b[skip:][:(len(b)-skip)/3*3]
		forms = append(forms, base64.StdEncoding.EncodeToString(whole), base64.URLEncoding.EncodeToString(whole))
	}
	var all [][]byte
	for _, form := range forms {
		all = append(all, []byte(form))
	}
	return all
}

func showsSecret(text []byte, secret string) bool {
	return slices.ContainsFunc(secretForms(secret), func(form []byte) bool { return bytes.Contains(text, form) })
}

// collect walks the cluster's directory. It returns the secrets in token files,
// keytabs and ticket caches, each with its name, and the logs and launch scripts.
func (c secureCluster) collect(t *testing.T) (secrets map[string]string, texts []string) {
	t.Helper()
	secrets = map[string]string{}
	require.NoError(t, filepath.WalkDir(c.Dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil //nolint:nilerr // daemons remove files meanwhile
		}
		switch name := entry.Name(); {
		case strings.HasSuffix(name, ".tokens"):
			held, err := security.LoadCredentials(path)
			require.NoError(t, err)
			for _, token := range held.Tokens() {
				secrets[token.Password.Reveal()] = token.Kind
			}
			for alias, key := range held.SecretKeys() {
				secrets[key.Reveal()] = alias
			}
		case strings.HasSuffix(name, ".keytab"):
			table, err := keytab.Load(path)
			require.NoError(t, err)
			for _, e := range table.Entries {
				secrets[string(e.Key.KeyValue)] = "keytab"
			}
		case strings.HasSuffix(name, ".ccache"):
			cache, err := credentials.LoadCCache(path)
			require.NoError(t, err)
			for _, ticket := range cache.GetEntries() {
				secrets[string(ticket.Key.KeyValue)] = "session key"
			}
		case strings.HasSuffix(name, ".sh") || name == identity.SealedKeytabName ||
			strings.Contains(path, "/logs/") || strings.Contains(path, "/userlogs/"):
			texts = append(texts, path)
		}
		return nil
	}))
	return secrets, texts
}

// tokenInURL matches where a token is expected: WebHDFS takes it only in the URL,
// and NameNodes and DataNodes log URLs.
var tokenInURL = regexp.MustCompile(`(?m)^\S+ INFO (?:webhdfs|namenode): .* /webhdfs/v1/\S*[?&](?:delegation|token)=([\w-]+).*`)

var byRPC = regexp.MustCompile(`op=(DELETE|RENEWDELEGATIONTOKEN)`)

func (c secureCluster) checkForSecrets(t *testing.T) {
	_, sample := tokenFrom(t, c.hdfs(t, c.keytabOf(t, "alice")), "")
	secrets, texts := c.collect(t)
	require.Subset(t, slices.Collect(maps.Values(secrets)),
		[]string{records.AMRMTokenKind, records.HDFSTokenKind, records.RMTokenKind, "user's password", identity.KeytabKeyAlias, "keytab", "session key"})
	for secret := range secrets {
		inURL := writable.EncodeToken(records.Token{Identifier: []byte(secret)[:secret[0]%3], Password: records.NewSecret(secret)})
		require.True(t, showsSecret([]byte(inURL), secret), "the search is blind")
	}
	searched, logged := map[string]bool{}, map[bool]bool{}
	for _, path := range texts {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		searched[filepath.Base(path)] = true
		for _, match := range tokenInURL.FindAllSubmatch(text, -1) {
			token, err := writable.DecodeToken(string(match[1]))
			require.NoError(t, err)
			logged[bytes.Contains(match[0], []byte("INFO namenode"))] = true
			require.False(t, byRPC.Match(match[0]), "%s shows a token in a call that goes by RPC", path)
			// Only a task that reads a file by WebHDFS shows a token that lives on.
			if secrets[token.Password.Reveal()] != records.HDFSTokenKind || !bytes.Contains(match[0], []byte("op=OPEN")) {
				token.Kind, token.Service = sample.Kind, sample.Service
				_, err := c.hdfs(t, bearerOf(token)).Stat(secureContext(t), "/")
				require.ErrorIs(t, err, records.ErrInvalidToken, "a submitter left a live token in %s", path)
			}
		}
		text = tokenInURL.ReplaceAll(text, nil)
		for secret, name := range secrets {
			if showsSecret(text, secret) {
				t.Errorf("%s shows a secret: %s", path, name)
			}
		}
	}
	require.Subset(t, slices.Collect(maps.Keys(searched)), []string{"launch_container.sh", "stdout", "stderr", "submitters.log", "kdc.log"})
	require.True(t, logged[false], "the DataNode logs its requests")
	require.Equal(t, cluster.AtLeast(3, 4), logged[true], "so does the NameNode, from Hadoop 3.4 on")
	t.Logf("searched %d files for %d secrets", len(texts), len(secrets))
}

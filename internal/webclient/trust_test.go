package webclient

import (
	"crypto/x509"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/cryptobyte"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/spindle-yarn/spindle/conf"
)

// jks returns a store with a key entry and a trusted entry. A test under interop reads one of keytool's.
func jks(der []byte) []byte {
	b := cryptobyte.NewBuilder([]byte(jksMagic))
	text := func(s string) { b.AddUint16LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes([]byte(s)) }) }
	blob := func(data []byte) { b.AddUint32LengthPrefixed(func(b *cryptobyte.Builder) { b.AddBytes(data) }) }
	b.AddUint32(2)
	for _, tag := range []uint32{1, 2} {
		b.AddUint32(tag)
		text("alias")
		b.AddUint64(0)
		certificate := der
		if tag == 1 {
			blob([]byte("key"))
			b.AddUint32(1)
			certificate = []byte("one that Go refuses")
		}
		text("X.509")
		blob(certificate)
	}
	return b.BytesOrPanic()
}

func TestTrustStores(t *testing.T) {
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	get := func(c *conf.Config) error {
		transport := Transport(c, nil)
		defer transport.CloseIdleConnections()
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
		require.NoError(t, err)
		resp, err := transport.RoundTrip(req)
		if err == nil {
			require.NoError(t, resp.Body.Close())
		}
		return err
	}
	trusting := func(store []byte, password string) *conf.Config {
		dir := t.TempDir()
		for name, data := range map[string]string{
			"core-site.xml": `<property name="yarn.http.policy" value="HTTPS_ONLY" final="true"/>`,
			"ssl-client.xml": `<c><property name="ssl.client.truststore.location" value="` + filepath.Join(dir, "store") + `"/>` +
				`<property name="ssl.client.truststore.password" value="` + password + `"/></c>`,
			"store": string(store),
		} {
			require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(data), 0o600))
		}
		c, err := conf.Load(dir)
		require.NoError(t, err)
		return c
	}

	der := server.Certificate().Raw
	p12, err := pkcs12.Modern.EncodeTrustStore([]*x509.Certificate{server.Certificate()}, "hunter2")
	require.NoError(t, err)
	for _, store := range [][]byte{jks(der), p12, append([]byte("\ufeff"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)} {
		c := trusting(store, "hunter2")
		require.NoError(t, get(c))
		c, err := WithTrust(c)
		require.NoError(t, err)
		require.NoError(t, get(conf.New(map[string]string{caTextKey: c.Get(caTextKey)})), "with no directory")
	}

	unknown := get(nil)
	require.ErrorContains(t, unknown, caFileKey)
	require.False(t, Transient(unknown))
	require.ErrorContains(t, get(trusting(p12, "wrong")), "password incorrect")
	require.ErrorContains(t, get(trusting(jks(der)[:100], "")), "damaged")
}

func FuzzJKS(f *testing.F) {
	f.Add(jks([]byte("certificate"))[len(jksMagic):])
	f.Fuzz(func(t *testing.T, data []byte) {
		certificates, err := parseJKS(append([]byte(jksMagic), data...))
		require.Equal(t, err != nil, len(certificates) == 0)
	})
}

package httpauth_test

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/internal/httpauth"
	"github.com/spindle-yarn/spindle/internal/identity"
	"github.com/spindle-yarn/spindle/internal/kerberos/kdctest"
	"github.com/spindle-yarn/spindle/internal/writable"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

// inMemory serves every host with one handler.
type inMemory http.HandlerFunc

func (h inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	h(w, r)
	return w.Result(), nil
}

func post(t *testing.T, transport http.RoundTripper, url string) (string, error) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, url, strings.NewReader("body"))
	require.NoError(t, err)
	response, err := (&http.Client{Transport: transport}).Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return string(text), err
}

func echo(w http.ResponseWriter, r *http.Request) {
	if to := r.URL.Query().Get("to"); to != "" {
		http.Redirect(w, r, to, http.StatusTemporaryRedirect)
		return
	}
	_, _ = io.WriteString(w, r.URL.RawQuery+"|"+r.Header.Get("X-Hadoop-Delegation-Token"))
}

func TestNamesAndTokens(t *testing.T) {
	proxy, err := security.SimpleIdentity("a&b").Impersonate("c d")
	require.NoError(t, err)
	token := records.Token{Kind: records.HDFSTokenKind, Service: "nn:8020", Password: records.NewSecret("password")}
	var held security.Credentials
	held.AddToken(token)
	bearer, encoded := security.TokenIdentity(&held), writable.EncodeToken(token)
	inHeader := httpauth.Options{TokenKinds: []string{"other", records.HDFSTokenKind}}
	inQuery := httpauth.Options{TokenKinds: inHeader.TokenKinds, TokenInQuery: true}
	for _, test := range []struct {
		id        *security.Identity
		options   httpauth.Options
		url, want string
	}{
		{proxy, inQuery, "http://nn/?op=X", "op=X&user.name=a%26b&doas=c+d|"},
		{proxy, inQuery, "http://dn/?user.name=given", "user.name=given|"},
		{bearer, inQuery, "http://nn/", "delegation=" + encoded + "|"},
		{bearer, inHeader, "http://nn/?to=/again", "|" + encoded},
		{bearer, inHeader, "http://nn/?to=http://elsewhere/", "|"},
		{bearer, inQuery, "https://nn/?to=http://nn/", "|"},
	} {
		got, err := post(t, httpauth.Transport(test.id, inMemory(echo), test.options), test.url)
		require.NoError(t, err)
		require.Equal(t, test.want, got, test.url)
	}
	_, err = post(t, httpauth.Transport(bearer, inMemory(echo), httpauth.Options{TokenKinds: []string{records.TimelineTokenKind}}), "http://timeline/")
	require.ErrorContains(t, err, "no TIMELINE_DELEGATION_TOKEN")
}

func TestSPNEGO(t *testing.T) {
	loopback := "HTTP/" + identity.CanonicalNames(t.Context(), "127.0.0.1")[0]
	kdc := kdctest.New(t, "alice", "HTTP/web", loopback).Listen()
	id, err := security.KerberosIdentity(security.KerberosConfig{Keytab: kdc.Keytab("alice"), Krb5Conf: kdc.Krb5Conf})
	require.NoError(t, err)
	cookie, proves := `hadoop.auth="u=alice&s=1"`, true
	transport := httpauth.Transport(id, inMemory(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if r.Header.Get("Cookie") == cookie {
			_, _ = fmt.Fprintf(w, "cookie %s", body)
			return
		}
		token, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(r.Header.Get("Authorization"), "Negotiate "))
		if len(token) == 0 {
			w.Header().Set("WWW-Authenticate", "Negotiate")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		a, proof, err := kdc.AcceptSPNEGO(token)
		if err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		if proves {
			w.Header().Set("WWW-Authenticate", "Negotiate "+base64.StdEncoding.EncodeToString(proof))
		}
		w.Header().Set("Set-Cookie", cookie+"; Path=/; HttpOnly")
		_, _ = fmt.Fprintf(w, "%s %s %s", a.Client, a.Service, body)
	}), httpauth.Options{})
	expect := func(url, want string) {
		t.Helper()
		got, err := post(t, transport, url)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}

	expect("http://WEB/", "alice@TEST HTTP/web@TEST body")
	expect("http://WEB/", "cookie body")
	expect("http://127.0.0.1/", "alice@TEST "+loopback+"@TEST body")
	cookie = `hadoop.auth="u=alice&s=2"` // the old one has expired
	expect("http://WEB/", "alice@TEST HTTP/web@TEST body")

	proves = false
	_, err = post(t, transport, "http://web:81/")
	require.ErrorContains(t, err, "did not prove that it is HTTP/web")
}

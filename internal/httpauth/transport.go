// Package httpauth authenticates requests to Hadoop's web services. It stands
// apart from package security so that an AM does not link net/http.
package httpauth

import (
	"context"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/spindle-yarn/spindle/internal/identity"
	"github.com/spindle-yarn/spindle/internal/kerberos"
	"github.com/spindle-yarn/spindle/internal/writable"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/security"
)

const (
	negotiate   = "Negotiate"
	cookieName  = "hadoop.auth"
	tokenHeader = "X-Hadoop-Delegation-Token" //nolint:gosec // a header's name

	maxDrained = 64 << 10 // of a challenge's body, to keep the connection
	maxCookies = 1024
)

// Options describes the service.
type Options struct {
	// TokenKinds are the delegation tokens that the service takes, by
	// preference. With none, an identity of tokens sends only its name.
	TokenKinds []string
	// TokenService selects the token. Nil means any token of those kinds.
	TokenService func(context.Context) (string, error)
	// TokenInQuery sends the token as WebHDFS takes it, not in a header.
	TokenInQuery bool
	// NoName leaves user.name out. A secure NameNode refuses one that is not
	// what its own rules make of the principal.
	NoName bool
}

// Transport returns a RoundTripper that makes requests as id.
//
// It sends a name as user.name and a proxy user as doas. With Kerberos it
// answers a Negotiate challenge, which takes a request whose body can be sent
// again, checks the server's proof, and keeps the server's cookie. A token goes
// on the request itself and never follows a redirect to another origin. A URL
// that has user.name or delegation already, as a NameNode's redirect does,
// keeps its query.
func Transport(id *security.Identity, base http.RoundTripper, o Options) http.RoundTripper {
	return &transport{id: (*identity.Identity)(id), base: base, options: o, cookies: map[string]records.Secret{}}
}

type transport struct {
	id      *identity.Identity
	base    http.RoundTripper
	options Options

	mu      sync.Mutex
	cookies map[string]records.Secret // by origin
}

func origin(u *url.URL) string { return u.Scheme + "://" + u.Host }

// CloseIdleConnections lets http.Client reach the base's connections.
func (t *transport) CloseIdleConnections() {
	(&http.Client{Transport: t.base}).CloseIdleConnections()
}

func (t *transport) RoundTrip(original *http.Request) (*http.Response, error) {
	request := original.Clone(original.Context())
	if err := t.identify(request); err != nil {
		if request.Body != nil {
			_ = request.Body.Close()
		}
		return nil, err
	}
	response, err := t.base.RoundTrip(request)
	if err == nil && t.id.Login() != nil && response.StatusCode == http.StatusUnauthorized {
		if _, asked := negotiateToken(response); asked {
			_, _ = io.CopyN(io.Discard, response.Body, maxDrained)
			_ = response.Body.Close()
			response, err = t.answer(request)
		}
	}
	if err != nil {
		return nil, err
	}
	response.Request = original // ours may hold a token
	return response, nil
}

// identify adds to request what needs no challenge.
func (t *transport) identify(request *http.Request) error {
	if query := request.URL.Query(); query.Has("delegation") || query.Has("user.name") {
		return nil
	}
	if t.id.UsesTokens() && len(t.options.TokenKinds) > 0 {
		return t.addToken(request)
	}
	if name := t.id.RealUser(); name != "" && !t.options.NoName {
		addParameter(request.URL, "user.name", name)
	}
	if user := t.id.ProxyUser(); user != "" {
		addParameter(request.URL, "doas", user)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if cookie, ok := t.cookies[origin(request.URL)]; ok {
		request.Header.Set("Cookie", cookie.Reveal())
	}
	return nil
}

func addParameter(u *url.URL, name, value string) {
	u.RawQuery = strings.TrimPrefix(u.RawQuery+"&"+name+"="+url.QueryEscape(value), "&")
}

func (t *transport) addToken(request *http.Request) (err error) {
	for redirect := request.Response; redirect != nil; redirect = redirect.Request.Response {
		if origin(redirect.Request.URL) != origin(request.URL) {
			return nil
		}
	}
	var service string
	if t.options.TokenService != nil {
		if service, err = t.options.TokenService(request.Context()); err != nil {
			return err
		}
	}
	token, err := t.id.Token(service, t.options.TokenKinds...)
	switch {
	case err != nil:
		return err
	case t.options.TokenInQuery:
		addParameter(request.URL, "delegation", writable.EncodeToken(token))
	default:
		request.Header.Set(tokenHeader, writable.EncodeToken(token))
	}
	return nil
}

// answer sends a challenged request again, with a ticket.
func (t *transport) answer(challenged *http.Request) (*http.Response, error) {
	request := challenged.Clone(challenged.Context())
	token, verify, err := t.begin(request.Context(), strings.ToLower(request.URL.Hostname()))
	if err != nil {
		return nil, err
	}
	if request.Body != nil && request.Body != http.NoBody {
		if request.GetBody == nil {
			return nil, fmt.Errorf("%s asks for Kerberos, but the request's body cannot be sent again", request.URL.Host)
		}
		if request.Body, err = request.GetBody(); err != nil {
			return nil, err
		}
	}
	request.Header.Del("Cookie")
	request.Header.Set("Authorization", negotiate+" "+base64.StdEncoding.EncodeToString(token))
	response, err := t.base.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	// Error pages may come without the proof, and give the caller nothing to trust.
	proof, _ := negotiateToken(response)
	if len(proof) == 0 && response.StatusCode >= http.StatusBadRequest {
		return response, nil
	}
	if err := verify(proof); err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	t.keepCookie(origin(request.URL), response)
	return response, nil
}

// begin gets a ticket to HTTP/host or, if the KDC knows no such service
// because host is an alias or a number, to the one of its canonical name.
func (t *transport) begin(ctx context.Context, host string) (token []byte, verify func([]byte) error, err error) {
	token, verify, err = t.id.Login().SPNEGO(ctx, kerberos.Principal{Name: "HTTP/" + host})
	if kerberos.IsUnknownService(err) {
		if names := identity.CanonicalNames(ctx, host); len(names) > 0 && names[0] != host {
			return t.id.Login().SPNEGO(ctx, kerberos.Principal{Name: "HTTP/" + names[0]})
		}
	}
	return token, verify, err
}

// negotiateToken reports whether response has a Negotiate header, and its token.
func negotiateToken(response *http.Response) (token []byte, ok bool) {
	for _, header := range response.Header.Values("WWW-Authenticate") {
		if scheme, encoded, _ := strings.Cut(header, " "); strings.EqualFold(scheme, negotiate) {
			token, _ = base64.StdEncoding.DecodeString(strings.TrimSpace(encoded)) // a bad one fails its check
			return token, true
		}
	}
	return nil, false
}

func (t *transport) keepCookie(origin string, response *http.Response) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.cookies) >= maxCookies {
		clear(t.cookies)
	}
	for _, c := range response.Cookies() {
		if c.Name == cookieName && c.Value != "" {
			t.cookies[origin] = records.NewSecret([]byte((&http.Cookie{Name: c.Name, Value: c.Value, Quoted: c.Quoted}).String()))
		}
	}
}

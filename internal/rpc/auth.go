package rpc

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spindle-yarn/spindle/internal/sasl"
	"github.com/spindle-yarn/spindle/records"
)

// Authenticator gives the credentials for a new connection. It is asked at
// every dial, from any goroutine. Its error ends the call.
type Authenticator func(ctx context.Context, address string) (Credentials, error)

// Credentials are the ways in which a client can say who it is. The first of
// Token, Kerberos and User that the server offers to take is used.
type Credentials struct {
	Token    *Token
	Kerberos Kerberos
	// User is the name given where the server asks for no proof. If empty, such a server is refused.
	User string
	// ProxyUser, if set, is whom to act as. Hadoop does not allow that with a token, so Token is ignored.
	ProxyUser string
}

// Token is the part of a token that the handshake needs.
type Token struct{ Identifier, Password []byte }

// Format keeps the password out of logs.
func (Token) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte("[token]")) }

// Kerberos is a login.
type Kerberos interface {
	// Principal is the client's name in full, with its realm.
	Principal() string
	// Start checks the server's principal and begins a GSSAPI exchange.
	Start(ctx context.Context, server sasl.Server) (sasl.Mechanism, error)
}

// TokenAuth authenticates with whichever token is current at each dial, and in no other way.
func TokenAuth(current func() (records.Token, error)) Authenticator {
	return func(context.Context, string) (Credentials, error) {
		token, err := current()
		if err != nil {
			return Credentials{}, err
		}
		return Credentials{Token: &Token{token.Identifier, []byte(token.Password.Reveal())}}, nil
	}
}

// choose picks among a server's offers. The list is not signed, so its order counts for nothing.
func (c *Credentials) choose(offers []offer, cfg *Config) (offer, error) {
	for _, way := range [...]struct {
		method, mechanism string
		possible          bool
	}{
		{methodToken, sasl.Digest, c.Token != nil && c.ProxyUser == ""},
		{methodKerberos, "GSSAPI", c.Kerberos != nil},
		{methodSimple, "", c.User != "" || c.Kerberos != nil},
	} {
		for _, o := range offers {
			if !way.possible || o.method != way.method || o.mechanism != way.mechanism {
				continue
			}
			if o.method == methodSimple && (cfg.Secure || c.Kerberos != nil) && !cfg.FallbackToSimple {
				return offer{}, errors.New("the server asks for SIMPLE authentication, but this client is set up for Kerberos " +
					"and ipc.client.fallback-to-simple-auth-allowed is false")
			}
			return o, nil
		}
	}
	names := make([]string, len(offers))
	for i, o := range offers {
		names[i] = fmt.Sprintf("%.40s", o.method)
		if o.mechanism != "" {
			names[i] += fmt.Sprintf(" (%.40s)", o.mechanism)
		}
	}
	return offer{}, fmt.Errorf("the server accepts %s, and this client has %s", strings.Join(names, " or "), c.describe())
}

func (c *Credentials) describe() string {
	switch {
	case c.Kerberos != nil:
		return "a Kerberos login"
	case c.Token != nil && c.ProxyUser != "":
		return "a token, which cannot act for a proxy user"
	case c.Token != nil:
		return "a token, which it proves by " + sasl.Digest
	case c.User != "":
		return "only a user name: no token and no Kerberos login"
	}
	return "no credentials"
}

// context names the user as Hadoop's ProtoUtil does. Under Kerberos any name
// but the full principal asks for impersonation, and a token allows no name.
func (c *Credentials) context(method, protocol string) connectionContext {
	self := c.User
	if c.Kerberos != nil && (method == methodKerberos || self == "") {
		self = c.Kerberos.Principal()
	}
	switch {
	case method == methodToken:
		return connectionContext{protocol: protocol}
	case c.ProxyUser == "":
		return connectionContext{user: self, protocol: protocol}
	case method == methodKerberos:
		return connectionContext{user: c.ProxyUser, protocol: protocol}
	}
	return connectionContext{user: c.ProxyUser, realUser: self, protocol: protocol}
}

package identity

import (
	"context"
	"strings"

	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/kerberos"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/sasl"
	"github.com/spindle-yarn/spindle/records"
)

// Secure reports whether c describes a cluster with Kerberos.
func Secure(c *conf.Config) bool {
	return strings.EqualFold(c.Trimmed("hadoop.security.authentication"), "kerberos")
}

// Authenticator returns id's way in to the client port of the RM that c
// describes. Tokens and tickets are looked up at each dial.
func (id *Identity) Authenticator(c *conf.Config) rpc.Authenticator {
	return id.authenticator(c, keyRMPrincipal, func(ctx context.Context, address string) (records.Token, error) {
		// The submitter may have named the RM either way.
		service := strings.ToLower(address)
		if resolved, err := rpc.TokenService(ctx, c, address); err == nil && resolved != service {
			service += "," + resolved
		}
		return id.Token(service, records.RMTokenKind)
	})
}

// NameNodeAuthenticator is like Authenticator, for the file system whose tokens have that service.
func (id *Identity) NameNodeAuthenticator(c *conf.Config, service string) rpc.Authenticator {
	return id.authenticator(c, keyNameNodePrincipal, func(context.Context, string) (records.Token, error) {
		return id.Token(service, records.HDFSTokenKind)
	})
}

func (id *Identity) authenticator(c *conf.Config, principalKey string, token func(ctx context.Context, address string) (records.Token, error)) rpc.Authenticator {
	return func(ctx context.Context, address string) (rpc.Credentials, error) {
		// Whether the plain name may be used is for the RPC client to decide.
		credentials := rpc.Credentials{User: id.RealUser(), ProxyUser: id.proxy}
		if id.login != nil {
			credentials.Kerberos = rpcLogin{id.login, c, principalKey}
		}
		if !id.UsesTokens() {
			return credentials, nil
		}
		t, err := token(ctx, address)
		if err != nil {
			return rpc.Credentials{}, err
		}
		credentials.Token = &rpc.Token{Identifier: t.Identifier, Password: []byte(t.Password.Reveal())}
		return credentials, nil
	}
}

// An rpcLogin logs in to the servers whose principal the configuration has under key.
type rpcLogin struct {
	login *kerberos.Login
	conf  *conf.Config
	key   string
}

func (l rpcLogin) Principal() string { return l.login.Principal().String() }

func (l rpcLogin) Start(ctx context.Context, server sasl.Server) (sasl.Mechanism, error) {
	principal, err := l.checkServer(ctx, server)
	if err != nil {
		return nil, err
	}
	return l.login.GSSAPI(ctx, principal, server.Protection)
}

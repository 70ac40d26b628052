// Package identity is the inside of security.Identity, which is defined on
// Identity so that the module's own clients can reach what users cannot:
//
//	(*identity.Identity)(id).Authenticator(conf)
package identity

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spindle-yarn/spindle/internal/kerberos"
	"github.com/spindle-yarn/spindle/records"
)

// Tokens is the part of *security.Credentials that authentication needs.
type Tokens interface {
	Token(kind, service string) (records.Token, bool)
	Tokens() map[string]records.Token
}

// An Identity authenticates in exactly one way: with a Kerberos login, with a
// plain name, or else with tokens. It is immutable.
type Identity struct {
	name   string
	login  *kerberos.Login
	tokens Tokens
	proxy  string
}

// Simple returns the identity of a plain name, which carries tokens to hand on.
func Simple(name string, tokens Tokens) *Identity { return &Identity{name: name, tokens: tokens} }

// Kerberos returns the identity of a login, which carries tokens to hand on.
func Kerberos(login *kerberos.Login, tokens Tokens) *Identity {
	return &Identity{login: login, tokens: tokens}
}

// FromTokens returns the identity of whoever owns tokens.
func FromTokens(tokens Tokens) *Identity { return &Identity{tokens: tokens} }

// Impersonate returns id acting for user.
func (id *Identity) Impersonate(user string) (*Identity, error) {
	switch {
	case user == "":
		return nil, errors.New("the user's name is empty")
	case id.UsesTokens():
		return nil, errors.New("tokens speak for their owner alone: log in with Kerberos")
	}
	acting := *id
	acting.proxy = user
	return &acting, nil
}

// Login returns the Kerberos login, or nil.
func (id *Identity) Login() *kerberos.Login { return id.login }

// Tokens returns the tokens that id carries.
func (id *Identity) Tokens() Tokens { return id.tokens }

// UsesTokens reports whether id authenticates with tokens.
func (id *Identity) UsesTokens() bool { return id.login == nil && id.name == "" }

// ProxyUser returns whom id acts for, or "".
func (id *Identity) ProxyUser() string { return id.proxy }

// RealUser returns the short name of who authenticates, or "" if no token tells.
func (id *Identity) RealUser() string {
	switch {
	case id.login != nil:
		return id.login.Principal().Primary()
	case id.name != "" || id.tokens == nil:
		return id.name
	}
	first, owner := "", ""
	for alias, t := range id.tokens.Tokens() {
		if d, err := ParseDelegation(t); err == nil && (owner == "" || alias < first) {
			first, owner = alias, d.Owner
		}
	}
	if end := strings.IndexAny(owner, "/@"); end >= 0 {
		return owner[:end]
	}
	return owner
}

// Token returns a token for service, of the first of kinds that has one. The
// error says what is missing or has expired.
func (id *Identity) Token(service string, kinds ...string) (records.Token, error) {
	if id.tokens == nil {
		return records.Token{}, errors.New("the identity is empty: get one from package security")
	}
	for _, kind := range kinds {
		if t, ok := id.tokens.Token(kind, service); ok {
			return t, CheckExpiry(t)
		}
	}
	return records.Token{}, fmt.Errorf("no %s for %q among %v, and no Kerberos login: the submitter must fetch one",
		strings.Join(kinds, " or "), service, id.tokens)
}

func (id *Identity) String() string {
	var who string
	switch {
	case id.login != nil && id.login.HasKeytab():
		who = id.login.Principal().String() + " (keytab)"
	case id.login != nil:
		who = id.login.Principal().String() + " (ticket cache)"
	case id.name != "":
		who = id.name + " (simple)"
	default:
		who = strings.TrimSpace(id.RealUser() + " (tokens)")
	}
	if id.proxy != "" {
		return id.proxy + " via " + who
	}
	return who
}

// Package kerberos logs in from a keytab or a ticket cache, gets service
// tickets, and runs the initiator's side of the Kerberos GSS mechanism
// (RFC 4121) for SASL (RFC 4752) and SPNEGO (RFC 4178).
//
// gokrb5 supplies the messages and the ciphers. Its client is not used: that
// takes no context, starts goroutines of its own, and names the wrong realm
// past the first hop between realms.
package kerberos

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jcmturner/gokrb5/v8/iana/nametype"
	"github.com/jcmturner/gokrb5/v8/types"
)

// Principal names a user or a service.
type Principal struct {
	// Name is the components, joined by slashes.
	Name string
	// Realm is empty where it is left to krb5.conf.
	Realm string
}

// ParsePrincipal parses "name", "name/host" and either with "@REALM".
func ParsePrincipal(s string) (Principal, error) {
	name, realm, hasRealm := strings.Cut(strings.TrimSpace(s), "@")
	if slices.Contains(strings.Split(name, "/"), "") || hasRealm && realm == "" || strings.Contains(realm, "@") {
		return Principal{}, fmt.Errorf("%q is not a Kerberos principal such as user@REALM or service/host@REALM", s)
	}
	return Principal{name, realm}, nil
}

func principalOf(name types.PrincipalName, realm string) Principal {
	return Principal{name.PrincipalNameString(), realm}
}

// ticketGranting names the service in realm from that grants tickets for realm to.
func ticketGranting(from, to string) Principal { return Principal{"krbtgt/" + to, from} }

func (p Principal) String() string {
	if p.Realm == "" {
		return p.Name
	}
	return p.Name + "@" + p.Realm
}

// Primary returns the first component.
func (p Principal) Primary() string {
	primary, _, _ := strings.Cut(p.Name, "/")
	return primary
}

// Host returns what follows the first component.
func (p Principal) Host() string {
	_, host, _ := strings.Cut(p.Name, "/")
	return host
}

// NeedsHost reports whether p has Hadoop's placeholder, _HOST, for a host.
func (p Principal) NeedsHost() bool { return p.Host() == "_HOST" }

// On returns p with host in place of _HOST.
func (p Principal) On(host string) Principal {
	if p.NeedsHost() {
		p.Name = p.Primary() + "/" + strings.ToLower(strings.TrimSuffix(host, "."))
	}
	return p
}

func (p Principal) wire() types.PrincipalName {
	if p.Primary() == "krbtgt" {
		return types.NewPrincipalName(nametype.KRB_NT_SRV_INST, p.Name)
	}
	return types.NewPrincipalName(nametype.KRB_NT_PRINCIPAL, p.Name)
}

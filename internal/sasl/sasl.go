// Package sasl holds what Hadoop RPC needs of SASL: the interface that a
// mechanism implements, and DIGEST-MD5 (RFC 2831), with which tokens are proved.
package sasl

import (
	"errors"
	"fmt"
	"net"
	"strings"
)

// Protection is a quality of protection, or a set of them joined with |.
// The values are the bits that GSSAPI puts on the wire.
type Protection uint8

// The levels of hadoop.rpc.protection.
const (
	Authentication Protection = 1 << iota
	Integrity
	Privacy
)

var levels = [...]struct {
	level     Protection
	name, qop string
}{
	{Authentication, "authentication", "auth"},
	{Integrity, "integrity", "auth-int"},
	{Privacy, "privacy", "auth-conf"},
}

// ParseProtection reads one entry of hadoop.rpc.protection.
func ParseProtection(name string) (Protection, error) {
	for _, l := range levels {
		if strings.EqualFold(name, l.name) {
			return l.level, nil
		}
	}
	return 0, fmt.Errorf("%q is not authentication, integrity or privacy", name)
}

// String gives the names of the levels in p, as hadoop.rpc.protection lists them.
func (p Protection) String() string {
	var names []string
	for _, l := range levels {
		if p&l.level != 0 {
			names = append(names, l.name)
		}
	}
	if names == nil {
		return "none"
	}
	return strings.Join(names, ",")
}

// Choose returns the first of wanted that is offered. An empty wanted stands for Authentication.
func Choose(wanted []Protection, offered Protection) (Protection, error) {
	for _, p := range wanted {
		if p&offered != 0 {
			return p, nil
		}
	}
	if len(wanted) == 0 && offered&Authentication != 0 {
		return Authentication, nil
	}
	return 0, fmt.Errorf("no protection in common: hadoop.rpc.protection is %v here and %v at the server", union(wanted), offered)
}

func union(list []Protection) Protection {
	if len(list) == 0 {
		return Authentication
	}
	var set Protection
	for _, p := range list {
		set |= p
	}
	return set
}

// Server describes the server to a mechanism.
type Server struct {
	// Address is the host and port as dialed, and Remote what answered.
	Address string
	Remote  net.Addr
	// Protocol and ServerID are what the server says of itself. Under Kerberos
	// its principal is Protocol/ServerID.
	Protocol, ServerID string
	// Protection is what the client accepts, best liked first.
	Protection []Protection
}

// Mechanism is the client's side of one exchange.
type Mechanism interface {
	// Step answers a challenge. The first challenge is nil unless the server
	// sent one with its offer. Done means that the server has proved itself and
	// that no further challenge is due; a server that claims success sooner is refused.
	Step(challenge []byte) (response []byte, done bool, err error)
	// Layer is valid once Step is done. It is nil at the level Authentication.
	Layer() Layer
}

// Layer protects the data that follows an exchange. Wrap and Unwrap may run at
// the same time as each other, never as themselves. After an error it is unusable.
type Layer interface {
	// Wrap appends the protected form of plain to dst.
	Wrap(dst, plain []byte) ([]byte, error)
	// Unwrap checks a token of any size and returns its plaintext, which it may write over the token.
	Unwrap(token []byte) ([]byte, error)
	// MaxPlain is the most plaintext that the peer takes in one token.
	MaxPlain() int
}

// ErrTampered means that protected data failed its check.
var ErrTampered = errors.New("protected data was altered, replayed or reordered on its way")

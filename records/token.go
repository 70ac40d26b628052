package records

import (
	"crypto/subtle"
	"fmt"
	"io"
	"log/slog"
)

// Kinds of token.
const (
	AMRMTokenKind       = "YARN_AM_RM_TOKEN"
	NMTokenKind         = "NMToken"
	ContainerTokenKind  = "ContainerToken"
	ClientToAMTokenKind = "YARN_CLIENT_TOKEN"
	RMTokenKind         = "RM_DELEGATION_TOKEN"
	TimelineTokenKind   = "TIMELINE_DELEGATION_TOKEN"
	HDFSTokenKind       = "HDFS_DELEGATION_TOKEN"
)

// Token proves an identity to one Hadoop service.
type Token struct {
	Kind string
	// Service names the server that accepts the token, usually as host:port.
	Service string
	// Identifier must stay untouched: Password is its signature.
	Identifier []byte
	Password   Secret
}

// IsZero reports whether t is no token at all.
func (t Token) IsZero() bool { return t.Kind == "" && len(t.Identifier) == 0 }

// String gives the kind and service only.
func (t Token) String() string { return fmt.Sprintf("token(%s %q)", t.Kind, t.Service) }

// LogValue logs what String prints.
func (t Token) LogValue() slog.Value { return slog.StringValue(t.String()) }

// Secret holds bytes that must not be shown. They stay out of every fmt verb,
// slog and JSON, also where the Secret is in an unexported field. The zero
// Secret is empty. Compare with Equal, not ==.
type Secret struct {
	// fmt follows a pointer to a slice or struct when it reflects, but never one to a string.
	data *string
}

const redacted = "[redacted]"

// NewSecret returns a Secret that holds a copy of b.
func NewSecret[S string | []byte](b S) Secret {
	if len(b) == 0 {
		return Secret{}
	}
	return Secret{new(string(b))}
}

// Reveal returns the bytes, as a string since they cannot change.
func (s Secret) Reveal() string {
	if s.data == nil {
		return ""
	}
	return *s.data
}

// IsZero reports whether s is empty.
func (s Secret) IsZero() bool { return s.data == nil }

// Equal compares in constant time.
func (s Secret) Equal(other Secret) bool {
	return subtle.ConstantTimeCompare([]byte(s.Reveal()), []byte(other.Reveal())) == 1
}

func (Secret) String() string { return redacted }

// Format prints what String does, whatever the verb.
func (Secret) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, redacted) }

// MarshalText gives what String does, for JSON and slog.
func (Secret) MarshalText() ([]byte, error) { return []byte(redacted), nil }

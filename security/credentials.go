package security

import (
	"bytes"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/spindle-yarn/spindle/internal/identity"
	"github.com/spindle-yarn/spindle/records"
)

// Credentials is a set of tokens and secret keys, each under an alias: what
// Hadoop's token file holds. It is safe for concurrent use, and renewal
// updates it in place. The zero value is empty, and a nil *Credentials reads
// as empty. Values are copied on the way in and on the way out.
type Credentials struct {
	mu            sync.Mutex
	set           credentialSet
	forContainers records.Secret // encoded; zero after a change
}

type credentialSet struct {
	tokens map[string]records.Token
	keys   map[string]records.Secret
}

func newCredentialSet() credentialSet {
	return credentialSet{tokens: map[string]records.Token{}, keys: map[string]records.Secret{}}
}

// lock returns c locked, or an empty stand-in for nil.
func (c *Credentials) lock() *Credentials {
	if c == nil {
		c = new(Credentials)
	}
	c.mu.Lock()
	if c.set.tokens == nil {
		c.set = newCredentialSet()
	}
	return c
}

func (c *Credentials) update(change func(*credentialSet)) {
	defer c.lock().mu.Unlock()
	change(&c.set)
	c.forContainers = records.Secret{}
}

// snapshot returns a copy of c's contents. Stored identifiers are never
// written to, so the copy shares them.
func (c *Credentials) snapshot() credentialSet {
	c = c.lock()
	defer c.mu.Unlock()
	return c.set.clone()
}

func (s credentialSet) clone() credentialSet {
	return credentialSet{tokens: maps.Clone(s.tokens), keys: maps.Clone(s.keys)}
}

func cloneToken(t records.Token) records.Token {
	t.Identifier = bytes.Clone(t.Identifier)
	return t
}

// Token selects a token of the given kind for service. An empty service
// matches any token of that kind, which is how the AMRM token is found. Under
// HA a service lists several addresses, separated by commas; one address in
// common is a match. Of several matches, the first by alias is returned.
func (c *Credentials) Token(kind, service string) (records.Token, bool) {
	c = c.lock()
	defer c.mu.Unlock()
	first, found := "", false
	for alias, t := range c.set.tokens {
		if t.Kind == kind && (service == "" || shareAddress(t.Service, service)) && (!found || alias < first) {
			first, found = alias, true
		}
	}
	if !found {
		return records.Token{}, false
	}
	return cloneToken(c.set.tokens[first]), true
}

func shareAddress(a, b string) bool {
	for x := range strings.SplitSeq(a, ",") {
		for y := range strings.SplitSeq(b, ",") {
			if x == y {
				return true
			}
		}
	}
	return false
}

// Tokens returns all tokens, by alias.
func (c *Credentials) Tokens() map[string]records.Token {
	tokens := c.snapshot().tokens
	for alias, t := range tokens {
		tokens[alias] = cloneToken(t)
	}
	return tokens
}

// AddToken puts t in place of every token of its kind and service. If there is
// none, t is added with its service as its alias, as Java's clients do; a
// token of another kind is never displaced.
func (c *Credentials) AddToken(t records.Token) {
	t = cloneToken(t)
	c.update(func(s *credentialSet) {
		replaced := false
		for alias, old := range s.tokens {
			if old.Kind == t.Kind && shareAddress(old.Service, t.Service) {
				s.tokens[alias], replaced = t, true
			}
		}
		for alias := t.Service; !replaced; alias += "/" + t.Kind {
			if _, taken := s.tokens[alias]; !taken {
				s.tokens[alias], replaced = t, true
			}
		}
	})
}

// SetToken stores t under alias.
func (c *Credentials) SetToken(alias string, t records.Token) {
	c.update(func(s *credentialSet) { s.tokens[alias] = cloneToken(t) })
}

// SecretKey returns the key stored under alias.
func (c *Credentials) SecretKey(alias string) (records.Secret, bool) {
	c = c.lock()
	defer c.mu.Unlock()
	key, ok := c.set.keys[alias]
	return key, ok
}

// SecretKeys returns all secret keys, by alias.
func (c *Credentials) SecretKeys() map[string]records.Secret { return c.snapshot().keys }

// SetSecretKey stores key under alias. This is the way to hand a password to an
// AM or a container: unlike arguments and variables, it stays out of the
// launch script and the logs.
func (c *Credentials) SetSecretKey(alias string, key records.Secret) {
	c.update(func(s *credentialSet) { s.keys[alias] = key })
}

// Merge adds other's tokens and keys to c. Where an alias is in both, other's
// value is kept.
func (c *Credentials) Merge(other *Credentials) {
	from := other.snapshot()
	c.update(func(s *credentialSet) {
		maps.Copy(s.tokens, from.tokens)
		maps.Copy(s.keys, from.keys)
	})
}

// ForContainers returns a copy of c that is fit to hand to a container: it
// holds neither the AMRM token nor what is the AM's alone, such as its TLS key
// and the key to its keytab. Later changes to c do not reach the copy.
func (c *Credentials) ForContainers() *Credentials {
	return &Credentials{set: c.snapshot().strip()}
}

// MarshalForContainers returns ForContainers in the token file format. The
// bytes are encoded once for each change to c, so calling it for every launch
// costs nothing.
func (c *Credentials) MarshalForContainers() records.Secret {
	c = c.lock()
	defer c.mu.Unlock()
	if c.forContainers.IsZero() {
		c.forContainers = records.NewSecret(c.set.clone().strip().encode())
	}
	return c.forContainers
}

// strip removes from s what only the AM may hold.
func (s credentialSet) strip() credentialSet {
	maps.DeleteFunc(s.tokens, func(_ string, t records.Token) bool { return t.Kind == records.AMRMTokenKind })
	delete(s.keys, identity.KeytabKeyAlias)
	delete(s.keys, identity.ManifestAlias)
	// The RM's AMLauncher adds these for the AM's web server. An NM that finds them
	// writes their passwords into the launch script, which it copies to the logs.
	for _, store := range []string{"yarn.application.am.keystore", "yarn.application.am.truststore"} {
		delete(s.keys, store)
		delete(s.keys, store+".password")
	}
	return s
}

// String lists the tokens' kinds and services and the keys' aliases.
func (c *Credentials) String() string {
	s := c.snapshot()
	var items []string
	for _, t := range s.tokens {
		items = append(items, t.String())
	}
	for alias := range s.keys {
		items = append(items, fmt.Sprintf("secret(%q)", alias))
	}
	slices.Sort(items)
	return "Credentials[" + strings.Join(items, " ") + "]"
}

// Format prints String under every verb.
func (c *Credentials) Format(f fmt.State, _ rune) { _, _ = f.Write([]byte(c.String())) }

// LogValue logs String.
func (c *Credentials) LogValue() slog.Value { return slog.StringValue(c.String()) }

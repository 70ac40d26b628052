package identity

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/spindle-yarn/spindle/conf"
	"github.com/spindle-yarn/spindle/internal/kerberos"
	"github.com/spindle-yarn/spindle/internal/rpc"
	"github.com/spindle-yarn/spindle/internal/sasl"
)

const (
	keyRMPrincipal       = "yarn.resourcemanager.principal"
	keyNameNodePrincipal = "dfs.namenode.kerberos.principal"
	patternSuffix        = ".pattern"
)

func principalAt(c *conf.Config, key string) (kerberos.Principal, error) {
	value := c.Trimmed(key)
	if value == "" {
		return kerberos.Principal{}, errors.New(key + " is not set: use the cluster's own configuration files")
	}
	p, err := kerberos.ParsePrincipal(value)
	if err != nil {
		return kerberos.Principal{}, fmt.Errorf("%s: %w", key, err)
	}
	return p, nil
}

// checkServer returns the principal that the server claims if the
// configuration allows it. The claim is unauthenticated: without this check,
// any holder of a service key in the realm could pose as the server.
func (l rpcLogin) checkServer(ctx context.Context, server sasl.Server) (kerberos.Principal, error) {
	claimed := kerberos.Principal{Name: server.Protocol + "/" + server.ServerID}
	if glob := l.conf.Trimmed(l.key + patternSuffix); glob != "" {
		pattern, err := compileGlob(glob)
		if err != nil {
			return claimed, fmt.Errorf("%s: %w", l.key+patternSuffix, err)
		}
		claimed.Realm = l.login.RealmOf(server.ServerID)
		if !pattern.MatchString(claimed.String()) {
			return claimed, fmt.Errorf("the server's principal is %s, which does not match %s in %s", claimed, glob, l.key+patternSuffix)
		}
		return claimed, nil
	}
	configured, err := principalAt(l.conf, l.key)
	if err != nil {
		return claimed, err
	}
	host, _, _ := net.SplitHostPort(server.Address)
	expected := configured.On(host)
	if expected.Name != claimed.Name && configured.NeedsHost() {
		// The address may be an alias or a number.
		if remote, ok := server.Remote.(*net.TCPAddr); ok {
			host = remote.IP.String()
		}
		for _, name := range slices.Backward(CanonicalNames(ctx, host)) {
			if expected = configured.On(name); expected.Name == claimed.Name {
				break
			}
		}
	}
	if expected.Name != claimed.Name {
		return claimed, fmt.Errorf("the server's principal is %s, but %s expects %s", claimed, l.key, expected)
	}
	return expected, nil
}

// CanonicalNames returns the lower-cased names that the reverse lookup of
// host's first address gives, which is what Hadoop puts for _HOST.
func CanonicalNames(ctx context.Context, host string) []string {
	addresses, err := net.DefaultResolver.LookupHost(ctx, host)
	if err != nil || len(addresses) == 0 {
		return nil
	}
	names, _ := net.DefaultResolver.LookupAddr(ctx, addresses[0]) // a failure leaves no names
	for i, name := range names {
		names[i] = strings.ToLower(strings.TrimSuffix(name, "."))
	}
	return names
}

// Renewer returns the name that a submitter gives as its tokens' renewer: the
// RM's principal. Under HA, _HOST becomes the first RM's host; all RMs can then
// renew, since issuers keep only the short name.
func Renewer(ctx context.Context, c *conf.Config) (string, error) {
	p, err := principalAt(c, keyRMPrincipal)
	if err != nil || !p.NeedsHost() {
		return p.String(), err
	}
	client, err := rpc.ClientConfig(c)
	if err != nil {
		return "", err
	}
	host, _, err := net.SplitHostPort(client.Addresses[0])
	if err != nil {
		return "", err
	}
	if _, err := netip.ParseAddr(host); err == nil {
		host = cmp.Or(append(CanonicalNames(ctx, host), host)...)
	}
	return p.On(host).String(), nil
}

// globToken is one of Hadoop's glob elements: an escape, a class, or a character.
var globToken = regexp.MustCompile(`(?s)\\.|\[[^\]]*\]|.`)

// compileGlob reads *, ?, [a-z], [!a-z] and {a,b}. Unlike in a path, * crosses slashes.
func compileGlob(glob string) (*regexp.Regexp, error) {
	depth := 0
	expression := globToken.ReplaceAllStringFunc(glob, func(token string) string {
		switch {
		case token == "*":
			return ".*"
		case token == "?":
			return "."
		case token == "{":
			depth++
			return "(?:"
		case token == "," && depth > 0:
			return "|"
		case token == "}" && depth > 0:
			depth--
			return ")"
		case strings.HasPrefix(token, "[!"):
			return "[^" + token[2:]
		case token[0] == '[':
			return token
		}
		return regexp.QuoteMeta(strings.TrimPrefix(token, `\`))
	})
	pattern, err := regexp.Compile("^(?:" + expression + ")$")
	if err != nil {
		return nil, fmt.Errorf("%q is not a valid pattern", glob)
	}
	return pattern, nil
}

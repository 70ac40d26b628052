package conf

import (
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const (
	// handoverVariable holds the submitter's settings, in the form of a URL's query.
	handoverVariable = "SPINDLE_CONF"

	// Linux starts no process with a variable of more than 128 KiB.
	maxHandoverBytes = 120 << 10
)

// ForContainers returns environment variables that carry c to a container, where
// [FromEnv] finds them whether or not the node has a configuration directory.
//
// They hold the keys that Spindle reads, and extraKeys, with their variables
// expanded here. A container's environment is no secret: it stands in the launch
// script and often in the logs. So it is an error if one of these keys is, or
// takes its value from, a password or the like. Pass those as credentials.
func (c *Config) ForContainers(extraKeys ...string) (map[string]string, error) {
	var keys []string
	if c != nil {
		keys = slices.DeleteFunc(slices.Sorted(maps.Keys(c.props)), func(key string) bool { return !isKnown(key) })
	}
	isSecret := c.secretTest()
	values := url.Values{}
	for _, key := range append(keys, extraKeys...) {
		key = currentName(trim(key))
		p, ok := c.raw(key)
		if !ok {
			continue
		}
		var sources []string
		if !isKnown(key) {
			sources = append(sources, key)
		}
		value, err := c.expand(p.value, func(name string) { sources = append(sources, name) })
		if err != nil {
			return nil, fmt.Errorf("conf: %w", p.at.errorf("%s: %w", key, err))
		}
		if i := slices.IndexFunc(sources, isSecret); i >= 0 {
			return nil, fmt.Errorf("conf: %s cannot go into a container's environment, because %s names a secret", key, sources[i])
		}
		if u, err := url.Parse(trim(value)); err == nil {
			if _, hasPassword := u.User.Password(); hasPassword {
				return nil, fmt.Errorf("conf: %s cannot go into a container's environment, because its URL holds a password", key)
			}
		}
		values.Set(key, value)
	}
	// The empty query says "all defaults", which must differ from no variable.
	text := "?" + values.Encode()
	if len(text) > maxHandoverBytes {
		return nil, fmt.Errorf("conf: the settings for containers take %d bytes; the limit is %d", len(text), maxHandoverBytes)
	}
	return map[string]string{handoverVariable: text}, nil
}

// secretWording matches the usual names of keys and environment variables that hold secrets.
const secretWording = `(?i)passw(or)?d|passphrase|secret|(^|[._-])(pass|pwd|token|credentials?|key)$` +
	`|account\.key|oauth2|\.sas\.|^fs\.gs\.(auth|encryption|proxy)|zk[.-]auth`

// secretTest returns a test for the name of a key or variable that holds a
// secret, by its wording or by the cluster's own list of patterns.
func (c *Config) secretTest() func(name string) bool {
	patterns := []*regexp.Regexp{regexp.MustCompile(secretWording)}
	for _, text := range c.Strings("hadoop.security.sensitive-config-keys") {
		if pattern, err := regexp.Compile(text); err == nil { // Java's syntax is wider than Go's
			patterns = append(patterns, pattern)
		}
	}
	return func(name string) bool {
		if strings.HasPrefix(name, "env.") {
			name, _, _ = strings.Cut(name, "-") // what follows is a fallback
			name = strings.TrimSuffix(name, ":")
		}
		return slices.ContainsFunc(patterns, func(p *regexp.Regexp) bool { return p.MatchString(name) })
	}
}

// withHandover returns c, the node's configuration, under the submitter's settings.
func (c *Config) withHandover(text string) (*Config, error) {
	query, ok := strings.CutPrefix(text, "?")
	values, err := url.ParseQuery(query)
	if !ok || err != nil {
		return nil, fmt.Errorf("%s is malformed: it must come from Config.ForContainers", handoverVariable)
	}
	next := &Config{props: map[string]property{}, dirs: c.dirs}
	nodeMapsRacks := false
	for key, p := range c.props {
		// A key that the submitter left at its default must not keep a stale value.
		if isRackKey(key) || !isKnown(key) {
			next.props[key] = p
		}
		nodeMapsRacks = nodeMapsRacks || key == rackScriptKey || key == rackTableKey
	}
	for key := range values {
		// The rack keys name files, which the node knows better than the submitter.
		if !isRackKey(key) || !nodeMapsRacks {
			next.props[key] = property{value: values.Get(key)}
		}
	}
	return next, nil
}

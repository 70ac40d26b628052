package conf

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"strconv"
	"strings"
	"time"
)

// Config is a set of Hadoop properties over the built-in defaults. It is
// immutable and safe for concurrent use. A nil *Config holds only the defaults.
type Config struct {
	props map[string]property
	dirs  []string // where Load or FromEnv looked for files
}

// A property is an unexpanded value and where it was set.
type property struct {
	value string
	at    position
	unset bool // it hides the default
}

// A position is a line of a file. Values set by the program have the zero position.
type position struct {
	file string
	line int
}

// errorf returns an error that starts with the position, if there is one.
func (p position) errorf(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if p.file == "" {
		return err
	}
	return fmt.Errorf("%s:%d: %w", p.file, p.line, err)
}

// New returns a Config that holds values over the defaults.
func New(values map[string]string) *Config {
	return (*Config)(nil).With(values)
}

// With returns a copy of c with values set. As with Configuration.set in Java,
// they replace final properties too, and an empty value counts.
func (c *Config) With(values map[string]string) *Config {
	next := &Config{props: make(map[string]property, len(values))}
	if c != nil {
		maps.Copy(next.props, c.props)
		next.dirs = c.dirs
	}
	for key, value := range values {
		name := currentName(trim(key))
		if _, both := values[name]; both && name != key {
			continue // the current name wins over another spelling
		}
		next.props[name] = property{value: value}
	}
	return next
}

// String describes c without its values, some of which may be passwords.
func (c *Config) String() string {
	if c == nil {
		return "conf.Config(defaults)"
	}
	return fmt.Sprintf("conf.Config(%d properties, directories %q)", len(c.props), c.dirs)
}

// Format prints what String does, whatever the verb.
func (c *Config) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, c.String()) }

// raw returns the unexpanded property, set or built in.
func (c *Config) raw(key string) (property, bool) {
	key = currentName(trim(key))
	if c != nil {
		if p, ok := c.props[key]; ok {
			return p, !p.unset
		}
	}
	value := knownKeys[key]
	return property{value: value}, value != noDefault
}

// Get returns the value of key with its variables expanded, or "" if it has none.
// As in Hadoop, white space around the value is kept; see [Config.Trimmed].
func (c *Config) Get(key string) string {
	value, _ := c.Lookup(key)
	return value
}

// Lookup is like Get, and also reports whether key is set or has a default.
//
// [Load] refuses variables that cannot be expanded, such as a loop. If [New] or
// [Config.With] brings one in, the value is returned as it was written.
func (c *Config) Lookup(key string) (string, bool) {
	p, ok := c.raw(key)
	if value, err := c.expand(p.value, nil); err == nil {
		return value, ok
	}
	return p.value, ok
}

// Trimmed returns the value of key without the white space around it.
func (c *Config) Trimmed(key string) string { return trim(c.Get(key)) }

// Strings returns the items of a list separated by commas or line breaks. Items
// are trimmed, and empty ones are dropped.
func (c *Config) Strings(key string) []string {
	var items []string
	for item := range strings.FieldsFuncSeq(c.Get(key), func(r rune) bool { return r == ',' || r == '\n' }) {
		if item = trim(item); item != "" {
			items = append(items, item)
		}
	}
	return items
}

// Bool returns the value of key, which is true or false in any case. As in
// Hadoop, any other text gives the default, or false if there is none.
func (c *Config) Bool(key string) bool {
	switch strings.ToLower(c.Trimmed(key)) {
	case "true":
		return true
	case "false":
		return false
	}
	return knownKeys[currentName(trim(key))] == "true"
}

// Int returns the value of key, which is decimal or, after 0x, hexadecimal.
// A key with no value gives 0.
func (c *Config) Int(key string) (int, error) {
	if _, ok := c.raw(key); !ok {
		return 0, nil
	}
	n, err := parseInteger(strings.ToLower(c.Trimmed(key)), strconv.IntSize)
	if err != nil {
		return 0, c.badValue(key, "a whole number", err)
	}
	return int(n), nil
}

// Duration returns the value of key, a whole number with one of the suffixes ns,
// us, ms, s, m, h and d. A number without a suffix counts in unit. A key with no
// value gives 0, and a value beyond the range of time.Duration gives its limit.
func (c *Config) Duration(key string, unit time.Duration) (time.Duration, error) {
	if _, ok := c.raw(key); !ok {
		return 0, nil
	}
	text := strings.ToLower(c.Trimmed(key))
	for _, u := range durationUnits {
		if number, ok := strings.CutSuffix(text, u.suffix); ok && !strings.HasPrefix(text, "0x") {
			text, unit = number, u.unit
			break
		}
	}
	n, err := parseInteger(text, 64)
	switch {
	case err != nil:
		return 0, c.badValue(key, "a duration such as 500ms or 30s", err)
	case unit <= 0:
		return 0, fmt.Errorf("conf: %s: the unit of a duration must be positive, not %v", key, unit)
	case n > math.MaxInt64/int64(unit):
		return math.MaxInt64, nil
	case n < math.MinInt64/int64(unit):
		return math.MinInt64, nil
	}
	return time.Duration(n) * unit, nil
}

// durationUnits lists "s" after the suffixes that end in it.
var durationUnits = [...]struct {
	suffix string
	unit   time.Duration
}{
	{"ns", time.Nanosecond}, {"us", time.Microsecond}, {"ms", time.Millisecond},
	{"s", time.Second}, {"m", time.Minute}, {"h", time.Hour}, {"d", 24 * time.Hour},
}

// parseInteger reads lower-case text. A leading zero does not mean octal.
func parseInteger(text string, bits int) (int64, error) {
	if digits, ok := strings.CutPrefix(text, "0x"); ok {
		return strconv.ParseInt(digits, 16, bits)
	}
	if digits, ok := strings.CutPrefix(text, "-0x"); ok {
		return strconv.ParseInt("-"+digits, 16, bits)
	}
	return strconv.ParseInt(text, 10, bits)
}

// badValue quotes the value as written, so that it shows nothing that a variable holds.
func (c *Config) badValue(key, want string, cause error) error {
	p, _ := c.raw(key)
	if errors.Is(cause, strconv.ErrRange) {
		want = "within range"
	}
	return fmt.Errorf("conf: %w", p.at.errorf("%s is %.80q, which is not %s", key, p.value, want))
}

// trim is Java's String.trim, which leaves non-ASCII space alone.
func trim(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return r <= ' ' })
}

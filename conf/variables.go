package conf

import (
	"fmt"
	"maps"
	"os"
	"os/user"
	"slices"
	"strings"
)

const (
	maxSubstitutions = 20       // Hadoop's limit on the steps of one expansion
	maxValueBytes    = 1 << 20  // one value, once variables have made it grow
	maxExpandedBytes = 64 << 20 // all the values that hold variables, together
)

// expand replaces the variables in text as Configuration.substituteVars does:
// leftmost first, scanning again after each, and stopping at the first that is
// unbound. It tells used, if not nil, the name of each variable that it replaces.
func (c *Config) expand(text string, used func(name string)) (string, error) {
	result := text
	for range maxSubstitutions {
		start, end := findVariable(result)
		if start < 0 {
			return result, nil
		}
		reference := result[start:end]
		name := reference[len("${") : len(reference)-len("}")]
		value, ok := c.variable(name)
		if !ok {
			return result, nil
		}
		if strings.Contains(value, reference) {
			return text, nil // Hadoop leaves a value that names itself as it was written
		}
		if len(result)-len(reference)+len(value) > maxValueBytes {
			return "", fmt.Errorf("its variables expand to more than %d bytes", maxValueBytes)
		}
		if used != nil {
			used(name)
		}
		result = result[:start] + value + result[end:]
	}
	return "", fmt.Errorf("its variables form a loop, or need more than %d substitutions", maxSubstitutions-1)
}

// findVariable returns the bounds of the first ${name} in s, or -1. A name is
// not empty and holds no space or dollar, so inner variables are found first.
func findVariable(s string) (start, end int) {
	for from := 0; ; {
		i := strings.Index(s[from:], "${")
		if i < 0 {
			return -1, -1
		}
		name := from + i + len("${")
		length := strings.IndexAny(s[name:], "} $")
		if length < 0 {
			return -1, -1
		}
		if length > 0 && s[name+length] == '}' {
			return from + i, name + length + 1
		}
		from = name + length
	}
}

// variable looks in the environment or Java's system properties, then in c.
func (c *Config) variable(name string) (string, bool) {
	lookup, key := systemProperty, name
	if rest, ok := strings.CutPrefix(name, "env."); ok && rest != "" {
		lookup, key = environmentVariable, rest
	}
	if value, ok := lookup(key); ok {
		return value, true
	}
	p, ok := c.raw(name)
	return p.value, ok
}

// environmentVariable reads NAME, NAME-ifUnset and NAME:-ifUnsetOrEmpty.
func environmentVariable(spec string) (string, bool) {
	name, fallback, hasFallback := strings.Cut(spec, "-")
	if !hasFallback {
		return os.LookupEnv(name)
	}
	name, replaceEmpty := strings.CutSuffix(name, ":")
	if value, ok := os.LookupEnv(name); ok && (value != "" || !replaceEmpty) {
		return value, true
	}
	return fallback, true
}

// systemProperty stands in for the Java system properties that site files use.
func systemProperty(name string) (string, bool) {
	var value string
	switch name {
	case "user.name":
		if u, err := user.Current(); err == nil {
			value = u.Username
		}
	case "user.home":
		if u, err := user.Current(); err == nil {
			value = u.HomeDir
		}
	case "user.dir":
		value, _ = os.Getwd() // unknown leaves the variable unbound
	case "java.io.tmpdir":
		value = os.TempDir()
	case "hadoop.home.dir":
		value = os.Getenv("HADOOP_HOME")
	case "file.separator":
		value = string(os.PathSeparator)
	case "path.separator":
		value = string(os.PathListSeparator)
	}
	return value, value != ""
}

// checkVariables finds the values that Get could not expand. Hadoop throws when
// such a key is read; Get has no error to return, so loading reports it.
func (c *Config) checkVariables() error {
	left := maxExpandedBytes
	for _, key := range slices.Sorted(maps.Keys(c.props)) {
		p := c.props[key]
		_, err := c.expand(p.value, func(name string) {
			value, _ := c.variable(name)
			left -= len(value)
		})
		if err != nil {
			return p.at.errorf("%s: %w", key, err)
		}
		if left < 0 {
			return p.at.errorf("%s: the configuration's variables expand to more than %d bytes in all", key, maxExpandedBytes)
		}
	}
	return nil
}

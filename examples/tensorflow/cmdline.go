package main

import (
	"flag"
	"fmt"
	"strconv"
	"strings"
)

// A commandLine keeps its flags in standard sets, but reads words as Hops's
// parser does, which flag.Parse cannot: the first of a repeated flag wins, and
// --args takes all that follows up to the next of Hops's flags.
type commandLine struct {
	hops, added flag.FlagSet

	given map[string]bool
	notes []string
}

// repeatable flags get each of their values.
type repeatable func(string) error

func (r repeatable) Set(s string) error { return r(s) }
func (repeatable) String() string       { return "" }

// A number is decimal, even with a leading zero, and has bounds.
type number struct {
	n        *int
	min, max int
}

func (v number) Set(s string) (err error) {
	if *v.n, err = strconv.Atoi(s); err != nil || *v.n < v.min || *v.n > v.max {
		return fmt.Errorf("want a whole number from %d to %d", v.min, v.max)
	}
	return nil
}

func (v number) String() string { return strconv.Itoa(*v.n) }

func badValue(format string, args ...any) error {
	return exitCodeError{fmt.Errorf(format, args...), exitBadValue}
}

func (c *commandLine) notef(format string, args ...any) {
	c.notes = append(c.notes, fmt.Sprintf(format, args...))
}

// lookUp finds the flag in -name, --name or either with =value.
func lookUp(set *flag.FlagSet, word string) *flag.Flag {
	name, dashed := strings.CutPrefix(word, "-")
	if !dashed {
		return nil
	}
	name, _, _ = strings.Cut(strings.TrimPrefix(name, "-"), "=")
	return set.Lookup(name)
}

func isSwitch(f *flag.Flag) bool {
	_, ok := f.Value.(interface{ IsBoolFlag() bool })
	return ok
}

func (c *commandLine) parse(words []string) error {
	c.given = map[string]bool{}
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		f := lookUp(&c.hops, word)
		if f == nil {
			f = lookUp(&c.added, word)
		}
		var values []string
		if _, value, ok := strings.Cut(word, "="); ok {
			values = []string{value}
		}
		switch {
		case word == "-h":
			return flag.ErrHelp
		case f == nil && strings.HasPrefix(word, "-"):
			return fmt.Errorf("unknown flag %q", word)
		case f == nil:
			c.notef("%q belongs to no flag and is ignored; the script's arguments follow --args", word)
			continue
		case f.Name == "args":
			for ; len(words) > 0 && lookUp(&c.hops, words[0]) == nil; words = words[1:] {
				if lookUp(&c.added, words[0]) != nil {
					c.notef("%s follows --args, so it goes to the script", words[0])
				}
				values = append(values, words[0])
			}
		case values != nil:
		case isSwitch(f):
			values = []string{"true"}
		case len(words) == 0 || f.Name != "arg" && (lookUp(&c.hops, words[0]) != nil || lookUp(&c.added, words[0]) != nil):
			return fmt.Errorf("--%s needs a value", f.Name)
		default:
			values, words = words[:1], words[1:]
		}
		if err := c.set(f, values); err != nil {
			return err
		}
	}
	return nil
}

func (c *commandLine) set(f *flag.Flag, values []string) error {
	if _, repeats := f.Value.(repeatable); c.given[f.Name] && !repeats {
		c.notef("--%s is repeated, and the first counts", f.Name)
		return nil
	}
	c.given[f.Name] = true
	for _, value := range values {
		if err := f.Value.Set(value); err != nil {
			return badValue("--%s: %w", f.Name, err) // without the value, which may be a secret
		}
	}
	return nil
}

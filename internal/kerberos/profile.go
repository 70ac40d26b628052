package kerberos

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/spindle-yarn/spindle/internal/boundedfile"
)

const (
	maxFileSize     = 4 << 20 // of a keytab, a ticket cache, or krb5.conf with all that it includes
	maxProfileFiles = 256     // includes counted
	maxProfileDepth = 16      // of braces
)

// A profile is the relations of krb5.conf and the files it includes, in the
// order read. As in MIT Kerberos, sections add up and the first value counts.
//
// gokrb5's reader follows no includes, keeps only the last [realms], and
// refuses values that stock files have (dns_canonicalize_hostname = fallback).
type profile struct {
	relations map[relation][]string
	files     int
	bytes     int
}

// A relation is a key and where it stands: {"realms", "EXAMPLE.COM", "kdc"}.
type relation struct{ section, subsection, key string }

func (p *profile) first(r relation) string {
	if values := p.relations[r]; len(values) > 0 {
		return values[0]
	}
	return ""
}

func (p *profile) readFile(path string) error {
	if p.files++; p.files > maxProfileFiles {
		return fmt.Errorf("%s: more than %d files are included: is there a cycle?", path, maxProfileFiles)
	}
	data, _, err := boundedfile.ReadText(path, maxFileSize)
	if err != nil {
		return err
	}
	if p.bytes += len(data); p.bytes > maxFileSize {
		return fmt.Errorf("%s: more than %d bytes are included: is there a cycle?", path, maxFileSize)
	}
	includes := func(directive, target string) error {
		if !filepath.IsAbs(target) {
			target = filepath.Join(filepath.Dir(path), target)
		}
		if directive == "include" {
			return p.readFile(target)
		}
		return p.readDir(target)
	}
	return p.parse(path, string(data), includes)
}

// includable leaves out the backups of editors and package managers.
var includable = regexp.MustCompile(`^([\w-]+|[^.].*\.conf)$`)

func (p *profile) readDir(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if !entry.IsDir() && includable.MatchString(entry.Name()) {
			if err := p.readFile(filepath.Join(dir, entry.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *profile) parse(path, text string, include func(directive, target string) error) error {
	if strings.ContainsRune(text, 0) {
		return fmt.Errorf("%s is not text: save it as UTF-8", path)
	}
	var (
		section string
		open    []string // subsections
		pending string   // "name =" whose brace may stand on the next line
		number  int
	)
	for line := range strings.Lines(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)) {
		number++
		line = strings.TrimSpace(line)
		if line == "" || line[0] == '#' || line[0] == ';' {
			continue
		}
		if line == "{" && pending != "" {
			line = pending + "={"
		}
		pending = ""
		key, value, isRelation := strings.Cut(line, "=")
		key, value = strings.TrimRight(key, "* \t"), strings.TrimSpace(value)
		switch word := strings.Fields(line)[0]; {
		case (word == "include" || word == "includedir") && key != word:
			// The error names the file at fault; a chain of includers would bury it.
			if err := include(word, strings.TrimSpace(line[len(word):])); err != nil {
				return err
			}
		case line[0] == '[' && len(open) == 0 && strings.Contains(line, "]"):
			section = strings.TrimSpace(line[1:strings.Index(line, "]")])
		case section == "":
			// Text before the first section is a comment.
		case line[0] == '}' && len(open) > 0:
			open = open[:len(open)-1]
		case !isRelation:
			return fmt.Errorf("%s:%d: expected a [section] or name = value", path, number)
		case value == "":
			pending = key
		case value[0] == '{':
			if open = append(open, key); len(open) > maxProfileDepth {
				return fmt.Errorf("%s:%d: braces nest deeper than %d", path, number, maxProfileDepth)
			}
		case len(open) <= 1:
			if section == "domain_realm" {
				key = strings.ToLower(key)
			}
			r := relation{section, strings.Join(open, ""), key}
			p.relations[r] = append(p.relations[r], plainValue(value))
		}
	}
	return nil
}

var trailingComment = regexp.MustCompile(`\s+[#;].*`)

func plainValue(value string) string {
	if unquoted, err := strconv.Unquote(value); err == nil {
		return unquoted
	}
	return trailingComment.ReplaceAllString(value, "")
}

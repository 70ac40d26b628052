package conf

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/spindle-yarn/spindle/internal/boundedfile"
)

const (
	maxXMLBytes     = 16 << 20 // all files of one load, with each use of an include or entity
	maxFiles        = 1000     // files read by one load
	maxIncludeDepth = 32       // includes within includes, or entities within entities
	maxElementDepth = 100
)

// A parser reads one file. Like Hadoop's Configuration.Parser it goes by the
// local names of elements, wherever they stand, and ignores those it does not know.
type parser struct {
	*loader
	at       position
	depth    int
	sawRoot  bool
	entities entities

	text        []byte // since the last element that holds text began
	name, value *string
	isFinal     bool
	propertyAt  position

	href            string
	includeMissing  bool
	insideFallbacks bool
}

// readFile applies the properties of one file and of those that it includes.
func (l *loader) readFile(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if slices.ContainsFunc(l.reading, func(open os.FileInfo) bool { return os.SameFile(open, info) }) {
		return fmt.Errorf("the includes form a cycle through %s", path)
	}
	if len(l.reading) > maxIncludeDepth {
		return fmt.Errorf("includes are nested more than %d deep", maxIncludeDepth)
	}
	l.reading = append(l.reading, info)
	defer func() { l.reading = l.reading[:len(l.reading)-1] }()

	text, marked, err := l.readText(path)
	if err != nil {
		return err
	}
	p := parser{loader: l, at: position{path, 1}}
	if err := p.parse(text, marked); err != nil {
		return p.at.errorf("%w", err)
	}
	if !p.sawRoot {
		return p.at.errorf("the file has no <configuration> element")
	}
	return nil
}

// readText reads a file against the limits of the load.
func (l *loader) readText(path string) (text []byte, marked bool, err error) {
	if l.filesLeft--; l.filesLeft < 0 {
		return nil, false, fmt.Errorf("the configuration reads more than %d files", maxFiles)
	}
	if text, marked, err = boundedfile.ReadText(path, maxXMLBytes); err != nil {
		return nil, false, err
	}
	return text, marked, l.spend(len(text))
}

func (l *loader) spend(n int) error {
	if l.bytesLeft -= n; l.bytesLeft < 0 {
		return fmt.Errorf("the configuration is too large: the limit is %d bytes, with includes and entities", maxXMLBytes)
	}
	return nil
}

// parse handles a document or an entity's text, leaving p.at on the line of any
// error. If decoded is set, the text is UTF-8 whatever it declares.
func (p *parser) parse(text []byte, decoded bool) error {
	d := xml.NewDecoder(bytes.NewReader(text))
	d.Entity = p.entities.markers
	d.CharsetReader = func(label string, r io.Reader) (io.Reader, error) {
		// A declaration of UTF-16 that could be read is not in UTF-16 any longer.
		if decoded || strings.HasPrefix(strings.ToLower(label), "utf-16") {
			return r, nil
		}
		decoded = true
		encoding, err := htmlindex.Get(label)
		if err != nil {
			return nil, errors.New("unknown encoding; save the file as UTF-8")
		}
		return encoding.NewDecoder().Reader(r), nil
	}
	for {
		token, err := d.Token()
		if len(p.entities.open) == 0 {
			p.at.line, _ = d.InputPos()
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return plainXMLError(err)
		}
		switch token := token.(type) {
		case xml.StartElement:
			err = p.start(token)
		case xml.EndElement:
			err = p.end(token.Name.Local)
		case xml.CharData:
			err = p.characters(token)
		case xml.Directive:
			err = p.declareEntities(token)
			d.Entity = p.entities.markers
		}
		if err != nil {
			return err
		}
	}
}

// plainXMLError drops the decoder's own line number, and its quotation of what
// follows an ampersand, which is often the rest of a password.
func plainXMLError(err error) error {
	syntax, ok := errors.AsType[*xml.SyntaxError](err)
	switch {
	case !ok:
		return err
	case strings.HasPrefix(syntax.Msg, "invalid character entity"):
		return errors.New("malformed XML: undeclared entity; write a literal & as &amp;")
	case syntax.Msg == "invalid UTF-8":
		return errors.New("malformed XML: invalid UTF-8; save the file as UTF-8 or declare its encoding")
	}
	return errors.New("malformed XML: " + syntax.Msg)
}

func (p *parser) characters(text []byte) error {
	if len(p.entities.open) == 0 {
		// Point at the start of the text, not its end.
		p.at.line -= bytes.Count(bytes.TrimLeft(text, " \t\n"), []byte("\n"))
	}
	if p.depth > 0 {
		return p.appendText(text)
	}
	if len(bytes.TrimSpace(text)) > 0 {
		return errors.New("malformed XML: text outside the <configuration> element")
	}
	return nil
}

func (p *parser) start(e xml.StartElement) error {
	if p.depth == 0 && p.sawRoot {
		return fmt.Errorf("malformed XML: <%s> comes after the end of the outermost element", e.Name.Local)
	}
	p.sawRoot = true
	if p.depth++; p.depth > maxElementDepth {
		return fmt.Errorf("elements are nested more than %d deep", maxElementDepth)
	}
	switch e.Name.Local {
	case "property":
		p.name, p.value, p.isFinal, p.propertyAt = nil, nil, false, p.at
		return p.attributes(e, func(name, value string) error {
			switch name {
			case "name":
				p.name = &value
			case "value":
				p.value = &value
			case "final":
				p.isFinal = value == "true"
			}
			return nil
		})
	case "name", "value", "final", "source", "tag":
		p.text = p.text[:0]
	case "include":
		return p.attributes(e, func(name, value string) error {
			if name != "href" {
				return nil
			}
			return p.include(value)
		})
	case "fallback":
		p.insideFallbacks = true
	}
	return nil
}

// attributes visits e's attributes, with white space normalized as XML demands.
func (p *parser) attributes(e xml.StartElement, visit func(name, value string) error) error {
	for _, attr := range e.Attr {
		outer := p.text
		p.text = nil
		if err := p.appendText([]byte(attr.Value)); err != nil {
			return err
		}
		value := strings.ReplaceAll(strings.ReplaceAll(string(p.text), "\n", " "), "\t", " ")
		p.text = outer
		if err := visit(attr.Name.Local, value); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) end(element string) error {
	p.depth--
	switch element {
	case "name":
		if len(p.text) > 0 {
			p.name = new(trim(string(p.text)))
		}
		p.text = p.text[:0]
	case "value":
		if len(p.text) > 0 {
			p.value = new(string(p.text))
		}
		p.text = p.text[:0]
	case "final":
		p.isFinal = string(p.text) == "true"
	case "include":
		if p.includeMissing && !p.insideFallbacks {
			return fmt.Errorf("the included file %q does not exist (relative names are looked up in %s)", p.href, strings.Join(p.dirs, " and "))
		}
		p.includeMissing, p.insideFallbacks = false, false
	case "property":
		if p.name != nil && (p.includeMissing || !p.insideFallbacks) {
			p.set(*p.name, p.value, p.isFinal, p.propertyAt)
		}
	}
	return nil
}

// include reads the target of an xi:include. Hadoop looks for a relative name in
// the configuration directory, however deep the including file lies.
func (p *parser) include(href string) error {
	p.href = href
	name, err := localPath(href)
	if err != nil {
		return err
	}
	path, ok := p.find(name)
	if ok {
		_, err := os.Stat(path)
		ok = !errors.Is(err, os.ErrNotExist)
	}
	if !ok {
		p.includeMissing = true
		return nil
	}
	return p.readFile(path)
}

// localPath turns a file name or a file: URL into a file name.
func localPath(href string) (string, error) {
	if u, err := url.Parse(href); err == nil && u.Scheme == "file" {
		return filepath.FromSlash(u.Opaque + u.Path), nil
	} else if err == nil && u.Host != "" && u.Scheme != "" {
		return "", fmt.Errorf("cannot include a file from %s://%s: only local files can be included", u.Scheme, u.Host)
	}
	return filepath.FromSlash(href), nil
}

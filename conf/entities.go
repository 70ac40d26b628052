package conf

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
)

// entities holds what a DOCTYPE declares. Older site files use entities to share
// a host name, or to take in a file of properties.
//
// encoding/xml can only replace an entity by plain text, without a limit. So it is
// given the entity's name between two marks, and the parser expands it from there.
type entities struct {
	declared map[string]entity
	markers  map[string]string // for xml.Decoder.Entity
	open     []string          // those being expanded
}

type entity struct {
	text     string // the replacement, or a file's name
	external bool
}

const (
	entityMark = "\ufdd0" // a Unicode noncharacter
	entityCost = 256      // charged for each use, so that empty entities are limited too
)

var entityDeclaration = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`<!ENTITY\s+([^\s%]+)\s+(SYSTEM\s+)?("[^"]*"|'[^']*')\s*>`)
})

func (p *parser) declareEntities(doctype []byte) error {
	if p.sawRoot {
		return errors.New("malformed XML: a declaration stands inside an element")
	}
	if p.entities.declared == nil {
		p.entities.declared, p.entities.markers = map[string]entity{}, map[string]string{}
	}
	for _, match := range entityDeclaration().FindAllSubmatch(doctype, -1) {
		name, quoted := string(match[1]), match[3]
		if _, again := p.entities.declared[name]; !again {
			p.entities.declared[name] = entity{text: string(quoted[1 : len(quoted)-1]), external: len(match[2]) > 0}
			p.entities.markers[name] = entityMark + name + entityMark
		}
	}
	return nil
}

// appendText adds text to p.text, expanding the entities marked in it.
func (p *parser) appendText(text []byte) error {
	if len(p.entities.declared) == 0 {
		p.text = append(p.text, text...)
		return nil
	}
	isName := false
	for piece := range bytes.SplitSeq(text, []byte(entityMark)) {
		if !isName {
			p.text = append(p.text, piece...)
		} else if err := p.expandEntity(string(piece)); err != nil {
			return err
		}
		isName = !isName
	}
	return nil
}

func (p *parser) expandEntity(name string) error {
	e, ok := p.entities.declared[name]
	switch {
	case !ok:
		return errors.New("malformed XML: the text holds the noncharacter U+FDD0")
	case slices.Contains(p.entities.open, name):
		return fmt.Errorf("the entity &%s; refers to itself", name)
	case len(p.entities.open) >= maxIncludeDepth:
		return fmt.Errorf("entities are nested more than %d deep", maxIncludeDepth)
	}
	if err := p.spend(entityCost + len(e.text)); err != nil {
		return err
	}
	text, decoded := []byte(e.text), true
	if e.external {
		path, err := localPath(e.text)
		if err != nil {
			return err
		}
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(p.at.file), path)
		}
		if text, decoded, err = p.readText(path); err != nil {
			return fmt.Errorf("entity &%s;: %w", name, err)
		}
	}
	p.entities.open = append(p.entities.open, name)
	defer func() { p.entities.open = p.entities.open[:len(p.entities.open)-1] }()
	return p.parse(text, decoded)
}

// Package stores keeps one filestore.Store, with its connections, for each file system.
package stores

import (
	"errors"
	"path"
	"sync"

	"github.com/spindle-yarn/spindle/appclient/filestore"
)

// A Location is a path on a file system.
type Location struct {
	Store filestore.Store
	Path  string
}

// String returns its URL.
func (l Location) String() string { return l.Store.URL(l.Path) }

// Join returns the location of name within l.
func (l Location) Join(name string) Location { return Location{l.Store, path.Join(l.Path, name)} }

// A Pool opens stores with Config. It is safe for concurrent use.
type Pool struct {
	Config filestore.Config

	mu   sync.Mutex
	open map[string]filestore.Store
}

// Resolve is filestore.Open, with a store that the Pool closes.
func (p *Pool) Resolve(urlOrPath string) (Location, error) {
	store, name, err := filestore.Open(p.Config, urlOrPath)
	if err != nil {
		return Location{}, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	root := store.URL("/")
	if known, ok := p.open[root]; ok {
		return Location{known, name}, store.Close()
	}
	if p.open == nil {
		p.open = map[string]filestore.Store{}
	}
	p.open[root] = store
	return Location{store, name}, nil
}

// Close releases the idle connections of every store.
func (p *Pool) Close() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, store := range p.open {
		err = errors.Join(err, store.Close())
	}
	return err
}

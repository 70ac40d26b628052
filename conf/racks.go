package conf

import (
	"context"
	"fmt"
	"path"
	"strings"
	"sync"
	"time"
)

// DefaultRack is the rack of a host about which nothing is known.
const DefaultRack = "/default-rack"

const (
	maxCachedRacks  = 1 << 16
	rackBatch       = 1000 // hosts in one call of a RackFunc
	rackBatchPeriod = 30 * time.Second
)

// RackFunc returns the rack of each host, in order; "" means [DefaultRack]. The
// names must be those that the ResourceManager uses. It should return when ctx
// ends. If it returns a rack for each host and an error too, both are used.
type RackFunc func(ctx context.Context, hosts []string) ([]string, error)

// Racks maps hosts to racks and remembers the answers. It is safe for concurrent
// use. A nil *Racks puts every host in [DefaultRack].
type Racks struct {
	lookup RackFunc

	mu    sync.RWMutex
	cache map[string]string
}

// NewRacks returns a mapping that asks lookup about the hosts it has not seen,
// up to 1,000 at a time and for 30 seconds at most. A nil lookup gives a flat mapping.
func NewRacks(lookup RackFunc) *Racks {
	return &Racks{lookup: lookup, cache: map[string]string{}}
}

// Flat reports whether every host is in [DefaultRack]. If so, no method waits.
func (r *Racks) Flat() bool { return r == nil || r.lookup == nil }

// Cached returns the rack of host if that is known without a lookup.
func (r *Racks) Cached(host string) (rack string, ok bool) {
	if r.Flat() {
		return DefaultRack, true
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	rack, ok = r.cache[host]
	return rack, ok
}

// Resolve returns the rack of each host, in order, even along with an error.
// Hosts whose lookup failed are given [DefaultRack], as in Hadoop, and are looked
// up again next time.
func (r *Racks) Resolve(ctx context.Context, hosts []string) ([]string, error) {
	racks := make([]string, len(hosts))
	var unknown []string
	found := map[string]string{}
	for i, host := range hosts {
		if rack, ok := r.Cached(host); ok {
			racks[i] = rack
		} else if _, again := found[host]; !again {
			found[host] = DefaultRack
			unknown = append(unknown, host)
		}
	}
	var failure error
	for len(unknown) > 0 {
		batch := unknown[:min(len(unknown), rackBatch)]
		unknown = unknown[len(batch):]
		answers, err := r.ask(ctx, batch)
		if err != nil && failure == nil {
			failure = fmt.Errorf("conf: find the racks of %d hosts (%s first): %w", len(batch), batch[0], err)
		}
		if answers == nil {
			break // later batches would most likely fail as slowly
		}
		r.remember(batch, answers, found)
	}
	for i, host := range hosts {
		if racks[i] == "" {
			racks[i] = found[host]
		}
	}
	return racks, failure
}

// ask returns one answer for each host, or none. It keeps to the time limit even
// if the caller's function does not.
func (r *Racks) ask(ctx context.Context, hosts []string) ([]string, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, rackBatchPeriod)
	defer cancel()
	type reply struct {
		racks []string
		err   error
	}
	replies := make(chan reply, 1)
	private := append([]string(nil), hosts...)
	go func() {
		racks, err := r.lookup(ctx, private)
		replies <- reply{racks, err}
	}()
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case got := <-replies:
		if len(got.racks) == len(hosts) {
			return got.racks, got.err
		}
		if got.err == nil {
			got.err = fmt.Errorf("got %d racks for %d hosts", len(got.racks), len(hosts))
		}
		return nil, got.err
	}
}

func (r *Racks) remember(hosts, answers []string, found map[string]string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i, host := range hosts {
		if len(r.cache) >= maxCachedRacks {
			for victim := range r.cache { // any one will do
				delete(r.cache, victim)
				break
			}
		}
		rack := normalRack(answers[i])
		r.cache[host], found[host] = rack, rack
	}
}

// normalRack drops doubled and final slashes, as Hadoop's NodeBase does.
func normalRack(rack string) string {
	if rack == "" {
		return DefaultRack
	}
	return strings.Clone(path.Clean(rack))
}

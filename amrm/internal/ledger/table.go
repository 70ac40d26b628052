package ledger

import (
	"iter"
	"maps"
)

// slot is a place in a [table].
type slot struct{ group, number int64 }

const pageSize = 16

// table maps slots to pointers. The numbers of containers and of allocation requests
// mostly come in runs, so neighbours share a page, and few accesses need the map.
type table[V any] struct {
	pages  shrinkingMap[slot, *[pageSize]*V]
	last   *[pageSize]*V
	lastAt slot
}

// page makes the page of s the last one, which is nil if there is none, and returns s's place in it.
func (t *table[V]) page(s slot) int64 {
	if at := (slot{s.group, s.number &^ (pageSize - 1)}); at != t.lastAt {
		t.last, t.lastAt = t.pages.m[at], at
	}
	return s.number & (pageSize - 1)
}

func (t *table[V]) get(s slot) *V {
	if i := t.page(s); t.last != nil {
		return t.last[i]
	}
	return nil
}

// set stores v, or empties the slot if v is nil.
func (t *table[V]) set(s slot, v *V) {
	i := t.page(s)
	if t.last == nil {
		t.last = new([pageSize]*V)
		t.pages.set(t.lastAt, t.last)
	}
	if t.last[i] = v; v == nil && *t.last == [pageSize]*V{} {
		t.last = nil
		t.pages.delete(t.lastAt)
	}
}

// all yields the values in no particular order. Slots may be overwritten or emptied meanwhile.
func (t *table[V]) all() iter.Seq[*V] {
	return func(yield func(*V) bool) {
		for _, page := range t.pages.m {
			for i := range page {
				if v := page[i]; v != nil && !yield(v) {
					return
				}
			}
		}
	}
}

// shrinkingMap is a map that gives back its memory once it has emptied, as Go's does not.
type shrinkingMap[K comparable, V any] struct {
	m    map[K]V
	peak int
}

func (s *shrinkingMap[K, V]) set(k K, v V) {
	if s.m == nil {
		s.m = map[K]V{}
	}
	s.m[k] = v
	s.peak = max(s.peak, len(s.m))
}

func (s *shrinkingMap[K, V]) delete(k K) {
	if delete(s.m, k); s.peak > 1024 && len(s.m) < s.peak/8 {
		smaller := make(map[K]V, len(s.m))
		maps.Copy(smaller, s.m)
		s.m, s.peak = smaller, len(smaller)
	}
}

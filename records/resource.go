package records

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"
	"strings"
	"unique"
)

// GPU is the name under which YARN schedules GPUs.
const GPU = "yarn.io/gpu"

// The names that Hadoop gives to the two resources that every cluster has.
const (
	memoryName = "memory-mb"
	vcoresName = "vcores"
)

// Resource is a size: memory, virtual cores and any named resources.
//
//	records.Resource{MemoryMB: 4096, VCores: 2}.With(records.GPU, 1)
//
// It is a value: copies share nothing that can change. Two are == when they
// hold the same numbers in the same units. Arithmetic converts units, and stops
// at the ends of the integer range rather than wrapping.
type Resource struct {
	MemoryMB int64
	VCores   int32
	named    namedList
}

// namedList is an interned list, sorted by name and free of zeros, which is
// what makes Resource comparable.
type namedList struct{ head unique.Handle[namedNode] }

type namedNode struct {
	name     string
	quantity Quantity
	next     any // a namedList; a type cannot be comparable in terms of itself
}

func (l namedList) all(yield func(string, Quantity) bool) {
	for l != (namedList{}) {
		node := l.head.Value()
		if !yield(node.name, node.quantity) {
			return
		}
		l, _ = node.next.(namedList)
	}
}

func (l namedList) with(name string, q Quantity) namedList {
	if l != (namedList{}) {
		node := l.head.Value()
		rest, _ := node.next.(namedList)
		if node.name < name {
			node.next = rest.with(name, q)
			return namedList{unique.Make(node)}
		}
		if node.name == name {
			l = rest
		}
	}
	if q.Value == 0 {
		return l
	}
	return namedList{unique.Make(namedNode{name, q, l})}
}

// With returns r with count of the named resource, such as [GPU]. Zero removes it.
func (r Resource) With(name string, count int64) Resource {
	return r.WithQuantity(name, Quantity{Value: count})
}

// WithQuantity is [Resource.With] for a resource that has a unit. The names
// "memory-mb" (in Mi unless a unit is given) and "vcores" set the two fields.
// An unknown unit is kept for [Resource.Validate] to report.
func (r Resource) WithQuantity(name string, q Quantity) Resource {
	switch {
	case name != memoryName && name != vcoresName || !knownUnit(q.Unit):
		r.named = r.named.with(name, q)
	case name == memoryName:
		if r.MemoryMB = q.Value; q.Unit != "" {
			r.MemoryMB, _ = q.In("Mi")
		}
	default:
		cores, _ := q.In("")
		r.VCores = clampInt32(cores)
	}
	return r
}

// Get returns the amount of the named resource, zero if r has none.
func (r Resource) Get(name string) Quantity {
	switch name {
	case memoryName:
		return Quantity{r.MemoryMB, "Mi"}
	case vcoresName:
		return Quantity{Value: int64(r.VCores)}
	}
	for have, q := range r.named.all {
		if have == name {
			return q
		}
	}
	return Quantity{}
}

// Named lists the resources other than memory and vcores, by name, without zeros.
func (r Resource) Named() iter.Seq2[string, Quantity] { return r.named.all }

// Add returns r + other.
func (r Resource) Add(other Resource) Resource { return r.plus(other, 1) }

// Sub returns r - other, which can be negative.
func (r Resource) Sub(other Resource) Resource { return r.plus(other, -1) }

// Times returns n times r.
func (r Resource) Times(n int) Resource { return Resource{}.plus(r, int64(n)) }

func (r Resource) plus(other Resource, times int64) Resource {
	r.MemoryMB = mulAdd(r.MemoryMB, other.MemoryMB, times)
	r.VCores = clampInt32(mulAdd(int64(r.VCores), int64(other.VCores), times))
	for name, q := range other.named.all {
		r.named = r.named.with(name, r.Get(name).plus(q, times))
	}
	return r
}

// Min returns the smaller amount of each resource: r lowered to fit in other.
func (r Resource) Min(other Resource) Resource {
	return Resource{min(r.MemoryMB, other.MemoryMB), min(r.VCores, other.VCores), r.pick(other, -1)}
}

// Max returns the larger amount of each resource.
func (r Resource) Max(other Resource) Resource {
	return Resource{max(r.MemoryMB, other.MemoryMB), max(r.VCores, other.VCores), r.pick(other, 1)}
}

// pick returns r's named resources, replaced by other's where those compare as order.
func (r Resource) pick(other Resource, order int) namedList {
	picked := r.named
	for _, list := range []namedList{r.named, other.named} {
		for name := range list.all {
			if theirs := other.Get(name); theirs.Compare(r.Get(name)) == order {
				picked = picked.with(name, theirs)
			}
		}
	}
	return picked
}

// Fits reports whether no amount in r is larger than that in limit.
func (r Resource) Fits(limit Resource) bool { return r.Min(limit) == r }

// Validate returns an error if an amount is negative, or a name or unit is
// one that no cluster accepts.
func (r Resource) Validate() error {
	if r.MemoryMB < 0 || r.VCores < 0 {
		return fmt.Errorf("records: resource %v is negative", r)
	}
	for name, q := range r.named.all {
		switch {
		case name == "":
			return fmt.Errorf("records: resource %v has an empty name", r)
		case !knownUnit(q.Unit):
			return fmt.Errorf("records: resource %s has the unknown unit %q", name, q.Unit)
		case q.Value < 0:
			return fmt.Errorf("records: resource %s is negative: %v", name, q)
		}
	}
	return nil
}

// String prints as Hadoop does: <memory:4096, vCores:2, yarn.io/gpu: 1>.
func (r Resource) String() string {
	var b strings.Builder
	fmt.Fprintf(&b, "<memory:%d, vCores:%d", r.MemoryMB, r.VCores)
	for name, q := range r.named.all {
		fmt.Fprintf(&b, ", %s: %v", name, q)
	}
	return b.String() + ">"
}

type resourceJSON struct {
	MemoryMB int64
	VCores   int32
	Named    map[string]Quantity `json:",omitempty"`
}

// MarshalJSON writes the two fields, and the named resources under "Named".
func (r Resource) MarshalJSON() ([]byte, error) {
	return json.Marshal(resourceJSON{r.MemoryMB, r.VCores, maps.Collect(r.Named())})
}

// UnmarshalJSON is the inverse of MarshalJSON.
func (r *Resource) UnmarshalJSON(data []byte) error {
	var in resourceJSON
	if err := json.Unmarshal(data, &in); err != nil {
		return err
	}
	*r = Resource{MemoryMB: in.MemoryMB, VCores: in.VCores}
	// From the last name to the first, each goes at the head of the list.
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(in.Named))) {
		*r = r.WithQuantity(name, in.Named[name])
	}
	return nil
}

func clampInt32(n int64) int32 { return int32(min(max(n, math.MinInt32), math.MaxInt32)) }

package wire

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/spindle-yarn/spindle/records"
)

// maxNamedResources bounds the kinds of resource in one size.
const maxNamedResources = 256

// AppendResource appends the body of a ResourceProto. Hadoop takes memory and
// vcores from the plain fields, so the map does not repeat them.
func AppendResource(b []byte, res records.Resource) []byte {
	b = AppendInt(AppendInt(b, 1, res.MemoryMB), 2, res.VCores)
	if res == (records.Resource{MemoryMB: res.MemoryMB, VCores: res.VCores}) {
		return b
	}
	return appendNamedResources(b, res)
}

func appendNamedResources(b []byte, res records.Resource) []byte {
	for name, q := range res.Named() {
		var entry int
		b, entry = Begin(b, 3)
		// An absent unit would mean the cluster's, not none (ResourcePBImpl).
		b = End(AppendBytes(AppendInt(AppendBytes(b, 1, name), 2, q.Value), 3, q.Unit), entry)
	}
	return b
}

// Resource reads a ResourceProto.
func (r Reader) Resource() (res records.Resource) {
	var named []namedResource
	for entries := 0; r.Next(); {
		switch r.Field() {
		case 1:
			res.MemoryMB = r.Int64()
		case 2:
			res.VCores = r.Int32()
		case 3:
			if entries++; entries > maxNamedResources {
				r.Fail(fmt.Errorf("a size has more than %d kinds of resource", maxNamedResources))
			}
			if entry := r.Message().namedResource(); entry.Value != 0 {
				named = append(named, entry)
			}
		}
	}
	// A Resource takes a name in one step if it sorts before those that it has.
	slices.SortFunc(named, func(a, b namedResource) int { return bytes.Compare(b.name, a.name) })
	for _, entry := range named {
		res = res.WithQuantity(string(entry.name), entry.Quantity)
	}
	return res
}

type namedResource struct {
	records.Quantity

	name []byte
}

// namedResource reads a ResourceInformationProto. It is zero for the two that have fields of their own.
func (r Reader) namedResource() (entry namedResource) {
	for r.Next() {
		switch r.Field() {
		case 1:
			if entry.name = r.Bytes(); string(entry.name) == "memory-mb" || string(entry.name) == "vcores" {
				return namedResource{}
			}
		case 2:
			entry.Value = r.Int64()
		case 3:
			entry.Unit = r.Text()
		}
	}
	return entry
}

// AppendPriority appends the body of a PriorityProto.
func AppendPriority(b []byte, priority int32) []byte { return AppendInt(b, 1, priority) }

// Priority reads a PriorityProto.
func (r Reader) Priority() (priority int32) {
	for r.Next() {
		if r.Field() == 1 {
			priority = r.Int32()
		}
	}
	return priority
}

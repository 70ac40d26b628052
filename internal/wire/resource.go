package wire

import (
	"fmt"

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
	named := 0
	for r.Next() {
		switch r.Field() {
		case 1:
			res.MemoryMB = r.Int64()
		case 2:
			res.VCores = r.Int32()
		case 3:
			if named++; named > maxNamedResources {
				r.Fail(fmt.Errorf("a size has more than %d kinds of resource", maxNamedResources))
			}
			res = r.Message().addNamedResource(res)
		}
	}
	return res
}

func (r Reader) addNamedResource(res records.Resource) records.Resource {
	var name []byte
	var q records.Quantity
	for r.Next() {
		switch r.Field() {
		case 1:
			if name = r.Bytes(); string(name) == "memory-mb" || string(name) == "vcores" {
				return res
			}
		case 2:
			q.Value = r.Int64()
		case 3:
			q.Unit = r.Text()
		}
	}
	if q.Value == 0 {
		return res
	}
	return res.WithQuantity(string(name), q)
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

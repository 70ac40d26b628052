package model

import (
	"slices"
	"strings"

	"github.com/spindle-yarn/spindle/records"
)

// site is a node as a constraint sees it.
type site struct {
	partition  string
	attributes map[string]string
	// count gives the number of containers with the tag on the node or in its rack.
	count func(scope records.Scope, namespace, tag string) int
}

// meets reports whether the RM would place a container under c at s.
func (s site) meets(c records.Constraint) bool {
	switch c.Kind {
	case records.TagCount:
		return !slices.ContainsFunc(c.Tags, func(tag string) bool {
			n := s.count(c.Scope, c.Namespace, tag)
			return n < c.Min || n > c.Max
		})
	case records.AttributeEqual, records.AttributeNotEqual:
		name := c.Name
		if !strings.Contains(name, "/") {
			name = "rm.yarn.io/" + name
		}
		value, ok := s.attributes[name]
		return (ok && value == c.Value) == (c.Kind == records.AttributeEqual)
	case records.Partition:
		return s.partition == c.Value
	case records.AllOf:
		return !slices.ContainsFunc(c.Parts, func(part records.Constraint) bool { return !s.meets(part) })
	case records.AnyOf:
		return slices.ContainsFunc(c.Parts, s.meets)
	default:
		return true
	}
}

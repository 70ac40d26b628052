package records

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// Constraint limits where a container may be placed. The zero value allows any node.
//
//	records.And(
//		records.AntiAffinity(records.NodeScope, "server"),
//		records.Cardinality(records.RackScope, 0, 4, "worker"),
//		records.AttributeIs("os", "linux"),
//	)
//
// Build one with this package's functions; the fields are for reading.
type Constraint struct {
	Kind ConstraintKind
	// Scope, Min, Max, Tags and Namespace describe a TagCount.
	Scope     Scope
	Min, Max  int
	Tags      []string
	Namespace string
	// Name and Value describe a test of an attribute. Value alone names a Partition.
	Name, Value string
	// Parts are the members of an AllOf or AnyOf.
	Parts []Constraint
}

// ConstraintKind says what a [Constraint] tests.
type ConstraintKind uint8

// The kinds of constraint.
const (
	Unconstrained ConstraintKind = iota
	TagCount
	AttributeEqual
	AttributeNotEqual
	Partition
	AllOf
	AnyOf
)

// Scope is the part of the cluster in which tagged containers are counted.
type Scope string

// Containers are counted on the node itself or in its rack.
const (
	NodeScope Scope = "node"
	RackScope Scope = "rack"
)

// Unlimited is a [Cardinality] maximum that is never reached.
const Unlimited = math.MaxInt32

// Namespaces say whose containers are counted; see [Constraint.Among].
const (
	ThisApplication   = "self"
	OtherApplications = "not-self"
	AllApplications   = "all"
)

// TagConstraint applies a constraint to every ask that carries a tag.
type TagConstraint struct {
	Tag        string
	Constraint Constraint
}

// Affinity requires that the scope hold a container with each of the tags.
func Affinity(scope Scope, tags ...string) Constraint {
	return Cardinality(scope, 1, Unlimited, tags...)
}

// AntiAffinity requires that the scope hold no container with any of the tags.
func AntiAffinity(scope Scope, tags ...string) Constraint { return Cardinality(scope, 0, 0, tags...) }

// Cardinality requires that the scope hold between least and most containers with
// each of the tags, not counting the one being placed.
func Cardinality(scope Scope, least, most int, tags ...string) Constraint {
	return Constraint{Kind: TagCount, Scope: scope, Min: least, Max: most, Tags: slices.Clone(tags), Namespace: ThisApplication}
}

// Among makes a count of tags look at other containers than the application's
// own: [OtherApplications], [AllApplications], "app-id/" and an application's
// ID, or "app-tag/" and one of its tags.
func (c Constraint) Among(namespace string) Constraint {
	c.Namespace = namespace
	return c
}

// AttributeIs requires a node whose attribute has the value. A name with no
// prefix is one that an administrator set: "os" means "rm.yarn.io/os".
func AttributeIs(name, value string) Constraint {
	return Constraint{Kind: AttributeEqual, Name: name, Value: value}
}

// AttributeIsNot requires a node that lacks the attribute or has another value for it.
func AttributeIsNot(name, value string) Constraint {
	return Constraint{Kind: AttributeNotEqual, Name: name, Value: value}
}

// InPartition requires a node with the label, or with none if it is empty.
// Hadoop looks for the partition only in a constraint that is this alone, or
// [And] of this and one other that is not itself And or Or.
func InPartition(label string) Constraint { return Constraint{Kind: Partition, Value: label} }

// And requires all of parts.
func And(parts ...Constraint) Constraint { return Constraint{Kind: AllOf, Parts: slices.Clone(parts)} }

// Or requires one of parts.
func Or(parts ...Constraint) Constraint { return Constraint{Kind: AnyOf, Parts: slices.Clone(parts)} }

// IsZero reports whether c allows any node.
func (c Constraint) IsZero() bool { return c.Kind == Unconstrained }

// Limits on the size of one constraint.
const (
	maxConstraintDepth = 20
	maxConstraintParts = 10_000
)

// Validate returns an error if the RM could not evaluate c, if it nests more
// than 20 deep, or if it has more than 10,000 parts.
func (c Constraint) Validate() error {
	if c.IsZero() {
		return nil
	}
	budget := maxConstraintParts
	return c.validate(maxConstraintDepth, &budget)
}

func (c Constraint) validate(depth int, budget *int) error {
	if *budget--; depth == 0 || *budget < 0 {
		return fmt.Errorf("a constraint nests more than %d deep or has more than %d parts", maxConstraintDepth, maxConstraintParts)
	}
	if c.Kind != TagCount && c.Namespace != "" {
		return errors.New("only a constraint on tags takes a namespace")
	}
	switch c.Kind {
	case TagCount:
		return c.validateCount()
	case AttributeEqual, AttributeNotEqual:
		if c.Name == "" {
			return errors.New("a constraint names no attribute")
		}
	case Partition:
	case AllOf, AnyOf:
		if len(c.Parts) == 0 {
			return errors.New("a constraint joins no parts")
		}
		for _, part := range c.Parts {
			if err := part.validate(depth-1, budget); err != nil {
				return err
			}
		}
	default:
		return errors.New("a part of a constraint is empty or of no known kind")
	}
	return nil
}

func (c Constraint) validateCount() error {
	kind, rest, _ := strings.Cut(c.Namespace, "/")
	switch {
	case c.Scope != NodeScope && c.Scope != RackScope:
		return fmt.Errorf("constraint scope %q is neither node nor rack", c.Scope)
	case c.Min < 0 || c.Min > c.Max || c.Max > Unlimited:
		return fmt.Errorf("%d to %d is no range for a constraint's count", c.Min, c.Max)
	case len(c.Tags) == 0 || slices.Contains(c.Tags, ""):
		return errors.New("a constraint counts no tag, or an empty one")
	case kind == "app-id":
		_, err := ParseApplicationID(rest)
		return err
	case kind == "app-tag" && rest != "", slices.Contains([]string{ThisApplication, OtherApplications, AllApplications}, c.Namespace):
		return nil
	}
	return fmt.Errorf("%q is not a namespace of tags", c.Namespace)
}

// String describes c: and(0 to 0 of self/server per node, os=linux).
func (c Constraint) String() string {
	switch c.Kind {
	case TagCount:
		count := fmt.Sprintf("%d to %d", c.Min, c.Max)
		if c.Max == Unlimited {
			count = fmt.Sprintf("at least %d", c.Min)
		}
		return fmt.Sprintf("%s of %s/%s per %s", count, c.Namespace, strings.Join(c.Tags, "+"), c.Scope)
	case AttributeEqual:
		return c.Name + "=" + c.Value
	case AttributeNotEqual:
		return c.Name + "!=" + c.Value
	case Partition:
		return fmt.Sprintf("partition %q", c.Value)
	case AllOf, AnyOf:
		parts := make([]string, len(c.Parts))
		for i, part := range c.Parts {
			parts[i] = part.String()
		}
		if c.Kind == AllOf {
			return "and(" + strings.Join(parts, ", ") + ")"
		}
		return "or(" + strings.Join(parts, ", ") + ")"
	default:
		return "anywhere"
	}
}

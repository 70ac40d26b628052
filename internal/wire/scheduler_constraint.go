package wire

import (
	"slices"

	"github.com/spindle-yarn/spindle/internal/pb"
	"github.com/spindle-yarn/spindle/records"
)

// Values of the enums in a PlacementConstraintProto.
const (
	targetAttribute, targetTag  = 1, 2
	opEqual, opNotEqual         = 2, 3
	compositeAnd, compositeOr   = 1, 2
	partitionKey                = "yarn_node_partition/"
	cardinalityOfAttributeTests = -1
)

// AppendConstraint appends the body of a PlacementConstraintProto.
func AppendConstraint(b []byte, c records.Constraint) []byte {
	return AppendGenerated(b, constraintMessage(c))
}

// Constraint reads a PlacementConstraintProto.
func (r Reader) Constraint() records.Constraint {
	m := &pb.Constraint{}
	r.Generated(m)
	return constraintOf(m)
}

func constraintMessage(c records.Constraint) *pb.Constraint {
	if c.Kind != records.AllOf && c.Kind != records.AnyOf {
		return &pb.Constraint{SimpleConstraint: simpleMessage(c)}
	}
	if m := foldPartition(c); m != nil {
		return &pb.Constraint{SimpleConstraint: m}
	}
	m := &pb.CompositeConstraint{CompositeType: new(int32(compositeAnd))}
	if c.Kind == records.AnyOf {
		*m.CompositeType = compositeOr
	}
	for _, part := range c.Parts {
		m.ChildConstraints = append(m.ChildConstraints, constraintMessage(part))
	}
	return &pb.Constraint{CompositeConstraint: m}
}

// foldPartition makes one simple constraint of a partition and another test, if c is
// just that. SingleConstraintAppPlacementAllocator finds a partition nowhere else.
func foldPartition(c records.Constraint) *pb.SimpleConstraint {
	at := slices.IndexFunc(c.Parts, func(part records.Constraint) bool { return part.Kind == records.Partition })
	if c.Kind != records.AllOf || len(c.Parts) != 2 || at < 0 || len(c.Parts[1-at].Parts) > 0 {
		return nil
	}
	m := simpleMessage(c.Parts[1-at])
	m.TargetExpressions = append(m.TargetExpressions, simpleMessage(c.Parts[at]).TargetExpressions...)
	return m
}

func simpleMessage(c records.Constraint) *pb.SimpleConstraint {
	target := &pb.ConstraintTarget{TargetType: new(int32(targetAttribute)), TargetKey: &c.Name, TargetValues: []string{c.Value}}
	m := &pb.SimpleConstraint{
		Scope:             new(string(records.NodeScope)),
		TargetExpressions: []*pb.ConstraintTarget{target},
		MinCardinality:    new(int32(cardinalityOfAttributeTests)),
		MaxCardinality:    new(int32(cardinalityOfAttributeTests)),
	}
	switch c.Kind {
	case records.Unconstrained:
		*m.MinCardinality, *m.MaxCardinality, m.TargetExpressions = 0, records.Unlimited, nil
	case records.TagCount:
		*m.Scope, *m.MinCardinality, *m.MaxCardinality = string(c.Scope), int32(c.Min), int32(c.Max)
		*target.TargetType, target.TargetKey, target.TargetValues = targetTag, &c.Namespace, c.Tags
	case records.Partition:
		*m.MinCardinality, *m.MaxCardinality, target.TargetKey = 1, records.Unlimited, new(partitionKey)
	case records.AttributeNotEqual:
		m.AttributeOpCode = new(int32(opNotEqual))
	default:
		m.AttributeOpCode = new(int32(opEqual))
	}
	return m
}

func constraintOf(m *pb.Constraint) records.Constraint {
	var parts []records.Constraint
	for _, target := range m.GetSimpleConstraint().GetTargetExpressions() {
		parts = append(parts, targetOf(m.GetSimpleConstraint(), target))
	}
	if len(parts) == 1 {
		return parts[0]
	}
	for _, child := range m.GetCompositeConstraint().GetChildConstraints() {
		parts = append(parts, constraintOf(child))
	}
	switch {
	case len(parts) == 0:
		return records.Constraint{}
	case m.GetCompositeConstraint().GetCompositeType() == compositeOr:
		return records.Or(parts...)
	}
	return records.And(parts...)
}

func targetOf(m *pb.SimpleConstraint, target *pb.ConstraintTarget) records.Constraint {
	var value string
	if len(target.TargetValues) > 0 {
		value = target.TargetValues[0]
	}
	switch {
	case target.GetTargetType() == targetTag:
		return records.Cardinality(records.Scope(m.GetScope()), int(m.GetMinCardinality()), int(m.GetMaxCardinality()),
			target.TargetValues...).Among(target.GetTargetKey())
	case target.GetTargetKey() == partitionKey:
		return records.InPartition(value)
	case m.GetAttributeOpCode() == opNotEqual:
		return records.AttributeIsNot(target.GetTargetKey(), value)
	}
	return records.AttributeIs(target.GetTargetKey(), value)
}

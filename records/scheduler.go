package records

// ResourceType is a kind of resource that the cluster schedules.
type ResourceType struct {
	Name string
	// Unit is the one in which the cluster counts it; see [Quantity].
	Unit string
}

// Collector is where an application writes to version 2 of the Timeline Service.
type Collector struct {
	// Address is host:port, and empty until the collector has started.
	Address string
	// Token is set on secure clusters.
	Token Token
}

// UpdateType says how a container changes.
type UpdateType uint8

// The size of a container can rise or fall, and its execution type can be
// promoted to Guaranteed or demoted to Opportunistic.
const (
	Increase UpdateType = iota
	Decrease
	Promote
	Demote
)

func (t UpdateType) String() string {
	return enumName(t, "INCREASE_RESOURCE", "DECREASE_RESOURCE", "PROMOTE_EXECUTION_TYPE", "DEMOTE_EXECUTION_TYPE")
}

// ContainerUpdate asks the RM to change a container.
type ContainerUpdate struct {
	ID ContainerID
	// Version is the container's version before the change.
	Version int32
	Type    UpdateType
	// Resource is the new size, for Increase and Decrease.
	Resource Resource
}

// Preemption is the RM's notice that it wants resources back.
type Preemption struct {
	// Strict containers will be killed whatever the AM does.
	Strict []ContainerID
	// Negotiable containers will be killed unless the AM first releases others
	// that add up to Resources.
	Negotiable []ContainerID
	Resources  []PreemptedResource
}

// IsZero reports whether p asks for nothing.
func (p Preemption) IsZero() bool { return len(p.Strict)+len(p.Negotiable)+len(p.Resources) == 0 }

// PreemptedResource is one part of what a negotiable [Preemption] wants back.
type PreemptedResource struct {
	// Location is a host, a rack, or "*" for anywhere.
	Location string
	Resource Resource
	Count    int
}

package records

import "time"

// NodeReport is the RM's view of a node.
type NodeReport struct {
	ID NodeID
	// HTTPAddress is the host:port of the node's web server.
	HTTPAddress string
	Rack        string
	State       NodeState
	Capacity    Resource
	Used        Resource
	Containers  int
	Labels      []string
	// Attributes are keyed by prefix and name: "rm.yarn.io/os".
	Attributes   map[string]string
	HealthReport string
	HealthTime   time.Time
	// DecommissionTimeout is how long a node that is NodeDecommissioning lets
	// its containers run on, or zero if that is not stated.
	DecommissionTimeout time.Duration
}

// NodeState is a node's state at the RM. Zero means not reported.
type NodeState uint8

// The states of a node.
const (
	NodeNew NodeState = iota + 1
	NodeRunning
	NodeUnhealthy
	NodeDecommissioned
	NodeLost
	NodeRebooted
	NodeDecommissioning
	NodeShutdown
)

func (s NodeState) String() string {
	return enumName(s, "UNKNOWN", "NEW", "RUNNING", "UNHEALTHY", "DECOMMISSIONED", "LOST", "REBOOTED", "DECOMMISSIONING", "SHUTDOWN")
}

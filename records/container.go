package records

import "strconv"

// Container is a grant of resources on one node.
type Container struct {
	ID   ContainerID
	Node NodeID
	// NodeHTTPAddress is the host:port of the node's web server, which serves the logs.
	NodeHTTPAddress string
	// Resource is what was granted. The RM rounds it, so it can differ from what was asked for.
	Resource Resource
	// Priority is that of the ask. Lower numbers are served first.
	Priority int32
	// Version rises with each update of the container.
	Version       int32
	ExecutionType ExecutionType
	// AllocationRequestID is that of the RM's entry that was served, or -1.
	AllocationRequestID int64
	// Tags are the allocation tags that placement constraints refer to.
	Tags []string
	// Token lets its holder start or update the container.
	Token Token
}

// ContainerStatus is what the RM or a node knows of a container.
type ContainerStatus struct {
	ID    ContainerID
	State ContainerState
	// SubState refines State. Only nodes report it.
	SubState ContainerSubState
	// ExitStatus means something once State is ContainerComplete.
	ExitStatus    ExitStatus
	ExecutionType ExecutionType
	Diagnostics   string
	Resource      Resource
	// Host and IPs are the container's own. Only nodes report them.
	Host string
	IPs  []string
}

// ExecutionType says how firmly a container holds its resources.
type ExecutionType uint8

const (
	// Guaranteed containers have their resources set aside.
	Guaranteed ExecutionType = iota
	// Opportunistic containers wait at the node and give way to guaranteed ones.
	Opportunistic
)

func (t ExecutionType) String() string { return enumName(t, "GUARANTEED", "OPPORTUNISTIC") }

// ContainerState is a container's coarse state. Zero means not reported.
type ContainerState uint8

// A container is ContainerRunning from the time its node accepts it, so that
// state does not prove that a process exists.
const (
	ContainerNew ContainerState = iota + 1
	ContainerRunning
	ContainerComplete
)

func (s ContainerState) String() string { return enumName(s, "UNKNOWN", "NEW", "RUNNING", "COMPLETE") }

// ContainerSubState is a node's finer view of a container. Zero means not reported.
type ContainerSubState uint8

// A container is SubStateScheduled while it is localized or queued, and
// SubStateRunning once its process has been launched.
const (
	SubStateScheduled ContainerSubState = iota + 1
	SubStateRunning
	SubStatePaused
	SubStateCompleting
	SubStateDone
)

func (s ContainerSubState) String() string {
	return enumName(s, "UNKNOWN", "SCHEDULED", "RUNNING", "PAUSED", "COMPLETING", "DONE")
}

// enumName returns the name of the value that counts n from zero.
func enumName[E ~uint8 | ~int | ~int32](n E, names ...string) string {
	if n < 0 || int(n) >= len(names) {
		return strconv.Itoa(int(n))
	}
	return names[int(n)]
}

package records

import "time"

// ApplicationState is where an application stands in its life at the ResourceManager.
type ApplicationState uint8

// The states of an application, in the order in which it passes them.
const (
	ApplicationNew       ApplicationState = iota + 1
	ApplicationNewSaving                  // being written to the ResourceManager's state store
	ApplicationSubmitted                  // stored, but the scheduler may still reject it
	ApplicationAccepted                   // waiting for its ApplicationMaster to start and register
	ApplicationRunning
	ApplicationFinished // the ApplicationMaster unregistered; its FinalStatus says how it fared
	ApplicationFailed
	ApplicationKilled
)

func (s ApplicationState) String() string {
	return enumName(s, "UNKNOWN", "NEW", "NEW_SAVING", "SUBMITTED", "ACCEPTED", "RUNNING", "FINISHED", "FAILED", "KILLED")
}

// Ended reports whether the state is final.
func (s ApplicationState) Ended() bool {
	return s == ApplicationFinished || s == ApplicationFailed || s == ApplicationKilled
}

// ApplicationReport is the ResourceManager's view of an application. A caller
// without permission to view it gets placeholders in most fields.
type ApplicationReport struct {
	ID      ApplicationID
	Attempt AttemptID // the current one; zero before the first
	User    string
	Name    string
	Type    string
	Queue   string
	Tags    []string

	Priority    int32
	Unmanaged   bool
	NodeLabel   string // the default for its containers
	AMNodeLabel string

	State       ApplicationState
	FinalStatus FinalStatus
	// Diagnostics says why an accepted application is waiting, or why one ended.
	Diagnostics string
	Progress    float32 // from 0 to 1

	// Host, RPCPort and OriginalTrackingURL are what the ApplicationMaster
	// registered. TrackingURL reaches the latter through the web proxy.
	Host                string
	RPCPort             int
	TrackingURL         string
	OriginalTrackingURL string
	// ClientToken authenticates the caller to the ApplicationMaster on a secure cluster.
	ClientToken Token

	// Times that have not come yet are zero, as is Deadline if the lifetime is unlimited.
	Started, Launched, Finished, Deadline time.Time

	Usage          ApplicationUsage
	LogAggregation LogAggregationStatus
}

// ApplicationUsage is what an application holds now and has used so far.
type ApplicationUsage struct {
	Containers, ReservedContainers int
	Used, Reserved, Needed         Resource
	// QueuePercent and ClusterPercent run from 0 to 100, or beyond for a queue that borrows.
	QueuePercent, ClusterPercent float32
	// Seconds is amount multiplied by time held, over all attempts, by resource
	// name ("memory-mb", "vcores", ...). PreemptedSeconds is the part lost to preemption.
	Seconds, PreemptedSeconds map[string]int64
}

// ApplicationFilter selects applications. An application must pass every field
// that is set, and passes a list by matching any of its items.
type ApplicationFilter struct {
	States []ApplicationState
	Users  []string
	Queues []string
	Types  []string
	Tags   []string
	Name   string

	// The bounds are inclusive.
	StartedAfter, StartedBefore   time.Time
	FinishedAfter, FinishedBefore time.Time

	// Limit caps the number of results. The ResourceManager picks which to leave out.
	Limit int
}

// LogAggregation selects the logs that NodeManagers copy to the cluster's file
// system. The patterns are Java regular expressions over file names; empty ones
// keep Hadoop's defaults, which take every file once the application has ended.
type LogAggregation struct {
	Include, Exclude string
	// RollingInclude and RollingExclude select the files to take while it still runs.
	RollingInclude, RollingExclude string
	// Policy names a ContainerLogAggregationPolicy class, which selects containers.
	Policy, PolicyParameters string
}

// LogAggregationStatus is how far the nodes are with copying an application's logs.
type LogAggregationStatus uint8

// The states of log aggregation. Zero means that the ResourceManager did not say.
const (
	LogAggregationDisabled LogAggregationStatus = iota + 1
	LogAggregationNotStarted
	LogAggregationRunning
	LogAggregationSucceeded
	LogAggregationFailed
	LogAggregationTimedOut
	LogAggregationRunningWithFailure
)

func (s LogAggregationStatus) String() string {
	return enumName(s, "UNKNOWN", "DISABLED", "NOT_START", "RUNNING", "SUCCEEDED", "FAILED", "TIME_OUT", "RUNNING_WITH_FAILURE")
}

// AttemptState is where one attempt at running an ApplicationMaster stands.
type AttemptState uint8

// The states of an attempt.
const (
	AttemptNew AttemptState = iota + 1
	AttemptSubmitted
	AttemptScheduled
	AttemptAllocatedSaving
	AttemptAllocated
	AttemptLaunched
	AttemptFailed
	AttemptRunning
	AttemptFinishing
	AttemptFinished
	AttemptKilled
)

func (s AttemptState) String() string {
	return enumName(s, "UNKNOWN", "NEW", "SUBMITTED", "SCHEDULED", "ALLOCATED_SAVING", "ALLOCATED", "LAUNCHED",
		"FAILED", "RUNNING", "FINISHING", "FINISHED", "KILLED")
}

// Ended reports whether the state is final.
func (s AttemptState) Ended() bool {
	return s == AttemptFailed || s == AttemptFinished || s == AttemptKilled
}

// AttemptReport is the ResourceManager's view of an attempt.
type AttemptReport struct {
	ID          AttemptID
	State       AttemptState
	Diagnostics string
	// AMContainer is the ApplicationMaster's container; zero if it has none.
	AMContainer ContainerID

	Host                string
	RPCPort             int
	TrackingURL         string
	OriginalTrackingURL string

	Started, Finished time.Time
}

// ContainerReport is the ResourceManager's view of a container. It forgets
// containers as they complete.
type ContainerReport struct {
	ID   ContainerID
	Node NodeID
	// NodeURL is the NodeManager's web server, with its scheme.
	NodeURL string
	LogURL  string

	Resource      Resource
	Priority      int32
	ExecutionType ExecutionType

	State       ContainerState
	ExitStatus  ExitStatus
	Diagnostics string

	Created, Finished time.Time
}

// QueueState says whether a queue takes applications.
type QueueState uint8

// The states of a queue.
const (
	QueueStopped QueueState = iota + 1
	QueueRunning
	QueueDraining // stopped, with applications still running
)

func (s QueueState) String() string { return enumName(s, "UNKNOWN", "STOPPED", "RUNNING", "DRAINING") }

// QueueReport is the scheduler's view of a queue.
type QueueReport struct {
	Name  string
	Path  string // such as "root.batch.nightly"
	State QueueState

	// Capacity and MaxCapacity are fractions of the parent; UsedCapacity is a fraction of Capacity.
	Capacity, MaxCapacity, UsedCapacity float32

	NodeLabels       []string // those it may use; "*" is all
	DefaultNodeLabel string
	Preemptable      bool

	Usage    QueueUsage
	Children []QueueReport
}

// QueueUsage counts what is in a queue and the queues below it.
type QueueUsage struct {
	RunningApplications, PendingApplications                   int
	AllocatedContainers, PendingContainers, ReservedContainers int
	ActiveUsers                                                int
	Available, Allocated, Pending, Reserved                    Resource
}

// NodeCounts is how many of a cluster's nodes are in each state.
type NodeCounts struct {
	Active, Unhealthy, Decommissioning, Decommissioned, Lost, Rebooted, Shutdown int
}

package fleet

import (
	"cmp"
	"math"
	"math/rand/v2"
	"time"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/records"
)

// Config declares a fleet. Only Roles is required.
type Config struct {
	Roles []Role
	Gangs []Gang

	// Journal is a directory that every attempt of the AM can reach: an hdfs://
	// or file:// URL, or a path on the cluster's default file system. The fleet
	// keeps its journal in a subdirectory named for the application, and removes
	// that once the RM has the outcome. Empty means that a new attempt stops
	// the containers that survive and begins afresh.
	Journal string
	// AdoptTimeout is how long a new attempt waits for the RM to report a
	// container that the journal names. Zero means 30 seconds.
	AdoptTimeout time.Duration
	// StopTimeout is how long a node has to confirm that a container has ended.
	// The whole fleet ends within three times this. Zero means 10 seconds.
	StopTimeout time.Duration

	Exclusion Exclusion

	// Master, in an AM that package appclient submitted, has the fleet announce
	// each task's starts and ends to the submitter, and remove the staged files
	// once the RM has the outcome. The caller still closes it.
	Master *appclient.Master
}

// Role is a number of tasks that are asked for and launched alike.
type Role struct {
	Name string
	// Count is the number of tasks. [Fleet.Scale] changes it.
	Count int
	Kind  Kind
	// Request says what one task needs. Leave its Count and Value unset.
	Request amrm.Request
	// Launch gives what to run, each time that a task is about to start. Calls
	// come one at a time and may use the Fleet. An error is a failure of the task.
	Launch func(Task) (records.Launch, error)

	// MaxRunning caps the tasks that hold a container at once. Zero means no cap.
	MaxRunning int
	// AfterStarted and AfterFinished name roles for which this one waits: until
	// each of their tasks has had a process, or has succeeded.
	AfterStarted, AfterFinished []string
	// LastNodeWait is how long a task that runs again holds out for the node of
	// its last run, for the sake of its address or its files, before it takes any.
	// It does not if that node was lost or its gang restarts. It rules out MaxRunning.
	LastNodeWait time.Duration

	Retry Retry
}

// Kind says what the end of a role's task means.
type Kind uint8

const (
	// Batch tasks run until they succeed. The fleet succeeds when all have.
	Batch Kind = iota
	// Service tasks run for as long as the fleet does, and any exit is a failure.
	// A fleet with no Batch role runs until it is stopped.
	Service
	// Support tasks are needed but not waited for: one that exits with 0 is done,
	// and one that has no retry left fails the fleet.
	Support
	// Sidecar tasks are retried like Batch tasks, but how they end decides nothing.
	Sidecar
)

func (k Kind) String() string { return nameOf(k, "batch", "service", "support", "sidecar") }

// Values for [Retry.Max].
const (
	NoRetries = -1
	Unlimited = math.MaxInt
)

// Retry says how often a role's tasks may fail. Preemption, a lost node and a
// container that expired or became invalid are not failures. A task that fails
// with no retry left fails the fleet, unless it is a sidecar.
type Retry struct {
	// Max is the number of retries of each task within Window. Zero means 3.
	Max int
	// MaxInRole is the number of retries of all the role's tasks together within
	// Window and one attempt of the AM. Zero means no limit.
	MaxInRole int
	// Window is how long a failure counts. Zero means for ever in a Batch role,
	// and 10 minutes in others.
	Window time.Duration
	// Backoff is the pause before the first retry. It doubles with each further
	// failure that counts, up to MaxBackoff, and up to a fifth is added at random.
	// Zero means 1 second, and 1 minute.
	Backoff, MaxBackoff time.Duration
	// CountLosses makes a failure also of a run that the cluster took away. With
	// [NoRetries], an attempt of the AM then runs no task twice on that account.
	CountLosses bool
}

// Gang is a set of roles of which no task starts until all have containers.
type Gang struct {
	Roles []string
	// Timeout is how long the gang may take to fill. It then releases what it
	// holds, pauses for a random time of up to Timeout, and tries again. Zero
	// means 5 minutes.
	Timeout time.Duration
	// MaxTries is how many times in a row it may time out before the fleet fails
	// with [ErrGangUnfilled]. Zero means no limit.
	MaxTries int
	// RestartTogether stops and restarts every member, finished ones too, when one
	// that is not a sidecar fails or is lost, or a role is scaled. Members then
	// start with the same attempt number. A restart counts as a failure of every
	// member, unless the cluster took a member's container away. Without it,
	// members are replaced one by one.
	RestartTogether bool
	// ReplacedAlone names roles whose members are replaced one by one in spite
	// of RestartTogether. They still restart when the others do.
	ReplacedAlone []string
}

// Exclusion says when the fleet stops using a node. No more than half of the
// nodes are excluded at once, and an exclusion ends early if a role has waited
// a minute for a container that it cannot do without.
type Exclusion struct {
	// Failures is how many tasks must fail on a node with no success between
	// them, each within Duration of the last. Running out of memory does not
	// count. Zero means 3, and a negative number turns exclusion off.
	Failures int
	// Duration is how long the node is left out. Zero means 10 minutes.
	Duration time.Duration
}

func (c Config) withDefaults() Config {
	c.AdoptTimeout = cmp.Or(c.AdoptTimeout, 30*time.Second)
	c.StopTimeout = cmp.Or(c.StopTimeout, 10*time.Second)
	c.Exclusion.Failures = cmp.Or(c.Exclusion.Failures, 3)
	c.Exclusion.Duration = cmp.Or(c.Exclusion.Duration, 10*time.Minute)
	return c
}

func (r Retry) withDefaults(kind Kind) Retry {
	r.Max = max(cmp.Or(r.Max, 3), 0)
	if kind != Batch {
		r.Window = cmp.Or(r.Window, 10*time.Minute)
	}
	r.Backoff = cmp.Or(r.Backoff, time.Second)
	r.MaxBackoff = max(cmp.Or(r.MaxBackoff, time.Minute), r.Backoff)
	return r
}

// pause is the backoff after the nth setback.
func (r Retry) pause(n int) time.Duration {
	if n < 1 {
		return 0
	}
	d := r.MaxBackoff
	if r.Backoff <= d>>(n-1) {
		d = r.Backoff << (n - 1)
	}
	return d + rand.N(d/5+1)
}

// record adds a failure at now to the times of those that count against limit.
// It changes no element of times, which snapshots share.
func (r Retry) record(times []int64, limit int) []int64 {
	now := time.Now().UnixMilli()
	if limit == Unlimited {
		limit = 64 // all that pause can tell apart
	}
	for len(times) > limit || len(times) > 0 && r.Window > 0 && times[0] <= now-r.Window.Milliseconds() {
		times = times[1:]
	}
	return append(times, now)
}

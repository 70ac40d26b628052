package records

import (
	"fmt"
	"strconv"
)

// ExitStatus is a process's exit code or, when negative, YARN's reason for
// ending the container.
type ExitStatus int32

// The exit statuses that YARN sets itself.
const (
	// StatusUnset is that of a container that has not ended, or that ended
	// before it had a process, as when its files could not be localized.
	StatusUnset ExitStatus = -1000
	// StatusAborted is that of a container that was released, that expired
	// unstarted, or whose node was lost.
	StatusAborted          ExitStatus = -100
	StatusDisksFailed      ExitStatus = -101
	StatusPreempted        ExitStatus = -102
	StatusVirtualMemory    ExitStatus = -103
	StatusPhysicalMemory   ExitStatus = -104
	StatusKilledByAM       ExitStatus = -105
	StatusKilledByRM       ExitStatus = -106
	StatusApplicationEnded ExitStatus = -107
	// StatusKilledByNode is that of an opportunistic container that had to
	// give way, or found the node's queue full.
	StatusKilledByNode ExitStatus = -108
	StatusExcessLogs   ExitStatus = -109
)

// ExitClass groups exit statuses by what an AM should do about them.
type ExitClass uint8

const (
	// ExitFailed means that the work itself failed, or could not be launched.
	ExitFailed ExitClass = iota + 1
	// ExitSucceeded means exit code 0.
	ExitSucceeded
	// ExitOutOfMemory means that the node killed the container for exceeding its size.
	ExitOutOfMemory
	// ExitStopped means that the AM stopped the container, or the application ended.
	ExitStopped
	// ExitLost means that the container was released or expired, or that its node failed.
	ExitLost
	// ExitPreempted means that the resources were taken back for other work.
	ExitPreempted
)

func (c ExitClass) String() string {
	return enumName(c, "none", "failed", "succeeded", "out of memory", "stopped", "lost", "preempted")
}

// IsFailure reports whether the work is to blame, so that running it again
// should use up a retry.
func (c ExitClass) IsFailure() bool { return c == ExitFailed || c == ExitOutOfMemory }

// Class classifies the status of a completed container. Whatever YARN does
// not explain is ExitFailed.
func (s ExitStatus) Class() ExitClass {
	class, _ := s.describe()
	return class
}

// String gives the number and, where it has one, its meaning: "-102 (preempted)".
func (s ExitStatus) String() string {
	if _, meaning := s.describe(); meaning != "" {
		return fmt.Sprintf("%d (%s)", int32(s), meaning)
	}
	return strconv.Itoa(int(s))
}

func (s ExitStatus) describe() (ExitClass, string) {
	switch s {
	case 0:
		return ExitSucceeded, ""
	case StatusUnset:
		return ExitFailed, "no exit code"
	case StatusAborted:
		return ExitLost, "released, expired or node lost"
	case StatusDisksFailed:
		return ExitLost, "the node's disks failed"
	case StatusPreempted:
		return ExitPreempted, "preempted"
	case StatusVirtualMemory:
		return ExitOutOfMemory, "virtual memory exceeded"
	case StatusPhysicalMemory:
		return ExitOutOfMemory, "physical memory exceeded"
	case StatusKilledByAM:
		return ExitStopped, "stopped by the AM"
	case StatusKilledByRM:
		return ExitLost, "killed by the RM"
	case StatusApplicationEnded:
		return ExitStopped, "the application ended"
	case StatusKilledByNode:
		return ExitPreempted, "killed by the node's scheduler"
	case StatusExcessLogs:
		return ExitFailed, "logs too large"
	case 137:
		return ExitFailed, "SIGKILL"
	case 143:
		return ExitFailed, "SIGTERM"
	}
	return ExitFailed, ""
}

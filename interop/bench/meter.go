//go:build hadoop

package main

import (
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// A meter reads a process from outside, so that both sides are measured by the same code.
type meter struct{ pid int }

// cpu is the time that all the process's threads have run, in user and kernel mode.
func (m meter) cpu() (time.Duration, error) {
	var t unix.Timespec
	err := unix.ClockGettime(int32(^m.pid<<3|2), &t) // as clock_getcpuclockid makes it
	return time.Duration(t.Nano()), err
}

// settledCPU waits for the process to fall quiet. Collection and compilation in
// the background are thus charged to the work that caused them, and are over
// before the other side's turn.
func (m meter) settledCPU() (time.Duration, error) {
	const pause, tries = 10 * time.Millisecond, 200
	last, err := m.cpu()
	for i := 0; i < tries && err == nil; i++ {
		time.Sleep(pause)
		before := last
		if last, err = m.cpu(); last-before < pause/20 {
			break
		}
	}
	return last, err
}

// peakRSS is in bytes. The figure in a child's rusage will not do, since it starts at the parent's.
func (m meter) peakRSS() (int64, error) {
	kib, err := strconv.ParseInt(lookUp(fmt.Sprintf("/proc/%d/status", m.pid), `VmHWM:\s*(\d+) kB`), 10, 64)
	return kib << 10, err
}

// forgetPeak brings the peak down to the present RSS.
func (m meter) forgetPeak() error {
	return os.WriteFile(fmt.Sprintf("/proc/%d/clear_refs", m.pid), []byte("5"), 0)
}

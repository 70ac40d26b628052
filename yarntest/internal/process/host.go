// Package process runs containers as real processes, as a NodeManager does:
// files are localized, a launch script is written, and bash runs it in a
// process group of its own.
package process

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/spindle-yarn/spindle/records"
)

// KillDelay is how long a container has between TERM and KILL.
const KillDelay = 250 * time.Millisecond

// janitor reads the process groups that come (+) and go (-). When its input
// ends, which it also does if this program is killed, it kills those that are
// left and removes the directory.
const janitor = `
trap '' INT TERM HUP QUIT
while read -r change group; do
	if [ "$change" = + ]; then groups[$group]=1; else unset "groups[$group]"; fi
done
for group in "${!groups[@]}"; do kill -KILL -- "-$group"; done
for try in 1 2 3 4 5; do
	chmod -R u+rwX -- "$1"
	rm -rf -- "$1" && exit
	sleep 0.1
done
exit 1`

// Host holds the directories and processes of all of a cluster's nodes.
type Host struct {
	dir     string
	janitor *exec.Cmd
	groups  io.WriteCloser

	mu        sync.Mutex
	cache     map[cacheKey]*download
	downloads int
}

// NewHost makes a private temporary directory, which is gone after Close or
// once this program has ended, however it ends.
func NewHost() (*Host, error) {
	attr, err := ownGroup()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "yarntest-")
	if err != nil {
		return nil, err
	}
	h := &Host{dir: dir, cache: map[cacheKey]*download{}}
	h.janitor = exec.CommandContext(context.Background(), "bash", "-c", janitor, "yarntest-janitor", dir) //nolint:gosec // The script is fixed.
	h.janitor.SysProcAttr = attr
	if h.groups, err = h.janitor.StdinPipe(); err == nil {
		err = h.janitor.Start()
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("real processes need bash: %w", err), os.Remove(dir))
	}
	return h, nil
}

// Close kills what still runs and removes the directory.
func (h *Host) Close() error {
	if err := errors.Join(h.groups.Close(), h.janitor.Wait()); err != nil {
		return fmt.Errorf("remove %s: %w", h.dir, err)
	}
	return nil
}

// Dir is the root of all that the Host writes.
func (h *Host) Dir() string { return h.dir }

// LogDir is where a container's logs are. They stay after it has ended.
func (h *Host) LogDir(id records.ContainerID) string {
	return filepath.Join(h.dir, "logs", id.Attempt.Application.String(), id.String())
}

// AppDir is the directory that an application's containers share.
func (h *Host) AppDir(id records.ApplicationID) string {
	return filepath.Join(h.dir, "appcache", id.String())
}

// WorkDir is a container's working directory.
func (h *Host) WorkDir(id records.ContainerID) string {
	return filepath.Join(h.AppDir(id.Attempt.Application), id.String())
}

// wait runs cmd and returns its exit code as a shell would. When ctx ends the
// process group gets TERM, then KILL. Nothing of the group outlives its leader.
func (h *Host) wait(ctx context.Context, cmd *exec.Cmd, signals <-chan records.Signal) (int, error) {
	cmd.SysProcAttr = h.janitor.SysProcAttr
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	group := cmd.Process.Pid
	_, _ = fmt.Fprintln(h.groups, "+", group) // fails only after Close
	done := make(chan struct{})
	go func() {
		defer close(done)
		_ = cmd.Wait() // the outcome is in ProcessState
	}()
	var kill <-chan time.Time
	for stop := ctx.Done(); ; {
		select {
		case sig := <-signals:
			signalGroup(group, unixSignals[sig])
		case <-stop:
			signalGroup(group, syscall.SIGTERM)
			stop, kill = nil, time.After(KillDelay)
		case <-kill:
			signalGroup(group, syscall.SIGKILL)
		case <-done:
			signalGroup(group, syscall.SIGKILL)
			_, _ = fmt.Fprintln(h.groups, "-", group)
			if status, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && status.Signaled() {
				return 128 + int(status.Signal()), nil
			}
			return cmd.ProcessState.ExitCode(), nil
		}
	}
}

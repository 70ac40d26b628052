//go:build linux || darwin

package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"syscall"
	"time"
)

// killDelay is how long a script has between SIGTERM and SIGKILL. MultiWorkerMirroredStrategy
// catches the former and runs on. A node that stops the container has its own, shorter, delay.
const killDelay = 3 * time.Second

type exit struct {
	pid    int
	status syscall.WaitStatus
}

// supervise runs the script, and returns when it and all that it started are gone.
// The children stay in this process's group, which is what a node signals.
func supervise(ctx context.Context, script *exec.Cmd, sidecars ...*exec.Cmd) error {
	if err := adoptOrphans(); err != nil {
		return err
	}
	children := map[int]*exec.Cmd{}
	for _, cmd := range append([]*exec.Cmd{script}, sidecars...) {
		cmd.SysProcAttr = diesWithParent()
		if err := cmd.Start(); err == nil {
			children[cmd.Process.Pid] = cmd
		} else if cmd == script {
			return err
		} else {
			note("%v", err)
		}
	}
	exits := make(chan exit)
	go reap(exits)

	var result error
	var sweep <-chan time.Time
	for stop := ctx.Done(); ; {
		select {
		case <-stop:
			// The node's SIGKILL ends this process next, and misses those that left the group.
			killDescendants(true)
			_ = script.Process.Signal(syscall.SIGTERM) // it may have just ended
			stop, sweep = nil, time.After(killDelay)
		case <-sweep:
			for _, cmd := range children {
				_ = cmd.Process.Kill()
			}
			killDescendants(false)
			sweep = time.After(20 * time.Millisecond) // one may have been forking
		case e, ok := <-exits:
			if !ok {
				return result
			}
			if cmd := children[e.pid]; cmd == script {
				result, stop, sweep = scriptError(e.status), nil, time.After(0)
			} else if cmd != nil && sweep == nil {
				note("TensorBoard has ended, and the job goes on; see tensorboard.log")
			}
			delete(children, e.pid)
		}
	}
}

// reap takes the place of Cmd.Wait, since adopted processes need waiting for too.
// It closes exits when there is no child left.
func reap(exits chan<- exit) {
	defer close(exits)
	for {
		var status syscall.WaitStatus
		if pid, err := syscall.Wait4(-1, &status, 0, nil); err == nil {
			exits <- exit{pid, status}
		} else if !errors.Is(err, syscall.EINTR) {
			return
		}
	}
}

func scriptError(status syscall.WaitStatus) error {
	switch {
	case status.Signaled():
		return exitCodeError{fmt.Errorf("the script was ended by signal %d (%v)", status.Signal(), status.Signal()), 128 + int(status.Signal())}
	case status.ExitStatus() != 0:
		return exitCodeError{fmt.Errorf("the script exited with %d", status.ExitStatus()), status.ExitStatus()}
	}
	return nil
}

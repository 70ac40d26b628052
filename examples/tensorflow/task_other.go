//go:build !linux && !darwin

package main

import (
	"context"
	"errors"
	"os/exec"
)

// Here the program can only submit.
var errNoTasks = errors.New("tasks run only on Linux and macOS")

func holdPort(int) (int, error)                                { return 0, errNoTasks }
func supervise(context.Context, *exec.Cmd, ...*exec.Cmd) error { return errNoTasks }

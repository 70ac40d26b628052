package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"

	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/records"
)

const tailSize = 4 << 10

// follow shows the job until it ends. The outcome is the application's alone:
// logs that cannot be read from here are no reason to end a job.
func follow(ctx context.Context, app *appclient.Application, leadRole string) error {
	output, stopOutput := context.WithCancel(ctx)
	defer stopOutput()
	stdout := logFollower{app: app, name: "stdout", to: os.Stdout}
	stderr := logFollower{app: app, name: "stderr", to: os.Stderr}
	lead := fleet.Task{Role: leadRole}.String()
	var culprit appclient.Task
	for task, err := range app.Tasks(ctx) { // which prints each on the console
		switch {
		case err != nil && ctx.Err() == nil:
			note("tasks are no longer shown: %v", err)
		case task.Name == lead && task.State == fleet.Starting.String():
			stdout.add(output, task.Container.ID)
			stderr.add(output, task.Container.ID)
		case task.State == fleet.Failed.String() && culprit.Name == "" && !strings.HasPrefix(task.Name, evaluator):
			culprit = task
		}
	}
	_, err := app.Wait(ctx)
	end, ended := errors.AsType[*appclient.EndError](err)
	if err != nil && !ended {
		stopOutput()
	}
	stdout.Wait()
	stderr.Wait()
	if ended && culprit.Name != "" {
		// One that never started has no logs, and the diagnostics say why.
		if tail, _ := app.TailLog(ctx, culprit.Container.ID, "stderr", tailSize); tail != "" {
			return exitCodeError{explain(end.Report, culprit, tail), exitJobFailed}
		}
	}
	return err
}

func explain(report records.ApplicationReport, culprit appclient.Task, tail string) error {
	why := report.Diagnostics
	if culprit.Status.ExitStatus > 0 { // the rest is the node's own, mangled, copy of the tail
		why = fmt.Sprintf("%s failed with exit status %v, in %v on %s",
			culprit.Name, culprit.Status.ExitStatus, culprit.Container.ID, culprit.Container.Node.Host)
	}
	return fmt.Errorf("%v failed: %s\nThe end of %s's stderr:\n%s", report.ID, strings.TrimSpace(why), culprit.Name, strings.TrimRight(tail, "\n"))
}

// A logFollower copies one log of each run of a task, one run after another.
type logFollower struct {
	sync.WaitGroup
	app  *appclient.Application
	name string
	to   io.Writer
	last chan struct{} // closed when the latest has been copied
}

func (l *logFollower) add(ctx context.Context, id records.ContainerID) {
	before, done := l.last, make(chan struct{})
	l.last = done
	l.Go(func() {
		defer close(done)
		if before != nil {
			<-before
		}
		if err := l.app.FollowLog(ctx, l.to, id, l.name); err != nil && ctx.Err() == nil && !errors.Is(err, fs.ErrNotExist) {
			note("%v", err)
		}
	})
}

package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
)

// The states in which the AM announces its tasks.
const (
	starting  = "starting"
	succeeded = "succeeded"
	failed    = "failed"
	replaced  = "taken away, to be replaced"
)

// runMaster is the ApplicationMaster.
func runMaster(ctx context.Context, cfg amrm.Config, j job) error {
	master, err := appclient.OpenMaster(ctx, cfg)
	if err != nil {
		return err
	}
	defer master.Close()
	rm, err := amrm.Register(ctx, cfg)
	if err != nil {
		return err
	}
	defer rm.Close()
	nm := nmclient.New(nmclient.ConfigFor(rm))
	defer nm.Close()

	j.launch.Files = master.Files()
	switch err := runTasks(ctx, rm, nm, master, j); {
	case err == nil:
		return master.Finish(ctx, rm, records.Succeeded, "")
	case ctx.Err() != nil || rm.Err() != nil:
		return err // this attempt is over, but the application may get another
	default:
		return master.Finish(ctx, rm, records.Failed, err.Error())
	}
}

// runTasks returns once every task has succeeded, or one has failed.
func runTasks(ctx context.Context, rm *amrm.Client, nm *nmclient.Client, master *appclient.Master, j job) (err error) {
	for i := 1; i <= j.count && err == nil; i++ {
		_, err = rm.Ask(amrm.Request{Resource: j.size, Value: fmt.Sprint("task ", i)})
	}
	for done := 0; done < j.count && err == nil; {
		select {
		case event, ok := <-rm.Events():
			if !ok {
				return rm.Err()
			}
			switch e := event.(type) {
			case amrm.Allocated:
				nm.StartAsync(e.Container, j.launch)
				err = master.Announce(appclient.Task{Name: fmt.Sprint(e.Value()), State: starting, Container: e.Container})
			case amrm.Completed:
				if e.Status.ExitStatus == 0 {
					done++
					rm.SetProgress(float64(done) / float64(j.count))
				}
				err = completed(master, e)
			case amrm.Resynced: // a restarted RM never reports what was lost meanwhile
				go func() { _, _ = nm.ReleaseLost(ctx, rm, e.Containers) }()
			case amrm.Rejected:
				err = e.Err
			}
		case result := <-nm.Results():
			if err = result.Err; errors.Is(err, nmclient.ErrUnusable) {
				rm.Release(result.Container.ID) // it comes back as Completed, and is replaced
				err = nil
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

func completed(master *appclient.Master, e amrm.Completed) (err error) {
	task := appclient.Task{Name: fmt.Sprint(e.Value()), Container: e.Container, Status: e.Status}
	switch class := e.Status.ExitStatus.Class(); {
	case class == records.ExitSucceeded:
		task.State = succeeded
	case class.IsFailure():
		task.State = failed
		err = errors.New(task.String())
	default: // preempted, or lost with its node: no fault of the command's
		task.State = replaced
		err = e.Ask.Add(1)
	}
	return errors.Join(err, master.Announce(task))
}

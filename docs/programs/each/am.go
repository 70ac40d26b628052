package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
)

func run(ctx context.Context, cfg amrm.Config, scripts []string) error {
	rm, err := amrm.Register(ctx, cfg)
	if err != nil {
		return err
	}
	defer rm.Close()
	nm := nmclient.New(nmclient.ConfigFor(rm))
	defer nm.Close()

	switch err := work(ctx, rm, nm, scripts); {
	case err == nil:
		return rm.Finish(ctx, records.Succeeded, "")
	case ctx.Err() != nil || rm.Err() != nil: // leave the job to the next attempt
		return err
	default:
		return rm.Finish(ctx, records.Failed, err.Error())
	}
}

func work(ctx context.Context, rm *amrm.Client, nm *nmclient.Client, scripts []string) (err error) {
	for _, script := range scripts {
		if _, err := rm.Ask(amrm.Request{Resource: records.Resource{MemoryMB: 512, VCores: 1}, Value: script}); err != nil {
			return err
		}
	}
	for left := len(scripts); left > 0 && err == nil; {
		select {
		case event, open := <-rm.Events():
			if !open {
				return rm.Err()
			}
			switch e := event.(type) {
			case amrm.Allocated:
				nm.StartAsync(e.Container, records.Launch{Shell: e.Value().(string)})
			case amrm.Completed:
				switch class := e.Status.ExitStatus.Class(); {
				case class == records.ExitSucceeded:
					left--
				case class.IsFailure():
					err = fmt.Errorf("%q exited with %v", e.Value(), e.Status.ExitStatus)
				default: // lost, preempted or released
					err = e.Ask.Add(1)
				}
			case amrm.Rejected:
				err = e.Err
			case amrm.Resynced:
				go func() { _, _ = nm.ReleaseLost(ctx, rm, e.Containers) }()
			}
		case result := <-nm.Results():
			if err = result.Err; errors.Is(err, nmclient.ErrUnusable) {
				rm.Release(result.Container.ID) // it comes back as Completed
				err = nil
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}

package spindle_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

// run runs argv in n containers, and replaces those that the cluster takes away.
func run(ctx context.Context, cfg amrm.Config, n int, argv []string) error {
	rm, err := amrm.Register(ctx, cfg) // on a cluster, cfg is from amrm.ConfigFromEnv
	if err != nil {
		return err
	}
	defer rm.Close()
	nm := nmclient.New(nmclient.ConfigFor(rm))
	defer nm.Close()

	ask, err := rm.Ask(amrm.Request{Count: n, Resource: records.Resource{MemoryMB: 512, VCores: 1}})
	for n > 0 && err == nil {
		select {
		case event := <-rm.Events():
			switch e := event.(type) {
			case amrm.Allocated: // already matched to its ask and counted off
				nm.StartAsync(e.Container, records.Launch{Args: argv})
			case amrm.Completed:
				if class := e.Status.ExitStatus.Class(); class == records.ExitSucceeded {
					n--
				} else if class.IsFailure() {
					err = fmt.Errorf("%v exited with %v", e.Container.ID, e.Status.ExitStatus)
				} else { // preempted or lost
					err = ask.Add(1)
				}
			case amrm.Resynced: // the RM restarted
				go func() { _, _ = nm.ReleaseLost(ctx, rm, e.Containers) }()
			case amrm.Rejected:
				err = e.Err
			case nil: // the session is over
				return rm.Err()
			}
		case result := <-nm.Results():
			if errors.Is(result.Err, nmclient.ErrUnusable) {
				rm.Release(result.Container.ID) // comes back as Completed
			} else {
				err = result.Err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	if err != nil {
		return errors.Join(err, rm.Finish(ctx, records.Failed, err.Error()))
	}
	return rm.Finish(ctx, records.Succeeded, "")
}

func Example() {
	cluster, err := yarntest.Start(yarntest.Config{Run: yarntest.Exit(0)})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer cluster.Close()
	app := cluster.NewApplication(yarntest.AppConfig{})

	err = run(context.Background(), app.AMConfig(), 3, []string{"echo", "hello"})
	fmt.Println(app.Report().FinalStatus, err)
	// Output: SUCCEEDED <nil>
}

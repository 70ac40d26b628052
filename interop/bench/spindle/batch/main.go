//go:build hadoop

// Batch is Spindle's side of the rows that run a whole AM with its default settings.
package main

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/interop/bench/workload"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

func main() {
	// Fake time can be had only in a test.
	testing.Main(func(_, _ string) (bool, error) { return true, nil }, []testing.InternalTest{{Name: "Rounds", F: func(t *testing.T) {
		workload.Serve(map[string]func(*workload.Round) error{
			"unit-test": func(r *workload.Round) error {
				return r.Measure(func() (err error) {
					synctest.Test(t, func(t *testing.T) { err = unitTest(t, r.N) })
					return err
				})
			},
			"arrivals": arrivals,
		})
	}}}, nil, nil)
}

func unitTest(t *testing.T, tasks int) error {
	c := yarntest.New(t, yarntest.Config{Run: yarntest.Exit(0)})
	app := c.NewApplication(yarntest.AppConfig{AM: batch{tasks: tasks, gap: func(int) time.Duration { return 0 }}.run})
	report, err := app.Wait(t.Context())
	if err == nil && report.FinalStatus != records.Succeeded {
		err = fmt.Errorf("the application ended as %v", report.FinalStatus)
	}
	return err
}

// arrivals has tasks come 0 to 99 ms apart, and then stays idle for a while.
func arrivals(r *workload.Round) error {
	cfg, err := amrm.ConfigFromEnv()
	if err != nil {
		return err
	}
	gap := func(i int) time.Duration { return time.Duration(workload.Scatter(i, 100)) * time.Millisecond }
	return r.Measure(func() error { return batch{r.N, gap, 3500 * time.Millisecond}.run(context.Background(), cfg) })
}

// batch is an AM that runs "true" for each task; the twin of interop/java/bench/Batch.java.
type batch struct {
	tasks int
	// gap is the time before the ith task arrives.
	gap  func(i int) time.Duration
	idle time.Duration
}

func (b batch) run(ctx context.Context, cfg amrm.Config) error {
	rm, err := amrm.Register(ctx, cfg)
	if err != nil {
		return err
	}
	defer rm.Close()
	nm := nmclient.New(nmclient.ConfigFor(rm))
	defer nm.Close()

	due := time.Now().Add(b.gap(0))
	arrival := time.NewTimer(time.Until(due))
	for arrived, done := 0, 0; done < b.tasks && err == nil; {
		select {
		case <-arrival.C:
			_, err = rm.Ask(amrm.Request{Resource: records.Resource{MemoryMB: 128, VCores: 1}})
			if arrived++; arrived < b.tasks {
				due = due.Add(b.gap(arrived))
				arrival.Reset(time.Until(due))
			}
		case result := <-nm.Results():
			err = result.Err
		case event := <-rm.Events():
			switch e := event.(type) {
			case nil:
				err = rm.Err()
			case amrm.Allocated:
				nm.StartAsync(e.Container, records.Launch{Args: []string{"true"}})
			case amrm.Completed:
				if done++; e.Status.ExitStatus != 0 {
					err = fmt.Errorf("%v ended with %v", e.Status.ID, e.Status.ExitStatus)
				}
			}
		}
	}
	if err != nil {
		return err
	}
	time.Sleep(b.idle)
	return rm.Finish(ctx, records.Succeeded, "")
}

package amrm_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/nmclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

// runTasks is a whole AM. It runs each command once, wherever YARN has room.
func runTasks(ctx context.Context, cfg amrm.Config, commands [][]string) error {
	rm, err := amrm.Register(ctx, cfg)
	if err != nil {
		return err
	}
	defer rm.Close()
	nm := nmclient.New(nmclient.ConfigFor(rm))
	defer nm.Close()

	for _, command := range commands {
		request := amrm.Request{Resource: records.Resource{MemoryMB: 512, VCores: 1}, Value: command}
		if _, err := rm.Ask(request); err != nil {
			return rm.Finish(ctx, records.Failed, err.Error())
		}
	}
	for left := len(commands); left > 0; {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case result := <-nm.Results():
			if errors.Is(result.Err, records.ErrInvalidLaunch) {
				return rm.Finish(ctx, records.Failed, result.Err.Error())
			}
			if result.Err != nil { // have it come back as a lost container
				rm.ReleaseAs(records.ContainerStatus{ID: result.Container.ID, ExitStatus: records.StatusAborted})
			}
		case event, open := <-rm.Events():
			if !open {
				return rm.Err()
			}
			switch event := event.(type) {
			case amrm.Allocated:
				nm.StartAsync(event.Container, records.Launch{Args: event.Value().([]string)})
			case amrm.Completed:
				switch class := event.Status.ExitStatus.Class(); {
				case class == records.ExitSucceeded:
					left--
				case class.IsFailure():
					return rm.Finish(ctx, records.Failed, event.Status.Diagnostics)
				default: // lost or preempted
					if err := event.Ask.Add(1); err != nil {
						return err
					}
				}
			case amrm.Rejected:
				return rm.Finish(ctx, records.Failed, event.Err.Error())
			case amrm.Resynced:
				go nm.ReleaseLost(ctx, rm, event.Containers) //nolint:errcheck // it fails only as the AM ends
			}
		}
	}
	return rm.Finish(ctx, records.Succeeded, "")
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func Example() {
	cluster := must(yarntest.Start(yarntest.Config{Run: func(_ context.Context, task *yarntest.Task) int {
		fmt.Println(task.Launch.Args)
		return 0
	}}))
	defer cluster.Close()
	app := cluster.NewApplication(yarntest.AppConfig{})

	err := runTasks(context.Background(), app.AMConfig(), [][]string{{"echo", "one"}, {"echo", "two"}})
	fmt.Println(app.Report().FinalStatus, err)
	// Unordered output:
	// [echo one]
	// [echo two]
	// SUCCEEDED <nil>
}

// connect registers with a fake cluster of three nodes: node1, node2 and node3.
func connect() (rm *amrm.Client, stop func()) {
	cluster := must(yarntest.Start(yarntest.Config{Placement: yarntest.PlacementScheduler}))
	rm = must(amrm.Register(context.Background(), cluster.NewApplication(yarntest.AppConfig{}).AMConfig()))
	return rm, func() { must(0, errors.Join(rm.Close(), cluster.Close())) }
}

func ExampleClient_Ask_locality() {
	rm, stop := connect()
	defer stop()

	must(rm.Ask(amrm.Request{
		Resource: records.Resource{MemoryMB: 1500, VCores: 1},
		Hosts:    []string{"node2"},
		Strict:   true,
		Value:    "block 7",
	}))
	event := (<-rm.Events()).(amrm.Allocated)
	fmt.Println(event.Value(), event.Container.Node.Host, event.Container.Resource)
	// Output: block 7 node2 <memory:2048, vCores:1>
}

func ExampleClient_Ask_constraint() {
	rm, stop := connect()
	defer stop()

	must(rm.Ask(amrm.Request{
		Count:      3,
		Resource:   records.Resource{MemoryMB: 1024, VCores: 1},
		Tags:       []string{"server"},
		Constraint: records.AntiAffinity(records.NodeScope, "server"),
	}))
	for range 3 {
		fmt.Println((<-rm.Events()).(amrm.Allocated).Container.Node.Host)
	}
	// Unordered output:
	// node1
	// node2
	// node3
}

func ExampleClient_Blacklist() {
	rm, stop := connect()
	defer stop()

	if err := rm.Blacklist("node1", "node2"); err != nil {
		fmt.Println(err)
	}
	must(rm.Ask(amrm.Request{Resource: records.Resource{MemoryMB: 1024, VCores: 1}}))
	fmt.Println((<-rm.Events()).(amrm.Allocated).Container.Node.Host)
	// Output: node3
}

func ExampleAsk_Resize() {
	rm, stop := connect()
	defer stop()

	workers := must(rm.Ask(amrm.Request{Count: 2, Resource: records.Resource{MemoryMB: 1024, VCores: 1}}))
	if err := workers.Resize(5); err != nil { // five in all, however many have come by now
		fmt.Println(err)
	}
	for range 5 {
		<-rm.Events()
	}
	fmt.Println(len(rm.Containers()), workers.Outstanding())
	// Output: 5 0
}

func ExampleClient_Increase() {
	rm, stop := connect()
	defer stop()
	nm := nmclient.New(nmclient.ConfigFor(rm))
	defer nm.Close()
	ctx := context.Background()
	must(rm.Ask(amrm.Request{Resource: records.Resource{MemoryMB: 1024, VCores: 1}}))
	container := (<-rm.Events()).(amrm.Allocated).Container
	must(nm.Start(ctx, container, records.Launch{Args: []string{"serve"}}))

	if err := rm.Increase(container.ID, records.Resource{MemoryMB: 4096, VCores: 1}); err != nil {
		fmt.Println(err)
	}
	event := (<-rm.Events()).(amrm.Updated)
	fmt.Println(event.Container.Resource, nm.Update(ctx, event.Container))
	// Output: <memory:4096, vCores:1> <nil>
}

package fleet_test

import (
	"context"
	"fmt"
	"log"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

// fakeAM stands in for amrm.ConfigFromEnv.
func fakeAM(containers yarntest.Body) (am amrm.Config, stop func()) {
	cluster, err := yarntest.Start(yarntest.Config{Run: containers})
	if err != nil {
		log.Fatal(err)
	}
	return cluster.NewApplication(yarntest.AppConfig{}).AMConfig(), func() { _ = cluster.Close() }
}

func ExampleRun() {
	am, stop := fakeAM(yarntest.Exit(0))
	defer stop()

	size := amrm.Request{Resource: records.Resource{MemoryMB: 1024, VCores: 1}}
	launch := func(t fleet.Task) (records.Launch, error) {
		fmt.Println("launching", t)
		return records.Launch{Args: []string{"./" + t.Role}}, nil
	}
	err := fleet.Run(context.Background(), am, fleet.Config{Roles: []fleet.Role{
		{Name: "map", Count: 3, MaxRunning: 1, Request: size, Launch: launch},
		{Name: "reduce", Count: 1, AfterFinished: []string{"map"}, Request: size, Launch: launch},
	}})
	fmt.Println(err)
	// Output:
	// launching map[0]
	// launching map[1]
	// launching map[2]
	// launching reduce[0]
	// <nil>
}

func ExampleFleet_Events() {
	am, stop := fakeAM(yarntest.Exit(0))
	defer stop()
	ctx := context.Background()
	rm, err := amrm.Register(ctx, am)
	if err != nil {
		fmt.Println(err)
		return
	}
	defer rm.Close()
	f, err := fleet.New(rm, fleet.Config{Roles: []fleet.Role{role("trainer", 1)}})
	if err != nil {
		fmt.Println(err)
		return
	}

	events := f.Events(ctx)
	ended := make(chan error)
	go func() { ended <- f.Run(ctx) }()
	for event := range events {
		switch event := event.(type) {
		case fleet.PreemptionNotice: // the task's cue to checkpoint
			_ = f.NodeClient().Signal(ctx, event.Task.Container, records.SignalTerminate)
		case fleet.TaskChanged:
			if event.Task.State == fleet.Succeeded {
				fmt.Println(event.Task, event.Task.State)
			}
		}
	}
	fmt.Println(<-ended)
	// Output:
	// trainer[0] succeeded
	// <nil>
}

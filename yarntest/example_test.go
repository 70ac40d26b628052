package yarntest_test

import (
	"context"
	"fmt"
	"log"

	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

// In a test, [yarntest.New] takes the place of Start and Close. batch is the AM under test.
func Example() {
	c, err := yarntest.Start(yarntest.Config{Run: yarntest.Exit(0)})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	app := c.NewApplication(yarntest.AppConfig{AM: batch(3, work)})
	report, err := app.Wait(context.Background())
	fmt.Println(report.FinalStatus, len(app.Containers()), err, app.Check())
	// Output: SUCCEEDED 3 <nil> <nil>
}

func ExampleCluster_Inject() {
	c, err := yarntest.Start(yarntest.Config{Run: yarntest.Exit(0)})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	lost := c.Inject(yarntest.Fault{
		Method: yarntest.Allocate, DropReply: true,
		When: func(call yarntest.Call) bool { return len(call.Asks) > 0 },
	})
	app := c.NewApplication(yarntest.AppConfig{AM: batch(1, work)})
	report, err := app.Wait(context.Background())
	fmt.Println(report.FinalStatus, lost.Hits(), err)
	// Output: SUCCEEDED 1 <nil>
}

func ExampleApplication_Grant() {
	c, err := yarntest.Start(yarntest.Config{Manual: true})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	app := c.NewApplication(yarntest.AppConfig{AM: batch(2, work)})
	if err := c.Await(context.Background(), func() bool { return app.Pending() == 2 }); err != nil {
		fmt.Println(err)
		return
	}
	container, err := app.Grant(app.Asks()[0], c.Nodes()[2])
	fmt.Println(container.Node.Host, container.Resource.MemoryMB, err)
	// Output: node3 1024 <nil>
}

func ExampleHistory() {
	c, err := yarntest.Start(yarntest.Config{Run: yarntest.Exit(0)})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	app := c.NewApplication(yarntest.AppConfig{AM: batch(1, work)})
	if _, err := app.Wait(context.Background()); err != nil {
		fmt.Println(err)
		return
	}
	for _, event := range app.History().Of(yarntest.EventAllocated, yarntest.EventRunning, yarntest.EventCompleted) {
		fmt.Println(event.Kind, event.Container.Sequence())
	}
	// Output:
	// allocated 2
	// running 2
	// completed 2
}

// A client submits as it would to Hadoop, and a function stands in for the AM's command.
func ExampleCluster_ClientConfig() {
	c, err := yarntest.Start(yarntest.Config{AM: yarntest.RunAM(batch(2, work)), Run: yarntest.Exit(0)})
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	client, err := appclient.New(c.ClientConfig())
	if err != nil {
		fmt.Println(err)
		return
	}
	defer client.Close()

	app, err := client.Submit(context.Background(), appclient.Submission{Launch: records.Launch{Args: []string{"./am"}}})
	if err != nil {
		fmt.Println(err)
		return
	}
	report, err := app.Wait(context.Background())
	fmt.Println(report.User, report.FinalStatus, err)
	// Output: tester SUCCEEDED <nil>
}

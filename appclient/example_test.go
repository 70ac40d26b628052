package appclient_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"slices"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/appclient"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

// listFiles is an AM that reports the files that it would give its containers.
func listFiles(ctx context.Context, cfg amrm.Config) error {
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
	names := slices.Sorted(maps.Keys(master.Files()))
	return master.Finish(ctx, rm, records.Succeeded, fmt.Sprint("got ", names))
}

// connect returns a client of a fake cluster on which every AM is listFiles.
// A real program gets its Config from ConfigFromEnv.
func connect() (client *appclient.Client, disconnect func()) {
	cluster, err := yarntest.Start(yarntest.Config{AM: yarntest.RunAM(listFiles)})
	if err != nil {
		log.Fatal(err)
	}
	if client, err = appclient.New(cluster.ClientConfig()); err != nil {
		log.Fatal(err)
	}
	return client, func() { _ = errors.Join(client.Close(), cluster.Close()) }
}

func Example() {
	ctx := context.Background()
	client, disconnect := connect()
	defer disconnect()

	app, err := client.Submit(ctx, appclient.Submission{
		Name:   "nightly",
		Launch: records.Launch{Args: []string{"/opt/jobs/am"}},
		Files:  []appclient.File{{Name: "job.json", Content: []byte(`{"epochs": 3}`)}},
	})
	if err != nil {
		fmt.Println(err)
		return
	}
	defer app.Abort()
	report, err := app.Wait(ctx)
	fmt.Println(report.FinalStatus, report.Diagnostics, err)
	// Output: SUCCEEDED got [job.json] <nil>
}

func ExampleEndError() {
	client, disconnect := connect()
	defer disconnect()

	_, err := client.Submit(context.Background(), appclient.Submission{Queue: "nowhere", Launch: records.Launch{Shell: "true"}})
	if end, ok := errors.AsType[*appclient.EndError](err); ok {
		fmt.Println(end.Report.State, end.Rejected())
	}
	// Output: FAILED true
}

func ExampleClient_RunUnmanaged() {
	ctx := context.Background()
	client, disconnect := connect()
	defer disconnect()

	err := client.RunUnmanaged(ctx, appclient.Submission{Name: "under a debugger"}, listFiles)
	fmt.Println(err)
	// Output: <nil>
}

func ExampleClient_Queues() {
	ctx := context.Background()
	client, disconnect := connect()
	defer disconnect()

	for queue, err := range client.Queues(ctx) {
		if err != nil {
			fmt.Println(err)
			return
		}
		fmt.Println(queue.Path, queue.Usage.RunningApplications)
	}
	// Output:
	// root 0
	// root.default 0
}

package nmclient_test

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

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// exampleAM registers with a fake cluster, whose containers run body, and asks for n.
func exampleAM(n int, body yarntest.Body) (_ *yarntest.Cluster, _ *amrm.Client, stop func()) {
	cluster := must(yarntest.Start(yarntest.Config{Run: body}))
	app := must(cluster.Submit(yarntest.AppConfig{}))
	rm := must(amrm.Register(context.Background(), app.AMConfig()))
	must(rm.Ask(amrm.Request{Count: n, Resource: records.Resource{MemoryMB: 1024, VCores: 1}}))
	return cluster, rm, func() { must(0, errors.Join(rm.Close(), cluster.Close())) }
}

// next waits for an event of one type.
func next[E amrm.Event](rm *amrm.Client) E {
	for ev := range rm.Events() {
		if ev, ok := ev.(E); ok {
			return ev
		}
	}
	panic(rm.Err())
}

// Containers are started as they are granted, and replaced if they cannot be used.
func Example() {
	cluster, rm, stop := exampleAM(3, yarntest.Exit(0))
	defer stop()
	cluster.FailStarts(1, errors.New("the node is shutting down"))

	nm := nmclient.New(nmclient.ConfigFor(rm))
	defer nm.Close()
	for left := 3; left > 0; {
		select {
		case ev := <-rm.Events():
			switch ev := ev.(type) {
			case amrm.Allocated:
				nm.StartAsync(ev.Container, records.Launch{
					Args: []string{"./worker", "--config", `{"a": {"b": "$5"}}`},
					Env:  map[string]string{"GREETING": "it's all literal"},
				})
			case amrm.Completed:
				if ev.Released {
					fmt.Println("asking for another:", ev.Ask.Add(1))
				} else {
					left--
				}
			}
		case res := <-nm.Results():
			if errors.Is(res.Err, nmclient.ErrUnusable) {
				rm.Release(res.Container.ID)
			} else if res.Err != nil {
				fmt.Println("no container can run this:", res.Err)
				return
			}
		}
	}
	fmt.Println("started:", nm.Stats().Started)
	// Output:
	// asking for another: <nil>
	// started: 3
}

func ExampleClient_Upgrade() {
	running := make(chan string)
	_, rm, stop := exampleAM(1, func(ctx context.Context, task *yarntest.Task) int {
		running <- task.Launch.Args[0]
		<-ctx.Done()
		return 143
	})
	defer stop()
	ctx, container := context.Background(), next[amrm.Allocated](rm).Container
	nm := nmclient.New(nmclient.ConfigFor(rm))
	defer nm.Close()

	must(nm.Start(ctx, container, records.Launch{Args: []string{"server-v1"}}))
	fmt.Println(<-running)
	must(0, nm.Upgrade(ctx, container, records.Launch{Args: []string{"server-v2"}}))
	fmt.Println(<-running)
	must(0, nm.Rollback(ctx, container)) // or Commit
	fmt.Println(<-running)
	// Output:
	// server-v1
	// server-v2
	// server-v1
}

func ExampleClient_StopAll() {
	_, rm, stop := exampleAM(2, nil)
	defer stop()
	nm := nmclient.New(nmclient.ConfigFor(rm))
	defer nm.Close()
	for range 2 {
		nm.StartAsync(next[amrm.Allocated](rm).Container, records.Launch{Shell: "sleep 600"})
	}

	// Each stop follows its container's start.
	must(0, nm.StopAll(context.Background(), rm.Containers()))
	for range 2 {
		fmt.Println(next[amrm.Completed](rm).Status.ExitStatus == records.StatusKilledByAM)
	}
	// Output:
	// true
	// true
}

func ExampleClient_ReleaseLost() {
	cluster, rm, stop := exampleAM(2, nil)
	defer stop()
	ctx := context.Background()
	nm := nmclient.New(nmclient.ConfigFor(rm))
	defer nm.Close()
	started, unstarted := next[amrm.Allocated](rm).Container, next[amrm.Allocated](rm).Container
	must(nm.Start(ctx, started, records.Launch{Shell: "sleep 600"}))

	cluster.RestartRM()
	resync := next[amrm.Resynced](rm)
	lost := must(nm.ReleaseLost(ctx, rm, resync.Containers))
	fmt.Println(len(resync.Containers), "held,", len(lost), "lost")
	fmt.Println(next[amrm.Completed](rm).Container.ID == unstarted.ID)
	// Output:
	// 2 held, 1 lost
	// true
}

package monitor_test

import (
	"context"
	"fmt"
	"log"
	"net/http"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/monitor/metrics"
	"github.com/spindle-yarn/spindle/monitor/statuspage"
	"github.com/spindle-yarn/spindle/monitor/timeline"
	"github.com/spindle-yarn/spindle/records"
	"github.com/spindle-yarn/spindle/yarntest"
)

// run is an AM with a status page, metrics and a history in the Timeline Service.
func run(ctx context.Context, am amrm.Config, cfg fleet.Config) error {
	rm, err := amrm.Register(ctx, am)
	if err != nil {
		return err
	}
	defer rm.Close()
	f, err := fleet.New(rm, cfg)
	if err != nil {
		return err
	}

	page, err := statuspage.Start(rm, statuspage.Config{Title: "Nightly conversion", Fleet: f, Handlers: map[string]http.Handler{
		"/metrics": metrics.Handler(rm, metrics.Config{Fleet: f}),
	}})
	if err != nil {
		return err
	}
	defer page.Close()

	pub := timeline.New(timeline.ConfigFor(rm))
	defer pub.Close()
	pub.Follow(f)

	return f.Run(ctx)
}

func Example() {
	cluster, err := yarntest.Start(yarntest.Config{Run: yarntest.Exit(0)})
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	app := cluster.NewApplication(yarntest.AppConfig{})
	err = run(context.Background(), app.AMConfig(), fleet.Config{Roles: []fleet.Role{{
		Name: "shard", Count: 3, Request: amrm.Request{Resource: records.Resource{MemoryMB: 1024, VCores: 1}},
		Launch: func(fleet.Task) (records.Launch, error) { return records.Launch{Args: []string{"./convert"}}, nil },
	}}})
	fmt.Println(app.Report().FinalStatus, err)
	// Output: SUCCEEDED <nil>
}

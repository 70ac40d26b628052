//go:build hadoop

// Monitoram is an AM for tests to watch: monitoram MARKS. Its two workers run
// until MARKS/go exists, and its flaky task fails once. It publishes their
// history in a domain that has the application's name and that bob may read.
package main

import (
	"context"
	"log"
	"log/slog"
	"net/http"
	"os"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/monitor/metrics"
	"github.com/spindle-yarn/spindle/monitor/statuspage"
	"github.com/spindle-yarn/spindle/monitor/timeline"
	"github.com/spindle-yarn/spindle/records"
)

func main() {
	if err := run(context.Background(), os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, marks string) error {
	am, err := amrm.ConfigFromEnv()
	if err != nil {
		return err
	}
	am.Logger = slog.Default()
	rm, err := amrm.Register(ctx, am)
	if err != nil {
		return err
	}
	defer rm.Close()
	role := func(name string, count int, script string) fleet.Role {
		return fleet.Role{
			Name: name, Count: count, Request: amrm.Request{Resource: records.Resource{MemoryMB: 128, VCores: 1}},
			Launch: func(fleet.Task) (records.Launch, error) {
				return records.Launch{Shell: `cd "$1" && ` + script, Args: []string{marks}, Env: map[string]string{"KEY": "secret-value"}}, nil
			},
		}
	}
	f, err := fleet.New(rm, fleet.Config{Roles: []fleet.Role{
		role("worker", 2, "until [ -e go ]; do sleep 0.2; done"),
		role("flaky", 1, "[ -e failed ] || { touch failed; echo '<b>boom</b>' >&2; exit 7; }"),
	}})
	if err != nil {
		return err
	}

	page, err := statuspage.Start(rm, statuspage.Config{Fleet: f, Handlers: map[string]http.Handler{
		"/metrics": metrics.Handler(rm, metrics.Config{Fleet: f}),
	}})
	if err != nil {
		return err
	}
	defer page.Close()

	cfg := timeline.ConfigFor(rm)
	cfg.Domain = am.Attempt.Application.String()
	pub := timeline.New(cfg)
	defer pub.Close()
	pub.PublishDomain(timeline.Domain{ID: cfg.Domain, Readers: "bob"})
	pub.Follow(f)
	return f.Run(ctx)
}

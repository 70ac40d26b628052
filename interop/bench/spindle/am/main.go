//go:build hadoop

// Am is Spindle's side of the rows that run against the stub. Each workload has
// a twin in interop/java/bench.
package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/interop/bench/workload"
	"github.com/spindle-yarn/spindle/records"
)

var (
	ctx   = context.Background()
	hosts = workload.HostNames()
)

func main() {
	workload.Serve(map[string]func(*workload.Round) error{
		"asks-any":      registered(asks(anywhere)),
		"asks-ids":      registered(asks(withID)),
		"asks-hosts":    registered(asks(onHosts)),
		"asks-shapes":   registered(asks(shaped)),
		"scheduling":    registered(asks(constrained)),
		"asks-heap":     registered(heap),
		"resync":        registered(resync),
		"reply":         registered(reply),
		"cancel-churn":  registered(cancelChurn),
		"release-churn": registered(releaseChurn),
		"blacklist":     registered(blacklist),
		"launch":        registered(launch),
		"heartbeat":     heartbeat,
		"conf-load":     loadConf,
	})
}

// registered runs job in a session whose heartbeats job can drive with Sync, as Java's does with allocate.
func registered(job func(*workload.Round, *amrm.Client) error) func(*workload.Round) error {
	return func(r *workload.Round) error {
		return session(0, func(rm *amrm.Client) error { return job(r, rm) })
	}
}

func session(interval time.Duration, job func(*amrm.Client) error) error {
	cfg, err := amrm.ConfigFromEnv()
	if err != nil {
		return err
	}
	cfg.HeartbeatInterval, cfg.MinHeartbeatInterval, cfg.Racks = interval, time.Nanosecond, racks
	rm, err := amrm.Register(ctx, cfg)
	if err != nil {
		return err
	}
	defer rm.Close()
	if err := job(rm); err != nil {
		return err
	}
	return rm.Finish(ctx, records.Succeeded, "")
}

func racks(_ context.Context, hosts []string) ([]string, error) {
	racks := make([]string, len(hosts))
	for i, host := range hosts {
		racks[i] = workload.Rack(host)
	}
	return racks, nil
}

// heartbeat waits for the last of N replies, which the stub marks.
func heartbeat(r *workload.Round) error {
	return session(time.Nanosecond, func(rm *amrm.Client) error {
		return r.Measure(func() error {
			_, err := next[amrm.PriorityChanged](rm)
			return err
		})
	})
}

// next reads an event, which must be an E.
func next[E amrm.Event](rm *amrm.Client) (E, error) {
	event := <-rm.Events()
	e, ok := event.(E)
	if !ok {
		return e, fmt.Errorf("got %+v in place of %T, and the client's error is %w", event, e, rm.Err())
	}
	return e, nil
}

//go:build hadoop

// Coldstart is the least that an AM does: it registers, asks, beats once and finishes.
package main

import (
	"context"
	"log"
	"time"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/records"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	cfg, err := amrm.ConfigFromEnv()
	if err != nil {
		return err
	}
	cfg.MinHeartbeatInterval = time.Nanosecond
	rm, err := amrm.Register(ctx, cfg)
	if err != nil {
		return err
	}
	defer rm.Close()
	if _, err := rm.Ask(amrm.Request{Resource: records.Resource{MemoryMB: 1024, VCores: 1}}); err != nil {
		return err
	}
	if err := rm.Sync(ctx); err != nil {
		return err
	}
	return rm.Finish(ctx, records.Succeeded, "")
}

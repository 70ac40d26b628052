// Service is an AM that keeps a database and five web servers running.
package main

import (
	"context"
	"log"
	"os"
	"strconv"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/records"
)

func main() {
	am, err := amrm.ConfigFromEnv()
	if err == nil {
		err = run(context.Background(), am, os.Getenv("JOURNAL"))
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, am amrm.Config, journal string) error {
	role := func(name string, count int, memoryMB int64, after ...string) fleet.Role {
		return fleet.Role{
			Name: name, Count: count, Kind: fleet.Service, AfterStarted: after,
			Request: amrm.Request{Resource: records.Resource{MemoryMB: memoryMB, VCores: 1}},
			Retry:   fleet.Retry{Max: fleet.Unlimited},
			Launch: func(t fleet.Task) (records.Launch, error) {
				return records.Launch{Args: []string{"/opt/shop/" + t.Role, "--id", strconv.Itoa(t.Index)}}, nil
			},
		}
	}
	return fleet.Run(ctx, am, fleet.Config{
		Journal: journal,
		Roles:   []fleet.Role{role("db", 1, 4096), role("web", 5, 1024, "db")},
	})
}

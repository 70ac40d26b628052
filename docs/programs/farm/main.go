// Farm is an AM that runs a command once for each of 10,000 shards.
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
		err = run(context.Background(), am, os.Getenv("JOURNAL"), os.Args[1:])
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, am amrm.Config, journal string, command []string) error {
	return fleet.Run(ctx, am, fleet.Config{
		Journal: journal, // such as hdfs:///user/me/journals
		Roles: []fleet.Role{{
			Name:       "shard",
			Count:      10_000,
			MaxRunning: 100,
			Request:    amrm.Request{Resource: records.Resource{MemoryMB: 1024, VCores: 1}},
			Launch: func(t fleet.Task) (records.Launch, error) {
				return records.Launch{Args: command, Env: map[string]string{"SHARD": strconv.Itoa(t.Index)}}, nil
			},
		}},
	})
}

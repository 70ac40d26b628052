//go:build hadoop

// Fleetam is an AM for tests to kill: fleetam MARKS JOURNAL. It writes its
// process ID to MARKS/am, and each run of a task adds a line with its own to a
// file there. Workers run until MARKS/go exists, and the orphan until
// MARKS/stopped does.
package main

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"strconv"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/records"
)

func main() {
	if err := run(os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
}

func run(marks, journal string) error {
	am, err := amrm.ConfigFromEnv()
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(marks, "am"), []byte(strconv.Itoa(os.Getpid())), 0o600); err != nil {
		return err
	}
	role := func(name string, count int, script string, after ...string) fleet.Role {
		return fleet.Role{
			Name: name, Count: count, AfterFinished: after, Retry: fleet.Retry{Max: fleet.NoRetries},
			Request: amrm.Request{Resource: records.Resource{MemoryMB: 128, VCores: 1}},
			Launch: func(t fleet.Task) (records.Launch, error) {
				return records.Launch{Shell: `cd "$1" && echo $$ >> "$2" && ` + script, Args: []string{marks, t.String()}}, nil
			},
		}
	}
	return fleet.Run(context.Background(), am, fleet.Config{Journal: journal, Roles: []fleet.Role{
		role("prepare", 2, "true"),
		role("worker", 3, "until [ -e go ]; do sleep 0.1; done", "prepare"),
		role("orphan", 1, "until [ -e stopped ]; do sleep 0.1; done", "prepare"),
	}})
}

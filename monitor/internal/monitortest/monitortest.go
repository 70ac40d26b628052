// Package monitortest sets up the AMs that the monitor packages' tests watch.
package monitortest

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/fleet"
	"github.com/spindle-yarn/spindle/records"
)

// Register returns a client that the test's end closes.
func Register(t testing.TB, am amrm.Config) *amrm.Client {
	t.Helper()
	rm, err := amrm.Register(t.Context(), am)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, rm.Close()) })
	return rm
}

// Size is that of every container.
var Size = records.Resource{MemoryMB: 1024, VCores: 1}

// Role is a batch role whose tasks have their name in the variable TASK.
func Role(name string, count int) fleet.Role {
	return fleet.Role{
		Name: name, Count: count, Request: amrm.Request{Resource: Size},
		Launch: func(t fleet.Task) (records.Launch, error) {
			return records.Launch{Args: []string{"work", "secret-argument"}, Env: map[string]string{"TASK": t.String(), "KEY": "secret-value"}}, nil
		},
	}
}

// Fleet returns a fleet that is not yet running.
func Fleet(t testing.TB, rm *amrm.Client, roles ...fleet.Role) *fleet.Fleet {
	t.Helper()
	f, err := fleet.New(rm, fleet.Config{Roles: roles})
	require.NoError(t, err)
	return f
}

// Run runs f in the background, until the test's end at the latest.
func Run(t testing.TB, f *fleet.Fleet) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = f.Run(ctx) }) // most tests cut it short
	t.Cleanup(func() {
		cancel()
		running.Wait()
	})
}

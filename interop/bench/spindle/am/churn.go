//go:build hadoop

package main

import (
	"fmt"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/interop/bench/workload"
)

// inBatches makes n changes, with a heartbeat after each batch.
func inBatches(rm *amrm.Client, n int, change func(i int) error) error {
	for i := range n {
		err := change(i)
		if err == nil && ((i+1)%workload.Batch == 0 || i+1 == n) {
			err = rm.Sync(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func cancelChurn(r *workload.Round, rm *amrm.Client) error {
	return r.Measure(func() error {
		handles := make([]*amrm.Ask, r.N)
		if err := add(rm, onHosts, make([]task, r.N), handles); err != nil {
			return err
		}
		if err := rm.Sync(ctx); err != nil {
			return err
		}
		return inBatches(rm, r.N, func(i int) error {
			handles[workload.Scatter(i, r.N)].Cancel()
			return nil
		})
	})
}

func releaseChurn(r *workload.Round, rm *amrm.Client) error {
	held, err := hold(rm, r.N)
	if err != nil {
		return err
	}
	return r.Measure(func() error {
		return inBatches(rm, r.N, func(i int) error {
			id := held[workload.Scatter(i, r.N)].ID
			rm.Release(id)
			e, err := next[amrm.Completed](rm)
			if err == nil && e.Status.ID != id {
				err = fmt.Errorf("%v completed in place of %v", e.Status.ID, id)
			}
			return err
		})
	})
}

// blacklist lists every host, one at a time, then takes each off, and so on.
func blacklist(r *workload.Round, rm *amrm.Client) error {
	return r.Measure(func() error {
		return inBatches(rm, r.N, func(i int) error {
			host := hosts[workload.Scatter(i, workload.Hosts)]
			if i/workload.Hosts%2 == 0 {
				return rm.Blacklist(host)
			}
			rm.Unblacklist(host)
			return nil
		})
	})
}

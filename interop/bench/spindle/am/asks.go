//go:build hadoop

package main

import (
	"fmt"
	"runtime"
	"strconv"

	"github.com/spindle-yarn/spindle/amrm"
	"github.com/spindle-yarn/spindle/interop/bench/workload"
	"github.com/spindle-yarn/spindle/records"
)

// task is what an AM asks for a container for.
type task struct{ placed bool }

// A kind fills in the ith of n requests. It may reuse the slices of the last.
type kind func(req *amrm.Request, i, n int)

func anywhere(*amrm.Request, int, int) {}

func withID(req *amrm.Request, i, _ int) { req.ID = int64(i + 1) }

func onHosts(req *amrm.Request, i, _ int) {
	a, b, c := workload.Replicas(i)
	req.Hosts = append(req.Hosts[:0], hosts[a], hosts[b], hosts[c])
}

// shaped makes ten asks of each size and priority.
func shaped(req *amrm.Request, i, n int) {
	shape := workload.Scatter(i, n) / 10
	req.Priority, req.Resource.MemoryMB = int32(shape%100), int64(shape/100+1)*1024
}

// constrained makes roles of ten containers that keep apart.
func constrained(req *amrm.Request, i, _ int) {
	tag := "role" + strconv.Itoa(i/10)
	req.ID, req.Tags, req.Constraint = int64(i+1), append(req.Tags[:0], tag), records.AntiAffinity(records.NodeScope, tag)
}

// add makes one ask for each task, and keeps the handles if there is room for them.
func add(rm *amrm.Client, fill kind, tasks []task, handles []*amrm.Ask) error {
	req := amrm.Request{Resource: workload.Size()}
	for i := range tasks {
		fill(&req, i, len(tasks))
		req.Value = &tasks[i]
		ask, err := rm.Ask(req)
		if err != nil {
			return err
		}
		if handles != nil {
			handles[i] = ask
		}
	}
	return nil
}

// place beats until n tasks have a container each, and tells the RM so.
func place(rm *amrm.Client, n int) error {
	for placed := 0; placed < n; {
		if err := rm.Sync(ctx); err != nil {
			return err
		}
		for allocated := int(rm.Stats().Allocated); placed < allocated; placed++ {
			e, err := next[amrm.Allocated](rm)
			if err != nil {
				return err
			}
			t := e.Value().(*task)
			if t.placed {
				return fmt.Errorf("%v is a task's second container", e.Container.ID)
			}
			t.placed = true
		}
	}
	return rm.Sync(ctx)
}

// outstanding makes n asks and tells the RM.
func outstanding(rm *amrm.Client, fill kind, n int) error {
	if err := add(rm, fill, make([]task, n), nil); err != nil {
		return err
	}
	return rm.Sync(ctx)
}

// hold obtains n containers.
func hold(rm *amrm.Client, n int) ([]records.Container, error) {
	if err := outstanding(rm, anywhere, n); err != nil {
		return nil, err
	}
	err := place(rm, n)
	return rm.Containers(), err
}

func asks(fill kind) func(*workload.Round, *amrm.Client) error {
	return func(r *workload.Round, rm *amrm.Client) error {
		return r.Measure(func() error {
			if err := add(rm, fill, make([]task, r.N), nil); err != nil {
				return err
			}
			return place(rm, r.N)
		})
	}
}

func heap(r *workload.Round, rm *amrm.Client) error {
	before := liveHeap()
	err := r.Measure(func() error { return outstanding(rm, onHosts, r.N) })
	r.Value = liveHeap() - before
	return err
}

func liveHeap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // pools take two
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}

func resync(r *workload.Round, rm *amrm.Client) error {
	if err := outstanding(rm, withID, r.N); err != nil {
		return err
	}
	return r.Measure(func() error { return rm.Sync(ctx) })
}

func reply(r *workload.Round, rm *amrm.Client) error {
	if err := outstanding(rm, anywhere, r.N); err != nil {
		return err
	}
	return r.Measure(func() error { return place(rm, r.N) })
}

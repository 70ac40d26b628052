//go:build hadoop

package main

import (
	"cmp"
	"context"

	"github.com/spindle-yarn/spindle/interop/bench/stub"
)

// coldStart runs the least AM in a new process each round.
type coldStart struct {
	jvm    []string
	cached bool
	// readRSS reads the peak as the AM finishes, which would add to its time.
	readRSS bool
}

func (c coldStart) enter(ctx context.Context, b *bench, s side, _ int) (runner, error) {
	site, err := stubbed{}.newSite(b)
	if err != nil {
		return runner{}, err
	}
	round := func() (sample, error) {
		programs := pair{"interop/bench/spindle/coldstart", jvm{main: "bench.ColdStart", conf: site.dir, options: c.jvm, cached: c.cached}, site.env}
		cmd, err := b.command(ctx, s, programs)
		if err != nil {
			return sample{}, err
		}
		var plan stub.Plan
		var peak int64
		var peakErr error
		pid := make(chan int, 1)
		if c.readRSS {
			plan.Finishing = func() { peak, peakErr = meter{<-pid}.peakRSS() }
		}
		site.Expect(plan)
		got, err := timed(cmd, pid)
		err = cmp.Or(err, site.saw(stub.Tally{Registered: 1, Finished: 1, Peak: 1, Outstanding: 1}))
		got.peakRSS = peak
		return got, cmp.Or(err, peakErr)
	}
	return runner{round, func() error { site.Close(); return nil }}, nil
}

//go:build hadoop

package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"
)

// A side is one of the two that are compared.
type side int

const (
	spindle side = iota
	java
)

func (s side) String() string { return [...]string{"spindle", "java"}[s] }

// A trial is a workload and the rows that are read off it.
type trial struct {
	rows []row
	// size is the workload's at scale 1.
	size int
	// warm rounds come first and do not count.
	warm, rounds int
	// onHadoop lets the trial use bench.hadoop.
	onHadoop bool
	// enter readies a side to run rounds, until ctx ends.
	enter func(ctx context.Context, b *bench, s side, size int) (runner, error)
}

// A runner runs one side's rounds.
type runner struct {
	round func() (sample, error)
	// close may be nil.
	close func() error
}

// A sample is what one round cost.
type sample struct {
	cpu, wall time.Duration
	peakRSS   int64
	// values are the workload's own measures.
	values []float64
}

// A row is one measure of a trial.
type row struct {
	name, unit string
	// target is the least ratio that will do, or 0.
	target float64
	read   func(s sample, size int) float64
}

// A result is a row's reading in each round, by side.
type result struct {
	row
	readings [2][]float64
}

// trialPatience ends a trial in which a side hangs.
const trialPatience = 15 * time.Minute

// run goes on after a trial fails, and returns the results of the others.
func run(ctx context.Context, trials []trial, o options) (results []result, err error) {
	trials = slices.DeleteFunc(slices.Clone(trials), func(t trial) bool {
		return !slices.ContainsFunc(t.rows, func(r row) bool { return o.rows.MatchString(r.name) })
	})
	sides := slices.DeleteFunc([]side{spindle, java}, func(s side) bool { return o.only != "" && o.only != s.String() })
	switch {
	case len(trials) == 0:
		return nil, fmt.Errorf("no row matches %q", o.rows)
	case len(sides) == 0:
		return nil, fmt.Errorf("%q is neither spindle nor java", o.only)
	case !(o.scale > 0):
		return nil, errors.New("the scale must be above 0")
	}
	b, err := newBench(o)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, b.close()) }()
	for _, t := range trials {
		began := time.Now()
		got, failure := t.run(ctx, b, sides)
		if ctx.Err() != nil {
			return results, ctx.Err()
		} else if failure != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", t.rows[0].name, failure))
			continue
		}
		for _, r := range got {
			log.Printf("%s in %s (%.0f s): Spindle %.4g, Java %.4g", r.name, r.unit, time.Since(began).Seconds(), r.readings[spindle], r.readings[java])
		}
		results = append(results, got...)
	}
	return results, err
}

// run has the sides take turns, so that whatever else the machine does falls on both.
func (t trial) run(ctx context.Context, b *bench, sides []side) (results []result, err error) {
	ctx, cancel := context.WithTimeout(ctx, trialPatience)
	defer cancel()
	if !t.onHadoop {
		b.stopHadoop() // its daemons are never quite idle
	} else if err := b.startHadoop(ctx); err != nil {
		return nil, err
	}
	size := max(1, int(float64(t.size)*b.scale))
	if b.once {
		t.warm, t.rounds = 0, 1
	}
	var runners [2]runner
	for _, s := range sides {
		if runners[s], err = t.enter(ctx, b, s, size); err != nil {
			return nil, fmt.Errorf("%v: %w", s, err)
		}
		if end := runners[s].close; end != nil {
			defer func() { err = errors.Join(err, end()) }()
		}
	}
	for _, r := range t.rows {
		results = append(results, result{row: r})
	}
	for round := range t.warm + t.rounds {
		for _, s := range sides {
			got, err := runners[s].round()
			if err != nil {
				return nil, fmt.Errorf("%v: %w", s, err)
			}
			for i := 0; i < len(results) && round >= t.warm; i++ {
				results[i].readings[s] = append(results[i].readings[s], results[i].read(got, size))
			}
		}
	}
	return results, nil
}

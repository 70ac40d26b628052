//go:build hadoop

package workload

import (
	"bufio"
	"fmt"
	"os"
	"runtime/pprof"
	"strconv"
)

// ProfileVariable names the file to which [Serve] writes a CPU profile.
const ProfileVariable = "SPINDLE_BENCH_PROFILE"

// A Round is one run of a workload. It prepares, calls Measure once, and checks the outcome.
type Round struct {
	// N is the workload's size.
	N int
	// Value is the result of a workload that is not measured from outside.
	Value float64

	orders *bufio.Scanner
}

// Measure runs job between two readings of the driver's meters.
func (r *Round) Measure(job func() error) error {
	fmt.Println("ready")
	r.orders.Scan()
	if err := job(); err != nil {
		return err
	}
	fmt.Println("done")
	r.orders.Scan()
	return nil
}

// Serve runs the workload that the first argument names, at the size that the
// second gives, each time the driver sends a line. It exits if one fails.
func Serve(workloads map[string]func(*Round) error) {
	if err := serve(workloads[os.Args[1]]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func serve(run func(*Round) error) error {
	n, err := strconv.Atoi(os.Args[2])
	if err != nil {
		return err
	}
	if path := os.Getenv(ProfileVariable); path != "" {
		profile, err := os.Create(path)
		if err != nil {
			return err
		}
		defer profile.Close()
		if err := pprof.StartCPUProfile(profile); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		round := Round{N: n, orders: orders}
		if err := run(&round); err != nil {
			return err
		}
		fmt.Println("checked", round.Value)
	}
	return nil
}

//go:build hadoop

// Bench measures Spindle beside Hadoop's Java client; docs/performance.md has
// the method. It prints a table in Markdown and writes the medians as TSV.
//
//	make bench
//	make bench ROWS='asks|resync' BENCHFLAGS='-only spindle -profile build'
//	make bench-more
//
// The two sides are in interop/bench/spindle and interop/java/bench.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
)

// options say what to run and how.
type options struct {
	rows        *regexp.Regexp
	scale       float64
	once        bool
	only        string
	profile     string
	javaOptions []string
}

func main() {
	log.SetFlags(0)
	o := options{rows: regexp.MustCompile("")}
	flag.TextVar(o.rows, "rows", o.rows, "run only the rows that match this `regexp`")
	flag.Float64Var(&o.scale, "scale", 1, "multiply the size of each workload that has one")
	flag.BoolVar(&o.once, "once", false, "run each row once, with no warming up")
	flag.StringVar(&o.only, "only", "", "run one `side` alone: spindle or java")
	flag.Func("profile", "write CPU profiles of Spindle's side to this `directory`", func(dir string) (err error) {
		o.profile, err = filepath.Abs(dir)
		return err
	})
	flag.Func("java", "further `options` for the JVMs, which override the benchmark's", func(s string) error {
		o.javaOptions = strings.Fields(s)
		return nil
	})
	more := flag.Bool("more", false, "run the further rows instead of the main ones")
	out := flag.String("o", "", "write the medians to this `file`")
	flag.Parse()

	trials := mainTrials
	if *more {
		trials = moreTrials
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	results, err := run(ctx, trials, o)
	stop()
	if len(results) > 0 {
		fmt.Printf("\n%s\n%s", setting(), markdown(results))
		if *out != "" {
			err = errors.Join(err, os.WriteFile(*out, []byte(tsv(results)), 0o644))
		}
	}
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

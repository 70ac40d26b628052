//go:build hadoop

package main

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/spindle-yarn/spindle/interop/cluster"
)

// median is NaN for a side that did not run.
func median(readings []float64) float64 {
	if len(readings) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(readings))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

// ratio is Java's cost over Spindle's.
func (r result) ratio() float64 {
	ours, theirs := median(r.readings[spindle]), median(r.readings[java])
	if ours == theirs { // even if both are 0
		return 1
	}
	return theirs / ours
}

// figure keeps three significant digits, or all before the point.
func figure(x float64) string {
	if x < 100 {
		return strconv.FormatFloat(x, 'g', 3, 64)
	}
	return strconv.FormatFloat(x, 'f', 0, 64)
}

func tsv(results []result) string {
	var out strings.Builder
	out.WriteString("name\tunit\tspindle\tjava\tratio\n")
	for _, r := range results {
		fmt.Fprintf(&out, "%s\t%s\t%.6g\t%.6g\t%.6g\n", r.name, r.unit, median(r.readings[spindle]), median(r.readings[java]), r.ratio())
	}
	return out.String()
}

// markdown shows each median with the lowest and the highest reading.
func markdown(results []result) string {
	spread := func(readings []float64) string {
		if len(readings) == 0 {
			return "not run"
		}
		return fmt.Sprintf("%s (%s–%s)", figure(median(readings)), figure(slices.Min(readings)), figure(slices.Max(readings)))
	}
	var out strings.Builder
	out.WriteString("| Row | Unit | Spindle | Java | Ratio | Target |\n|---|---|--:|--:|--:|--:|\n")
	for _, r := range results {
		target := figure(r.target)
		if r.target == 0 {
			target = "none"
		} else if r.ratio() < r.target {
			target += ", missed"
		}
		fmt.Fprintf(&out, "| `%s` | %s | %s | %s | %s | %s |\n",
			r.name, r.unit, spread(r.readings[spindle]), spread(r.readings[java]), figure(r.ratio()), target)
	}
	return out.String()
}

// setting names the hardware and the versions.
func setting() string {
	var jdk string
	if h, err := cluster.Install(); err == nil {
		jdk = h.JavaHome
	}
	return fmt.Sprintf("%d cores of %s, %s/%s, %s, Hadoop %s on JDK %s.\n",
		runtime.NumCPU(), lookUp("/proc/cpuinfo", `model name\s*: (.*)`), runtime.GOOS, runtime.GOARCH,
		runtime.Version(), cluster.Version(), lookUp(jdk+"/release", `JAVA_VERSION="(.*)"`))
}

// lookUp returns the group of pattern in a file.
func lookUp(path, pattern string) string {
	text, _ := os.ReadFile(path) // what cannot be read is unknown
	if match := regexp.MustCompile(pattern).FindSubmatch(text); match != nil {
		return string(match[1])
	}
	return "unknown"
}

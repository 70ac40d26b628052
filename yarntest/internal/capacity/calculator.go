// Package capacity does the arithmetic of Hadoop's CapacityScheduler: rounding,
// queue limits, user limits and headroom. It follows the scheduler's order of
// operations and its float widths, since both show in the results.
package capacity

import (
	"cmp"
	"math"
	"slices"

	"github.com/spindle-yarn/spindle/records"
)

type resource = records.Resource

// Calculator compares and rounds sizes.
type Calculator struct {
	// Dominant selects DominantResourceCalculator. DefaultResourceCalculator
	// looks at memory alone, and puts one vcore in whatever it computes.
	Dominant bool
	// Min is the smallest allocation and the step to which sizes are rounded.
	Min resource
}

// Fits reports whether r fits in limit by the resources that are scheduled.
func (c Calculator) Fits(r, limit resource) bool {
	return r.MemoryMB <= limit.MemoryMB && (!c.Dominant || r.Fits(limit))
}

// Normalize returns the size that an ask for r is granted.
func (c Calculator) Normalize(r, largest resource) records.Resource {
	r = c.roundUp(r.Max(c.Min))
	if !c.Dominant {
		return memoryOnly(min(r.MemoryMB, largest.MemoryMB))
	}
	return r.Min(largest)
}

func memoryOnly(mb int64) resource {
	if mb > 0 {
		return resource{MemoryMB: mb, VCores: 1}
	}
	return resource{MemoryMB: mb}
}

// each maps every amount in r, given with the matching amount in step.
func each(r, step resource, f func(amount, step int64) int64) resource {
	out := resource{MemoryMB: f(r.MemoryMB, step.MemoryMB), VCores: int32(min(f(int64(r.VCores), int64(step.VCores)), math.MaxInt32))} //nolint:gosec // Clamped.
	for name, q := range r.Named() {
		by, _ := step.Get(name).In(q.Unit)
		out = out.WithQuantity(name, records.Quantity{Value: f(q.Value, by), Unit: q.Unit})
	}
	return out
}

// scheduled is each for the resources that the calculator looks at.
func (c Calculator) scheduled(r resource, f func(amount, step int64) int64) resource {
	if !c.Dominant {
		return memoryOnly(f(r.MemoryMB, c.Min.MemoryMB))
	}
	return each(r, c.Min, f)
}

func up(n, step int64) int64 {
	if step == 0 {
		return n
	}
	return (n + step - 1) / step * step
}

func down(n, step int64) int64 {
	if step == 0 {
		return n
	}
	return n / step * step
}

func (c Calculator) roundUp(r resource) resource   { return c.scheduled(r, up) }
func (c Calculator) roundDown(r resource) resource { return c.scheduled(r, down) }

// scaleUp multiplies and rounds up to the step.
func (c Calculator) scaleUp(r resource, by float32) resource {
	return c.scheduled(r, func(n, step int64) int64 {
		product := float64(float64(n) * float64(by))
		if c.Dominant {
			return up(int64(math.Ceil(float64(float32(product)))), step)
		}
		return up(int64(product+0.5), step)
	})
}

// divideUp divides and rounds up. Dividing by zero gives zero.
func (c Calculator) divideUp(r resource, by int) resource {
	return c.scheduled(r, func(n, _ int64) int64 {
		if by == 0 {
			return 0
		}
		return (n + int64(by) - 1) / int64(by)
	})
}

// scale multiplies every amount and rounds down.
func scale(r resource, by float64) resource {
	return each(r, resource{}, func(n, _ int64) int64 { return int64(float64(n) * by) })
}

// shares appends r's part of each resource that total has.
func shares(dst []float64, r, total resource) []float64 {
	add := func(part, whole int64) {
		if whole > 0 {
			dst = append(dst, float64(part)/float64(whole))
		}
	}
	add(r.MemoryMB, total.MemoryMB)
	add(int64(r.VCores), int64(total.VCores))
	for name, whole := range total.Named() {
		part, _ := r.Get(name).In(whole.Unit)
		add(part, whole.Value)
	}
	return dst
}

// Ratio is r's part of total, by its dominant resource.
func (c Calculator) Ratio(r, total resource) float32 {
	if !c.Dominant {
		total = resource{MemoryMB: total.MemoryMB}
	}
	return float32(slices.Max(shares(make([]float64, 1, 5), r, total)))
}

// Smallest is how many of the smallest containers r amounts to, in a cluster of size total.
func (c Calculator) Smallest(r, total resource) int {
	if !c.Dominant {
		return int(c.roundUp(r).MemoryMB / c.Min.MemoryMB)
	}
	if step := c.Ratio(c.Min, total); step > 0 {
		return int(math.Ceil(float64(c.Ratio(r, total) / step)))
	}
	return 0
}

// compare orders two sizes by their largest share of total, then by the next.
func (c Calculator) compare(total, a, b resource) int {
	if !c.Dominant {
		return cmp.Compare(a.MemoryMB, b.MemoryMB)
	}
	as, bs := shares(make([]float64, 0, 4), a, total), shares(make([]float64, 0, 4), b, total)
	slices.Sort(as)
	slices.Sort(bs)
	slices.Reverse(as)
	slices.Reverse(bs)
	return slices.Compare(as, bs)
}

// smaller and larger pick one of two sizes whole, the first on a tie.
func (c Calculator) smaller(total, a, b resource) resource {
	if c.compare(total, a, b) <= 0 {
		return a
	}
	return b
}

func (c Calculator) larger(total, a, b resource) resource {
	if c.compare(total, a, b) >= 0 {
		return a
	}
	return b
}

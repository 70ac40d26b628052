package records

import (
	"math/bits"
	"time"
)

// A histogram's bounds double from about a quarter of a millisecond to about 18 minutes.
const (
	firstBoundBits = 18
	boundCount     = 23
)

// Histogram summarizes durations. The zero value is empty, and a copy is independent.
type Histogram struct {
	Count   uint64
	Sum     time.Duration
	buckets [boundCount]uint64
}

// Observe adds one duration.
func (h *Histogram) Observe(d time.Duration) {
	h.Count++
	h.Sum += d
	if i := bits.Len64(uint64(max(d-1, 0)) >> firstBoundBits); i < boundCount {
		h.buckets[i]++
	}
}

// Cumulative maps upper bounds, in seconds, to the number of durations no
// longer than each, which is the form that Prometheus takes.
func (h Histogram) Cumulative() map[float64]uint64 {
	counts := make(map[float64]uint64, boundCount)
	var total uint64
	for i, n := range h.buckets {
		total += n
		counts[(time.Duration(1) << (firstBoundBits + i)).Seconds()] = total
	}
	return counts
}
